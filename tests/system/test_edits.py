"""Editing a pipeline that has state, and counting each event id once."""

import re

import msgpack
import pytest

from harness.everything import EVERYTHING, Everything
from harness.oracle import Oracle
from harness.shop import events

COLUMNS = "a INT, b TEXT, c INT"
VIEWS = {
    "per_b": "SELECT b, sum(a) AS total FROM events GROUP BY b",
    "pairs": "SELECT b, c, sum(a) AS total, max(c) AS top FROM events GROUP BY b, c",
    "best": "SELECT b, sum(a) AS total FROM events GROUP BY b ORDER BY total DESC, b LIMIT 2",
}


class Editor:
    """Sends more rows before each restart, and checks the views against DuckDB after it."""

    def __init__(self, shop, topics):
        self.shop, self.topics, self.rows = shop, topics, []
        topics.create(shop.name)

    def write(self, views, columns=COLUMNS, options=""):
        self.shop.path.write_text(
            f"CREATE TABLE events ({columns}) WITH (topic = '{self.shop.name}'{options});\n"
            + "".join(f"CREATE VIEW {name} AS {query};\n" for name, query in views.items())
        )

    def send(self):
        numbers = range(len(self.rows), len(self.rows) + 10)
        rows = [{"a": n, "b": "xyz"[n % 3], "c": n % 4, "d": -n} for n in numbers]
        self.topics.send(self.shop.name, map(msgpack.packb, rows))
        self.rows += rows

    def lose_history(self):
        self.topics.delete_before(self.shop.name, len(self.rows))

    def check(self, status=0):
        result = self.shop.tally("check", self.shop.path, "--state", "state", status=status)
        return result.stdout + result.stderr

    def restart(self):
        """Returns what became of each view that was not kept."""
        forecast = fates(self.check())
        self.send()
        log = self.shop.serve()
        oracle = Oracle(self.shop.path, {})
        columns = oracle.pipeline.tables["events"].columns
        oracle.insert("events", ({name: row[name] for name in columns} for row in self.rows))
        oracle.check_redis(self.shop.client, self.shop.name)
        assert fates(log) == forecast
        return forecast

    def keys(self, view):
        return list(self.shop.client.scan_iter(f"tally:{{{self.shop.name}}}:{view}*", 10_000))


def fates(text):
    return dict(re.findall(r"view (\w+) (?:is|has) (new|changed|removed|partial)", text))


@pytest.fixture
def editor(shop, kafka, topics):
    editor = Editor(shop, topics)
    editor.write(VIEWS)
    assert "has no checkpoint" in editor.check()
    assert editor.restart() == {}
    return editor


def test_views_are_added_changed_renamed_and_removed_one_edit_on_another(editor):
    views = VIEWS | {"per_c": "SELECT c, count(*) AS n FROM events GROUP BY c"}
    editor.write(views)
    assert "3 views keep their state" in editor.check()
    assert editor.restart() == {"per_c": "new"}

    views["per_b"] = "SELECT b, sum(a) AS total FROM events WHERE c > 0 GROUP BY b"
    views["per_d"] = "SELECT d % 2 AS odd, count(*) AS n FROM events GROUP BY 1"
    editor.write(views, COLUMNS + ", d INT")
    assert editor.restart() == {"per_b": "changed", "per_d": "new"}

    views["renamed"] = views.pop("per_c")
    del views["pairs"]
    editor.write(views, COLUMNS + ", d INT")
    assert editor.restart() == {"renamed": "new", "per_c": "removed", "pairs": "removed"}
    assert editor.keys("per_c") == editor.keys("pairs") == []

    editor.write(VIEWS, "a INT, b TEXT, c BIGINT")
    expected = {"per_b": "changed", "pairs": "new", "per_d": "removed", "renamed": "removed"}
    assert editor.restart() == expected
    editor.lose_history()
    assert editor.restart() == {}


def test_edits_that_change_no_view_need_no_history(editor):
    editor.lose_history()
    respelt = {name: f"-- a comment\n{query.lower()}" for name, query in reversed(VIEWS.items())}
    respelt["best"] = respelt["best"].replace("total", "amount")
    editor.write(respelt, "d INT, c INT, b TEXT, a INT", ", batch_rows = 50")
    assert editor.restart() == {}

    # These two go on rolling up from the groups of `pairs`, whose column c is now gone.
    editor.write({name: VIEWS[name] for name in ["per_b", "best"]}, "b TEXT, a INT")
    assert editor.restart() == {"pairs": "removed"}
    assert editor.restart() == {}


