import io
import subprocess
import sys

import fastavro
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushbeat_core.errors import UnavailableError, UserError
from hushbeat_schemas.avro_codec import decode
from hushbeat_schemas.v1.log_records import WatermarkRecord
from hushbeat_transport.address import open_log
from hushbeat_transport.folder import log as folder_log
from hushbeat_transport.folder.entries import decode_entries, encode_entries
from hushbeat_transport.log import END_OF_TIME_MS, Cursor, DataLostError, Rejection
from support.kafka import read_to_end

T = 1_700_000_000_000


@pytest.fixture
def log(tmp_path):
    """Eight files of two records, ten milliseconds apart."""
    log = open_log(str(tmp_path))
    log.prepare(replay=True, keep_seconds=0)
    for n in range(8):
        log.writer().append([b"first", b"other"], [T + 10 * n, T + 10 * n + 1])
    return log


def files(folder):
    return sorted(folder.glob("*.avro"))


@settings(derandomize=True, deadline=None, database=None)
@given(st.data(), st.integers(1, 6), st.sampled_from([0, 1, 40, 64]), st.booleans())
def test_the_fast_codec_agrees_with_plain_avro(data, count, size, even):
    times = st.integers(T, T + 10**9) if even else st.integers(0, END_OF_TIME_MS)
    stamps = [data.draw(times) for _ in range(count)]
    values = [data.draw(st.binary(min_size=size * even, max_size=size)) for _ in range(count)]
    content = encode_entries(np.array(stamps), values, {})
    plain = list(fastavro.reader(io.BytesIO(content)))
    assert plain == [{"arrival_ms": s, "value": v} for s, v in zip(stamps, values, strict=True)]
    fast = decode_entries(fastavro.block_reader(io.BytesIO(content)))
    assert (fast[0].tolist(), fast[1]) == (stamps, values)


def test_a_mark_is_its_avro_schema_and_nothing_more():
    value = WatermarkRecord(T, end_of_log=True).encode()
    fields = {"magic": b"M\x01", "seal": True, "time_ms": T.to_bytes(8)}
    assert decode("mark", b"M\x01", value) == fields
    for other in (value + b"\0", value[:-1], b"M\x02" + value[2:], b"M\x01\x02" + value[3:]):
        assert WatermarkRecord.decode(other) is None


@pytest.mark.slow
def test_processes_append_together_and_stamps_never_go_back(tmp_path):
    script = (
        "import sys; from hushbeat_transport.address import open_log\n"
        "log = open_log(sys.argv[1]); log.prepare(replay=False, keep_seconds=0)\n"
        "for n in range(25): log.writer().append([f'{sys.argv[2]}{n}'.encode()])\n"
        "print(log.claim('plan', sys.argv[2]))"
    )
    command = [sys.executable, "-c", script, tmp_path]
    writers = [subprocess.Popen([*command, name], stdout=subprocess.PIPE) for name in "abc"]
    assert len({writer.communicate()[0] for writer in writers}) == 1
    arrivals, values = zip(*read_to_end(open_log(str(tmp_path)).reader(Cursor(0))), strict=True)
    assert sorted(values) == sorted(f"{name}{n}".encode() for name in "abc" for n in range(25))
    assert list(arrivals) == sorted(arrivals)


def test_stamps_hold_when_the_clock_steps_back(tmp_path, monkeypatch):
    log = open_log(str(tmp_path))
    log.prepare(replay=False, keep_seconds=0)
    log.writer().append([b"a"])
    monkeypatch.setattr("time.time_ns", lambda: T * 10**6)
    log.writer().append([b"b"])
    (first, _), (second, _) = read_to_end(log.reader(Cursor(0)))
    assert second == first > T


def test_starting_by_time_leaves_most_files_unread(log, tmp_path):
    for path in files(tmp_path)[:3]:
        path.write_bytes(b"not to be opened")
    assert read_to_end(log.reader(Cursor(T + 71))) == [(T + 71, b"other")]


@pytest.mark.parametrize(("removed", "whole_from"), [([0, 1], 12), ([3], 32), (range(8), 72)])
def test_removed_files_are_lost_data(log, tmp_path, removed, whole_from):
    midway = log.reader(Cursor(0))
    midway.read(1, 1)
    for path in [files(tmp_path)[index] for index in removed]:
        path.unlink()
    for reader in (midway, log.reader(Cursor(T + whole_from - 1))):
        with pytest.raises(DataLostError) as caught:
            read_to_end(reader)
        assert caught.value.whole_from_ms == T + whole_from
    log.writer().append([b"new"], [T + 100])
    assert read_to_end(log.reader(Cursor(T + whole_from)))[-1] == (T + 100, b"new")


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-20], lambda b: b.replace(b"other", b"0ther")]
)
def test_a_damaged_file_is_named(log, tmp_path, damage):
    path = files(tmp_path)[5]
    path.write_bytes(damage(path.read_bytes()))
    reader = log.reader(Cursor(0))
    with pytest.raises(UserError, match=f"{path.name} is damaged"):
        read_to_end(reader)
    assert reader.cursor == Cursor(0)


@pytest.mark.parametrize("hint", [b"", b'{"offset": 2, "latest_ms": 0, "sealed_until": null}'])
def test_a_lost_or_stale_hint_costs_nothing(log, tmp_path, hint):
    (tmp_path / "end.json").write_bytes(hint)
    log.writer().append([b"new"], [T + 100])
    assert len(read_to_end(log.reader(Cursor(0)))) == 17


def test_a_full_disk_leaves_no_half_file(log, tmp_path):
    resource = pytest.importorskip("resource")
    before, limits = set(tmp_path.iterdir()), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(UnavailableError, match="Free some space"):
            log.writer().append([bytes(5000)], [T + 100])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert set(tmp_path.iterdir()) == before
    log.writer().append([bytes(5000)], [T + 100])
    assert len(read_to_end(log.reader(Cursor(0)))) == 17


def test_a_damaged_claim_is_never_taken_for_none(log, tmp_path):
    log.claim("plan", "first")
    path = tmp_path / "claims" / "claims.avro"
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(UserError, match="damaged"):
        log.claim("plan", "second")


def test_the_oldest_dead_letters_are_dropped(log, monkeypatch):
    monkeypatch.setattr(folder_log, "REJECTIONS_PER_FILE", 5)
    monkeypatch.setattr(folder_log, "REJECTION_FILES", 3)
    letters = [Rejection("foreign", 0, n, 0, 40, T) for n in range(40)]
    for start in range(0, 40, 2):
        log.set_aside(letters[start : start + 2])
    assert log.rejections() == letters[-15:]


def test_a_folder_of_other_things_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(UserError, match="other files"):
        open_log(str(tmp_path)).prepare(replay=False, keep_seconds=0)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_newer_format_is_refused(log, tmp_path):
    (tmp_path / "log.json").write_text('{"version": 2, "kind": "live"}')
    with pytest.raises(UserError, match="newer version"):
        log.state()
