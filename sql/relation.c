#include "sql/relation.h"

#include "sql/algebra.h"

static struct relation without_repeats(const struct expr_context *context,
                                       const struct table_schema *table, struct relation records);

static const struct expr *as_timestamp(const struct expr_context *context, const struct expr *time)
{
    struct error never;
    return expr_cast(context, time, type_of(TYPE_TIMESTAMP), true, &never);
}

/* A keyed table is a GROUP BY on its key, in which each column takes its latest value. */
struct upsert {
    struct arena *arena;
    struct grouping grouping;
    const struct expr *version;       /* or NULL */
    const struct expr *const *stamps; /* the keyed columns */
};

static const struct expr *latest(struct upsert *upsert, const struct expr *value)
{
    enum { FIELDS_MAX = KEYED_OFFSET + 3 };
    const struct expr *fields[FIELDS_MAX];
    struct direction directions[FIELDS_MAX] = {{.nulls_first = true}};
    size_t count = 0;
    if (upsert->version)
        fields[count++] = upsert->version;
    for (size_t i = 0; i <= KEYED_OFFSET; i++)
        fields[count++] = upsert->stamps[i];
    fields[count++] = value;

    const struct expr *pack = expr_pack(upsert->arena, fields, directions, count);
    const struct expr *best =
        grouping_add_kind(upsert->arena, &upsert->grouping, AGGREGATE_MAX, pack);
    return expr_unpack(upsert->arena, best, pack, count - 1);
}

static const struct expr *is_live(const struct expr_context *context, struct upsert *upsert)
{
    const struct expr *deleted = upsert->stamps[KEYED_DELETED];
    if (!upsert->version)
        return known_call(context, "not", latest(upsert, deleted), NULL);

    /* A tombstone has no version. It deletes the winning row if it was sent after it. */
    const struct expr *sent = expr_pack(upsert->arena, upsert->stamps, NULL, KEYED_OFFSET + 1);
    const struct expr *last_deletion = grouping_add_kind(
        upsert->arena, &upsert->grouping, AGGREGATE_MAX, only_when(context, deleted, sent));
    return known_call(context, "or", known_call(context, "is_null", last_deletion, NULL),
                      known_call(context, ">", latest(upsert, sent), last_deletion));
}

struct relation relation_table(const struct expr_context *context, const struct schema *schema,
                               size_t index)
{
    const struct table_schema *table = &schema->tables[index];
    struct relation records = scan_of(context->arena, schema, index);
    if (table->dedupe_column != NO_COLUMN)
        return without_repeats(context, table, records);
    if (table->primary_key.count == 0)
        return records;

    struct expr_list keys = {0};
    for (size_t i = 0; i < table->primary_key.count; i++)
        expr_list_append(context->arena, &keys, records.columns[table->primary_key.indexes[i]]);
    struct upsert upsert = {
        .arena = context->arena,
        .grouping = {.keys = keys.items, .key_count = keys.count},
        .version =
            table->version_column == NO_COLUMN ? NULL : records.columns[table->version_column],
        .stamps = records.columns + table->column_count,
    };
    struct expr_list columns = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        const struct expr *key = expr_over_parts(context->arena, records.columns[i], keys);
        expr_list_append(context->arena, &columns, key ? key : latest(&upsert, records.columns[i]));
    }
    const struct expr *live = is_live(context, &upsert);
    struct node *group = group_create(context->arena, records, &upsert.grouping);
    return (struct relation){group, live, columns.items, columns.count};
}

struct relation relation_unit(const struct expr_context *context)
{
    return relation_group(context, relation_union(context, NULL, 0), &(struct grouping){0});
}

struct relation relation_clock(const struct expr_context *context, const struct schema *schema,
                               size_t table)
{
    struct arena *arena = context->arena;
    struct relation times = scan_of(arena, schema, table);
    size_t column = table == WALL_CLOCK ? 0 : schema->tables[table].time_column;

    struct grouping grouping = {0};
    const struct expr *newest =
        grouping_add_kind(arena, &grouping, AGGREGATE_MAX, times.columns[column]);
    grouping.aggregates[0].is_clock = true;
    if (newest->type.id == TYPE_DATE)
        newest = as_timestamp(context, newest);
    return relation_project(context, relation_group(context, times, &grouping), &newest, 1);
}

