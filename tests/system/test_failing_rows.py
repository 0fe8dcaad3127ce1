"""A row on which an expression fails is a bad row. If no one row is to blame, the view goes."""

import json

import pytest

from harness.cluster import Cluster
from harness.oracle import Oracle
from harness.published import read_rows
from harness.web import Web

TABLES = """
CREATE TABLE shops (id INT PRIMARY KEY, city TEXT, floor TEXT)
  WITH (topic = '{name}.shops', format = 'json');
CREATE TABLE orders (id INT, shop INT, qty INT, cents INT, codes TEXT, ts TIMESTAMP)
  WITH (topic = '{name}.orders', format = 'json', time = 'ts'{options});
CREATE VIEW counts AS SELECT count(*) AS n, max(ts) AS newest FROM orders;
CREATE VIEW cities AS SELECT city, count(*) AS n FROM shops GROUP BY city;
CREATE VIEW fragile AS {view};
"""


def order(id_, shop=1, qty=2, cents=100, codes="1,2", ts="2024-03-01 10:00:00"):
    return {"id": id_, "shop": shop, "qty": qty, "cents": cents, "codes": codes, "ts": ts}


GOOD = {
    "shops": [{"id": 1, "city": "Oslo", "floor": "1"}, {"id": 2, "city": "Rome", "floor": "2"}],
    "orders": [order(1), order(2, cents=250), order(3, shop=2, qty=1, cents=5)],
}
HUGE = (
    "orders",
    order(4, shop=2, qty=70_000, cents=90_000, ts="2024-03-01 11:00:00"),
    "70000 * 90000",
)
GARBLED = "orders", order(4, codes="3,x"), "not a valid INTEGER"
REVENUE = "SELECT shop, sum(qty * cents) AS cents FROM orders GROUP BY shop"

# The view, the table's further options, and the bad row with its table and a part of its cause.
BLAMED = {
    "sum": (REVENUE, "", HUGE),
    "filter": ("SELECT count(*) AS n FROM orders WHERE qty * cents > 300", "", HUGE),
    "not exists": (
        """SELECT id FROM shops s WHERE NOT EXISTS
           (SELECT 1 FROM orders o WHERE o.shop = s.id AND o.qty * o.cents > 300)""",
        "",
        HUGE,
    ),
    "join": (
        """SELECT city, sum(qty * cents + s.id) AS cents
           FROM orders o JOIN shops s ON o.shop = s.id GROUP BY city""",
        "",
        HUGE,
    ),
    "left join": (
        """SELECT city, sum(CAST(replace(codes, ',', '') AS INT)) AS n
           FROM orders o LEFT JOIN shops s ON o.shop = s.id GROUP BY city""",
        "",
        GARBLED,
    ),
    "window": (
        "SELECT sum(qty * cents) AS n FROM orders WHERE ts > stream_time() - INTERVAL '30 minutes'",
        "",
        HUGE,
    ),
    "dedupe": (REVENUE, ", dedupe = 'id'", HUGE),
    "group key": ("SELECT qty * cents AS n FROM orders GROUP BY qty, cents", "", HUGE),
    "unnest": (
        """SELECT sum(CAST(code AS INT)) AS n
           FROM (SELECT unnest(string_split(codes, ',')) AS code FROM orders WHERE id <> 2) AS c""",
        "",
        GARBLED,
    ),
    "keyed table": (
        "SELECT sum(CAST(floor AS INT)) AS n FROM shops",
        "",
        ("shops", {"id": 3, "city": "Oslo", "floor": "ground"}, "ground"),
    ),
}


