"""The report: one HTML file that needs no network, written for a privacy officer."""

import time
from collections.abc import Iterator
from html import escape
from importlib.metadata import version
from importlib.resources import files

from plotly.offline import get_plotlyjs

from hushbeat.audit import aggregator_section, attack_sections, charts
from hushbeat.audit import markup as html
from hushbeat.audit.checks import FALSE_ALARM
from hushbeat.audit.findings import Audit
from hushbeat.audit.local import LocalAudit
from hushbeat.audit.release import Loss
from hushbeat_core.times import describe_duration, format_time
from hushbeat_privacy.guarantee import guarantee

_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"
_COUNTED = "From counting how often an attack succeeds."
_DRAW = (
    "for (const plot of document.querySelectorAll('.plot')) "
    "Plotly.newPlot(plot, JSON.parse(plot.dataset.figure));"
)


def render(audit: Audit) -> str:
    title = escape(f"Privacy audit of {audit.lock.plan.name}")
    style = (files(__package__) / "page.css").read_text(encoding="utf-8")
    words = guarantee(audit.lock)["words"]
    body = [
        _summary(audit),
        _local(audit, audit.local) if audit.local else "",
        aggregator_section.section(audit.aggregator) if audit.aggregator else "",
        _release(audit),
        *attack_sections.sections(audit),
        html.section("The guarantee in full", *map(html.paragraph, words.values())),
    ]
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<link rel="icon" href="data:,"><title>{title}</title><style>{style}</style></head>\n'
        f"<body><main><h1>{title}</h1>\n" + "\n".join(body) + "</main>\n"
        f"<script>{get_plotlyjs()}</script><script>{_DRAW}</script></body></html>\n"
    )


def _summary(audit: Audit) -> str:
    plan, failures, count = audit.lock.plan, audit.failures, len(audit.checks)
    odds = f"An honest plan fails by bad luck less than once in {1 / FALSE_ALARM:,.0f} audits."
    if failures:
        headline = f"Failed: {len(failures)} of {count} checks contradict the guarantee"
        explanation = f"Do not collect or publish with this lock file and code. {odds}"
    else:
        headline = "Passed: nothing measured contradicts the guarantee"
        explanation = (
            f"All {count} checks of the real device and release code passed. A pass is evidence "
            f"and not proof: an audit finds only the faults that it looks for. {odds}"
        )
    cautions = plan.warnings()
    if plan.secure:
        left = "only the device's own noise" if audit.local else "nothing"
        cautions.append(
            f"If the two aggregators collude, {left} protects a reading, and no audit can show "
            "that they will not. The cryptography has had no outside review, and is not "
            "constant-time."
        )
    if audit.recorded_people:
        cautions.append(
            "The attacks below use real readings, and show some of them without noise. "
            "Keep this report as confidential as the readings."
        )
    parts = [
        html.paragraph(
            f"Lock {audit.lock.fingerprint} · Hushbeat {version('hushbeat')} · "
            f"{format_time(time.time())} · {'recorded' if audit.recorded_people else 'built-in'} "
            "people",
            "aside",
        ),
        html.verdict(headline, explanation, failures),
        *(html.paragraph(f"Caution: {caution}", "caution") for caution in cautions),
        html.pair(*_cards(audit)),
        html.paragraph(
            "ε measures how much an observer can learn about one person: what they see can change "
            "the odds of any claim about that person by a factor of at most e to the power of ε. "
            "Smaller is more private. The audit plays the attacker, and reports the ε that its "
            f"attack shows with {1 - FALSE_ALARM:.4%} confidence. Just under the promise means "
            "that the attack is sharp and did not break it. Over it means that it is broken."
        ),
        attack_sections.at_a_glance(audit),
    ]
    return "".join(parts)


