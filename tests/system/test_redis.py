"""What readers find in Redis, whatever happens to the input, to Redis and to other publishers."""

import json
import random
import re
import shutil
import signal
import socket
import subprocess
from urllib.parse import quote, urlsplit

import msgpack
import pytest

from harness.binary import wait_until
from harness.feed import SCORES, Feed
from harness.published import read_rows
from harness.rows import parse_rows

VIEWS = """
CREATE VIEW ranking AS SELECT id, points FROM playing ORDER BY points DESC, id;
CREATE VIEW teams AS SELECT team, sum(points) AS points FROM playing GROUP BY team ORDER BY team;
CREATE VIEW by_id AS SELECT id, sum(points) AS points FROM playing GROUP BY id;
CREATE VIEW bare AS SELECT points FROM playing WHERE id % 2 = 0
          UNION ALL SELECT points FROM playing WHERE id % 2 = 1;
CREATE VIEW best AS SELECT team, id, points FROM (
    SELECT team, id, sum(points) AS points,
           row_number() OVER (PARTITION BY team ORDER BY sum(points) DESC, id) AS place
    FROM playing GROUP BY team, id
) ranked WHERE place <= 2 ORDER BY team, points DESC, id;
"""
TEAMS = ["a", "a:rows", "a%3Arows", "%00", "红", None]
ROWS = [(1, "a", 5), (2, "a", 7), (3, "b", 6)]


def escaped(team):
    return "%00" if team is None else team.replace("%", "%25").replace(":", "%3A")


def expected_keys(latest):
    """Every key of VIEWS and its contents, worked out from {id: (team, points)}."""
    playing = sorted((-points, id_, team) for id_, (team, points) in latest.items() if points)
    playing = [{"team": team, "id": id_, "points": -points} for points, id_, team in playing]
    pairs = [{"id": row["id"], "points": row["points"]} for row in playing]
    teams = sorted({row["team"] for row in playing}, key=lambda team: (team is None, team))
    members = {team: [row for row in playing if row["team"] == team] for team in teams}
    keys = {
        "ranking": {str(row["id"]): row["points"] for row in pairs},
        "ranking:rows": pairs,
        "teams": {escaped(team): place for place, team in enumerate(teams, 1)},
        "teams:rows": [{"team": t, "points": sum(r["points"] for r in members[t])} for t in teams],
        "by_id:hash": {str(row["id"]): row for row in pairs},
        "bare:rows": [{"points": row["points"]} for row in reversed(pairs)],
        "best:groups": {escaped(team): 0 for team in teams},
    }
    for team in teams:
        best, group = members[team][:2], escaped(team)
        keys[f"best:by:{group}"] = {f"{group}:{row['id']}": row["points"] for row in best}
        keys[f"best:by:{group}:rows"] = best
    return {key: contents for key, contents in keys.items() if contents}


def actual_keys(client, name):
    readers = {
        "zset": lambda key: dict(client.zrange(key, 0, -1, withscores=True)),
        "list": lambda key: parse_rows(client.lrange(key, 0, -1)),
        "hash": lambda key: {field: json.loads(row) for field, row in client.hgetall(key).items()},
    }
    prefix = f"tally:{{{name}}}:"
    views = {key.removeprefix(prefix) for key in client.keys(f"{prefix}[^:]*")} - {"last_step:rows"}
    return {view: readers[client.type(prefix + view)](prefix + view) for view in views}


def holds(client, name, rows):
    return actual_keys(client, name) == expected_keys({id_: rest for id_, *rest in rows})


def publish(tally, name, rows, views=VIEWS, url=None, status=0):
    path = tally.write(f"{name}.sql", SCORES + views)
    lines = "".join(f"{id_},{team or ''},{points},0\n" for id_, team, points in rows)
    url = url or tally.env["TALLY_REDIS"]
    return tally("run", path, "scores=-", "--redis", url, stdin=lines, status=status)


