"""Text, JSON and time functions over awkward values, against DuckDB.

Every expression runs over every combination of its table's values, and results are compared as
text, which checks their types too.
"""

import itertools

import duckdb
import pytest

from harness import oracle

TEXTS = ["", "a", "hello", " héllo wörld ", "华为 P30,Pro", "a,b,,c,", "AaA%_", "ßǆİe\u0301\u3000"]
TIMESTAMPS = [
    "1969-12-31 23:59:59.9995", "1970-01-01 00:00:00", "2000-01-01 00:00:00",
    "2020-01-31 10:00:00", "2020-02-29 09:00:00.25", "2021-01-03 12:05:06.789",
    "2024-03-10 02:30:00", "2024-11-03 01:30:00", "2024-12-30 23:00:00", "1900-03-01 00:00:01",
]  # fmt: skip
INTERVALS = ["1 day", "-14 months", "1 month 10 days 100 minutes", "7 hours", "15 min", "5 months"]


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def items(text):
    return [item.strip() for line in lines(text) for item in line.split(";")]


PARTS = items("""
    microsecond; millisecond; second; minute; hour; day; week; month; quarter; year; decade
    century; millennium; dayofweek; isodow; dayofyear; isoyear; yearweek; epoch
""")
CAST_TYPES = items("""
    BOOLEAN; TINYINT; INTEGER; BIGINT; DECIMAL(5,2); DECIMAL(30,10); DOUBLE; FLOAT
    DATE; TIME; TIMESTAMP; INTERVAL
""")

