/* Three-valued logic. */
#include "aggregators/functions/tables.h"
#include "core/cpu.h"

/* Marks the rows in which `in` has the value that settles the result, and gathers its flags. */
VECTORISED static void note_operand(int64_t *restrict settled, uint8_t *restrict flags,
                                    const struct vector *in, int64_t settling, size_t count)
{
    const int64_t *restrict values = in->integers;
    const uint8_t *restrict missing = in->missing;
    if (!in->has_missing) {
        for (size_t i = 0; i < count; i++)
            settled[i] |= values[i] == settling;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        settled[i] |= (values[i] == settling) & (missing[i] == 0);
        flags[i] |= missing[i];
    }
}

VECTORISED static void conclude(struct vector *out, int64_t settling, size_t count)
{
    int64_t *restrict values = out->integers;
    uint8_t *restrict flags = out->missing;
    if (out->has_missing)
        for (size_t i = 0; i < count; i++)
            flags[i] &= (uint8_t)(values[i] - 1);
    if (!settling)
        for (size_t i = 0; i < count; i++)
            values[i] ^= 1;
}

/* One false operand settles AND, and one true operand OR, even if another is NULL or failed. */
static void connect(struct call *call, int64_t settling)
{
    struct vector *out = call->out;
    memset(out->integers, 0, call->row_count * sizeof *out->integers);
    for (size_t i = 0; i < call->arg_count; i++) {
        note_operand(out->integers, out->missing, call->args[i], settling, call->row_count);
        out->has_missing |= call->args[i]->has_missing;
    }
    conclude(out, settling, call->row_count);
}

static void conjunction(struct call *call)
{
    connect(call, false);
}

static void disjunction(struct call *call)
{
    connect(call, true);
}

VECTORISED static void negation(struct call *call)
{
    const int64_t *restrict in = call->args[0]->integers;
    int64_t *restrict out = call->out->integers;
    for (size_t i = 0, count = call->row_count; i < count; i++)
        out[i] = in[i] ^ 1;
}

VECTORISED static void test_null(struct call *call, int64_t when_present)
{
    const uint8_t *restrict missing = call->args[0]->missing;
    int64_t *restrict values = call->out->integers;
    uint8_t *restrict flags = call->out->missing;
    uint8_t failures = 0;
    for (size_t i = 0, count = call->row_count; i < count; i++) {
        values[i] = (missing[i] != 0) ^ when_present;
        flags[i] = missing[i] & MISSING_FAILED;
        failures |= flags[i];
    }
    call->out->has_missing = failures != 0;
}

static void is_null(struct call *call)
{
    test_null(call, false);
}

static void is_not_null(struct call *call)
{
    test_null(call, true);
}

/* As in DuckDB, a number or text is a condition too. */
static bool bind_conditions(struct bind *bind, struct error *error)
{
    for (size_t i = 0; i < bind->arg_count; i++)
        if (!bind_cast(bind, i, type_of(TYPE_BOOLEAN), error))
            return false;
    return true;
}

static bool bind_connective(struct bind *bind, struct error *error)
{
    if (!bind_conditions(bind, error))
        return false;
    if (bind->arg_count == 1)
        bind->replacement = bind->args[0];
    return true;
}

enum { TESTS_ANY_VALUE = FUNCTION_SEES_MISSING | FUNCTION_TAKES_DECAYED };

const struct function logic_functions[] = {
    {"and", "ANY... -> BOOLEAN", .vector = conjunction, .bind = bind_connective,
     .flags = FUNCTION_SEES_MISSING},
    {"or", "ANY... -> BOOLEAN", .vector = disjunction, .bind = bind_connective,
     .flags = FUNCTION_SEES_MISSING},
    {"not", "ANY -> BOOLEAN", .vector = negation, .bind = bind_conditions},
    {"is_null isnull", "ANY -> BOOLEAN", .vector = is_null, .flags = TESTS_ANY_VALUE},
    {"is_not_null isnotnull", "ANY -> BOOLEAN", .vector = is_not_null, .flags = TESTS_ANY_VALUE},
    {0},
};
