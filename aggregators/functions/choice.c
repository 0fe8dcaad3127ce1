/* Functions that choose among their arguments. Every branch is computed for every row and then
 * blended, failures included, so that a branch not taken has no effect. */
#include "aggregators/functions/constant_set.h"
#include "aggregators/functions/tables.h"
#include "core/cpu.h"

/* Part of a value of any storage. */
typedef uint64_t __attribute__((may_alias)) word;

static void copy_vector(struct vector *out, const struct vector *in, size_t count)
{
    memcpy(out->data, in->data, count * storage_size(in->storage));
    if (in->has_missing) {
        memcpy(out->missing, in->missing, count);
        out->has_missing = true;
    }
}

/* Copies the rows of `in` for which take[i] is 1. It is 0 for the rest. */
VECTORISED static void blend(struct vector *out, const struct vector *in,
                             const int64_t *restrict take, size_t count)
{
    word *restrict to = out->data;
    const word *restrict from = in->data;
    if (storage_size(out->storage) == sizeof(word)) {
        for (size_t i = 0; i < count; i++)
            to[i] ^= (to[i] ^ from[i]) & -(word)take[i];
    } else {
        for (size_t i = 0; i < count; i++) {
            to[2 * i] ^= (to[2 * i] ^ from[2 * i]) & -(word)take[i];
            to[2 * i + 1] ^= (to[2 * i + 1] ^ from[2 * i + 1]) & -(word)take[i];
        }
    }

    out->has_missing |= in->has_missing;
    if (!out->has_missing)
        return;
    uint8_t *restrict flags = out->missing;
    const uint8_t *restrict new_flags = in->missing;
    for (size_t i = 0; i < count; i++)
        flags[i] ^= (flags[i] ^ new_flags[i]) & -(uint8_t)take[i];
}

/* Sets take[i] where the condition is true, and fails the rows of `out` in which it failed. */
VECTORISED static void read_condition(int64_t *restrict take, struct vector *out,
                                      const struct vector *condition, size_t count)
{
    const int64_t *restrict values = condition->integers;
    const uint8_t *restrict missing = condition->missing;
    uint8_t *restrict flags = out->missing;
    uint8_t failures = 0;
    for (size_t i = 0; i < count; i++) {
        take[i] = values[i] & (missing[i] == 0);
        flags[i] |= missing[i] & MISSING_FAILED;
        failures |= missing[i] & MISSING_FAILED;
    }
    out->has_missing |= failures != 0;
}

/* From the last branch to the first, so that the first true condition has the last word. */
static void choose_case(struct call *call)
{
    int64_t take[BATCH_ROWS];
    copy_vector(call->out, call->args[call->arg_count - 1], call->row_count);
    for (size_t branch = call->arg_count / 2; branch-- > 0;) {
        const struct vector *condition = call->args[2 * branch];
        if (condition->has_missing)
            read_condition(take, call->out, condition, call->row_count);
        blend(call->out, call->args[2 * branch + 1],
              condition->has_missing ? take : condition->integers, call->row_count);
    }
}

/* lookup(x, else, key, result, ...): a CASE that maps constants to constants. */
static void look_up(struct call *call)
{
    const struct vector *subject = call->args[0];
    int64_t positions[BATCH_ROWS];
    constant_set_find(call->prepared, subject, call->row_count, positions);
    copy_vector(call->out, call->args[1], call->row_count);
    for (size_t row = 0; row < call->row_count; row++) {
        if (positions[row])
            vector_set(call->out, row, call->expr->args[2 * positions[row] + 1]->constant);
        else if (subject->missing[row] & MISSING_FAILED)
            vector_set_missing(call->out, row, subject->missing[row]);
    }
}

static bool maps_constants(const struct bind *bind)
{
    for (size_t i = 0; i + 1 < bind->arg_count; i += 2) {
        const struct expr *test = bind->args[i];
        if (!expr_is_call(test, "=") || !expr_equal(test->args[0], bind->args[0]->args[0]) ||
            test->args[1]->kind != EXPR_CONSTANT || bind->args[i + 1]->kind != EXPR_CONSTANT)
            return false;
    }
    return true;
}

