"""Logs that are cut, replaced or damaged under `tally serve`."""

import signal
import uuid
from contextlib import contextmanager

import msgpack
import pytest

from harness.binary import Tally, wait_until
from harness.cluster import Cluster
from harness.segments import Segment
from harness.services import Kafka
from harness.shop import Shop, events
from harness.topics import Topics

QUICK = ["--interval", "100ms", "-X", "session.timeout.ms=1500"]
EDITED = "SELECT count(*) c, sum(n + 0) s FROM events WHERE n >= 0"


def send_batch(topics, topic, numbers, partition=0, **fields):
    """One batch, whatever the load on the machine."""
    producer = topics.producer(linger_ms=10_000)
    producer.list_topics(topic, timeout=60)
    for value in events(*numbers):
        producer.produce(topic, value, partition=partition, **fields)
    assert producer.flush(60) == 0


def commit(topics, topic, numbers):
    producer = topics.producer(topic)
    producer.begin_transaction()
    for value in events(*numbers):
        producer.produce(topic, value)
    producer.commit_transaction()
    topics.wait_for_transactions([(topic, 0)])


def totals(*runs):
    numbers = [number for run in runs for number in run]
    return [(len(numbers), sum(numbers))]


@contextmanager
def frozen(*members):
    """The processes see nothing of what happens meanwhile."""
    for member in members:
        member.process.send_signal(signal.SIGSTOP)
    yield
    for member in members:
        member.process.send_signal(signal.SIGCONT)


def recreate(topics, topic, partitions=1):
    topics.delete(topic)
    topics.create(topic, partitions)


KEPT, LOST, REFILL = range(1, 400), [1000], range(2000, 2005)


class Crash:
    """A broker loses the end of several logs at once, since a restart is slow."""

    def __init__(self, kafka):
        self.kafka, self.topics, self.shops, self.running = kafka, Topics(kafka.address), {}, {}

    def happen(self, redis, directories):
        cases = ["stopped", "refilled", "running", "lenient", "edited", "wiped", "backdated"]
        for case in [*cases, "marker", "cluster", "exchange"]:
            tally = Tally(directories.mktemp(case))
            tally.env |= {"TALLY_BROKERS": self.kafka.address, "TALLY_REDIS": redis.address}
            self.shops[case] = shop = Shop(tally, redis, f"t{uuid.uuid4().hex[:12]}")
            self.topics.create(shop.name, 2 if case == "wiped" else 1)

        for case in [*cases, "cluster", "exchange"]:
            send_batch(self.topics, self.shops[case].name, KEPT)
            send_batch(self.topics, self.shops[case].name, LOST)
        send_batch(self.topics, self.shops["wiped"].name, [7], partition=1)
        commit(self.topics, self.shops["marker"].name, KEPT)
        for case in ["stopped", "refilled", "edited", "wiped", "backdated", "marker"]:
            self.shops[case].serve()
        self.running = {
            "running": self.shops["running"].start(),
            "lenient": self.shops["lenient"].start("--accept-data-loss"),
            "cluster": self.shops["cluster"].start("--cluster", *QUICK),
            "exchange": self.shops["exchange"].start("--cluster", *QUICK),
        }
        for case, serve in self.running.items():
            serve.wait_until(lambda case=case: self.shops[case].totals() == totals(KEPT, LOST))
        with frozen(*self.running.values()):
            self.lose_ends()

    def lose_ends(self):
        self.kafka.kill()
        for case, shop in self.shops.items():
            if case == "exchange":
                Segment(self.kafka, f"tally-{shop.name}-exchange").cut(0)
            else:
                Segment(self.kafka, shop.name).cut(0 if case == "wiped" else len(KEPT))
        self.kafka.start()
        for case in ["refilled", "running", "lenient", "edited", "marker", "cluster"]:
            send_batch(self.topics, self.shops[case].name, REFILL)
        send_batch(self.topics, self.shops["backdated"].name, REFILL, timestamp=1000)
        exchange = f"tally-{self.shops['exchange'].name}-exchange"
        self.topics.send(exchange, [b""] * 100, key=b"\0\1", partition=0)


