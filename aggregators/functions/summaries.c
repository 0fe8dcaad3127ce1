/* The last step of SQL's aggregate functions: from what the engine keeps to what the user asked
 * for. Only sql/binder/aggregate_functions.c calls these, so their arguments need no checking.
 *
 * A histogram here is what AGGREGATE_HISTOGRAM gives: not empty, in order, with positive counts. */
#include <math.h>

#include "aggregators/aggregate.h"
#include "aggregators/functions/tables.h"
#include "core/number.h"

/* $average(sum, count). DuckDB divides once, in long double, and round() can tell. */
static uint8_t average(struct call *call, const struct value *args, struct value *out)
{
    struct type type = call->expr->args[0]->type;
    if (type.id == TYPE_DOUBLE) {
        out->real = args[0].real / (double)args[1].integer;
    } else {
        long double divisor = (long double)args[1].integer * REAL_POWERS_OF_TEN[type.scale];
        out->real = (double)((long double)args[0].wide / divisor);
    }
    return 0;
}

/* $variance(deviation, count, is a sample, take the root) */
static uint8_t variance(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    int64_t count = args[1].integer;
    if (count == args[2].integer)
        return MISSING_NULL;
    out->real = count == 1 ? 0 : args[0].real / (double)(count - args[2].integer);
    if (args[3].integer)
        out->real = sqrt(out->real);
    return 0;
}

/* A walk over the histogram that is a call's first argument. */
struct walk {
    struct text rest;
    enum storage storage;
    struct arena *arena;
    struct value value;
    int64_t count;
};

static struct walk walk_start(struct call *call, const struct value *args)
{
    return (struct walk){.rest = args[0].text,
                         .storage = type_storage(*call->expr->args[0]->type.key),
                         .arena = call->arena};
}

static bool walk_next(struct walk *walk)
{
    if (walk->rest.length == 0)
        return false;
    walk->value = ordered_read(&walk->rest, walk->storage, ASCENDING, walk->arena);
    walk->count = ordered_read(&walk->rest, STORAGE_INTEGER, ASCENDING, walk->arena).integer;
    return true;
}

static int64_t total_count(struct walk walk)
{
    int64_t total = 0;
    while (walk_next(&walk))
        total += walk.count;
    return total;
}

static struct value value_at(struct walk walk, int64_t index)
{
    while (index >= 0 && walk_next(&walk))
        index -= walk.count;
    return walk.value;
}

static uint8_t each_once(struct call *call, const struct value *args, struct value *out)
{
    for (struct walk walk = walk_start(call, args); walk_next(&walk);) {
        ordered_write(call->text, walk.storage, ASCENDING, walk.value);
        ordered_write(call->text, STORAGE_INTEGER, ASCENDING, (struct value){.integer = 1});
    }
    return call_take_text(call, out);
}

static uint8_t mode(struct call *call, const struct value *args, struct value *out)
{
    int64_t most = 0;
    for (struct walk walk = walk_start(call, args); walk_next(&walk);) {
        if (walk.count > most) {
            most = walk.count;
            *out = walk.value;
        }
    }
    return 0;
}

static uint8_t quantile_disc(struct call *call, const struct value *args, struct value *out)
{
    struct walk walk = walk_start(call, args);
    *out = value_at(walk, aggregate_quantile_index(args[1].real, total_count(walk)));
    return 0;
}

/* A point `share` of the way from `low` to `high`, rounded as DuckDB rounds it. */
static struct value interpolate(struct type type, struct value low, struct value high, double share)
{
    if (type_storage(type) == STORAGE_REAL) {
        double real = low.real * (1 - share) + high.real * share;
        return (struct value){.real = type.id == TYPE_FLOAT ? (float)real : real};
    }
    int128 from = number_from_value(type, low);
    int128 to = number_from_value(type, high);
    if (type_storage(type) == STORAGE_WIDE) {
        uint128 span = (uint128)to - (uint128)from;
        uint128 step = (uint128)((double)span * share);
        return (struct value){.wide = step < span ? (int128)((uint128)from + step) : to};
    }
    double point = (double)from * (1 - share) + (double)to * share;
    int128 number = (int128)(type.id == TYPE_DECIMAL ? point : round(point));
    return number_to_value(type, number < from ? from : number > to ? to : number);
}

