"""A sender's file of format 1 keeps its tokens, its unanswered requests and its next plan.

The dumps beside this file are never rewritten. They are of an app that had lost two answers: the
gateway's to a report, and the issuer's to a request for a token of the next plan.
"""

import json
import sqlite3
from contextlib import closing

import pytest

from hushbeat import Device, Sender, UserError, load_lock
from hushbeat_device.sending.state import STATE_FORMAT
from support.sending import PERIOD, TICK, Forwarder


@pytest.fixture
def folder(restored):
    return restored("sender-1")


def open_device(folder):
    return Device(load_lock(folder / "plan.lock.json"), "a", folder / "ledger.db")


def test_it_goes_on_where_it_stood(folder):
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    device, now = open_device(folder), expected["now"]
    with Forwarder() as servers:
        servers.meddle = lambda *_: (503, b"")
        sender = Sender(
            device,
            servers.url,
            gateway_key=expected["gateway_key"],
            issuer=servers.url,
            jwt=lambda: "account",
            tick=TICK,
            timeout=90,
            state_file=folder / "sender.db",
        )
        while now < expected["hand_over"] + PERIOD / 2:
            now = sender.step(now)
    seen = {(one.path, one.body.hex(), one.headers.get("authorization")) for one in servers.seen}
    tokens = {token for _, body, token in seen if body == expected["report"]}
    requests = {body for path, body, _ in seen if path == expected["token_path"]}
    assert (tokens, requests) == ({expected["token"]}, {expected["token_request"]})
    assert device.lock.digest.hex() == expected["next_lock"]


def test_a_newer_format_is_refused_and_left_alone(folder):
    with closing(sqlite3.connect(path := folder / "sender.db")) as database:
        database.execute(f"PRAGMA user_version = {STATE_FORMAT + 1}")
    before = path.read_bytes()
    with pytest.raises(UserError, match="newer format"):
        Sender(open_device(folder), "https://gateway.example", state_file=path)
    assert path.read_bytes() == before
