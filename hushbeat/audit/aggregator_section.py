"""The report's section on what one of two aggregators learns."""

from hushbeat.audit import charts
from hushbeat.audit import markup as html
from hushbeat.audit.aggregator import AggregatorAudit


def section(found: AggregatorAudit) -> str:
    return html.section(
        "What does one aggregator learn?",
        html.paragraph(
            "It holds one share of each report, the messages that verify it, and the noisy sums, "
            "from which it can take its own noise. An aggregator that also knows every other "
            "report, and that a device sent one of the two most different answers throughout, "
            f"guessed which in {found.share_guessed_right:.1%} of {found.scores.size:,} trials. A "
            "coin gets 50%. Who took part, and exact counts, are not hidden from it."
        ),
        html.plot(
            charts.game(found, ("One answer", "The other"), "the change adds 1"),
            "The more these overlap, the less is shown.",
        ),
        html.checklist(found.checks),
        html.notes(
            "The audit makes two keys of its own and plays both aggregators. Real reports on "
            "extreme answers are sealed, opened and verified, and every bit that each party sees "
            "is compared between answers by Fisher's exact test. For the sums, one side's shares "
            "go through the code that adds its noise. Counting the attacker's successes gives "
            f"ε ≥ {found.epsilon_lower_bound_direct:.3f}. {html.modelled(found)}",
            "Tests of bits find a split that is plainly broken. They cannot find weak "
            "cryptography, or masks that are predictable but look random, and they time nothing. "
            "The measured ε stops short of the promise, which allows for answers further apart "
            "than this plan's. A cheating aggregator, the real keys, the network, and whether the "
            "two collude are not tested.",
        ),
    )
