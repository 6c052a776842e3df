"""Each format, and each thing that its real exports do."""

import gzip
import json
import struct

import pytest

from hushbeat_core.errors import UserError
from support.reading_files import (
    APPLE,
    BOTH,
    FIT_EPOCH,
    NOON,
    SAMPLES,
    apple,
    apple_record,
    fit_activity,
    fit_definition,
    fit_file,
    fit_monitoring,
    read,
    sample,
    since_noon,
    zipped,
)


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda content: zipped({"a/b": content})])
def test_a_format_is_known_by_its_content(tmp_path, name, pack):
    readings = read(tmp_path, pack(sample(name)))
    assert readings.formats == (name,)
    assert since_noon(readings) == BOTH
    assert readings.zone_known == SAMPLES[name][1]


@pytest.mark.parametrize("name", SAMPLES)
def test_timezone_moves_only_times_without_a_zone(tmp_path, name):
    shift = 0 if SAMPLES[name][1] else -9 * 3600
    readings = read(tmp_path, sample(name), timezone="Asia/Tokyo")
    assert since_noon(readings) == [(shift, 64), (shift + 60, 88)]
    assert readings.zone_known


@pytest.mark.parametrize("name", [name for name in SAMPLES if isinstance(SAMPLES[name][0], str)])
def test_a_text_format_survives_a_windows_editor(tmp_path, name):
    text = SAMPLES[name][0].lstrip("\ufeff").replace("\n", "\r\n")
    assert since_noon(read(tmp_path, text.encode("utf-16"))) == BOTH


@pytest.mark.parametrize(
    "export",
    [
        APPLE.replace(
            "<Health", "<!DOCTYPE HealthData [\n<!ATTLIST A b\n<!ELEMENT C>\n>]>\n<Health"
        ),
        APPLE.replace("Wrist", "Wr\x0bist & co > \x00"),
        APPLE.replace('"64"', '"64" Some App Key="1"'),
        APPLE.replace('"', "'"),
        APPLE.replace(" startDate", ' peak value2="1"\n startDate'),
        APPLE.replace('"count/min"', '"count/s"', 1).replace('"64"', f'"{64 / 60}"'),
        APPLE.replace(
            "</Health", f"<!-- {apple_record('2025-06-14 09:00:00 +0200', 9)}--></Health"
        ),
        APPLE.replace("</Health", apple_record("2025-06-14", 50, "RestingHeartRate") + "</Health"),
        APPLE.replace(
            "</Health", apple_record("2025-06-14", 9, "HeartRateVariability") + "</Health"
        ),
    ],
)
def test_apple_exports_are_read_however_malformed(tmp_path, export):
    assert since_noon(read(tmp_path, export)) == BOTH


@pytest.mark.parametrize(
    "start",
    [
        "20250614140000+0200",
        "2025-06-14 2:00:00\u202fPM +0200",
        "2025-06-14 2:00:00 p.\u00a0m. +0200",
        "2025-06-14 14.00.00 +0200",
        "2025-06-14 2.00.00 PM +0200",
        "2025-06-14 午後9:00:00 +0900",
        "2568-06-14 19:00:00 +0700",
        "٢٠٢٥-٠٦-١٤ ١٥:٠٠:٠٠ +0300",  # noqa: RUF001
        "14/06/2025, 13:00:00 +0100",
    ],
)
def test_apple_dates_follow_the_phone(tmp_path, start):
    readings = read(tmp_path, apple(apple_record(start, 64)))
    assert (since_noon(readings), readings.zone_known) == ([(0, 64)], True)


def test_the_same_reading_from_two_sources_counts_once(tmp_path):
    export = apple(
        apple_record("2025-06-14 14:00:00 +0200", 64),
        apple_record("2025-06-14 12:00:00 +0000", 64, source="Phone"),
        apple_record("2025-06-14 12:00:00 +0000", 65, source="Strap"),
    )
    readings = read(tmp_path, export)
    assert since_noon(readings) == [(0, 64), (0, 65)]
    assert readings.notes() == ["Skipped 1 row: same person, instant and value as another."]


def test_a_long_apple_export_loses_nothing_between_blocks(tmp_path):
    records = [apple_record(str(NOON + second), 60 + second % 50) for second in range(8000)]
    comment = f"<!-- {apple_record(str(NOON - 1), 99) * 4000} -->"
    readings = read(tmp_path, apple(*records[:4000], comment, *records[4000:]))
    assert since_noon(readings) == [(second, 60 + second % 50) for second in range(8000)]


def test_fit_255_and_0_are_no_readings(tmp_path):
    readings = read(tmp_path, fit_activity((0, 64), (1, 255), (2, 0), (60, 88)))
    assert (since_noon(readings), readings.skipped) == (BOTH, {"no heart rate": 2})


@pytest.mark.parametrize("padding", [b"", bytes(40)])
def test_chained_fit_files_are_all_read(tmp_path, padding):
    chain = fit_activity((0, 64)) + fit_activity((60, 88)) + padding
    assert since_noon(read(tmp_path, chain)) == BOTH


def test_fit_compressed_timestamps_roll_over(tmp_path):
    compressed = fit_definition(1, 20, (3, 1, 2)) + b"".join(
        bytes([0xA0 | (NOON - FIT_EPOCH + second) & 31, 70]) for second in (25, 50, 75)
    )
    readings = read(tmp_path, fit_activity((0, 64), then=compressed))
    assert since_noon(readings) == [(0, 64), (25, 70), (50, 70), (75, 70)]


