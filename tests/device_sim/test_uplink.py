"""`simulate` through a real issuer and gateway. tests/deploy/ adds TLS, a relay and the job."""

import json
import time
from contextlib import closing

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

import hushbeat
from hushbeat.broker import free_port
from hushbeat_device_sim.accounts import NAME
from hushbeat_schemas.reports import ReportCodec
from hushbeat_transport.address import open_log
from hushbeat_transport.log import Cursor
from support.gateway import Site, read_metrics
from support.plans import make_lock

pytestmark = pytest.mark.slow

TIME = {"window": "1s", "period": "4s", "grace": "20s", "revisions": []}
LOCK = make_lock(time=TIME, device__reports_per_period=2)


def write_identity_key(path):
    key = Ed25519PrivateKey.generate()
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    path.write_bytes(key.private_bytes(*pem, serialization.NoEncryption()))
    return jwt.algorithms.OKPAlgorithm.to_jwk(key.public_key(), as_dict=True)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"), LOCK)
    site.identity_key, site.metrics = site.folder / "identity.pem", (free_port(), free_port())
    site.provider.jwks.write_text(json.dumps({"keys": [write_identity_key(site.identity_key)]}))
    with (
        closing(site.http),
        site.issuer(jwt_issuer=NAME, jwt_audience=NAME, metrics_port=site.metrics[0]),
        site.gateway(metrics_port=site.metrics[1]),
    ):
        yield site


def simulate(site, plan=None, **changes):
    options = {
        "devices": 10,
        "until": int(time.time()) + 60,
        "ohttp_relay": f"{site.gateway_url}ohttp",
        "gateway_key": site.public_key,
        "issuer": site.issuer_url,
        "identity_key": site.identity_key,
    }
    return hushbeat.simulate(plan or site.plans[0], **options | changes)


def stored(address):
    size = ReportCodec.of(LOCK).size
    with closing(open_log(address).reader(Cursor(0))) as reader:
        joined = b"".join(value for some in reader.read(10**6, 10) for value in some.values)
    return {joined[at : at + size] for at in range(0, len(joined), size)}


def test_every_report_of_two_periods_arrives_within_the_quotas(site, tmp_path):
    (pinned := tmp_path / "gateway.pub").write_text(site.public_key + "\n")
    until = int(time.time()) // 4 * 4 + 8
    made = simulate(site, until=until, gateway_key=pinned, duplicates=0.5)
    assert len(stored(site.logs[0])) == made >= 10
    issuer, gateway = map(read_metrics, site.metrics)
    assert made <= issuer["hushbeat_issuer_token_requests_total issued"] <= 2 * 10 * 2
    assert not issuer["hushbeat_issuer_token_requests_total over-quota"]
    assert not gateway["hushbeat_gateway_reports_total spent-token"]


def test_a_gateway_without_tokens_needs_no_accounts(site, tmp_path):
    with closing((plain := Site(tmp_path, LOCK)).http), plain.gateway():
        plain.identity_key = None
        made = simulate(plain, until=int(time.time()) + 4)
        assert len(stored(plain.logs[0])) == made > 0
        with pytest.raises(hushbeat.UserError, match="asks for no tokens"):
            simulate(plain, issuer=site.issuer_url, identity_key=site.identity_key)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"log": "folder"}, "Give --log or --ohttp-relay"),
        ({"ohttp_relay": None}, "Give --log or --ohttp-relay"),
        ({"ohttp_relay": None, "log": "folder"}, "are for a gateway"),
        ({"since": "2026-03-01", "until": "2026-03-01T00:01"}, "Leave out --since"),
        ({"pack": 10}, "one at a time"),
        ({"corrupt": 0.1}, "whole reports"),
        ({"gateway_key": None}, "Give --gateway-key"),
        ({"gateway_key": "missing.pub"}, "Cannot read missing.pub"),
        ({"identity_key": None}, "Give both"),
        ({"identity_key": "missing.pem"}, "Cannot read missing.pem"),
        ({"identity_key": __file__}, "no Ed25519 private key"),
        ({"issuer": None, "identity_key": None}, "asks for tokens"),
    ],
)
def test_options_that_do_not_fit_are_refused(site, changes, message):
    with pytest.raises(hushbeat.UserError, match=message):
        simulate(site, **changes)


def test_what_the_services_refuse_ends_the_simulation(site, tmp_path):
    write_identity_key(stranger := tmp_path / "stranger.pem")
    (other := tmp_path / "other.lock.json").write_text(make_lock(time=TIME).text)
    for changes, message in (
        ({"identity_key": stranger}, "refuses the fleet's accounts"),
        ({"issuer": site.gateway_url}, "answers 404"),
        ({"plan": other}, "no route"),
        ({"gateway_key": site.key_file}, "holds a secret key"),
    ):
        with pytest.raises(hushbeat.UserError, match=message):
            simulate(site, **changes)
