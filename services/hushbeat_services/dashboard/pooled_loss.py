"""How many rounds a point of a model's loss pools, since one round holds few reports of it."""

from functools import lru_cache

import numpy as np

from hushbeat_core.times import DAY
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.forecast import noise_of
from hushbeat_releases.groups import Groups
from hushbeat_releases.rows import statistics_of
from hushbeat_services.dashboard.source import Source

_LENGTHS = (60, 300, 900, 1800, *(hours * 3600 for hours in (1, 2, 3, 6, 12)), DAY)
_STANDARD_ERROR = 0.25  # as a part of a typical loss


@lru_cache(maxsize=256)
def pooled_seconds(source: Source, number: int, cohort: str) -> int:
    """The shortest length with a clear loss, up to a period. A window, if there is no loss.

    It comes from the plan's forecast, so it does not change as releases come in.
    """
    lock, time = source.lock, source.time
    question, plan = lock.questions[number], lock.plan
    if not (losses := statistics_of(question, "loss")):
        return time.window
    fitting = (one for one in _LENGTHS if one % time.window == 0 and time.period % one == 0)
    lengths = np.unique([time.window, *fitting, time.period])
    rounds, group = lengths // time.window, Groups.named(plan.cells, [cohort])
    reports = plan.expected_reports(number) * len(plan.cohorts) * group.totals(plan.cells.shares)
    strategy, variances = lock.strategy_of(number), lock.noise_variances(number)
    totals = Totals(
        np.outer(reports * rounds, question.reference.typical_features()),
        group.sizes * np.array([noise_of(strategy, variances, time.windows, n) for n in rounds]),
        plan.sampling_rate(number),
    )
    loss = question.collector.estimate(totals)[losses[0]]
    clear = loss.variance <= (_STANDARD_ERROR * loss.value) ** 2
    return int(lengths[clear].min(initial=time.period))
