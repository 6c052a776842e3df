"""The issuer: whom it believes, how many tokens each gets, and what it keeps."""

import base64
import json
import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa
from fastapi import FastAPI, Response

from hushbeat import UserError
from hushbeat.broker import free_port
from hushbeat_privacy.admission import tokens
from hushbeat_services.edge.token_keys import KEPT_SECONDS
from hushbeat_services.issuer.accounts import IdentityProvider as Accounts
from hushbeat_services.issuer.accounts import RefusedJwtError
from hushbeat_services.issuer.metrics import Metrics
from hushbeat_services.issuer.signing import Signer, generate_key
from hushbeat_services.server import listen, serving
from support.gateway import Clock, IdentityProvider, Site, read_metrics
from support.plans import DAY_ONE, make_lock

HOUR, QUOTA = 3600, 3
LOCK = make_lock(time__period="1h", time__revisions=["30m"], device__reports_per_period=QUOTA)
NOW = DAY_ONE + 10


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("issuer"), LOCK)
    site.metrics_port = free_port()
    with site.http, site.issuer(Clock(NOW), metrics_port=site.metrics_port):
        yield site


def status(site, account, period=DAY_ONE, **options):
    return site.ask(account, LOCK, period, **options)[0].status_code


def accounts_of(jwks):
    return Accounts(str(jwks), None, IdentityProvider.issuer, IdentityProvider.audience, Metrics())


def test_an_account_gets_the_plans_number_a_period_and_a_repeat_is_free(site):
    blinding = tokens.Blinding.draw(site.token_keys(LOCK)[DAY_ONE])
    _, token = site.ask("kim", LOCK, DAY_ONE, blinding)
    assert [status(site, "kim", blinding=blinding) for _ in range(QUOTA)] == [200] * QUOTA
    with ThreadPoolExecutor(12) as pool:
        statuses = sorted(pool.map(lambda _: status(site, "kim"), range(12)))
    assert statuses == [200] * (QUOTA - 1) + [429] * (13 - QUOTA)
    assert site.ask("kim", LOCK, DAY_ONE, blinding)[1] == token
    assert (status(site, "kim", DAY_ONE + HOUR), status(site, "Kim")) == (200, 200)
    metrics = read_metrics(site.metrics_port)
    assert metrics["hushbeat_issuer_token_requests_total repeated"] == QUOTA + 1
    assert metrics["hushbeat_issuer_token_requests_total over-quota"] == 13 - QUOTA


def test_it_serves_every_open_period_and_two_more(site):
    key = site.token_keys(LOCK)[DAY_ONE]
    served = [DAY_ONE + hours * HOUR for hours in (-1, 0, 1, 2)]
    assert {status(site, "early", period) for period in served} == {200}
    others = (DAY_ONE - 2 * HOUR, DAY_ONE + 3 * HOUR, DAY_ONE + 900, 0, 10**12)
    assert {status(site, "early", period, key=key) for period in others} == {404}
    assert site.ask("early", make_lock(), DAY_ONE, key=key)[0].status_code == 404


def test_a_malformed_request_costs_no_quota(site):
    key, url = site.token_keys(LOCK)[DAY_ONE], f"tokens/{LOCK.fingerprint}/{DAY_ONE}"
    good = tokens.TokenRequest(key.key_id[-1], bytes(256)).encode()
    other_key = tokens.TokenRequest(key.key_id[-1] ^ 1, bytes(256)).encode()
    too_large = good[:3] + key.modulus.to_bytes(256)
    headers = {"authorization": f"Bearer {site.jwt('clumsy')}"}
    for body in (b"", good[:-1], good + b"\0", b"\0\1" + good[2:], other_key, too_large):
        assert (
            site.http.post(site.issuer_url + url, content=body, headers=headers).status_code == 422
        )
    assert [status(site, "clumsy") for _ in range(QUOTA)] == [200] * QUOTA


