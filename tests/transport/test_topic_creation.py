"""Creating topics under a managed cluster's policy. benchmarks/faults.py has three copies."""

import os
import subprocess
from pathlib import Path

import pytest

from hushbeat.broker import Broker
from hushbeat.broker.jars import find_classpath, find_java
from hushbeat_core.errors import UserError
from hushbeat_transport.address import open_log
from hushbeat_transport.log import Cursor, Rejection
from support.kafka import (
    fresh_topic,
    install_scripts,
    own_settings,
    read_to_end,
    require_kafka,
    running,
)
from support.processes import wait_for

pytestmark = pytest.mark.service

SETUP = Path(__file__).parents[2] / "deploy" / "kafka" / "setup.sh"
LETTER = Rejection("foreign", 0, 0, 0, 1, 1)
SUFFIXES = ("", ".claims", ".rejected")
POLICY = """
import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

public class Managed implements CreateTopicPolicy {
    public void validate(RequestMetadata request) {
        Map<String, String> configs = request.configs();
        String topic = request.topic();
        if (topic.startsWith("free")) return;
        if (configs.containsKey("compression.type")) refuse("Not on this plan");
        if (Long.parseLong(configs.getOrDefault("segment.bytes", "52428800")) < 52428800)
            refuse("segment.bytes must be at least 52428800");
        if (topic.startsWith("strict") && configs.containsKey("message.timestamp.type"))
            refuse("Timestamps are fixed");
        if (topic.startsWith("insistent") && !configs.containsKey("min.insync.replicas"))
            refuse("Say how many copies");
    }
    void refuse(String why) { throw new PolicyViolationException(why); }
    public void configure(Map<String, ?> configs) {}
    public void close() {}
}
"""


@pytest.fixture(scope="module")
def managed(tmp_path_factory):
    require_kafka()
    folder = tmp_path_factory.mktemp("managed")
    (folder / "Managed.java").write_text(POLICY)
    javac = [find_java(), "-m", "jdk.compiler/com.sun.tools.javac.Main", "-proc:none"]
    (clients,) = Path(find_classpath()).parent.glob("kafka-clients-*.jar")
    subprocess.run([*javac, "-cp", clients, folder / "Managed.java"], check=True)

    class Managed(Broker):
        @staticmethod
        def java_command(main_class, *arguments):
            command = Broker.java_command(main_class, *arguments)
            command[command.index("-cp") + 1] += f"{os.pathsep}{folder}"
            return command

    properties = {
        "create.topic.policy.class.name": "Managed",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "log.initial.task.delay.ms": "0",
        "log.retention.check.interval.ms": "200",
    }
    with running(Managed(folder / "broker", properties=properties)) as broker:
        yield broker


def use_all_three(address):
    log = open_log(address)
    log.prepare(replay=False, keep_seconds=60)
    log.writer().append([b"report"])
    assert [value for _, value in read_to_end(log.reader(Cursor(0)))] == [b"report"]
    assert log.claim("plan", "store").store_id == "store"
    log.set_aside([LETTER])
    assert log.rejections() == [LETTER]
    return log


@pytest.fixture(scope="module")
def allowed(managed):
    """What each topic has where nothing is refused, less what the policy forbids."""
    use_all_three(f"{managed.address}/free")
    forbidden = ("compression.type", "segment.bytes")
    return [
        {name: value for name, value in settings.items() if name not in forbidden}
        for settings in (own_settings(managed, f"free{suffix}") for suffix in SUFFIXES)
    ]


def test_only_the_refused_settings_are_left_out_and_each_is_named(managed, allowed, caplog):
    topic = fresh_topic()
    use_all_three(f"{managed.address}/{topic}")
    assert [own_settings(managed, topic + suffix) for suffix in SUFFIXES] == allowed
    assert [message.partition(" was created without it")[0] for message in caplog.messages] == [
        f"Kafka refuses compression.type=uncompressed, so the topic {topic}",
        f"Kafka refuses segment.bytes=1048576, so the topic {topic}.claims",
        f"Kafka refuses segment.bytes=2097152, so the topic {topic}.rejected",
    ]


def test_a_needed_setting_is_never_left_out(managed):
    log = open_log(f"{managed.address}/strict")
    with pytest.raises(UserError, match=r"Timestamps are fixed.*type=LogAppendTime"):
        log.prepare(replay=False, keep_seconds=60)
    assert log.state() is None


def test_a_policy_may_insist_on_copies_in_sync(managed):
    open_log(f"{managed.address}/insistent").prepare(replay=False, keep_seconds=60)
    assert own_settings(managed, "insistent")["min.insync.replicas"] == "2"


def test_dead_letters_without_timestamps_age_by_the_brokers_clock(managed):
    log, folder = use_all_three(f"{managed.address}/free-aging"), managed.folder / "data"
    witness = use_all_three(f"{managed.address}/free-fresh")
    (segment,) = folder.glob("free-aging.rejected-0/*.log")
    os.utime(segment, (1, 1))
    wait_for(lambda: not log.rejections(), "retention")
    assert witness.rejections() == [LETTER]


def run_setup(broker, folder, topic):
    install_scripts(folder)
    environment = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}", "REPLICAS": "1"}
    command = ["sh", SETUP, broker.server, topic]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_the_script_leaves_out_the_same(managed, allowed, tmp_path):
    topic = fresh_topic()
    done = run_setup(managed, tmp_path, topic)
    assert done.returncode == 0, done.stderr
    assert [own_settings(managed, topic + suffix) for suffix in SUFFIXES] == allowed
    assert f"{topic} is without: compression.type=uncompressed\n" in done.stderr
    assert f"{topic}.claims is without: segment.bytes=1048576\n" in done.stderr


def test_the_script_stops_when_a_needed_setting_is_refused(managed, tmp_path):
    done = run_setup(managed, tmp_path, "strict-script")
    assert done.returncode == 1
    assert "Timestamps are fixed" in done.stderr
