/* WHERE, ON and HAVING, taken apart at each AND. */
#ifndef SQL_BINDER_CONDITION_H
#define SQL_BINDER_CONDITION_H

#include "sql/binder/scope.h"

struct condition {
    int location;
    const struct expr *expr; /* BOOLEAN, or the value that a gate compares */
    struct relation bound;   /* has a source only in a gate */
    enum gate_kind kind;
};

struct conditions {
    struct condition *items;
    size_t count;
};

/* Parts that need the joined rows, as a subquery does, with the names that each may use. */
struct postponed {
    struct postponed_part {
        const PgQuery__Node *node;
        struct names names;
    } *parts;
    size_t count;
};

void conditions_add(struct binder *binder, struct conditions *list, struct condition condition);

/* Adds the parts of a clause, which may be NULL, to `out`. If the scope has no relation yet, those
 * that need one go to `postponed`, or fail if that is NULL. */
bool conditions_bind(struct scope *scope, const PgQuery__Node *clause, struct conditions *out,
                     struct postponed *postponed);

struct relation conditions_apply(struct binder *binder, struct relation input,
                                 struct conditions conditions);

/* Binds a clause over the scope's relation, and keeps only the rows that pass. */
bool conditions_filter(struct scope *scope, const PgQuery__Node *clause);

#endif
