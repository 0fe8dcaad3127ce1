/* Repeats each row once per element of its last column. */
#include "aggregators/op.h"

/* The elements are in place; origins[i] is the input row that element i came from. */
static void emit(struct op *op, struct worker *worker, const struct batch *batch,
                 const uint16_t *origins)
{
    struct lane *lane = op_lane(op, worker);
    struct batch *out = &lane->out;
    for (size_t i = 0; i + 1 < out->column_count; i++)
        vector_gather(&out->columns[i], &batch->columns[i], origins, out->row_count);
    op_flush_rows(op, worker, lane);
}

static void consume(struct op *op, struct worker *worker, size_t input, const struct batch *batch)
{
    (void)input;
    struct lane *lane = op_lane(op, worker);
    struct batch *out = &lane->out;
    const struct vector *lists = &batch->columns[batch->column_count - 1];
    struct vector *elements = &out->columns[out->column_count - 1];

    uint16_t origins[BATCH_ROWS] = {0};
    for (size_t row = 0; row < batch->row_count; row++) {
        struct text rest = lists->missing[row] ? (struct text){0} : lists->texts[row];
        while (rest.length > 0) {
            struct value element = ordered_read(&rest, elements->storage, ASCENDING, &lane->text);
            size_t at = batch_add_row(out);
            vector_set(elements, at, element);
            origins[at] = (uint16_t)row;
            out->weights[at] = batch_weight(batch, row);
            if (batch_is_full(out))
                emit(op, worker, batch, origins);
        }
    }
    emit(op, worker, batch, origins);
}

const struct op_class UNNEST_OP = {.size = sizeof(struct op), .consume = consume};
