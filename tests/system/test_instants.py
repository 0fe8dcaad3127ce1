"""TIMESTAMP columns across the hours that daylight saving repeats and skips."""

import json
import struct
import time
from datetime import datetime

import msgpack
import pytest

from checkpoints.daylight import STAGES, Daylight, Stages, oracle_of
from harness import ROOT
from harness.cluster import Cluster
from harness.examples import with_own_topics
from harness.published import read_rows

NEW_YORK = "SET timezone = 'America/New_York';"

# Beside the views that a fixture has: those that need more state than an earlier plan kept.
DAYLIGHT = f"""{(ROOT / "tests/checkpoints/daylight.sql").read_text()}
CREATE VIEW greatest AS SELECT max(ts::TIMESTAMP) AS ts FROM events;

CREATE VIEW filtered AS
SELECT count(*) FILTER (WHERE upd > stream_time() - INTERVAL '15 minutes') AS fresh,
       count(*) FILTER (WHERE upd <= stream_time() OR id = 0) AS past
FROM orders;

CREATE VIEW by_seconds AS
SELECT count(*) AS n, sum(id) AS ids FROM events WHERE epoch(ts) > epoch(stream_time()) - 900;

CREATE VIEW expiries AS
SELECT id, expiry IS NULL AS is_null
FROM (SELECT id, ts + INTERVAL '10 minutes' AS expiry FROM events) e WHERE expiry > stream_time();

CREATE VIEW rounded_expiries AS
SELECT id, expiry IS NULL AS is_null
FROM (SELECT id, date_trunc('minute', ts + INTERVAL '10 minutes') AS expiry FROM events) e
WHERE expiry > stream_time();

CREATE VIEW firsts AS
SELECT count(*) AS n, sum(id) AS ids
FROM (SELECT *, row_number() OVER (PARTITION BY id ORDER BY ts) AS nth FROM events) numbered
WHERE nth = 1 AND ts > stream_time() - INTERVAL '15 minutes';

CREATE VIEW distinct_events AS
SELECT count(*) AS n FROM (SELECT DISTINCT id, ts FROM events) e
WHERE ts > stream_time() - INTERVAL '15 minutes';

CREATE VIEW picked AS
SELECT user_id FROM events GROUP BY user_id
HAVING arg_max(ts, id) > stream_time() - INTERVAL '40 minutes';
"""


def append_csv(path, rows):
    header = [] if path.exists() else [rows[0].keys()]
    with path.open("a") as file:
        file.writelines(
            ",".join(map(str, line)) + "\n" for line in header + [*map(dict.values, rows)]
        )


@pytest.mark.parametrize("type_", ["TIMESTAMP", "TIMESTAMPTZ"])
def test_run_goes_by_instants(tally, type_):
    path = tally.write("daylight.sql", DAYLIGHT.replace(" TIMESTAMP\n", f" {type_}\n"))
    oracle = oracle_of(path, tally.directory)
    stages = Stages(oracle)
    for _ in STAGES:
        for table, rows in stages.next().items():
            append_csv(tally.directory / f"{table}.csv", rows)
        oracle.check_views(tally.views(path, "events=events.csv", "orders=orders.csv"))


@pytest.mark.parametrize("type_", ["TIMESTAMP", "TIMESTAMPTZ"])
def test_serve_goes_by_instants(tally, kafka, redis, topics, name, type_):
    sql = with_own_topics(DAYLIGHT.replace(" TIMESTAMP\n", f" {type_}\n"), name)
    source = Daylight(tally.write(f"{name}.sql", sql), topics, tally.directory)
    for _ in STAGES:
        source.send_stage()
        tally("serve", source.pipeline, "--state", "state", "--exit-at-end")
        source.check(tally, redis.client())


def test_a_cluster_goes_by_instants(tally, kafka, redis, topics, name):
    sql = with_own_topics(DAYLIGHT, name)
    source = Daylight(tally.write(f"{name}.sql", sql), topics, tally.directory)
    cluster = Cluster(tally, redis.client(), source.pipeline, "--interval", "100ms", "--workers", 1)
    cluster.add()
    cluster.add()
    cluster.wait_for_owners()
    for _ in STAGES:
        source.send_stage()
        cluster.wait_for_records(sum(source.ends.values()))
        cluster.wait_until_passes(lambda: source.check(tally, redis.client()))


