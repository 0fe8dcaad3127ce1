/* Matches arguments against a function's signature, whose notation is in
 * aggregators/expressions/function.h. */
#ifndef AGGREGATORS_EXPRESSIONS_SIGNATURE_H
#define AGGREGATORS_EXPRESSIONS_SIGNATURE_H

#include "aggregators/expressions/function.h"

struct match {
    int cost;           /* of the implicit casts */
    struct type *types; /* to which each argument must be cast; in the arena */
    struct type result;
    bool result_is_open; /* the hook may set another */
};

/* False if the arguments do not fit. A malformed signature is a bug, and asserts. */
bool signature_match(const struct expr_context *context, const struct function *function,
                     const struct expr *const *args, size_t arg_count, struct match *out);

#endif
