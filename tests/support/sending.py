"""A sender under test: a clock that the test moves, and a forwarder that shows all traffic."""

import threading
from contextlib import ExitStack, contextmanager
from functools import cache
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import NamedTuple
from unittest.mock import patch
from urllib.parse import urlsplit

from hushbeat_device import Device, Sender
from hushbeat_privacy.admission import bhttp, ohttp
from hushbeat_schemas.v2.announcement import Announcement
from hushbeat_services.issuer import signing, store
from support.gateway import running_admission
from support.plans import DAY_ONE, make_lock

HOUR = 3600
# Two reports in each period of four hours, which count for two hours.
PLAN = {
    "time__window": "1h",
    "time__period": "4h",
    "time__grace": "2h",
    "device__epsilon_per_period": 1.0,
    "device__reports_per_period": 2,
}
PERIOD, TICK = 4 * HOUR, 1200


def small_lock(**changes):
    return make_lock(**PLAN | changes)


class Seen(NamedTuple):
    time: float
    path: str
    headers: dict
    body: bytes


class Forwarder:
    """Passes requests to `target`, as an Oblivious HTTP relay does, and keeps them in `seen`.

    `meddle(seen, forward)` may stand in for that. It returns a status and a body, or None to hang
    up, and `forward()` gets the target's.
    """

    def __init__(self, target=None, clock=lambda: 0, tls=None):
        self.target, self.seen, self.meddle, self.resumed = target, [], None, []
        forwarder = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items()}
                forwarder.seen.append(seen := Seen(clock(), self.path, headers, body))
                forwarder.resumed.append(tls and self.connection.session_reused)
                meddle = forwarder.meddle or (lambda _, forward: forward())
                if answer := meddle(seen, lambda: forwarder._forward(self.command, seen)):
                    self.send_response(answer[0])
                    self.send_header("content-length", len(answer[1]))
                    self.send_header("set-cookie", "device=1")
                    self.send_header("location", "/elsewhere")
                    self.end_headers()
                    self.wfile.write(answer[1])

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}/"

    def _forward(self, method, seen):
        connection = HTTPConnection(urlsplit(self.target).netloc, timeout=90)
        try:
            connection.request(method, seen.path, seen.body or None, seen.headers)
            answer = connection.getresponse()
            return answer.status, answer.read()
        finally:
            connection.close()

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,)).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def accepting(**options):
    """Stands in for a gateway that takes everything."""
    gateway = Forwarder(**options)
    gateway.meddle = lambda *_: (204, b"")
    return gateway


class Scene:
    """One wearer's app, with a forwarder before the gateway and another before the issuer."""

    def __init__(self, folder, now):
        self.folder, self.now = folder, now
        self.site = self.relay = self.to_issuer = self.device = self.sender = None

    def launch(self, lock=None, *, oblivious=True, caps=None, **options):
        """Start the app, or start it again."""
        site = self.site
        self.device = Device(lock or site.locks[0], "a", self.folder / "ledger", **caps or {})
        way = (
            {"ohttp_relay": f"{self.relay.url}ohttp"} if oblivious else {"gateway": self.relay.url}
        )
        if site.issuer_url:
            way |= {"issuer": self.to_issuer.url, "jwt": lambda: site.jwt("kim")}
        usual = {"gateway_key": site.public_key, "tick": TICK, "timeout": 90}
        self.sender = Sender(self.device, **usual | way | options)

    def jump(self, now):
        before, self.now = self.now, now
        if before // HOUR != now // HOUR:
            self.site.catch_up()

    def run(self, hour=None, until=lambda: False):
        """Take each step on time, to that hour of DAY_ONE or until something has happened."""
        end = self.now + 3 * PERIOD if hour is None else DAY_ONE + hour * HOUR
        while (wake := self.sender.step(self.now)) < end and not until():
            self.jump(max(wake, self.now))
        assert hour is not None or until(), self.sender.problems
        if hour is not None:
            self.jump(end)

    def forge(self, change):
        """Has the gateway, reached directly, sign `change(announcement)` in place of its own."""
        key = self.site.key

        def meddle(seen, forward):
            status, body = forward()
            if seen.path != "/announcement":
                return status, body
            return status, change(Announcement.verify(body, [key.public])).sign([key])

        self.relay.meddle = meddle

    def inner(self, seen):
        """The request that the gateway finds in what was relayed."""
        if seen.path != "/ohttp":
            return bhttp.Request("", seen.path, tuple(seen.headers.items()), seen.body)
        return bhttp.Request.decode(ohttp.open_request([self.site.key.ohttp], seen.body)[0])

    def posts(self):
        """The time, the report and the token of each try."""
        requests = [(seen.time, self.inner(seen)) for seen in self.relay.seen]
        return [
            (time, request.content, request.header("authorization"))
            for time, request in requests
            if request.path == "/reports"
        ]


@cache
def _issuer_key(number):
    """Making one takes as long as a simulated period, so every scene has the same series."""
    return signing.generate_key()


@contextmanager
def scene(folder, *locks, hour=0, **gateway):
    made = Scene(folder, DAY_ONE + hour * HOUR)

    def clock():
        return made.now

    with ExitStack() as stack:
        keys = map(_issuer_key, count())
        stack.enter_context(patch.object(store, "generate_key", keys.__next__))
        locks = locks or [small_lock()]
        running = running_admission(folder / "site", *locks, clock=clock, **gateway)
        site = made.site = stack.enter_context(running)
        made.relay = stack.enter_context(Forwarder(site.gateway_url, clock))
        made.to_issuer = stack.enter_context(Forwarder(site.issuer_url, clock))
        yield made
