"""A column that only resembles a person, a zone or a part of the time changes nothing."""

from datetime import datetime, timedelta

import pytest

from support.reading_files import read, since_noon, zipped

START = datetime.fromisoformat("2025-06-14 12:00")
ROWS = 12


def outcome(readings):
    return readings.persons, since_noon(readings), readings.zone_known


def table(name, value, *, people, step=3600):
    """`value` gives the first column's cell from the numbers of the person and of their row."""
    return f"{name},user_id,time,hr\n" + "".join(
        f"{value(person, row)},u{person},{START + timedelta(seconds=row * step)},{60 + row}\n"
        for person in range(people)
        for row in range(ROWS)
    )


def plain(**shape):
    return table("other", lambda person, row: "", **shape)


COLUMNS = {
    "min": lambda person, row: 45 + person + row,
    "mm": lambda person, row: row % 4,
    "minute": lambda person, row: row,
    "seconds": lambda person, row: 60 - 15 * (row % 2),
    "elapsed": lambda person, row: 100 * person + 3600 * row,
    "reaction_time": lambda person, row: 200 + 17 * person + row % 5,
    "last_meal": lambda person, row: START - timedelta(minutes=50 * person + row),
    "zone_id": lambda person, row: 1 + row % 3,
    "time_zone_1": lambda person, row: row % 3,
    "client_id": lambda person, row: "app",
    "patient_visit_id": lambda person, row: row // 4,
    "entered_by_user_id": lambda person, row: "nurse",
    "level": lambda person, row: ("low", "average", "high")[row % 3],
    "type": lambda person, row: ("day", "night")[row % 2],
}


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("shape", [{"people": 1}, {"people": 3}, {"people": 1, "step": 7200}])
def test_another_measure_leaves_the_readings_alone(tmp_path, name, shape):
    with_column = read(tmp_path, table(name, COLUMNS[name], **shape))
    assert outcome(with_column) == outcome(read(tmp_path, plain(**shape)))


@pytest.mark.parametrize("step", [1, 60])
def test_an_offset_that_counts_up_is_no_zone(tmp_path, step):
    readings = read(tmp_path, table("offset", lambda person, row: row * step, people=1))
    assert outcome(readings) == outcome(read(tmp_path, plain(people=1)))


def test_a_mere_offset_that_moves_the_times_is_named(tmp_path):
    readings = read(tmp_path, "time,offset,hr\n2025-06-14 14:00,2,64\n")
    assert since_noon(readings) == [(0, 64)]
    assert "'offset' for hours ahead of UTC" in readings.notes()[0]


def test_elapsed_time_is_not_added_to_rounded_times(tmp_path):
    rows = "".join(f"2025-06-14 12:0{row // 6},{row * 10},{60 + row}\n" for row in range(ROWS))
    readings = read(tmp_path, f"time,elapsed,hr\n{rows}")
    assert {second for second, _ in since_noon(readings)} == {0, 60}


def test_seconds_complete_a_time_that_has_none(tmp_path):
    text = "date,time,second,hr\n2025-06-14,12:00,17,64\n2025-06-14,12:01,23,88\n"
    assert since_noon(read(tmp_path, text)) == [(17, 64), (83, 88)]


@pytest.mark.parametrize("name", ["h", "sleep_hour"])
def test_hours_of_sleep_are_no_time_of_day(tmp_path, name):
    readings = read(tmp_path, f"date,{name},hr\n2025-06-14,7,64\n2025-06-15,8,88\n")
    assert (readings.time % 86400).tolist() == [0, 0]


def test_a_users_label_is_no_person(tmp_path):
    text = "time,user_label,hr\n2025-06-14 12:00,sitting,64\n2025-06-14 12:01,,88\n"
    assert len(read(tmp_path, text).bpm) == 2


@pytest.mark.parametrize("name", ["steps/min", "cadence (1/min)", "kcal/hr", "Resp (breaths/min)"])
def test_another_rate_is_no_heart_rate(tmp_path, name):
    files = {"a.csv": plain(people=1), "b.csv": f"time,{name}\n{START},160\n"}
    assert outcome(read(tmp_path, zipped(files))) == outcome(read(tmp_path, files["a.csv"]))


def test_a_numbered_day_is_no_daily_summary(tmp_path):
    files = {"day_1.csv": f"time,hr\n{START},64\n", "later.csv": "time,hr\n2025-06-15 8:00,88\n"}
    assert read(tmp_path, zipped(files)).bpm.tolist() == [64, 88]
