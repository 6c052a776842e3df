"""A table gives the same readings in every container, and a bad container is refused."""

import gzip
import json
import logging
import sqlite3
import tracemalloc
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushbeat
from hushbeat_core.errors import UserError
from hushbeat_device_sim.importers import limits, read_readings
from support.plans import write_plan
from support.reading_files import (
    BOTH,
    CONTAINERS,
    NOON,
    avro,
    avro_record,
    database,
    parquet,
    read,
    since_noon,
    write,
    zipped,
)

CSV = (
    "person,time,bpm\n7,2025-06-14T12:00:00Z,64.5\n7,2025-06-14T12:00:30Z,\n"
    "7,2025-06-14T12:01:00Z,88\n8,2025-06-14T12:00:00Z,64.5\n,2025-06-14T12:02:00Z,70\n"
)
SECONDS = [NOON, NOON + 30, NOON + 60, NOON, NOON + 120]
MOMENTS = [datetime.fromtimestamp(second, UTC) for second in SECONDS]
COLUMNS = {"person": [7, 7, 7, 8, None], "time": MOMENTS, "bpm": [64.5, None, 88, 64.5, 70]}
ROWS = list(zip(COLUMNS["person"], SECONDS, COLUMNS["bpm"], strict=True))
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in ROWS]
NESTED = [
    {"key": {"userId": p} if p else None, "value": {"time": t, "heartRate": b}} for p, t, b in ROWS
]
FRAME = pd.DataFrame(COLUMNS)


def arrow(**changed):
    return pa.table(COLUMNS | changed)


def assert_equals_the_csv(folder, readings):
    expected = read(folder, CSV, "expected.csv")
    assert readings.persons == expected.persons == ("7", "8")
    assert since_noon(readings) == since_noon(expected) == [(0, 64.5), (60, 88), (0, 64.5)]
    assert (readings.summary(), readings.skipped) == (expected.summary(), expected.skipped)
    assert len(readings.notes()) == len(expected.notes())


TABLES = {
    "plain": arrow(),
    "nanoseconds in a zone": arrow(time=pa.array(MOMENTS, pa.timestamp("ns", "Asia/Kolkata"))),
    "fixed offset": arrow(time=pa.array(MOMENTS, pa.timestamp("ms", "-03:30"))),
    "unix floats": arrow(time=[second * 1000.0 for second in SECONDS]),
    "decimals": arrow(
        bpm=pa.array([b and Decimal(str(b)) for b in COLUMNS["bpm"]], pa.decimal128(6, 2))
    ),
    "small floats": arrow(bpm=pa.array([64.5, float("nan"), 88, 64.5, 70], pa.float32())),
    "half floats": arrow(bpm=pa.array(COLUMNS["bpm"]).cast(pa.float16())),
    "persons as floats": arrow(person=[7.0, 7.0, 7.0, 8.0, float("nan")]),
    "persons as bytes": arrow(person=[b"7", b"7", b"7", b"8", None]),
    "dictionary": arrow(person=pa.array(["7", "7", "7", "8", None]).dictionary_encode()),
    "nested": pa.Table.from_pylist(NESTED),
    "lists and nulls beside": arrow(rr=[[1, 2]] * 5, nothing=[None] * 5, worn=[True] * 5),
    "local times and zones": arrow(
        time=[m.replace(tzinfo=None) + timedelta(hours=9) for m in MOMENTS], tz=["Asia/Tokyo"] * 5
    ),
    "date and time": arrow(
        time=[m.time() for m in MOMENTS], date=[date(2025, 6, 14)] * 5, tz=["UTC"] * 5
    ),
    "start and duration": arrow(
        time=[m - MOMENTS[0] for m in MOMENTS], start=[MOMENTS[0]] * 5
    ).rename_columns(["person", "elapsed", "bpm", "start"]),
}


@pytest.mark.parametrize("how", TABLES)
def test_typed_columns_give_what_the_csv_gives(tmp_path, how):
    for readings in (
        read(tmp_path, parquet(TABLES[how], row_group_size=2)),
        read_readings(TABLES[how]),
    ):
        if how == "start and duration":
            assert since_noon(readings) == [(0, 64.5), (60, 88), (0, 64.5)]
        else:
            assert_equals_the_csv(tmp_path, readings)


