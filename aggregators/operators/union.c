/* UNION ALL. */
#include "aggregators/op.h"

static void consume(struct op *op, struct worker *worker, size_t input, const struct batch *batch)
{
    (void)input;
    op_emit(op, worker, batch);
}

const struct op_class UNION_OP = {.size = sizeof(struct op), .consume = consume};
