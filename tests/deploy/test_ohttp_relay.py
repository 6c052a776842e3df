"""What the Compose stack's nginx tells a gateway of a device, and what it writes down."""

import ssl
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import httpx
import pytest

from support.containers import command_of, create_service

pytestmark = pytest.mark.service


@contextmanager
def recording_gateway(port, key_file):
    heard = []

    class Record(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            heard.append((self.path, dict(self.headers), body))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"sealed answer")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(key_file)
    with HTTPServer(("127.0.0.1", port), Record) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield heard
        finally:
            server.shutdown()


def test_only_the_sealed_body_goes_on_and_only_to_the_gateway(host, compose, deploy):
    secrets = deploy / "compose" / "secrets"
    create_service(host, compose, "ohttp-relay")
    host.start("ohttp-relay", command_of(compose, "ohttp-relay"))
    telling = {"x-forwarded-for": "192.0.2.7", "cookie": "kim", "content-type": "text/kim"}
    with httpx.Client(
        base_url=f"https://127.0.0.1:{host.ports['8443']}",
        verify=ssl.create_default_context(cafile=secrets / "devices.crt"),
        trust_env=False,
        timeout=60,
    ) as device:
        assert host.wait_for(lambda: device.get("/").status_code) == 403
        with recording_gateway(host.ports["8070"], secrets / "gateway.pem") as heard:
            answer = device.post("/?who=kim", content=b"sealed", headers=telling)
            assert device.post("/reports", content=b"plain").status_code == 404
        assert answer.content == b"sealed answer"
        bare = {"Host": "gateway", "Content-Type": "message/ohttp-req", "Content-Length": "6"}
        assert heard == [("/ohttp", bare, b"sealed")]
        with recording_gateway(host.ports["8070"], secrets / "issuer.pem") as heard:
            assert device.post("/", content=b"sealed").status_code == 502
        assert not heard
    assert host.output("ohttp-relay") == ""
