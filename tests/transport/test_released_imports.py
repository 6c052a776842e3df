"""The import paths that relays and test brokers written for 0.1.0 rely on."""

from hushbeat import Device
from hushbeat.broker import Broker
from hushbeat_schemas.address import open_log
from hushbeat_schemas.log import Writer
from hushbeat_schemas.reports import ReportCodec
from hushbeat_transport.log import Cursor
from support.devices import make_lock
from support.kafka import read_to_end
from support.plans import DAY_ONE


def test_a_relay_routes_and_appends_a_report(tmp_path):
    lock = make_lock()
    (report,) = Device(lock, "a", tmp_path / "ledger", since=DAY_ONE).reports(DAY_ONE + 86_400)
    log = open_log(str(tmp_path / "log"), None)
    log.prepare(replay=False, keep_seconds=lock.plan.time.keep_seconds)
    writers = {ReportCodec.of(lock): log.writer()}
    codec = ReportCodec.of(lock)
    assert (len(report), len(codec.unpack([report]).rows)) == (codec.size, 1)
    writers[codec].append([report])
    writers[codec].close()
    assert [value for _, value in read_to_end(log.reader(Cursor(0)))] == [report]
    for method in ("append", "mark", "seal", "close"):
        assert callable(getattr(Writer, method)) and callable(getattr(writers[codec], method))


def test_the_test_broker_is_the_public_one(broker):
    assert isinstance(broker, Broker)
