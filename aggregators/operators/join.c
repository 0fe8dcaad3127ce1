/* An equi-join that keeps both sides, so that a late or changed row on either corrects the output.
 *
 * A change on one side is paired with what the other side holds, and then stored. In a left join,
 * the left rows of a key are paired with NULLs for as long as its right side is empty. */
#include "aggregators/operators/join.h"

#include <sys/param.h>

/* One worker's scratch. */
struct pairing {
    struct join *join;
    struct worker *worker;
    struct lane *lane;
    struct batch changes[SIDE_COUNT];
    uint64_t *keys, *packed[SIDE_COUNT];
    int64_t overdrawn; /* rows of the side that it is applying */

    /* The output so far, as pointers to its three parts. */
    uint64_t *entries[BATCH_ROWS];
    uint64_t *rows[SIDE_COUNT][BATCH_ROWS];
};

static uint64_t *pack_nulls(struct arena *arena, const struct layout *layout,
                            const struct type *types)
{
    struct arena scratch = {0};
    struct batch batch = batch_create(&scratch, types, layout->field_count);
    for (size_t i = 0; i < batch.column_count; i++)
        vector_set_missing(&batch.columns[i], 0, MISSING_NULL);
    uint64_t *row = arena_array(arena, layout->row_words, sizeof *row);
    layout_pack(layout, batch.columns, 1, row);
    row_add_weight(row, 1);
    arena_free(&scratch);
    return row;
}

static void init(struct op *op)
{
    struct join *join = (struct join *)op;
    size_t key_count = op->node->key_count;
    size_t words = 0;
    for (enum side side = LEFT; side < SIDE_COUNT; side++) {
        op_exchange_rows(op, side, column_list_first(&op->arena, key_count));
        join->types[side] = op_input_types(op, side);
        join->sides[side] = layout_create(&op->arena, join->types[side] + key_count,
                                          op->node->inputs[side].column_count - key_count, 0);
        words += multiset_words(&join->sides[side]);
    }
    join->entries = layout_create(&op->arena, join->types[LEFT], key_count, words);
    join->offsets[LEFT] = join->entries.key_words;
    join->offsets[RIGHT] = join->offsets[LEFT] + multiset_words(&join->sides[LEFT]);
    join->nulls = pack_nulls(&op->arena, &join->sides[RIGHT], join->types[RIGHT] + key_count);
}

static void consume(struct op *op, struct worker *worker, size_t input, const struct batch *batch)
{
    if (input == LEFT && op->node->join.is_lookup)
        join_look_up((struct join *)op, worker, batch);
    else
        op_consume_rows(op, worker, input, batch);
}

static struct pairing *pairing_of(struct join *join, struct worker *worker)
{
    struct lane *lane = op_lane(&join->op, worker);
    if (lane->own)
        return lane->own;
    struct arena *arena = &lane->arena;
    struct pairing *pairing = lane->own = arena_array(arena, 1, sizeof *pairing);
    pairing->join = join;
    pairing->worker = worker;
    pairing->lane = lane;
    pairing->keys = arena_array(arena, BATCH_ROWS * join->entries.key_words, sizeof(uint64_t));
    for (enum side side = LEFT; side < SIDE_COUNT; side++) {
        pairing->changes[side] =
            op_batch(arena, join->types[side], join->op.node->inputs[side].column_count);
        pairing->packed[side] =
            arena_array(arena, BATCH_ROWS * join->sides[side].row_words, sizeof(uint64_t));
    }
    return pairing;
}

static void flush(struct pairing *pairing)
{
    struct join *join = pairing->join;
    size_t count = pairing->lane->out.row_count;
    struct vector *columns = pairing->lane->out.columns;
    layout_unpack(&join->entries, pairing->entries, count, columns);
    columns += join->entries.field_count;
    layout_unpack(&join->sides[LEFT], pairing->rows[LEFT], count, columns);
    columns += join->sides[LEFT].field_count;
    layout_unpack(&join->sides[RIGHT], pairing->rows[RIGHT], count, columns);
    op_flush_rows(&join->op, pairing->worker, pairing->lane);
}

/* Adds a row of `side` and one of the other side to the output, or with sign -1 takes them back. */
static inline void pair(struct pairing *pairing, uint64_t *entry, enum side side, uint64_t *row,
                        uint64_t *other, int sign)
{
    struct batch *out = &pairing->lane->out;
    size_t at = batch_add_row(out);
    pairing->entries[at] = entry;
    pairing->rows[side][at] = row;
    pairing->rows[!side][at] = other;
    out->weights[at] = sign * join_weight(row_weight(row), row_weight(other));
    if (batch_is_full(out))
        flush(pairing);
}

static void pair_with_all(struct pairing *pairing, uint64_t *entry, enum side side, uint64_t *row,
                          int sign)
{
    const struct layout *layout = &pairing->join->sides[!side];
    struct multiset *others = side_of(pairing->join, entry, !side);
    size_t position = 0;
    for (uint64_t *other; (other = multiset_next(others, layout, &position));)
        pair(pairing, entry, side, row, other, sign);
}

static void apply_row(struct pairing *pairing, uint64_t *entry, enum side side, uint64_t *row)
{
    struct join *join = pairing->join;
    const struct multiset *right = side_of(join, entry, RIGHT);
    bool was_unmatched = multiset_is_empty(right);
    pair_with_all(pairing, entry, side, row, 1);
    pairing->overdrawn += multiset_add(side_of(join, entry, side), &join->sides[side], row);

    if (!join->op.node->join.keep_unmatched)
        return;
    if (side == LEFT && was_unmatched)
        pair(pairing, entry, LEFT, row, join->nulls, 1);
    else if (was_unmatched != multiset_is_empty(right))
        pair_with_all(pairing, entry, RIGHT, join->nulls, was_unmatched ? -1 : 1);
}

