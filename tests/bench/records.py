"""one event a record: `replay` beside `kcat -P`, and `serve` beside a bare librdkafka loop"""

from bench.data import tmall_files, tmall_sql
from bench.measure import Cost, measure, print_at_least, print_costs, print_heading
from bench.session import Session
from harness.binary import BINARY, environment
from harness.topics import Topics

ROWS = 5_000_000
PARTITIONS = 4

# The batching and the guarantee that `replay` asks of the same library.
KCAT_PROPERTIES = [
    "enable.idempotence=true",
    "linger.ms=10",
    "batch.num.messages=20000",
    "queue.buffering.max.messages=200000",
]


def discard(session: Session, topic: str, records: int) -> Cost:
    """Fails unless the topic holds that many records."""
    program = BINARY.parent / "tests/discard"
    command = [program, session.kafka.address, topic, records]
    return session.median_cost(lambda: measure(command, environment()))


def send_with_kcat(session: Session, copy_of: str, records: int) -> Cost:
    """kcat is handed the records ready made, one a line."""
    lines = session.scratch / "records.jsonl"
    lines.write_bytes(
        session.kafka.kcat("-C", "-e", "-t", copy_of, "-Xqueued.min.messages=10000000")
    )
    Topics(session.kafka.address).create("kcat", PARTITIONS)
    kcat = ["kcat", "-P", "-b", session.kafka.address, "-t", "kcat"]
    cost = measure([*kcat, *(f"-X{line}" for line in KCAT_PROPERTIES), "-l", lines], environment())
    discard(session, "kcat", records)
    return cost


def run(session: Session) -> None:
    rows = session.scaled(ROWS)
    files = tmall_files(rows, "time")
    msgpack, json, batched = (
        session.write_job(name, tmall_sql(name, format_, batch_rows), files)
        for name, format_, batch_rows in [
            ("msgpack", "msgpack", 1),
            ("json", "json", 1),
            ("batched", "msgpack", 1000),
        ]
    )
    exact = session.run_peer("duckdb", json).answers
    session.warm_broker()

    print_heading(f"Sending {rows:,} Tmall events")
    sends = {
        "replay, MessagePack": session.replay(msgpack),
        "replay, JSON": session.replay(json),
        "replay, 1,000 to a record": session.replay(batched),
    }
    kcat = send_with_kcat(session, "json.user_log", rows)
    print_costs(sends | {"kcat -P, the same JSON": kcat})
    for (name, cost), goal in zip(sends.items(), (1, 1, 5), strict=True):
        print_at_least(f"{name}: speed over kcat", kcat.wall_seconds / cost.wall_seconds, goal)

    for name, job in {"MessagePack": msgpack, "JSON": json}.items():
        print_heading(f"The twelve reports over {rows:,} {name} records")
        bare = discard(session, f"{job.sql.stem}.user_log", rows)
        serve = session.serve(job.sql, exact)
        print_costs({"serve": serve, "bare librdkafka loop": bare})
        print(f"- events per second: {rows / serve.wall_seconds:,.0f}")
        print_at_least("rate against the bare loop", bare.wall_seconds / serve.wall_seconds, 0.7)
