"""A ledger of every version opens whole. Its dump beside this file is never rewritten."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from hushbeat import Device, UserError, load_lock
from hushbeat_device.ledger_versions import LAYOUTS, LEDGER_FORMAT, STEPS
from hushbeat_privacy.accounting import epsilon_of_rho

HERE = Path(__file__).parent
FOLDERS = {1: HERE / "format-1", 2: HERE / "ledger-2"}
LOCK = HERE / "format-1" / "plan.lock.json"
CRASH = """
import os, sys
from hushbeat_device import ledger_file
from hushbeat_device import ledger_versions

def step_and_crash(database, step=ledger_versions.STEPS[2]):
    database.execute("PRAGMA cache_size = 1")  # so that the changes reach the file
    step(database)
    database.execute("CREATE TABLE filler AS SELECT zeroblob(1000000)")
    os._exit(9)

ledger_versions.STEPS[2] = step_and_crash
with ledger_file.LedgerFile(sys.argv[1]).open():
    pass
"""


def restore(version, folder, then=""):
    path = folder / "ledger.db"
    with closing(sqlite3.connect(path)) as database:
        database.executescript((FOLDERS[version] / "ledger.sql").read_text("utf-8") + then)
    return path


def rows(path, query):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(query).fetchall()


def unsent(version):
    return bytes.fromhex((FOLDERS[version] / "unsent.hex").read_text())


def open_device(path):
    return Device(load_lock(LOCK), "all", path)


def test_every_version_has_a_layout_a_step_and_a_dump():
    assert [*FOLDERS] == [*STEPS] == [*LAYOUTS][1:] == [*range(1, LEDGER_FORMAT + 1)]


@pytest.mark.parametrize("version", FOLDERS)
def test_it_keeps_its_spending_its_schedule_and_its_unsent_report(version, tmp_path):
    device = open_device(restore(version, tmp_path))
    assert device.epsilon_spent == 6
    assert device.release_epsilon_spent == epsilon_of_rho(2 * load_lock(LOCK).rho, 1e-8)
    assert device.status("2026-03-01T08:00").state == "active"
    assert device.status("2026-03-01T07:59").state == "clock-behind"
    assert device.reports("2026-03-01T09:00") == [unsent(version)]
    device.acknowledge(unsent(version))
    assert len(device.reports("2026-03-01T17:59")) >= 1
    assert device.epsilon_spent == 9


@pytest.mark.parametrize(("version", "hour"), [(1, "18"), (2, "10")])
def test_its_unsent_report_expires(version, hour, tmp_path):
    device = open_device(restore(version, tmp_path))
    assert device.outbox(f"2026-03-01T{int(hour) - 1:02}:59:59") == [unsent(version)]
    assert device.outbox(f"2026-03-01T{hour}:00") == []


@pytest.mark.parametrize("version", FOLDERS)
def test_it_ends_with_the_tables_of_a_new_ledger(version, tmp_path):
    old, new = restore(version, tmp_path), tmp_path / "new.db"
    open_device(old), open_device(new)
    for query in ("SELECT sql FROM sqlite_master ORDER BY name", "PRAGMA user_version"):
        assert rows(old, query) == rows(new, query)
    assert rows(old, "SELECT deadline - span_end FROM slots") == [(7200,)]


def test_a_withdrawal_survives_the_migration(tmp_path):
    device = open_device(restore(1, tmp_path, "UPDATE account SET withdrawn = 1;"))
    assert device.status("2026-03-02").state == "withdrawn"


def test_a_crash_in_a_migration_loses_nothing(tmp_path):
    path = restore(1, tmp_path)
    before = path.read_bytes()
    assert subprocess.run([sys.executable, "-c", CRASH, path]).returncode == 9
    assert path.read_bytes() != before
    device = open_device(path)
    assert (device.epsilon_spent, device.outbox("2026-03-01T09:00")) == (6, [unsent(1)])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (f"PRAGMA user_version = {LEDGER_FORMAT + 1};", "Upgrade Hushbeat"),
        ("UPDATE plans SET lock_file = '{';", "damaged"),
    ],
)
def test_a_newer_or_damaged_ledger_is_refused_and_left_alone(tmp_path, change, message):
    path = restore(1, tmp_path, change)
    before = path.read_bytes()
    with pytest.raises(UserError, match=message):
        open_device(path)
    assert path.read_bytes() == before
