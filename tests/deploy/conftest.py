"""The deployment's files as their own tools read them, and a way to run what they name."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from hushbeat.broker import free_port
from support.crashing import Fork, run_command
from support.kafka import install_scripts

DEPLOY = Path(__file__).parents[2] / "deploy"
PORTS = "5432 8050 8060 8070 8071 8443 9090 9092 9093 9094 9464 9465 9466 9467".split()  # noqa: SIM905


def _require(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program} on PATH")


def _tool(program, *arguments):
    _require(program)
    done = subprocess.run([program, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def tool():
    """Run a program from PATH, or skip, and return its output."""
    return _tool


@pytest.fixture(scope="session")
def deploy(tmp_path_factory):
    """A copy of deploy/ with new secrets, whose certificates name loopback too."""
    _require("openssl")
    copy = tmp_path_factory.mktemp("project") / "deploy"
    shutil.copytree(DEPLOY, copy, ignore=shutil.ignore_patterns("secrets"))
    script = copy / "compose" / "make-secrets.sh"
    script.write_text(script.read_text().replace("DNS:$name", "DNS:$name,IP:127.0.0.1"))
    _tool(script)
    return copy


@pytest.fixture(scope="session")
def compose(deploy):
    file = deploy / "compose" / "compose.yaml"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEVICES", "300")
        return json.loads(_tool("docker-compose", "--file", file, "config", "--format", "json"))


class Host:
    """Runs a container's command as a plain process, with its own mounts and variables.

    Its mount points move into a folder, its host names to loopback and its ports to free ones.
    Nothing else is changed, and nothing is confined. `hushbeat` is forked, which is quicker.
    """

    def __init__(self, folder):
        self.folder, self.processes = folder, {}
        self.ports = {port: free_port() for port in PORTS}
        self._settings = {}
        self._client = httpx.Client(trust_env=False, headers={"Connection": "close"})
        (folder / "bin").mkdir()

    def install_kafka(self):
        install_scripts(self.folder / "bin")

    def create(self, name, environment, files, volumes):
        """`files` and `volumes` map paths in the container to text, and to a volume's name."""
        root = self.folder / name
        self._settings[name] = (environment, [*files, *volumes])
        for target, volume in volumes.items():
            (self.folder / "volumes" / volume).mkdir(parents=True, exist_ok=True)
            (root / target[1:]).parent.mkdir(parents=True, exist_ok=True)
            (root / target[1:]).symlink_to(self.folder / "volumes" / volume)
        for target, text in files.items():
            (root / target[1:]).parent.mkdir(parents=True, exist_ok=True)
            (root / target[1:]).write_text(self.localize(name, text))

    def localize(self, name, text):
        hosts = "kafka|postgres|job|helper|warehouse|publisher|gateway|issuer|ohttp-relay"
        text = re.sub(rf"\b({hosts})(?=:\d{{4}}\b)|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(rf"\b({'|'.join(PORTS)})\b", lambda port: str(self.ports[port[0]]), text)
        targets = "|".join(map(re.escape, self._settings[name][1])) or "(?!)"
        return re.sub(rf"(?<![\w/])({targets})", lambda to: f"{self.folder / name}{to[0]}", text)

    def start(self, name, command):
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes[name] = self._spawn(name, command, log, log)

    def run(self, name, command):
        """As `docker exec`."""
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            status = self._spawn(name, command, out, err).wait()
            out.seek(0)
            err.seek(0)
            return subprocess.CompletedProcess(command, status, out.read(), err.read())

    def finish(self, name):
        assert self.processes.pop(name).wait() == 0, self.output(name)

    def output(self, name):
        return (self.folder / f"{name}.log").read_text()

    def get(self, port, path, **options):
        return self._client.get(f"http://127.0.0.1:{self.ports[port]}{path}", **options)

    def query(self, expression):
        """Ask Prometheus for each matching series' labels."""
        answer = self.get("9090", "/api/v1/query", params={"query": expression})
        return [series["metric"] for series in answer.raise_for_status().json()["data"]["result"]]

    def wait_for(self, condition):
        deadline = time.monotonic() + 180
        while time.monotonic() < deadline:
            for name, process in self.processes.items():
                assert not process.poll(), self.output(name)
            with suppress(httpx.HTTPError):
                if found := condition():
                    return found
            time.sleep(0.5)
        raise AssertionError({name: self.output(name)[-2000:] for name in self.processes})

    def kill(self, name):
        process = self.processes.pop(name)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, 9)
        process.kill()  # a fork may have no group of its own yet
        process.wait()

    def _spawn(self, name, command, stdout, stderr):
        given = {key: self.localize(name, value) for key, value in self._settings[name][0].items()}
        path = [self.folder / "bin", Path(sys.executable).parent, os.environ["PATH"]]
        given |= {"PATH": os.pathsep.join(map(str, path)), "OPENBLAS_NUM_THREADS": "1"}
        words = [self.localize(name, word) for word in command]
        if words[0] == "hushbeat":
            streams = [stdout.fileno(), stderr.fileno()]
            return Fork(run_command, words[1:], streams=streams, cwd=self.folder, environment=given)
        return subprocess.Popen(
            words, stdout=stdout, stderr=stderr, cwd=self.folder, env=given, start_new_session=True
        )


def _host(tmp_path_factory):
    _require("prometheus")
    _require("nginx")
    made = Host(tmp_path_factory.mktemp("host"))
    yield made
    for name in list(made.processes):
        made.kill(name)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    yield from _host(tmp_path_factory)


@pytest.fixture(scope="module")
def helper_host(tmp_path_factory, host):
    """The second organisation's machine, whose helper `host` can reach."""
    for made in _host(tmp_path_factory):
        made.ports["8060"] = host.ports["8060"]
        yield made
