/* Finds the work that views have in common.
 *
 * A row on which an expression fails is left out of everything below it. So two nodes only become
 * one if they would leave out the same rows. */
#include <stdlib.h>

#include "sql/grouping.h"
#include "sql/optimiser/passes.h"
#include "sql/relation.h"

static struct expr_list columns_of(const struct relation *relation, size_t count)
{
    return (struct expr_list){relation->columns, count};
}

static bool same_rows(const struct relation *a, const struct relation *b)
{
    return a->source == b->source && expr_equal(a->filter, b->filter);
}

static bool same_columns(const struct relation *a, const struct relation *b, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!expr_equal(a->columns[i], b->columns[i]))
            return false;
    }
    return true;
}

static bool same_relation(const struct relation *a, const struct relation *b)
{
    return same_rows(a, b) && a->column_count == b->column_count &&
           same_columns(a, b, a->column_count);
}

/* Whether every column of `a` that can fail is also one of `b`. */
static bool fails_within(const struct relation *a, const struct relation *b)
{
    for (size_t i = 0; i < a->column_count; i++) {
        if (a->columns[i]->can_fail &&
            expr_list_find(columns_of(b, b->column_count), 0, a->columns[i]) == NO_COLUMN)
            return false;
    }
    return true;
}

static bool fail_alike(const struct relation *a, const struct relation *b)
{
    return fails_within(a, b) && fails_within(b, a);
}

static bool same_ranking(const struct node *a, const struct node *b)
{
    return a->rank.kind == b->rank.kind && a->rank.limit == b->rank.limit &&
           a->rank.order_count == b->rank.order_count &&
           (a->rank.order_count == 0 ||
            memcmp(a->rank.directions, b->rank.directions,
                   a->rank.order_count * sizeof *a->rank.directions) == 0);
}

/* Whether they would be the same node, given the same inputs and aggregates. */
static bool same_shape(const struct node *a, const struct node *b)
{
    return a->kind == b->kind && a->input_count == b->input_count && a->key_count == b->key_count &&
           a->table == b->table && a->join.keep_unmatched == b->join.keep_unmatched &&
           a->gate.kind == b->gate.kind && same_ranking(a, b);
}

/* Each merge returns `node`'s columns as those of `common`, or NULL if it cannot stand in. New
 * columns go last, so that the common node's readers are not disturbed. */

static const struct expr **merge_group(struct arena *arena, struct node *common,
                                       const struct node *node)
{
    if (!same_rows(common->inputs, node->inputs) || !fail_alike(common->inputs, node->inputs))
        return NULL;
    struct expr_list keys = columns_of(common->inputs, common->key_count);
    struct grouping wanted = grouping_of(arena, node);
    for (size_t i = 0; i < keys.count; i++) {
        if (expr_list_find(columns_of(node->inputs, keys.count), 0, keys.items[i]) == NO_COLUMN ||
            expr_list_find(keys, 0, wanted.keys[i]) == NO_COLUMN)
            return NULL;
    }

    struct expr_list columns = {0};
    for (size_t i = 0; i < keys.count; i++)
        expr_list_append(
            arena, &columns,
            expr_column(arena, expr_list_find(keys, 0, wanted.keys[i]), node->types[i]));
    struct grouping merged = grouping_of(arena, common);
    for (size_t i = 0; i < wanted.aggregate_count; i++)
        expr_list_append(arena, &columns,
                         grouping_add(arena, &merged, wanted.aggregates[i], wanted.arguments[i]));
    *common = *group_create(arena, common->inputs[0], &merged);
    return columns.items ? columns.items : arena_array(arena, 1, sizeof(struct expr *));
}

/* Adds to the common node's last input the columns, from `first` on, that only `node`'s has. */
static const struct expr **widen(struct arena *arena, struct node *common, const struct node *node,
                                 size_t first)
{
    size_t last = node->input_count - 1;
    const struct relation *want = &node->inputs[last];
    struct expr_list have = {0};
    for (size_t i = 0; i < common->inputs[last].column_count; i++)
        expr_list_append(arena, &have, common->inputs[last].columns[i]);

    /* That input's columns are the last of the output. */
    size_t shift = node->column_count - want->column_count;
    const struct expr **columns = arena_array(arena, node->column_count, sizeof(struct expr *));
    for (size_t i = 0; i < node->column_count; i++) {
        size_t index = i;
        if (i >= shift + first)
            index = shift + expr_list_intern(arena, &have, first, want->columns[i - shift]);
        columns[i] = expr_column(arena, index, node->types[i]);
    }
    common->inputs[last] = relation_with_columns(common->inputs[last], have);
    *common = *node_create(arena, *common, common->inputs, common->input_count);
    return columns;
}

/* Joins that look up different columns of one row become one join that looks up all of them. */
static const struct expr **merge_join(struct arena *arena, struct node *common,
                                      const struct node *node)
{
    const struct relation *have = &common->inputs[1];
    const struct relation *want = &node->inputs[1];
    if (!same_relation(common->inputs, node->inputs) || !same_rows(have, want) ||
        !same_columns(have, want, node->key_count) || !fail_alike(have, want))
        return NULL;
    bool *keys = arena_array(arena, have->column_count, sizeof *keys);
    memset(keys, true, node->key_count);
    return relation_is_unique(*have, keys) ? widen(arena, common, node, node->key_count) : NULL;
}

static const struct expr **merge(struct arena *arena, struct node *common, const struct node *node)
{
    switch (node->kind) {
    case NODE_GROUP:
        return merge_group(arena, common, node);
    case NODE_JOIN:
        return merge_join(arena, common, node);
    case NODE_DEDUPE:
        return same_rows(common->inputs, node->inputs) ? widen(arena, common, node, 2) : NULL;
    default:
        return NULL;
    }
}

