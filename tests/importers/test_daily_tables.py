"""Tables of daily signals, and the columns that describe people."""

import json

import pyarrow as pa
import pytest

from hushbeat_core.errors import UserError
from hushbeat_device_sim.importers import read_readings
from support.reading_files import (
    avro,
    avro_record,
    database,
    parquet,
    read,
    workbook,
    write,
    zipped,
)
from support.shared_data import shared_data

ROWS = [
    ["person", "date", "resting_hr", "TotalSteps", "region"],
    ["ada", "2025-06-14", 61.5, 8833, "north"],
    ["ada", "2025-06-15", 0.0, 0, "north"],
    ["ben", "2025-06-14", 70.0, 12000, "south"],
]
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
CSV = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
SAMPLES = "person,time,hr,steps\nada,2025-06-14 08:00,61,4\nada,2025-06-14 08:01,63,9\n"
SCHEMA = avro_record(
    "Day", person="string", date="string", resting_hr="double", TotalSteps="long", region="string"
)
COLUMNS = pa.Table.from_pylist(RECORDS)
CONTAINERS = {
    "csv": lambda: CSV,
    "titled": lambda: "Study export\n\n" + CSV,
    "german": lambda: (
        "person;date;resting_hr;TotalSteps;region\nada;14.06.2025;61,5;8.833;north\n"
        "ada;15.06.2025;0;0;north\nben;14.06.2025;70;12.000;south\n"
    ),
    "thousands": lambda: CSV.replace("8833", '"8,833"').replace("12000", '"12,000"'),
    "zoned": lambda: CSV.replace("-14", "-14T00:00:00+02:00").replace("-15", "-15T00:00:00+02:00"),
    "xlsx": lambda: workbook(Notes=[["a", "b"], ["c", "d"]], Days=ROWS),
    "parquet": lambda: parquet(COLUMNS),
    "avro": lambda: avro(SCHEMA, RECORDS),
    "sqlite": lambda: database(days=ROWS),
    "json": lambda: json.dumps(RECORDS),
    "json lines": lambda: "\n".join(map(json.dumps, RECORDS)),
    "json by column": lambda: json.dumps(COLUMNS.to_pydict()),
    "archive": lambda: zipped({"days.csv": CSV, "notes.txt": "Nothing here."}),
    "archived json": lambda: zipped({"days.json": json.dumps(RECORDS), "notes.txt": "No."}),
}


def values(readings):
    return {name: own.value.tolist() for name, own in readings.signals.items()}


def notes(readings):
    return " ".join(readings.notes())


@pytest.mark.parametrize("how", CONTAINERS)
def test_every_container_gives_the_same_days(tmp_path, how):
    readings = read(tmp_path, CONTAINERS[how]())
    assert values(readings) == {"resting_bpm": [61.5, 70], "steps": [8833, 0, 12000]}
    assert readings.labels.texts == {"region": {"ada": "north", "ben": "south"}}
    assert readings.summary()["last"] == "2025-06-15T00:00:00"
    assert readings.persons == ("ada", "ben")
    assert "'region'" in notes(readings)
    assert "0, which means no reading: 1" in notes(readings)


@pytest.mark.parametrize(
    ("heading", "text", "signal", "value"),
    [
        ("restingHeartRate", "58 bpm", "resting_bpm", 58),
        ("Resting Heart Rate (bpm)", "58", "resting_bpm", 58),
        ("RHR", "58", "resting_bpm", 58),
        ("Step Count", "12 345", "steps", 12345),
        ("rmssd", "41.250", "hrv_ms", 41.25),
        ("Heart Rate Variability (ms)", "41", "hrv_ms", 41),
        ("avgSpO2", "96%", "spo2_percent", 96),
        ("spo2", "0.5", "spo2_percent", 50),
        ("minutesAsleep", "420", "sleep_minutes", 420),
        ("TotalMinutesAsleep", "420", "sleep_minutes", 420),
        ("sleep_hours", "7.5", "sleep_minutes", 450),
        ("sleep_duration", "27000000", "sleep_minutes", 450),
        ("total_sleep_duration", "27000", "sleep_minutes", 450),
        ("Sleep", "7:30", "sleep_minutes", 450),
        ("step_goal", "9000", "step_goal", 9000),
        ("deep_sleep_minutes", "80", "deep_sleep_minutes", 80),
        ("Skin Temp", "-0.4", "skin_temp", -0.4),
    ],
)
def test_headings_and_units(tmp_path, heading, text, signal, value):
    table = f"person,date,{heading}\nada,2025-06-14,{text}\nada,2025-06-15,\n"
    assert values(read(tmp_path, table)) == {signal: [value]}


