"""The input of a fixture: records to put in Kafka, and DuckDB's answers for them.

A checkpoint knows its topics by their offsets and last records. So a source must give the same
records for ever, and they must land in the same places.
"""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from harness.binary import Tally
from harness.oracle import Oracle, values
from harness.pipeline import View
from harness.rows import assert_same_rows, parse_rows
from harness.topics import Topics

PARTITIONS = 2
FIRST_TIMESTAMP = 1_700_000_000_000


class Record(NamedTuple):
    table: str
    key: str | None
    value: str | bytes | None


class Source(ABC):
    stage_count: int  # how many stages a fixture's state has read
    forgotten: Collection[int] = ()

    def __init__(self, pipeline: Path, topics: Topics, oracle: Oracle) -> None:
        self.pipeline, self.name, self.oracle = pipeline, pipeline.stem, oracle
        self._topics, self._producer = topics, topics.producer()
        self.ends: dict[tuple[str, int], int] = {}  # by topic and partition
        self._sent = 0
        for table in oracle.pipeline.tables.values():
            topics.create(table.options["topic"], PARTITIONS, {"retention.ms": "-1"})

    @abstractmethod
    def next_stage(self) -> list[Record]:
        """More records, which the oracle takes in as well."""

    def send_stage(self) -> None:
        for table, key, value in self.next_stage():
            topic = self.oracle.pipeline.tables[table].options["topic"]
            partition = (self._sent if key is None else zlib.crc32(key.encode())) % PARTITIONS
            timestamp = FIRST_TIMESTAMP + self._sent
            self._producer.produce(topic, value, key, partition=partition, timestamp=timestamp)
            self.ends[topic, partition] = self.ends.get((topic, partition), 0) + 1
            self._sent += 1
        assert self._producer.flush(120) == 0

    def delete_records(self) -> None:
        """Leaves only the last record of partition 1, by which tally knows the topic."""
        self._topics.trim({place: end - (place[1] == 1) for place, end in self.ends.items()})

    def check(self, tally: Tally, client: Any) -> None:
        """Checks every board and profile in Redis."""
        self.oracle.check_redis(client, self.name)
        views = [view for view in self.oracle.pipeline.views.values() if "profile" in view.options]
        tags = [tag for view in views for tag in self._expected_tags(view)]
        if not views:
            return
        users = {tag[0] for tag in tags}
        assert users > set(self.forgotten)
        command = ["profile", *users, "--pipeline", self.name, "--format", "json"]
        output = tally(*command, status=1 if self.forgotten else 0).stdout
        actual = [
            [profile["user_id"], *tag.values()]
            for profile in parse_rows(output.splitlines())
            for tag in profile["tags"] or []
        ]
        expected = [tag for tag in tags if tag[0] not in self.forgotten]
        assert_same_rows("profiles", actual, expected, ordered=False)

    def _expected_tags(self, view: View) -> list[list[Any]]:
        user, columns = view.options["profile"], self.oracle.db.table(view.name).columns
        count, weight = (name if name in columns else "NULL" for name in ["count", "weight"])
        if view.options.get("weighting") == "tfidf":
            weight += f""" * count / sum(count) OVER (PARTITION BY {user})
                           * sum(count) OVER () / sum(count) OVER (PARTITION BY tag_id)"""
        query = f"SELECT {user}, tag_id, tag_name, tag_type, {count} AS n, {weight} AS w"
        return values(self.oracle.query(f"{query} FROM {view.name}"))
