"""Tag profiles, audiences and sliding boards, against queries written apart from the pipelines."""

import csv
import json
import random
import re

import duckdb
import pytest

from harness import ROOT
from harness.examples import example_sql, generate, with_own_topics
from harness.feed import Feed
from harness.oracle import Oracle
from harness.pipeline import operands

GRADES = "注册会员 企业会员 铜牌会员 银牌会员 金牌会员 钻石会员 PLUS会员[试用] PLUS会员"

PHONES_TAGS = f"""
WITH faded AS (
    SELECT user_id, behavior, count(*) AS n,
           sum(exp(-1.68 * date_diff('day', ts, (SELECT max(ts) FROM actions)))) AS heat
    FROM actions GROUP BY ALL
), banded AS (
    SELECT id, 1 + len([1 FOR bound IN [18, 24, 29, 34, 39, 49]
                        IF 2019 - year(birthday) >= bound]) AS band
    FROM users WHERE birthday IS NOT NULL
)
SELECT user_id, 'B21U001_00' || behavior, ['点击', '添加购物车', '购买', '关注'][behavior + 1],
       '用户行为', n,
       [2, 4, 5, 3][behavior + 1] * heat * (n / sum(n) OVER (PARTITION BY user_id))
           * (sum(n) OVER () / sum(n) OVER (PARTITION BY behavior))
FROM faded
UNION ALL
SELECT id, 'A111U002_00' || coalesce(list_position(['男', '女'], sex), 0),
       if(sex IN ('男', '女'), sex, '未知'), '用户性别', NULL, NULL FROM users
UNION ALL
SELECT id, 'A111U00100' || band,
       if(band = 7, '50岁以上', [18, 24, 29, 34, 39, 49][band] || '岁以下'),
       '用户年龄段', NULL, NULL
FROM banded
UNION ALL
SELECT user_id, 'A111U003_00' || coalesce(list_position(split('{GRADES}', ' '), rank), 0),
       rank, '用户等级', NULL, NULL
FROM comments WHERE rank IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY user_id ORDER BY time DESC, rank) = 1
"""

TAGS = """
CREATE VIEW team_tags WITH (profile = 'id') AS
SELECT id, team AS tag_id, 'team ' || team AS tag_name, 'team' AS tag_type FROM playing;
CREATE VIEW point_tags WITH (profile = 'id') AS
SELECT id, 'a' AS tag_id, 'points' AS tag_name, 'score' AS tag_type, points AS count FROM playing;
"""


def expected_tags(oracle):
    rows = oracle.db.sql(PHONES_TAGS).fetchall()
    return {(user, tag): tuple(rest) for user, tag, *rest in rows}


def tags_in(output):
    profiles = map(json.loads, output.splitlines())
    tags = [(p["user_id"], *tag.values()) for p in profiles for tag in p["tags"] or []]
    return {(user, tag): tuple(rest) for user, tag, *rest in tags}


def assert_same_tags(actual, expected):
    assert actual.keys() == expected.keys()
    for key, (*exact, weight) in expected.items():
        assert actual[key] == (*exact, weight and pytest.approx(weight, rel=1e-9, abs=0)), key


def read_tags(tally, name, users, status=0):
    ids = "".join(f"{user}\n" for user in users)
    command = ["profile", "-", "--pipeline", name, "--format", "json"]
    return tags_in(tally(*command, stdin=ids, status=status).stdout)


def users_of(tags):
    return sorted({user for user, _ in tags})


@pytest.fixture(scope="module")
def phones(tmp_path_factory):
    return generate("phones", tmp_path_factory.mktemp("phones"), 5000)


@pytest.fixture(scope="module")
def phones_tags(phones):
    return expected_tags(Oracle(example_sql("phones"), phones))


def run_phones(tally, files, *flags, status=0):
    return tally("run", example_sql("phones"), *operands(files), *flags, status=status)


