"""A keyed table equals what its topic means, before and after Kafka's compaction."""

import json
import time

import pytest


class Users:
    """The table of a topic's users, and a view of their plans."""

    def __init__(self, shop, topics):
        self.shop, self.topics, self.topic = shop, topics, shop.name
        self.declare()

    def declare(self, options="", view="SELECT id, plan FROM events"):
        self.shop.declare(
            "id INT PRIMARY KEY, plan TEXT, rev INT", f", format = 'json'{options}", view
        )

    def put(self, user, plan, rev=None, partition=0, **fields):
        row = json.dumps({"id": user, "plan": plan, "rev": rev}).encode()
        self.topics.send(self.topic, [row], key=str(user), partition=partition, **fields)

    def delete(self, user, partition=0, **fields):
        self.topics.send(self.topic, [None], key=str(user), partition=partition, **fields)

    def plans(self):
        return {row["id"]: row["plan"] for row in self.shop.rows()}

    def serve(self, **options):
        self.shop.serve(**options)
        return self.plans()


@pytest.fixture
def users(shop, kafka, topics):
    return Users(shop, topics)


def seconds_ahead(seconds):
    return int((time.time() + seconds) * 1000)


def test_within_a_partition_the_offset_decides(users, topics, name):
    topics.create(name)
    users.put(1, "old", timestamp=seconds_ahead(60))
    users.put(2, "deleted", timestamp=seconds_ahead(60))
    users.delete(3, timestamp=seconds_ahead(60))
    assert users.serve() == {1: "old", 2: "deleted"}

    users.put(1, "new")
    users.delete(2)
    users.put(3, "back")
    assert users.serve() == users.serve(state="afresh") == {1: "new", 3: "back"}


def test_between_partitions_the_timestamps_of_their_last_records_decide(users, topics, name):
    topics.create(name, 2)
    users.put(1, "first", partition=0, timestamp=3000)
    users.put(1, "elsewhere", partition=1, timestamp=2000)
    assert users.serve() == {1: "first"}

    users.put(1, "last, but dated earlier", partition=0, timestamp=1000)
    assert users.serve() == users.serve(state="afresh") == {1: "elsewhere"}


def test_the_offset_orders_equal_versions_and_tombstones(users, topics, name):
    topics.create(name)
    users.declare(", version = 'rev'")
    users.put(1, "old", rev=5, timestamp=3000)
    users.put(1, "new", rev=5, timestamp=2000)
    users.put(1, "stale", rev=4, timestamp=4000)
    users.put(2, "deleted", rev=1, timestamp=3000)
    users.delete(2, timestamp=2000)
    users.delete(3, timestamp=3000)
    users.put(3, "back", rev=1, timestamp=2000)
    assert users.serve() == {1: "new", 3: "back"}