def _cards(audit: Audit) -> Iterator[str]:
    plan, release = audit.lock.plan, audit.release
    unit, reports = (
        f"Per device per {describe_duration(plan.time.period)}",
        plan.device.reports_per_period,
    )
    with_delta = f"{unit}, at δ = {release.delta:g}"
    if local := audit.local:
        several = (
            f"Counting sees little of what {reports} reports say together. "
            f"Each may give away {local.epsilon_stated / reports:.3g}: see below."
        )
        against = "both aggregators" if plan.secure else "everyone"
        title = f"On the device, against {against}"
        yield html.card(title, unit, local, _COUNTED if reports == 1 else several)
    if one := audit.aggregator:
        yield html.card("In the sums, against one aggregator", with_delta, one, _basis(one))
    yield html.card("In the releases, against readers", with_delta, release, _basis(release))


def _basis(loss: Loss) -> str:
    counted = loss.epsilon_lower_bound == loss.epsilon_lower_bound_direct
    return _COUNTED if counted else "From the noise's measured size, taking it as Gaussian."


def _local(audit: Audit, local: LocalAudit) -> str:
    rows = [
        (
            loss.question,
            f"{loss.game.hits / loss.game.trials:.2%}",
            f"{loss.game.false_hits / loss.game.trials:.2%}",
            f"{loss.game.epsilon_lower_bound:.3f}",
            f"{loss.epsilon_stated:.5g}",
        )
        for loss in local.questions
    ]
    heads = ("Question", "Seen from one wearer", "From the other", "Measured ε", "Allowed a report")
    return html.section(
        f"What does a device give away{', if the aggregators collude' * bool(audit.aggregator)}?",
        html.paragraph(
            "For each question the attacker picks the two wearers who are easiest to tell apart, "
            "and the reports that point most strongly to the first. ε limits how much more often "
            "the first may send those than the second."
        ),
        html.table(heads, rows),
        html.checklist(local.checks),
        html.notes(
            "The attack is tuned on one set of real reports and counted on another, with exact "
            "binomial limits. Whole periods then run through the simulated fleet and through "
            "single devices, for wearers who are high, low, partly worn or never worn, with the "
            "plan's signals, baselines and time zones. Fisher's exact test compares when and on "
            "what they report.",
            "With several reports a period the measured ε falls well short of the promise, as the "
            "telling outcomes are too rare to see: rely on the figures for one report. Single "
            "devices run only hundreds of periods, which shows gross faults alone. Firmware, the "
            "network, times of arrival and the system's random numbers are not tested.",
        ),
    )


def _release(audit: Audit) -> str:
    release = audit.release
    one_side = (
        " The guarantee counts one aggregator's noise, so the attacker is given the other's."
    ) * bool(audit.aggregator)
    return html.section(
        "Do the releases show that someone took part?",
        html.paragraph(
            "An attacker who knows every other report, and what the most conspicuous device would "
            f"send, guessed right in {release.share_guessed_right:.1%} of "
            f"{release.scores.size:,} trials whether it took part. A coin gets 50%.{one_side}"
        ),
        html.pair(
            html.plot(
                charts.game(release, ("Took part", "Did not"), "the device adds 1"),
                "The more these overlap, the less is shown.",
            ),
            html.plot(charts.noise_shape(release), "The noise must be as wide as stated."),
        ),
        html.checklist(release.checks),
        html.paragraph(
            "The lock is the file that fixes a plan's tables and noise. A node is one noisy sum, "
            "over a window or a longer stretch, and ρ is the budget from which ε is worked out.",
            "aside",
        ),
        html.notes(
            "Sums with and without the device go through the code that adds the release noise. "
            "Counting the attacker's successes assumes nothing about that noise, and gives "
            f"ε ≥ {release.epsilon_lower_bound_direct:.3f}. {html.modelled(release)} The noise "
            "is also tested for size, shape and reuse.",
            f"Counting alone says little, because the promise concerns events as rare as δ = "
            f"{release.delta:g}. The sharper figure trusts the bell curve that far into its tails, "
            "where no test can see. A generator that is predictable but looks random would pass. "
            "The log, the store and crashes are not tested.",
        ),
    )
