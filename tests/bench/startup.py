"""`run` on 1,000 rows beside the DuckDB shell; `top` and `profile` beside redis-cli"""

import json
import statistics
import subprocess
import time
from collections.abc import Mapping, Sequence
from importlib.metadata import distribution

from bench import profiles
from bench.data import TMALL_SQL, Job, tmall_files
from bench.measure import print_at_most, print_heading, print_table
from bench.session import Session, check_answers
from harness.binary import BINARY, environment, read_views
from harness.oracle import read_csv, without_sketches
from harness.pipeline import Pipeline

ROWS = 1000
RUNS = 31


def race(commands: Mapping[str, Sequence[object]], goal: float) -> list[str]:
    """Times two whole processes in turns, and returns what each printed."""
    variables = environment()
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    outputs = {}
    for _ in range(RUNS):
        for name, command in commands.items():
            words = list(map(str, command))
            started = time.perf_counter()
            result = subprocess.run(
                words, env=variables, capture_output=True, text=True, check=True
            )
            seconds[name].append(time.perf_counter() - started)
            outputs[name] = result.stdout
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    print_table(["", "median ms"], ([name, f"{s * 1e3:.1f}"] for name, s in medians.items()))
    tally, peer = medians.values()
    print_at_most("time against the peer", tally / peer, goal)
    return list(outputs.values())


def race_the_shell(session: Session, job: Job) -> None:
    # The program itself: the `duckdb` on the path is a Python wrapper around it.
    shell = distribution("duckdb-cli").locate_file("duckdb_cli/duckdb")
    ours, theirs = (session.scratch / f"{job.sql.stem}-{name}" for name in ("tally", "duckdb"))
    theirs.mkdir()
    pipeline = Pipeline(job.sql)
    script = [
        f"CREATE TABLE {name} AS {read_csv(table, job.files[name])}"
        for name, table in pipeline.tables.items()
    ] + [
        f"COPY ({without_sketches(view.query)}) TO '{theirs / view.name}.json'"
        for view in pipeline.boards
    ]
    commands = {
        "tally run": [BINARY, "run", *job.arguments, "--format", "json", "--out", ours],
        "duckdb": [shell, "-no-init", "-c", ";".join(script)],
    }
    race(commands, 1)
    check_answers(job, read_views(ours), read_views(theirs))


def run(session: Session) -> None:
    files = tmall_files(ROWS, "time")
    events = {"user_log": files["user_log"]}
    twelve = Job(TMALL_SQL, files)
    table = TMALL_SQL.read_text().partition(";")[0]
    one = f"{table}; CREATE VIEW top_items AS {Pipeline(TMALL_SQL).views['top_items'].query}"

    print_heading(f"One report over {ROWS:,} rows")
    race_the_shell(session, session.write_job("one", one, events))
    print_heading(f"Twelve reports over {ROWS:,} rows")
    race_the_shell(session, twelve)

    url = session.redis.address
    reader, redis_cli = ["--redis", url, "--format", "json"], ["redis-cli", "-u", url]
    print_heading("Reading a board")
    session.run_tally(twelve, publish=True)
    lrange = [*redis_cli, "LRANGE", "tally:{tmall}:top_items:rows", 0, -1]
    ours, theirs = race(
        {"tally top": [BINARY, "top", "top_items", *reader], "redis-cli": lrange}, 2
    )
    assert ours == theirs and len(ours.splitlines()) == 10

    print_heading("Reading a profile")
    session.run_tally(Job(profiles.SQL, events), publish=True)
    key = str(min(session.redis.client().keys("tally:profiles:profile:*")))
    profile = [BINARY, "profile", key.rpartition(":")[2], *reader]
    ours, theirs = race({"tally profile": profile, "redis-cli": [*redis_cli, "HGETALL", key]}, 2)
    assert 2 * len(json.loads(ours)["tags"]) == len(theirs.splitlines())
