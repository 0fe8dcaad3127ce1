#include "sql/binder/scope.h"

#include "sql/binder/expression.h"

struct bound_node {
    const void *node;
    const struct expr *expr;
};

struct scope scope_create(struct binder *binder, struct correlation *correlation,
                          const char *clause)
{
    const struct scope *outer = correlation ? correlation->outer : NULL;
    return (struct scope){.binder = binder,
                          .correlation = correlation,
                          .clause = clause,
                          .timed_table = NO_TIMED_TABLE,
                          .uses_instants = outer && outer->uses_instants};
}

void names_add(struct binder *binder, struct names *names, struct name name)
{
    names->items = arena_extend(binder->arena, names->items, names->count, sizeof name);
    names->items[names->count++] = name;
}

static bool name_matches(const struct name *name, const char *table, const char *column)
{
    bool in_table = table ? name->table && same_name(name->table, table) : !name->qualified_only;
    return in_table && (!column || same_name(name->column, column));
}

bool names_find(struct binder *binder, struct names names, const char *table, const char *column,
                int location, struct name **out)
{
    *out = NULL;
    for (size_t i = 0; i < names.count; i++) {
        struct name *name = &names.items[i];
        if (!name_matches(name, table, column))
            continue;
        if (*out && (*out)->table && name->table)
            return binder_fail(binder, location, "\"%s\" is ambiguous; write %s.%s or %s.%s",
                               name->column, (*out)->table, (*out)->column, name->table,
                               name->column);
        if (*out)
            return binder_fail(binder, location, "\"%s\" is ambiguous; put its table before it",
                               name->column);
        *out = name;
    }
    return true;
}

static bool has_name(const struct scope *scope, const char *table, const char *column)
{
    for (size_t i = 0; i < scope->names.count; i++) {
        if (name_matches(&scope->names.items[i], table, column))
            return true;
    }
    return false;
}

static struct scope *outer_scope(const struct scope *scope)
{
    return scope->correlation ? scope->correlation->outer : NULL;
}

static bool reaches_name(const struct scope *scope, const char *table, const char *column)
{
    while (scope && !has_name(scope, table, column))
        scope = outer_scope(scope);
    return scope != NULL;
}

bool scope_has_column(const struct scope *scope, const char *name)
{
    return has_name(scope, NULL, name);
}

bool scope_has_table(const struct scope *scope, const char *name)
{
    return reaches_name(scope, name, NULL);
}

static struct target *find_alias(const struct scope *scope, const char *name)
{
    for (size_t i = 0; i < scope->target_count; i++) {
        struct target *target = &scope->targets[i];
        if (target->aliased && !target->binding && same_name(target->name, name))
            return target;
    }
    return NULL;
}

static const struct expr *fail_ungrouped(struct scope *scope, const char *column, int location)
{
    return binder_fail(scope->binder, location,
                       "\"%s\" is neither grouped nor aggregated; add it to GROUP BY, or write "
                       "an aggregate such as min(%s)",
                       column, column);
}

static const struct expr *fail_unknown(struct scope *scope, const char *table, const char *column,
                                       int location)
{
    struct binder *binder = scope->binder;
    struct suggestion suggestion = {.wanted = column};
    for (const struct scope *level = scope; level; level = outer_scope(level)) {
        for (size_t i = 0; i < level->names.count; i++) {
            if (name_matches(&level->names.items[i], table, NULL))
                suggestion_offer(&suggestion, level->names.items[i].column);
        }
    }
    for (size_t i = 0; i < scope->target_count && !table; i++) {
        if (scope->targets[i].aliased && !scope->targets[i].binding)
            suggestion_offer(&suggestion, scope->targets[i].name);
    }

    const char *spelt = binder_spelling(binder, location, column);
    const char *advice = suggestion_text(&suggestion, binder->arena, "");
    if (table)
        return binder_fail(binder, source_find_name(binder->source, location, column),
                           "%s has no column named \"%s\"%s", table, spelt, advice);
    if (binder->source->text.bytes[location] == '"')
        return binder_fail(binder, location,
                           "there is no column named \"%s\" (text goes in single quotes: '%s')%s",
                           spelt, spelt, advice);
    return binder_fail(binder, location, "there is no column named \"%s\"%s", spelt, advice);
}

static const struct expr *resolve(struct scope *scope, const char *table, const char *column,
                                  int location, bool with_aliases);

