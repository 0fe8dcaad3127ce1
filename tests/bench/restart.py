"""restarting `serve` with the Tmall state against rebuilding it, and what checkpoints cost"""

import json
from typing import Any

from bench.data import TMALL_ROWS, TMALL_SQL, Job, tmall_files
from bench.measure import Cost, print_at_most, print_costs, print_heading
from bench.session import Session
from harness.binary import Tally
from harness.oracle import check_view
from harness.pipeline import Pipeline
from harness.published import read_view

DEFAULT_INTERVAL_SECONDS = 60


def run(session: Session) -> None:
    rows = session.scaled(TMALL_ROWS)
    print_heading(f"Restarting with the state of {rows:,} Tmall rows")
    job = Job(TMALL_SQL, tmall_files(rows, "time"))
    brokers = ["--brokers", session.kafka.address]
    session.tally("replay", *job.arguments, *brokers)
    exact = session.run_peer("duckdb", job).answers
    client = session.redis.client()

    def serve(state: str, *flags: str) -> Cost:
        """From the start of the process until an empty Redis holds every view."""
        client.flushall()
        outputs = ["--redis", session.redis.address, "--state", session.scratch / state]
        cost = session.tally("serve", job.sql, *brokers, *outputs, "--exit-at-end", *flags)
        for view in Pipeline(job.sql).boards:
            check_view(view, read_view(client, "tmall", view.name), exact[view.name])
        return cost

    serve("warm-up")
    rebuild = serve("rare", "--checkpoint-interval", "24h")
    restart = serve("rare")
    frequent = serve("frequent", "--checkpoint-interval", "1s")
    print_costs(
        {"rebuild": rebuild, "rebuild, with a checkpoint a second": frequent, "restart": restart}
    )
    print_at_most("restart against rebuild", restart.wall_seconds / rebuild.wall_seconds, 0.2)

    # The whole input takes less than the default interval, so time one checkpoint of the full
    # state. It is brought on by one more row, which repeats a user and so changes no view.
    header, user = job.files["user_info"].read_text().splitlines()[:2]
    (session.scratch / "user.csv").write_text(f"{header}\n{user}\n")
    session.replay(Job(job.sql, job.files | {"user_info": session.scratch / "user.csv"}))
    server = Tally(session.scratch)
    session.callback(server.close)
    outputs = ["--redis", session.redis.address, "--state", "rare"]
    running = server.start("serve", job.sql, *brokers, *outputs, "--checkpoint-interval", "1s")

    def written() -> Any:
        checkpoint = json.loads(str(client.hget("tally:{tmall}", "status")))["checkpoint"]
        return checkpoint["bytes"] and checkpoint

    client.hset("tally:{tmall}", "status", json.dumps({"checkpoint": {"bytes": 0}}))
    last = running.wait_until(written)
    running.stop()
    print(
        f"- a checkpoint of {last['bytes'] / 1e6:,.0f} MB stops consumption for "
        f"{last['pause_seconds']:.3f} s, and is on disk after {last['seconds']:.3f} s"
    )
    share = last["seconds"] / DEFAULT_INTERVAL_SECONDS
    print_at_most("time until it is on disk, against the default interval", share, 0.1)
