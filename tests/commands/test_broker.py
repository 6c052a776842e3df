"""`hushbeat broker` and `hushbeat rejected`, run as a user runs them."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from hushbeat_transport.address import open_log
from hushbeat_transport.log import Cursor, Rejection
from support.commands import hushbeat
from support.kafka import read_to_end, require_kafka

pytestmark = pytest.mark.service

HUSHBEAT = [sys.executable, "-m", "hushbeat"]


def refusal(*arguments, **environment):
    command = [*HUSHBEAT, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1), done.stderr
    return done.stderr


@contextmanager
def broker_command(folder, stop):
    command = [*HUSHBEAT, "broker", "--port", "0", "--dir", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("kafka://127.0.0.1:")
            yield address
        finally:
            process.send_signal(stop)
        assert process.wait(60) == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])))


def test_it_stops_cleanly_and_starts_again_with_its_data(tmp_path):
    require_kafka()
    folder = tmp_path / "données du broker"
    with broker_command(folder, signal.SIGINT) as address:
        log = open_log(address)
        log.prepare(replay=False, keep_seconds=60)
        log.writer().append([b"kept"])
        assert "Another broker" in refusal("broker", "--port", 0, "--dir", folder)
    with broker_command(folder, signal.SIGTERM) as address:
        assert [value for _, value in read_to_end(open_log(address).reader(Cursor(0)))] == [b"kept"]


def test_it_listens_on_loopback_only(broker):
    process = Path(f"/proc/{broker.pid}")
    if not process.exists():
        pytest.skip("needs Linux's /proc, to list a process's sockets")
    sockets = {os.path.realpath(fd).rpartition("/")[2] for fd in (process / "fd").iterdir()}
    tables = [table.read_text() for table in (process / "net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    listening = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
    assert [address.partition(":")[0] for address in listening] == ["0100007F"] * 2


def test_a_taken_port_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refusal("broker", "--port", taken.getsockname()[1])


def test_missing_java_is_explained(tmp_path):
    assert "Install Java" in refusal("broker", "--port", 0, PATH=str(tmp_path), JAVA_HOME="")


def test_missing_maven_and_a_wrong_kafka_home_are_explained(tmp_path):
    require_kafka()
    (tmp_path / "java").symlink_to(shutil.which("java"))
    bare = {"PATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "KAFKA_HOME": ""}
    assert "Install Maven" in refusal("broker", "--port", 0, **bare)
    assert "holds no Kafka" in refusal("broker", "--port", 0, KAFKA_HOME=str(tmp_path))


def test_a_folder_of_other_things_is_left_alone(tmp_path):
    require_kafka()
    (tmp_path / "server.properties").write_text("mine")
    assert "other files" in refusal("broker", "--port", 0, "--dir", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_rejected_lists_the_dead_letters(tmp_path):
    assert "no log at" in refusal("rejected", tmp_path)
    log = open_log(str(tmp_path))
    log.prepare(replay=False, keep_seconds=0)
    log.set_aside([Rejection("truncated", 0, 7, 80, 3, 86_400_000)])
    assert hushbeat("rejected", tmp_path).stdout.splitlines() == [
        "arrival,reason,partition,offset,byte,length",
        "1970-01-02T00:00:00Z,truncated,0,7,80,3",
    ]
    assert json.loads(hushbeat("rejected", tmp_path, "--json").stdout)[0]["offset"] == 7
