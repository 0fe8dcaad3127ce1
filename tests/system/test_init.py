"""From a file to a leaderboard in two commands."""

import re

import duckdb
import pytest


def init(tally, name, content, *flags):
    """The column types that init chooses, its whole pipeline, and that pipeline's views."""
    sql = tally("init", tally.write(name, content), *flags).stdout
    types = dict(
        re.findall(r"^    (.+?) ([A-Z]+(?:\(\d+,\d+\)|\[\])?)(?:,|$|  --)", sql, re.MULTILINE)
    )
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


def test_a_point_between_semicolons_could_mark_thousands(tally):
    assert init(tally, "t.csv", "a;qty\nx;1.234\n")[0]["qty"] == "TEXT"
    assert init(tally, "t.csv", "a,qty\nx,1.234\n")[0]["qty"] == "DECIMAL(18,4)"
    types, _, views = init(tally, "t.csv", "a;qty\nx;1.234\ny;1.000.000\n")
    assert (types["qty"], views["t_summary"][0]["total_qty"]) == ("DECIMAL(18,2)", 1_001_234)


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


def days_of(views) -> dict[str, int]:
    return {row["day"]: row["row_count"] for row in views["t_by_day"]}


@pytest.mark.parametrize(
    "values, days",
    [
        (["04-30-22", "05-01-22"], ["2022-04-30", "2022-05-01"]),
        (["12/1/10 8:26", "12/13/10 9:00"], ["2010-12-01", "2010-12-13"]),
        (["25-Feb-19", "1-Mar-19"], ["2019-02-25", "2019-03-01"]),
        (["30.04.99", "01.05.99"], ["1999-04-30", "1999-05-01"]),
        ([f"{day}/12/23" for day in range(13, 20)], [f"2023-12-{day}" for day in range(13, 20)]),
    ],
)
def test_two_digit_years_get_their_century(tally, values, days):
    _, _, views = init(tally, "t.csv", "sold,n\n" + "".join(f"{value},1\n" for value in values))
    assert days_of(views) == dict.fromkeys(days, 1)


@pytest.mark.parametrize(
    "name, values",
    [
        ("sold", ["12/1/10 8:26", "12/2/10 9:00"]),
        ("born", ["04-30-55", "05-01-80"]),
        ("os", ["14.2.1", "13.1.2"]),
        ("os", ["14.2.10", "13.1.45"]),
        ("app_version", ["1.10", "1.1"]),
        ("agent", ["007", "12"]),
        ("contact", ["+4930901820", "4930901821"]),
    ],
)
def test_what_a_type_would_change_stays_text(tally, name, values):
    content = f"{name},n\n" + "".join(f"{value},1\n" for value in values)
    types, _, _ = init(tally, "t.csv", content)
    assert types[name] == "TEXT"


@pytest.mark.parametrize(
    "values",
    [
        ["2024-03-05 02:30 +0500"],
        ["2024-03-05T00:10:00+05:45", "2024-03-05T23:50:00+05:45"],
        ["2024-03-05T23:30:00-08:00"],
        ["05/Mar/2024:02:30:00 +0500"],
        ["2024-03-05 02:30 +0500", "2024-03-05 23:30 -0800"],
        ["2024-03-05T02:30:00+05:00", "2024-03-05T23:30:00-08:00", "2024-03-05T12:00:00Z"],
    ],
)
def test_a_time_with_an_offset_counts_on_the_day_that_it_names(tally, values):
    _, _, views = init(tally, "t.csv", "at,n\n" + "".join(f"{value},1\n" for value in values))
    assert days_of(views) == {"2024-03-05": len(values)}


def test_offsets_that_differ_still_give_the_instants(tally):
    content = "ts,n\n2024-03-05T02:30:00+05:00,1\n2024-03-05T23:30:00-08:00,1\n"
    _, sql, _ = init(tally, "t.csv", content)
    view = "CREATE VIEW v AS SELECT CAST(epoch(min(ts_instant)) AS BIGINT) AS first FROM t;"
    [(first,)] = duckdb.sql(f"SELECT epoch(min(ts)) FROM '{tally.directory}/t.csv'").fetchall()
    assert "time = 'ts_instant'" in sql
    assert tally.views(tally.write("p.sql", sql + view))["v"] == [{"first": first}]


ROWS = "".join(f"item {i},{i},x\n" for i in range(1, 11))
LAYOUTS = {
    "many titles": ("".join(f"Note {i}\n" for i in range(22)) + "name,qty,tag\n" + ROWS, "qty"),
    "many titles with commas": ("Made by,someone\n" * 22 + "name,qty,tag\n" + ROWS, "qty"),
    "padded titles": ("Account:,123,\n" * 22 + ",,\nname,qty,tag\n" + ROWS, "qty"),
    "titles and semicolons": ("a, b\n" * 22 + ("name,qty,tag\n" + ROWS).replace(",", ";"), "qty"),
    "a title and no header": ("Stock\n" + ROWS, None),
    "groups of columns": ("name,Sold,\n,qty,tag\n" + ROWS, "sold_qty"),
    "names that repeat": (",In,Out\nname,qty,qty\n" + ROWS, "in_qty"),
    "units": ("name,weight,tag\n,qty,\n" + ROWS, "weight_qty"),
    "from pandas": (",Sold,Sold\n,qty,tag\nname,,\n" + ROWS, "sold_qty"),
    "single quotes": ("'name','qty','tag'\n" + ROWS.replace("item 3", "'a,b'"), "qty"),
    "a rule": ("name,qty,tag\n----,---,---\n" + ROWS, "qty"),
    "subtotals": ("name,qty,tag\n" + ROWS.replace("item 3", "Subtotal,3,\nitem 3"), "qty"),
    "a total": ("name,qty,tag\n" + ROWS + "Total,55,\n", "qty"),
    "escapes": ("name,qty,tag\n" + ROWS.replace("item 3", r'"24\", wide"'), "qty"),
}


