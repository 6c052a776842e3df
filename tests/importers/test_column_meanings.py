"""A column that changes what a table means is used, or is named in a note."""

import json
import random

import pytest

from hushbeat_device_sim.importers import read_readings
from hushbeat_device_sim.importers.averages import DATE_ONLY
from hushbeat_device_sim.importers.tally import SUMMARY
from support.reading_files import BOTH, NOON, read, sample, since_noon, write, zipped


def table(header, *rows):
    return "".join(f"{line}\n" for line in [header, *rows])


def test_255_means_not_measured(tmp_path):
    readings = read(tmp_path, table("t,hr", f"{NOON},64", f"{NOON + 9},255", f"{NOON + 60},88"))
    assert since_noon(readings) == BOTH
    assert "255, which means not measured" in readings.notes()[0]


@pytest.mark.parametrize(
    "name",
    "key.userId participant_full_id ParticipantIdentifier study_id record_id USUBJID "  # noqa: SIM905
    "fitbit_user_id subject_nr id_paciente userid healthCode".split(),
)
def test_a_studys_people_stay_apart(tmp_path, name):
    rows = [f"trial,{who},{NOON + second},64" for who in "ab" for second in (0, 60)]
    readings = read(tmp_path, table(f"key.projectId,{name},time,hr", *rows))
    assert (readings.persons, len(readings.bpm), readings.notes()) == (("a", "b"), 4, [])


@pytest.mark.parametrize(
    "header", ["study_id,participant_id", "study_id,record_id", "user_name,user_id", "study_id,id"]
)
def test_the_person_is_the_likelier_of_two_columns(tmp_path, header):
    rows = [f"same,{who},{NOON + second},64" for who in "ab" for second in (0, 60)]
    assert read(tmp_path, table(f"{header},time,hr", *rows)).persons == ("a", "b")


@pytest.mark.parametrize(
    ("name", "people", "apart", "shuffled"),
    [
        ("kto", ["ada", "ben"], 0, False),
        ("kto", ["ada", "ben"], 0, True),
        ("kto", ["ada", "ben"], 7, False),
        ("kto", [4, 9], 0, False),
        ("kto", ["ada", "ben"], 10**6, False),
        ("kto", ["P017", "P018"], 10**6, False),
        ("ring_id", ["x", "y"], 10**6, False),
    ],
)
@pytest.mark.parametrize("rows_each", [3, 1200])
def test_an_unused_column_that_repeats_like_a_person_is_named(
    tmp_path, name, people, apart, shuffled, rows_each
):
    rows = [
        f"{who},{NOON + 60 * minute + number * apart},64,{minute % 7}"
        for number, who in enumerate(people)
        for minute in range(rows_each)
    ]
    if shuffled:
        random.Random(1).shuffle(rows)
    text = table(f"{name},time,hr,steps", *rows)
    assert f"column '{name}' repeats" in read(tmp_path, text).notes()[-1]
    assert f"--person-column '{name}'" in read(tmp_path, text).notes()[-1]
    settled = read(tmp_path, text, person_column=name)
    assert (len(settled.persons), len(settled.bpm), settled.notes()) == (2, 2 * rows_each, [])


@pytest.mark.parametrize("people", [[""], ["ada", "ben"]])
@pytest.mark.parametrize("shuffled", [False, True])
def test_ordinary_other_columns_get_no_note(tmp_path, people, shuffled):
    chance = random.Random(2)
    rows = [
        f"{who},2025-06-14 {minute // 60:02}:{minute % 60:02}:00,{minute // 60},{minute % 60},"
        f"{chance.randrange(50, 99)},{chance.choice(['rest', 'walk'])},{chance.randrange(4)},"
        f"{minute // 500},{chance.random():.2f},2025-06-15 09:{minute % 60:02}:00,60"
        for who in people
        for minute in range(1440)
    ]
    if shuffled:
        chance.shuffle(rows)
    header = "user,timestamp,hour,minute,hr,state,steps,session_id,quality,uploaded_at,interval"
    readings = read(tmp_path, table(header, *rows))
    assert readings.notes() == []
    assert readings.summary()["last"] == "2025-06-14T23:59:00"


