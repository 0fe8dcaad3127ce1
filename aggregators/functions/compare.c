/* Comparisons and IN. NaN equals itself and is above every number. */
#include "aggregators/expressions/coercion.h"
#include "aggregators/expressions/exact.h"
#include "aggregators/functions/constant_set.h"
#include "aggregators/functions/tables.h"
#include "core/calendar.h"
#include "core/cpu.h"

/* All six comparisons come from these two. Each leaves `(a OP b) ^ flip` in `out`. */

VECTORISED static void test_equal(int64_t *restrict out, struct vector a, struct vector b,
                                  int64_t flip, size_t count)
{
    switch (a.storage) {
    case STORAGE_INTEGER:
        for (size_t i = 0; i < count; i++)
            out[i] = (a.integers[i] == b.integers[i]) ^ flip;
        break;
    case STORAGE_REAL:
        for (size_t i = 0; i < count; i++) {
            double x = a.reals[i], y = b.reals[i];
            out[i] = ((x == y) | ((x != x) & (y != y))) ^ flip;
        }
        break;
    case STORAGE_WIDE:
        for (size_t i = 0; i < count; i++)
            out[i] = (a.wides[i] == b.wides[i]) ^ flip;
        break;
    case STORAGE_TEXT:
        for (size_t i = 0; i < count; i++)
            out[i] = text_equal(a.texts[i], b.texts[i]) ^ flip;
        break;
    }
}

VECTORISED static void test_less(int64_t *restrict out, struct vector a, struct vector b,
                                 int64_t flip, size_t count)
{
    switch (a.storage) {
    case STORAGE_INTEGER:
        for (size_t i = 0; i < count; i++)
            out[i] = (a.integers[i] < b.integers[i]) ^ flip;
        break;
    case STORAGE_REAL:
        for (size_t i = 0; i < count; i++) {
            double x = a.reals[i], y = b.reals[i];
            out[i] = ((x < y) | ((x == x) & (y != y))) ^ flip;
        }
        break;
    case STORAGE_WIDE:
        for (size_t i = 0; i < count; i++)
            out[i] = (a.wides[i] < b.wides[i]) ^ flip;
        break;
    case STORAGE_TEXT:
        for (size_t i = 0; i < count; i++)
            out[i] = (text_compare(a.texts[i], b.texts[i]) < 0) ^ flip;
        break;
    }
}

static void equal(struct call *call)
{
    test_equal(call->out->integers, *call->args[0], *call->args[1], false, call->row_count);
}

static void unequal(struct call *call)
{
    test_equal(call->out->integers, *call->args[0], *call->args[1], true, call->row_count);
}

static void less(struct call *call)
{
    test_less(call->out->integers, *call->args[0], *call->args[1], false, call->row_count);
}

static void at_least(struct call *call)
{
    test_less(call->out->integers, *call->args[0], *call->args[1], true, call->row_count);
}

static void greater(struct call *call)
{
    test_less(call->out->integers, *call->args[1], *call->args[0], false, call->row_count);
}

static void at_most(struct call *call)
{
    test_less(call->out->integers, *call->args[1], *call->args[0], true, call->row_count);
}

/* Equality in which NULL is a value like any other. */
static void test_same(struct call *call, int64_t flip)
{
    const struct vector *a = call->args[0], *b = call->args[1];
    struct vector *out = call->out;
    test_equal(out->integers, *a, *b, flip, call->row_count);
    if (!a->has_missing && !b->has_missing)
        return;
    for (size_t i = 0; i < call->row_count; i++) {
        uint8_t flags = a->missing[i] | b->missing[i];
        if (flags & MISSING_FAILED)
            vector_set_missing(out, i, flags & MISSING_FAILED);
        else if (flags)
            out->integers[i] = (a->missing[i] == b->missing[i]) ^ flip;
    }
}

static void not_distinct(struct call *call)
{
    test_same(call, false);
}

static void distinct(struct call *call)
{
    test_same(call, true);
}

/* Whether a cast keeps different values different and in their order. */
static bool keeps_order(struct type from, struct type to)
{
    if (type_is_exact(from) && type_is_exact(to))
        return from.scale <= to.scale;
    if (to.id == TYPE_DOUBLE)
        return from.id == TYPE_FLOAT || (type_is_integer(from) && from.id <= TYPE_INTEGER);
    return from.id == TYPE_DATE && to.id == TYPE_TIMESTAMP;
}

/* Turns `CAST(x AS wider) < constant` into `x < constant` when the type of x holds the constant
 * exactly, which saves a cast per row. */
static void narrow_constant(const struct expr_context *context, const struct expr **side,
                            const struct expr **constant)
{
    if (!expr_is_call(*side, "cast") || (*constant)->kind != EXPR_CONSTANT)
        return;
    const struct expr *source = (*side)->args[0];
    if (!keeps_order(source->type, (*side)->type))
        return;

    struct error unused;
    const struct expr *narrow = expr_cast(context, *constant, source->type, true, &unused);
    if (narrow && expr_equal(expr_cast(context, narrow, (*side)->type, true, &unused), *constant)) {
        *side = source;
        *constant = narrow;
    }
}

