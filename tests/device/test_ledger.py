"""A device whose disk fills up, or whose ledger changes under it."""

import resource
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from hushbeat import Device, UserError
from hushbeat_core.times import DAY
from hushbeat_device import device as device_module
from support.devices import HOUR, make_lock, truthful_device
from support.plans import DAY_ONE


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "ledger 100%?#.db"


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def execute(ledger, script):
    with closing(sqlite3.connect(ledger)) as database:
        database.executescript(script)


@pytest.mark.parametrize("restart", [False, True], ids=["no room for a marker", "restart"])
def test_a_withdrawal_on_a_full_disk_stops_the_device_and_is_saved_later(
    ledger, monkeypatch, restart
):
    def no_room(_):
        raise OSError("No space left on device")

    device, _ = truthful_device(ledger)
    device.record(DAY_ONE + 9 * HOUR, 60)
    assert device.reports(DAY_ONE + 9 * HOUR)
    if not restart:
        monkeypatch.setattr(Path, "touch", no_room)
    with full_disk():
        with pytest.raises(UserError, match="has stopped, but the withdrawal is not saved"):
            device.withdraw()
        with pytest.raises(UserError, match="Cannot use the ledger"):
            device.outbox(DAY_ONE + 9 * HOUR)
    assert not device.record(DAY_ONE + 10 * HOUR, 60)
    assert not device._readings
    if restart:
        device, _ = truthful_device(ledger)
    assert device.reports(DAY_ONE + DAY) == []
    assert list(ledger.parent.iterdir()) == [ledger]
    assert truthful_device(ledger)[0].status(DAY_ONE + DAY).state == "withdrawn"
    device.rejoin(DAY_ONE + DAY)
    assert len(device.reports(DAY_ONE + 2 * DAY)) == 3


def test_a_withdrawal_in_another_thread_holds_back_the_reports_being_made(ledger, monkeypatch):
    device, _ = truthful_device(ledger)
    make, calls = device_module.make_reports, []

    def make_while_withdrawing(*arguments):
        calls.append(pool.submit(device.withdraw))
        while device.record(DAY_ONE, 60):
            pass
        return make(*arguments)

    monkeypatch.setattr(device_module, "make_reports", make_while_withdrawing)
    with ThreadPoolExecutor(1) as pool:
        assert device.reports(DAY_ONE + 8 * HOUR) == []
        assert not device.record(DAY_ONE, 60)
        calls[0].result()


def test_a_withdrawal_by_another_process_clears_this_ones_readings(ledger):
    device, _ = truthful_device(ledger)
    device.record(DAY_ONE + DAY, 60)
    truthful_device(ledger)[0].withdraw()
    assert device.reports(DAY_ONE) == []
    assert not device._readings


def replace_with_a_busier_ledger(ledger, _):
    ledger.unlink()
    other = Device(make_lock(), "a", ledger)
    for _ in range(9):
        other.rejoin(DAY_ONE)


@pytest.mark.parametrize(
    "change",
    [
        lambda ledger, _: ledger.unlink(),
        lambda ledger, _: ledger.write_bytes(b""),
        lambda ledger, _: execute(ledger, "DELETE FROM account"),
        lambda ledger, older: ledger.write_bytes(older),
        replace_with_a_busier_ledger,
    ],
    ids=["deleted", "emptied", "rows deleted", "older copy", "another ledger"],
)
def test_a_ledger_changed_under_a_live_device_buys_no_second_report(ledger, change):
    device, _ = truthful_device(ledger)
    device.reports(DAY_ONE)
    older = ledger.read_bytes()
    sent = device.reports(DAY_ONE + 8 * HOUR)
    right = ledger.read_bytes()
    change(ledger, older)
    changed = ledger.exists() and ledger.read_bytes()
    for _ in range(2):
        with pytest.raises(UserError, match="`since` at the next period"):
            device.reports(DAY_ONE + 8 * HOUR)
    assert (ledger.exists() and ledger.read_bytes()) == changed
    ledger.write_bytes(right)
    assert device.reports(DAY_ONE + 8 * HOUR) == sent


@pytest.mark.parametrize("version", [0, 1, 2])
def test_another_database_is_refused_and_left_alone(ledger, version):
    execute(ledger, f"CREATE TABLE account (name); PRAGMA user_version = {version}")
    before = ledger.read_bytes()
    with pytest.raises(UserError, match="is not a ledger"):
        Device(make_lock(), "a", ledger)
    assert ledger.read_bytes() == before
