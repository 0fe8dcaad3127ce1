"""What a process costs, and how figures are printed."""

import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int


def measure(command: Sequence[object], variables: Mapping[str, str]) -> Cost:
    return measure_output(command, variables)[0]


def measure_output(command: Sequence[object], variables: Mapping[str, str]) -> tuple[Cost, str]:
    """GNU time forks the command. A child of ours would count our own peak memory as its own."""
    with tempfile.NamedTemporaryFile("r") as usage:
        timed = ["time", "--output", usage.name, "--format", "%U %S %M", *map(str, command)]
        started = time.perf_counter()
        result = subprocess.run(timed, env=variables, capture_output=True, text=True)
        wall = time.perf_counter() - started
        assert result.returncode == 0, f"{command} exited {result.returncode}:\n{result.stderr}"
        user, system, kibibytes = usage.read().split()
    return Cost(wall, float(user) + float(system), int(kibibytes) * 1024), result.stdout


def print_heading(text: str) -> None:
    print(f"\n## {text}", flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print()
    for label, *figures in lines:
        cells = [label.ljust(widths[0]), *map(str.rjust, figures, widths[1:], strict=True)]
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def print_costs(costs: Mapping[str, Cost]) -> None:
    print_table(
        ["", "wall s", "CPU s", "peak MB"],
        (
            [name, f"{c.wall_seconds:.3f}", f"{c.cpu_seconds:.2f}", f"{c.peak_bytes / 1e6:,.0f}"]
            for name, c in costs.items()
        ),
    )


def print_at_least(what: str, ratio: float, goal: float) -> None:
    _print_goal(what, ratio, f"at least {goal:g}x", ratio >= goal)


def print_at_most(what: str, ratio: float, goal: float) -> None:
    _print_goal(what, ratio, f"at most {goal:g}x", ratio <= goal)


def _print_goal(what: str, ratio: float, goal: str, met: bool) -> None:
    print(f"- {what}: {ratio:.2f}x (goal: {goal}, {'met' if met else 'MISSED'})", flush=True)