ORDERS = """
CREATE TABLE orders (id INT PRIMARY KEY, status TEXT, upd TIMESTAMP)
WITH (version = 'upd', time = 'upd', topic = '{topic}', format = '{format}');
CREATE VIEW latest AS SELECT id, status, upd FROM orders;
"""
ORDERS_CSV = """id,status,upd
1,paid,2024-11-03T06:10:00Z
1,open,2024-11-03T05:50:00Z
2,first pass,2024-11-03 01:20:00
2,second pass,2024-11-03 01:05:00-05:00
2,first pass,2024-11-03 01:40:00-04:00
3,skipped,2024-03-10 02:30:00
3,skipped earlier,2024-03-10 02:10:00
"""
LATEST = [
    {"id": 1, "status": "paid", "upd": "2024-11-03T01:10:00"},
    {"id": 2, "status": "second pass", "upd": "2024-11-03T01:05:00"},
    {"id": 3, "status": "skipped", "upd": "2024-03-10T02:30:00"},
]


@pytest.mark.parametrize("format_", ["msgpack", "json"])
def test_replay_keeps_the_instant(tally, kafka, redis, topics, name, format_):
    path = tally.write(f"{name}.sql", NEW_YORK + ORDERS.format(topic=name, format=format_))
    tally.write("orders.csv", ORDERS_CSV)
    assert tally.views(path, "orders.csv")["latest"] == LATEST

    tally("replay", path, "orders.csv")
    tally("serve", path, "--state", "state", "--exit-at-end")
    client = redis.client()
    assert sorted(read_rows(client, name, "latest"), key=lambda row: row["id"]) == LATEST
    assert json.loads(client.hget(f"tally:{{{name}}}", "stream_times")) == {
        "orders": "2024-11-03T01:10:00"
    }

    records = [record.value() for record in topics.read(name)]
    if format_ == "json":
        sent = [datetime.fromisoformat(r["upd"]) for r in map(json.loads, records) if r["id"] == 1]
    else:
        rows = [msgpack.unpackb(record, timestamp=3) for record in records]
        sent = [row["upd"] for row in rows if row["id"] == 1]
    assert [upd.timestamp() for upd in sent] == [1730614200, 1730613000]


@pytest.mark.parametrize(
    ("columns", "options", "times"),
    [
        (
            "ts TIMESTAMP",
            ", date_format = '%d/%m/%Y %H:%M %z'",
            ["03/11/2024 01:50 -0400", "03/11/2024 01:10 -0500"],
        ),
        (
            "raw BIGINT, ts TIMESTAMP GENERATED ALWAYS AS (to_timestamp(raw)) STORED",
            "",
            [1730613000, 1730614200],
        ),
        (
            "raw TEXT, ts TIMESTAMP GENERATED ALWAYS AS (raw::TIMESTAMP) STORED",
            "",
            ["2024-11-03T05:50:00Z", "2024-11-03T06:10:00Z"],
        ),
        (
            "raw TIMESTAMP, ts TIMESTAMP GENERATED ALWAYS AS (date_trunc('minute', raw)) STORED",
            "",
            [1730613001, 1730614201],
        ),
        (
            "raw TIMESTAMPTZ, ts TIMESTAMP GENERATED ALWAYS AS (raw) STORED",
            "",
            [1730613000, 1730614200],
        ),
    ],
    ids=["date_format", "to_timestamp", "cast", "date_trunc", "TIMESTAMPTZ"],
)
def test_a_time_keeps_its_instant_however_it_is_made(tally, columns, options, times):
    path = tally.write(
        "made.sql",
        f"""{NEW_YORK}
        CREATE TABLE e (id INT, {columns}) WITH (time = 'ts', header = false{options});
        CREATE VIEW recent AS SELECT id, ts FROM e WHERE ts > stream_time() - INTERVAL '15 minutes';
        CREATE VIEW seconds AS SELECT id FROM e
        WHERE unix_timestamp(ts) > unix_timestamp(stream_time()) - 900;
        CREATE VIEW clock AS SELECT unix_timestamp(stream_time()) AS seconds;
        """,
    )
    tally.write("e.csv", "".join(f"{id_},{ts}\n" for id_, ts in enumerate(times)))
    assert tally.views(path, "e.csv") == {
        "recent": [{"id": 1, "ts": "2024-11-03T01:10:00"}],
        "seconds": [{"id": 1}],
        "clock": [{"seconds": 1730614200}],
    }


