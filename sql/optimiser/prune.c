#include "sql/grouping.h"
#include "sql/optimiser/passes.h"

/* An input of a node, while it is cut down to what the node's reader needs. */
struct side {
    struct relation input;
    size_t start, end; /* the node's output columns that come from here */
    bool computes;     /* its rows come out as they went in, so expressions can move here */
    bool keeps_times;  /* but not those of TIMESTAMPs, which sql/optimiser/instants.h must see whole
                        */
    const struct expr **origins; /* per output column, its expression over the input's source */

    struct expr_list columns; /* the new input, which begins with what the node itself reads */
    size_t reusable;          /* the first of those that also comes out */
    size_t fixed, shift;      /* column i comes out as i if it is below `fixed`, else i + shift */
};

struct pruning {
    const struct expr_context *context;
    struct side sides[2];
    size_t side_count;
    size_t last; /* where the node's own last column now comes out */
};

/* Input column `first` comes out as the node's column `start`. The first `kept` must stay. */
static struct side *add_side(struct pruning *pruning, const struct node *node, size_t input,
                             size_t kept, size_t first, size_t start, size_t end)
{
    struct arena *arena = pruning->context->arena;
    struct side *side = &pruning->sides[pruning->side_count++];
    *side = (struct side){node->inputs[input], start, end, .computes = true, .fixed = kept};
    side->origins = arena_array(arena, node->column_count, sizeof(struct expr *));
    for (size_t i = start; i < end; i++)
        side->origins[i] = side->input.columns[first + i - start];
    for (size_t i = 0; i < kept; i++)
        expr_list_append(arena, &side->columns, side->input.columns[i]);
    return side;
}

static struct side *home_of(struct pruning *pruning, const struct expr *expr)
{
    for (size_t i = 0; i < pruning->side_count; i++) {
        struct side *side = &pruning->sides[i];
        bool can_move = expr->kind == EXPR_COLUMN || (side->computes && !expr->can_fail);
        if (can_move && expr_reads_only(expr, side->start, side->end))
            return side;
    }
    return NULL;
}

/* Moves the terms of a filter that one input can decide to that input. Returns the rest. */
static const struct expr *push_filter(struct pruning *pruning, const struct expr *filter)
{
    const struct expr_context *context = pruning->context;
    struct expr_list terms = conjuncts_of(context->arena, filter);
    const struct expr *rest = NULL;
    for (size_t i = 0; i < terms.count; i++) {
        struct side *side = home_of(pruning, terms.items[i]);
        if (!side || !side->computes) {
            rest = conjoin(context, rest, terms.items[i]);
            continue;
        }
        const struct expr *term = expr_substitute(context->arena, terms.items[i], side->origins);
        side->input.filter = conjoin(context, side->input.filter, term);
    }
    return rest;
}

static bool computes_from_timestamp(const struct expr *expr)
{
    bool does = false;
    for (size_t i = 0; !does && i < expr->arg_count; i++)
        does = expr->args[i]->type.id == TYPE_TIMESTAMP || computes_from_timestamp(expr->args[i]);
    return does;
}

/* Makes each largest part that one input can compute a column of that input. */
static const struct expr *lift(struct pruning *pruning, const struct expr *expr)
{
    struct arena *arena = pruning->context->arena;
    if (!expr || expr->kind == EXPR_CONSTANT)
        return expr;
    struct side *side = home_of(pruning, expr);
    if (side && !(side->keeps_times && computes_from_timestamp(expr))) {
        size_t index = expr_list_intern(arena, &side->columns, side->reusable,
                                        expr_substitute(arena, expr, side->origins));
        return expr_column(arena, index < side->fixed ? index : index + side->shift, expr->type);
    }
    if (expr->kind == EXPR_COLUMN)
        return expr_column(arena, pruning->last, expr->type);

    const struct expr **args = arena_array(arena, expr->arg_count, sizeof(struct expr *));
    for (size_t i = 0; i < expr->arg_count; i++)
        args[i] = lift(pruning, expr->args[i]);
    return expr_with_args(arena, expr, args);
}

static struct relation lift_all(struct pruning *pruning, struct relation reader)
{
    struct expr_list columns = {0};
    for (size_t i = 0; i < reader.column_count; i++)
        expr_list_append(pruning->context->arena, &columns, lift(pruning, reader.columns[i]));
    reader.filter = lift(pruning, reader.filter);
    return relation_with_columns(reader, columns);
}

/* Where columns come out depends on how many the first input has, so lifting takes two rounds. */
static struct relation rewire(struct pruning *pruning, struct relation reader)
{
    reader.filter = push_filter(pruning, reader.filter);
    lift_all(pruning, reader);
    pruning->last = pruning->sides[0].columns.count;
    pruning->sides[1].shift = pruning->last - pruning->sides[1].fixed;
    return lift_all(pruning, reader);
}

static struct relation pruned_input(const struct pruning *pruning, size_t index)
{
    const struct side *side = &pruning->sides[index];
    return prune(pruning->context, relation_with_columns(side->input, side->columns));
}

static struct relation prune_join(const struct expr_context *context, struct relation reader)
{
    const struct node *join = reader.source;
    size_t keys = join->key_count;
    size_t left_count = join->inputs[0].column_count;
    struct pruning pruning = {.context = context};
    struct side *left = add_side(&pruning, join, 0, keys, 0, 0, left_count);
    left->keeps_times = context->keeps_folds && joins_clock(join);
    struct side *right = add_side(&pruning, join, 1, keys, keys, left_count, join->column_count);
    if (join->join.keep_unmatched) {
        right->computes = false;
        right->reusable = keys;
    }
    reader = rewire(&pruning, reader);
    struct relation inputs[] = {pruned_input(&pruning, 0), pruned_input(&pruning, 1)};
    reader.source = node_create(context->arena, *join, inputs, 2);
    return prefer_lookup(context, reader);
}

