"""TIMESTAMPTZ against DuckDB, on both sides of each change of the clock."""

import itertools
import json
from datetime import UTC, datetime, timedelta

import msgpack
import pytest

from harness import oracle
from harness.published import read_rows
from harness.web import Web

# Each zone with the instants at which its clock jumps. Havana skips midnight, Lord Howe moves by
# half an hour, and Kathmandu is 45 minutes off the hour.
CHANGES = {
    "America/New_York": ["2024-03-10 07:00", "2024-11-03 06:00"],
    "America/Havana": ["2024-03-10 05:00", "2024-11-03 05:00"],
    "Australia/Lord_Howe": ["2024-04-06 15:00", "2024-10-05 15:30"],
    "Asia/Kathmandu": ["2024-02-29 18:15"],
    "UTC": ["2024-03-31 00:00"],
}
MINUTES = [-44650, -1470, -1410, -40, -10, 0, 10, 50, 1410, 1470, 43190]
INTERVALS = [
    "1 hour",
    "24 hours",
    "1 day",
    "1 month",
    "1 day 1 hour",
    "1 month -30 days",
    "-7 days",
]
UNITS = "microsecond millisecond second minute hour day week month quarter year decade isoyear"
PARTS = f"{UNITS} century millennium dayofweek isodow dayofyear yearweek era epoch timezone"


def items(text):
    return [item.strip() for line in text.strip().splitlines() for item in line.split(";")]


SUITES = {
    "one": (
        ["a"],
        [f"{part}(a)" for part in PARTS.split()]
        + [f"date_trunc('{unit}', a)" for unit in UNITS.split()]
        + [f"a {sign} INTERVAL '{interval}'" for sign in "+-" for interval in INTERVALS]
        + [
            f"time_bucket(INTERVAL '{width}', a{more})"
            for width in ["15 minutes", "5 hours", "1 day", "1 week", "2 months"]
            for more in ["", ", INTERVAL '1 hour'", ", 'America/New_York'", ", 'Asia/Kolkata'"]
        ]
        + items("""
            a; a::DATE; a::TIMESTAMP; a::TIMESTAMP::TIMESTAMPTZ; a::DATE::TIMESTAMP WITH TIME ZONE
            a::TEXT::TIMESTAMPTZ; a::TIMESTAMP::TEXT::TIMESTAMPTZ; a::JSON::TIMESTAMPTZ; a = a::TEXT
            ARRAY[a, NULL]; ARRAY[a]::TIMESTAMP[]; to_json(a); json_object('at', ARRAY[a])
            'at ' || a; INTERVAL '2 days' + a; TIMESTAMP WITH TIME ZONE '2024-07-01 12:00Z'
            timezone_hour(a); extract(timezone_minute FROM a); date_part('timezone', a::TIMESTAMP)
            epoch_ms(a); epoch_us(a); dayname(a); monthname(a); last_day(a); date(a)
            strftime(a, '%Y-%m-%d %H:%M:%S.%f %z %Z'); strftime(a, '%j %I %p')
            a AT TIME ZONE 'UTC'; timezone('Asia/Tokyo', a); date_add(a, INTERVAL '1 day')
            (a AT TIME ZONE 'UTC' AT TIME ZONE 'UTC')::TIMESTAMPTZ; to_timestamp(epoch(a)) = a
            (to_timestamp(epoch(a)) + INTERVAL '1 hour')::TIMESTAMPTZ
            date_trunc('minute', to_timestamp(epoch(a)))::TIMESTAMPTZ
            time_bucket(INTERVAL '1 day', to_timestamp(epoch(a))) = time_bucket(INTERVAL '1 day', a)
            strptime(strftime(a, '%c %z'), '%Y-%m-%d %H:%M:%S %z')::TIMESTAMPTZ
            make_timestamptz(epoch_us(a))
            make_timestamptz(year(a), month(a), day(a), hour(a), 30, 0)
            make_timestamptz(year(a), month(a), day(a), hour(a), 30, 0, 'America/New_York')
            a > '2024-11-03 01:30'; a > '2024-11-03 01:30-04'::TEXT::TIMESTAMPTZ
            a < TIMESTAMPTZ '2024-11-03 15:00:00 Asia/Tokyo'; a <= DATE '2024-03-10'
            a IN ('2024-11-03T05:50:00Z', '2024-03-31')
            TIMESTAMPTZ 'epoch'; TIMESTAMPTZ '1985-12-31 23:59:59.5+05:45'
            TRY(CAST(a::DATE::TEXT || ' 10:00:00 Nowhere/Land' AS TIMESTAMPTZ))
        """),
    ),
    "two": (
        ["a", "b"],
        [f"{name}('{unit}', a, b)" for unit in UNITS.split() for name in ("date_diff", "date_sub")]
        + items("""
            a - b; age(a, b); a < b; a = b; a + (b - a); greatest(a, b); list_sort(ARRAY[a, b])
            a < b::TIMESTAMP; a = b::DATE; a - b::TIMESTAMP; coalesce(a::DATE, b)
            least(a::TIMESTAMP, b); date_diff('hour', a::DATE, b)
            time_bucket(INTERVAL '5 hours', a, b); time_bucket(INTERVAL '3 days', a, b)
        """),
    ),
}


