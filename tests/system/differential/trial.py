"""One random pipeline and history: running it, and cutting a failure down to a small case."""

import datetime
import json
import math
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import cycle
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import duckdb

from differential.data import TICKS, Event, Table, World, live_rows, now_at, script, script_in_turns
from differential.expressions import render
from differential.queries import Queries
from harness.binary import BINARY, PATIENCE_SECONDS, environment
from harness.oracle import connect, json_value

DRIVER = BINARY.parent / "tests/differential"
VIEWS = 25
WORKERS = [1, 2, 5]
TICK = re.compile(r"^tick .*\n", re.MULTILINE)

# Only the expression that is meant to fail may make a row bad.
BAD_ROW = re.compile(r"^(\w+) (\d+) view .*'poison'", re.MULTILINE)

# With these, DuckDB 2.0.1 gives some answers that it does not give without them.
UNSOUND_OPTIMIZERS = ["common_subplan"]
# And this one fails an assertion on a few queries.
CRASHING_OPTIMIZERS = ["unused_columns"]

# A tick, a view, and its rows then; or None where a number outgrew its type.
Expected = tuple[int, str, list[list[Any]] | None]


class Mismatch(Exception):
    def __init__(self, message: str, view: str | None = None) -> None:
        super().__init__(message)
        self.view = view


class Run(NamedTuple):
    ticks: list[dict[str, bytes]]  # each view's line after each tick
    bad_rows: frozenset[tuple[str, int]]  # by table and offset


@dataclass(frozen=True)
class Trial:
    tables: list[Table]
    views: dict[str, str]
    events: list[Event]
    zone: str = "UTC"

    @staticmethod
    def generate(seed: int) -> Trial:
        world = World(Random(seed))
        queries = Queries(world)
        views = {f"v{i}": queries.view(f"v{i}") for i in range(VIEWS)}
        return Trial(world.tables, views, world.history())

    def sql(self, for_tally: bool) -> str:
        views = [f"CREATE VIEW {name} AS {query};" for name, query in self.views.items()]
        tables = [table.declare(for_tally) for table in self.tables]
        settings = [f"SET timezone = '{self.zone}';"] * (self.zone != "UTC")
        return render("\n".join(settings + tables + views) + "\n", for_tally)

    def check(self) -> Counter[str]:
        """Raises Mismatch, or counts what was compared."""
        plain = script(self.tables, self.events)
        runs = {f"{workers} workers": self._run_tally(workers, plain) for workers in WORKERS}
        sizes = cycle(WORKERS)
        restarting = TICK.sub(lambda tick: f"{tick[0]}restart {next(sizes)}\n", plain)
        runs["restarting after each tick"] = self._run_tally(5, restarting)
        at_once = self._run_tally(1, TICK.sub("", plain, count=TICKS - 1))
        order = Random(len(self.events)).sample(self.tables, len(self.tables))
        turns = [order.index(table) + 1 for table in self.tables]
        in_turns = self._run_tally(2, script_in_turns(self.tables, self.events, order), *turns)

        bad_rows = {run.bad_rows for run in [*runs.values(), at_once, in_turns]}
        if len(bad_rows) > 1:
            raise Mismatch(f"the runs disagree on which rows are bad: {bad_rows}")
        good = [e for e in self.events if (e.table, e.place[2]) not in at_once.bad_rows]
        expectations = replace(self, events=good).run_duckdb({t: now_at(t) for t in range(TICKS)})

        counts = Counter({"queries": len(self.views), "bad rows": len(at_once.bad_rows)})
        for tick, view, expected in expectations:
            answers = {name: run.ticks[tick][view] for name, run in runs.items()}
            if tick == TICKS - 1:
                answers["all in one tick"] = at_once.ticks[0][view]
                answers[f"tables in turns {turns}"] = in_turns.ticks[-1][view]
            counts += self._compare(view, tick, answers, expected)
        return counts

    def _compare(
        self, view: str, tick: int, answers: dict[str, bytes], expected: list[list[Any]] | None
    ) -> Counter[str]:
        if expected is None:
            return Counter(["answers that overflow in DuckDB"])
        run_of = {line: run for run, line in reversed(answers.items())}
        parsed = {run: json.loads(line, parse_float=Decimal) for line, run in run_of.items()}

        failures = [answer[0] for answer in parsed.values()]
        if any(failures):
            is_poisoned = "poison" in self.only([view]).sql(for_tally=True)
            if not is_poisoned or min(failures) <= 0:
                raise Mismatch(f"{view} at tick {tick}: failed rows {failures}", view)
            return Counter(["withdrawn answers"])

        for run, (_, *actual) in parsed.items():
            if problem := difference(actual, expected):
                raise Mismatch(f"{view} at tick {tick}, {run}: {problem}", view)
        return Counter({"answers": 1, "empty answers": not expected, "rows": len(expected)})

    def _run_tally(self, workers: int, commands: str, *turns: int) -> Run:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "trial.sql")
            path.write_text(self.sql(for_tally=True), encoding="utf-8")
            result = subprocess.run(
                [DRIVER, path, str(workers), *map(str, turns)],
                input=commands.encode(),
                capture_output=True,
                env=environment(),
                timeout=PATIENCE_SECONDS,
            )
        log = result.stderr.decode(errors="replace")
        bad_rows = BAD_ROW.findall(log)
        if result.returncode != 0 or len(bad_rows) != len(log.splitlines()):
            raise Mismatch(f"exit {result.returncode} with {workers} workers: {log}")
        lines = result.stdout.splitlines()
        starts = range(0, len(lines), len(self.views) or 1)
        ticks = [dict(zip(self.views, lines[start:], strict=False)) for start in starts]
        return Run(ticks, frozenset((table, int(offset)) for table, offset in bad_rows))

    def run_duckdb(self, clocks: dict[int, datetime.datetime]) -> list[Expected]:
        try:
            return list(self._ask_duckdb(clocks, UNSOUND_OPTIMIZERS))
        except duckdb.InternalException:
            return list(self._ask_duckdb(clocks, UNSOUND_OPTIMIZERS + CRASHING_OPTIMIZERS))

    def _ask_duckdb(
        self, clocks: dict[int, datetime.datetime], disabled: list[str]
    ) -> Iterator[Expected]:
        with connect() as db:
            db.execute("SET threads = 1")
            db.execute("SET timezone = 'UTC'")
            db.execute(f"SET disabled_optimizers = '{','.join(disabled)}'")
            db.execute("CREATE TABLE clocks (stream_time TIMESTAMP, now TIMESTAMP)")
            db.execute(self.sql(for_tally=False))
            for tick, now in clocks.items():
                self._load(db, tick, now)
                for view in self.views:
                    try:
                        rows = [list(row) for row in db.execute(f"FROM {view}").fetchall()]
                    except duckdb.OutOfRangeException, duckdb.ConversionException:
                        yield tick, view, None
                    else:
                        yield tick, view, rows

    def _load(self, db: duckdb.DuckDBPyConnection, tick: int, now: datetime.datetime) -> None:
        events = [event for event in self.events if event.tick <= tick]
        for table in self.tables:
            # DuckDB's JSON reader would take a time with no offset for UTC.
            types = [type_.replace("TIMESTAMPTZ", "TIMESTAMP") for type_ in table.types]
            shape = {c.sql: type_ for c, type_ in zip(table.columns, types, strict=True)}
            db.execute(f"DELETE FROM {table.name}")
            db.execute(
                f"INSERT INTO {table.name} SELECT unnest(from_json_strict(?, ?), max_depth := 2)",
                [json.dumps(live_rows(table, events)), json.dumps([shape])],
            )
        timed = self.tables[0]
        times = [event.row.get(timed.time) for event in events if event.table == timed.name]
        newest = max(filter(None, times), default=None)
        db.execute("DELETE FROM clocks")
        db.execute("INSERT INTO clocks VALUES (?, timezone('UTC', ?::TIMESTAMP))", [newest, now])

    def only(self, views: list[str]) -> Trial:
        """With just these views and those that they read."""
        wanted = set(views)
        for name in reversed(self.views):
            if name in wanted:
                wanted.update(re.findall(r"\bv\d+\b", self.views[name]))
        return replace(self, views={k: query for k, query in self.views.items() if k in wanted})

    def mismatch(self) -> Mismatch | None:
        try:
            self.check()
        except Mismatch as mismatch:
            return mismatch
        return None

    def explain(self, mismatch: Mismatch) -> str:
        """The failure, with as few views and events as still show it."""
        trial = self
        if mismatch.view and self.only([mismatch.view]).mismatch():
            trial = self.only([mismatch.view])
        else:
            trial = self.only(shrink(list(self.views), lambda views: self.only(views).mismatch()))
        events = shrink(trial.events, lambda events: replace(trial, events=events).mismatch())
        trial = replace(trial, events=events)
        parts = [trial.sql(for_tally=True), script(trial.tables, events), trial.mismatch()]
        return "\n".join(map(str, parts))