def test_a_timestamp_without_a_zone_is_local(tmp_path):
    content = parquet(pa.table({"time": [datetime(2025, 6, 14, 21)], "hr": [64]}))
    assert read(tmp_path, content).summary()["first"] == "2025-06-14T21:00:00"
    assert since_noon(read(tmp_path, content, timezone="Asia/Tokyo")) == [(0, 64)]


MAYBE_BPM = ["null", "double"]
FILES = {
    "avro with logical types": avro(
        avro_record(
            "R",
            person=["null", "int"],
            time={"type": "long", "logicalType": "timestamp-micros"},
            bpm=["null", {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 1}],
        ),
        [
            {"person": p, "time": moment, "bpm": b and Decimal(str(b))}
            for (p, _, b), moment in zip(ROWS, MOMENTS, strict=True)
        ],
        codec="snappy",
    ),
    "avro with keys and values": avro(
        avro_record(
            "R",
            key=["null", avro_record("K", userId="int")],
            value=avro_record("V", time="double", heartRate=MAYBE_BPM),
        ),
        NESTED,
        codec="xz",
        sync_interval=1,
    ),
    "avro with zstandard": avro(
        avro_record(
            "R",
            key=["null", avro_record("K", userId="int")],
            value=avro_record("V", time="double", heartRate=MAYBE_BPM),
        ),
        NESTED,
        codec="zstandard",
    ),
    "sqlite": database(
        users=[["id", "name"], [7, "Kim"]],
        weight=[["id", "time", "value"], [1, NOON, 70]],
        resting_heart_rate=[["time", "bpm"]],
        **{'a "b"; --': [[*COLUMNS, "raw"], *([*row, bytes(900)] for row in ROWS)]},
    ),
    "json": json.dumps(RECORDS),
    "json with NaN": json.dumps([{**r, "bpm": r["bpm"] or float("nan")} for r in RECORDS]),
    "json without the nulls": json.dumps([{k: v for k, v in r.items() if v} for r in RECORDS]),
    "json lines": "".join(json.dumps(record) + "\r\n" for record in NESTED),
    "json lines with lists": "\n".join(json.dumps({**r, "tags": [{"value": 99}]}) for r in RECORDS),
    "json in a wrapper": json.dumps({"links": [{"rel": "next"}], "result": {"items": RECORDS}}),
    "json by person": json.dumps(
        [
            {
                "avg_hr": 99,
                "samples": [{"time": t, "hr": b} for q, t, b in ROWS if q == p],
                "user": p,
            }
            for p in (7, 8, None)
        ]
    ),
    "json of lists": json.dumps(COLUMNS | {"time": SECONDS}),
    "json of rows": json.dumps([list(COLUMNS), *ROWS]),
    **{
        f"json from pandas by {orient}": FRAME.to_json(orient=orient, date_format="iso")
        for orient in ("columns", "index", "records", "split", "table")
    },
}


@pytest.mark.parametrize("how", FILES)
def test_a_container_gives_what_the_csv_gives(tmp_path, how):
    assert_equals_the_csv(tmp_path, read(tmp_path, FILES[how]))


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"a/b": content})])
def test_a_container_is_read_inside_an_archive(tmp_path, name, pack):
    readings = read(tmp_path, pack(CONTAINERS[name]))
    assert (since_noon(readings), readings.notes()) == (BOTH, [])


def test_json_inherits_what_follows_a_long_list(tmp_path):
    samples = [{"time": NOON + second, "value": 64} for second in range(4500)]
    document = [{"heart_rate": samples, "steps": samples[:9], "user": user} for user in "ab"]
    readings = read(tmp_path, json.dumps(document))
    assert (readings.persons, len(readings.bpm)) == (("a", "b"), 9000)


def test_json_keyed_by_person_gets_a_note(tmp_path):
    samples = [{"time": NOON, "bpm": 64}, {"time": NOON + 60, "bpm": 88}]
    text = json.dumps({"ada": samples, "ben": samples})
    assert "--person-column 'list name'" in read(tmp_path, text).notes()[-1]
    assert read(tmp_path, text, person_column="list name").persons == ("ada", "ben")


def test_a_heart_rate_that_starts_far_down_is_found(tmp_path):
    records = [{"time": NOON - second, "steps": 3} for second in range(1, 500)]
    records += [{"time": NOON, "hr": 64}, {"time": NOON + 60, "hr": 88}]
    assert since_noon(read(tmp_path, json.dumps(records))) == BOTH