@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.parametrize("zone", CHANGES)
def test_functions_agree_with_duckdb(tally, zone, suite):
    columns, expressions = SUITES[suite]
    instants = [
        f"{datetime.fromisoformat(change) + timedelta(minutes=minutes)}{'.25' * (minutes == 50)}Z"
        for change in CHANGES[zone]
        for minutes in MINUTES
    ]
    rows = list(itertools.product([*instants, ""], repeat=len(columns)))
    lines = [["id", *columns], *([str(id_), *row] for id_, row in enumerate(rows))]
    tally.write("v.csv", "".join(",".join(line) + "\n" for line in lines))
    declared = ", ".join(f"{column} TIMESTAMPTZ" for column in columns)
    results = ", ".join(f"CAST(({sql}) AS TEXT) AS r{i}" for i, sql in enumerate(expressions))
    pipeline = tally.write(
        "functions.sql",
        f"SET timezone = '{zone}'; CREATE TABLE v (id INT, {declared}) WITH (file = 'v.csv');"
        f"CREATE VIEW results AS SELECT id, {results} FROM v ORDER BY id;",
    )

    oracle.check_expressions(pipeline, tally.views(pipeline)["results"], rows, expressions)


# Both are 01:30 in New York.
FIRST, SECOND = "2024-11-03T01:30:00-04:00", "2024-11-03T01:30:00-05:00"
SECONDS = 1730611800  # of the first


def write_pipeline(tally, name, options=""):
    return tally.write(
        f"{name}.sql",
        f"""SET timezone = 'America/New_York';
        CREATE TABLE events (id INT, seen TIMESTAMPTZ, visits TIMESTAMPTZ[])
            WITH (topic = '{name}'{options});
        CREATE VIEW listed AS SELECT * FROM events ORDER BY id LIMIT 20;
        CREATE VIEW counts AS
        SELECT seen, count(*) AS n FROM events GROUP BY seen ORDER BY seen;""",
    )