# name: ({column: (type, values)}, expressions)
SUITES = {
    "slices": (
        {
            "s": ("TEXT", TEXTS),
            "i": ("INT", [-9, -2, -1, 0, 1, 2, 9]),
            "n": ("INT", [-3, 0, 2, 20]),
        },
        items("""
            length(s); strlen(s); lower(s); upper(s); reverse(s); ascii(s); unicode(s)
            substring(s, i); substring(s, i, n); substring(s FROM i FOR n); s[i]; s[i:n]
            left(s, i); right(s, i); trim(s); ltrim(s); rtrim(s); repeat(s, i); chr(i + 20013)
            lpad(s, i, '中x'); rpad(s, n, '-'); split_part(s, ',', i); split_part(s, '', i)
            md5(s); sha256(s); s || i; concat(s, i, 1.50); concat_ws('-', s, i, n)
        """),
    ),
    "searches": (
        {
            "s": ("TEXT", TEXTS),
            "t": ("TEXT", ["", "a", "l", ",", "华为", "ö", "Pro", "%l_o%", "A%"]),
        },
        items("""
            contains(s, t); starts_with(s, t); ends_with(s, t); strpos(s, t); position(t IN s)
            replace(s, t, '<>'); translate(s, t, 'é'); split(s, t); s || t; concat_ws(t, s, s)
            trim(s, t); ltrim(s, t); trim(TRAILING t FROM s); s LIKE t; s NOT ILIKE t
            s LIKE 'h%'; s LIKE '%,'; s LIKE '%ö%'; s LIKE 'a'; s LIKE '%'; s LIKE '_为%P_o'
            s LIKE '%#%#_' ESCAPE '#'; s ILIKE '%HÉ%'
        """),
    ),
    "patterns": (
        {
            "s": ("TEXT", [*TEXTS, "baab", "a\n", "x1y22"]),
            "p": ("TEXT", ["", "a*", "(l+)(x)?", "^.", "a$", r"(\d+)|y", r"(\p{Han})", ",", r"\b"]),
        },
        items(r"""
            regexp_matches(s, p); regexp_matches(s, p, 'i'); regexp_matches(s, p, 'l'); s ~ p
            s !~ p; s ~* p; regexp_full_match(s, p); s SIMILAR TO 'h.*o'; s ~ 'l{2}'
            regexp_full_match(s, 'a.', 's'); regexp_extract(s, p); regexp_extract(s, p, 1)
            regexp_extract(s, '(L+)', 1, 'i'); regexp_extract_all(s, p)
            regexp_extract_all(s, '(a)|b', 1); regexp_replace(s, p, '<\0\\>')
            regexp_replace(s, p, '-', 'g'); regexp_replace(s, '(.)(.)', '\2\1', 'g')
            regexp_split_to_array(s, p)
        """),
    ),
    "json": (
        {
            "j": ("JSON", lines(r"""
                {"a": {"b": [1, 2.50, "é\n\u001f"]}, "c": null, "a b": true, "1": -0}
                [{"a": 1}, {"a": null}, {}, [1e21, 1E-7, 123456789012345678901234, -3]]
                {"a": "x", "a": "y", "c": 1e2}
                "text"
                null
                []
            """)),
            "p": ("TEXT", ["a", "c", "$", "$.a.b[1]", "$.a.b[#-1]", '$."a b"', "/a/b/0", "/3/1"]),
        },
        items("""
            j -> p; j ->> p; j::TEXT ->> p; j -> 'a' ->> 'b'; j ->> 3; j -> -1; j ->> '1'
            json_extract(j, '$.*'); json_extract_string(j, '$[*].a'); json_extract(j, '$[3][*]')
            json_type(j); json_type(j, p); json_type(j, '$[3][*]'); json_keys(j); json_keys(j, p)
            json_array_length(j); json_array_length(j, '$.a.b'); json_exists(j, p); json(j)
            json_valid(j); json_valid(p); to_json(j); to_json(p); to_json(split(p, '.'))
            json_array(p, 1.50, j); json_object('k', p, 'at', TIMESTAMP '2020-01-01 10:00:00')
        """),
    ),
    "parts": (
        {"t": ("TIMESTAMP", TIMESTAMPS)},
        [f"{part}({x})" for part in PARTS for x in ("t", "t::DATE")]
        + [f"date_trunc('{part}', t)" for part in PARTS]
        + [f"date_part('{part}', t - INTERVAL '2030 years')" for part in [*PARTS, "era"]]
        + items("""
            extract(dow FROM t); extract(epoch FROM t); hour(t::TIME); millisecond(t::TIME)
            dayname(t); monthname(t::DATE); last_day(t); date_trunc('month', t::DATE)
            epoch_ms(t); epoch_us(t); epoch_ms(t::DATE); epoch(t::TIME); epoch_ms(epoch_ms(t))
            make_timestamp(epoch_us(t)); make_date(year(t), month(t), day(t))
            make_date(year(t) - 2400, month(t), day(t)); make_time(hour(t), minute(t), 1.5)
            make_timestamp(year(t), month(t), day(t), hour(t), minute(t), 59.25)
            strftime(t, '%a %A %w %u %d %-d %b %B %m %-m %y %Y %H %-H %I %-I %p %M %S %f %g %n')
            strftime(t::DATE, '%j %-j %U %W %V %G %c %x %X %%'); strftime('%Y', t)
        """),
    ),
    "differences": (
        {"a": ("TIMESTAMP", TIMESTAMPS), "b": ("TIMESTAMP", TIMESTAMPS)},
        [f"{name}('{part}', a, b)" for part in PARTS for name in ("date_diff", "date_sub")]
        + items("""
            a - b; a::DATE - b::DATE; age(a, b); a::DATE + b::TIME
            date_diff('month', a::DATE, b::DATE); date_diff('minute', a::TIME, b::TIME)
            time_bucket(INTERVAL '5 hours', a, b); time_bucket(INTERVAL '5 months', a, b)
        """),
    ),
    "intervals": (
        {"t": ("TIMESTAMP", TIMESTAMPS), "i": ("TEXT", INTERVALS), "n": ("INT", [-7, 0, 2, 400])},
        [f"to_{unit}(n)" for unit in items("years; months; weeks; days; hours; seconds")]
        + [f"{part}(i::INTERVAL)" for part in items("year; quarter; month; day; hour; epoch")]
        + items("""
            t + i::INTERVAL; t::DATE - i::INTERVAL; i::INTERVAL + t; t::TIME - i::INTERVAL
            t - INTERVAL '36 hours'; t + INTERVAL '1' MONTH; t::DATE + n; n + t::DATE; t::DATE - n
            -i::INTERVAL; i::INTERVAL * n; 1.5 * i::INTERVAL; i::INTERVAL / 7
            i::INTERVAL - INTERVAL '1 day'; date_trunc('hour', i::INTERVAL)
            date_add(t, i::INTERVAL); date_add(t::DATE, n); to_milliseconds(n / 3)
            time_bucket(INTERVAL '15 minutes', t); time_bucket(INTERVAL '1 week', t::DATE)
            time_bucket(INTERVAL '7 hours', t); time_bucket(INTERVAL '1 year', t)
            time_bucket(INTERVAL '1 day', t, i::INTERVAL); time_bucket(to_days(abs(n) + 1), t)
        """),
    ),
    "zones": (
        {
            "t": ("TIMESTAMP", TIMESTAMPS),
            "z": ("TEXT", ["UTC", "Asia/Shanghai", "America/New_York", "Australia/Lord_Howe"]),
        },
        items("""
            (t AT TIME ZONE z)::TIMESTAMP; t AT TIME ZONE 'UTC' AT TIME ZONE z
            timezone('Asia/Tokyo', timezone(z, t)); epoch_us(t AT TIME ZONE z)
            to_timestamp(epoch(t))::TIMESTAMP; to_timestamp(1.7e9) AT TIME ZONE z
            hour(to_timestamp(epoch(t))); epoch(to_timestamp(1.5))
            TIMESTAMP '2024-07-01' AT TIME ZONE 'UTC' AT TIME ZONE 'Asia/Shanghai'
        """),
    ),
    "reading": (
        {"s": ("TEXT", ["1/2/2020", "29/02/2021", " 31/12/69 ", "6:23 PM", "12:05 am", "1 2"])},
        items("""
            try_strptime(s, '%d/%m/%Y'); try_strptime(s, '%d/%m/%y'); try_strptime(s, '%I:%M %p')
            try_strptime(s, '%H:%M'); try_strptime(s, '%S %f'); try_strptime(s, '%y %j')
            try_strptime(s, '%y %U'); try_strptime(s, ARRAY['%m/%d/%Y', '%H:%M %p'])
            strptime('Feb 3', '%b %-d'); strptime('10:00 +0530', '%H:%M %z')::TIMESTAMP
        """),
    ),
    "casts": (
        {
            "s": ("TEXT", items("""
                0; -128; 128; +1; 2.5; -2.5; .5; 1.; .; 1e2; 15e-1; 1e; 1_000; 1__0; 0x1F; 1 2
                999.995; 9223372036854775808; 0.1; 1e16; 1e-5; 1e39; 1.2345678901234567e22; nan
                t; YES; on; 2020-1-2; 2020/01/02; 2020-01/02; 2021-02-29; 0001-01-01 (BC)
                2020-01-02T10:00; 2020-01-02 24:00:00; 2020-01-02 10; 1:2:3; 10:00:60
                10:00:00.1234567; 1.5 days; 1.5 month; 1 year 2 mons 04:05:06.5; 1h30m; 1 day ago
            """)),
        },
        [f"TRY(CAST(s AS {type_}))" for type_ in CAST_TYPES],
    ),
}  # fmt: skip