def test_every_key_follows_random_changes_down_to_nothing(tally, redis, name):
    feed, rng, latest = Feed(tally, redis.client(), name, VIEWS), random.Random(1), {}
    for size in [300, *rng.choices([1, 1, 2, 5, 40], k=40)]:
        rows = [(rng.randrange(300), rng.choice(TEAMS), rng.randrange(30)) for _ in range(size)]
        if size == 2:
            team = rng.choice(TEAMS)
            rows = [(id_, team, 0) for id_, (member_of, _) in latest.items() if member_of == team]
        feed.send(*rows)
        latest |= {id_: (team, points) for id_, team, points in rows}
        assert actual_keys(feed.client, name) == expected_keys(latest)
    feed.send(*((id_, None, 0) for id_ in latest))
    assert actual_keys(feed.client, name) == {}
    feed.run.wait()
    assert "warning" not in feed.run.log


def test_a_small_change_to_large_views_is_a_small_write(tally, private_redis, name):
    feed = Feed(tally, private_redis.client(), name, VIEWS)
    feed.send(*((id_, f"t{id_ % 999}", 1 + id_) for id_ in range(20_000)))
    # Workers read so many rows in no fixed order, so the last may show before the rest.
    feed.run.wait_until(lambda: feed.client.hlen(feed.key(":by_id:hash")) == 20_000)
    with feed.client.monitor() as monitor:
        feed.send((7000, "t7", 15_000))
        feed.client.echo("end")
        commands = list(iter(lambda: monitor.next_command()["command"], "ECHO end"))
    written = [line for line in commands if re.match(r"(?!.LEN|ZCARD)\S+ \S+}:[rtb]", line)]
    assert 0 < sum(map(len, written)) < 2000
    assert read_rows(feed.client, name, "ranking")[5001] == {"id": 14_999, "points": 15_000}


def test_the_status_hash_describes_each_view(tally, redis, name):
    publish(tally, name, ROWS)
    status = redis.client().hgetall(f"tally:{{{name}}}")
    assert json.loads(status["views"]) == ["last_step", "ranking", "teams", "by_id", "bare", "best"]
    best = json.loads(status["view:best"])
    assert (best["kind"], best["group"], best["score"]) == ("board", ["team"], "points")
    assert best["columns"][1] == {"name": "id", "type": "INTEGER"}
    assert best["sql"].startswith("CREATE VIEW best")
    assert (status["rows:teams"], status["failed:teams"]) == ("2", "0")


def test_the_first_snapshot_removes_an_earlier_runs_keys_and_no_others(tally, redis, name):
    client = redis.client()
    publish(tally, f"{name}*", ROWS)
    publish(tally, f"{name}x", ROWS)
    publish(tally, f"{name}*", ROWS[:1])
    assert holds(client, f"{name}x", ROWS)

    publish(tally, name, ROWS, VIEWS + "CREATE VIEW old AS SELECT count(*) FROM playing;")
    publish(tally, name, ROWS[:1])
    assert holds(client, name, ROWS[:1])
    assert not client.hexists(f"tally:{{{name}}}", "view:old")


def test_top_prints_what_run_prints(tally, redis, name):
    printed = publish(tally, name, [*ROWS, (4, "=红:", 1), (5, None, 2)]).stdout

    def top(*arguments, status=0):
        return tally("top", *arguments, "--pipeline", name, status=status)

    for view in ["ranking", "teams", "by_id", "bare"]:
        assert f"{view}\n{top(view).stdout}\n" in printed
    assert "best       per group     5" in top().stdout
    csv = ["--format", "csv"]
    assert top("best", "--group", "=红:", *csv).stdout == "team,id,points\n'=红:,4,1\n"
    assert top("best", "--group", r"\N", *csv).stdout == "team,id,points\n,5,2\n"
    assert len(top("best", "--limit", 1, *csv).stdout.splitlines()) == 1 + 4
    assert top("by_id", "--key", 3, "--format", "json").stdout == '{"id":3,"points":6}\n'
    assert top("best", "--group", "nobody", *csv).stdout == "team,id,points\n"
    assert "did you mean 'teams'" in top("team", status=1).stderr
    assert "--group" in top("teams", "--group", "a", status=1).stderr
    assert "there is no pipeline" in tally("top", "--pipeline", f"{name}?", status=1).stderr


