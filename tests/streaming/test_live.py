"""A live fleet and a live job on the real broker, and how each is stopped."""

import signal
import time

import pytest

from support.prism import prism_options
from support.processes import Command, wait_for
from support.trials import LIVE, Trial

pytestmark = pytest.mark.service

# A busy machine can hold reports up past a grace of a second.
PLAN = {**LIVE, "time__grace": "3s"}


def assert_stops_cleanly(command, number, group):
    assert command.process.pid in command.family()
    assert command.stop(number, group=group) == 0
    assert "Traceback" not in command.output
    assert "error" not in command.output
    assert "not confirmed" not in command.output
    assert command.family() == []


@pytest.mark.parametrize(
    ("streaming", "number", "group"),
    [(False, signal.SIGINT, True), (True, signal.SIGINT, True), (True, signal.SIGTERM, False)],
    ids=["passes-ctrl-c", "prism-ctrl-c", "prism-sigterm"],
)
def test_releases_appear_and_outlast_the_fleet(streaming, number, group, kafka_log, tmp_path):
    trial = Trial(tmp_path, kafka_log, plan=PLAN)
    with (
        Command(*trial.live_run(*(["--", *prism_options()] if streaming else []))) as job,
        Command("simulate", trial.plan, "--devices", 500, "--log", kafka_log) as fleet,
    ):
        job.wait_for(trial.released_until, "a release")
        job.wait_for(lambda: any(trial.counts().values()), "a release with reports")
        assert_stops_cleanly(fleet, number, group)
        silent_from = int(time.time()) // 2 * 2 + 2
        job.wait_for(lambda: trial.released_until() > silent_from, "a release with none")
        assert len(job.family()) == 1 + streaming
        assert_stops_cleanly(job, number, group)
    counts = {start: count for (cohort, start), count in trial.counts().items() if cohort == ""}
    assert sorted(counts) == list(range(trial.progress().since, trial.released_until(), 2))
    assert counts[silent_from] == 0


@pytest.mark.parametrize(
    ("streaming", "number"),
    [(False, signal.SIGTERM), (True, signal.SIGINT), (True, signal.SIGKILL)],
    ids=["passes-sigterm", "prism-sigint", "prism-sigkill"],
)
def test_a_signal_to_the_job_alone_leaves_no_process(streaming, number, tmp_path):
    trial = Trial(tmp_path, plan=LIVE)
    with Command(*trial.live_run(*(["--", *prism_options()] if streaming else []))) as job:
        job.wait_for(trial.released_until, "a release")
        if number == signal.SIGKILL:
            assert len(job.family()) == 2
            assert job.stop(number) == -number
            wait_for(lambda: not job.family(), "Prism to end", 20)
        else:
            assert_stops_cleanly(job, number, group=False)
