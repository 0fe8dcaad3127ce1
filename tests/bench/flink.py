"""the twelve Tmall reports over a JSON topic, by `serve` beside Flink SQL"""

from pathlib import Path

from bench.data import tmall_files, tmall_sql
from bench.measure import print_at_least, print_at_most, print_costs, print_heading
from bench.peer_flink import check_flink, flink_script, flink_version, run_flink
from bench.session import Session
from harness.pipeline import Pipeline

ROWS = 10_000_000
FLINK_SQL = Path(__file__).with_name("tmall_flink.sql")


def run(session: Session) -> None:
    rows = session.scaled(ROWS)
    print_heading(f"The twelve reports over {rows:,} JSON records, beside Flink {flink_version()}")
    job = session.write_job("json", tmall_sql("json", "json"), tmall_files(rows, "time"))
    exact = session.run_peer("duckdb", job).answers
    session.warm_broker()
    session.replay(job)

    serve = session.serve(job.sql, exact)
    script = flink_script(Pipeline(job.sql), Pipeline(FLINK_SQL).views, session.kafka.address)
    (_, flink), whole = run_flink([script, script], session.scratch)  # the first warms the JVM
    check_flink(flink.answers, exact)

    print_costs({"serve": serve, "Flink, warm": flink.cost})
    print(f"- all {len(exact)} views of both equal DuckDB's")
    print_at_least("speed over Flink", flink.cost.wall_seconds / serve.wall_seconds, 20)
    print_at_most("memory against Flink", serve.peak_bytes / whole.peak_bytes, 0.1)
