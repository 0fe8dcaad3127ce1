/* Finds the joins that need not store both sides. */
#include "sql/optimiser/passes.h"

/* The first and last turns of the input in which a node may give rows: see core/schema.h. */
struct span {
    size_t first, last;
};

static struct span span_of(const struct node *node)
{
    if (node->kind == NODE_SCAN) {
        size_t turn = node->declared ? node->declared->turn : 0;
        return (struct span){turn, turn ? turn : SIZE_MAX};
    }
    /* A group with no keys has a row before any input. */
    bool starts_at_once = node->kind == NODE_GROUP && node->key_count == 0;
    struct span span = {starts_at_once ? 0 : SIZE_MAX, 1};
    for (size_t i = 0; i < node->input_count; i++) {
        struct span input = span_of(node->inputs[i].source);
        if (input.first < span.first && !(node->join.is_lookup && i == 1))
            span.first = input.first;
        if (input.last > span.last)
            span.last = input.last;
    }
    return span;
}

/* The same rows from the inner join with its sides exchanged. */
static struct relation swap_sides(const struct expr_context *context, struct relation reader)
{
    const struct node *join = reader.source;
    struct relation inputs[] = {join->inputs[1], join->inputs[0]};
    struct relation swapped =
        relation_of(context->arena, node_create(context->arena, *join, inputs, 2));
    struct expr_list columns = {0};
    for (size_t i = 0; i < join->column_count; i++) {
        size_t index = i;
        if (i >= inputs[1].column_count)
            index = i - inputs[1].column_count + join->key_count;
        else if (i >= join->key_count)
            index = i - join->key_count + inputs[0].column_count;
        expr_list_append(context->arena, &columns, swapped.columns[index]);
    }
    return relation_compose(context, reader, relation_with_columns(swapped, columns));
}

struct relation prefer_lookup(const struct expr_context *context, struct relation reader)
{
    struct span left = span_of(reader.source->inputs[0].source);
    struct span right = span_of(reader.source->inputs[1].source);
    bool swaps = !reader.source->join.keep_unmatched && left.last < right.first;
    if (swaps)
        reader = swap_sides(context, reader);
    reader.source->join.is_lookup = swaps || right.last < left.first;
    return reader;
}
