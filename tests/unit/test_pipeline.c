#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/calendar.h"
#include "sql/pipeline.h"

#define TABLES                                                                                     \
    "CREATE TABLE log (user_id INT, item INT, brand INT, ts TIMESTAMP) WITH (time = 'ts');"        \
    "CREATE TABLE items (item BIGINT PRIMARY KEY, name TEXT);\n"

static struct pipeline *load(const char *sql)
{
    struct error error;
    struct pipeline *pipeline = pipeline_parse(text_of(sql), "dir/shop.sql", NULL, &error);
    if (!pipeline)
        fail_msg("%s", error.message);
    return pipeline;
}

static void write_list(struct buffer *out, const char *label, const struct view_schema *view,
                       struct column_list list)
{
    for (size_t i = 0; i < list.count; i++)
        buffer_printf(out, "%s%s", i ? "," : label, view->columns[list.indexes[i]].name);
}

/* Checks the last view. A hidden column's name is its position after #. */
static void assert_layout(const char *query, const char *expected)
{
    struct buffer text = {0};
    buffer_printf(&text, TABLES "CREATE VIEW v %s", query);
    struct pipeline *pipeline = load(buffer_string(&text));
    const struct view_schema *view = &pipeline->schema.views[pipeline->schema.view_count - 1];

    text.length = 0;
    buffer_append_string(&text, view->single_row ? "row" : "rows");
    write_list(&text, " key=", view, view->key);
    write_list(&text, " group=", view, view->group);
    for (size_t i = 0; i < view->order_count; i++)
        buffer_printf(&text, "%s%s%s",
                      i ? "," : " order=", view->order[i].direction.descending ? "-" : "",
                      view->columns[view->order[i].column].name);
    assert_string_equal(buffer_string(&text), expected);
    buffer_free(&text);
    pipeline_destroy(pipeline);
}

static void table_options_fill_the_schema(void **state)
{
    (void)state;
    struct pipeline *pipeline = load(
        "\xEF\xBB\xBF"
        "CREATE TABLE Log (Id INT NOT NULL, card BIGINT, mmdd INT,\r\n"
        "  d DATE GENERATED ALWAYS AS (make_date(2014, mmdd // 100, mmdd % 100)) STORED,\r\n"
        "  ts TIMESTAMP GENERATED ALWAYS AS (d + INTERVAL '1 hour') STORED\r\n"
        ") WITH (file = 'in/*.csv', time = 'TS', mask = card, batch_rows = 500, header = false,"
        "  format = 'json', null = 'NA', quote = '', future_margin = '2 hours');\r\n"
        "CREATE TABLE k (a INT, b TEXT, v INT, PRIMARY KEY (b, a)) WITH (version = 'v');"
        "SET timezone = 'Asia/Shanghai'; SET profile_ttl = '30 days'");
    const struct schema *schema = &pipeline->schema;
    const struct table_schema *log = &schema->tables[0], *keyed = &schema->tables[1];

    assert_string_equal(schema->name, "shop");
    assert_string_equal(timezone_name(log->timezone), "Asia/Shanghai");
    assert_int_equal(schema->profile_idle_micros, 30 * MICROS_PER_DAY);
    assert_string_equal(log->topic, "Log");
    assert_string_equal(log->columns[0].name, "Id");
    assert_true(log->columns[0].not_null);
    assert_true(log->columns[1].masked);
    assert_int_equal(log->columns[1].type.id, TYPE_TEXT);
    assert_string_equal(log->file, "dir/in/*.csv");
    assert_int_equal(log->time_column, 4);
    assert_int_equal(log->batch_rows, 500);
    assert_int_equal(log->format, RECORD_JSON);
    assert_false(log->text.header);
    assert_string_equal(log->text.null, "NA");
    assert_string_equal(log->text.quote, "");
    assert_int_equal(log->future_margin_micros, 7200 * MICROS_PER_SECOND);

    bool used[5] = {0};
    expr_mark_columns(pipeline->plan.generated[0][4], used);
    assert_memory_equal(used, ((bool[5]){[2] = true}), sizeof used);

    assert_int_equal(keyed->record_key.count, 2);
    assert_int_equal(keyed->record_key.indexes[0], 1);
    assert_true(keyed->columns[0].not_null);
    assert_int_equal(keyed->version_column, 2);
    pipeline_destroy(pipeline);
}

