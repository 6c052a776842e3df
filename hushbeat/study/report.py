"""What `hushbeat plan --duration` prints: the chosen plan, under comments that rank the designs.

The whole of it is a plan file, so it can be saved as it is.
"""

import textwrap
from collections.abc import Iterator
from typing import Any

from hushbeat_core.times import parse_duration
from hushbeat_privacy.caps import describe_length
from hushbeat_privacy.guarantee_words import format_epsilon

Facts = dict[str, Any]
_WIDTH = 96


def report(study: Facts) -> str:
    parts = [_wrapped(_brief(study)), _table(study), *map(_wrapped, _explanations(study))]
    parts.append([line for note in study["notes"] for line in _wrapped(f"- {note}", "  ")])
    lines = [line for part in parts if part for line in (*part, "")][:-1]
    return "\n".join([*(f"# {line}".rstrip() for line in lines), "", study["plan"]])


def _wrapped(text: str, indent: str = "") -> list[str]:
    """An ε stays on the line of its value."""
    lines = textwrap.wrap(text.replace(" = ", "\0"), _WIDTH - 4, subsequent_indent=indent)
    return [line.replace("\0", " = ") for line in lines]


def _length(duration: str) -> str:
    return describe_length(parse_duration(duration))


def _brief(study: Facts) -> str:
    enrolling = parse_duration(study["enrolment"])
    return (
        f"Designs for {study['name']}: {study['expected_devices']:,} people for "
        f"{_length(study['duration'])}"
        + (f", who enrol during the first {_length(study['enrolment'])}" if enrolling else "")
        + f". Per device over the whole study, each stays within ε = {study['lifetime_epsilon']:g} "
        f"against an operator, and ε = {study['lifetime_release_epsilon']:g}, "
        f"δ = {study['delta']:g} against readers of the releases."
    )


def _table(study: Facts) -> list[str]:
    designs = study["designs"]

    def column(key: str) -> list[str]:
        return ["-" if one[key] is None else _figure(one[key]) for one in designs]

    columns = {
        "": [f"{'>' * (n == study['chosen'])} {n + 1}" for n in range(len(designs))],
        "trust": [one["trust_model"] for one in designs],
        "window": [one["window"] for one in designs],
        "period": [one["period"] for one in designs],
        "reports": [str(one["reports_per_period"]) for one in designs],
        "error": [_figure(one["rmse"]) if one["shown"] else "drowned" for one in designs],
    }
    if parse_duration(study["enrolment"]):
        columns["at first"] = column("rmse_first_step")
    if _compares(study):
        columns["detects"] = column("detectable_difference")
        columns[f"in {study['every']}"] = column("detectable_in_a_step")
    if _compares(study) and study["difference"]:
        columns["people needed"] = column("devices_needed")
    cells = [[head, *rest] for head, rest in columns.items()]
    padded = [[cell.rjust(max(map(len, own))) for cell in own] for own in cells]
    return ["   ".join(row) for row in zip(*padded, strict=True)]


def _compares(study: Facts) -> bool:
    return any(one["detectable_difference"] or one["devices_needed"] for one in study["designs"])


def _explanations(study: Facts) -> Iterator[str]:
    unit, step = f" {study['unit']}" if study["unit"] else "", _length(study["every"])
    whose = "one arm's" if len(study["arms"]) == 2 else "the cohort's"
    yield (
        f"error: the RMSE{unit and f' in{unit}'} of {whose} {study['statistic']} over {step}, "
        "against the true value of its own people"
        + (
            f", once all have enrolled. at first: the same for the first {step}."
            if parse_duration(study["enrolment"])
            else "."
        )
    )
    if _compares(study):
        spread = study["spread"] and f", if people differ by {_figure(study['spread'])}{unit} (sd)"
        yield (
            f"detects: the smallest true difference between {' and '.join(study['arms'])} that "
            f"`hushbeat compare` finds in {study['power']:.0%} of trials{spread or ''}. It is for "
            f"the whole study, and the next column for {step} alone."
            + (
                f" people needed: in all, to detect {study['difference']:g}{unit} over the study."
                if study["difference"]
                else ""
            )
        )
    yield _choice(study)


def _choice(study: Facts) -> str:
    chosen = study["designs"][study["chosen"]]
    words = f"Below is design {study['chosen'] + 1}, the best {chosen['trust_model']} one. "
    if chosen["trust_model"] == "secure":
        words += (
            "It needs two organisations that do not collude, and holds against either alone at "
            f"ε = {format_epsilon(chosen['aggregator_epsilon'])}."
        )
    else:
        words += "It needs only one operator."
    for number, other in enumerate(study["designs"], 1):
        if other["trust_model"] != chosen["trust_model"]:
            model = other["trust_model"]
            return f"{words} The best {model} one is design {number}: `--trust {model}` prints it."
    return words


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or isinstance(value, int) else f"{value:#.3g}"
