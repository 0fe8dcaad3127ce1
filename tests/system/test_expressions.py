"""Operators, casts, maths, lists and maps against DuckDB, on every pairing of edge values.

Results are compared as text, which also shows a DECIMAL's scale and a DOUBLE's last bit. Where
DuckDB fails on a row, CASE keeps that row from tally, and a sample of those must fail there too.
"""

import csv
import itertools
import random
import re

import pytest

from harness.oracle import connect

FAILURES_SAMPLED = 6  # per test: each needs a run of its own
CAUSES = ": (the result does not fit|division by zero|not a valid|neither operand|a map needs)"

EDGES = {
    "BOOLEAN": ["true", "false"],
    "TINYINT": [0, 1, -1, 7, 127, -128],
    "INTEGER": [0, 1, -1, 3, -15, 25, 2**31 - 1, -(2**31)],
    "BIGINT": [0, -1, 2, -2500, 2**32, 2**53 + 1, 2**63 - 1, -(2**63)],
    "DECIMAL(4,1)": [0, "0.5", "-2.5", "1.5", "999.9"],
    "DECIMAL(12,2)": [0, "1.25", "-0.05", "-1.35", 150, "9999999999.99"],
    "DECIMAL(18,3)": [0, "2.675", -1, "999999999999999.999", "-123456789012345.678"],
    "DECIMAL(38,10)": [0, "0.0000000005", "-2.5", "9" * 28 + "." + "9" * 10],
    "FLOAT": [0, "0.5", "-2.5", "inf", "nan"],
    "DOUBLE": [0, "0.285", "2.5", "-3.5", "2147483647.5", "1e308", "5e-324", "nan", "-inf"],
    "TEXT": ["1", "a", "-2.5", "true", "2020-01-01", "1e3", "300"],
    "DATE": ["2020-01-01", "1969-12-31"],
    "TIMESTAMP": ["2020-01-01 00:00:00", "1969-12-31 23:59:59.5"],
    "TIMESTAMPTZ": ["2020-01-01 01:00:00+01", "1969-12-31 23:59:59.5Z"],
    "JSON": ["1", "2.5", '"7"', '"a"', "null", "true", "[1,2,null]", '["x"]', '{"a":1}'],
    "INTEGER[]": ["[]", "[null]", "[3,1,null,3]", "[1]", "[1,2,3]"],
    "TEXT[]": ["[]", '["b","","a",null,"1"]', '["a"]'],
    "MAP(TEXT, INTEGER)": ["{}", '{"a":1,"1":null}'],
}
INTEGERS = ["TINYINT", "INTEGER", "BIGINT"]
NUMBERS = [*INTEGERS, *(name for name in EDGES if "DECIMAL" in name), "FLOAT", "DOUBLE"]


def calls(names, prefix=""):
    return [f"{prefix}{name}(a)" for name in names.split()]


