"""ten times the rows, ten times the views, and one key with half of all events, by `run`"""

import re

from bench.data import TMALL_SQL, Job, altered_tmall_files, tmall_files
from bench.measure import print_at_most, print_costs, print_heading
from bench.session import Session

ROWS = 1_000_000

# Every other event, near enough, is one user's, on one item of one brand.
HOT = "hash(user_id, item_id, time_stamp) % 2 = 0"


def with_copies(copies: int) -> str:
    """Each copy of the reports leaves out another category, or tally would compute them once."""
    tables, _, views = TMALL_SQL.read_text().partition("CREATE VIEW")
    parts = [tables]
    for copy in range(copies):
        parts.append(
            f"CREATE VIEW log_{copy} WITH (publish = false) AS SELECT user_id, item_id, seller_id,"
            f" brand_id, time_stamp FROM user_log WHERE cat_id <> {copy + 1};"
        )
        renamed = re.sub(r"CREATE VIEW \w+", rf"\g<0>_{copy}", f"CREATE VIEW{views}")
        parts.append(renamed.replace("FROM user_log", f"FROM log_{copy}"))
    return "\n".join(parts)


def hot_key_job(rows: int) -> Job:
    changes = {
        column: f"CASE WHEN {HOT} THEN 1 ELSE {column} END"
        for column in ("user_id", "item_id", "seller_id", "brand_id")
    }
    return Job(TMALL_SQL, altered_tmall_files("hot", rows, user_log=changes))


def compare(session: Session, jobs: dict[str, Job], work: float) -> None:
    costs = {name: session.run_checked(job) for name, job in jobs.items()}
    print_costs(costs)
    usual, other = costs.values()
    print_at_most("time", other.wall_seconds / usual.wall_seconds, work)
    print_at_most("memory", other.peak_bytes / usual.peak_bytes, work)


def run(session: Session) -> None:
    rows = session.scaled(ROWS)
    files = tmall_files(rows, "time")
    large = Job(TMALL_SQL, tmall_files(10 * rows, "time"))

    print_heading("Ten times the rows")
    compare(session, {f"{rows:,}": Job(TMALL_SQL, files), f"{10 * rows:,}": large}, 10)

    print_heading(f"Ten times the views, {rows:,} rows")
    copies = {f"{12 * n}": session.write_job(f"x{n}", with_copies(n), files) for n in (1, 10)}
    compare(session, copies, 10)

    print_heading(f"One user, item and brand with half of {10 * rows:,} events")
    compare(session, {"usual": large, "hot key": hot_key_job(10 * rows)}, 1)
