"""A table gives the same readings however it was saved, or says what is unclear."""

from datetime import date, datetime, time

import pytest

from hushbeat_core.errors import UserError
from support.reading_files import (
    NOON,
    read,
    since_noon,
    workbook,
)

CLEAN = (
    "person,time,bpm\n"
    "Zoë,2025-06-14 12:00:00,64.5\n"
    "Zoë,2025-06-14 12:01:00,88\n"
    "Åke,2025-06-14 12:00:00,101\n"
)
EXPECTED = [(0, 64.5), (60, 88), (0, 101)]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def each_row(change):
    return "".join(",".join(change(line.split(","))) + "\n" for line in CLEAN.splitlines())


SAVED = {
    "semicolons and decimal commas": SEMICOLONS,
    "separator line": "sep=;\n" + SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "quotes": each_row(lambda row: [f'"{text.replace(".", ",")}"' for text in row]),
    "reversed columns": each_row(reversed),
    "more columns": each_row(lambda row: ["", *row, '"a,\nb"', ""]),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n \n"),
    "titles": "Heart rate,export\nAge,45,Weight,70\nDate,2025-06-20\n\n" + CLEAN,
    "summary table": "Date,Average HR\n2025-06-14,84\n\n" + CLEAN,
    "units row": CLEAN.replace("bpm\n", "pulse\n,UTC,bpm\n"),
    "total row": CLEAN + "Total,,253.5",
    "header twice": CLEAN + CLEAN,
    "unit in the cell": CLEAN.replace("88", "88 bpm"),
    "full-width digits": CLEAN.replace("88", "\uff18\uff18"),
    "decomposed accent": CLEAN.replace("ë", "e\u0308", 1),
    **{code: CLEAN.encode(code) for code in ("utf-8-sig", "utf-16", "utf-16-be")},
    **{
        header: CLEAN.replace("person,time,bpm", header)
        for header in (
            "PERSON,TIME,BPM",
            "Participant ID,Timestamp,Heart Rate (beats/min)",
            "userId,recordedAt,heartRate",
            "subject,date_time,hr_bpm",
            "Name,Zeit,Herzfrequenz [1/min]",
            "id,moment,Fréquence cardiaque",
            "patient,time,value",
        )
    },
    "workbook": workbook(
        Notes=[["Nothing here"]],
        Data=[
            ["Study 4"],
            [],
            ["Person", "Date", "Time", "HR"],
            ["Zoë", date(2025, 6, 14), time(12), 64.5],
            ["Zoë", datetime(2025, 6, 14), time(12, 1), "88"],
            ["Åke", date(2025, 6, 14), time(12), 101],
        ],
    ),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_table_equals_the_clean_one(tmp_path, how):
    readings = read(tmp_path, SAVED[how])
    assert readings.persons == ("Zoë", "Åke")
    assert readings.person.tolist() == [0, 0, 1]
    assert since_noon(readings) == EXPECTED


@pytest.mark.parametrize(
    ("header", "code", "named"),
    [
        ("Время;Пульс", "cp1251", "Windows-1251"),
        ("日時;心拍数", "cp932", "CP932"),
        ("时间;心率", "gb18030", "GB18030"),
        ("시간;심박수", "cp949", "CP949"),
        ("Czas;Tętno", "cp1250", "Windows-1250"),
        ("Heure;Fréquence cardiaque", "cp1252", "Windows-1252"),
        ("time;hr", "utf-16", "UTF-16"),
    ],
)
def test_another_encoding_is_read_and_named(tmp_path, header, code, named):
    readings = read(tmp_path, f"{header}\n2025-06-14 12:00;64\n".encode(code))
    assert since_noon(readings) == [(0, 64)]
    assert f"not UTF-8, and was read as {named}" in readings.notes()[0]


def test_a_western_code_page_keeps_people_apart(tmp_path):
    readings = read(tmp_path, CLEAN.encode("cp1252"))
    assert (list(readings.persons), readings.person.tolist()) == (["Zoë", "Åke"], [0, 0, 1])


def test_bytes_of_another_encoding_far_down_get_a_note(tmp_path):
    rows = "".join(f"k,{NOON + second},64\n" for second in range(9000))
    readings = read(tmp_path, f"person,time,bpm\n{rows}Zoë,{NOON},70\n".encode("cp1252"))
    assert len(readings.persons) == 2
    assert "Save the file as UTF-8" in readings.notes()[0]


@pytest.mark.parametrize(
    "text",
    [
        "2025/06/14 12:00",
        "2025.06.14 12:00:00,000",
        "14/06/2025 12:00",
        "6/14/25 12:00 PM",
        "6/14/2025, 12 pm",
        "14.06.2025 12.00.00",
        "14.6.25 12:00 Uhr",
        "14-Jun-25 12:00",
        "14JUN2025 12:00",
        "Saturday, June 14th, 2025 at 12:00 PM",
        "14. Juni 2025 um 12:00",
        "samedi 14 juin 2025 12h00",
        "Sat Jun 14 12:00:00 2025",
        "12:00 14/06/2025",
        "2025年6月14日 12:00",
        "20250614120000",
        "20250614T120000",
        "45822.5",
    ],
)
def test_local_time_spellings(tmp_path, text):
    readings = read(tmp_path, f"time;hr\n{text};64\n")
    assert (since_noon(readings), readings.zone_known) == ([(0, 64)], False)


@pytest.mark.parametrize(
    "text",
    [
        *(f"{NOON}{zeros}" for zeros in ("", ".0", "000", "000000", "000000000")),
        "1.7499024e9",
        "1,749,902,400",
        "2025-06-14 12:00:00 UTC",
        "2025-06-14T17:30:00+05:30",
        "2025-06-14 14:00:00+02",
        "2025-06-14T14:00:00+02:00[Europe/Paris]",
        "Sat, 14 Jun 2025 12:00:00 GMT",
        "Sat Jun 14 2025 08:00:00 GMT-0400 (Eastern Daylight Time)",
        "Sat Jun 14 14:00:00 CEST 2025",
    ],
)
def test_instant_spellings(tmp_path, text):
    readings = read(tmp_path, f"time;hr\n{text};64\n", timezone="Asia/Tokyo")
    assert since_noon(readings) == [(0, 64)]


@pytest.mark.parametrize(
    "text",
    [
        "Date,Time,HR\n14/06/2025,12:00:00 PM,64\n",
        "Time,Date,HR\n12.00.00,2025-06-14,64\n",
        "Date,Time,HR\n45822,0.5,64\n",
        "Created,End,Start,Max HR,HR\n2025-07-01 08:00,2025-06-14 12:05,2025-06-14 12:00,99,64\n",
        "time,utc offset,hr\n2025-06-14 14:00,+02:00,64\n",
        "type,time,value\nsteps,2025-06-14 12:00,90\nheart_rate,2025-06-14 12:00,64\n",
        "steps,time,hr\n45000,2025-06-14 12:00,64\n",
        "2025-06-14 12:00,64\n",
        "time                 hr\n2025-06-14T12:00:00  64\n",
    ],
)
def test_column_arrangements(tmp_path, text):
    assert since_noon(read(tmp_path, text)) == [(0, 64)]


def test_a_header_that_says_utc_is_believed(tmp_path):
    readings = read(tmp_path, "Time (UTC),HR\n2025-06-14 12:00,64\n", timezone="Asia/Tokyo")
    assert since_noon(readings) == [(0, 64)]


def test_row_numbers_are_not_persons(tmp_path):
    readings = read(tmp_path, f"id,time,hr\n1,{NOON},64\n2,{NOON + 60},88\n")
    assert len(readings.persons) == 1
    assert "--person-column" in readings.notes()[0]


@pytest.mark.parametrize(
    ("text", "cause", "options", "first"),
    [
        ("t,hr\n06/07/2025 12:00,64", "06/07/2025.*--date-order", {"date_order": "dmy"}, "07-06"),
        ("t,hr\n06/07/2025 12:00,64", "day first or month first", {"date_order": "mdy"}, "06-07"),
        ("t,hr\n25-06-14 12:00,64", "--date-order ymd", {"date_order": "ymd"}, "06-14"),
        ("t,hr\n14/6/2025 12:00,64\n6/15/2025 12:00,9\n", "mixes", {"date_order": "dmy"}, "06-14"),
        (f"t,HR 1,HR 2\n{NOON},64,70", "several.*--bpm-column", {"bpm_column": "hr 1"}, "06-14"),
        (f"t,steps\n{NOON},64", "are t, steps.*--bpm-column", {"bpm_column": "2"}, "06-14"),
        (f"x,hr\n{NOON},64", "--time-column", {"time_column": "x"}, "06-14"),
        ("t,hr\n12:00:00,64", "without a date.*--recorded", {"recorded": "2025-06-14"}, "06-14"),
        ("t,hr\n43200,64", "--recorded", {"recorded": "2025-06-14T00:00"}, "06-14"),
    ],
)
def test_the_message_names_the_option_that_settles_it(tmp_path, text, cause, options, first):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, text)
    summary = read(tmp_path, text, **options).summary()
    assert summary["first"].startswith(f"2025-{first}T12:00:00")
    assert summary["mean_bpm"] == 64