# Names that only Hive has, with the answers that its manual implies. The zone is New York's.
HIVE = [
    ("str_to_map('a:1,b,a:3:4')", "{a='3:4', b=NULL}"),
    ("(str_to_map('a=1&&b=2', '&&', '='))['b']", "2"),
    ("""get_json_object('{"a": [{"b": "x"}]}', '$.a[0].b')""", "x"),
    ("get_json_object('{not json', '$.a')", None),
    ("locate('l', 'héllo', 4)", "4"),
    ("locate('x', 'héllo')", "0"),
    ("substring_index('www.apache.org', '.', 2)", "www.apache"),
    ("substring_index('www.apache.org', '.', -1)", "org"),
    ("find_in_set('ab', 'abc,b,ab')", "3"),
    ("initcap('éCOLE de-x') || space(2)", "École De-x  "),
    ("rlike('foobar', 'ob')", "true"),
    ("datediff('2009-03-01', '2009-02-27 23:00:00')", "2"),
    ("date_add('2008-12-31', 1)", "2009-01-01"),
    ("date_sub(TIMESTAMP '2008-12-31 10:00:00', 1)", "2008-12-30"),
    ("add_months('2009-02-28', 1)", "2009-03-31"),
    ("add_months(DATE '2009-08-30', -6)", "2009-02-28"),
    ("months_between('1997-02-28 10:30:00', '1996-10-30')", "3.94959677"),
    ("trunc('2015-03-17', 'MM')", "2015-03-01"),
    ("to_date('1970-01-01 10:00:00')", "1970-01-01"),
    ("to_date('3/2/2020', 'd/M/yyyy')", "2020-02-03"),
    ("to_date('soon')", None),
    ("year('1970-01-01') + hour('12:58:59')", "1982"),
    (
        "date_format('2015-04-08 15:04:05.06', 'EEE d MMMM yy ''at'' hh:mm:ss.SSS a XXX')",
        "Wed 8 April 15 at 03:04:05.060 PM -04:00",
    ),
    ("from_unixtime(0)", "1969-12-31 19:00:00"),
    ("from_unixtime(1720000000, 'yyyyMMdd HH')", "20240703 05"),
    ("unix_timestamp('2024-07-03 05:46:40')", "1720000000"),
    ("unix_timestamp('20240703 09:46:40 +0000', 'yyyyMMdd HH:mm:ss Z')", "1720000000"),
    ("unix_timestamp('3 July', 'yyyyMMdd')", None),
    ("from_utc_timestamp('2024-07-01 00:00:00', 'Europe/London')", "2024-07-01 01:00:00"),
    ("to_utc_timestamp('2024-01-01 00:00:00', 'GMT+8')", "2023-12-31 16:00:00"),
]

