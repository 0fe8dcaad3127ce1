"""Random tables, and what happens to them."""

import datetime
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from random import Random
from typing import Any

START = datetime.datetime(2024, 2, 27, 22)
TICKS = 5

# A kind says what a query may do with a value. Every sum of a "double" is exact, so it is the same
# in any order. A "real" is the same in both databases, but its sums are not. A "fuzzy" may differ
# in its last digits, so queries only pass it on, as they do an "opaque".
TYPES = {
    "int": ["TINYINT", "SMALLINT", "INT", "INT", "BIGINT"],
    "decimal": ["DECIMAL(6,2)", "DECIMAL(12,3)", "DECIMAL(24,2)"],
    "double": ["DOUBLE", "DOUBLE", "FLOAT"],
    "text": ["TEXT"],
    "bool": ["BOOLEAN"],
    "date": ["DATE"],
    "timestamp": ["TIMESTAMP", "TIMESTAMPTZ"],
    "time": ["TIME"],
    "json": ["JSON"],
    "list": ["INT[]"],
    "map": ["MAP(TEXT, INT)"],
}
ORDERED_KINDS = ["int", "decimal", "double", "real", "text", "bool", "date", "timestamp", "time"]

LONG = "a text too long for any inline key, "
TEXTS = ["", "a", "b", "ab", "A", "a,b", "b,,a", "7", "华为", "é b", LONG, LONG + "1", LONG * 9]


@dataclass(frozen=True)
class Column:
    sql: str
    kind: str
    is_id: bool = False  # drawn from the ids that tables share, so good to join on


@dataclass
class Table:
    name: str
    columns: list[Column]
    types: list[str]
    size: int
    key: list[str]
    time: str | None = None
    version: str | None = None

    def declare(self, for_tally: bool) -> str:
        parts = [f"{c.sql} {type_}" for c, type_ in zip(self.columns, self.types, strict=True)]
        if not for_tally:
            return f"CREATE TABLE {self.name} ({', '.join(parts)});"
        if self.key:
            parts.append(f"PRIMARY KEY ({', '.join(self.key)})")
        named = {"format": "json", "time": self.time, "version": self.version}
        options = ", ".join(f"{option} = '{value}'" for option, value in named.items() if value)
        return f"CREATE TABLE {self.name} ({', '.join(parts)}) WITH ({options});"


@dataclass(frozen=True)
class Event:
    tick: int
    table: str
    row: dict[str, Any]
    place: tuple[int, int, int]  # the record's timestamp, partition and offset
    is_tombstone: bool = False


def now_at(tick: int) -> datetime.datetime:
    """Events are dated around this time, which crosses midnight and a leap day."""
    return START + datetime.timedelta(hours=13 * tick)


class World:
    """A few tables that share a range of ids. The first has an event time."""

    def __init__(self, random: Random) -> None:
        self.random = random
        size, self.ids = random.choice([(15, 3), (40, 5), (60, 10), (150, 25), (2500, 400)])
        self.null_share = random.choice([0, 0.1, 0.1, 0.3])
        self.odd_share = random.choice([0, 0, 0.08])
        keyed = [random.random() < 0.15, True, random.random() < 0.5, False]
        self.tables = [self._table(f"t{i}", size, keyed[i]) for i in range(random.randint(2, 4))]
        self.tables[0].time = "ts"

    def _table(self, name: str, size: int, is_keyed: bool) -> Table:
        random = self.random
        kinds = ["int", "text", *random.sample(list(TYPES), random.randint(2, 5))]
        columns = [Column("id", "int", True), Column("ref", "int", True)]
        columns += [Column(f"{kind[0]}{i}", kind) for i, kind in enumerate(kinds)]
        types = [random.choice(TYPES[c.kind][2 * c.is_id :]) for c in columns]
        columns += [Column("ts", "timestamp"), Column("rev", "int")]
        table = Table(name, columns, [*types, "TIMESTAMP", "INT"], size, [])
        if is_keyed:
            table.key = random.choice([["id"], ["id"], ["id", "i0"], ["t1", "id"]])
            table.version = "rev" if random.random() < 0.2 else None
        return table

    def _value(self, column: Column, tick: int) -> Any:
        random = self.random
        if column.is_id:
            return random.randrange(self.ids)
        moment = now_at(tick) + datetime.timedelta(minutes=30 * random.randint(-50, 6))
        small = random.randint(-2, 5)
        if column.kind == "double" and random.random() < self.odd_share:
            return random.choice(["NaN", "Infinity", "-Infinity", -0.0])
        return {
            "int": small,
            "decimal": f"{random.choice([small, random.randint(-999, 9999) / 100]):.2f}",
            "double": random.randint(-8, 24) / 4,
            "text": random.choice(TEXTS),
            "bool": small > 1,
            "date": str(moment.date() + datetime.timedelta(days=20 * random.randint(-1, 0))),
            "timestamp": str(moment),
            "time": str(moment.time()),
            "json": {"n": small, "s": random.choice(TEXTS[:4])},
            "list": [random.choice([1, 2, 3, None]) for _ in range(small % 4)],
            "map": dict.fromkeys("ab"[: small % 3], small),
        }[column.kind]

    def _event(self, table: Table, tick: int, offset: int) -> Event:
        random = self.random
        required = [*table.key, table.version]
        row = {
            column.sql: self._value(column, tick)
            if column.sql in required or random.random() >= self.null_share
            else None
            for column in table.columns
        }
        for name in table.key:
            if row[name] == "":
                row[name] = "no text"  # a tombstone's key cannot be empty
        # Timestamps overlap between ticks, so some records arrive after those that replace them.
        place = (tick + random.randint(0, 2), random.randint(0, 1), offset)
        delete_share = 0.7 if tick == TICKS - 2 else 0.15
        if table.key and random.random() < delete_share:
            return Event(tick, table.name, {name: row[name] for name in table.key}, place, True)
        return Event(tick, table.name, row, place)

    def history(self) -> list[Event]:
        """In each tick some tables are idle."""
        random = self.random
        events = []
        for table in self.tables:
            first = int(random.random() < 0.25)
            busy = [tick for tick in range(first, TICKS) if random.random() < 0.8] or [1]
            offsets = random.sample(range(table.size), table.size)
            events += [self._event(table, random.choice(busy), offset) for offset in offsets]
        random.shuffle(events)
        return events


