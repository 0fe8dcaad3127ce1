"""the other four examples by `run`, beside DuckDB and ClickHouse"""

import re

from bench.data import Job, example_files
from bench.measure import print_at_least, print_costs, print_heading
from bench.session import Session
from harness.examples import example_sql
from harness.pipeline import Pipeline

# The published retail files are so small that they time little but start-up, so retail also runs
# at a million rows. The members file has no published size.
SIZES = [
    ("phones", 477_008),
    ("retail", 8_100),
    ("retail", 1_000_000),
    ("members", 1_000_000),
    ("tv", 3_360_218),
]


def common_ground(session: Session, example: str, rows: int) -> Job:
    """The example without what the peers lack: word segmentation and profiles."""
    sql = example_sql(example).read_text()
    for view in Pipeline(example_sql(example)).views.values():
        if "words(" in view.query or "profile" in view.options:
            print(f"- left out for every engine: {view.name}")
            sql = re.sub(rf"CREATE VIEW {view.name}\b[^;]*;", "", sql)
    return session.write_job(example, sql, example_files(example, rows))


def race_and_print(session: Session, job: Job) -> None:
    costs, _ = session.race(job)
    print_costs(costs)
    tally, *peers = costs.values()
    print_at_least("speed over the faster peer", min(peers).wall_seconds / tally.wall_seconds, 2)


def run(session: Session) -> None:
    for example, full_size in SIZES:
        rows = session.scaled(full_size)
        print_heading(f"{example}, {rows:,} rows")
        race_and_print(session, common_ground(session, example, rows))