@pytest.fixture(scope="module")
def crash(tmp_path_factory, redis):
    kafka = Kafka(tmp_path_factory.mktemp("services"))
    kafka.start()
    crash = Crash(kafka)
    try:
        crash.happen(redis, tmp_path_factory)
        yield crash
    finally:
        for shop in crash.shops.values():
            shop.tally.close()
        kafka.remove()


CUT = "partition 0: the log was cut at offset 399, after table events had read up to offset 399"


def test_a_cut_log_is_not_called_recreated_and_nothing_counts_twice(crash):
    shop = crash.shops["stopped"]
    message = shop.serve(status=1)
    assert CUT in message and "recreated" not in message
    shop.serve("--accept-data-loss")
    assert shop.totals() == totals(KEPT, LOST)
    send_batch(crash.topics, shop.name, REFILL)
    shop.serve()
    assert shop.totals() == totals(KEPT, LOST, REFILL)

    assert "delete the checkpoints" in message
    for checkpoint in shop.state.glob("checkpoint*"):
        checkpoint.unlink()
    shop.serve()
    assert shop.totals() == totals(KEPT, REFILL)


def test_a_log_that_was_cut_and_refilled_goes_on_from_the_cut(crash):
    shop = crash.shops["refilled"]
    assert CUT in shop.serve(status=1)
    shop.serve("--accept-data-loss")
    assert shop.totals() == totals(KEPT, LOST, REFILL)


def test_a_cut_is_noticed_while_serve_runs(crash):
    shop, serve = crash.shops["running"], crash.running["running"]
    serve.wait_until(lambda: CUT in serve.log or shop.totals() != totals(KEPT, LOST))
    assert shop.totals() == totals(KEPT, LOST)
    serve.wait(status=1)

    shop, serve = crash.shops["lenient"], crash.running["lenient"]
    serve.wait_until(lambda: shop.totals() == totals(KEPT, LOST, REFILL))
    serve.stop()
    assert CUT in serve.log
    shop.serve()
    assert shop.totals() == totals(KEPT, LOST, REFILL)


def test_a_cut_is_noticed_by_a_cluster(crash):
    shop, serve = crash.shops["cluster"], crash.running["cluster"]
    serve.wait_until(lambda: CUT in serve.log or shop.totals() != totals(KEPT, LOST))
    assert shop.totals() == totals(KEPT, LOST)
    serve.wait(status=1)
    assert f"delete the topics tally-{shop.name}-cluster" in serve.log
    shop.serve("--cluster", *QUICK, "--accept-data-loss")
    assert shop.totals() == totals(KEPT, LOST, REFILL)


def test_a_cut_in_a_clusters_own_topic_stops_it(crash):
    shop, serve = crash.shops["exchange"], crash.running["exchange"]
    serve.wait(status=1)
    assert f"topic tally-{shop.name}-exchange, partition 0: the log was cut" in serve.log
    for suffix in ["cluster", "state", "exchange"]:
        crash.topics.delete(f"tally-{shop.name}-{suffix}")
    shop.serve("--cluster", *QUICK)
    assert shop.totals() == totals(KEPT, LOST)


def test_a_view_that_is_built_across_a_cut_counts_each_record_once(crash):
    shop = crash.shops["edited"]
    shop.declare(view=EDITED)
    assert CUT in shop.tally("check", shop.path, "--state", shop.state, status=1).stderr
    assert "--accept-partial" in shop.serve("--accept-data-loss", status=1)
    shop.serve("--accept-data-loss", "--accept-partial")
    assert shop.totals() == totals(KEPT, REFILL)


def test_a_partition_that_lost_everything_leaves_the_others_alone(crash):
    shop = crash.shops["wiped"]
    assert "partition 0: the log was cut at offset 0" in shop.serve(status=1)
    send_batch(crash.topics, shop.name, REFILL)
    shop.serve("--accept-data-loss")
    assert shop.totals() == totals(KEPT, LOST, [7], REFILL)


def test_a_refill_with_old_timestamps_is_noticed(crash):
    shop = crash.shops["backdated"]
    assert CUT in shop.serve(status=1)
    shop.serve("--accept-data-loss")
    assert shop.totals() == totals(KEPT, LOST, REFILL)