def test_the_skipped_hour_does_not_shorten_dedupes_horizon(tally, kafka, redis, topics, name):
    path = tally.write(
        f"{name}.sql",
        f"""{NEW_YORK}
        CREATE TABLE e (id INT, ts TIMESTAMP) WITH (
            topic = '{name}', format = 'json', time = 'ts', dedupe = 'id',
            dedupe_horizon = '30 minutes'
        );
        CREATE VIEW v AS SELECT count(*) AS n FROM e;
        """,
    )
    topics.create(name)
    before = [{"id": id_, "ts": "2024-03-10T06:55:00Z"} for id_ in range(300)]
    after = [{"id": id_, "ts": "2024-03-10T07:05:00Z"} for id_ in range(300, 600)]
    for rows in [before, after, before]:
        topics.send(name, [json.dumps(row).encode() for row in rows])
        tally("serve", path, "--state", "state", "--exit-at-end")
    assert read_rows(redis.client(), name, "v") == [{"n": 600}]


def zone_file(change, before, after):
    """RFC 8536: a zone whose offset changes once, by whole hours."""
    header = b"TZif2" + bytes(15) + struct.pack(">6i", 0, 0, 0, 1, 2, 4)
    types = struct.pack(">iBBiBB", before * 3600, 0, 0, after * 3600, 0, 0) + b"ZZZ\0"
    blocks = [header + struct.pack(size, change, 1) + types for size in [">IB", ">qB"]]
    return b"".join(blocks) + f"\nZZZ{-after}\n".encode()


@pytest.mark.parametrize(
    ("minutes_ago", "before", "after"),
    [(10, -4, -5), (-10, -4, -5), (10, -5, -4)],
    ids=["second pass", "first pass", "after the skip"],
)
def test_windows_on_the_wall_clock_go_by_instants(tally, minutes_ago, before, after):
    now = int(time.time())
    (tally.directory / "Changing").write_bytes(zone_file(now - 60 * minutes_ago, before, after))
    tally.env["TZDIR"] = str(tally.directory)
    path = tally.write(
        "wall.sql",
        """SET timezone = 'Changing';
        CREATE TABLE e (age INT, seconds BIGINT, ts TIMESTAMP) WITH (header = false);
        CREATE VIEW recent AS SELECT age FROM e
        WHERE ts BETWEEN now() - INTERVAL '30 minutes' AND now();
        CREATE VIEW by_seconds AS SELECT age FROM e
        WHERE seconds BETWEEN unix_timestamp() - 1800 AND unix_timestamp();
        """,
    )
    times = {age: now - 60 * age for age in [-45, -20, 5, 20, 40, 65]}
    tally.write("e.csv", "".join(f"{age},{ts},{ts}\n" for age, ts in times.items()))
    expected = [{"age": 5}, {"age": 20}]
    assert tally.views(path, "e.csv") == {"recent": expected, "by_seconds": expected}