class Orders:
    def __init__(self, tally, name, view, options=""):
        self.tally, self.name = tally, name
        self.path = tally.directory / f"{name}.sql"
        self.declare(view, options)

    def declare(self, view, options=""):
        self.path.write_text(TABLES.format(name=self.name, view=view, options=options))

    def oracle(self, rows):
        oracle = Oracle(self.path, {})
        for table, some in rows.items():
            oracle.insert(table, some)
        return oracle

    def files(self, rows):
        lines = {table: "".join(json.dumps(row) + "\n" for row in rows[table]) for table in rows}
        return [f"{table}={self.tally.write(f'{table}.jsonl', lines[table])}" for table in rows]

    def send(self, topics, rows):
        for table, some in rows.items():
            if (topic := f"{self.name}.{table}") not in topics.names():
                topics.create(topic)
            for row in some:
                topics.send(topic, [json.dumps(row).encode()], key=str(row["id"]))

    def serve(self, *flags, status=0):
        return self.tally(
            "serve", self.path, "--state", "state", "--exit-at-end", *flags, status=status
        ).stderr

    def letters(self):
        listing = self.tally("dead-letters", self.path, "--format", "json").stdout
        return [json.loads(line) for line in listing.splitlines()]


def with_row(table, row):
    """In second place, so that good rows come before and after it."""
    return GOOD | {table: [GOOD[table][0], row, *GOOD[table][1:]]}


@pytest.mark.parametrize("case", BLAMED)
def test_run_stops_at_the_row_or_sets_it_aside(tally, name, case):
    view, options, (table, row, cause) = BLAMED[case]
    orders = Orders(tally, name, view, options)
    files = orders.files(with_row(table, row))

    result = tally("run", orders.path, *files, status=1)
    assert f"{table}.jsonl:2: view fragile: " in result.stderr and cause in result.stderr
    assert result.stdout == ""

    orders.oracle(GOOD).check_views(tally.views(orders.path, *files, "--rejects", "rejects"))
    [reject] = map(json.loads, (tally.directory / "rejects").read_text().splitlines())
    assert (reject["table"], reject["line"], json.loads(reject["row"])) == (table, 2, row)
    assert cause in reject["cause"]


@pytest.mark.parametrize("case", BLAMED)
def test_serve_makes_the_row_a_dead_letter(tally, kafka, redis, topics, name, case):
    view, options, (table, row, cause) = BLAMED[case]
    orders = Orders(tally, name, view, options)
    orders.send(topics, with_row(table, row))
    orders.serve()

    orders.oracle(GOOD).check_redis(redis.client(), name)
    [letter] = orders.letters()
    assert (letter["topic"], letter["offset"]) == (f"{name}.{table}", 1)
    assert "view fragile: " in letter["cause"] and cause in letter["cause"]


def test_the_row_counts_once_when_it_is_sent_again(tally, kafka, redis, topics, name):
    orders, rows = Orders(tally, name, REVENUE), with_row(*HUGE[:2])
    orders.send(topics, rows)
    orders.serve()
    orders.declare(REVENUE.replace("qty", "qty::BIGINT"))
    orders.serve()
    orders.oracle(GOOD).check_redis(redis.client(), name)

    tally("dead-letters", orders.path, "--resend")
    orders.serve()
    orders.oracle(rows).check_redis(redis.client(), name)


def test_a_cluster_makes_the_row_a_dead_letter(tally, kafka, redis, topics, name):
    orders = Orders(tally, name, BLAMED["not exists"][0])
    orders.send(topics, with_row(*HUGE[:2]))
    cluster = Cluster(tally, redis.client(), orders.path, "--interval", "100ms", "--exit-at-end")
    cluster.add()
    cluster.wait()
    orders.oracle(GOOD).check_redis(redis.client(), name)
    assert [letter["offset"] for letter in orders.letters()] == [1]


def test_a_new_view_that_fails_on_a_counted_row_is_refused(tally, kafka, redis, topics, name):
    orders, rows = Orders(tally, name, "SELECT 1 AS n"), with_row(*HUGE[:2])
    orders.send(topics, rows)
    orders.serve()
    oracle = orders.oracle(rows)
    orders.declare(REVENUE)
    log = orders.serve(status=1)
    assert "cannot be built in full" in log and HUGE[2] in log
    oracle.check_redis(redis.client(), name)


