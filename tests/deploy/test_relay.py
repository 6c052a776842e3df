"""The example relay as its own process, over real TLS, in front of a folder log."""

import http.client
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import hushbeat
from hushbeat_core.times import DAY
from hushbeat_schemas.reports import ReportCodec
from hushbeat_transport.address import open_log
from hushbeat_transport.log import Cursor
from hushbeat_transport.watermarks import LIVE_WATERMARK
from support.kafka import make_certificate, read_to_end
from support.plans import DAY_ONE, make_lock
from support.secure import KEYS

pytestmark = pytest.mark.service

ROOT = Path(__file__).parents[2]
RELAY = [sys.executable, "-m", "examples.relay", "--port", "0"]
LOCKS = {
    name: make_lock(name=name, device__reports_per_period=24, time__revisions=["48h"])
    for name in ("old", "new")
}


class Relay:
    def __init__(self, folder, url):
        self.folder, self.address = folder, urlsplit(url).netloc
        self.tls = ssl.create_default_context(cafile=folder / "relay.crt")

    def connect(self):
        connection = http.client.HTTPSConnection(self.address, context=self.tls, timeout=60)
        connection.connect()
        return connection

    def post(self, body, connection=None):
        with closing(connection or self.connect()) as opened:
            opened.request("POST", "/reports", body, {"User-Agent": "watch-of-kim"})
            return opened.getresponse().status

    def records(self, log="old"):
        reader = open_log(str(self.folder / log)).reader(Cursor(0))
        return [value for _, value in read_to_end(reader)]


def routes(folder):
    options = []
    for name, lock in LOCKS.items():
        (folder / f"{name}.lock.json").write_text(lock.text)
        options += ["--route", folder / f"{name}.lock.json", folder / name]
    return options


@contextmanager
def running_relay(folder, *options):
    make_certificate(folder, "relay")
    command = [*RELAY, *routes(folder), "--certificate", folder / "relay.pem", *options]
    with (
        (folder / "stderr").open("w") as stderr,
        subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=stderr) as process,
    ):
        try:
            yield Relay(folder, process.stdout.readline().decode())
        finally:
            process.terminate()
        assert process.stdout.read() == b""


def a_day_of_reports(folder, plan="old"):
    device = hushbeat.Device(LOCKS[plan], "a", folder / f"{plan}.ledger")
    device.reports(DAY_ONE)
    return device.reports(DAY_ONE + DAY)


def test_reports_are_packed_shuffled_and_routed_and_nothing_else_is_kept(tmp_path):
    sent, (successor, *_) = a_day_of_reports(tmp_path), a_day_of_reports(tmp_path, "new")
    size = len(successor)
    with running_relay(tmp_path) as relay:
        connections = [relay.connect() for _ in sent]
        for connection, report in zip(connections, sent, strict=True):
            connection.request("POST", "/reports", report, {"X-Forwarded-For": "192.0.2.7"})
            time.sleep(0.005)
        assert [connection.getresponse().status for connection in connections] == [204] * 24
        records = relay.records()
        assert relay.post(successor) == 204

        connection = relay.connect()
        connection.request("GET", "/reports")
        assert connection.getresponse().status == 405
        assert not connection.sock.session.has_ticket
        connection.close()

        unknown_plan = successor[:-1] + bytes([successor[-1] ^ 1])
        for body in (b"", successor[1:], successor * 2, bytes(size), unknown_plan, LIVE_WATERMARK):
            assert relay.post(body) == 422
        assert relay.post(iter([successor, b"more"])) == 422

    joined = b"".join(records)
    stored = [joined[start : start + size] for start in range(0, len(joined), size)]
    assert sorted(stored) == sorted(sent)
    assert len(records) <= 4
    # Even four packs of six stay in order only once in 720**4, or 3e11, runs.
    assert stored != sent
    assert (relay.records(), relay.records("new")) == (records, [successor])
    assert (tmp_path / "stderr").read_text() == ""


def test_sealed_reports_are_carried_in_records_that_the_job_accepts(tmp_path):
    names = [f"sport {number}" for number in range(250)]
    question = {"name": "q", "kind": "category", "attribute": "a", "candidates": names}
    lock = make_lock(
        version=2,
        secure=KEYS,
        device={},
        question=[{**question, "method": "direct"}],
        time__revisions=["48h"],
    )
    (tmp_path / "secure.lock.json").write_text(lock.text)
    device = hushbeat.Device(lock, "a", tmp_path / "ledger", aggregators=tuple(KEYS.values()))
    device.reports(DAY_ONE)
    report = device.reports(DAY_ONE + DAY)[0]
    count = 1_100_000 // len(report)
    route = ["--route", tmp_path / "secure.lock.json", tmp_path / "secure"]
    with running_relay(tmp_path, *route, "--hold-seconds", "2") as relay:
        connections = [relay.connect() for _ in range(count)]
        for connection in connections:
            connection.request("POST", "/reports", report)
        assert {connection.getresponse().status for connection in connections} == {204}
        unpacked = ReportCodec.of(lock).unpack(relay.records("secure"))
    assert (unpacked.rows.tobytes(), unpacked.fragments) == (report * count, [])


def test_a_report_is_acknowledged_only_once_the_log_has_it(tmp_path):
    device, now = hushbeat.Device(LOCKS["old"], "a", tmp_path / "ledger"), int(time.time())
    device.reports(now - 7200)
    report = device.reports(now)[0]
    with running_relay(tmp_path, "--hold-seconds", "0.05") as relay:
        (tmp_path / "old").rename(tmp_path / "away")
        (tmp_path / "old").touch()
        assert relay.post(report) == 503
        (tmp_path / "old").unlink()
        (tmp_path / "away").rename(tmp_path / "old")
        assert relay.records() == []
        assert device.reports(now)[0] == report
        assert [relay.post(report), relay.post(report)] == [204, 204]
        assert relay.records() == [report, report]
    notices = (tmp_path / "stderr").read_text()
    assert "told to try again" in notices
    assert "127.0.0.1" not in notices and "kim" not in notices


def test_a_full_pack_turns_devices_away(tmp_path):
    sent = a_day_of_reports(tmp_path)
    with running_relay(tmp_path, "--capacity", "2") as relay, ThreadPoolExecutor(24) as pool:
        statuses = list(pool.map(relay.post, sent, [relay.connect() for _ in sent]))
    assert set(statuses) == {204, 503}
    stored = b"".join(relay.records())
    assert [report in stored for report in sent] == [status == 204 for status in statuses]


@pytest.mark.parametrize(
    ("options", "message"),
    [([], "Check --certificate"), (["--hold-seconds", "nan"], "from 0.01 to 30")],
)
def test_a_mistake_is_explained(tmp_path, options, message):
    command = [*RELAY, *routes(tmp_path), "--certificate", tmp_path / "absent.pem", *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 2
    assert message in done.stderr and "Traceback" not in done.stderr
