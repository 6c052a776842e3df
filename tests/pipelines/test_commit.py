"""The guard against a store that goes back while the job runs, as after a failover."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

import hushbeat
from hushbeat_pipelines import commit
from hushbeat_pipelines.job import Control
from support.deployments import SMALL, Deployment
from support.plans import DAY_ONE


@pytest.fixture
def noisy(tmp_path):
    return Deployment(tmp_path, **SMALL)


def go_back(store):
    """Lose every node, as a standby that never got them."""
    with closing(sqlite3.connect(store)) as database, database:
        for (name,) in database.execute(
            "SELECT name FROM sqlite_master WHERE type = 'trigger'"
        ).fetchall():
            database.execute(f"DROP TRIGGER {name}")
        database.execute("DELETE FROM nodes")
        database.execute("UPDATE progress SET next_span = ?", [DAY_ONE])


@pytest.mark.parametrize("windows", [1, 3], ids=["an old trigger", "a new one"])
def test_a_replayed_trigger_does_not_draw_lost_nodes_again(noisy, windows):
    job = hushbeat.open_job(noisy.plan, log=noisy.folder, store=noisy.store)
    commit.release(job, (0, 0), [], DAY_ONE, DAY_ONE + 2 * 900)
    go_back(noisy.store)
    with job.store, pytest.raises(hushbeat.UserError, match="has lost nodes"):
        commit.release(job, (0, 0), [], DAY_ONE, DAY_ONE + windows * 900)
    assert noisy.counts() == []


@pytest.mark.slow
def test_passes_notice_it_between_releases(noisy):
    noisy.mark(2000)

    def fail_over(progress):
        if progress.next_span[0, 0] > DAY_ONE:
            go_back(noisy.store)
            noisy.seal()

    with pytest.raises(hushbeat.UserError, match=r"has lost nodes .* run again\.$"):
        noisy.run(watch=fail_over)
    assert noisy.counts() == []


@pytest.mark.slow
def test_a_run_notices_it_before_its_own_first_write(noisy):
    noisy.mark(2000)
    noisy.run(until=2000)
    job = hushbeat.open_job(noisy.plan, log=noisy.folder, store=noisy.store)
    go_back(noisy.store)
    with job.store, pytest.raises(hushbeat.UserError, match="has lost nodes"):
        commit.confirm(job)


def test_a_restarted_worker_goes_by_the_note_beside_the_log(noisy):
    job = hushbeat.open_job(noisy.plan, log=noisy.folder, store=noisy.store)
    commit.release(job, (0, 0), [], DAY_ONE, DAY_ONE + 2 * 900)
    go_back(noisy.store)
    with job.store, pytest.raises(hushbeat.UserError, match="has lost nodes"):
        commit.release(replace(job, control=Control()), (0, 0), [], DAY_ONE, DAY_ONE + 900)
    assert noisy.counts() == []
