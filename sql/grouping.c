#include "sql/grouping.h"

const struct expr *grouping_add(struct arena *arena, struct grouping *grouping,
                                struct aggregate aggregate, const struct expr *argument)
{
    size_t count = grouping->aggregate_count;
    size_t i = 0;
    while (i < count && !(grouping->aggregates[i].kind == aggregate.kind &&
                          grouping->aggregates[i].fraction == aggregate.fraction &&
                          expr_equal(grouping->arguments[i], argument)))
        i++;

    if (i == count) {
        grouping->aggregates = arena_extend(arena, grouping->aggregates, count, sizeof aggregate);
        grouping->arguments =
            arena_extend(arena, grouping->arguments, count, sizeof(const struct expr *));
        grouping->aggregates[count] = aggregate;
        grouping->arguments[count] = argument;
        grouping->aggregate_count++;
    }
    return expr_column(arena, grouping->key_count + i, aggregate.type);
}

const struct expr *grouping_add_kind(struct arena *arena, struct grouping *grouping,
                                     enum aggregate_kind kind, const struct expr *argument)
{
    struct type type = argument ? argument->type : type_of(TYPE_NULL);
    return grouping_add(arena, grouping, aggregate_of(arena, kind, type), argument);
}

struct grouping grouping_of(struct arena *arena, const struct node *group)
{
    const struct expr **columns = group->inputs[0].columns;
    struct grouping grouping = {.keys = columns, .key_count = group->key_count};
    size_t argument = group->key_count;
    for (size_t i = 0; i < group->group.aggregate_count; i++) {
        /* Not grouping_add(), which would merge equal ones and so renumber the columns. */
        struct aggregate aggregate = group->group.aggregates[i];
        grouping.aggregates = arena_extend(arena, grouping.aggregates, i, sizeof aggregate);
        grouping.arguments = arena_extend(arena, grouping.arguments, i, sizeof(struct expr *));
        grouping.aggregates[i] = aggregate;
        grouping.arguments[i] = aggregate.kind == AGGREGATE_ROWS ? NULL : columns[argument++];
        grouping.aggregate_count++;
    }
    return grouping;
}

struct node *group_create(struct arena *arena, struct relation input,
                          const struct grouping *grouping)
{
    struct expr_list columns = {0};
    for (size_t i = 0; i < grouping->key_count; i++)
        expr_list_append(arena, &columns, grouping->keys[i]);
    for (size_t i = 0; i < grouping->aggregate_count; i++) {
        if (grouping->arguments[i])
            expr_list_append(arena, &columns, grouping->arguments[i]);
    }
    input = relation_with_columns(input, columns);
    struct node shape = {
        .kind = NODE_GROUP,
        .key_count = grouping->key_count,
        .shard_keys = column_list_first(arena, grouping->key_count),
        .group = {.aggregates = grouping->aggregates, .aggregate_count = grouping->aggregate_count},
    };
    return node_create(arena, shape, &input, 1);
}

struct expr_list key_columns(struct arena *arena, const struct grouping *grouping)
{
    struct expr_list columns = {0};
    for (size_t i = 0; i < grouping->key_count; i++)
        expr_list_append(arena, &columns, expr_column(arena, i, grouping->keys[i]->type));
    return columns;
}
