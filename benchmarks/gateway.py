"""The gateway with tokens, beside a bare endpoint on the same server; and the issuer.

    python benchmarks/gateway.py [--reports 2000] [--postgres]

The bare endpoint is uvicorn with an ASGI function that reads the body and answers 204. Both get the
same requests from 500 clients, in alternating rounds. Every report has a token of its own, and is
found in the folder log afterwards. One gateway then takes ten times as many, for its memory. Needs
Linux and `openssl`. Prints Markdown tables, and exits with 1 if a target is missed.
"""

import argparse
import asyncio
import os
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.padding import MGF1, PSS
from cryptography.hazmat.primitives.hashes import SHA384
from cryptography.hazmat.primitives.serialization import load_der_private_key

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from hushbeat_core.times import DAY
from hushbeat_privacy.admission import bhttp, ohttp, tokens
from hushbeat_privacy.admission.blind_rsa import TokenKey
from hushbeat_privacy.admission.periods import closes
from hushbeat_services.issuer.store import IssuerStore
from hushbeat_transport.address import open_log
from hushbeat_transport.log import Cursor
from support.gateway import ISSUER_NAME, Site, make_report
from support.kafka import make_certificate, read_to_end
from support.plans import make_lock
from support.postgres import running_postgres

LEAST_RATIO, MOST_GROWTH = 0.5, 1.1
CLIENTS, ROUNDS, HOLD_SECONDS, DEVICES = 500, 3, 0.05, 100_000_000
BARE = """
import socket, ssl, sys, uvicorn

async def app(scope, receive, send):
    while (await receive()).get("more_body"):
        pass
    await send({"type": "http.response.start", "status": 204, "headers": headers})
    await send({"type": "http.response.body"})

headers = [] if sys.argv[1] == "kept" else [(b"connection", b"close")]
config = uvicorn.Config(
    app, http="h11", ws="none", lifespan="off", log_config=None, access_log=False, backlog=4096,
    proxy_headers=False, server_header=False, ssl_certfile=sys.argv[2] or None,
)
config.load()
if config.ssl:
    config.ssl.minimum_version, config.ssl.num_tickets = ssl.TLSVersion.TLSv1_3, 0
listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(f"http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
uvicorn.Server(config).run([listener])
"""


@dataclass(frozen=True)
class Way:
    name: str
    tls: bool
    oblivious: bool  # over connections that are kept, as a relay's are


WAYS = (
    Way("direct, a connection each", tls=False, oblivious=False),
    Way("direct, a TLS connection each", tls=True, oblivious=False),
    Way("Oblivious HTTP, on a relay's TLS connections", tls=True, oblivious=True),
)


@dataclass(frozen=True)
class Cost:
    requests: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def rate(self) -> float:
        return self.requests / self.seconds

    @property
    def cpu_rate(self) -> float:
        return self.requests / self.cpu_seconds


