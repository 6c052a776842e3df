"""A real PostgreSQL server on loopback, and a real PgBouncer in front of it."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pytest

from hushbeat.broker import free_port


@dataclass(frozen=True)
class Postgres:
    programs: Path
    folder: Path
    port: int

    def url(self, database: str = "postgres", user: str = "postgres") -> str:
        """`postgres` is the superuser. Every role is trusted, with or without a password."""
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def create_database(self) -> str:
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self) -> None:
        options = (
            f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' "
            "-c fsync=off"
        )
        self.run("pg_ctl", "start", "-w", "-l", "server.log", "-o", options)

    def stop(self) -> None:
        if (self.folder / "data" / "postmaster.pid").exists():
            self.run("pg_ctl", "stop", "-w", "-m", "fast")

    def run(self, program: str, *arguments: str) -> None:
        done = subprocess.run(
            [self.programs / program, "-D", self.folder / "data", *arguments],
            cwd=self.folder,
            user=self.folder.stat().st_uid if os.geteuid() == 0 else None,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def running_postgres() -> Iterator[Postgres]:
    packaged = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = packaged[-1] if packaged else shutil.which("initdb")
    if not initdb:
        pytest.skip("needs PostgreSQL: no initdb on PATH or under /usr/lib/postgresql")
    # PostgreSQL refuses to run as root, and pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory(prefix="hushbeat-postgres-") as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
        server = Postgres(Path(initdb).resolve().parent, Path(folder), free_port())
        server.run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
        try:
            server.start()
            yield server
        finally:
            server.stop()


@contextmanager
def running_pgbouncer(server: Postgres, pool_mode: str) -> Iterator[int]:
    """The port of a PgBouncer with default settings, but for the size of its pool."""
    if not (program := shutil.which("pgbouncer")):
        pytest.skip("needs pgbouncer on the PATH")
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="hushbeat-pgbouncer-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "users.txt").write_text('"postgres" ""\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {folder}/users.txt\npool_mode = {pool_mode}\n"
            # Sessions are then shared for certain. In session mode each client needs its own.
            + ("default_pool_size = 1\n" if pool_mode == "transaction" else "")
        )
        user = ["--user", "nobody"] if os.geteuid() == 0 else []  # it refuses to run as root
        with subprocess.Popen([program, "--quiet", *user, folder / "pgbouncer.ini"]) as pooler:
            try:
                while not _listening(port):
                    assert pooler.poll() is None, "PgBouncer did not start"
                    time.sleep(0.05)
                yield port
            finally:
                pooler.terminate()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
