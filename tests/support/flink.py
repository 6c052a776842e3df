"""A real Flink cluster and Beam's job server, from Maven's jars.

`python -m support.flink`, in tests/, fetches the jars ahead of time. Flink listens on loopback.
Beam's job server and worker pool cannot be made to.
"""

import json
import os
import shutil
import socket
import subprocess
import urllib.request
from contextlib import contextmanager, suppress

import pytest

from hushbeat.broker import MissingProgramError, free_port
from hushbeat.broker.jars import find_java
from support.caches import cached_folder
from support.processes import wait_for

_POM = """<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>hushbeat</groupId><artifactId>flink</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.beam</groupId>
      <artifactId>beam-runners-flink-2.0</artifactId><version>2.77.0</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>2.0.16</version>
    </dependency>
  </dependencies>
</project>
"""
_COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_OPENED = ("java.util", "java.util.concurrent", "java.lang", "java.nio", "java.net", "sun.nio.ch")
_JAVA_OPTIONS = (
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "-Xms512m",
    "-Xmx1g",
    "-XX:MetaspaceSize=256m",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED),
)
_HOST_SETTINGS = (
    "jobmanager.rpc.address",
    "jobmanager.bind-host",
    "taskmanager.host",
    "taskmanager.bind-host",
    "rest.address",
    "rest.bind-address",
)
# Flink's start scripts would work these out.
_MEMORY = {
    "framework.heap.size": "128m",
    "framework.off-heap.size": "128m",
    "task.heap.size": "512m",
    "task.off-heap.size": "64m",
    "managed.size": "64m",
    "network.min": "64m",
    "network.max": "64m",
    "jvm-metaspace.size": "256m",
    "jvm-overhead.min": "192m",
    "jvm-overhead.max": "192m",
}
# With each job, Beam uploads its whole class path, but for paths that hold these words. The cluster
# has the same jars, and sending them round would take longer than all the rest.
_NOT_UPLOADED = "gradle/wrapper"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch_jars():
    def fill(folder):
        if not shutil.which("mvn"):
            pytest.skip("needs Maven (`mvn`), to fetch Flink")
        (folder / "pom.xml").write_text(_POM)
        into = f"-DoutputDirectory={_NOT_UPLOADED}"
        command = ["mvn", "-B", _COPY_GOAL, "-DincludeScope=runtime", into]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:]

    return cached_folder("flink-jars", _POM, fill) / _NOT_UPLOADED


class Flink:
    def __init__(self, folder):
        try:
            self._java = find_java()
        except MissingProgramError:
            pytest.skip("needs Java 17 or later, to run Flink")
        self._jars, self.folder = fetch_jars(), folder
        self._rest_port, self._job_port = free_port(), free_port()
        self._processes = []
        self.task_managers = []

    def launch(self):
        """Returns at once, so that a test can work while Java starts."""
        settings = {
            **dict.fromkeys(_HOST_SETTINGS, "127.0.0.1"),
            **{f"taskmanager.memory.{key}": size for key, size in _MEMORY.items()},
            "jobmanager.rpc.port": free_port(),
            "rest.port": self._rest_port,
            "taskmanager.cpu.cores": 1,
            # A job is spread over both task managers, and either has room for all of it.
            "taskmanager.numberOfTaskSlots": 2,
            "taskmanager.load-balance.mode": "SLOTS",
            "io.tmp.dirs": self.folder,
            "web.tmpdir": self.folder,
            "execution.checkpointing.dir": (self.folder / "checkpoints").as_uri(),
            "restart-strategy.type": "fixed-delay",
            "restart-strategy.fixed-delay.attempts": 100,
            "classloader.resolve-order": "parent-first",
            "heartbeat.interval": "1 s",
            "cluster.registration.error-delay": "1 s",
            "pekko.retry-gate-closed-for": 50,
        }
        self.folder.mkdir(exist_ok=True)
        text = "".join(f"{key}: {value}\n" for key, value in settings.items())
        (self.folder / "config.yaml").write_text(text)
        self._spawn(
            "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint",
            f"--configDir={self.folder}",
        )
        self._spawn(
            "org.apache.beam.runners.flink.FlinkJobServerDriver",
            f"--flink-master=127.0.0.1:{self._rest_port}",
            f"--flink-conf-dir={self.folder}",
            f"--artifacts-dir={self.folder / 'artifacts'}",
            "--job-host=127.0.0.1",
            f"--job-port={self._job_port}",
            "--artifact-port=0",
            "--expansion-port=0",
        )

    def add_task_manager(self):
        main_class = "org.apache.flink.runtime.taskexecutor.TaskManagerRunner"
        self.task_managers.append(self._spawn(main_class, f"--configDir={self.folder}"))

    def wait_until_ready(self):
        def ready():
            assert all(process.poll() is None for process in self._processes), "Flink stopped"
            with suppress(OSError), socket.create_connection(("127.0.0.1", self._job_port), 1):
                return self.get("overview")["taskmanagers"] == len(self.task_managers)

        wait_for(ready, "Flink to start", 240)

    def beam_options(self):
        return [
            "--streaming",
            "--runner=PortableRunner",
            f"--job_endpoint=127.0.0.1:{self._job_port}",
            f"--flink_master=127.0.0.1:{self._rest_port}",
            "--environment_type=LOOPBACK",
            "--parallelism=2",
            "--checkpointing_interval=2000",
        ]

    def get(self, path):
        with _DIRECT.open(f"http://127.0.0.1:{self._rest_port}/{path}", timeout=30) as answer:
            return json.load(answer)

    def checkpoints(self):
        """Flink's counts for the only job: `completed`, `restored` and more."""
        (job,) = self.get("jobs")["jobs"]
        return self.get(f"jobs/{job['id']}/checkpoints")["counts"]

    def kill(self):
        for process in self._processes:
            process.kill()
            process.wait()

    def _spawn(self, main_class, *arguments):
        jars = map(str, sorted(self._jars.iterdir()))
        command = [self._java, *_JAVA_OPTIONS, "-cp", os.pathsep.join(jars), main_class, *arguments]
        name = f"{len(self._processes)}-{main_class.rpartition('.')[2]}.log"
        with (self.folder / name).open("wb") as sink:
            process = subprocess.Popen(command, cwd=self.folder, stdout=sink, stderr=sink)
        self._processes.append(process)
        return process


@contextmanager
def starting_flink(folder):
    cluster = Flink(folder)
    try:
        cluster.launch()
        cluster.add_task_manager()
        cluster.add_task_manager()
        yield cluster
    finally:
        cluster.kill()


if __name__ == "__main__":
    print(fetch_jars())