static void apply(struct pairing *pairing, struct table *table, enum side side, struct key_run run)
{
    struct join *join = pairing->join;
    struct batch *changes = &pairing->changes[side];
    op_unpack_run(exchange_layout(join->op.exchanges[side]), run, changes);

    struct key_run keys = {pairing->keys, join->entries.key_words, run.count};
    struct key_run rows = {pairing->packed[side], join->sides[side].row_words, run.count};
    layout_pack(&join->entries, changes->columns, run.count, keys.words);
    layout_pack(&join->sides[side], changes->columns + join->entries.field_count, run.count,
                rows.words);
    uint64_t *entries[BATCH_ROWS];
    table_upsert(table, &join->entries, keys, entries, NULL);

    for (size_t i = 0; i < run.count; i++) {
        row_add_weight(key_run_at(rows, i), changes->weights[i]);
        apply_row(pairing, entries[i], side, key_run_at(rows, i));
    }
    flush(pairing);

    /* An entry's weight only says whether it is in use. */
    for (size_t i = 0; i < run.count; i++) {
        bool in_use = !multiset_is_empty(side_of(join, entries[i], LEFT)) ||
                      !multiset_is_empty(side_of(join, entries[i], RIGHT));
        row_add_weight(entries[i], in_use - row_weight(entries[i]));
    }
    table_remove_spent(table, &join->entries, keys, entries);
}

static void apply_all(struct pairing *pairing, struct table *table, enum side side,
                      struct buffer *rows)
{
    size_t stride = exchange_layout(pairing->join->op.exchanges[side])->row_words;
    size_t count = rows->length / (stride * sizeof(uint64_t));
    for (size_t at = 0; at < count; at += BATCH_ROWS) {
        struct key_run run = {(uint64_t *)(void *)rows->bytes + at * stride, stride, count - at};
        run.count = MIN(run.count, BATCH_ROWS);
        apply(pairing, table, side, run);
    }
    buffer_free(rows);
}

/* Retractions go first, so that a row that replaces another finds its inline place free. */
static void tick_side(struct join *join, struct worker *worker, size_t shard, enum side side)
{
    struct buffer retracted = {0}, added = {0};
    struct collector collector = {.shard = shard};
    for (struct key_run run; exchange_collect(join->op.exchanges[side], &collector, &run);) {
        for (size_t i = 0; i < run.count; i++) {
            const uint64_t *row = key_run_at(run, i);
            if (row_weight(row) != 0)
                buffer_append(row_weight(row) < 0 ? &retracted : &added, row,
                              run.stride * sizeof *row);
        }
    }
    if (retracted.length + added.length == 0)
        return;
    struct pairing *pairing = pairing_of(join, worker);
    pairing->overdrawn = 0;
    apply_all(pairing, &join->shards[shard], side, &retracted);
    apply_all(pairing, &join->shards[shard], side, &added);
    check_none_overdrawn(pairing->overdrawn);
}

static void tick(struct op *op, struct worker *worker, size_t shard)
{
    /* The right side first: if both bring a new key, its left rows never show as unmatched. */
    struct join *join = (struct join *)op;
    tick_side(join, worker, shard, RIGHT);
    tick_side(join, worker, shard, LEFT);

    /* A key with no match probes on to an empty slot, so keep plenty of them. */
    if (op->node->join.is_lookup)
        table_reserve(&join->shards[shard], &join->entries, join->shards[shard].count);
}

static void release_entry(const void *context, uint64_t *entry)
{
    const struct join *join = context;
    for (enum side side = LEFT; side < SIDE_COUNT; side++)
        multiset_free(side_of(join, entry, side), &join->sides[side]);
}

static void save_entry(const void *context, const uint64_t *entry, struct buffer *out)
{
    const struct join *join = context;
    for (enum side side = LEFT; side < SIDE_COUNT; side++)
        multiset_save(side_of(join, entry, side), &join->sides[side], out);
}

static bool load_entry(const void *context, uint64_t *entry, struct text *in)
{
    const struct join *join = context;
    return multiset_load(side_of(join, entry, LEFT), &join->sides[LEFT], in) &&
           multiset_load(side_of(join, entry, RIGHT), &join->sides[RIGHT], in);
}

static struct payload_class payload_of(const struct join *join)
{
    return (struct payload_class){release_entry, save_entry, load_entry, join};
}

static void clear(struct op *op, size_t shard)
{
    struct join *join = (struct join *)op;
    table_free(&join->shards[shard], &join->entries, payload_of(join));
}

static void save(const struct op *op, size_t shard, struct buffer *out)
{
    const struct join *join = (const struct join *)op;
    table_save(&join->shards[shard], &join->entries, payload_of(join), out);
}

static bool load(struct op *op, size_t shard, struct text *in)
{
    struct join *join = (struct join *)op;
    return table_load(&join->shards[shard], &join->entries, payload_of(join), in);
}

const struct op_class JOIN_OP = {
    .size = sizeof(struct join),
    .state_offset = offsetof(struct join, shards),
    .init = init,
    .clear = clear,
    .consume = consume,
    .tick = tick,
    .save = save,
    .load = load,
};
