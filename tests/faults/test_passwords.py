"""Passwords for Kafka and PostgreSQL stay out of logs, errors and all that Beam is given."""

import base64
import bz2
import re
import zlib
from contextlib import suppress

import apache_beam as beam
import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

import hushbeat
from hushbeat.broker import free_port
from hushbeat_pipelines.streaming import streaming_options
from support.crashing import run_to_end
from support.kafka import SecuredBroker, admin, running
from support.prism import prism_options
from support.trials import BRIEF, PastFleet, Trial

pytestmark = pytest.mark.service

SECRET = "hunter2"


@pytest.fixture(scope="module")
def deployed(tmp_path_factory, postgres):
    folder = tmp_path_factory.mktemp("passwords")
    with running(SecuredBroker(folder, {"job": f"kafka-{SECRET}"})) as broker:
        topics = ResourcePattern(ResourceType.TOPIC, "*")
        with admin(broker) as client:
            rights = ACL("User:job", "*", ACLOperation.ALL, ACLPermissionType.ALLOW, topics)
            client.create_acls([rights])
        store = postgres.create_database().replace("postgres@", f"postgres:db-{SECRET}@")
        trial = Trial(folder / "trial", f"{broker.address}/reports", store, BRIEF)
        fleet = PastFleet(trial)
        fleet.finish(2)
        trial.log = f"{broker.sasl_address}/reports"
        yield broker, trial, fleet, broker.client_config(folder / "job.properties", "job")


def test_the_submitted_pipeline_and_its_options_hold_none(deployed):
    _, trial, _, config = deployed
    job = hushbeat.open_job(
        trial.plan, log=trial.log, store=trial.store, replay=True, kafka_config=config
    )
    options = streaming_options(prism_options())
    pipeline = beam.Pipeline(options=options)
    pipeline | hushbeat.ReadLog(job) | hushbeat.PublishReleases(job)
    sent = pipeline.to_runner_api().SerializeToString()
    parts = [sent, repr(options.get_all_options()).encode()]
    for text in re.findall(rb"(?:QlpoO|eN)[A-Za-z0-9+/]{40,}=*", sent):  # compressed pickles
        packed = base64.b64decode(text[: len(text) // 4 * 4])
        for unpacker in (bz2.BZ2Decompressor(), zlib.decompressobj()):
            with suppress(OSError, zlib.error):
                parts.append(unpacker.decompress(packed))
    everything = b"".join(parts)
    assert job.store.address.encode() in everything, "the pickles were opened"
    assert config.name.encode() in everything
    assert SECRET.encode() not in everything


def test_a_verbose_streaming_run_prints_none(deployed):
    _, trial, fleet, config = deployed
    arguments = trial.replay_run("--kafka-config", config, "--verbose", "--", *prism_options())
    output = run_to_end(arguments)
    assert trial.counts() == fleet.counts()
    assert "apache_beam" in output
    assert SECRET not in output


def test_errors_hold_none(deployed, postgres, tmp_path):
    broker, trial, _, config = deployed
    wrong = broker.client_config(tmp_path / "wrong.properties", "job", f"wrong-{SECRET}")
    refused = run_to_end(trial.replay_run("--kafka-config", wrong, "--verbose"), expect=2)
    arguments = trial.replay_run("--kafka-config", config, "--verbose")
    away = trial.store.replace(f":{postgres.port}/", f":{free_port()}/")
    unreachable = run_to_end([away if a == trial.store else a for a in arguments], expect=2)
    assert "error:" in refused
    assert "Cannot use the store" in unreachable
    assert SECRET not in refused + unreachable