def test_watch_prints_each_change(tally, private_redis, name):
    feed = Feed(tally, private_redis.client(), name, VIEWS)
    feed.send((1, "a", 5))
    watcher = tally.start("top", "teams", "--watch", "--format", "json")
    watcher.wait_until(lambda: watcher.log)
    feed.send((1, "a", 9))
    watcher.wait_until(lambda: "9" in watcher.log)
    watcher.stop()
    assert [row["points"] for row in parse_rows(watcher.log.splitlines())] == [5, 9]


def test_decayed_values_move_with_the_clock(tally, redis, name):
    path = tally.write(
        f"{name}.sql",
        """CREATE TABLE t (item TEXT, ts TIMESTAMP) WITH (time = 'ts', header = false);
        CREATE VIEW heat AS
        SELECT item, decayed_sum(8, ts, INTERVAL '1 day') AS heat FROM t GROUP BY item;
        CREATE VIEW hot AS SELECT item, heat FROM heat ORDER BY heat DESC LIMIT 5;""",
    )
    client = redis.client()
    run = tally.start("run", path, "t=-", "--redis", redis.address, "--interval", "5ms")
    for count, line in enumerate([b"old,2020-01-01\n", b"new,2020-01-03\n"], 1):
        run.process.stdin.write(line)
        run.process.stdin.flush()
        run.wait_until(lambda count=count: len(read_rows(client, name, "hot")) == count)
    assert client.zscore(f"tally:{{{name}}}:hot", "old") == pytest.approx(2)
    assert json.loads(client.hget(f"tally:{{{name}}}:heat:hash", "old"))["heat"] == pytest.approx(2)
    assert [float(row["heat"]) for row in read_rows(client, name, "hot")] == pytest.approx([8, 2])


@pytest.mark.threads
def test_a_polling_reader_sees_only_whole_snapshots(tally, kafka, redis, topics, name):
    path = tally.write(
        f"{name}.sql",
        f"""CREATE TABLE t (item INT) WITH (topic = '{name}');
        CREATE VIEW total AS SELECT count(*) AS n FROM t;
        CREATE VIEW counts AS SELECT item, count(*) AS n FROM t GROUP BY item;
        CREATE VIEW top AS SELECT item, count(*) AS n FROM t GROUP BY item
                           ORDER BY n DESC, item LIMIT 5;""",
    )
    topics.create(name, 3)
    producer, rng, client, key = topics.producer(), random.Random(1), redis.client(), f"{{{name}}}"
    server = tally.start("serve", path, "--state", "state", "--interval", "1ms")
    boards = set()

    def send_and_check():
        batch = [["item"], *([len(boards) + rng.randrange(50)] for _ in range(30))]
        producer.produce(name, msgpack.packb(batch))
        producer.poll(0)
        for _ in range(20):
            read = client.pipeline(transaction=True)
            read.lrange(f"tally:{key}:total:rows", 0, -1).hvals(f"tally:{key}:counts:hash")
            read.lrange(f"tally:{key}:top:rows", 0, -1).zrange(
                f"tally:{key}:top", 0, -1, False, True
            )
            *views, scores = read.execute()
            total, counts, top = map(parse_rows, views)
            assert top or not boards, "the board went empty"
            assert sum(row["n"] for row in total) == sum(row["n"] for row in counts)
            assert top == sorted(counts, key=lambda row: (-row["n"], row["item"]))[:5]
            assert dict(scores) == {str(row["item"]): row["n"] for row in top}
            boards.update([tuple(row["item"] for row in top)] if top else [])
        return len(boards) >= 40

    server.wait_until(send_and_check)
    server.stop()


def flush(server, client, _):
    client.flushall()


def restart_empty(server, client, feed):
    server.kill()
    feed.write([(8, "c", 1)])
    feed.run.wait_until(lambda: "Redis at" in feed.run.log)
    server.start()


