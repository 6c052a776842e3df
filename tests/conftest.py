"""Real servers, shared by a process's tests; their marker and order; and that CI skips nothing."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack

import pytest


def pytest_configure(config):
    from support.solved_tables import shared_folder

    stack = ExitStack()
    stack.enter_context(shared_folder())
    config.add_cleanup(stack.close)


@pytest.fixture(scope="module", autouse=True)
def _close_idle_kafka_clients() -> Iterator:
    """They would outlive their brokers, and allocate and drop sockets during later tests."""
    yield
    pool = sys.modules.get("hushbeat_transport.kafka.pool")
    if pool and pool._idle[os.getpid()]:
        pool._close_all()
        gc.collect()


@pytest.fixture(scope="session")
def broker(tmp_path_factory) -> Iterator:
    """A `hushbeat.broker.Broker`. A test that stops it starts it again."""
    from hushbeat.broker import Broker
    from support.kafka import running

    with running(Broker(tmp_path_factory.mktemp("broker"))) as server:
        yield server


@pytest.fixture
def kafka_log(broker) -> str:
    """The address of a topic that does not exist yet."""
    from support.kafka import fresh_topic

    return f"{broker.address}/{fresh_topic()}"


@pytest.fixture(scope="session")
def postgres() -> Iterator:
    """A `support.postgres.Postgres`. A test that stops it starts it again."""
    from support.postgres import running_postgres

    with running_postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres) -> str:
    """The URL of an empty database."""
    return postgres.create_database()


_SERVICE_FIXTURES = {"broker", "postgres", "browser", "tool", "host", "compose"}
_SERVICE_PARAMETERS = {"kafka", "postgres"}  # which make a fixture ask for one of those


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that reaches a service other than through these fixtures marks itself.

    Files with long tests go first, so that no worker is left alone with one at the end.
    """
    for item in items:
        parameters = item.callspec.id.split("-") if hasattr(item, "callspec") else ()
        if _SERVICE_FIXTURES & {*item.fixturenames} or _SERVICE_PARAMETERS & {*parameters}:
            item.add_marker("service")
    long = {item.path for item in items if any(map(item.get_closest_marker, ("service", "slow")))}
    items.sort(key=lambda item: (item.path not in long, len(item.path.parts)))


def _fail_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        reason = report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longrepr
        report.outcome = "failed"
        report.longrepr = f"CI allows no skip. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))
