"""Random expressions and aggregates, from templates in which {kind} is a value of that kind.

One text serves both databases: ⟨this⟩ is only for tally, and ⟦this⟧ only for DuckDB.
"""

import re
from random import Random

from differential.data import ORDERED_KINDS, TEXTS, Column

LITERALS = {
    "int": ["0", "1", "2", "3", "(-1)"],
    "decimal": ["0.5", "2.00", "(-1.25)"],
    "double": ["CAST(0.5 AS DOUBLE)", "CAST(2 AS DOUBLE)"],
    "real": ["CAST(0.1 AS DOUBLE)"],
    "text": [f"'{text}'" for text in TEXTS[:-1]],
    "bool": ["true", "false"],
    "date": ["DATE '2024-02-28'", "DATE '2024-02-09'"],
    "timestamp": ["TIMESTAMP '2024-02-28 12:00:00'"],
    "time": ["TIME '11:30:00'"],
    "json": ["""CAST('{"n":1}' AS JSON)"""],
    "list": ["ARRAY[1, 2]"],
}

# For a kind of which there is no column.
FROM_INT = {
    "decimal": "CAST({int} AS DECIMAL(18,2))",
    "double": "CAST({int} AS DOUBLE)",
    "real": "({int} / 7)",
    "text": "CAST({int} AS TEXT)",
    "bool": "({int} > 1)",
}

# Fails on a 5. A view that meets one says so, and is right again once the row is gone.
POISON = "⟨CAST⟩⟦TRY_CAST⟧(CASE WHEN {int} = 5 THEN 'poison' ELSE '1' END AS INT)"

# {T} is the template's own kind, and {K} is any one kind that has an order.
ANY_KIND = [
    "CASE WHEN {bool} THEN {T} ELSE {T} END",
    "CASE WHEN {bool} THEN {T} WHEN {bool} THEN {T} END",
    "coalesce({T}, {T})",
    "nullif({T}, {T})",
    "greatest({T}, {T})",
]
SCALARS = {
    "int": [
        "({int} + {int})",
        "({int} - {int})",
        "(CAST({int} AS BIGINT) * {int})",
        "({int} % 3)",
        "({int} // 2)",
        "abs({int})",
        "length({text})",
        "hour({timestamp})",
        "extract(day FROM {date})",
        "CAST({bool} AS INT)",
        "CAST({decimal} AS BIGINT)",
        "CAST({json} ->> 'n' AS INT)",
        "len({list})",
        POISON,
        "CASE {int} WHEN 1 THEN {int} WHEN 2 THEN 0 ELSE {int} END",
    ],
    "decimal": ["({decimal} + {decimal})", "({decimal} - {int})", "round({decimal}, 1)"],
    "double": ["({double} + {double})", "({double} * 2)", "({int} / 4)", "abs({double})"],
    "real": ["({int} / nullif({int}, 0))", "({decimal} / 3)", "round({real}, 2)"],
    "text": [
        "({text} || {text})",
        "upper({text})",
        "substr({text}, 1, 2)",
        "CAST({int} AS TEXT)",
        "CAST({date} AS TEXT)",
        "concat({text}, {int})",
        "({json} ->> 's')",
    ],
    "bool": [
        *(f"({{K}} {operator} {{K}})" for operator in ["=", "<>", "<", "<=", ">", ">="]),
        "({int} < {decimal})",
        "({int} >= {double})",
        "({K} IS NULL)",
        "({K} IS NOT NULL)",
        "({K} IS NOT NULL)",
        "({K} IS DISTINCT FROM {K})",
        "({K} BETWEEN {K} AND {K})",
        "({K} IN ({K}, {K}))",
        "({int} NOT IN (1, 2))",
        "({text} LIKE 'a%')",
        f"({POISON} = 1)",
        "({bool} AND {bool})",
        "({bool} OR {bool})",
        "({bool} OR {bool})",
        "(NOT {bool})",
    ],
    "date": ["CAST({timestamp} AS DATE)", "({date} + 1)"],
    "timestamp": ["date_trunc('hour', {timestamp})", "({timestamp} + INTERVAL '90 minutes')"],
}

