"""Each way of saving a file gives the clean file's rows, or a message with the place and cause."""

import bz2
import csv
import gzip
import io
import json
import lzma
import tarfile
import zipfile
from compression import zstd
from pathlib import Path

import duckdb
import pytest

COLUMNS = "id BIGINT, name TEXT, price DECIMAL(10,2), sold TIMESTAMP, paid BOOLEAN"
HEADER = ["id", "name", "price", "sold", "paid"]
ROWS = [
    ["1", "华为 Mate", "1299.50", "2019-02-25 00:19:00", "true"],
    ["2", 'Soup, "thick";\tx|y\nz', "4.00", "2019-12-13 18:23:00", "false"],
    ["17850", "NA", "", "2020-01-31 12:05:00", ""],
]


def table_text(rows=None, header=HEADER, **dialect) -> str:
    out = io.StringIO()
    rows = ROWS if rows is None else rows
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(
        [header, *rows] if header else rows
    )
    return out.getvalue()


def respelt(column: str, *values: str) -> str:
    rows = [list(row) for row in ROWS]
    for row, value in zip(rows, values, strict=True):
        row[HEADER.index(column)] = value
    return table_text(rows)


def pipeline(tally, columns=COLUMNS, options="", view="SELECT * FROM t ORDER BY 1") -> Path:
    options = f" WITH ({options})" if options else ""
    return tally.write("p.sql", f"CREATE TABLE t ({columns}){options};\nCREATE VIEW v AS {view};")


