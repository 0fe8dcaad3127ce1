#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/memory.h"
#include "sql/parser/syntax.h"
#include "sql/pipeline.h"

#define TABLE "CREATE TABLE t (id INT, price INT, s TEXT, ts TIMESTAMP) WITH (time = 'ts');\n"
#define VIEW "CREATE VIEW v AS "

/* A statement with § where the caret belongs, and a part of the message. */
struct refusal {
    const char *sql, *advice;
};

static struct error refusal_of(struct text sql)
{
    struct error error;
    if (pipeline_parse(sql, "p.sql", NULL, &error))
        fail_msg("accepted: %.200s", sql.bytes);
    return error;
}

static void assert_contains(const char *message, const char *part)
{
    if (!strstr(message, part))
        fail_msg("expected \"%s\" in:\n%s", part, message);
}

static void assert_refusals(const struct refusal *refusals, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *sql = refusals[i].sql, *mark = strstr(sql, "§");
        struct buffer text = {0};
        buffer_printf(&text, TABLE "%.*s%s", (int)(mark - sql), sql, mark + strlen("§"));
        struct error error = refusal_of(text_of(buffer_string(&text)));
        assert_contains(error.message, refusals[i].advice);
        text.length = 0;
        buffer_printf(&text, "p.sql:2:%d: ", (int)(mark - sql) + 1);
        assert_contains(error.message, buffer_string(&text));
        buffer_free(&text);
    }
}

static void the_caret_allows_for_wide_characters_and_tabs(void **state)
{
    (void)state;
    assert_string_equal(
        refusal_of(text_of(TABLE VIEW "\r\n\tSELECT '价格', prise\r\nFROM t")).message,
        "p.sql:3:15: there is no column named \"prise\"; did you mean \"price\"?\n"
        "        SELECT '价格', prise\n"
        "                       ^");
    assert_string_equal(refusal_of(text_of(VIEW "SELECT '价格' 1")).message,
                        "p.sql:1:30: syntax error at 1\n"
                        "    CREATE VIEW v AS SELECT '价格' 1\n"
                        "                                   ^");
}

static void misspellings_get_a_suggestion(void **state)
{
    (void)state;
    static const struct refusal refusals[] = {
        {VIEW "SELECT t.§prce FROM t", "did you mean \"price\""},
        {VIEW "SELECT §lg.id FROM t log", "did you mean \"log\""},
        {VIEW "SELECT 1 FROM §tt", "did you mean \"t\""},
        {VIEW "SELECT §cuont(*) FROM t", "did you mean \"count\""},
        {VIEW "SELECT §uper(s) FROM t", "did you mean \"upper\""},
        {VIEW "SELECT §rownumber() OVER () FROM t", "did you mean \"row_number\""},
        {VIEW "SELECT sum(§prise) AS prise FROM t", "did you mean \"price\""},
        {VIEW "SELECT stream_time(§'tt')", "did you mean \"t\""},
        {"CREATE TABLE u (a §BIGNT)", "did you mean \"BIGINT\""},
        {"CREATE TABLE u (a INT) WITH (§delimeter = ';')", "did you mean \"delimiter\""},
        {"CREATE TABLE u (card INT) WITH (mask = §'crad')", "did you mean \"card\""},
        {"CREATE VIEW v WITH (§publsh = false) AS SELECT 1", "did you mean \"publish\""},
        {VIEW "SELECT §价各 FROM (SELECT 1 AS 价格, 2 AS 数量) x", "did you mean \"价格\""},
        {"SET §timzone = 'UTC'", "did you mean \"timezone\""},
    };
    assert_refusals(refusals, COUNT_OF(refusals));
}

