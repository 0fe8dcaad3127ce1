/* Aggregates that keep every distinct value with its count. */
#include "aggregators/accumulators/counted.h"

#include <endian.h>

#include "core/ordered.h"

#define SIGN_BIT (UINT64_C(1) << 63)

/* Text is its own key. A number's is big-endian with the sign flipped, so that it is all prefix. */
void counted_add(struct bag *bag, enum storage storage, struct value value, int64_t count)
{
    if (storage == STORAGE_TEXT) {
        bag_add(bag, value.text, count);
        return;
    }
    uint64_t key[2] = {0};
    if (storage == STORAGE_WIDE) {
        key[0] = (uint64_t)(value.wide >> 64);
        key[1] = htobe64((uint64_t)value.wide);
    } else {
        key[0] = (uint64_t)(storage == STORAGE_REAL ? real_to_ordered(value.real) : value.integer);
    }
    key[0] = htobe64(key[0] ^ SIGN_BIT);
    bag_add(bag, (struct text){(const char *)key, sizeof key}, count);
}

struct value counted_value(struct text key, enum storage storage)
{
    if (storage == STORAGE_TEXT)
        return (struct value){.text = key};

    uint64_t words[2] = {0};
    text_take_copy(&key, words, sizeof words);
    uint64_t first = be64toh(words[0]) ^ SIGN_BIT;
    if (storage == STORAGE_WIDE)
        return (struct value){.wide = (int128)((uint128)first << 64 | be64toh(words[1]))};
    if (storage == STORAGE_REAL)
        return (struct value){.real = real_from_ordered((int64_t)first)};
    return (struct value){.integer = (int64_t)first};
}

static inline void add_value(void *state, const struct vector *values, size_t row, int64_t weight)
{
    counted_add(state, values->storage, vector_get(values, row), weight);
}

static uint8_t write_key(struct text key, struct result result)
{
    struct value value = counted_value(key, result.out->storage);
    if (result.out->storage == STORAGE_TEXT)
        value.text = arena_text(result.arena, value.text);
    vector_set(result.out, result.row, value);
    return 0;
}

static uint8_t read_extreme(const struct bag *bag, struct result result)
{
    struct bag_entry entry;
    bool found =
        result.aggregate->kind == AGGREGATE_MAX ? bag_last(bag, &entry) : bag_first(bag, &entry);
    return found ? write_key(entry.key, result) : MISSING_NULL;
}

static uint8_t read_distinct(const struct bag *bag, struct result result)
{
    result.out->integers[result.row] = (int64_t)bag_size(bag);
    return 0;
}

uint8_t counted_read_quantile(const struct bag *bag, struct result result)
{
    struct bag_entry entry;
    int64_t total = 0;
    for (struct bag_cursor cursor = bag_start(bag); bag_next(&cursor, &entry);)
        total += weight_checked(entry.count);

    int64_t below = aggregate_quantile_index(result.aggregate->fraction, total);
    for (struct bag_cursor cursor = bag_start(bag); bag_next(&cursor, &entry);) {
        below -= entry.count;
        if (below < 0)
            return write_key(entry.key, result);
    }
    return MISSING_NULL;
}

static void write_histogram(struct buffer *map, const struct bag *bag, enum storage storage)
{
    struct bag_entry entry;
    struct bag_cursor cursor = bag_start(bag);
    while (map->length <= TEXT_LENGTH_MAX && bag_next(&cursor, &entry)) {
        ordered_write(map, storage, ASCENDING, counted_value(entry.key, storage));
        ordered_write(map, STORAGE_INTEGER, ASCENDING,
                      (struct value){.integer = weight_checked(entry.count)});
    }
}

static void finish_histogram(const struct aggregate *aggregate, uint64_t *const *rows,
                             size_t offset, size_t count, struct vector *out, struct arena *arena)
{
    struct buffer map = {0};
    for (size_t i = 0; i < count; i++) {
        map.length = 0;
        write_histogram(&map, (const struct bag *)(rows[i] + offset),
                        type_storage(aggregate->argument_type));
        if (map.length == 0)
            vector_set_missing(out, i, MISSING_NULL);
        else if (map.length > TEXT_LENGTH_MAX)
            vector_set_missing(out, i, MISSING_OVERFLOW);
        else
            out->texts[i] = arena_text(arena, buffer_text(&map));
    }
    buffer_free(&map);
}

void counted_release(uint64_t *state)
{
    bag_free((struct bag *)state);
}

void counted_save(const uint64_t *state, struct buffer *out)
{
    bag_save((const struct bag *)state, out);
}

bool counted_load(uint64_t *state, struct text *in)
{
    return bag_load((struct bag *)state, in);
}

DEFINE_UPDATE(update, add_value)
DEFINE_MERGE(merge, bag_merge)
DEFINE_FINISH(finish_extreme, read_extreme)
DEFINE_FINISH(finish_distinct, read_distinct)
DEFINE_FINISH(finish_quantile, counted_read_quantile)

/* They differ only in how they finish. */
#define COUNTED(finish)                                                                            \
    {WORDS_OF(struct bag), update, merge, finish, counted_release, counted_save, counted_load}

const struct accumulator accumulator_counted_extreme = COUNTED(finish_extreme);
const struct accumulator accumulator_counted_distinct = COUNTED(finish_distinct);
const struct accumulator accumulator_counted_quantile = COUNTED(finish_quantile);
const struct accumulator accumulator_histogram = COUNTED(finish_histogram);