static bool same_inputs(const struct node *a, const struct node *b)
{
    for (size_t i = 0; i < a->input_count; i++) {
        if (!same_relation(&a->inputs[i], &b->inputs[i]))
            return false;
    }
    return true;
}

struct relation share(struct commons *commons, struct relation relation)
{
    struct arena *arena = commons->context->arena;
    struct node *node = relation.source;
    for (size_t i = 0; i < node->input_count; i++)
        node->inputs[i] = share(commons, node->inputs[i]);

    for (size_t i = 0; i < commons->count; i++) {
        struct node *common = commons->nodes[i];
        if (!same_shape(common, node))
            continue;
        if (node->kind != NODE_GROUP && same_inputs(common, node)) {
            relation.source = common;
            return relation;
        }
        const struct expr **columns = merge(arena, common, node);
        if (columns)
            return relation_compose(commons->context, relation,
                                    (struct relation){.source = common, .columns = columns});
    }
    commons->nodes = arena_extend(arena, commons->nodes, commons->count, sizeof(struct node *));
    commons->nodes[commons->count++] = node;
    return relation;
}

static bool adds_up_exactly(struct aggregate aggregate)
{
    enum aggregate_kind combiner;
    return combiner_of(aggregate.kind, &combiner) && combiner != AGGREGATE_MIN &&
           combiner != AGGREGATE_MAX &&
           (type_is_integer(aggregate.type) || aggregate.type.id == TYPE_DECIMAL);
}

/* Rewrites expressions as ones over the finer group's keys. False if one needs more. */
static bool over_keys(struct arena *arena, const struct grouping *fine, const struct expr ***exprs,
                      size_t count)
{
    const struct expr **rewritten = arena_copy(arena, *exprs, count * sizeof(struct expr *));
    struct expr_list keys = {fine->keys, fine->key_count};
    for (size_t i = 0; i < count; i++) {
        if (rewritten[i] && !(rewritten[i] = expr_over_parts(arena, rewritten[i], keys)))
            return false;
    }
    *exprs = rewritten;
    return true;
}

/* Makes each aggregate combine the finer group's results. False if that lacks one. */
static bool over_results(struct arena *arena, struct grouping *fine, struct grouping *coarse)
{
    grouping_add_kind(arena, fine, AGGREGATE_ROWS, NULL);
    size_t count = fine->aggregate_count;
    for (size_t i = 0; i < coarse->aggregate_count; i++) {
        enum aggregate_kind combiner;
        combiner_of(coarse->aggregates[i].kind, &combiner);
        coarse->arguments[i] =
            grouping_add(arena, fine, coarse->aggregates[i], coarse->arguments[i]);
        coarse->aggregates[i] = aggregate_of(arena, combiner, coarse->arguments[i]->type);
    }
    return fine->aggregate_count == count;
}

/* Only where it adds no state to the finer group, nor to the coarse one under retraction. */
static bool roll_from(struct arena *arena, struct node *coarse, struct node *finer)
{
    if (!same_rows(coarse->inputs, finer->inputs) || !fail_alike(coarse->inputs, finer->inputs))
        return false;
    struct grouping fine = grouping_of(arena, finer);
    struct grouping rolled = grouping_of(arena, coarse);
    for (size_t i = 0; i < rolled.aggregate_count; i++) {
        if (!adds_up_exactly(rolled.aggregates[i]))
            return false;
    }
    if (!over_keys(arena, &fine, &rolled.keys, rolled.key_count))
        return false;
    bool is_weighted = over_keys(arena, &fine, &rolled.arguments, rolled.aggregate_count);
    if (!is_weighted && !over_results(arena, &fine, &rolled))
        return false;

    const struct expr *rows = grouping_add_kind(arena, &fine, AGGREGATE_ROWS, NULL);
    *finer = *group_create(arena, finer->inputs[0], &fine);
    *coarse = *group_create(arena, (struct relation){.source = finer}, &rolled);
    if (is_weighted) {
        struct expr_list columns = columns_of(coarse->inputs, coarse->inputs->column_count);
        expr_list_append(arena, &columns, rows);
        coarse->inputs[0] = relation_with_columns(coarse->inputs[0], columns);
        coarse->group.is_weighted = true;
    }
    return true;
}

static int by_key_count(const void *a, const void *b)
{
    const struct node *left = *(struct node *const *)a;
    const struct node *right = *(struct node *const *)b;
    if (left->key_count != right->key_count)
        return left->key_count < right->key_count ? -1 : 1;
    return (left->id > right->id) - (left->id < right->id);
}

void roll_up(struct commons *commons)
{
    /* A group with no aggregates only grows, which its readers may count on. Leave those be. */
    struct node **groups =
        arena_array(commons->context->arena, commons->count, sizeof(struct node *));
    size_t count = 0;
    for (size_t i = 0; i < commons->count; i++) {
        commons->nodes[i]->id = i;
        if (commons->nodes[i]->group.aggregate_count > 0)
            groups[count++] = commons->nodes[i];
    }

    /* Coarsest first, so that the finer ones still read their first source; and each from the
     * coarsest that will do, which has the fewest rows. */
    qsort(groups, count, sizeof(struct node *), by_key_count);
    for (size_t coarse = 0; coarse < count; coarse++) {
        for (size_t fine = coarse + 1; fine < count; fine++) {
            if (groups[fine]->key_count > groups[coarse]->key_count &&
                roll_from(commons->context->arena, groups[coarse], groups[fine]))
                break;
        }
    }
}
