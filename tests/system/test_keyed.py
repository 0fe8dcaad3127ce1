"""A keyed table equals what its topic means, before and after Kafka's compaction."""

import json
import signal
import time

import pytest

from harness.cluster import Cluster
from harness.users import COMPACTED, Users

AGAIN = "in case compaction has dropped tombstones"
QUICK = ["--workers", "2", "--interval", "100ms", "-X", "session.timeout.ms=3000"]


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


def test_offsets_of_a_recreated_topic_come_after_the_old_ones(users, topics, name):
    topics.create(name)
    for plan in ["first", "second", "third"]:
        users.put(1, plan)
    users.put(2, "kept")
    assert users.serve() == {1: "third", 2: "kept"}

    topics.delete(name)
    topics.create(name)
    users.put(1, "anew", timestamp=1000)
    assert users.serve("--accept-data-loss") == {1: "anew", 2: "kept"}


def twelve_users(users, partitions=2):
    users.topics.create(users.topic, partitions, COMPACTED)
    for user in range(1, 13):
        users.put(user, "free", rev=1, partition=user % partitions)
    return dict.fromkeys(range(1, 13), "free")


def eight_leave_unseen(users, partitions=2):
    for user in range(5, 13):
        users.delete(user, partition=user % partitions)
    users.put(4, "paid", rev=2, partition=4 % partitions)
    users.compact()
    return {1: "free", 2: "free", 3: "free", 4: "paid"}


@pytest.mark.parametrize("options", ["", ", version = 'rev'"])
@pytest.mark.threads
def test_tombstones_that_came_and_went_during_a_stop_still_delete(users, options):
    users.declare(options)
    everyone = twelve_users(users)
    assert users.serve() == everyone

    left = eight_leave_unseen(users)
    users.topics.configure(users.topic, {"delete.retention.ms": "86400000"})
    assert users.serve() == left

    users.put(5, "back", rev=3, partition=1)
    assert users.serve() == users.serve(state="afresh") == left | {5: "back"}


def test_tombstones_that_came_and_went_during_a_pause_still_delete(users):
    everyone = twelve_users(users)
    server = users.shop.start()
    server.wait_until(lambda: users.plans() == everyone)

    server.process.send_signal(signal.SIGSTOP)
    for partition in range(2):  # to answer the fetches that are on their way
        users.put(0, None, partition=partition)
    left = eight_leave_unseen(users)
    server.process.send_signal(signal.SIGCONT)
    server.wait_until(lambda: users.plans().get(4) == "paid")
    server.stop()
    assert users.plans() == left


def test_rows_that_retention_took_stay(users, topics, name):
    everyone = twelve_users(users, partitions=1)
    assert users.serve() == everyone

    topics.configure(name, {"cleanup.policy": "delete"})
    topics.delete_before(name, 2)
    left = eight_leave_unseen(users, partitions=1)
    assert users.serve() == left


def test_transactions_alone_cause_no_second_reading(users, topics, name):
    topics.create(name, 1, COMPACTED)
    server, producer = users.shop.start(), topics.producer(name)
    for user in range(1, 4):
        producer.begin_transaction()
        producer.produce(name, json.dumps({"id": user, "plan": "free"}), str(user))
        producer.commit_transaction()
        server.wait_until(lambda user=user: user in users.plans())
    server.stop()
    assert AGAIN not in server.log


def replay_and_delete_from_python(users, tally):
    """Each client puts a key where it pleases, so that compaction leaves most of these rows."""
    rows = "".join(f"{user},free,1\n" for user in range(1, 13))
    file = tally.write("users.csv", f"id,plan,rev\n{rows}")
    tally("replay", users.shop.path, f"events={file}")
    producer = users.topics.producer()
    for user in range(5, 13):
        producer.produce(users.topic, None, key=str(user))
    assert producer.flush(120) == 0
    return dict.fromkeys(range(1, 5), "free")


def test_a_tombstone_in_another_partition_outlasts_compaction(users, tally):
    left = replay_and_delete_from_python(users, tally)
    assert users.serve() == left

    users.compact()
    assert {record.key() for record in users.topics.read(users.topic)} > {*b"0 1 2 3 4".split()}
    users.declare(condition="id > 1")
    assert users.serve() == {2: "free", 3: "free", 4: "free"}
    users.declare()
    assert users.serve(state="afresh") == left

    users.put(5, "back", partition=3)
    assert users.serve(state="again") == left | {5: "back"}


def test_kept_tombstones_hold_no_masked_value(users, topics, name):
    topics.create(name, 2, COMPACTED)
    users.declare(", mask = 'id'", key_type="TEXT")
    users.put("ann@example.org", "stays")
    users.put("bob@example.org", "goes")
    users.delete("bob@example.org", partition=1)
    assert [*users.serve().values()] == ["stays"]

    users.compact()
    assert [*users.serve(state="afresh").values()] == ["stays"]
    (copy,) = topics.read(f"tally-tombstones-{name}")
    assert b"bob" not in copy.key() + copy.value()