def test_a_row_far_down_settles_the_date_order(tmp_path):
    rows = [f"01/06/2025 {minute // 60}:{minute % 60:02},70\n" for minute in range(600)]
    summary = read(tmp_path, "time,hr\n" + "".join(rows) + "13/06/2025 0:00,70\n").summary()
    assert summary["first"] == "2025-06-01T00:00:00"


def test_clock_times_pass_midnight(tmp_path):
    readings = read(tmp_path, "time,hr\n23:59,64\n00:01,88\n", recorded="2025-06-14")
    assert since_noon(readings) == [(43_140, 64), (43_260, 88)]


def test_every_skipped_row_is_counted_and_explained(tmp_path):
    bad = ["k,soon,70", "k,2025-02-30 1:00,70", "k,1.7499E+12,70", "k,1970-01-01 0:00,70"]
    bad += [f"k,{NOON},{value}" for value in ("", "0", "N/A", "high", "900", "64,5")]
    readings = read(tmp_path, CLEAN + "\n".join([*bad, f",{NOON},70\n"]))
    assert since_noon(readings) == EXPECTED
    assert readings.skipped == {
        "the time is missing or not understood": 3,
        "the time is before 1980 or after 2105": 1,
        "no heart rate": 3,
        "the heart rate is not a number": 1,
        "the heart rate is above 300 bpm": 1,
        "more cells than the header has": 1,
        "no person": 1,
    }
    assert readings.notes()[0].endswith("file, line 5).")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("time,bpm\n", "no rows"),
        ("Dear diary", "no format"),
        ("time,bpm\n2025-06-14 12:00,\n", "1 row, from line 2: no heart rate"),
        (CLEAN.replace("Zoë", '"Zoë', 1), "line 2 has an unclosed quote"),
        (CLEAN[:-12], "middle of line 4"),
        (each_row(lambda row: [row[2], row[1]])[:-10], "middle of line 4"),
        (CLEAN[:-2], "middle of a number"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "Save it as xlsx"),
    ],
)
def test_a_useless_table_says_why(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, text)
