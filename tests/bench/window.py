"""memory of a one-hour window over 10, 30 and 100 hours of events"""

from functools import partial
from pathlib import Path

from bench.data import Job, cached
from bench.measure import print_at_most, print_costs, print_heading
from bench.session import Session
from harness.oracle import connect

SQL = Path(__file__).with_suffix(".sql")
ROWS_PER_HOUR = 200_000


def write_clicks(hours: int, per_hour: int, folder: Path) -> None:
    """Users and items keep being replaced by new ones, so state that is not freed shows."""
    connect().execute(f"""
        COPY (
            SELECT i // 8 + hash(i) % {per_hour // 8} AS user_id,
                   i // 40 + hash(i, 1) % (1 + hash(i, 2) % {per_hour // 40}) AS item_id,
                   TIMESTAMP '2024-01-01' + to_seconds(i * 3600 // {per_hour}) AS ts
            FROM range({hours * per_hour}) counted(i)
        ) TO '{folder / "clicks.csv"}'
    """)


def run(session: Session) -> None:
    per_hour = session.scaled(ROWS_PER_HOUR)
    print_heading(f"A one-hour window, {per_hour:,} events an hour, by `run --redis`")
    costs = {}
    for hours in (10, 30, 100):
        folder = cached(f"clicks-{hours}x{per_hour}", partial(write_clicks, hours, per_hour))
        job = Job(SQL, {"clicks": folder / "clicks.csv"})
        costs[f"{hours} hours"] = session.run_checked(job, publish=True)
    print_costs(costs)
    growth = costs["100 hours"].peak_bytes / costs["10 hours"].peak_bytes
    print_at_most("memory after ten times the events", growth, 1.25)
