"""Records for operators.sql. Only random() is used: Python promises to keep its sequence."""

import json
import random
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

from checkpoints.source import Record, Source
from harness.oracle import Oracle
from harness.rows import Row
from harness.topics import Topics

STEPS_PER_STAGE, SALES_PER_STEP, USERS, ITEMS = 4, 200, 60, 20
CITIES = ["Oslo", "北京", "Llanfairpwllgwyngyllgogerychwyrndrobwll", None]
SUMMER_OFFSET = timedelta(hours=-4)

T = TypeVar("T")


class Operators(Source):
    """A step is three hours of a summer in New York. A stage is shorter than the windows, so
    rows of the fixture's state leave them in both of the stages that follow."""

    stage_count = 3
    forgotten = (3,)

    def __init__(self, pipeline: Path, topics: Topics, scratch: Path) -> None:
        super().__init__(pipeline, topics, Oracle(pipeline, {}))
        self._scratch = scratch / "rows.json"
        self._random = random.Random(1)
        self._now = datetime(2024, 7, 1)
        self._sales: list[Record] = []
        self._winners: dict[tuple[str, str | None], Any] = {}  # each key's greatest version
        self._deleted: dict[tuple[str, str | None], Any] = {}  # what a tombstone found there
        self._pending: dict[str, list[Row]] = {name: [] for name in self.oracle.pipeline.tables}

    def next_stage(self) -> list[Record]:
        records: list[Record] = []
        for _ in range(STEPS_PER_STAGE):
            self._now += timedelta(hours=3)
            records += [*self._users(), *self._items(), *self._stock(), *self._new_sales()]
        for table, rows in self._pending.items():
            self._scratch.write_text(json.dumps(rows, default=str))
            columns = self.oracle.pipeline.tables[table].columns
            file = f"read_json('{self._scratch}', columns = {columns})"
            self.oracle.db.execute(f'INSERT INTO "{table} input" FROM {file}')
            rows.clear()
        return records

    def _below(self, bound: int) -> int:
        return int(self._random.random() * bound)

    def _pick(self, choices: Sequence[T]) -> T:
        return choices[self._below(len(choices))]

    def _lately(self) -> datetime:
        return self._now - timedelta(minutes=self._below(6 * 60))

    def _item(self) -> str:
        number = self._below(1 + self._below(ITEMS))
        return f"item {number}" + " with a name too long to be inline" * (number % 2)

    def _spell(self, time: datetime) -> str:
        """As the local clock read, or as an instant."""
        utc = time - SUMMER_OFFSET
        return self._pick([str(time), f"{time.isoformat()}-04:00", f"{utc.isoformat()}Z"])

    def _new_sales(self) -> list[Record]:
        """With copies, some of them of the step before."""
        for _ in range(SALES_PER_STEP):
            row = self._sale()
            self._pending["sales"].append(row)
            self._sales.append(Record("sales", None, json.dumps(row, default=self._spell)))
        recent = self._sales[-2 * SALES_PER_STEP :]
        return recent[-SALES_PER_STEP:] + [self._pick(recent) for _ in range(SALES_PER_STEP // 10)]

    def _sale(self) -> Row:
        due = datetime(self._pick([2021, 2250]), self._pick([1, 3, 7, 11]), 1 + self._below(28), 12)
        return {
            "id": len(self._sales),
            "user_id": self._below(1 + self._below(USERS)),
            "item": self._item(),
            "labels": [f"label {self._below(9)}" for _ in range(self._below(3))],
            "price": f"{self._below(100)}.{self._below(100):02}",
            "quantity": 1 + self._below(9),
            "coupon": f"coupon {self._below(5)}",
            "volume": f"{self._below(1000)}{'0' * 21}.25",
            "score": self._below(10**6) / 1000 if self._below(20) else None,
            "card": f"4000 {self._below(8)}",
            "details": {
                "code": self._pick(["7", "11", "none", None]),
                "box": {"sides": [1, self._below(9)], "colour": self._pick(["red", "grün"])},
            },
            "stamp": self._lately().strftime("%d/%m/%Y %H.%M"),
            "due": str(due),
            "ts": self._lately(),
        }

    def _users(self) -> Iterator[Record]:
        for _ in range(USERS // 4):
            user = self._below(USERS)
            row = {
                "user_id": user,
                "city": self._pick(CITIES),
                "age": self._below(70),
                "email": f"user{user}@example.org",
                "balance": self._below(10**5) / 100,
            }
            yield self._change("users", str(user), row)

    def _items(self) -> Iterator[Record]:
        for _ in range(ITEMS // 3):
            item = self._item()
            row = {
                "item": item,
                "kind": self._pick(["food", "tool", "toy"]),
                "cost": f"{self._below(60)}.50",
                "updated": self._now - timedelta(minutes=self._below(18 * 60)),
            }
            yield self._change("items", item, row)

    def _stock(self) -> Iterator[Record]:
        for _ in range(ITEMS):
            shop, item = self._below(3), self._item()
            revision = len(self._sales) // SALES_PER_STEP + self._below(8)
            row = {"shop": shop, "item": item, "units": self._below(50), "revision": revision}
            yield self._change("stock", json.dumps([shop, item]), row)

    def _change(self, name: str, key: str, row: Row) -> Record:
        """The row, or now and then a tombstone for its key."""
        table, place = self.oracle.pipeline.tables[name], (name, key)
        if place in self._winners and self._below(5) == 0:
            identity = {column: row[column] for column in table.key}
            self.oracle.delete(name, **identity)
            pending = self._pending[name]
            pending[:] = [other for other in pending if not identity.items() <= other.items()]
            self._deleted[place] = self._winners[place]
            return Record(name, key, None)
        version: Any = row.get(table.options.get("version", ""), 0)
        self._winners[place] = max(version, self._winners.get(place, version))
        if version >= self._deleted.get(place, version):
            self._pending[name].append(row)
        return Record(name, key, json.dumps(row, default=self._spell))