def test_an_edit_whose_history_is_gone_is_refused_or_marked_partial(editor, shop):
    editor.topics.delete_before(shop.name, 4)
    editor.write(VIEWS | {"v": "SELECT count(*) c, sum(a) s FROM events"})
    before = (shop.state / "checkpoint").read_bytes(), shop.rows("best")
    for message in [editor.check(status=1), shop.serve("--accept-data-loss", status=1)]:
        assert "offsets 0 to 3, which Kafka has deleted" in message
        assert "--accept-partial" in message and "--accept-data-loss" not in message
    assert ((shop.state / "checkpoint").read_bytes(), shop.rows("best")) == before

    shop.serve("--accept-partial")
    editor.send()
    assert fates(shop.serve()) == {"v": "partial"}
    assert shop.totals() == [(16, sum(range(4, 20)))]
    assert sum(row["total"] for row in shop.rows("per_b")) == sum(range(20))
    assert [name for name, view in shop.status()["views"].items() if view["partial"]] == ["v"]
    assert "view 'v' is partial" in shop.tally("top", "v", "--pipeline", shop.name).stderr


def test_an_edit_that_makes_counted_records_bad_is_refused_or_marked_partial(
    shop, kafka, topics, name
):
    topics.create(name)
    topics.send(name, events(1, 20, "x", 300))
    shop.serve()
    shop.declare("n TINYINT")
    assert "records that were counted no longer fit table events" in shop.serve(status=1)
    assert shop.totals() == [(3, 321)]
    shop.serve("--accept-partial")
    assert shop.totals() == [(2, 21)] and shop.status()["views"]["v"]["partial"]

    shop.declare("n SMALLINT")
    shop.serve()
    assert shop.totals() == [(3, 321)] and not shop.status()["views"]["v"]["partial"]


def test_a_rebuilt_view_starts_where_the_pipeline_did(shop, kafka, topics, name):
    topics.create(name)
    topics.send(name, events(1))
    shop.serve("--from", "latest")
    topics.send(name, events(20))
    shop.serve("--from", "earliest")
    shop.declare(view="SELECT count(*) c, sum(-n) s FROM events")
    shop.serve()
    assert shop.totals() == [(1, -20)]
    assert "--from takes earliest, latest or a time" in shop.serve("--from", "soon", status=2)


@pytest.mark.threads
def test_every_operator_is_rebuilt_beside_kept_ones(shop, kafka, topics, name):
    sql = EVERYTHING.read_text().replace("everything_", f"{name}_")
    shop.path.write_text(sql)
    source, producer = Everything(shop.path, shop.tally.directory), topics.producer()
    sales, users, *views = re.findall(r"CREATE [^;]*;", sql)
    topics.create(f"{name}_sales", 2)
    topics.create(f"{name}_users", 2)
    for statements in [
        [sales, users, *views[::2]],
        [users.replace("(", "(extra TEXT, ", 1), sales.replace("(", "(extra INT, ", 1), *views[1:]],
        [sales, users, *views[::-1]],
    ]:
        for table, key, value in source.step(300):
            producer.produce(f"{name}_{table}", value, key)
        producer.flush()
        shop.path.write_text("\n".join(statements))
        assert "changed" not in fates(shop.serve()).values()
    source.check(shop.tally, shop.client, name)


def test_dedupe_counts_an_id_once_across_partitions_and_restarts(shop, kafka, topics, name):
    shop.declare("id TEXT, n INT, ts DATE", ", time = 'ts', dedupe = 'id'")
    topics.create(name, 2)

    def send(partition, *rows):
        records = [{"id": id_, "n": n, "ts": f"2024-01-0{day}"} for id_, n, day in rows]
        topics.send(name, map(msgpack.packb, records), partition=partition)

    send(0, ("a", 1, 1), ("a", 1, 1), (None, 20, 1), (None, 20, 1))
    send(1, ("a", 1, 1), ("b", 300, 1))
    shop.serve()
    assert shop.totals() == [(4, 341)]
    send(0, ("b", 300, 2), ("c", 4000, 2), (None, 20, 2))
    shop.serve("--workers", 3)
    assert shop.totals() == [(6, 4361)]
