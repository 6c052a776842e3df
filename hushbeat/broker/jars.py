"""Finding Java, and Kafka's jars: in KAFKA_HOME, or fetched once through Maven."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from functools import cache
from importlib.resources import files
from pathlib import Path

from filelock import FileLock

from hushbeat_core.errors import UserError

_LEAST_JAVA = 17
_COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


class MissingProgramError(UserError):
    """Java or Maven is not installed."""


@cache
def find_java() -> str:
    home = os.environ.get("JAVA_HOME")
    java = (home and shutil.which("java", path=Path(home) / "bin")) or shutil.which("java")
    remedy = (
        f"Install Java {_LEAST_JAVA} or later (on Debian: apt install default-jre-headless maven), "
        "or use a folder as the log, which needs none."
    )
    if not java:
        raise MissingProgramError(f"Kafka needs Java, and there is no `java` on PATH. {remedy}")
    answer = subprocess.run([java, "-version"], capture_output=True, text=True, check=False)
    version = re.search(r'version "(\d+)', answer.stderr)
    if not version or int(version[1]) < _LEAST_JAVA:
        raise MissingProgramError(f"{java} is too old for Kafka, or does not run. {remedy}")
    return java


def find_classpath() -> str:
    if home := os.environ.get("KAFKA_HOME"):
        jars = Path(home).absolute() / "libs"
        if not any(jars.glob("kafka_2.*.jar")):
            raise UserError(
                f"KAFKA_HOME is {home}, but {jars} holds no Kafka. Point it at an unpacked "
                "Kafka 4 release, or unset it to fetch one through Maven."
            )
        return str(jars / "*")
    pom = (files("hushbeat.broker") / "pom.xml").read_bytes()
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    folder = cache_home / "hushbeat" / f"kafka-{hashlib.sha256(pom).hexdigest()[:12]}"
    if not (folder / "libs").is_dir():
        try:
            _fetch(folder, pom)
        except OSError as error:
            raise UserError(
                f"Cannot keep Kafka in {folder}: {error.strerror}. Set XDG_CACHE_HOME to a "
                "folder with room, or KAFKA_HOME to an unpacked Kafka 4 release."
            ) from None
    return str(folder / "libs" / "*")


def _fetch(folder: Path, pom: bytes) -> None:
    maven = shutil.which("mvn")
    if not maven:
        raise MissingProgramError(
            "Kafka is fetched through Maven, and there is no `mvn` on PATH. Install Maven (on "
            "Debian: apt install maven), or set KAFKA_HOME to an unpacked Kafka 4 release."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if (folder / "libs").is_dir():
            return
        print(f"Fetching Apache Kafka through Maven, once, into {folder}", file=sys.stderr)
        draft, output = folder / "draft", folder / "maven.log"
        shutil.rmtree(draft, ignore_errors=True)
        (folder / "pom.xml").write_bytes(pom)
        command = [maven, "-B", _COPY_GOAL, "-DincludeScope=runtime", f"-DoutputDirectory={draft}"]
        with output.open("wb") as sink:
            done = subprocess.run(command, cwd=folder, stdout=sink, stderr=sink, check=False)
        if done.returncode:
            raise UserError(
                f"Maven could not fetch Kafka; {output} says why. Check the network, or set "
                "KAFKA_HOME to an unpacked Kafka 4 release."
            )
        draft.rename(folder / "libs")
