"""A gateway and an issuer, a stand-in for the maker's identity provider, and a client of both.

    with running_admission(tmp_path, lock) as site:        # in this process, so `clock` can be fake
        report = make_report(lock, time.time())
        assert site.post(report, site.token("kim", report)).status_code == 204

`forked(*site.gateway_arguments())` starts one more replica, as the real command.
"""

import json
import os
import re
import ssl
import time
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import jwt
import numpy as np
from cryptography.hazmat.primitives.asymmetric import ec
from prometheus_client.parser import text_string_to_metric_families

from hushbeat_privacy.admission import bhttp, ohttp, tokens
from hushbeat_privacy.admission.blind_rsa import TokenKey
from hushbeat_privacy.admission.periods import period_of
from hushbeat_schemas.key_files import create_gateway_key
from hushbeat_schemas.reports import ReportCodec
from hushbeat_schemas.v1.report import WINDOW
from hushbeat_services.gateway import running as gateways
from hushbeat_services.issuer import running as issuers
from hushbeat_transport.address import open_log
from hushbeat_transport.log import Cursor
from support.crashing import Forked
from support.kafka import read_to_end

ISSUER_NAME = "tokens.example"
_NO_TRUST = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading the system's takes 20 ms a client


class IdentityProvider:
    """Signs JWTs with ES256, and keeps its public key in the file `jwks`."""

    issuer, audience = "https://accounts.example", "hushbeat"

    def __init__(self, folder, key_id="first"):
        self.key, self.key_id = ec.generate_private_key(ec.SECP256R1()), key_id
        public = jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        self.jwks = Path(folder) / "jwks.json"
        self.jwks.write_text(json.dumps({"keys": [{**public, "kid": key_id}]}))

    def claims(self, account, **changes):
        """A change to None leaves that claim out."""
        usual = {"iss": self.issuer, "aud": self.audience, "exp": int(time.time()) + 3600}
        claims = {**usual, "sub": account, **changes}
        return {name: value for name, value in claims.items() if value is not None}

    def jwt(self, account, **changes):
        return jwt.encode(self.claims(account, **changes), self.key, "ES256", {"kid": self.key_id})

    def arguments(self):
        return ["--jwks", self.jwks, "--jwt-issuer", self.issuer, "--jwt-audience", self.audience]


