"""`hushbeat init`."""

from typing import Annotated

import typer

from hushbeat.commands.options import PlanFile, StoreOption


def init(
    plan: PlanFile,
    store: StoreOption,
    after: Annotated[
        str | None, typer.Option(metavar="STORE", help="The store of the plan that this succeeds.")
    ] = None,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="The period boundary of the change.")
    ] = None,
    shares: Annotated[
        bool, typer.Option("--shares", help="Make an aggregator's share store, for a secure plan.")
    ] = False,
) -> None:
    """Lock the plan and create its store."""
    from hushbeat import deployments
    from hushbeat_privacy.guarantee import guarantee
    from hushbeat_schemas.files import lock_path

    lock = deployments.init(plan, store, after=after, at=at, shares=shares)
    words = guarantee(lock)["words"]
    print(f"Locked {lock.plan.name} in {lock_path(plan)}, fingerprint {lock.fingerprint}.")
    parties = (words[key] for key in ("local", "aggregator", "release") if key in words)
    ready = "The store is ready."
    if shares:
        ready = "The share store is ready. Give it to one aggregator, as --share-store."
    elif lock.plan.secure:
        ready = "The release store is ready. Each aggregator also needs one made with --shares."
    print(ready, *parties, sep="\n\n")
    if lock.plan.device.lifetime_epsilon or lock.plan.release.lifetime_epsilon:
        print(f"\n{words['totals']}")
