/* Binding and evaluation. What each function computes is compared with DuckDB in
 * tests/system/test_expressions.py. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "aggregators/expressions/exact.h"
#include "aggregators/expressions/signature.h"
#include "aggregators/functions/tables.h"
#include "core/decay.h"
#include "core/hash.h"
#include "tests/unit/evaluate.h"

static const struct expr *column(size_t index, enum type_id id)
{
    return expr_column(&test_arena, index, type_of(id));
}

static const char *sql(const struct expr *expr)
{
    struct buffer out = {0};
    expr_write(&out, expr, (const char *[]){"a", "b"});
    const char *text = arena_string(&test_arena, buffer_text(&out));
    buffer_free(&out);
    return text;
}

#define ABSENT INT64_C(-987654321)
#define INTEGERS(...)                                                                              \
    integers((const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__})))

/* One column, in which ABSENT stands for NULL. */
static const struct batch *integers(const int64_t *values, size_t count)
{
    struct batch batch = batch_create(&test_arena, &(struct type){.id = TYPE_BIGINT}, 1);
    batch.row_count = count;
    for (size_t i = 0; i < count; i++)
        vector_set(&batch.columns[0], i,
                   (struct value){.integer = values[i], .is_null = values[i] == ABSENT});
    return arena_copy(&test_arena, &batch, sizeof batch);
}

static void assert_refused(const struct expr *expr, const char *part)
{
    assert_null(expr);
    if (!strstr(test_error.message, part))
        fail_msg("\"%s\" is not in: %s", part, test_error.message);
}

#define LIST_TABLE(name) name,

static void every_entry_has_a_signature_and_a_way_to_run(void **state)
{
    (void)state;
    const struct function *tables[] = {FUNCTION_TABLES(LIST_TABLE)};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct function *function = tables[i]; function->names; function++) {
            struct match match;
            signature_match(&test_context, function, NULL, 0, &match); /* asserts if malformed */
            assert_false(function->vector && function->row);
            assert_true(function->vector || function->row || function->bind);
        }
    }
}

static void mistakes_are_explained(void **state)
{
    (void)state;
    const struct expr *a = column(0, TYPE_INTEGER), *b = column(1, TYPE_TEXT);
    assert_refused(TRY_CALL("colaesce", a), "did you mean coalesce?");
    assert_refused(TRY_CALL("sqrt", b), "sqrt does not take (TEXT); it takes (DOUBLE)");
    assert_refused(TRY_CALL("<", a, b), "cannot compare INTEGER with TEXT");
    assert_refused(TRY_CALL("=", a, string("x")), "'x' is not a valid INTEGER");
    assert_refused(TRY_CALL("+", a, string("1")), "write a number without quotes");
    assert_refused(TRY_CALL("coalesce", a, b), "cannot mix INTEGER with TEXT");
    assert_refused(TRY_CALL("round", cast(a, type_decimal(12, 2)), a), "must be a constant");
    assert_refused(expr_cast(&test_context, a, type_of(TYPE_DATE), false, &test_error),
                   "cannot cast INTEGER to DATE");
}

static void literals_adapt_and_other_constants_do_not(void **state)
{
    (void)state;
    const struct expr *a = column(0, TYPE_TINYINT);
    assert_int_equal(CALL("+", a, number(1))->type.id, TYPE_TINYINT);
    assert_int_equal(CALL("+", a, number(1000))->type.id, TYPE_INTEGER);
    assert_int_equal(CALL("+", a, CALL("+", number(1), number(1)))->type.id, TYPE_INTEGER);
    assert_int_equal(CALL("coalesce", string("1"), a)->type.id, TYPE_TINYINT);
    assert_refused(TRY_CALL("coalesce", typed(TYPE_TEXT, "1"), a), "cannot mix");
}

static void a_comparison_casts_the_constant_where_that_is_exact(void **state)
{
    (void)state;
    const struct expr *price = expr_column(&test_arena, 0, type_decimal(12, 2));
    assert_int_equal(CALL("<", price, number(5000000000))->args[0]->kind, EXPR_COLUMN);
    const struct expr *day = column(0, TYPE_DATE);
    assert_int_equal(CALL("<", day, typed(TYPE_TIMESTAMP, "2020-01-01"))->args[0]->kind,
                     EXPR_COLUMN);

    const struct expr *a = column(0, TYPE_INTEGER);
    assert_string_equal(sql(CALL("<", a, typed(TYPE_DOUBLE, "2"))), "a < 2");
    assert_string_equal(sql(CALL("<", a, typed(TYPE_DOUBLE, "2.5"))), "CAST(a AS DOUBLE) < 2.5");
}

