/* DuckDB's rules for the casts that nobody wrote. */
#ifndef AGGREGATORS_EXPRESSIONS_COERCION_H
#define AGGREGATORS_EXPRESSIONS_COERCION_H

#include "aggregators/expressions/expr.h"

enum { COERCION_IMPOSSIBLE = -1 };

/* How unwelcome it is to pass `expr` where `type` is wanted: 0 if it has that type. */
int coercion_cost(const struct expr *expr, struct type type);

/* Casts, but refuses at once a quoted literal that is no value of the type: every row would fail.
 */
const struct expr *coercion_apply(const struct expr_context *context, const struct expr *expr,
                                  struct type type, struct error *error);

enum coercion_purpose {
    COERCE_TO_UNITE,  /* short of digits, a DECIMAL gives up decimal places */
    COERCE_TO_ORDER,  /* it keeps them */
    COERCE_TO_EQUATE, /* the same, and text is read as the other side's type */
};

/* The one type for a series of values, found a value at a time. Start with only the first two
 * fields set. */
struct common_type {
    struct arena *arena;
    enum coercion_purpose purpose;
    struct type type;
    const struct expr *literal; /* while the type is only that of a literal */
    size_t count;
};

/* Both return false, and change nothing, if there is no such type. */
bool common_type_add(struct common_type *common, struct type type);
bool common_type_add_expr(struct common_type *common, const struct expr *expr);

/* expr_unify(), for any purpose. */
bool coercion_unify(const struct expr_context *context, enum coercion_purpose purpose,
                    const struct expr **exprs, size_t count, struct error *error);

/* Says what a DECAYED value may be used for, and returns false. */
bool coercion_refuse_decayed(const char *use, struct error *error);

/* Fails on an INTERVAL whose equals may be stored differently, as 24 hours and one day are. */
bool coercion_require_hashable(const struct expr *expr, struct error *error);

#endif
