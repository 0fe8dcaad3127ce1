/* What lets a DEDUPE_OP forget. */
#ifndef AGGREGATORS_OPERATORS_DEDUPE_H
#define AGGREGATORS_OPERATORS_DEDUPE_H

#include "aggregators/op.h"
#include "core/watermark.h"

/* Between ticks. See engine_add_watermark(). */
void dedupe_add_watermark(struct op *op, struct worker *worker, struct watermark watermark);

#endif