def test_what_is_left_out_is_said(tmp_path):
    table = (
        "Id,ActivityDate,steps,bedtime\n7,4/13/2016,many,23:10\n7,4/14/2016,-1,22:00\n"
        "7,4/15/2016,10,22:05\n7,4/15/2016,20,22:05\n,4/16/2016,5,22:00\n"
    )
    readings = read(tmp_path, table)
    assert values(readings) == {"steps": [20]}
    for said in "not numbers: 1", "outside 0 to 200000: 1", "later row", "no person", "'bedtime'":
        assert said in notes(readings)


def test_ambiguous_dates_stop_a_chosen_table_but_not_an_export(tmp_path):
    days = "person,date,steps\nada,01/02/2025,10\n"
    with pytest.raises(UserError, match="--date-order"):
        read(tmp_path, days)
    export = read(tmp_path, zipped({"hr.csv": SAMPLES, "days.csv": days}))
    assert (len(export.bpm), values(export)) == (2, {})
    assert "--date-order" in notes(export)


def test_heart_rate_files_keep_their_readings_beside_daily_tables(tmp_path):
    alone = read(tmp_path, SAMPLES)
    assert (values(alone), alone.notes()) == ({}, [])
    both = read_readings([write(tmp_path, SAMPLES, "hr"), write(tmp_path, CSV, "days")])
    assert {**both.summary(), "signals": None} == {**alone.summary(), "signals": None}
    assert values(both)["steps"] == [8833, 0, 12000]
    averages = read(tmp_path, "user,date,avg_hr,steps\na,2025-06-14,71,900\na,2025-06-15,,800\n")
    assert (averages.bpm.tolist(), values(averages)) == ([71], {"steps": [900, 800]})


def test_the_real_table_gives_its_published_figures():
    signals = read_readings(shared_data("daily/lifesnaps_days.csv")).summary()["signals"]
    found = {name: (own["values"], own["mean"]) for name, own in signals.items()}
    assert found["resting_bpm"] == (3280, 65.97)
    assert found["steps"] == (3517, 8326.76)
    assert found["hrv_ms"][0] == 1890 - 26


def test_a_column_of_dates_is_not_taken_for_the_signal_in_its_name(tmp_path):
    table = (
        "Id,SleepDay,TotalSleepRecords,TotalMinutesAsleep\n"
        "7,4/12/2016 12:00:00 AM,1,327\n7,4/13/2016 12:00:00 AM,2,384\n"
        "8,4/12/2016 12:00:00 AM,1,401\n8,4/13/2016 12:00:00 AM,1,415\n"
    )
    assert values(read(tmp_path, table))["sleep_minutes"] == [327, 384, 401, 415]


@pytest.mark.parametrize(
    ("heading", "text"), [("sleepingSeconds", "27000"), ("sleep", "27000000"), ("sleep", "7:30")]
)
def test_a_sleep_that_could_pass_for_a_time_is_still_a_sleep(tmp_path, heading, text):
    table = f"person,date,{heading}\nada,2025-06-14,{text}\nada,2025-06-15,{text}\n"
    assert values(read(tmp_path, table)) == {"sleep_minutes": [450, 450]}


def test_daily_signals_in_rows_that_are_not_days_are_left_out_with_a_note(tmp_path):
    table = (
        "Cycle start time,Resting heart rate (bpm),Average HR (bpm)\n"
        "2025-06-14 23:10:00,55,70\n2025-06-16 00:20:00,57,72\n"
    )
    assert "Left out resting_bpm, since the rows are not days" in notes(read(tmp_path, table))


def test_a_table_with_a_row_for_each_signal_is_told_to_give_each_a_column(tmp_path):
    table = "person,date,metric,value\nada,2025-06-14,steps,90\nada,2025-06-14,resting_hr,61\n"
    with pytest.raises(UserError, match="give each daily signal a column"):
        read(tmp_path, table)
