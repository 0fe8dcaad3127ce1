#include "aggregators/winners.h"

#include "aggregators/operators/group.h"
#include "state/tables/key.h"

struct searcher {
    struct winner_search search;
    const struct table_schema *table;
    struct batch tombstones;
    struct arena arena;
};

static bool holds_table(const struct op *op, size_t table)
{
    return !op->node->is_new && node_is_keyed_table(op->node) &&
           op->node->inputs[0].source->table == table;
}

static struct batch blank_tombstones(struct arena *arena, const struct table_schema *table)
{
    size_t width = table_batch_width(table);
    struct type *types = arena_array(arena, width, sizeof *types);
    for (size_t i = 0; i < width; i++)
        types[i] = table_batch_type(table, i);
    return batch_create(arena, types, width);
}

static void hand_over(struct searcher *searcher)
{
    if (searcher->tombstones.row_count > 0)
        searcher->search.found(searcher->search.context, &searcher->tombstones);
    searcher->tombstones.row_count = 0;
}

static void add_tombstone(struct searcher *searcher, const struct batch *keys, size_t key_row,
                          struct stamp stamp)
{
    const struct table_schema *table = searcher->table;
    struct vector *columns = searcher->tombstones.columns;
    size_t row = batch_add_row(&searcher->tombstones);
    for (size_t i = 0; i < table->column_count; i++)
        vector_set_missing(&columns[i], row, MISSING_NULL);
    for (size_t i = 0; i < table->primary_key.count; i++)
        vector_set(&columns[table->primary_key.indexes[i]], row,
                   vector_get(&keys->columns[i], key_row));

    struct vector *keyed = &columns[table->column_count];
    keyed[KEYED_TIMESTAMP].integers[row] = stamp.timestamp;
    keyed[KEYED_PARTITION].integers[row] = stamp.partition;
    keyed[KEYED_OFFSET].integers[row] = stamp.offset;
    keyed[KEYED_DELETED].integers[row] = true;
    if (batch_is_full(&searcher->tombstones))
        hand_over(searcher);
}

/* Every column of a key has the same winners, so any one will do. */
static size_t find_column(const struct node *group)
{
    size_t index = 0;
    while (group->group.aggregates[index].kind != AGGREGATE_LATEST &&
           group->group.aggregates[index].kind != AGGREGATE_LATEST_VERSION)
        index++;
    return index;
}

static void search_group(struct searcher *searcher, const struct op *op)
{
    const struct node *node = op->node;
    size_t aggregate = find_column(node);
    bool has_version = node->group.aggregates[aggregate].kind == AGGREGATE_LATEST_VERSION;
    struct batch keys = batch_create(&searcher->arena, node->types, node->key_count);
    const uint64_t *states[BATCH_ROWS];
    for (struct group_cursor cursor = {0}; group_read(op, &cursor, aggregate, &keys, states);) {
        for (size_t row = 0; row < keys.row_count; row++) {
            struct latest_entries entries = latest_entries(key_text((const void *)states[row]));
            for (struct text entry; latest_next(&entries, &entry);) {
                struct stamp stamp = latest_stamp(entry, has_version);
                if (searcher->search.matches(searcher->search.context, stamp))
                    add_tombstone(searcher, &keys, row, stamp);
            }
        }
    }
}

void winners_search(struct engine *engine, struct winner_search search)
{
    struct op_set set = engine_ops(engine);
    struct op *const *ops = set.ops;
    for (size_t i = 0; i < set.count; i++) {
        if (!holds_table(ops[i], search.table))
            continue;
        struct searcher searcher = {search, .table = ops[i]->node->inputs[0].source->declared};
        searcher.tombstones = blank_tombstones(&searcher.arena, searcher.table);
        search_group(&searcher, ops[i]);
        hand_over(&searcher);
        arena_free(&searcher.arena);
    }
}

bool winners_are_out_of_order(const struct engine *engine, size_t table)
{
    struct op_set set = engine_ops(engine);
    struct op *const *ops = set.ops;
    for (size_t i = 0; i < set.count; i++) {
        if (holds_table(ops[i], table) && group_is_out_of_order(ops[i]))
            return true;
    }
    return false;
}
