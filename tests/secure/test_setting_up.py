"""What `init` and `status` say to someone who sets up a secure plan."""

import pytest

import hushbeat
from hushbeat.commands.init import init
from hushbeat.commands.status import status
from support.plans import write_plan
from support.secure import KEYS, LEADER_KEY

SECURE = {"version": 2, "time__window": "6h", "device": {"reports_per_period": 4}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LEADER_KEY.reveal(), "a secret one.* make a new key"),
        (f"# The public key is {LEADER_KEY.public} {LEADER_KEY.reveal()}", "a secret one"),
        (KEYS["leader_key"][:-1], "cut short"),
        ("leader.key", "no public key.* first line"),
    ],
    ids=["secret", "whole file", "cut", "path"],
)
def test_what_stands_in_place_of_a_public_key_is_named(tmp_path, text, message):
    plan = write_plan(tmp_path / "plan.toml", **SECURE, secure={**KEYS, "leader_key": text})
    with pytest.raises(hushbeat.UserError, match=f"secure.leader_key.*{message}") as refusal:
        hushbeat.init(plan, tmp_path / "store.db")
    assert LEADER_KEY.reveal()[16:30] not in str(refusal.value)


def test_a_share_store_is_told_from_a_release_store(tmp_path, capsys):
    plan = write_plan(tmp_path / "plan.toml", **SECURE, secure=KEYS)
    releases, shares = str(tmp_path / "releases.db"), str(tmp_path / "shares.db")
    init(plan, releases)
    status([releases])
    said = capsys.readouterr().out
    assert "also needs one made with --shares" in said
    assert "Holds" not in said
    init(plan, shares, shares=True)
    status([shares])
    said = capsys.readouterr().out
    assert "The share store is ready" in said
    assert "the share lock's, not the plan's" in said
    assert "`hushbeat helper`" in said
    with pytest.raises(hushbeat.UserError, match=r"Give another.* without --shares"):
        hushbeat.init(plan, shares)