static void rewrite_as_lookup(struct bind *bind)
{
    struct arena *arena = bind->context->arena;
    size_t count = bind->arg_count / 2;
    const struct expr **keys = arena_array(arena, count, sizeof(const struct expr *));
    const struct expr **args = arena_array(arena, 2 + 2 * count, sizeof(const struct expr *));
    args[0] = bind->args[0]->args[0];
    args[1] = bind->args[2 * count];
    for (size_t i = 0; i < count; i++) {
        args[2 + 2 * i] = keys[i] = bind->args[2 * i]->args[1];
        args[3 + 2 * i] = bind->args[2 * i + 1];
    }
    bind->name = "lookup";
    bind->args = args;
    bind->arg_count = 2 + 2 * count;
    bind->binding.vector = look_up;
    bind->binding.prepared = constant_set_create(arena, keys, count);
    bind->binding.unread_args = 2 * count;
}

static bool bind_case(struct bind *bind, struct error *error)
{
    if (bind->arg_count % 2 == 0)
        return error_set(error, "case takes conditions and results in pairs, then a last result");

    /* DuckDB starts from ELSE, which matters to the type that literals take. */
    size_t count = bind->arg_count / 2;
    const struct expr **results =
        arena_array(bind->context->arena, count + 1, sizeof(const struct expr *));
    results[0] = bind->args[2 * count];
    for (size_t i = 0; i < count; i++)
        results[i + 1] = bind->args[2 * i + 1];
    if (!expr_unify(bind->context, results, count + 1, error))
        return false;

    bind->type = results[0]->type;
    bind->args[2 * count] = results[0];
    for (size_t i = 0; i < count; i++) {
        bind->args[2 * i + 1] = results[i + 1];
        if (!bind_cast(bind, 2 * i, type_of(TYPE_BOOLEAN), error))
            return false;
    }
    if (count >= CONSTANT_SET_MIN && maps_constants(bind))
        rewrite_as_lookup(bind);
    return true;
}

static bool bind_if(struct bind *bind, struct error *error)
{
    return bind_rewrite(bind, "case", bind->args, 3, error);
}

static bool bind_nullif(struct bind *bind, struct error *error)
{
    const struct expr *args[] = {
        expr_call(bind->context, "=", bind->args, 2, error),
        expr_null(bind->context->arena, type_of(TYPE_NULL)),
        bind->args[0],
    };
    return args[0] && bind_rewrite(bind, "case", args, 3, error);
}

VECTORISED static void coalesce(struct call *call)
{
    int64_t take[BATCH_ROWS];
    struct vector *out = call->out;
    size_t count = call->row_count;
    copy_vector(out, call->args[0], count);
    for (size_t arg = 1; arg < call->arg_count && out->has_missing; arg++) {
        const uint8_t *flags = out->missing;
        for (size_t i = 0; i < count; i++)
            take[i] = flags[i] == MISSING_NULL;
        blend(out, call->args[arg], take, count);
    }
}

/* `sign` is 1 for the greatest and -1 for the least. NULLs are skipped. */
static uint8_t extreme(const struct call *call, const struct value *args, int sign,
                       struct value *out)
{
    *out = args[0];
    for (size_t i = 1; i < call->arg_count; i++)
        if (!args[i].is_null &&
            (out->is_null || sign * value_compare(call->out->storage, args[i], *out) > 0))
            *out = args[i];
    return out->is_null ? MISSING_NULL : 0;
}

static uint8_t greatest(struct call *call, const struct value *args, struct value *out)
{
    return extreme(call, args, 1, out);
}

static uint8_t least(struct call *call, const struct value *args, struct value *out)
{
    return extreme(call, args, -1, out);
}

enum { CHOOSES = FUNCTION_SEES_MISSING | FUNCTION_TAKES_DECAYED };

const struct function choice_functions[] = {
    {"case", "ANY, ANY, ANY... -> ANY", .vector = choose_case, .bind = bind_case, .flags = CHOOSES},
    {"if", "ANY, ANY, ANY -> ANY", .bind = bind_if, .flags = CHOOSES},
    {"nullif", "ANY, ANY -> ANY", .bind = bind_nullif, .flags = FUNCTION_SEES_MISSING},
    {"coalesce nvl ifnull", "ANY... -> ANY", .vector = coalesce, .bind = bind_unify,
     .flags = CHOOSES},
    {"greatest", "ANY... -> ANY", .row = greatest, .bind = bind_unify,
     .flags = FUNCTION_SEES_MISSING},
    {"least", "ANY... -> ANY", .row = least, .bind = bind_unify, .flags = FUNCTION_SEES_MISSING},
    {0},
};
