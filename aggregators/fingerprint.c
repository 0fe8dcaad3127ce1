#include "aggregators/fingerprint.h"

#include "aggregators/expressions/function.h"
#include "core/decay.h"
#include "core/hash.h"

/* Whose columns an expression reads. */
struct origin {
    const struct plan *plan;
    size_t table;  /* if `node` is 0 */
    uint64_t node; /* its fingerprint */
};

static uint64_t add_string(uint64_t hash, const char *string)
{
    return string ? hash_text(text_of(string), hash) : hash_combine(hash, 0);
}

static uint64_t add_numbers(uint64_t hash, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = hash_combine(hash, numbers[i]);
    return hash;
}

static uint64_t add_type(uint64_t hash, struct type type)
{
    hash = add_string(hash, type_name(type).text);
    if (type.id == TYPE_DECAYED)
        hash = hash_combine(hash, (uint64_t)real_to_ordered(type.decay->rate_per_day));
    return hash;
}

static uint64_t add_expr(uint64_t hash, const struct origin *origin, const struct expr *expr)
{
    if (!expr)
        return hash_combine(hash, 0);
    hash = add_type(hash_combine(hash, expr->kind + 1), expr->type);
    if (expr->kind == EXPR_CONSTANT)
        return hash_combine(hash, expr->hash);
    if (expr->kind == EXPR_COLUMN && origin->node)
        return hash_combine(hash ^ origin->node, expr->column);
    if (expr->kind == EXPR_COLUMN)
        return hash_combine(hash, column_fingerprint(origin->plan, origin->table, expr->column));

    hash = hash_text(expr->binding->detail, add_string(hash, expr->name));

    /* The last argument of $decay is a table's position, which an edit may change. Only showing
     * the value depends on it. */
    size_t count = expr->arg_count - expr_is_call(expr, "$decay");
    for (size_t i = 0; i < count; i++)
        hash = add_expr(hash, origin, expr->args[i]);
    return hash_combine(hash, count);
}

/* What decides which records count, and what is read from them. */
static uint64_t table_fingerprint(const struct plan *plan, size_t index)
{
    if (index == WALL_CLOCK)
        return add_string(0, timezone_name(plan->schema->timezone));
    const struct table_schema *table = &plan->schema->tables[index];
    const char *const strings[] = {
        table->name,         table->topic,      timezone_name(table->timezone),
        table->text.decimal, table->text.epoch, table->text.date_format,
        table->text.null,
    };
    uint64_t hash = table->format;
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        hash = add_string(hash, strings[i]);
    return table->text.leading_zeros ? hash_combine(hash, table->text.leading_zeros) : hash;
}

uint64_t column_fingerprint(const struct plan *plan, size_t index, size_t column)
{
    uint64_t hash = table_fingerprint(plan, index);
    if (index == WALL_CLOCK)
        return hash;
    const struct table_schema *table = &plan->schema->tables[index];
    if (column >= table->column_count)
        return hash_combine(hash, column - table->column_count);

    const struct column *declared = &table->columns[column];
    hash = add_type(add_string(hash, declared->name), declared->type);
    hash = hash_combine(hash, declared->masked);
    return add_expr(hash, &(struct origin){plan, index, 0}, plan->generated[index][column]);
}

uint64_t time_fingerprint(const struct plan *plan, size_t table)
{
    size_t column = plan->schema->tables[table].time_column;
    return column == NO_COLUMN ? 0 : column_fingerprint(plan, table, column);
}

static uint64_t add_relation(uint64_t hash, const struct plan *plan,
                             const struct relation *relation)
{
    struct node *source = relation->source;
    uint64_t rows = node_fingerprint(plan, source);
    struct origin origin = {plan, source->table, source->kind == NODE_SCAN ? 0 : rows};
    hash = add_expr(hash_combine(hash, rows), &origin, relation->filter);
    for (size_t i = 0; i < relation->column_count; i++)
        hash = add_expr(hash, &origin, relation->columns[i]);
    return hash_combine(hash, relation->column_count);
}

static uint64_t shape_fingerprint(const struct node *node)
{
    const uint64_t fields[] = {
        node->kind,
        node->key_count,
        node->join.keep_unmatched,
        node->rank.kind,
        (uint64_t)node->rank.limit,
        node->rank.in_place,
        node->gate.kind,
        (uint64_t)node->dedupe.horizon_micros,
    };
    uint64_t hash = add_numbers(0, fields, COUNT_OF(fields));
    for (size_t i = 0; i < node->shard_keys.count; i++)
        hash = hash_combine(hash, node->shard_keys.indexes[i]);
    for (size_t i = 0; i < node->group.aggregate_count; i++) {
        const struct aggregate *aggregate = &node->group.aggregates[i];
        hash = add_string(hash, aggregate_name(aggregate->kind));
        hash = hash_combine(hash, (uint64_t)real_to_ordered(aggregate->fraction));
    }
    for (size_t i = 0; i < node->rank.order_count; i++) {
        struct direction direction = node->rank.directions[i];
        hash = hash_combine(hash, 2U * direction.descending + direction.nulls_first);
    }
    return hash;
}

uint64_t node_fingerprint(const struct plan *plan, struct node *node)
{
    if (node->fingerprint)
        return node->fingerprint;
    uint64_t hash =
        node->kind == NODE_SCAN ? table_fingerprint(plan, node->table) : shape_fingerprint(node);
    for (size_t i = 0; i < node->input_count; i++)
        hash = add_relation(hash, plan, &node->inputs[i]);
    return node->fingerprint = hash | 1;
}
