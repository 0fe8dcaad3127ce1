"""Generated input, kept outside the checkout."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT
from harness.examples import example_sql, generate, with_own_topics
from harness.oracle import connect
from harness.pipeline import Pipeline, operands

TMALL_SQL = ROOT / "tests/bench/tmall.sql"
TMALL_ROWS = 54_925_330

_HOME_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
_CACHE = Path(os.environ.get("TALLY_CACHE", _HOME_CACHE / "tally")).resolve() / "bench"


@dataclass
class Job:
    """A pipeline and its input."""

    sql: Path
    files: dict[str, Path]

    @property
    def arguments(self) -> list[str]:
        return [str(self.sql), *operands(self.files)]

    def warm(self) -> None:
        """Reads the files, so that no engine waits for the disk."""
        for path in self.files.values():
            with path.open("rb") as file, open(os.devnull, "wb") as nowhere:
                shutil.copyfileobj(file, nowhere)


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """A folder that `write` has filled, now or in an earlier run."""
    folder = _CACHE / name
    if not folder.exists():
        partial = _CACHE / f"{name}.partial"
        partial.mkdir(parents=True, exist_ok=True)
        write(partial)
        partial.rename(folder)
    return folder


def example_files(example: str, rows: int, *extra: str) -> dict[str, Path]:
    name = "-".join([example, str(rows), *extra])
    folder = cached(name, lambda folder: generate(example, folder, rows, *extra))
    return Pipeline(example_sql(example)).files(folder)


def tmall_files(rows: int, order: str) -> dict[str, Path]:
    if rows == TMALL_ROWS and (folder := os.environ.get("TALLY_BENCH_TMALL")):
        return Pipeline(TMALL_SQL).files(Path(folder).resolve() / order)
    return example_files("tmall", rows, order)


def altered_tmall_files(name: str, rows: int, **changes: dict[str, str]) -> dict[str, Path]:
    """The files in time order, with some columns of each table replaced by DuckDB expressions."""
    pipeline = Pipeline(TMALL_SQL)

    def write(folder: Path) -> None:
        for table, path in tmall_files(rows, "time").items():
            changed = changes.get(table, {})
            columns = ", ".join(f"{changed.get(c, c)} AS {c}" for c in pipeline.tables[table].order)
            connect().execute(f"COPY (SELECT {columns} FROM '{path}') TO '{folder / path.name}'")

    return pipeline.files(cached(f"tmall-{rows}-{name}", write))


def tmall_sql(topics: str, format_: str, batch_rows: int = 1) -> str:
    """The twelve reports, over topics whose names begin with `topics`."""
    sql = with_own_topics(TMALL_SQL.read_text(), topics)
    sql = sql.replace("WITH (topic", f"WITH (format = '{format_}', topic")
    return sql.replace("batch_rows = 1000", f"batch_rows = {batch_rows}")
