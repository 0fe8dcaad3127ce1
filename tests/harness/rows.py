"""Rows as JSON values, and their comparison.

An int or a Decimal is exact. A float stands for a DOUBLE, which may differ in its last digits.
"""

import json
import math
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from typing import Any

Row = dict[str, Any]
Values = Sequence[Any]

DOUBLE_TOLERANCE = 1e-9
SKETCH_TOLERANCE = 0.04


def parse_json(text: str | bytes) -> Any:
    def number(digits: str) -> float | Decimal:
        return float(digits) if "e" in digits.lower() else Decimal(digits)

    return json.loads(text, parse_float=number)


def parse_rows(lines: Iterable[str | bytes]) -> list[Row]:
    return [parse_json(line) for line in lines]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def same(a: Any, b: Any, tolerance: float = 0) -> bool:
    if _is_number(a) and _is_number(b):
        if tolerance or isinstance(a, float) or isinstance(b, float):
            return math.isclose(a, b, rel_tol=tolerance or DOUBLE_TOLERANCE, abs_tol=1e-300)
        return bool(a == b)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b, strict=True))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    return type(a) is type(b) and a == b


def _sort_key(value: Any) -> tuple[int, Any]:
    if _is_number(value):
        return 0, value
    if isinstance(value, list):
        return 1, [_sort_key(item) for item in value]
    if isinstance(value, dict):
        return 2, sorted((key, _sort_key(item)) for key, item in value.items())
    return 3, repr(value)


def _pair_up(
    actual: Sequence[Values], expected: Sequence[Values], sketches: Collection[int]
) -> list[int]:
    """For each actual row, the position of its likeliest twin. Exact columns decide first."""
    inexact = set(sketches) | {
        column
        for row in (*actual, *expected)
        for column, value in enumerate(row)
        if isinstance(value, float)
    }
    columns = sorted(range(len(expected[0])), key=inexact.__contains__)

    def ranking(rows: Sequence[Values]) -> list[int]:
        return sorted(range(len(rows)), key=lambda i: [_sort_key(rows[i][c]) for c in columns])

    return [twin for _, twin in sorted(zip(ranking(actual), ranking(expected), strict=True))]


def assert_same_rows(
    label: str,
    actual: Sequence[Values],
    expected: Sequence[Values],
    ordered: bool,
    sketches: Collection[int] = (),
) -> list[int]:
    """Returns the position in `expected` of each actual row."""
    assert len(actual) == len(expected), (
        f"{label}: {len(actual)} rows, expected {len(expected)}\n"
        f"     got {actual[:10]}\nexpected {expected[:10]}"
    )
    if not expected:
        return []
    assert len(actual[0]) == len(expected[0]), f"{label}: {actual[0]}, expected {expected[0]}"
    positions = list(range(len(actual))) if ordered else _pair_up(actual, expected, sketches)
    tolerances = [SKETCH_TOLERANCE * (column in sketches) for column in range(len(expected[0]))]
    for row, position in zip(actual, positions, strict=True):
        twin = expected[position]
        assert len(row) == len(twin) and all(map(same, row, twin, tolerances, strict=True)), (
            f"{label}, row {position + 1}:\n     got {row}\nexpected {twin}"
        )
    return positions
