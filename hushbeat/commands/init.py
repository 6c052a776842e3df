"""`hushbeat init`."""

from typing import Annotated

import typer

from hushbeat.commands import reading_options as files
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
    readings: files.ReadingFiles = None,
    timezone: files.Timezone = None,
    date_order: files.DateOrder = None,
    time_column: files.TimeColumn = None,
    bpm_column: files.BpmColumn = None,
    person_column: files.PersonColumn = None,
    recorded: files.Recorded = None,
) -> None:
    """Lock the plan and create its store.

    A learned table is trained on --readings, or else on the built-in people. The lock is public
    and describes its training data, so give only readings that are public too.
    """
    from hushbeat import deployments
    from hushbeat_privacy.guarantee import guarantee
    from hushbeat_schemas.files import lock_path

    hints = (timezone, date_order, time_column, bpm_column, person_column, recorded)
    real = files.load_readings(readings, *hints) if readings else None
    lock = deployments.init(plan, store, after=after, at=at, shares=shares, readings=real)
    words = guarantee(lock)["words"]
    print(f"Locked {lock.plan.name} in {lock_path(plan)}, fingerprint {lock.fingerprint}.")
    shown = ("local", "aggregator", "release", "trait", "bias")
    parties = (words[key] for key in shown if key in words)
    ready = "The store is ready."
    if shares:
        ready = "The share store is ready. Give it to one aggregator, as --share-store."
    elif lock.plan.secure:
        ready = "The release store is ready. Each aggregator also needs one made with --shares."
    print(ready, *parties, sep="\n\n")
    if lock.plan.device.lifetime_epsilon or lock.plan.release.lifetime_epsilon:
        print(f"\n{words['totals']}")
