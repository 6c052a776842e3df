"""Tables as studies and data lakes keep them: several dates, long layouts, lists and series."""

import bz2
import io
import lzma
from datetime import date
from zoneinfo import ZoneInfo

import fastavro
import pandas as pd
import pyarrow as pa
import pytest

import hushbeat
from hushbeat_core.errors import UserError
from hushbeat_device_sim.importers import limits
from support.reading_files import NOON, avro, avro_record, parquet, read, since_noon

EXPECTED = [(0, 60), (60, 70), (120, 80)]
TIMES = pd.date_range("2025-06-14 12:00", periods=3, freq="min")


def table(header, row):
    rows = (row.format(i=i, bpm=60 + 10 * i, t=f"2025-06-14 12:0{i}:00") for i in range(3))
    return "\n".join([header, *rows, ""])


def notes(readings):
    return " ".join(readings.notes())


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("surgery_date,visit_date,visit_time,hr", "2025-01-05,2025-06-14,12:0{i},{bpm}"),
        ("consent_date,visit_date,time,hr", "2025-01-05,2025-06-14,12:0{i},{bpm}"),
        ("timestamp,date,time,hr", "{t}Z,2025-06-14,14:0{i},{bpm}"),
        ("yr,mo,dy,hh,mm,pulse", "2025,6,14,12,{i},{bpm}"),
        ("datetime,pulse", "14JUN2025:12:0{i}:00,{bpm}"),
        ("Type,DateTime,Value", "activities-heart,{t},{bpm}"),
    ],
)
def test_a_study_table_needs_no_option_and_no_note(tmp_path, header, row):
    readings = read(tmp_path, table(header, row))
    assert (since_noon(readings), notes(readings)) == (EXPECTED, "")


@pytest.mark.parametrize(
    ("header", "row", "column"),
    [
        ("surgery_date,exam_date,time,hr", "2025-01-05,2025-06-14,12:0{i},{bpm}", "exam_date"),
        ("form_timestamp,date,time,hr", "2025-06-20 10:0{i}:11,2025-06-14,12:0{i},{bpm}", "date"),
        ("date,time,hr", "2025-06-14,120{i},{bpm}", "time"),
        ("date,time,hr", "2025-06-14,120{i}00,{bpm}", "time"),
    ],
)
def test_a_doubtful_time_is_noted_and_the_option_settles_it(tmp_path, header, row, column):
    assert "--time-column" in notes(read(tmp_path, table(header, row)))
    assert since_noon(read(tmp_path, table(header, row), time_column=column)) == EXPECTED


def test_seconds_since_2001_are_noted(tmp_path):
    assert "unlikely years" in notes(read(tmp_path, table("time,hr", "77159520{i},{bpm}")))


def test_a_named_column_of_results_gives_only_its_heart_rates(tmp_path):
    text = table("VSTESTCD,VSORRES,VSDTC", "PULSE,{bpm},{t}\nSYSBP,120,{t}")
    assert since_noon(read(tmp_path, text, bpm_column="VSORRES")) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        table("Ada,heart_rate,2025-06-14 11:59:00,", "Ben,heart_rate,{t},{bpm}"),
        table("Ada,ring,2025-06-14 11:59:00,", "Ben,strap,{t},{bpm}"),
        table("Ada,pulse,sitting", "Ben,pulse,lying"),
        table("Ada,unknown,61", "Ben,{t},{bpm}"),
    ],
)
@pytest.mark.parametrize("options", [{}, {"bpm_column": "rate"}])
def test_a_row_of_data_is_not_quoted_as_the_header(tmp_path, text, options):
    with pytest.raises(UserError, match=r"no header|unnamed columns") as refusal:
        read(tmp_path, text, **options)
    assert "Ada" not in str(refusal.value)


def test_a_row_without_its_value_is_not_the_header(tmp_path):
    text = table("Ada,pulse,2025-06-14 11:59:00,", "Ada,pulse,{t},{bpm}")
    text += "Ada,pulse rate,2025-06-14 12:03:00,,not worn\n"
    assert since_noon(read(tmp_path, text, time_column="3", bpm_column="4")) == EXPECTED


def test_an_endless_first_row_is_past_the_limit(tmp_path):
    with pytest.raises(UserError, match="past the limit"):
        read(tmp_path, "time,hr\n" + "1" * limits.HEAD_BYTES)


def test_the_suggested_person_column_is_not_a_key_of_the_rows(tmp_path):
    text = table("key,animal,time,hr", "a{i}x,cow,{t},{bpm}\nb{i}x,goat,{t},{bpm}")
    assert "--person-column 'animal'" in notes(read(tmp_path, text))


def with_samples(container, column):
    rows = [{"time": NOON, column: 99, "samples": [{"time": NOON, "hr": 60}]}]
    if container == "parquet":
        return parquet(pa.Table.from_pylist(rows))
    samples = {"type": "array", "items": avro_record("S", time="long", hr="int")}
    return avro(avro_record("R", time="long", samples=samples, **{column: "int"}), rows)


@pytest.mark.parametrize("container", ["parquet", "avro"])
def test_heart_rates_in_lists_are_named(tmp_path, container):
    remedy = "'samples'. Lists are not read: save the table with one row for each sample"
    assert remedy in notes(read(tmp_path, with_samples(container, "avg_hr")))
    with pytest.raises(UserError, match=remedy):
        read(tmp_path, with_samples(container, "steps"))


def test_int96_timestamps_are_noted(tmp_path):
    content = parquet(
        pa.table({"time": TIMES, "hr": [60, 70, 80]}), use_deprecated_int96_timestamps=True
    )
    assert "--timezone UTC" in notes(read(tmp_path, content))


@pytest.mark.parametrize(
    ("codec", "compress"),
    [
        ("bzip2", bz2.compress),
        ("xz", lzma.compress),
        ("zstandard", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_every_frame_of_an_avro_block_counts_towards_its_limit(
    tmp_path, monkeypatch, codec, compress
):
    monkeypatch.setattr(limits, "BLOCK_BYTES", limits.MIB)
    empty = avro(avro_record("R", time="long", hr="int"), [], codec=codec)
    block = io.BytesIO()
    fastavro.schemaless_writer(block, "long", 1)
    fastavro.schemaless_writer(block, "bytes", compress(bytes(limits.MIB // 2)) * 3)
    with pytest.raises(UserError, match="block of rows of more than 1 MiB"):
        read(tmp_path, empty + block.getvalue() + empty[-16:])


@pytest.mark.parametrize("index", [TIMES, TIMES.to_period("min")])
def test_a_series_is_read_as_a_frame(index):
    series = pd.Series([60, 70, 80], index=index, name="hr")
    assert since_noon(hushbeat.read_readings(series)) == EXPECTED


def test_options_may_be_numbers_dates_and_zones():
    readings = hushbeat.read_readings(
        pa.table({"a": ["14:00", "14:01", "14:02"], "b": [60, 70, 80]}),
        time_column=1,
        bpm_column=2,
        recorded=date(2025, 6, 14),
        timezone=ZoneInfo("Europe/Oslo"),
    )
    assert since_noon(readings) == EXPECTED
