"""A fleet of C devices: its reports' distribution, and what the real job makes of them."""

from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import hushbeat
from hushbeat.firmware.header import header
from hushbeat_privacy import schedule
from hushbeat_privacy.design import Design
from hushbeat_transport.address import open_log
from support import vectors
from support.c_library import compile_program, run
from support.plans import DAY_ONE, EXACT, REGIONS_BY_AGE
from support.statistics import FALSE_ALARM, fits
from support.trials import HOUR, Trial

pytestmark = pytest.mark.service

# For each question, its value and `other`. None lies on a knot.
ANSWERS = {
    "attributes": [(73.9, None), (12, None), ("running", None), (71, 47)],
    "signals": [
        *((value, None) for value in (67, -3.2, 61, None, 7000, 1.5)),
        (70, 6000),
    ],
    "learned": [(71, 75)],
}
DEVICES = {"attributes": 12_000, "signals": 4000, "learned": 3000}


class Fleet:
    def __init__(self, lock, library, folder):
        (folder / "plan.h").write_text(header(lock))
        source = Path(__file__).with_name("fleet.c")
        self._program, self.lock = compile_program(folder / "fleet", source, library), lock

    def reports(self, devices, answers, cohort=0, offset=0, mask=255):
        """Each device's, for the first day."""
        numbers = [
            question.candidates.index(one)
            if isinstance(one, str)
            else "nan"
            if one is None
            else one
            for question, answer in zip(self.lock.questions, answers, strict=True)
            for one in answer
        ]
        done = run(self._program, devices, DAY_ONE, cohort, offset, mask, *numbers)
        rows = np.frombuffer(done.stdout, np.uint8).reshape(-1, 35)
        return [own[:-1] for own in np.split(rows, np.flatnonzero(rows[:, 0] == 0) + 1)[:-1]]


