/* Passes on the first row of each id.
 *
 * Ids are kept in two tables, with no time stored beside them. Those in the older one arrived
 * before any input had gone beyond `recent_since`. When all the inputs are a horizon past that, it
 * is dropped and the newer takes its place.
 *
 * Watermarks come through an exchange of their own, and a tick takes them after the rows. So none
 * acts before a row that was sent ahead of it. */
#include "aggregators/operators/dedupe.h"

#include <sys/param.h>

#include "core/fold.h"
#include "core/scan.h"
#include "core/wire.h"

enum { ROWS, WATERMARKS };             /* the exchanges */
enum { ID, TIME };                     /* the columns of the first */
enum { NEWEST, PASSED, MARK_COLUMNS }; /* and of the second */

/* Ends a saved shard. Without it, its times are local ones. */
enum { IN_INSTANTS = 1 };

static const struct type MARK_TYPES[MARK_COLUMNS] = {{.id = TYPE_BIGINT}, {.id = TYPE_BIGINT}};

struct dedupe_shard {
    struct table recent, older;
    int64_t newest;       /* the latest instant seen, by this shard or in a watermark */
    int64_t recent_since; /* what `newest` was when `recent` began */
};

struct dedupe {
    struct op op;
    struct layout ids;
    struct dedupe_shard shards[SHARD_COUNT];
};

/* A worker's own. */
struct scratch {
    uint64_t *ids;
    struct batch marks;
};

static const struct timezone *zone_of(const struct op *op)
{
    const struct table_schema *table = op->node->inputs[0].source->declared;
    return table ? table->timezone : NULL;
}

static int64_t instant_of(const struct op *op, int64_t folded)
{
    return folded == NO_TIME ? NO_TIME : fold_instant(zone_of(op), folded);
}

static void init(struct op *op)
{
    struct dedupe *dedupe = (struct dedupe *)op;
    op_exchange_rows(op, ROWS, column_list_first(&op->arena, 1));
    op->exchanges[WATERMARKS] =
        exchange_create(&op->arena, op->hub, MARK_TYPES, MARK_COLUMNS, EVERY_SHARD, 0);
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

static struct scratch *scratch_of(struct op *op, const struct worker *worker)
{
    struct lane *lane = op_lane(op, worker);
    if (!lane->own) {
        size_t id_words = ((struct dedupe *)op)->ids.key_words;
        struct scratch scratch = {
            .ids = arena_array(&lane->arena, BATCH_ROWS * id_words, sizeof(uint64_t)),
            .marks = op_batch(&lane->arena, MARK_TYPES, MARK_COLUMNS),
        };
        lane->own = arena_copy(&lane->arena, &scratch, sizeof scratch);
    }
    return lane->own;
}

void dedupe_add_watermark(struct op *op, struct worker *worker, struct watermark watermark)
{
    struct op *charged = op_charge(worker, op);
    struct batch *marks = &scratch_of(op, worker)->marks;
    batch_resize(marks, 1);
    marks->columns[NEWEST].integers[0] = watermark.newest;
    marks->columns[PASSED].integers[0] = watermark.passed;
    marks->weights[0] = 1;
    exchange_add(op->exchanges[WATERMARKS], worker->index, marks);
    op->has_work = true;
    op_charge(worker, charged);
}

/* The furthest of those that have come, or NO_TIME twice. */
static struct watermark collect_watermarks(struct op *op, struct worker *worker, size_t shard)
{
    struct exchange *exchange = op->exchanges[WATERMARKS];
    struct batch *marks = &scratch_of(op, worker)->marks;
    struct watermark furthest = {NO_TIME, NO_TIME};
    struct collector collector = {.shard = shard};
    for (struct key_run run; exchange_collect(exchange, &collector, &run);) {
        op_unpack_run(exchange_layout(exchange), run, marks);
        for (size_t row = 0; row < run.count; row++) {
            furthest.newest = MAX(furthest.newest, marks->columns[NEWEST].integers[row]);
            furthest.passed = MAX(furthest.passed, marks->columns[PASSED].integers[row]);
        }
    }
    return furthest;
}

static void forget_old_ids(struct dedupe *dedupe, struct dedupe_shard *shard,
                           struct watermark watermark)
{
    shard->newest = MAX(shard->newest, watermark.newest);
    if (watermark.passed == NO_TIME ||
        (int128)watermark.passed - shard->recent_since < dedupe->op.node->dedupe.horizon_micros)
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
    op_unpack_run(exchange_layout(op->exchanges[ROWS]), run, batch);

    struct key_run ids = {scratch_of(op, worker)->ids, dedupe->ids.key_words, run.count};
    uint64_t *seen[BATCH_ROWS];
    layout_pack(&dedupe->ids, batch->columns, ids.count, ids.words);
    table_upsert(&shard->recent, &dedupe->ids, ids, seen, NULL);

    int64_t newest = instant_of(op, fold_latest(zone_of(op), &batch->columns[TIME], run.count));
    shard->newest = MAX(shard->newest, newest);

    uint16_t firsts[BATCH_ROWS];
    size_t count = 0;
    for (size_t row = 0; row < run.count; row++) {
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
    for (struct key_run run; exchange_collect(op->exchanges[ROWS], &collector, &run);)
        admit(dedupe, worker, shard, run);
    forget_old_ids(dedupe, shard, collect_watermarks(op, worker, index));
}

static void save(const struct op *op, size_t index, struct buffer *out)
{
    const struct dedupe *dedupe = (const struct dedupe *)op;
    const struct dedupe_shard *shard = &dedupe->shards[index];
    wire_put_word(out, (uint64_t)shard->newest);
    wire_put_word(out, (uint64_t)shard->recent_since);
    table_save(&shard->recent, &dedupe->ids, NO_PAYLOAD, out);
    table_save(&shard->older, &dedupe->ids, NO_PAYLOAD, out);
    buffer_append_byte(out, IN_INSTANTS);
}

static bool load(struct op *op, size_t index, struct text *in)
{
    struct dedupe *dedupe = (struct dedupe *)op;
    struct dedupe_shard *shard = &dedupe->shards[index];
    bool intact = text_take_copy(in, &shard->newest, sizeof shard->newest) &&
                  text_take_copy(in, &shard->recent_since, sizeof shard->recent_since) &&
                  table_load(&shard->recent, &dedupe->ids, NO_PAYLOAD, in) &&
                  table_load(&shard->older, &dedupe->ids, NO_PAYLOAD, in);
    if (!scan_byte(in, IN_INSTANTS)) {
        shard->newest = instant_of(op, shard->newest);
        shard->recent_since = instant_of(op, shard->recent_since);
    }
    return intact;
}

const struct op_class DEDUPE_OP = {
    .size = sizeof(struct dedupe),
    .state_offset = offsetof(struct dedupe, shards),
    .init = init,
    .clear = clear,
    .consume = op_consume_rows,
    .tick = tick,
    .save = save,
    .load = load,
};
