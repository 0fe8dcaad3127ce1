"""the twelve Tmall reports by `run --redis`, in both row orders, beside DuckDB and ClickHouse"""

from bench.data import TMALL_ROWS, TMALL_SQL, Job, tmall_files
from bench.measure import print_at_least, print_at_most, print_costs, print_heading
from bench.session import Session
from harness.oracle import check_view
from harness.pipeline import Pipeline
from harness.published import read_view


def run(session: Session) -> None:
    rows = session.scaled(TMALL_ROWS)
    for order in ("time", "user"):
        print_heading(f"Tmall, {rows:,} rows in {order} order")
        costs, exact = session.race(Job(TMALL_SQL, tmall_files(rows, order)), publish=True)
        client = session.redis.client()
        for view in Pipeline(TMALL_SQL).boards:
            check_view(view, read_view(client, "tmall", view.name), exact[view.name])

        print_costs(costs)
        tally, duckdb, clickhouse = costs.values()
        print(f"- snapshots published: {client.hget('tally:{tmall}', 'snapshot')!s}")
        print_at_least("speed over DuckDB", duckdb.wall_seconds / tally.wall_seconds, 4)
        print_at_least("speed over ClickHouse", clickhouse.wall_seconds / tally.wall_seconds, 2)
        print_at_most("memory against DuckDB", tally.peak_bytes / duckdb.peak_bytes, 0.5)
