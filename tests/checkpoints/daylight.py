"""Records for daylight.sql, on both sides of each change of New York's clock."""

import json
import random
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from checkpoints.source import Record, Source
from harness.oracle import Oracle
from harness.rows import Row
from harness.topics import Topics

ZONE = ZoneInfo("America/New_York")
EVENTS_PER_STAGE, USERS, ORDERS = 80, 30, 20
DEDUPE_HORIZON = timedelta(hours=2)

# Stream time after each stage. The clock goes back at 06:00, and forward at 07:00.
STAGES = [
    datetime.fromisoformat(f"{time}+00:00")
    for time in [
        "2024-11-03 05:50",
        "2024-11-03 06:10",
        "2024-11-03 06:40",
        "2024-11-03 07:05",
        "2025-03-09 06:55",
        "2025-03-09 07:05",
    ]
]


def oracle_of(pipeline: Path, scratch: Path) -> Oracle:
    """With a TIMESTAMPTZ for each TIMESTAMP column."""
    twin = scratch / "twin.sql"
    twin.write_text(re.sub(r" TIMESTAMP\b", " TIMESTAMPTZ", pipeline.read_text()))
    return Oracle(twin, {})


class Stages:
    """Only random() is used: Python promises to keep its sequence."""

    def __init__(self, oracle: Oracle) -> None:
        self._oracle, self._random, self._stage = oracle, random.Random(1), 0
        self._recent: list[Row] = []  # events that are sent again with each stage

    def next(self) -> dict[str, list[Row]]:
        """Each table's next rows, which the oracle takes in as well."""
        now, first_id = STAGES[self._stage], self._stage * EVENTS_PER_STAGE
        self._stage += 1
        times = [self._lately(now) for _ in range(EVENTS_PER_STAGE - 1)] + [now]
        tables: dict[str, list[Row]] = {
            "events": [
                {"id": id_, "user_id": self._below(USERS), "ts": time}
                for id_, time in enumerate(times, first_id)
            ],
            "orders": [
                {"id": self._below(ORDERS), "user_id": self._below(9), "upd": self._lately(now)}
                for _ in range(2 * ORDERS)
            ],
        }
        for table, rows in tables.items():
            self._oracle.insert(table, [self._spelt(row, as_number=False) for row in rows])
        self._recent = [row for row in self._recent if now - row["ts"] < DEDUPE_HORIZON]
        self._recent += tables["events"][::8]
        tables["events"] += self._recent
        return {table: [self._spelt(row) for row in rows] for table, rows in tables.items()}

    def _below(self, bound: int) -> int:
        return int(self._random.random() * bound)

    def _lately(self, now: datetime) -> datetime:
        return now - timedelta(seconds=30 * self._below(180))

    def _spelt(self, row: Row, as_number: bool = True) -> Row:
        def spell(time: datetime) -> str | int:
            spellings: list[str | int] = [
                time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
                time.astimezone(ZONE).isoformat(),
                int(time.timestamp()),
                int(time.timestamp()) * 1000,
            ]
            return spellings[self._below(4 if as_number else 2)]

        return {name: spell(v) if isinstance(v, datetime) else v for name, v in row.items()}


class Daylight(Source):
    """A fixture's state ends in the first pass through the repeated hour."""

    stage_count = 1

    def __init__(self, pipeline: Path, topics: Topics, scratch: Path) -> None:
        super().__init__(pipeline, topics, oracle_of(pipeline, scratch))
        self._stages = Stages(self.oracle)

    def next_stage(self) -> list[Record]:
        return [
            Record(table, str(row["id"]) if table == "orders" else None, json.dumps(row))
            for table, rows in self._stages.next().items()
            for row in rows
        ]