def _compacted(history: list[Event], version: str | None = None) -> list[Event]:
    """The winner of each partition."""
    in_order = sorted(history, key=lambda event: (event.row.get(version, 0), event.place[2]))
    return list({event.place[1]: event for event in in_order}.values())


def _latest(history: list[Event], version: str | None = None) -> Event | None:
    winners = _compacted(history, version)
    return max(winners, key=lambda event: (event.row.get(version, 0), event.place), default=None)


def _is_after(a: Event, b: Event) -> bool:
    return a.place[2] > b.place[2] if a.place[1] == b.place[1] else a.place > b.place


def live_rows(table: Table, events: Iterable[Event]) -> list[dict[str, Any]]:
    own = [event for event in events if event.table == table.name]
    if not table.key:
        return [event.row for event in own]
    histories = defaultdict(list)
    for event in own:
        histories[tuple(event.row[name] for name in table.key)].append(event)
    rows = []
    for history in histories.values():
        if table.version:
            best = _latest([event for event in history if not event.is_tombstone], table.version)
            tombstones = _compacted([event for event in history if event.is_tombstone])
            is_live = best and not any(_is_after(event, best) for event in tombstones)
        else:
            best = _latest(history)
            is_live = not best.is_tombstone
        if is_live:
            rows.append(best.row)
    return rows


def _tick(tables: list[Table], due: list[Event], now: datetime.datetime) -> list[str]:
    indexes = {table.name: index for index, table in enumerate(tables)}
    lines = []
    for count, event in enumerate(due):
        command, body = "put", json.dumps(event.row, ensure_ascii=False)
        if event.is_tombstone:
            key = list(event.row.values())
            command, body = "delete", json.dumps(key if len(key) > 1 else key[0])
        place = " ".join(map(str, event.place))
        lines.append(f"{command} {indexes[event.table]} {place} {body}")
        if count in (0, 2, 7, 20, 60):
            lines.append("push")
    since_1970 = now - datetime.datetime(1970, 1, 1)
    return [*lines, f"tick {since_1970 // datetime.timedelta(microseconds=1)}"]


def script_in_turns(tables: list[Table], events: list[Event], order: list[Table]) -> str:
    """The input of driver.c, a table at a time."""
    lines = []
    for table in order:
        due = [event for event in events if event.table == table.name]
        lines += ["end"] * (table is order[-1]) + _tick(tables, due, now_at(TICKS - 1))
    return "\n".join(lines) + "\n"


def script(tables: list[Table], events: list[Event]) -> str:
    """The input of driver.c."""
    lines = []
    for tick in range(TICKS):
        lines += _tick(tables, [event for event in events if event.tick == tick], now_at(tick))
    return "\n".join(lines) + "\n"
