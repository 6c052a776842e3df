"""The two commands: their limits, their stop, and their users' mistakes."""

import signal
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPSConnection
from urllib.parse import urlsplit

import pytest

from hushbeat import UserError
from hushbeat.broker import free_port
from hushbeat_core.times import DAY
from hushbeat_releases.store import Store
from hushbeat_services.edge.fetching import Source
from hushbeat_services.gateway import running as gateways
from hushbeat_services.gateway.admission import Admission
from hushbeat_services.gateway.announcer import check_hand_overs
from hushbeat_services.issuer import running as issuers
from hushbeat_services.server import Tls
from support.commands import hushbeat
from support.gateway import Site, forked, make_report, read_metrics, reports_in, send
from support.kafka import make_certificate
from support.plans import DAY_ONE, make_lock
from support.processes import wait_for

LOCK, NEXT = make_lock(time__revisions=["1h"]), make_lock(name="next")
HEAD = b"POST /reports HTTP/1.1\r\nHost: gateway\r\nContent-Length: 35\r\n\r\n"


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path, LOCK)
    with site.http:
        yield site


def connect(url, first=b""):
    peer = socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=60)
    peer.sendall(first)
    return peer


def heard(peer):
    """All that the server says before it closes the connection."""
    said = b""
    with peer, suppress(ConnectionError):
        while part := peer.recv(4096):
            said += part
    return said


def test_a_route_and_a_port_are_enough_on_loopback_and_a_stop_answers_what_is_held(site):
    reports, port = [make_report(LOCK, DAY_ONE) for _ in range(20)], free_port()
    options = ["--port", 0, "--hold-seconds", 30, "--metrics-port", port]
    with (
        forked("gateway", "--route", site.plans[0], site.logs[0], *options) as gateway,
        ThreadPoolExecutor(20) as pool,
    ):
        assert site.http.get(f"{gateway.url}healthz").json() == {"status": "ok"}
        assert site.http.get(f"{gateway.url}announcement").status_code == 404
        unfinished = connect(gateway.url, HEAD)
        answers = [pool.submit(send, gateway.url, report) for report in reports]
        wait_for(lambda: read_metrics(port)["hushbeat_gateway_reports_held"] == 20, "the reports")
        assert gateway.stop(signal.SIGTERM) == 0
        assert [answer.result() for answer in answers] == [204] * 20
        assert heard(unfinished) == b""
        assert gateway.output.splitlines()[2:] == []
    stored = reports_in(site.logs[0], LOCK)
    assert sorted(stored) == sorted(reports)
    assert stored != reports  # by chance, once in 20! = 2e18 runs


def test_both_commands_work_together_over_tls(site):
    certificate = make_certificate(site.folder, "server")
    tls = ["--tls-cert", certificate, "--tls-key", site.folder / "server.key"]
    trust, report = ssl.create_default_context(cafile=certificate), make_report(LOCK, time.time())
    site.http.close()
    site.http = type(site.http)(verify=trust, timeout=90, trust_env=False)
    with site.http, forked(*site.issuer_arguments(*tls)) as issuer:
        site.issuer_url = issuer.url
        with forked(*site.gateway_arguments(*tls, "--issuer-ca", certificate)) as gateway:
            token = site.token("kim", report)
            assert site.post(report, token, gateway.url).status_code == 204
            with closing(HTTPSConnection(urlsplit(gateway.url).netloc, context=trust)) as direct:
                direct.request("GET", "/reports")
                assert direct.getresponse().status == 405
                assert (direct.sock.version(), direct.sock.session.has_ticket) == ("TLSv1.3", False)
            assert heard(connect(gateway.url, HEAD)) == b""
            for command in (gateway, issuer):
                assert command.stop(signal.SIGTERM) == 0
                assert command.output.splitlines()[2:] == []


def test_slow_peers_are_dropped_at_every_stage(site):
    make_certificate(site.folder, "server")
    tls, port = Tls.of(*[site.folder / "server.pem"] * 2), free_port()
    with (
        site.gateway(request_seconds=1, tls=tls) as secure,
        site.gateway(request_seconds=1, metrics_port=port) as plain,
    ):
        silent = [connect(secure.url), connect(secure.url, b"\x16\x03\x01"), connect(plain.url)]
        half_a_body, dripping = connect(plain.url, HEAD + b"R"), connect(plain.url, HEAD[:-2])
        with dripping, pytest.raises(ConnectionError):
            for _ in range(600):
                dripping.sendall(b"A: b\r\n")
                time.sleep(0.1)
        assert [heard(peer) for peer in silent] == [b""] * 3
        assert heard(half_a_body)[:12] in (b"HTTP/1.1 408", b"")
        assert read_metrics(port)["hushbeat_gateway_connections_dropped_total slow"] >= 2
        wait_for(lambda: not read_metrics(port)["hushbeat_gateway_connections"], "no connection")


def test_oversized_requests_are_refused_before_they_end(site):
    with site.gateway(request_seconds=50) as (url, _):
        endless = HEAD.replace(b"35", b"9999999999") + bytes(10_000)
        assert heard(connect(url, endless)).startswith(b"HTTP/1.1 422")
        assert heard(connect(url, HEAD[:-2] + b"A: " + b"b" * 20_000)).startswith(b"HTTP/1.1 400")


