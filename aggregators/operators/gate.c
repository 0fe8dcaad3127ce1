/* Lets rows through according to a bound that only rises: the edge of a sliding window.
 *
 * A row is either ahead of the bound or behind it. Those ahead are held in order, and are let go
 * as the bound passes them. Under a lower bound they are in the output until then; under an upper
 * bound they enter it then. Nothing behind the bound is kept.
 *
 * A gate with a zone compares folded TIMESTAMPs. It keeps their instants as its bound, and in front
 * of each row that it holds. */
#include <sys/param.h>

#include "aggregators/op.h"
#include "core/fold.h"
#include "core/scan.h"
#include "core/wire.h"

/* Begins the saved bound of a gate that keeps instants. No encoded value begins so. */
enum { BY_INSTANT = 0 };

struct gate_shard {
    struct bag ahead;
    struct buffer bound; /* encoded; empty until there is one */
};

struct gate {
    struct op op;
    struct gate_shard shards[SHARD_COUNT];
};

static bool is_lower_bound(const struct op *op)
{
    return op->node->gate.kind == GATE_ABOVE || op->node->gate.kind == GATE_AT_LEAST;
}

/* Whether a row is behind the bound, given how the two compare. */
static bool is_behind(const struct op *op, int order)
{
    bool level_is_behind = op->node->gate.kind == GATE_ABOVE || op->node->gate.kind == GATE_AT_MOST;
    return order < 0 || (order == 0 && level_is_behind);
}

/* What a row's first column, or a bound, is ordered by. */
static struct value position_of(const struct op *op, struct value value)
{
    if (op->node->gate.zone && !value.is_null)
        value.integer = fold_instant(op->node->gate.zone, value.integer);
    return value;
}

/* No encoding is a prefix of another, so the row's later columns cannot matter. */
static int compare_encoded(struct text row, struct text bound)
{
    row.length = MIN(row.length, bound.length);
    return text_compare(row, bound);
}

static void init(struct op *op)
{
    op_exchange_rows(op, 0, column_list_first(&op->arena, op->node->column_count));
    op_exchange_rows(op, 1, EVERY_SHARD);
}

static void clear(struct op *op, size_t shard)
{
    struct gate *gate = (struct gate *)op;
    bag_free(&gate->shards[shard].ahead);
    buffer_free(&gate->shards[shard].bound);
}

static void emit(struct op *op, struct worker *worker, struct text row, int64_t weight)
{
    struct lane *lane = op_lane(op, worker);
    if (op->node->gate.zone)
        ordered_skip(&row, STORAGE_INTEGER, ASCENDING);
    row = arena_text(&lane->text, row);
    for (size_t i = 0; i < lane->out.column_count; i++) {
        struct vector *column = &lane->out.columns[i];
        vector_set(column, lane->out.row_count,
                   ordered_read(&row, column->storage, ASCENDING, &lane->text));
    }
    op_end_row(op, worker, lane, weight);
}

static void advance(struct op *op, struct worker *worker, struct gate_shard *shard,
                    struct text bound)
{
    /* Until there is a bound nothing passes, so rows ahead of a lower one were not yet shown. */
    bool were_shown = is_lower_bound(op) && shard->bound.length > 0;
    shard->bound.length = 0;
    buffer_append_text(&shard->bound, bound);

    struct lane *lane = op_lane(op, worker);
    struct bag_entry entry;
    while (bag_first(&shard->ahead, &entry) && is_behind(op, compare_encoded(entry.key, bound))) {
        if (were_shown || !is_lower_bound(op))
            emit(op, worker, entry.key, were_shown ? -entry.count : entry.count);
        lane->bytes.length = 0;
        buffer_append_text(&lane->bytes, entry.key);
        bag_add(&shard->ahead, buffer_text(&lane->bytes), -entry.count);
    }
    if (is_lower_bound(op) && !were_shown) {
        struct bag_cursor cursor = bag_start(&shard->ahead);
        while (bag_next(&cursor, &entry))
            emit(op, worker, entry.key, entry.count);
    }
    op_flush_rows(op, worker, lane);
}

static void hold(const struct op *op, struct gate_shard *shard, struct buffer *encoded,
                 const struct batch *rows, size_t row)
{
    encoded->length = 0;
    if (op->node->gate.zone)
        ordered_write(encoded, STORAGE_INTEGER, ASCENDING,
                      position_of(op, vector_get(rows->columns, row)));
    for (size_t i = 0; i < rows->column_count; i++) {
        const struct vector *column = &rows->columns[i];
        ordered_write(encoded, column->storage, ASCENDING, vector_get(column, row));
    }
    bag_add(&shard->ahead, buffer_text(encoded), rows->weights[row]);
}

