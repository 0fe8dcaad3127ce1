"""Events that are dated in the future: a few strays, or a whole feed in another time zone."""

import json
import time
from datetime import UTC, datetime

import duckdb
import pytest

from harness.published import read_rows

HOUR = 3600

PIPELINE = """
CREATE TABLE events (id INT, ts TIMESTAMP)
WITH (topic = '{name}', format = 'json', time = 'ts',
      dedupe = 'id', dedupe_horizon = '2 hours'{options});
CREATE VIEW total AS SELECT count(*) AS n FROM events;
CREATE VIEW recent AS
SELECT count(*) AS n FROM events WHERE ts > stream_time() - INTERVAL '{window}';
CREATE VIEW heat AS SELECT decayed_sum(1, ts, INTERVAL '1 hour') AS n FROM events;
"""
VIEWS = ["total", "recent", "heat"]


def spelt(seconds):
    return datetime.fromtimestamp(int(seconds), UTC).strftime("%Y-%m-%d %H:%M:%S")


def events_until(end, count=2000, step=2):
    return [(id_, spelt(end - step * (count - 1 - id_))) for id_ in range(count)]


def expected(rows, window="1 hour"):
    ids, times = zip(*set(rows), strict=True)
    query = f"""
        WITH t AS (SELECT unnest($times)::TIMESTAMP AS ts), s AS (SELECT max(ts) AS now FROM t)
        SELECT count(*), count(*) FILTER (ts > now - INTERVAL '{window}'),
               sum(pow(0.5, epoch(now - ts) / {HOUR})) FROM t, s"""
    assert len(set(ids)) == len(ids)
    return pytest.approx(duckdb.execute(query, {"times": list(times)}).fetchall()[0], rel=1e-9)


def as_csv(rows):
    return "id,ts\n" + "".join(f"{id_},{ts}\n" for id_, ts in rows)


def as_records(rows):
    return [json.dumps({"id": id_, "ts": ts}).encode() for id_, ts in rows]


@pytest.fixture
def declare(tally, name):
    def write(options="", window="1 hour", more=""):
        sql = PIPELINE.format(name=name, options=options, window=window)
        return tally.write(f"{name}.sql", sql + more)

    return write


def run(tally, path, rows, *flags, piped=False):
    tally.write("events.csv", as_csv(rows))
    source = "events=-" if piped else "events=events.csv"
    command = ["run", path, source, "--out", "out", "--format", "json", *flags]
    log = tally(*command, stdin=as_csv(rows) if piped else "").stderr
    out = tally.directory / "out"
    return tuple(json.loads((out / f"{view}.json").read_text())["n"] for view in VIEWS), log


def rejected(tally):
    return [json.loads(line) for line in (tally.directory / "bad").read_text().splitlines()]


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("hours", [8, 23])
@pytest.mark.parametrize("place", [0, 2000, 4000])
def test_a_stray_in_a_file_is_a_bad_row(tally, declare, place, hours, piped):
    now = time.time()
    good = 2 * events_until(now)
    rows = [*good[:place], (-1, spelt(now + hours * HOUR)), *good[place:]]
    answers, _ = run(tally, declare(), rows, "--rejects", "bad", piped=piped)
    assert answers == expected(good)
    (reject,) = rejected(tally)
    assert reject["line"] == place + 2 and f"{hours}.0 hours in the future" in reject["cause"]


def test_a_file_has_the_margin_of_a_topic(tally, declare):
    now = time.time()
    good = events_until(now)
    answers, _ = run(tally, declare(), [*good, (-1, spelt(now + 8 * 60))], "--rejects", "bad")
    assert answers == expected(good) and len(rejected(tally)) == 1


def test_a_stray_that_was_alone_in_a_pipe_stops_the_run(tally, declare):
    now = time.time()
    stray, good = [(-1, spelt(now + 8 * HOUR))], events_until(now, count=100)
    running = tally.start("run", declare(), "events=-", "--rejects", "bad")
    running.process.stdin.write(as_csv(stray).encode())
    running.process.stdin.flush()
    running.wait_until(lambda: "8.0 hours in the future" in running.log)
    running.process.stdin.write(as_csv(good).encode())
    running.wait(status=1)
    assert "set future_margin = '5 minutes'" in running.log


def test_the_margin_stays_with_its_table_when_another_is_put_before_it(
    tally, kafka, redis, topics, name
):
    sql = f"""
        CREATE TABLE events (id INT, ts TIMESTAMP)
        WITH (topic = '{name}', format = 'json', time = 'ts');
        CREATE VIEW heat AS
        SELECT count(*) AS n, decayed_sum(1, ts, INTERVAL '1 minute') AS heat FROM events;"""
    topics.create(name)
    for id_, lead, first in [(1, 0, ""), (2, 240, "CREATE TABLE other (id INT);")]:
        topics.send(
            name, as_records([(id_, spelt(time.time() + lead))] + [(0, spelt(time.time()))])
        )
        tally("serve", tally.write(f"{name}.sql", first + sql), "--state=state", "--exit-at-end")
    assert read_rows(redis.client(), name, "heat")[0]["n"] == 3


def test_strays_are_judged_against_all_of_a_tables_files(tally, declare):
    now = time.time()
    tally.write("a.csv", as_csv([(-1, spelt(now + 8 * HOUR)), (-2, spelt(now + 9 * HOUR))]))
    tally.write("b.csv", as_csv(events_until(now)) + "not,valid\n")
    assert "a.csv:2: column ts" in tally("run", declare(), "events=?.csv", status=1).stderr
    views = tally.views(declare(), "events=?.csv", "--rejects", "bad")
    assert views["recent"] == [{"n": 1800}] and len(rejected(tally)) == 3


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(
    ("hours", "count", "step"),
    [(8, 2000, 2), (14, 2000, 40), (1, 2000, 900), (9, 3, 4 * HOUR), (23, 1, 0)],
)
def test_a_file_of_todays_local_times_runs(tally, declare, hours, count, step, piped):
    rows = events_until(time.time() + hours * HOUR, count, step)
    answers, log = run(tally, declare(), rows, piped=piped)
    assert answers == expected(rows)
    assert "time zone is UTC" in log


