/* Typed expressions over the columns of a batch. They are immutable and live in an arena, so
 * trees may share branches. Operators, casts and CASE are all calls. */
#ifndef AGGREGATORS_EXPRESSIONS_EXPR_H
#define AGGREGATORS_EXPRESSIONS_EXPR_H

#include "core/arena.h"
#include "core/buffer.h"
#include "core/error.h"
#include "core/ordered.h"
#include "core/timezone.h"
#include "core/value.h"

/* Limits on one expression, with the views below it written out. */
enum { EXPR_SIZE_MAX = 100000, EXPR_DEPTH_MAX = 1000 };

enum expr_kind { EXPR_COLUMN, EXPR_CONSTANT, EXPR_CALL };

struct expr {
    enum expr_kind kind;
    struct type type;
    uint64_t hash; /* equal for equal expressions */
    size_t size;   /* nodes in the tree; saturates */
    size_t depth;
    bool can_fail; /* here or in an argument, for some input */

    size_t column;         /* EXPR_COLUMN */
    struct value constant; /* EXPR_CONSTANT */
    bool is_literal;       /* a constant as written, not cast or folded: its type may still adapt */

    /* EXPR_CALL */
    const char *name; /* the function's one canonical name, such as "and", "<=" or "cast" */
    const struct expr **args;
    size_t arg_count;
    const struct binding *binding; /* the kernel, and what was prepared for it */
};

/* What making an expression needs. */
struct expr_context {
    struct arena *arena;
    const struct timezone *timezone;
    bool keeps_folds; /* the plan will go through sql/optimiser/instants.h */
};

const struct expr *expr_column(struct arena *arena, size_t column, struct type type);

/* A literal: text may yet become any type, and an integer any integer type that holds it. Copies
 * text. */
const struct expr *expr_constant(struct arena *arena, struct type type, struct value value);

/* The same with its type settled. */
const struct expr *expr_typed_constant(struct arena *arena, struct type type, struct value value);

const struct expr *expr_null(struct arena *arena, struct type type);
bool expr_is_null(const struct expr *expr);

/* What makes a constant the constant that it is. Unlike SQL's `=`, it tells 0.0 from -0.0. */
struct text expr_constant_bytes(const struct expr *expr);

/* A constant of type TEXT. Copies the string. */
const struct expr *expr_text(struct arena *arena, const char *string);

/* Finds the function, casts the arguments as DuckDB would, and folds constants. Fails on an
 * unknown name, on arguments that do not fit, and past the limits; the message has no place.
 *
 * Operators go by their spelling ("+", "//", "||", "=", "<>", "->>"), and syntax by these names:
 * and, or, not, is_null, is_not_null, is_distinct_from, is_not_distinct_from, in(x, item...),
 * case(when, then, ..., else), coalesce, like, ilike, list_value, subscript(list or map, i),
 * array_slice(list, first, last). Names that start with `$` are for the planner alone. */
const struct expr *expr_call(const struct expr_context *context, const char *name,
                             const struct expr *const *args, size_t arg_count, struct error *error);

/* The same for the planner, which puts together parts whose size the binder checks. */
const struct expr *expr_call_of_any_size(const struct expr_context *context, const char *name,
                                         const struct expr *const *args, size_t arg_count,
                                         struct error *error);

/* The scalar function that users may call whose name is nearest to this one: the name itself if
 * there is such a function. Empty if none is near. */
struct text expr_nearest_function(const char *name);

/* Returns `expr` itself if it has the type and is no literal. With `or_null`, a value that cannot
 * be cast is NULL. */
const struct expr *expr_cast(const struct expr_context *context, const struct expr *expr,
                             struct type type, bool or_null, struct error *error);

/* Casts all of `exprs`, in place, to the type in which DuckDB would compare or unite them. */
bool expr_unify(const struct expr_context *context, const struct expr **exprs, size_t count,
                struct error *error);

/* BYTES, never NULL: the values encoded as in core/ordered.h. NULL `directions` are ascending. */
const struct expr *expr_pack(struct arena *arena, const struct expr *const *fields,
                             const struct direction *directions, size_t count);

/* Field `index` of BYTES that `pack`, an expr_pack(), made. NULL if `packed` is. */
const struct expr *expr_unpack(struct arena *arena, const struct expr *packed,
                               const struct expr *pack, size_t index);

/* Replaces column i by columns[i], which has the same type. Unused entries may be NULL. The result
 * may be past the limits, which the caller checks. */
const struct expr *expr_substitute(struct arena *arena, const struct expr *expr,
                                   const struct expr *const *columns);

bool expr_check_limits(const struct expr *expr, struct error *error);

/* The same call on other arguments, of the same types. */
const struct expr *expr_with_args(struct arena *arena, const struct expr *call,
                                  const struct expr *const *args);

/* The same with just one argument replaced. */
const struct expr *expr_with_arg(struct arena *arena, const struct expr *call, size_t index,
                                 const struct expr *arg);

/* Two NULL pointers are equal too. */
bool expr_equal(const struct expr *a, const struct expr *b);

bool expr_is_call(const struct expr *expr, const char *name);

/* Sets used[i] for each column i that the expression reads. */
void expr_mark_columns(const struct expr *expr, bool *used);

/* Appends it as SQL, with names[i] for column i. */
void expr_write(struct buffer *out, const struct expr *expr, const char *const *names);

#endif
