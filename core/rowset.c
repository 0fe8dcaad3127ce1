#include "core/rowset.h"

void rowset_append(struct rowset *rows, const struct batch *batch)
{
    size_t count = batch->row_count;
    if (count == 0)
        return;

    struct arena *arena = &rows->arena;
    struct batch copy = *batch;
    copy.capacity = count;
    copy.weights = arena_array(arena, count, sizeof *copy.weights);
    for (size_t row = 0; row < count; row++)
        copy.weights[row] = batch_weight(batch, row);

    copy.columns = arena_array(arena, copy.column_count, sizeof *copy.columns);
    for (size_t i = 0; i < copy.column_count; i++)
        copy.columns[i] = vector_copy(arena, &batch->columns[i], count);

    rows->batches = arena_extend(arena, rows->batches, rows->batch_count, sizeof copy);
    rows->batches[rows->batch_count++] = copy;
    rows->row_count += count;
}

void rowset_free(struct rowset *rows)
{
    arena_free(&rows->arena);
    *rows = (struct rowset){0};
}