const struct expr *relation_column(const struct expr_context *context, struct relation relation,
                                   size_t column)
{
    return expr_column(context->arena, column, relation.columns[column]->type);
}

/* The highest value of the column that the condition lets through, or NO_LIMIT. */
static int64_t upper_bound(const struct expr *condition, size_t column)
{
    if (condition->kind != EXPR_CALL || condition->arg_count != 2)
        return NO_LIMIT;
    bool flipped = condition->args[0]->kind == EXPR_CONSTANT;
    const struct expr *number = condition->args[flipped];
    const struct expr *bound = condition->args[!flipped];
    if (number->kind != EXPR_COLUMN || number->column != column || bound->kind != EXPR_CONSTANT ||
        bound->constant.is_null || bound->type.id != TYPE_BIGINT)
        return NO_LIMIT;

    int64_t value = bound->constant.integer;
    if (expr_is_call(condition, "=") || expr_is_call(condition, flipped ? ">=" : "<="))
        return value > 1 ? value : 1;
    if (expr_is_call(condition, flipped ? ">" : "<"))
        return value > 1 ? value - 1 : 1;
    return NO_LIMIT;
}

struct relation relation_filter(const struct expr_context *context, struct relation input,
                                const struct expr *condition)
{
    condition = relation_inline(context->arena, input, condition);
    input.filter = conjoin(context, input.filter, condition);
    if (input.source->kind != NODE_RANK)
        return input;

    input.source = arena_copy(context->arena, input.source, sizeof *input.source);
    struct expr_list terms = conjuncts_of(context->arena, condition);
    for (size_t i = 0; i < terms.count; i++) {
        int64_t bound = upper_bound(terms.items[i], input.source->column_count - 1);
        if (bound < input.source->rank.limit)
            input.source->rank.limit = bound;
    }
    return input;
}

struct relation relation_project(const struct expr_context *context, struct relation input,
                                 const struct expr *const *columns, size_t count)
{
    struct relation outer = {.columns = (const struct expr **)columns, .column_count = count};
    return relation_compose(context, outer, input);
}

struct relation relation_group(const struct expr_context *context, struct relation input,
                               const struct grouping *grouping)
{
    struct node *node = group_create(context->arena, (struct relation){0}, grouping);
    node->inputs[0] = relation_compose(context, node->inputs[0], input);
    return relation_of(context->arena, node);
}

/* A node's input while it is laid out, and where the columns of the old one will come out. */
struct wiring {
    struct arena *arena;
    struct relation input;
    struct expr_list columns;
    struct expr_list output;
};

static void add_columns(struct wiring *wiring, const struct expr *const *exprs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        expr_list_append(wiring->arena, &wiring->columns,
                         relation_inline(wiring->arena, wiring->input, exprs[i]));
}

/* Carries all the old columns along, each once. Column i of the input comes out as i + shift. */
static void carry(struct wiring *wiring, size_t start, size_t shift)
{
    for (size_t i = 0; i < wiring->input.column_count; i++) {
        const struct expr *column = wiring->input.columns[i];
        size_t index = expr_list_intern(wiring->arena, &wiring->columns, start, column);
        expr_list_append(wiring->arena, &wiring->output,
                         expr_column(wiring->arena, index + shift, column->type));
    }
}

static struct node *wired_node(const struct wiring *wiring, struct node shape,
                               const struct relation *second)
{
    struct relation inputs[2] = {relation_with_columns(wiring->input, wiring->columns)};
    if (second)
        inputs[1] = *second;
    return node_create(wiring->arena, shape, inputs, second ? 2 : 1);
}