def test_the_two_passes_are_one_primary_key(tally, kafka, redis, topics, name):
    path = tally.write(
        f"{name}.sql",
        f"""{NEW_YORK}
        CREATE TABLE readings (ts TIMESTAMP PRIMARY KEY, n INT)
        WITH (topic = '{name}', format = 'json', time = 'ts');
        CREATE VIEW v AS SELECT ts, n FROM readings
        WHERE ts > stream_time() - INTERVAL '15 minutes';
        """,
    )
    topics.create(name)
    for n, ts in enumerate(["2024-11-03T05:10:00Z", "2024-11-03T06:10:00Z"]):
        topics.send(name, [json.dumps({"ts": ts, "n": n}).encode()], key="2024-11-03T01:10:00")
    tally("serve", path, "--state", "state", "--exit-at-end")
    assert read_rows(redis.client(), name, "v") == [{"ts": "2024-11-03T01:10:00", "n": 1}]


def test_sql_reads_the_two_passes_as_one_local_time(tally):
    path = tally.write(
        "local.sql",
        f"""{NEW_YORK}
        CREATE TABLE e (
            ts TIMESTAMP, times TIMESTAMP[], spelt TEXT GENERATED ALWAYS AS (ts::TEXT) STORED
        ) WITH (time = 'ts', format = 'json');
        CREATE VIEW v AS
        SELECT ts, times, spelt, ts + INTERVAL '1 hour' AS later, count(*) AS n FROM e
        WHERE ts > stream_time() - INTERVAL '2 hours' GROUP BY ts, times, spelt;
        """,
    )
    rows = [{"ts": ts, "times": [ts]} for ts in ["2024-11-03T05:10:00Z", "2024-11-03T06:10:00Z"]]
    tally.write("e.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows))
    assert tally.views(path, "e.jsonl")["v"] == [
        {
            "ts": "2024-11-03T01:10:00",
            "times": ["2024-11-03T01:10:00"],
            "spelt": "2024-11-03 01:10:00",
            "later": "2024-11-03T02:10:00",
            "n": 2,
        }
    ]


EVENTS = f"{NEW_YORK} CREATE TABLE e (id INT, ts TIMESTAMP) WITH (time = 'ts');"
ACROSS_THE_CHANGE = "id,ts\n1,2024-11-03T05:50Z\n2,2024-11-03T06:02Z\n3,2024-11-03T06:10Z\n"


@pytest.mark.parametrize(
    "condition, ids",
    [
        ("floor(epoch(ts) / 86400) >= floor(epoch(stream_time()) / 86400)", [1, 2, 3]),
        ("epoch_ms(ts) // 86400000 >= epoch_ms(stream_time()) // 86400000", [1, 2, 3]),
        ("(epoch(ts) / 86400)::INT >= (epoch(stream_time()) / 86400)::INT", [2, 3]),
        ("epoch(ts) - epoch(ts) % 86400 > epoch(stream_time()) - 86400", [1, 2, 3]),
        ("epoch(date_trunc('day', ts)) > epoch(stream_time()) - 86400", [1, 2, 3]),
        ("epoch(ts::DATE + ts::TIME) > epoch(stream_time()) - 900", [2, 3]),
        ("epoch(ts) > epoch(date_trunc('day', stream_time())) + 12 * 3600", [2, 3]),
        ("epoch(ts) > epoch(stream_time()::DATE) + 12 * 3600", [2, 3]),
    ],
)
def test_epochs_keep_to_the_local_day(tally, condition, ids):
    times = ["10:00", "20:50", "21:00"]
    rows = "".join(f"{i},2024-07-01 {time}\n" for i, time in enumerate(times, 1))
    path = tally.write(
        "p.sql",
        f"""{EVENTS}
        CREATE VIEW gate AS SELECT id FROM e WHERE {condition} ORDER BY id;
        CREATE VIEW plain AS
        SELECT id FROM (SELECT DISTINCT * FROM e) d WHERE {condition} OR id = 0 ORDER BY id;
        """,
    )
    views = tally.views(path, tally.write("e.csv", "id,ts\n" + rows))
    assert views["gate"] == views["plain"] == [{"id": i} for i in ids]


@pytest.mark.parametrize(
    "seconds",
    [
        "epoch(stream_time() - max(ts))",
        "date_diff('second', max(ts), stream_time())",
        "date_sub('second', max(ts), stream_time())",
        "epoch(stream_time()) - epoch(max(ts))",
        "(epoch_ms(stream_time()) - epoch_ms(max(ts))) / 1000",
        "unix_timestamp(stream_time()) - unix_timestamp(max(ts))",
    ],
)
def test_the_time_since_an_event_is_elapsed_time(tally, seconds):
    path = tally.write(
        "p.sql",
        f"""{EVENTS}
        CREATE VIEW ages AS SELECT id, {seconds} AS s FROM e GROUP BY id ORDER BY id;
        CREATE VIEW live AS SELECT id FROM e GROUP BY id HAVING {seconds} < 900 ORDER BY id;
        """,
    )
    views = tally.views(path, tally.write("e.csv", ACROSS_THE_CHANGE))
    assert [row["s"] for row in views["ages"]] == [1200, 480, 0]
    assert views["live"] == [{"id": 2}, {"id": 3}]


@pytest.mark.parametrize(
    "condition",
    [
        "greatest(ts, TIMESTAMP '2020-01-01') > stream_time() - INTERVAL '15 minutes'",
        "least(ts, TIMESTAMP '2030-01-01') > stream_time() - INTERVAL '15 minutes'",
        "ts + INTERVAL '15 minutes' > stream_time()",
        "epoch_us(ts) > epoch_ms(stream_time()) * 1000 - 900000000",
        "unix_timestamp(ts) > unix_timestamp(stream_time()) - 900",
    ],
)
def test_a_window_goes_by_instants_however_it_is_written(tally, condition):
    path = tally.write(
        "p.sql",
        f"""{EVENTS}
        CREATE VIEW gate AS SELECT id FROM e WHERE {condition} ORDER BY id;
        CREATE VIEW plain AS SELECT id FROM (SELECT id, max(ts) AS ts FROM e GROUP BY id) d
        WHERE {condition} OR id = 0 ORDER BY id;
        """,
    )
    views = tally.views(path, tally.write("e.csv", ACROSS_THE_CHANGE))
    assert views["gate"] == views["plain"] == [{"id": 2}, {"id": 3}]


def test_the_later_of_two_times_can_be_a_version(tally):
    path = tally.write(
        "p.sql",
        f"""{NEW_YORK}
        CREATE TABLE o (
            id INT PRIMARY KEY, status TEXT, made TIMESTAMP, upd TIMESTAMP,
            seen TIMESTAMP GENERATED ALWAYS AS (greatest(made, upd)) STORED
        ) WITH (version = 'seen');
        CREATE VIEW v AS SELECT status, seen FROM o ORDER BY id;
        """,
    )
    skipped = "2,odd,2024-03-10 01:00,2024-03-10 02:30\n"
    rows = (
        "1,paid,2024-11-03T05:40Z,2024-11-03T06:10Z\n1,open,2024-11-03T05:40Z,2024-11-03T05:50Z\n"
    )
    views = tally.views(path, tally.write("o.csv", "id,status,made,upd\n" + rows + skipped))
    assert views["v"] == [
        {"status": "paid", "seen": "2024-11-03T01:10:00"},
        {"status": "odd", "seen": "2024-03-10T02:30:00"},
    ]


def test_dates_decay_by_whole_days(tally):
    path = tally.write(
        "days.sql",
        f"""{NEW_YORK}
        CREATE TABLE e (day DATE) WITH (time = 'day');
        CREATE VIEW v AS SELECT count(*) AS n, decayed_sum(1, day, INTERVAL '1 day') AS heat FROM e
        WHERE day >= stream_time() - INTERVAL '48 hours';
        """,
    )
    tally.write("e.csv", "day\n2024-11-01\n2024-11-02\n2024-11-04\n")
    [row] = tally.views(path, "e.csv")["v"]
    assert (row["n"], float(row["heat"])) == (2, pytest.approx(1.25))


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "GMT+8"])
def test_a_steady_zone_has_the_plan_of_utc(tally, zone):
    def plan(zone):
        path = tally.write("plan.sql", DAYLIGHT.replace("America/New_York", zone))
        return tally("check", path, "--explain").stdout

    assert plan(zone) == plan("UTC")
    assert "$local" not in plan("UTC")