@pytest.mark.parametrize(
    ("options", "spelling", "instant"),
    [
        ("", "2024-11-03T05:30:00Z", FIRST),
        ("", "2024-11-03 01:30:00-04", FIRST),
        ("", "3 Nov 2024 2:30 PM +0900", FIRST),
        ("", SECONDS, FIRST),
        ("", SECONDS * 1000, FIRST),
        ("", "2024-11-03 01:30:00", SECOND),
        ("", "20241103013000", SECOND),
        ("", "2024-11-03", "2024-11-03T00:00:00-04:00"),
        ("", "2024-03-10 02:30:00", "2024-03-10T03:30:00-04:00"),
        ("", "1850-01-01T00:00:00Z", "1849-12-31T19:03:58-04:56:02"),
        (", date_format = '%d/%m/%Y %H:%M %z'", "03/11/2024 01:30 -0400", FIRST),
        (", date_format = '%d/%m/%Y %H:%M'", "03/11/2024 01:30", SECOND),
        (", date_format = '%d/%m/%Y'", "03/11/2024 05:30 UTC", FIRST),
    ],
)
def test_files_give_the_instant(tally, options, spelling, instant):
    expected = [{"id": 1, "seen": instant, "visits": [instant]}]
    csv = tally.write("in.csv", f'id,seen,visits\n1,{spelling},"[""{spelling}""]"\n')
    assert tally.views(write_pipeline(tally, "p", options), f"events={csv}")["listed"] == expected

    lines = tally.write("in.jsonl", json.dumps({"id": 1, "seen": spelling, "visits": [spelling]}))
    pipeline = write_pipeline(tally, "p", f"{options}, format = 'json'")
    assert tally.views(pipeline, f"events={lines}")["listed"] == expected


def test_bad_input_says_where_and_why(tally):
    file = tally.write("in.csv", "id,seen,visits\n1,2024-11-03 01:30 CST,\n")
    message = tally("run", write_pipeline(tally, "p"), f"events={file}", status=1).stderr
    assert "column seen: '2024-11-03 01:30 CST' ends in something other than a time zone" in message


def test_run_prints_as_duckdb_does(tally):
    file = tally.write("in.csv", f"id,seen,visits\n1,{SECOND},\n2,{FIRST},\n")
    printed = tally("run", write_pipeline(tally, "p"), f"events={file}", "--format", "csv").stdout
    assert "seen,n\n2024-11-03 01:30:00-04,1\n2024-11-03 01:30:00-05,1\n" in printed


@pytest.mark.parametrize("format_", ["msgpack", "json"])
def test_the_instant_survives_kafka_a_restart_and_redis(tally, kafka, topics, redis, name, format_):
    pipeline = write_pipeline(tally, name, f", format = '{format_}'")
    old = "1950-01-01T00:00:00-05:00"
    rows = [
        {"id": id_, "seen": seen, "visits": [seen, FIRST]}
        for id_, seen in enumerate([SECOND, FIRST, old])
    ]

    def replay(file, part):
        lines = [f'{row["id"]},{row["seen"]},"[""{row["seen"]}"",""{FIRST}""]"' for row in part]
        path = tally.write(file, "\n".join(["id,seen,visits", *lines]))
        tally("replay", pipeline, f"events={path}")

    replay("early.csv", rows[:2])
    tally("serve", pipeline, "--state", "state", "--exit-at-end")
    replay("late.csv", rows[2:])
    server = tally.start("serve", pipeline, "--state", "state", "--http", "0")
    web = Web(server)

    server.wait_until(lambda: read_rows(redis.client(), name, "listed") == rows)
    counts = [{"seen": seen, "n": 1} for seen in [old, FIRST, SECOND]]
    server.wait_until(lambda: web.get("/api/views/counts")["rows"] == counts)
    assert (
        "2024-11-03 01:30:00-04 "
        in tally("top", "counts", "--pipeline", name, "--format", "table").stdout
    )
    sent = next(message.value() for message in topics.read(name) if b"1950" not in message.value())
    if format_ == "msgpack":
        assert msgpack.unpackb(sent)["seen"].seconds in (SECONDS, SECONDS + 3600)
    else:
        assert json.loads(sent)["seen"] in (FIRST, SECOND)


