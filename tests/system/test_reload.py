"""SIGHUP: editing a pipeline while it runs, in one process and in a cluster."""

import re
import signal

import msgpack
import pytest

from harness.binary import wait_until
from harness.cluster import Cluster
from harness.everything import EVERYTHING, Everything
from harness.oracle import Oracle

TABLE = "CREATE TABLE {table} (a INT, b TEXT, c INT) WITH (topic = '{name}-{table}');\n"
VIEWS = {
    "per_b": "SELECT b, sum(a) AS total FROM events GROUP BY b",
    "pairs": "SELECT b, c, sum(a) AS total, max(c) AS top FROM events GROUP BY b, c",
}
ADDED = {"per_c": "SELECT c, count(*) AS n, count(DISTINCT a) AS d FROM events GROUP BY c"}
QUICK = ["--workers", "2", "--interval", "50ms", "-X", "session.timeout.ms=1500"]


class Live(Cluster):
    """Instances of a cluster or, with none asked for, one process."""

    def __init__(self, shop, topics, instance_count):
        super().__init__(shop.tally, shop.client, shop.path, *QUICK)
        self.shop, self.topics, self.instance_count = shop, topics, instance_count
        self.counts = {}

    def start(self, *flags):
        if not self.instance_count:
            self.members.append(self.shop.start(*flags))
            return
        while len(self.members) < self.instance_count:
            self.add(*flags)
        self.wait_for_owners()

    def write(self, views, tables=("events",)):
        self.pipeline.write_text(
            "".join(TABLE.format(table=table, name=self.shop.name) for table in tables)
            + "".join(f"CREATE VIEW {name} AS {query};\n" for name, query in views.items())
        )

    def send(self, count=30, table="events"):
        topic = f"{self.shop.name}-{table}"
        if table not in self.counts:
            self.topics.create(topic, 3)
        first = self.counts.get(table, 0)
        rows = [{"a": n, "b": "xyz"[n % 3], "c": n % 4} for n in range(first, first + count)]
        for partition in range(3):
            self.topics.send(topic, map(msgpack.packb, rows[partition::3]), partition=partition)
        self.counts[table] = first + count

    def reload(self):
        self.members[-1].process.send_signal(signal.SIGHUP)

    def wait_for(self, condition):
        return wait_until(lambda: self.check_alive() or condition(self.status()))

    def wait_for_views(self, views):
        self.wait_for(lambda status: status.get("views", {}).keys() == views.keys())

    def wait_for_refusal(self, cause):
        self.wait_for(lambda status: cause in status.get("refused_edit", ""))

    def check(self):
        oracle = Oracle(self.pipeline, {})
        for table in oracle.pipeline.tables:
            oracle.db.execute(
                f"""INSERT INTO "{table} input"
                SELECT n, 'xyz'[n % 3 + 1], n % 4 FROM range({self.counts[table]}) AS t(n)"""
            )
        self.wait_until_passes(lambda: oracle.check_redis(self.client, self.shop.name))

    def edit(self, views, tables=("events",)):
        self.write(views, tables)
        self.reload()
        self.send()
        self.wait_for_views(views)
        self.send()
        self.check()


@pytest.fixture(params=[0, pytest.param(2, marks=pytest.mark.costly)], ids=["alone", "cluster"])
def live(request, shop, kafka, topics):
    return Live(shop, topics, request.param)


def begin(live, *flags, count=30):
    live.write(VIEWS)
    live.send(count)
    live.start(*flags)
    live.wait_for_views(VIEWS)
    live.check()


def test_views_and_tables_are_added_changed_and_removed(live):
    begin(live)
    views = VIEWS | ADDED
    live.edit(views)

    views["per_b"] = "SELECT b, sum(a) AS total FROM events WHERE c > 0 GROUP BY b"
    views["none"] = "SELECT count(*) AS n FROM events WHERE a < 0"
    live.edit(views)

    live.send(table="more")
    views["joined"] = "SELECT e.c, count(*) AS n FROM events e JOIN more USING (a) GROUP BY e.c"
    live.edit(views, ("more", "events"))
    live.send(table="more")
    live.check()

    del views["joined"], views["pairs"]
    live.edit(views)
    assert not list(live.client.scan_iter(f"tally:{{{live.shop.name}}}:pairs*", 10_000))

    live.stop()
    live.send()
    live.start()
    live.check()
    assert not any("built from the topics" in member.log for member in live.members)


def test_an_invalid_file_changes_nothing_and_says_why(live):
    begin(live)
    live.write(VIEWS | {"bad": "SELECT nothing FROM events"})
    live.reload()
    live.wait_for_refusal("nothing")
    assert "edit        refused" in live.tally("status", "--pipeline", live.shop.name).stdout
    live.write(VIEWS)
    live.send()
    live.check()

    live.edit(VIEWS | ADDED)
    assert "refused_edit" not in live.status()


def test_an_empty_file_and_a_mistyped_topic_are_refused(live):
    begin(live)
    good = live.pipeline.read_text()
    for text, cause in [("", "has no view"), (good.replace("-events", "-evens"), "does not exist")]:
        live.pipeline.write_text(text)
        live.reload()
        live.wait_for_refusal(cause)
    live.pipeline.write_text(good)
    live.send()
    live.check()