def test_a_cut_that_reopens_a_transaction_does_not_count_it_again(crash):
    shop = crash.shops["marker"]
    message = shop.serve(status=1)
    assert "the log was cut" in message and "recreated" not in message
    shop.serve("--accept-data-loss")
    assert shop.totals() == totals(KEPT)


OLD, NEW = range(1, 11), range(101, 131)


@pytest.mark.parametrize("timestamp", [0, 1000], ids=["now", "backdated"])
def test_a_topic_that_is_recreated_while_serve_runs(shop, kafka, topics, name, timestamp):
    topics.create(name)
    send_batch(topics, name, OLD)
    serve = shop.start("--checkpoint-interval", "20ms")
    serve.wait_until(lambda: shop.totals() == totals(OLD))
    written = shop.status()["checkpoint"]["time"]
    serve.wait_until(lambda: shop.status()["checkpoint"]["time"] > written + 0.5)
    with frozen(serve):
        recreate(topics, name)
        send_batch(topics, name, NEW, timestamp=timestamp)
    serve.wait(status=1)
    assert f"topic {name} was recreated" in serve.log
    shop.serve("--accept-data-loss")
    assert shop.totals() == totals(OLD, NEW)


@pytest.mark.usefixtures("tidy_broker")
def test_a_topic_that_is_recreated_under_a_cluster(shop, kafka, topics, name):
    topics.create(name, 2)
    send_batch(topics, name, OLD, partition=1)
    cluster = Cluster(shop.tally, shop.client, shop.path, *QUICK)
    serve = cluster.add()
    serve.wait_until(lambda: shop.totals() == totals(OLD))
    topics.delete(name)
    serve.wait(status=1)
    assert f"topic {name} was deleted" in serve.log

    serve = cluster.add("--accept-data-loss")
    serve.wait_until(lambda: "serving shards" in serve.log)
    topics.create(name)
    send_batch(topics, name, NEW)
    serve.wait_until(lambda: shop.totals() == totals(OLD, NEW))
    serve.stop()


def test_a_recreated_topic_with_a_marker_where_the_last_record_was(shop, kafka, topics, name):
    topics.create(name)
    send_batch(topics, name, OLD)
    shop.serve()
    recreate(topics, name)
    commit(topics, name, NEW[:9])
    commit(topics, name, NEW[9:])
    assert f"topic {name} was recreated" in shop.serve(status=1)
    shop.serve("--accept-data-loss")
    assert shop.totals() == totals(OLD, NEW)


def test_a_recreated_topic_is_noticed_before_any_record_was_read(shop, kafka, topics, name):
    topics.create(name)
    send_batch(topics, name, OLD)
    shop.serve("--from", "latest")
    recreate(topics, name)
    send_batch(topics, name, NEW)
    assert f"topic {name} was recreated" in shop.serve(status=1)
    shop.serve("--accept-data-loss")
    assert shop.totals() == totals(NEW)


def test_no_flag_counts_a_file_again_that_was_replayed_to_a_new_topic(shop, kafka, topics, name):
    rows = shop.tally.write("in.csv", "n\n" + "".join(f"{n}\n" for n in OLD))
    shop.tally("replay", shop.path, rows)
    shop.serve()
    topics.delete(name)
    shop.tally("replay", shop.path, rows)
    for flags in [[], ["--accept-data-loss"]]:
        message = shop.serve(*flags, status=1)
        assert "already counted" in message and "--accept" not in message
    assert shop.totals() == totals(OLD)


def test_retention_and_transactions_raise_no_alarm(shop, kafka, topics, name):
    topics.create(name)
    commit(topics, name, OLD)
    aborted = topics.producer(name)
    aborted.begin_transaction()
    aborted.produce(name, *events(5000))
    aborted.flush()
    aborted.abort_transaction()
    topics.wait_for_transactions([(name, 0)])
    for low in [0, 0, 4, len(OLD), *topics.ends([(name, 0)])]:
        topics.delete_before(name, low)
        assert "warning" not in shop.serve()
    commit(topics, name, NEW)
    shop.serve()
    assert shop.totals() == totals(OLD, NEW)


