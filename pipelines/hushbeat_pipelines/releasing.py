"""From a stream's exact sums to noisy nodes in the store.

The commit protocol. A crash is safe at any step, because only step 5 shows readers anything:

1. Claim the log for this store and plan.
2. Read every partition up to a mark past the deadline, and sum the spans exactly.
3. Draw fresh noise for each node that is now due.
4. Lock the stream's position in the store, and insert the nodes that lie past it.
5. Commit the nodes together with the new position.
6. Note beside the log how far the store has come, which shows up a restored backup.

After a crash the sums are rebuilt from the log, and noise that is drawn again for a stored node is
dropped in step 4. So a query returns one noisy value of a node, ever.

The store's files hold more than queries return. A commit that failed can leave its noise in the
write-ahead log, beside the next attempt's, and the order of rows and their transaction ids show
where a pass was cut, which depends on exact counts. The release guarantee covers neither: files
and system columns are the operator's side (docs/privacy.md).
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from hushbeat_core.arrays import Ints
from hushbeat_core.retry import retry_until_stopped
from hushbeat_pipelines import metrics
from hushbeat_pipelines.elements import Sums
from hushbeat_pipelines.job import Job
from hushbeat_privacy.deadlines import SeriesKey
from hushbeat_privacy.release.noise import add_noise
from hushbeat_releases.store import Level
from hushbeat_schemas.locks import Lock

_NUMBERS_A_COMMIT = 50_000


def noisy_nodes(
    lock: Lock, question: int, leaves: Ints, first: int
) -> Iterator[tuple[int, Ints, Ints]]:
    """For each level, the spans from `first` on at which a node is due, and its noisy sums.

    `leaves` holds the exact sums of a period's spans so far.
    """
    for level, due, sums in lock.strategy_of(question).nodes(leaves, first):
        yield level, due, add_noise(sums, lock.noise_scales[question][level])


def release(job: Job, stream: SeriesKey, sums: list[Sums], start: int, stop: int) -> int:
    """Release the spans [start, stop), given merged sums from the start of their first period.

    Returns how far it came, which is short of `stop` only if the run is stopping.
    """
    lock, time, span = job.lock, job.lock.plan.time, job.streams[stream].span_seconds
    width = len(lock.plan.cohorts) * lock.questions[stream[0]].width
    while start < stop and not job.control.stop.is_set():
        period = time.period_start(start)
        end = min(stop, period + time.period, start + max(1, _NUMBERS_A_COMMIT // width) * span)
        leaves = np.zeros(((end - period) // span, width), np.int64)
        for part in sums:
            inside = (part.span_starts >= period) & (part.span_starts < end)
            leaves[(part.span_starts[inside] - period) // span] += part.values[inside]
        levels = [
            Level(level, period + due * span, noisy)
            for level, due, noisy in noisy_nodes(lock, stream[0], leaves, (start - period) // span)
        ]
        retry_until_stopped(partial(job.store.write, stream, start, end, levels), job.control.stop)
        metrics.VOLUME.close(lock, stream, end - span)
        start = end
    return start
