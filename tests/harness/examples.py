"""The example pipelines, and data for them from their generators (`make generators`)."""

import re
import subprocess
from pathlib import Path

from harness import ROOT
from harness.binary import BINARY
from harness.pipeline import Pipeline

EXAMPLES = sorted(path.stem for path in ROOT.glob("examples/*/*.sql"))


def example_sql(example: str) -> Path:
    return ROOT / "examples" / example / f"{example}.sql"


def generate(example: str, directory: Path, rows: int, *extra: str) -> dict[str, Path]:
    """Writes the example's files, and returns each table's."""
    generator = BINARY.parent / "generate" / example
    subprocess.run([generator, directory, str(rows), "1", *extra], check=True)
    return Pipeline(example_sql(example)).files(directory)


def with_own_topics(sql: str, name: str) -> str:
    """The same pipeline, with each table on the topic NAME.TABLE. Every table must have options."""
    table = r"(CREATE TABLE (\w+) [^;]*?\) WITH \()"
    return re.sub(table, rf"\1topic = '{name}.\2', ", sql)
