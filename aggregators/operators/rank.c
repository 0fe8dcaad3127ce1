/* row_number, rank and dense_rank, and so every top-N.
 *
 * A partition keeps its leading rows in order. As in a group, its first change in a tick retracts
 * its old output, and the end of the tick emits the new. What it keeps depends on its input:
 *
 *   only grows              the rows within the limit
 *   a shard of a group      those and a reserve, refilled from the group if it runs out
 *   anything else           every row
 *
 * In place on a stream that only grows, it is a sieve: each worker passes on, and then forgets, the
 * rows that beat its cut-off. The rank below does the rest, so a sieve has nothing to store.
 *
 * Most rows are dismissed by one comparison of their first ORDER BY value with the cut-off's. */
#include "aggregators/op.h"
#include "core/wire.h"
#include "state/tables/leaders.h"

enum { RESERVE_MIN = 3, DOUBLINGS_MAX = 20 };

struct partition {
    struct leaders leaders;
    int64_t cutoff_lead; /* lead_of() the cut-off, if there is one */
    size_t trimmed_size; /* rows left by the last trim */
    uint32_t doublings;  /* of the reserve, one per refill */
    bool is_refilling;
};

struct rank_shard {
    struct table partitions;
    struct buffer touched; /* copies of the keys of those that changed in this tick */
};

struct rank {
    struct op op;
    struct layout layout;
    struct rank_order order;
    size_t value_count; /* columns after the partition's, which a row's encoding holds */
    bool trims, refills, is_sieve;
    struct rank_shard shards[SHARD_COUNT];
};

/* One worker's scratch. */
struct ranker {
    struct rank *rank;
    struct worker *worker;
    struct lane *lane;
    struct batch collected;
    uint64_t *keys;
    uint64_t *owners[BATCH_ROWS]; /* the partition of each row of the output so far */
};

static struct partition *partition_of(const struct rank *rank, const uint64_t *row)
{
    return (struct partition *)(row + rank->layout.key_words);
}

static void init(struct op *op)
{
    struct rank *rank = (struct rank *)op;
    const struct node *node = op->node;
    rank->layout = layout_create(&op->arena, node->types, node->key_count,
                                 sizeof(struct partition) / sizeof(uint64_t));
    rank->value_count = node->inputs[0].column_count - node->key_count;

    struct direction *directions = arena_array(&op->arena, rank->value_count, sizeof *directions);
    for (size_t i = 0; i < node->rank.order_count; i++)
        directions[i] = node->rank.directions[i];
    rank->order = (struct rank_order){node->rank.kind, node->types + node->key_count, directions,
                                      node->rank.order_count};

    bool retracting = node->inputs[0].source->retracting;
    rank->refills = retracting && node->rank.in_place;
    rank->is_sieve = !retracting && node->rank.in_place;
    rank->trims = node->rank.limit != NO_LIMIT && (!retracting || rank->refills);
    if (!node->rank.in_place)
        op_exchange_rows(op, 0, column_list_first(&op->arena, node->key_count));
}

static struct ranker *ranker_of(struct op *op, struct worker *worker)
{
    struct lane *lane = op_lane(op, worker);
    if (lane->own)
        return lane->own;
    struct arena *arena = &lane->arena;
    struct ranker *ranker = lane->own = arena_array(arena, 1, sizeof *ranker);
    ranker->rank = (struct rank *)op;
    ranker->worker = worker;
    ranker->lane = lane;
    ranker->keys =
        arena_array(arena, BATCH_ROWS * ranker->rank->layout.key_words, sizeof(uint64_t));
    if (op->exchanges[0])
        ranker->collected = op_batch(arena, op->node->types, op->node->column_count - 1);
    return ranker;
}

static void flush(struct ranker *ranker)
{
    struct batch *out = &ranker->lane->out;
    if (out->row_count == 0)
        return;
    layout_unpack(&ranker->rank->layout, ranker->owners, out->row_count, out->columns);
    op_flush_rows(&ranker->rank->op, ranker->worker, ranker->lane);
}

static void emit_row(struct ranker *ranker, uint64_t *owner, struct text row, int64_t number,
                     int64_t weight)
{
    const struct rank *rank = ranker->rank;
    struct lane *lane = ranker->lane;
    struct vector *columns = lane->out.columns + rank->layout.field_count;
    size_t at = batch_add_row(&lane->out);
    row = arena_text(&lane->text, row); /* the partition may change before the flush */
    for (size_t i = 0; i < rank->value_count; i++) {
        struct direction direction = rank->order.directions[i];
        vector_set(&columns[i], at, ordered_read(&row, columns[i].storage, direction, &lane->text));
    }
    columns[rank->value_count].integers[at] = number;
    ranker->owners[at] = owner;
    lane->out.weights[at] = weight;
    if (batch_is_full(&lane->out))
        flush(ranker);
}