def save(tally, content: str | bytes, name="t.csv") -> str:
    (tally.directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def rows_of(tally, sql: Path, *arguments, stdin="") -> list[list]:
    output = tally("run", sql, *arguments, "--view", "v", "--format", "json", stdin=stdin).stdout
    rows = (json.loads(line, parse_float=str) for line in output.split("\n") if line)
    return [[value for name, value in row.items() if name != "view"] for row in rows]


EXPECTED = [
    [1, "华为 Mate", "1299.50", "2019-02-25T00:19:00", True],
    [2, 'Soup, "thick";\tx|y\nz', "4.00", "2019-12-13T18:23:00", False],
    [17850, "NA", None, "2020-01-31T12:05:00", None],
]
CLEAN = table_text()
LINES = [table_text([row], None) for row in [HEADER, *ROWS]]

FORMS = {
    "clean": (CLEAN, ""),
    "no last line break": (CLEAN[:-1], ""),
    "semicolons": (table_text(delimiter=";"), ""),
    "tabs": (table_text(delimiter="\t"), ""),
    "pipes": (table_text(delimiter="|"), ""),
    "another delimiter": (table_text(delimiter="\x01"), r"delimiter = '\001'"),
    "a delimiter of several bytes": (table_text(delimiter="，"), "delimiter = '，'"),
    "single quotes": (table_text(quotechar="'"), "quote = ''''"),
    "everything quoted": (table_text(quoting=csv.QUOTE_ALL, lineterminator="\r\n"), ""),
    "byte order mark": ("\ufeff" + CLEAN, ""),
    "CRLF": (table_text(lineterminator="\r\n"), ""),
    "CR": (table_text(lineterminator="\r", quoting=csv.QUOTE_ALL), ""),
    "titles": ('sep=,\nSales of 12" tablets,,,,\n\n' + CLEAN, ""),
    "blank rows": ('\n,,,,\n  \n"","",,,\r\n'.join(LINES) + "\n\n", ""),
    "trailing separators": (table_text([[*row, "", ""] for row in ROWS]), ""),
    "trailing separators throughout": (table_text(lineterminator="\0").replace("\0", ",\n"), ""),
    "repeated header": (CLEAN.replace("17850", "\ufeff" + LINES[0].upper() + "17850"), ""),
    "names in another case": (table_text(header=[" ID", "Name ", "PRICE", "Sold", "paid"]), ""),
    "another order": (table_text([row[::-1] for row in ROWS], HEADER[::-1]), ""),
    "undeclared columns": (table_text([["x", *row] for row in ROWS], ["", *HEADER]), ""),
    "spaces after separators": (
        table_text(delimiter="\x01", quoting=csv.QUOTE_ALL).replace("\x01", ", "),
        "",
    ),
    "aligned": (
        table_text(delimiter="\x01", quoting=csv.QUOTE_ALL).replace("\x01", "    "),
        "delimiter = ' '",
    ),
    "no header": (table_text(header=None, delimiter=";"), "header = false"),
    "GBK": (CLEAN.encode("gbk"), "encoding = 'gbk'"),
    "UTF-16": (CLEAN.encode("utf-16"), "encoding = 'utf-16'"),
    "integers": (respelt("id", " 1 ", "+2", "17850.0"), ""),
    "thousands": (respelt("id", "1", "2", "17,850"), "decimal = '.'"),
    "decimal commas": (respelt("price", "1.299,50", "4,0", "\\N"), ""),
    "thousands marks": (respelt("price", "1,299.5", "4", "NULL"), ""),
    "a NULL of its own": (respelt("price", "1 299,5", "4", "-999"), "\"null\" = '-999'"),
    "truth values": (respelt("paid", "Y", "0", "NA"), ""),
    "dates": (respelt("sold", "2019/2/25 0:19", "13.12.2019 6:23 PM", "20200131120500"), ""),
    "dates in words": (
        respelt("sold", "2019年2月25日 00:19", "Dec 13, 2019 18:23", "31 January 2020 12:05 PM"),
        "",
    ),
    "zones and epochs": (
        respelt("sold", "2019-02-25T08:19:00+08:00", "1576261380", "1580472300000"),
        "",
    ),
    "a date format": (
        respelt("sold", "25/02/19 00:19", "13/12/19 18:23", "31/01/20 12:05"),
        "date_format = '%d/%m/%y'",
    ),
    "backslashes before quotes": (CLEAN.replace('""thick""', r"\"thick\""), ""),
    "tabs around quotes": (
        table_text(delimiter="\x01", quoting=csv.QUOTE_ALL).replace("\x01", "\t,\t"),
        "delimiter = ','",
    ),
    "a header of two rows": (
        "id,na,pri,sold,paid\n,me,ce,,\n" + "".join(LINES[1:]),
        "",
    ),
    "titles and no header": ("Sales\n\n" + table_text(header=None), "header = false, skip = 2"),
    "a hint for Excel": ("sep=;\n" + table_text(header=None, delimiter=";"), "header = false"),
    "an underlined header": (CLEAN.replace("paid\n", "paid\n--,----,-,,==\n"), ""),
    "subtotals": (
        CLEAN.replace("17850", "Subtotal,,$1303.50,,\n17850") + ",Total:,1303.50,,",
        "totals = 'skip'",
    ),
    "JSON Lines": (
        "\n\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in EXPECTED),
        "",
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_clean_rows(tally, form):
    content, options = FORMS[form]
    assert rows_of(tally, pipeline(tally, options=options), save(tally, content)) == EXPECTED


def zipped(text: str) -> bytes:
    with zipfile.ZipFile(stored := io.BytesIO(), "w") as archive:
        archive.writestr("t.csv", text)
    return stored.getvalue()


REFUSALS = {
    "a fraction": (respelt("id", "1", "2", "1.5"), "t.csv:5: column id: '1.5' is not a whole"),
    "a rounded id": (respelt("id", "2.10381E+18", "2", "3"), "t.csv:2: column id: '2.10381E+18'"),
    "either mark": (respelt("price", "1,234", "", ""), "set decimal = '.' or decimal = ','"),
    "either order": (respelt("sold", "01/02/2024", "", ""), "say which with date_format"),
    "a cut-off epoch": (respelt("sold", "", "", "15"), "t.csv:5: column sold: '15'"),
    "totals": (CLEAN + "Total,,1303.50,,\n", "t.csv:6: this looks like a row of totals"),
    "a short row": (CLEAN + "4,x\n", "t.csv:6: the row has 2 fields, but the header has 5"),
    "a long row": (CLEAN + "4,x,1,5,,true\n", "t.csv:6: the row has 6 fields"),
    "a quote in quotes": (CLEAN + '4,"a "big" one",,,\n', "t.csv:6: field 2 has a quote inside"),
    "a lost quote": (CLEAN + '4,"x,,,\n5,"y",,,\n', "t.csv:6: field 2 "),
    "a header below a row": (LINES[1] + CLEAN, "line 1 reads as a row, but stands above the"),
    "an unclosed quote": (CLEAN + '4,"x,,,\n5,y,,,\n', "t.csv:6: a quote in this row is never"),
    "another encoding": (CLEAN.encode("gbk"), "t.csv:2: the text is not UTF-8; name its encoding"),
    "UTF-16": (CLEAN.encode("utf-16"), "encoding = "),
    "a missing column": (CLEAN.replace("price", "cost"), "the header on line 1 lacks price"),
    "a doubled column": (CLEAN.replace("paid", "paid,id"), "names id more than once"),
    "no header": (table_text(header=None), "set header = false"),
    "nothing": ("", "t.csv: it is empty"),
    "a misnamed archive": (gzip.compress(CLEAN.encode()), "it is compressed"),
    "misnamed zstd": (zstd.compress(CLEAN.encode()), "it is compressed"),
    "a misnamed zip": (zipped(CLEAN), "it is a spreadsheet or an archive"),
    "bzip2": (bz2.compress(CLEAN.encode()), "it is a tar, bzip2 or xz file"),
    "xz": (lzma.compress(CLEAN.encode()), "it is a tar, bzip2 or xz file"),
    "tar": (tarfile.TarInfo("t.csv").tobuf() + CLEAN.encode(), "it is a tar, bzip2 or xz file"),
    "a bad JSON line": ('{"id": 1}\n\n{"id": "x"}\n', "t.csv:3: column id: 'x'"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refusal_names_the_place_and_cause(tally, case):
    content, message = REFUSALS[case]
    sql = pipeline(tally, view="SELECT count(*) FROM t")
    assert message in tally("run", sql, save(tally, content), status=1).stderr


@pytest.mark.parametrize("end", ["", "\n", "\r\n,\r\n"])
def test_totals_are_refused_until_an_option_settles_them(tally, end):
    def rows(options=""):
        return rows_of(tally, pipeline(tally, "brand TEXT, n INT", options), "t.csv")

    save(tally, "brand,n\nTotal,1\nShell,2" + end)
    assert rows() == [["Shell", 2], ["Total", 1]]
    save(tally, "brand,n\na,1\nSubtotal,1\nb,2\n合计,3" + end)
    failed = tally("run", "p.sql", "t.csv", status=1)
    assert "t.csv:3: this looks like a row of totals" in failed.stderr
    assert rows("totals = 'skip'") == [["a", 1], ["b", 2]]
    assert len(rows("totals = 'keep'")) == 4


TOTALS = {
    "a subtotal": "tea,10\ncake,20\nSubtotal,30\nbun,5\n",
    "a total": "tea,10\ncake,20\nTOTAL,30\nbun,5\n",
    "quoted": '"tea","10"\n"cake","20"\n"Sub-total:","30"\n"bun","5"\n',
    "on top": "Total,35\ntea,10\ncake,20\nbun,5\n",
    "with its group's name": "tea,10\ntea,20\ntea Total,30\nbun,5\nbun Total,5\n",
    "in Chinese": "茶,10\n饼,20\n饮品小计,30\n包,5\n",
    "far down": "tea,0\n" * 100_000 + "tea,30\nSubtotal,30\nbun,5\n",
    "last, and out of date": "tea,30\nbun,5\nTotal,99\n",
}


@pytest.mark.parametrize("case", TOTALS)
def test_totals_count_nowhere_in_a_file(tally, case):
    save(tally, "item,n\n" + TOTALS[case])
    columns, view = "item TEXT, n INT", "SELECT sum(n) FROM t"
    sql = pipeline(tally, columns, "", view)
    assert "looks like a row of totals" in tally("run", sql, "t.csv", status=1).stderr
    assert rows_of(tally, sql, "t.csv", "--rejects", "bad") == [[35]]
    assert rows_of(tally, pipeline(tally, columns, "totals = 'skip'", view), "t.csv") == [[35]]


@pytest.mark.parametrize(
    "rows",
    [
        "East,tea,10\nEast,cake,20\nEast,Total,30\nWest,bun,5\n",
        "East,tea,0\n" * 20_000 + "East,cake,30\nEast Total,,30\nWest,bun,5\n",
        "East,tea,0\n" * 200_000 + "East,cake,30\nEast Total,,30\nWest,bun,5\n",
        "East,1,0\n" * 20_000 + "East,1,30\nEast Total,20001,30\nWest,1,5\nWest Total,1,5\n",
    ],
    ids=["in the second column", "of a long group", "of a very long group", "with no gap"],
)
def test_the_subtotals_of_groups_are_skipped(tally, rows):
    sql = pipeline(tally, "n INT", "totals = 'skip'", "SELECT sum(n) FROM t")
    assert rows_of(tally, sql, save(tally, "region,item,n\n" + rows)) == [[35]]


def test_a_name_far_down_a_file_with_totals_is_data(tally):
    rows = "Shell,1\n" * 20_000 + "Colgate Total,4\nGrand total,20004\n"
    sql = pipeline(tally, "n INT", "totals = 'skip'", "SELECT sum(n) FROM t")
    assert rows_of(tally, sql, save(tally, "name,n\n" + rows)) == [[20_004]]


def test_names_that_only_look_like_totals_are_data(tally):
    rows = "Shell,7\nTotal,3\nColgate Total,4\nTotal Recall,5\nSummer,1\n" * 20_000
    sql = pipeline(tally, "name TEXT, n INT", view="SELECT sum(n) FROM t")
    assert rows_of(tally, sql, save(tally, "name,n\n" + rows)) == [[400_000]]


QUOTES = {
    "an inch mark": '24" screen,1\nx,2\n',
    "a quoted word": '"Big" Ben,1\nsay "hi",2\n',
    "a backslash": '"24\\" screen",1\n"x",2\n',
    "a backslash at the end": 'x,1\n"screen, 24\\"",2\n',
    "backslashes of both kinds": '"a\\\\b",1\n"say \\"hi\\", then",2\n',
    "a folder": '"C:\\dir\\",1\n"\\\\host",2\n',
}


@pytest.mark.parametrize("case", QUOTES)
def test_quotes_are_read_as_duckdb_reads_them(tally, case):
    path = tally.directory / save(tally, "name,n\n" + QUOTES[case])
    expected = duckdb.sql(f"SELECT * FROM read_csv('{path}') ORDER BY 1").fetchall()
    assert len(expected) == 2
    assert rows_of(tally, pipeline(tally, "name TEXT, n INT"), path) == list(map(list, expected))


def test_backslashes_are_found_out_however_far_down_they_start(tally):
    def content(first):
        return f'name,n\n"{first}",1\n' + '"x",0\n' * 100_000 + '"24\\" screen",2\n'

    columns, view = "name TEXT, n INT", "SELECT name FROM t WHERE n > 0 ORDER BY n"
    sql = pipeline(tally, columns, "", view)
    assert rows_of(tally, sql, save(tally, content("a"))) == [["a"], ['24" screen']]
    # By then the pair of backslashes has been read as two.
    failed = tally("run", sql, save(tally, content("a\\\\b")), status=1)
    assert "t.csv:100003: " in failed.stderr and "set escape = '\\'" in failed.stderr
    sql = pipeline(tally, columns, "escape = '\\'", view)
    assert rows_of(tally, sql, "t.csv") == [["a\\b"], ['24" screen']]


@pytest.mark.parametrize("encoding, word", [("cp1258", "Hanoi"), ("cp1255", "שלום")])
def test_the_last_letter_of_a_file_is_kept(tally, encoding, word):
    sql = pipeline(tally, "n INT, word TEXT", f"encoding = '{encoding}'")
    assert rows_of(tally, sql, save(tally, f"n,word\n1,{word}".encode(encoding))) == [[1, word]]


def test_a_zip_may_name_its_files_in_any_script(tally):
    with zipfile.ZipFile(tally.directory / "t.zip", "w") as archive:
        archive.writestr("données/销售.csv", CLEAN + "x\n")
        archive.writestr("__MACOSX/données/._销售.csv", b"\0\5\26\7")
        archive.writestr("données/Thumbs.db", b"\xd0\xcf\x11\xe0")
    assert rows_of(tally, pipeline(tally), "t.zip", "--rejects", "bad") == EXPECTED
    assert json.loads((tally.directory / "bad").read_text())["file"] == "t.zip/données/销售.csv"


def test_a_format_with_a_full_year_refuses_a_short_one(tally):
    sql = pipeline(tally, "day DATE", "date_format = '%m/%d/%Y'")
    assert rows_of(tally, sql, save(tally, "day\n1/1/0001\n")) == [["0001-01-01"]]
    assert "write %y" in tally("run", sql, save(tally, "day\n12/1/10\n"), status=1).stderr


def test_a_row_that_quotes_everything_can_still_hold_null(tally):
    save(tally, 'a,b\n"1",""\n2,""\n"3,4",""\n"5","-"\n6,"-"\n')
    for options, expected in [
        ("null = '-'", [None, "", "", None, "-"]),
        ("null = ''", [None, None, None, "-", "-"]),
    ]:
        sql = pipeline(tally, "a TEXT, b TEXT", options)
        assert [b for _, b in rows_of(tally, sql, "t.csv")] == expected


def test_check_knows_the_encodings(tally):
    sql = pipeline(tally, options="encoding = 'nope'")
    assert "table t: encoding 'nope' is unknown" in tally("check", sql, status=1).stderr


def test_a_column_cannot_mix_decimal_commas_with_what_may_be_thousands(tally):
    save(tally, "id;weight\n1;1.234\n2;261,96\n")
    columns = "id INT, weight DOUBLE"
    failed = tally("run", pipeline(tally, columns), "t.csv", "--rejects", "bad", status=1)
    assert "set decimal = ','" in failed.stderr
    sql = pipeline(tally, columns, "decimal = ','")
    assert rows_of(tally, sql, "t.csv") == [[1, "1234.0"], [2, "261.96"]]


def test_millions_with_points_put_thousands_in_doubt(tally):
    save(tally, "id;people\n1;1.234\n2;1.000.000\n")
    failed = tally("run", pipeline(tally, "id INT, people DOUBLE"), "t.csv", status=1)
    assert "set decimal = ','" in failed.stderr


def test_a_row_without_a_header_must_fit_only_one_delimiter(tally):
    sql = pipeline(tally, "name TEXT, price DOUBLE", "header = false")
    assert "`delimiter`" in tally("run", sql, save(tally, "tea;2,5\n"), status=1).stderr


def test_a_first_row_shows_spaces_after_separators_where_there_is_no_header(tally):
    sql = pipeline(tally, "a INT, b TEXT, c TEXT", "header = false")
    assert rows_of(tally, sql, save(tally, "1, x, y\n")) == [[1, "x", "y"]]
    assert rows_of(tally, sql, save(tally, "1, , y\n")) == [[1, None, "y"]]
    assert rows_of(tally, sql, save(tally, "1, x,y\n")) == [[1, " x", "y"]]
    assert "first line is data" in tally("run", sql, save(tally, "a,b,c\n"), status=1).stderr


def test_quotes_that_were_turned_off_are_named_as_the_cause(tally):
    sql = pipeline(tally, "a INT", "quote = ''")
    assert "quote = ''" in tally("run", sql, save(tally, 'a\n"1"\n'), status=1).stderr


def test_names_match_in_chinese_and_across_punctuation(tally):
    sql = pipeline(tally, '"评分" INT, order_id TEXT')
    assert rows_of(tally, sql, save(tally, "Order ID,\u3000评分\nA,5\n")) == [[5, "A"]]


def test_only_an_unquoted_empty_field_is_null_and_quoting_can_be_turned_off(tally):
    save(tally, 'a,b\n1,\n2,""\n')
    assert rows_of(tally, pipeline(tally, "a INT, b TEXT"), "t.csv") == [[1, None], [2, ""]]
    unquoted = pipeline(tally, "a INT, b TEXT", "quote = ''")
    assert rows_of(tally, unquoted, "t.csv") == [[1, None], [2, '""']]


def test_a_repeated_header_is_skipped_even_when_it_would_pass_for_a_row(tally):
    sql = pipeline(tally, "a TEXT, b TEXT")
    assert rows_of(tally, sql, save(tally, 'a,b\na,x\na,b\n"A","B"\n"",""\n,\n')) == [["a", "x"]]


def test_fields_hold_lists_maps_and_json(tally):
    sql = pipeline(
        tally,
        "l INT[], m MAP(TEXT, TEXT), j JSON",
        view="SELECT l, m, j ->> 'os' AS os FROM t",
    )
    save(tally, 'l\tm\tj\n3,1\tos:ios,brand:x\t"{""os"": ""ios""}"\n')
    assert rows_of(tally, sql, "t.csv") == [[[3, 1], {"os": "ios", "brand": "x"}, "ios"]]


def test_a_table_reads_globs_of_plain_and_compressed_files(tally):
    save(tally, gzip.compress((LINES[0] + LINES[1]).encode()), "part-1.csv.gz")
    with zipfile.ZipFile(tally.directory / "part-2.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sales/", "")
        archive.writestr("__MACOSX/._a.csv", b"\0\5\26\7")
        archive.writestr("sales/a.csv", table_text(ROWS[1:2], delimiter=";"))
        archive.writestr("sales/b.csv", LINES[0])
    (plain := tally.directory / "last.csv").write_text(LINES[0] + LINES[3])
    rows = f"SELECT * FROM read_csv('{plain}', all_varchar = true)"
    duckdb.sql(f"COPY ({rows}) TO '{tally.directory}/part-3.csv.zst'")

    assert rows_of(tally, pipeline(tally), "t=part-*") == EXPECTED
    assert rows_of(tally, pipeline(tally, options="file = 'part-*'")) == EXPECTED
    assert "matches none-*" in tally("run", pipeline(tally), "none-*", status=1).stderr


@pytest.mark.parametrize("start", ["PK001", "BZh9", "PAR1", "x" * 257 + "ustar"])
def test_text_may_begin_as_an_archive_does(tally, start):
    save(tally, f"{start}\n" * 100)
    sql = pipeline(tally, "a TEXT", "header = false")
    assert rows_of(tally, sql, "t.csv") == [[start]] * 100


def test_a_truncated_archive_fails(tally):
    whole = gzip.compress(("a\n" + "".join(f"{i}\n" for i in range(100_000))).encode())
    for length in [len(whole) // 2, len(whole) - 4]:
        failed = tally(
            "run", pipeline(tally, "a INT"), save(tally, whole[:length], "t.gz"), status=1
        )
        assert "t.gz: cannot decompress" in failed.stderr


def test_a_damaged_archive_fails(tally):
    whole = gzip.compress(b"a\n1111\n", compresslevel=0)
    save(tally, whole.replace(b"1111", b"1112"), "t.gz")
    save(tally, zipped("a\n1111\n").replace(b"1111", b"1112"), "t.zip")
    for name in ["t.gz", "t.zip"]:
        assert "cannot decompress" in tally("run", pipeline(tally, "a INT"), name, status=1).stderr


def test_standard_input_is_a_file(tally):
    assert rows_of(tally, pipeline(tally), "t=-", stdin=CLEAN) == EXPECTED
    assert "standard input:6: " in tally("run", "p.sql", "-", stdin=CLEAN + "x\n", status=1).stderr


def test_characters_are_converted_across_blocks(tally):
    save(tally, ("a\n" + "数据x流\n" * 100_000).encode("gbk"))
    sql = pipeline(tally, "a TEXT", "encoding = 'gbk'", "SELECT a, count(*) FROM t GROUP BY a")
    assert rows_of(tally, sql, "t.csv") == [["数据x流", 100_000]]


def test_the_last_line_of_the_last_file_wins_a_key(tally):
    save(tally, "k,v\n" + "".join(f"{i % 2},{i}\n" for i in range(100_000)), "a.csv")
    save(tally, "k,v\n0,-1\n", "b.csv")
    sql = pipeline(tally, "k INT PRIMARY KEY, v INT")
    assert rows_of(tally, sql, "a.csv", "b.csv", "--workers", 3) == [[0, -1], [1, 99_999]]
    assert "PRIMARY KEY" in tally("run", sql, save(tally, "k,v\n,1\n"), status=1).stderr


def test_rejects_keep_their_bytes_place_and_cause(tally):
    save(tally, CLEAN.encode() + b'x,"a\nb",,,\n5,"12" pizza",,,\n6,\xbb\xaa,,,\n')
    assert rows_of(tally, pipeline(tally), "t.csv", "--rejects", "bad.jsonl") == EXPECTED
    rejects = list(map(json.loads, (tally.directory / "bad.jsonl").read_text().splitlines()))
    assert [(reject["file"], reject["line"]) for reject in rejects] == [
        ("t.csv", line) for line in [6, 8, 9]
    ]
    assert rejects[0]["row"] == 'x,"a\nb",,,'
    assert rejects[0]["cause"] == "column id: 'x' is not a valid BIGINT"
    assert bytes.fromhex(rejects[2]["row_hex"]) == b"6,\xbb\xaa,,,"


@pytest.mark.parametrize("name", ["bad", "link"])
def test_other_users_cannot_read_the_rejects_of_a_masked_table(tally, name):
    sql = pipeline(tally, "email TEXT, n INT", "mask = 'email'")
    bad = tally.write("bad", "old")
    bad.chmod(0o666)
    (tally.directory / "link").symlink_to(bad)
    with bad.open() as opened_before:
        tally("run", sql, save(tally, "email,n\na@b.org,x\n"), "--rejects", name)
        assert name == "link" or opened_before.read() == "old"
    assert bad.stat().st_mode & 0o777 == 0o600
    assert json.loads(bad.read_text())["row"] == "a@b.org,x"


def test_a_masked_row_that_passes_for_a_header_is_not_shown(tally):
    sql = pipeline(tally, "email TEXT, channel TEXT", "mask = 'email'")
    message = tally("run", sql, save(tally, "a@b.org,email\n"), status=1).stderr
    assert "lacks channel" in message and "a@b.org" not in message


def test_rejects_never_overwrite_an_input(tally):
    tally("run", pipeline(tally), save(tally, CLEAN), "--rejects", "t.csv", status=1)
    assert (tally.directory / "t.csv").read_text() == CLEAN


def test_an_unclosed_quote_stops_at_the_row_limit(tally):
    with open(tally.directory / "t.csv", "wb") as sparse:
        sparse.write(b'a,b\n1,x\n2,"y\n')
        sparse.truncate(2 << 30)
    failed = tally("run", pipeline(tally, "a INT, b TEXT"), "t.csv", "--rejects", "bad", status=1)
    assert "t.csv:3: the row is longer than the limit of 16 MiB" in failed.stderr


def test_wrong_operands_are_usage_errors(tally):
    sql = tally.write(
        "p.sql",
        "CREATE TABLE a (x INT); CREATE TABLE b (x INT);CREATE VIEW v AS SELECT count(*) FROM a;",
    )
    assert "say which table" in tally("run", sql, "t.csv", status=2).stderr
    assert "no table c" in tally("run", sql, "c=t.csv", status=2).stderr
    assert "only once" in tally("run", sql, "a=-", "b=-", status=2).stderr
    assert "nothing to read" in tally("run", sql, status=2).stderr
    assert "cannot read t.csv" in tally("run", sql, "a=t.csv", status=1).stderr