def test_a_mask_with_no_key_is_refused(live):
    del live.tally.env["TALLY_MASK_KEY"]
    begin(live)
    good = live.pipeline.read_text()
    live.pipeline.write_text(good.replace("c INT) WITH (", "c INT, e TEXT) WITH (mask = 'e', "))
    live.reload()
    live.wait_for_refusal("TALLY_MASK_KEY")
    live.pipeline.write_text(good)
    live.send()
    live.check()


@pytest.mark.costly
def test_a_backfill_that_outgrows_the_memory_limit_is_refused(shop, kafka, topics):
    live = Live(shop, topics, 0)
    begin(live, "--memory-limit", "1GB", count=60_000)
    wide = "SELECT count(DISTINCT repeat(CAST(a AS TEXT), 4000)) AS n FROM events"
    live.write(VIEWS | {"wide": wide})
    live.reload()
    live.wait_for_refusal("--memory-limit")
    live.write(VIEWS)
    live.send()
    live.check()


def test_an_erasure_outlasts_the_removal_of_a_mask(shop, kafka, topics, name):
    def write(options):
        shop.path.write_text(
            f"""CREATE TABLE events (u TEXT) WITH (topic = '{name}'{options});
            CREATE VIEW t WITH (profile = 'u') AS
            SELECT u, 1 AS tag_id, 'x' AS tag_name, 'y' AS tag_type, count(*) AS count
            FROM events GROUP BY u;"""
        )

    def users():
        return [key.rpartition(":")[2] for key in shop.client.scan_iter(f"*{name}:profile:*", 9999)]

    write(", mask = 'u'")
    topics.create(name)
    topics.send(name, [msgpack.packb({"u": user}) for user in ("ann", "bob")])
    server = shop.start()
    server.wait_until(
        lambda: len(users()) == 2 and shop.client.hexists(f"tally:{{{name}}}", "status")
    )
    shop.tally("forget", "ann", "--pipeline", name)
    write("")
    server.process.send_signal(signal.SIGHUP)
    server.wait_until(lambda: "bob" in users())
    server.stop()
    assert users() == ["bob"]

    del shop.tally.env["TALLY_MASK_KEY"]
    assert "forgotten under a mask" in shop.serve(status=1)


def test_an_edit_whose_history_is_gone_is_refused(live):
    begin(live)
    live.topics.delete_before(f"{live.shop.name}-events", 5)
    live.write(VIEWS | ADDED)
    live.reload()
    live.wait_for_refusal("--accept-partial")
    live.write(VIEWS)
    live.send()
    live.check()
    assert live.status()["views"].keys() == VIEWS.keys()


def test_with_accept_partial_it_is_marked_for_good(live):
    def partial_views(status):
        return [name for name, view in status["views"].items() if view["partial"]]

    begin(live, "--accept-partial")
    live.topics.delete_before(f"{live.shop.name}-events", 5)
    live.write(VIEWS | ADDED)
    live.reload()
    assert live.wait_for(partial_views) == ["per_c"]
    live.wait_for(lambda _: sum(row["n"] for row in live.shop.rows("per_c")) == 25)

    live.stop()
    live.client.hdel(f"tally:{{{live.shop.name}}}", "status")
    live.start()
    assert live.wait_for(lambda status: status and partial_views(status)) == ["per_c"]


def test_a_kill_during_a_backfill_loses_nothing(live):
    begin(live, count=12_000)
    old_rows = live.shop.rows("per_b")
    slow = "SELECT b, max(md5(repeat(CAST(a AS TEXT), 15000))) AS total FROM events GROUP BY b"
    views = VIEWS | ADDED | {"per_b": slow}
    live.write(views)
    live.reload()

    progress = live.wait_for(lambda status: status.get("backfill", {}).get("done") and status)
    assert progress["backfill"]["views"] == ["per_b", "per_c"]
    assert progress["backfill"]["total"] == 12_000
    assert sorted(map(str, live.shop.rows("per_b"))) == sorted(map(str, old_rows))
    live.kill(0)
    live.send()
    live.start()
    live.wait_for_views(views)
    live.check()


@pytest.mark.costly
def test_an_instance_with_the_old_file_is_told_what_differs(shop, kafka, topics):
    live = Live(shop, topics, 2)
    begin(live)
    live.edit(VIEWS | ADDED)
    live.write(VIEWS)
    assert "it has a view per_c" in shop.tally("serve", shop.path, "--cluster", status=1).stderr

    live.members[0].process.send_signal(signal.SIGHUP)
    live.wait_for_refusal("edited from another instance")
    assert "per_c" in live.status()["views"]


@pytest.mark.threads
def test_every_operator_is_backfilled_beside_running_ones(live, topics, name):
    sql = EVERYTHING.read_text().replace("everything_", f"{name}_")
    live.pipeline.write_text(sql)
    source, producer = Everything(live.pipeline, live.tally.directory), topics.producer()
    sales, users, *views = re.findall(r"CREATE [^;]*;", sql)
    topics.create(f"{name}_sales", 2)
    topics.create(f"{name}_users", 2)

    def send():
        for table, key, value in source.step(150):
            producer.produce(f"{name}_{table}", value, key)
        producer.flush()

    for statements in [views[::2], views[1:], views[::-1]]:
        send()
        live.pipeline.write_text("\n".join([sales, users, *statements]))
        live.reload() if live.members else live.start()
        send()
        published = [view for view in statements if "publish = false" not in view]
        live.wait_for_views(dict.fromkeys(view.split()[2] for view in published))
    send()
    live.wait_until_passes(lambda: source.check(live.tally, live.client, name))
