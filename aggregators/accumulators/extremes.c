/* min and max of an append-only stream, which need only the best value so far. */
#include "aggregators/accumulators/accumulators.h"
#include "state/tables/key.h"

/* A number is kept as an unsigned score that is higher for a better value. The worst score is 0,
 * so a zeroed state needs no special case. XOR with this turns a value into its score and back. */
static inline uint128 score_mask(const struct aggregate *aggregate, unsigned bits)
{
    uint128 sign = (uint128)1 << (bits - 1);
    return aggregate->kind == AGGREGATE_MAX ? sign : sign - 1;
}

struct STATE narrow_extreme {
    uint64_t score;
    uint64_t is_set;
};

static inline void narrow_combine(struct narrow_extreme *best, const struct narrow_extreme *from)
{
    best->score = from->score > best->score ? from->score : best->score;
    best->is_set |= from->is_set;
}

static void narrow_update(const struct aggregate *aggregate, uint64_t *const *rows, size_t offset,
                          const struct vector *values, const int64_t *weights, size_t count)
{
    (void)weights;
    const struct vector column = *values;
    uint64_t mask = (uint64_t)score_mask(aggregate, 64);
    for (size_t i = 0; i < count; i++) {
        if (column.missing[i])
            continue;
        int64_t value =
            column.storage == STORAGE_REAL ? real_to_ordered(column.reals[i]) : column.integers[i];
        narrow_combine((void *)(rows[i] + offset),
                       &(struct narrow_extreme){(uint64_t)value ^ mask, true});
    }
}

static inline uint8_t narrow_read(const struct narrow_extreme *best, struct result result)
{
    int64_t value = (int64_t)(best->score ^ (uint64_t)score_mask(result.aggregate, 64));
    if (result.out->storage == STORAGE_REAL)
        result.out->reals[result.row] = real_from_ordered(value);
    else
        result.out->integers[result.row] = value;
    return best->is_set ? 0 : MISSING_NULL;
}

DEFINE_MERGE(narrow_merge, narrow_combine)
DEFINE_FINISH(narrow_finish, narrow_read)

const struct accumulator accumulator_narrow_extreme = {
    .words = WORDS_OF(struct narrow_extreme),
    .update = narrow_update,
    .merge = narrow_merge,
    .finish = narrow_finish,
};

struct STATE wide_extreme {
    uint128 score;
    uint64_t is_set;
};

static inline void wide_combine(struct wide_extreme *best, const struct wide_extreme *from)
{
    if (from->is_set && from->score >= best->score)
        *best = *from;
}

static void wide_update(const struct aggregate *aggregate, uint64_t *const *rows, size_t offset,
                        const struct vector *values, const int64_t *weights, size_t count)
{
    (void)weights;
    uint128 mask = score_mask(aggregate, 128);
    for (size_t i = 0; i < count; i++)
        wide_combine((void *)(rows[i] + offset),
                     &(struct wide_extreme){(uint128)values->wides[i] ^ mask, !values->missing[i]});
}

static inline uint8_t wide_read(const struct wide_extreme *best, struct result result)
{
    result.out->wides[result.row] = (int128)(best->score ^ score_mask(result.aggregate, 128));
    return best->is_set ? 0 : MISSING_NULL;
}

DEFINE_MERGE(wide_merge, wide_combine)
DEFINE_FINISH(wide_finish, wide_read)

const struct accumulator accumulator_wide_extreme = {
    .words = WORDS_OF(struct wide_extreme),
    .update = wide_update,
    .merge = wide_merge,
    .finish = wide_finish,
};

static inline bool text_is_better(const struct aggregate *aggregate, struct text text,
                                  const struct key *best)
{
    if (!best->is_set)
        return true;
    struct key_probe probe = key_probe(text);
    int order = key_compare(best, &probe);
    return aggregate->kind == AGGREGATE_MAX ? order < 0 : order > 0;
}

static void text_update(const struct aggregate *aggregate, uint64_t *const *rows, size_t offset,
                        const struct vector *values, const int64_t *weights, size_t count)
{
    (void)weights;
    for (size_t i = 0; i < count; i++) {
        struct key *best = (void *)(rows[i] + offset);
        if (!values->missing[i] && text_is_better(aggregate, values->texts[i], best))
            key_set(best, values->texts[i]);
    }
}

static void text_merge(const struct aggregate *aggregate, uint64_t *const *rows,
                       uint64_t *const *from, size_t offset, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct key *best = (void *)(rows[i] + offset);
        struct key *other = (void *)(from[i] + offset);
        if (other->is_set && text_is_better(aggregate, key_text(other), best)) {
            struct key beaten = *best;
            *best = *other;
            *other = beaten;
        }
        key_free(other);
    }
}

static inline uint8_t text_read(const struct key *best, struct result result)
{
    if (!best->is_set)
        return MISSING_NULL;
    result.out->texts[result.row] = arena_text(result.arena, key_text(best));
    return 0;
}

void text_state_release(uint64_t *state)
{
    key_free((struct key *)state);
}

/* The length plus one, or 0 for no value, then the bytes. */
void text_state_save(const uint64_t *state, struct buffer *out)
{
    const struct key *best = (const void *)state;
    uint32_t size = best->length + best->is_set;
    buffer_append(out, &size, sizeof size);
    buffer_append_text(out, key_text(best));
}

bool text_state_load(uint64_t *state, struct text *in)
{
    uint32_t size;
    if (!text_take_copy(in, &size, sizeof size))
        return false;
    if (size == 0)
        return true;
    struct text text;
    if (!text_take(in, size - 1, &text))
        return false;
    key_set((struct key *)state, text);
    return true;
}

DEFINE_FINISH(text_finish, text_read)

const struct accumulator accumulator_text_extreme = {
    .words = WORDS_OF(struct key),
    .update = text_update,
    .merge = text_merge,
    .finish = text_finish,
    .release = text_state_release,
    .save = text_state_save,
    .load = text_state_load,
};
