"""Who may read, and the command that decides it. Every server here listens on loopback."""

import re

import httpx
import pytest

from hushbeat_core.errors import UserError
from hushbeat_services.dashboard.access import Access, read_token
from hushbeat_services.server import listen
from support.browser import served
from support.crashing import Forked

TOKEN = "a-token-for-these-tests"


def status(url, **options):
    return httpx.get(url, trust_env=False, timeout=60, **options).status_code


@pytest.mark.parametrize(
    ("host", "code"),
    [
        ("localhost:8050", 200),
        ("LOCALHOST", 200),
        ("[::1]:8050", 200),
        ("rebound.example", 400),
        ("localhost.rebound.example", 400),
        ("localhost@rebound.example", 400),
        ("", 400),
    ],
)
def test_loopback_checks_the_host_header(api, varied_url, host, code):
    for path in ("", "healthz", "api/v1/status"):
        assert api.get(varied_url + path, headers={"host": host}).status_code == code


def test_a_token_guards_all_but_the_health_check(varied_store):
    access = Access.of("0.0.0.0", TOKEN, False, ["Pulse.example:443"])
    assert TOKEN not in repr(access)
    with served(varied_store, access) as url, httpx.Client(base_url=url, trust_env=False) as client:
        for path in ("", "static/main.js", "openapi.json", "api/v1/series", "api/v1/board.csv"):
            assert client.get(path).status_code == 401
        for wrong in (
            f"Bearer {TOKEN}x",
            "Bearer",
            "Basic ?",
            b"Basic \xff",
            b"Bearer \xff",
            TOKEN,
        ):
            assert client.get("", headers={"authorization": wrong}).status_code == 401
        assert client.get("healthz", headers={"host": "probe.example"}).status_code == 200
        assert client.get("", auth=("anyone", TOKEN)).status_code == 200
        for host, code in (("pulse.example", 200), ("other.example", 400)):
            headers = {"authorization": f"Bearer {TOKEN}", "host": host}
            assert client.get("api/v1/plan", headers=headers).status_code == code


def test_public_lets_anyone_read(varied_store):
    with served(varied_store, Access.of("0.0.0.0", None, True, [])) as url:
        assert status(f"{url}api/v1/plan", headers={"host": "any.example"}) == 200


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("0.0.0.0", None, False, []), "lets other machines in"),
        (("", None, False, []), "lets other machines in"),
        (("::", None, False, ["pulse.example"]), "lets other machines in"),
        (("0.0.0.0", "short", False, []), "16 to 512"),
        (("0.0.0.0", "", False, []), "16 to 512"),
        (("0.0.0.0", TOKEN, True, []), "contradict"),
        (("127.0.0.1", None, False, ["https://pulse.example/"]), "not a host"),
    ],
)
def test_unsafe_settings_are_refused(arguments, cause):
    with pytest.raises(UserError, match=cause):
        Access.of(*arguments)


def test_a_missing_token_file_and_a_busy_port_are_explained(tmp_path):
    with pytest.raises(UserError, match="Cannot read the token file"):
        read_token(tmp_path / "absent")
    with listen("127.0.0.1", 0) as taken, pytest.raises(UserError, match="is in use"):
        listen(*taken.getsockname())


@pytest.mark.slow
def test_the_command_serves_behind_its_token_and_stops_cleanly(varied_store, tmp_path):
    (file := tmp_path / "token").write_text(TOKEN + "\n")
    with Forked("dashboard", varied_store, "--port", 0, "--token-file", file) as command:
        url = command.wait_for(lambda: re.search(r"http://127.0.0.1:\d+/", command.output), "a URL")
        assert status(url[0]) == 401
        assert status(url[0], auth=("", TOKEN)) == 200
        assert command.stop() == 0
        assert TOKEN not in command.output
        assert "Traceback" not in command.output