static void only_what_can_fail_says_so(void **state)
{
    (void)state;
    const struct expr *a = column(0, TYPE_INTEGER), *b = column(1, TYPE_INTEGER);
    const struct expr *price = expr_column(&test_arena, 0, type_decimal(12, 2));
    const struct expr *safe[] = {
        CALL("//", a, number(100)),
        CALL("%", a, number(-1)),
        CALL("/", a, b),
        CALL("*", cast(a, type_of(TYPE_BIGINT)), b),
        CALL("*", price, number(100)),
        CALL("+", price, price),
        CALL("if", CALL("<", a, price), a, price),
        CALL("round", price, number(1)),
    };
    const struct expr *risky[] = {
        CALL("+", a, number(1)),
        CALL("//", a, b),
        CALL("//", a, number(-1)),
        CALL("*", price, b),
        CALL("-", a),
        CALL("is_null", cast(a, type_of(TYPE_SMALLINT))),
        CALL("round", a, number(-1)),
    };
    for (size_t i = 0; i < COUNT_OF(safe); i++)
        assert_false(safe[i]->can_fail);
    for (size_t i = 0; i < COUNT_OF(risky); i++)
        assert_true(risky[i]->can_fail);
}

static void a_failure_names_the_innermost_call_and_its_values(void **state)
{
    (void)state;
    const struct expr *a = column(0, TYPE_INTEGER);
    assert_string_equal(
        evaluate_batch(CALL("abs", CALL("//", CALL("+", a, number(1)), a)),
                       INTEGERS(1, 0, INT32_MAX, ABSENT)),
        "2 | !1 // 0: division by zero | !2147483647 + 1: the result does not fit INTEGER | NULL");
}

static void a_branch_that_is_not_needed_cannot_fail(void **state)
{
    (void)state;
    const struct expr *a = column(0, TYPE_INTEGER);
    const struct expr *share = CALL("//", number(6), a), *is_zero = CALL("=", a, number(0));
    const struct expr *is_large = CALL(">", share, number(1));
    const struct batch *batch = INTEGERS(0, 2, ABSENT);

    assert_string_equal(evaluate_batch(CALL("if", is_zero, number(-1), share), batch),
                        "-1 | 3 | NULL");
    assert_string_equal(evaluate_batch(CALL("or", is_zero, is_large), batch), "true | true | NULL");
    assert_string_equal(evaluate_batch(CALL("coalesce", a, share), batch), "0 | 2 | NULL");
    assert_string_equal(evaluate_batch(CALL("coalesce", share, number(9)), batch),
                        "!6 // 0: division by zero | 3 | 9");
    assert_string_equal(evaluate_batch(CALL("is_null", share), batch),
                        "!6 // 0: division by zero | false | true");

    /* The first branch fails too, but the failure that counts is the second's. */
    const struct expr *bad = cast(string("x"), type_of(TYPE_INTEGER));
    assert_int_equal(bad->kind, EXPR_CALL);
    assert_string_equal(
        evaluate_batch(CALL("case", CALL(">", a, number(5)), share, is_zero, bad, a), batch),
        "!CAST('x' AS INTEGER): not a valid INTEGER | 2 | NULL");
}

static void equal_subexpressions_share_a_slot_and_widening_is_free(void **state)
{
    (void)state;
    const struct expr *a = column(0, TYPE_INTEGER);
    struct program *program = program_create();
    size_t sum = program_add(program, CALL("+", a, number(1)));
    for (int i = 2; i < 100; i++)
        assert_int_not_equal(program_add(program, CALL("+", a, number(i))), sum);
    assert_int_equal(program_add(program, CALL("+", column(0, TYPE_INTEGER), number(1))), sum);
    size_t wide = program_add(program, cast(a, type_of(TYPE_BIGINT)));

    const struct batch *first = INTEGERS(ABSENT), *second = INTEGERS(41);
    program_start(program, first);
    assert_ptr_equal(program_result(program, wide), &first->columns[0]);
    assert_true(program_result(program, sum)->missing[0]);
    program_start(program, second);
    assert_false(program_result(program, sum)->missing[0]);
    assert_int_equal(program_result(program, sum)->integers[0], 42);
    program_destroy(program);
}

