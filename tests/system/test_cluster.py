"""`serve --cluster` against a real broker.

TALLY_CLUSTER_CRASH_SEEDS and TALLY_CLUSTER_SQL_SEEDS, each FIRST:END, pick the seeded runs.
"""

import json
import math
import os
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from random import Random
from threading import Event

import pytest

from differential.data import TICKS
from differential.trial import Trial, difference
from harness import ROOT
from harness.binary import PATIENCE_SECONDS, wait_until
from harness.cluster import SHARDS, Cluster
from harness.everything import EVERYTHING, Everything
from harness.examples import generate, with_own_topics
from harness.oracle import Oracle, values
from harness.published import read_rows
from harness.rows import assert_same_rows, parse_rows
from harness.shop import events
from harness.web import Web

CRASH_SEEDS, SQL_SEEDS = "TALLY_CLUSTER_CRASH_SEEDS", "TALLY_CLUSTER_SQL_SEEDS"
ROWS = 30_000
QUICK = ["--workers", "2", "--interval", "100ms", "-X", "session.timeout.ms=1500"]

# Beside the twelve reports: tags, a window, sums of DOUBLE that a replay must repeat to the last
# bit or leave rows behind, and a key whose row moves from shard to shard.
MORE_VIEWS = """
CREATE VIEW behavior_tags WITH (profile = 'user_id', weighting = 'tfidf') AS
SELECT user_id, CAST(action_type AS TEXT) AS tag_id, 'acts' AS tag_name, 'behavior' AS tag_type,
       count(*) AS count, decayed_sum(1, happened, INTERVAL '30 days') AS weight
FROM user_log GROUP BY user_id, action_type;

CREATE VIEW recent_items AS
SELECT item_id, count(*) AS events FROM user_log WHERE happened > stream_time() - INTERVAL '7 days'
GROUP BY item_id ORDER BY events DESC, item_id LIMIT 10;

CREATE VIEW seller_roots AS
SELECT seller_id, sum(sqrt(item_id)) AS total FROM user_log GROUP BY seller_id;

CREATE VIEW user_peers WITH (key = 'user_id') AS
WITH users AS (SELECT user_id, count(*) AS events FROM user_log GROUP BY user_id)
SELECT user_id, events, peers
FROM users JOIN (SELECT events, count(*) AS peers FROM users GROUP BY events) p USING (events);
"""

EXPECTED_TAGS = """
SELECT user_id, tag_id, count, weight * count / sum(count) OVER (PARTITION BY user_id)
                                      * sum(count) OVER () / sum(count) OVER (PARTITION BY tag_id)
FROM behavior_tags
"""

TABLES = """
CREATE TABLE user_log (
    user_id INT, item_id INT, cat_id INT, seller_id INT, brand_id INT, time_stamp INT,
    action_type INT,
    happened DATE GENERATED ALWAYS AS (make_date(2014, time_stamp // 100, time_stamp % 100)) STORED
) WITH (time = 'happened', batch_rows = 20);
CREATE TABLE user_info (user_id INT PRIMARY KEY, age_range INT, gender INT) WITH (header = true);
"""


def seeds(variable):
    return range(*map(int, os.environ.get(variable, "0:1").split(":")))