def test_compaction_of_both_anchors_raises_no_alarm(shop, kafka, topics, name):
    shop.declare("id INT PRIMARY KEY, n INT")
    eager = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    topics.create(name, config=eager)

    def upsert(key, number):
        topics.send(name, [msgpack.packb({"id": key, "n": number})], key=str(key))

    upsert(1, 1)
    upsert(2, 2)
    shop.serve()
    for key, number in [(1, 10), (2, 20), (3, 30)]:
        upsert(key, number)
    wait_until(lambda: topics.read(name)[0].offset() == 2)
    assert "warning" not in shop.serve()
    assert shop.totals() == [(3, 60)]


def test_a_rebuild_from_compacted_events_is_refused_or_marked_partial(shop, kafka, topics, name):
    topics.create(name, config={"segment.ms": "1", "min.cleanable.dirty.ratio": "0"})
    for key, number in [("a", 1), ("a", 20), ("b", 300)]:
        topics.send(name, events(number), key=key)
    shop.serve()
    topics.configure(name, {"cleanup.policy": "compact"})
    wait_until(lambda: len(topics.read(name)) == 2)
    shop.declare(view=EDITED)
    assert "no longer holds 1 of the records" in shop.serve(status=1)
    shop.serve("--accept-partial")
    assert shop.totals() == [(2, 320)] and shop.status()["views"]["v"]["partial"]
    assert "Kafka may have dropped events" in shop.serve(state="afresh")


BEFORE, DAMAGED, AFTER = range(1, 11), range(11, 41), range(41, 51)
DAMAGE = "partition 0: offsets 10 to 39 are damaged in the broker's log"


@pytest.fixture
def flip(kafka, topics, name):
    """Fills the topic. Each call then changes the last number of its middle batch, or mends it."""
    topics.create(name)
    for numbers in [BEFORE, DAMAGED, AFTER]:
        send_batch(topics, name, numbers)
    segment = Segment(kafka, name)
    yield lambda: segment.flip(segment.batches()[1].end - 2)
    topics.delete(name)


def mend_after_refusal(shop, flip, *flags):
    flip()
    assert DAMAGE in shop.serve(*flags, status=1)
    flip()
    shop.serve(*flags)
    assert shop.totals() == totals(BEFORE, DAMAGED, AFTER)


def test_a_changed_byte_stops_serve_until_it_is_mended(shop, kafka, flip):
    mend_after_refusal(shop, flip)


@pytest.mark.usefixtures("tidy_broker")
def test_a_changed_byte_stops_a_cluster_until_it_is_mended(shop, kafka, flip):
    mend_after_refusal(shop, flip, "--cluster", *QUICK)


def test_only_the_damaged_batch_is_given_up(shop, kafka, flip):
    flip()
    assert DAMAGE in shop.serve("--accept-data-loss")
    assert "warning" not in shop.serve()
    assert shop.totals() == totals(BEFORE, AFTER)


def test_a_rebuild_that_meets_damage_is_refused_or_marked_partial(shop, kafka, flip):
    shop.serve()
    flip()
    shop.declare(view=EDITED)
    message = shop.serve(status=1)
    assert DAMAGE in message and "--accept-partial" in message
    shop.serve("--accept-partial")
    assert shop.totals() == totals(BEFORE, AFTER)
    assert shop.status()["views"]["v"]["partial"]


def test_a_changed_offset_which_no_checksum_covers_is_noticed(shop, kafka, name, flip):
    segment = Segment(kafka, name)
    segment.flip(segment.batches()[1].start + 6)
    assert "offset 40 follows offset 295" in shop.serve(status=1)


def test_a_changed_length_is_reported_and_nothing_is_skipped(shop, kafka, name, flip):
    segment = Segment(kafka, name)
    length_byte = segment.batches()[1].start + 8
    segment.flip(length_byte)
    serve = shop.start()
    serve.wait_until(lambda: "no record comes from offset 10" in serve.log)
    assert shop.totals() == totals(BEFORE)
    segment.flip(length_byte)
    serve.wait_until(lambda: shop.totals() == totals(BEFORE, DAMAGED, AFTER))
