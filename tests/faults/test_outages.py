"""The job waits out a broker, a database and a disk, and then releases all, exactly."""

import resource
import sys

import pytest

from support.crashing import Forked
from support.prism import prism_options
from support.trials import BRIEF, LIVE, PastFleet, Trial

pytestmark = pytest.mark.service

WAITING = "Waiting for it."


def test_a_killed_broker(broker, kafka_log, tmp_path):
    """One restart serves three jobs: both ways on a replay topic, and one that marks a live one."""
    passes = Trial(tmp_path / "passes", f"{kafka_log}-passes", plan=BRIEF)
    prism = Trial(tmp_path / "prism", f"{kafka_log}-prism", plan=passes.plan)
    live = Trial(tmp_path / "live", kafka_log, plan=LIVE)
    fleet = PastFleet(passes, prism)
    fleet.advance(3)
    with (
        Forked(*passes.replay_run()) as first,
        Forked(*prism.replay_run("--", *prism_options())) as second,
        Forked(*live.live_run()) as third,
    ):
        first.wait_for(passes.has_released(2), "a release")
        second.wait_for(prism.has_released(2), "a release")
        third.wait_for(live.released_until, "a release")
        broker.kill()
        try:
            for job in (first, second, third):
                job.wait_for(lambda job=job: WAITING in job.output, "a word of the outage")
            stalled = live.released_until()
        finally:
            broker.start()
        fleet.finish(6)
        assert (first.finish(), second.finish()) == (0, 0)
        third.wait_for(lambda: live.released_until() > stalled + 4, "releases to go on")
        assert third.stop() == 0
        assert all("Traceback" not in job.output for job in (first, second, third))
    assert passes.counts() == prism.counts() == fleet.counts()
    windows = sorted({start for _, start in live.counts()})
    assert windows == list(range(live.progress().since, live.released_until(), 2))


def test_a_postgres_outage(postgres, postgres_url, kafka_log, tmp_path, way):
    trial = Trial(tmp_path, kafka_log, postgres_url, BRIEF)
    fleet = PastFleet(trial)
    fleet.advance(3)
    with Forked(*trial.replay_run(*way)) as job:
        job.wait_for(trial.has_released(2), "a release")
        postgres.stop()
        try:
            fleet.finish(6)
            job.wait_for(lambda: WAITING in job.output, "a word of the outage")
        finally:
            postgres.start()
        assert job.finish() == 0
        assert "Cannot use the store" in job.output
        assert "Traceback" not in job.output
    assert trial.counts() == fleet.counts()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux, to limit another process")
def test_a_full_disk(tmp_path, way):
    """No file may pass 4 KiB, which stops SQLite and the work folder and spares the messages."""
    trial = Trial(tmp_path, plan=BRIEF)
    fleet = PastFleet(trial)
    fleet.advance(3)
    with Forked(*trial.replay_run(*way)) as job:
        job.wait_for(trial.has_released(2), "a release")
        room = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(job.process.pid, resource.RLIMIT_FSIZE, (4096, room[1]))
        before = trial.nodes()
        fleet.finish(6)
        first_stopped = "Cannot use the store" if way else "Cannot use the work folder"
        job.wait_for(lambda: first_stopped in job.output, "a word of the disk")
        assert trial.nodes() == before
        resource.prlimit(job.process.pid, resource.RLIMIT_FSIZE, room)
        assert job.finish() == 0
        assert "Traceback" not in job.output
    assert trial.counts() == fleet.counts()
