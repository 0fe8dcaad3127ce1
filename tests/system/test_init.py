"""From a file to a leaderboard in two commands."""

import re


def init(tally, name, content, *flags):
    """The column types that init chooses, its whole pipeline, and that pipeline's views."""
    sql = tally("init", tally.write(name, content), *flags).stdout
    types = dict(re.findall(r"^    (.+?) ([A-Z]+(?:\(\d+,\d+\))?)(?:,|$|  --)", sql, re.MULTILINE))
    return types, sql, tally.views(tally.write("p.sql", sql))


def test_a_spreadsheet_export_becomes_a_leaderboard(tally):
    types, sql, views = init(
        tally,
        "Shop Orders.csv",
        "Orders of 2024;;;;;\n"
        "Order ID;Group;Price;Sold;Zip;Paid\n"
        "1;tea;1.234,5;01.02.2024;01067;yes\n"
        "2;tea;2,5;13.02.2024;10115;no\n"
        "3;rum;3;13.02.2024;80331;no\n",
    )
    assert types == {
        "order_id": "BIGINT",
        '"group"': "TEXT",
        "price": "DECIMAL(18,2)",
        "sold": "DATE",
        "zip": "TEXT",
        "paid": "BOOLEAN",
    }
    assert "date_format = '%d.%m.%Y'" in sql
    assert views["top_group"][0] == {"group": "tea", "row_count": 2, "total_price": 1237}
    assert [row["day"] for row in views["shop_orders_by_day"]] == ["2024-02-13", "2024-02-01"]


def test_what_could_be_read_two_ways_stays_text_until_a_flag_settles_it(tally):
    content = 'day,size\n01/02/2024,"1,234"\n'
    types, sql, _ = init(tally, "t.csv", content)
    assert types == {"day": "TEXT", "size": "TEXT"}
    assert "once date_format says" in sql and "once decimal" in sql
    types, _, _ = init(tally, "t.csv", content, "--date-format", "%m/%d/%Y", "--decimal", ".")
    assert types == {"day": "DATE", "size": "DECIMAL(18,2)"}


def test_a_first_row_of_values_is_not_a_header(tally):
    types, _, views = init(tally, "t.tsv", "7\tpv\n8\tpv\n")
    assert types == {"column1": "BIGINT", "column2": "TEXT"}
    assert views["t_summary"] == [{"row_count": 2}]


def test_json_lines_give_their_keys(tally):
    content = '{"userId": 1, "ts": 1511658000}\n{"userId": 1, "props": {"os": "ios"}}\n'
    types, _, _ = init(tally, "t.jsonl", content)
    assert types == {'"userId"': "BIGINT", "ts": "TIMESTAMP", "props": "JSON"}


def test_names_from_the_file_stay_names(tally):
    content = '"a"" INT); DROP TABLE t; --",,"two\nlines",x,x,价格(元)\np,1,2,3,4,5\n'
    _, _, views = init(tally, "it's.csv", content)
    assert views["it_s_summary"][0]["row_count"] == 1
    assert views["top_a_int_drop_table_t"] == [{'a" INT); DROP TABLE t; --': "p", "row_count": 1}]
