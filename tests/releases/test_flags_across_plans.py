"""How often flags err across a hand-over, and what readers are told when they cannot cross it."""

from dataclasses import replace

import pytest
from typer.testing import CliRunner

import hushbeat
from hushbeat.cli import app
from hushbeat_releases import flags
from hushbeat_releases.chain import Chain
from hushbeat_releases.flag_method import flaggable
from support.chains import AT, DAY, HOUR, NEW, OLD, across, make_chain
from support.plans import DAY_ONE, make_lock

COHORTS = [f"c{number}" for number in range(500)]
MANY = {
    "version": 2,
    "cohorts": COHORTS,
    "heart_rate__statistics": ["mean_bpm"],
    "flags": {"least_change": {"mean_bpm": 0}},
}


@pytest.mark.parametrize(("before", "after"), [(1.5, 6.0), (6.0, 1.5)])
def test_false_flags_keep_their_rate_across_other_noise(before, after, tmp_path, monkeypatch):
    """One earlier day and no least change are the worst case. 1% is too rare to count, so the
    threshold is also lowered to z = 2, which 91 of 2,000 blocks should pass. Right standard
    errors fail this less than once in 50,000 seeds, and errors a fifth too small fail it."""
    old = make_lock(**MANY, time__window="3h", device__epsilon_per_period=before)
    new = make_lock(**MANY, time__window="6h", device__epsilon_per_period=after, name="new")

    def blocks_flagged(z):
        monkeypatch.setattr(
            flags,
            "flaggable",
            lambda lock: {one: replace(way, z=z) for one, way in flaggable(lock).items()},
        )
        found = flags.search_chain(chain, cohorts=COHORTS)
        assert found.compared == 2000
        assert all(one.start >= DAY_ONE + DAY for one in found.changes)
        return sum(one.end - one.start for one in found.changes) // (6 * HOUR)

    with Chain.open(make_chain(tmp_path, [(old, 1), (new, 1)])) as chain:
        assert len(flags.search_chain(chain).changes) < 3
        assert 50 < blocks_flagged(2) < 140 < blocks_flagged(2 * 0.8)


def test_a_note_says_when_shorter_windows_keep_flags_from_crossing(tmp_path):
    report = hushbeat.read_flags(across(tmp_path, NEW, {**OLD, "time__window": "6h"}))
    assert report["flags"] == []
    assert "flags begin anew for mean_bpm" in " ".join(report["notes"])
    (tmp_path / "longer").mkdir()
    report = hushbeat.read_flags(across(tmp_path / "longer", {**NEW, "time__window": "6h"}))
    assert report["flags"] and "anew" not in " ".join(report["notes"])


@pytest.mark.slow
def test_a_reader_is_told_of_a_store_that_was_left_out(tmp_path, caplog):
    old, new = across(tmp_path, NEW)

    def notes(store, **span):
        return " ".join(hushbeat.read_flags(store, **span).get("notes", ()))

    assert "return to normal can be flagged" in notes(new)
    assert "Give its successor too" in notes(old)
    assert notes(new, since=AT + 7 * DAY) == notes(old, until=AT) == notes([old, new]) == ""
    assert "Give its successor too" in CliRunner().invoke(app, ["export", old]).stderr

    hushbeat.publish([old, new], f"sqlite:///{tmp_path}/whole.db")
    assert caplog.text == ""
    hushbeat.publish(new, f"sqlite:///{tmp_path}/part.db")
    assert "return to normal can be flagged" in caplog.text
