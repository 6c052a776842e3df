"""Small heart-rate files, written for these tests, and a short way to read them."""

import io
import json
import sqlite3
import struct
import zipfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from fitdecode.utils import compute_crc

from hushbeat_device_sim.importers import Readings, ReadOptions, read_readings

FIT_EPOCH = 631_065_600
NOON = int(datetime(2025, 6, 14, 12, tzinfo=UTC).timestamp())


def write(folder: Path, content: str | bytes, name: str = "file") -> Path:
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(folder: Path, content: str | bytes, name: str = "file", **options: str) -> Readings:
    """The name has no extension unless a test needs one: formats go by content."""
    return read_readings([write(folder, content, name)], ReadOptions(**options))


def since_noon(readings: Readings) -> list[tuple[float, float]]:
    """Each reading's seconds from `NOON`, and its bpm."""
    return list(zip((readings.time - NOON).round(3).tolist(), readings.bpm.tolist(), strict=True))


def zipped(members: dict[str, str | bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def workbook(**sheets: list[list[object]]) -> bytes:
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def parquet(table: pa.Table, **options: object) -> bytes:
    content = io.BytesIO()
    pq.write_table(table, content, **options)
    return content.getvalue()


def avro_record(name: str, /, **fields: object) -> dict:
    fields = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


def avro(schema: dict, records: list[dict], **options: object) -> bytes:
    content = io.BytesIO()
    fastavro.writer(content, schema, records, sync_marker=bytes(range(16)), **options)
    return content.getvalue()


def database(**tables: list[list[object]]) -> bytes:
    """An SQLite file. Each table is its header and then its rows."""
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("PRAGMA page_size = 512")
        for name, (header, *rows) in tables.items():
            columns = ", ".join(f"[{column}]" for column in header)
            connection.execute(f"CREATE TABLE [{name}] ({columns})")
            marks = ", ".join("?" * len(header))
            connection.executemany(f"INSERT INTO [{name}] VALUES ({marks})", rows)
        connection.commit()
        return connection.serialize()


def apple_record(start: str, value: object, kind: str = "HeartRate", source: str = "Wrist") -> str:
    return (
        f' <Record type="HKQuantityTypeIdentifier{kind}" sourceName="{source}" unit="count/min" '
        f'startDate="{start}" endDate="{start}" value="{value}"/>\n'
    )


def apple(*records: str, prolog: str = "") -> str:
    return f'<?xml version="1.0"?>\n{prolog}<HealthData>\n{"".join(records)}</HealthData>\n'


def fit_definition(local: int, message: int, *fields: tuple[int, int, int]) -> bytes:
    """A field is its number, its size and its base type."""
    header = struct.pack("<BxBHB", 0x40 | local, 0, message, len(fields))
    return header + b"".join(map(bytes, fields))


def fit_file(*messages: bytes) -> bytes:
    body = b"".join(messages)
    content = struct.pack("<BBHI4s", 12, 16, 2100, len(body), b".FIT") + body
    return content + struct.pack("<H", compute_crc(content))


def fit_activity(*records: tuple[int, int], then: bytes = b"") -> bytes:
    """Records of seconds since `NOON` and bpm."""
    return fit_file(
        fit_definition(0, 20, (253, 4, 0x86), (3, 1, 2)),
        *(struct.pack("<BIB", 0, NOON - FIT_EPOCH + second, bpm) for second, bpm in records),
        then,
    )


def fit_monitoring(*records: tuple[int, int], between: bytes = b"") -> bytes:
    start = NOON - FIT_EPOCH
    return fit_file(
        fit_definition(0, 55, (253, 4, 0x86)),
        struct.pack("<BI", 0, start),
        between,
        fit_definition(1, 55, (26, 2, 0x84), (27, 1, 2)),
        *(struct.pack("<BHB", 1, (start + second) & 0xFFFF, bpm) for second, bpm in records),
    )


APPLE = apple(
    apple_record("2025-06-14 14:00:00 +0200", 64), apple_record("2025-06-14 14:01:00 +0200", 88)
)

# Every sample holds 64 bpm at NOON and 88 bpm a minute later. The flag: is the zone known?
SAMPLES: dict[str, tuple[str | bytes, bool]] = {
    "apple_health": (APPLE, True),
    "empatica_e4": (f"{NOON}.000000\n0.5\n64.00\n" + "0.00\n" * 29 + "88.00\n", True),
    "fhir": (
        '{"resourceType": "Bundle", "entry": ['
        + ",".join(
            '{"resource": {"resourceType": "Observation", "subject": {"reference": "Patient/7"},'
            f'"code": {{"coding": [{{"code": "{code}"}}]}}, "valueQuantity": {{"value": {value}}},'
            f'"effectiveDateTime": "2025-06-14T12:0{minute}:00Z"}}}}'
            for code, minute, value in [("8867-4", 0, 64), ("9279-1", 0, 16), ("8867-4", 1, 88)]
        )
        + "]}",
        True,
    ),
    "fit_activity": (fit_activity((0, 64), (60, 88)), True),
    "fit_monitoring": (fit_monitoring((0, 64), (60, 88)), True),
    "fitabase": ("Id,Time,Value\n9,6/14/2025 12:00:00 PM,64\n9,6/14/2025 12:01:00 PM,88\n", False),
    "fitbit_api": (
        '\ufeff{"activities-heart": [{"dateTime": "2025-06-14", "value": {"heartRateZones": []}}],'
        '"activities-heart-intraday": {"dataset": [{"time": "12:00:00", "value": 64},'
        '{"time": "12:01:00", "value": 88}]}}',
        False,
    ),
    "fitbit_takeout": (
        '[{"dateTime": "06/14/25 12:00:00", "value": {"bpm": 64, "confidence": 3}},'
        '{"dateTime": "06/14/25 12:01:00", "value": {"bpm": 88, "confidence": 1}}]',
        True,
    ),
    "garmin_connect": (
        json.dumps(
            {
                "userProfilePK": 77,
                "restingHeartRate": 51,
                "heartRateValues": [[64, NOON * 1000], [88, (NOON + 60) * 1000]],
                "heartRateValueDescriptors": [
                    {"key": "heartrate", "index": 0},
                    {"key": "timestamp", "index": 1},
                ],
            }
        ),
        True,
    ),
    "garmin_labfront": (
        "Header Length,4\nPowered by Labfront\nprojectId,participantId\np1,kim\n\n"
        "timezoneOffsetInMs,unixTimestampInMs,beatsPerMinute\n"
        f"0,{NOON}000,64\n0,{NOON + 60}000,88\n",
        True,
    ),
    "google_fit": (
        '{"Data Points": ['
        + ",".join(
            f'{{"fitValue": [{{"value": {{"fpVal": {bpm}}}}}], "startTimeNanos": {time}000000000,'
            '"dataTypeName": "com.google.heart_rate.bpm"}'
            for time, bpm in [(NOON, 64), (NOON + 60, 88)]
        )
        + "]}",
        True,
    ),
    "gpx": (
        '<gpx xmlns:a="urn:a"><metadata><time>2031-01-01T00:00:00Z</time></metadata><trk><trkseg>\n'
        "<trkpt><time>2025-06-14T12:00:00Z</time><extensions><a:hr>64</a:hr></extensions></trkpt>\n"
        "<trkpt><extensions><heartrate>88</heartrate></extensions><time>2025-06-14T12:01:00Z</time>"
        "</trkpt></trkseg></trk></gpx>",
        True,
    ),
    "health_auto_export": (
        '{"data": {"metrics": [{"data": [{"qty": 51, "date": "2025-06-14 14:00:00 +0200"}], '
        '"name": "resting_heart_rate"}, {"data": ['
        '{"Max": 70, "Avg": 64, "Min": 60, "date": "2025-06-14 14:00:00 +0200"}, '
        '{"Max": 95, "Avg": 88, "Min": 80, "date": "2025-06-14 14:01:00 +0200"}], '
        '"units": "count/min", "name": "heart_rate"}]}}',
        True,
    ),
    "huawei_health": (
        json.dumps(
            [
                {"samplePoints": [{"key": key, "startTime": time * 1000, "value": value}]}
                for key, time, value in [
                    ("DATA_POINT_DYNAMIC_HEARTRATE", NOON, "64.0"),
                    ("DATA_POINT_REST_HEARTRATE", NOON, "51.0"),
                    ("DYNAMIC_HEART_RATE", NOON + 60, '{"bpm":88}'),
                ]
            ]
        ),
        True,
    ),
    "mi_fit": (
        f"date,lastSyncTime,heartRate,timestamp\n{NOON},64\n"
        f"2025-06-14,{NOON + 900},88,{NOON + 60}\n",
        True,
    ),
    "mi_fitness": (
        "Uid,Sid,Key,Time,Value,UpdateTime\n"
        + "".join(
            f'5,watch,{key},{time},"{{""time"":{time},""bpm"":{bpm}}}",{NOON + 900}\n'
            for key, time, bpm in [
                ("heart_rate", NOON, 64),
                ("resting_heart_rate", NOON, 51),
                ("single_heart_rate", NOON + 60, 88),
            ]
        ),
        True,
    ),
    "open_mhealth": (
        '{"header": {"user_id": "kim"}, "body": {"heart_rate": {"value": 64},'
        '"effective_time_frame": {"date_time": "2025-06-14T05:00:00-07:00"}}}\n'
        '{"header": {"user_id": "kim"}, "body": {"heart_rate": {"value": 88},'
        '"effective_time_frame": {"time_interval": {"start_date_time": "2025-06-14T12:01:00Z"}}}}',
        True,
    ),
    "polar_accesslink": (
        '{"date": "2025-06-14", "heart_rate_samples": [{"heart_rate": 64, "sample_time": '
        '"12:00:00"}, {"heart_rate": 88, "sample_time": "12:01:00"}]}',
        False,
    ),
    "polar_export": (
        '{"deviceDays": [{"userId": 31, "date": "2025-06-14", "samples": [{"heartRate": 64, '
        '"secondsFromDayStart": 43200}, {"heartRate": 88, "secondsFromDayStart": 43260}]}]}',
        False,
    ),
    "polar_flow": (
        "Name,Sport,Date,Start time,Average heart rate (bpm)\nKim,ROWING,14-06-2025,12:00:00,76\n"
        "Sample rate,Time,HR (bpm),Cadence\n1,00:00:00,64,\n,00:00:30,,\n,00:01:00,88,\n",
        False,
    ),
    "population": ("person,time,bpm\nk,2025-06-14T12:00:00,64\nk,2025-06-14T12:01:00,88\n", False),
    "samsung": (
        "com.samsung.shealth.tracker.heart_rate,7,3\n"
        "com.samsung.health.heart_rate.start_time,com.samsung.health.heart_rate.time_offset,"
        "com.samsung.health.heart_rate.heart_rate\n"
        "2025-06-14 12:01:00.000,UTC+0900,88.0,\n2025-06-14 12:00:00.000,UTC+0900,64.0,\n",
        True,
    ),
    "table": (workbook(Log=[["Unix time", "Pulse"], [NOON, 64], [NOON + 60, 88]]), True),
    "tcx": (
        '<?xml version="1.0"?><TrainingCenterDatabase><Lap><AverageHeartRateBpm><Value>76</Value>'
        "</AverageHeartRateBpm><Track>\n<Trackpoint><Time>2025-06-14T12:00:00Z</Time><HeartRateBpm>"
        "\n <Value>64</Value>\n</HeartRateBpm></Trackpoint>\n<Trackpoint><Time>2025-06-14T12:01:00Z"
        "</Time><HeartRateBpm><Value>88</Value></HeartRateBpm></Trackpoint></Track></Lap>"
        "</TrainingCenterDatabase>",
        True,
    ),
    "withings": ('start,duration,value\n2025-06-14T14:00:00+02:00,"[60,5]","[64,88]"\n', True),
}
_RECORDS = [{"time": NOON, "bpm": 64}, {"time": NOON + 60, "bpm": 88}]
# The same two readings as an ordinary table, in each container.
CONTAINERS = {
    "avro": avro(avro_record("R", time="long", bpm="int"), _RECORDS, codec="deflate"),
    "json": json.dumps({"data": _RECORDS}).encode(),
    "parquet": parquet(pa.Table.from_pylist(_RECORDS)),
    "sqlite": database(samples=[["time", "bpm"], [NOON, 64], [NOON + 60, 88]]),
}
BOTH = [(0, 64), (60, 88)]


def sample(name: str) -> bytes:
    content = SAMPLES[name][0]
    return content.encode() if isinstance(content, str) else content
