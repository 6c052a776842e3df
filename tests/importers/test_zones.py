"""`--timezone` across clock changes, checked against the standard library's own conversion."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from hushbeat_core.errors import UserError
from support.reading_files import read


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("step_minutes", [7, 30, 60])
@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Europe/Berlin", "2025-03-29"),
        ("Europe/Berlin", "2025-10-25"),
        ("America/Santiago", "2025-04-05"),
        ("Australia/Lord_Howe", "2025-10-04"),
        ("America/St_Johns", "2025-11-01"),
    ],
)
def test_local_times_return_to_their_instants(tmp_path, zone, day, step_minutes, newest_first):
    start = int(datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp())
    truth = [(t, 50 + t % 97) for t in range(start, start + 2 * 86_400, 60 * step_minutes)]
    rows = [f"{datetime.fromtimestamp(t, ZoneInfo(zone)):%d/%b/%Y %H:%M},{v}\n" for t, v in truth]
    text = "time,bpm\n" + "".join(reversed(rows) if newest_first else rows)
    readings = read(tmp_path, text, timezone=zone)
    assert list(zip(readings.time, readings.bpm, strict=True)) == truth
    assert not readings.notes()


def test_impossible_and_unclear_times_are_reported(tmp_path):
    text = "time,bpm\n2025-03-30 02:30,60\n2025-10-26 02:30,70\n"
    readings = read(tmp_path, text, timezone="europe/berlin")
    assert readings.summary()["first"] == "2025-10-26T00:30:00Z"
    assert readings.skipped == {"the clocks in Europe/Berlin jumped over that time": 1}
    assert "an hour off" in readings.notes()[1]


def test_a_fixed_offset_serves_as_a_zone(tmp_path):
    readings = read(tmp_path, "time,bpm\n2025-06-14 17:30,60\n", timezone="+05:30")
    assert readings.summary()["first"] == "2025-06-14T12:00:00Z"


@pytest.mark.parametrize("name", ["Lisbon", "Europe/Lisbom"])
def test_an_unknown_zone_suggests_the_nearest(tmp_path, name):
    with pytest.raises(UserError, match="such as Europe/Lisbon"):
        read(tmp_path, "", timezone=name)
