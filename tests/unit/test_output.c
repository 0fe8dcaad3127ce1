#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "app/terminal/output.h"
#include "core/calendar.h"
#include "core/decay.h"

static struct column COLUMNS[] = {
    {.name = "name", .type = {.id = TYPE_TEXT}},
    {.name = "n", .type = {.id = TYPE_BIGINT}},
};

static struct view_schema VIEW = {.columns = COLUMNS, .column_count = 2, .visible_count = 2};

static void add(struct rowset *rows, const struct view_schema *view, const char *name,
                struct value second, int64_t weight)
{
    struct arena arena = {0};
    struct type types[] = {view->columns[0].type, view->columns[1].type};
    struct batch batch = batch_create(&arena, types, 2);
    vector_set(&batch.columns[0], 0, (struct value){.text = text_of(name ? name : ""), !name});
    vector_set(&batch.columns[1], 0, second);
    batch.row_count = 1;
    batch.weights = &weight;
    rowset_append(rows, &batch);
    arena_free(&arena);
}

static void add_row(struct rowset *rows, const char *name, int64_t n, int64_t weight)
{
    add(rows, &VIEW, name, (struct value){.integer = n}, weight);
}

/* Frees the rows. The stream's time is one day after 1970 began. */
static void assert_prints(const struct view_schema *view, struct rowset *rows,
                          enum output_format format, const char *expected)
{
    int file = memfd_create("output", 0);
    char path[64], printed[1024] = "";
    (void)snprintf(path, sizeof path, "/dev/fd/%d", file);
    struct error error;
    struct output *output = output_open(path, format, &error);
    assert_non_null(output);
    output_view(output, view, rows, (const int64_t[]){MICROS_PER_DAY});
    assert_true(output_close(output, &error));
    assert_true(read(file, printed, sizeof printed - 1) > 0);
    assert_string_equal(printed, expected);
    close(file);
    rowset_free(rows);
}

static void a_table_lines_up_wide_text_and_escapes_controls(void **state)
{
    (void)state;
    struct rowset rows = {0};
    add_row(&rows, "华为", 1200, 1);
    add_row(&rows, NULL, -3, 1);
    add_row(&rows, "\033[2J\n", 5, 1);
    add_row(&rows, "e\xcc\x81\xc2\x9b", 70, 1);
    assert_prints(&VIEW, &rows, OUTPUT_TABLE,
                  "name          n\n"
                  "---------  ----\n"
                  "\\x1b[2J\\n     5\n"
                  "e\xcc\x81\\x9b        70\n"
                  "华为       1200\n"
                  "NULL         -3\n");
}

static void csv_neutralises_formulas_but_not_numbers(void **state)
{
    (void)state;
    struct rowset rows = {0};
    const char *names[] = {"", " +1", "-2", "=A1,\"x\"", "@a", "a;=1", NULL};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        add_row(&rows, names[i], -1, 1);
    assert_prints(
        &VIEW, &rows, OUTPUT_CSV,
        "name,n\n\"\",-1\n' +1,-1\n'-2,-1\n\"'=A1,\"\"x\"\"\",-1\n'@a,-1\n\"a;=1\",-1\n,-1\n");
}

static void rows_follow_a_hidden_order_and_repeat_by_weight(void **state)
{
    (void)state;
    struct view_schema view = VIEW;
    view.visible_count = view.order_count = 1;
    view.order = &(struct sort_column){1, {.descending = true}};
    struct rowset rows = {0};
    add_row(&rows, "a", 1, 2);
    add_row(&rows, "c", 2, 1);
    add_row(&rows, "b", 2, 1);
    assert_prints(&view, &rows, OUTPUT_JSON,
                  "{\"name\":\"b\"}\n{\"name\":\"c\"}\n{\"name\":\"a\"}\n{\"name\":\"a\"}\n");
}

static void a_decayed_value_shows_its_worth_now(void **state)
{
    (void)state;
    struct decay decay = {.rate_per_day = 2000};
    struct view_schema view = VIEW;
    view.columns = (struct column[]){COLUMNS[0], {"heat", .type = {TYPE_DECAYED, .decay = &decay}}};
    view.order = &(struct sort_column){1, {.descending = true}};
    view.order_count = 1;
    struct rowset rows = {0};
    add(&rows, &view, "a", (struct value){.wide = decay_term(&decay, 1, 0)}, 1);
    add(&rows, &view, "b", (struct value){.wide = decay_term(&decay, 2, 0)}, 1);
    assert_prints(&view, &rows, OUTPUT_CSV, "name,heat\nb,0.0\na,0.0\n");
}

static void a_failed_write_is_reported(void **state)
{
    (void)state;
    struct error error;
    struct output *output = output_open("/dev/full", OUTPUT_CSV, &error);
    output_view(output, &VIEW, &(struct rowset){0}, NULL);
    assert_false(output_close(output, &error));
    assert_string_equal(error.message, "/dev/full: cannot write: No space left on device");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_lines_up_wide_text_and_escapes_controls),
        cmocka_unit_test(csv_neutralises_formulas_but_not_numbers),
        cmocka_unit_test(rows_follow_a_hidden_order_and_repeat_by_weight),
        cmocka_unit_test(a_decayed_value_shows_its_worth_now),
        cmocka_unit_test(a_failed_write_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
