/* min and max of folded TIMESTAMPs, by instant: see core/fold.h. Over plain times their states are
 * those of extremes.c and counted.c, so each can take over from the other there. */
#include "aggregators/accumulators/counted.h"
#include "core/fold.h"

struct STATE folded_extreme {
    uint64_t score;
    uint64_t is_set;
};

static uint64_t score_mask(const struct aggregate *aggregate)
{
    return aggregate->kind == AGGREGATE_MAX ? (uint64_t)INT64_MIN : INT64_MAX;
}

static int64_t time_of(const struct aggregate *aggregate, const struct folded_extreme *best)
{
    return (int64_t)(best->score ^ score_mask(aggregate));
}

static inline void offer(const struct aggregate *aggregate, struct folded_extreme *best,
                         int64_t time)
{
    int order = fold_compare(aggregate->zone, time, time_of(aggregate, best));
    if (!best->is_set || (aggregate->kind == AGGREGATE_MAX ? order > 0 : order < 0))
        *best = (struct folded_extreme){(uint64_t)time ^ score_mask(aggregate), true};
}

static void update(const struct aggregate *aggregate, uint64_t *const *rows, size_t offset,
                   const struct vector *values, const int64_t *weights, size_t count)
{
    (void)weights;
    for (size_t i = 0; i < count; i++) {
        if (!values->missing[i])
            offer(aggregate, (void *)(rows[i] + offset), values->integers[i]);
    }
}

static void merge(const struct aggregate *aggregate, uint64_t *const *rows, uint64_t *const *from,
                  size_t offset, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct folded_extreme *other = (void *)(from[i] + offset);
        if (other->is_set)
            offer(aggregate, (void *)(rows[i] + offset), time_of(aggregate, other));
    }
}

static inline uint8_t read_best(const struct folded_extreme *best, struct result result)
{
    result.out->integers[result.row] = time_of(result.aggregate, best);
    return best->is_set ? 0 : MISSING_NULL;
}

DEFINE_FINISH(finish, read_best)

const struct accumulator accumulator_folded_extreme = {
    .words = WORDS_OF(struct folded_extreme),
    .update = update,
    .merge = merge,
    .finish = finish,
};

static void update_counted(const struct aggregate *aggregate, uint64_t *const *rows, size_t offset,
                           const struct vector *values, const int64_t *weights, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values->missing[i])
            continue;
        struct value order = {.wide = fold_order(aggregate->zone, values->integers[i])};
        counted_add((struct bag *)(rows[i] + offset), STORAGE_WIDE, order,
                    weights ? weights[i] : 1);
    }
}

static uint8_t read_counted(const struct bag *bag, struct result result)
{
    struct bag_entry entry;
    bool found =
        result.aggregate->kind == AGGREGATE_MAX ? bag_last(bag, &entry) : bag_first(bag, &entry);
    if (!found)
        return MISSING_NULL;
    result.out->integers[result.row] = fold_of_order(counted_value(entry.key, STORAGE_WIDE).wide);
    return 0;
}

DEFINE_MERGE(merge_counted, bag_merge)
DEFINE_FINISH(finish_counted, read_counted)

const struct accumulator accumulator_counted_folded_extreme = {
    .words = WORDS_OF(struct bag),
    .update = update_counted,
    .merge = merge_counted,
    .finish = finish_counted,
    .release = counted_release,
    .save = counted_save,
    .load = counted_load,
};
