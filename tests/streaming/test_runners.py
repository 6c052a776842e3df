"""Runners that are missing, or that die."""

import os
import signal
import socket
import sys
from pathlib import Path

import pytest

import hushbeat
from hushbeat_pipelines.streaming import streaming_options
from support.crashing import Forked
from support.prism import prism_options
from support.trials import BRIEF, PastFleet, Trial

pytestmark = pytest.mark.slow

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


def test_prism_is_told_not_to_split_bundles():
    options = streaming_options([*PRISM, f"--prism_location={sys.executable}", "--experiment=own"])
    assert options.get_all_options()["experiments"] == ["own", "prism_disable_sdf_split"]


def test_a_program_that_is_not_prism_is_explained(tmp_path):
    trial = Trial(tmp_path, plan=BRIEF)
    PastFleet(trial).finish(1)
    options = [*PRISM, f"--prism_location={sys.executable}"]
    with pytest.raises(hushbeat.UserError, match="did not start as Prism does"):
        hushbeat.run(trial.plan, log=trial.log, store=trial.store, beam_options=options)


@pytest.mark.service
def test_a_dead_runner_ends_the_job_and_the_next_run_goes_on(tmp_path):
    trial = Trial(tmp_path, plan=BRIEF)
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