@pytest.mark.parametrize(
    "view",
    [
        "SELECT sum(CAST(codes AS INT)) AS n FROM orders WHERE shop = 2",
        "SELECT sum(CASE WHEN shop = 2 THEN CAST(codes AS INT) END) AS n FROM orders",
        """SELECT sum(CAST(codes AS INT)) AS n
           FROM orders o JOIN shops s ON o.shop = s.id WHERE s.city = 'Rome'""",
        """SELECT CAST(codes AS INT) AS n
           FROM (SELECT codes FROM orders ORDER BY id DESC LIMIT 1) AS last""",
    ],
    ids=["filter", "case", "join", "top"],
)
def test_a_row_that_never_meets_the_expression_is_good(tally, name, view):
    rows = GOOD | {"orders": [order(1, codes="x"), order(2, shop=2, codes="7")]}
    orders = Orders(tally, name, view)
    views = tally.views(orders.path, *orders.files(rows))
    assert (views["fragile"], views["counts"][0]["n"]) == ([{"n": 7}], 2)


RATIO = "SELECT shop, 1000 // (sum(qty) - 5) AS share FROM orders GROUP BY shop"


def test_a_view_is_withdrawn_until_it_is_right_again(tally, kafka, redis, topics, name):
    client, orders = redis.client(), Orders(tally, name, RATIO)
    orders.send(topics, GOOD)
    serving = tally.start("serve", orders.path, "--state", "state", "--http", "0")
    web = Web(serving)

    def shares():
        return sorted((row["shop"], row["share"]) for row in read_rows(client, name, "fragile"))

    def assert_withdrawn():
        assert not client.keys(f"tally:{{{name}}}:fragile*")
        assert read_rows(client, name, "counts")[0]["n"] == 4
        status = client.hgetall(f"tally:{{{name}}}")
        assert status["rows:fragile"] == "0" and "division by zero" in status["failure:fragile"]
        assert "division by zero" in tally("top", "fragile", "--pipeline", name, status=1).stderr

    serving.wait_until(lambda: shares() == [(1, -1000), (2, -250)])
    orders.send(topics, {"orders": [order(4, qty=1)]})
    serving.wait_until(lambda: client.hget(f"tally:{{{name}}}", "failed:fragile") == "1")
    assert_withdrawn()
    web.wait_for_status("/api/views/fragile", 503)
    assert "division by zero" in web.ask("/api/views/fragile", format="csv").json["error"]
    assert "'fragile' is withdrawn" in tally("status", "--pipeline", name).stdout

    serving.stop()
    client.delete(f"tally:{{{name}}}")
    serving = tally.start("serve", orders.path, "--state", "state")
    serving.wait_until(lambda: client.hget(f"tally:{{{name}}}", "failed:fragile") == "1")
    assert_withdrawn()

    orders.send(topics, {"orders": [order(5, qty=10)]})
    serving.wait_until(lambda: shares() == [(1, 100), (2, -250)])
    assert client.hmget(f"tally:{{{name}}}", "failed:fragile", "rows:fragile") == ["0", "2"]
    assert orders.letters() == []
    serving.stop()


def test_run_fails_when_no_row_is_to_blame(tally, redis, name):
    orders = Orders(tally, name, RATIO)
    files = orders.files(with_row("orders", order(4, qty=1)))
    flags = ["--rejects", "rejects", "--redis", redis.address]
    result = tally("run", orders.path, *files, *flags, status=1)
    assert "view fragile: 1000 // 0: division by zero" in result.stderr
    assert read_rows(redis.client(), name, "fragile") == []
    assert redis.client().hget(f"tally:{{{name}}}", "failed:fragile") == "1"


def test_no_audience_is_drawn_from_a_withdrawn_tag_view(tally, redis, name):
    sql = """CREATE TABLE visits (user_id INT);
    CREATE VIEW keen WITH (profile = 'user_id') AS
    SELECT user_id, 'keen' AS tag_id, 'keen' AS tag_name, 'habit' AS tag_type
    FROM visits GROUP BY user_id HAVING 6 // (count(*) - 2) < 0;"""
    visits = tally.write("visits.csv", "user_id\n1\n2\n2\n")
    path = tally.write(f"{name}.sql", sql)
    tally("run", path, f"visits={visits}", "--redis", redis.address, status=1)
    for command in [["audience", "keen"], ["profile", "1"]]:
        assert "'keen' is withdrawn" in tally(*command, "--pipeline", name, status=1).stderr
