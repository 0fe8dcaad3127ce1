/* Computes a group in two stages. The first stage can go below a join, which then holds a row per
 * key and not per event; or it can make a distinct count into a plain one. */
#include "sql/grouping.h"
#include "sql/optimiser/passes.h"
#include "sql/relation.h"

bool combiner_of(enum aggregate_kind kind, enum aggregate_kind *combiner)
{
    bool counts = kind == AGGREGATE_ROWS || kind == AGGREGATE_COUNT || kind == AGGREGATE_TOTAL;
    *combiner = counts ? AGGREGATE_TOTAL : kind;
    return counts || kind == AGGREGATE_SUM || kind == AGGREGATE_MIN || kind == AGGREGATE_MAX;
}

/* count(value), or count(*) if it is NULL, as the argument of an AGGREGATE_TOTAL over partial
 * groups of `rows` rows each. */
static const struct expr *partial_count(const struct expr_context *context,
                                        const struct expr *value, const struct expr *rows)
{
    return value ? only_when(context, known_call(context, "is_not_null", value, NULL), rows) : rows;
}

static bool ignores_repeats(enum aggregate_kind kind)
{
    return kind == AGGREGATE_MIN || kind == AGGREGATE_MAX || kind == AGGREGATE_COUNT_DISTINCT ||
           kind == AGGREGATE_APPROX_DISTINCT;
}

static bool is_unique_on(struct arena *arena, struct relation relation, struct expr_list columns)
{
    bool *given = arena_array(arena, columns.count, sizeof *given);
    memset(given, true, columns.count);
    return relation_is_unique(relation_with_columns(relation, columns), given);
}

static struct expr_list first_of(struct arena *arena, const struct expr *const *exprs, size_t count)
{
    struct expr_list list = {0};
    for (size_t i = 0; i < count; i++)
        expr_list_append(arena, &list, exprs[i]);
    return list;
}

/* A group whose input is one side of a join, and the other side as it is. */
struct staging {
    const struct expr_context *context;
    struct grouping whole; /* over the join's output */
    struct node *join;
    size_t side;
    size_t start, end; /* the join's columns from that side, keys aside */

    struct grouping partial;      /* over the side's source */
    const struct expr **partials; /* per aggregate, the first stage's column; or NULL */
    size_t *key_of;               /* per column from `start` on, its key in the first stage */
};

static const struct expr *side_column(const struct staging *staging, size_t column)
{
    return staging->join->inputs[staging->side]
        .columns[staging->join->key_count + column - staging->start];
}

static bool is_done_early(const struct staging *staging, size_t aggregate)
{
    const struct expr *argument = staging->whole.arguments[aggregate];
    enum aggregate_kind combiner;
    return argument && argument->kind == EXPR_COLUMN &&
           expr_reads_only(argument, staging->start, staging->end) &&
           combiner_of(staging->whole.aggregates[aggregate].kind, &combiner);
}

/* Whether a time that is to meet a clock would be grouped by its local time, and lose its fold. */
static bool loses_a_fold(const struct staging *staging, const bool *read)
{
    bool reads_time = false;
    for (size_t column = staging->start; column < staging->end; column++)
        reads_time |= read[column] && staging->join->types[column].id == TYPE_TIMESTAMP;
    return staging->context->keeps_folds && joins_clock(staging->join) && reads_time;
}

/* Works out the first stage. False if some aggregate needs the rows one by one, or if there would
 * be no fewer of them. */
