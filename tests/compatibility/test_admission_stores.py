"""A gateway's and an issuer's stores of format 1 keep their keys, quotas and spent tokens.

The dumps beside this file are never rewritten. The private key in one was made for this test.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from hushbeat import UserError, load_lock
from hushbeat_privacy.admission.tokens import Blinding, Token
from hushbeat_services.gateway.store import GatewayStore
from support.gateway import Clock, make_report, running_admission

HERE = Path(__file__).parent
SAMPLES = HERE / "admission-stores-1"


def restore(service, folder, then=""):
    with closing(sqlite3.connect(path := folder / f"{service}.db")) as database:
        database.executescript((SAMPLES / f"{service}.sql").read_text("utf-8") + then)
    return path


def test_they_go_on_where_they_stood(tmp_path):
    lock = load_lock(HERE / "format-1" / "plan.lock.json")
    device = json.loads((SAMPLES / "device.json").read_text("utf-8"))
    account, period = device["account"], device["period"]
    blinding, token, report = (
        bytes.fromhex(device[key]) for key in ("blinding", "token", "report")
    )
    restore("gateway", tmp_path)
    restore("issuer", tmp_path)
    with running_admission(tmp_path, lock, clock=Clock(period)) as site:
        assert site.ask(account, lock, period)[0].status_code == 429
        assert site.ask(account, lock, period, Blinding.decode(blinding))[1].encode() == token
        assert site.post(make_report(lock, period), Token.decode(token)).status_code == 401
        assert site.post(report, Token.decode(token)).status_code == 204


def test_a_newer_format_is_refused(tmp_path):
    with pytest.raises(UserError, match="newer format"):
        GatewayStore(restore("gateway", tmp_path, "UPDATE gateway SET format = 2;"))
