/* What the names in one SELECT mean.
 *
 * Expressions are bound over the scope's relation. A subquery, a window function or a clock adds
 * columns at its end and keeps its rows, so whatever was bound earlier stays right. */
#ifndef SQL_BINDER_SCOPE_H
#define SQL_BINDER_SCOPE_H

#include "sql/binder/compose.h"

/* A column that FROM provides. */
struct name {
    const char *table; /* NULL for one that USING merged */
    const char *column;
    const struct expr *expr;
    bool qualified_only; /* it was merged: a bare name or `*` means the merged column */
};

struct names {
    struct name *items;
    size_t count;
};

/* An item of the select list, with `*` written out. */
struct target {
    const char *name;
    int location;
    const PgQuery__Node *node; /* NULL for a part of `*` */
    const struct expr *column; /* that part, over the ungrouped rows */
    bool aliased;
    bool binding; /* so that its alias cannot refer to itself */
};

/* How a subquery reads the query around it. It is computed for all the distinct values of those
 * outer columns at once: they come first in its scope, in its groups and in its result. */
struct correlation {
    struct scope *outer;
    bool forbidden; /* outer names are known only to explain why they cannot be used */
    struct expr_list columns;
    struct relation domain; /* their distinct values */
    bool grew; /* binding met a new outer column and gave up, with no message: start again */
};

struct scope {
    struct binder *binder;
    struct correlation *correlation; /* or NULL */

    struct relation relation; /* has no source while FROM is read, nor in a generated column */
    struct relation base;     /* the same rows, before columns were added */
    struct names names;
    size_t timed_table;
    bool uses_instants; /* the statement names a TIMESTAMPTZ column of this FROM, or of an outer one
                         */

    const PgQuery__SelectStmt *select;
    struct target *targets;
    size_t target_count;

    const char *clause; /* for messages, such as "WHERE" */
    bool allows_windows;
    bool *postpone; /* if set, what needs the missing relation sets this in place of a message */

    /* After GROUP BY: the scope before it, and the keys over that. */
    struct scope *ungrouped;
    struct expr_list keys;
    bool has_computed_keys;

    struct bound_node *bound;
    size_t bound_count;
    struct joined_clock *clocks; /* see sql/binder/clock.h */
    size_t clock_count;
    struct deferred *deferred; /* see sql/binder/window.h */
    size_t deferred_count;
};

struct scope scope_create(struct binder *binder, struct correlation *correlation,
                          const char *clause);

void names_add(struct binder *binder, struct names *names, struct name name);

/* Sets `*out` to the name's entry, or to NULL if it has none. Fails if it has several. `table` may
 * be NULL. */
bool names_find(struct binder *binder, struct names names, const char *table, const char *column,
                int location, struct name **out);

/* Whether a bare name is a column of FROM. */
bool scope_has_column(const struct scope *scope, const char *name);

/* Whether the name is an alias in FROM, here or further out. */
bool scope_has_table(const struct scope *scope, const char *name);

/* A column of FROM, else an alias in the select list, else a column of an outer query. */
const struct expr *scope_resolve(struct scope *scope, const char *table, const char *column,
                                 int location);

const struct expr *scope_bind_target(struct scope *scope, struct target *target);

/* The group key that equals an expression over the ungrouped rows, or NULL with no message. */
const struct expr *scope_group_key(const struct scope *scope, const struct expr *ungrouped);

/* The outer columns that the relation starts with, as a list that may be added to. */
struct expr_list scope_domain(const struct scope *scope);

/* Fails if there is no relation to add columns to. `what` names the construct that needs one. */
bool scope_require_rows(struct scope *scope, int location, const char *what);

/* The cheapest relation with the scope's rows over which the expressions can be computed. */
struct relation scope_rows_for(const struct scope *scope, struct expr_list exprs);

/* Replaces the relation by one that has more columns, and returns the last of them. */
const struct expr *scope_extend(struct scope *scope, int location, struct relation wider);

/* Notes that the query reads rows with this `timed_table`. */
void scope_note_table(struct scope *scope, size_t timed_table);

/* Fixes what a part of the tree stands for. scope_recall() gives NULL for any other part. */
void scope_remember(struct scope *scope, const void *node, const struct expr *expr);
const struct expr *scope_recall(const struct scope *scope, const void *node);

#endif