@pytest.fixture(scope="module")
def fleet(library, tmp_path_factory):
    return cache(lambda name: Fleet(lenient(name), library, tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="module")
def reports_of(fleet):
    return cache(lambda name: fleet(name).reports(DEVICES[name], ANSWERS[name]))


def lenient(name):
    """The vectors' lock, under which a whole day's reports can be made at its end."""
    lock = vectors.lock_named(name)
    time = lock.plan.time.model_copy(update={"revisions": (48 * HOUR,)})
    plan = lock.plan.model_copy(update={"time": time})
    return hushbeat.Lock.of(
        Design(plan, lock.rho, lock.strategy, lock.questions, lock.noise_scales)
    )


def alike(first, second):
    """Fisher's exact test on each outcome. Samples of one law fail with `FALSE_ALARM` in all."""
    ones, others = Counter(first), Counter(second)
    own, pooled = np.array([(ones[key], ones[key] + others[key]) for key in ones | others]).T
    law = stats.hypergeom(len(first) + len(second), pooled, len(first))
    return bool(np.all(np.minimum(law.cdf(own), law.sf(own - 1)) > FALSE_ALARM / 2 / len(own)))


def has_python_symbols(lock, reports, number, answer):
    rows, question = np.concatenate(reports), lock.questions[number]
    observed = question.client.observe(vectors.observing(question, *answer))
    (symbols,) = question.client.encode(np.repeat(observed, 30_000, axis=0))
    own = rows[rows[:, 4] == number, 26]
    assert len(own) > 500
    return alike(own.tolist(), symbols[:, 0].tolist())


def has_python_schedules(lock, reports):
    """In a device's windows taken together, its questions, and its last window's question."""
    time, count, devices = lock.plan.time, lock.plan.device.reports_per_period, 10_000
    windows = schedule.windows_of(schedule.draw_phases(time.windows, devices), time.windows, count)
    weights = [question.weight for question in lock.questions]
    questions = schedule.draw_questions(weights, devices * count).reshape(devices, count)
    windows[np.array([question.span == "period" for question in lock.questions])[questions]] = 0
    rows = np.array(reports).astype(np.int64)
    own_windows = rows[:, :, 5:9] @ 256 ** np.arange(4)[::-1] - DAY_ONE // time.window

    def views(windows, questions):
        pairs = np.sort(windows * 256 + questions)
        return [[*map(tuple, np.sort(one).tolist())] for one in (windows, questions, pairs[:, -1:])]

    return all(map(alike, views(own_windows, rows[:, :, 4]), views(windows, questions)))


@pytest.mark.parametrize("name", ANSWERS)
def test_symbols_and_schedules_have_the_python_devices_distribution(name, fleet, reports_of):
    lock, reports = fleet(name).lock, reports_of(name)
    assert has_python_schedules(lock, reports)
    for number, answer in enumerate(ANSWERS[name]):
        assert has_python_symbols(lock, reports, number, answer), number


def test_nonces_are_fresh_and_uniform(reports_of):
    nonces = np.concatenate(reports_of("signals"))[:, 9:25]
    assert len(np.unique(nonces, axis=0)) == len(nonces)
    assert all(
        fits(np.bincount(bit, minlength=2), [0.5, 0.5]) for bit in np.unpackbits(nonces, 1).T
    )


def test_those_checks_reject_a_wrong_sampler(fleet, reports_of):
    own, answers = fleet("signals"), ANSWERS["signals"]
    # A source whose lowest bit is stuck, and one whose highest is.
    assert not has_python_schedules(own.lock, own.reports(500, answers, mask=0xFE))
    assert not has_python_symbols(own.lock, own.reports(1000, answers, mask=0x7F), 0, answers[0])
    # Rounding 73.9 to its nearest knot, and an age that is eight years out.
    lock, reports = fleet("attributes").lock, reports_of("attributes")
    assert not has_python_symbols(lock, reports, 0, (72.5, None))
    assert not has_python_symbols(lock, reports, 3, (71, 55))


def test_the_job_counts_each_report_once(library, tmp_path):
    bands = {"name": "steps", "kind": "category", "signal": "steps", "edges": [5000]}
    plan = {
        **EXACT,
        "version": 2,
        "cohorts": REGIONS_BY_AGE,
        "heart_rate__range_bpm": [70, 80],
        "question": [bands],
        "device__reports_per_period": 2,
        "time__window": "6h",
        "time__grace": "30h",
        "time__clock": "local",
        "time__origin": "2026-02-01",
    }
    trial = Trial(tmp_path, plan=plan)
    fleet, cohort = (
        Fleet(trial.lock, library, tmp_path),
        trial.lock.plan.cells.place_of("south/old"),
    )
    rows = np.concatenate(fleet.reports(400, [(75, None), (6000, None)], cohort, offset=9 * HOUR))
    log = open_log(trial.log)
    log.prepare(replay=True, keep_seconds=0)
    writer, records = log.writer(), [row.tobytes() for row in (*rows, *rows[:50])]
    writer.append(records, [1000 * (DAY_ONE + 15 * HOUR)] * len(records))
    writer.seal(DAY_ONE + 24 * HOUR)
    writer.close()
    hushbeat.run(trial.plan, log=trial.log, store=trial.store, since=DAY_ONE, replay=True)

    released = {}
    for row in hushbeat.read_releases(trial.store).to_pylist():
        if row["cohort"] == "south/old":
            released.setdefault(row["statistic"], []).append(row["value"])
    windows = rows[rows[:, 4] == 0, 5:9].copy().view(">u4")[:, 0] - DAY_ONE // (6 * HOUR)
    assert len(rows) == 800
    assert released["reports"] == pytest.approx(np.bincount(windows).tolist(), abs=0.01)
    assert released["steps.reports"] == pytest.approx([800 - len(windows)], abs=0.01)
    assert released["mean_bpm"] == pytest.approx([75] * 4, abs=0.01)
    assert released["steps.share_from_5000"] == pytest.approx([1], abs=0.001)