def test_two_inputs_with_one_study_id_get_a_note(tmp_path):
    paths = [
        write(tmp_path, table("study_id,t,hr", f"S-417,{NOON},{bpm}"), bpm) for bpm in ("60", "70")
    ]
    (note,) = read_readings(paths).notes()
    assert "--person-column none" in note and "S-417" not in note


@pytest.mark.parametrize("inner", ['{"samples": %s}', '{"user": 1, "samples": %s}', "%s"])
@pytest.mark.parametrize(
    "rows",
    [[{"t": NOON, "hr": 64}, {"t": NOON + 60, "hr": 88}], {"t": [NOON, NOON + 60], "hr": [64, 88]}],
)
def test_people_who_are_keys_of_a_json_object_are_named(tmp_path, inner, rows):
    each = inner % json.dumps(rows)
    text = f'{{"ada": {each}, "ben": {each}}}'
    assert "--person-column 'list name'" in read(tmp_path, text).notes()[-1]
    settled = read(tmp_path, text, person_column="list name")
    assert (len(settled.persons), len(settled.bpm)) == (2, 4)


def test_a_json_list_of_resting_rates_is_left_out(tmp_path):
    samples = [{"t": NOON, "bpm": 64}, {"t": NOON + 60, "bpm": 88}]
    text = json.dumps({"samples": samples, "resting": [{"t": NOON, "bpm": 50}]})
    assert since_noon(read(tmp_path, text)) == BOTH


@pytest.mark.parametrize(
    ("name", "zone", "clock"),
    [
        ("Cycle timezone", "UTC-04:00", "08:00"),
        ("timeZone", "Asia/Kathmandu", "17:45"),
        ("where", "America/New_York", "08:00"),
        ("shift", "+05:30", "17:30"),
        ("tz", "CEST", "14:00"),
        ("tz", "-0400", "08:00"),
        ("tz", "+1000", "22:00"),
        ("utc_offset", "5.5", "17:30"),
        ("gmtOffset", "-14400", "08:00"),
        ("timezone_offset_minutes", "120", "14:00"),
        ("timezoneOffsetInMs", "7200000", "14:00"),
        ("offset", "0", "12:00"),
    ],
)
def test_a_column_of_zones_places_the_times(tmp_path, name, zone, clock):
    text = table(f"time,{name},hr", f"2025-06-14 {clock},{zone},64")
    readings = read(tmp_path, text, timezone="UTC" if zone[-1].isalpha() else None)
    assert (since_noon(readings), readings.zone_known, readings.notes()) == ([(0, 64)], True, [])


def test_each_row_has_its_own_zone_and_its_clock_changes(tmp_path):
    rows = [f"2025-10-26 {clock},Europe/Oslo,61" for clock in ("02:20", "02:30", "02:10")]
    readings = read(tmp_path, table("time,zone,hr", *rows, "2025-10-26 11:00,Asia/Tokyo,63"))
    assert (readings.time % 86400 / 60).tolist() == [20, 30, 70, 120]


@pytest.mark.parametrize(
    "text", [f"time,tz,hr\n{NOON},Asia/Tokyo,64\n", "time_utc,tz,hr\n2025-06-14 12:00,+09:00,64\n"]
)
def test_a_column_of_zones_does_not_move_an_instant(tmp_path, text):
    assert since_noon(read(tmp_path, text)) == [(0, 64)]


