"""Stores are made and migrated by writers, and read in whichever format they have."""

import multiprocessing
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import MetaData, inspect

from hushbeat import UserError, read_releases, status
from hushbeat_core.times import DAY
from hushbeat_releases import migrating
from hushbeat_releases.database import Database
from hushbeat_releases.migrating import VERSION_TABLE
from hushbeat_releases.store import Store
from hushbeat_releases.tables import FORMAT_1, LAYOUTS
from support.plans import DAY_ONE, make_lock
from support.stores import write_period

ROOT = Path(__file__).parents[2]
FORMAT_2 = """
from alembic import op

revision, down_revision = "format_2", "format_1"

def upgrade():
    op.rename_table("gaps", "holes")
    op.execute("UPDATE deployment SET format = 2")
"""


@pytest.fixture(params=["sqlite", "postgresql"])
def address(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "store.db")
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def upgrade_hushbeat(tmp_path, monkeypatch):
    """Installs a later release, whose format 2 has another name for the table of gaps."""

    def upgrade(script=FORMAT_2):
        scripts = shutil.copytree(migrating.SCRIPTS, tmp_path / "100% later")
        (scripts / "versions" / "format_2.py").write_text(script)
        monkeypatch.setattr(migrating, "SCRIPTS", scripts)
        holes = FORMAT_1.gaps.to_metadata(MetaData(), name="holes")
        monkeypatch.setitem(LAYOUTS, 2, replace(FORMAT_1, gaps=holes))

    return upgrade


def execute(address, statement):
    with Database(address, writable=True).transaction(write=True) as sql:
        sql.exec_driver_sql(statement)


def state(address):
    """The store's format and Alembic's revision."""

    def look(sql):
        adopted = inspect(sql).has_table(VERSION_TABLE)
        revisions = sql.exec_driver_sql(f"SELECT * FROM {VERSION_TABLE}").all() if adopted else []
        return sql.exec_driver_sql("SELECT format FROM deployment").scalar(), *sum(
            map(tuple, revisions), ()
        )

    return Database(address, writable=False).read(look)


def make_released_store(address):
    """As Hushbeat 0.1.0 left it, with no version table. Returns its rows."""
    with Store.create(address, make_lock()) as store:
        store.begin(DAY_ONE)
        write_period(store, DAY_ONE, np.zeros((5, 8), np.int64))
        store.skip(DAY_ONE + DAY, "retention")
    execute(address, f"DROP TABLE {VERSION_TABLE}")
    return read_releases(address)


def at_once(action):
    """What four processes, let go together, each make of it: 0 for done, 2 for refused."""
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(4)

    def attempt():
        barrier.wait()
        try:
            action().close()
        except UserError as error:
            os._exit(2 if "is in use" in str(error) else 1)
        os._exit(0)

    processes = [context.Process(target=attempt) for _ in range(4)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return sorted(process.exitcode for process in processes)


def test_a_new_store_has_the_tables_that_readers_expect(address):
    Store.create(address, make_lock()).close()
    assert state(address) == (1, "format_1")
    with Database(address, writable=False).transaction() as sql:
        context = MigrationContext.configure(sql, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, FORMAT_1.nodes.metadata) == []


@pytest.mark.slow
def test_a_new_store_has_the_released_tables_and_a_released_one_is_read_untouched(tmp_path):
    def schema(path):
        with closing(sqlite3.connect(path)) as database:
            return set(database.execute("SELECT name, sql FROM sqlite_master"))

    with closing(sqlite3.connect(tmp_path / "old.db")) as database:
        database.executescript((ROOT / "tests/compatibility/format-1/store.sql").read_text("utf-8"))
    before = (tmp_path / "old.db").read_bytes()
    reader = (
        "import sys, hushbeat, hushbeat_services.dashboard.app, hushbeat.cli\n"
        "assert hushbeat.status('old.db') and hushbeat.read_releases('old.db')\n"
        "assert 'alembic' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", reader], cwd=tmp_path, check=True)
    assert (tmp_path / "old.db").read_bytes() == before
    Store.create(tmp_path / "new.db", make_lock()).close()
    assert schema(tmp_path / "old.db") < schema(tmp_path / "new.db")