# With s = 'x(' and n = 13. DuckDB fails on each as well.
FAILURES = [
    ("make_date(2020, n, 1)", "no such date"),
    ("strptime(s, '%Y')", "does not fit the pattern"),
    ("s ->> 'a'", "valid JSON"),
    ("regexp_matches('a', s)", "pattern is wrong"),
    ("lpad(s, n, '')", "nothing to pad with"),
    ("timezone(s, TIMESTAMP '2020-01-01')", "no such time zone"),
    ("TIMESTAMP '2020-01-01' + to_years(n * 100000)", "does not fit TIMESTAMP"),
    ("regexp_matches(s, 'a(')", "missing closing parenthesis"),
    (r"regexp_replace(s, 'x', '\1')", "pattern's groups"),
    ("strftime(DATE '2020-01-01' + n, '%Q')", "%Q is not a date field"),
    ("date_trunc('fortnight', DATE '2020-01-01' + n)", "no unit 'fortnight'"),
    ("json_extract('{}', '$a')", "JSON path"),
    ("time_bucket(INTERVAL '1 month 1 day', DATE '2020-01-01' + n)", "cannot mix months"),
]

SETTING = "SET timezone = 'America/New_York';"


def write_pipeline(tally, columns, rows, expressions):
    with (tally.directory / "v.csv").open("w", newline="", encoding="utf-8") as file:
        file.write(",".join(["id", *columns]) + "\n")
        for number, row in enumerate(rows):
            fields = ("" if v is None else '"' + str(v).replace('"', '""') + '"' for v in row)
            file.write(",".join([str(number), *fields]) + "\n")
    declared = ", ".join(f"{name} {type_}" for name, type_ in columns.items())
    results = ", ".join(f"CAST(({sql}) AS TEXT) AS r{i}" for i, sql in enumerate(expressions))
    return tally.write(
        "functions.sql",
        f"{SETTING}\nCREATE TABLE v (id INT, {declared}) WITH (file = 'v.csv');\n"
        f"CREATE VIEW results AS SELECT id, {results} FROM v ORDER BY id;",
    )


@pytest.mark.parametrize("suite", SUITES)
def test_functions_agree_with_duckdb(tally, suite):
    table, expressions = SUITES[suite]
    rows = list(itertools.product(*([*values, None] for _, values in table.values())))
    columns = {name: type_ for name, (type_, _) in table.items()}
    pipeline = write_pipeline(tally, columns, rows, expressions)

    oracle.check_expressions(pipeline, tally.views(pipeline)["results"], rows, expressions)


def test_hive_functions_mean_what_they_do_in_hive(tally):
    pipeline = write_pipeline(tally, {"n": "INT"}, [(1,)], [sql for sql, _ in HIVE])
    (row,) = tally.views(pipeline)["results"]
    assert [(sql, row[f"r{i}"]) for i, (sql, _) in enumerate(HIVE)] == HIVE


@pytest.mark.parametrize(("sql", "cause"), FAILURES)
def test_a_call_that_has_no_result_says_why(tally, sql, cause):
    pipeline = write_pipeline(tally, {"s": "TEXT", "n": "INT"}, [("x(", 13)], [sql])
    assert cause in tally("run", pipeline, status=1).stderr
    with pytest.raises(duckdb.Error):
        oracle.Oracle(pipeline).rows("results")