static void long_lists_of_constants_are_looked_up(void **state)
{
    (void)state;
    enum { COUNT = 600 };
    const struct expr *a = column(0, TYPE_INTEGER);
    const struct expr *items[COUNT + 2] = {a}, *branches[2 * COUNT + 2] = {0};
    for (size_t i = 0; i < COUNT; i++) {
        items[i + 1] = number((int64_t)(i % 500 * 3)); /* of repeats, the first counts */
        branches[2 * i] = CALL("=", a, items[i + 1]);
        branches[2 * i + 1] = number((int64_t)i);
    }
    branches[(size_t)2 * COUNT] = CALL("-", a);
    const struct batch *batch = INTEGERS(0, 1497, 4, ABSENT);

    const struct expr *mapping = must_bind(call_until_null("case", branches));
    assert_true(expr_is_call(mapping, "lookup"));
    assert_string_equal(evaluate_batch(mapping, batch), "0 | 499 | -4 | NULL");
    assert_string_equal(evaluate_batch(must_bind(call_until_null("in", items)), batch),
                        "true | true | false | NULL");
    items[COUNT] = null();
    assert_string_equal(evaluate_batch(must_bind(call_until_null("in", items)), batch),
                        "true | true | NULL | NULL");
}

/* Batches of small operands take the vector loops, and the rest the careful one. */
static void integer_arithmetic_equals_wider_arithmetic(void **state)
{
    (void)state;
    static const char *const operators[] = {"+", "-", "*", "//", "%"};
    const struct type types[] = {type_of(TYPE_BIGINT), type_of(TYPE_BIGINT)};
    struct batch batch = batch_create(&test_arena, types, 2);
    struct program *program = program_create();
    size_t slots[COUNT_OF(operators)];
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        slots[i] = program_add(program,
                               CALL(operators[i], column(0, TYPE_BIGINT), column(1, TYPE_BIGINT)));

    uint64_t seed = 0;
    for (unsigned round = 0; round < 64 * 64; round++) {
        batch.row_count = 1 + round % 19;
        int64_t *left = batch.columns[0].integers, *right = batch.columns[1].integers;
        for (size_t row = 0; row < batch.row_count; row++) {
            left[row] = (int64_t)hash_integer(++seed) >> round % 64;
            right[row] = (int64_t)(hash_integer(++seed) >> round / 64);
        }
        program_start(program, &batch);
        for (size_t row = 0; row < batch.row_count; row++) {
            int128 a = left[row], b = right[row];
            int128 expected[] = {a + b, a - b, a * b, b ? a / b : INT128_MAX,
                                 b ? a % b : INT128_MAX};
            for (size_t i = 0; i < COUNT_OF(operators); i++) {
                const struct vector *result = program_result(program, slots[i]);
                assert_int_equal(!result->missing[row], expected[i] == (int64_t)expected[i]);
                assert_true(result->missing[row] || result->integers[row] == expected[i]);
            }
        }
    }
    program_destroy(program);
}

static void packed_fields_come_back_and_directions_tell_packs_apart(void **state)
{
    (void)state;
    const struct expr *fields[] = {string("text"), column(0, TYPE_INTEGER)};
    const struct direction directions[] = {{.descending = true}, {.nulls_first = true}};
    const struct expr *pack = expr_pack(&test_arena, fields, directions, 2);
    const struct batch *batch = INTEGERS(-7, ABSENT);

    assert_string_equal(evaluate_batch(expr_unpack(&test_arena, pack, pack, 0), batch),
                        "text | text");
    assert_string_equal(evaluate_batch(expr_unpack(&test_arena, pack, pack, 1), batch),
                        "-7 | NULL");
    assert_true(expr_equal(pack, expr_pack(&test_arena, fields, directions, 2)));
    assert_false(expr_equal(pack, expr_pack(&test_arena, fields, NULL, 2)));
}

static void substitution_folds_what_becomes_constant(void **state)
{
    (void)state;
    const struct expr *a = column(0, TYPE_INTEGER), *b = column(1, TYPE_INTEGER);
    const struct expr *expr = CALL("and", CALL("<", CALL("*", a, a), b), CALL("is_not_null", b));
    assert_string_equal(sql(expr), "((a * a) < b) AND (b IS NOT NULL)");
    assert_string_equal(
        sql(expr_substitute(&test_arena, expr, (const struct expr *[]){number(3), a})),
        "(9 < a) AND (a IS NOT NULL)");
}