def test_fit_strap_beats_are_timed_from_their_anchor(tmp_path):
    anchor = 5 * 4096 + 4000  # so that the 12 bits wrap at the first beat
    packed = sum((anchor + 768 * (beat + 1) & 0xFFF) << 12 * beat for beat in range(8))
    content = fit_file(
        fit_definition(0, 132, (253, 4, 0x86), (0, 2, 0x84), (9, 4, 0x86), (6, 1, 2)),
        struct.pack("<BIHIB", 0, NOON - FIT_EPOCH, 16_384, anchor, 80),
        fit_definition(1, 132, (6, 8, 2), (10, 12, 13)),
        bytes([1, *range(81, 89)]) + packed.to_bytes(12, "little"),
    )
    assert since_noon(read(tmp_path, content)) == [(0.5 + 0.75 * i, 80 + i) for i in range(9)]


def test_fit_16_bit_times_wrap_and_follow_monitoring_messages_alone(tmp_path):
    later_event = fit_definition(2, 21, (253, 4, 0x86)) + struct.pack(
        "<BI", 2, NOON - FIT_EPOCH + 600
    )
    records = [(60, 61), (50_000, 62), (100_000, 63)]
    assert since_noon(read(tmp_path, fit_monitoring(*records, between=later_event))) == records


def test_a_changed_byte_in_a_fit_file_is_noticed(tmp_path):
    content = bytearray(sample("fit_activity"))
    content[-3] ^= 1
    with pytest.raises(UserError, match="checksum is wrong"):
        read(tmp_path, bytes(content))


@pytest.mark.parametrize("name", ["tcx", "gpx"])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: " \n saved by an app\n" + text + "\n\0\0 done",
        lambda text: text.replace("<", "<x9:").replace("<x9:/", "</x9:").replace("x9:a:", "b:"),
        lambda text: text.replace("\n", "<name>Run & \x07 ride</name>", 1),
        lambda text: text + text,
    ],
)
def test_tracks_are_read_however_wrapped(tmp_path, name, change):
    assert since_noon(read(tmp_path, change(SAMPLES[name][0]))) == BOTH


def test_fitabase_is_month_first_with_many_people(tmp_path):
    text = "Id,Time,Value\n1,6/7/2025 12:00:09 AM,50\n2,6/7/2025 12:00:09 PM,70\n"
    summary = read(tmp_path, text).summary()
    assert summary["persons"] == 2
    assert (summary["first"], summary["last"]) == ("2025-06-07T00:00:09", "2025-06-07T12:00:09")


def test_takeout_is_month_first_whatever_the_name_and_options_say(tmp_path):
    text = SAMPLES["fitbit_takeout"][0].replace("06/14", "06/07")
    readings = read(tmp_path, text, "heart_rate-2025-06-08.json", date_order="dmy")
    assert readings.summary()["first"] == "2025-06-07T12:00:00Z"


def test_fitbit_api_second_layout_and_midnight(tmp_path):
    points = [{"time": "23:59:00", "value": 64}, {"time": "00:00:00", "value": 88}]
    response = {
        "activities-heart-intraday": {"dataset": points},
        "activities-heart": [{"heartRateZones": [], "dateTime": "2025-06-14", "value": "76"}],
    }
    text = json.dumps(response)
    assert since_noon(read(tmp_path, text)) == [(43_140, 64), (43_200, 88)]
    with pytest.raises(UserError, match="--recorded"):
        read(tmp_path, text.replace("2025-06-14", "today"))
    assert read(tmp_path, text.replace("2025-06-14", "today"), recorded="2025-06-14").time[0] > NOON


@pytest.mark.parametrize("date", ["07.06.2025", "07-06-2025", "07/06/2025", "2025-06-07"])
def test_polar_flow_is_day_first_and_crosses_midnight(tmp_path, date):
    text = SAMPLES["polar_flow"][0].replace("14-06-2025,12:00:00", f"{date},23:59:30")
    assert read(tmp_path, text).summary()["last"] == "2025-06-08T00:00:30"


def test_polar_flow_elapsed_time_runs_on_through_a_clock_change(tmp_path):
    text = SAMPLES["polar_flow"][0].replace("14-06-2025,12:00:00", "30-03-2025,01:59:30")
    assert read(tmp_path, text, timezone="Europe/Oslo").summary()["last"] == "2025-03-30T01:00:30Z"


@pytest.mark.parametrize("name", ["samsung", "empatica_e4", "withings", "polar_flow", "fitabase"])
def test_a_title_does_not_hide_a_vendors_table(tmp_path, name):
    readings = read(tmp_path, "My export\n\n" + SAMPLES[name][0])
    assert (readings.formats, since_noon(readings)) == ((name,), BOTH)


def test_fhir_components_series_and_withdrawals(tmp_path):
    code = {"coding": [{"code": "8867-4"}]}
    base = {"resourceType": "Observation", "effectivePeriod": {"start": "2025-06-14T12:00:00Z"}}
    series = {"origin": {"value": 0}, "period": 30_000, "data": "E 70 88"}
    lines = [
        {**base, "component": [{"code": code, "valueQuantity": {"value": 64}}]},
        {**base, "code": code, "valueSampledData": series},
        {**base, "code": code, "valueQuantity": {"value": 1}, "status": "entered-in-error"},
    ]
    readings = read(tmp_path, "\n".join(map(json.dumps, lines)))
    assert since_noon(readings) == [(0, 64), (30, 70), (60, 88)]
    assert sum(readings.skipped.values()) == 2
