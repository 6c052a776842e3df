"""What a folder and a topic must do alike."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hushbeat_core.errors import UserError
from hushbeat_schemas.reports import MAX_RECORD_BYTES
from hushbeat_schemas.v1.log_records import WatermarkRecord
from hushbeat_transport.address import open_log
from hushbeat_transport.log import END_OF_TIME_MS, Cursor, Rejection
from support.kafka import read_to_end

T = 1_700_000_000_000


@pytest.fixture(params=["folder", "kafka"])
def log(request, tmp_path):
    folder = request.param == "folder"
    return open_log(str(tmp_path / "log") if folder else request.getfixturevalue("kafka_log"))


@pytest.fixture
def live(log):
    log.prepare(replay=False, keep_seconds=60)
    return log


@pytest.fixture
def replay(log):
    log.prepare(replay=True, keep_seconds=60)
    return log


def test_looking_creates_nothing(log):
    for use in (log.writer, log.rejections, lambda: log.reader(Cursor(0))):
        with pytest.raises(UserError, match="no log at"):
            use()
    assert log.state() is None


@pytest.mark.parametrize("is_replay", [False, True])
def test_a_log_keeps_its_kind(log, is_replay):
    state = log.prepare(replay=is_replay, keep_seconds=60)
    assert (state.replay, state.oldest_ms, state.sealed_until) == (is_replay, None, None)
    assert pickle.loads(pickle.dumps(log)).state() == state
    with pytest.raises(UserError, match="--replay"):
        log.prepare(replay=not is_replay, keep_seconds=60)


def test_nothing_arrives_behind_a_mark(replay):
    writer = replay.writer()
    writer.append([b"early"], [T + 5])
    writer.mark(T + 100)
    writer.mark(T + 50)
    writer.append([b"behind", b"ahead"], [T + 7, T + 200])
    reader = replay.reader(Cursor(0))
    expected = [(T + 5, b"early"), (T + 100, b"behind"), (T + 200, b"ahead")]
    assert sorted(read_to_end(reader)) == expected
    assert (reader.cursor.clock_ms, reader.cursor.sealed_until) == (T + 100, None)
    assert replay.state().oldest_ms == T + 5


def test_a_seal_ends_the_log_for_all_time(replay):
    writer, rival = replay.writer(), replay.writer()
    writer.append([b"a"], [T])
    writer.seal(T // 1000 + 60)
    assert replay.state().sealed_until == T // 1000 + 60
    for since_ms, count in ((0, 1), (2 * T, 0)):
        reader = replay.reader(Cursor(since_ms))
        assert sum(len(records.values) for records in reader.read(1 << 20, 30)) == count
        assert reader.cursor.clock_ms == END_OF_TIME_MS
        assert reader.cursor.sealed_until == T // 1000 + 60
        assert (reader.read(1 << 20, 600), reader.lag()) == ([], 0)
    for use in (replay.writer, lambda: rival.append([b"b"], [T]), lambda: writer.mark(T)):
        with pytest.raises(UserError, match="sealed"):
            use()


def test_a_new_reader_goes_on_exactly_where_the_cursor_stood(replay):
    writer = replay.writer()
    for step in range(0, 600, 100):
        writer.append([b"%d" % n for n in range(step, step + 100)], range(T + step, T + step + 100))
        writer.mark(T + step + 100)
    writer.seal(T // 1000 + 1)
    cursor, found, reads = Cursor(T + 150), [], 0
    while cursor.sealed_until is None:
        reader = replay.reader(pickle.loads(pickle.dumps(cursor)))
        found += [int(value) for records in reader.read(1, 5) for value in records.values]
        assert reader.cursor.clock_ms >= cursor.clock_ms
        cursor, reads = reader.cursor, reads + 1
        assert set(range(150, min(600, cursor.clock_ms - T))) <= set(found)
    assert sorted(found) == list(range(150, 600))
    assert reads > 4


def test_lanes_share_the_records_and_each_has_a_clock(live):
    values = [b"%03d" % n for n in range(200)]
    live.writer().append(values)
    readers = [live.reader(Cursor(0, reader_shard, 5)) for reader_shard in range(5)]
    found = []
    for reader in readers:
        reader.mark()
        found += [value for _, value in read_to_end(reader)]
        assert reader.cursor.clock_ms > 0
    assert sorted(found) == values


def test_a_live_log_believes_only_its_own_stamps(live):
    before_ms = int(time.time() * 1000)
    seal, almost = WatermarkRecord(T, end_of_log=True).encode(), WatermarkRecord(T).encode() + b"!"
    live.writer().append([WatermarkRecord(END_OF_TIME_MS - 1).encode()] * 100 + [seal, almost])
    reader = live.reader(Cursor(0))
    reader.mark()
    found = read_to_end(reader)
    assert sorted(value for _, value in found) == sorted([seal, almost])
    assert all(before_ms <= arrival_ms <= reader.cursor.clock_ms for arrival_ms, _ in found)
    assert reader.cursor.clock_ms <= time.time() * 1000
    assert reader.cursor.sealed_until is live.state().sealed_until is None


def test_a_read_at_the_end_waits_for_a_record(live):
    reader = live.reader(Cursor(0))
    assert reader.read(1 << 20, 0.05) == []
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(reader.read, 1 << 20, 60)
        time.sleep(0.1)
        live.writer().append([b"news"])
        assert [records.values for records in waiting.result(30)] == [[b"news"]]


def test_values_of_every_size_survive(live):
    values = [bytes([size % 256]) * size for size in (0, 1, 11, 63, 64, 9000, MAX_RECORD_BYTES)] * 6
    live.writer().append(values)
    assert sorted(value for _, value in read_to_end(live.reader(Cursor(0)))) == sorted(values)


def test_only_a_replay_log_is_told_the_time(live):
    writer = live.writer()
    for use in (lambda: writer.append([b"a"], [T]), lambda: writer.mark(T), lambda: writer.seal(1)):
        with pytest.raises(UserError, match="A live log"):
            use()


@pytest.mark.parametrize("arrivals_ms", [None, [], [-1], [END_OF_TIME_MS]])
def test_a_replay_log_needs_good_arrival_times(replay, arrivals_ms):
    with pytest.raises(UserError, match="arrival time"):
        replay.writer().append([b"a"], arrivals_ms)


def test_the_first_claim_wins_and_only_advances(live):
    with ThreadPoolExecutor() as pool:
        (first,) = set(pool.map(lambda n: live.claim("plan", f"store {n}"), range(6)))
    assert first.released_until == 0
    live.note_released("plan", 900)
    live.note_released("plan", 300)
    again, successor = live.claim("plan", "late"), live.claim("successor", "late")
    assert (again.store_id, again.released_until) == (first.store_id, 900)
    assert (successor.store_id, successor.released_until) == ("late", 0)
    assert successor.log_id == again.log_id == first.log_id


def test_dead_letters_are_listed_once_oldest_first(live):
    letters = [Rejection("truncated", n % 2, n, 40, 3, T + n) for n in range(5)]
    assert live.rejections() == []
    live.set_aside(letters[2:])
    live.set_aside(letters[:3])
    assert live.rejections() == letters