/* The output so far, then the node's last column. */
static struct relation with_last_column(struct wiring *wiring, struct node *node)
{
    size_t last = node->column_count - 1;
    expr_list_append(wiring->arena, &wiring->output,
                     expr_column(wiring->arena, last, node->types[last]));
    return relation_with_columns((struct relation){.source = node}, wiring->output);
}

struct relation relation_join(const struct expr_context *context, struct relation left,
                              struct relation right, const struct join_key *keys, size_t key_count,
                              bool keep_unmatched)
{
    /* The join itself lets NULL match NULL, so such rows must not reach it. */
    for (size_t i = 0; i < key_count; i++) {
        if (keys[i].nulls_match)
            continue;
        right = relation_filter(context, right,
                                known_call(context, "is_not_null", keys[i].right, NULL));
    }
    struct wiring first = {.arena = context->arena, .input = left};
    struct wiring second = {.arena = context->arena, .input = right};
    for (size_t i = 0; i < key_count; i++) {
        add_columns(&first, &keys[i].left, 1);
        add_columns(&second, &keys[i].right, 1);
    }
    carry(&first, 0, 0);
    second.output = first.output;
    carry(&second, key_count, first.columns.count - key_count);

    struct node shape = {
        .kind = NODE_JOIN, .key_count = key_count, .join.keep_unmatched = keep_unmatched};
    right = relation_with_columns(right, second.columns);
    struct node *node = wired_node(&first, shape, &right);
    return relation_with_columns((struct relation){.source = node}, second.output);
}

struct relation relation_union(const struct expr_context *context, const struct relation *inputs,
                               size_t count)
{
    struct node shape = {.kind = NODE_UNION};
    return relation_of(context->arena, node_create(context->arena, shape, inputs, count));
}

struct relation relation_unnest(const struct expr_context *context, struct relation input,
                                const struct expr *list)
{
    struct wiring wiring = {.arena = context->arena, .input = input};
    carry(&wiring, 0, 0);
    add_columns(&wiring, &list, 1);
    return with_last_column(&wiring, wired_node(&wiring, (struct node){.kind = NODE_UNNEST}, NULL));
}

struct relation relation_rank(const struct expr_context *context, struct relation input,
                              const struct ranking *ranking)
{
    struct wiring wiring = {.arena = context->arena, .input = input};
    add_columns(&wiring, ranking->partition, ranking->partition_count);
    add_columns(&wiring, ranking->order, ranking->order_count);
    carry(&wiring, 0, 0);

    struct node shape = {.kind = NODE_RANK, .key_count = ranking->partition_count};
    shape.rank.kind = ranking->kind;
    shape.rank.order_count = ranking->order_count;
    shape.rank.directions = arena_copy(context->arena, ranking->directions,
                                       ranking->order_count * sizeof *ranking->directions);
    shape.rank.limit = NO_LIMIT;
    return with_last_column(&wiring, wired_node(&wiring, shape, NULL));
}

struct relation relation_gate(const struct expr_context *context, struct relation input,
                              const struct expr *value, enum gate_kind kind, struct relation bound)
{
    struct wiring wiring = {.arena = context->arena, .input = input};
    add_columns(&wiring, &value, 1);
    carry(&wiring, 0, 0);
    struct node *node =
        wired_node(&wiring, (struct node){.kind = NODE_GATE, .gate = {.kind = kind}}, &bound);
    return relation_with_columns((struct relation){.source = node}, wiring.output);
}

static struct relation without_repeats(const struct expr_context *context,
                                       const struct table_schema *table, struct relation records)
{
    const struct expr *first[] = {records.columns[table->dedupe_column],
                                  as_timestamp(context, records.columns[table->time_column])};
    struct wiring wiring = {.arena = context->arena, .input = records};
    add_columns(&wiring, first, COUNT_OF(first));
    carry(&wiring, 0, 0);
    struct node shape = {.kind = NODE_DEDUPE, .dedupe = {table->dedupe_horizon_micros}};
    return relation_with_columns((struct relation){.source = wired_node(&wiring, shape, NULL)},
                                 wiring.output);
}