def publish_phones(tally, files, name):
    run_phones(tally, files, "--redis", tally.env["TALLY_REDIS"], "--pipeline", name)


def test_phones_profiles_equal_duckdb_in_any_order(tally, redis, name, phones, phones_tags):
    lines = phones["actions"].read_text().splitlines(keepends=True)
    random.Random(1).shuffle(lines)
    publish_phones(tally, phones | {"actions": tally.write("shuffled.csv", "".join(lines))}, name)
    users = users_of(phones_tags)
    assert_same_tags(read_tags(tally, name, users), phones_tags)

    some = {key: values for key, values in phones_tags.items() if key[0] == users[3]}
    assert_same_tags(read_tags(tally, name, [users[3]]), some)
    embedded = run_phones(tally, phones, "--profile", users[3], "--format", "json")
    assert_same_tags(tags_in(embedded.stdout), some)

    unknown = tally("profile", "nobody", "--pipeline", name, status=1)
    assert unknown.stdout == "" and "'nobody' has no profile" in unknown.stderr
    assert "has no profile" in run_phones(tally, phones, "--profile", "nobody", status=1).stderr


def test_the_documented_python_finishes_the_same_weights(tally, redis, name, phones, phones_tags):
    publish_phones(tally, phones, name)
    scope = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/profiles.md").read_text(), re.S)[1], scope)
    actual = {
        (user, tag["id"]): (tag["name"], tag["type"], tag["count"], tag["weight"])
        for user in users_of(phones_tags)
        for tag in scope["profile"](redis.client(), name, user)
    }
    assert_same_tags(actual, phones_tags)


def test_the_wide_table_puts_plain_tags_beside_each_weight(tally, redis, name, phones, phones_tags):
    publish_phones(tally, phones, name)
    plain = {(user, type_): tag for (user, _), (tag, type_, n, _) in phones_tags.items() if not n}
    for result in [
        tally("profile", "--all", "--pipeline", name, "--format", "csv"),
        run_phones(tally, phones, "--profiles", "--format", "csv"),
    ]:
        rows = {
            (int(r["user_id"]), r["tag_id"]): r for r in csv.DictReader(result.stdout.split("\n"))
        }
        assert rows.keys() == {key for key, (_, _, count, _) in phones_tags.items() if count}
        for key, row in rows.items():
            assert float(row["weight"]) == pytest.approx(phones_tags[key][3], rel=1e-9, abs=0)
            for type_ in ["用户性别", "用户年龄段", "用户等级"]:
                assert row[type_] == plain.get((key[0], type_), "")


def test_audiences(tally, redis, name, phones, phones_tags):
    publish_phones(tally, phones, name)

    def audience(*arguments, status=0):
        return tally("audience", *arguments, "--pipeline", name, status=status)

    def having(tag):
        return {user for user, tag_id in phones_tags if tag_id == tag}

    users = (having("A111U002_002") | having("B21U001_001")) - having("A111U003_005")
    condition = "(女 or behavior_tags:B21U001_001) and not A111U003_005"
    assert audience(condition, "--ids").stdout.split() == [str(user) for user in sorted(users)]
    assert json.loads(audience(condition, "--count", "--format", "json").stdout)["users"] == len(
        users
    )

    weights = {user: phones_tags[user, "B21U001_002"][3] for user in users & having("B21U001_002")}
    top = audience(condition, "--by", "购买", "--top", 5, "--format", "json").stdout.splitlines()
    top = {row["user_id"]: row["weight"] for row in map(json.loads, top)}
    assert list(top.values()) == pytest.approx(sorted(weights.values())[::-1][:5], rel=1e-9)
    assert top == pytest.approx({user: weights[user] for user in top}, rel=1e-9)

    assert "no user has a tag" in audience("not 不存在", status=1).stderr
    assert "no weight or count" in audience("女", "--by", "女", status=1).stderr
    assert "where a tag should be" in audience("女 and", status=2).stderr