def test_idle_connections_give_way_and_those_with_a_report_do_not(site):
    limits = {"max_connections": 3, "hold_seconds": 30, "request_seconds": 50}
    with ThreadPoolExecutor(3) as pool, ExitStack() as stack:
        url, _ = stack.enter_context(site.gateway(metrics_port=(port := free_port()), **limits))
        idle = [connect(url) for _ in range(20)]
        answers = [pool.submit(send, url, make_report(LOCK, DAY_ONE)) for _ in range(3)]
        wait_for(lambda: read_metrics(port)["hushbeat_gateway_reports_held"] == 3, "the reports")
        assert {heard(peer) for peer in idle} == {b""}
        assert send(url, make_report(LOCK, DAY_ONE)) is None
        assert read_metrics(port)["hushbeat_gateway_connections"] == 3
        stack.close()
        assert [answer.result() for answer in answers] == [204] * 3


def test_an_unforeseen_error_is_told_without_the_request(site, monkeypatch, caplog):
    async def fail(_, request):
        raise KeyError(request.body)

    monkeypatch.setattr(Admission, "take", fail)
    with site.gateway():
        assert site.post(b"private").status_code == 500
    assert "KeyError" in caplog.text and "private" not in caplog.text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"host": "gateway.example"}, "Give --tls-cert"),
        ({"host": "gateway.example", "tls": Tls("a", "b")}, "or --no-tokens"),
        ({"issuer": "https://tokens.example"}, "with --store"),
        ({"issuer": "https://tokens.example", "no_tokens": True}, "Give one of them"),
        ({"store": "unused.db"}, "Give --issuer"),
        ({"hold_seconds": float("nan")}, "from 0.01 to 30"),
        ({"hand_overs": [DAY_ONE]}, "Give --key"),
    ],
)
def test_unsafe_or_unclear_settings_are_refused(changes, message):
    with pytest.raises(UserError, match=message):
        gateways.Settings(routes=[], **changes)


def test_keys_and_jwts_cross_no_network_in_the_clear():
    with pytest.raises(UserError, match="Give --tls-cert"):
        issuers.Settings([], "store", "name", "jwks", "iss", "aud", host="tokens.example")
    for url in ("http://tokens.example", "https://kim:secret@tokens.example", "tokens", "https://"):
        with pytest.raises(UserError, match="must be an https:// URL with no credentials"):
            Source(url, "--issuer")


def test_a_hand_over_must_fit_its_plans():
    with pytest.raises(UserError, match="oldest first"):
        check_hand_overs([LOCK, NEXT], [DAY_ONE, DAY_ONE + DAY])
    with pytest.raises(UserError, match="not a period boundary"):
        check_hand_overs([LOCK, NEXT], [DAY_ONE + 900])


def test_the_gateway_says_which_way_a_hand_over_leads(tmp_path):
    site = Site(tmp_path, LOCK, NEXT)
    with site.http, forked(*site.gateway_arguments("--hand-over", "2026-03-03")) as gateway:
        told = "At 2026-03-03T00:00:00Z, devices move from {} to {}.".format(*site.plans)
        gateway.wait_for(lambda: told in gateway.output, "the hand-over")


def test_tokens_with_no_key_to_announce_them_get_a_warning(site):
    with site.issuer():
        arguments = site.gateway_arguments()
        arguments.remove("--key")
        arguments.remove(site.key_file)
        with forked(*arguments) as gateway:
            gateway.wait_for(lambda: "With no --key" in gateway.output, "the warning")


def test_a_certificate_that_is_not_trusted_names_the_option_that_trusts_it(site):
    tls = Tls(make_certificate(site.folder, "own"), site.folder / "own.pem")
    with site.gateway(tls=tls), pytest.raises(UserError, match="Check --issuer-ca"):
        Source(site.gateway_url, "--issuer").get()


def test_each_service_needs_a_store_of_its_own(site):
    Store.create(releases := site.folder / "releases.db", LOCK).close()
    with pytest.raises(UserError, match="a plan's releases"), site.issuer(store=releases):
        pass
    shared = site.gateway
    with (
        site.issuer(),
        pytest.raises(UserError, match="an issuer"),
        shared(store=site.issuer_store),
    ):
        pass


def test_a_mistake_on_the_command_line_is_explained(site):
    plan, log = site.plans[0], site.logs[0]
    (site.folder / "long.lock.json").write_text(
        make_lock(time__period="15m", time__revisions=["30d"]).text
    )
    issuer = site.issuer_arguments()
    mistakes = {
        "takes two values": ["gateway", "--route", plan, "--port", 0],
        "routed twice": ["gateway", "--route", plan, log, f"--route={plan}", log],
        "periods open": [*issuer, site.folder / "long.lock.json"],
        "Check --jwks": [*issuer, "--jwks", site.folder / "absent.json"],
    }
    for message, arguments in mistakes.items():
        assert message in hushbeat(*arguments, status=2).stderr
