"""Every view of every example equals DuckDB's, from files and through Kafka and Redis."""

from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pytest

from harness.examples import EXAMPLES, example_sql, generate, with_own_topics
from harness.oracle import Oracle
from harness.pipeline import Pipeline, operands
from harness.published import read_rows

SAMPLE_ROWS = {"tmall": 60_000, "retail": 8_100}


@dataclass
class Sample:
    sql: Path
    operands: list[str]
    oracle: Oracle


def sample_of(example, files):
    oracle = Oracle(example_sql(example), files)
    if example == "phones":
        oracle.segment("comments", "text")
    return Sample(example_sql(example), operands(files), oracle)


@pytest.fixture(params=EXAMPLES)
def sample(request, tmp_path):
    example = request.param
    return sample_of(example, generate(example, tmp_path, SAMPLE_ROWS.get(example, 10_000)))


@pytest.fixture
def public_retail(public_data):
    return sample_of("retail", Pipeline(example_sql("retail")).files(public_data / "retail"))


def replay(tally, name, sample):
    pipeline = tally.write(f"{name}.sql", with_own_topics(sample.sql.read_text(), name))
    tally("replay", pipeline, *sample.operands)
    return pipeline


def test_run_equals_duckdb(tally, sample):
    views = tally.views(sample.sql, *sample.operands)
    sample.oracle.check_views(views)
    assert all(views[view.name] for view in sample.oracle.pipeline.boards), "a report is empty"


def test_redis_equals_duckdb_after_replay_and_serve(tally, kafka, redis, name, sample):
    tally("serve", replay(tally, name, sample), "--state", "state", "--exit-at-end")
    sample.oracle.check_redis(redis.client(), name)


def test_run_equals_duckdb_on_the_public_retail_files(tally, public_retail):
    views = tally.views(public_retail.sql, *public_retail.operands)
    public_retail.oracle.check_views(views)
    assert sum(year["revenue"] for year in views["by_year"]) == Decimal("211258.30")
    assert len(views["repeats"]) == 100
    assert views["by_score"][-1]["score"] == "unscored"
    assert views["by_score"][-1]["reviews"] == 63


def test_redis_equals_duckdb_on_the_public_retail_files(tally, kafka, redis, name, public_retail):
    tally("serve", replay(tally, name, public_retail), "--state", "state", "--exit-at-end")
    public_retail.oracle.check_redis(redis.client(), name)
    assert read_rows(redis.client(), name, "quality")[0]["all_rows"] == 8100


def test_masked_columns_never_reach_kafka(tally, kafka, name, tmp_path):
    sample = sample_of("retail", generate("retail", tmp_path, 1000))
    replay(tally, name, sample)
    records = kafka.kcat("-C", "-e", "-t", f"{name}.customers")

    raw = sample.oracle.query('SELECT email, address, credit_no FROM "customers input"')
    digests = sample.oracle.query("SELECT email, address, credit_no FROM customers")
    assert not any(value.encode() in records for row in raw for value in row.values())
    assert all(value.encode() in records for row in digests for value in row.values())
