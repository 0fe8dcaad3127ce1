#include "sql/optimiser/carry_folds.h"

#include "sql/grouping.h"

enum fold_reach folding_reach(const struct folding *folding, const struct relation *input,
                              enum fold_reach wanted)
{
    return folding->has_state && input->source->retracting ? FOLD_GIVEN : wanted;
}

void relation_set_column(struct arena *arena, struct relation *relation, size_t column,
                         const struct expr *expr)
{
    relation->columns =
        arena_copy(arena, relation->columns, relation->column_count * sizeof(struct expr *));
    relation->columns[column] = expr;
}

size_t group_argument(const struct node *group, size_t aggregate)
{
    size_t column = group->key_count;
    for (size_t i = 0; i < aggregate; i++)
        column += group->group.aggregates[i].kind != AGGREGATE_ROWS;
    return column;
}

static const struct expr *replaced(struct arena *arena, const struct expr *expr,
                                   const struct expr *from, const struct expr *to)
{
    if (expr_equal(expr, from))
        return to;
    if (!expr || expr->kind != EXPR_CALL)
        return expr;
    const struct expr *result = expr;
    for (size_t i = 0; i < expr->arg_count; i++) {
        const struct expr *arg = replaced(arena, expr->args[i], from, to);
        if (arg != expr->args[i])
            result = expr_with_arg(arena, result, i, arg);
    }
    return result;
}

void folding_replace(struct folding *folding, const struct node *node, const struct expr *from,
                     const struct expr *to)
{
    struct arena *arena = folding->context->arena;
    for (size_t id = 0; id < folding->node_count; id++) {
        for (size_t i = 0; i < folding->nodes[id]->input_count; i++) {
            struct relation *reader = &folding->nodes[id]->inputs[i];
            if (reader->source != node)
                continue;
            reader->filter = replaced(arena, reader->filter, from, to);
            for (size_t column = 0; column < reader->column_count; column++) {
                const struct expr *expr = replaced(arena, reader->columns[column], from, to);
                if (expr != reader->columns[column])
                    relation_set_column(arena, reader, column, expr);
            }
        }
    }
}

void folding_unfold(struct folding *folding, const struct node *node, const struct expr *folded)
{
    folding_replace(folding, node, folded, expr_unfold(folding->context, folded));
}

bool folding_is_read(const struct folding *folding, const struct node *node, size_t column)
{
    bool *read = arena_array(folding->context->arena, node->column_count, sizeof *read);
    for (size_t id = 0; id < folding->node_count; id++) {
        for (size_t i = 0; i < folding->nodes[id]->input_count; i++) {
            if (folding->nodes[id]->inputs[i].source == node)
                relation_mark_columns(&folding->nodes[id]->inputs[i], read);
        }
    }
    return read[column];
}

const struct expr *folding_widen(struct folding *folding, struct node *node,
                                 const struct expr *column)
{
    struct arena *arena = folding->context->arena;
    struct relation *input = &node->inputs[0];
    size_t place = input->column_count;
    if (node->kind == NODE_RANK)
        folding_replace(folding, node, expr_column(arena, place, node->types[place]),
                        expr_column(arena, place + 1, node->types[place]));

    struct expr_list columns = {0};
    for (size_t i = 0; i < place; i++)
        expr_list_append(arena, &columns, input->columns[i]);
    expr_list_append(arena, &columns, column);
    *input = relation_with_columns(*input, columns);

    const struct node *wider = node_create(arena, *node, node->inputs, node->input_count);
    node->types = wider->types;
    node->column_count = wider->column_count;
    return expr_column(arena, place, column->type);
}

/* A column of an input as a folded one, or NULL. */
static const struct expr *folded_input(struct folding *folding, struct relation *input,
                                       size_t column)
{
    folding_demand(folding, input->source, input->columns[column]);
    return expr_fold(folding->context, input->columns[column],
                     folding_reach(folding, input, FOLD_COMPUTED));
}

bool folding_fold_input(struct folding *folding, struct relation *input, size_t column)
{
    const struct expr *folded = folded_input(folding, input, column);
    if (folded)
        relation_set_column(folding->context->arena, input, column, folded);
    return folded;
}

/* The pack that an aggregate takes, from all rows or only from some; or NULL. */
static const struct expr *pack_in(const struct expr *argument)
{
    while (expr_is_call(argument, "case"))
        argument = argument->args[1];
    return expr_is_call(argument, "pack") ? argument : NULL;
}

