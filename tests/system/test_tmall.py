"""The twelve Tmall reports, however their rows are split, ordered and sent."""

import json
import re

import pytest

from harness import ROOT
from harness.examples import example_sql, generate, with_own_topics
from harness.oracle import Oracle
from harness.pipeline import Pipeline, operands
from harness.published import read_rows

BENCHMARK = ROOT / "tests/bench/tmall.sql"
ROWS = 40_000

# The real sample has no user table, and other columns.
SAMPLE_TABLES = """
CREATE TABLE user_log (
    user_id INT, item_id INT, merchant_id INT, brand_id INT, month INT, day INT,
    seller_id INT GENERATED ALWAYS AS (merchant_id) STORED,
    time_stamp INT GENERATED ALWAYS AS (month * 100 + day) STORED
) WITH (batch_rows = 1000);
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return generate("tmall", tmp_path_factory.mktemp("tmall"), ROWS)


@pytest.fixture(scope="module")
def oracle(files):
    return Oracle(BENCHMARK, files)


def own_pipeline(tally, name, log_options="batch_rows = 1000"):
    """A copy that names no files, so that only those on the command line are sent."""
    sql = with_own_topics(BENCHMARK.read_text(), name).replace("batch_rows = 1000", log_options)
    return tally.write(f"{name}.sql", re.sub(r", file = '.*?'", "", sql))


def test_the_example_holds_the_benchmarks_views_unchanged():
    benchmark, example = Pipeline(BENCHMARK).views, Pipeline(example_sql("tmall")).views
    assert len(benchmark) == 12
    assert {name: example[name] for name in benchmark} == benchmark


@pytest.mark.parametrize("order", ["time", "user"])
@pytest.mark.threads
def test_any_number_of_workers_gives_the_same_answers(tally, oracle, tmp_path, order):
    inputs = operands(generate("tmall", tmp_path, ROWS, order))
    one, two, five = (tally.views(BENCHMARK, *inputs, "--workers", n) for n in (1, 2, 5))
    oracle.check_views(one)
    assert one == two == five


@pytest.mark.parametrize("workers", [1, 2, 5])
def test_serve_equals_duckdb(tally, kafka, redis, name, files, oracle, workers):
    pipeline = own_pipeline(tally, name)
    tally("replay", pipeline, *operands(files))
    tally("serve", pipeline, "--state", "state", "--exit-at-end", "--workers", workers)

    client = redis.client()
    oracle.check_redis(client, name)
    board = client.zrevrange(f"tally:{{{name}}}:top_items", 0, -1, withscores=True)
    assert dict(board) == {str(row["item_id"]): row["events"] for row in oracle.rows("top_items")}


def test_users_that_arrive_after_their_events_correct_the_reports(
    tally, kafka, redis, name, files, oracle
):
    pipeline, client = own_pipeline(tally, name), redis.client()
    no_users = tally.write("no_users.csv", "user_id,age_range,gender\n")
    tally("replay", pipeline, f"user_log={files['user_log']}", f"user_info={no_users}")
    serve = tally.start("serve", pipeline, "--state", "state", "--interval", "50ms")
    serve.wait_until(lambda: read_rows(client, name, "event_count") == [{"events": ROWS}])
    assert read_rows(client, name, "by_gender") == []

    tally("replay", pipeline, f"user_info={files['user_info']}")
    users = oracle.rows("user_count")
    serve.wait_until(lambda: read_rows(client, name, "user_count") == users)
    oracle.check_redis(client, name)
    serve.stop()


def test_json_events_with_no_key_from_another_producer(tally, kafka, redis, name, files, oracle):
    pipeline = own_pipeline(tally, name, "format = 'json'")
    events = "".join(json.dumps(row) + "\n" for row in oracle.query("FROM user_log"))
    scatter = "sticky.partitioning.linger.ms=0"
    kafka.kcat("-P", "-t", f"{name}.user_log", "-X", scatter, stdin=events.encode())
    tally("replay", pipeline, f"user_info={files['user_info']}")
    tally("serve", pipeline, "--state", "state", "--exit-at-end")
    oracle.check_redis(redis.client(), name)


@pytest.fixture
def real_sample(tally, name, public_data):
    """The views that read only the log, and the real log's first rows."""
    views = [view for view in Pipeline(BENCHMARK).boards if "user_info" not in view.query]
    sql = SAMPLE_TABLES + "".join(f"CREATE VIEW {v.name} AS {v.query};\n" for v in views)
    pipeline = tally.write(f"{name}.sql", with_own_topics(sql, name))
    files = {"user_log": public_data / "tmall_sample.csv"}
    assert len(views) == 9
    return pipeline, operands(files), Oracle(pipeline, files)


def test_run_on_the_real_sample(tally, real_sample):
    pipeline, inputs, oracle = real_sample
    oracle.check_views(tally.views(pipeline, *inputs))


def test_serve_on_the_real_sample(tally, kafka, redis, name, real_sample):
    pipeline, inputs, oracle = real_sample
    tally("replay", pipeline, *inputs)
    tally("serve", pipeline, "--state", "state", "--exit-at-end")
    oracle.check_redis(redis.client(), name)
