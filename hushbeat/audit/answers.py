"""Whether single devices, which are too slow to measure ε on, answer like the code measured."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hushbeat.audit.bounds import chance_of_gap
from hushbeat.audit.checks import FAMILY_ALARM, Check
from hushbeat.audit.payloads import draw_payloads
from hushbeat.audit.periods import Sent
from hushbeat.audit.populations import SparsePopulation
from hushbeat.audit.wearers import audited_start
from hushbeat_core.arrays import Floats, Ints
from hushbeat_device_sim.observing import DailyValues, observe_for
from hushbeat_schemas.locks import Lock

_REFERENCES_A_REPORT, _MOST_REFERENCES = 200, 20_000
_BYTES_COMPARED = 4


def check_answers(lock: Lock, population: SparsePopulation, sent: Sent) -> Check:
    """Reports that should have the same answer are compared with fresh ones on that answer."""
    groups = list(_by_answer(lock, population, sent))
    claim, compared = "A single device answers like the code that was measured", 0
    for number, answers, rows in groups:
        own = sent.reports.payloads[rows]
        each = max(1, min(_MOST_REFERENCES // len(own), _REFERENCES_A_REPORT))
        expected, count = draw_payloads(lock, number, answers.repeat(each, axis=0)), each * len(own)
        for column in range(min(_BYTES_COMPARED, expected.shape[1])):
            hits, others = (np.bincount(s[:, column], minlength=256) for s in (own, expected))
            seen = hits + others > 0
            chance = chance_of_gap(hits[seen], len(own), others[seen], count).min()
            if chance <= FAMILY_ALARM / (256 * _BYTES_COMPARED * len(groups)):
                wearer = population.wearers[sent.devices[rows[0]] // sent.each]
                evidence = (
                    f"The answers of the wearer “{wearer.name}” on "
                    f"{lock.questions[number].title} do not follow the table."
                )
                return Check("device_answers", claim, False, evidence)
        compared += len(own)
    return Check("device_answers", claim, True, f"No difference in {compared:,} answers.")


def _by_answer(
    lock: Lock, population: SparsePopulation, sent: Sent
) -> Iterator[tuple[int, Floats, Ints]]:
    """Groups of reports: the question, the answers that the readings give, and the rows.

    A group has one answer. A gradient seldom comes twice, so a model's groups are its wearers.
    Counts over mixed answers vary less than the test allows for.
    """
    time = lock.plan.time
    days = DailyValues(population, [one for q in lock.questions for one in q.measurements])
    for number, question in enumerate(lock.questions):
        rows = np.flatnonzero(sent.questions == number)
        if not len(rows):
            continue
        windows, span_of_row = np.unique(sent.windows[rows], return_inverse=True)
        by_span = []
        for start in (audited_start(lock) + windows * time.window).tolist():
            held = observe_for(population, question, start, start + lock.span_seconds(number))
            earlier_days = days.before(question.measurements, start)
            by_span.append(question.client.observe(replace(held, earlier_days=earlier_days)))
        wearers = sent.devices[rows] // sent.each
        answers = np.array(by_span)[span_of_row, wearers]
        keys = wearers if question.collector.learner else np.nan_to_num(answers, nan=np.inf)
        distinct, kinds = np.unique(keys, axis=0, return_inverse=True)
        for kind in range(len(distinct)):
            yield number, answers[kinds == kind], rows[kinds == kind]
