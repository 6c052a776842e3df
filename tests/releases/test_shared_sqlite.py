"""A SQLite store whose job and readers are different processes, with different rights."""

import multiprocessing
import os
import shutil
import sqlite3
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

from hushbeat import UserError, read_releases, status
from hushbeat_releases import migrating
from hushbeat_releases.database import Database
from hushbeat_releases.rows import Query, read_rows
from hushbeat_releases.sqlite_file import SqliteFile
from hushbeat_releases.store import Store
from support.plans import DAY_ONE, make_lock
from support.stores import write_period

JOB, OTHER = 60_001, 60_002
OPEN = {}  # the store that a user's process keeps open


def become(uid):
    if os.geteuid() == 0:
        os.setgroups([])
        os.setgid(uid)
        os.setuid(uid)


@contextmanager
def user(uid):
    """Runs functions in a process of that user; of this one, if it is not root."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), become, (uid,)) as process:
        yield lambda *call: process.submit(*call).result()


def create(path):
    with Store.create(path, make_lock()) as store:
        store.begin(DAY_ONE)


def release(path, windows, stay=False):
    store = OPEN.pop(path, None) or Store(path, writable=True)
    write_period(store, DAY_ONE, np.zeros((windows, 8), np.int64))
    if stay:
        OPEN[path] = store
    else:
        store.close()


def windows_seen(path):
    if path not in OPEN:
        OPEN[path] = Store(path)
    return len(read_rows(OPEN[path], Query(cohorts=["a"], statistics=["reports"])))


@pytest.fixture
def path(tmp_path, monkeypatch):
    """In a folder that anyone may write. Other users may be unable to import, so all is loaded."""
    create(tmp_path / "first.db")
    release(tmp_path / "first.db", 1)
    assert status(tmp_path / "first.db") and read_releases(tmp_path / "first.db")
    with tempfile.TemporaryDirectory(prefix="hushbeat-shared-") as name:
        folder = Path(name)
        monkeypatch.setattr(migrating, "SCRIPTS", shutil.copytree(migrating.SCRIPTS, folder / "m"))
        (folder / "data").mkdir()
        folder.chmod(0o755)
        (folder / "data").chmod(0o777)
        yield folder / "data" / "store.db"


@contextmanager
def mode(path, bits):
    before = path.stat().st_mode
    path.chmod(bits)
    try:
        yield
    finally:
        path.chmod(before)


@pytest.mark.parametrize("uid", [JOB, OTHER])
@pytest.mark.slow
def test_a_reader_of_a_read_only_folder_sees_later_releases(path, uid):
    with user(JOB) as job, user(uid) as reader:

        def seen():
            with mode(path.parent, 0o555):
                return reader(windows_seen, path)

        job(create, path)
        assert seen() == 0
        for windows, stays_up in enumerate((False, False, True, True, False, True), start=1):
            job(release, path, windows, stays_up)
            assert seen() == windows


@pytest.mark.parametrize("uid", [JOB, OTHER])
def test_a_reader_who_may_not_write_the_store_leaves_no_side_files(path, uid):
    with user(JOB) as job, user(uid) as reader:
        job(create, path)
        job(release, path, 1)
        with mode(path, 0o644 if uid == OTHER and os.geteuid() == 0 else 0o444):
            assert reader(status, path)["newest_window_end"] == "2026-03-01T00:15:00Z"
            reader(Store.migrate, path)
            with pytest.raises(UserError, match="Run as the store's owner"):
                reader(release, path, 2)
        assert list(path.parent.iterdir()) == [path]
        job(release, path, 2)


def status_as_the_job_stops(path, moment):
    """Lingers after its first or second sight of the job's side files, until they are gone."""
    look, looks = SqliteFile.at_rest, []

    def lingering(file):
        looks.append(look(file))
        if len(looks) == moment:
            (path.parent / "seen").touch()
            wait_until(lambda: look(file), seconds=0.5)
        return looks[-1]

    SqliteFile.at_rest = lingering
    return status(path)


def stop_once_seen(path):
    wait_until((path.parent / "seen").exists, seconds=30)
    OPEN.pop(path).close()


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)


@pytest.mark.parametrize("moment", [1, 2])
def test_a_job_that_stops_as_a_reader_opens_the_store_can_start_again(path, moment):
    with user(JOB) as job, user(OTHER) as reader, ThreadPoolExecutor(1) as meanwhile:
        job(create, path)
        job(release, path, 1, True)
        reader(os.getpid)  # forks before the thread starts
        stopped = meanwhile.submit(job, stop_once_seen, path)
        with mode(path, 0o444):
            assert reader(status_as_the_job_stops, path, moment)["newest_window_end"]
            stopped.result()
        job(release, path, 2)


def test_side_files_that_lock_the_job_out_are_named(path):
    with user(JOB) as job:
        job(create, path)
        Path(f"{path}-shm").touch(0o444)
        with pytest.raises(UserError, match=r"may not write .*store\.db-shm"):
            job(release, path, 1)


def test_a_read_of_the_bare_file_is_repeated_if_a_job_wrote_meanwhile(tmp_path, monkeypatch):
    create(tmp_path / "store.db")
    database, answers = Database(tmp_path / "store.db", writable=False), []
    monkeypatch.setattr(database.file, "is_guest", lambda: True)

    def count(sql):
        answers.append(sql.exec_driver_sql("SELECT count(*) FROM nodes WHERE level = 0").scalar())
        if len(answers) == 1:
            release(tmp_path / "store.db", 3)
        return answers[-1]

    assert database.read(count) == 3
    assert answers == [0, 3]


@pytest.mark.parametrize("deleted", ["store.db", "store.db*"])
def test_a_store_made_again_is_not_taken_for_the_one_still_open(path, deleted):
    with user(JOB) as old_job, user(JOB) as reader, user(JOB) as job:
        job(create, path)
        old_job(release, path, 9, True)
        assert reader(windows_seen, path) == 9
        for file in path.parent.glob(deleted):
            file.unlink()
        job(create, path)
        job(release, path, 2, True)
        for process, *call in ((reader, windows_seen, path), (old_job, release, path, 10)):
            with pytest.raises(UserError, match="replaced while in use"):
                process(*call)
        job(release, path, 3)
        assert job(windows_seen, path) == 3
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)
