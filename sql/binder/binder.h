/* What every part of the front end shares while one file is turned into a plan.
 *
 * A function that takes a binder, or a scope, reports failure by returning false or NULL after
 * writing the binder's error. Everything that it makes lives in the pipeline's arena. */
#ifndef SQL_BINDER_BINDER_H
#define SQL_BINDER_BINDER_H

#include "core/memory.h"
#include "sql/parser/source.h"
#include "sql/parser/tree.h"
#include "sql/relation.h"

enum {
    SQL_STATEMENTS_MAX = 1000,
    SQL_COLUMNS_MAX = 1000,     /* of a table or a select list */
    SQL_WIDTH_MAX = 4000,       /* of everything that one query joins */
    SQL_TABLES_MAX = 100,       /* in one FROM */
    SQL_CONDITIONS_MAX = 500,   /* joined by AND in one clause */
    SQL_RANKINGS_MAX = 100,     /* in one SELECT */
    SQL_PLAN_NODES_MAX = 5000,  /* of one view, with the views that it reads written out */
    SQL_FILE_NODES_MAX = 50000, /* the same, of all the published views */
    SQL_TERMS_MAX = 200000,     /* expressions bound and columns read, in the whole file */
};

/* Stand in for the index of the one table with a `time` column that a query reads. */
#define NO_TIMED_TABLE SIZE_MAX
#define MANY_TIMED_TABLES (SIZE_MAX - 1)

/* What a table or a query gives. */
struct rows {
    struct relation relation;
    const char **names;
    size_t timed_table;
};

/* A table, view or CTE, and those that were declared before it. */
struct catalog {
    const char *name;
    struct rows rows;
    const struct catalog *earlier;
};

struct binder {
    const struct source *source;
    struct schema *schema;
    struct arena *arena;
    struct expr_context context;
    const struct catalog *catalog;
    int statement;       /* the location of the current one */
    size_t terms, depth; /* of expressions: bound so far, and being bound */
    size_t published_nodes;
    struct error *error;
};

/* Writes a message that points at the location. Returns NULL, which is also false. */
void *binder_fail(struct binder *binder, int location, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same for a message that another module has written. */
void *binder_locate(struct binder *binder, int location);

/* Counts work done, and fails once the file has needed too much. */
bool binder_add_terms(struct binder *binder, size_t count);

/* Refuses a relation that is past the limits. */
bool binder_check_size(struct binder *binder, int location, struct relation relation);

/* Counts the steps of a published view, each of which is optimised by itself. */
bool binder_add_view(struct binder *binder, int location, struct relation relation);

/* The spelling of a table's or a view's name. Fails if it is taken. */
const char *binder_new_name(struct binder *binder, const PgQuery__RangeVar *name);

void binder_declare(struct binder *binder, const char *name, struct rows rows);

/* NULL, with no message, if there is none. */
const struct catalog *binder_lookup(const struct binder *binder, const char *name);

/* The name as the user spelt it, at the location or after it. */
const char *binder_spelling(struct binder *binder, int location, const char *name);

static inline bool same_name(const char *a, const char *b)
{
    return text_equal_nocase(text_of(a), text_of(b));
}

/* Finds the nearest of some names to one that is unknown. Start with only `wanted` set. */
struct suggestion {
    const char *wanted;
    const char *nearest;
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *name);

/* `; did you mean "name"?`, or `otherwise` if no name was near. */
const char *suggestion_text(const struct suggestion *suggestion, struct arena *arena,
                            const char *otherwise);

#endif
