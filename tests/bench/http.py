"""profile and leaderboard reads over HTTP while events flow, against the Redis call behind each"""

import random
import socket
import time
from collections.abc import Callable
from contextlib import closing
from urllib.parse import urlsplit

from bench.data import TMALL_ROWS, Job, tmall_files
from bench.measure import print_heading, print_table
from bench.profiles import EVENTS_PER_SECOND, READS, SQL
from bench.session import Session
from harness.binary import Tally
from harness.web import Web

BOARD = """
CREATE VIEW top_brands AS
SELECT brand_id, count(*) AS events FROM user_log WHERE brand_id IS NOT NULL
GROUP BY brand_id ORDER BY events DESC, brand_id LIMIT 10;
"""


class Reader:
    """One read at a time on one connection. A client library would cost more than the server, so
    this one only waits for the bytes that end an answer."""

    def __init__(self, port: int, request: Callable[[int], str], mark: bytes, end: bytes) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._request, self._mark, self._end = request, mark, end
        self._seconds: list[float] = []

    def read(self, user: int) -> None:
        request, answer = self._request(user).encode(), b""
        started = time.perf_counter()
        self._socket.sendall(request)
        while not answer.endswith(self._end):
            received = self._socket.recv(1 << 16)
            assert received, "the server hung up"
            answer += received
        self._seconds.append(time.perf_counter() - started)
        assert self._mark in answer, answer

    def finish(self) -> list[str]:
        self._socket.close()
        seconds = sorted(self._seconds)
        ranks = len(seconds) // 2, len(seconds) * 99 // 100
        return [f"{len(seconds) / sum(seconds):,.0f}", *(f"{seconds[i] * 1e3:.3f}" for i in ranks)]


def readers(web: Web, redis_url: str) -> dict[str, Reader]:
    def get(path: str, mark: bytes) -> Reader:
        request = f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"
        return Reader(web.port, request.format, mark, b"}\n")

    def call(command: str, mark: bytes) -> Reader:
        request = f"{command}\r\nPING\r\n"
        return Reader(urlsplit(redis_url).port or 6379, request.format, mark, b"+PONG\r\n")

    return {
        "GET /api/profiles/ID": get("/api/profiles/{}", b"behavior"),
        "HGETALL of the profile": call("HGETALL tally:profiles:profile:{}", b"$"),
        "GET /api/views/top_brands": get("/api/views/top_brands", b"brand_id"),
        "LRANGE of the board": call("LRANGE tally:{{profiles}}:top_brands:rows 0 -1", b"brand_id"),
    }


def run(session: Session) -> None:
    rows = session.scaled(TMALL_ROWS)
    sql = session.scratch / SQL.name
    sql.write_text(SQL.read_text() + BOARD)
    job = Job(sql, {"user_log": tmall_files(rows, "time")["user_log"]})
    brokers, url = ["--brokers", session.kafka.address], session.redis.address
    serve = ["serve", sql, *brokers, "--redis", url, "--state", session.scratch / "state"]
    session.tally("replay", *job.arguments, *brokers)
    session.tally(*serve, "--exit-at-end")
    keys = session.redis.client().scan_iter("tally:profiles:profile:*", count=10_000)
    users = sorted({int(key.rpartition(":")[2]) for key in keys})

    with closing(Tally(session.scratch)) as tally:
        web = Web(tally.start(*serve, "--http", "0"))

        def events() -> int:
            return int(web.get("/api/views/event_count")["rows"][0]["events"])

        tally.start("replay", *job.arguments, *brokers, "--again", "--rate", EVENTS_PER_SECOND)
        before = web.process.wait_until(lambda: (count := events()) > rows and count)
        started = time.perf_counter()
        clients = readers(web, url)
        for user in random.Random(1).choices(users, k=session.scaled(READS)):
            for client in clients.values():  # in turn, so that they meet the same load
                client.read(user)
        flow = (events() - before) / (time.perf_counter() - started)

    print_heading(f"HTTP reads from `serve --http`, with {len(users):,} users")
    print(f"- events published per second meanwhile: {flow:,.0f} of {EVENTS_PER_SECOND:,} sent")
    print_table(
        ["one client", "reads/s", "median ms", "p99 ms"],
        ([name, *client.finish()] for name, client in clients.items()),
    )