static void expressions_past_the_limits_are_refused(void **state)
{
    (void)state;
    const struct expr *deep = column(0, TYPE_DOUBLE), *wide = deep;
    for (int i = 1; i < EXPR_DEPTH_MAX; i++)
        deep = CALL("-", deep);
    assert_refused(TRY_CALL("-", deep), "nested more than 1000 deep");
    while (wide)
        wide = TRY_CALL("+", wide, wide);
    assert_refused(wide, "more than 100000 parts");
}

static void a_decayed_value_is_only_scaled_or_chosen(void **state)
{
    (void)state;
    static const struct decay decay = {.rate_per_day = 1};
    const struct expr *weight =
        expr_column(&test_arena, 0, (struct type){.id = TYPE_DECAYED, .decay = &decay});
    assert_int_equal(CALL("*", number(2), weight)->type.id, TYPE_DECAYED);
    assert_int_equal(CALL("coalesce", weight, number(0))->type.id, TYPE_DECAYED);
    assert_int_equal(CALL("if", CALL("is_null", weight), null(), weight)->type.id, TYPE_DECAYED);

    const char *advice = "it can be multiplied or divided by a number";
    assert_refused(TRY_CALL("coalesce", weight, number(1)), advice);
    assert_refused(TRY_CALL(">", weight, number(1)), advice);
    assert_refused(TRY_CALL("round", weight), advice);
    assert_refused(TRY_CALL("list_value", weight), advice);
    assert_refused(expr_cast(&test_context, weight, type_of(TYPE_TEXT), false, &test_error),
                   advice);
}

/* DuckDB has none of these, or gives the list in no fixed order. */
static void hive_spellings_keep_hive_meanings(void **state)
{
    (void)state;
    const struct expr *list = CALL("array", number(2), null(), number(1), number(2));
    assert_string_equal(evaluate(CALL("sort_array", list)), "[NULL, 1, 2, 2]");
    assert_string_equal(evaluate(CALL("sort_array", list, typed(TYPE_BOOLEAN, "false"))),
                        "[2, 2, 1, NULL]");
    assert_string_equal(evaluate(CALL("array_distinct", list)), "[1, 2]");
    assert_string_equal(evaluate(CALL("size", list)), "4");
    assert_string_equal(evaluate(CALL("concat_ws", string("-"), list)), "2-1-2");
    assert_string_equal(evaluate(CALL("map", string("a"), number(1), string("b"), null())),
                        "{a=1, b=NULL}");
    assert_string_equal(evaluate_batch(CALL("pmod", column(0, TYPE_INTEGER), number(3)),
                                       INTEGERS(-7, -3, 7, INT32_MIN)),
                        "2 | 0 | 1 | 1");
    assert_string_equal(evaluate(CALL("pmod", typed(TYPE_DOUBLE, "-0.5"), number(2))), "1.5");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_entry_has_a_signature_and_a_way_to_run),
        cmocka_unit_test(mistakes_are_explained),
        cmocka_unit_test(literals_adapt_and_other_constants_do_not),
        cmocka_unit_test(a_comparison_casts_the_constant_where_that_is_exact),
        cmocka_unit_test(only_what_can_fail_says_so),
        cmocka_unit_test(a_failure_names_the_innermost_call_and_its_values),
        cmocka_unit_test(a_branch_that_is_not_needed_cannot_fail),
        cmocka_unit_test(equal_subexpressions_share_a_slot_and_widening_is_free),
        cmocka_unit_test(long_lists_of_constants_are_looked_up),
        cmocka_unit_test(integer_arithmetic_equals_wider_arithmetic),
        cmocka_unit_test(packed_fields_come_back_and_directions_tell_packs_apart),
        cmocka_unit_test(substitution_folds_what_becomes_constant),
        cmocka_unit_test(expressions_past_the_limits_are_refused),
        cmocka_unit_test(a_decayed_value_is_only_scaled_or_chosen),
        cmocka_unit_test(hive_spellings_keep_hive_meanings),
    };
    return cmocka_run_group_tests(tests, NULL, forget_expressions);
}