# (the result's kind, the call). {x}, {y} and {t} are each one column, however often they appear:
# {x} is of the kind K. ⟦WHERE a b⟧ makes DuckDB skip the rows in which a or b is NULL.
COMMON_AGGREGATES = [
    ("int", "count(*)"),
    ("int", "count(*)"),
    ("int", "count({K})"),
    ("int", "count(DISTINCT {K})"),
    ("int", "count(DISTINCT {int})"),
    ("int", "sum({int})"),
    ("decimal", "sum({decimal})"),
    ("double", "sum({double})"),
    ("real", "avg({int})"),
    ("K", "min({K})"),
    ("K", "max({K})"),
]
RARE_AGGREGATES = [
    ("real", "avg({decimal})"),
    ("real", "avg({double})"),
    ("real", "avg(DISTINCT {int})"),
    ("int", "sum(DISTINCT {int})"),
    ("double", "sum(DISTINCT {double})"),
    ("fuzzy", "sum({real})"),
    ("int", "count_if({bool})"),
    ("bool", "bool_and({bool})"),
    ("bool", "bool_or({bool})"),
    ("fuzzy", "stddev({int})"),
    ("fuzzy", "stddev_pop({decimal})"),
    ("fuzzy", "var_samp({double})"),
    ("fuzzy", "var_pop(DISTINCT {int})"),
    ("int", "⟨count(DISTINCT {x}, {y})⟩⟦count(DISTINCT ({x}, {y}))⟧ ⟦WHERE {x} {y}⟧"),
    ("K", "any_value({x} ORDER BY {y}⟦, {x}⟧)"),
    ("K", "⟨any_value⟩⟦min⟧({K})"),
    ("K", "⟨arg_min({x}, {y})⟩⟦first({x} ORDER BY {y}, {x})⟧ ⟦WHERE {x} {y}⟧"),
    ("K", "⟨arg_max({x}, {y})⟩⟦first({x} ORDER BY {y} DESC, {x})⟧ ⟦WHERE {x} {y}⟧"),
    ("K", "first({x} ORDER BY {y} DESC⟦, {x}⟧)"),
    ("K", "last({x} ORDER BY {y}⟦, {x} DESC NULLS FIRST⟧)"),
    ("K", "⟨mode({x})⟩⟦mode({x} ORDER BY {x})⟧"),
    ("K", "quantile_disc({K}, 0.25)"),
    ("real", "median({int})"),
    ("decimal", "median({decimal})"),
    ("timestamp", "median({date})"),
    ("fuzzy", "quantile_cont({int}, 0.3)"),
    ("opaque", "list({x}⟦ ORDER BY {x}⟧)"),
    ("opaque", "list(DISTINCT {x}⟦ ORDER BY {x}⟧)"),
    ("opaque", "array_agg({x} ORDER BY {y} DESC⟦, {x}⟧)"),
    ("opaque", "histogram({int})"),
    ("opaque", "histogram({text})"),
]
# These are exact, or of modest size, only while a group is small.
SMALL_AGGREGATES = [
    ("int", "⟨approx_count_distinct(⟩⟦count(DISTINCT ⟧{K})"),
    ("int", "⟨approx_quantile⟩⟦quantile_disc⟧(CAST({int} AS BIGINT), 0.5)"),
    ("decimal", "⟨approx_quantile⟩⟦quantile_disc⟧({decimal}, 0.9)"),
    ("text", "string_agg({t}, '|'⟦ ORDER BY {t}⟧)"),
]


class Unfit(Exception):
    """The columns at hand do not allow what was tried."""


def render(sql: str, for_tally: bool) -> str:
    opening, closing = "⟦⟧" if for_tally else "⟨⟩"
    count = 1
    while count:
        sql, count = re.subn(f"{opening}[^{opening}{closing}]*{closing}", "", sql)
    return re.sub("[⟦⟧⟨⟩]", "", sql)


