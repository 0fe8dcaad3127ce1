"""The README's commands, and the manual's SQL and Python, work as they are written."""

import re

import pytest
from redis import Redis

from harness import ROOT
from harness.checkout import Checkout
from harness.examples import example_sql, generate
from harness.oracle import Oracle
from harness.pipeline import Pipeline, operands
from harness.published import read_rows
from harness.services import Kafka as KafkaServer
from harness.services import Redis as RedisServer

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/**/README.md")]
ORDERS = """order_id,city,price,day
1,Oslo,10.50,2024-01-13
2,Oslo,2.25,2024-01-14
3,Rome,4.00,2024-01-14
"""

# Queries in the manual read tables that they do not declare. Each such table is given this row.
ROW = {
    "user_id INT": "7",
    "customer INT": "7",
    "shop INT": "1",
    "item TEXT": "tea",
    "product TEXT": "tea",
    "brand TEXT": "Acme",
    "action TEXT": "buy",
    "price DECIMAL(8,2)": "120.50",
    "ts TIMESTAMP": "2024-11-11 10:00:00",
}


def snippets(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def pipelines(snippet):
    """A snippet is statements, queries between blank lines, clauses, or one expression."""
    sql = re.sub(r"--.*", "", snippet).strip()
    first_word = sql.split()[0]
    if first_word in ("CREATE", "SET"):
        return [sql]
    if first_word in ("SELECT", "WITH"):
        queries = sql.split("\n\n")
    elif first_word in ("WHERE", "HAVING"):
        queries = [f"SELECT count(*) FROM events {clause}" for clause in sql.splitlines()]
    else:
        queries = [f"SELECT {sql} FROM events"]
    return [f"CREATE VIEW example AS {query}" for query in queries]


def empty_files(tally, path, names):
    def header(table):
        return "" if table.options.get("header") == "false" else ",".join(table.columns)

    tables = Pipeline(path).tables
    return {name: tally.write(f"{name}.csv", header(tables[name])) for name in names}


@pytest.mark.parametrize(
    "snippet",
    [
        pytest.param(snippet, id=f"{page.relative_to(ROOT)}-{number}")
        for page in sorted(PAGES)
        for number, snippet in enumerate(snippets(page, "sql"), 1)
    ],
)
def test_sql_snippet_runs(tally, snippet):
    tally.write("row.csv", ",".join(ROW.values()))
    for sql in pipelines(snippet):
        declared = re.findall(r"CREATE TABLE (\w+)", sql)
        assumed = [] if declared else sorted(set(re.findall(r"(?:FROM|JOIN) (\w+)", sql)))
        options = "file = 'row.csv', header = false, time = 'ts'"
        tables = [f"CREATE TABLE {name} ({', '.join(ROW)}) WITH ({options});" for name in assumed]
        path = tally.write("snippet.sql", "\n".join([*tables, sql]))
        tally("run", path, *operands(empty_files(tally, path, declared)))


def test_links_lead_to_pages_and_headings():
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.S)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), f"{page} links to {path}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, f"{page} links to {path}#{anchor}"


@pytest.mark.costly
def test_the_commands_of_the_readme(tmp_path):
    demo, own_file, live = snippets("README.md", "sh")[:3]
    assert snippets("docs/files.md", "sh") == [re.sub(r"build/| +#.*", "", own_file)]
    checkout = Checkout(tmp_path)
    (checkout.path / "orders.csv").write_text(ORDERS)

    # `make test` is what runs this.
    assert "1000000" in checkout.shell(demo.replace("make test", "")).replace(",", "")
    assert re.search(r"Oslo\W+2\b", checkout.shell(own_file))

    services = tmp_path / "services"
    servers = KafkaServer(services), RedisServer(services)
    try:
        listing = checkout.shell(live, {"TALLY_SERVICES_DIR": str(services)})
        servers[1].start()
        expected = Oracle(checkout.path / "shop.sql")
        expected.check_redis(servers[1].client(), "shop")
        assert all(view in listing for view in expected.pipeline.views)
    finally:
        for server in servers:
            server.remove()


def test_the_python_producer(tally, kafka, redis, name):
    (code,) = snippets("docs/kafka.md", "python")
    assert code.count("localhost:9092") == 1
    code = code.replace("localhost:9092", kafka.address).replace('produce("', f'produce("{name}.')
    exec(code, {})

    pipeline = tally.write(
        f"{name}.sql",
        f"""CREATE TABLE log (user_id INT, item_id INT) WITH (topic = '{name}.user_log');
        CREATE VIEW events AS SELECT * FROM log ORDER BY user_id LIMIT 10;""",
    )
    tally("serve", pipeline, "--state", "state", "--exit-at-end")
    assert read_rows(redis.client(), name, "events") == [{"user_id": 7, "item_id": 42}]
    tombstone = kafka.kcat("-C", "-e", "-Z", "-t", f"{name}.user_info", "-f", "%k=%s")
    assert tombstone == b"7=NULL"


def test_the_python_reader(tally, private_redis, tmp_path, monkeypatch):
    files = generate("tmall", tmp_path, 5000)
    tally("run", example_sql("tmall"), *operands(files), "--redis", private_redis.address)
    best = Oracle(example_sql("tmall"), files).rows("top_items")

    (code,) = snippets("docs/redis.md", "python")
    monkeypatch.setattr("redis.Redis", lambda **more: Redis.from_url(private_redis.address, **more))
    names = {}
    exec(code.replace("1023381", str(best[0]["item_id"])), names)
    assert names["top_three"] == best[:3]
    assert best[names["rank"]]["events"] == best[0]["events"]  # Redis orders ties its own way