static void admit(struct op *op, struct worker *worker, struct gate_shard *shard,
                  struct key_run run)
{
    struct lane *lane = op_lane(op, worker);
    struct batch *rows = &lane->out;
    op_unpack_run(exchange_layout(op->exchanges[0]), run, rows);
    const struct vector *times = rows->columns;
    struct value bound = {.is_null = true};
    struct text encoded = buffer_text(&shard->bound);
    if (encoded.length > 0)
        bound = ordered_read(&encoded, times->storage, ASCENDING, &lane->text);

    uint16_t passing[BATCH_ROWS];
    size_t count = 0;
    for (size_t row = 0; row < run.count; row++) {
        if (times->missing[row])
            continue;
        struct value time = position_of(op, vector_get(times, row));
        bool behind = !bound.is_null && is_behind(op, value_compare(times->storage, time, bound));
        if (!behind && !op->hub->is_last_tick)
            hold(op, shard, &lane->bytes, rows, row);
        if (!bound.is_null && behind != is_lower_bound(op))
            passing[count++] = (uint16_t)row;
    }
    batch_keep_rows(rows, passing, count);
    op_flush_rows(op, worker, lane);
}

/* Sets `highest` to the highest bound that has arrived, if it is above what it holds. */
static void collect_bounds(struct op *op, struct worker *worker, size_t index,
                           struct buffer *highest)
{
    struct collector collector = {.shard = index};
    for (struct key_run run; exchange_collect(op->exchanges[1], &collector, &run);) {
        struct lane *lane = op_lane(op, worker);
        struct batch bounds = lane->out; /* its first column has their type */
        op_unpack_run(exchange_layout(op->exchanges[1]), run, &bounds);
        for (size_t row = 0; row < run.count; row++) {
            struct value bound = position_of(op, vector_get(bounds.columns, row));
            lane->bytes.length = 0;
            ordered_write(&lane->bytes, bounds.columns->storage, ASCENDING, bound);
            if (!bound.is_null &&
                text_compare(buffer_text(&lane->bytes), buffer_text(highest)) > 0) {
                highest->length = 0;
                buffer_append_text(highest, buffer_text(&lane->bytes));
            }
        }
    }
}

static void tick(struct op *op, struct worker *worker, size_t index)
{
    struct gate_shard *shard = &((struct gate *)op)->shards[index];
    struct buffer bound = {0};
    collect_bounds(op, worker, index, &bound);
    if (text_compare(buffer_text(&bound), buffer_text(&shard->bound)) > 0)
        advance(op, worker, shard, buffer_text(&bound));
    buffer_free(&bound);

    struct collector collector = {.shard = index};
    for (struct key_run run; exchange_collect(op->exchanges[0], &collector, &run);)
        admit(op, worker, shard, run);
}

static void save(const struct op *op, size_t index, struct buffer *out)
{
    const struct gate_shard *shard = &((const struct gate *)op)->shards[index];
    size_t start = wire_begin_text(out);
    if (op->node->gate.zone)
        buffer_append_byte(out, BY_INSTANT);
    buffer_append_text(out, buffer_text(&shard->bound));
    wire_end_text(out, start);
    bag_save(&shard->ahead, out);
}

/* Appends the position of what begins with an encoded TIMESTAMP. */
static void write_position(const struct op *op, struct buffer *out, struct text encoded)
{
    struct text time = ordered_take(&encoded);
    if (time.length > 0)
        ordered_write(out, STORAGE_INTEGER, ASCENDING,
                      position_of(op, ordered_read(&time, STORAGE_INTEGER, ASCENDING, NULL)));
}

/* For what the gate saved before its plan gave it a zone. */
static bool load_local_times(struct op *op, struct gate_shard *shard, struct text bound,
                             struct text *in)
{
    write_position(op, &shard->bound, bound);
    struct bag saved = {0};
    bool intact = bag_load(&saved, in);
    struct buffer row = {0};
    struct bag_entry entry;
    for (struct bag_cursor cursor = bag_start(&saved); intact && bag_next(&cursor, &entry);) {
        row.length = 0;
        write_position(op, &row, entry.key);
        buffer_append_text(&row, entry.key);
        bag_add(&shard->ahead, buffer_text(&row), entry.count);
    }
    buffer_free(&row);
    bag_free(&saved);
    return intact;
}

static bool load(struct op *op, size_t index, struct text *in)
{
    struct gate_shard *shard = &((struct gate *)op)->shards[index];
    struct text bound;
    if (!wire_get_text(in, &bound))
        return false;
    if (op->node->gate.zone && !scan_byte(&bound, BY_INSTANT))
        return load_local_times(op, shard, bound, in);
    buffer_append_text(&shard->bound, bound);
    return bag_load(&shard->ahead, in);
}

const struct op_class GATE_OP = {
    .size = sizeof(struct gate),
    .init = init,
    .clear = clear,
    .consume = op_consume_rows,
    .tick = tick,
    .save = save,
    .load = load,
};
