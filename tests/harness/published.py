"""Reading views from Redis with plain commands, as any client would."""

from typing import Any

from harness.rows import Row, parse_rows


def read_view(client: Any, pipeline: str, view: str) -> list[list[Row]]:
    """The view's rows: one list, or one for each group of a top-N per group."""
    key = f"tally:{{{pipeline}}}:{view}"
    if rows := client.lrange(f"{key}:rows", 0, -1) or client.hvals(f"{key}:hash"):
        return [parse_rows(rows)]
    batch = client.pipeline(transaction=False)
    for group in set(client.scan_iter(f"{key}:by:*:rows", count=10_000, _type="list")):
        batch.lrange(group, 0, -1)
    return [parse_rows(rows) for rows in batch.execute()]


def read_rows(client: Any, pipeline: str, view: str) -> list[Row]:
    return [row for group in read_view(client, pipeline, view) for row in group]