def test_a_file_of_local_times_can_have_a_stray_too(tally, declare):
    now = time.time()
    good = events_until(now + 8 * HOUR)
    answers, _ = run(tally, declare(), [(-1, spelt(now + 16 * HOUR)), *good], "--rejects", "bad")
    assert answers == expected(good) and len(rejected(tally)) == 1


def test_a_margin_that_is_set_decides_alone(tally, declare):
    now = time.time()
    rows = [*events_until(now), (-1, spelt(now + 8 * HOUR))]
    assert run(tally, declare(", future_margin = '1 day'"), rows)[0] == expected(rows)
    ahead = events_until(now + 8 * HOUR)
    run(
        tally,
        declare(", future_margin = '2 hours'"),
        [*ahead, (-1, spelt(now))],
        "--rejects",
        "bad",
    )
    assert len(rejected(tally)) == 2000


def test_replay_does_not_send_a_stray(tally, kafka, topics, name, declare):
    now = time.time()
    tally.write("events.csv", as_csv([(-1, spelt(now + 8 * HOUR)), *events_until(now)]))
    replay = ["replay", declare(), "events=events.csv"]
    assert "events.csv:2: column ts" in tally(*replay, status=1).stderr
    tally(*replay, "--rejects", "bad")
    assert len(topics.read(name)) == 2000


def served(client, name):
    return tuple(float(read_rows(client, name, view)[0]["n"]) for view in VIEWS)


def letters(tally, path):
    listing = tally("dead-letters", path, "--format", "json").stdout
    return [json.loads(line) for line in listing.splitlines()]


@pytest.mark.parametrize(
    ("lead", "window", "mode"),
    [
        (8 * HOUR, "1 hour", "--state=state"),
        (23 * HOUR, "1 hour", "--state=state"),
        (240, "1 minute", "--state=state"),
        (8 * HOUR, "1 hour", "--cluster"),
    ],
)
def test_a_stray_in_a_topic_is_a_dead_letter(
    tally, kafka, redis, topics, name, declare, lead, window, mode
):
    now, path = time.time(), declare(window=window)
    good = events_until(now)
    topics.create(name)
    topics.send(name, as_records([*good, (-1, spelt(now + lead)), *good]))
    tally("serve", path, mode, "--exit-at-end")
    assert served(redis.client(), name) == expected(good, window)
    (letter,) = letters(tally, path)
    assert "in the future" in letter["cause"]
    for suffix in ["exchange", "state", "cluster"] if mode == "--cluster" else []:
        topics.delete(f"tally-{name}-{suffix}")


def test_a_clock_that_is_a_little_fast_is_no_fault(tally, kafka, redis, topics, name, declare):
    rows = events_until(time.time() + 120)
    topics.create(name)
    topics.send(name, as_records(rows))
    tally("serve", declare(), "--state", "state", "--exit-at-end")
    assert served(redis.client(), name) == expected(rows)


def test_a_stray_that_is_read_later_counts_only_once_it_is_resent(
    tally, kafka, redis, topics, name, declare
):
    then, path = time.time() - 48 * HOUR, declare()
    good, stray = events_until(then), (-1, spelt(then + 8 * HOUR))
    topics.create(name)
    topics.send(name, as_records([*good, stray]), timestamp=int(1000 * then))
    topics.send(name, as_records(good), timestamp=1000)  # which says nothing of when it was sent
    serve = ["serve", path, "--state", "state", "--exit-at-end"]
    tally(*serve)
    assert served(redis.client(), name) == expected(good)
    declare(window="2 hours")
    tally(*serve)
    assert served(redis.client(), name) == expected(good, "2 hours")
    tally("dead-letters", path, "--resend")
    tally(*serve)
    assert served(redis.client(), name) == expected([*good, stray], "2 hours")


def test_a_rebuild_counts_what_a_wider_margin_let_in(tally, kafka, redis, topics, name, declare):
    rows = events_until(time.time() + 8 * HOUR)
    topics.create(name)
    topics.send(name, as_records(rows))
    serve = ["serve", declare(", future_margin = '1 day'"), "--state", "state", "--exit-at-end"]
    tally(*serve)
    declare(window="10 minutes")
    tally(*serve)
    assert served(redis.client(), name) == expected(rows, "10 minutes")


def test_a_feed_that_is_hours_ahead_is_told_of_its_time_zone(
    tally, kafka, redis, topics, name, declare
):
    rows = events_until(time.time() + 8 * HOUR, step=0)
    topics.create(name)
    topics.send(name, as_records(rows[:3]))
    serve = ["serve", declare(), "--state", "state", "--exit-at-end"]
    advice = "8.0 hours in the future. The pipeline's time zone is UTC"
    assert advice in tally(*serve).stderr
    assert advice in tally("status", "--pipeline", name).stdout
    status = json.loads(tally("status", "--pipeline", name, "--format", "json").stdout)
    assert status["tables"][0]["ahead_seconds"] == pytest.approx(8 * HOUR, abs=180)

    topics.send(name, as_records(rows[3:]))
    assert advice in tally(*serve, status=1).stderr
    declare(more="SET timezone = 'Asia/Shanghai';")
    tally(*serve)
    tally("dead-letters", serve[1], "--resend")
    tally(*serve)
    assert served(redis.client(), name) == expected(rows)
