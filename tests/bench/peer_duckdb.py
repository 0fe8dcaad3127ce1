"""DuckDB, in memory. The answers that it hands back have exact counts in place of sketches."""

from bench.peer import Outcome, Stopwatch, command_line, is_shared_aggregate, narrowed
from harness.oracle import all_columns, connect, fetch, read_csv, spell_out_clock, without_sketches


def main() -> None:
    pipeline, files = command_line()
    db = connect()
    db.execute("SET preserve_insertion_order = false; SET enable_progress_bar = false")
    queries = {view.name: spell_out_clock(pipeline, view.query) for view in pipeline.views.values()}

    stopwatch = Stopwatch()
    for name, table in pipeline.tables.items():
        columns = all_columns(narrowed(pipeline, table))
        db.execute(f"CREATE TABLE {name} AS SELECT {columns} FROM ({read_csv(table, files[name])})")
    for name, view in pipeline.views.items():
        kind = "TABLE" if view.is_board or is_shared_aggregate(view) else "VIEW"
        db.execute(f"CREATE {kind} {name} AS {queries[name]}")
    cost = stopwatch.read()

    db.execute("SET preserve_insertion_order = true")
    answers = {}
    for view in pipeline.boards:
        exact = without_sketches(queries[view.name])
        answers[view.name] = fetch(db, exact if view.sketches else f"FROM {view.name}")
    Outcome(cost, answers).send()


main()
