"""Runners that are missing, that die, or that drain a job."""

import os
import signal
import socket
import sys
from pathlib import Path

import apache_beam as beam
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

import hushbeat
from hushbeat_pipelines.elements import Manifest, Tick
from hushbeat_pipelines.streaming import streaming_options
from support.crashing import Forked
from support.plans import DAY_ONE
from support.prism import prism_options
from support.trials import HOUR, PastFleet, Trial

PRISM = ["--streaming", "--runner=PrismRunner"]


def test_a_missing_prism_is_explained(monkeypatch, tmp_path):
    for variable in ("PATH", "GOBIN"):
        monkeypatch.setenv(variable, str(tmp_path))
    for more in ([], [f"--prism_location={tmp_path}/prism"]):
        with pytest.raises(hushbeat.UserError, match=r"no Prism program .*go install"):
            streaming_options([*PRISM, *more])


def test_a_job_server_that_does_not_answer_is_explained():
    options = ["--streaming", "--runner=PortableRunner"]
    with pytest.raises(hushbeat.UserError, match="Add --job_endpoint"):
        streaming_options(options)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        endpoint = f"127.0.0.1:{mute.getsockname()[1]}"
        with pytest.raises(hushbeat.UserError, match=f"No Beam job server answers at {endpoint}"):
            streaming_options([*options, f"--job_endpoint={endpoint}"])


def test_a_program_that_is_not_prism_is_explained(tmp_path):
    trial = Trial(tmp_path)
    PastFleet(trial).finish(1)
    options = [*PRISM, f"--prism_location={sys.executable}"]
    with pytest.raises(hushbeat.UserError, match="did not start as Prism does"):
        hushbeat.run(trial.plan, log=trial.log, store=trial.store, beam_options=options)


def test_a_dead_runner_ends_the_job_and_the_next_run_goes_on(tmp_path):
    trial = Trial(tmp_path)
    fleet = PastFleet(trial)
    fleet.advance(3)
    arguments = trial.replay_run("--", *prism_options(), "--job_server_timeout=1")
    with Forked(*arguments) as job:
        job.wait_for(trial.has_released(2), "a release")
        pid = job.process.pid
        (prism,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        os.kill(int(prism), signal.SIGKILL)
        assert job.finish() == 2
        assert "error: The runner gave up" in job.output
        assert "Deadline" not in job.output
        assert "Traceback" not in job.output
    fleet.finish(5)
    with Forked(*arguments) as job:
        assert job.finish() == 0
    assert trial.counts() == fleet.counts()


def publish(tmp_path, ticks):
    """The hours released. A feed's end moves the watermark to the end of time, as a drain does."""
    trial = Trial(tmp_path)
    PastFleet(trial).advance(1)
    job = hushbeat.open_job(trial.plan, log=trial.log, store=trial.store)
    with job.store, beam.Pipeline(FnApiRunner()) as pipeline:
        pipeline | beam.Create(ticks, reshuffle=False) | hushbeat.PublishReleases(job)
    return (trial.progress().next_span[0, 0] - DAY_ONE) // HOUR


def tick(reader_shard, after, until, batches=None):
    manifest = Manifest(reader_shard, 2, DAY_ONE + after * HOUR, batches or {})
    return Tick((0, 0), DAY_ONE + until * HOUR, manifest)


@pytest.mark.parametrize(
    ("ticks", "hours"),
    [
        ([tick(0, 0, 3)], 0),
        ([tick(0, 0, 3), tick(1, 0, 1), tick(1, 2, 3)], 1),
        ([tick(0, 0, 3), tick(1, 1, 2), tick(1, 0, 1)], 2),
    ],
    ids=["a silent lane", "a lost tick", "ticks out of order"],
)
def test_a_drained_job_releases_only_what_every_lane_has_read(ticks, hours, tmp_path):
    assert publish(tmp_path, ticks) == hours


def test_a_batch_that_the_runner_lost_stops_the_release(tmp_path):
    with pytest.raises(Exception, match="The runner lost or repeated reports"):
        publish(tmp_path, [tick(0, 0, 1), tick(1, 0, 1, {DAY_ONE: 1})])
    assert Trial(tmp_path).nodes() == {}
