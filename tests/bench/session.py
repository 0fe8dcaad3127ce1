"""One benchmark's settings, scratch folder and servers, and the engines that it times."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from bench.data import Job, tmall_files, tmall_sql
from bench.measure import Cost, measure
from bench.peer import Answers, Outcome
from harness.binary import BINARY, environment, read_views
from harness.oracle import check_view
from harness.pipeline import Pipeline
from harness.published import read_view
from harness.services import Kafka, Redis


class Session(ExitStack):
    def __init__(self, scratch: Path, scale: float, repeat: int) -> None:
        super().__init__()
        self.scratch = scratch
        self._scale = scale
        self._repeat = repeat

    def scaled(self, rows: int) -> int:
        return max(1000, round(rows * self._scale))

    @cached_property
    def redis(self) -> Redis:
        server = Redis(self.scratch)
        self.callback(server.remove)
        server.start()
        return server

    @cached_property
    def kafka(self) -> Kafka:
        os.environ.setdefault("TALLY_KAFKA_JVM", "-Xmx1g")  # with the optimising compiler
        server = Kafka(self.scratch)
        self.callback(server.remove)
        server.start()
        return server

    def tally(self, *arguments: object) -> Cost:
        return measure([BINARY, *arguments], environment())

    def replay(self, job: Job) -> Cost:
        return self.tally("replay", *job.arguments, "--brokers", self.kafka.address)

    def serve_arguments(self, sql: Path) -> list[object]:
        servers = ["--brokers", self.kafka.address, "--redis", self.redis.address]
        return ["serve", sql, *servers, "--state", self.scratch / f"{sql.stem}-state"]

    def serve(self, sql: Path, exact: Answers) -> Cost:
        """Times a new `serve` to the end of its topics, and checks what it has published."""
        client = self.redis.client()

        def once() -> Cost:
            client.flushall()
            shutil.rmtree(self.scratch / f"{sql.stem}-state", ignore_errors=True)
            return self.tally(*self.serve_arguments(sql), "--exit-at-end")

        cost = self.median_cost(once)
        for view in Pipeline(sql).boards:
            check_view(view, read_view(client, sql.stem, view.name), exact[view.name])
        return cost

    def warm_broker(self) -> None:
        """A new broker has yet to create its internal topics and to compile its own code."""
        files = tmall_files(self.scaled(1_000_000), "time")
        job = self.write_job("warm-up", tmall_sql("warm-up", "msgpack"), files)
        self.replay(job)
        self.tally(*self.serve_arguments(job.sql), "--exit-at-end")

    def write_job(self, name: str, sql: str, files: dict[str, Path]) -> Job:
        path = self.scratch / f"{name}.sql"
        path.write_text(sql)
        return Job(path, files)

    def run_tally(self, job: Job, publish: bool = False) -> Outcome:
        """Times the whole process, from its start to the last view written."""

        def once() -> Outcome:
            out = Path(tempfile.mkdtemp(dir=self.scratch))
            flags = ["--format", "json", "--out", str(out)]
            if publish:
                self.redis.client().flushall()
                flags += ["--redis", self.redis.address]
            return Outcome(self.tally("run", *job.arguments, *flags), read_views(out))

        return self._median(once)

    def run_checked(self, job: Job, publish: bool = False) -> Cost:
        job.warm()
        outcome = self.run_tally(job, publish)
        check_answers(job, outcome.answers, self.run_peer("duckdb", job).answers)
        return outcome.cost

    def run_peer(self, peer: str, job: Job) -> Outcome:
        def once() -> Outcome:
            command = [sys.executable, "-m", f"bench.peer_{peer}", *job.arguments]
            outcome: Outcome = pickle.loads(subprocess.check_output(command))
            return outcome

        return self._median(once)

    def race(self, job: Job, publish: bool = False) -> tuple[dict[str, Cost], Answers]:
        """Times tally, DuckDB and ClickHouse, and checks them against DuckDB's exact answers."""
        job.warm()
        outcomes = {
            "tally": self.run_tally(job, publish),
            "DuckDB": self.run_peer("duckdb", job),
            "ClickHouse": self.run_peer("clickhouse", job),
        }
        exact = outcomes["DuckDB"].answers
        check_answers(job, outcomes["tally"].answers, exact)
        check_answers(job, outcomes["ClickHouse"].answers, exact)
        return {name: outcome.cost for name, outcome in outcomes.items()}, exact

    def median_cost(self, once: Callable[[], Cost]) -> Cost:
        return self._median(lambda: Outcome(once(), {})).cost

    def _median(self, once: Callable[[], Outcome]) -> Outcome:
        outcomes = sorted((once() for _ in range(self._repeat)), key=lambda outcome: outcome.cost)
        return outcomes[len(outcomes) // 2]


def check_answers(job: Job, answers: Answers, exact: Answers) -> None:
    for view in Pipeline(job.sql).boards:
        check_view(view, [answers[view.name]], exact[view.name])
