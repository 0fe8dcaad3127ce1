#include "aggregators/aggregate.h"

#include <math.h>

#include "aggregators/accumulators/accumulators.h"
#include "core/log.h"

/* Every accumulator. To change how a released one is saved, add its next version beside it. */
static const struct {
    const char *name;
    const struct accumulator *accumulator;
} LAYOUTS[] = {
    {"count.1", &accumulator_count},
    {"total.1", &accumulator_total},
    {"integer_sum.1", &accumulator_integer_sum},
    {"wide_sum.1", &accumulator_wide_sum},
    {"real_sum.1", &accumulator_real_sum},
    {"deviation.1", &accumulator_deviation},
    {"decayed_sum.1", &accumulator_decayed_sum},
    {"exact_real_sum.1", &accumulator_exact_real_sum},
    {"exact_deviation.1", &accumulator_exact_deviation},
    {"exact_decayed_sum.1", &accumulator_exact_decayed_sum},
    {"narrow_extreme.1", &accumulator_narrow_extreme},
    {"wide_extreme.1", &accumulator_wide_extreme},
    {"text_extreme.1", &accumulator_text_extreme},
    {"counted_extreme.1", &accumulator_counted_extreme},
    {"counted_distinct.1", &accumulator_counted_distinct},
    {"counted_quantile.1", &accumulator_counted_quantile},
    {"histogram.1", &accumulator_histogram},
    {"hyperloglog.1", &accumulator_hyperloglog},
    {"quantile_sketch.1", &accumulator_quantile_sketch},
    {"latest.1", &accumulator_latest},
    {"folded_extreme.1", &accumulator_folded_extreme},
    {"counted_folded_extreme.1", &accumulator_counted_folded_extreme},
};

const char *accumulator_layout(const struct accumulator *accumulator)
{
    for (size_t i = 0; i < COUNT_OF(LAYOUTS); i++) {
        if (LAYOUTS[i].accumulator == accumulator)
            return LAYOUTS[i].name;
    }
    log_fatal("an accumulator has no name for its layout");
}

const struct accumulator *accumulator_with_layout(struct text layout)
{
    for (size_t i = 0; i < COUNT_OF(LAYOUTS); i++) {
        if (text_equal(text_of(LAYOUTS[i].name), layout))
            return LAYOUTS[i].accumulator;
    }
    return NULL;
}

static struct type sum_type(struct type argument)
{
    if (argument.id == TYPE_DECAYED)
        return argument;
    if (argument.id == TYPE_DECIMAL)
        return type_decimal(DECIMAL_DIGITS_MAX, argument.scale);
    return type_of(type_storage(argument) == STORAGE_REAL ? TYPE_DOUBLE : TYPE_HUGEINT);
}

struct aggregate aggregate_of(struct arena *arena, enum aggregate_kind kind, struct type argument)
{
    struct type type = type_of(TYPE_BIGINT);
    if (kind == AGGREGATE_SUM)
        type = sum_type(argument);
    else if (kind == AGGREGATE_HISTOGRAM)
        type = type_map(arena, argument, type);
    else if (kind == AGGREGATE_MIN || kind == AGGREGATE_MAX || kind == AGGREGATE_QUANTILE ||
             kind == AGGREGATE_DEVIATION || kind == AGGREGATE_LATEST ||
             kind == AGGREGATE_LATEST_VERSION || kind == AGGREGATE_LATEST_EACH)
        type = argument;
    return (struct aggregate){.kind = kind, .argument_type = argument, .type = type};
}

static const struct accumulator *choose_sum(struct type type, bool retracting)
{
    if (type.id == TYPE_DECAYED)
        return retracting ? &accumulator_exact_decayed_sum : &accumulator_decayed_sum;
    if (type_storage(type) == STORAGE_REAL)
        return retracting ? &accumulator_exact_real_sum : &accumulator_real_sum;
    return type_storage(type) == STORAGE_WIDE ? &accumulator_wide_sum : &accumulator_integer_sum;
}

static const struct accumulator *choose_extreme(const struct aggregate *aggregate, bool retracting)
{
    struct type type = aggregate->argument_type;
    if (aggregate->zone)
        return retracting ? &accumulator_counted_folded_extreme : &accumulator_folded_extreme;
    if (retracting)
        return &accumulator_counted_extreme;
    if (type_storage(type) == STORAGE_TEXT)
        return &accumulator_text_extreme;
    return type_storage(type) == STORAGE_WIDE ? &accumulator_wide_extreme
                                              : &accumulator_narrow_extreme;
}

const struct accumulator *aggregate_accumulator(const struct aggregate *aggregate, bool retracting)
{
    if (aggregate->accumulator)
        return aggregate->accumulator;
    switch (aggregate->kind) {
    case AGGREGATE_ROWS:
    case AGGREGATE_KIND_COUNT:
        break;
    case AGGREGATE_COUNT:
        return &accumulator_count;
    case AGGREGATE_TOTAL:
        return &accumulator_total;
    case AGGREGATE_SUM:
        return choose_sum(aggregate->argument_type, retracting);
    case AGGREGATE_MIN:
    case AGGREGATE_MAX:
        return choose_extreme(aggregate, retracting);
    case AGGREGATE_COUNT_DISTINCT:
        return &accumulator_counted_distinct;
    case AGGREGATE_APPROX_DISTINCT:
        return retracting ? &accumulator_counted_distinct : &accumulator_hyperloglog;
    case AGGREGATE_DEVIATION:
        return retracting ? &accumulator_exact_deviation : &accumulator_deviation;
    case AGGREGATE_QUANTILE:
        return retracting ? &accumulator_counted_quantile : &accumulator_quantile_sketch;
    case AGGREGATE_HISTOGRAM:
        return &accumulator_histogram;
    case AGGREGATE_LATEST:
    case AGGREGATE_LATEST_VERSION:
    case AGGREGATE_LATEST_EACH:
        return &accumulator_latest;
    }
    return NULL;
}

const char *aggregate_name(enum aggregate_kind kind)
{
    static const char *const NAMES[] = {
        [AGGREGATE_ROWS] = "count",
        [AGGREGATE_COUNT] = "count",
        [AGGREGATE_TOTAL] = "total",
        [AGGREGATE_SUM] = "sum",
        [AGGREGATE_MIN] = "min",
        [AGGREGATE_MAX] = "max",
        [AGGREGATE_COUNT_DISTINCT] = "count_distinct",
        [AGGREGATE_APPROX_DISTINCT] = "approx_count_distinct",
        [AGGREGATE_DEVIATION] = "deviation",
        [AGGREGATE_QUANTILE] = "approx_quantile",
        [AGGREGATE_HISTOGRAM] = "histogram",
        [AGGREGATE_LATEST] = "latest",
        [AGGREGATE_LATEST_VERSION] = "latest_version",
        [AGGREGATE_LATEST_EACH] = "latest_each",
    };
    return NAMES[kind];
}

int64_t aggregate_quantile_index(double fraction, int64_t count)
{
    /* In decimal, lest 0.07 * 100 come out a little above 7. */
    const int64_t unit = INT64_C(1000000000000000);
    int128 scaled = (int128)llround(fraction * (double)unit) * count;
    int64_t needed = (int64_t)((scaled + unit - 1) / unit);
    return needed > 0 ? needed - 1 : 0;
}
