"""editing the Tmall reports under traffic, alone and on 3 instances: how stale the others get"""

import math
import os
import re
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import batched, cycle, islice
from threading import Event

import msgpack
from confluent_kafka import Producer

from bench.cluster import ALONE, PATIENCE_SECONDS, Trial, peak_bytes
from bench.data import TMALL_ROWS, tmall_files, tmall_sql
from bench.freshness import PRODUCER, new_events
from bench.measure import print_at_most, print_heading, print_table
from bench.session import Session
from harness.oracle import Oracle, check_view, without_sketches
from harness.pipeline import Pipeline, View
from harness.published import read_rows, read_view

EVENTS_PER_SECOND = 50_000
RECORD_EVENTS = 100
POLL_SECONDS = 0.01
AFTERMATH_SECONDS = 5  # in which the edited state is checkpointed
EDIT_DONE = "the edited pipeline is running"

SELLERS = """
CREATE VIEW seller_repurchase AS
WITH visits AS (SELECT user_id, seller_id, count(*) AS times FROM user_log GROUP BY 1, 2)
SELECT seller_id, count(*) AS repeat_buyers FROM visits WHERE times >= 2
GROUP BY seller_id ORDER BY repeat_buyers DESC, seller_id LIMIT 10;
"""
CATEGORIES = """
CREATE VIEW categories AS
SELECT cat_id, count(*) AS events, count(DISTINCT item_id) AS items FROM user_log GROUP BY cat_id;
"""


def add(view: str) -> Callable[[str], str]:
    return lambda sql: sql + view


def change(sql: str) -> str:
    return sql.replace("\nGROUP BY item_id ORDER", " WHERE action_type = 0\nGROUP BY item_id ORDER")


def remove(sql: str) -> str:
    return re.sub(r"CREATE VIEW brand_repurchase[^;]*;", "", sql)


@dataclass
class Figures:
    edit_seconds: float
    stale_seconds: float
    peak_bytes: int


class Traffic:
    """The same events again and again, at a steady rate."""

    def __init__(self, trial: Trial) -> None:
        self._topic = f"{trial.name}.user_log"
        self._producer = Producer({"bootstrap.servers": trial.session.kafka.address, **PRODUCER})
        self._producer.list_topics(self._topic, timeout=PATIENCE_SECONDS)
        events = [msgpack.unpackb(event) for event in new_events(trial.job.files["user_log"])]
        names, rows = list(events[0]), [list(event.values()) for event in events]
        batches = list(batched(rows, RECORD_EVENTS, strict=False))[:-1]
        self._records = [msgpack.packb([names, *batch]) for batch in batches]
        self._header = ",".join(names)
        self._lines = [",".join("" if v is None else str(v) for v in row) for row in rows]

    def send(self, started: float, stop: Event) -> int:
        """Returns how many events it has sent."""
        count = 0
        for record in cycle(self._records):
            if stop.wait(started + count / EVENTS_PER_SECOND - time.monotonic()):
                break
            self._producer.produce(self._topic, record)
            self._producer.poll(0)
            count += RECORD_EVENTS
        assert self._producer.flush(PATIENCE_SECONDS) == 0
        return count

    def as_csv(self, count: int) -> str:
        lines = cycle(self._lines[: len(self._records) * RECORD_EVENTS])
        return "\n".join([self._header, *islice(lines, count), ""])


class Editor:
    """Edits one deployment while events come, and then compares every view with DuckDB's."""

    def __init__(self, trial: Trial, rows: int) -> None:
        self._trial, self._cluster, self._rows = trial, trial.cluster, rows
        self._traffic = Traffic(trial)
        self._oracle = Oracle(trial.job.sql, trial.job.files)

    def edit(self, rewrite: Callable[[str], str], kills: bool = False) -> Figures:
        path = self._trial.job.sql
        path.write_text(rewrite(path.read_text()))
        stop, started = Event(), time.monotonic()
        with ThreadPoolExecutor(1) as thread:
            sender = thread.submit(self._traffic.send, started, stop)
            try:
                figures = self._watch(started, kills)
            finally:
                stop.set()
        self._rows += sender.result()
        sent = self._trial.tally.write("sent.csv", self._traffic.as_csv(sender.result()))
        self._trial.wait_for_events(self._rows)
        self._oracle.load("user_log", sent)
        for view in Pipeline(path).boards:
            self._check(view)
        return figures

    def _watch(self, started: float, kills: bool) -> Figures:
        """A view is as stale as the oldest event that is due, and that it has yet to count."""
        member = self._cluster.members[-1]
        edit_count = member.log.count(EDIT_DONE)
        member.process.send_signal(signal.SIGHUP)
        stale, ended = 0.0, math.inf
        while time.monotonic() < ended + AFTERMATH_SECONDS or kills:
            time.sleep(POLL_SECONDS)
            self._cluster.check_alive()
            now = time.monotonic()
            [row] = read_rows(self._trial.client, self._trial.name, "event_count")
            stale = max(stale, now - started - (row["events"] - self._rows) / EVENTS_PER_SECOND)
            status = self._cluster.status()
            assert "refused_edit" not in status and now - started < PATIENCE_SECONDS, status
            progress = status.get("backfill")
            if kills and (progress["done"] > progress["total"] / 2 if progress else ended < now):
                assert progress, "the backfill ended before the kill"
                self._cluster.kill(0)
                kills = False
            if member.log.count(EDIT_DONE) > edit_count:
                ended = min(ended, now)
        return Figures(ended - started, stale, max(map(peak_bytes, self._cluster.members)))

    def _check(self, view: View) -> None:
        trial, exact = self._trial, self._oracle.query(without_sketches(view.query))
        self._cluster.wait_until_passes(
            lambda: check_view(view, read_view(trial.client, trial.name, view.name), exact)
        )


def measure(session: Session, rows: int, instance_count: int) -> dict[str, Figures]:
    name = f"edits{instance_count}"
    job = session.write_job(name, tmall_sql(name, "msgpack", 1000), tmall_files(rows, "time"))
    trial = Trial(
        session, job, instance_count, workers=1 if instance_count else len(os.sched_getaffinity(0))
    )
    trial.catch_up(rows, lambda: None)
    editor = Editor(trial, rows)
    figures = {
        "add a view": editor.edit(add(SELLERS)),
        "change one": editor.edit(change),
        "remove one": editor.edit(remove),
    }
    if instance_count != ALONE:
        figures["add one, and kill the publisher"] = editor.edit(add(CATEGORIES), kills=True)
    trial.close()
    return figures


def run(session: Session) -> None:
    rows = session.scaled(TMALL_ROWS)
    for instance_count in (ALONE, 3):
        where = f"on {instance_count} instances" if instance_count else "in one process"
        print_heading(f"Edits {where}: {rows:,} Tmall rows, and {EVENTS_PER_SECOND:,} a second")
        figures = measure(session, rows, instance_count)
        print_table(
            ["", "until it runs, s", "others at most stale, s", "peak MB so far"],
            (
                [
                    edit,
                    f"{f.edit_seconds:.1f}",
                    f"{f.stale_seconds:.2f}",
                    f"{f.peak_bytes // 10**6:,}",
                ]
                for edit, f in figures.items()
            ),
        )
        print("- after each edit, all views in Redis equal DuckDB's")
        worst = max(f.stale_seconds for f in figures.values())
        print_at_most("the stalest view against 1 s", worst, 1)
