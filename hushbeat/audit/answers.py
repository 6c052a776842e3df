"""Whether single devices, which are too slow to measure ε on, answer like the code measured."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hushbeat.audit.bounds import chance_of_gap
from hushbeat.audit.checks import FAMILY_ALARM, Check
from hushbeat.audit.payloads import draw_symbols
from hushbeat.audit.periods import Sent
from hushbeat.audit.populations import SparsePopulation
from hushbeat.audit.wearers import audited_start
from hushbeat_core.arrays import Floats, Ints
from hushbeat_device_sim.observing import DailyValues, observe
from hushbeat_schemas.locks import Lock

_REFERENCES_A_REPORT, _MOST_REFERENCES = 200, 20_000
_BYTES_COMPARED = 4


def check_answers(lock: Lock, population: SparsePopulation, sent: Sent) -> Check:
    """Reports that should have the same answer are compared with fresh ones on that answer."""
    groups = list(_by_answer(lock, population, sent))
    claim, compared = "A single device answers like the code that was measured", 0
    for number, answer, rows in groups:
        own = sent.reports.payloads[rows]
        count = min(_MOST_REFERENCES, _REFERENCES_A_REPORT * len(own))
        expected = draw_symbols(lock, number, answer, count)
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
    """Each question and answer that the devices' readings give, and the rows of its reports."""
    time = lock.plan.time
    days = DailyValues(population, [one for q in lock.questions for one in q.measurements])
    for number, question in enumerate(lock.questions):
        rows = np.flatnonzero(sent.questions == number)
        if not len(rows):
            continue
        windows, span_of_row = np.unique(sent.windows[rows], return_inverse=True)
        by_span = []
        for start in (audited_start(lock) + windows * time.window).tolist():
            held = observe(population, question.signals, start, start + lock.span_seconds(number))
            earlier_days = days.before(question.measurements, start)
            by_span.append(question.client.observe(replace(held, earlier_days=earlier_days)))
        answers = np.array(by_span)[span_of_row, sent.devices[rows] // sent.each]
        keys = np.nan_to_num(answers, nan=np.inf)
        _, firsts, kinds = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        for kind, first in enumerate(firsts):
            yield number, answers[first], rows[kinds == kind]
