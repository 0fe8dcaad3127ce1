"""Fixtures of the system tests. Servers start when a test first asks for one.

The tests never use the TALLY_BROKERS or TALLY_REDIS of the shell that runs them. To save the
start-up, TALLY_TEST_SERVICES may name a TALLY_SERVICES_DIR whose servers are then left running.
"""

import os
import uuid
from pathlib import Path

import pytest

from harness.binary import Tally
from harness.services import Kafka, Redis
from harness.shop import Shop
from harness.topics import Topics

COSTLY_FIXTURES = {"private_kafka", "crash", "tidy_broker", "page"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if COSTLY_FIXTURES.intersection(item.fixturenames):
            item.add_marker("costly")


def running(server):
    try:
        server.start()
        yield server
    finally:
        server.remove()


def shared(kind, tmp_path_factory):
    if directory := os.environ.get("TALLY_TEST_SERVICES"):
        server = kind(Path(directory))
        server.start()
        yield server
    else:
        yield from running(kind(tmp_path_factory.mktemp("services")))


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A broker that all tests share: use unique topics, and never stop it."""
    yield from shared(Kafka, tmp_path_factory)


@pytest.fixture(scope="session")
def redis(tmp_path_factory):
    """A Redis that all tests share: use unique pipeline names, and never stop or flush it."""
    yield from shared(Redis, tmp_path_factory)


@pytest.fixture(scope="session")
def topics(kafka):
    return Topics(kafka.address)


@pytest.fixture
def private_kafka(tmp_path):
    """A broker to stop, kill and start again. It takes seconds to start."""
    yield from running(Kafka(tmp_path / "services"))


@pytest.fixture
def private_redis(tmp_path):
    """An empty Redis to stop, kill, flush and start again."""
    yield from running(Redis(tmp_path / "services"))


@pytest.fixture
def name():
    """A name for a pipeline, or a prefix for topics, that no other test uses."""
    return f"t{uuid.uuid4().hex[:12]}"


@pytest.fixture
def tally(request, tmp_path):
    """The binary, working in a temporary folder and pointed at the servers the test asks for."""
    runner = Tally(tmp_path)
    for fixture, variable in [
        ("kafka", "TALLY_BROKERS"),
        ("redis", "TALLY_REDIS"),
        ("private_kafka", "TALLY_BROKERS"),
        ("private_redis", "TALLY_REDIS"),
    ]:
        if fixture in request.fixturenames:
            runner.env[variable] = request.getfixturevalue(fixture).address
    yield runner
    runner.close()


@pytest.fixture
def shop(tally, redis, name):
    """A pipeline over the topic `name`, to edit and serve."""
    return Shop(tally, redis, name)


@pytest.fixture
def tidy_broker(tally, kafka, topics, name):
    """Deletes the cluster's topics afterwards: so many partitions would weigh on the broker."""
    yield
    tally.close()
    for suffix in ["exchange", "state", "cluster"]:
        topics.delete(f"tally-{name}-{suffix}")


@pytest.fixture(scope="session")
def public_data():
    if not (directory := os.environ.get("TALLY_PUBLIC_DATA")):
        pytest.skip("TALLY_PUBLIC_DATA does not name the folder of public files")
    return Path(directory).resolve()
