"""The files that passes keep: private, gone afterwards, and never wrongly taken for whole."""

import stat
import tempfile

import pytest

import hushbeat
from hushbeat_pipelines import spool
from support.deployments import GRACE, SMALL, Deployment
from support.plans import DAY_ONE, EXACT

pytestmark = pytest.mark.slow


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    return tmp_path / "tmp"


@pytest.fixture
def exact(tmp_path):
    """With a report that is counted, and then waits for its revision."""
    job = Deployment(tmp_path, **SMALL, **EXACT)
    job.prompt = job.report()
    job.send(901, job.prompt)
    job.mark(900 + GRACE)
    return job


def after_the_first_release(action):
    def watch(progress):
        if progress.next_span[0, 0] == DAY_ONE + 900:
            action()

    return watch


def test_the_folder_is_private_and_keeps_nothing_past_its_use(exact, temporary):
    seen = []

    def watch(progress):
        seen.extend(
            (stat.S_IMODE(f.stat().st_mode), len(list(f.glob("reports-*"))))
            for f in temporary.iterdir()
        )
        if progress.next_span[0, 0] == DAY_ONE + 900:
            exact.mark(5000)
        elif progress.next_span[0, 1] == DAY_ONE + 900:
            exact.seal(2 * 3600)

    exact.run(watch=watch)
    assert seen == [(0o700, 1), (0o700, 1), (0o700, 0)]
    assert not list(temporary.iterdir())


@pytest.mark.parametrize("copy_comes", [False, True])
def test_removed_reports_stop_the_job_and_the_next_run_goes_on(exact, temporary, copy_comes):
    exact.send(1100, exact.report())

    def clean():
        next(temporary.glob("*/reports-*")).unlink()
        exact.send(2000, exact.prompt if copy_comes else exact.report(window=1))
        exact.seal()

    with pytest.raises(hushbeat.UserError, match=r"work folder .* Nothing partial .* again\.$"):
        exact.run(watch=after_the_first_release(clean))
    exact.run()
    assert exact.counts()[0] == 2


def test_a_removed_input_is_not_started_again(temporary):
    with spool.work_folder() as folder:
        spool.append(folder / "chunks", ["first"], create=True)
        (folder / "chunks").unlink()
        with pytest.raises(hushbeat.UserError, match="Nothing partial"):
            spool.append(folder / "chunks", ["second"])


def test_a_run_removes_what_a_killed_one_left_and_nothing_in_use(temporary):
    left = temporary / "hushbeat-passes-killed"
    left.mkdir()
    spool.append(left / "chunks", ["reports"], create=True)
    with spool.work_folder() as first:
        spool.append(first / "chunks", ["reports"], create=True)
        with spool.work_folder() as second:
            assert set(temporary.iterdir()) == {first, second}
