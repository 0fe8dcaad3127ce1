#include "aggregators/accumulators/latest.h"

#include "aggregators/accumulators/accumulators.h"
#include "core/cpu.h"
#include "core/fold.h"
#include "state/tables/key.h"

/* An entry's fields, still packed: they compare as their bytes do. */
struct entry {
    struct text whole;
    struct text version, partition, offset;
};

static bool is_list(struct text state)
{
    return state.length > 0 && state.bytes[0] == LATEST_LIST;
}

struct latest_entries latest_entries(struct text state)
{
    return (struct latest_entries){text_after(state, is_list(state)), is_list(state)};
}

bool latest_next(struct latest_entries *entries, struct text *entry)
{
    uint32_t length = (uint32_t)entries->rest.length;
    if (length == 0 ||
        (entries->is_list && !text_take_copy(&entries->rest, &length, sizeof length)))
        return false;
    return text_take(&entries->rest, length, entry);
}

static int64_t take_integer(struct text *in)
{
    struct text field = ordered_take(in);
    return field.length > 0 ? ordered_read(&field, STORAGE_INTEGER, ASCENDING, NULL).integer : 0;
}

struct stamp latest_stamp(struct text entry, bool is_versioned)
{
    if (is_versioned)
        ordered_take(&entry);
    struct stamp stamp;
    stamp.timestamp = take_integer(&entry);
    stamp.partition = take_integer(&entry);
    stamp.offset = take_integer(&entry);
    return stamp;
}

static inline struct text field_at(struct text packed, size_t at)
{
    struct text rest = text_after(packed, at);
    return text_before(rest, ordered_length(rest));
}

/* It takes no address, so that the entry stays in registers. */
static ALWAYS_INLINE struct entry entry_of(const struct aggregate *aggregate, struct text packed)
{
    bool is_versioned = aggregate->kind == AGGREGATE_LATEST_VERSION;
    struct text version = is_versioned ? field_at(packed, 0) : text_before(packed, 0);
    size_t partition_at = version.length + field_at(packed, version.length).length;
    struct text partition = field_at(packed, partition_at);
    return (struct entry){packed, version, partition,
                          field_at(packed, partition_at + partition.length)};
}

/* As text_compare(), which costs more for so few bytes. No packed value begins another. */
static inline int compare_fields(struct text a, struct text b)
{
    for (size_t i = 0; i < a.length && i < b.length; i++) {
        if (a.bytes[i] != b.bytes[i])
            return (uint8_t)a.bytes[i] - (uint8_t)b.bytes[i];
    }
    return 0;
}

/* A tombstone's version is NULL, and so the least. */
static bool has_version(const struct entry *entry)
{
    return entry->version.length > 0 && entry->version.bytes[0] != 0;
}

static int64_t integer_of(struct text field)
{
    return take_integer(&field);
}

static inline int compare_versions(const struct aggregate *aggregate, const struct entry *a,
                                   const struct entry *b)
{
    return aggregate->zone && has_version(a) && has_version(b)
               ? fold_compare(aggregate->zone, integer_of(a->version), integer_of(b->version))
               : compare_fields(a->version, b->version);
}

/* Of entries of different partitions. */
static bool is_ahead(const struct aggregate *aggregate, const struct entry *a,
                     const struct entry *b)
{
    int by_version = compare_versions(aggregate, a, b);
    return (by_version ? by_version : text_compare(a->whole, b->whole)) > 0;
}

/* Of two entries of one partition. They share an offset if one is a tombstone in the place of the
 * other's record, and then the tombstone's values are the greater. */
static ALWAYS_INLINE bool replaces(const struct aggregate *aggregate, const struct entry *new,
                                   const struct entry *old)
{
    int by_version = compare_versions(aggregate, new, old);
    int by_offset = compare_fields(new->offset, old->offset);
    if (by_version == 0)
        return (by_offset ? by_offset : text_compare(new->whole, old->whole)) > 0;

    bool disagree = by_offset != 0 && (by_offset > 0) != (by_version > 0);
    atomic_bool *flag = aggregate->is_out_of_order;
    if (disagree && has_version(new) && has_version(old) && flag && !*flag)
        *flag = true;
    return by_version > 0;
}

static void append_entry(struct buffer *list, struct text entry)
{
    uint32_t length = (uint32_t)entry.length;
    buffer_append(list, &length, sizeof length);
    buffer_append_text(list, entry);
}

/* The rare case: the key has records in several partitions. */
static void add_to_list(const struct aggregate *aggregate, struct key *state, struct text added)
{
    struct entry new = entry_of(aggregate, added);
    struct buffer list = {};
    buffer_append_byte(&list, LATEST_LIST);
    bool is_placed = false;
    struct latest_entries entries = latest_entries(key_text(state));
    for (struct text packed; latest_next(&entries, &packed);) {
        struct entry old = entry_of(aggregate, packed);
        if (compare_fields(old.partition, new.partition) == 0) {
            if (replaces(aggregate, &new, &old))
                continue;
            buffer_free(&list);
            return;
        }
        if (!is_placed && is_ahead(aggregate, &new, &old)) {
            append_entry(&list, added);
            is_placed = true;
        }
        append_entry(&list, packed);
    }
    if (!is_placed)
        append_entry(&list, added);
    key_set(state, buffer_text(&list));
    buffer_free(&list);
}

static void add_entry(const struct aggregate *aggregate, struct key *state, struct text packed)
{
    if (!is_list(key_text(state))) {
        struct entry new = entry_of(aggregate, packed), old = entry_of(aggregate, key_text(state));
        if (compare_fields(old.partition, new.partition) == 0) {
            if (replaces(aggregate, &new, &old))
                key_set(state, packed);
            return;
        }
    }
    add_to_list(aggregate, state, packed);
}

static void update(const struct aggregate *aggregate, uint64_t *const *rows, size_t offset,
                   const struct vector *values, const int64_t *weights, size_t count)
{
    (void)weights;
    for (size_t i = 0; i < count; i++) {
        struct key *state = (void *)(rows[i] + offset);
        if (values->missing[i])
            continue;
        if (state->is_set)
            add_entry(aggregate, state, values->texts[i]);
        else
            key_set(state, values->texts[i]);
    }
}

static void merge(const struct aggregate *aggregate, uint64_t *const *rows, uint64_t *const *from,
                  size_t offset, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct key *state = (void *)(rows[i] + offset);
        struct key *other = (void *)(from[i] + offset);
        if (!state->is_set) {
            *state = *other;
            *other = (struct key){0};
            continue;
        }
        struct latest_entries entries = latest_entries(key_text(other));
        for (struct text packed; latest_next(&entries, &packed);)
            add_entry(aggregate, state, packed);
        key_free(other);
    }
}

static inline uint8_t read_winner(const struct key *state, struct result result)
{
    struct text text = key_text(state);
    struct latest_entries entries = latest_entries(text);
    if (!state->is_set ||
        (result.aggregate->kind != AGGREGATE_LATEST_EACH && !latest_next(&entries, &text)))
        return MISSING_NULL;
    result.out->texts[result.row] = arena_text(result.arena, text);
    return 0;
}

DEFINE_FINISH(finish, read_winner)

const struct accumulator accumulator_latest = {
    .words = WORDS_OF(struct key),
    .update = update,
    .merge = merge,
    .finish = finish,
    .release = text_state_release,
    .save = text_state_save,
    .load = text_state_load,
};
