/* Runs one call's kernel, and does for it what every function needs: spreading NULLs and failures,
 * and the loop around a row kernel. */
#ifndef AGGREGATORS_EXPRESSIONS_CALL_H
#define AGGREGATORS_EXPRESSIONS_CALL_H

#include "aggregators/expressions/function.h"

/* How many of a call's arguments its kernel reads. */
static inline size_t call_input_count(const struct expr *expr)
{
    return expr->arg_count - expr->binding->unread_args;
}

/* Returns call->out, filled, or the first argument if the call has no kernel. */
const struct vector *call_run(struct call *call);

/* The constant that a call on constants comes to. If it fails, the call itself: no row may ever
 * need it. */
const struct expr *call_fold(struct arena *arena, const struct expr *expr);

/* Sets the first `count` rows. Text is borrowed. */
void vector_fill(struct vector *vector, struct value value, size_t count);

#endif