static void foreign_syntax_is_told_what_to_write(void **state)
{
    (void)state;
    static const struct refusal refusals[] = {
        {VIEW "SELECT §`id` FROM t", "write \"name\""},
        {VIEW "SELECT id FROM t WHERE s = §\"Apple\"", "single quotes: 'Apple'"},
        {VIEW "SELECT id FROM t §DISTRIBUTE BY id", "remove DISTRIBUTE BY"},
        {VIEW "SELECT id FROM t WHERE id > 1 §CLUSTER BY id", "remove DISTRIBUTE BY or CLUSTER BY"},
        {VIEW "SELECT id FROM t §SORT BY id", "write ORDER BY"},
        {VIEW "SELECT x FROM t §LATERAL VIEW explode(l) e AS x", "FROM t, unnest(list) AS u(x)"},
        {VIEW "SELECT s §RLIKE 'a' FROM t", "regexp_matches"},
        {VIEW "SELECT id FROM t §QUALIFY row_number() OVER () = 1", "WHERE place <= 3"},
        {VIEW "SELECT §TRY_CAST(trim(s) AS INT) FROM t", "TRY(CAST(x AS type))"},
        {VIEW "SELECT ts - §INTERVAL 1 HOUR FROM t", "INTERVAL '1 hour'"},
        {VIEW "SELECT id, count(*) FROM t §GROUP BY ALL", "GROUP BY 1, 2"},
        {VIEW "SELECT §[1, 2]", "ARRAY[1, 2]"},
        {VIEW "SELECT split(s, ',')§[1] FROM t", "(f(x))[1]"},
        {VIEW "SELECT day(ts) §day FROM t", "write AS day"},
        {VIEW "SELECT id§, FROM t", "remove this comma"},
        {VIEW "SELECT 1 FROM t §SEMI JOIN t b ON true", "WHERE EXISTS"},
        {VIEW "SELECT * FROM §(SELECT 1)", "AS name"},
        {VIEW "SELECT 1 FROM t §CREATE VIEW w AS SELECT 1", "semicolon"},
        {VIEW "SELECT §id，s FROM t", "plain comma"},
        {VIEW "SELECT 1 FROM t WHERE s = §\"\"", "write ''"},
        {VIEW "SELECT id§!=-1 FROM t", "space before the minus"},
        {VIEW "SELECT §current_date()", "without brackets"},
        {VIEW "SELECT id FROM t GROUP BY id §WITH ROLLUP", "UNION ALL"},
        {"CREATE TABLE u (a INT GENERATED ALWAYS AS (abs(b))§, b INT)", "write STORED"},
        {VIEW "SELECT 1 FROM t WHERE s §NOT RLIKE 'a'", "NOT regexp_matches"},
        {VIEW "SELECT 1 FROM t WHERE §!(id = 1)", "write NOT"},
        {VIEW "SELECT 1 FROM t WHERE ts > §${dt}", "no ${variables}"},
        {VIEW "SELECT 1 FROM §default.t", "no databases"},
        {VIEW "SELECT 1 FROM t a JOIN t b §WHERE a.id = b.id", "CROSS JOIN"},
        {VIEW "§SELECT TOP 3 id FROM t", "LIMIT"},
        {VIEW "SELECT id §AS 'n' FROM t", "double quotes"},
        {VIEW "SELECT (§split(s, ','))[0] FROM t", "lists count from 1"},
        {"§USE shop", "remove USE"},
        {"§LOAD DATA INPATH 'x' INTO TABLE t", "file = "},
        {"CREATE §TEMPORARY FUNCTION f AS 'a.B'", "no user-defined functions"},
        {"CREATE TABLE u (a §INT(11))", "takes no width"},
        {VIEW "SELECT * §FROM 'x.csv'", "declare a table"},
        {VIEW "SELECT id FROM t GROUP BY id §GROUPING SETS ((id), ())", "UNION ALL"},
        {VIEW "SELECT §10L", "10::BIGINT"},
        {VIEW "SELECT §nvl2(s, 1, 0) FROM t", "if(x IS NOT NULL"},
        {VIEW "SELECT §substr(ts, 1, 10) FROM t", "x::TEXT"},
        {VIEW "SELECT §percentile_cont(0.5) WITHIN GROUP (ORDER BY id) FROM t", "quantile_cont"},
        {"CREATE TABLE u (a TIME §WITH TIME ZONE)", "only a TIMESTAMP can be"},
        {"§SELECT 1", "CREATE VIEW name AS"},
        {"CREATE TABLE u (a §ARRAY<STRING>)", "TEXT[]"},
        {"CREATE TABLE u (a §MAP<STRING, INT>)", "MAP(TEXT, INT)"},
        {"CREATE TABLE u (a INT) §ROW FORMAT DELIMITED", "WITH (delimiter"},
        {"CREATE TABLE u (a INT) §STORED AS TEXTFILE", "remove STORED AS"},
        {"CREATE TABLE u (a INT, §order INT)", "write it as \"order\""},
    };
    assert_refusals(refusals, COUNT_OF(refusals));
}

