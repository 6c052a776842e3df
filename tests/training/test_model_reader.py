"""Each round's model, from stores that are filled straight from exact sums."""

import numpy as np
import pytest

from hushbeat import UserError
from hushbeat_privacy.estimates import Totals
from hushbeat_releases.models import ModelReader
from hushbeat_releases.running_sums import RunningSums
from hushbeat_releases.store import Store
from support.learning import LEARNING
from support.plans import DAY_ONE, make_lock
from support.stores import write_period

WINDOW, WINDOWS = 900, 8
PERIOD = WINDOW * WINDOWS
# Revision 1 of a window is due just after the first deadline of the next, so it trails by two.
TIME = {"time__period": "2h", "time__revisions": ["20m"]}
NO_NOISE = {"release__epsilon_per_period": 10_000}


class Releases:
    """Random exact sums for two revisions, released as far as a test says."""

    def __init__(self, path, periods=3, **changes):
        self.lock = make_lock(**{**LEARNING, **TIME, **changes})
        self.store = Store.create(path / "store.db", self.lock)
        self.store.begin(DAY_ONE)
        self.question, self.windows = self.lock.questions[0], self.lock.plan.time.windows
        shape = (2, periods * self.windows, 2, self.question.aggregator.width)
        self.sums = np.random.default_rng(1).integers(1, 50_000, shape)

    def release(self, revision, until):
        done = (self.store.progress().next_span[0, revision] - DAY_ONE) // WINDOW
        while done < until:
            first = done - done % self.windows
            end = min(until, first + self.windows)
            leaves = self.sums[revision, first:end].reshape(end - first, -1)
            start = DAY_ONE + first * WINDOW
            write_period(self.store, start, leaves, revision=revision, first=done - first)
            done = end

    def weights_of(self, prompt, late):
        sums = self.sums[0, prompt].sum(axis=(0, 1)) + self.sums[1, late].sum(axis=(0, 1))
        totals = Totals(sums[None].astype(float), np.zeros(1), 1.0)
        weights = self.question.collector.learner.weights(totals, np.array([len(prompt)]))
        return pytest.approx(weights[0].tolist(), abs=1e-4)


@pytest.mark.parametrize("mechanism", ["tree", "sqrt", "independent"])
def test_a_model_never_changes_once_it_is_served(tmp_path, mechanism):
    releases = Releases(tmp_path, release__mechanism=mechanism)
    reader = ModelReader(releases.store, "high")
    served = [reader.newest()]
    for done in range(1, 3 * WINDOWS + 1):
        releases.release(1, done - 2)
        releases.release(0, done)
        served.append(reader.newest())
    releases.release(1, 3 * WINDOWS)

    assert [model.round for model in served] == list(range(3 * WINDOWS + 1))
    assert len({model.weights for model in served}) == len(served)
    with Store(tmp_path / "store.db") as store:
        restarted = ModelReader(store)
        assert [restarted.at(n).text for n in (20, 3, 0, 8)] == [
            served[n].text for n in (20, 3, 0, 8)
        ]
        assert [one.model for one in ModelReader(store).rounds()] == served[1:]
        assert restarted.at(-1) is restarted.at(len(served)) is None


def test_late_reports_enter_later_rounds_and_training_crosses_periods(tmp_path):
    releases = Releases(tmp_path, **NO_NOISE)
    releases.release(0, 20)
    releases.release(1, 20)
    for one in ModelReader(releases.store).rounds():
        number = one.model.round
        assert one.window_end == one.window_start + WINDOW == DAY_ONE + number * WINDOW
        assert list(one.model.weights) == releases.weights_of(range(number), range(number - 2))
    assert number == 20


def test_a_round_waits_for_every_node_that_was_due(tmp_path):
    releases = Releases(tmp_path)
    reader = ModelReader(releases.store)
    releases.release(0, 10)
    assert (reader.newest().round, reader.at(3)) == (2, None)
    releases.release(1, 5)
    assert reader.newest().round == 7
    chosen = reader.rounds(DAY_ONE + 2 * WINDOW - 1, DAY_ONE + 4 * WINDOW + 1)
    assert [one.model.round for one in chosen] == [3, 4, 5]


def test_training_goes_on_after_a_gap_and_keeps_what_came_before(tmp_path):
    releases = Releases(tmp_path, **NO_NOISE)
    reader = ModelReader(releases.store)
    releases.release(0, 5)
    releases.release(1, 3)
    before = reader.newest()
    releases.store.skip(DAY_ONE + PERIOD + 1, "retention")
    releases.release(0, 20)
    releases.release(1, 18)

    assert reader.at(5) == before
    assert reader.at(16).weights == before.weights
    kept = [*range(5), *range(16, 20)], [*range(3), 16, 17]
    assert list(reader.newest().weights) == releases.weights_of(*kept)


def test_a_store_that_has_not_begun_serves_the_initial_model(tmp_path):
    lock = make_lock(**LEARNING)
    reader = ModelReader(Store.create(tmp_path / "store.db", lock))
    assert reader.newest().round == 0
    assert list(reader.newest().weights) == lock.questions[0].collector.learner.initial.tolist()
    assert list(reader.rounds()) == []


@pytest.mark.parametrize("mechanism", ["tree", "sqrt"])
def test_running_sums_have_less_noise_than_independent_windows_give(tmp_path, mechanism):
    def variance(name):
        (tmp_path / name).mkdir()
        changes = {"time__period": "1d", "time__revisions": [], "release__mechanism": name}
        releases = Releases(tmp_path / name, 1, **changes)
        releases.release(0, 96)
        sums, ends = RunningSums(releases.store, 0), DAY_ONE + WINDOW * np.arange(1, 97)
        return sums.read(releases.store.progress(), ends).noise_variance.mean()

    assert variance(mechanism) < variance("independent") / 2


def test_the_newest_model_reads_no_earlier_period_again(tmp_path, monkeypatch):
    releases = Releases(tmp_path, 12)
    reader, read_from, scan = ModelReader(releases.store), [], Store.scan
    releases.release(0, 11 * WINDOWS + 4)
    releases.release(1, 11 * WINDOWS + 4)
    reader.newest()
    releases.release(0, 11 * WINDOWS + 5)
    monkeypatch.setattr(Store, "scan", lambda *given: read_from.append(given[3]) or scan(*given))
    assert reader.newest().round == 11 * WINDOWS + 5
    assert set(read_from) == {DAY_ONE + 11 * PERIOD}


def test_a_question_with_no_model_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"has no model 'low'\. Name high"):
        ModelReader(Releases(tmp_path).store, "low")
    with pytest.raises(UserError, match='kind = "model"'):
        ModelReader(Store.create(tmp_path / "plain.db", make_lock()))
