#include "publish/key_guard.h"

#include "core/ordered.h"
#include "state/tables/bag.h"
#include "state/tables/dictionary.h"

struct key_guard {
    const struct view_schema *view;
    struct dictionary shown; /* a set of encoded keys */
    struct bag waiting;      /* rows, each encoded after its key */
    struct buffer encoded;
};

struct key_guard *key_guard_create(const struct view_schema *view)
{
    if (!view->publish || view->tags || view->key.count == 0 || view->key_may_repeat)
        return NULL;
    struct key_guard guard = {.view = view, .shown = dictionary_create(0)};
    return memory_copy(&guard, sizeof guard);
}

void key_guard_destroy(struct key_guard *guard)
{
    if (!guard)
        return;
    dictionary_free(&guard->shown);
    bag_free(&guard->waiting);
    buffer_free(&guard->encoded);
    memory_free(guard);
}

static void encode(struct key_guard *guard, const struct vector *column, size_t row)
{
    ordered_write(&guard->encoded, column->storage, ASCENDING, vector_get(column, row));
}

static struct text encode_key(struct key_guard *guard, const struct batch *batch, size_t row)
{
    const struct view_schema *view = guard->view;
    guard->encoded.length = 0;
    for (size_t i = 0; i < view->group.count; i++)
        encode(guard, &batch->columns[view->group.indexes[i]], row);
    for (size_t i = 0; i < view->key.count; i++)
        encode(guard, &batch->columns[view->key.indexes[i]], row);
    return buffer_text(&guard->encoded);
}

/* Returns how many copies of the row then wait. */
static int64_t add_waiting(struct key_guard *guard, const struct batch *batch, size_t row,
                           int64_t copies)
{
    encode_key(guard, batch, row);
    for (size_t i = 0; i < batch->column_count; i++)
        encode(guard, &batch->columns[i], row);
    return bag_add(&guard->waiting, buffer_text(&guard->encoded), copies);
}

/* Copies that wait go first. Notes the key if others may be waiting for it. */
static void retract(struct key_guard *guard, struct batch *batch, size_t row, struct bag *vacated)
{
    if (bag_size(&guard->waiting) > 0) {
        int64_t left = add_waiting(guard, batch, row, batch->weights[row]);
        batch->weights[row] = left < 0 ? left : 0;
        if (left >= 0)
            return;
        add_waiting(guard, batch, row, -left);
        bag_add(vacated, encode_key(guard, batch, row), 1);
    }
    void *shown = dictionary_find(&guard->shown, encode_key(guard, batch, row));
    if (shown)
        dictionary_remove(&guard->shown, shown);
}

/* Returns whether the key was free. */
static bool occupy(struct key_guard *guard, struct text key)
{
    size_t before = guard->shown.count;
    dictionary_add(&guard->shown, key);
    return guard->shown.count > before;
}

static void insert(struct key_guard *guard, struct batch *batch, size_t row)
{
    int64_t passing = occupy(guard, encode_key(guard, batch, row));
    if (batch->weights[row] > passing)
        add_waiting(guard, batch, row, batch->weights[row] - passing);
    batch->weights[row] = passing;
}

static void promote(struct key_guard *guard, struct text key, struct batch *one, struct rowset *out)
{
    struct bag_cursor cursor = bag_seek(&guard->waiting, key);
    struct bag_entry entry;
    struct text start;
    if (!bag_next(&cursor, &entry) || !text_take(&entry.key, key.length, &start) ||
        !text_equal(start, key) || !occupy(guard, key))
        return;
    struct text row = arena_text(&out->arena, entry.key);
    for (size_t i = 0; i < one->column_count; i++) {
        struct vector *column = &one->columns[i];
        vector_set(column, 0, ordered_read(&row, column->storage, ASCENDING, &out->arena));
    }
    add_waiting(guard, one, 0, -1);
    rowset_append(out, one);
}

static void promote_all(struct key_guard *guard, const struct bag *vacated, struct rowset *out)
{
    const struct view_schema *view = guard->view;
    struct arena arena = {0};
    struct type *types = arena_array(&arena, view->column_count, sizeof *types);
    for (size_t i = 0; i < view->column_count; i++)
        types[i] = view->columns[i].type;
    struct batch one = batch_create(&arena, types, view->column_count);
    batch_add_row(&one);
    struct bag_entry key;
    for (struct bag_cursor cursor = bag_start(vacated); bag_next(&cursor, &key);)
        promote(guard, key.key, &one, out);
    arena_free(&arena);
}

void key_guard_apply(struct key_guard *guard, struct rowset *changes)
{
    struct bag vacated = {0};
    for (size_t i = 0; i < changes->batch_count; i++) {
        for (size_t row = 0; row < changes->batches[i].row_count; row++) {
            if (changes->batches[i].weights[row] < 0)
                retract(guard, &changes->batches[i], row, &vacated);
        }
    }
    for (size_t i = 0; i < changes->batch_count; i++) {
        struct batch *batch = &changes->batches[i];
        uint16_t kept[BATCH_ROWS];
        size_t count = 0;
        for (size_t row = 0; row < batch->row_count; row++) {
            if (batch->weights[row] > 0)
                insert(guard, batch, row);
            kept[count] = (uint16_t)row;
            count += batch->weights[row] != 0;
        }
        changes->row_count -= batch->row_count - count;
        batch_keep_rows(batch, kept, count);
    }
    if (bag_size(&vacated) > 0)
        promote_all(guard, &vacated, changes);
    bag_free(&vacated);
}
