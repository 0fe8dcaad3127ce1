"""`tally forget`: what it erases, what it stores, and when it says that it is done."""

import hashlib
import hmac
import json
import signal

import pytest

from harness.binary import MASK_KEY
from harness.cluster import Cluster
from harness.feed import Feed

TEAM_TAGS = """
CREATE VIEW team_tags WITH (profile = 'id') AS
SELECT id, team AS tag_id, team AS tag_name, 'team' AS tag_type, points AS count FROM playing;
"""

MAIL = """
CREATE TABLE visits (email TEXT, page TEXT) WITH (topic = '{name}', format = 'json'{options});
CREATE VIEW pages WITH (profile = 'who') AS
SELECT email AS who, page AS tag_id, page AS tag_name, 'page' AS tag_type, count(*) AS count
FROM visits GROUP BY email, page;
"""
MASKED = ", mask = 'email'"
ANN, BOB = "a@b.org", "bob@b.org"
VISITS = [(ANN, "clinic"), (ANN, "home"), (BOB, "home")]


def digest(value):
    return hmac.new(MASK_KEY.encode(), value.encode(), hashlib.sha256).hexdigest()


def users(client, name):
    return {key.split(":", 3)[3] for key in client.keys(f"tally:{name}:profile:*")}


def tags(client, name):
    return {entry.split(":")[2] for entry in client.hvals(f"tally:{{{name}}}::tags")}


def forgotten(client, name):
    return client.smembers(f"tally:{{{name}}}::forgotten")


class Site:
    """Visits by Ann and Bob, in a topic, and a Redis of their own."""

    def __init__(self, tally, client, topics, name):
        self.tally, self.client, self.name = tally, client, name
        self.path = tally.directory / f"{name}.sql"
        self.declare(MASKED)
        topics.create(name)
        topics.send(name, [json.dumps({"email": who, "page": page}) for who, page in VISITS])

    def declare(self, options):
        self.path.write_text(MAIL.format(name=self.name, options=options))

    def serve(self, *flags):
        self.tally("serve", self.path, *(flags or ["--state", "state"]), "--exit-at-end")

    def start(self):
        server = self.tally.start("serve", self.path, "--state", "state", "--interval", "20ms")
        server.wait_until(lambda: len(users(self.client, self.name)) == 2)
        return server

    def assert_only_bob_is_left(self):
        assert users(self.client, self.name) == {digest(BOB)}
        assert tags(self.client, self.name) == {"home"}
        assert forgotten(self.client, self.name) == {digest(ANN)}
        for listed in self.tally.directory.glob("*/forgotten"):
            assert ANN.encode() not in listed.read_bytes()


@pytest.fixture
def site(tally, kafka, private_redis, topics, name):
    return Site(tally, private_redis.client(), topics, name)


def test_a_second_row_of_a_tag_counts_beside_an_erasure(tally, redis, name):
    view = """CREATE VIEW squads WITH (profile = 'team') AS SELECT team, 'size' AS tag_id,
              'size' AS tag_name, 'x' AS tag_type, points AS count FROM playing;"""
    feed = Feed(tally, redis.client(), name, view, interval="300ms")
    feed.send((1, "1", 3), (2, "2", 1))
    feed.client.sadd(feed.key("::forgotten"), "2")  # the request, with no wait for its outcome
    feed.send((3, "1", 5))
    assert feed.client.hvals(f"tally:{name}:profile:1") == ["8"]


@pytest.mark.parametrize("setting", ["", "SET profile_ttl = '1 hour';"])
def test_a_tag_is_listed_only_while_a_profile_has_it(tally, redis, name, setting):
    feed = Feed(tally, redis.client(), name, setting + TEAM_TAGS)
    feed.send((1, "rare", 1), (2, "common", 2), (3, "common", 4))
    tally("forget", 1, 2, "--pipeline", name)
    assert tags(feed.client, name) == {"common"}
    for row, listed in [
        ((1, "rarer", 1), {"common"}),
        ((3, "other", 4), {"other"}),
        ((4, "rarer", 7), {"other", "rarer"}),
    ]:
        feed.send(row)
        assert tags(feed.client, name) == listed
    assert "8:team_tags:rarer:rarer:team" in feed.client.hvals(feed.key("::tags"))

    feed.run.wait()
    tally("forget", 4, "--pipeline", name)
    assert tags(feed.client, name) == {"other"}


def test_the_tags_of_an_expired_profile_go_with_it(tally, redis, name):
    feed = Feed(tally, redis.client(), name, "SET profile_ttl = '2 seconds';" + TEAM_TAGS)
    feed.send((1, "rare", 1))
    feed.run.wait_until(lambda: not users(feed.client, name) and not tags(feed.client, name))
    feed.send((1, "rare", 2))
    assert tags(feed.client, name) == {"rare"}


def test_an_id_is_read_as_its_column_is(tally, redis, name):
    feed = Feed(tally, redis.client(), name, TEAM_TAGS)
    feed.send((1, "a", 1), (7, "a", 1), (8, "a", 1))
    tally("forget", "-", "--pipeline", name, stdin="\ufeff1\r\n007\r\n")
    assert users(feed.client, name) == {"8"}
    assert "are integers" in tally("forget", ANN, "--pipeline", name, status=1).stderr
    assert forgotten(feed.client, name) == {"1", "7"}


