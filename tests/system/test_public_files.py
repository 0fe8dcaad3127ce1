"""Other people's files give what their README says, and both CSV conformance sets pass."""

import csv
import json
from decimal import Decimal

from test_files import pipeline, rows_of


def test_retail_transactions_add_up(tally, public_data):
    columns = "price DECIMAL(8,2), product TEXT, date DATE, time TIME"
    sql = pipeline(tally, columns, view="SELECT count(time), sum(price) FROM t")
    path = public_data / "retail/transaction_details.csv"
    assert rows_of(tally, sql, path) == [[8100, "211258.30"]]


def test_the_cut_off_last_line_of_taobao_is_its_only_bad_row(tally, public_data):
    columns = "user_id INT, item INT, category INT, action TEXT, ts TIMESTAMP"
    sql = pipeline(tally, columns, "header = false", "SELECT count(*), min(ts) FROM t")
    path = public_data / "taobao_behavior.csv"
    assert ":96169: column ts: '15'" in tally("run", sql, path, status=1).stderr
    assert rows_of(tally, sql, path, "--rejects", "bad") == [[96168, "2017-11-26T01:00:00"]]
    assert len((tally.directory / "bad").read_text().splitlines()) == 1


def read_with_python(path, encoding="utf-8-sig", **dialect):
    with open(path, encoding=encoding, newline="") as file:
        header, *rows = (row for row in csv.reader(file, **dialect) if any(row))
    return header, rows


def test_gbk_reviews_need_their_encoding(tally, public_data):
    path = public_data / "messy/jd_comments_gbk.csv"
    header, rows = read_with_python(path, "gbk")
    text, time = header[1], header[-1]
    columns = f'"{text}" TEXT, "{time}" TIMESTAMP'
    view = f'SELECT count("{time}"), sum(length("{text}")) FROM t'
    assert "encoding = " in tally("run", pipeline(tally, columns, "", view), path, status=1).stderr
    sql = pipeline(tally, columns, "encoding = 'gbk'", view)
    assert rows_of(tally, sql, path) == [[1500, sum(len(row[1]) for row in rows)]]


def test_the_latest_listing_of_each_phone_wins(tally, public_data):
    path = public_data / "messy/jd_phone_list.csv"
    header, rows = read_with_python(path)
    key, comments, flag = header[0], header[4], header[6]
    columns = f'"{key}" BIGINT PRIMARY KEY, "{comments}" TEXT, "{flag}" BOOLEAN'
    latest = {row[0]: [int(row[0]), row[4], row[6] == "True"] for row in rows}
    assert len(latest) < len(rows)
    assert rows_of(tally, pipeline(tally, columns), path) == sorted(latest.values())
    assert "万+'" in tally("run", pipeline(tally, f'"{comments}" INT'), path, status=1).stderr


def test_superstore_needs_only_its_day_order(tally, public_data):
    path = public_data / "messy/superstore_semicolon.csv"
    header, rows = read_with_python(path, delimiter=";")
    sales = (row[header.index("Sales")].replace(".", "").replace(",", ".") for row in rows)
    first = min(row[header.index("Order Date")].split(".")[::-1] for row in rows)
    columns = "row_id INT, order_date DATE, sales DECIMAL(12,2), quantity INT"
    view = "SELECT count(*), sum(sales), min(order_date) FROM t"
    assert "date_format" in tally("run", pipeline(tally, columns, "", view), path, status=1).stderr
    sql = pipeline(tally, columns, "date_format = '%d.%m.%Y'", view)
    expected = [len(rows), str(sum(map(Decimal, sales))), "-".join(first)]
    assert rows_of(tally, sql, path) == [expected]


def test_unquoted_decimal_commas_are_refused(tally, public_data):
    sql = pipeline(tally, "row_id INT, sales DOUBLE")
    message = tally("run", sql, public_data / "messy/superstore_broken.csv", status=1).stderr
    assert ":2: the row has 23 fields, but the header has 20" in message
    assert "decimal comma" in message


def test_long_ids_are_exact_or_refused(tally, public_data):
    path = public_data / "messy/rees46_events.csv"
    _, rows = read_with_python(path)
    sql = pipeline(tally, "category_id BIGINT, event_time TIMESTAMP")
    expected = sorted([int(row[3]), row[0][:19].replace(" ", "T")] for row in rows)
    assert rows_of(tally, sql, path) == expected
    message = tally("run", sql, public_data / "messy/rees46_excel.csv", status=1).stderr
    assert ":2: column category_id: '2.10381E+18' has lost its last digits" in message


def as_texts(tally, path, names, options=""):
    """Sorted, and with NULL as the empty text that both sets expect."""
    sql = pipeline(tally, ", ".join(f'"{name}" TEXT' for name in names), options)
    return sorted([value or "" for value in row] for row in rows_of(tally, sql, path))


def test_csv_spectrum(tally, public_data):
    paths = sorted(public_data.glob("csv-spectrum/csvs/*.csv"))
    assert paths
    for path in paths:
        objects = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_text())
        expected = sorted(list(row.values()) for row in objects)
        assert as_texts(tally, path, objects[0]) == expected, path.name


def test_csv_test_data(tally, public_data):
    paths = sorted(public_data.glob("csv-test-data/csv/*.csv"))
    assert paths
    for path in paths:
        if path.name == "bad-unescaped-quote.csv":  # as DuckDB and Python read it
            header, rows = read_with_python(path)
            assert as_texts(tally, path, header) == rows
            continue
        if path.name.startswith("bad-"):
            sql = pipeline(tally, "foo TEXT, bar TEXT, baz TEXT")
            assert path.name in tally("run", sql, path, status=1).stderr
            continue
        rows = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_text())
        if path.name.startswith("header-"):
            expected = [list(row.values()) for row in rows]
            actual = as_texts(tally, path, ["foo", "bar", "baz"])
        else:
            expected = [row for row in rows if row != [""]]  # tally skips blank lines
            actual = as_texts(tally, path, "abc"[: len(rows[0])], "header = false")
        assert actual == sorted(expected), path.name


def test_init_writes_a_pipeline_that_reads_each_file(tally, public_data):
    paths = [
        *public_data.glob("*.csv"),
        *public_data.glob("retail/*"),
        *public_data.glob("messy/*"),
    ]
    for path in paths:
        if path.stem == "superstore_broken":
            continue
        encoding = "gbk" if "gbk" in path.stem else "utf-8"
        sql = tally.write("p.sql", tally("init", path, "--encoding", encoding).stdout)
        delimiter = ";" if "semicolon" in path.stem else ","
        _, rows = read_with_python(path, encoding, delimiter=delimiter)
        expected = len(rows) + (path.stem == "taobao_behavior")  # which has no header
        assert tally.views(sql)[f"{path.stem}_summary"][0]["row_count"] == expected, path.name
