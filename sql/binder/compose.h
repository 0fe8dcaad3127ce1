/* Small combinations of expressions and of sql/relation.h that many query forms need. */
#ifndef SQL_BINDER_COMPOSE_H
#define SQL_BINDER_COMPOSE_H

#include "aggregators/expressions/coercion.h"
#include "sql/algebra.h"
#include "sql/binder/binder.h"

/* References to `count` of the relation's columns, from `first` on. */
struct expr_list compose_columns(struct binder *binder, struct relation relation, size_t first,
                                 size_t count);

const struct expr *compose_last_column(struct binder *binder, struct relation relation);

/* Whether the expression reads a column in [first, end). */
bool compose_reads(const struct expr *expr, size_t first, size_t end);

const struct expr *compose_boolean(struct binder *binder, bool value);
const struct expr *compose_bigint(struct binder *binder, int64_t value);
const struct expr *compose_text(struct binder *binder, const char *value);

/* expr_call(), expr_cast() and coercion_unify() with messages that point at the location. An
 * argument that is NULL has failed already, and its message stands. */
const struct expr *compose_call(struct binder *binder, int location, const char *name,
                                const struct expr *const *args, size_t count);
const struct expr *compose_unary(struct binder *binder, int location, const char *name,
                                 const struct expr *operand);
const struct expr *compose_binary(struct binder *binder, int location, const char *name,
                                  const struct expr *left, const struct expr *right);
const struct expr *compose_cast(struct binder *binder, int location, const struct expr *expr,
                                struct type type);
bool compose_unify(struct binder *binder, int location, enum coercion_purpose purpose,
                   const struct expr *pair[2]);

/* Refuses a value whose equals may be stored differently, and so would not meet in a hash table. */
bool compose_require_hashable(struct binder *binder, int location, const struct expr *expr);

/* Also refuses a DECAYED value, whose stored form is not what the user sees. `use` ends the
 * sentence "it cannot be ...". */
bool compose_require_key(struct binder *binder, int location, const struct expr *expr,
                         const char *use);

struct relation compose_project(struct binder *binder, struct relation input,
                                struct expr_list columns);

/* The input's first `count` columns. */
struct relation compose_prefix(struct binder *binder, struct relation input, size_t count);

/* The input's columns, then one more. */
struct relation compose_append(struct binder *binder, struct relation input,
                               const struct expr *column);

/* One row for each value of the keys. With no keys, one row if the input has any. */
struct relation compose_distinct(struct binder *binder, struct relation input,
                                 struct expr_list keys);

/* Keys that match `left` with the first columns of `right`, NULL with NULL. There is room for
 * `spare` more. */
struct join_key *compose_keys(struct binder *binder, struct expr_list left, struct relation right,
                              size_t spare);

/* Each row of `left`, then the row of `right` that starts with the row's `keys`, or NULLs. */
struct relation compose_lookup(struct binder *binder, struct relation left, struct expr_list keys,
                               struct relation right);

#endif
