/* The steps by which a call of an SQL aggregate is rewritten over the engine's aggregates.
 *
 * A NULL expression means that the rewrite's error is set. Every step passes one on, so a function
 * reads as a formula, with no check between its steps. */
#ifndef SQL_BINDER_AGGREGATE_REWRITE_H
#define SQL_BINDER_AGGREGATE_REWRITE_H

#include "core/memory.h"
#include "sql/grouping.h"

/* A call as the user wrote it, with expressions over the grouping's input. */
struct aggregate_call {
    const char *name;         /* lower case */
    const struct expr **args; /* none for count(*) */
    size_t arg_count;
    bool distinct;
    const struct expr *filter; /* BOOLEAN, or NULL */
    const struct expr **order; /* list(x ORDER BY ...) */
    const struct direction *directions;
    size_t order_count;
    size_t clock_table; /* the table whose stream_time() decayed_sum counts back from */
};

/* One call on its way to an expression. */
struct rewrite {
    const struct expr_context *context;
    struct arena *arena;
    struct grouping *grouping;
    const struct aggregate_call *call;
    int variant; /* from the function's entry */
    struct error *error;
};

/* Calls a scalar function. */
const struct expr *rewrite_apply(const struct rewrite *rewrite, const char *name,
                                 const struct expr *const *args, size_t count);

#define REWRITE_APPLY(rewrite, name, ...)                                                          \
    rewrite_apply(rewrite, name, (const struct expr *[]){__VA_ARGS__},                             \
                  COUNT_OF(((const struct expr *[]){__VA_ARGS__})))

const struct expr *rewrite_cast(const struct rewrite *rewrite, const struct expr *expr,
                                enum type_id type);

/* Constants. */
const struct expr *rewrite_integer(const struct rewrite *rewrite, enum type_id type, int64_t value);
const struct expr *rewrite_real(const struct rewrite *rewrite, double value);

/* These set the error, which begins with the function's name, and return NULL. */
const struct expr *rewrite_refuse(const struct rewrite *rewrite, const char *why);
const struct expr *rewrite_refuse_type(const struct rewrite *rewrite, const char *wanted,
                                       struct type given);

/* `value`, in the rows where `needed` is not NULL. */
const struct expr *rewrite_only_with(const struct rewrite *rewrite, const struct expr *needed,
                                     const struct expr *value);

/* The engine's aggregate of the rows that pass the call's FILTER. */
const struct expr *rewrite_keep(const struct rewrite *rewrite, enum aggregate_kind kind,
                                const struct expr *argument);
const struct expr *rewrite_keep_quantile(const struct rewrite *rewrite, enum aggregate_kind kind,
                                         const struct expr *argument, double fraction);

/* These three honour DISTINCT too. */
const struct expr *rewrite_count(const struct rewrite *rewrite, const struct expr *argument);
const struct expr *rewrite_histogram(const struct rewrite *rewrite, const struct expr *argument,
                                     bool distinct);
const struct expr *rewrite_summary(const struct rewrite *rewrite, enum aggregate_kind kind,
                                   const struct expr *argument);

/* The call's arguments, refused unless they are of that type. The BOOLEAN is the first. */
const struct expr *rewrite_number_argument(const struct rewrite *rewrite, size_t index);
const struct expr *rewrite_boolean_argument(const struct rewrite *rewrite);

/* NaN unless the expression is a constant number. */
double rewrite_constant_number(const struct rewrite *rewrite, const struct expr *expr);

#endif
