"""the twelve Tmall reports with text ids, by `run`, beside DuckDB and ClickHouse"""

from bench.data import TMALL_SQL, altered_tmall_files
from bench.measure import print_heading
from bench.session import Session
from bench.workloads import race_and_print

ROWS = 10_000_000
TEXT_IDS = {
    "user_id": "'u-' || md5(user_id::TEXT)[:16]",
    "item_id": "'SKU-' || lpad(item_id::TEXT, 10, '0')",
    "cat_id": "'category/' || cat_id",
    "seller_id": "'shop' || seller_id || '.example'",
    "brand_id": "'brand-' || brand_id",
}


def run(session: Session) -> None:
    rows = session.scaled(ROWS)
    print_heading(f"Tmall with text ids of 7 to 18 bytes, {rows:,} rows in time order")
    sql = TMALL_SQL.read_text().replace("_id INT", "_id TEXT")
    files = altered_tmall_files("text", rows, user_log=TEXT_IDS, user_info=TEXT_IDS)
    race_and_print(session, session.write_job("text", sql, files))