@pytest.mark.parametrize("zone", ["Tokyo Standard Time", "-540", "17", "(UTC+09:00) Osaka"])
def test_an_unclear_zone_is_named_and_timezone_settles_it(tmp_path, zone):
    text = table("time,tz,hr", f"2025-06-14 21:00,{zone},64")
    assert "'tz'" in (note := read(tmp_path, text).notes()[0]) and "--timezone" in note
    settled = read(tmp_path, text, timezone="Asia/Tokyo")
    assert (since_noon(settled), settled.notes()) == ([(0, 64)], [])


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("date,hour,minute", "2025-06-14,12,0", "2025-06-14,12,1"),
        ("date,hour,minute,second", "14/06/2025,12.0,0,0", "14/06/2025,12.0,0,60"),
        ("Datum,Stunde,Minute", "14.06.2025,12,00", "14.06.2025,12,01"),
        ("Dato,Time,Minut", "2025-06-14,12,0", "2025-06-14,12,1"),
        ("obs_date,obs_hour,obs_minute", "2025-06-14,12,0", "2025-06-14,12,1"),
        ("date,HourOfDay,MinuteOfHour", "2025-06-14,12,0", "2025-06-14,12,1"),
        ("date,time,half", "2025-06-14,12:00 PM,PM", "2025-06-14,12:01 PM,PM"),
        ("date,hr,min", "2025-06-14,12,0", "2025-06-14,12,1"),
        ("date,hour,minute,half", "2025-06-14,12,0,PM", "2025-06-14,12,1,PM"),
        ("date,hour,minute", "2025-06-14 00:00:00,12,0", "2025-06-14 00:00:00,12,1"),
        ("date,time", "2025-06-14T00:00:00.000,12:00", "2025-06-14T00:00:00.000,12:01"),
        ("year,month,day,hour,minute", "2025,6,14,12,0", "2025,6,14,12,1"),
        ("year,month,day,time", "2025,6,14,12:00", "2025,6,14,12:01"),
        ("hour,minute", "2025-06-14 12:00,0", "2025-06-14 12:00,1"),
        ("date,minute_of_day", "2025-06-14,720", "2025-06-14,721"),
        ("date,minute", "2025-06-14,720", "2025-06-14,721"),
        ("day,seconds_since_midnight", "2025-06-14,43200", "2025-06-14,43260"),
        (
            "start_time,time",
            "2025-06-14 11:50,2025-06-14 12:00",
            "2025-06-14 11:50,2025-06-14 12:01",
        ),
        ("start,moment", "2025-06-14 11:50,2025-06-14 12:00", "2025-06-14 11:50,2025-06-14 12:01"),
        ("workout_start,elapsed_s", "2025-06-14 11:50,600", "2025-06-14 11:50,660"),
        ("start,offset", "2025-06-14 12:00,0", "2025-06-14 12:00,60"),
        ("start,sec", "2025-06-14 11:59,60", "2025-06-14 11:59,120"),
        ("start,time", "2025-06-14 11:50,0:10:00", "2025-06-14 11:50,0:11:00"),
        ("start,time", "2025-06-14 11:50,12:00:00", "2025-06-14 11:50,12:01:00"),
        ("date,start,time", "2025-06-14,11:50,12:00", "2025-06-14,11:50,12:01"),
        ("date,start,elapsed", "2025-06-14,11:50,0:10:00", "2025-06-14,11:50,0:11:00"),
        (
            "start,date,time",
            "2025-06-14 11:50,2025-06-14,12:00",
            "2025-06-14 11:50,2025-06-14,12:01",
        ),
    ],
)
def test_each_row_stands_at_its_own_time(tmp_path, header, first, second):
    readings = read(tmp_path, table(f"{header},pulse", f"{first},64", f"{second},88"))
    assert since_noon(readings) == BOTH


def test_a_unit_in_a_name_is_no_part_of_the_time(tmp_path):
    text = table("time,rain_mm,active_minutes,hr", "2025-06-14 12:00,5,30,64")
    assert since_noon(read(tmp_path, text)) == [(0, 64)]


def test_a_row_of_totals_does_not_hide_the_hours(tmp_path):
    rows = ["2025-06-14,12,0,64", "2025-06-14,12,1,88", "2025-06-14,99,2,70", "Total,123,3,222"]
    assert since_noon(read(tmp_path, table("date,hour,minute,hr", *rows[:2], rows[3]))) == BOTH
    assert since_noon(read(tmp_path, table("date,hour,minute,hr", *rows[:3]))) == BOTH


