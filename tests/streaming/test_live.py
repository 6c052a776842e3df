"""A live fleet and a live job on the real broker, and how each is stopped."""

import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from support.crashing import Forked
from support.prism import prism_options
from support.processes import Command, wait_for
from support.trials import LIVE, Trial

pytestmark = pytest.mark.service

# A busy machine can hold reports up past a grace of a second.
PLAN = {**LIVE, "time__grace": "3s"}


def is_running(pid):
    with suppress(OSError):
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())  # a zombie has none
    return False


def assert_stops_quietly(command, number, group):
    assert command.stop(number, group=group) == 0
    assert "Traceback" not in command.output
    assert "error" not in command.output
    assert "not confirmed" not in command.output


def assert_stops_cleanly(command, number, group):
    assert command.process.pid in command.family()
    assert_stops_quietly(command, number, group)
    assert command.family() == []


@pytest.mark.parametrize(
    ("streaming", "number", "group"),
    [(False, signal.SIGTERM, False), (True, signal.SIGINT, True)],
    ids=["passes-sigterm", "prism-ctrl-c"],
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
    ("streaming", "number", "group"),
    [(False, signal.SIGINT, True), (True, signal.SIGTERM, False), (True, signal.SIGKILL, False)],
    ids=["passes-ctrl-c", "prism-sigterm", "prism-sigkill"],
)
def test_the_other_signals_leave_no_process(streaming, number, group, tmp_path):
    trial = Trial(tmp_path, plan=LIVE)
    with Forked(*trial.live_run(*(["--", *prism_options()] if streaming else []))) as job:
        job.wait_for(trial.released_until, "a release")
        pid = job.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        assert [*map(is_running, children)] == [True] * streaming
        if number == signal.SIGKILL:
            assert job.stop(number) == -number
            wait_for(lambda: not is_running(children[0]), "Prism to end", 20)
        else:
            assert_stops_quietly(job, number, group)
            assert not any(map(is_running, children))