def run_out_of_memory(server, client, feed):
    client.config_set("maxmemory", 1)
    feed.write([(8, "c", 1)])
    feed.run.wait_until(lambda: "OOM" in feed.run.log)
    assert holds(client, feed.name, ROWS), "the last snapshot should stay whole"
    client.config_set("maxmemory", 0)


def evict(server, client, feed):
    client.config_set("maxmemory-policy", "allkeys-random", "maxmemory", 1)
    feed.run.wait_until(lambda: client.dbsize() == 0 and "Redis at" in feed.run.log)
    client.config_set("maxmemory", 0)


def overwrite_a_key(server, client, feed):
    client.set(feed.key(":ranking:rows"), "not a list")


@pytest.mark.parametrize(
    "mishap", [flush, restart_empty, run_out_of_memory, evict, overwrite_a_key]
)
def test_everything_is_published_again_after(tally, private_redis, name, mishap):
    feed = Feed(tally, private_redis.client(), name, VIEWS)
    feed.send(*ROWS)
    mishap(private_redis, feed.client, feed)
    feed.write([(8, "c", 2)])
    feed.run.wait_until(lambda: "up to date again" in feed.run.log)
    feed.settle()
    assert holds(feed.client, name, [*ROWS, (8, "c", 2)])
    feed.run.wait()
    assert feed.run.log.count("Redis at") == 1


def test_a_deleted_hash_is_filled_again(tally, redis, name):
    feed = Feed(tally, redis.client(), name, VIEWS)
    feed.send(*ROWS)
    feed.client.delete(feed.key(":by_id:hash"))
    feed.run.wait_until(lambda: feed.client.hlen(feed.key(":by_id:hash")) == len(ROWS))


def test_a_key_that_does_not_identify_rows_is_reported(tally, redis, name):
    view = "CREATE VIEW v WITH (key = 'team') AS SELECT team, id FROM playing;"
    assert "view v has several rows with one key" in publish(tally, name, ROWS, view).stderr


def test_of_the_rows_that_share_a_key_the_first_is_shown(tally, redis, name):
    views = """
    CREATE VIEW hashed WITH (key = 'team') AS SELECT team, id FROM playing;
    CREATE VIEW scored WITH (key = 'team') AS SELECT team, points FROM playing ORDER BY points DESC;
    CREATE VIEW placed WITH (key = 'points') AS SELECT team, points FROM playing ORDER BY team;"""
    feed, rng, latest = Feed(tally, redis.client(), name, views), random.Random(1), {}
    client = feed.client
    steps = [[(2, "a", 1)], [(1, "a", 2)], [(1, "a", 0)], [(2, "a", 0)]]
    for _ in range(40):
        ids = rng.sample(range(8), 2)
        steps.append([(id_, rng.choice("abc"), rng.randrange(4)) for id_ in ids])
    for step in steps:
        feed.send(*step)
        latest.update({row[0]: row for row in step})
        rows = sorted(row for row in latest.values() if row[2])
        hashed = {
            team: json.loads(row) for team, row in client.hgetall(feed.key(":hashed:hash")).items()
        }
        assert hashed == {team: {"team": team, "id": id_} for id_, team, _ in reversed(rows)}
        ordered = sorted(row[1:] for row in rows)
        assert dict(client.zrange(feed.key(":scored"), 0, -1, withscores=True)) == dict(ordered)
        places = {str(row[1]): place for place, row in reversed(list(enumerate(ordered, 1)))}
        assert dict(client.zrange(feed.key(":placed"), 0, -1, withscores=True)) == places
        assert [tuple(row.values()) for row in read_rows(client, name, "placed")] == ordered


@pytest.mark.threads
def test_a_stalled_redis_does_not_stall_the_input(tally, private_redis, name):
    feed = Feed(tally, private_redis.client(), name, VIEWS)
    feed.send(*ROWS)
    feed.client.client_pause(120_000, all=False)
    feed.write((1, "a", points) for points in range(500_001))  # far more than a pipe holds
    assert holds(feed.client, name, ROWS)
    feed.client.client_unpause()
    feed.settle()
    assert holds(feed.client, name, [*ROWS, (1, "a", 500_000)])