@pytest.mark.parametrize("case", LAYOUTS)
def test_each_layout_gives_the_same_rows(tally, case):
    content, measure = LAYOUTS[case]
    types, _, views = init(tally, "t.csv", content)
    assert list(types.values()) == ["TEXT", "BIGINT", "TEXT"]
    total = {f"total_{measure}": 55} if measure else {}
    assert views["t_summary"] == [{"row_count": 10} | total]


@pytest.mark.parametrize("short", ["ann,red,,,\n", "ann,,,,\n"])
def test_short_rows_are_not_taken_for_titles(tally, short):
    content = short * 5 + "bob,blue,a,b,c\n" + "cat,blue,d,e,f\n" * 9
    failed = tally("init", tally.write("t.csv", content), status=1)
    assert "line 6 looks like a header" in failed.stderr
    assert init(tally, "t.csv", content, "--no-header")[2]["t_summary"] == [{"row_count": 15}]
    assert init(tally, "t.csv", content, "--skip", 5)[2]["t_summary"] == [{"row_count": 9}]

    numbered = "".join(f"{i},ann,,,\n" for i in range(5)) + "5,bob,a,b,c\n" * 9
    assert init(tally, "t.csv", numbered)[2]["t_summary"] == [{"row_count": 14}]


def test_subtotals_of_a_long_first_group_are_found(tally):
    content = "region,qty\n" + "East,1\n" * 20_000 + "East Total,20000\nWest,5\nWest Total,5\n"
    _, _, views = init(tally, "t.csv", content)
    assert views["t_summary"] == [{"row_count": 20_001, "total_qty": 20_005}]


def test_a_row_that_the_pipeline_cannot_read_fails_its_proof(tally):
    content = "name,qty,tag\n" + ROWS + "late,1\n"
    for operand, name in [(tally.write("t.csv", content), "t.csv"), ("-", "standard input")]:
        failed = tally("init", operand, stdin=content, status=1)
        assert f"{name}:12: the row has 2 fields" in failed.stderr
        assert "qty BIGINT" in failed.stdout


def test_a_code_past_the_sample_keeps_its_zeros(tally):
    rows = f"10001,{'x' * 200},1\n" * 45_000
    types, sql, _ = init(tally, "t.csv", f"area,note,qty\n{rows}00501,x,1.5\n")
    assert (types["area"], types["qty"]) == ("TEXT", "DECIMAL(18,2)")
    view = "CREATE VIEW v AS SELECT min(area) AS area FROM t;"
    assert tally.views(tally.write("p.sql", sql + view))["v"] == [{"area": "00501"}]


@pytest.mark.parametrize("later", ["area\n7\n00501\n", '{"area": 7}\n\n{"area": "00501"}\n'])
def test_a_code_in_a_later_file_is_refused(tally, later):
    init(tally, "t.csv", "area\n10001\n0\n")
    failed = tally("run", "p.sql", tally.write("later", later), status=1)
    assert "later:3: column area: '00501' would lose its leading zero" in failed.stderr


def test_json_lines_give_their_format_lists_and_strings(tally):
    content = (
        '{"tags": ["a", "b"], "sizes": [1, 2], "shares": [0.5], "items": [{}], "pin": "1234"}\n'
        '{"tags": [], "sizes": [null], "shares": [1], "items": [], "pin": "5678"}\n'
    )
    types, sql, _ = init(tally, "t.jsonl", content)
    assert "format = 'json'" in sql
    assert types == {
        "tags": "TEXT[]",
        "sizes": "BIGINT[]",
        "shares": "DOUBLE[]",
        "items": "JSON",
        "pin": "TEXT",
    }


def test_lists_in_a_csv_file(tally):
    types, _, _ = init(tally, "t.csv", "a;b;c\n['x', 'y'];[1, 2];[deleted]\n[];[3];[removed]\n")
    assert types == {"a": "TEXT[]", "b": "BIGINT[]", "c": "TEXT"}


def test_the_event_time_is_one_that_every_row_has_behind_it(tally):
    content = "birthday,due,shipped,ordered\n1980-01-01,2999-01-01,,2024-01-01 10:00:00\n"
    _, sql, _ = init(tally, "t.csv", content + "1981-01-01,2024-01-01,2024-01-03,2024-01-02\n")
    assert "time = 'ordered'" in sql


def test_a_key_is_declared_only_where_the_file_bears_it_out(tally):
    def key_line(name, content):
        sql = init(tally, name, content)[1]
        return next((line.strip() for line in sql.splitlines() if "PRIMARY KEY" in line), "")

    assert key_line("users.csv", "user_id,name\n1,a\n2,b\n").startswith("PRIMARY KEY (user_id)")
    assert key_line("clicks.csv", "user_id,page\n1,a\n2,b\n").startswith("-- PRIMARY KEY (user_id)")
    assert key_line("users.csv", "user_id,name\n1,a\n1,b\n") == ""
