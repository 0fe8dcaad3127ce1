#include "sql/binder/targets.h"

static void add_target(struct scope *scope, struct target target)
{
    scope->targets =
        arena_extend(scope->binder->arena, scope->targets, scope->target_count, sizeof target);
    scope->targets[scope->target_count++] = target;
}

static void add_star(struct scope *scope, const char *table, int location)
{
    for (size_t i = 0; i < scope->names.count; i++) {
        const struct name *name = &scope->names.items[i];
        if (table ? name->table && same_name(name->table, table) : !name->qualified_only)
            add_target(
                scope,
                (struct target){.name = name->column, .location = location, .column = name->expr});
    }
}

void targets_add_all(struct scope *scope, int location)
{
    add_star(scope, NULL, location);
}

static bool read_star(struct scope *scope, const PgQuery__ColumnRef *star)
{
    size_t before = scope->target_count;
    const char *table =
        star->n_fields > 1 ? tree_last_name(star->fields, star->n_fields - 1) : NULL;
    add_star(scope, table, star->location);
    if (scope->target_count > before)
        return true;
    if (table)
        return binder_fail(scope->binder, star->location, "there is no table named \"%s\" in FROM",
                           table);
    return binder_fail(scope->binder, star->location, "SELECT * needs a FROM");
}

/* The tree does not say where an item ends. This is the index of its last token. */
static size_t last_token(const struct source *source, size_t first)
{
    static const char *const ENDS[] = {",",      ";",         "from",   "where",  "group", "having",
                                       "window", "order",     "limit",  "offset", "fetch", "into",
                                       "union",  "intersect", "except", NULL};
    static const char *const NOT_AFTER[] = {"as", ".", "distinct", "within", NULL};

    int depth = 0;
    for (size_t i = first; i < source->token_count; i++) {
        depth += source_token_is(source, i, "(") + source_token_is(source, i, "[") -
                 source_token_is(source, i, ")") - source_token_is(source, i, "]");
        if (depth < 0 || (depth == 0 && i > first && source_token_in(source, i, ENDS) &&
                          !source_token_in(source, i - 1, NOT_AFTER)))
            return i - 1;
    }
    return source->token_count - 1;
}

/* The tokens as they were written, on one line and without comments. */
static const char *written_text(struct binder *binder, size_t first, size_t last)
{
    const struct source *source = binder->source;
    struct buffer text = {0};
    for (size_t i = first; i <= last; i++) {
        if (i > first && source->tokens[i].start > source->tokens[i - 1].end)
            buffer_append_byte(&text, ' ');
        buffer_append_text(&text, source_token_text(source, i));
    }
    const char *copy = arena_string(binder->arena, buffer_text(&text));
    buffer_free(&text);
    return copy;
}

/* A column keeps the spelling of its declaration. */
static const char *column_name(struct scope *scope, const PgQuery__ColumnRef *reference)
{
    const char *name = tree_last_name(reference->fields, reference->n_fields);
    const char *table = reference->n_fields > 1 ? reference->fields[0]->string->sval : NULL;
    for (size_t i = 0; i < scope->names.count; i++) {
        const struct name *known = &scope->names.items[i];
        if (same_name(known->column, name) &&
            (!table || (known->table && same_name(known->table, table))))
            return known->column;
    }
    return binder_spelling(scope->binder, reference->location, name);
}

static void read_item(struct scope *scope, const PgQuery__ResTarget *item)
{
    struct binder *binder = scope->binder;
    size_t first = source_token_at(binder->source, item->location);
    size_t last = last_token(binder->source, first);
    struct target target = {.location = item->location, .node = item->val, .aliased = *item->name};
    if (target.aliased)
        target.name = binder_spelling(binder, binder->source->tokens[last].start, item->name);
    else if (NODE_IS(item->val, COLUMN_REF))
        target.name = column_name(scope, item->val->column_ref);
    else
        target.name = written_text(binder, first, last);
    add_target(scope, target);
}

bool targets_read(struct scope *scope)
{
    const PgQuery__SelectStmt *select = scope->select;
    if (select->n_target_list == 0)
        return binder_fail(scope->binder, -1, "a SELECT needs at least one column");

    for (size_t i = 0; i < select->n_target_list; i++) {
        const PgQuery__ResTarget *item = select->target_list[i]->res_target;
        const PgQuery__ColumnRef *reference =
            NODE_IS(item->val, COLUMN_REF) ? item->val->column_ref : NULL;
        if (!reference || !NODE_IS(reference->fields[reference->n_fields - 1], A_STAR))
            read_item(scope, item);
        else if (!read_star(scope, reference))
            return false;
        if (scope->target_count > SQL_COLUMNS_MAX)
            return binder_fail(scope->binder, item->location,
                               "a SELECT may have at most %d columns", SQL_COLUMNS_MAX);
    }
    return true;
}

static bool find_position(struct scope *scope, const PgQuery__AConst *literal, struct target **out)
{
    if (literal->isnull || literal->val_case != PG_QUERY__A__CONST__VAL_IVAL)
        return true;
    int32_t position = literal->ival->ival;
    if (position < 1 || (size_t)position > scope->target_count)
        return binder_fail(scope->binder, literal->location,
                           "there is no column %d; the select list has columns 1 to %zu", position,
                           scope->target_count);
    *out = &scope->targets[position - 1];
    return true;
}

bool targets_find(struct scope *scope, const PgQuery__Node *node, struct target **out)
{
    *out = NULL;
    if (NODE_IS(node, A_CONST))
        return find_position(scope, node->a_const, out);

    /* As in DuckDB, the last alias wins, and any alias wins over a column. */
    const char *name = tree_bare_name(node);
    size_t columns = 0;
    struct target *column = NULL;
    for (size_t i = 0; name && i < scope->target_count; i++) {
        struct target *target = &scope->targets[i];
        if (!same_name(target->name, name))
            continue;
        if (target->aliased) {
            *out = target;
        } else {
            column = target;
            columns++;
        }
    }
    if (!*out && columns == 1)
        *out = column;
    return true;
}
