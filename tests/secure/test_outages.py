"""A helper that is away, sides that disagree, and the ends of a plan."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from threading import Event

import numpy as np
import pytest

import hushbeat
from hushbeat_pipelines import metrics
from hushbeat_pipelines.secure.helper_client import HelperClient
from hushbeat_privacy import randomness
from hushbeat_privacy.prio3 import Role
from hushbeat_privacy.secure.verification import Verifier
from hushbeat_schemas.reports import ReportCodec
from hushbeat_schemas.v2.helper import Mark, SeriesState
from hushbeat_services.helper.verdicts import VerdictBook
from hushbeat_transport.address import open_log
from hushbeat_transport.log import END_OF_TIME_MS
from support.crashing import run_to_end
from support.deployments import GRACE
from support.plans import DAY_ONE
from support.processes import wait_for
from support.secure import EXACT_SECURE, SecureTrial, share_nodes
from support.trials import HOUR

pytestmark = pytest.mark.slow


@contextmanager
def leading(trial):
    """The leader, in a thread. Yields its future."""
    stop = Event()
    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(trial.run, stop=stop)
        finally:
            stop.set()


def test_a_helper_that_is_away_delays_releases_and_loses_nothing(tmp_path, caplog):
    trial = SecureTrial(tmp_path)
    first = trial.reports([1, 2])
    trial.send(901, *first)
    trial.mark(900 + GRACE)
    with trial.helper() as helper, leading(trial) as run:
        wait_for(trial.released_until, "a release")
        helper.process.kill()
        helper.finish()
        trial.send(1801, *first, *trial.reports([3, 3], window=1))
        trial.seal()
        wait_for(lambda: "is away" in caplog.text, "the leader to notice")
        assert metrics.REGISTRY.get_sample_value("hushbeat_helper_up", {"helper": trial.url}) == 0
        assert trial.released_until() == DAY_ONE + 900
        with trial.helper():
            assert run.result(90) == {"counted": 4, "duplicate": 2}
    assert [trial.histogram(window) for window in range(3)] == [{1: 1, 2: 1}, {3: 2}, {}]
    assert trial.histogram(revision=1) == {}
    assert not trial.progress().gaps


def test_a_helper_killed_as_it_ends_its_log_goes_on(tmp_path):
    trial = SecureTrial(tmp_path)
    trial.send(901, *trial.reports([1]))
    trial.seal()
    with trial.helper():
        trial.run(until=1000)
    with closing(VerdictBook(trial.helper_store)) as book:  # and its log has no end yet
        book.advance(Mark(clock_ms=END_OF_TIME_MS, sealed_until=DAY_ONE + HOUR))
    with trial.helper():
        trial.run()
    assert (trial.histogram(), trial.histogram(3, revision=1)) == ({1: 1}, {})


def add_share(address, trial, turn, window):
    """Put a share that the other side lacks into one side's log. It adds nothing to any sum."""
    codec, number = ReportCodec.of(trial.lock.shares), turn.start // 900 + window
    zeros = np.zeros((1, codec.symbols), np.uint8)
    share = codec.encode(np.array([1]), 0, number, randomness.nonces(1), zeros).tobytes()
    open_log(address).writer().append([share], [1000 * (turn.start + 900 * window + 901)])


def test_sets_that_disagree_give_a_gap_and_never_a_value(turn, caplog):
    """The shares still add up to a likely value, so only the count or the checksum can tell.

    In the first period one side has a share more. In the second, the two have as many.
    """
    trial, before = turn.trial, metrics.REGISTRY.get_sample_value("hushbeat_disagreements_total")
    turn.run(1)
    for log, window in ((trial.helper_log, 1), (trial.leader_log, 5), (trial.helper_log, 5)):
        add_share(log, trial, turn, window)
    for window in range(9):
        turn.send(900 * window + 901, *turn.reports([window], window))
    turn.run()

    gaps = [gap for gap in trial.progress().gaps if gap.start >= turn.start]
    assert [(gap.series, gap.start - turn.start, gap.stop - turn.start) for gap in gaps] == [
        ((0, 0), 900, HOUR),
        ((0, 0), HOUR + 900, 2 * HOUR),
    ]
    assert [turn.histogram(window) for window in (0, 4, 8)] == [{0: 1}, {4: 1}, {8: 1}]
    starts = {start for series, _, start in trial.nodes() if series == (0, 0)}
    starts |= {start for _, start in trial.counts()}
    assert not [start for start in starts for gap in gaps if gap.start <= start < gap.stop]
    assert metrics.REGISTRY.get_sample_value("hushbeat_disagreements_total") == before + 2
    assert "the aggregators disagree" in caplog.text