def test_of_stores_created_at_once_one_is_made(address):
    lock = make_lock()
    assert at_once(lambda: Store.create(address, lock)) == [0, 2, 2, 2]
    assert state(address) == (1, "format_1")


def test_writers_that_start_at_once_adopt_a_released_store(address):
    rows = make_released_store(address)
    assert state(address) == (1,)
    assert at_once(lambda: Store(address, writable=True)) == [0] * 4
    assert state(address) == (1, "format_1")
    assert read_releases(address) == rows


@pytest.mark.parametrize("adopted", [False, True])
def test_a_later_release_reads_either_format_and_its_writers_migrate_once(
    address, upgrade_hushbeat, adopted
):
    rows = make_released_store(address)
    if adopted:
        Store.migrate(address)
    upgrade_hushbeat()
    assert (read_releases(address), status(address)["missing_windows"]) == (rows, 91)
    assert state(address)[0] == 1
    assert at_once(lambda: Store(address, writable=True)) == [0] * 4
    assert state(address) == (2, "format_2")
    assert (read_releases(address), status(address)["missing_windows"]) == (rows, 91)


def test_a_running_writer_stops_at_a_migration(address, upgrade_hushbeat):
    make_released_store(address)
    with Store(address, writable=True) as running:
        upgrade_hushbeat()
        Store.migrate(address)
        with pytest.raises(UserError, match="migrated while in use"):
            write_period(running, DAY_ONE + DAY, np.zeros((1, 8), np.int64))


def test_a_failed_migration_changes_nothing(address, upgrade_hushbeat):
    rows = make_released_store(address)
    upgrade_hushbeat(FORMAT_2 + '    op.execute("DELETE FROM nodes")\n')
    with pytest.raises(UserError, match="written once"):
        Store(address, writable=True)
    assert (state(address), read_releases(address)) == ((1,), rows)


def test_a_later_revision_is_left_alone_and_only_a_later_format_is_refused(address):
    Store.create(address, make_lock()).close()
    execute(address, f"UPDATE {VERSION_TABLE} SET version_num = 'an_index'")
    Store(address, writable=True).close()
    assert state(address) == (1, "an_index")
    execute(address, f"DROP TABLE {VERSION_TABLE}")
    execute(address, "UPDATE deployment SET format = 2")
    with pytest.raises(UserError, match="Upgrade Hushbeat"):
        Store(address, writable=True)
    assert state(address) == (2,)


@pytest.mark.parametrize("adopter", ["hushbeat_owner", "postgres"])
def test_under_the_deployed_roles_only_the_owner_migrates(
    postgres, postgres_url, upgrade_hushbeat, adopter
):
    def url(role):
        return postgres_url.replace("postgres@", f"{role}@")

    def run(program, *arguments):
        passwords = {f"HUSHBEAT_{role}_PASSWORD": "x" for role in ("OWNER", "JOB", "READER")}
        command = [postgres.programs / program, *arguments]
        subprocess.run(command, env=os.environ | passwords, check=True, stdout=subprocess.DEVNULL)

    owner, job, reader = map(url, ("hushbeat_owner", "hushbeat_job", "hushbeat_reader"))
    run("psql", "-f", ROOT / "deploy/postgres/roles.sql", postgres_url)
    make_released_store(owner)
    run("psql", "-f", ROOT / "deploy/postgres/grants.sql", owner)

    def release(windows):
        with Store(job, writable=True) as store:
            write_period(store, DAY_ONE + DAY, np.zeros((windows, 8), np.int64))

    release(1)
    Store.migrate(reader)
    assert state(owner) == (1,)
    Store.migrate(url(adopter))
    assert state(owner) == (1, "format_1")
    release(2)
    run("pg_dump", "--no-acl", reader)
    with psycopg.connect(job) as sql, pytest.raises(psycopg.errors.InsufficientPrivilege):
        sql.execute(f"DELETE FROM {VERSION_TABLE}")

    upgrade_hushbeat()
    with pytest.raises(UserError, match=r"hushbeat init .* as the store's owner"):
        release(3)
    Store.migrate(owner)
    release(3)
    assert len(read_releases(reader, cohort="a")) == 2 * (5 + 3)
