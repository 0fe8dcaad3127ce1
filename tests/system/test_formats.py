"""State that a release wrote opens with no view rebuilt, and goes on without its old records."""

import re
import shutil
from collections import Counter

import pytest
from confluent_kafka import Consumer

from checkpoints.daylight import STAGES, Daylight
from checkpoints.example import Example
from checkpoints.keyed import send_history
from checkpoints.operators import Operators
from checkpoints.stored import restore_kafka, restore_redis
from harness import ROOT
from harness.binary import wait_until
from harness.cluster import Cluster
from harness.everything import Everything
from harness.examples import EXAMPLES
from harness.services import Kafka
from harness.shop import Shop
from harness.topics import Topics
from harness.users import Users

FORMATS = sorted(ROOT.glob("tests/checkpoints/format-*"))
CURRENT_FORMAT = 2
each_format = pytest.mark.parametrize("format_", FORMATS, ids=lambda path: path.name)


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    """The state names its topics, so no other run may share the broker."""
    broker = Kafka(tmp_path_factory.mktemp("services"))
    try:
        broker.start()
        yield broker
    finally:
        broker.remove()


@pytest.fixture(scope="module")
def topics(kafka):
    return Topics(kafka.address)


def source_of(fixture, topics, scratch):
    """With its topics as long as the fixture's state has read them."""
    kind = ({"daylight": Daylight} | dict.fromkeys(EXAMPLES, Example)).get(fixture.name, Operators)
    source = kind(next(fixture.glob("*.sql")), topics, scratch)
    for _ in range(source.stage_count):
        source.send_stage()
    return source


def assert_all_views_keep_their_state(tally, source, state):
    report = tally("check", source.pipeline, "--state", state).stdout
    views = source.oracle.pipeline.views.values()
    published = sum(view.options.get("publish") != "false" for view in views)
    assert f"{published} views keep their state" in report
    assert not re.search("built from|is removed", report), report


@each_format
@pytest.mark.parametrize("kind", ["operators", *EXAMPLES])
def test_a_checkpoint_carries_on(tally, kafka, private_redis, topics, format_, kind):
    """The first start finds Redis as the release left it. The second finds it empty, and loads
    what the first has saved."""
    fixture, client = format_ / kind, private_redis.client()
    source = source_of(fixture, topics, tally.directory)
    state = shutil.copytree(fixture / "state", tally.directory / "state")
    restore_redis(fixture, client)
    for _ in range(2):
        source.delete_records()
        source.send_stage()
        assert_all_views_keep_their_state(tally, source, state)
        tally("serve", source.pipeline, "--state", state, "--exit-at-end")
        source.check(tally, client)
        client.flushall()


@each_format
def test_a_checkpoint_goes_on_by_instants(tally, kafka, private_redis, topics, format_):
    """It was written ten minutes before the clocks went back."""
    fixture, client = format_ / "daylight", private_redis.client()
    source = source_of(fixture, topics, tally.directory)
    state = shutil.copytree(fixture / "state", tally.directory / "state")
    restore_redis(fixture, client)
    for _ in STAGES[source.stage_count :]:
        source.delete_records()
        source.send_stage()
        assert_all_views_keep_their_state(tally, source, state)
        tally("serve", source.pipeline, "--state", state, "--exit-at-end")
        source.check(tally, client)


@each_format
def test_a_keyed_table_ends_at_what_its_compacted_topic_means(
    tally, kafka, private_redis, topics, format_
):
    fixture = format_ / "keyed"
    users = Users(Shop(tally, private_redis, f"{format_.name}-keyed"), topics)
    shutil.copy(fixture / users.shop.path.name, users.shop.path)
    shutil.copytree(fixture / "state", users.shop.state)
    send_history(users)
    for user in range(5, 13):
        users.delete(user, partition=user % 2)
    users.compact()
    assert "built from" not in users.shop.serve()
    assert users.plans() == users.serve(state="afresh") == {1: "new", 3: "free", 4: "free"}


def join_group(kafka, group):
    member = Consumer(
        {"bootstrap.servers": kafka.address, "group.id": group, "enable.auto.commit": False}
    )
    member.subscribe([f"{group}-cluster"])

    def is_assigned():
        member.poll(0.05)
        return member.assignment()

    wait_until(is_assigned)
    return member


@each_format
def test_a_cluster_carries_on(tally, kafka, private_redis, topics, format_):
    """A cluster cannot rebuild a view: it refuses a pipeline that differs. It changes format once,
    and only when its old instances have gone."""
    fixture, client = format_ / "cluster", private_redis.client()
    source = source_of(fixture, topics, tally.directory)
    restore_kafka(fixture, topics)
    restore_redis(fixture, client)
    cluster = Cluster(tally, client, source.pipeline, "--interval", "100ms", "--exit-at-end")
    group = f"tally-{source.pipeline.stem}"

    def formats():
        return [message.value()[0] for message in topics.read(f"{group}-cluster")]

    for instance_count in [2, 1]:
        source.delete_records()
        source.send_stage()
        old_instance = join_group(kafka, group) if formats() != [CURRENT_FORMAT] else None
        instances = [cluster.add() for _ in range(instance_count)]
        if old_instance:
            for instance in instances:
                instance.wait_until(lambda i=instance: "runs on an earlier release" in i.log)
            assert formats() == [int(format_.name.removeprefix("format-"))]
            old_instance.close()
        cluster.wait()
        assert formats() == [CURRENT_FORMAT]
        source.check(tally, client)
        client.flushall()


def test_the_first_checkpoint_of_all_carries_on(tally, kafka, private_redis, topics):
    state = tally.directory / "state"
    state.mkdir()
    for name in ["checkpoint", "everything.sql"]:
        shutil.copy(FORMATS[0] / name, state)
    source, producer = Everything(state / "everything.sql", tally.directory), topics.producer()
    for table in source.oracle.pipeline.tables:
        topics.create(f"everything_{table}", config={"retention.ms": "-1"})

    def send(step_count):
        records = [record for _ in range(step_count) for record in source.step(200)]
        for table, key, value in records:
            producer.produce(f"everything_{table}", value, key, timestamp=1_700_000_000_000)
        assert producer.flush(120) == 0
        return Counter(table for table, _, _ in records)

    # Only the last records stay, by which tally knows the topics.
    for table, count in send(12).items():
        topics.delete_before(f"everything_{table}", count - 1)
    send(3)
    tally("serve", state / "everything.sql", "--state", state, "--exit-at-end")
    source.check(tally, private_redis.client(), "everything")