static void emit_partition(struct ranker *ranker, uint64_t *owner, int64_t sign)
{
    const struct rank *rank = ranker->rank;
    const struct leaders *leaders = &partition_of(rank, owner)->leaders;
    int64_t limit = rank->op.node->rank.limit;
    struct rank_walk walk = {0};
    while (leaders_next(leaders, &rank->order, &walk) && walk.rank <= limit) {
        int64_t copies = weight_checked(walk.entry.count);
        if (rank->order.kind != RANK_ROW_NUMBER) {
            emit_row(ranker, owner, walk.entry.key, walk.rank, sign * copies);
            continue;
        }
        for (int64_t number = walk.rank; number <= walk.below && number <= limit; number++)
            emit_row(ranker, owner, walk.entry.key, number, sign);
    }
}

/* A number that never orders two values against their true order, though it may tie them. */
static inline int64_t lead_of(const struct rank_order *order, enum storage storage,
                              struct value value)
{
    if (value.is_null)
        return order->directions[0].nulls_first ? INT64_MIN : INT64_MAX;
    int64_t lead = value.integer;
    if (storage == STORAGE_REAL) {
        lead = real_to_ordered(value.real);
    } else if (storage == STORAGE_WIDE) {
        /* Rounding to a double keeps the order, whatever the magnitude. */
        lead = real_to_ordered(value.wide == lead ? (double)lead : (double)value.wide);
    } else if (storage == STORAGE_TEXT) {
        uint64_t start = 0;
        for (size_t i = 0; i < sizeof start; i++)
            start = start << 8 | (i < value.text.length ? (uint8_t)value.text.bytes[i] : 0);
        lead = (int64_t)(start >> 1);
    }
    return order->directions[0].descending ? ~lead : lead;
}

static void trim(struct ranker *ranker, struct partition *partition)
{
    const struct rank *rank = ranker->rank;
    int64_t limit = rank->op.node->rank.limit;
    int128 keep = rank->refills ? ((int128)limit + RESERVE_MIN) << partition->doublings : limit;
    size_t size = bag_size(&partition->leaders.rows);
    if (size <= 2 * keep || size <= 2 * partition->trimmed_size)
        return;

    leaders_trim(&partition->leaders, &rank->order, (int64_t)keep);
    partition->trimmed_size = bag_size(&partition->leaders.rows);
    struct text cutoff = leaders_cutoff(&partition->leaders);
    if (cutoff.length > 0) {
        enum storage storage = type_storage(rank->order.types[0]);
        struct value first =
            ordered_read(&cutoff, storage, rank->order.directions[0], &ranker->lane->text);
        partition->cutoff_lead = lead_of(&rank->order, storage, first);
    }
}

static void apply_row(struct ranker *ranker, struct rank_shard *shard, uint64_t *owner,
                      const struct batch *batch, size_t row)
{
    const struct rank *rank = ranker->rank;
    struct partition *partition = partition_of(rank, owner);
    const struct vector *columns = batch->columns + rank->layout.field_count;
    struct buffer *encoded = &ranker->lane->bytes;
    encoded->length = 0;
    for (size_t i = 0; i < rank->value_count; i++)
        ordered_write(encoded, columns[i].storage, rank->order.directions[i],
                      vector_get(&columns[i], row));
    if (!leaders_admit(&partition->leaders, buffer_text(encoded)))
        return;

    if (!(owner[0] & HEAD_TOUCHED)) {
        owner[0] |= HEAD_TOUCHED;
        buffer_append(&shard->touched, owner, rank->layout.key_words * sizeof *owner);
        if (!rank->is_sieve)
            emit_partition(ranker, owner, -1);
    }
    bag_add(&partition->leaders.rows, buffer_text(encoded), batch_weight(batch, row));
    if (rank->trims)
        trim(ranker, partition);
}

static void apply(struct ranker *ranker, struct rank_shard *shard, const struct batch *batch)
{
    const struct rank *rank = ranker->rank;
    size_t key_count = rank->layout.field_count;
    struct key_run keys = {ranker->keys, rank->layout.key_words, key_count ? batch->row_count : 1};
    uint64_t *owners[BATCH_ROWS];
    layout_pack(&rank->layout, batch->columns, keys.count, keys.words);
    table_upsert(&shard->partitions, &rank->layout, keys, owners, NULL);

    const struct vector *first = batch->columns + key_count;
    bool is_refill = ranker->worker->rescanning != NULL;
    for (size_t row = 0; row < batch->row_count; row++) {
        uint64_t *owner = owners[key_count ? row : 0];
        const struct partition *partition = partition_of(rank, owner);
        if (partition->leaders.cutoff_length > 0 &&
            lead_of(&rank->order, first->storage, vector_get(first, row)) > partition->cutoff_lead)
            continue;
        if (!is_refill || partition->is_refilling)
            apply_row(ranker, shard, owner, batch, row);
    }
    flush(ranker);
}

static void consume(struct op *op, struct worker *worker, size_t input, const struct batch *batch)
{
    struct rank *rank = (struct rank *)op;
    if (!op->node->rank.in_place) {
        op_consume_rows(op, worker, input, batch);
        return;
    }
    size_t shard = rank->is_sieve ? worker->index : worker->shard;
    assert(shard < SHARD_COUNT);
    apply(ranker_of(op, worker), &rank->shards[shard], batch);
}