COMPARISONS = [
    *(f"a {operator} b" for operator in ["=", "<>", "<", "<=", ">", ">="]),
    "a IS DISTINCT FROM b",
    "a IS NOT DISTINCT FROM b",
    "a IN (b, NULL)",
    "coalesce(a, b)",
    "nullif(a, b)",
    "greatest(a, b)",
    "least(a, b)",
    "CASE WHEN a IS NULL THEN b WHEN a > b THEN a END",
]
ARITHMETIC = [f"a {operator} b" for operator in ["+", "-", "*", "/", "//", "%"]]
BITS = ["a & b", "a | b", "xor(a, b)", "a << b", "a >> b", "~a", "bit_count(a)"]
MATHS = [
    *calls("abs sign round floor ceil trunc isnan isinf isfinite"),
    *(f"{name}(a, {n})" for name in ["round", "round_even", "trunc"] for n in [1, 2, 30, -1, -40]),
    *(f"a {operator} {n}" for operator in ["+", "*", "//", "%", "<"] for n in [100, -1, 2.5]),
    *(f"CAST(a AS {name})" for name in [*NUMBERS, "BOOLEAN"] if name != "FLOAT"),
    "CAST(CAST(a AS FLOAT) AS DOUBLE)",
    "-a",
    "a = '1'",
    f"a IN ({', '.join(map(str, range(20)))})",
    f"a NOT IN (NULL, {', '.join(map(str, range(20)))})",
    f"CASE a {' '.join(f'WHEN {n} THEN {n}.5' for n in range(20))} ELSE 0 END",
]
# The two programs may use different maths libraries, so these are rounded to fewer digits.
TRANSCENDENTAL = [
    f"CAST(CAST({call} AS FLOAT) AS DOUBLE)"
    for call in [
        *calls("sqrt cbrt exp ln log log2 log10 degrees radians"),
        *calls("sin cos tan asin acos atan sinh cosh tanh"),
        *(f"{name}(a, b)" for name in ["pow", "log", "atan2"]),
        "a ^ pi()",
    ]
]
LISTS = [
    *calls("reverse sort reverse_sort count unique min max", "list_"),
    *(f"list_{name}(a, b)" for name in ["concat", "has_any", "has_all"]),
    *(f"list_{name}(a, b[1])" for name in ["contains", "position", "append"]),
    *(f"a[{i}]" for i in [-9, -1, "1 - 1", 1, 3, 9]),
    *(f"a[{ends}]" for ends in ["2:", ":2", "0:9", "-2:-1", "-9:-3", "3:1"]),
    "len(a)",
    "a || b",
    "a < b",
    "list_prepend(b[1], a)",
    "list_sort(list_distinct(a))",
    "list_sort(list_intersect(a, b))",
    "list_sort(a, 'ASC', 'NULLS FIRST')",
    "list_sort(a, 'DESC', 'NULLS FIRST')",
    "flatten(list_value(a, NULL, b))",
    "array_to_string(a, '-')",
    "map(a, b)",
    "CAST(a AS DOUBLE[])",
    "CAST(a AS JSON)",
]
MAPS = ["a[b]", "element_at(a, b)", "map_contains(a, b)", "map_keys(a)", "map_values(a)"]


def stored_type(name):
    return "TEXT" if name.endswith("[]") or name.startswith("MAP") else name


def operand(column, name):
    return f"CAST(CAST({column} AS JSON) AS {name})" if stored_type(name) != name else column


class Comparison:
    """Collects views over tables of edge values, with what DuckDB says of each."""

    def __init__(self, tally):
        self.tally = tally
        self.db = connect().execute("SET timezone = 'UTC'")
        self.statements = []
        self.expected = {}  # view -> (types, rows, expression -> text per row)
        self.failures = []  # each a pipeline that must fail

    def add(self, types, expressions):
        name = f"t{len(self.expected)}"
        rows = list(itertools.product(*([*EDGES[type_], None] for type_ in types)))
        path = self.tally.directory / f"{name}.csv"
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([index, *row] for index, row in enumerate(rows))

        columns = list(zip("ab", types, strict=False))
        declared = ", ".join(f"{column} {stored_type(type_)}" for column, type_ in columns)
        table = f"CREATE TABLE {name} (id INTEGER, {declared})"
        operands = ", ".join(f"{operand(column, type_)} AS {column}" for column, type_ in columns)
        source = f"(SELECT id, {operands} FROM {name}) AS operands"
        self.db.execute(f"{table}; COPY {name} FROM '{path}' (AUTO_DETECT false)")
        table += f" WITH (file = '{path.name}', header = false, delimiter = ',');"

        texts = [f"coalesce(CAST({expression} AS TEXT), 'NULL')" for expression in expressions]
        tried = ", ".join(f"TRY({text})" for text in texts)
        answer = self.db.sql(f"SELECT {tried} FROM {source} ORDER BY id").fetchall()
        results = list(zip(*answer, strict=True))

        guarded = []
        for index, (text, result) in enumerate(zip(texts, results, strict=True)):
            failing = [row for row, value in enumerate(result) if value is None]
            ids = ", ".join(map(str, [-1, *failing]))
            guarded.append(f"CASE WHEN id NOT IN ({ids}) THEN {text} END AS e{index}")
            self.failures += [
                f"{table} CREATE VIEW v AS SELECT CASE WHEN id = {row} THEN {text} END AS e"
                f" FROM {source};"
                for row in failing
            ]
        self.statements += [
            table,
            f"CREATE VIEW of_{name} AS SELECT id, {', '.join(guarded)} FROM {source};",
        ]
        self.expected[f"of_{name}"] = types, rows, dict(zip(expressions, results, strict=True))

    def check(self):
        views = self.tally.views(self.tally.write("edges.sql", "\n".join(self.statements)))
        differences = []
        for view, (types, rows, results) in self.expected.items():
            actual = sorted(views[view], key=lambda row: row["id"])
            for index, (expression, result) in enumerate(results.items()):
                for values, row, expected in zip(rows, actual, result, strict=True):
                    if unsigned_nan(got := row[f"e{index}"]) != unsigned_nan(expected):
                        differences.append(f"{expression}, {types} {values}: {got} != {expected}")
        assert not differences, "\n".join(differences[:30])

        count = min(FAILURES_SAMPLED, len(self.failures))
        for pipeline in random.Random(1).sample(self.failures, count):
            path = self.tally.write("failing.sql", pipeline)
            assert re.search(CAUSES, self.tally("run", path, status=1).stderr), pipeline


