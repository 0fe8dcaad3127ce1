"""A pipeline's views as DuckDB computes them.

What DuckDB lacks is spelled out in its own SQL: the latest row per key, masks, stream_time() and
decayed_sum(). Sketches are replaced by exact answers, and words() looks up what ICU said.
"""

import datetime
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb

from harness import icu
from harness.binary import MASK_KEY
from harness.pipeline import Pipeline, Table, View
from harness.published import read_view
from harness.rows import Row, assert_same_rows, parse_json

_EXTENSIONS = """
CREATE TABLE segmented (sentence TEXT, pieces TEXT[]);
CREATE MACRO words(t) AS (SELECT pieces FROM segmented WHERE sentence = t);
CREATE MACRO str_to_map(t, comma, colon) AS map_from_entries(
    [(split_part(p, colon, 1), split_part(p, colon, 2)) FOR p IN split(t, comma)]
);
CREATE MACRO decayed_sum_at
    (clock, v, ts, k DOUBLE) AS sum(v * exp(-k * (epoch_us(clock) - epoch_us(ts)) / 86400e6)),
    (clock, v, ts, half INTERVAL) AS sum(v * pow(0.5, (epoch(clock) - epoch(ts)) / epoch(half)));
"""


def hmac_pads() -> tuple[str, str]:
    """The inner and outer key blocks of RFC 2104, in hexadecimal."""
    key = MASK_KEY.encode().ljust(64, b"\0")
    return bytes(byte ^ 0x36 for byte in key).hex(), bytes(byte ^ 0x5C for byte in key).hex()


def connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False}).execute(_EXTENSIONS)


def read_csv(table: Table, path: Path) -> str:
    """A DuckDB query for the stored columns of `table` in a file."""
    options = table.options
    header = options.get("header") != "false"
    delimiter = options.get("delimiter", ",")
    quote = options.get("quote", '"')
    names = list(table.columns)
    if header:
        with path.open(encoding="utf-8-sig") as file:
            names = [name.strip('"') for name in file.readline().rstrip("\r\n").split(delimiter)]
    types = {name: table.columns.get(name, "TEXT") for name in names}
    columns = {name: f'"{name}"' for name in table.columns}
    for name in columns:
        if types[name].upper() == "TIME":  # DuckDB's cast knows no AM or PM
            types[name] = "TEXT"
            twelve_hour = f"""try_strptime("{name}", '%I:%M %p')::TIME"""
            columns[name] = f'coalesce({twelve_hour}, "{name}"::TIME) AS "{name}"'
    return (
        f"SELECT {', '.join(columns.values())} FROM read_csv('{path}', auto_detect = false, "
        f"columns = {types}, header = {header}, delim = '{delimiter}', quote = '{quote}', "
        f"escape = '{quote}', nullstr = {sorted({'', options.get('null', '')})}, "
        "allow_quoted_nulls = false)".replace("\\\\", "\\")
    )


def all_columns(table: Table) -> str:
    """The select list that masks stored columns and adds the generated ones."""
    inner, outer = hmac_pads()
    computed = table.generated | {
        name: f"sha256(unhex('{outer}') || unhex(sha256(unhex('{inner}') || encode(\"{name}\"))))"
        for name in table.masked
    }
    return ", ".join(f'{computed.get(name, _list([name]))} AS "{name}"' for name in table.order)


class Oracle:
    def __init__(self, path: Path, files: Mapping[str, Path] | None = None) -> None:
        """Loads `files`, by default those that the tables name."""
        self.pipeline = Pipeline(path)
        self.db = connect()
        for setting in self.pipeline.settings:
            self.db.execute(setting)
        for table in self.pipeline.tables.values():
            self._create_table(table)
        for view in self.pipeline.views.values():
            query = spell_out_clock(self.pipeline, without_sketches(view.query))
            self.db.execute(f'CREATE VIEW "{view.name}" {view.aliases} AS {query}')
        for name, file in (self.pipeline.files() if files is None else files).items():
            self.load(name, file)

    def load(self, table: str, path: Path) -> None:
        rows = read_csv(self.pipeline.tables[table], path)
        self.db.execute(f'INSERT INTO "{table} input" {rows}')

    def insert(self, table: str, rows: Iterable[Row]) -> None:
        for row in rows:
            marks = ", ".join("?" * len(row))
            statement = f'INSERT INTO "{table} input" ({_list(row)}) VALUES ({marks})'
            self.db.execute(statement, list(row.values()))

    def delete(self, table: str, **key: Any) -> None:
        condition = " AND ".join(f'"{name}" = ?' for name in key)
        self.db.execute(f'DELETE FROM "{table} input" WHERE {condition}', list(key.values()))

    def segment(self, table: str, column: str) -> None:
        """Lets words() answer for the texts now in a column."""
        texts = self.db.sql(f'SELECT DISTINCT "{column}" FROM "{table}"').fetchall()
        words = icu.segment(text for (text,) in texts if text is not None)
        self.db.execute(
            "INSERT INTO segmented"
            " SELECT unnest(map_entries(?::JSON::MAP(TEXT, TEXT[])), max_depth := 2)",
            [json.dumps(words)],
        )

    def query(self, sql: str) -> list[Row]:
        return fetch(self.db, sql)

    def rows(self, view: str) -> list[Row]:
        return self.query(f'FROM "{view}"')

    def check(self, view: str, actual: list[Row]) -> None:
        check_view(self.pipeline.views[view], [actual], self.rows(view))

    def check_views(self, views: Mapping[str, list[Row]]) -> None:
        """Checks every board in the output of `tally run`."""
        for view in self.pipeline.boards:
            self.check(view.name, views[view.name])

    def check_redis(self, client: Any, pipeline: str) -> None:
        """Checks every board that is published under the name `pipeline`."""
        for view in self.pipeline.boards:
            check_view(view, read_view(client, pipeline, view.name), self.rows(view.name))

    def _create_table(self, table: Table) -> None:
        columns = ", ".join(f'"{name}" {type_}' for name, type_ in table.columns.items())
        self.db.execute(f'CREATE TABLE "{table.name} input" ({columns})')
        query = f'SELECT {all_columns(table)} FROM "{table.name} input"'
        if table.key:
            version = f'"{table.options["version"]}" DESC, ' if "version" in table.options else ""
            newest_first = f"PARTITION BY {_list(table.key)} ORDER BY {version}rowid DESC"
            query += f" QUALIFY row_number() OVER ({newest_first}) = 1"
        self.db.execute(f'CREATE VIEW "{table.name}" AS {query}')