static uint8_t measure_interval(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    out->wide = interval_length(interval_unpack(args[0].wide));
    return 0;
}

/* Gives the operands one type, in which values are equal if they are stored alike. That is not so
 * of intervals: 24 hours equal a day. */
static bool make_comparable(struct bind *bind, enum coercion_purpose purpose, struct error *error)
{
    if (!coercion_unify(bind->context, purpose, bind->args, bind->arg_count, error))
        return false;
    for (size_t i = 0; i < bind->arg_count && bind->args[i]->type.id == TYPE_INTERVAL; i++) {
        struct recipe measure = {function_find("$microseconds_in", NULL), &bind->args[i], 1,
                                 .type = type_of(TYPE_HUGEINT)};
        bind->args[i] = expr_bind(bind->context, measure, error);
    }
    return true;
}

static bool bind_comparison(struct bind *bind, enum coercion_purpose purpose, struct error *error)
{
    if (!make_comparable(bind, purpose, error))
        return false;
    narrow_constant(bind->context, &bind->args[0], &bind->args[1]);
    narrow_constant(bind->context, &bind->args[1], &bind->args[0]);
    return true;
}

static bool bind_equality(struct bind *bind, struct error *error)
{
    return bind_comparison(bind, COERCE_TO_EQUATE, error);
}

static bool bind_order(struct bind *bind, struct error *error)
{
    return bind_comparison(bind, COERCE_TO_ORDER, error);
}

struct in_list {
    const struct constant_set *set;
    bool has_null;
};

static void in_constants(struct call *call)
{
    const struct in_list *list = call->prepared;
    int64_t *out = call->out->integers;
    constant_set_find(list->set, call->args[0], call->row_count, out);
    for (size_t i = 0; i < call->row_count; i++) {
        out[i] = out[i] != 0;
        if (list->has_null && !out[i])
            call_fail(call, i, MISSING_NULL);
    }
}

static bool rewrite_as_equalities(struct bind *bind, struct error *error)
{
    size_t count = bind->arg_count - 1;
    const struct expr **tests =
        arena_array(bind->context->arena, count, sizeof(const struct expr *));
    for (size_t i = 0; i < count; i++) {
        const struct expr *pair[] = {bind->args[0], bind->args[i + 1]};
        if (!(tests[i] = expr_call(bind->context, "=", pair, 2, error)))
            return false;
    }
    return bind_rewrite(bind, "or", tests, count, error);
}

static bool bind_in(struct bind *bind, struct error *error)
{
    if (!make_comparable(bind, COERCE_TO_EQUATE, error))
        return false;

    size_t count = bind->arg_count - 1;
    bool has_null = false, all_constant = true;
    for (size_t i = 1; i <= count; i++) {
        all_constant &= bind->args[i]->kind == EXPR_CONSTANT;
        has_null |= expr_is_null(bind->args[i]);
    }
    if (!all_constant || count < CONSTANT_SET_MIN)
        return rewrite_as_equalities(bind, error);

    struct arena *arena = bind->context->arena;
    struct in_list list = {constant_set_create(arena, bind->args + 1, count), has_null};
    bind->binding.prepared = arena_copy(arena, &list, sizeof list);
    bind->binding.unread_args = count;
    bind->binding.flags = 0; /* only the items may be NULL without making the result so */
    return true;
}

const struct function compare_functions[] = {
    {"= ==", "ANY, ANY -> BOOLEAN", .vector = equal, .bind = bind_equality},
    {"<> !=", "ANY, ANY -> BOOLEAN", .vector = unequal, .bind = bind_equality},
    {"<", "ANY, ANY -> BOOLEAN", .vector = less, .bind = bind_order},
    {"<=", "ANY, ANY -> BOOLEAN", .vector = at_most, .bind = bind_order},
    {">", "ANY, ANY -> BOOLEAN", .vector = greater, .bind = bind_order},
    {">=", "ANY, ANY -> BOOLEAN", .vector = at_least, .bind = bind_order},
    {"is_distinct_from", "ANY, ANY -> BOOLEAN", .vector = distinct, .bind = bind_equality,
     .flags = FUNCTION_SEES_MISSING},
    {"is_not_distinct_from <=>", "ANY, ANY -> BOOLEAN", .vector = not_distinct,
     .bind = bind_equality, .flags = FUNCTION_SEES_MISSING},
    {"in", "ANY, ANY... -> BOOLEAN", .vector = in_constants, .bind = bind_in,
     .flags = FUNCTION_SEES_MISSING},
    {"$microseconds_in", "INTERVAL -> HUGEINT", .row = measure_interval, .bind = bind_unprefixed},
    {0},
};
