"""`hushbeat audit`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hushbeat.commands import reading_options as files
from hushbeat.commands.options import AsJson, PlanFile

if TYPE_CHECKING:
    from hushbeat.audit.findings import Audit


def audit(
    plan: PlanFile,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for audit.html and audit.json.")
    ] = Path("hushbeat-audit"),
    as_json: AsJson = False,
    readings: files.ReadingFiles = None,
    timezone: files.Timezone = None,
    date_order: files.DateOrder = None,
    time_column: files.TimeColumn = None,
    bpm_column: files.BpmColumn = None,
    person_column: files.PersonColumn = None,
    recorded: files.Recorded = None,
) -> None:
    """Attack the real device and release code. Exits with 1 if a guarantee is contradicted."""
    import json

    from hushbeat.audit.findings import run_audit
    from hushbeat.audit.page import render
    from hushbeat.files import output
    from hushbeat.plans import lock_of, warn_about
    from hushbeat_core.errors import UserError

    lock = lock_of(plan)
    warn_about(lock.plan)
    hints = (timezone, date_order, time_column, bpm_column, person_column, recorded)
    real = files.load_readings(readings, *hints) if readings else None
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(
            f"Cannot make the folder {out}: {error.strerror}. Choose another --out."
        ) from None
    # Opened first, so that a folder which cannot be written is refused before the wait.
    with output(out / "audit.html") as page:
        result = run_audit(lock, real, lambda step: print(f"{step}...", file=sys.stderr))
        page.write(render(result).encode())
    document = json.dumps(result.as_json(), indent=2)
    with output(out / "audit.json") as file:
        file.write(f"{document}\n".encode())
    print(document if as_json else _summary(result))
    print(f"The report is in {out / 'audit.html'}", file=sys.stderr)
    if result.failures:
        raise typer.Exit(1)


def _summary(result: "Audit") -> str:
    from hushbeat_core.times import describe_duration
    from hushbeat_privacy.guarantee_words import format_epsilon

    unit = f"per device per {describe_duration(result.lock.plan.time.period)}"
    failures, count = result.failures, len(result.checks)
    lines = [
        f"FAILED: {len(failures)} of {count} checks contradict the guarantee."
        if failures
        else f"Passed: none of {count} checks contradicts the guarantee.",
        *(f"  Not so: {check.claim}. {check.evidence}" for check in failures),
    ]
    parts = {"Local": result.local, "One aggregator": result.aggregator, "Release": result.release}
    width = 16 if result.aggregator else 9
    for name, part in parts.items():
        if part:
            exact = part is not result.aggregator
            stated = f"{part.epsilon_stated:g}" if exact else format_epsilon(part.epsilon_stated)
            lines.append(
                f"{name + ':':<{width}}stated ε = {stated} {unit}, "
                f"measured at least {part.epsilon_lower_bound:.3f}"
            )
    if result.local is None:
        lines.append("Both together could read every report: devices add no noise.")
    return "\n".join(lines)
