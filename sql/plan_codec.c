/*     plan:      expressions | node count | nodes | the number of each view's node
 *     node:      kind | state key | a scan's table and columns, or else inputs and shape
 *     relation:  the number of its source | filter | columns
 *
 * A node comes after its sources, and the types of its output follow from theirs. */
#include "sql/plan_codec.h"

#include "aggregators/expressions/expr_codec.h"
#include "aggregators/functions/folded.h"
#include "core/wire.h"
#include "sql/algebra.h"

/* Encoding */

struct encoder {
    struct expr_encoder exprs;
    struct dictionary numbers; /* of the nodes, by address */
    struct buffer nodes;
};

static uint64_t *number_of(struct encoder *encoder, const struct node *node)
{
    return dictionary_find(&encoder->numbers, (struct text){(char *)&node, sizeof(struct node *)});
}

static void put_scan(struct buffer *out, const struct node *scan)
{
    wire_put_text(out, text_of(scan->declared ? scan->declared->name : ""));
    wire_put_word(out, scan->is_folded);
    wire_put_word(out, scan->column_count);
    for (size_t i = 0; i < scan->column_count; i++) {
        wire_put_text(out, text_of(scan->names[i]));
        type_encode(out, scan->types[i]);
    }
}

static void put_inputs(struct encoder *encoder, const struct node *node)
{
    struct buffer *out = &encoder->nodes;
    wire_put_word(out, node->input_count);
    for (size_t n = 0; n < node->input_count; n++) {
        const struct relation *input = &node->inputs[n];
        wire_put_word(out, *number_of(encoder, input->source));
        wire_put_word(out, expr_encode(&encoder->exprs, input->filter));
        wire_put_word(out, input->column_count);
        for (size_t i = 0; i < input->column_count; i++)
            wire_put_word(out, expr_encode(&encoder->exprs, input->columns[i]));
    }
}

static void put_group(struct buffer *out, const struct node *node)
{
    wire_put_word(out, node->group.is_weighted);
    wire_put_word(out, node->group.aggregate_count);
    for (size_t i = 0; i < node->group.aggregate_count; i++) {
        const struct aggregate *aggregate = &node->group.aggregates[i];
        const struct accumulator *accumulator =
            aggregate_accumulator(aggregate, node->inputs[0].source->retracting);
        wire_put_word(out, aggregate->kind);
        wire_put_text(out, text_of(accumulator ? accumulator_layout(accumulator) : ""));
        type_encode(out, aggregate->argument_type);
        type_encode(out, aggregate->type);
        wire_put_real(out, aggregate->fraction);
        wire_put_word(out, aggregate->zone != NULL);
    }
}

static void put_rank(struct buffer *out, const struct node *node)
{
    wire_put_word(out, node->rank.kind);
    wire_put_word(out, (uint64_t)node->rank.limit);
    wire_put_word(out, node->rank.in_place);
    wire_put_word(out, node->rank.order_count);
    for (size_t i = 0; i < node->rank.order_count; i++) {
        wire_put_word(out, node->rank.directions[i].descending);
        wire_put_word(out, node->rank.directions[i].nulls_first);
    }
}

static void put_shape(struct buffer *out, const struct node *node)
{
    wire_put_word(out, node->key_count);
    wire_put_word(out, node->shard_keys.count);
    for (size_t i = 0; i < node->shard_keys.count; i++)
        wire_put_word(out, node->shard_keys.indexes[i]);
    switch (node->kind) {
    case NODE_GROUP:
        put_group(out, node);
        break;
    case NODE_JOIN:
        wire_put_word(out, node->join.keep_unmatched);
        break;
    case NODE_RANK:
        put_rank(out, node);
        break;
    case NODE_GATE:
        wire_put_word(out, node->gate.kind);
        wire_put_word(out, node->gate.zone != NULL);
        wire_put_word(out, (uint64_t)node->gate.shift_micros);
        break;
    case NODE_DEDUPE:
        wire_put_word(out, (uint64_t)node->dedupe.horizon_micros);
        break;
    default:
        break;
    }
}

