"""the twelve Tmall reports through `replay` and `serve`, read back with redis-cli"""

import subprocess

from bench.data import TMALL_ROWS, TMALL_SQL, Job, tmall_files
from bench.measure import print_at_most, print_costs, print_heading
from bench.session import Session
from harness.oracle import check_view
from harness.pipeline import Pipeline
from harness.rows import Row, parse_rows


def read_with_redis_cli(url: str, view: str) -> list[list[Row]]:
    def redis_cli(*arguments: str, commands: str = "") -> str:
        command = ["redis-cli", "-u", url, "--raw", *arguments]
        return subprocess.check_output(command, input=commands, text=True)

    keys = set(redis_cli("--scan", "--pattern", f"tally:{{tmall}}:{view}:*rows").split())
    replies = redis_cli(commands="".join(f"LRANGE {key} 0 -1\nPING\n" for key in keys))
    return [parse_rows(reply.splitlines()) for reply in replies.split("PONG\n")[:-1]]


def run(session: Session) -> None:
    rows = session.scaled(TMALL_ROWS)
    print_heading(f"Tmall through Kafka, {rows:,} rows in time order, 1,000 to a record")
    job = Job(TMALL_SQL, tmall_files(rows, "time"))
    job.warm()
    embedded = session.run_tally(job, publish=True).cost
    exact = session.run_peer("duckdb", job).answers
    replay = session.replay(job)
    serve = session.serve(job.sql, exact)
    for view in Pipeline(job.sql).boards:
        check_view(view, read_with_redis_cli(session.redis.address, view.name), exact[view.name])

    print_costs({"run --redis": embedded, "replay": replay, "serve": serve})
    print(f"- all {len(exact)} views in Redis equal DuckDB's")
    print_at_most("CPU time of serve against run", serve.cpu_seconds / embedded.cpu_seconds, 1.5)
