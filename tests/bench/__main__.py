"""make bench ARGS='[NAME ...] [--scale X] [--repeat N]'"""

import argparse
import os
import platform
import re
import tempfile
from importlib.metadata import version
from pathlib import Path

from bench import (
    cluster,
    edits,
    flink,
    freshness,
    growth,
    http,
    live,
    nexmark,
    profiles,
    records,
    restart,
    startup,
    text,
    tmall,
    window,
    workloads,
)
from bench.session import Session

BENCHMARKS = {
    "tmall": tmall,
    "live": live,
    "restart": restart,
    "cluster": cluster,
    "edits": edits,
    "workloads": workloads,
    "profiles": profiles,
    "http": http,
    "window": window,
    "text": text,
    "records": records,
    "flink": flink,
    "nexmark": nexmark,
    "freshness": freshness,
    "growth": growth,
    "startup": startup,
}

VARIABLES = """
variables:
  TALLY_CACHE        generated data is kept in bench/ here (default: ~/.cache/tally)
  TALLY_BENCH_TMALL  a folder whose time/ and user/ already hold the full-size Tmall files
"""


def parse_arguments() -> argparse.Namespace:
    listing = "".join(f"\n  {name:10} {module.__doc__}" for name, module in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        usage=__doc__,
        epilog=f"benchmarks:{listing}\n{VARIABLES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    parser.add_argument("--scale", type=float, default=1, help="share of the full size")
    parser.add_argument("--repeat", type=int, default=1, help="runs of each engine, for the median")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {', '.join(unknown)}")
    return arguments


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{memory / 2**30:.0f} GiB; DuckDB {version('duckdb')}, chdb {version('chdb')}"
    )


def main() -> None:
    arguments = parse_arguments()
    print(describe_machine())
    for name in arguments.names or BENCHMARKS:
        with (
            tempfile.TemporaryDirectory(prefix="tally-bench-") as scratch,
            Session(Path(scratch), arguments.scale, arguments.repeat) as session,
        ):
            BENCHMARKS[name].run(session)


main()