def test_kept_tombstones_spare_the_next_topic_of_that_name(users, topics, name):
    topics.create(name, 1, COMPACTED)
    users.put(1, "first life")
    users.delete(1)
    assert users.serve() == {}

    topics.delete(name)
    topics.create(name, 1, COMPACTED)
    users.put(1, "second life")
    users.put(2, "replaced")
    users.put(2, "last")
    users.compact(lambda records: all(record.offset() != 1 for record in records))
    assert users.serve(state="afresh") == {1: "second life", 2: "last"}


def test_old_and_new_views_agree_once_a_bad_record_has_displaced_a_row(users, topics, name):
    topics.create(name, 1, COMPACTED)
    users.put(1, "free")
    users.put(2, "displaced")
    users.put(2, "bad", rev="no number")
    assert users.serve() == {1: "free", 2: "displaced"}

    users.compact(lambda records: all(record.offset() != 1 for record in records))
    with users.shop.path.open("a") as file:
        file.write("CREATE VIEW added AS SELECT id FROM events WHERE id > 0;")
    assert users.serve() == {1: "free"}
    assert users.shop.rows("added") == [{"id": 1}]


def test_a_resent_row_outlasts_its_original(users, tally, topics, name):
    everyone = twelve_users(users, partitions=1)
    users.put(1, "resent", rev=2**40)
    assert users.serve() == everyone

    users.shop.path.write_text(users.shop.path.read_text().replace("rev INT", "rev BIGINT"))
    tally("dead-letters", users.shop.path, "--resend")
    assert users.serve() == everyone | {1: "resent"}
    left = eight_leave_unseen(users, partitions=1)
    assert users.serve() == left | {1: "resent"}


@pytest.mark.parametrize("options", ["", ", mask = 'tag'"])
def test_a_key_of_many_types_is_known_again(users, topics, name, options):
    """Once from the table's state, and once from the copy of its tombstone."""
    topics.create(name, 2, COMPACTED)
    users.shop.declare(
        "plan TEXT, tag TEXT, price DECIMAL(20,2), at TIMESTAMP, ratio DOUBLE, "
        "twice DOUBLE GENERATED ALWAYS AS (ratio * 2) STORED, PRIMARY KEY (ratio, at, tag, price)",
        f", format = 'json', decimal = ','{options}",
        "SELECT plan AS id, 'x' AS plan FROM events WHERE twice > 0",
    )

    def send(plan, ratio, partition, is_deleted=False):
        key = {"ratio": ratio, "at": "2024-11-03 01:30:00.25", "tag": '"é", ' * 9, "price": "1,50"}
        value = None if is_deleted else json.dumps(key | {"plan": plan}).encode()
        topics.send(name, [value], key=json.dumps(key), partition=partition)

    for plan, ratio in [("stays", 0.1), ("goes unseen", 0.2), ("goes elsewhere", 0.1 + 0.2)]:
        send(plan, ratio, 0)
    send(None, 0.1 + 0.2, 1, is_deleted=True)
    assert users.serve().keys() == {"stays", "goes unseen"}

    send(None, 0.2, 0, is_deleted=True)
    users.compact()
    assert users.serve().keys() == users.serve(state="afresh").keys() == {"stays"}


def test_a_version_that_compaction_would_take_stops_tally(users, topics, name):
    topics.create(name, 1, COMPACTED)
    users.declare(", version = 'rev'")
    users.put(1, "older", rev=1)
    users.put(1, "newer", rev=5)
    assert users.serve() == {1: "newer"}

    users.put(1, "stale", rev=4)
    message = users.shop.serve(status=1)
    assert f"topic {name} is compacted" in message and "cleanup.policy to delete" in message

    topics.configure(name, {"cleanup.policy": "delete"})
    assert users.serve() == {1: "newer"}


def run_cluster(users, tally):
    cluster = Cluster(tally, users.shop.client, users.shop.path, *QUICK, "--exit-at-end")
    cluster.add()
    cluster.add()
    cluster.wait()
    return users.plans()


def test_a_cluster_deletes_what_it_missed(users, tally):
    everyone = twelve_users(users)
    users.put(1, "old", partition=1, timestamp=seconds_ahead(60))
    users.put(1, "free", partition=1)
    assert run_cluster(users, tally) == everyone

    left = eight_leave_unseen(users)
    assert run_cluster(users, tally) == left


def test_a_new_cluster_has_the_kept_tombstones(users, tally):
    left = replay_and_delete_from_python(users, tally)
    users.shop.serve("--pipeline", f"{users.topic}_first")
    users.compact()
    assert run_cluster(users, tally) == left
