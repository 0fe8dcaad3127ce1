#include "core/batch.h"

enum { CACHE_LINE = 64 };

/* A vector instruction that straddles two cache lines costs twice as much. */
static void *line_aligned(struct arena *arena, size_t size)
{
    char *bytes = arena_array(arena, 1, size + CACHE_LINE);
    return bytes + -(uintptr_t)bytes % CACHE_LINE;
}

struct vector vector_create(struct arena *arena, enum storage storage)
{
    return (struct vector){
        .data = line_aligned(arena, BATCH_ROWS * storage_size(storage)),
        .missing = line_aligned(arena, BATCH_ROWS),
        .storage = storage,
        .capacity = BATCH_ROWS,
    };
}

struct batch batch_create(struct arena *arena, const struct type *types, size_t column_count)
{
    struct vector *columns = arena_array(arena, column_count, sizeof *columns);
    for (size_t i = 0; i < column_count; i++)
        columns[i] = vector_create(arena, type_storage(types[i]));
    return (struct batch){.capacity = BATCH_ROWS, .column_count = column_count, .columns = columns};
}

struct vector vector_of_one(struct single_row *room, enum storage storage, struct value value)
{
    struct vector vector = {
        .data = &room->data, .missing = &room->missing, .storage = storage, .capacity = 1};
    vector_set(&vector, 0, value);
    return vector;
}

struct vector vector_copy(struct arena *arena, const struct vector *vector, size_t count)
{
    struct vector copy = vector_slice(*vector, 0, count);
    copy.data = arena_copy(arena, copy.data, count * storage_size(copy.storage));
    copy.missing = arena_copy(arena, copy.missing, count);
    for (size_t i = 0; copy.storage == STORAGE_TEXT && i < count; i++)
        copy.texts[i] = arena_text(arena, copy.texts[i]);
    return copy;
}

void vector_clear_missing(struct vector *vector)
{
    memset(vector->missing, 0, vector->capacity);
    vector->has_missing = false;
}

bool vector_any_missing(const struct vector *vector, size_t count, uint8_t flags)
{
    if (!vector->has_missing)
        return false;
    uint8_t seen = 0;
    for (size_t i = 0; i < count; i++)
        seen |= vector->missing[i];
    return seen & flags;
}

static bool strictly_ascend(const uint16_t *rows, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (rows[i - 1] >= rows[i])
            return false;
    }
    return true;
}

void vector_gather(struct vector *out, const struct vector *in, const uint16_t *rows, size_t count)
{
    assert(count <= out->capacity && (count == 0 || rows[count - 1] < in->capacity));
    assert(storage_size(out->storage) == storage_size(in->storage));
    assert_slow(out->data != in->data || strictly_ascend(rows, count));
    if (storage_size(in->storage) == 8) {
        for (size_t i = 0; i < count; i++)
            memmove(&out->integers[i], &in->integers[rows[i]], 8);
    } else {
        for (size_t i = 0; i < count; i++)
            memmove(&out->wides[i], &in->wides[rows[i]], 16);
    }
    if (!in->has_missing) {
        vector_clear_missing(out);
        return;
    }
    const uint8_t *from = in->missing;
    uint8_t *to = out->missing;
    uint8_t any = 0;
    for (size_t i = 0; i < count; i++) {
        to[i] = from[rows[i]];
        any |= to[i];
    }
    out->has_missing = any != 0;
}

void batch_keep_rows(struct batch *batch, const uint16_t *rows, size_t count)
{
    assert(count <= batch->row_count && (count == 0 || rows[count - 1] < batch->row_count));
    assert_slow(strictly_ascend(rows, count));
    if (count == batch->row_count)
        return;
    for (size_t i = 0; i < batch->column_count; i++)
        vector_gather(&batch->columns[i], &batch->columns[i], rows, count);
    for (size_t i = 0; batch->weights && i < count; i++)
        batch->weights[i] = batch->weights[rows[i]];
    batch->row_count = count;
}

bool batch_is_sound(const struct batch *batch)
{
    for (size_t i = 0; i < batch->column_count; i++) {
        const struct vector *column = &batch->columns[i];
        if (!column->data)
            continue;
        if (batch->row_count > column->capacity)
            return false;
        for (size_t row = 0; !column->has_missing && row < batch->row_count; row++) {
            if (column->missing[row])
                return false;
        }
    }
    return true;
}