def unsigned_nan(text):
    return text and text.replace("-nan", "nan")


@pytest.fixture
def comparison(tally):
    return Comparison(tally)


@pytest.mark.parametrize("left", NUMBERS)
def test_arithmetic_and_comparisons(comparison, left):
    for right in NUMBERS:
        # DuckDB does not always print a FLOAT in its fewest digits.
        form = "CAST({} AS DOUBLE)" if "FLOAT" in (left, right) else "{}"
        comparison.add([left, right], [form.format(e) for e in ARITHMETIC + COMPARISONS])
    comparison.check()


def test_rounding_and_casts_of_numbers(comparison):
    for name in NUMBERS:
        comparison.add([name], MATHS)
    comparison.check()


def test_bits(comparison):
    for types in itertools.product(INTEGERS, INTEGERS):
        comparison.add(types, BITS)
    comparison.check()


def test_powers_logarithms_and_angles(comparison):
    comparison.add(["DOUBLE", "DOUBLE"], TRANSCENDENTAL)
    comparison.check()


def test_logic_and_comparisons_of_other_types(comparison):
    comparison.add(["BOOLEAN", "BOOLEAN"], [*COMPARISONS, "a AND b", "a OR b", "NOT a"])
    comparison.add(["BOOLEAN", "INTEGER"], ["a = b", "if(a, b, 0)", "a AND b"])
    comparison.add(["TEXT", "TEXT"], COMPARISONS)
    comparison.add(["TEXT", "INTEGER"], ["a = b", "a IN (1, 300)"])
    comparison.add(["DATE", "TIMESTAMP"], [*COMPARISONS, "a < '2020-01-01'", "b > '1970-01-01'"])
    for other in ["DATE", "TIMESTAMP", "TIMESTAMPTZ"]:
        comparison.add([other, "TIMESTAMPTZ"], [*COMPARISONS, "b > '1970-01-01'"])
    comparison.add(["TINYINT"], ["a * INTERVAL '24 hours' = INTERVAL '7 days'"])
    comparison.check()


def test_casts_of_other_types(comparison):
    scalars = ["BOOLEAN", "TINYINT", "DECIMAL(4,1)", "DOUBLE", "DATE", "TIMESTAMP", "TIMESTAMPTZ"]
    comparison.add(["TEXT"], [f"CAST(a AS {name})" for name in [*scalars, "JSON"]])
    nested = ["INTEGER[]", "TEXT[]", "MAP(TEXT, INTEGER)"]
    comparison.add(["JSON"], [f"CAST(a AS {name})" for name in scalars + nested])
    comparison.add(["TIMESTAMP"], ["CAST(a AS DATE)", "CAST(a AS TIME)"])
    comparison.check()


def test_lists_and_maps(comparison):
    comparison.add(["INTEGER[]", "INTEGER[]"], [*LISTS, "list_sum(a)", "list_avg(a)"])
    comparison.add(["TEXT[]", "TEXT[]"], LISTS)
    comparison.add(["MAP(TEXT, INTEGER)", "TEXT"], [*MAPS, "cardinality(a)"])
    comparison.check()
