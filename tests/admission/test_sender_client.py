"""The sender's HTTP, its file, and its answers to an app's mistakes."""

import socket
import ssl
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from hushbeat_core.errors import UnavailableError
from hushbeat_device import Device, Sender, UserError
from hushbeat_device.sending.announcements import pinned_keys
from hushbeat_device.sending.client import Server
from hushbeat_privacy.admission.bhttp import Request
from hushbeat_privacy.admission.keys import GatewayKey
from support.commands import python
from support.kafka import make_certificate
from support.plans import DAY_ONE
from support.sending import HOUR, TICK, Forwarder, accepting, small_lock

KEY = GatewayKey.generate()
GET = Request("GET", "/x")


@pytest.fixture
def device(tmp_path):
    return Device(small_lock(), "a", tmp_path / "ledger", since=DAY_ONE)


@pytest.fixture
def gateway():
    with accepting() as made:
        yield made


@contextmanager
def answering(*pieces, pause=0):
    def serve():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.recv(4096)
            for piece in pieces:
                connection.sendall(piece)
                time.sleep(pause)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=serve)).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.join()


def test_tls_is_checked_and_leaves_nothing_to_know_the_device_by(tmp_path):
    certificate = make_certificate(tmp_path, "gateway")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "gateway.pem")
    with Forwarder(tls=tls) as gateway:
        gateway.meddle = lambda *_: (307, b"")  # with a cookie and a location
        server = Server("gateway", gateway.url, certificate, 60)
        assert [server.ask(GET).status for _ in range(2)] == [307, 307]
        with pytest.raises(UnavailableError, match="not trusted"):
            Server("gateway", gateway.url, None, 60).ask(GET)
    assert gateway.resumed == [False, False] and gateway.seen[0] == gateway.seen[1]
    assert gateway.seen[0].headers.keys() == {"host", "accept-encoding", "connection"}


@pytest.mark.parametrize(
    "answer",
    [
        b"nonsense\r\n",
        b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nshort",
        b"HTTP/1.1 200 OK\r\n\r\n" + bytes(101),
        b"HTTP/1.1 200 OK\r\ncontent-length: 99999999999999\r\n\r\n" + bytes(200),
        b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\nzz\r\n",
        b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n-5\r\n" + bytes(200),
    ],
    ids=range(6),
)
def test_a_damaged_or_long_answer_is_none(answer):
    with answering(answer) as url, pytest.raises(UnavailableError, match="damaged or too long"):
        Server("gateway", url, None, 60).ask(GET, limit=100)


def test_the_wrong_scheme_is_named():
    with answering() as url, pytest.raises(UnavailableError, match="use https://"):
        Server("gateway", url, None, 60).ask(GET)
    with (
        answering(b"HTTP/1.1 400 Bad Request\r\n\r\n") as url,
        pytest.raises(UnavailableError, match="TLS, or does not speak it"),
    ):
        Server("gateway", url.replace("http", "https"), None, 60).ask(GET)


@pytest.mark.parametrize("read_as", ["utf-8", "cp1252"])
def test_a_key_saved_with_a_byte_order_mark_is_the_same_key(read_as):
    assert pinned_keys(f"{KEY.public}\r\n".encode("utf-8-sig").decode(read_as)) == [KEY.public]


def test_an_answer_that_drips_is_cut_off():
    with (
        answering(b"HTTP/1.1 200 OK\r\n\r\n", *[b"x"] * 10_000, pause=0.05) as url,
        pytest.raises(UnavailableError, match="in time"),
    ):
        Server("gateway", url, None, 0.5).ask(GET)


@pytest.mark.parametrize(("status", "kept"), [(204, False), (422, False), (200, True), (503, True)])
def test_only_two_answers_are_final(device, gateway, status, kept):
    gateway.meddle = lambda *_: (status, b"")
    sender, now = Sender(device, gateway.url, tick=TICK), DAY_ONE + 4 * HOUR
    sender.step(now)
    (report, *_) = device.outbox(now)
    sender.step(now + TICK)
    assert report in [seen.body for seen in gateway.seen]
    assert (report in device.outbox(now + TICK)) == kept
    assert bool(sender.delivered) == (not sender.problems) == (status == 204)


def test_a_damaged_file_is_named_and_can_be_removed(device, gateway, tmp_path):
    sender, now = Sender(device, gateway.url, tick=TICK), DAY_ONE + 4 * HOUR
    (tmp_path / "ledger-sender").write_bytes(b"damaged" * 100)
    assert sender.step(now) == now + TICK and "remove it" in sender.problems["storage"]
    (tmp_path / "ledger-sender").unlink()
    sender.step(now)
    sender.step(now + TICK)
    assert sender.delivered and not sender.problems


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gateway": None}, "Give `gateway` or `ohttp_relay`"),
        ({"ohttp_relay": "https://relay.example"}, "Give `gateway` or `ohttp_relay`"),
        ({"gateway": "http://gateway.example"}, "needs TLS"),
        ({"gateway": "https://kim:secret@gateway.example"}, "no URL"),
        ({"gateway": "https://gateway.example/?device=1"}, "no URL"),
        ({"gateway": "https://gateway..example"}, "no URL"),
        ({"gateway": "gateway.example"}, "no URL"),
        ({"gateway": None, "ohttp_relay": "https://relay.example"}, "Give `gateway_key`"),
        ({"gateway_key": KEY.reveal()}, "holds a secret key"),
        ({"gateway_key": [str(KEY.public), "x"]}, "as `hushbeat keygen --gateway` printed"),
        ({"gateway_key": "hushbeat-gateway-" + "A" * 86}, "as `hushbeat keygen --gateway` printed"),
        ({"gateway_key": str(KEY.public), "issuer": "https://issuer.example"}, "a function `jwt`"),
        ({"jwt": "secret"}, "a function `jwt`"),
        ({"tick": "1h"}, "shorter than 3600 seconds"),
        ({"tick": float("nan")}, "no length of time"),
        ({"ca_file": "missing.pem"}, "Cannot read certificates"),
    ],
)
def test_mistakes(device, options, message):
    with pytest.raises(UserError, match=message) as raised:
        Sender(device, **{"gateway": "https://gateway.example", **options})
    assert ":secret" not in str(raised.value) and "SECRET" not in str(raised.value)


@pytest.mark.slow
def test_only_a_pinned_key_needs_the_extra(tmp_path):
    (tmp_path / "plan.lock.json").write_text(small_lock().text)
    code = f"""
import sys
for name in [name for name in sys.modules if name.startswith(("hushbeat", "pyhpke", "cryptogr"))]:
    del sys.modules[name]
sys.modules["cryptography"] = sys.modules["pyhpke"] = None
from hushbeat_device import Device, Sender, load_lock
device = Device(load_lock("plan.lock.json"), "a", "ledger")
Sender(device, "https://gateway.example").step()
print("stepped")
Sender(device, "https://gateway.example", gateway_key="{KEY.public}")
"""
    done = python(code, tmp_path)
    assert done.stdout == "stepped\n" and 'pip install "./device[sender]"' in done.stderr