def shrink[T](items: list[T], fails: Callable[[list[T]], object], attempts: int = 60) -> list[T]:
    size = len(items)
    while size > 0:
        start = 0
        while start < len(items) and attempts > 0:
            attempts -= 1
            fewer = items[:start] + items[start + size :]
            if fails(fewer):
                items = fewer
            else:
                start += size
        size = min(size, len(items)) // 2
    return items


def comparable(value: Any, like: Any) -> Any:
    """Either database's value in one form. `like` is one of DuckDB's from the same column."""
    if isinstance(like, float) and value is not None:
        return "NaN" if math.isnan(value) else float(value)
    if isinstance(value, list):
        return tuple(comparable(item, None) for item in value)
    if isinstance(value, dict):
        return tuple((str(key), comparable(item, None)) for key, item in value.items())
    if isinstance(value, float | Decimal) and like is None:
        return float(value) if math.isfinite(value) else None
    return json_value(value)


def difference(actual: list[list[Any]], expected: list[list[Any]]) -> str | None:
    """Compares two multisets of rows. Doubles may differ in their last digits."""
    columns = list(zip(*expected, strict=True))
    likes = [next((value for value in column if value is not None), None) for column in columns]
    if not expected:
        return f"unexpected rows {actual[:5]}" if actual else None

    def counted(rows: list[list[Any]]) -> Counter[tuple[Any, ...]]:
        return Counter(
            tuple(comparable(*pair) for pair in zip(row, likes, strict=True)) for row in rows
        )

    ours, theirs = counted(actual), counted(expected)
    extra, missing = list((ours - theirs).elements()), list((theirs - ours).elements())
    unmatched = []
    for row in extra:
        twin = next(
            (i for i, other in enumerate(missing) if all(map(close, row, other, strict=True))), None
        )
        if twin is None:
            unmatched.append(row)
        else:
            del missing[twin]
    if unmatched or missing:
        return f"only tally has {unmatched[:5]}; only DuckDB has {missing[:5]}"
    return None


def close(a: Any, b: Any) -> bool:
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-9)
    return bool(a == b)