def fetch(db: duckdb.DuckDBPyConnection, sql: str) -> list[Row]:
    """Rows as tally's JSON would hold them."""
    result = db.sql(sql)
    names, types = result.columns, [str(type_) for type_ in result.types]
    return [
        dict(zip(names, map(json_value, row, types, strict=True), strict=True))
        for row in result.fetchall()
    ]


def check_view(view: View, groups: list[list[Row]], expected: list[Row]) -> None:
    """Rows are in the view's order within each group, and groups are in any order."""
    actual = [row for rows in groups for row in rows]
    names = list(expected[0]) if expected else []
    if actual and expected:
        assert list(actual[0]) == names, f"{view.name}: columns {list(actual[0])}, not {names}"
    sketches = [index for index, name in enumerate(names) if name in view.sketches]
    in_order = view.ordered and len(groups) == 1
    pairs = iter(assert_same_rows(view.name, values(actual), values(expected), in_order, sketches))
    for rows in groups if view.ordered else []:
        positions = list(islice(pairs, len(rows)))
        assert positions == sorted(positions), f"{view.name}: out of order: {rows[:10]}"


def check_expressions(
    pipeline: Path, actual: list[Row], inputs: Iterable[object], expressions: Sequence[str]
) -> None:
    """Compares the view `results`, which has a row per input, and expression i as column r<i>."""
    differences: dict[str, str] = {}
    for row, ours, theirs in zip(inputs, actual, Oracle(pipeline).rows("results"), strict=True):
        for i, sql in enumerate(expressions):
            if ours[f"r{i}"] != theirs[f"r{i}"]:
                differences.setdefault(sql, f"{row}: {ours[f'r{i}']!r}, not {theirs[f'r{i}']!r}")
    assert not differences, "\n".join(f"{sql} on {case}" for sql, case in differences.items())


def without_sketches(query: str) -> str:
    query = re.sub(r"\bapprox_count_distinct\(", "count(DISTINCT ", query)
    return re.sub(r"\bapprox_quantile\(", "quantile_disc(", query)


def spell_out_clock(pipeline: Pipeline, query: str) -> str:
    """Replaces stream_time() by the newest time in the timed table that the query reads."""
    timed = [table for table in pipeline.tables.values() if "time" in table.options]
    named = [table for table in timed if re.search(rf"\b{table.name}\b", query)]
    if not timed:
        return query
    table = (named or timed)[0]
    clock = f'(SELECT max("{table.options["time"]}") FROM "{table.name}")'
    return query.replace("decayed_sum(", f"decayed_sum_at({clock}, ").replace(
        "stream_time()", clock
    )


def values(rows: Iterable[Row]) -> list[list[Any]]:
    return [list(row.values()) for row in rows]


def json_value(value: Any, type_: str = "") -> Any:
    if isinstance(value, float):
        if not math.isfinite(value):
            return None
        return float(f"{value:.7g}") if type_.startswith("FLOAT") else value
    if isinstance(value, datetime.date | datetime.time):
        text = value.isoformat()
        return text.rstrip("0") if "." in text else text
    if isinstance(value, list):
        return [json_value(item, type_.removesuffix("[]")) for item in value]
    if isinstance(value, dict):
        return {str(json_value(key)): json_value(item) for key, item in value.items()}
    return parse_json(value) if type_ == "JSON" and value is not None else value


def _list(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