def test_no_word_of_the_helpers_gives_up_the_future(turn, monkeypatch):
    state = HelperClient.state

    def gloomy(helper):
        own = SeriesState(question=0, revision=0, next_span=0, gaps=((turn.start, 2**40),))
        true = state(helper)
        return true.model_copy(update={"series": (own, *true.series[1:])})

    turn.run(GRACE)
    monkeypatch.setattr(HelperClient, "state", gloomy)
    turn.run()
    assert turn.trial.progress().next_span[0, 0] == turn.start + 3 * HOUR


def test_a_helper_restored_from_a_backup_draws_no_noise_again(tmp_path):
    trial = SecureTrial(tmp_path)
    for window in (0, 1, 4):
        trial.send(900 * window + 901, *trial.reports([window], window))
    trial.seal(2 * HOUR)
    with trial.helper():
        trial.run(until=900 + GRACE)
        with closing(sqlite3.connect(trial.helper_store)) as live:
            live.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])
        trial.run(until=1800 + GRACE)
        claim = partial(open_log(trial.helper_log).claim, trial.lock.shares.fingerprint, "")
        wait_for(lambda: claim().released_until >= DAY_ONE + 1800 + GRACE, "the helper's note")
    trial.helper_store = str(tmp_path / "backup.db")
    assert "older copy" in run_to_end(trial.helper_command(), expect=2)
    with trial.helper("--accept-gap"):
        trial.run()
    assert {gap.stop for gap in trial.progress().gaps} == {DAY_ONE + HOUR}
    assert [trial.histogram(window) for window in (0, 1, 4)] == [{0: 1}, {1: 1}, {4: 1}]
    assert len(share_nodes(trial.helper_store)) == 1 + 4


def test_a_fleet_moves_to_a_new_plan_with_new_keys(tmp_path, caplog):
    old = SecureTrial(tmp_path / "old")
    old.send(901, *old.reports([1]))
    old.mark(1100)
    with old.helper():
        old.run(until=1100)
        new = SecureTrial(tmp_path / "new", after=old, at=DAY_ONE + HOUR, log=old.log)
        for window in (3, 4):
            reports = [*old.reports([2], window), *new.reports([3], window)]
            old.send(900 * window + 901, *reports)
        old.seal(2 * HOUR)
        old.run()
        assert "a successor plan takes over" in caplog.text
        new.url = old.url
        with pytest.raises(hushbeat.UserError, match="not approved here"):
            new.run()
    new.url = None
    with new.helper():
        new.run()
    assert (old.histogram(0), old.histogram(3), new.histogram(4)) == ({1: 1}, {2: 1}, {3: 1})
    assert old.released_until() == new.progress().since == DAY_ONE + HOUR
    assert len(share_nodes(old.helper_store)) == 4
    assert hushbeat.status(new.helper_store)["since"] == hushbeat.status(new.store)["since"]
    assert new.progress().inherited.rho == pytest.approx(old.lock.rho)


def test_the_helper_keeps_the_cap_whatever_the_leader_does(tmp_path):
    capped = {"release__epsilon_per_period": 1.0, "release__lifetime_epsilon": 1.2}
    trial = SecureTrial(tmp_path, {**EXACT_SECURE, **capped})
    trial.seal(3 * HOUR)
    with trial.helper():
        trial.run()
        token = Verifier(trial.lock, Role.LEADER, trial.key(Role.LEADER)).secrets.token
        (impatient := Event()).set()
        with closing(HelperClient(trial.url, trial.lock, token, None, impatient)) as helper:
            helper.mark(Mark(clock_ms=1000 * (DAY_ONE + 9 * HOUR)))
            assert helper.state().stop == trial.released_until() == DAY_ONE + HOUR
            with pytest.raises(hushbeat.UserError, match="not released"):
                helper.nodes((0, 0), DAY_ONE + HOUR, DAY_ONE + HOUR + 900, 1)
