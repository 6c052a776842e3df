"""What the totals against operators leave out once a chain has changed its trust model.

ρ bounds what readers learn under every plan. The local ε does not cover periods in which devices
added no noise, and one aggregator's ε does not cover periods in which one operator read reports.
A store keeps only its predecessors' totals, so it cannot always tell whether there were any.
"""

from collections.abc import Sequence

from hushbeat_releases.progress import Progress

_TO_TELL = "Read the whole chain of stores to tell."


def uncounted(chain: Sequence[Progress]) -> list[str]:
    """A sentence for each of the last store's totals that does not cover all earlier periods."""
    *earlier, plan = (one.lock.plan for one in chain)
    unseen, sentences = chain[0].inherited, []
    if plan.device.epsilon_per_period is not None:
        none_local = unseen.rho and not unseen.local_epsilon
        if none_local or any(one.device.epsilon_per_period is None for one in earlier):
            sentences.append(
                "No local ε covers the earlier periods in which devices added no noise. Those "
                "readings are safe only while their two aggregators do not collude."
            )
        elif unseen.rho:
            sentences.append(
                f"The local ε leaves out any earlier plan whose devices added no noise. {_TO_TELL}"
            )
    if plan.secure:
        left_out = "One aggregator's ε leaves out what the operator learnt from the reports of"
        if not all(one.secure for one in earlier):
            sentences.append(f"{left_out} earlier local plans, which only their local ε bounds.")
        elif unseen.local_epsilon:
            sentences.append(f"{left_out} any earlier local plan. {_TO_TELL}")
    return sentences