def test_success_means_that_a_running_serve_has_stored_the_erasure(tally, site):
    server = site.start()
    server.process.send_signal(signal.SIGSTOP)
    forget = tally.start("forget", digest(ANN))
    forget.wait_until(lambda: forgotten(site.client, site.name))
    assert "has not confirmed it" in tally("forget", ANN, "--timeout", "200ms", status=1).stderr
    assert forget.process.poll() is None
    server.process.send_signal(signal.SIGCONT)
    forget.wait()
    server.kill()
    site.assert_only_bob_is_left()
    site.client.flushall()
    site.serve()
    site.assert_only_bob_is_left()


def test_an_erasure_while_serve_is_stopped_outlasts_a_flush(tally, site):
    site.serve()
    tally("forget", digest(ANN))
    site.assert_only_bob_is_left()
    site.client.flushall()
    site.serve()
    site.assert_only_bob_is_left()


def test_with_the_state_directory_out_of_reach_it_fails(tally, site):
    site.serve()
    (tally.directory / "state").rename(tally.directory / "moved")
    (tally.directory / "other").mkdir()
    failed = tally("forget", ANN, "--state", "other", "--timeout", "200ms", status=1)
    assert "would be undone if Redis lost its data" in failed.stderr
    assert not list((tally.directory / "other").iterdir())
    tally("forget", ANN, "--state", "moved")
    site.client.flushall()
    site.serve("--state", "moved")
    site.assert_only_bob_is_left()


def test_a_cluster_confirms_an_erasure_once_it_is_in_a_checkpoint(tally, topics, site):
    flags = ["--interval", "50ms", "--checkpoint-interval", "1h", "-X", "session.timeout.ms=1500"]
    cluster = Cluster(tally, site.client, site.path, *flags)
    cluster.add().wait_until(lambda: len(users(site.client, site.name)) == 2)
    tally("forget", ANN)
    cluster.kill(0)
    site.client.flushall()
    cluster.add("--exit-at-end")
    cluster.wait()
    site.assert_only_bob_is_left()
    assert "start one" in tally("forget", BOB, "--timeout", "200ms", status=1).stderr
    for topic in ["exchange", "state", "cluster"]:
        topics.delete(f"tally-{site.name}-{topic}")


def test_a_masked_user_is_forgotten_by_value_and_only_with_the_right_key(tally, site):
    site.start()
    tally.env["TALLY_MASK_KEY"] = "another"
    assert "another TALLY_MASK_KEY" in tally("forget", ANN, status=1).stderr
    del tally.env["TALLY_MASK_KEY"]
    assert "set its TALLY_MASK_KEY" in tally("forget", ANN, status=1).stderr
    assert not forgotten(site.client, site.name)
    tally.env["TALLY_MASK_KEY"] = MASK_KEY
    assert "of whom 1 had a profile" in tally("forget", ANN).stderr
    site.assert_only_bob_is_left()
    del tally.env["TALLY_MASK_KEY"]
    tally("forget", digest(BOB))
    assert not users(site.client, site.name)


@pytest.mark.parametrize("kept_in", ["redis", "forgotten", "checkpoint"])
def test_a_raw_value_that_was_stored_becomes_an_erasure(tally, site, kept_in):
    site.declare("")
    site.serve()
    site.client.sadd(f"tally:{{{site.name}}}::forgotten", ANN)
    if kept_in != "redis":
        site.serve()
        site.client.flushall()
        for path in tally.directory.glob("state/*"):
            if path.name not in ["identity", kept_in]:
                path.unlink()
    site.declare(MASKED)
    site.serve()
    site.assert_only_bob_is_left()


def test_keys_that_do_not_say_whether_users_are_masked(tally, site):
    site.serve()
    site.client.hdel(f"tally:{{{site.name}}}::owner", "mask", "state")
    tally.env["TALLY_STATE"] = "state"
    tally("forget", ANN)
    site.assert_only_bob_is_left()


TOKEN = "ab" * 32


@pytest.mark.parametrize(
    ("who", "given", "stored"),
    [
        ("email", ANN, digest(ANN)),
        ("alias", ANN, digest(ANN)),
        ("keyed_digest(plan)", "gold", digest("gold")),
        ("token", TOKEN, digest(TOKEN)),
        ("coalesce(plan, email)", "gold", digest("gold")),
        ("plan", "gold", "gold"),
    ],
)
def test_masking_is_followed_to_the_users_of_a_tag_view(tally, redis, name, who, given, stored):
    tally.write("people.csv", f"id,email,token,plan\n1,{ANN},{TOKEN},gold\n")
    path = tally.write(
        f"{name}.sql",
        f"""CREATE TABLE people (id INT PRIMARY KEY, email TEXT, token TEXT, plan TEXT,
                                 alias TEXT GENERATED ALWAYS AS (lower(email)) STORED)
            WITH (file = 'people.csv', mask = 'email, token');
            CREATE VIEW tags WITH (profile = 'who') AS
            SELECT who, 'a' AS tag_id, 'a' AS tag_name, 'a' AS tag_type
            FROM (SELECT id FROM people) AS ids
            JOIN (SELECT id, count(*) AS n, max({who}) AS who FROM people GROUP BY id) AS named
            USING (id);""",
    )
    publish = ["run", path, "--redis", tally.env["TALLY_REDIS"]]
    tally(*publish)
    assert "of whom 1 had a profile" in tally("forget", given, "--pipeline", name).stderr
    tally(*publish)
    assert not users(redis.client(), name)
    assert forgotten(redis.client(), name) == {stored}
