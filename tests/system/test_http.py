"""The HTTP API, its guards and metrics, and `tally status`."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack, closing
from urllib.parse import quote

import pytest
from openapi_schema_validator import validate as validate_answer
from openapi_spec_validator import validate as validate_specification

from harness import ROOT
from harness.web import Web

ODD_VIEW = 'a?"b 品'
TOKEN = "0123456789abcdef-token"
SQL = """
CREATE TABLE sales (user_id BIGINT, shop TEXT, item TEXT, price DECIMAL(8,2));
CREATE VIEW total AS SELECT count(*) AS sales FROM sales;
CREATE VIEW top_items AS
SELECT item, sum(price) AS revenue FROM sales GROUP BY item ORDER BY revenue DESC, item;
CREATE VIEW spend AS SELECT user_id, sum(price) AS spend FROM sales GROUP BY user_id;
CREATE VIEW shop_best AS SELECT shop, item, sold FROM (
    SELECT shop, item, count(*) AS sold,
           row_number() OVER (PARTITION BY shop ORDER BY count(*) DESC, item) AS place
    FROM sales GROUP BY shop, item) ranked WHERE place <= 2 ORDER BY shop, sold DESC, item;
CREATE VIEW "a?""b 品" AS SELECT count(*) AS sales FROM sales WHERE price > 1000;
CREATE VIEW shops WITH (profile = 'user_id') AS
SELECT user_id, shop AS tag_id, shop AS tag_name, 'shop' AS tag_type, count(*) AS count
FROM sales WHERE shop IS NOT NULL GROUP BY user_id, shop;
"""
HEADER = "user_id,shop,item,price\n"
SALES = (
    "1,north,茶,9.50\n1,north,茶,9.50\n1,a:b,=1+1,2.00\n2,north,cup,4.00\n"
    "9007199254740993,a:b,pot,30.00\n3,,cup,4.00\n"
)


def publish(tally, name, redis, sales=SALES):
    files = tally.write(f"{name}.sql", SQL), f"sales={tally.write('sales.csv', HEADER + sales)}"
    tally("run", *files, "--redis", redis.address, "--view", "total")


def start_web(tally, name, *flags):
    return Web(tally.start("web", "--pipeline", name, "--http", "0", *flags))


def start_run(tally, name, redis):
    """A pipeline that reads what feed() sends."""
    sql = tally.write(f"{name}.sql", SQL)
    flags = "--redis", redis.address, "--interval", "50ms", "--view", "total", "--http", "0"
    process = tally.start("run", sql, "sales=-", *flags)
    process.process.stdin.write((HEADER + SALES).encode())
    process.process.stdin.flush()
    web = Web(process)
    web.wait_for_status("/readyz", 200)
    process.wait_until(lambda: total(web) == 6)
    return web


def feed(web, sales):
    web.process.process.stdin.write(sales.encode())
    web.process.process.stdin.flush()


def total(web):
    return web.get("/api/views/total")["rows"][0]["sales"]


def request_for(path):
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture
def web(tally, redis, name):
    publish(tally, name, redis)
    started = start_web(tally, name)
    yield started
    started.process.stop()


def test_views_come_in_pages_and_groups_and_by_key(web, tally, name):
    first = web.get("/api/views/top_items", limit=3)
    last = web.get("/api/views/top_items", limit=3, cursor=first["next"])
    assert [row["item"] for row in first["rows"]] == ["pot", "茶", "cup"]
    assert (last["rows"], last["next"]) == ([{"item": "=1+1", "revenue": 2}], None)
    assert '"revenue":19.00' in web.ask("/api/views/top_items").text

    groups = web.get("/api/groups/shop_best")["groups"]
    assert groups == [[None], ["a:b"], ["north"]]
    assert web.get("/api/groups/shop_best", limit=1, cursor=1) == {"groups": [["a:b"]], "next": 2}
    by_group = [web.get("/api/views/shop_best", group=g or "\\N")["rows"] for [g] in groups]
    assert by_group[0] == [{"shop": None, "item": "cup", "sold": 1}]
    everything = lines(tally("top", "shop_best", "--pipeline", name, "--format", "json"))
    assert sum(by_group, []) == web.get("/api/views/shop_best")["rows"] == everything

    assert web.get("/api/views/spend", key=1)["rows"] == [{"user_id": 1, "spend": 21}]
    assert web.get("/api/views/spend", key=99)["rows"] == []
    assert web.get(f"/api/views/{quote(ODD_VIEW, safe='')}")["rows"] == [{"sales": 0}]


def test_a_download_is_whole_and_holds_no_formula(web):
    answer = web.ask("/api/views/top_items", format="csv")
    assert answer.text == "item,revenue\npot,30.00\n茶,19.00\ncup,8.00\n'=1+1,2.00\n"
    odd = web.ask(f"/api/views/{quote(ODD_VIEW)}", format="csv")
    assert odd.headers["Content-Disposition"] == (
        f"attachment; filename*=UTF-8''{quote(ODD_VIEW, safe='')}.csv"
    )


def test_profiles_and_audiences(web, tally, name):
    for user in 1, 9007199254740993:
        printed = lines(tally("profile", user, "--pipeline", name, "--format", "json"))
        assert [web.get(f"/api/profiles/{user}")] == printed
    assert web.get("/api/audience", where="north and not 'a:b'") == {
        "count": 1,
        "users": [{"user_id": 2}],
    }
    assert web.get("/api/audience", where="north", by="north", limit=1) == {
        "count": 2,
        "users": [{"user_id": 1, "weight": 2}],
    }
    assert web.ask("/api/audience", where="north", format="csv").text == "user_id\n1\n2\n"


def test_bad_requests_are_told_why(web):
    for target, status, cause in [
        ("/api/views/top_item", 404, "did you mean 'top_items'"),
        ("/api/views/top_items?limit=10001", 400, "from 1 to 10000"),
        ("/api/views/top_items?cursor=-1", 400, "cursor takes"),
        ("/api/views/top_items?limt=1", 400, "no parameter 'limt'"),
        ("/api/views/top_items?limit", 400, "needs a value"),
        ("/api/views/top_items?group=1", 400, "0 group columns"),
        ("/api/views/top_items?key=1", 400, "not a hash"),
        ("/api/views/top_items?format=xml", 400, "json or csv"),
        ("/api/views/top_items?format=csv&limit=1", 400, "comes whole"),
        ("/api/views/shops", 400, "holds tags"),
        ("/api/groups/total", 400, "not a top-N per group"),
        ("/api/profiles/77", 404, "has no profile"),
        ("/api/profiles/1%002", 400, "no NUL"),
        ("/api/profiles/%FF", 400, "UTF-8"),
        ("/api/audience", 400, "needs a condition"),
        ("/api/audience?where=south", 400, "'south'"),
        ("/api/audience?where=" + quote("南" * 1000), 400, "no user has a tag"),
        ("/api/audience?where=(north", 400, ")"),
        ("/../Makefile", 404, "nothing at"),
    ]:
        answer = web.ask(target)
        assert (answer.status, cause in answer.json["error"]) == (status, True), answer.text
    assert web.ask("/api/views", "POST").status == 405
    with web.send(request_for("/" + "x" * 40_000)) as client:
        assert b" 414 " in client.recv(100)


def test_answers_follow_the_openapi_file(web):
    specification = web.get("/api/openapi.json")
    validate_specification(specification)
    for template, item in specification["paths"].items():
        if content := item["get"]["responses"]["200"]["content"].get("application/json"):
            path = template.format(view="shop_best", id=1)
            answer = web.get(path, **({"where": "north"} if "audience" in path else {}))
            validate_answer(answer, content["schema"] | {"components": specification["components"]})


def test_one_connection_serves_many_requests(web):
    with closing(web.connect()) as connection:
        for method in "GET", "HEAD", "GET":
            connection.request(method, "/api/profiles/1")
            response = connection.getresponse()
            response.read()
            assert response.status == 200 and not response.will_close


def test_without_a_token_only_loopback_names_are_answered(web):
    assert "http://127.0.0.1:" in web.process.log
    for host in "localhost", "LOCALHOST:80", "127.0.0.1:9", "[::1]:8080":
        web.headers["Host"] = host
        assert web.ask("/api/profiles/1").status == 200
    for host in "shop.example", "localhost.example", "127.0.0.1.example", "localhost:1@x", "":
        web.headers["Host"] = host
        assert [web.ask(path).status for path in ("/", "/api/profiles/1")] == [403, 403]
    headers = web.ask("/").headers
    assert "default-src 'self'" in headers["Content-Security-Policy"]
    assert (headers["X-Content-Type-Options"], headers["Cache-Control"]) == ("nosniff", "no-store")


def test_unsafe_or_wrong_flags_are_refused(tally, web):
    for address in "0.0.0.0:0", "[::]:0":
        assert "give a token" in tally("web", "--http", address, status=2).stderr
    for address in "localhost", "70000", "[::1", "127.0.0.1:x":
        assert "--http takes" in tally("web", "--http", address, status=2).stderr
    assert "already in use" in tally("web", "--http", web.port, status=1).stderr
    sql = tally.write("p.sql", SQL)
    assert "needs --redis" in tally("run", sql, "sales=-", "--http", "0", status=2).stderr
    tally.env["TALLY_HTTP_TOKEN"] = "too-brief"
    refusal = tally("web", "--http", "0", status=2).stderr
    assert "16 to 1024" in refusal and "too-brief" not in refusal


@pytest.mark.parametrize("source", ["file", "variable"])
def test_a_token_guards_everything_that_holds_data(tally, redis, name, source):
    publish(tally, name, redis)
    if source == "file":
        web = start_web(tally, name, "--http-token-file", tally.write("token", TOKEN + "\n"))
    else:
        tally.env["TALLY_HTTP_TOKEN"] = TOKEN
        web = start_web(tally, name)
    templates = web.get("/api/openapi.json")["paths"]
    public = {"/healthz", "/readyz"}
    for wrong in None, TOKEN, f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", "Bearer ":
        web.headers = {"Authorization": wrong} if wrong else {}
        for template in templates:
            status = web.ask(template.format(view="total", id=1)).status
            assert status == (200 if template in public else 401), template
    web.headers = {"Authorization": f"Bearer {TOKEN}", "Host": "shop.example"}
    assert total(web) == 6
    web.process.stop()
    assert TOKEN not in web.process.log


@pytest.mark.threads
def test_events_name_the_views_that_change_and_run_outlives_its_input(tally, redis, name):
    web = start_run(tally, name, redis)
    web.process.wait_until(lambda: web.get("/api/status")["views"][1]["rows"] == 4)
    events = web.events()
    opening = [next(events) for _ in range(3)]
    assert [kind for kind, _ in opening] == ["views", "status", "change"]
    assert ODD_VIEW in opening[2][1]["views"]

    feed(web, "4,,cup,1.00\n")
    changed = next(data["views"] for kind, data in events if kind == "change")
    assert {"total", "top_items"} <= set(changed) and ODD_VIEW not in changed

    web.process.process.stdin.close()
    web.process.process.stdin = None
    next(data for kind, data in events if kind == "status" and data["state"] == "finished")
    web.process.wait_until(lambda: "stays up" in web.process.log)
    assert total(web) == 7
    web.process.stop()


@pytest.mark.threads
def test_slow_and_numerous_clients_hold_up_nothing(tally, redis, name):
    web = start_run(tally, name, redis)
    feed(web, "".join(f"1,north,{i}{'x' * 600},1.00\n" for i in range(20_000)))
    web.process.wait_until(lambda: web.get("/api/status")["views"][1]["rows"] == 20_004)

    def published():
        return json.loads(redis.client().lindex(f"tally:{{{name}}}:total:rows", 0))["sales"]

    with ExitStack() as clients:
        for path, limit in ("/api/events", 128), ("/api/views/top_items?format=csv", 2):
            stuck = [clients.enter_context(web.send(request_for(path))) for _ in range(limit)]
            assert all(b" 200 " in client.recv(20) for client in stuck)
            assert web.ask(path).status == 429
        assert total(web) == 20_006

        for _ in range(300):  # more than it has room for, and none finishes its request
            clients.enter_context(web.send("GET /api/status HTTP/1.1\r\nHost: loc"))
        feed(web, SALES)
        web.process.wait_until(lambda: published() == 20_012)

    def has_recovered():
        try:
            return web.ask("/api/audience", where="north").status == 200
        except ConnectionError:
            return False

    web.process.wait_until(has_recovered)


def test_redis_may_come_late_and_go_away(tally, private_redis, name):
    web = start_web(tally, name)
    assert [web.ask(path).status for path in ("/healthz", "/readyz", "/")] == [200, 503, 200]
    assert "no pipeline has published" in web.ask("/api/views").json["error"]
    publish(tally, name, private_redis)
    web.wait_for_status("/readyz", 200)
    assert total(web) == 6

    private_redis.kill()
    web.wait_for_status("/readyz", 503)
    assert web.ask("/api/views/total").status == 503
    assert "\ntally_up 0\n" in web.ask("/metrics").text
    assert next(web.events())[0] == "unavailable"

    private_redis.start()
    publish(tally, name, private_redis, SALES * 2)
    web.wait_for_status("/readyz", 200)
    assert total(web) == 12
    web.process.stop()


def test_an_old_snapshot_is_called_stale_and_a_cluster_is_listed(web, tally, redis, name):
    sizes = {"state_bytes": 1024, "memory_bytes": 2 << 20}
    instances = [{"id": "east", "shards": [0, 1, 2, 7], "partitions": ["t:3"], **sizes}]
    report = json.dumps({"interval": 0.25, "instances": instances})
    redis.client().hset(f"tally:{{{name}}}", mapping={"time": 1000, "status": report})
    web.wait_for_status("/readyz", 503)
    assert web.get("/api/views/total")["stale"]
    assert web.get("/api/status")["instances"] == instances
    result = tally("status", "--pipeline", name, status=1)
    assert "stale" in result.stdout and "is `tally serve` running?" in result.stderr
    assert " ".join(result.stdout.split()).endswith('east 0-2 7 1.0 KiB 2.0 MiB ["t:3"]')


@pytest.mark.threads
def test_status_and_metrics_of_serve(tally, kafka, redis, topics, name):
    options = f") WITH (topic = '{name}', format = 'json');"
    failing = "CREATE VIEW numbers AS SELECT CAST(max(item) AS INT) AS total FROM sales;"
    sql = tally.write(f"{name}.sql", SQL.replace("));", ")" + options, 1) + failing)
    topics.create(name)
    topics.send(name, [b'{"user_id":1,"item":"cup","price":2}'] * 40 + [b"{"])
    web = Web(tally.start("serve", sql, "--state", "state", "--http", "0"))
    labels = f'pipeline="{name}"'
    expected = [
        f'tally_table_rows_total{{{labels},table="sales"}} 40\n',
        f'tally_table_rejects_total{{{labels},table="sales"}} 1\n',
        f'tally_view_failed_rows{{{labels},view="numbers"}} 1\n',
        f'tally_view_memory_bytes{{{labels},view="a?\\"b 品"}} ',
        f"tally_lag_records{{{labels}}} 0\n",
        *(f"tally_{m}{{" for m in ("rows_per_second", "snapshot_age_seconds")),
        "tally_checkpoint_age_seconds{",
    ]
    web.process.wait_until(lambda: all(line in web.ask("/metrics").text for line in expected))
    promtool = shutil.which("promtool", path=f"{ROOT / 'build'}:{os.environ['PATH']}")
    assert promtool, "`deploy/setup test` provides promtool"
    subprocess.run(
        [promtool, "check", "metrics"], input=web.ask("/metrics").text.encode(), check=True
    )

    printed = tally("status", "--pipeline", name).stdout
    words = [line.split() for line in printed.splitlines()]
    assert ["state", "live"] in words and ["sales", "40", "1", "0", "-"] in words
    assert "view 'numbers' is withdrawn" in printed
    [status] = lines(tally("status", "--pipeline", name, "--format", "json"))
    assert status["views"][1]["bytes"] > 0 and status["checkpoint"]["bytes"] > 0
    web.process.stop()
