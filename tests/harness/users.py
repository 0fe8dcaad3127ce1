"""A keyed table of users, and Kafka's real compaction of its topic."""

import json
from collections.abc import Callable
from typing import Any

from harness.binary import wait_until
from harness.shop import Shop
from harness.topics import Topics

COMPACTED = {"cleanup.policy": "compact"}
EAGER = {"segment.ms": "1", "min.cleanable.dirty.ratio": "0.0", "delete.retention.ms": "0"}


class Users:
    """Its view has each user's plan. User 0 only fills the topic, and is left out."""

    def __init__(self, shop: Shop, topics: Topics) -> None:
        self.shop, self.topics, self.topic = shop, topics, shop.name
        self.declare()

    def declare(self, options: str = "", condition: str = "true", key_type: str = "INT") -> None:
        self.shop.declare(
            f"id {key_type} PRIMARY KEY, plan TEXT, rev INT",
            f", format = 'json'{options}",
            f"SELECT id, plan FROM events WHERE plan IS NOT NULL AND {condition}",
        )

    def put(self, user: object, plan: str | None, rev: object = None, **fields: Any) -> None:
        row = json.dumps({"id": user, "plan": plan, "rev": rev}).encode()
        self.topics.send(self.topic, [row], **{"key": str(user), "partition": 0} | fields)

    def delete(self, user: object, **fields: Any) -> None:
        self.topics.send(self.topic, [None], **{"key": str(user), "partition": 0} | fields)

    def compact(self, is_done: Callable[[list[Any]], bool] | None = None) -> None:
        """Until the topic's records pass, or else until it has no tombstone."""

        def roll_and_look() -> bool:
            for partition in range(self.topics.partitions(self.topic)):
                self.put(0, None, partition=partition)
            records = self.topics.read(self.topic)
            return is_done(records) if is_done else all(record.value() for record in records)

        self.topics.configure(self.topic, COMPACTED | EAGER)
        wait_until(roll_and_look)

    def plans(self) -> dict[Any, str]:
        return {row["id"]: row["plan"] for row in self.shop.rows()}

    def serve(self, *flags: object, state: str = "state") -> dict[Any, str]:
        self.shop.serve(*flags, state=state)
        return self.plans()
