"""Random queries with exactly one right answer. Where SQL leaves ties open, DuckDB's text spells
out how tally breaks them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import count

from differential.data import ORDERED_KINDS, Column, World
from differential.expressions import Terms, Unfit

ROWS_MAX = 16000
SMALL = 400
DIRECTIONS = ["", " DESC", " DESC", " NULLS FIRST", " DESC NULLS FIRST"]

JOINS = ["JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]
SET_OPERATORS = ["UNION ALL", "UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT"]
VALUES = "(SELECT * FROM (VALUES (1, 'a'), (2, NULL), (NULL, 'b'), (1, 'a')) AS pairs(c0, c1))"

STREAM_TIME = "⟨stream_time()⟩⟦(SELECT stream_time FROM clocks)⟧"
NOW = "⟨now()⟩⟦(SELECT now FROM clocks)⟧"
CLOCKS = [
    STREAM_TIME,
    STREAM_TIME,
    STREAM_TIME.replace("()", "('t0')"),
    NOW,
    "⟨current_date⟩⟦(SELECT CAST(now AS DATE) FROM clocks)⟧",
]
WINDOWS = [
    "{time} > {clock} - INTERVAL '{hours} hours'",
    "{time} >= {clock} - INTERVAL '{hours} hours'",
    "{clock} - INTERVAL '{hours} hours' < {time}",
    "{time} <= {clock} - INTERVAL '{hours} hours'",
    "{time} BETWEEN {clock} - INTERVAL '30 hours' AND {clock} - INTERVAL '{hours} hours'",
    "{time} BETWEEN TIMESTAMP '2024-02-27 12:00:00' AND {clock}",
    "{time} >= date_trunc('day', {clock})",
    "CAST({time} AS DATE) = CAST({clock} AS DATE)",
]


@dataclass
class Rows:
    """A query, a name or a FROM clause, with what it gives."""

    sql: str
    columns: list[Column]
    size: float  # a guess at the number of rows
    is_timed: bool  # reads the table that has an event time
    conditions: list[str] = field(default_factory=list)

    @property
    def clauses(self) -> str:
        where = f" WHERE {' AND '.join(self.conditions)}" if self.conditions else ""
        return f"FROM {self.sql}{where}"

    def where(self, condition: str) -> Rows:
        return replace(self, conditions=[*self.conditions, condition])


def commas(columns: Iterable[Column]) -> str:
    return ", ".join(column.sql for column in columns)


def select(outputs: list[Column], source: Rows, tail: str = "", distinct: bool = False) -> Rows:
    named = [replace(column, sql=f"c{i}") for i, column in enumerate(outputs)]
    items = ", ".join(f"{column.sql} AS c{i}" for i, column in enumerate(outputs))
    sql = f"SELECT {'DISTINCT ' * distinct}{items} {source.clauses}{tail}"
    return Rows(sql, named, source.size, source.is_timed)


class Queries:
    def __init__(self, world: World) -> None:
        self.world = world
        self.random = world.random
        self.tables = [Rows(t.name, t.columns, t.size, t.time is not None) for t in world.tables]
        self.named: list[Rows] = []  # the views and CTEs that a query may read
        self.numbers = count()
        self.recent: list[Rows] = []

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def terms(self, source: Rows) -> Terms:
        return Terms(self.random, source.columns)

    def view(self, name: str) -> str:
        """The query of a new view, which later ones may read."""
        if self.chance(0.06):
            return self.attempt([self.decayed], 1).sql
        rows = self.query(self.random.choice([0, 0, 1, 1, 2]))
        self.named.append(replace(rows, sql=name))
        return rows.sql

    def attempt(self, forms: list[Callable[[int], Rows]], depth: int) -> Rows:
        while True:
            try:
                return self.random.choice(forms)(depth)
            except Unfit:
                continue

    def query(self, depth: int) -> Rows:
        forms = [self.project, self.distinct, self.limited, self.limited, self.ranked, self.ranked]
        forms += [self.grouped] * 5 + [
            self.share,
            self.union,
            self.unnested,
            self.first_of_each,
            self.using,
        ]
        return self.attempt(forms + [self.with_cte] * (depth > 0), depth)

    # FROM and WHERE

    def item(self, depth: int) -> Rows:
        if depth > 0 and self.chance(0.5):
            rows = self.query(depth - 1)
            rows = replace(rows, sql=f"({rows.sql})")
        elif self.chance(0.03):
            rows = Rows(VALUES, [Column("c0", "int", True), Column("c1", "text")], 4, False)
        elif self.named and self.chance(0.25):
            rows = self.random.choice(self.named[-8:])
        else:
            rows = self.random.choice(self.tables[: self.random.choice([1, 2, 9, 9])])
        alias = f"r{next(self.numbers)}"
        columns = [replace(column, sql=f"{alias}.{column.sql}") for column in rows.columns]
        return Rows(f"{rows.sql} {alias}", columns, rows.size, rows.is_timed)

    def pair(self, left: Rows, right: Rows) -> tuple[Column, Column]:
        """A column of each side, of one kind."""
        ids = [[column for column in side.columns if column.is_id] for side in (left, right)]
        if all(ids) and self.chance(0.7):
            return self.random.choice(ids[0]), self.random.choice(ids[1])
        first = self.terms(left).column()
        return first, self.terms(right).column(first.kind)

    def match(self, left: Rows, right: Rows) -> tuple[str, float]:
        """An equality on one or two columns, and a guess at the pairs that pass it."""
        pairs = [self.pair(left, right) for _ in range(self.random.choice([1, 1, 1, 2]))]
        operators = self.random.choices(["=", "IS NOT DISTINCT FROM", "<"], [18, 1, 1], k=2)
        tests = list(zip(pairs, operators, strict=False))
        on_ids = any(a.is_id and b.is_id and operator != "<" for (a, b), operator in tests)
        condition = " AND ".join(f"{a.sql} {operator} {b.sql}" for (a, b), operator in tests)
        size = left.size * right.size / (self.world.ids if on_ids else 2)
        if size > ROWS_MAX:
            raise Unfit
        return condition, size

    def join(self, left: Rows, depth: int) -> Rows:
        if self.chance(0.06):
            return self.join_elements(left)
        right = self.item(depth)
        condition, size = self.match(left, right)
        columns = left.columns + right.columns
        if self.chance(0.5):
            columns = self.random.sample(columns, len(columns))
        joined = Rows("", columns, max(size, left.size), left.is_timed or right.is_timed)
        kind = self.random.choice(JOINS)
        if self.chance(0.25):
            condition += f" AND {self.terms(self.random.choice([left, right, joined])).condition()}"
        if self.chance(0.05) and kind in ("JOIN", "LEFT JOIN"):
            condition += f" AND {self.window(right)}"
        if min(left.size, right.size) == 1 and self.chance(0.7):
            return replace(joined, sql=f"{left.sql} CROSS JOIN {right.sql}", size=2 * size)
        return replace(joined, sql=f"{left.sql} {kind} {right.sql} ON {condition}")

    def elements(self, source: Rows) -> Column:
        column = self.terms(source).column("list", "text")
        if column.kind == "list":
            return Column(f"unnest({column.sql})", "int")
        return Column(f"unnest(string_split({column.sql}, ','))", "text")

    def join_elements(self, left: Rows) -> Rows:
        element = self.elements(left)
        alias = f"r{next(self.numbers)}"
        form = self.random.choice(["CROSS JOIN {} AS {}(x)", "LEFT JOIN {} AS {}(x) ON true"])
        columns = [replace(element, sql=f"{alias}.x"), *left.columns]
        sql = f"{left.sql} {form.format(element.sql, alias)}"
        return Rows(sql, columns, 2 * left.size, left.is_timed)

    def source(self, depth: int) -> Rows:
        """Often one that was used before, so that views share work and roll up."""
        if self.recent and self.chance(0.3):
            return self.random.choice(self.recent[-4:])
        source = self.item(depth)
        for _ in range(self.random.choice([0, 0, 0, 1, 1, 2])):
            source = self.join(source, depth - 1)
        if self.chance(0.3):
            source = source.where(self.terms(source).condition())
        if self.chance(0.15):
            source = source.where(self.window(source))
        if self.chance(0.15):
            test = self.pair_test if self.chance(0.1) else self.subquery_test
            source = source.where(test(source, depth - 1))
        if "cte" not in source.clauses:
            self.recent.append(source)
        return source

    def window(self, source: Rows) -> str:
        return self.random.choice(WINDOWS).format(
            time=self.terms(source).column("timestamp").sql,
            clock=self.random.choice(CLOCKS),
            hours=self.random.choice([1, 6, 20]),
        )

    def inner(self, depth: int) -> Rows:
        rows = self.item(depth)
        return rows.where(self.terms(rows).condition()) if self.chance(0.4) else rows

    def subquery_test(self, outer: Rows, depth: int) -> str:
        form = self.random.choice(["IN", "NOT IN", "EXISTS", "NOT EXISTS", "scalar"])
        if form == "scalar":
            scalar = self.scalar(outer, depth)
            column = self.terms(outer).column(scalar.kind)
            return f"{column.sql} {self.random.choice(['=', '<', '>='])} {scalar.sql}"
        inner = self.inner(depth)
        if self.chance(0.1):
            both = replace(inner, columns=inner.columns + outer.columns)
            inner = inner.where(self.subquery_test(both, 0))
        if form.endswith("IN"):
            value, item = self.pair(outer, inner)
            if self.chance(0.2):
                inner = inner.where(self.match(outer, inner)[0])
            test = f"{value.sql} {form} (SELECT {item.sql} {inner.clauses})"
        else:
            test = f"{form} (SELECT 1 {inner.where(self.match(outer, inner)[0]).clauses})"
        return f"({test} OR {self.terms(outer).condition()})" if self.chance(0.15) else test

    def pair_test(self, outer: Rows, depth: int) -> str:
        inner = self.inner(depth)
        values, items = zip(self.pair(outer, inner), self.pair(outer, inner), strict=True)
        return f"({commas(values)}) IN (SELECT {commas(items)} {inner.clauses})"

    def scalar(self, outer: Rows, depth: int) -> Column:
        inner = self.inner(depth)
        terms = self.terms(inner)
        value = terms.aggregate(is_small=False, only_common=True)
        if self.chance(0.5):
            inner = inner.where(self.match(outer, inner)[0])
        if self.chance(0.2):
            value = terms.column()
            order = f"ORDER BY {self.order([terms.column().sql])}⟦, {value.sql}⟧"
            return Column(f"(SELECT {value.sql} {inner.clauses} {order} LIMIT 1)", value.kind)
        return Column(f"(SELECT {value.sql} {inner.clauses})", value.kind)

    # Forms of query

    def outputs(self, source: Rows, only_ordered: bool = False) -> list[Column]:
        terms = self.terms(source)
        outputs = [terms.column(), *(terms.output() for _ in range(self.random.randint(1, 4)))]
        return [column for column in outputs if column.kind in ORDERED_KINDS or not only_ordered]

    def project(self, depth: int) -> Rows:
        source = self.source(depth)
        outputs = self.outputs(source)
        if self.chance(0.2):
            outputs.append(self.scalar(source, depth - 1))
        if self.chance(0.1):
            outputs.append(Column(f"({self.subquery_test(source, depth - 1)})", "bool"))
        return select(outputs, source)

    def using(self, depth: int) -> Rows:
        left, right = self.item(depth), self.item(depth)
        ends = [side.columns[0] for side in (left, right)]
        name = ends[0].sql.split(".")[1]
        fits = ends[1].sql.endswith(f".{name}") and ends[0].kind == ends[1].kind in ORDERED_KINDS
        if not fits or left.size * right.size > ROWS_MAX:
            raise Unfit
        sql = f"{left.sql} {self.random.choice(JOINS)} {right.sql} USING ({name})"
        size = max(left.size, left.size * right.size / self.world.ids)
        source = Rows(sql, left.columns + right.columns, size, left.is_timed or right.is_timed)
        return select([replace(ends[0], sql=name), *self.outputs(source)], source)

    def distinct(self, depth: int) -> Rows:
        source = self.source(depth)
        return select(self.terms(source).keys([1, 2, 3]), source, distinct=True)

    def aggregates(self, source: Rows, only_ordered: bool) -> list[Column]:
        terms = self.terms(source)
        found = [terms.aggregate(source.size < SMALL) for _ in range(self.random.randint(1, 4))]
        found = [column for column in found if column.kind in ORDERED_KINDS or not only_ordered]
        if not found:
            raise Unfit
        if self.chance(0.05):
            newest = f"max({terms.column('timestamp').sql})"
            age = f"date_diff('hour', {newest}, {self.random.choice(CLOCKS)})"
            found.append(Column(age, "int"))
        if self.chance(0.2):
            found.append(Terms(self.random, found).output())
        return found

    def group(self, depth: int, only_ordered: bool) -> tuple[list[Column], Rows, str]:
        """A select list, its source, and the clauses after that."""
        source = self.source(depth)
        keys = self.terms(source).keys([0, 1, 1, 1, 2, 2, 3])
        aggregates = self.aggregates(source, only_ordered)
        shown = keys[: len(keys) - self.chance(0.1)]
        spelling = self.random.choice(["{sql}", "{sql}", "{ordinal}"] * 2 + ["c{index}"])
        if spelling == "c{index}" and any(".c" in column.sql for column in source.columns):
            spelling = "{sql}"  # the alias would name an input column
        spelt = [spelling.format(sql=k.sql, ordinal=i + 1, index=i) for i, k in enumerate(shown)]
        tail = f" GROUP BY {', '.join(spelt + [k.sql for k in keys[len(shown) :]])}" * bool(keys)
        if self.chance(0.2):
            plain_keys = [key for key in keys if key in source.columns]
            tail += f" HAVING {self.having(replace(source, columns=aggregates + plain_keys))}"
        size = max(2, source.size / 2) if keys else 1
        return shown + aggregates, replace(source, size=size), tail

    def having(self, groups: Rows) -> str:
        if self.chance(0.3) and any(column.kind == "timestamp" for column in groups.columns):
            return self.window(groups)
        if self.chance(0.2):
            inner = self.inner(0)
            value, item = self.pair(groups, inner)
            form = self.random.choice(["{} IN (SELECT {} {})", "{} >= (SELECT min({}) {})"])
            return form.format(value.sql, item.sql, inner.clauses)
        return self.terms(groups).condition()

    def grouped(self, depth: int) -> Rows:
        return select(*self.group(depth, only_ordered=False))

    def sortable(self, depth: int) -> tuple[list[Column], Rows, str]:
        if self.chance(0.6):
            return self.group(depth, only_ordered=True)
        source = self.source(depth)
        return self.outputs(source, only_ordered=True), source, ""

    def order(self, choices: list[str]) -> str:
        chosen = self.random.sample(choices, min(len(choices), self.random.choice([1, 1, 2])))
        return ", ".join(choice + self.random.choice(DIRECTIONS) for choice in chosen)

    def limited(self, depth: int) -> Rows:
        rows = select(*self.sortable(depth))
        names = [column.sql for column in rows.columns]
        order = self.order(names if self.chance(0.7) else [str(i + 1) for i in range(len(names))])
        limit = self.random.choice([1, 2, 3, 5, 10, 70])
        if self.chance(0.1):
            order = self.order(names)
            ours = f"ORDER BY {order} FETCH FIRST {limit} ROWS WITH TIES"
            theirs = f"QUALIFY rank() OVER (ORDER BY {order}) <= {limit}"
            return replace(rows, sql=f"SELECT * FROM ({rows.sql}) tied ⟨{ours}⟩⟦{theirs}⟧")
        offset = " OFFSET 2" * self.chance(0.1)
        sql = f"{rows.sql} ORDER BY {order}⟦, {', '.join(names)}⟧ LIMIT {limit}{offset}"
        return replace(rows, sql=sql, size=min(limit, rows.size))

    def first_of_each(self, depth: int) -> Rows:
        rows = select(*self.sortable(depth))
        names = [column.sql for column in rows.columns]
        order = f"ORDER BY c0, {self.order(names)}⟦, {', '.join(names)}⟧"
        return replace(rows, sql=f"SELECT DISTINCT ON (c0) * FROM ({rows.sql}) every {order}")

    def ranked(self, depth: int) -> Rows:
        random = self.random
        outputs, source, tail = self.sortable(depth)
        varying = [column.sql for column in outputs if re.search(r"r\d+\.|\*\)", column.sql)]
        if not varying:
            raise Unfit
        function = random.choice(["row_number", "row_number", "rank", "dense_rank"])
        parts = random.sample(varying[:2], min(len(varying), random.choice([0, 1, 1, 1, 2])))
        window = f"PARTITION BY {', '.join(parts)} " * bool(parts)
        window += f"ORDER BY {self.order(varying)}"
        if function == "row_number":
            window += f"⟦, {commas(outputs)}⟧"
        rows = select([*outputs, Column(f"{function}() OVER ({window})", "int")], source, tail)
        if self.chance(0.15):
            return rows
        bound = random.choice(["= 1", "= 1", "<= 2", "<= 3", "< 6", "= 2", "BETWEEN 2 AND 4"])
        condition = f"{rows.columns[-1].sql} {bound}"
        if self.chance(0.2):
            condition += f" AND {self.terms(rows).condition()}"
        shown = rows.columns[: -1 if self.chance(0.5) else None]
        return select(shown, replace(rows, sql=f"({rows.sql}) ranked").where(condition))

    def share(self, depth: int) -> Rows:
        outputs, source, tail = self.sortable(depth)
        terms = Terms(self.random, outputs)
        part = terms.column("int", "decimal", "double")
        window = f"PARTITION BY {terms.column().sql}" * self.chance(0.7)
        function = self.random.choice(["sum", "sum", "max", "count"])
        total = f"{function}({part.sql}) OVER ({window})"
        if self.chance(0.5):
            return select(
                [*outputs, Column(f"{part.sql} / nullif({total}, 0)", "fuzzy")], source, tail
            )
        kind = "int" if function == "count" else part.kind
        return select([*outputs, Column(total, kind)], source, tail)

    def union(self, depth: int) -> Rows:
        first = select(*self.sortable(depth))
        branches = [first]
        for _ in range(self.random.choice([1, 1, 2])):
            source = self.source(depth - 1)
            terms = self.terms(source)
            outputs = [Column(terms.value(column.kind), column.kind) for column in first.columns]
            branches.append(select(outputs, source))
        operator = f" {self.random.choice(SET_OPERATORS)} "
        return Rows(
            operator.join(branch.sql for branch in branches),
            [replace(column, is_id=False) for column in first.columns],
            sum(branch.size for branch in branches),
            any(branch.is_timed for branch in branches),
        )

    def unnested(self, depth: int) -> Rows:
        source = self.source(depth)
        outputs = [self.elements(source), *self.outputs(source)]
        return select(outputs, replace(source, size=2 * source.size))

    def with_cte(self, depth: int) -> Rows:
        name = f"cte{next(self.numbers)}"
        rows = self.query(depth - 1)
        outer = self.named
        self.named = [replace(rows, sql=name)] * 8
        try:
            body = self.query(0)
        finally:
            self.named = outer
        if f"{name} " not in body.sql:
            raise Unfit
        return replace(body, sql=f"WITH {name} AS ({rows.sql}) {body.sql}")

    def decayed(self, depth: int) -> Rows:
        source = self.source(depth)
        if not source.is_timed:
            raise Unfit
        source = source.where(f"TIMESTAMP '2000-01-01' < {STREAM_TIME}")  # there is a now
        terms = self.terms(source)
        keys = terms.keys([0, 1, 2])
        value = terms.value(self.random.choice(["int", "decimal"]), 0)
        time = terms.column("timestamp", "date").sql
        given, rate = self.random.choice([("1.68", "1.68"), ("INTERVAL '2 days'", "ln(2) / 2")])
        days = f"(epoch({STREAM_TIME}) - epoch(CAST({time} AS TIMESTAMP))) / 86400"
        total = f"⟨decayed_sum({value}, {time}, {given})⟩⟦sum({value} * exp(-{rate} * {days}))⟧"
        scaled = self.random.choice(["{}", "{}", "2.5 * {}", "-{} / 4", "{} * count(*)"])
        tail = f" GROUP BY {commas(keys)}" * bool(keys)
        score = Column(scaled.format(total), "fuzzy")
        if self.chance(0.4):
            return select([*keys, score], source, tail)
        if self.chance(0.4):
            parts = select([score], source, tail)
            return select([Column("sum(c0)", "fuzzy")], replace(parts, sql=f"({parts.sql}) parts"))
        # With no keys shown, near ties do no harm.
        return select([score], source, f"{tail} ORDER BY 1 DESC LIMIT 3")