def test_a_second_live_process_is_refused_and_a_dead_one_is_replaced(tally, redis, name):
    feed = Feed(tally, redis.client(), name, VIEWS)
    feed.send(*ROWS)
    refusal = publish(tally, name, ROWS[:1], status=1).stderr
    assert f"already published by process {feed.run.process.pid}" in refusal
    assert holds(feed.client, name, ROWS)
    feed.run.kill()
    publish(tally, name, ROWS[:1])
    assert holds(feed.client, name, ROWS[:1])


def test_a_paused_process_that_lost_its_keys_writes_nothing(tally, private_redis, name):
    feed = Feed(tally, private_redis.client(), name, VIEWS)
    feed.send(*ROWS)
    feed.run.process.send_signal(signal.SIGSTOP)
    feed.client.client_kill_filter(_type="normal")
    publish(tally, name, ROWS[:1])
    feed.write([(9, "z", 9)])
    feed.run.process.send_signal(signal.SIGCONT)
    feed.run.wait(status=1)
    assert "was taken over by process" in feed.run.log
    assert holds(feed.client, name, ROWS[:1])


def test_the_same_state_takes_over_from_an_owner_that_still_seems_alive(
    tally, kafka, redis, topics, name
):
    path = tally.write(
        f"{name}.sql",
        f"CREATE TABLE t (n INT) WITH (topic = '{name}'); CREATE VIEW v AS SELECT count(*) FROM t;",
    )
    topics.create(name)
    old = tally.start("serve", path, "--state", "state", "--interval", "20ms")
    old.wait_until(lambda: read_rows(redis.client(), name, "v"))
    old.process.send_signal(signal.SIGSTOP)
    shutil.copytree(tally.directory / "state", tally.directory / "moved", symlinks=True)

    other = tally("serve", path, "--state", "other", "--exit-at-end", status=1)
    assert "already published by" in other.stderr
    tally("serve", path, "--state", "moved", "--exit-at-end")
    old.process.send_signal(signal.SIGCONT)
    old.wait(status=1)
    assert "was taken over by" in old.log


def test_where_liveness_cannot_be_asked_the_older_process_is_fenced(tally, private_redis, name):
    client = private_redis.client()
    client.execute_command("ACL SETUSER default -@dangerous +keys")
    feed = Feed(tally, client, name, VIEWS)
    feed.send(*ROWS)
    publish(tally, name, ROWS[:1])
    feed.run.wait(status=1)
    assert "was taken over by process" in feed.run.log
    assert holds(client, name, ROWS[:1])


def test_users_passwords_and_databases(tally, private_redis, name):
    client, address = private_redis.client(), urlsplit(private_redis.address).netloc
    client.execute_command("ACL SETUSER app on >s3cret@/: ~tally:* +@all")
    client.config_set("requirepass", "other")
    url = f"redis://app:{quote('s3cret@/:', safe='')}@{address}/3"
    publish(tally, name, ROWS, url=url)
    assert "ranking" in tally("top", "--redis", url).stdout
    for wrong, cause in [
        (f"redis://:other@{address}", "no pipeline has published"),
        (f"redis://app:s3cret@{address}", "does not accept the user or password"),
        (f"redis://{address}", "wants a password"),
        (url + "00", "DB index is out of range"),
    ]:
        message = tally("top", "--redis", wrong, status=1).stderr
        assert address in message and cause in message and "s3cret" not in message


def test_a_cluster_is_refused_over_a_unix_socket(tally, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "s"
    command = ["redis-server", "--port", "0", "--unixsocket", path, "--cluster-enabled", "yes"]
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        command += ["--bind", "127.0.0.1", "--cluster-port", str(free.getsockname()[1])]
    with subprocess.Popen(command, cwd=path.parent, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(path.exists)
            message = tally("top", "--redis", f"unix://{path}", status=1).stderr
        finally:
            server.kill()
    assert "Redis Cluster is not supported" in message
