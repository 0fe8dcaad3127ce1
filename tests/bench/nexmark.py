"""the Nexmark queries that tally's SQL covers, by `serve` beside Flink SQL"""

import math
import re
from functools import partial
from pathlib import Path

from bench.data import Job, cached
from bench.measure import print_heading, print_table
from bench.peer_flink import check_flink, flink_script, flink_version, run_flink
from bench.session import Session
from harness.oracle import Oracle, connect
from harness.pipeline import Pipeline

SQL = Path(__file__).with_suffix(".sql")
DATA_SQL = SQL.with_stem("nexmark_data")
FLINK_SQL = SQL.with_stem("nexmark_flink")
EVENTS = 1_000_000

UNSUPPORTED = {
    "q10": "writes partitioned files",
    "q11": "session windows",
    "q12": "windows by time of arrival",
}

# How a column of each type becomes a number.
SUMMANDS = {
    "VARCHAR": "CAST(char_length({}) AS BIGINT)",
    "DATE": "extract(DAY FROM {})",
    "TIMESTAMP": "extract(SECOND FROM {})",
}


def write_events(events: int, folder: Path) -> None:
    db = connect().execute(f"SET VARIABLE events = {events}").execute(DATA_SQL.read_text())
    for table, path in Pipeline(SQL).files(folder).items():
        db.execute(f"COPY {table} TO '{path}'")


def totals(oracle: Oracle, query: str) -> str:
    """Most queries give a row for each event. Both engines sum those up, to be compared."""
    result = oracle.db.table(query)
    sums = (
        f"sum({SUMMANDS.get(str(type_), '{}').format(column)}) AS {column}_sum"
        for column, type_ in zip(result.columns, result.types, strict=True)
    )
    return f"SELECT count(*) AS row_count, {', '.join(sums)} FROM {query}"


def alone(session: Session, oracle: Oracle, name: str) -> Job:
    """One query, its totals, and the tables that it reads."""
    query = oracle.pipeline.views[name].query
    tables = re.finditer(r"CREATE TABLE (\w+)[^;]*;", SQL.read_text())
    statements = [
        *(table[0] for table in tables if re.search(rf"(FROM|JOIN) {table[1]}\b", query)),
        f"CREATE VIEW {name} WITH (publish = false) AS {query};",
        f"CREATE VIEW totals AS {totals(oracle, name)};",
    ]
    return session.write_job(name, "\n".join(statements), {})


def run(session: Session) -> None:
    events = session.scaled(EVENTS)
    print_heading(f"Nexmark, {events:,} JSON records, beside Flink {flink_version()}")
    files = Pipeline(SQL).files(cached(f"nexmark-{events}", partial(write_events, events)))
    session.warm_broker()
    session.replay(Job(SQL, files))
    oracle = Oracle(SQL, files)
    jobs = {name: alone(session, oracle, name) for name in oracle.pipeline.views}
    exact = {name: {"totals": oracle.query(totals(oracle, name))} for name in jobs}
    assert all(answers["totals"][0]["row_count"] for answers in exact.values())

    served = [session.serve(job.sql, exact[name]) for name, job in jobs.items()]
    own_views, brokers = Pipeline(FLINK_SQL).views, session.kafka.address
    scripts = [flink_script(Pipeline(job.sql), own_views, brokers) for job in jobs.values()]
    # The first job is run twice, so that none is timed on a cold JVM.
    (_, *outcomes), whole = run_flink([scripts[0], *scripts], session.scratch)

    lines, ratios = [], []
    for name, tally, flink in zip(jobs, served, outcomes, strict=True):
        check_flink(flink.answers, exact[name])
        ratios.append(flink.cost.wall_seconds / tally.wall_seconds)
        figures = [s for cost in (tally, flink.cost) for s in (cost.wall_seconds, cost.cpu_seconds)]
        lines.append(
            [name, f"{tally.peak_bytes / 1e6:,.0f}", *(f"{x:.2f}" for x in [*figures, ratios[-1]])]
        )
    print_table(
        ["", "serve: peak MB", "wall s", "CPU s", "Flink: wall s", "CPU s", "speed over Flink"],
        lines,
    )
    print("- the row counts and column sums of both equal DuckDB's")
    print(f"- geometric mean of the speeds: {math.prod(ratios) ** (1 / len(ratios)):.2f}x")
    print(
        f"- one Flink process ran all: {whole.wall_seconds:.0f} s, {whole.peak_bytes / 1e6:,.0f} MB"
    )
    for name, reason in UNSUPPORTED.items():
        print(f"- unsupported: {name}, {reason}")