@pytest.mark.parametrize("key", ["data", "heart_rate_samples"])
def test_flat_json_is_not_mistaken_for_a_vendors(tmp_path, key):
    records = [{"dateTime": NOON + t, "value": bpm, "unit": "bpm"} for t, bpm in BOTH]
    assert since_noon(read(tmp_path, json.dumps({key: records}))) == BOTH


def test_partitioned_folders_give_their_columns(tmp_path):
    columns = {"user": ["a/b", "c", "c"], "date": [date(2025, 6, 14)] * 3, "hour": [12] * 3}
    table = pa.table({**columns, "minute": [0, 0, 1], "bpm": [64, 64, 88]})
    pq.write_to_dataset(table, tmp_path / "lake", partition_cols=list(columns))
    pq.write_metadata(table.schema, tmp_path / "lake/_common_metadata")
    write(tmp_path, "", "lake/_SUCCESS")
    write(tmp_path, "time,bpm\n12:01,90\n", "lake/user=d/date=2025-06-14/part.csv")
    readings = read_readings(tmp_path / "lake")
    assert (readings.persons, readings.notes()) == (("a/b", "c", "d"), [])
    assert since_noon(readings) == [(0, 64), *BOTH, (60, 90)]


def test_a_partition_that_may_name_persons_gets_a_note(tmp_path):
    for name in ("ada", "ben"):
        write(tmp_path, CONTAINERS["parquet"], f"lake/kto={name}/part.parquet")
    assert "--person-column 'kto'" in " ".join(read_readings(tmp_path / "lake").notes())


@pytest.mark.parametrize("still_open", [False, True])
def test_a_database_is_read_whole_and_left_as_it_was(tmp_path, still_open):
    path = tmp_path / "app" / "a?b#c%.db"
    path.parent.mkdir()
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
        writer.execute("CREATE TABLE heart_rate (id INTEGER PRIMARY KEY, time, value)")
        writer.execute(
            "CREATE VIEW v AS WITH r AS (SELECT 1 hr UNION ALL SELECT 1 FROM r) SELECT * FROM r"
        )
        rows = [(NOON, 64), (NOON + 30, 0), (NOON + 60, 88)]
        writer.executemany("INSERT INTO heart_rate (time, value) VALUES (?, ?)", rows)
        if not still_open:
            writer.close()
        before = {file: file.read_bytes() for file in path.parent.iterdir()}
        for given in (path, path.parent):
            readings = read_readings(given)
            assert (since_noon(readings), len(readings.notes())) == (BOTH, 1)
        assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_a_databases_maxima_and_daily_averages_are_no_readings(tmp_path):
    content = database(
        HEART_RATE_MAX_SAMPLE=[["time", "bpm"], [NOON + 5, 170]],
        days=[["day", "hr_avg"], ["2025-06-14", 95]],
        samples=[["time", "bpm"], [NOON, 64], [NOON + 60, 88]],
    )
    assert since_noon(read(tmp_path, content)) == BOTH


def test_a_database_without_readings_lists_its_tables(tmp_path):
    content = database(beats=[["at", "rate"], ["2025-06-14 12:00", 64]], other=[["a"], [1]])
    with pytest.raises(UserError, match=r"beats \(at, rate\).*--bpm-column"):
        read(tmp_path, content)
    assert since_noon(read(tmp_path, content, bpm_column="rate")) == [(0, 64)]


@pytest.mark.parametrize("name", ["avro", "json"])
def test_a_cut_is_noticed_before_the_rows_are_read(tmp_path, name):
    records = [{"t": NOON + second, "steps": 3} for second in range(30_000)]
    content = {
        "avro": avro(avro_record("R", t="long", steps="int"), records),
        "json": json.dumps(records).encode(),
    }[name]
    with pytest.raises(UserError, match=r"Avro blocks cannot be read|JSON is unfinished\."):
        read(tmp_path, content[:-5])