static bool plan_first_stage(struct staging *staging, const struct expr *filter)
{
    struct arena *arena = staging->context->arena;
    const struct grouping *whole = &staging->whole;
    bool *read = arena_array(arena, staging->join->column_count, sizeof *read);
    relation_mark_columns(&(struct relation){NULL, filter, whole->keys, whole->key_count}, read);
    for (size_t i = 0; i < whole->aggregate_count; i++) {
        enum aggregate_kind kind = whole->aggregates[i].kind;
        if (is_done_early(staging, i) || kind == AGGREGATE_ROWS)
            continue;
        if (kind != AGGREGATE_COUNT && !ignores_repeats(kind))
            return false;
        expr_mark_columns(whole->arguments[i], read);
    }

    if (loses_a_fold(staging, read))
        return false;

    struct relation input = staging->join->inputs[staging->side];
    struct expr_list keys = first_of(arena, input.columns, staging->join->key_count);
    staging->key_of = arena_array(arena, staging->end - staging->start, sizeof(size_t));
    for (size_t column = staging->start; column < staging->end; column++) {
        staging->key_of[column - staging->start] = read[column] ? keys.count : NO_COLUMN;
        if (read[column])
            expr_list_append(arena, &keys, side_column(staging, column));
    }
    /* Rows pass through a lookup for less than it costs to group them, unless that leaves just one
     * for each match. */
    if (staging->join->join.is_lookup &&
        (staging->side == 1 || keys.count > staging->join->key_count))
        return false;
    if (keys.count == 0 || is_unique_on(arena, input, keys))
        return false;

    staging->partial = (struct grouping){.keys = keys.items, .key_count = keys.count};
    staging->partials = arena_array(arena, whole->aggregate_count, sizeof(struct expr *));
    for (size_t i = 0; i < whole->aggregate_count; i++) {
        if (is_done_early(staging, i))
            staging->partials[i] = grouping_add(arena, &staging->partial, whole->aggregates[i],
                                                side_column(staging, whole->arguments[i]->column));
        else if (!ignores_repeats(whole->aggregates[i].kind))
            staging->partials[i] =
                grouping_add_kind(arena, &staging->partial, AGGREGATE_ROWS, NULL);
    }
    return true;
}

/* Where a column of the first stage comes out of the new join. */
static const struct expr *staged_column(const struct staging *staging, const struct node *join,
                                        size_t column)
{
    size_t index = staging->start + column - join->key_count;
    return expr_column(staging->context->arena, index, join->types[index]);
}

/* The old join's columns, as those of the new one; NULL for those that were aggregated away. */
static struct relation old_columns(const struct staging *staging, struct node *join)
{
    struct arena *arena = staging->context->arena;
    const struct node *old = staging->join;
    const struct expr **moved = arena_array(arena, old->column_count, sizeof(struct expr *));
    for (size_t i = 0; i < old->column_count; i++) {
        if (i < staging->start)
            moved[i] = expr_column(arena, i, old->types[i]);
        else if (i >= staging->end)
            moved[i] =
                expr_column(arena, i + join->column_count - old->column_count, old->types[i]);
        else if (staging->key_of[i - staging->start] != NO_COLUMN)
            moved[i] = staged_column(staging, join, staging->key_of[i - staging->start]);
    }
    return (struct relation){.source = join, .columns = moved};
}

static struct relation split_distinct(const struct expr_context *context, struct node *group);

static struct relation second_stage(struct staging *staging, const struct expr *filter)
{
    const struct expr_context *context = staging->context;
    struct arena *arena = context->arena;
    const struct grouping *whole = &staging->whole;
    struct relation inputs[] = {staging->join->inputs[0], staging->join->inputs[1]};
    inputs[staging->side] =
        split_group(context, group_create(arena, inputs[staging->side], &staging->partial));
    struct node *join = node_create(arena, *staging->join, inputs, 2);

    struct relation old = old_columns(staging, join);
    struct relation keys = relation_compose(
        context, (struct relation){NULL, filter, whole->keys, whole->key_count}, old);
    struct grouping final = {.keys = keys.columns, .key_count = keys.column_count};
    struct expr_list output = key_columns(arena, &final);
    for (size_t i = 0; i < whole->aggregate_count; i++) {
        enum aggregate_kind kind = whole->aggregates[i].kind;
        const struct expr *argument =
            is_done_early(staging, i) ? NULL : relation_inline(arena, old, whole->arguments[i]);
        if (staging->partials[i]) {
            combiner_of(kind, &kind);
            argument = partial_count(context, argument,
                                     staged_column(staging, join, staging->partials[i]->column));
        }
        expr_list_append(arena, &output, grouping_add_kind(arena, &final, kind, argument));
    }
    struct relation rows = split_distinct(context, group_create(arena, keys, &final));
    return relation_project(context, rows, output.items, output.count);
}

/* Lets `key IS NOT NULL` filter groups and not rows. That costs a few groups more, and then views
 * that differ only in such a filter can share. */
