#include "sql/masking.h"

#include "state/tables/dictionary.h"

struct search {
    const struct plan *plan;
    struct dictionary seen; /* a plan is a graph, with many paths to one place */
};

static bool is_first_visit(struct search *search, const struct node *node, const struct expr *expr)
{
    const void *place[] = {node, expr};
    size_t before = search->seen.count;
    dictionary_add(&search->seen, (struct text){(const char *)place, sizeof place});
    return search->seen.count > before;
}

static bool in_output(struct search *search, const struct node *node, size_t column);

/* A digest is text, so it is lost in a number or a time. */
static bool in_expr(struct search *search, const struct node *source, const struct expr *expr)
{
    if (type_storage(expr->type) != STORAGE_TEXT || !is_first_visit(search, source, expr))
        return false;
    if (expr->kind == EXPR_COLUMN)
        return in_output(search, source, expr->column);
    bool found = expr_is_call(expr, "keyed_digest");
    for (size_t i = 0; !found && i < expr->arg_count; i++)
        found = in_expr(search, source, expr->args[i]);
    return found;
}

static bool in_input(struct search *search, const struct node *node, size_t input, size_t column)
{
    struct relation relation = node->inputs[input];
    return in_expr(search, relation.source, relation.columns[column]);
}

static bool in_scan(struct search *search, const struct node *scan, size_t column)
{
    const struct expr *formula = search->plan->generated[scan->table][column];
    return formula ? in_expr(search, scan, formula)
                   : search->plan->schema->tables[scan->table].columns[column].masked;
}

static size_t argument_of(const struct node *group, size_t column)
{
    size_t argument = group->key_count;
    for (size_t i = 0; i < column - group->key_count; i++)
        argument += group->group.aggregates[i].kind != AGGREGATE_ROWS;
    return argument;
}

static bool in_output(struct search *search, const struct node *node, size_t column)
{
    switch (node->kind) {
    case NODE_SCAN:
        return in_scan(search, node, column);
    case NODE_UNION:
        for (size_t i = 0; i < node->input_count; i++) {
            if (in_input(search, node, i, column))
                return true;
        }
        return false;
    case NODE_GROUP:
        return in_input(search, node, 0,
                        column < node->key_count ? column : argument_of(node, column));
    case NODE_JOIN:
        if (column < node->inputs[0].column_count)
            return in_input(search, node, 0, column);
        return in_input(search, node, 1, column - node->inputs[0].column_count + node->key_count);
    default:
        return in_input(search, node, 0, column);
    }
}

bool masking_reaches(const struct plan *plan, size_t view, size_t column)
{
    struct search search = {plan, dictionary_create(0)};
    bool found = in_expr(&search, plan->views[view].source, plan->views[view].columns[column]);
    dictionary_free(&search.seen);
    return found;
}