def test_only_the_providers_live_jwt_for_this_audience_names_an_account(site, tmp_path):
    provider, now = site.provider, int(time.time())
    claims, kid = provider.claims("sam"), {"kid": provider.key_id}
    public_as_secret = json.loads(provider.jwks.read_text())["keys"][0]["x"]
    body = base64.urlsafe_b64encode(b"[" * 5000).decode()
    refused = {
        "another's key": IdentityProvider(tmp_path).jwt("sam"),
        "unsigned": jwt.encode(claims, None, "none", kid),
        "HMAC": jwt.encode(claims, public_as_secret, "HS256", kid),
        "unknown kid": jwt.encode(claims, provider.key, "ES256", {"kid": "second"}),
        "expired": provider.jwt("sam", exp=now - 60),
        "not yet valid": provider.jwt("sam", nbf=now + 3600),
        "issuer": provider.jwt("sam", iss=provider.issuer[:-1]),
        "audience": provider.jwt("sam", aud="shop"),
        "empty account": provider.jwt(""),
        "numbered account": provider.jwt(7),
        "garbage": "a.b.c",
        "nested": f"{body}.{body}.AAAA",
        **{f"no {name}": provider.jwt("sam", **{name: None}) for name in claims},
    }
    statuses = {why: status(site, None, bearer=bearer) for why, bearer in refused.items()}
    assert statuses == dict.fromkeys(refused, 401)
    assert [status(site, "sam") for _ in range(QUOTA)] == [200] * QUOTA


def test_why_a_jwt_is_refused_is_told_to_each_caller_and_once_to_the_operator(
    site, tmp_path, caplog
):
    own = Site(tmp_path, LOCK, issuer_store=site.issuer_store)
    refused = {
        "has expired": own.provider.jwt("private", exp=1),
        "--jwt-audience": own.provider.jwt("private", aud="private"),
        "--jwt-issuer": own.provider.jwt("private", iss="private"),
        "lacks": own.provider.jwt("private", exp=None),
        "--jwks": site.provider.jwt("private", exp=1),
        "malformed": "private",
    }
    with own.http, own.issuer(Clock(NOW)):
        for cause, bearer in 2 * list(refused.items()):
            answer, _ = own.ask(None, LOCK, DAY_ONE, bearer=bearer)
            assert cause in answer.headers["www-authenticate"]
            assert caplog.text.count(cause) == 1
    assert "private" not in caplog.text


def test_only_strong_public_signing_keys_are_taken_from_a_key_set(tmp_path):
    provider, secret = IdentityProvider(tmp_path), os.urandom(32)
    strong, weak = (rsa.generate_private_key(65537, bits) for bits in (2048, 1024))
    edwards, algorithms = ed25519.Ed25519PrivateKey.generate(), jwt.algorithms
    unusable = [
        algorithms.RSAAlgorithm.to_jwk(weak.public_key(), as_dict=True),
        algorithms.RSAAlgorithm.to_jwk(strong, as_dict=True),
        {**algorithms.RSAAlgorithm.to_jwk(strong.public_key(), as_dict=True), "use": "enc"},
        algorithms.HMACAlgorithm.to_jwk(secret, as_dict=True),
        {"kty": "new"},
        7,
    ]
    provider.jwks.write_text(json.dumps({"keys": unusable}))
    with pytest.raises(UserError, match="holds no public"):
        accounts_of(provider.jwks)
    usable = [
        algorithms.RSAAlgorithm.to_jwk(strong.public_key(), as_dict=True),
        algorithms.OKPAlgorithm.to_jwk(edwards.public_key(), as_dict=True),
    ]
    provider.jwks.write_text(json.dumps({"keys": unusable + usable}))
    accounts = accounts_of(provider.jwks)

    def account(key, name):
        return accounts.account(b"bearer " + jwt.encode(provider.claims("sam"), key, name).encode())

    assert account(strong, "RS256") == account(edwards, "EdDSA") == "sam"
    with pytest.raises(RefusedJwtError, match="signed by no key"):
        account(secret, "HS256")


