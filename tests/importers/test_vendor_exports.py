"""The further layouts that one vendor's export holds, beside its sample in `SAMPLES`."""

import json

import pytest

from hushbeat_core.errors import UserError
from support.reading_files import BOTH, NOON, SAMPLES, read, sample, since_noon, zipped

WORKOUT = {
    "start": "2025-06-14 11:50:00 +0000",
    "avgHeartRate": {"qty": 99},
    "route": [{"timestamp": "2025-06-14 12:00:00 +0000", "latitude": 50}],
    "heartRateData": [{"date": "2025-06-14 12:00:00 +0000", "qty": 64}],
    "heartRateRecovery": [{"date": "2025-06-14 12:01:00 +0000", "Avg": 88}],
}
SESSION = {"startTime": "2025-06-14T13:59:00", "stopTime": "2025-06-14T14:30:00"}
DATED = [{"dateTime": f"2025-06-14T14:0{t // 60}:00.000", "value": bpm} for t, bpm in BOTH]
SERIES = [
    {"type": "SPEED", "intervalMillis": 60_000, "values": [40, 41, 42]},
    {"type": "HEART_RATE", "intervalMillis": 60_000, "values": [float("nan"), 64, 88]},
]
TRACK = "".join(f"tp=s-r;k={NOON}000;v=170;\\ntp=h-r;k={NOON + t}000;v={b};\\n" for t, b in BOTH)
LAYOUTS = {
    "health_auto_export workouts": {"data": {"workouts": [WORKOUT]}},
    "polar_export dated samples": {
        **SESSION,
        "timeZoneOffset": 120,
        "exercises": [{"heartRate": {"avg": 99}, "samples": {"heartRate": DATED}}],
    },
    "polar_export series": {
        "exercises": [{**SESSION, "timezoneOffsetMinutes": 120, "samples": {"samples": SERIES}}]
    },
    "garmin_connect activity": {
        "metricDescriptors": [
            {"metricsIndex": 0, "key": "directHeartRate"},
            {"metricsIndex": 1, "key": "directTimestamp"},
        ],
        "activityDetailMetrics": [{"metrics": [bpm, (NOON + t) * 1000.0]} for t, bpm in BOTH],
    },
    "garmin_connect daily": [
        {"startTimeInSeconds": NOON - 15, "timeOffsetHeartRateSamples": {"15": 64, "75": 88}}
    ],
    "huawei_health track": (
        f'[{{"partTimeMap":{{1.0:400.0}},"attribute":"HW_EXT_TRACK_DETAIL@is{TRACK}"}}]'
    ),
    "open_mhealth intervals": [
        {"heart_rate": {"value": bpm}, "effective_time_frame": {"time_interval": interval}}
        for bpm, end, length, unit in [(64, "12:30", 30, "min"), (88, "13:01", 1, "h")]
        for interval in [
            {"end_date_time": f"2025-06-14T{end}:00Z", "duration": {"value": length, "unit": unit}}
        ]
    ],
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_further_layout(tmp_path, name):
    layout = LAYOUTS[name]
    text = layout if isinstance(layout, str) else json.dumps(layout)
    readings = read(tmp_path, text)
    assert (readings.formats, since_noon(readings)) == ((name.split()[0],), BOTH)
    assert readings.zone_known
    with pytest.raises(UserError, match="cut short"):
        read(tmp_path, text[:-9])


def test_health_auto_exports_heart_rate_may_come_far_down(tmp_path):
    document = json.loads(sample("health_auto_export"))
    document["data"]["metrics"][0]["data"] *= 5000
    assert since_noon(read(tmp_path, json.dumps(document))) == BOTH


def test_one_accounts_export_is_one_person(tmp_path):
    session = json.dumps(LAYOUTS["polar_export series"])
    export = zipped({"247ohr.json": sample("polar_export"), "training-session.json": session})
    assert read(tmp_path, export).persons == ("31",)


def test_mi_fitness_daily_summaries_are_no_readings(tmp_path):
    daily = SAMPLES["mi_fitness"][0].replace("Sid", "Tag").replace("64", "65")
    assert since_noon(read(tmp_path, zipped({"a": daily, "b": sample("mi_fitness")}))) == BOTH
