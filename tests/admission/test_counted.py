"""From a reading to the job's count, in real time: sender, issuer, relay, gateway, log and job."""

import time
from contextlib import ExitStack

import pytest

import hushbeat
from hushbeat_core.times import format_time
from hushbeat_device import Device, Sender
from hushbeat_pipelines import metrics
from support.gateway import running_admission
from support.processes import wait_for
from support.secure import SecureTrial
from support.sending import Forwarder
from support.trials import Trial

pytestmark = pytest.mark.slow

GRACE = 10
PLAN = {
    "time__window": "1s",
    "time__period": "10s",
    "time__grace": f"{GRACE}s",
    "heart_rate__range_bpm": [70, 80],
    "device__reports_per_period": 5,
}


@pytest.mark.parametrize("trust", ["local", "secure"])
def test_the_job_counts_what_the_sender_delivered(tmp_path, trust):
    caps = {"max_epsilon_per_day": 1e6, "max_release_epsilon_per_day": 1e6}
    if trust == "secure":
        trial = SecureTrial(tmp_path, {**PLAN, "version": 2})
        keys = trial.lock.plan.secure
        caps["aggregators"] = keys.leader_key, keys.helper_key
    else:
        trial = Trial(tmp_path, plan=PLAN)
    began = int(time.time())
    with ExitStack() as stack:
        with (
            running_admission(tmp_path / "site", trial.lock, logs=[trial.log]) as site,
            Forwarder(site.gateway_url) as relay,
        ):
            device = Device(trial.lock, "a", tmp_path / "ledger", **caps)
            sender = Sender(
                device,
                ohttp_relay=f"{relay.url}ohttp",
                gateway_key=site.public_key,
                issuer=site.issuer_url,
                jwt=lambda: site.jwt("kim"),
                tick=1,
                timeout=90,
            )
            with sender:
                wait_for(lambda: device.record(time.time(), 75) and sender.delivered, "a report")
        until = int(time.time()) + GRACE
        time.sleep(GRACE)  # one pass of the job is cheaper than one for each window
        if trust == "secure":
            stack.enter_context(trial.helper("--since", format_time(began), replay=False))
        before = metrics.outcomes()
        hushbeat.run(
            trial.plan,
            log=trial.log,
            store=trial.store,
            since=began,
            until=until,
            leader=trial.leader if trust == "secure" else None,
        )
    assert metrics.outcomes()["counted"] - before["counted"] == sender.delivered
