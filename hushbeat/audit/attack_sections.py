"""The report's sections that show what the guarantee is worth. They do not decide the verdict."""

import math

from hushbeat.audit import charts
from hushbeat.audit import markup as html
from hushbeat.audit.differencing import Differencing
from hushbeat.audit.findings import Attacks, Audit
from hushbeat.audit.leakage import EPSILONS, Leakage
from hushbeat.audit.linkage import KNOWN_ERROR_BPM, Linkage

_FEW_PEOPLE = 20
_TITLES = {
    "differencing": "Can one person be subtracted out of the totals?",
    "linkage": "Can people be found again once their names are removed?",
    "leakage": "What does accuracy cost?",
}
_COLLUDING = "Only both aggregators together can read a report. This shows what they would learn."
_NO_TRAIT = "These reports are those of devices that lack the hidden trait's attribute."
# Under secure aggregation.
_WHO_ATTACKS = {
    "differencing": "The attacker is one aggregator, so only the other's noise is in its way.",
    "linkage": _COLLUDING,
    "leakage": _COLLUDING,
}


def at_a_glance(audit: Audit) -> str:
    attacks, rows = audit.attacks, []
    if guess := attacks.differencing:
        rows.append(("Error in one person's value, from totals", *_errors(attacks, guess)))
    if found := attacks.linkage:
        shares = found.share_pseudonymous[-1], found.share_reports[-1], found.share_by_chance
        colluding = ", if the aggregators collude" * bool(audit.aggregator)
        rows.append(
            (f"People found again without their names{colluding}", *(f"{s:.1%}" for s in shares))
        )
    heads = ("Attack", "Unprotected", "With this plan", "Blind guess")
    return html.table(heads, rows) if rows else ""


def sections(audit: Audit) -> list[str]:
    attacks, learned = audit.attacks, audit.lock.plan.device.trait
    shown = {
        "differencing": attacks.differencing and _differencing(attacks, attacks.differencing),
        "linkage": attacks.linkage and _linkage(attacks, attacks.linkage),
        "leakage": attacks.leakage and _leakage(audit, attacks.leakage),
    }
    return [
        html.section(
            _TITLES[name],
            html.paragraph(_WHO_ATTACKS[name], "aside") if parts and audit.aggregator else "",
            html.paragraph(_NO_TRAIT, "aside") if parts and learned and name != "leakage" else "",
            *(parts or [html.paragraph(f"This attack is left out. {attacks.left_out[name]}")]),
        )
        for name, parts in shown.items()
    ]


def _errors(attacks: Attacks, result: Differencing) -> list[str]:
    """From exact totals, from the releases and from no data."""
    decimals = _decimals(result.error_no_data, 3)
    errors = result.error_exact_totals, result.error_releases, result.error_no_data
    return [f"{error:,.{decimals}f} {attacks.unit}" for error in errors]


def _figure(value: float, unit: str) -> str:
    return f"{value:,.{_decimals(value, 3)}f} {unit}"


def _decimals(value: float, digits: int) -> int:
    """Enough for so many significant digits."""
    return min(6, max(0, digits - 1 - math.floor(math.log10(abs(value) or 1))))


def _differencing(attacks: Attacks, result: Differencing) -> tuple[str, ...]:
    exact, released, blind = _errors(attacks, result)
    what = attacks.question and attacks.question.measurement.phrase(attacks.question.span)
    return (
        html.paragraph(
            f"Two totals that differ by one person differ by that person's value: here, {what}. "
            f"From exact running totals the attacker is off by {exact}. From Hushbeat's releases "
            f"the best guess is off by {released}. Guessing the average, with no data at all, is "
            f"off by {blind}.{_too_few(attacks)}"
        ),
        html.plot(
            charts.differencing(result, attacks.unit),
            "Each dot is one attack. Dots on the diagonal are exposed; a flat row learned nothing.",
        ),
        html.notes(
            f"In {result.targets} attacks, a real report goes through the real release noise. The "
            "attacker knows everyone else's reports exactly, the window of this one, and how "
            "values are spread, and makes the guess of least squared error.",
            "This is an average over people, for one report in one period. Someone who watches "
            "the same person for many periods learns more: see the totals in the guarantee below.",
        ),
    )