def test_a_column_of_am_and_pm_is_used(tmp_path):
    assert since_noon(read(tmp_path, "time,half,hr\n2025-06-14 1:00,PM,64\n")) == [(3600, 64)]


@pytest.mark.parametrize(
    ("header", "rows", "said"),
    [
        ("date,hour,perc", [f"2025-06-14,7,{minute}" for minute in range(9)], "'perc' counts up"),
        ("site,subject,t", [f"{s},1,{NOON + t}" for t in (0, 9) for s in "AB"], "'site' tells"),
        ("id,t", [f"{t // 2},{NOON + t}" for t in range(4)], "--person-column none"),
        ("time,region", ["2025-06-14 7:00,Pacific Standard Time"], "'region' holds zones"),
    ],
)
def test_a_doubtful_column_is_named(tmp_path, header, rows, said):
    assert said in read(tmp_path, table(f"hr,{header}", *(f"64,{row}" for row in rows))).notes()[-1]


def test_an_unclear_time_of_day_is_named_and_time_column_settles_it(tmp_path):
    text = table("date,time,hr", "2025-06-14,1200,64", "2025-06-14,1201,88")
    assert "If time gives it, name it with --time-column" in read(tmp_path, text).notes()[0]
    assert since_noon(read(tmp_path, text, time_column="time")) == BOTH


@pytest.mark.parametrize(
    ("name", "minute"), [("sec", 60), ("Secs", 60), ("ms", 60_000), ("t (min)", 1)]
)
def test_elapsed_time_counts_from_recorded(tmp_path, name, minute):
    text = table(f"{name},hr", "0,64", f"{minute},88")
    assert since_noon(read(tmp_path, text, recorded="2025-06-14T12:00")) == BOTH


@pytest.mark.parametrize(
    "names",
    [
        "Maks. puls;Gennemsnitlig puls",
        "Maximale Herzfrequenz;Ø Herzfrequenz",
        "Maximalpuls;Durchschnittspuls",
        "FC maximale;FC moyenne",
        "Frecuencia cardíaca máxima;Frecuencia cardiaca media",
        "FC massima;FC media",
        "Hoogste hartslag;Gem. hartslag",
        "Maxpuls;Medelpuls",
        "Maksimisyke;Keskisyke",
        "Maksymalne tętno;Średnie tętno",
        "Макс. пульс;Средний пульс",
        "最大心拍数;平均心拍数",
        "최대 심박수;평균 심박수",
        "Ruhepuls;Puls (Schläge/min)",
        "Puls im Durchschnitt;Puls",
    ],
)
def test_the_right_column_is_taken_in_other_languages(tmp_path, names):
    text = table(f"time;{names}", f"{NOON};150;64", f"{NOON + 60};150;88")
    readings = read(tmp_path, text)
    assert (since_noon(readings), readings.notes()) == (BOTH, [])


SUMMARIES = {
    "days.csv": table("Date,Average heart rate (bpm)", "2025-06-13,95", "2025-06-14,96"),
    "plain.csv": table("date,bpm", "2025-06-13,95", "2025-06-14,96"),
    "midnights.csv": table("time,bpm", "2025-06-13T00:00:00Z,95", "2025-06-14T00:00:00Z,96"),
    "runs.csv": table("Date,Avg HR,Max HR", "2025-06-13 08:00,95,170", "2025-06-14 09:00,96,170"),
    "run.csv": table("start,end,heart_rate", "2025-06-14 11:30,2025-06-14 12:20,95"),
    "lasted.csv": table("start,duration,hr", "2025-06-12 11:30,40,95", "2025-06-14 11:30,45,96"),
    "workouts.csv": table("time,heart_rate", f"{NOON - 90_000},95", f"{NOON},96"),
    "rides.csv": table("start,distance,hr", f"{NOON - 90_000},20,95", f"{NOON},30,96"),
    "laps.csv": table("Start,Avg HR", f"{NOON - 250},95", f"{NOON + 50},96"),
    "runs.json": json.dumps([{"startTime": NOON, "averageHeartRate": 95, "maxHeartRate": 170}]),
    "days.json": json.dumps(
        {
            "heart_rate": {"value": 95},
            "effective_time_frame": {"time_interval": {"date": "2025-06-14"}},
        }
    ),
}