def test_keys_at_a_url_are_awaited_followed_and_kept_through_an_outage(site, tmp_path):
    app, served = FastAPI(), [Response(status_code=500)]
    app.add_api_route("/jwks", lambda: served[-1])
    own = Site(tmp_path, LOCK, issuer_store=site.issuer_store)
    with (
        own.http,
        serving(app, listen("127.0.0.1", 0)) as url,
        own.issuer(Clock(NOW), jwks=f"{url}jwks"),
    ):
        assert status(own, "ana") == 503
        served.append(Response(own.provider.jwks.read_bytes()))
        own.catch_up()
        served.append(Response(b"<html>"))
        with pytest.raises(UserError, match="Key Set"):
            own.catch_up()
        assert status(own, "ana") == 200
        successor = IdentityProvider(tmp_path, "second")
        served.append(Response(successor.jwks.read_bytes()))
        own.catch_up()
        assert (status(own, "ana"), status(own, None, bearer=successor.jwt("ana"))) == (401, 200)


def test_the_directory_names_the_present_periods_key(site):
    response = site.http.get(f"{site.issuer_url}.well-known/private-token-issuer-directory")
    key = tokens.to_base64(site.token_keys(LOCK)[DAY_ONE].encode())
    assert response.json() == {
        "issuer-request-uri": f"/tokens/{LOCK.fingerprint}/{DAY_ONE}",
        "token-keys": [{"token-type": 2, "token-key": key}],
    }
    assert response.headers["content-type"] == tokens.DIRECTORY_TYPE
    assert response.headers["cache-control"] == f"max-age={DAY_ONE + HOUR - NOW}"


def test_keys_and_quotas_outlast_a_restart_and_are_erased_once_their_period_closes(tmp_path):
    def files():
        return b"".join(file.read_bytes() for file in tmp_path.glob("issuer.db*"))

    def query(statement):
        with closing(sqlite3.connect(own.issuer_store)) as sql:
            return sql.execute(statement).fetchall()

    own, clock, account = Site(tmp_path, LOCK), Clock(DAY_ONE + 1800), "kim@example.org"
    with own.issuer(clock):
        keys = own.token_keys(LOCK)
        assert [status(own, account) for _ in range(QUOTA)] == [200] * QUOTA
    with closing(own.http), own.issuer(clock):
        assert own.token_keys(LOCK) == keys
        assert (status(own, account), status(own, account, DAY_ONE + HOUR)) == (429, 200)
        assert own.issuer_store.stat().st_mode & 0o077 == 0
        assert len({name[5:] for (name,) in query("SELECT account FROM quotas")}) == 2
        ((key, secret),) = query(
            f"SELECT private_key, secret FROM signing_keys WHERE period = {DAY_ONE}"
        )
        assert key[-64:] in files() and secret in files() and b"kim@" not in files()
        clock.now = DAY_ONE + HOUR + 1800 + KEPT_SECONDS + 1
        own.catch_up()
        assert key[-64:] not in files() and secret not in files()
        assert query("SELECT count(*) FROM quotas") == [(1,)]
        assert status(own, account, key=keys[DAY_ONE]) == 404
    with (
        pytest.raises(UserError, match=r"bound to the name tokens\.example"),
        own.issuer(name="new"),
    ):
        pass


def test_a_signature_is_the_rsa_root_and_a_faulty_one_is_withheld():
    signer = Signer(generate_key())
    modulus = signer.public.modulus
    for message in (0, 1, modulus - 1, int(signer._p), int.from_bytes(os.urandom(255))):
        assert pow(int.from_bytes(signer.sign(message.to_bytes(256))), 65537, modulus) == message
    signer._dp ^= 2
    with pytest.raises(ArithmeticError):
        signer.sign((5).to_bytes(256))
