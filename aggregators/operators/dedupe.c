/* Passes on the first row of each id.
 *
 * Ids are kept in two tables. When event time has moved on by a horizon, the older table is dropped
 * and the newer takes its place. So an id is known for at least a horizon after it arrived, and
 * through the next tick however fast time moves, with no time stored beside it. */
#include "aggregators/op.h"
#include "core/wire.h"

enum { ID, TIME };

struct dedupe_shard {
    struct table recent, older;
    int64_t newest;       /* event time seen */
    int64_t recent_since; /* what `newest` was when `recent` began */
};

struct dedupe {
    struct op op;
    struct layout ids;
    struct dedupe_shard shards[SHARD_COUNT];
};

static void init(struct op *op)
{
    struct dedupe *dedupe = (struct dedupe *)op;
    op_exchange_rows(op, 0, column_list_first(&op->arena, 1));
    dedupe->ids = layout_create(&op->arena, op->node->types, 1, 0);
    for (size_t shard = 0; shard < SHARD_COUNT; shard++)
        dedupe->shards[shard].newest = dedupe->shards[shard].recent_since = NO_TIME;
}

static void clear(struct op *op, size_t shard)
{
    struct dedupe *dedupe = (struct dedupe *)op;
    table_free(&dedupe->shards[shard].recent, &dedupe->ids, NO_PAYLOAD);
    table_free(&dedupe->shards[shard].older, &dedupe->ids, NO_PAYLOAD);
    dedupe->shards[shard].newest = dedupe->shards[shard].recent_since = NO_TIME;
}

static void forget_old_ids(struct dedupe *dedupe, struct dedupe_shard *shard)
{
    if ((int128)shard->newest - shard->recent_since < dedupe->op.node->dedupe.horizon_micros)
        return;
    table_free(&shard->older, &dedupe->ids, NO_PAYLOAD);
    shard->older = shard->recent;
    shard->recent = (struct table){0};
    shard->recent_since = shard->newest;
}

static void admit(struct dedupe *dedupe, struct worker *worker, struct dedupe_shard *shard,
                  struct key_run run)
{
    struct op *op = &dedupe->op;
    struct lane *lane = op_lane(op, worker);
    struct batch *batch = &lane->out;
    op_unpack_run(exchange_layout(op->exchanges[0]), run, batch);

    if (!lane->own)
        lane->own = arena_array(&lane->arena, BATCH_ROWS * dedupe->ids.key_words, sizeof(uint64_t));
    struct key_run ids = {lane->own, dedupe->ids.key_words, run.count};
    uint64_t *seen[BATCH_ROWS];
    layout_pack(&dedupe->ids, batch->columns, ids.count, ids.words);
    table_upsert(&shard->recent, &dedupe->ids, ids, seen, NULL);

    uint16_t firsts[BATCH_ROWS];
    size_t count = 0;
    for (size_t row = 0; row < run.count; row++) {
        const struct vector *times = &batch->columns[TIME];
        if (!times->missing[row] && times->integers[row] > shard->newest)
            shard->newest = times->integers[row];
        /* A row with no id repeats nothing. */
        if (!batch->columns[ID].missing[row]) {
            if (row_weight(seen[row]) > 0)
                continue;
            row_add_weight(seen[row], 1);
            if (table_find(&shard->older, &dedupe->ids, key_run_at(ids, row)))
                continue;
            batch->weights[row] = 1;
        }
        firsts[count++] = (uint16_t)row;
    }
    batch_keep_rows(batch, firsts, count);
    op_flush_rows(op, worker, lane);
}

static void tick(struct op *op, struct worker *worker, size_t index)
{
    struct dedupe *dedupe = (struct dedupe *)op;
    struct dedupe_shard *shard = &dedupe->shards[index];
    struct collector collector = {.shard = index};
    for (struct key_run run; exchange_collect(op->exchanges[0], &collector, &run);) {
        admit(dedupe, worker, shard, run);
        if (collector.ends_message)
            forget_old_ids(dedupe, shard);
    }
    forget_old_ids(dedupe, shard);
}

static void save(const struct op *op, size_t index, struct buffer *out)
{
    const struct dedupe *dedupe = (const struct dedupe *)op;
    const struct dedupe_shard *shard = &dedupe->shards[index];
    wire_put_word(out, (uint64_t)shard->newest);
    wire_put_word(out, (uint64_t)shard->recent_since);
    table_save(&shard->recent, &dedupe->ids, NO_PAYLOAD, out);
    table_save(&shard->older, &dedupe->ids, NO_PAYLOAD, out);
}

static bool load(struct op *op, size_t index, struct text *in)
{
    struct dedupe *dedupe = (struct dedupe *)op;
    struct dedupe_shard *shard = &dedupe->shards[index];
    return text_take_copy(in, &shard->newest, sizeof shard->newest) &&
           text_take_copy(in, &shard->recent_since, sizeof shard->recent_since) &&
           table_load(&shard->recent, &dedupe->ids, NO_PAYLOAD, in) &&
           table_load(&shard->older, &dedupe->ids, NO_PAYLOAD, in);
}

const struct op_class DEDUPE_OP = {
    .size = sizeof(struct dedupe),
    .init = init,
    .clear = clear,
    .consume = op_consume_rows,
    .tick = tick,
    .save = save,
    .load = load,
};