@pytest.mark.parametrize("name", SUMMARIES)
def test_averages_beside_the_samples_are_no_readings(tmp_path, name):
    readings = read(tmp_path, zipped({name: SUMMARIES[name], "samples": sample("google_fit")}))
    assert (since_noon(readings), readings.formats) == (BOTH, ("google_fit",))
    (note,) = readings.notes()
    assert SUMMARY in note and name in note
    assert read(tmp_path, SUMMARIES[name]).bpm[0] == 95


def test_averages_alone_are_read_with_a_note(tmp_path):
    assert "averages over days or workouts" in read(tmp_path, SUMMARIES["runs.csv"]).notes()[0]


def test_a_minutes_average_is_a_reading(tmp_path):
    minutes = table("time,avg_hr", f"{NOON + 120},70", f"{NOON + 180},71")
    assert len(read(tmp_path, zipped({"a": minutes, "b": sample("google_fit")})).bpm) == 4


def test_a_daily_row_among_the_samples_is_no_reading(tmp_path):
    rows = [f"sample,{NOON},64", f"daily_average,{NOON - 43200},95", f"sample,{NOON + 60},88"]
    assert since_noon(read(tmp_path, table("type,time,bpm", *rows))) == BOTH


def test_an_ambiguous_list_of_workouts_does_not_stop_an_export(tmp_path):
    workouts = json.dumps([{"startTime": "06/07/25 12:00:00", "averageHeartRate": 95}])
    readings = read(tmp_path, zipped({"runs.json": workouts, "hr": sample("fitbit_takeout")}))
    assert since_noon(readings) == BOTH


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ('{"hr": "AAECAw==", "since": 5}', "--time-column"),
        ('{"series": [1, 2, 3]}', "the layout is unknown"),
        ("<log><pulse>64</pulse></log>", "the layout is unknown"),
        ("t,hr\n12:00,64\n", "--recorded"),
        (f"t,szivveres\n{NOON},64\n", "--bpm-column"),
    ],
)
def test_a_file_that_is_passed_over_is_not_said_to_hold_nothing(tmp_path, content, why):
    (note,) = read(tmp_path, zipped({"odd": content, "run": sample("gpx")})).notes()
    assert why in note and "no heart-rate readings" not in note


@pytest.mark.parametrize(
    ("date", "clock"), [("2025-06-14", " 12:0"), ("14.06.2025", " 12:0"), ("2025-06-14", "T12:0")]
)
@pytest.mark.parametrize("days_first", [0, 300])
def test_a_bare_date_among_timed_rows_is_no_reading(tmp_path, date, clock, days_first):
    day = f"{date},95"
    rows = [*[day] * days_first, f"{date}{clock}0,64", f"{date}{clock}1,88", day]
    readings = read(tmp_path, table("time,hr", *rows))
    assert (since_noon(readings), readings.skipped) == (BOTH, {DATE_ONLY: days_first + 1})


def test_a_bare_date_is_midnight_only_where_it_fills_a_gap(tmp_path):
    rows = ["2025-06-14 23:58,61", "2025-06-14 23:59,62", "2025-06-15,63", "2025-06-15 00:01,64"]
    readings = read(tmp_path, table("time,hr", *rows))
    assert (readings.bpm.tolist(), readings.notes()) == ([61, 62, 63, 64], [])
    assert 63 not in read(tmp_path, table("time,hr", *rows, "2025-06-15 00:00,65")).bpm


def test_a_bare_date_among_rare_readings_is_kept_with_a_note(tmp_path):
    readings = read(tmp_path, "time,hr\n2025-06-13 08:00,61\n2025-06-14,62\n2025-06-15 09:00,63\n")
    assert len(readings.bpm) == 3 and "stand at midnight" in readings.notes()[0]