static void put_node(struct encoder *encoder, const struct node *node)
{
    if (number_of(encoder, node))
        return;
    for (size_t i = 0; i < node->input_count; i++)
        put_node(encoder, node->inputs[i].source);
    uint64_t *number =
        dictionary_add(&encoder->numbers, (struct text){(char *)&node, sizeof(struct node *)});
    *number = encoder->numbers.count - 1;

    wire_put_word(&encoder->nodes, node->kind);
    wire_put_word(&encoder->nodes, node->state_key);
    if (node->kind == NODE_SCAN) {
        put_scan(&encoder->nodes, node);
    } else {
        put_inputs(encoder, node);
        put_shape(&encoder->nodes, node);
    }
}

void plan_encode(struct buffer *out, struct node *const *views, size_t count)
{
    struct encoder encoder = {expr_encoder_create(),
                              .numbers = dictionary_create(sizeof(uint64_t))};
    for (size_t i = 0; i < count; i++)
        put_node(&encoder, views[i]);
    wire_put_text(out, buffer_text(&encoder.exprs.table));
    wire_put_word(out, encoder.numbers.count);
    buffer_append_text(out, buffer_text(&encoder.nodes));
    for (size_t i = 0; i < count; i++)
        wire_put_word(out, *number_of(&encoder, views[i]));
    expr_encoder_free(&encoder.exprs);
    dictionary_free(&encoder.numbers);
    buffer_free(&encoder.nodes);
}

/* Decoding */

struct decoder {
    struct expr_context context;
    const struct schema *schema;
    struct text in;
    struct expr_table exprs;
    struct relation *outputs; /* of the nodes so far, with the columns that they were stored with */
    size_t node_count;
    struct error *error;
};

static const struct expr *find_column(struct arena *arena, const struct node *scan,
                                      struct text name, struct type type)
{
    for (size_t i = 0; i < scan->column_count; i++) {
        bool is_named =
            !scan->declared || text_equal(text_of(table_batch_name(scan->declared, i)), name);
        if (is_named && type_equal(scan->types[i], type))
            return expr_column(arena, i, type);
    }
    return expr_null(arena, type); /* only what is left of a dropped view can still read it */
}

/* A table that is gone is one with no rows. */
static struct node *find_scan(const struct decoder *decoder, struct text name)
{
    struct arena *arena = decoder->context.arena;
    const struct schema *schema = decoder->schema;
    size_t table = name.length ? schema_find_table(schema, arena_string(arena, name)) : WALL_CLOCK;
    return table == schema->table_count
               ? node_create(arena, (struct node){.kind = NODE_UNION}, NULL, 0)
               : scan_of(arena, schema, table).source;
}

static bool get_scan(struct decoder *decoder, struct relation *output)
{
    struct arena *arena = decoder->context.arena;
    struct text name;
    bool was_folded;
    if (!wire_get_text(&decoder->in, &name) || !wire_get_flag(&decoder->in, &was_folded) ||
        !wire_get_count(&decoder->in, &output->column_count))
        return false;
    output->source = find_scan(decoder, name);
    output->source->is_folded = was_folded || timezone_shifts(decoder->context.timezone);
    output->columns = arena_array(arena, output->column_count, sizeof(const struct expr *));
    for (size_t i = 0; i < output->column_count; i++) {
        struct type type;
        if (!wire_get_text(&decoder->in, &name) ||
            !type_decode(&decoder->context, &decoder->in, &type))
            return false;
        output->columns[i] = find_column(arena, output->source, name, type);
        /* The zone has begun to shift since the plan was made. */
        if (type.id == TYPE_TIMESTAMP && output->source->is_folded && !was_folded)
            output->columns[i] = expr_unfold(&decoder->context, output->columns[i]);
    }
    return true;
}

static bool can_read(const struct expr *expr, const struct relation *source)
{
    if (expr->kind == EXPR_COLUMN)
        return expr->column < source->column_count &&
               type_equal(expr->type, source->columns[expr->column]->type);
    bool can = true;
    for (size_t i = 0; can && i < expr->arg_count; i++)
        can = can_read(expr->args[i], source);
    return can;
}

static bool get_expr(struct decoder *decoder, const struct relation *source,
                     const struct expr **expr)
{
    return expr_table_take(&decoder->exprs, &decoder->in, expr) &&
           (!*expr || can_read(*expr, source));
}

