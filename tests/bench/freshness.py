"""the cost of a tick on large and small state, and the time from a producer to Redis"""

import csv
import json
import statistics
import time
from bisect import bisect_left
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import cycle, islice, pairwise
from pathlib import Path

import msgpack
from confluent_kafka import Producer

from bench.data import TMALL_ROWS, tmall_files, tmall_sql
from bench.measure import print_at_most, print_heading, print_table
from bench.session import Session
from harness.binary import PATIENCE_SECONDS, Background, Tally
from harness.published import read_rows

INTERVAL_SECONDS = 0.1
POLL_SECONDS = 0.002
TICKS = 40
TICK_EVENTS = 1000
EVENTS_PER_SECOND = 100_000
SLICE_EVENTS = 200
LATENCY_EVENTS = 6_000_000  # a minute, so that a checkpoint falls within it
DISTINCT_EVENTS = 1_000_000

# Nothing waits for acknowledgements: the count that `serve` publishes shows that all arrived.
PRODUCER = {
    "linger.ms": 2,
    "socket.nagle.disable": True,
    "queue.buffering.max.messages": LATENCY_EVENTS,
    "delivery.report.only.error": True,
}


def new_events(log: Path) -> list[bytes]:
    """The log's first events, each given to the next one's user, so that the state grows."""
    with log.open() as file:
        rows = islice(csv.DictReader(file), DISTINCT_EVENTS)
        events = ({name: int(text) if text else None for name, text in r.items()} for r in rows)
        return [msgpack.packb(a | {"user_id": b["user_id"]}) for a, b in pairwise(events)]


class Stream:
    """A running `serve` that has read its topics, and a producer of one event a record."""

    def __init__(self, session: Session, name: str, server: Background, log: Path) -> None:
        self._name, self._topic, self._server = name, f"{name}.user_log", server
        self._events = cycle(new_events(log))
        self._redis = session.redis.client()
        self._producer = Producer({"bootstrap.servers": session.kafka.address, **PRODUCER})
        self._producer.list_topics(self._topic, timeout=PATIENCE_SECONDS)
        self._ends: list[int] = []
        self._slices = 0
        self.rows = 0

    def await_rows(self, rows: int) -> None:
        self._server.wait_until(lambda: self._status("lag") == "0" and self.counted() == rows)
        self.await_snapshot()
        self._ends, self.rows = self.published_offsets(), rows

    def finish(self) -> None:
        assert self._producer.flush(PATIENCE_SECONDS) == 0 and self.counted() == self.rows

    def counted(self) -> int:
        return sum(row["events"] for row in read_rows(self._redis, self._name, "event_count"))

    def published_offsets(self) -> list[int]:
        offsets = json.loads(self._status("offsets"))[self._topic]
        return [offsets[str(partition)] for partition in range(len(offsets))]

    def send_slice(self) -> tuple[int, int]:
        """Returns the partition that it went to, and that partition's new end."""
        partition = self._slices % len(self._ends)
        for event in islice(self._events, SLICE_EVENTS):
            self._producer.produce(self._topic, event, partition=partition)
        self._producer.poll(0)  # frees what has been delivered
        self._slices += 1
        self._ends[partition] += SLICE_EVENTS
        self.rows += SLICE_EVENTS
        return partition, self._ends[partition]

    def is_published(self) -> bool:
        return self.published_offsets() == self._ends

    def pause(self) -> None:
        assert self._server.process.poll() is None, self._server.log
        time.sleep(POLL_SECONDS)

    def await_snapshot(self) -> None:
        last = self._status("snapshot")
        while self._status("snapshot") == last:
            self.pause()

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self._server.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def _status(self, field: str) -> str:
        return str(self._redis.hget(f"tally:{{{self._name}}}", field))


@contextmanager
def serving(session: Session, name: str, rows: int) -> Iterator[Stream]:
    job = session.write_job(name, tmall_sql(name, "msgpack", 1000), tmall_files(rows, "time"))
    session.replay(job)
    with closing(Tally(session.scratch)) as tally:
        server = tally.start(*session.serve_arguments(job.sql), f"--interval={INTERVAL_SECONDS}s")
        stream = Stream(session, name, server, job.files["user_log"])
        stream.await_rows(rows)
        yield stream
        stream.finish()


def tick_cost(stream: Stream, events: int) -> float:
    """The median CPU time of `serve` from one snapshot to the one that has these events."""
    costs = []
    stream.await_snapshot()
    for _ in range(TICKS):
        before = stream.cpu_seconds()
        for _ in range(events // SLICE_EVENTS):
            stream.send_slice()
        stream.await_snapshot()
        while not stream.is_published():
            stream.await_snapshot()
        costs.append(stream.cpu_seconds() - before)
    return statistics.median(costs)


def latencies(stream: Stream, events: int) -> list[float]:
    """From when each slice of events is due to be sent, to when a reader sees its offsets."""
    sent = []

    def send() -> None:
        started = time.perf_counter()
        for event in range(0, events, SLICE_EVENTS):
            due = started + event / EVENTS_PER_SECOND
            time.sleep(max(0, due - time.perf_counter()))
            sent.append((due, *stream.send_slice()))

    seen: list[tuple[list[int], float]] = []
    with ThreadPoolExecutor(1) as thread:
        sender = thread.submit(send)
        while not (sender.done() and stream.is_published()):
            seen.append((stream.published_offsets(), time.perf_counter()))
            stream.pause()
        seen.append((stream.published_offsets(), time.perf_counter()))
        sender.result()

    def first_seen(partition: int, end: int) -> float:
        return seen[bisect_left(seen, end, key=lambda sighting: sighting[0][partition])][1]

    return sorted(first_seen(partition, end) - due for due, partition, end in sent)


def run(session: Session) -> None:
    large = session.scaled(TMALL_ROWS)
    small = session.scaled(TMALL_ROWS // 100)
    events = session.scaled(LATENCY_EVENTS)
    with serving(session, "small", small) as stream:
        ticks = {small: (tick_cost(stream, TICK_EVENTS), tick_cost(stream, 0))}
    with serving(session, "large", large) as stream:
        ticks[large] = (tick_cost(stream, TICK_EVENTS), tick_cost(stream, 0))
        seconds = latencies(stream, events)

    print_heading(f"CPU time of a tick of {TICK_EVENTS:,} events, from Kafka to Redis")
    print_table(
        ["rows of state", "ms", "ms with no events"],
        ([f"{rows:,}", *(f"{s * 1e3:.2f}" for s in costs)] for rows, costs in ticks.items()),
    )
    on_small, on_large = (busy - idle for busy, idle in ticks.values())
    print_at_most("the events' share, large against small", on_large / on_small, 2)

    print_heading(
        f"{events:,} events at {EVENTS_PER_SECOND:,} a second, on {large:,} rows of state"
    )
    p50, p99, worst = (seconds[(len(seconds) - 1) * share // 100] for share in (50, 99, 100))
    print_table(
        ["", "p50 ms", "p99 ms", "worst ms"],
        [["sent to visible", *(f"{s * 1e3:.0f}" for s in (p50, p99, worst))]],
    )
    print_at_most(f"p99 against the interval of {INTERVAL_SECONDS} s", p99 / INTERVAL_SECONDS, 2)
