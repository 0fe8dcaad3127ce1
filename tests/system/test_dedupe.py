"""`dedupe` is exact in any order of reading, and still forgets. TALLY_DEDUPE_EVENTS sets a size."""

import itertools
import os
from datetime import datetime, timedelta

import duckdb
import msgpack
import pytest

from harness.binary import wait_until
from harness.cluster import Cluster

EVENTS = int(os.environ.get("TALLY_DEDUPE_EVENTS", 40_000))
BATCH_ROWS, PARTITIONS, DAYS = 100, 4, 30
START = datetime(2024, 1, 1)
HORIZON = ", time = 'ts', dedupe = 'id', dedupe_horizon = '1 day'"
COLUMNS = "id BIGINT, ts TIMESTAMP, note TEXT"
TOTALS = "SELECT count(*) c, sum(id) s, max(note) IS NULL AS blank FROM events"

# With these, even a small backlog fills a worker's buffers many times, from one fetch a partition.
NOTE = "n" * (160_000_000 // EVENTS)
COMPRESSED = {"compression.type": "lz4"}

EIGHT_DAYS_BYTES = 8 * 20_000 * 32  # at 20,000 ids a day


def batch(ids, day, note=""):
    time = str(START + timedelta(days=day))
    return msgpack.packb([["id", "ts", "note"], *([id_, time, note] for id_ in ids)])


def each_once(count):
    """The totals of the ids from 0."""
    return [(count, count * (count - 1) // 2)]


def send_month(topics, name, records=range(EVENTS // BATCH_ROWS)):
    """Every tenth record is sent again at once, to the next partition."""
    producer = topics.producer()
    for number in records:
        first = number * BATCH_ROWS
        value = batch(range(first, first + BATCH_ROWS), DAYS * first / EVENTS, NOTE)
        for copy in range(1 + (number % 10 == 0)):
            producer.produce(name, value, partition=(number + copy) % PARTITIONS)
    assert producer.flush(120) == 0


@pytest.fixture
def month(shop, kafka, topics, name):
    shop.declare(COLUMNS, HORIZON, TOTALS)
    topics.create(name, PARTITIONS, COMPRESSED)
    return shop


def test_a_backlog_counts_each_id_once(month, topics, name):
    send_month(topics, name)
    month.serve("--workers", 1)
    assert month.totals() == each_once(EVENTS)


def test_a_rebuild_counts_each_id_once(month, topics, name):
    """The checkpoint's offsets part some events from their copies, which come after the rebuild."""
    month.declare(COLUMNS, HORIZON, "SELECT count(*) FROM events")
    count = EVENTS // BATCH_ROWS
    send_month(topics, name, range(count - 5))
    month.serve()
    send_month(topics, name, range(count - 8, count))
    month.declare(COLUMNS, HORIZON, TOTALS)
    assert "view v has changed" in month.serve("--workers", 1)
    assert month.totals() == each_once(EVENTS)


@pytest.fixture
def cluster(month, tally, topics, name):
    flags = ["--interval", "100ms", "--checkpoint-interval", "1h", "-X", "session.timeout.ms=3000"]
    yield Cluster(tally, month.client, month.path, *flags)
    tally.close()
    for suffix in ["exchange", "state", "cluster"]:
        topics.delete(f"tally-{name}-{suffix}")


def test_a_cluster_counts_each_id_once_through_a_takeover(month, cluster, topics, name):
    """The survivor replays rows and watermarks, and then meets copies of what it replayed."""
    half = EVENTS // BATCH_ROWS // 2
    send_month(topics, name, range(half))
    cluster.add(), cluster.add()
    cluster.wait_for_records(half + len(range(0, half, 10)))
    cluster.kill(0)
    send_month(topics, name, range(half - 2, 2 * half))
    cluster.members.pop().stop()
    cluster.add("--exit-at-end"), cluster.add("--exit-at-end")
    cluster.wait()
    assert month.totals() == each_once(EVENTS)


def send_days(shop, topics, days, ids_a_day):
    """To partition 0, each day when the one before has been counted."""
    for day in days:
        ids = range(day * ids_a_day, (day + 1) * ids_a_day)
        topics.send(shop.name, [batch(ids, day)], partition=0)
        yield ids.stop


def test_copies_in_an_open_transaction_count_once(month, topics, name):
    late = topics.producer(name)
    late.begin_transaction()
    late.produce(name, batch(range(500), 0), partition=1)
    late.flush()
    serve = month.start()
    for count in send_days(month, topics, range(6), 500):
        serve.wait_until(lambda count=count: month.totals() == each_once(count))
    late.commit_transaction()
    topics.send(name, [batch([3000], 5)], partition=1)
    serve.wait_until(lambda: month.totals()[0][0] > 3000)
    assert month.totals() == each_once(3001)


def test_late_events_and_their_copies_count_once_in_a_backlog(month, topics, name):
    """Partition 1 has only events that came a year late, and is read long before their copies."""
    producer, half = topics.producer(), EVENTS // 2
    for first in range(0, half, BATCH_ROWS):
        day = DAYS * first / half
        sent = 1000 * int((datetime.now() - timedelta(hours=DAYS - day)).timestamp())
        late = batch(range(half + first, half + first + BATCH_ROWS), -365)
        current = batch(range(first, first + BATCH_ROWS), day, NOTE)
        for value, partition in [(late, 1), (late, 0), (current, 0)]:
            producer.produce(name, value, partition=partition, timestamp=sent)
    assert producer.flush(120) == 0
    month.serve("--interval", "1ms", "-X", "max.partition.fetch.bytes=1000000")
    assert month.totals() == each_once(EVENTS)


def state_bytes(shop):
    return shop.status()["views"]["v"]["bytes"]


def test_idle_partitions_do_not_stop_it_forgetting(month, topics):
    serve = month.start()
    for count in send_days(month, topics, range(20), 20_000):
        serve.wait_until(lambda count=count: month.totals() == each_once(count))
    assert state_bytes(month) < EIGHT_DAYS_BYTES


def test_it_forgets_on_its_way_through_a_backlog(month, topics, name):
    producer = topics.producer()
    for number in range(600):
        ids = range(number * 1000, (number + 1) * 1000)
        producer.produce(name, batch(ids, number / 20), partition=number % PARTITIONS)
        assert producer.flush(120) == 0
    month.serve("--interval", "1ms", "-X", "max.partition.fetch.bytes=1")
    assert month.totals() == each_once(600_000)
    assert state_bytes(month) < EIGHT_DAYS_BYTES


def test_a_cluster_forgets_though_an_instance_has_only_idle_partitions(month, cluster, topics):
    cluster.add(), cluster.add()
    cluster.wait_for_owners()

    def total_bytes():
        return sum(instance["state_bytes"] for instance in cluster.instances().values())

    for day in range(4):
        ids = range(day * 100_000, (day + 1) * 100_000)
        topics.send(month.name, [batch(ids[at::10], day) for at in range(10)], partition=0)
    wait_until(lambda: month.totals() == each_once(400_000))
    full, days = total_bytes(), itertools.count(4)

    def has_shrunk():
        topics.send(month.name, [batch([None], next(days))], partition=0)
        return total_bytes() < full / 2

    wait_until(has_shrunk)


def write_month(tally, file, ids):
    """Id N is at second 10 * N."""
    query = f"SELECT range id, TIMESTAMP '{START}' + to_seconds(10 * id) ts, '' note FROM {ids}"
    duckdb.sql(f"COPY ({query}) TO '{tally.directory / file}'")
    return tally.directory / file


@pytest.mark.parametrize("last", ["all.csv", "-"])
def test_run_counts_each_id_once_over_files_of_the_same_days(shop, tally, redis, last):
    shop.declare(COLUMNS, HORIZON, TOTALS)
    write_month(tally, "even.csv", "range(0, 300000, 2)")
    rows = write_month(tally, "all.csv", "range(300000)").read_text()
    flags = ["--redis", redis.address, "--interval", "1ms"]
    tally("run", shop.path, "events=even.csv", f"events={last}", *flags, stdin=rows * (last == "-"))
    assert shop.totals() == each_once(300_000)


def test_run_forgets_as_a_pipe_moves_on(shop, tally, redis):
    shop.declare(COLUMNS, HORIZON, TOTALS)
    run = tally.start("run", shop.path, "events=-", "--redis", redis.address, "--interval", "5ms")
    run.process.stdin.write(b"id,ts,note\n")
    for day in range(20):
        ids = range(day * 20_000, (day + 1) * 20_000)
        run.process.stdin.write("".join(f"{n},2024-01-{day + 1:02},\n" for n in ids).encode())
        run.process.stdin.flush()
        run.wait_until(lambda count=ids.stop: shop.totals() == each_once(count))
    assert state_bytes(shop) < EIGHT_DAYS_BYTES
