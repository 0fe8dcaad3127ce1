"""A pipeline that publishes to Redis while a test writes rows to its standard input."""

from collections.abc import Iterable
from typing import Any

from harness.binary import Tally
from harness.published import read_rows

SCORES = """
CREATE TABLE scores (id INT PRIMARY KEY, team TEXT, points INT, step INT)
WITH (header = false, delimiter = ',');
CREATE VIEW last_step AS SELECT max(step) AS step FROM scores;
CREATE VIEW playing WITH (publish = false) AS SELECT id, team, points FROM scores WHERE points > 0;
"""


class Feed:
    """`views` read `playing`: the latest (id, team, points) of each id that has points."""

    def __init__(
        self, tally: Tally, client: Any, name: str, views: str, interval: str = "5ms"
    ) -> None:
        self.client, self.name, self.step = client, name, 0
        self.path = tally.write(f"{name}.sql", SCORES + views)
        flags = ["--redis", tally.env["TALLY_REDIS"], "--interval", interval, "--view", "last_step"]
        self.run = tally.start("run", self.path, "scores=-", *flags)

    def key(self, rest: str = "") -> str:
        return f"tally:{{{self.name}}}{rest}"

    def write(self, rows: Iterable[tuple[int, str | None, int]]) -> None:
        self.step += 1
        lines = [f"{id_},{team or ''},{points},0\n" for id_, team, points in rows]
        assert self.run.process.stdin
        self.run.process.stdin.write("".join([*lines, f"-1,,0,{self.step}\n"]).encode())
        self.run.process.stdin.flush()

    def settle(self) -> None:
        """Waits until Redis shows all that was written."""
        expected = [{"step": self.step}]
        self.run.wait_until(lambda: read_rows(self.client, self.name, "last_step") == expected)

    def send(self, *rows: tuple[int, str | None, int]) -> None:
        self.write(rows)
        self.settle()
