/* Builds and runs expressions in tests. Include it after cmocka.h. Whatever it returns lives in
 * `test_arena`, which forget_expressions() frees. */
#ifndef TESTS_UNIT_EVALUATE_H
#define TESTS_UNIT_EVALUATE_H

#include "aggregators/expressions/program.h"
#include "core/format.h"

static struct arena test_arena;
static struct expr_context test_context = {.arena = &test_arena};
static struct error test_error;

/* A teardown function. */
static inline int forget_expressions(void **state)
{
    (void)state;
    arena_free(&test_arena);
    test_context.timezone = NULL;
    return 0;
}

/* CALL("+", a, b) must bind. TRY_CALL gives NULL, and sets test_error, if it does not. */
#define CALL(...) must_bind(TRY_CALL(__VA_ARGS__))
#define TRY_CALL(name, ...) call_until_null(name, (const struct expr *[]){__VA_ARGS__, NULL})

static inline const struct expr *must_bind(const struct expr *expr)
{
    if (!expr)
        fail_msg("%s", test_error.message);
    return expr;
}

static inline const struct expr *call_until_null(const char *name, const struct expr *const *args)
{
    size_t count = 0;
    while (args[count])
        count++;
    return expr_call(&test_context, name, args, count, &test_error);
}

static inline const struct expr *number(int64_t integer)
{
    enum type_id id = integer == (int32_t)integer ? TYPE_INTEGER : TYPE_BIGINT;
    return expr_constant(&test_arena, type_of(id), (struct value){.integer = integer});
}

static inline const struct expr *string(const char *text)
{
    return expr_constant(&test_arena, type_of(TYPE_TEXT), (struct value){.text = text_of(text)});
}

static inline const struct expr *null(void)
{
    return expr_null(&test_arena, type_of(TYPE_NULL));
}

static inline const struct expr *cast(const struct expr *expr, struct type type)
{
    return must_bind(expr_cast(&test_context, expr, type, false, &test_error));
}

/* Like DATE '2024-02-29'. */
static inline const struct expr *typed(enum type_id id, const char *text)
{
    return cast(string(text), type_of(id));
}

/* The results over a batch as text, separated by " | ". A failure is "!" and its explanation. */
static inline const char *evaluate_batch(const struct expr *expr, const struct batch *batch)
{
    struct program *program = program_create();
    size_t slot = program_add(program, expr);
    program_start(program, batch);
    const struct vector *result = program_result(program, slot);

    struct buffer out = {0};
    for (size_t row = 0; row < batch->row_count; row++) {
        buffer_append_string(&out, row ? " | " : "");
        assert_true(result->has_missing || !result->missing[row]);
        if (result->missing[row] & MISSING_FAILED) {
            assert_true(expr->can_fail);
            buffer_append_byte(&out, '!');
            program_explain_failure(program, slot, row, &out);
        } else {
            format_text(&out, expr->type, vector_get(result, row));
        }
    }
    const char *text = arena_string(&test_arena, buffer_text(&out));
    buffer_free(&out);
    program_destroy(program);
    return text;
}

/* For an expression that reads no column. */
static inline const char *evaluate(const struct expr *expr)
{
    return evaluate_batch(expr, &(struct batch){.row_count = 1});
}

#endif
