"""the Tmall reports on 1, 2 and 4 instances: memory, CPU, bytes exchanged, takeover and sizing"""

import os
import re
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from bench.data import TMALL_ROWS, Job, tmall_files, tmall_sql
from bench.measure import print_at_most, print_heading, print_table
from bench.peer import Answers
from bench.session import Session
from harness.binary import Background, Tally, wait_until
from harness.cluster import Cluster
from harness.oracle import check_view, connect
from harness.pipeline import Pipeline
from harness.published import read_rows, read_view

PATIENCE_SECONDS = 1200
STEADY_RATE = 1_000_000_000 // 86_400
STEADY_SECONDS = 60  # the default time between checkpoints
ALONE = 0  # instances: a process without --cluster

TAGS = """
CREATE VIEW tags WITH (profile = 'user_id', weighting = 'tfidf') AS
SELECT user_id, CAST(action_type AS TEXT) AS tag_id, 'acts' AS tag_name, 'behavior' AS tag_type,
       count(*) AS count
FROM user_log GROUP BY user_id, action_type;
CREATE VIEW event_count AS SELECT count(user_id) AS events FROM user_log;
"""


@dataclass
class Figures:
    cpu_seconds: float
    broker_cpu_seconds: float
    peak_bytes: list[int]
    state_bytes: list[int]
    sent_bytes: int
    steady_cores: float = 0
    takeover_seconds: float = 0


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_bytes(member: Background) -> int:
    status = Path(f"/proc/{member.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024


class Trial:
    """One deployment, on topics of its own."""

    def __init__(self, session: Session, job: Job, instance_count: int, workers: int = 1) -> None:
        self.session, self.job, self.instance_count = session, job, instance_count
        self.name = job.sql.stem
        self.client = session.redis.client()
        self.tally = Tally(session.scratch)
        session.callback(self.tally.close)
        self.tally.env |= {
            "TALLY_BROKERS": session.kafka.address,
            "TALLY_REDIS": session.redis.address,
        }
        self.cluster = Cluster(self.tally, self.client, job.sql, "--workers", workers)

    def cpu_seconds(self) -> float:
        return sum(cpu_seconds(member.process.pid) for member in self.cluster.members)

    def wait_for_events(self, events: int) -> None:
        def has_counted() -> bool:
            time.sleep(0.2)
            self.cluster.check_alive()
            return read_rows(self.client, self.name, "event_count") == [{"events": events}]

        wait_until(has_counted, PATIENCE_SECONDS)

    def catch_up(self, events: int, check: Callable[[], object]) -> Figures:
        """From the start of the processes until Redis holds the right answers."""
        self.session.replay(self.job)
        broker_before = cpu_seconds(self.session.kafka.pid)
        for _ in range(self.instance_count):
            self.cluster.add()
        if self.instance_count == ALONE:
            alone = self.tally.start(
                "serve", self.job.sql, "--state", self.name, *self.cluster.flags
            )
            self.cluster.members.append(alone)
        self.wait_for_events(events)
        self.cluster.wait_until_passes(check)
        instances = self.cluster.instances().values()
        return Figures(
            cpu_seconds=self.cpu_seconds(),
            broker_cpu_seconds=cpu_seconds(self.session.kafka.pid) - broker_before,
            peak_bytes=[peak_bytes(member) for member in self.cluster.members],
            state_bytes=[instance["state_bytes"] for instance in instances],
            sent_bytes=sum(instance["sent_bytes"] for instance in instances),
        )

    def follow(self, more: Path, events: int) -> float:
        """The cores in use while events come at a steady rate."""
        before, started = self.cpu_seconds(), time.monotonic()
        job = Job(self.job.sql, self.job.files | {"user_log": more})
        self.tally("replay", *job.arguments, "--rate", STEADY_RATE)
        self.wait_for_events(events)
        return (self.cpu_seconds() - before) / (time.monotonic() - started)

    def take_over(self) -> float:
        """From kill -9 of the publisher until Redis shows all the shards in others' memory."""
        publisher = next(pid for pid, i in self.cluster.instances().items() if 0 in i["shards"])
        started = time.monotonic()
        self.cluster.kill([member.process.pid for member in self.cluster.members].index(publisher))
        if not self.cluster.members:
            self.cluster.add()
        wait_until(lambda: all(i["state_bytes"] for i in self.cluster.wait_for_owners().values()))
        return time.monotonic() - started

    def close(self) -> None:
        self.tally.close()
        self.client.flushall()


def measure_reports(session: Session, files: dict[str, Path], rows: int) -> dict[int, Figures]:
    more, more_rows = session.scratch / "more.csv", min(rows, STEADY_RATE * STEADY_SECONDS)
    with files["user_log"].open() as log:
        header, *lines = islice(log, 1 + more_rows)
    more.write_text("".join([header, *reversed(lines)]))  # or replay would know them as sent
    jobs = {
        count: session.write_job(f"on{count}", tmall_sql(f"on{count}", "msgpack", 1000), files)
        for count in (ALONE, 1, 2, 4)
    }
    exact = session.run_peer("duckdb", jobs[ALONE]).answers
    longer = session.scratch / "longer.csv"
    shutil.copyfile(files["user_log"], longer)
    with longer.open("a") as log:
        log.writelines(lines)
    final = session.run_peer("duckdb", Job(jobs[ALONE].sql, files | {"user_log": longer})).answers
    longer.unlink()

    def measure(trial: Trial) -> Figures:
        def check(answers: Answers) -> None:
            for view in Pipeline(trial.job.sql).boards:
                check_view(view, read_view(trial.client, trial.name, view.name), answers[view.name])

        figures = trial.catch_up(rows, lambda: check(exact))
        figures.steady_cores = trial.follow(more, rows + more_rows)
        if trial.instance_count != ALONE:
            figures.takeover_seconds = trial.take_over()
        trial.client.flushall()  # so that what is checked comes from the new owners' state
        trial.cluster.wait_until_passes(lambda: check(final))
        trial.close()
        return figures

    return {count: measure(Trial(session, job, count)) for count, job in jobs.items()}


def count_distinct(files: dict[str, Path], *keys: str) -> list[int]:
    counts = ", ".join(f"count(DISTINCT ({key}))" for key in keys)
    return list(connect().execute(f"SELECT {counts} FROM '{files['user_log']}'").fetchall()[0])


def measure_tags(session: Session, files: dict[str, Path], rows: int) -> None:
    """Published rows are not spread: the publisher holds them all."""
    tables = "".join(re.findall(r"CREATE TABLE[^;]*;", tmall_sql("tags", "msgpack", 1000)))
    trial = Trial(session, session.write_job("tags", tables + TAGS, files), instance_count=2)
    [tags] = count_distinct(files, "user_id, action_type")

    def check() -> None:
        totals = str(trial.client.hget("tally:{tags}::tag_views", "tags"))
        assert float(totals.partition(":")[0]) == rows

    figures = trial.catch_up(rows, check)
    trial.close()
    other, publisher = sorted(figures.state_bytes)
    low, high = sorted(figures.peak_bytes)
    print(
        f"- {tags:,} tags on 2 instances: {2 * other / tags:.0f} bytes a tag are spread, and the "
        f"publisher holds {(publisher - other) / tags:.0f} more; it peaks at "
        f"{high / 1e6:,.0f} MB, the other at {low / 1e6:,.0f}"
    )


def print_figures(results: dict[int, Figures], rows: int) -> None:
    lines: dict[str, Callable[[Figures], object]] = {
        "state of the largest, MB": lambda f: f.state_bytes and f"{max(f.state_bytes) / 1e6:,.0f}",
        "state of all, MB": lambda f: f.state_bytes and f"{sum(f.state_bytes) / 1e6:,.0f}",
        "peak memory of the largest, MB": lambda f: f"{max(f.peak_bytes) / 1e6:,.0f}",
        "CPU of all, ns an event": lambda f: f"{f.cpu_seconds / rows * 1e9:,.0f}",
        "CPU of the broker, ns an event": lambda f: f"{f.broker_cpu_seconds / rows * 1e9:,.0f}",
        "bytes exchanged an event": lambda f: f.sent_bytes and f"{f.sent_bytes / rows:.1f}",
        f"cores at {STEADY_RATE:,} events a second": lambda f: f"{f.steady_cores:.2f}",
        "takeover, s": lambda f: f.takeover_seconds and f"{f.takeover_seconds:.1f}",
    }
    print_table(
        ["instances", *(str(count or "no cluster") for count in results)],
        ([name, *(str(cell(f) or "") for f in results.values())] for name, cell in lines.items()),
    )


def run(session: Session) -> None:
    rows = session.scaled(TMALL_ROWS)
    print_heading(f"A cluster on {rows:,} Tmall rows in time order, 1,000 to a record")
    files = tmall_files(rows, "time")
    results = measure_reports(session, files, rows)
    print_figures(results, rows)
    four, state = results[4], results[1].state_bytes[0]
    print_at_most("the largest of 4 against all state", max(four.state_bytes) / state, 0.35)
    print_at_most("CPU of 4 against no cluster", four.cpu_seconds / results[ALONE].cpu_seconds, 2)

    keys = count_distinct(files, "user_id", "item_id", "user_id, brand_id")
    print(
        f"- {keys[0]:,} users, {keys[1]:,} items and {keys[2]:,} pairs of user and brand: "
        f"{state / sum(keys):.0f} bytes a key, {state / keys[0]:,.0f} a user"
    )
    measure_tags(session, files, rows)