static void wrong_queries_are_explained(void **state)
{
    (void)state;
    static const struct refusal refusals[] = {
        {VIEW "SELECT §s, count(*) FROM t GROUP BY id", "add it to GROUP BY"},
        {VIEW "SELECT §id FROM t a, t b", "write a.id or b.id"},
        {VIEW "SELECT ts §+ s FROM t", "(TIMESTAMP, TEXT)"},
        {VIEW "SELECT 1 FROM t WHERE §s", "must be BOOLEAN"},
        {VIEW "SELECT 1 FROM t WHERE §count(*) > 1", "HAVING"},
        {VIEW "SELECT 1 FROM t WHERE §rank() OVER () = 1", "select it in a subquery"},
        {VIEW "SELECT sum(§max(id)) FROM t", "the argument of an aggregate"},
        {VIEW "SELECT id FROM t ORDER BY §2", "columns 1 to 1"},
        {VIEW "SELECT id FROM t UNION SELECT §id, s FROM t", "has 2 columns"},
        {VIEW "SELECT 1 FROM t, (SELECT §price) x", "belongs to another query"},
        {VIEW "SELECT §\"$decay\"(1)", "there is no function"},
        {"CREATE VIEW §\"../v\" AS SELECT 1", "cannot contain"},
        {"CREATE VIEW §T AS SELECT 1", "already a table or view"},
        {"CREATE VIEW v WITH (key = §'x') AS SELECT 1 AS id", "no column"},
        {"CREATE VIEW v WITH (profile = §'id') AS SELECT id FROM t", "a column named tag_id"},
        {"CREATE TABLE u (a INT) WITH (time = §'a')", "TIMESTAMP or a DATE"},
        {"CREATE TABLE u (a INT PRIMARY KEY) WITH (batch_rows = §9)",
         "cannot go with a PRIMARY KEY"},
        {"CREATE TABLE u (a INT §CHECK (a > 0))", "would not enforce"},
    };
    assert_refusals(refusals, COUNT_OF(refusals));
}

static void what_cannot_be_kept_right_is_refused(void **state)
{
    (void)state;
    static const struct refusal refusals[] = {
        {VIEW "SELECT §lag(id) OVER (ORDER BY ts) FROM t", "join it to itself"},
        {VIEW "SELECT sum(id) OVER §(ROWS 1 PRECEDING) FROM t", "moving frames"},
        {VIEW "§WITH RECURSIVE r AS (SELECT 1) SELECT * FROM r", "one join for each level"},
        {VIEW "SELECT §random() FROM t", "another answer each time"},
        {VIEW "SELECT count(*) FROM t GROUP BY §to_hours(id)", "epoch(x)"},
        {VIEW "SELECT DISTINCT §to_hours(id) FROM t", "epoch(x)"},
        {VIEW "SELECT §count(DISTINCT to_hours(id)) FROM t", "epoch(x)"},
        {VIEW "SELECT to_days(1) UNION SELECT §to_hours(24)", "epoch(x)"},
        {VIEW "SELECT §now() - ts FROM t", "rewrite every event"},
        {VIEW "SELECT 1 FROM t WHERE id = 1 OR ts > §now()", "rewrite every event"},
        {VIEW "SELECT 1 FROM t WHERE hour(ts) = hour(§now())", "rewrite every event"},
        {VIEW "SELECT 1 FROM t WHERE ts > §now() - INTERVAL '1 month'", "rewrite every event"},
        {VIEW "SELECT id FROM t GROUP BY id HAVING decayed_sum(1, ts, 1) §> 1", "decayed value"},
        {"CREATE TABLE u (a DATE GENERATED ALWAYS AS (§today()) STORED, b INT)",
         "generated column"},
        {"CREATE TABLE u (a DATE) WITH (time = a);" VIEW "SELECT §stream_time()",
         "stream_time('table')"},
    };
    assert_refusals(refusals, COUNT_OF(refusals));
}

static void hives_doubled_backslash_gets_a_warning(void **state)
{
    (void)state;
    struct error error;
    struct pipeline *pipeline =
        pipeline_parse(text_of(TABLE VIEW "SELECT s ~ '\\d', s ~ E'\\\\d', s ~ '\\\\d' FROM t"),
                       "p.sql", NULL, &error);
    assert_non_null(pipeline);
    assert_contains(pipeline->warning, "p.sql:2:51: unlike in Hive");
    pipeline_destroy(pipeline);
}

static void text_that_is_not_utf8_is_refused(void **state)
{
    (void)state;
    assert_contains(refusal_of(text_of("-- \xC4\xE3")).message, "p.sql:1:4: this is not UTF-8");
    assert_contains(refusal_of((struct text){"--\0x", 4}).message, "p.sql:1:3: this is not UTF-8");
}

/* start, `count` openings, middle, `count` closings. */
static void assert_too_large(const char *start, const char *opening, const char *middle,
                             const char *closing, size_t count, const char *part)
{
    struct buffer sql = {0};
    buffer_printf(&sql, TABLE VIEW "%s", start);
    for (size_t i = 0; i < count; i++)
        buffer_append_string(&sql, opening);
    buffer_append_string(&sql, middle);
    for (size_t i = 0; i < count; i++)
        buffer_append_string(&sql, closing);
    assert_contains(refusal_of(text_of(buffer_string(&sql))).message, part);
    buffer_free(&sql);
}