static bool get_relation(struct decoder *decoder, struct relation *out)
{
    size_t number;
    if (!wire_get_below(&decoder->in, decoder->node_count, &number))
        return false;
    const struct relation *source = &decoder->outputs[number];
    struct relation stored = {0};
    if (!get_expr(decoder, source, &stored.filter) ||
        !wire_get_count(&decoder->in, &stored.column_count))
        return false;
    stored.columns =
        arena_array(decoder->context.arena, stored.column_count, sizeof(const struct expr *));
    for (size_t i = 0; i < stored.column_count; i++) {
        if (!get_expr(decoder, source, &stored.columns[i]) || !stored.columns[i])
            return false;
    }
    *out = relation_compose(&decoder->context, stored, *source);
    return !stored.filter || type_storage(stored.filter->type) == STORAGE_INTEGER;
}

static bool get_inputs(struct decoder *decoder, struct node *node)
{
    if (!wire_get_count(&decoder->in, &node->input_count))
        return false;
    node->inputs = arena_array(decoder->context.arena, node->input_count, sizeof *node->inputs);
    for (size_t i = 0; i < node->input_count; i++) {
        if (!get_relation(decoder, &node->inputs[i]))
            return false;
    }
    bool has_two = node->kind == NODE_JOIN || node->kind == NODE_GATE;
    return node->kind == NODE_UNION || node->input_count == (has_two ? 2 : 1);
}

static bool get_zone(struct decoder *decoder, const struct timezone **zone)
{
    bool has_zone = false;
    bool intact = wire_get_flag(&decoder->in, &has_zone);
    *zone = has_zone ? decoder->context.timezone : NULL;
    return intact;
}

static bool get_aggregate(struct decoder *decoder, struct aggregate *aggregate)
{
    size_t kind;
    struct text layout;
    if (!wire_get_below(&decoder->in, AGGREGATE_KIND_COUNT, &kind) ||
        !wire_get_text(&decoder->in, &layout) ||
        !type_decode(&decoder->context, &decoder->in, &aggregate->argument_type) ||
        !type_decode(&decoder->context, &decoder->in, &aggregate->type) ||
        !wire_get_real(&decoder->in, &aggregate->fraction) || !get_zone(decoder, &aggregate->zone))
        return false;
    aggregate->kind = (enum aggregate_kind)kind;
    aggregate->accumulator = accumulator_with_layout(layout);
    return kind == AGGREGATE_ROWS || aggregate->accumulator ||
           error_set(decoder->error, "it keeps an aggregate as %.*s, which this release lacks",
                     (int)layout.length, layout.bytes);
}

static bool get_group(struct decoder *decoder, struct node *node)
{
    if (!wire_get_flag(&decoder->in, &node->group.is_weighted) ||
        !wire_get_count(&decoder->in, &node->group.aggregate_count))
        return false;
    node->group.aggregates =
        arena_array(decoder->context.arena, node->group.aggregate_count, sizeof(struct aggregate));
    size_t columns = node->key_count + node->group.is_weighted;
    for (size_t i = 0; i < node->group.aggregate_count; i++) {
        if (!get_aggregate(decoder, &node->group.aggregates[i]))
            return false;
        columns += node->group.aggregates[i].kind != AGGREGATE_ROWS;
    }
    return columns <= node->inputs[0].column_count;
}

static bool get_rank(struct decoder *decoder, struct node *node)
{
    struct text *in = &decoder->in;
    size_t kind, orderable = node->inputs[0].column_count - node->key_count;
    if (!wire_get_below(in, RANK_DENSE_RANK + 1, &kind) ||
        !wire_get_signed(in, &node->rank.limit) || !wire_get_flag(in, &node->rank.in_place) ||
        !wire_get_below(in, orderable + 1, &node->rank.order_count))
        return false;
    node->rank.kind = (enum rank_kind)kind;
    node->rank.directions =
        arena_array(decoder->context.arena, node->rank.order_count, sizeof(struct direction));
    for (size_t i = 0; i < node->rank.order_count; i++) {
        if (!wire_get_flag(in, &node->rank.directions[i].descending) ||
            !wire_get_flag(in, &node->rank.directions[i].nulls_first))
            return false;
    }
    return true;
}