static const struct expr *resolve_outer(struct scope *scope, const char *table, const char *column,
                                        int location)
{
    struct correlation *correlation = scope->correlation;
    if (correlation->forbidden)
        return binder_fail(scope->binder, location,
                           "\"%s\" belongs to another query, which a subquery in FROM, a WITH, a "
                           "UNION or VALUES cannot read; select the column to match on, and "
                           "compare the two in the enclosing WHERE or ON",
                           column);

    const struct expr *outer = resolve(correlation->outer, table, column, location, false);
    if (!outer)
        return NULL;
    size_t known = correlation->columns.count;
    size_t index = expr_list_intern(scope->binder->arena, &correlation->columns, 0, outer);
    correlation->grew |= index == known;
    return correlation->grew ? NULL : expr_column(scope->binder->arena, index, outer->type);
}

static const struct expr *resolve(struct scope *scope, const char *table, const char *column,
                                  int location, bool with_aliases)
{
    struct name *name;
    if (!names_find(scope->binder, scope->names, table, column, location, &name))
        return NULL;
    if (name && !scope->ungrouped)
        return name->expr;
    const struct expr *key = name ? scope_group_key(scope, name->expr) : NULL;
    if (key)
        return key;

    struct target *alias = with_aliases && !table ? find_alias(scope, column) : NULL;
    if (alias)
        return scope_bind_target(scope, alias);
    if (name)
        return fail_ungrouped(scope, name->column, location);
    bool table_is_here = table && has_name(scope, table, NULL);
    if (!table_is_here && reaches_name(outer_scope(scope), table, column))
        return resolve_outer(scope, table, column, location);
    return fail_unknown(scope, table, column, location);
}

const struct expr *scope_resolve(struct scope *scope, const char *table, const char *column,
                                 int location)
{
    return resolve(scope, table, column, location, true);
}

const struct expr *scope_bind_target(struct scope *scope, struct target *target)
{
    if (!target->node) {
        if (!scope->ungrouped)
            return target->column;
        const struct expr *key = scope_group_key(scope, target->column);
        return key ? key : fail_ungrouped(scope, target->name, target->location);
    }
    target->binding = true;
    const struct expr *expr = bind_expression(scope, target->node);
    target->binding = false;
    return expr;
}

const struct expr *scope_group_key(const struct scope *scope, const struct expr *ungrouped)
{
    size_t index = expr_list_find(scope->keys, 0, ungrouped);
    return index == NO_COLUMN ? NULL : expr_column(scope->binder->arena, index, ungrouped->type);
}

struct expr_list scope_domain(const struct scope *scope)
{
    if (!scope->correlation)
        return (struct expr_list){0};
    struct relation domain = scope->correlation->domain;
    return compose_columns(scope->binder, domain, 0, domain.column_count);
}

bool scope_require_rows(struct scope *scope, int location, const char *what)
{
    if (scope->relation.source)
        return true;
    if (!scope->postpone)
        return binder_fail(scope->binder, location,
                           "%s cannot be used in %s; compute it as a column of a view or a "
                           "subquery first",
                           what, scope->clause);
    *scope->postpone = true;
    return false;
}

struct relation scope_rows_for(const struct scope *scope, struct expr_list exprs)
{
    for (size_t i = 0; i < exprs.count; i++) {
        if (exprs.items[i] && compose_reads(exprs.items[i], scope->base.column_count, SIZE_MAX))
            return scope->relation;
    }
    return scope->base;
}

const struct expr *scope_extend(struct scope *scope, int location, struct relation wider)
{
    if (!binder_check_size(scope->binder, location, wider))
        return NULL;
    scope->relation = wider;
    return compose_last_column(scope->binder, wider);
}

void scope_note_table(struct scope *scope, size_t timed_table)
{
    if (scope->timed_table == NO_TIMED_TABLE)
        scope->timed_table = timed_table;
    else if (timed_table != NO_TIMED_TABLE && timed_table != scope->timed_table)
        scope->timed_table = MANY_TIMED_TABLES;
}

void scope_remember(struct scope *scope, const void *node, const struct expr *expr)
{
    scope->bound =
        arena_extend(scope->binder->arena, scope->bound, scope->bound_count, sizeof *scope->bound);
    scope->bound[scope->bound_count++] = (struct bound_node){node, expr};
}

const struct expr *scope_recall(const struct scope *scope, const void *node)
{
    for (size_t i = 0; i < scope->bound_count; i++) {
        if (scope->bound[i].node == node)
            return scope->bound[i].expr;
    }
    return NULL;
}
