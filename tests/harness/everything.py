"""Records for tests/checkpoints/everything.sql, and DuckDB's answers for them.

The checkpoint fixtures were made from these records, so they must never change. That is why only
random() is used: Python promises that its sequence stays the same.
"""

import json
import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from harness import ROOT
from harness.binary import Tally
from harness.oracle import Oracle
from harness.rows import Row

EVERYTHING = ROOT / "tests/checkpoints/everything.sql"
USERS = 60
CITIES = ["Oslo", "北京", "Llanfairpwllgwyngyllgogerychwyrndrobwll", None]

Record = tuple[str, str | None, str | None]  # a table, a key and a value


class Everything:
    """Each step moves event time on by three hours."""

    def __init__(self, path: Path, scratch: Path) -> None:
        self.oracle = Oracle(path, {})
        self._scratch = scratch / "step.json"
        self._random = random.Random(1)
        self._sales: list[Row] = []
        self._now = datetime(2024, 1, 1)

    def step(self, count: int) -> list[Record]:
        """New sales, repeats of recent ones, and users who change or leave."""
        self._now += timedelta(hours=3)
        for _ in range(count):
            self._sales.append(self._sale())
        self._scratch.write_text(json.dumps(self._sales[-count:]))
        columns = self.oracle.pipeline.tables["sales"].columns
        self.oracle.db.execute(
            f"""INSERT INTO "sales input" FROM read_json('{self._scratch}', columns = {columns})"""
        )
        recent = self._sales[-2 * count :]
        repeats = [recent[self._below(len(recent))] for _ in range(count // 10)]
        sales = [("sales", None, json.dumps(row)) for row in self._sales[-count:] + repeats]
        return [*self._users(), *sales]

    def check(self, tally: Tally, client: Any, name: str) -> None:
        """Checks the boards and profiles in Redis."""
        self.oracle.check_redis(client, name)
        expected = self.oracle.db.sql("SELECT user_id, tag_id, count FROM item_tags").fetchall()
        users = {user for user, _, _ in expected}
        lines = tally("profile", *users, "--pipeline", name, "--format", "json").stdout.splitlines()
        actual = [
            (profile["user_id"], tag["tag_id"], tag["count"])
            for profile in map(json.loads, lines)
            for tag in profile["tags"]
        ]
        assert sorted(actual) == sorted(expected)

    def _below(self, bound: int) -> int:
        return int(self._random.random() * bound)

    def _sale(self) -> Row:
        item = self._below(1 + self._below(20))
        return {
            "id": len(self._sales),
            "user_id": self._below(1 + self._below(USERS)),
            "item": f"item {item}" + " with a name too long to be inline" * (item % 2),
            "labels": [f"label {self._below(9)}" for _ in range(self._below(3))],
            "price": f"{self._below(100)}.{self._below(100):02}",
            "volume": f"{self._below(10**6)}{'0' * 18}.25",
            "score": self._below(10**6) / 1000 if self._below(20) else None,
            "ts": str(self._now - timedelta(minutes=self._below(6 * 60))),
        }

    def _users(self) -> Iterator[Record]:
        for _ in range(USERS // 4):
            user = self._below(USERS)
            if self._below(5) == 0:
                self.oracle.delete("users", user_id=user)
                yield "users", str(user), None
            else:
                row = {"user_id": user, "city": CITIES[self._below(4)], "age": self._below(70)}
                self.oracle.insert("users", [row])
                yield "users", str(user), json.dumps(row)