def test_serve_follows_changed_and_deleted_users(tally, kafka, redis, topics, name, phones):
    sql = with_own_topics(example_sql("phones").read_text(), name)
    path = tally.write(f"{name}.sql", sql.replace("WITH (topic", "WITH (format = 'json', topic"))
    oracle, client = Oracle(example_sql("phones"), phones), redis.client()
    before = expected_tags(oracle)
    tally("replay", path, *operands(phones))
    server = tally.start("serve", path, "--state", "state", "--interval", "20ms")

    def settle():
        ends = {topic: len(topics.read(topic)) for topic in re.findall(r"topic = '(.*?)'", sql)}

        def consumed():
            offsets = json.loads(client.hget(f"tally:{{{name}}}", "offsets") or "{}")
            return {topic: sum(partitions.values()) for topic, partitions in offsets.items()}

        server.wait_until(lambda: (now := consumed()) and all(now[t] >= ends[t] for t in ends))

    settle()
    aged, graded, deleted, *_ = (user for user, tag in sorted(before) if tag == "A111U001003")
    changes = {
        "users": {"id": aged, "sex": "女", "birthday": "1950-01-01"},
        "comments": {"user_id": graded, "time": "2019-06-01 00:00:00", "rank": "新:会员"},
        "actions": {"user_id": aged, "item_id": 1, "behavior": 2, "month": 11, "day": 14},
    }
    for table, row in changes.items():
        topics.send(f"{name}.{table}", [json.dumps(row).encode()], key=str(aged))
        oracle.insert(table, [row])
    topics.send(f"{name}.users", [None], key=str(deleted))
    oracle.delete("users", id=deleted)
    after = expected_tags(oracle)
    assert {(aged, "A111U001003"), (deleted, "A111U001003")}.isdisjoint(after)

    def has_every_change():
        tags = read_tags(tally, name, [aged, graded])
        gone = "A111U001003" not in str(client.hkeys(f"tally:{name}:profile:{deleted}"))
        keys = [(aged, "A111U001007"), (aged, "B21U001_002"), (graded, "A111U003_000")]
        return gone and all(tags.get(key, ())[:3] == after[key][:3] for key in keys)

    server.wait_until(has_every_change)
    assert_same_tags(read_tags(tally, name, users_of(after)), after)
    server.stop()


def profile_ids(feed):
    return sorted(
        int(key.split(":")[3]) for key in feed.client.keys(f"tally:{feed.name}:profile:*")
    )


def test_an_event_rewrites_only_its_own_users_profile(tally, private_redis, name):
    feed = Feed(tally, private_redis.client(), name, TAGS)
    feed.send(*((id_, "a", 1) for id_ in range(100)))
    with feed.client.monitor() as monitor:
        feed.send((7, "b", 2), (8, "a", 0))
        feed.client.echo("end")
        commands = " ".join(iter(lambda: monitor.next_command()["command"], "ECHO end"))
    assert set(re.findall(r":profile:(\d+)", commands)) == {"7", "8"}
    assert 8 not in profile_ids(feed)
    assert read_tags(tally, name, [7]) == {
        (7, "a"): ("points", "score", 2, None),
        (7, "b"): ("team b", "team", None, None),
    }
    feed.send((7, "a", 2))
    assert feed.client.hlen(f"tally:{name}:profile:7") == feed.client.hlen(feed.key("::tags")) == 2


def test_a_tag_that_comes_from_several_rows_sums_them(tally, redis, name):
    view = """CREATE VIEW squads WITH (profile = 'team') AS SELECT team, 'size' AS tag_id,
              'size' AS tag_name, 'x' AS tag_type, points AS count FROM playing;"""
    feed = Feed(tally, redis.client(), name, view)
    for row, count in [((1, "a", 5), 5), ((2, "a", 5), 10), ((3, "a", 1), 11), ((1, "b", 5), 6)]:
        feed.send(row)
        assert read_tags(tally, name, ["a"])["a", "size"][2] == count


