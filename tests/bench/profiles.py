"""tag profiles of every Tmall user: bytes in Redis, and reads while events flow"""

import random
import subprocess
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from bench.data import TMALL_ROWS, Job, tmall_files
from bench.measure import print_at_most, print_costs, print_heading, print_table
from bench.session import Session
from harness.binary import BINARY, Tally
from harness.oracle import Oracle, values
from harness.published import read_rows
from harness.rows import assert_same_rows, parse_rows

SQL = Path(__file__).with_suffix(".sql")
EVENTS_PER_SECOND = 100_000
READS = 50_000
USERS_CHECKED = 2_000

EXPECTED_TAGS = """
WITH finished AS (
    SELECT user_id, tag_id, count,
           weight * count / sum(count) OVER (PARTITION BY user_id)
                  * sum(count) OVER () / sum(count) OVER (PARTITION BY tag_id) AS weight
    FROM behavior_tags
    UNION ALL SELECT user_id, tag_id, count, NULL FROM brand_tags
)
FROM finished WHERE user_id IN {users}
"""


@dataclass
class Reads:
    per_second: float
    p99_seconds: float


class Client:
    """A command that answers each line of its input with one line."""

    def __init__(self, *command: object) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe)
        self._seconds: list[float] = []

    def ask(self, question: str) -> bytes:
        assert self._process.stdin and self._process.stdout
        started = time.perf_counter()
        self._process.stdin.write(f"{question}\n".encode())
        self._process.stdin.flush()
        answer = self._process.stdout.readline()
        self._seconds.append(time.perf_counter() - started)
        return answer

    def finish(self) -> Reads:
        self._process.communicate()
        seconds = sorted(self._seconds)
        return Reads(len(seconds) / sum(seconds), seconds[len(seconds) * 99 // 100])


def time_reads(url: str, users: Sequence[int]) -> dict[str, Reads]:
    """One read at a time. The two clients take turns, so that they meet the same load."""
    tally = Client(BINARY, "profile", "-", "--redis", url, "--format", "json")
    bare = Client("redis-cli", "-u", url, "--json")
    for user, other in zip(users, reversed(users), strict=True):
        assert b"behavior" in tally.ask(str(user))
        assert len(bare.ask(f"HGETALL tally:profiles:profile:{other}")) > len("{}\n")
    return {"tally profile": tally.finish(), "redis-cli HGETALL": bare.finish()}


def check_profiles(tally: Tally, url: str, job: Job, users: list[int]) -> None:
    oracle = Oracle(job.sql, job.files)
    assert oracle.query("SELECT count(DISTINCT user_id) AS n FROM user_log") == [{"n": len(users)}]
    chosen = users[:: 1 + len(users) // USERS_CHECKED]
    output = tally("profile", *chosen, "--redis", url, "--format", "json").stdout
    tags = [
        [profile["user_id"], tag["tag_id"], tag["count"], tag["weight"]]
        for profile in parse_rows(output.splitlines())
        for tag in profile["tags"]
    ]
    expected = values(oracle.query(EXPECTED_TAGS.format(users=chosen)))
    assert_same_rows("profiles", tags, expected, ordered=False)
    print(f"- the tags and weights of {len(chosen):,} users equal DuckDB's")


def run(session: Session) -> None:
    rows = session.scaled(TMALL_ROWS)
    job = Job(SQL, {"user_log": tmall_files(rows, "time")["user_log"]})
    brokers, url = ["--brokers", session.kafka.address], session.redis.address
    serve = ["serve", SQL, *brokers, "--redis", url, "--state", session.scratch / "state"]
    client = session.redis.client()

    empty_bytes = client.info("memory")["used_memory"]
    session.tally("replay", *job.arguments, *brokers)
    cost = session.tally(*serve, "--exit-at-end")
    used_bytes = client.info("memory")["used_memory"] - empty_bytes
    keys = set(client.scan_iter("tally:profiles:profile:*", count=10_000))
    users = sorted(int(key.rpartition(":")[2]) for key in keys)

    print_heading(f"Profiles of {len(users):,} users, from {rows:,} rows")
    print_costs({"serve": cost})
    print(f"- Redis bytes per user: {used_bytes / len(users):,.0f}")

    def events() -> int:
        return int(read_rows(client, "profiles", "event_count")[0]["events"])

    with closing(Tally(session.scratch)) as tally:
        check_profiles(tally, url, job, users)
        server = tally.start(*serve)
        pace = ["--again", "--rate", str(EVENTS_PER_SECOND)]
        sender = tally.start("replay", *job.arguments, *brokers, *pace)
        sender.wait_until(lambda: events() > rows or server.process.poll() is not None)
        before = events()
        started = time.perf_counter()
        reads = time_reads(url, random.Random(1).choices(users, k=READS))
        flow = (events() - before) / (time.perf_counter() - started)
        server.stop()

    print(f"- events published per second meanwhile: {flow:,.0f} of {EVENTS_PER_SECOND:,} sent")
    print_table(
        ["", "reads/s", "p99 ms"],
        ([name, f"{r.per_second:,.0f}", f"{r.p99_seconds * 1e3:.3f}"] for name, r in reads.items()),
    )
    profile, bare = reads.values()
    print_at_most("time per read against HGETALL", bare.per_second / profile.per_second, 2)
    print_at_most("p99 against HGETALL", profile.p99_seconds / bare.p99_seconds, 2)
