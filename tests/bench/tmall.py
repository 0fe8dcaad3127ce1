"""the twelve Tmall reports by `run --redis`, in both row orders, beside DuckDB and ClickHouse"""

import re

from bench.data import TMALL_ROWS, TMALL_SQL, Job, tmall_files
from bench.measure import print_at_least, print_at_most, print_costs, print_heading
from bench.session import Session, check_answers
from harness.oracle import check_view
from harness.pipeline import Pipeline
from harness.published import read_view


def by_hand(session: Session, job: Job) -> Job:
    rewritten = TMALL_SQL.with_stem("tmall_by_hand")
    names = "|".join(Pipeline(rewritten).views)
    kept = re.sub(rf"CREATE VIEW ({names})\b[^;]*;", "", job.sql.read_text())
    return session.write_job("by_hand", kept + rewritten.read_text(), job.files)


def run(session: Session) -> None:
    rows = session.scaled(TMALL_ROWS)
    for order in ("time", "user"):
        print_heading(f"Tmall, {rows:,} rows in {order} order")
        job = Job(TMALL_SQL, tmall_files(rows, order))
        costs, exact = session.race(job, publish=True)
        client = session.redis.client()
        for view in Pipeline(TMALL_SQL).boards:
            check_view(view, read_view(client, "tmall", view.name), exact[view.name])

        tally, duckdb, clickhouse = costs.values()
        for peer in ("DuckDB", "ClickHouse"):
            outcome = session.run_peer(peer.lower(), by_hand(session, job))
            check_answers(job, outcome.answers, exact)
            costs[f"{peer}, SQL rewritten by hand"] = outcome.cost

        print_costs(costs)
        print(f"- snapshots published: {client.hget('tally:{tmall}', 'snapshot')!s}")
        print_at_least("speed over DuckDB", duckdb.wall_seconds / tally.wall_seconds, 4)
        print_at_least("speed over ClickHouse", clickhouse.wall_seconds / tally.wall_seconds, 2)
        print_at_most("memory against DuckDB", tally.peak_bytes / duckdb.peak_bytes, 0.5)
