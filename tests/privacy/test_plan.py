import json
import re
from pathlib import Path

import pytest

from hushbeat import Lock, UserError, load_plan
from hushbeat_schemas.v1 import lock as lock_v1
from support.plans import make_lock, make_plan, write_plan

EXAMPLE = Path(__file__).parents[2] / "examples/plans/city-pulse.toml"


def test_the_example_loads_with_its_defaults():
    plan = load_plan(EXAMPLE)
    assert (plan.time.windows, plan.time.delays) == (96, (120, 6 * 3600, 48 * 3600))
    assert (plan.device.mechanism, plan.expected_share_worn) == ("optimal", 0.65)
    assert plan.heart_rate.wanted == {"mean_bpm", "zones"}
    assert plan.warnings() == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_plans_from_windows_editors_load(tmp_path, encoding):
    text = EXAMPLE.read_text().replace("18-39", "Zürich").replace("\n", "\r\n")
    (tmp_path / "plan.toml").write_bytes(text.encode(encoding))
    assert load_plan(tmp_path / "plan.toml").cohorts == ("Zürich", "40-64", "65+")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"heart_rate__range_bpm": [40]}, "`heart_rate.range_bpm` needs two values"),
        ({"time__windw": "5m"}, "unknown key `time.windw`. Did you mean `time.window`?"),
        ({"release__epsilon": 1}, "Did you mean `release.epsilon_per_period`?"),
        ({"statistics": ["zones"]}, "Did you mean `heart_rate.statistics`?"),
        ({"time__window": 15}, "with its unit"),
        ({"time__window": "quarter"}, "is not a duration"),
        ({"time__window": "7m"}, "whole number of windows"),
        ({"time__window": "1s", "time__period": "2d"}, "at most 86,400 windows"),
        ({"time__revisions": ["6h", "1h"]}, "`revisions` must rise"),
        ({"cohorts": ["a", "a"]}, "listed twice"),
        ({"cohorts": [""]}, "1 to 100 characters"),
        ({"cohorts": ["a\nb"]}, "control characters"),
        ({"version": 3}, "`version` is 3, and this Hushbeat reads up to 2"),
        ({"device__epsilon_per_period": 10_001}, "It must be at most 10,000"),
        ({"device__epsilon_per_period": True}, "`device.epsilon_per_period` cannot be true"),
        ({"release__delta": 0}, "`release.delta` cannot be 0"),
        ({"release__mechanism": "oak"}, "'binary-tree'"),
        ({"release__lifetime_epsilon": 0.5}, "does not cover one period"),
        ({"device__reports_per_period": 97}, "exceeds the 96 windows"),
        ({"heart_rate__range_bpm": [200, 40]}, "must rise"),
        ({"heart_rate__zone_edges_bpm": [30]}, "strictly inside"),
        ({"heart_rate__statistics": ["zones"]}, "needs `zone_edges_bpm`"),
    ],
)
def test_a_bad_plan_is_explained(tmp_path, changes, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load_plan(write_plan(tmp_path / "plan.toml", **changes))


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"version = = 1", "line 1"), (b"", "is missing"), (b"#" * 2_000_000, "larger than 1 MB")],
    ids=["syntax", "empty", "huge"],
)
def test_a_file_that_is_no_plan_is_explained(tmp_path, content, message):
    (tmp_path / "plan.toml").write_bytes(content)
    with pytest.raises(UserError, match=message):
        load_plan(tmp_path / "plan.toml")


def test_a_weak_epsilon_gets_a_warning():
    assert make_plan(device__epsilon_per_period=10).warnings() == []
    (warning,) = make_plan(release__epsilon_per_period=10.5).warnings()
    assert "release.epsilon_per_period = 10.5 is above 10" in warning


def test_the_fingerprint_covers_what_was_derived():
    lock = make_lock()
    assert Lock(lock.text).fingerprint == lock.fingerprint != make_lock(name="other").fingerprint
    document = json.loads(lock.text)
    document["noise_scales"][0][0] /= 2
    with pytest.raises(UserError, match="fingerprint does not match"):
        Lock(json.dumps(document))


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"fingerprint": "00"}', b"\xff\xfe\x00"])
def test_a_damaged_lock_is_explained(text):
    with pytest.raises(UserError, match="damaged"):
        Lock(text)


def test_a_newer_lock_asks_for_an_upgrade():
    with pytest.raises(UserError, match="Upgrade"):
        Lock(json.dumps({**json.loads(make_lock().text), "format": 3}))


def test_a_lock_with_too_little_noise_is_refused_whatever_its_fingerprint():
    document = json.loads(make_lock().text)
    del document["format"], document["fingerprint"]
    document["noise_scales"][0][0] *= 0.999999
    with pytest.raises(UserError, match="too slight"):
        Lock.of(lock_v1.read(document)).check_release()