static uint8_t quantile_cont(struct call *call, const struct value *args, struct value *out)
{
    struct walk walk = walk_start(call, args);
    double position = (double)(total_count(walk) - 1) * args[1].real;
    double whole = floor(position);
    *out = value_at(walk, (int64_t)whole);
    if (position > whole)
        *out = interpolate(call->expr->type, *out, value_at(walk, (int64_t)whole + 1),
                           position - whole);
    return 0;
}

/* $list(histogram, has order, a constant of the list's type). Each key is a packed element, after
 * its packed sort key if it has one. */
static uint8_t list(struct call *call, const struct value *args, struct value *out)
{
    for (struct walk walk = walk_start(call, args); walk_next(&walk);) {
        struct text element = walk.value.text;
        if (args[1].integer)
            ordered_skip(&element, STORAGE_TEXT, ASCENDING);
        if ((int128)walk.count * element.length + call->text->length > TEXT_LENGTH_MAX) {
            call->text->length = 0;
            return MISSING_OVERFLOW;
        }
        for (int64_t i = 0; i < walk.count; i++)
            buffer_append_text(call->text, element);
    }
    return call_take_text(call, out);
}

static bool bind_list(struct bind *bind, struct error *error)
{
    (void)error;
    bind->type = bind->args[2]->type;
    bind->binding.unread_args = 1;
    return true;
}

/* $of_distinct(histogram, kind): a sum or a deviation of the keys. */
static uint8_t of_distinct(struct call *call, const struct value *args, struct value *out)
{
    const struct aggregate *aggregate = call->prepared;
    const struct accumulator *accumulator = aggregate_accumulator(aggregate, false);
    uint64_t *state = arena_array(call->arena, accumulator->words, sizeof *state);

    struct single_row room;
    for (struct walk walk = walk_start(call, args); walk_next(&walk);) {
        struct vector key = vector_of_one(&room, walk.storage, walk.value);
        accumulator->update(aggregate, &state, 0, &key, NULL, 1);
    }
    struct vector result = vector_of_one(&room, call->out->storage, (struct value){0});
    accumulator->finish(aggregate, &state, 0, 1, &result, call->arena);
    *out = vector_get(&result, 0);
    return result.missing[0];
}

static bool bind_of_distinct(struct bind *bind, struct error *error)
{
    (void)error;
    struct aggregate aggregate =
        aggregate_of(bind->context->arena, (enum aggregate_kind)bind->args[1]->constant.integer,
                     *bind->args[0]->type.key);
    bind->type = aggregate.type;
    bind->binding.prepared = arena_copy(bind->context->arena, &aggregate, sizeof aggregate);
    bind->binding.unread_args = 1;
    return true;
}

const struct function summary_functions[] = {
    {"$average", "NUMBER, BIGINT -> DOUBLE", .row = average},
    {"$variance", "DOUBLE, BIGINT, BOOLEAN, BOOLEAN -> DOUBLE", .row = variance},
    {"$each_once", "MAP(K, BIGINT) -> MAP(K, BIGINT)", .row = each_once},
    {"$mode", "MAP(K, BIGINT) -> K", .row = mode},
    {"$quantile_disc", "MAP(K, BIGINT), DOUBLE -> K", .row = quantile_disc},
    {"$quantile_cont", "MAP(K, BIGINT), DOUBLE -> K", .row = quantile_cont},
    {"$list", "ANY, BOOLEAN, ANY -> ANY", .row = list, .bind = bind_list,
     .flags = FUNCTION_CAN_FAIL},
    {"$of_distinct", "ANY, BIGINT -> ANY", .row = of_distinct, .bind = bind_of_distinct,
     .flags = FUNCTION_CAN_FAIL},
    {0},
};
