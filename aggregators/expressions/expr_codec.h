/* Expressions and types as bytes, for stored plans.
 *
 * The expressions form one table, in which each comes once and after those that it refers to. A
 * call refers to its arguments and to its binding's recipe, which names a function. So reading one
 * back runs that function's hook, but chooses no overload and adds no cast. */
#ifndef AGGREGATORS_EXPRESSIONS_EXPR_CODEC_H
#define AGGREGATORS_EXPRESSIONS_EXPR_CODEC_H

#include "aggregators/expressions/expr.h"
#include "state/tables/dictionary.h"

void type_encode(struct buffer *out, struct type type);

/* Takes one from the front of `*in`. Returns false if it is malformed. */
bool type_decode(const struct expr_context *context, struct text *in, struct type *type);

struct expr_encoder {
    struct buffer table;
    struct dictionary by_address, by_content; /* the numbers of the entries */
};

struct expr_encoder expr_encoder_create(void);
void expr_encoder_free(struct expr_encoder *encoder);

/* Adds the expression to the table, and returns its number. That of NULL is 0. */
uint64_t expr_encode(struct expr_encoder *encoder, const struct expr *expr);

struct expr_table {
    const struct expr **exprs; /* by number */
    size_t count;
};

/* The table lives in the context's arena. Fails if it is malformed, or a hook refuses. */
bool expr_table_decode(const struct expr_context *context, struct text in, struct expr_table *table,
                       struct error *error);

/* Takes a number from the front of `*in`, and gives that expression, which may be NULL. */
bool expr_table_take(const struct expr_table *table, struct text *in, const struct expr **expr);

#endif
