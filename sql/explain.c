#include "sql/explain.h"

#include <inttypes.h>

static void write_names(struct buffer *out, const struct node *node, size_t start, size_t end)
{
    for (size_t i = start; i < end; i++)
        buffer_printf(out, "%s%s", i > start ? ", " : "", node->names[i]);
}

static void write_scan(struct buffer *out, const struct schema *schema, const struct node *node)
{
    if (node->table == WALL_CLOCK) {
        buffer_append_string(out, "read the clock");
        return;
    }
    const struct table_schema *table = &schema->tables[node->table];
    buffer_printf(out, "read %s", table->name);
    const char *separator = ": ";
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].needed) {
            buffer_printf(out, "%s%s", separator, table->columns[i].name);
            separator = ", ";
        }
    }
}

static void write_group(struct buffer *out, const struct node *node)
{
    buffer_append_string(out, node->key_count ? "group by " : "total");
    write_names(out, node, 0, node->key_count);
    buffer_append_string(out, node->group.aggregate_count ? ": " : "");
    write_names(out, node, node->key_count, node->column_count);
    buffer_append_string(out, node->group.is_weighted ? ", from a finer group's counts" : "");
}

static void write_rank(struct buffer *out, const struct node *node)
{
    static const char *const KINDS[] = {"row_number", "rank", "dense_rank"};
    if (node->rank.limit != NO_LIMIT)
        buffer_printf(out, "top %" PRId64 " by ", node->rank.limit);
    buffer_append_string(out, KINDS[node->rank.kind]);
    buffer_append_string(out, node->key_count ? " per " : "");
    write_names(out, node, 0, node->key_count);
    for (size_t i = 0; i < node->rank.order_count; i++)
        buffer_printf(out, "%s%s%s", i ? ", " : " in order of ", node->names[node->key_count + i],
                      node->rank.directions[i].descending ? " DESC" : "");
    buffer_append_string(out, node->rank.in_place ? ", before any exchange" : "");
}

static void write_heading(struct buffer *out, const struct schema *schema, const struct node *node)
{
    static const char *const COMPARISONS[] = {">", ">=", "<", "<="};
    switch (node->kind) {
    case NODE_SCAN:
        write_scan(out, schema, node);
        break;
    case NODE_UNION:
        buffer_append_string(out, node->input_count ? "union all" : "no rows");
        break;
    case NODE_UNNEST:
        buffer_append_string(out, node->names[node->column_count - 1]);
        break;
    case NODE_GROUP:
        write_group(out, node);
        break;
    case NODE_JOIN:
        buffer_append_string(out, node->join.keep_unmatched ? "left join" : "join");
        buffer_append_string(out, node->key_count ? " on " : " of every pair");
        write_names(out, node, 0, node->key_count);
        break;
    case NODE_RANK:
        write_rank(out, node);
        break;
    case NODE_GATE:
        buffer_printf(out, "window: %s %s a moving bound", node->names[0],
                      COMPARISONS[node->gate.kind]);
        break;
    case NODE_DEDUPE:
        buffer_printf(out, "first row of each %s", node->names[0]);
        break;
    case NODE_VIEW:
        buffer_printf(out, "view %s", schema->views[node->view].name);
        break;
    }
}

static void write_input(struct buffer *out, const struct relation *input)
{
    buffer_printf(out, "      from %zu", input->source->id + 1);
    if (input->filter) {
        buffer_append_string(out, " where ");
        expr_write(out, input->filter, input->source->names);
    }
    buffer_append_byte(out, '\n');
}

/* The flags of node n and view v are at n * view_count + v. */
static bool *find_readers(const struct plan *plan)
{
    size_t view_count = plan->schema->view_count;
    bool *readers = memory_zeroed(plan->node_count, view_count);
    for (size_t id = plan->node_count; id-- > 0;) {
        const struct node *node = plan->nodes[id];
        if (node->kind == NODE_VIEW)
            readers[id * view_count + node->view] = true;
        for (size_t i = 0; i < node->input_count; i++) {
            for (size_t view = 0; view < view_count; view++)
                readers[node->inputs[i].source->id * view_count + view] |=
                    readers[id * view_count + view];
        }
    }
    return readers;
}

static void write_readers(struct buffer *out, const struct schema *schema, const bool *readers)
{
    size_t start = out->length;
    size_t count = 0;
    for (size_t view = 0; view < schema->view_count; view++) {
        if (readers[view])
            buffer_printf(out, "%s%s", count++ ? ", " : "      shared by ",
                          schema->views[view].name);
    }
    buffer_append_byte(out, '\n');
    if (count < 2)
        out->length = start;
}

void plan_explain(struct buffer *out, const struct plan *plan)
{
    bool *readers = find_readers(plan);
    for (size_t id = 0; id < plan->node_count; id++) {
        const struct node *node = plan->nodes[id];
        buffer_printf(out, "%3zu ", id + 1);
        write_heading(out, plan->schema, node);
        buffer_append_byte(out, '\n');
        for (size_t i = 0; i < node->input_count; i++)
            write_input(out, &node->inputs[i]);
        if (node->input_count > 0)
            write_readers(out, plan->schema, readers + id * plan->schema->view_count);
    }
    memory_free(readers);
}
