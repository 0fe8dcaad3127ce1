#include "aggregators/operators/view.h"

struct view {
    struct op op;
    const struct layout *layout;
    struct table rows[SHARD_COUNT];
    struct table changes[SHARD_COUNT];
    bool is_watched; /* changes are only kept once somebody takes them */
};

static void init(struct op *op)
{
    op_exchange_rows(op, 0, op->node->shard_keys);
    ((struct view *)op)->layout = exchange_layout(op->exchanges[0]);
}

static void clear(struct op *op, size_t shard)
{
    struct view *view = (struct view *)op;
    table_free(&view->rows[shard], view->layout, NO_PAYLOAD);
    table_free(&view->changes[shard], view->layout, NO_PAYLOAD);
}

static void tick(struct op *op, struct worker *worker, size_t shard)
{
    (void)worker;
    struct view *view = (struct view *)op;
    int64_t overdrawn = 0;
    struct collector collector = {.shard = shard};
    for (struct key_run run; exchange_collect(op->exchanges[0], &collector, &run);) {
        overdrawn += table_add_weights(&view->rows[shard], view->layout, run);
        if (view->is_watched)
            table_add_weights(&view->changes[shard], view->layout, run);
    }
    check_none_overdrawn(overdrawn);
}

static void append_shards(struct view *view, struct worker *worker, const struct table *shards,
                          struct rowset *out)
{
    struct batch *batch = &op_lane(&view->op, worker)->out;
    for (size_t shard = 0; shard < SHARD_COUNT; shard++) {
        uint64_t *rows[BATCH_ROWS];
        size_t position = 0;
        for (size_t count; (count = table_scan(&shards[shard], view->layout, &position, rows));) {
            op_unpack(view->layout, rows, count, batch);
            rowset_append(out, batch);
        }
    }
}

void view_read(struct op *op, struct worker *worker, struct rowset *out)
{
    struct view *view = (struct view *)op;
    append_shards(view, worker, view->rows, out);
}

void view_take_changes(struct op *op, struct worker *worker, struct rowset *out)
{
    struct view *view = (struct view *)op;
    if (out)
        append_shards(view, worker, view->is_watched ? view->changes : view->rows, out);
    view->is_watched = true;

    op_charge(worker, op);
    for (size_t shard = 0; shard < SHARD_COUNT; shard++)
        table_free(&view->changes[shard], view->layout, NO_PAYLOAD);
    op_charge(worker, NULL);
}

/* Notes every row of the shard as one that has gone. */
static void retract_rows(struct view *view, size_t shard)
{
    const struct layout *layout = view->layout;
    uint64_t *copies = memory_alloc(BATCH_ROWS * layout->key_words * sizeof *copies);
    uint64_t *rows[BATCH_ROWS];
    size_t position = 0;
    for (size_t count; (count = table_scan(&view->rows[shard], layout, &position, rows));) {
        struct key_run run = {copies, layout->key_words, count};
        for (size_t i = 0; i < count; i++) {
            memcpy(key_run_at(run, i), rows[i], layout->key_words * sizeof *copies);
            row_add_weight(key_run_at(run, i), -2 * row_weight(rows[i]));
        }
        table_add_weights(&view->changes[shard], layout, run);
    }
    memory_free(copies);
}

void view_withdraw(struct op *op, struct worker *worker, struct rowset *out)
{
    struct view *view = (struct view *)op;
    if (!view->is_watched)
        return;
    op_charge(worker, op);
    for (size_t shard = 0; out && shard < SHARD_COUNT; shard++)
        retract_rows(view, shard);
    op_charge(worker, NULL);
    view_take_changes(op, worker, out);
    view->is_watched = false;
}

static void save(const struct op *op, size_t shard, struct buffer *out)
{
    const struct view *view = (const struct view *)op;
    table_save(&view->rows[shard], view->layout, NO_PAYLOAD, out);
}

static bool load(struct op *op, size_t shard, struct text *in)
{
    struct view *view = (struct view *)op;
    return table_load(&view->rows[shard], view->layout, NO_PAYLOAD, in);
}

const struct op_class VIEW_OP = {
    .size = sizeof(struct view),
    .state_offset = offsetof(struct view, rows),
    .init = init,
    .clear = clear,
    .consume = op_consume_rows,
    .tick = tick,
    .save = save,
    .load = load,
};
