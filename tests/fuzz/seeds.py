"""Writes a first corpus for a fuzzer: `python -m fuzz.seeds NAME DIRECTORY`."""

import csv
import io
import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgpack

from harness import ROOT

# One row for each of the tables that tests/fuzz/rig.c declares, in their order.
ROWS: list[dict[str, Any]] = [
    {"a": -7, "b": 2**40, "c": 'é, "x"\n', "d": 1.5e-3},
    {"a": 1, "b": "9" * 30, "c": "$1,234.50", "d": 0.25, "e": "NaN", "f": True}
    | {"g": "31 Mar 2024", "h": "11:30 PM", "i": "2024-03-31T02:30:00.5+08:00", "j": {"k": [1]}},
    {"a": [1, None], "b": {"x": 1.0}, "c": {"1": ["y"]}, "d": [{}, 2], "e": [["2024-01-01"]]},
    {"a": 3, "c": "ann", "b": 1711848600000, "d": "NA"},
]
TOMBSTONE = 16


def records(encode: Callable[[Any], bytes]) -> Iterator[bytes]:
    for table, row in enumerate(ROWS):
        yield bytes([table]) + encode(row)
        yield bytes([table]) + encode([list(row), list(row.values()), [None] * len(row)])
    yield bytes([TOMBSTONE + 3]) + b'[3,"ann"]'


def msgpack_records() -> Iterator[bytes]:
    yield from records(msgpack.packb)
    yield b"\1" + msgpack.packb({"i": msgpack.Timestamp(1711848600, 5), "b": 2**63, "j": b"1"})


def files() -> Iterator[bytes]:
    for table, row in enumerate(ROWS):
        fields = [json.dumps(v) if isinstance(v, list | dict) else v for v in row.values()]
        for delimiter in ",\t":
            text = io.StringIO()
            csv.writer(text, delimiter=delimiter).writerows([row, fields, fields])
            yield bytes([table]) + text.getvalue().encode()
        yield bytes([table]) + (json.dumps(row) + "\n").encode() * 2
    yield b"\0" + "a,b,c,d\n1,2,x,3\n".encode("utf-16")
    yield b"\4" + b'1,2,"x,\\N\n'
    yield b"\5a;b;c;d;e;f;g;h;i;j\n1;2;1.234,5;0,1;1e3;yes;31.03.2024;01:02;31.03.2024 02:30;1\n"
    yield b"\6" + "a,b,c,d\n1,男,女,2024年3月1日\n".encode("gb18030")
    yield b"\7" + b"1,-22,333,4444444444\n" * 8


def pipelines() -> Iterator[bytes]:
    """Each view of the SQL cases and the examples, after the tables of its file."""
    for path in [*ROOT.glob("tests/*/*.test"), *ROOT.glob("[et]*/*/*.sql")]:
        statements = re.findall(r"^(?:CREATE|SET) .*?;$", path.read_text(), re.M | re.S)
        tables = {m[1]: s for s in statements if (m := re.match(r"CREATE TABLE (\w+)", s))}
        for view in (s for s in statements if s not in tables.values()):
            read = [s for name, s in tables.items() if re.search(rf"\b{name}\b", view)]
            yield "\n".join([*read, view]).encode()
    table = "CREATE TABLE t (x INT, y DOUBLE, s TEXT, ts TIMESTAMP, d DATE, j JSON, l INT[]);"
    for page in ROOT.glob("docs/functions*.md"):
        for function in set(re.findall(r"`(\w+)\(", page.read_text())):
            for arguments in ["x", "s", "ts", "l", "y, x", "s, 'a'", "'day', ts", "j, '$.a'"]:
                yield f"{table} CREATE VIEW v AS SELECT {function}({arguments}) FROM t".encode()


SEEDS: dict[str, Callable[[], Iterator[bytes]]] = {
    "checkpoint": lambda: iter([b"\0"]),  # it makes its own
    "csv": files,
    "json": lambda: records(lambda value: json.dumps(value).encode()),
    "msgpack": msgpack_records,
    "sql": pipelines,
}

if __name__ == "__main__":
    directory = Path(sys.argv[2])
    directory.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[sys.argv[1]]()):
        (directory / f"seed-{number}").write_bytes(seed)
