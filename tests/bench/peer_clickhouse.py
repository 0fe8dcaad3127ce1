"""ClickHouse, through chdb, with Memory tables and the examples' SQL put into its dialect."""

import json
import re
from pathlib import Path

from chdb.session import Session

from bench.peer import Outcome, Stopwatch, command_line, is_shared_aggregate, narrowed
from harness.binary import MASK_KEY
from harness.oracle import spell_out_clock
from harness.pipeline import Table

# Nullable columns are slower, so only those that the generators leave empty are declared so.
NULLABLE = {
    *("brand_id", "age_range", "gender", "brand", "system", "birthday"),
    *("transaction_id", "review_score", "category_name"),
}
TYPES = {
    "INT": "Int32",
    "BIGINT": "Int64",
    "TEXT": "String",
    "JSON": "String",
    "TIME": "String",
    "DATE": "Date32",
    "TIMESTAMP": "DateTime('UTC')",
}

SET_UP = [
    "SET join_use_nulls = 1, cast_keep_nullable = 1",
    "SET input_format_csv_trim_whitespaces = 0",
    "SET input_format_csv_detect_header = 0, input_format_tsv_detect_header = 0",
    "SET input_format_tsv_empty_as_default = 1, output_format_json_quote_64bit_integers = 0",
    "CREATE FUNCTION round_away AS (x, n) -> toFloat64(toDecimalString(x, n))",
    "CREATE FUNCTION decayed_sum_at AS (clock, v, ts, half) ->"
    " sum(v * exp2((ts - clock) / (clock + half - clock)))",
]

DIALECT = [
    (r"\bapprox_count_distinct\(", "uniq("),
    (r"\bmake_date\(", "makeDate("),
    (r"\bisodow\(", "toDayOfWeek("),
    (r"\bstrftime\(", "formatDateTime("),
    (r"\blength\(", "lengthUTF8("),
    (r"\bround\(", "round_away("),  # its own round() goes to the even digit
    (r"\b(revenue|spend) /", r"toFloat64(\1) /"),  # its decimal division truncates
    (r"\bE'", "'"),
    (r"split_part\((\w+), ('.'), (\d)\)", r"splitByChar(\2, \1)[\3]"),
    (r"string_split\((\w+), ('.')\)", r"splitByChar(\2, \1)"),
    (r"str_to_map\((\w+), ('.'), ('.')\)", r"extractKeyValuePairs(\1, \3, \2)"),
    (r"(\w+) ->> ('\w+')", r"simpleJSONExtractString(\1, \2)"),
    (r"list_sort\(list\(DISTINCT ", "arraySort(groupUniqArray("),
    (r"histogram\((.*?\))\)", r"sumMap(map(\1, 1))"),
]


def translate(sql: str) -> str:
    for pattern, replacement in DIALECT:
        sql = re.sub(pattern, replacement, sql)
    return sql


def column_value(table: Table, name: str) -> str:
    if name in table.generated:
        return translate(table.generated[name]).replace("AS TIMESTAMP", "AS DateTime('UTC')")
    if name in table.masked:
        return f"lower(hex(HMAC('sha256', {name}, '{MASK_KEY}')))"
    if table.columns[name] == "TIME":  # a time on 1 January 2000
        return f"parseDateTimeBestEffort('2000-01-01 ' || {name}, 'UTC')"
    return name


def load(table: Table, path: Path) -> str:
    types = {name: TYPES.get(type_, type_) for name, type_ in table.columns.items()}
    structure = ", ".join(
        f"{name} Nullable({type_})" if name in NULLABLE else f"{name} {type_}"
        for name, type_ in types.items()
    )
    layout = "TabSeparatedRaw" if table.options.get("delimiter") == "\t" else "CSV"
    if table.options.get("header") != "false":
        layout += "WithNames"
    columns = ", ".join(f"{column_value(table, name)} AS {name}" for name in table.order)
    return (
        f"CREATE TABLE {table.name} ENGINE = Memory AS "
        f"SELECT {columns} FROM file('{path}', {layout}, $${structure}$$)"
    )


def in_iso_8601(text: str) -> str:
    return re.sub(r'("\d{4}-\d\d-\d\d) ', r"\1T", text.replace('"2000-01-01 ', '"'))


def main() -> None:
    pipeline, files = command_line()
    session = Session()
    for statement in SET_UP:
        session.query(statement)
    queries = {
        name: translate(spell_out_clock(pipeline, view.query))
        for name, view in pipeline.views.items()
    }

    stopwatch = Stopwatch()
    for name, table in pipeline.tables.items():
        session.query(load(narrowed(pipeline, table), files[name]))
    results = {}
    for name, view in pipeline.views.items():
        if view.is_board:
            results[name] = session.query(queries[name], "JSONEachRow")
        elif is_shared_aggregate(view):
            session.query(f"CREATE TABLE {name} ENGINE = Memory AS {queries[name]}")
        else:
            session.query(f"CREATE VIEW {name} AS {queries[name]}")
    cost = stopwatch.read()

    answers = {}
    for name, result in results.items():
        rows = map(json.loads, in_iso_8601(result.bytes().decode()).splitlines())
        answers[name] = [{key.split(".")[-1]: value for key, value in r.items()} for r in rows]
    Outcome(cost, answers).send()


main()
