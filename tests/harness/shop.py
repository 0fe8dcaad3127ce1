"""A small pipeline for tests of `tally serve`."""

import json
from typing import Any

import msgpack

from harness.binary import Background, Tally
from harness.published import read_rows
from harness.rows import Row, parse_rows
from harness.services import Redis


class Shop:
    """Until it is declared otherwise, it sums the `n` of one topic."""

    def __init__(self, tally: Tally, redis: Redis, name: str) -> None:
        self.tally, self.client, self.name = tally, redis.client(), name
        self.path = tally.directory / f"{name}.sql"
        self.state = tally.directory / "state"
        self.declare()

    def declare(
        self,
        columns: str = "n INT",
        options: str = "",
        view: str = "SELECT count(*) c, sum(n) s FROM events",
    ) -> None:
        self.path.write_text(
            f"""CREATE TABLE events ({columns}) WITH (topic = '{self.name}'{options});
            CREATE VIEW v AS {view};"""
        )

    def serve(self, *flags: object, state: str = "state", status: int = 0) -> str:
        command = ["serve", self.path, "--state", state, "--exit-at-end", *flags]
        return self.tally(*command, status=status).stderr

    def start(self, *flags: object) -> Background:
        return self.tally.start(
            "serve", self.path, "--state", "state", "--interval", "20ms", *flags
        )

    def rows(self, view: str = "v") -> list[Row]:
        return read_rows(self.client, self.name, view)

    def totals(self) -> list[tuple[int, int]]:
        return [(row["c"], row["s"]) for row in self.rows()]

    def status(self) -> Any:
        return json.loads(str(self.client.hget(f"tally:{{{self.name}}}", "status")))

    def letters(self) -> list[Row]:
        listing = self.tally("dead-letters", self.path, "--format", "json").stdout
        return parse_rows(listing.splitlines())


def events(*numbers: object) -> list[bytes]:
    return [msgpack.packb({"n": number}) for number in numbers]
