"""The faults of kafka-python that Hushbeat patches, each shown on the library as it comes.

When a later version makes one of these fail, remove its patch from topic/network.py or
topic/clients.py.
"""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest
from kafka import KafkaAdminClient, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.selector import NetworkSelector
from kafka.net.transport import KafkaTCPTransport
from kafka.producer import kafka as producer_module

from hushbeat_transport.kafka.network import Network, _read_before_hang_up
from support.kafka import create, fresh_topic

pytestmark = pytest.mark.service


def ours(**options):
    return Network("hushbeat", **options)


def test_a_failed_first_contact_hides_its_cause_and_leaves_a_thread():
    networks, before = [], set(threading.enumerate())

    def remembered(**options):
        networks.append(KafkaNetClient(**options))
        return networks[-1]

    with socket.socket() as closed, pytest.raises(errors.KafkaTimeoutError) as caught:
        closed.bind(("127.0.0.1", 0))
        server = f"127.0.0.1:{closed.getsockname()[1]}"
        KafkaAdminClient(
            bootstrap_servers=server, bootstrap_timeout_ms=300, kafka_client=remembered
        )
    left = set(threading.enumerate()) - before
    networks[0].close()
    assert "refused" not in f"{caught.value} {caught.value.__context__}".lower()
    assert left


def test_a_tls_handshake_outlasts_every_timeout():
    script = """if True:
        import sys, kafka
        print(flush=True)
        kafka.KafkaAdminClient(
            bootstrap_servers=sys.argv[1], security_protocol="SSL", bootstrap_timeout_ms=500,
            request_timeout_ms=500,
        )
    """
    with socket.create_server(("127.0.0.1", 0)) as silent:
        command = [sys.executable, "-c", script, f"127.0.0.1:{silent.getsockname()[1]}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
            try:
                client.stdout.readline()
                with pytest.raises(subprocess.TimeoutExpired):
                    client.wait(3)
            finally:
                client.kill()


@pytest.mark.parametrize(("patched", "heard"), [(False, []), (True, [b"wrong password"])])
def test_an_answer_that_comes_with_a_hang_up_is_dropped(patched, heard):
    near, far = socket.socketpair()
    near.setblocking(False)
    with far:
        far.sendall(b"wrong password")
    received = []
    with closing(NetworkSelector()) as loop:
        transport = KafkaTCPTransport(loop, near)
        transport.set_protocol(
            SimpleNamespace(data_received=received.append, connection_lost=id, _sensors=None)
        )
        if patched:
            _read_before_hang_up(transport)
        transport.resume_reading()
        while not transport.is_closing():
            loop.poll(10)
    assert received == heard


@pytest.mark.parametrize(("network", "allowed"), [(KafkaNetClient, True), (ours, False)])
def test_topics_may_be_created_whatever_the_option_says(network, allowed):
    with closing(network(allow_auto_create_topics=False)) as client:
        assert client.cluster.metadata_request().allow_auto_topic_creation is allowed


@pytest.mark.parametrize(("network", "racing"), [(KafkaNetClient, True), (ours, False)])
def test_sockets_are_closed_under_the_running_thread(broker, monkeypatch, network, racing):
    label = fresh_topic()
    client = KafkaAdminClient(
        bootstrap_servers=broker.server, client_id=label, kafka_client=network
    )
    client.list_topics()
    (loop,) = (thread for thread in threading.enumerate() if label in thread.name)
    running, close, caller = [], KafkaTCPTransport.close, threading.current_thread()

    def watched(transport):
        if threading.current_thread() is caller:
            running.append(loop.is_alive())
        close(transport)

    monkeypatch.setattr(KafkaTCPTransport, "close", watched)
    client.close()
    assert set(running) == {racing}


def test_closing_a_producer_with_unsent_records_leaves_it_running(broker):
    topic = fresh_topic()
    create(broker, topic, {})
    with closing(KafkaProducer(bootstrap_servers=broker.server, client_id=topic)) as producer:
        producer.send(topic, b"first").get(30)
        os.kill(broker.pid, signal.SIGSTOP)
        try:
            producer.send(topic, b"second")
            with pytest.raises(errors.KafkaTimeoutError):
                producer.close(0.1)
            assert any(topic in thread.name for thread in threading.enumerate())
        finally:
            os.kill(broker.pid, signal.SIGCONT)


def test_a_collected_producer_silences_all_others(broker, monkeypatch):
    monkeypatch.setattr(producer_module, "log", logging.getLogger(producer_module.__name__))
    KafkaProducer(bootstrap_servers=broker.server).__del__()
    assert not isinstance(producer_module.log, logging.Logger)