PAD = "x" * 3 * limits.MIB
OVERSIZED = {
    "parquet rows": lambda: parquet(
        pa.table({"t": pa.repeat(NOON, 10**6), "hr": pa.repeat(64, 10**6)})
    ),
    "parquet cells": lambda: parquet(
        pa.table({"t": [NOON], "hr": [64], "x": [PAD]}), compression="zstd"
    ),
    "parquet columns": lambda: parquet(pa.table({f"c{i}": [1] for i in range(1100)})),
    "avro block": lambda: avro(avro_record("R", x="string"), [{"x": PAD}]),
    "avro packed block": lambda: avro(avro_record("R", x="string"), [{"x": PAD}], codec="bzip2"),
    "avro zstandard block": lambda: avro(
        avro_record("R", x="string"), [{"x": "x" * (limits.MIB + 1)}], codec="zstandard"
    ),
    "json number": lambda: json.dumps([{"t": NOON, "hr": 64, "x": 2**64}]),
    "sqlite cell": lambda: database(t=[["t", "hr", "x"], [NOON, 64, PAD * 2]]),
    "json cell": lambda: json.dumps([{"t": NOON, "hr": 64, "x": PAD * 2}]),
}


@pytest.mark.parametrize("how", OVERSIZED)
def test_an_oversized_container_is_refused(tmp_path, monkeypatch, how):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", limits.MIB)
    monkeypatch.setattr(limits, "BLOCK_BYTES", limits.MIB)
    with pytest.raises(UserError, match="past the limit"):
        read(tmp_path, OVERSIZED[how]())


@pytest.mark.parametrize(
    ("name", "rows"), [("avro", 10_000), ("json", 24_000), ("parquet", 12_000), ("sqlite", 10_000)]
)
@pytest.mark.slow
def test_a_container_is_never_held_whole(tmp_path, name, rows):
    records = [{"t": NOON + i, "hr": 64, "note": f"{i:09}" * 100} for i in range(rows)]
    content = {
        "avro": lambda: avro(avro_record("R", t="long", hr="int", note="string"), records),
        "json": lambda: json.dumps(records),
        "parquet": lambda: parquet(pa.Table.from_pylist(records), compression="none"),
        "sqlite": lambda: database(t=[list(records[0]), *(list(r.values()) for r in records)]),
    }[name]()
    path = write(tmp_path, content)
    tracemalloc.start()
    try:
        readings = read_readings(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(readings.bpm) == rows
    assert peak < len(content) / 2


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_index("time"),
        FRAME.set_index(["person", "time"]),
        FRAME.set_index("time").rename_axis(None),
        FRAME.astype({"person": "category"}),
        FRAME.convert_dtypes(),
        FRAME.assign(bpm=[64.5, "n/a", "88", 64.5, 70]),
        pd.concat([FRAME[:3], FRAME[3:].reset_index(drop=True)]),
        arrow().to_batches()[0],
    ],
)
def test_python_takes_a_data_frame(tmp_path, frame):
    assert_equals_the_csv(tmp_path, hushbeat.read_readings(frame))


def test_each_table_without_persons_is_one_person(tmp_path):
    table = pa.table({"time": [time(12)], "hr": [64]})
    path = write(tmp_path, CONTAINERS["avro"])
    readings = hushbeat.read_readings([table, table, str(path)], recorded="2025-06-14")
    assert set(readings.persons) == {"Table 1", "Table 2", str(path)}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (FRAME[:0], "Table 1 has a header and no rows"),
        (pd.DataFrame(), "Table 1 has a header and no rows"),
        (FRAME[["time"]], "Table 1 has no heart-rate column"),
        (FRAME[["time", "bpm", "bpm"]], "its own name"),
        (FRAME["bpm"], "Table 1 has no column of times"),
        (pa.chunked_array([[64]]), "Table 1 cannot be turned"),
        (COLUMNS, "type dict"),
        (64, "type int"),
    ],
)
def test_python_says_what_is_wrong_with_a_table(given, cause):
    with pytest.raises(UserError, match=cause):
        hushbeat.read_readings(given)


@pytest.mark.slow
def test_simulate_replays_a_table_and_logs_its_notes(tmp_path, caplog):
    path = write(tmp_path, CSV)
    plan = write_plan(tmp_path / "plan.toml", time__window="1d", expected_devices=5000)
    hushbeat.init(plan, tmp_path / "store.db")
    span = {"since": "2026-03-01", "until": "2026-03-02", "devices": 20, "seed": 1}
    for name, readings in [("a", str(path)), ("b", FRAME)]:
        caplog.clear()
        with caplog.at_level(logging.WARNING):
            hushbeat.simulate(
                plan, log=tmp_path / name, truth=tmp_path / f"{name}.csv", readings=readings, **span
            )
        assert "Skipped 1 row: no person" in caplog.text
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()