static struct relation hoist_null_checks(const struct expr_context *context, struct node *group)
{
    struct relation *input = &group->inputs[0];
    struct expr_list keys = {input->columns, group->key_count};
    struct expr_list terms = conjuncts_of(context->arena, input->filter);
    struct relation output = relation_of(context->arena, group);
    for (size_t i = 0; i < input->column_count; i++) {
        if (input->columns[i]->can_fail)
            return output;
    }
    if (input->filter && input->filter->can_fail)
        return output;

    input->filter = NULL;
    for (size_t i = 0; i < terms.count; i++) {
        const struct expr *term = terms.items[i];
        if (expr_is_call(term, "is_not_null") &&
            expr_list_find(keys, 0, term->args[0]) != NO_COLUMN)
            output.filter =
                conjoin(context, output.filter, expr_over_parts(context->arena, term, keys));
        else
            input->filter = conjoin(context, input->filter, term);
    }
    return output;
}

/* The one value that the grouping counts distinctly, if all else it does can be split. */
static const struct expr *distinct_value(const struct grouping *grouping)
{
    const struct expr *value = NULL;
    for (size_t i = 0; i < grouping->aggregate_count; i++) {
        enum aggregate_kind kind = grouping->aggregates[i].kind;
        if (kind == AGGREGATE_COUNT_DISTINCT && !value)
            value = grouping->arguments[i];
        else if (!combiner_of(kind, &kind))
            return NULL;
    }
    return value;
}

static void drop_needless_distinct(struct arena *arena, struct node *group)
{
    struct grouping grouping = grouping_of(arena, group);
    for (size_t i = 0; i < grouping.aggregate_count; i++) {
        if (grouping.aggregates[i].kind != AGGREGATE_COUNT_DISTINCT)
            continue;
        struct expr_list keys = first_of(arena, grouping.keys, grouping.key_count);
        expr_list_append(arena, &keys, grouping.arguments[i]);
        if (is_unique_on(arena, group->inputs[0], keys))
            group->group.aggregates[i].kind = AGGREGATE_COUNT;
    }
}

/* Groups by the counted value as well, first. The values then spread over all shards, in plain
 * hash tables. */
static struct relation split_distinct(const struct expr_context *context, struct node *group)
{
    struct arena *arena = context->arena;
    drop_needless_distinct(arena, group);
    struct grouping whole = grouping_of(arena, group);
    const struct expr *value = distinct_value(&whole);
    if (!value)
        return hoist_null_checks(context, group);

    struct expr_list keys = first_of(arena, whole.keys, whole.key_count);
    size_t value_key = expr_list_intern(arena, &keys, 0, value);
    struct grouping partial = {.keys = keys.items, .key_count = keys.count};
    struct expr_list partial_keys = key_columns(arena, &partial);
    struct grouping final = {.keys = partial_keys.items, .key_count = whole.key_count};
    struct expr_list output = key_columns(arena, &final);
    for (size_t i = 0; i < whole.aggregate_count; i++) {
        enum aggregate_kind kind = AGGREGATE_COUNT;
        const struct expr *argument = partial_keys.items[value_key];
        if (whole.aggregates[i].kind != AGGREGATE_COUNT_DISTINCT) {
            combiner_of(whole.aggregates[i].kind, &kind);
            argument = grouping_add(arena, &partial, whole.aggregates[i], whole.arguments[i]);
        }
        expr_list_append(arena, &output, grouping_add_kind(arena, &final, kind, argument));
    }
    struct relation values =
        hoist_null_checks(context, group_create(arena, group->inputs[0], &partial));
    struct relation rows = relation_group(context, values, &final);
    return relation_project(context, rows, output.items, output.count);
}

struct relation split_group(const struct expr_context *context, struct node *group)
{
    struct relation input = group->inputs[0];
    struct node *join = input.source;
    if (join->kind != NODE_JOIN)
        return split_distinct(context, group);

    /* The right side of a left join stays as it is: its missing rows would count for nothing. */
    size_t bounds[] = {join->key_count, join->inputs[0].column_count, join->column_count};
    for (size_t side = 0; side < (join->join.keep_unmatched ? 1 : 2); side++) {
        struct staging staging = {context,
                                  grouping_of(context->arena, group),
                                  join,
                                  side,
                                  .start = bounds[side],
                                  .end = bounds[side + 1]};
        if (plan_first_stage(&staging, input.filter))
            return second_stage(&staging, input.filter);
    }
    return split_distinct(context, group);
}
