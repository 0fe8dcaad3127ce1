/* Whole queries: WITH, VALUES, set operations and SELECT. */
#ifndef SQL_BINDER_QUERY_H
#define SQL_BINDER_QUERY_H

#include "sql/binder/scope.h"
#include "sql/statements/identity.h"

struct query {
    /* Its relation has the outer columns that a subquery reads, then the select list, then hidden
     * columns that order or identify rows. Only the select list has names. */
    struct rows rows;
    size_t visible_count;

    struct sort_column *order;
    size_t order_count;
    struct identity identity; /* only for a view's own query */
};

/* `correlation` may be NULL. */
bool bind_query(struct binder *binder, const PgQuery__SelectStmt *select,
                struct correlation *correlation, bool is_view, struct query *out);

/* A query that is read as a table, and so cannot read `outer`, which may be NULL. */
bool bind_derived_table(struct binder *binder, const PgQuery__SelectStmt *select,
                        struct scope *outer, struct rows *out);

/* The query's select list alone, with a suffix on any name that repeats. */
struct rows query_table(struct binder *binder, const struct query *query);

/* Replaces `*names` by a copy that starts with the aliases. */
bool query_rename(struct binder *binder, int location, PgQuery__Node *const *aliases,
                  size_t alias_count, size_t column_count, const char ***names);

#endif
