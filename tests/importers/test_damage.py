"""Whatever is done to a file, a reader gives sound readings or one clear error."""

import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushbeat_core.errors import UserError
from support.reading_files import (
    APPLE,
    CONTAINERS,
    SAMPLES,
    read,
    sample,
    zipped,
)

pytestmark = pytest.mark.slow

FILES = {name: sample(name) for name in SAMPLES} | CONTAINERS
FILES |= {"zip": zipped({"a.xml": APPLE}), "gzip": gzip.compress(APPLE.encode(), mtime=0)}
# A delimited table that is cut between two rows is a shorter table; these cannot hide a cut.
CLOSED = [name for name, content in FILES.items() if not content.endswith(b"\n")]
CLOSED = [name for name in {*CLOSED, "apple_health"} if name != "open_mhealth"]
JSON = ["fhir", "fitbit_api", "fitbit_takeout", "google_fit", "open_mhealth", "polar_accesslink"]
JSON += ["garmin_connect", "health_auto_export", "huawei_health", "json", "polar_export"]

PIECES = [b"", b"\0", b"\n", b'"', b",", b"<", b"[", b"-", b":", b".", b"9" * 30, b"1e999", b"\xff"]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 9999), st.integers(0, 12), st.sampled_from(PIECES) | st.binary(max_size=4)
    ),
    min_size=1,
    max_size=4,
)
ODD_VALUES = [None, True, -1, 1e300, "", "x", [], [[]], {}, {"value": []}]


def assert_sound_or_refused(folder, content, **options):
    try:
        readings = read(folder, content, **options)
    except UserError as error:
        assert str(error).startswith(str(folder)) and str(error).isprintable()
    else:
        assert ((readings.bpm > 0) & (readings.bpm <= 300)).all()
        assert np.isfinite(readings.time).all()
        assert readings.summary()["readings"] == len(readings.person) > 0


@pytest.mark.parametrize("name", FILES)
def test_damaged_bytes(tmp_path, name):
    @settings(max_examples=20, derandomize=True, deadline=None, database=None)
    @given(EDITS, st.sampled_from([{}, {"timezone": "+01:00", "recorded": "2025-06-14"}]))
    def check(edits, options):
        content = bytearray(FILES[name])
        for place, removed, added in edits:
            place %= len(content) + 1
            content[place : place + removed] = added
        assert_sound_or_refused(tmp_path, bytes(content), **options)

    check()


@pytest.mark.parametrize("name", sorted(CLOSED))
def test_a_cut_anywhere_is_an_error(tmp_path, name):
    content = FILES[name].rstrip(b"\n")
    for length in range(len(content) - 1, 0, -max(1, len(content) // 40)):
        with pytest.raises(UserError, match="cut short" if length > 20 else None):
            read(tmp_path, content[:length])


def with_one_odd_value(value):
    yield from ODD_VALUES
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from ({**value, key: odd} for odd in with_one_odd_value(inner))
    elif isinstance(value, list) and value:
        yield from ([odd, *value[1:]] for odd in with_one_odd_value(value[0]))


@pytest.mark.parametrize("name", JSON)
def test_json_of_the_wrong_shape(tmp_path, name):
    document = json.loads(FILES[name].splitlines()[0])
    for odd in with_one_odd_value(document):
        assert_sound_or_refused(tmp_path, json.dumps(odd))
