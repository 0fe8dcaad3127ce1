/* CREATE VIEW. */
#ifndef SQL_STATEMENTS_VIEW_H
#define SQL_STATEMENTS_VIEW_H

#include "sql/binder/binder.h"

/* What CREATE VIEW and CREATE MATERIALIZED VIEW have in common. */
struct view_statement {
    const PgQuery__RangeVar *name;
    PgQuery__Node *const *aliases, *const *options;
    size_t alias_count, option_count;
    const PgQuery__Node *query;
};

/* Fills in all of `view` but its text, and declares it for later views to read. */
bool bind_view(struct binder *binder, const struct view_statement *statement,
               struct view_schema *view, struct relation *relation);

#endif
