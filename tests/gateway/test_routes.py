"""The announcement, the locks and Oblivious HTTP."""

import os
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from hushbeat import Lock
from hushbeat_core.times import DAY
from hushbeat_privacy.admission import bhttp, ohttp, tokens
from hushbeat_privacy.admission.keys import GatewayKey
from hushbeat_schemas.key_files import create_gateway_key
from hushbeat_schemas.v2.announcement import Announcement
from support.gateway import ISSUER_NAME, Clock, make_report, reports_in, running_admission
from support.plans import DAY_ONE, make_lock
from support.secure import KEYS

OLD = make_lock(name="old")
NEW = make_lock(name="new", version=2, secure=KEYS, device={})
NOW, HAND_OVER = DAY_ONE + 700, DAY_ONE + 2 * DAY


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    with running_admission(folder, OLD, NEW, clock=Clock(NOW), hand_overs=[HAND_OVER]) as site:
        yield site


def get(site, path, url=None):
    return site.http.get(f"{url or site.gateway_url}{path}")


def post_sealed(site, body, kind=ohttp.REQUEST_TYPE, path="ohttp"):
    return site.http.post(f"{site.gateway_url}{path}", content=body, headers={"content-type": kind})


def test_the_announcement_holds_the_change_of_plan_and_the_issuers_keys(site):
    announcement = Announcement.verify(get(site, "announcement").content, [site.key.public])
    assert (announcement.issuer, announcement.issued_at) == (ISSUER_NAME, DAY_ONE + 600)
    assert [(plan.since, plan.until) for plan in announcement.plans] == [
        (None, HAND_OVER),
        (HAND_OVER, None),
    ]
    for plan, lock in zip(announcement.plans, (OLD, NEW), strict=True):
        assert Lock(get(site, f"locks/{plan.fingerprint}").content).digest.hex() == plan.digest
        keys = site.token_keys(lock)
        assert plan.token_keys == {
            period: tokens.to_base64(keys[period].encode())
            for period in (DAY_ONE, DAY_ONE + DAY, DAY_ONE + 2 * DAY)
        }
    assert get(site, f"locks/{'0' * 16}").status_code == 404


def test_every_replica_gives_every_device_the_same_announcement(site, tmp_path):
    url, store = site.gateway_url, tmp_path / "other.db"
    with site.gateway(Clock(NOW + 400), hand_overs=[HAND_OVER], store=store) as replica:
        site.gateway_url = url
        assert get(site, "announcement", replica.url).content == get(site, "announcement").content


def test_both_keys_work_while_they_change(site, tmp_path):
    url, new = site.gateway_url, create_gateway_key(tmp_path / "new.key")
    with site.gateway(Clock(NOW), keys=[tmp_path / "new.key", site.key_file]) as replica:
        signed = site.obliviously("GET", "/announcement")[0].content
        site.gateway_url = url
        listed = get(site, ".well-known/ohttp-gateway", replica.url)
    assert Announcement.verify(signed, [new.public]) == Announcement.verify(
        signed, [site.key.public]
    )
    assert listed.headers["content-type"] == ohttp.KEYS_TYPE
    assert listed.content == ohttp.encode_keys([new.public.ohttp, site.key.public.ohttp])


@pytest.mark.parametrize("route", [0, 1], ids=["local", "secure"])
def test_a_relay_cannot_tell_an_oblivious_reports_answer_by_its_size(site, route):
    lock = site.locks[route]
    report = make_report(lock, NOW)
    token = site.token("kim", report)
    tries = [(report, token), (make_report(lock, NOW), token), (b"", token), (report, None)]
    tries.append((make_report(lock, NOW + DAY * 9), token))
    answers = [site.obliviously("POST", "/reports", *one) for one in tries]
    assert [inner.status for inner, _ in answers] == [204, 401, 422, 401, 503]
    assert len({size for _, size in answers}) == 1
    assert reports_in(site.logs[route], lock) == [report]


def test_only_devices_routes_are_served_inside(site):
    inner, _ = site.obliviously("GET", f"/locks/{OLD.fingerprint}")
    assert Lock(inner.content).digest == OLD.digest
    asked = [("GET", "/healthz"), ("POST", "/ohttp"), ("GET", "/reports"), ("PUT", "/announcement")]
    assert [site.obliviously(*one)[0].status for one in asked] == [404, 404, 405, 405]


def test_what_does_not_open_is_refused_in_the_clear_and_what_opens_is_answered_sealed(site):
    plain = bhttp.Request("GET", "/announcement").encode()
    sealed, _ = ohttp.seal_request(site.key.public.ohttp, plain)
    stranger, _ = ohttp.seal_request(GatewayKey.generate().public.ohttp, plain)
    low_order_point = sealed[:7] + bytes(32) + sealed[39:]
    for body in (b"", sealed[:20], sealed[:-1], stranger, low_order_point, os.urandom(500)):
        assert post_sealed(site, body).status_code == 400
    other_number = bytes([sealed[0] ^ 1]) + sealed[1:]
    assert post_sealed(site, other_number).json()["type"] == ohttp.KEY_PROBLEM
    assert post_sealed(site, sealed, "text/plain").status_code == 415
    assert post_sealed(site, sealed + bytes(20_000)).status_code == 413
    assert post_sealed(site, sealed, path=".well-known/ohttp-gateway").status_code == 200

    garbled, exchange = ohttp.seal_request(site.key.public.ohttp, b"\xff\xff")
    inner = exchange.open_response(post_sealed(site, garbled).content)
    assert bhttp.Response.decode(inner).status == 400


def test_only_a_relays_connection_is_kept(site):
    sealed, _ = ohttp.seal_request(site.key.public.ohttp, bhttp.Request("GET", "/").encode())
    connection = HTTPConnection(urlsplit(site.gateway_url).netloc, timeout=60)

    def is_kept(*request):
        connection.request(*request, headers={"content-type": ohttp.REQUEST_TYPE})
        with connection.getresponse() as response:
            return response.read() is not None and not response.will_close

    assert is_kept("POST", "/ohttp", sealed)
    first = connection.sock
    assert is_kept("POST", "/ohttp", sealed) and connection.sock is first
    assert not is_kept("POST", "/reports", make_report(OLD, NOW))
    assert not is_kept("GET", "/announcement")