class Terms:
    """Makes expressions over some columns."""

    def __init__(self, random: Random, columns: list[Column]) -> None:
        self.random = random
        self.columns = columns

    def column(self, *kinds: str) -> Column:
        """Favours the first columns, so that queries often have work in common."""
        fitting = [column for column in self.columns if column.kind in (kinds or ORDERED_KINDS)]
        if not fitting:
            raise Unfit
        return self.random.choice(fitting[: self.random.choice([2, 4, 99])])

    def value(self, kind: str, depth: int = 1) -> str:
        random = self.random
        has_column = any(column.kind == kind for column in self.columns)
        if depth > 0 and kind in ORDERED_KINDS and (kind == "bool" or random.random() < 0.4):
            own = SCALARS.get(kind)
            template = random.choice(own if own and random.random() < 0.8 else ANY_KIND)
            return self.fill(template.replace("{T}", f"{{{kind}}}"), depth - 1)[1]
        if has_column and random.random() < 0.85:
            return self.column(kind).sql
        has_int = any(column.kind == "int" for column in self.columns)
        if kind in FROM_INT and has_int and not has_column and random.random() < 0.8:
            return FROM_INT[kind].format(int=self.column("int").sql)
        return random.choice(LITERALS[kind])

    def fill(self, template: str, depth: int) -> tuple[str, str]:
        """Returns the kind chosen for K, and the text."""
        kind = self.column().kind
        named = {"x": self.column(kind).sql, "y": self.column().sql}
        if "{t}" in template:
            named["t"] = self.column("text", "int", "date").sql

        def replace(match: re.Match[str]) -> str:
            return named.get(match[1]) or self.value(kind if match[1] == "K" else match[1], depth)

        return kind, re.sub(r"\{(\w+)\}", replace, template)

    def output(self) -> Column:
        """Any column, or an expression."""
        if self.random.random() < 0.7:
            return self.random.choice(self.columns)
        kind = self.random.choice([self.column().kind, *ORDERED_KINDS[:6]])
        return Column(self.value(kind, 2), kind)

    def key(self) -> Column:
        """Something to group, partition or order by: never a constant."""
        column = self.column()
        if self.random.random() < 0.8:
            return column
        sql = self.value(column.kind, 2)
        if not any(other.sql in sql for other in self.columns):
            return column
        return Column(sql, column.kind)

    def keys(self, counts: list[int]) -> list[Column]:
        return list(
            {(key := self.key()).sql: key for _ in range(self.random.choice(counts))}.values()
        )

    def condition(self) -> str:
        """Most pass a fair share of rows, since several in a row must leave some."""
        if self.random.random() < 0.5:
            return self.value("bool", self.random.choice([1, 1, 2]))
        column = self.column()
        literal = self.random.choice(LITERALS[column.kind])
        return f"({column.sql} {self.random.choice(['<>', '>='])} {literal})"

    def aggregate(self, is_small: bool, only_common: bool = False) -> Column:
        random = self.random
        rare = RARE_AGGREGATES + SMALL_AGGREGATES * (2 * is_small)
        is_common = only_common or random.random() < 0.6
        kind, template = random.choice(COMMON_AGGREGATES if is_common else rare)
        chosen, sql = self.fill(template, random.choice([0, 0, 1]))
        sql, _, required = sql.partition(" ⟦WHERE ")

        condition = self.condition() if random.random() < 0.15 else ""
        if required:
            present = " AND ".join(f"{name} IS NOT NULL" for name in required[:-1].split())
            sql += f"⟦ FILTER (WHERE {present} AND {condition or 'true'})⟧"
        if condition:
            clause = f" FILTER (WHERE {condition})"
            sql += f"⟨{clause}⟩" if required else clause
        return Column(sql, chosen if kind == "K" else kind)
