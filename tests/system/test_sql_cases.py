"""Runs the cases in tests/sql/, whose format docs/testing.md describes."""

import re
from dataclasses import dataclass

import pytest

from harness import ROOT
from harness.oracle import Oracle, values
from harness.pipeline import Pipeline
from harness.rows import assert_same_rows, parse_json


@dataclass
class Case:
    title: str
    sql: str
    sections: list[tuple[str, str, str]]  # kind, argument, body

    def of_kind(self, wanted):
        return [(argument, body) for kind, argument, body in self.sections if kind == wanted]

    def write(self, tally):
        """Returns the pipeline file and each input as (table, file)."""
        inputs = [
            (table, tally.write(f"{table}.{index}.csv", body.strip("\n") + "\n"))
            for index, (table, body) in enumerate(self.of_kind("input"))
        ]
        return tally.write("case.sql", self.sql), inputs

    def check_rows(self, path, rows_of):
        for view, body in self.of_kind("rows"):
            expected = [parse_json(line) for line in body.splitlines() if line]
            ordered = Pipeline(path).views[view].ordered
            assert_same_rows(view, values(rows_of(view)), expected, ordered)


def parse_part(text):
    sql, *rest = re.split(r"^--- (input|rows|error|not duckdb):? *(.*)\n", text, flags=re.M)
    return sql, list(zip(rest[0::3], rest[1::3], rest[2::3], strict=True))


def parse_file(path):
    preamble, *rest = re.split(r"^=== (.*)\n", path.read_text(encoding="utf-8"), flags=re.M)
    shared_sql, shared_sections = parse_part(preamble)
    assert rest, f"{path} has no case"
    for title, text in zip(rest[0::2], rest[1::2], strict=True):
        sql, sections = parse_part(text)
        case = Case(f"{path.stem}: {title}", shared_sql + sql, shared_sections + sections)
        assert case.of_kind("rows") or case.of_kind("error"), f"{case.title} expects nothing"
        assert all(why for why, _ in case.of_kind("not duckdb")), f"{case.title} must say why"
        yield case


CASES = [case for path in sorted(ROOT.glob("tests/sql/*.test")) for case in parse_file(path)]
ORACLE_CASES = [case for case in CASES if case.of_kind("rows") and not case.of_kind("not duckdb")]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.title)
def test_tally(tally, case):
    path, inputs = case.write(tally)
    files = [f"{table}={file.name}" for table, file in inputs]
    if errors := case.of_kind("error"):
        message = tally("run", path.name, *files, status=1).stderr
        expected = [line for argument, body in errors for line in [argument, *body.splitlines()]]
        assert any(expected), "the case names no part of the message"
        for line in expected:
            assert line in message
    else:
        case.check_rows(path, tally.views(path, *files).__getitem__)


@pytest.mark.parametrize("case", ORACLE_CASES, ids=lambda case: case.title)
def test_duckdb_agrees(tally, case):
    path, inputs = case.write(tally)
    oracle = Oracle(path, {})
    for table, file in inputs:
        oracle.load(table, file)
    case.check_rows(path, oracle.rows)