WINDOWS = [
    "seen > stream_time() - INTERVAL '15 minutes'",
    "seen > stream_time() - INTERVAL '1 day'",
    "seen <= stream_time() - INTERVAL '1 day'",
    "seen BETWEEN stream_time() - INTERVAL '1 day 1 hour' AND stream_time() - INTERVAL '1 day'",
    "seen >= date_trunc('hour', stream_time() - INTERVAL '1 day')",
    "seen >= date_trunc('day', stream_time()) - INTERVAL '1 month'",
    "seen >= time_bucket(INTERVAL '1 day', stream_time(), 'Asia/Tokyo')",
    "seen::DATE = stream_time()::DATE",
    "seen::DATE >= (stream_time()::TIMESTAMP - INTERVAL '90 minutes')::DATE",
    "epoch(seen) > epoch(stream_time() - INTERVAL '1 day')",
    "seen < now() - INTERVAL '1 day'",
]


@pytest.mark.parametrize("type_", ["TIMESTAMPTZ", "TIMESTAMP"])
def test_windows_follow_their_bound_back(tally, kafka, topics, redis, name, type_):
    """A day before stream time goes back an hour in each change of the clock."""
    # A TIMESTAMP column goes by the instant too, but has no more than its reading in other SQL.
    windows = WINDOWS if type_ == "TIMESTAMPTZ" else WINDOWS[:4]
    sql = f"""SET timezone = 'America/New_York';
        CREATE TABLE events (id INT, seen TYPE)
            WITH (topic = '{name}', format = 'json', time = 'seen');
        CREATE VIEW total AS SELECT count(*) AS n FROM events;
        CREATE VIEW faded AS SELECT decayed_sum(1, seen, INTERVAL '1 hour') AS w FROM events;"""
    for i, window in enumerate(windows):
        sql += f"CREATE VIEW w{i} AS SELECT count(*) AS n, max(id) AS m FROM events WHERE {window};"
    pipeline = tally.write(f"{name}.sql", sql.replace("TYPE", type_))
    expected = oracle.Oracle(tally.write("oracle.sql", sql.replace("TYPE", "TIMESTAMPTZ")))
    topics.create(name)
    ids = itertools.count()

    def advance(server, newest):
        """Sends a day and more of events, most of them late."""
        times = [datetime.fromisoformat(newest) - timedelta(minutes=10 * i) for i in range(170)]
        rows = [{"id": next(ids), "seen": f"{time}Z"} for time in times]
        topics.send(name, [json.dumps(row).encode() for row in rows])
        expected.insert("events", rows)
        server.wait_until(
            lambda: read_rows(redis.client(), name, "total") == expected.rows("total")
        )
        expected.check_redis(redis.client(), name)

    # The second day after the spring change has times whose day before was skipped.
    for stretch in [
        ["2024-03-10 06:50", "2024-03-10 07:10", "2024-03-11 06:50"],
        ["2024-03-11 07:10", "2024-11-03 05:50"],
        ["2024-11-03 06:00", "2024-11-03 06:20", "2024-11-03 07:10", "2024-11-04 06:30"],
    ]:
        server = tally.start("serve", pipeline, "--state", "state", "--interval", "20ms")
        for newest in stretch:
            advance(server, newest)
        server.stop()


def test_now_is_an_instant_in_a_query_that_names_one(tally):
    now = datetime.now(UTC)
    rows = "".join(f"{now - timedelta(minutes=minutes)}\n" for minutes in (30, 90))
    file = tally.write("in.csv", "seen\n" + rows)
    pipeline = tally.write(
        "now.sql",
        """SET timezone = 'Asia/Shanghai';
        CREATE TABLE events (seen TIMESTAMPTZ);
        CREATE VIEW recent AS
        SELECT count(*) AS n FROM events WHERE epoch(seen) > epoch(now()) - 3600;
        CREATE VIEW idle AS SELECT floor((epoch(now()) - max(epoch(seen))) / 1800) AS n FROM events;
        CREATE VIEW plain AS SELECT count(*) AS n, length(date_trunc('day', now())::TEXT) AS width
        FROM events;""",
    )
    views = tally.views(pipeline, f"events={file}")
    assert views["recent"] == views["idle"] == [{"n": 1}]
    assert views["plain"] == [{"n": 2, "width": len("2024-11-03 00:00:00")}]
