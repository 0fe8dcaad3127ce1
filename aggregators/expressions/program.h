/* Evaluates a set of expressions over batches, a column at a time.
 *
 * Equal subexpressions are computed once per batch, and only when asked for. Failure is a value:
 * a row that fails is flagged in `missing`, and the flag spreads as NULL does, except from a branch
 * that CASE, coalesce, AND or OR does not need. A program belongs to one thread at a time. */
#ifndef AGGREGATORS_EXPRESSIONS_PROGRAM_H
#define AGGREGATORS_EXPRESSIONS_PROGRAM_H

#include "aggregators/expressions/expr.h"
#include "core/batch.h"

struct program;

struct program *program_create(void);

/* Accepts NULL. */
void program_destroy(struct program *program);

/* Returns the slot of the expression's result. The expression must outlive the program. */
size_t program_add(struct program *program, const struct expr *expr);

/* Forgets all results, and borrows the batch until the next call. Columns that no expression
 * reads are never touched. */
void program_start(struct program *program, const struct batch *batch);

/* Read-only, and valid until the next program_start(). A bare column is the batch's own vector. */
const struct vector *program_result(struct program *program, size_t slot);

/* For a row of a result flagged MISSING_FAILED, appends the innermost call that failed, with the
 * values of its arguments, and why. */
void program_explain_failure(struct program *program, size_t slot, size_t row, struct buffer *out);

/* Appends only the why, which gives no value away. */
void program_name_failure(struct program *program, size_t slot, size_t row, struct buffer *out);

#endif