static bool get_gate(struct decoder *decoder, struct node *node)
{
    size_t kind;
    if (!wire_get_below(&decoder->in, GATE_AT_MOST + 1, &kind) ||
        !get_zone(decoder, &node->gate.zone) ||
        !wire_get_signed(&decoder->in, &node->gate.shift_micros))
        return false;
    node->gate.kind = (enum gate_kind)kind;
    const struct relation *rows = &node->inputs[0], *bounds = &node->inputs[1];
    bool fits = rows->column_count > 0 && bounds->column_count > 0 && bounds->column_count <= 2;
    for (size_t i = 0; fits && i < bounds->column_count; i++)
        fits = type_storage(bounds->columns[i]->type) == type_storage(rows->columns[0]->type);
    return fits && type_storage(rows->columns[0]->type) != STORAGE_TEXT;
}

static bool get_keys(struct decoder *decoder, struct node *node)
{
    size_t width = node->input_count > 0 ? node->inputs[0].column_count : 0;
    struct column_list *keys = &node->shard_keys;
    if (!wire_get_below(&decoder->in, width + 1, &node->key_count) ||
        !wire_get_count(&decoder->in, &keys->count))
        return false;
    keys->indexes = arena_array(decoder->context.arena, keys->count, sizeof *keys->indexes);
    for (size_t i = 0; i < keys->count; i++) {
        if (!wire_get_below(&decoder->in, width, &keys->indexes[i]))
            return false;
    }
    return true;
}

static bool get_shape(struct decoder *decoder, struct node *node)
{
    if (!get_keys(decoder, node))
        return false;
    const struct relation *input = node->inputs;
    switch (node->kind) {
    case NODE_UNNEST:
        return input->column_count > 0 &&
               input->columns[input->column_count - 1]->type.id == TYPE_LIST;
    case NODE_GROUP:
        return get_group(decoder, node);
    case NODE_JOIN:
        return wire_get_flag(&decoder->in, &node->join.keep_unmatched) &&
               node->key_count <= input[1].column_count;
    case NODE_RANK:
        return get_rank(decoder, node);
    case NODE_GATE:
        return get_gate(decoder, node);
    case NODE_DEDUPE:
        return wire_get_signed(&decoder->in, &node->dedupe.horizon_micros) &&
               input->column_count >= 2;
    default:
        return true;
    }
}

static bool get_node(struct decoder *decoder, struct relation *output)
{
    struct arena *arena = decoder->context.arena;
    struct node node = {0};
    size_t kind;
    if (!wire_get_below(&decoder->in, NODE_KIND_COUNT, &kind) ||
        !wire_get_word(&decoder->in, &node.state_key))
        return false;
    node.kind = (enum node_kind)kind;
    if (node.kind == NODE_SCAN)
        return get_scan(decoder, output);
    if (!get_inputs(decoder, &node) || !get_shape(decoder, &node))
        return false;
    *output = relation_of(arena, node_create(arena, node, node.inputs, node.input_count));
    return true;
}

static bool get_nodes(struct decoder *decoder)
{
    size_t count;
    if (!wire_get_count(&decoder->in, &count))
        return false;
    decoder->outputs = arena_array(decoder->context.arena, count, sizeof *decoder->outputs);
    for (; decoder->node_count < count; decoder->node_count++) {
        if (!get_node(decoder, &decoder->outputs[decoder->node_count]))
            return false;
    }
    return true;
}

bool plan_decode(struct arena *arena, const struct schema *schema, struct text in,
                 struct node **views, size_t count, struct error *error)
{
    struct decoder decoder = {{arena, .timezone = schema->timezone}, schema, in, .error = error};
    struct text exprs;
    if (!wire_get_text(&decoder.in, &exprs))
        return error_set(error, "it is cut short");
    if (!expr_table_decode(&decoder.context, exprs, &decoder.exprs, error))
        return false;

    error_set(error, "an operator is malformed"); /* unless a decoder knows better */
    bool intact = get_nodes(&decoder);
    for (size_t i = 0, number; intact && i < count; i++) {
        intact = wire_get_below(&decoder.in, decoder.node_count, &number) &&
                 (views[i] = decoder.outputs[number].source)->kind == NODE_VIEW;
    }
    return intact;
}

bool plan_transplant(struct arena *arena, const struct schema *schema, struct node **views,
                     size_t count, struct error *error)
{
    struct buffer bytes = {0};
    plan_encode(&bytes, views, count);
    bool ok = plan_decode(arena, schema, buffer_text(&bytes), views, count, error);
    buffer_free(&bytes);
    return ok;
}
