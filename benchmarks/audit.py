"""How sharp the audit's bounds are on each example plan, and how long it takes.

    python benchmarks/audit.py [PLAN ...]

Times are CPU seconds, deriving the lock included. Exits with 1 if a plan fails its audit, takes a
minute, or has one report a period and a local bound below 90% of its ε.
"""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from hushbeat.audit.findings import run_audit
from hushbeat.audit.page import render
from hushbeat.plans import lock_of
from hushbeat_privacy.guarantee_words import format_epsilon
from hushbeat_schemas.locks import Lock
from support.examples import EXAMPLE_PLANS, copy_with_keys
from support.secure import KEYS

MOST_SECONDS = 60
LEAST_SHARE = 0.9


def lock_with_keys(plan: Path) -> Lock:
    """An example that holds no keys gets some."""
    if plan.resolve() not in EXAMPLE_PLANS:
        return lock_of(plan)
    with TemporaryDirectory() as folder:
        return lock_of(copy_with_keys(plan, Path(folder), KEYS))


def measure(plan: Path) -> bool:
    """Print the plan's row, and say whether it met the targets."""
    began = time.process_time()
    audit = run_audit(lock_with_keys(plan))
    render(audit)
    seconds = time.process_time() - began
    bounds = [
        f"{part.epsilon_lower_bound:.2f} of {format_epsilon(part.epsilon_stated)}" if part else ""
        for part in (audit.local, audit.aggregator, audit.release)
    ]
    verdict = "failed" if audit.failures else "passed"
    print(f"| {plan.stem} | {verdict} | {' | '.join(bounds)} | {seconds:.0f} |", flush=True)
    local = audit.local
    sharp = not local or local.epsilon_lower_bound >= LEAST_SHARE * local.epsilon_stated
    several = audit.lock.plan.device.reports_per_period > 1
    return not audit.failures and seconds < MOST_SECONDS and (sharp or several)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("plans", nargs="*", type=Path, default=EXAMPLE_PLANS)
    plans = parser.parse_args().plans
    print("| plan | verdict | local ε | one aggregator's ε | release ε | seconds |")
    print("|---|---|---|---|---|---|", flush=True)
    # A new process for each, so that none is helped by tables that an earlier one solved.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        sys.exit(0 if all(list(pool.map(measure, plans))) else 1)


if __name__ == "__main__":
    main()
