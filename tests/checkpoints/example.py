"""Records for an example, from the copy of its files that the fixture holds."""

import zipfile
from pathlib import Path

import msgpack

from checkpoints.source import Record, Source
from harness.oracle import Oracle
from harness.pipeline import Pipeline, Table
from harness.topics import Topics

FILES = "files.zip"
CUTS = [0, 60, 80, 100]  # where each stage begins, in percent of a file
BATCH_ROWS = 50


class Example(Source):
    stage_count = 1

    def __init__(self, pipeline: Path, topics: Topics, scratch: Path) -> None:
        with zipfile.ZipFile(pipeline.parent / FILES) as archive:
            archive.extractall(scratch)
        super().__init__(pipeline, topics, Oracle(pipeline, Pipeline(pipeline).files(scratch)))
        if "comments" in self.oracle.pipeline.tables:
            self.oracle.segment("comments", "text")
        for name in self.oracle.pipeline.tables:
            self.oracle.db.execute(f'CREATE TABLE "{name} file" AS FROM "{name} input"')
            self.oracle.db.execute(f'TRUNCATE "{name} input"')
        self._stage = 0

    def next_stage(self) -> list[Record]:
        start, end = CUTS[self._stage : self._stage + 2]
        self._stage += 1
        tables = self.oracle.pipeline.tables.values()
        return [record for table in tables for record in self._slice(table, start, end)]

    def _slice(self, table: Table, start: int, end: int) -> list[Record]:
        db, file = self.oracle.db, f'"{table.name} file"'
        percent = f"rowid * 100 // (SELECT count(*) FROM {file})"
        source = f"FROM {file} WHERE {percent} BETWEEN {start} AND {end - 1} ORDER BY rowid"
        db.execute(f'INSERT INTO "{table.name} input" {source}')
        names, rows = list(table.columns), db.sql(f"SELECT COLUMNS(*)::TEXT {source}").fetchall()
        if table.key:
            maps = [dict(zip(names, row, strict=True)) for row in rows]
            return [Record(table.name, row[table.key[0]], msgpack.packb(row)) for row in maps]
        batches = [rows[at : at + BATCH_ROWS] for at in range(0, len(rows), BATCH_ROWS)]
        return [Record(table.name, None, msgpack.packb([names, *batch])) for batch in batches]
