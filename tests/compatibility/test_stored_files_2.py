"""Files of version 2 keep working. Their folders are never rewritten."""

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

import hushbeat
from hushbeat_privacy.secure.keys import SecretKey
from support import commands
from support.secure import running_helper


def write_key(folder, side):
    """The stored plan's keys are spelt from these words, so no secret is kept with it."""
    seeds = (f"{side} {use}".encode().ljust(32) for use in ("seals", "agrees"))
    path = folder / f"{side}.key"
    path.touch(0o600)
    path.write_text(SecretKey(*map(X25519PrivateKey.from_private_bytes, seeds)).reveal())
    return path


def counts(store):
    rows = hushbeat.read_releases(store).to_pylist()
    fleet = [row for row in rows if not row["cohort"]]
    return [row["value"] for row in fleet if row["statistic"].endswith("reports")]


@pytest.mark.parametrize(("name", "options"), [("daily", ("--by", "region")), ("secure", ())])
@pytest.mark.slow
def test_a_store_gives_the_same_rows(restored, name, options):
    folder = restored(f"format-2/{name}")
    export = commands.hushbeat("export", "store.db", *options, cwd=folder)
    assert export.stdout == (folder / "export.csv").read_text("utf-8")


@pytest.mark.slow
def test_the_job_goes_on_with_the_plan_lock_log_and_store(restored):
    folder = restored("format-2/daily")
    before = counts(folder / "store.db")
    hushbeat.run(folder / "plan.toml", log=folder / "log", store=folder / "store.db")
    after = counts(folder / "store.db")
    assert after[: len(before)] == before
    assert sum(after) == pytest.approx(600, abs=100)  # over ten deviations of the noise


def test_a_device_keeps_its_spending_its_unsent_report_and_its_baseline(restored):
    folder = restored("format-2/daily")
    lock = hushbeat.load_lock(folder / "plan.toml")
    device = hushbeat.Device(lock, "north/old", folder / "ledger.db", zone="Europe/Berlin")
    (unsent,) = device.reports("2026-03-02T02:00Z")
    assert unsent.hex() == (folder / "unsent.hex").read_text().strip()
    assert device.epsilon_spent == 16
    assert "[70.0,1]" in (folder / "ledger.db-daily").read_text()


@pytest.mark.slow
def test_both_aggregators_go_on_with_their_keys_logs_and_stores(restored):
    folder = restored("format-2/secure")
    plan, store = folder / "plan.toml", folder / "store.db"
    own = ["--key", write_key(folder, "helper"), "--share-log", folder / "helper-log"]
    own += ["--share-store", folder / "helper.db", "--port", 0, "--replay"]
    assert counts(store) == [5]
    with running_helper("helper", plan, *own) as (_, url):
        shares = folder / "leader-log", folder / "leader.db"
        leader = hushbeat.Leader(write_key(folder, "leader"), url, *shares)
        hushbeat.run(plan, log=folder / "log", store=store, leader=leader)
    assert counts(store) == [5, 5]