def _linkage(attacks: Attacks, result: Linkage) -> tuple[str, ...]:
    return (
        html.paragraph(
            f"Knowing {result.known_readings[-1]} readings of each of {result.people:,} people "
            f"picks out {result.share_pseudonymous[-1]:.1%} of them from a table of readings in "
            "which names were replaced by numbers. From Hushbeat's reports it picks out "
            f"{result.share_reports[-1]:.1%}, and chance gives {result.share_by_chance:.1%}. An "
            "attacker who already has all their readings finds the reports of "
            f"{result.share_reports_knowing_all:.1%}.{_too_few(attacks)}"
        ),
        html.plot(charts.linkage(result), "The share of people whose own row is the best match."),
        html.notes(
            "As with the Netflix Prize data, a few known facts are matched against every row. Each "
            f"is a minute and its heart rate, give or take {KNOWN_ERROR_BPM:g} bpm. In the "
            "attacker's favour, all of a device's reports share one number, and all are on heart "
            "rate. Real reports carry no such number.",
            "The shares depend on the size of the crowd, and here everyone is in one cohort. Each "
            "recorded day counts as a person. Network addresses and arrival times can identify a "
            "sender, and are outside the guarantee.",
        ),
    )


def _leakage(audit: Audit, result: Leakage) -> tuple[str, ...]:
    attacks, plan, own = audit.attacks, audit.lock.plan, result.plan
    share = f", or {own.leakage_bits / result.trait_bits:.1%}" if result.trait_bits else ""
    trait = result.trait
    if result.trait_above is not None:
        trait += f" above {_figure(result.trait_above, attacks.unit)}"
    beyond = ""
    if (hidden := plan.device.trait) and own.leakage_bits > hidden.leakage_bits:
        beyond = (
            f"That is above the plan's bound of {hidden.leakage_bits:g} bits, which holds only on "
            "the table's training data. These are the people of --readings, or else a fresh draw "
            "of built-in ones. "
        )
    price = (
        "The plan releases no mean."
        if own.error is None
        else "In return, one release of the mean is off by about "
        f"{_figure(own.error, attacks.unit)} in a cohort of the mean size."
    )
    return (
        html.paragraph(
            f"Take a sensitive trait: {trait}, which "
            f"{result.share_with_trait:.0%} of these people have. Learning who has it takes "
            f"{result.trait_bits:.2f} bits a person. One report under this plan gives away "
            f"{own.leakage_bits:.2g} bits{share}. {beyond}{price}{_too_few(attacks)}"
        ),
        html.plot(
            charts.leakage(result, attacks.unit),
            f"Each ordinary mechanism's line runs through ε = "
            f"{', '.join(f'{e:g}' for e in EPSILONS)} a report, from left to right."
            f"{_learned_curve(result)} Lower and further left is better.",
        ),
        html.notes(
            "Leakage is the mutual information between the trait and a report, window included, "
            "computed exactly from the table and these people. The error is one standard "
            f"deviation for the plan's {plan.expected_devices:,} devices, with sampling and "
            "release noise, and with any bias of a learned table on these people.",
            "Mutual information is an average for one trait, while ε is the worst case for any, so "
            "mechanisms can rank differently on the two. The lines release only the mean; a plan "
            "that also releases a spread, zones or a histogram lies off its line.",
        ),
    )


def _learned_curve(result: Leakage) -> str:
    if not result.learned:
        return ""
    return (
        f" The learned tables all have ε = {result.learned[0].epsilon:.3g}, and were trained on "
        "these same people to hide this trait, to different bounds. In a fleet with another "
        "share of the trait, they would be biased."
    ) + (
        " The exact optimum is the least error at the same leakage and release noise, certified "
        "to within 0.5% for a grid of outputs over the learned table's range; `optimal` is the "
        "ordinary table with the least error, which ignores the trait."
    ) * bool(result.optimum)


def _too_few(attacks: Attacks) -> str:
    few = attacks.people < _FEW_PEOPLE
    return " There are too few people here for these figures to mean much." * few