def test_a_second_row_of_a_tag_is_never_shown_alone(tally, private_redis, name):
    view = """CREATE VIEW squads WITH (profile = 'team') AS SELECT team, 'size' AS tag_id,
              'size' AS tag_name, 'x' AS tag_type, points AS count FROM playing;"""
    client, key = private_redis.client(), f"tally:{name}:profile:a"
    with client.monitor() as monitor:
        feed = Feed(tally, client, name, view)
        feed.send((1, "a", 3))
        feed.send((2, "a", 5))
        client.echo("done")
        commands = iter(lambda: monitor.next_command()["command"].split(), ["ECHO", "done"])
        writes = [words for words in commands if key in words]

    # Played again one at a time, they show all that a reader could have seen.
    client.flushall()
    seen = set()
    for words in writes:
        client.execute_command(*words)
        seen.update(client.hvals(key))
    assert seen == {"3", "8"}


def test_a_new_run_leaves_no_stale_profile_or_tag(tally, redis, name):
    for views, rows, users, tag_count in [
        (TAGS, [(1, "a", 1), (2, "b", 1)], [1, 2], 3),
        (TAGS, [(1, "c", 1)], [1], 2),
        ("", [(1, "c", 1)], [], 0),
    ]:
        redis.client().delete(f"tally:{{{name}}}:last_step:rows")
        feed = Feed(tally, redis.client(), name, views)
        feed.send(*rows)
        feed.run.wait()
        assert profile_ids(feed) == users
        assert feed.client.hlen(feed.key("::tags")) == tag_count
        assert feed.client.hlen(f"tally:{name}:profile:1") == min(tag_count, 2)
    assert "has no profiles" in tally("profile", 1, "--pipeline", name, status=1).stderr


def test_a_forgotten_user_stays_gone(tally, private_redis, name):
    feed = Feed(tally, private_redis.client(), name, TAGS)
    feed.send((1, "a", 1), (2, "a", 1))
    assert "2 users, of whom 1 had a profile" in tally("forget", 1, 3).stderr
    assert profile_ids(feed) == [2]
    feed.send((1, "b", 2), (3, "b", 2))
    assert profile_ids(feed) == [2]
    feed.client.flushall()
    feed.settle()
    assert profile_ids(feed) == [2]
    feed.run.kill()

    feed = Feed(tally, feed.client, name, TAGS)
    feed.send((1, "a", 1), (3, "a", 1), (4, "a", 1))
    assert profile_ids(feed) == [4]


@pytest.mark.threads
def test_forgetting_wins_against_writes_in_flight(tally, private_redis, name):
    feed = Feed(tally, private_redis.client(), name, TAGS)
    feed.send(*((id_, "a", 1) for id_ in range(3000)))
    forget = tally.start("forget", "-")
    for user in range(2980, 3000):
        feed.write((id_, "a", user) for id_ in range(3000))
        forget.process.stdin.write(f"{user}\n".encode())
        forget.process.stdin.flush()
        forget.wait_until(lambda user=user: feed.client.sismember(feed.key("::forgotten"), user))
        assert not feed.client.exists(f"tally:{name}:profile:{user}")
    forget.wait()
    feed.settle()
    assert profile_ids(feed) == list(range(2980))