bool folding_fold_field(struct folding *folding, struct relation *input, size_t column,
                        size_t field)
{
    struct arena *arena = folding->context->arena;
    folding_demand(folding, input->source, pack_in(input->columns[column])->args[field]);
    const struct expr *pack = pack_in(input->columns[column]);
    const struct expr *folded = expr_fold(folding->context, pack->args[field],
                                          folding_reach(folding, input, FOLD_COMPUTED));
    if (!folded)
        return false;
    const struct expr *repacked = expr_with_arg(arena, pack, field, folded);
    relation_set_column(arena, input, column,
                        replaced(arena, input->columns[column], pack, repacked));
    return true;
}

/* SQL compares keys by their local time, so the fold needs a column of its own. A group takes that
 * of its latest row. */
static void carry_beside_key(struct folding *folding, struct node *node, const struct expr *key)
{
    struct arena *arena = folding->context->arena;
    const struct expr *folded =
        folding->has_state ? NULL : folded_input(folding, node->inputs, key->column);
    if (!folded)
        return;
    if (node->kind == NODE_RANK) {
        folded = folding_widen(folding, node, folded);
    } else {
        struct grouping grouping = grouping_of(arena, node);
        struct aggregate latest = aggregate_of(arena, AGGREGATE_MAX, key->type);
        latest.zone = folding->context->timezone;
        folded = grouping_add(arena, &grouping, latest, folded);
        *node = *group_create(arena, node->inputs[0], &grouping);
    }
    folding_replace(folding, node, key, expr_unfold(folding->context, folded));
}

static bool carry_through_extreme(struct folding *folding, struct node *group, size_t index)
{
    struct aggregate *aggregate = &group->group.aggregates[index];
    if ((aggregate->kind != AGGREGATE_MIN && aggregate->kind != AGGREGATE_MAX) ||
        !folding_fold_input(folding, group->inputs, group_argument(group, index)))
        return false;
    aggregate->zone = folding->context->timezone;
    return true;
}

static bool carry_through_join(struct folding *folding, struct node *join, size_t column)
{
    size_t left_count = join->inputs[0].column_count;
    if (column >= left_count)
        return folding_fold_input(folding, &join->inputs[1], join->key_count + column - left_count);
    return column >= join->key_count && folding_fold_input(folding, &join->inputs[0], column);
}

/* Returns whether the column now comes folded, and did not before. */
static bool carry_through(struct folding *folding, struct node *node, size_t column)
{
    bool any = false;
    switch (node->kind) {
    case NODE_SCAN:
        return false;
    case NODE_UNION:
        for (size_t i = 0; i < node->input_count; i++)
            any |= folding_fold_input(folding, &node->inputs[i], column);
        return any;
    case NODE_GROUP:
        return carry_through_extreme(folding, node, column - node->key_count);
    case NODE_JOIN:
        return carry_through_join(folding, node, column);
    case NODE_DEDUPE:
        return column > 0 && folding_fold_input(folding, node->inputs, column);
    default:
        return folding_fold_input(folding, node->inputs, column);
    }
}

static bool is_key(const struct node *node, size_t column)
{
    return (node->kind == NODE_GROUP || node->kind == NODE_RANK) &&
           column < node->key_count + node->rank.order_count;
}

/* A keyed table's columns, and what arg_max() picks, are the last field of an aggregate's pack. */
static void carry_through_pack(struct folding *folding, struct node *group,
                               const struct expr *unpack)
{
    const struct expr *packed = unpack->args[0];
    if (group->kind != NODE_GROUP || packed->kind != EXPR_COLUMN || is_key(group, packed->column))
        return;
    size_t column = group_argument(group, packed->column - group->key_count);
    const struct expr *pack = pack_in(group->inputs[0].columns[column]);
    if (!pack)
        return;
    size_t last = pack->arg_count - 1;
    if (expr_equal(unpack, expr_unpack(folding->context->arena, packed, pack, last)) &&
        folding_fold_field(folding, group->inputs, column, last))
        folding_unfold(folding, group, unpack);
}

void folding_demand(struct folding *folding, struct node *node, const struct expr *expr)
{
    enum type_id type = expr->type.id;
    if (type == TYPE_DATE || type == TYPE_TEXT || type == TYPE_BOOLEAN)
        return;
    if (type == TYPE_TIMESTAMP && expr_is_call(expr, "unpack")) {
        carry_through_pack(folding, node, expr);
    } else if (type == TYPE_TIMESTAMP && expr->kind == EXPR_COLUMN) {
        if (is_key(node, expr->column))
            carry_beside_key(folding, node, expr);
        else if (carry_through(folding, node, expr->column))
            folding_unfold(folding, node, expr);
    } else {
        for (size_t i = 0; i < expr->arg_count; i++)
            folding_demand(folding, node, expr->args[i]);
    }
}
