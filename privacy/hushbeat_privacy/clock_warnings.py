"""Warnings of times in a plan that may not mean what its author thinks."""

from hushbeat_core.times import DAY
from hushbeat_privacy.caps import describe_date, describe_length
from hushbeat_privacy.plan import Plan


def clock_warnings(plan: Plan, now: int) -> list[str]:
    time, known, warnings = plan.time, plan.known_signals, []
    by_hours = [
        spec.name for spec in plan.question if any(one.hours for one in spec.measurements(known))
    ]
    if by_hours and time.clock == "utc":
        warnings.append(
            f"The `hours` of {', '.join(by_hours)} are hours of UTC, wherever the wearer is. "
            'For the wearer\'s own hours, set time.clock = "local".'
        )
    if time.period > DAY and not time.origin:
        start = time.period_start(now)
        warnings.append(
            f"Periods of {describe_length(time.period)} count from 1970, so the present one began "
            f"on {describe_date(start)} and ends on {describe_date(start + time.period)}. A device "
            "that starts in between pays for all of it, and sends nothing for the windows that "
            "have passed. Set time.origin to the day of the start"
            f"{', with version = 2' if plan.version == 1 else ''}."
        )
    return warnings