static uint64_t *touched_at(const struct rank *rank, const struct rank_shard *shard, size_t offset)
{
    return table_find(&shard->partitions, &rank->layout,
                      (const uint64_t *)(const void *)(shard->touched.bytes + offset));
}

/* Starts again, with twice the reserve, every partition that retractions have left short. */
static void refill(struct rank *rank, struct worker *worker, size_t index)
{
    struct rank_shard *shard = &rank->shards[index];
    size_t key_size = rank->layout.key_words * sizeof(uint64_t);
    bool any = false;
    for (size_t at = 0; at < shard->touched.length; at += key_size) {
        struct partition *partition = partition_of(rank, touched_at(rank, shard, at));
        if (!leaders_are_short(&partition->leaders, &rank->order, rank->op.node->rank.limit))
            continue;
        leaders_free(&partition->leaders);
        partition->doublings += partition->doublings < DOUBLINGS_MAX;
        partition->trimmed_size = 0;
        partition->is_refilling = any = true;
    }
    if (!any)
        return;
    struct op *source = rank->op.inputs[0].source;
    assert(!worker->rescanning && source->class->rescan);
    worker->rescanning = &rank->op.inputs[0];
    source->class->rescan(source, worker, index);
    worker->rescanning = NULL;
}

static void settle(struct ranker *ranker, struct rank_shard *shard)
{
    const struct rank *rank = ranker->rank;
    size_t key_size = rank->layout.key_words * sizeof(uint64_t);
    struct buffer spent = {0};
    for (size_t at = 0; at < shard->touched.length; at += key_size) {
        uint64_t *owner = touched_at(rank, shard, at);
        struct partition *partition = partition_of(rank, owner);
        assert(owner[0] & HEAD_TOUCHED);
        owner[0] &= ~(uint64_t)HEAD_TOUCHED;
        partition->is_refilling = false;
        emit_partition(ranker, owner, 1);
        if (rank->is_sieve) {
            bag_free(&partition->leaders.rows);
        } else if (bag_size(&partition->leaders.rows) == 0) {
            leaders_free(&partition->leaders);
            buffer_append(&spent, owner, key_size);
        }
    }
    flush(ranker);
    buffer_free(&shard->touched);
    table_remove_all(&shard->partitions, &rank->layout, &spent);
}

static void tick(struct op *op, struct worker *worker, size_t index)
{
    struct rank *rank = (struct rank *)op;
    struct rank_shard *shard = &rank->shards[index];
    struct exchange *exchange = op->exchanges[0];
    struct collector collector = {.shard = index};
    for (struct key_run run; exchange && exchange_collect(exchange, &collector, &run);) {
        struct ranker *ranker = ranker_of(op, worker);
        op_unpack_run(exchange_layout(exchange), run, &ranker->collected);
        if (run.count > 0)
            apply(ranker, shard, &ranker->collected);
    }
    if (shard->touched.length == 0)
        return;
    if (rank->refills)
        refill(rank, worker, index);
    settle(ranker_of(op, worker), shard);
}

static void release_partition(const void *context, uint64_t *row)
{
    leaders_free(&partition_of(context, row)->leaders);
}

static void save_partition(const void *context, const uint64_t *row, struct buffer *out)
{
    const struct partition *partition = partition_of(context, row);
    wire_put_word(out, (uint64_t)partition->cutoff_lead);
    wire_put_word(out, partition->doublings);
    leaders_save(&partition->leaders, out);
}

static bool load_partition(const void *context, uint64_t *row, struct text *in)
{
    struct partition *partition = partition_of(context, row);
    uint64_t lead, doublings;
    if (!wire_get_word(in, &lead) || !wire_get_word(in, &doublings) || doublings > DOUBLINGS_MAX)
        return false;
    partition->cutoff_lead = (int64_t)lead;
    partition->doublings = (uint32_t)doublings;
    return leaders_load(&partition->leaders, in);
}

static struct payload_class payload_of(const struct rank *rank)
{
    return (struct payload_class){release_partition, save_partition, load_partition, rank};
}

static void clear(struct op *op, size_t shard)
{
    struct rank *rank = (struct rank *)op;
    table_free(&rank->shards[shard].partitions, &rank->layout, payload_of(rank));
    buffer_free(&rank->shards[shard].touched);
}

static void save(const struct op *op, size_t shard, struct buffer *out)
{
    const struct rank *rank = (const struct rank *)op;
    assert(rank->shards[shard].touched.length == 0);
    if (!rank->is_sieve)
        table_save(&rank->shards[shard].partitions, &rank->layout, payload_of(rank), out);
}

static bool load(struct op *op, size_t shard, struct text *in)
{
    struct rank *rank = (struct rank *)op;
    return rank->is_sieve ||
           table_load(&rank->shards[shard].partitions, &rank->layout, payload_of(rank), in);
}

const struct op_class RANK_OP = {
    .size = sizeof(struct rank),
    .state_offset = offsetof(struct rank, shards),
    .init = init,
    .clear = clear,
    .consume = consume,
    .tick = tick,
    .save = save,
    .load = load,
};