class Site:
    """The files of a gateway and its issuer, and a client of whichever the two URLs name."""

    def __init__(self, folder, *locks, logs=None, gateway_store=None, issuer_store=None):
        self.folder, self.locks = Path(folder), locks
        self.folder.mkdir(parents=True, exist_ok=True)
        self.plans = [self.folder / f"{lock.fingerprint}.lock.json" for lock in locks]
        for path, lock in zip(self.plans, locks, strict=True):
            path.write_text(lock.text, encoding="utf-8")
        self.logs = logs or [str(self.folder / f"{lock.fingerprint}-log") for lock in locks]
        self.gateway_store = gateway_store or self.folder / "gateway.db"
        self.issuer_store = issuer_store or self.folder / "issuer.db"
        self.key_file = self.folder / "gateway.key"
        self.key = create_gateway_key(self.key_file)
        self.public_key = str(self.key.public)  # the line that an app pins
        self.provider = IdentityProvider(self.folder)
        self.jwt = self.provider.jwt
        self.gateway_url = self.issuer_url = None  # each ends in a slash
        self.http = httpx.Client(timeout=90, verify=_NO_TRUST, trust_env=False)
        self._services = []

    def issuer_arguments(self, *more):
        own = ["--store", self.issuer_store, "--name", ISSUER_NAME, "--port", 0]
        return ["issuer", *self.plans, *own, *self.provider.arguments(), *more]

    def gateway_arguments(self, *more):
        routes = [w for pair in zip(self.plans, self.logs, strict=True) for w in ("--route", *pair)]
        own = ["--key", self.key_file, "--port", 0, "--hold-seconds", 0.02]
        admission = ["--issuer", self.issuer_url, "--store", self.gateway_store]
        return ["gateway", *routes, *own, *(admission if self.issuer_url else []), *more]

    def issuer(self, clock=time.time, **changes):
        """Run one in this process. `changes` are to its `Settings`."""
        provider = self.provider
        settings = {
            "plans": self.plans,
            "store": self.issuer_store,
            "name": ISSUER_NAME,
            "jwks": str(provider.jwks),
            "jwt_issuer": provider.issuer,
            "jwt_audience": provider.audience,
        }
        return self._run(issuers.running_issuer(issuers.Settings(**settings | changes), clock), 0)

    def gateway(self, clock=time.time, **changes):
        """The same. It asks for tokens if an issuer has run. `hand_overs=[TIME]` announces one."""
        settings = {
            "routes": list(zip(self.plans, self.logs, strict=True)),
            "keys": [self.key_file],
            "hold_seconds": 0.02,
        }
        if self.issuer_url:
            settings |= {"issuer": self.issuer_url, "store": self.gateway_store}
        return self._run(
            gateways.running_gateway(gateways.Settings(**settings | changes), clock), 1
        )

    @contextmanager
    def _run(self, running, rank):
        with running as service:
            setattr(self, ("issuer_url", "gateway_url")[rank], service.url)
            self._services.append(entry := (rank, service))
            try:
                yield service
            finally:
                self._services.remove(entry)

    def catch_up(self):
        """After a fake clock has jumped: make and learn the new keys, and forget the old."""
        for _, service in sorted(self._services, key=lambda entry: entry[0]):
            service.catch_up()

    def token_keys(self, lock):
        listed = self.http.get(f"{self.issuer_url}keys").json()["plans"][lock.digest.hex()]
        return {int(at): TokenKey.decode(tokens.from_base64(key)) for at, key in listed.items()}

    def ask(self, account, lock, period, blinding=None, key=None, bearer=None):
        """The issuer's response, and the token if it gave one."""
        key = key or self.token_keys(lock)[period]
        challenge = tokens.Challenge.of_period(ISSUER_NAME, lock.digest, period)
        blinding = blinding or tokens.Blinding.draw(key)
        response = self.http.post(
            f"{self.issuer_url}tokens/{lock.fingerprint}/{period}",
            content=blinding.request(key, challenge).encode(),
            headers={
                "authorization": f"Bearer {bearer or self.jwt(account)}",
                "content-type": tokens.REQUEST_TYPE,
            },
        )
        given = response.status_code == 200
        return response, blinding.finalize(key, challenge, response.content) if given else None

    def token(self, account, report):
        """A token for the plan and period of this report."""
        lock = next(one for one in self.locks if report.hex().endswith(one.fingerprint))
        period = period_of(lock.plan.time, int.from_bytes(report[WINDOW]))
        response, token = self.ask(account, lock, period)
        assert token, response.status_code
        return token

    def post(self, report, token=None, url=None):
        headers = {"authorization": token.header()} if token else {}
        return self.http.post(f"{url or self.gateway_url}reports", content=report, headers=headers)

    def obliviously(self, method, path, content=b"", token=None):
        """The inner response, and the size of the sealed one."""
        headers = (("authorization", token.header()),) if token else ()
        inner = bhttp.Request(method, path, headers, content).encode()
        sealed, exchange = ohttp.seal_request(self.key.public.ohttp, inner)
        outer = self.http.post(
            f"{self.gateway_url}ohttp", content=sealed, headers={"content-type": ohttp.REQUEST_TYPE}
        )
        assert (outer.status_code, outer.headers["content-type"]) == (200, ohttp.RESPONSE_TYPE)
        return bhttp.Response.decode(exchange.open_response(outer.content)), len(outer.content)


@contextmanager
def running_admission(folder, *locks, clock=time.time, with_tokens=True, logs=None, **gateway):
    """Both services in this process. `gateway` holds changes to the gateway's `Settings`."""
    site = Site(folder, *locks, logs=logs)
    with ExitStack() as stack:
        stack.callback(site.http.close)
        if with_tokens:
            stack.enter_context(site.issuer(clock))
        stack.enter_context(site.gateway(clock, **gateway))
        yield site


@contextmanager
def forked(*arguments):
    """The command, once it listens. Its `url` ends in a slash. It is killed at the block's end."""
    with Forked(*arguments) as command:
        listening = re.compile(r"^https?://\S+/$", re.MULTILINE)
        command.url = command.wait_for(lambda: listening.search(command.output), "its URL")[0]
        yield command


class Clock:
    """Stands still until a test sets `now`."""

    def __init__(self, now):
        self.now = now

    def __call__(self):
        return self.now


def make_report(lock, at, question=0):
    """For the span that holds `at`, with a new nonce. The job counts it under the local model."""
    plan_time = lock.plan.time
    window = plan_time.floor(int(at), lock.span_seconds(question)) // plan_time.window
    nonce = np.frombuffer(os.urandom(16), np.uint8)[None]
    blank = np.zeros((1, lock.payload_bytes), np.uint8)
    return ReportCodec.of(lock).encode(np.zeros(1, int), question, window, nonce, blank).tobytes()


def send(url, report, token=None):
    """The status, or None if there was no answer. It costs a fifth of what `Site.post` does."""
    headers = {"authorization": token.header()} if token else {}
    try:
        with closing(HTTPConnection(urlsplit(url).netloc, timeout=90)) as connection:
            connection.request("POST", "/reports", report, headers)
            return connection.getresponse().status
    except (OSError, HTTPException):
        return None


def reports_in(log, lock):
    records = [value for _, value in read_to_end(open_log(str(log)).reader(Cursor(0)))]
    return [row.tobytes() for row in ReportCodec.of(lock).unpack(records).rows]


def read_metrics(port):
    """Each sample, under its name and then its labels' values."""
    text = httpx.get(f"http://127.0.0.1:{port}/", verify=_NO_TRUST, trust_env=False).text
    return {
        " ".join([sample.name, *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
