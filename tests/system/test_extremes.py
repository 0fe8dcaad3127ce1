"""Input that strains an engine gets the right answer in bounded memory, or a clear stop.

TALLY_TEST_ROWS sets the size.
"""

import os
import re
import resource
from pathlib import Path

import duckdb
import pytest

from harness.binary import BINARY
from harness.shop import events

ROWS = int(os.environ.get("TALLY_TEST_ROWS", 50_000))
IS_SANITIZED = bool(re.search(rb"__[at]san_init", BINARY.read_bytes()))
EVERY_PAIR = "SELECT count(DISTINCT a.n * 100000::BIGINT + b.n) c, 0 s FROM events a, events b"


def declare(shop, tables, views):
    shop.path.write_text(tables.replace("TOPIC", shop.name) + views)


def replay(shop, table, query):
    path = shop.tally.directory / f"{table}.csv"
    duckdb.sql(f"COPY ({query}) TO '{path}'")
    shop.tally("replay", shop.path, f"{table}={path}", "--partitions", 1)


def memory_of(serve, kind):
    status = Path(f"/proc/{serve.process.pid}/status").read_text()
    return 1024 * int(re.search(rf"{kind}:\s*(\d+)", status)[1])


def settle(shop, serve, rows):
    serve.wait_until(lambda: shop.rows() == rows)
    print(f"peak {memory_of(serve, 'VmHWM') >> 20} MB, {shop.status()['views']}")


def test_one_dimension_update_corrects_every_row_that_it_matches(shop, kafka):
    declare(
        shop,
        """CREATE TABLE sales (shop INT, n INT) WITH (topic = 'TOPIC', batch_rows = 1000);
        CREATE TABLE shops (shop INT PRIMARY KEY, size INT) WITH (topic = 'TOPIC.shops');""",
        """CREATE VIEW v AS SELECT count(*) c, sum(n % size) s, max(n + size) top
        FROM sales JOIN shops USING (shop);""",
    )
    replay(shop, "sales", f"SELECT 1 shop, range n FROM range({ROWS})")
    serve = shop.start()
    for size in [7, 10]:
        replay(shop, "shops", f"SELECT 1 shop, {size} size")
        total = sum(n % size for n in range(ROWS))
        settle(shop, serve, [{"c": ROWS, "s": total, "top": ROWS - 1 + size}])
    assert shop.status()["views"]["v"]["bytes"] < 20e6 + 100 * ROWS


def test_a_many_to_many_join_keeps_its_inputs_and_not_its_pairs(shop, kafka):
    side = int((40 * ROWS) ** 0.5)
    view = "SELECT count(*) c FROM events a JOIN events b ON a.k = b.k AND a.n < b.n"
    shop.declare("k INT, n INT", ", batch_rows = 1000", view)
    replay(shop, "events", f"SELECT 1 k, range n FROM range({side})")
    settle(shop, shop.start(), [{"c": side * (side - 1) // 2}])
    assert shop.status()["views"]["v"]["bytes"] < 20e6


def test_ties_at_a_cut_off_all_enter_and_all_leave(shop, kafka):
    declare(
        shop,
        "CREATE TABLE votes (id INT) WITH (topic = 'TOPIC', batch_rows = 1000);",
        """CREATE VIEW v AS SELECT count(*) c, sum(id) s FROM (
            SELECT id, rank() OVER (ORDER BY count(*) DESC) place FROM votes GROUP BY id
        ) ranked WHERE place <= 3;""",
    )
    replay(shop, "votes", f"SELECT range id FROM range({ROWS})")
    serve = shop.start()
    settle(shop, serve, [{"c": ROWS, "s": sum(range(ROWS))}])
    assert shop.status()["views"]["v"]["bytes"] < 20e6 + 500 * ROWS
    replay(shop, "votes", "SELECT range id FROM range(1, 4)")
    settle(shop, serve, [{"c": 3, "s": 6}])


def test_keys_that_stop_being_new_are_merged_with_their_first_rows(shop, kafka):
    view = """SELECT count(*) c, sum(times) s, sum(length(longest)) l FROM (
        SELECT id, count(*) times, max(repeat('x', n % 40)) longest FROM events GROUP BY id
    ) per_id"""
    shop.declare("id TEXT, n INT", ", batch_rows = 1000", view)
    events = f"SELECT md5((range % {ROWS})::TEXT) id, range::INT n FROM range({2 * ROWS + 7})"
    replay(shop, "events", events)
    shop.serve()
    [expected] = duckdb.sql(f"WITH events AS ({events}) {view}").fetchall()
    assert shop.rows() == [dict(zip("csl", expected, strict=True))]


def test_ever_new_text_keys_in_a_window_and_ever_new_ids_take_flat_memory(shop, kafka):
    options = ", batch_rows = 1000, time = 'ts', dedupe = 'id', dedupe_horizon = '1 hour'"
    view = """SELECT count(*) c, max(ts)::DATE::TEXT newest FROM (
        SELECT id, max(ts) ts FROM events WHERE ts > stream_time() - INTERVAL '1 day' GROUP BY id
    ) sessions"""
    shop.declare("id TEXT, ts TIMESTAMP", options, view)
    serve, sizes, count = None, [], ROWS // 5
    for day in (f"2024-01-0{number}" for number in range(1, 9)):
        replay(
            shop, "events", f"SELECT sha256('{day}' || range) id, '{day}' ts FROM range({count})"
        )
        serve = serve or shop.start()
        settle(shop, serve, [{"c": count, "newest": day}])
        sizes.append(shop.status()["views"]["v"]["bytes"])
    assert min(sizes[-2:]) < 1.3 * max(sizes[1:4])


def test_the_memory_limit_stops_it_and_names_the_largest_view(shop, kafka, topics, name):
    shop.declare(view=EVERY_PAIR)
    topics.create(name)
    topics.send(name, events(1, 2))
    shop.serve()
    topics.send(name, events(*range(20_000)))
    stderr = shop.serve("--memory-limit", "1GB" if IS_SANITIZED else "200MB", status=1)
    assert "The largest views are v (" in stderr and "--memory-limit" in stderr

    shop.declare()
    shop.serve()
    assert shop.totals() == [(20_002, 3 + sum(range(20_000)))]


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer reserves its address space in advance")
def test_a_failed_allocation_stops_it_and_loses_nothing(shop, kafka, topics, name):
    shop.declare(view="SELECT count(*) c, length(max(repeat('x', n))) s FROM events")
    topics.create(name)
    topics.send(name, events(1))
    serve = shop.start("--workers", 1)
    serve.wait_until(lambda: shop.totals() == [(1, 1)])
    limit = memory_of(serve, "VmData") + 30_000_000
    resource.prlimit(serve.process.pid, resource.RLIMIT_DATA, (limit, limit))
    topics.send(name, events(60_000_000))
    serve.wait(status=1)
    assert "out of memory" in serve.log and shop.totals() == [(1, 1)]
    shop.serve()
    assert shop.totals() == [(2, 60_000_000)]