def test_the_state_directory_remembers_who_was_forgotten(tally, kafka, private_redis, topics, name):
    path = tally.write(
        f"{name}.sql",
        f"""CREATE TABLE t (id INT) WITH (topic = '{name}', format = 'json');
        CREATE VIEW tags WITH (profile = 'id') AS
        SELECT id, 'a' AS tag_id, 'a' AS tag_name, 'a' AS tag_type FROM t GROUP BY id;""",
    )
    topics.create(name)
    topics.send(name, [b'{"id":1}', b'{"id":2}', b'{"id":3}'])
    serve = ["serve", path, "--state", "state", "--exit-at-end"]
    tally(*serve)
    tally("forget", 1)
    tally(*serve)
    listed = tally.directory / "state" / "forgotten"
    listed.unlink()  # the checkpoint has the list too
    private_redis.client().flushall()

    # Both the process and Redis's data go, with no checkpoint since the request.
    running = tally.start(*serve[:-1])
    running.wait_until(lambda: private_redis.client().exists(f"tally:{{{name}}}"))
    before = listed.read_bytes()
    tally("forget", 3)
    running.wait_until(lambda: listed.read_bytes() != before)
    running.kill()
    private_redis.client().flushall()
    tally(*serve)
    assert tally("audience", "a", "--ids").stdout == "2\n"

    listed.write_bytes(listed.read_bytes()[:-1])
    assert "state/forgotten is damaged" in tally(*serve, status=1).stderr


def test_an_idle_profile_expires_and_comes_back_whole_only_with_an_event(
    tally, private_redis, name
):
    feed = Feed(tally, private_redis.client(), name, "SET profile_ttl = '1 second';" + TAGS)
    feed.send((1, "a", 1), (2, "a", 1))
    feed.run.wait_until(lambda: profile_ids(feed) == [])
    feed.client.flushall()
    feed.settle()
    assert profile_ids(feed) == []
    with feed.client.monitor() as monitor:
        feed.send((1, "a", 2))
        feed.client.echo("end")
        commands = iter(lambda: monitor.next_command()["command"], "ECHO end")
        _, written, expiry = (line.split(" ") for line in commands if ":profile:" in line)
    assert written[:2] == ["HSET", f"tally:{name}:profile:1"] and len(written) == 2 + 2 * 2
    assert expiry[0] == "PEXPIRE" and 0 < int(expiry[2]) <= 1000


def test_hot_items_equal_duckdb_throughout_a_paced_replay(
    tally, kafka, redis, topics, name, public_data
):
    lines = (public_data / "taobao_behavior.csv").read_text().splitlines(keepends=True)[:-1]
    source = tally.write("behavior.csv", "".join(lines))
    hot = """SELECT item, count(*) AS views, count(DISTINCT user_id) AS users FROM t
             WHERE ts > {} - INTERVAL '10 minutes' AND action = 'pv'
             GROUP BY item ORDER BY views DESC, item LIMIT 10"""
    path = tally.write(
        f"{name}.sql",
        f"""CREATE TABLE t (user_id INT, item INT, category INT, action TEXT, ts TIMESTAMP)
            WITH (topic = '{name}', header = false, time = 'ts', batch_rows = 100);
            CREATE VIEW seen AS SELECT count(*) AS n FROM t;
            CREATE VIEW hot AS {hot.format("stream_time()")};""",
    )
    topics.create(name)  # one partition, so that what was seen is a prefix of the file
    server = tally.start("serve", path, "--state", "state", "--interval", "20ms")
    client, boards = redis.client(), {}

    def sample():
        read = client.pipeline(transaction=True)
        for view in ["seen", "hot"]:
            read.lrange(f"tally:{{{name}}}:{view}:rows", 0, -1)
        seen, board = ([tuple(json.loads(row).values()) for row in rows] for rows in read.execute())
        boards.update({count: board for (count,) in seen})
        return boards

    server.wait_until(sample)
    tally.start("replay", path, f"t={source}", "--speed", 10_000)
    server.wait_until(lambda: len(lines) in sample())
    server.stop()

    db = duckdb.connect()
    db.sql(f"""CREATE TABLE log AS SELECT * REPLACE (make_timestamp(ts * 1000000) AS ts)
               FROM read_csv('{source}', names = [user_id, item, category, action, ts])""")
    assert len(boards) >= 5
    for count, board in boards.items():
        query = hot.format("(SELECT max(ts) FROM t)")
        assert board == db.sql(f"WITH t AS (FROM log WHERE rowid < {count}) {query}").fetchall()
