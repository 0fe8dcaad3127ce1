#include "sql/binder/binder.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

void *binder_fail(struct binder *binder, int location, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_vset(binder->error, ERROR_FAILED, format, arguments);
    va_end(arguments);
    return binder_locate(binder, location);
}

void *binder_locate(struct binder *binder, int location)
{
    source_locate(binder->source, location < 0 ? binder->statement : location, binder->error);
    return NULL;
}

bool binder_add_terms(struct binder *binder, size_t count)
{
    binder->terms += count;
    return binder->terms <= SQL_TERMS_MAX ||
           binder_fail(binder, -1,
                       "by this statement the file has more than %d terms, with its aliases and "
                       "the columns of each FROM written out; split it into several pipelines",
                       SQL_TERMS_MAX);
}

/* Counts a node each time that it is used, and gives up when the budget is spent. */
static bool nodes_fit(const struct node *node, size_t *budget)
{
    if (*budget == 0)
        return false;
    --*budget;
    for (size_t i = 0; i < node->input_count; i++) {
        if (!nodes_fit(node->inputs[i].source, budget))
            return false;
    }
    return true;
}

static bool expr_fits(const struct expr *expr)
{
    return !expr || (expr->size <= EXPR_SIZE_MAX && expr->depth <= EXPR_DEPTH_MAX);
}

static bool exprs_fit(struct relation relation)
{
    bool fit = expr_fits(relation.filter);
    for (size_t i = 0; i < relation.column_count; i++)
        fit = fit && expr_fits(relation.columns[i]);
    return fit;
}

bool binder_check_size(struct binder *binder, int location, struct relation relation)
{
    if (relation.column_count > SQL_WIDTH_MAX)
        return binder_fail(binder, location, "a query may work on at most %d columns",
                           SQL_WIDTH_MAX);

    size_t budget = SQL_PLAN_NODES_MAX;
    if (!nodes_fit(relation.source, &budget))
        return binder_fail(binder, location,
                           "this query has more than %d steps once the views and subqueries that "
                           "it reads are written out; read each of them fewer times",
                           SQL_PLAN_NODES_MAX);

    bool fit = exprs_fit(relation);
    for (size_t i = 0; i < relation.source->input_count; i++)
        fit = fit && exprs_fit(relation.source->inputs[i]);
    if (!fit)
        return binder_fail(binder, location,
                           "an expression has more than %d terms, or is more than %d deep, once "
                           "the columns that it reads are written out",
                           EXPR_SIZE_MAX, EXPR_DEPTH_MAX);
    return true;
}

bool binder_add_view(struct binder *binder, int location, struct relation relation)
{
    size_t budget = SQL_FILE_NODES_MAX - binder->published_nodes;
    bool fit = nodes_fit(relation.source, &budget);
    binder->published_nodes = SQL_FILE_NODES_MAX - budget;
    return fit || binder_fail(binder, location,
                              "the published views have more than %d steps between them once the "
                              "views that they read are written out; give those that are only "
                              "read by others WITH (publish = false)",
                              SQL_FILE_NODES_MAX);
}

const char *binder_new_name(struct binder *binder, const PgQuery__RangeVar *name)
{
    if (*name->schemaname)
        return binder_fail(binder, name->location, "there are no databases or schemas; write %s",
                           name->relname);
    const struct catalog *taken = binder_lookup(binder, name->relname);
    if (taken)
        return binder_fail(binder, name->location, "there is already a table or view named \"%s\"",
                           taken->name);

    /* The name goes into file names, Redis keys and TABLE=FILE arguments as it is. */
    for (const char *next = name->relname; *next; next++) {
        if (iscntrl((unsigned char)*next) || strchr("/\\:={}", *next))
            return binder_fail(binder, name->location,
                               "a table's or view's name cannot contain / \\ : = { } or a control "
                               "character");
    }
    return binder_spelling(binder, name->location, name->relname);
}

void binder_declare(struct binder *binder, const char *name, struct rows rows)
{
    struct catalog entry = {name, rows, binder->catalog};
    binder->catalog = arena_copy(binder->arena, &entry, sizeof entry);
}

const struct catalog *binder_lookup(const struct binder *binder, const char *name)
{
    const struct catalog *entry = binder->catalog;
    while (entry && !same_name(entry->name, name))
        entry = entry->earlier;
    return entry;
}

const char *binder_spelling(struct binder *binder, int location, const char *name)
{
    return source_spelling(binder->source, binder->arena, location, name);
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
    struct text wanted = text_of(suggestion->wanted);
    size_t distance = text_distance(wanted, text_of(name));
    size_t character = (unsigned char)*name >= 0x80 ? 3 : 1; /* bytes, as in Chinese */
    bool near = distance < wanted.length && distance <= character + wanted.length / 4;
    if (near && (!suggestion->nearest || distance < suggestion->distance)) {
        suggestion->nearest = name;
        suggestion->distance = distance;
    }
}

const char *suggestion_text(const struct suggestion *suggestion, struct arena *arena,
                            const char *otherwise)
{
    if (!suggestion->nearest)
        return otherwise;
    return arena_printf(arena, "; did you mean \"%s\"?", suggestion->nearest);
}