static void tall_trees_are_refused_before_they_are_parsed(void **state)
{
    (void)state;
    enum { MANY = 5000 };
    assert_too_large("SELECT ", "(", "1", ")", MANY, "500 deep");
    assert_too_large("SELECT ", "1 + ", "1", "", MANY, "500 deep");
    assert_too_large("SELECT ", "NOT ", "true", "", MANY, "500 deep");
    assert_too_large("SELECT ", "CASE WHEN true THEN ", "1", " END", MANY, "500 deep");
    assert_too_large("SELECT 1", "", "", " BETWEEN 1 AND 2 IS NULL", MANY, "500 deep");
    assert_too_large("", "SELECT 1, 2 UNION ALL ", "SELECT 1, 2", "", MANY, "500 deep");
    assert_too_large("SELECT ", "(", "1", " + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1)", 100, "500 deep");
}

static void wide_files_are_refused(void **state)
{
    (void)state;
    assert_too_large("SELECT 1", " ", "", "", SQL_BYTES_MAX, "at most 1048576 bytes");
    assert_too_large("SELECT ", "1, ", "1", "", 1000, "at most 1000 columns");
    assert_too_large("SELECT 1 AS ", "x", "", "", 64, "at most 63 bytes");
    assert_too_large("SELECT 1 FROM t WHERE ", "id <> 1 AND ", "true", "", 500, "500 conditions");
    assert_too_large("SELECT ", "rank() OVER (), ", "1", "", 101, "at most 100 rankings");
    assert_too_large("SELECT id AS a, ",
                     "a + a + a + a + a + a + a + a + a + a + a + a + a + a + a + a AS b, b + b + "
                     "b + b + b + b + b + b, ",
                     "1 FROM t", "", 499, "200000 terms");
}

static void plans_that_double_at_each_level_are_refused(void **state)
{
    (void)state;
    static const char *const levels[][2] = {
        {"SELECT id FROM t UNION ALL SELECT id FROM t", "5000 steps"},
        {"SELECT id + id AS id FROM t", "100000 terms"},
    };
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        struct buffer closing = {0};
        buffer_printf(&closing, ") %s", levels[i][0]);
        assert_too_large("", "WITH t AS (", "SELECT id FROM t", buffer_string(&closing), 60,
                         levels[i][1]);
        buffer_free(&closing);
    }
}

static void a_long_chain_of_published_views_is_refused(void **state)
{
    (void)state;
    struct buffer sql = {0};
    buffer_append_string(&sql, "CREATE TABLE v0 (id INT);");
    for (int i = 1; i < 400; i++)
        buffer_printf(&sql, "CREATE VIEW v%d AS SELECT DISTINCT id FROM v%d;\n", i, i - 1);
    assert_contains(refusal_of(buffer_text(&sql)).message, "publish = false");
    buffer_free(&sql);
}

static void conditions_that_only_together_pass_the_limit_are_refused(void **state)
{
    (void)state;
    struct buffer sql = {0};
    buffer_append_string(&sql, "WITH v0 AS (SELECT id FROM t)");
    for (int i = 1; i <= 14; i++)
        buffer_printf(&sql, ", v%d AS (SELECT id + id AS id FROM v%d)", i, i - 1);
    buffer_append_string(&sql,
                         " SELECT id FROM v14 WHERE id > 1 AND id < 7 AND id <> 3 AND id <> 4");
    assert_too_large(buffer_string(&sql), "", "", "", 0, "100000 terms");
    buffer_free(&sql);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_caret_allows_for_wide_characters_and_tabs),
        cmocka_unit_test(misspellings_get_a_suggestion),
        cmocka_unit_test(foreign_syntax_is_told_what_to_write),
        cmocka_unit_test(wrong_queries_are_explained),
        cmocka_unit_test(what_cannot_be_kept_right_is_refused),
        cmocka_unit_test(hives_doubled_backslash_gets_a_warning),
        cmocka_unit_test(text_that_is_not_utf8_is_refused),
        cmocka_unit_test(tall_trees_are_refused_before_they_are_parsed),
        cmocka_unit_test(wide_files_are_refused),
        cmocka_unit_test(plans_that_double_at_each_level_are_refused),
        cmocka_unit_test(a_long_chain_of_published_views_is_refused),
        cmocka_unit_test(conditions_that_only_together_pass_the_limit_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