static void types_are_duckdbs(void **state)
{
    (void)state;
    static const char *const types[][2] = {
        {"FLOAT", "FLOAT"},
        {"double precision", "DOUBLE"},
        {"int8", "BIGINT"},
        {"DECIMAL", "DECIMAL(18,3)"},
        {"numeric(5)", "DECIMAL(5,0)"},
        {"timestamp without time zone", "TIMESTAMP"},
        {"TINYINT[][]", "TINYINT[][]"},
        {"MAP(BIGINT, DECIMAL(4, 1)[])", "MAP(BIGINT, DECIMAL(4,1)[])"},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct buffer sql = {0};
        buffer_printf(&sql, "CREATE TABLE t (a %s); CREATE VIEW v AS SELECT NULL::%s", types[i][0],
                      types[i][0]);
        struct pipeline *pipeline = load(buffer_string(&sql));
        assert_string_equal(type_name(pipeline->schema.tables[0].columns[0].type).text,
                            types[i][1]);
        assert_string_equal(type_name(pipeline->schema.views[0].columns[0].type).text, types[i][1]);
        pipeline_destroy(pipeline);
        buffer_free(&sql);
    }
}

static void columns_keep_their_spelling(void **state)
{
    (void)state;
    static const char *const names[] = {"user_id", "BRAND", "Count( * ) + 1",
                                        "销量",    "From",  "USER_ID_1"};
    const char *statement =
        "CREATE MATERIALIZED VIEW Top WITH (publish = false) AS SELECT USER_ID, "
        "max(Brand) BRAND, Count( * )\n + /* one */ 1, 1 AS 销量, 2 AS \"From\", "
        "3 AS USER_ID FROM LOG GROUP BY 1";
    struct buffer sql = {0};
    buffer_printf(&sql, TABLES "-- before\n%s -- after\n;", statement);
    struct pipeline *pipeline = load(buffer_string(&sql));
    const struct view_schema *view = &pipeline->schema.views[0];

    assert_string_equal(view->name, "Top");
    assert_string_equal(view->sql, statement);
    assert_false(view->publish);
    assert_int_equal(view->visible_count, COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(view->columns[i].name, names[i]);
    pipeline_destroy(pipeline);
    buffer_free(&sql);
}

static void a_rows_key_is_what_it_was_grouped_by(void **state)
{
    (void)state;
    assert_layout("AS SELECT count(*) AS n FROM log", "row");
    assert_layout("AS SELECT item FROM log", "rows");
    assert_layout("AS SELECT item, count(*) AS n FROM log GROUP BY item ORDER BY n DESC LIMIT 5",
                  "rows key=item order=-n");
    assert_layout("AS SELECT item, count(*) AS n FROM log GROUP BY item ORDER BY n LIMIT 1",
                  "row key=item order=n");
    assert_layout("AS SELECT item FROM log GROUP BY brand, item ORDER BY count(*)",
                  "rows key=#3,item order=#2");
    assert_layout("AS SELECT DISTINCT item, brand FROM log", "rows key=item,brand");
    assert_layout("AS SELECT name FROM items", "rows key=#2");
    assert_layout("AS SELECT DISTINCT ON (user_id) user_id, item FROM log", "rows key=user_id");
    assert_layout("WITH (key = 'name') AS SELECT * FROM items", "rows key=name");
    assert_layout("AS SELECT item FROM items UNION ALL SELECT item FROM items", "rows");
}

static void a_key_survives_joins_that_keep_rows_apart(void **state)
{
    (void)state;
    assert_layout(
        "AS SELECT t.item, name, n FROM (SELECT item, count(*) AS n FROM log GROUP BY 1) t "
        "LEFT JOIN items USING (item)",
        "rows key=item");
    assert_layout("AS SELECT brand, count(*) / sum(count(*)) OVER () FROM log GROUP BY brand",
                  "rows key=brand");
    assert_layout("AS SELECT items.item FROM items JOIN log USING (item)", "rows");
}

static void order_is_not_inherited(void **state)
{
    (void)state;
    assert_layout("AS SELECT item, count(*) AS n FROM log GROUP BY 1 ORDER BY 2 DESC LIMIT 3;"
                  "CREATE VIEW w AS SELECT * FROM v",
                  "rows key=item");
}

#define RANKED                                                                                     \
    " FROM (SELECT brand, item, count(*) AS n, row_number() OVER (PARTITION BY brand "             \
    "ORDER BY count(*) DESC) AS place FROM log GROUP BY brand, item) r "

static void a_limited_ranking_makes_a_board_per_group(void **state)
{
    (void)state;
    assert_layout("AS SELECT *" RANKED "WHERE place <= 3 ORDER BY brand, n DESC",
                  "rows key=brand,item group=brand order=brand,-n");
    assert_layout("AS SELECT item" RANKED "WHERE place < 3",
                  "rows key=#2,item group=#2 order=#2,#3");
    assert_layout("AS SELECT r.*, name" RANKED "JOIN items USING (item) WHERE place <= 3",
                  "rows key=brand,item group=brand order=brand,place");
    assert_layout("AS SELECT *" RANKED, "rows key=brand,item");
    assert_layout("AS SELECT *" RANKED "WHERE place <= 3 ORDER BY n LIMIT 5",
                  "rows key=brand,item order=n");
    assert_layout("AS SELECT *" RANKED "WHERE place = 1", "rows key=brand");
}

static void a_tag_view_is_keyed_by_user_and_tag(void **state)
{
    (void)state;
    struct pipeline *pipeline = load(
        TABLES "CREATE VIEW v WITH (profile = 'user_id', weighting = 'tfidf') AS "
               "SELECT 'brand' AS tag_type, brand AS tag_id, 'x' AS tag_name, user_id, count(*) "
               "AS count, 2 * decayed_sum(1, ts, 1.68) AS weight FROM log GROUP BY user_id, brand");
    const struct view_schema *view = &pipeline->schema.views[0];
    const struct tag_columns *tags = view->tags;
    size_t found[] = {tags->type, tags->id, tags->name, tags->user, tags->count, tags->weight};
    assert_memory_equal(found, ((size_t[]){0, 1, 2, 3, 4, 5}), sizeof found);
    assert_true(tags->tfidf);
    assert_int_equal(view->key.count, 2);
    assert_memory_equal(view->key.indexes, ((size_t[]){3, 1}), 2 * sizeof(size_t));
    assert_int_equal(view->columns[5].type.id, TYPE_DECAYED);
    pipeline_destroy(pipeline);
}

static size_t count_keyless_joins(const struct node *node)
{
    size_t count = node->kind == NODE_JOIN && node->key_count == 0;
    for (size_t i = 0; i < node->input_count; i++)
        count += count_keyless_joins(node->inputs[i].source);
    return count;
}

static void tables_that_a_key_connects_are_never_multiplied(void **state)
{
    (void)state;
    struct pipeline *pipeline =
        load(TABLES "CREATE VIEW a AS SELECT 1 FROM log x, log y, items i "
                    "WHERE x.item = i.item AND i.item = y.brand;"
                    "CREATE VIEW b AS SELECT 1 FROM log x, items, unnest(split(name, ' ')) AS u(w) "
                    "WHERE w = x.item::TEXT;"
                    "CREATE VIEW c AS SELECT 1 FROM log x CROSS JOIN log y LEFT JOIN items "
                    "ON items.item = y.item WHERE x.user_id = y.user_id;"
                    "CREATE VIEW d AS SELECT 1 FROM log, items");
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(count_keyless_joins(pipeline->plan.views[i].source), i == 3);
    pipeline_destroy(pipeline);
}

static void a_window_expires_events_before_a_join_keeps_them(void **state)
{
    (void)state;
    struct pipeline *pipeline = load(TABLES "CREATE VIEW v AS SELECT name FROM log LEFT JOIN items "
                                            "USING (item) WHERE now() - INTERVAL '1 hour' < ts");
    const struct node *join = pipeline->plan.views[0].source;
    assert_int_equal(join->kind, NODE_JOIN);
    assert_int_equal(join->inputs[0].source->kind, NODE_GATE);
    assert_int_equal(join->inputs[0].source->gate.kind, GATE_ABOVE);
    pipeline_destroy(pipeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_options_fill_the_schema),
        cmocka_unit_test(types_are_duckdbs),
        cmocka_unit_test(columns_keep_their_spelling),
        cmocka_unit_test(a_rows_key_is_what_it_was_grouped_by),
        cmocka_unit_test(a_key_survives_joins_that_keep_rows_apart),
        cmocka_unit_test(order_is_not_inherited),
        cmocka_unit_test(a_limited_ranking_makes_a_board_per_group),
        cmocka_unit_test(a_tag_view_is_keyed_by_user_and_tag),
        cmocka_unit_test(tables_that_a_key_connects_are_never_multiplied),
        cmocka_unit_test(a_window_expires_events_before_a_join_keeps_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