static struct relation prune_gate(const struct expr_context *context, struct relation reader)
{
    const struct node *gate = reader.source;
    struct pruning pruning = {.context = context};
    add_side(&pruning, gate, 0, 1, 0, 0, gate->column_count);
    reader = rewire(&pruning, reader);
    struct relation inputs[] = {pruned_input(&pruning, 0), prune(context, gate->inputs[1])};
    reader.source = node_create(context->arena, *gate, inputs, 2);
    return reader;
}

/* Nothing is computed above it, so that every view can share one set of ids. */
static struct relation prune_dedupe(const struct expr_context *context, struct relation reader)
{
    const struct node *dedupe = reader.source;
    struct pruning pruning = {.context = context};
    add_side(&pruning, dedupe, 0, 2, 0, 0, dedupe->column_count)->computes = false;
    reader = rewire(&pruning, reader);
    struct relation input = pruned_input(&pruning, 0);
    reader.source = node_create(context->arena, *dedupe, &input, 1);
    return reader;
}

static struct relation prune_unnest(const struct expr_context *context, struct relation reader)
{
    const struct node *unnest = reader.source;
    size_t list = unnest->column_count - 1;
    struct pruning pruning = {.context = context};
    struct side *side = add_side(&pruning, unnest, 0, 0, 0, 0, list);
    reader = rewire(&pruning, reader);
    expr_list_append(context->arena, &side->columns, side->input.columns[list]);
    struct relation input = pruned_input(&pruning, 0);
    reader.source = node_create(context->arena, *unnest, &input, 1);
    return reader;
}

static bool *columns_read(struct arena *arena, const struct relation *reader)
{
    bool *read = arena_array(arena, reader->source->column_count, sizeof *read);
    relation_mark_columns(reader, read);
    return read;
}

static struct relation prune_rank(const struct expr_context *context, struct relation reader)
{
    /* A column breaks ties among those after it, so only the last ones can go. */
    const struct node *rank = reader.source;
    const bool *read = columns_read(context->arena, &reader);
    struct relation input = rank->inputs[0];
    while (input.column_count > rank->key_count + rank->rank.order_count &&
           !read[input.column_count - 1])
        input.column_count--;
    input = prune(context, input);

    struct relation output =
        relation_of(context->arena, node_create(context->arena, *rank, &input, 1));
    const struct expr **moved =
        arena_array(context->arena, rank->column_count, sizeof(struct expr *));
    for (size_t i = 0; i < input.column_count; i++)
        moved[i] = output.columns[i];
    moved[rank->column_count - 1] = output.columns[input.column_count];
    output.columns = moved;
    return relation_compose(context, reader, output);
}

static struct relation prune_union(const struct expr_context *context, struct relation reader)
{
    const struct node *node = reader.source;
    if (node->input_count == 0)
        return reader;
    struct relation *inputs = arena_array(context->arena, node->input_count, sizeof *inputs);
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = prune(context, relation_compose(context, reader, node->inputs[i]));
    return relation_of(context->arena,
                       node_create(context->arena, *node, inputs, node->input_count));
}

static struct relation prune_group(const struct expr_context *context, struct relation reader)
{
    struct arena *arena = context->arena;
    const struct node *group = reader.source;
    struct pruning pruning = {.context = context};
    struct side *side = add_side(&pruning, group, 0, 0, 0, 0, group->key_count);
    if (group->key_count > 0)
        reader.filter = push_filter(&pruning, reader.filter);

    const bool *read = columns_read(arena, &reader);
    struct grouping old = grouping_of(arena, group);
    struct expr_list keys = {0};
    const struct expr **moved = arena_array(arena, group->column_count, sizeof(struct expr *));
    for (size_t i = 0; i < old.key_count; i++)
        moved[i] =
            expr_column(arena, expr_list_intern(arena, &keys, 0, old.keys[i]), group->types[i]);
    struct grouping kept = {.keys = keys.items, .key_count = keys.count};
    for (size_t i = 0; i < old.aggregate_count; i++) {
        if (read[old.key_count + i])
            moved[old.key_count + i] =
                grouping_add(arena, &kept, old.aggregates[i], old.arguments[i]);
    }

    struct node *pruned = group_create(arena, side->input, &kept);
    pruned->inputs[0] = prune(context, pruned->inputs[0]);
    reader = relation_compose(context, reader, (struct relation){.columns = moved});
    return relation_compose(context, reader, split_group(context, pruned));
}

struct relation prune(const struct expr_context *context, struct relation relation)
{
    switch (relation.source->kind) {
    case NODE_UNION:
        return prune_union(context, relation);
    case NODE_UNNEST:
        return prune_unnest(context, relation);
    case NODE_GROUP:
        return prune_group(context, relation);
    case NODE_JOIN:
        return prune_join(context, relation);
    case NODE_RANK:
        return prune_rank(context, relation);
    case NODE_GATE:
        return prune_gate(context, relation);
    case NODE_DEDUPE:
        return prune_dedupe(context, relation);
    default:
        relation.source = node_create(context->arena, *relation.source, NULL, 0);
        return relation;
    }
}
