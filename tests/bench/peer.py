"""What the peers share. Each is a process: `python -m bench.peer_NAME P.sql TABLE=FILE ...`.

A peer loads the files and answers each view once. It gets every fair advantage: it loads only the
columns that views read, keeps no primary keys, computes each unpublished aggregate once, and is
timed without Python's start-up or the conversion of its answers.
"""

import pickle
import re
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

from bench.measure import Cost
from harness.pipeline import Pipeline, Table, View
from harness.rows import Row

Answers = dict[str, list[Row]]


@dataclass
class Outcome:
    cost: Cost
    answers: Answers

    def send(self) -> None:
        pickle.dump(self, sys.stdout.buffer)


class Stopwatch:
    def __init__(self) -> None:
        self._wall = time.perf_counter()
        self._cpu = time.process_time()

    def read(self) -> Cost:
        wall, cpu = time.perf_counter() - self._wall, time.process_time() - self._cpu
        peak = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
        assert peak
        return Cost(wall, cpu, int(peak[1]) * 1024)


def command_line() -> tuple[Pipeline, dict[str, Path]]:
    pairs = (operand.partition("=") for operand in sys.argv[2:])
    return Pipeline(Path(sys.argv[1])), {table: Path(file) for table, _, file in pairs}


def narrowed(pipeline: Pipeline, table: Table) -> Table:
    """The table, giving only the columns that some view names."""
    words = {word for view in pipeline.views.values() for word in re.findall(r"\w+", view.query)}
    return replace(table, order=[name for name in table.order if name in words])


def is_shared_aggregate(view: View) -> bool:
    return not view.is_board and "GROUP BY" in view.query
