"""Other people's clients of Privacy Pass and Oblivious HTTP, against the real services."""

import subprocess
import time
from contextlib import closing

import pytest

import hushbeat
from hushbeat_privacy.admission import ohttp
from hushbeat_schemas.files import load_lock
from hushbeat_schemas.v2.announcement import Announcement
from hushbeat_transport.address import open_log
from hushbeat_transport.log import Cursor
from support.gateway import make_report, running_admission
from support.peers import ohttp_client, privacy_pass_client
from support.plans import EXACT, make_lock, write_plan

pytestmark = pytest.mark.service


def send_with_privacy_pass(site, account, report):
    arguments = [site.gateway_url, site.issuer_url, site.jwt(account), report.hex()]
    return subprocess.run([*privacy_pass_client(), *arguments], capture_output=True, text=True)


def ask_with_ohttp(site, framing, method, path, content=b"", *headers):
    """The inner status and content. The crate takes its key from the gateway's own list."""
    keys = site.http.get(f"{site.gateway_url}.well-known/ohttp-gateway").content
    command = [*ohttp_client(), keys.hex(), framing, method, path, content.hex(), *headers]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as client:
        outer = site.http.post(
            f"{site.gateway_url}ohttp",
            content=bytes.fromhex(client.stdout.readline()),
            headers={"content-type": ohttp.REQUEST_TYPE},
        )
        printed, _ = client.communicate(outer.raise_for_status().content.hex() + "\n")
    assert client.returncode == 0
    status, _, content = printed.partition(" ")
    return int(status), bytes.fromhex(content)


def test_privacypass_ts_gets_one_token_and_the_gateway_accepts_it(tmp_path):
    lock, now = make_lock(), time.time()
    report = make_report(lock, now)
    with running_admission(tmp_path, lock, clock=lambda: now) as site:
        first = send_with_privacy_pass(site, "kim", report)
        assert first.stdout.split() == ["401", "204", "204"], first.stderr
        second = send_with_privacy_pass(site, "kim", make_report(lock, now))
        assert second.returncode and "code:429" in second.stderr
    with closing(open_log(site.logs[0]).reader(Cursor(0))) as reader:
        assert {value for some in reader.read(1000, 10) for value in some.values} == {report}


def test_the_ohttp_crate_delivers_reports_that_the_job_counts(tmp_path):
    ohttp_client()  # a first build would outlast the grace
    plan = write_plan(
        tmp_path / "plan.toml",
        cohorts=["all"],
        time={"window": "5s", "period": "1m", "grace": "10s", "revisions": []},
        **EXACT,
    )
    hushbeat.init(plan, store := tmp_path / "store.db")
    lock = load_lock(plan)
    with running_admission(tmp_path, lock) as site:
        status, signed = ask_with_ohttp(site, "known", "GET", "/announcement")
        assert status == 200
        assert Announcement.verify(signed, [site.key.public]).plan(lock.fingerprint)
        now = int(time.time())
        for framing in ("known", "indeterminate"):
            report = make_report(lock, now)
            post = (site, framing, "POST", "/reports", report)
            assert ask_with_ohttp(*post)[0] == 401
            token = site.token(f"account {framing}", report).header()
            assert ask_with_ohttp(*post, f"authorization:{token}") == (204, b"")
    hushbeat.run(plan, log=site.logs[0], store=store, until=now // 5 * 5 + 5 + 10)
    rows = hushbeat.read_releases(store, statistic="reports", cohort="").to_pylist()
    assert round(sum(row["value"] or 0 for row in rows)) == 2
