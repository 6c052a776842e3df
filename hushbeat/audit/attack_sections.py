"""The report's sections that show what the guarantee is worth. They do not decide the verdict."""

from hushbeat.audit import charts
from hushbeat.audit import markup as html
from hushbeat.audit.findings import Audit
from hushbeat.audit.leakage import EPSILONS
from hushbeat.audit.linkage import KNOWN_ERROR_BPM

_FEW_PEOPLE = 20


def at_a_glance(audit: Audit) -> str:
    guess, found = audit.differencing, audit.linkage
    errors = guess.error_bpm_exact_totals, guess.error_bpm_releases, guess.error_bpm_no_data
    shares = found.share_pseudonymous[-1], found.share_reports[-1], found.share_by_chance
    rows = [
        ("Error in one person's rate, from totals", *(f"{error:.1f} bpm" for error in errors)),
        ("People found again without their names", *(f"{share:.1%}" for share in shares)),
    ]
    return html.table(("Attack", "Unprotected", "With this plan", "Blind guess"), rows)


def differencing(audit: Audit) -> str:
    result = audit.differencing
    return html.section(
        "Can one person be subtracted out of the totals?",
        html.paragraph(
            "Two totals that differ by one person differ by that person's heart rate. From exact "
            f"running totals the attacker is off by {result.error_bpm_exact_totals:.1f} bpm. From "
            f"Hushbeat's releases the best guess is off by {result.error_bpm_releases:.1f} bpm. "
            f"Guessing the average, with no data at all, is off by "
            f"{result.error_bpm_no_data:.1f} bpm.{_too_few(audit)}"
        ),
        html.plot(
            charts.differencing(result),
            "Each dot is one attack. Dots on the diagonal are exposed; a flat row learned nothing.",
        ),
        html.notes(
            f"In {result.targets} attacks, a real report goes through the real release noise. The "
            "attacker knows everyone else's reports exactly, the window of this one, and how heart "
            "rates are spread, and makes the guess of least squared error.",
            "This is an average over people, for one report in one period. Someone who watches "
            "the same person for many periods learns more: see the totals in the guarantee below.",
        ),
    )


def linkage(audit: Audit) -> str:
    result = audit.linkage
    return html.section(
        "Can people be found again once their names are removed?",
        html.paragraph(
            f"Knowing {result.known_readings[-1]} readings of each of {result.people:,} people "
            f"picks out {result.share_pseudonymous[-1]:.1%} of them from a table of readings in "
            "which names were replaced by numbers. From Hushbeat's reports it picks out "
            f"{result.share_reports[-1]:.1%}, and chance gives {result.share_by_chance:.1%}. An "
            "attacker who already has all their readings finds the reports of "
            f"{result.share_reports_knowing_all:.1%}.{_too_few(audit)}"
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


def leakage(audit: Audit) -> str:
    result, plan = audit.leakage, audit.lock.plan
    own = result.plan
    share = f", or {own.leakage_bits / result.trait_bits:.1%}" if result.trait_bits else ""
    price = (
        "The plan releases no mean."
        if own.error_bpm is None
        else f"In return, a cohort's mean in one window is off by about {own.error_bpm:,.2f} bpm."
    )
    return html.section(
        "What does accuracy cost?",
        html.paragraph(
            f"Take a sensitive trait: a resting rate above {result.trait_above_bpm:.0f} bpm, which "
            f"{result.share_with_trait:.0%} of these people have. Learning who has it takes "
            f"{result.trait_bits:.2f} bits a person. One report under this plan gives away "
            f"{own.leakage_bits:.2g} bits{share}. {price}{_too_few(audit)}"
        ),
        html.plot(
            charts.leakage(result),
            f"Each line is a local mechanism at ε = {', '.join(f'{e:g}' for e in EPSILONS)} a "
            "report, from left to right. Lower and further left is better.",
        ),
        html.notes(
            "Leakage is the mutual information between the trait and a report, window included, "
            "computed exactly from the table and these people. The error is one standard "
            f"deviation for the plan's {plan.expected_devices:,} devices, with sampling and "
            "release noise.",
            "Mutual information is an average for one trait, while ε is the worst case for any, so "
            "mechanisms can rank differently on the two. The lines release only the mean; a plan "
            "that also releases zones or a histogram lies off its line.",
        ),
    )


def _too_few(audit: Audit) -> str:
    few = audit.linkage.people < _FEW_PEOPLE
    return " There are too few people here for these figures to mean much." * few
