/* Which columns of a relation identify its rows. */
#include "sql/relation.h"

#include "sql/algebra.h"

static bool all_known(const bool *known, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!known[i])
            return false;
    }
    return true;
}

/* Once one side's row is pinned down, so are the keys, and they may pin down the other's. */
static bool join_is_unique(struct arena *scratch, const struct node *join, bool *left)
{
    size_t key_count = join->key_count;
    size_t right_count = join->inputs[1].column_count;
    bool *right = arena_array(scratch, right_count, sizeof *right);
    for (size_t i = 0; i < right_count; i++)
        right[i] = i < key_count ? left[i] : left[join->inputs[0].column_count + i - key_count];

    /* Joins nest on the left, so asking that side twice would take exponential time. */
    bool right_first = !join->join.keep_unmatched && relation_is_unique(join->inputs[1], right);
    if (!right_first && !relation_is_unique(join->inputs[0], left))
        return false;
    for (size_t i = 0; i < key_count; i++)
        left[i] = right[i] = true;
    return relation_is_unique(join->inputs[!right_first], right_first ? left : right);
}

static bool node_is_unique(struct arena *scratch, const struct node *node, bool *known)
{
    switch (node->kind) {
    case NODE_GROUP:
        return all_known(known, node->key_count);
    case NODE_JOIN:
        return join_is_unique(scratch, node, known);
    case NODE_RANK:
        if (node->rank.kind == RANK_ROW_NUMBER && all_known(known, node->key_count) &&
            (known[node->column_count - 1] || node->rank.limit == 1))
            return true;
        return relation_is_unique(node->inputs[0], known);
    case NODE_GATE:
        return relation_is_unique(node->inputs[0], known);
    default:
        return false;
    }
}

static void learn(const struct expr *expr, bool *known)
{
    /* A cast from one integer type to another keeps different values apart. */
    while (expr_is_call(expr, "cast") && type_is_integer(expr->type) &&
           type_is_integer(expr->args[0]->type))
        expr = expr->args[0];
    if (expr->kind == EXPR_COLUMN)
        known[expr->column] = true;
}

bool relation_is_unique(struct relation relation, const bool *given)
{
    struct arena scratch = {0};
    bool *known = arena_array(&scratch, relation.source->column_count, sizeof *known);
    for (size_t i = 0; given && i < relation.column_count; i++) {
        if (given[i])
            learn(relation.columns[i], known);
    }
    struct expr_list terms = conjuncts_of(&scratch, relation.filter);
    for (size_t i = 0; i < terms.count; i++) {
        const struct expr *term = terms.items[i];
        if (expr_is_call(term, "=") && term->args[1]->kind == EXPR_CONSTANT)
            learn(term->args[0], known);
    }
    bool unique = node_is_unique(&scratch, relation.source, known);
    arena_free(&scratch);
    return unique;
}