class Server:
    def __init__(self, process: subprocess.Popen[str], tls: ssl.SSLContext | None) -> None:
        assert process.stdout
        self.url = process.stdout.readline().strip()
        self._port, self._tls = int(self.url.rstrip("/").rpartition(":")[2]), tls
        self._proc = Path("/proc", str(process.pid))

    def cpu_seconds(self) -> float:
        user, system = (self._proc / "stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def megabytes(self) -> float:
        """The most that it has held."""
        return int((self._proc / "status").read_text().partition("VmHWM:")[2].split()[0]) / 1000

    def load(self, requests: Sequence[bytes], *, kept: bool = False) -> Cost:
        return asyncio.run(self._load(requests, kept))

    async def _load(self, requests: Sequence[bytes], kept: bool) -> Cost:
        remaining = iter(requests)
        ready = await asyncio.gather(*(self._connect() for _ in range(CLIENTS if kept else 0)))

        async def client(number: int) -> None:
            for request in remaining:
                reader, writer = ready[number] if kept else await self._connect()
                writer.write(request)
                head = await reader.readuntil(b"\r\n\r\n")
                assert head[9:12] in (b"200", b"204"), head
                if length := head.partition(b"content-length: ")[2]:
                    await reader.readexactly(int(length.split()[0]))
                if not kept:
                    writer.close()

        began, before = time.perf_counter(), self.cpu_seconds()
        await asyncio.gather(*map(client, range(CLIENTS)))
        cost = Cost(len(requests), time.perf_counter() - began, self.cpu_seconds() - before)
        for _, writer in ready:
            writer.close()
        await asyncio.sleep(0.2)
        return cost

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        return await asyncio.open_connection(
            "127.0.0.1", self._port, ssl=self._tls, family=socket.AF_INET
        )


@contextmanager
def running(arguments: Sequence[object], tls: ssl.SSLContext | None = None) -> Iterator[Server]:
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        try:
            yield Server(process, tls)
        finally:
            process.terminate()


def http(path: str, body: bytes, **headers: str) -> bytes:
    lines = [f"POST {path} HTTP/1.1", "host: 127.0.0.1", f"content-length: {len(body)}"]
    lines += [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode() + body


def sealed(site: Site, inner: bhttp.Request) -> bytes:
    body, _ = ohttp.seal_request(site.key.public.ohttp, bhttp.padded(inner.encode(), 256))
    return http("/ohttp", body, content_type=ohttp.REQUEST_TYPE)


def admitted_reports(site: Site, count: int, now: int) -> list[tuple[bytes, str]]:
    """Each with its token's header. The issuer's key signs them directly, which is quicker."""
    (lock,), padding = site.locks, PSS(MGF1(SHA384()), 48)
    period = lock.plan.time.period_start(now)
    with closing(IssuerStore(site.issuer_store, ISSUER_NAME)) as store:
        row = store.key(lock.digest, period, closes(lock.plan.time, period))
    key = load_der_private_key(row.private_key, None)
    fields = (
        tokens.Challenge.of_period(ISSUER_NAME, lock.digest, period).digest,
        TokenKey.of(key.public_key()).key_id,
    )
    made = []
    for _ in range(count):
        token = tokens.Token(os.urandom(32), *fields)
        token = replace(token, authenticator=key.sign(token.signed, padding, SHA384()))
        made.append((make_report(lock, now), token.header()))
    return made


def token_requests(site: Site, count: int, now: int) -> list[bytes]:
    (lock,) = site.locks
    period = lock.plan.time.period_start(now)
    key = site.token_keys(lock)[period]
    return [
        http(
            f"/tokens/{lock.fingerprint}/{period}",
            tokens.TokenRequest(key.key_id[-1], b"\0" + os.urandom(255)).encode(),
            authorization=f"Bearer {site.jwt(f'account {number}')}",
            content_type=tokens.REQUEST_TYPE,
        )
        for number in range(count)
    ]


def check_log(log: str, reports: Sequence[tuple[bytes, str]]) -> None:
    joined = b"".join(value for _, value in read_to_end(open_log(log).reader(Cursor(0))))
    size = len(reports[0][0])
    stored = [joined[start : start + size] for start in range(0, len(joined), size)]
    assert sorted(stored) == sorted(report for report, _ in reports)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=2000, help="in each round")
    parser.add_argument("--postgres", action="store_true", help="for both stores, not SQLite")
    options = parser.parse_args()
    count, now = options.reports, int(time.time())
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(running_postgres()) if options.postgres else None

        def new_store(name: str) -> object:
            return postgres.create_database() if postgres else folder / f"{name}.db"

        site = Site(folder, make_lock(time__revisions=["1h"]), issuer_store=new_store("issuer"))
        trust = ssl.create_default_context(cafile=make_certificate(folder, "server"))
        pem = folder / "server.pem"
        with_tls = ["--tls-cert", pem, "--tls-key", pem]
        hushbeat, patient = ["-m", "hushbeat"], ["--request-seconds", 50]
        site.issuer_url = stack.enter_context(running([*hushbeat, *site.issuer_arguments()])).url
        reports = admitted_reports(site, 10 * count, now)
        direct = [http("/reports", report, authorization=token) for report, token in reports]
        oblivious = [
            sealed(site, bhttp.Request("POST", "/reports", (("authorization", token),), report))
            for report, token in reports[: ROUNDS * count]
        ]

        costs, megabytes = {}, []
        for number, way in enumerate(WAYS):
            site.logs, site.gateway_store = [str(folder / f"log{number}")], new_store(f"g{number}")
            tls, requests = trust if way.tls else None, oblivious if way.oblivious else direct
            size = count // 3 if way.tls and not way.oblivious else count
            more = ["--hold-seconds", HOLD_SECONDS, *patient, *(with_tls if tls else [])]
            bare_options = ["kept" if way.oblivious else "closed", pem if tls else ""]
            with (
                running(["-c", BARE, *bare_options], tls) as bare,
                running([*hushbeat, *site.gateway_arguments(*more)], tls) as gateway,
            ):
                theirs = ours = Cost()
                for start in range(0, ROUNDS * size, size):
                    theirs += bare.load(requests[start : start + size], kept=way.oblivious)
                    ours += gateway.load(requests[start : start + size], kept=way.oblivious)
                    if way is WAYS[0] and not megabytes:
                        megabytes.append(gateway.megabytes())
                costs[way], sent = (ours, theirs), ROUNDS * size
                if way is WAYS[0]:
                    gateway.load(requests[sent:])
                    sent = len(requests)
                    megabytes.append(gateway.megabytes())
                if way.oblivious:
                    ask = sealed(site, bhttp.Request("GET", "/announcement"))
                    announcing = gateway.load([ask] * count, kept=True)
            check_log(site.logs[0], reports[:sent])

        asked = token_requests(site, count // 2, now)
        with running([*hushbeat, *site.issuer_arguments(*patient, *with_tls)], trust) as issuer:
            issuing = issuer.load(asked)

    print("| reports | a second | bare | ratio | a CPU second | bare | ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    ratios = []
    for way, (ours, theirs) in costs.items():
        ratios += [by_rate := ours.rate / theirs.rate, by_cpu := ours.cpu_rate / theirs.cpu_rate]
        print(
            f"| {way.name} | {ours.rate:,.0f} | {theirs.rate:,.0f} | {by_rate:.2f}× "
            f"| {ours.cpu_rate:,.0f} | {theirs.cpu_rate:,.0f} | {by_cpu:.2f}× |"
        )
    print(f"\n| one a day from each of {DEVICES:,} devices | a CPU second | cores |\n|---|--:|--:|")
    daily = {f"gateway: {way.name}": ours for way, (ours, _) in costs.items() if way.tls}
    daily["gateway: the announcement, by Oblivious HTTP"] = announcing
    daily["issuer: a token, a TLS connection each"] = issuing
    for name, cost in daily.items():
        print(f"| {name} | {cost.cpu_rate:,.0f} | {DEVICES / DAY / cost.cpu_rate:.1f} |")
    print(
        f"\nPeak memory: {megabytes[0]:.0f} MB after {count:,} reports, "
        f"and {megabytes[1]:.0f} MB after {10 * count:,}."
    )
    # The target is for tokens. Oblivious HTTP adds a key exchange, which is shown beside it.
    return int(min(ratios[:4]) < LEAST_RATIO or megabytes[1] > MOST_GROWTH * megabytes[0])


if __name__ == "__main__":
    sys.exit(main())