class Shop:
    """The Tmall pipeline with topics of its own, and its log in slices."""

    def __init__(self, tally, client, name, slice_count):
        self.tally, self.client, self.name = tally, client, name
        reports = re.sub(r"CREATE TABLE[^;]*;", "", (ROOT / "tests/bench/tmall.sql").read_text())
        self.path = tally.write(f"{name}.sql", with_own_topics(TABLES + reports + MORE_VIEWS, name))
        self.files = generate("tmall", tally.directory, ROWS)
        header, *lines = self.files["user_log"].read_text().splitlines(keepends=True)
        size = len(lines) // slice_count
        self.slices = [
            tally.write(f"slice{at}.csv", "".join([header, *lines[at : at + size]]))
            for at in range(0, len(lines), size)
        ]

    def send_users(self):
        self.tally("replay", self.path, f"user_info={self.files['user_info']}")

    @contextmanager
    def sending_slice(self):
        command = ["replay", self.path, f"user_log={self.slices.pop(0)}"]
        sender = self.tally.start(*command, "--rate", ROWS // 4)
        yield
        if sender.process.wait(PATIENCE_SECONDS) != 0:  # it gives up on a broker that is down
            self.tally(*command)

    def check(self, oracle):
        oracle.check_redis(self.client, self.name)
        expected = values(oracle.query(EXPECTED_TAGS))
        users = {row[0] for row in expected}
        output = self.tally("profile", *users, "--pipeline", self.name, "--format", "json").stdout
        tags = [
            [profile["user_id"], tag["tag_id"], tag["count"], tag["weight"]]
            for profile in parse_rows(output.splitlines())
            for tag in profile["tags"] or []
        ]
        assert_same_rows("profiles", tags, expected, ordered=False)

    def wait_until_right(self, cluster):
        oracle = Oracle(self.path, self.files)
        events = oracle.rows("event_count")
        wait_until(lambda: read_rows(self.client, self.name, "event_count") == events)
        cluster.wait_until_passes(lambda: self.check(oracle))


@contextmanager
def never_going_back(client, name):
    """Fails if a reader sees the total fall, or an earlier publisher come back."""
    readings, is_done = [], Event()

    def read():
        while not is_done.wait(0.01):
            total = read_rows(client, name, "event_count")
            term = client.hget(f"tally:{{{name}}}::owner", "term")
            readings.append((total[0]["events"] if total else 0, int(term or 0)))

    with ThreadPoolExecutor() as pool:
        reader = pool.submit(read)
        try:
            yield
        finally:
            is_done.set()
        reader.result()
    for series in zip(*readings, strict=True):
        assert list(series) == sorted(series) and series[-1] > series[0]


def go_from_one_to_three_to_two(shop, cluster, random, mishaps):
    """Each step comes while a slice of the log is being sent."""
    shop.send_users()
    cluster.add()
    with never_going_back(shop.client, shop.name):
        for step in [lambda: (cluster.add(), cluster.add()), *mishaps]:
            cluster.wait_for_owners()
            with shop.sending_slice():
                time.sleep(random.uniform(0.2, 0.8))
                step()
        assert len(cluster.wait_for_owners()) == 2
        shop.wait_until_right(cluster)
    assert cluster.status()["tables"]["user_log"]["rows"] == ROWS


@pytest.mark.usefixtures("tidy_broker")
@pytest.mark.threads
def test_instances_come_pause_and_die_and_the_views_equal_duckdbs(tally, kafka, redis, name):
    shop = Shop(tally, redis.client(), name, slice_count=3)
    cluster = Cluster(
        tally, shop.client, shop.path, *QUICK, "--checkpoint-interval", "2s", "--http", 0
    )
    mishaps = [lambda: cluster.pause(0), lambda: cluster.kill(0)]  # the publisher, then the next
    go_from_one_to_three_to_two(shop, cluster, Random(0), mishaps)

    shown = tally("status", "--pipeline", name).stdout
    assert sorted(re.findall(r":\d+ +(\d+-\d+) ", shown)) == ["0-31", "32-63"], shown
    for member in cluster.members:
        assert f":{member.process.pid} " in shown
        assert len(Web(member).get("/api/status")["instances"]) == 2
    cluster.stop()


@pytest.mark.parametrize("seed", seeds(CRASH_SEEDS))
def test_mishaps_in_any_order_with_a_broker_restart(tally, private_kafka, redis, name, seed):
    random = Random(seed)
    shop = Shop(tally, redis.client(), name, slice_count=4)
    checkpoints = ["--checkpoint-interval", random.choice(["700ms", "2s", "1m"])]
    cluster = Cluster(tally, shop.client, shop.path, *QUICK, *checkpoints)
    mishaps = [
        lambda: cluster.kill(random.randrange(len(cluster.members))),
        lambda: cluster.pause(random.randrange(len(cluster.members))),
        lambda: (private_kafka.kill(), private_kafka.start()),
    ]
    go_from_one_to_three_to_two(shop, cluster, random, random.sample(mishaps, 3))
    cluster.stop()


@pytest.mark.usefixtures("tidy_broker")
def test_a_cluster_keeps_a_processs_state_and_needs_neither_its_disk_nor_old_input(
    tally, kafka, redis, topics, name
):
    sql = EVERYTHING.read_text().replace("everything_", f"{name}_")
    path = tally.write(f"{name}.sql", sql)
    source, producer, sales = Everything(path, tally.directory), topics.producer(), f"{name}_sales"
    topics.create(sales)
    topics.create(f"{name}_users", 2)
    cluster = Cluster(tally, redis.client(), path, *QUICK, "--exit-at-end")

    def send_step():
        for table, key, value in [*source.step(300), ("sales", None, "not JSON")]:
            producer.produce(f"{name}_{table}", value, key)
        assert producer.flush(60) == 0

    send_step()
    tally("serve", path, "--state", "state", "--exit-at-end")
    for members in [[["--state", "state"]], [[], []]]:
        topics.delete_before(sales, topics.committed(f"tally-{name}", sales))
        send_step()
        for flags in members:
            cluster.add(*flags)
        cluster.wait()
        source.check(tally, cluster.client, name)
    assert cluster.status()["tables"]["sales"].items() >= {"rejects": 3, "lag": 0}.items()

    # Only the last checkpoint of each shard is left, and no mail.
    assert not topics.read(f"tally-{name}-exchange")
    assert len(topics.read(f"tally-{name}-state")) == SHARDS

    for edit, cause in [
        (sql.replace("LIMIT 10", "LIMIT 9"), "its view top_users differs"),
        (sql + "CREATE VIEW more AS SELECT count(*) FROM sales;", "it has no view more"),
    ]:
        path.write_text(edit)
        assert cause in tally("serve", path, "--cluster", status=1).stderr


@pytest.mark.usefixtures("tidy_broker")
def test_state_that_the_founder_did_not_have_is_not_dropped_in_silence(tally, kafka, redis, name):
    sql = f"CREATE TABLE {name} (a INT); CREATE VIEW total AS SELECT count(*) FROM {name};"
    path = tally.write(f"{name}.sql", sql)
    tally("serve", path, "--state", "state", "--exit-at-end")
    tally("serve", path, "--cluster", "--exit-at-end")
    refusal = tally("serve", path, "--cluster", "--state", "state", status=1).stderr
    assert "was founded without the state in state" in refusal


TAGGED = """
CREATE TABLE {name} (u INT, t TEXT) WITH (format = 'json');
CREATE VIEW tags WITH (profile = 'u') AS
SELECT u, t AS tag_id, t AS tag_name, 'x' AS tag_type FROM {name} GROUP BY u, t;
CREATE VIEW pairs WITH (key = 'u') AS
SELECT u, t, count(*) AS n FROM {name} GROUP BY u, t ORDER BY n DESC;
"""


@pytest.fixture
def tagged(tally, topics, name, tidy_broker):
    """A pipeline whose topic gives users 1 to 3 two tags each."""
    topics.create(name)
    topics.send(name, [json.dumps({"u": user, "t": tag}) for user in [1, 2, 3] for tag in "ab"])
    return tally.write(f"{name}.sql", TAGGED.format(name=name))


def test_erasures_outlast_the_founding_and_a_takeover_with_redis_flushed(
    tally, kafka, private_redis, topics, name, tagged
):
    client = private_redis.client()

    def users():
        wait_until(lambda: client.exists(f"tally:{{{name}}}:pairs"))
        return sorted(int(key[-1]) for key in client.keys(f"tally:{name}:profile:*"))

    tally("serve", tagged, "--state", "state", "--exit-at-end")
    tally("forget", 1)
    tally("serve", tagged, "--state", "state", "--exit-at-end")
    for checkpoint in tally.directory.glob("state/checkpoint*"):
        checkpoint.unlink()
    client.flushall()
    cluster = Cluster(tally, client, tagged, *QUICK, "--checkpoint-interval", "1h")
    cluster.add("--state", "state")
    wait_until(lambda: len(users()) >= 2)
    assert users() == [2, 3]

    def newest_checkpoint():
        return max(m.offset() for m in topics.read(f"tally-{name}-state") if m.partition() == 0)

    cluster.members.pop().stop()
    before = newest_checkpoint()
    cluster.add()
    cluster.wait_for_owners()
    tally("forget", 2)
    wait_until(lambda: newest_checkpoint() > before)
    cluster.kill(0)
    client.flushall()
    cluster.add("--exit-at-end")
    cluster.wait()
    assert users() == [3]


def test_an_earlier_term_cannot_take_redis_back(tally, kafka, redis, name, tagged):
    client, owner = redis.client(), f"tally:{{{name}}}::owner"
    cluster = Cluster(tally, client, tagged, *QUICK)
    member = cluster.add()
    cluster.wait_for_owners()
    client.hset(owner, mapping={"token": "a later publisher", "term": 2})
    member.wait_until(lambda: "will try again" in member.log or client.hget(owner, "term") == "1")
    assert client.hget(owner, "token") == "a later publisher"


def test_a_repeated_key_is_reported_and_other_options_are_refused(tally, kafka, redis, tagged):
    log = tally("serve", tagged, "--cluster", "--exit-at-end", *QUICK).stderr
    assert "view pairs has several rows with one key" in log
    sql = tagged.read_text()
    for edited in [
        sql.replace("n DESC", "n ASC"),
        sql.replace("AS n", "AS m").replace("n DESC", "m DESC"),
        sql.replace("key = 'u'", "key = 't'"),
        "SET profile_ttl = '1 day';" + sql,
    ]:
        tagged.write_text(edited)
        assert "runs another pipeline" in tally("serve", tagged, "--cluster", status=1).stderr


@pytest.mark.usefixtures("tidy_broker")
def test_a_shard_carries_as_many_positions_as_in_the_first_release(shop, kafka, topics, name):
    """They must fit the metadata of one offset. Tables of one partition all share a shard."""
    tables = [f"t{number}" for number in range(80)]
    declared = "".join(f"CREATE TABLE {t} (n INT) WITH (topic = '{name}');" for t in tables)
    union = " UNION ALL ".join(f"SELECT n FROM {table}" for table in tables)
    view = f"CREATE VIEW v AS SELECT count(*) c, sum(n) s FROM ({union}) AS events;"
    shop.path.write_text(declared + view)
    topics.create(name)
    for number, totals in [(1, (80, 80)), (2, (160, 240))]:
        topics.send(name, events(number))
        shop.serve("--cluster", *QUICK)
        assert shop.totals() == [totals]


def test_a_checkpoint_that_keeps_failing_stops_the_instance(
    tally, kafka, redis, topics, name, tagged
):
    topics.create(f"tally-{name}-state", SHARDS, {"max.message.bytes": "100"})
    flags = ["--cluster", *QUICK, "--checkpoint-interval", "200ms"]
    assert "has failed 3 times in a row" in tally("serve", tagged, *flags, status=1).stderr


def send_events(topics, name, events):
    producer = topics.producer()
    for event in events:
        key, value = None, json.dumps(event.row)
        if event.is_tombstone:
            parts = list(event.row.values())
            key, value = json.dumps(parts) if len(parts) > 1 else str(parts[0]), None
        timestamp, partition, _ = event.place
        topic = f"{name}.{event.table}"
        producer.produce(topic, value, key, partition=partition, timestamp=timestamp + 1)
    assert producer.flush(60) == 0


def without_dead_letters(tally, path, events):
    """Only a row that meets the expression that is meant to fail may be one."""
    letters = parse_rows(tally("dead-letters", path, "--format", "json").stdout.splitlines())
    assert all("poison" in letter["cause"] for letter in letters), letters
    places = {(letter["table"], letter["partition"], letter["offset"]) for letter in letters}
    offsets, kept = Counter(), []
    for event in events:
        partition = event.table, event.place[1]
        if (*partition, offsets[partition]) not in places:
            kept.append(event)
        offsets[partition] += 1
    assert len(kept) == len(events) - len(places)
    return kept


def as_published(value, column):
    """DuckDB's value as it stands in a row of JSON."""
    if column["type"] == "JSON" and value is not None:
        return json.loads(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def check_trial(client, name, trial, answers):
    """Returns how many views were compared."""
    compared = 0
    for view, expected in answers.items():
        if failed := int(client.hget(f"tally:{{{name}}}", f"failed:{view}")):
            assert failed > 0 and "poison" in trial.only([view]).sql(for_tally=True), view
            continue
        actual = [list(row.values()) for row in read_rows(client, name, view)]
        columns = json.loads(client.hget(f"tally:{{{name}}}", f"view:{view}"))["columns"]
        wanted = [list(map(as_published, row, columns, strict=True)) for row in expected]
        assert not difference(actual, wanted), view
        compared += 1
    return compared


@pytest.mark.parametrize("seed", seeds(SQL_SEEDS))
@pytest.mark.usefixtures("tidy_broker")
def test_random_pipelines_equal_duckdb(tally, kafka, redis, topics, name, seed, record_property):
    """Shards move through a checkpoint, and then through a replay of their messages."""
    trial = Trial.generate(seed)
    path = tally.write(f"{name}.sql", with_own_topics(trial.sql(for_tally=True), name))
    for table in trial.tables:
        topics.create(f"{name}.{table.name}", 2)
    cluster = Cluster(tally, redis.client(), path, *QUICK)
    for _ in range(3):
        cluster.add()

    events = sorted(trial.events, key=lambda event: event.place[2])  # by offset
    cuts = [len(events) // 6, len(events) // 2]
    send_events(topics, name, events[: cuts[0]])
    cluster.wait_for_records(cuts[0])
    cluster.members.pop(seed % 3).stop()
    send_events(topics, name, events[cuts[0] : cuts[1]])
    cluster.wait_for_records(cuts[1])
    cluster.kill(seed % 2)
    send_events(topics, name, events[cuts[1] :])
    cluster.add()

    cluster.wait_for_records(len(events))
    trial = replace(trial, events=without_dead_letters(tally, path, events))
    last = trial.run_duckdb({TICKS - 1: datetime.now(UTC).replace(tzinfo=None)})
    answers = {view: rows for _, view, rows in last if rows is not None}
    cluster.wait_for_lull()  # it takes long to compare rows that differ
    compared = cluster.wait_until_passes(lambda: check_trial(cluster.client, name, trial, answers))
    assert compared > 0
    record_property("answers", compared)
    cluster.stop()
