/* Lets rows through according to a bound that rises: the edge of a sliding window.
 *
 * A row is either ahead of the bound or behind it. Those ahead are held in order, and are let go
 * as the bound passes them. Under a lower bound they are in the output until then; under an upper
 * bound they enter it then.
 *
 * A bound that can fall back comes with a floor, below which it never will. Rows are then held
 * until the floor passes them. Any other bound is its own floor.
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
    struct bag ahead;           /* of the floor */
    struct buffer bound, floor; /* encoded; empty until there is a bound */
};

struct gate {
    struct op op;
    struct gate_shard shards[SHARD_COUNT];
};

static bool is_lower_bound(const struct op *op)
{
    return op->node->gate.kind == GATE_ABOVE || op->node->gate.kind == GATE_AT_LEAST;
}

static bool has_floor(const struct op *op)
{
    return op->node->inputs[1].column_count > 1;
}

/* Whether a row is behind the bound, given how the two compare. */
static bool is_behind(const struct op *op, int order)
{
    bool level_is_behind = op->node->gate.kind == GATE_ABOVE || op->node->gate.kind == GATE_AT_MOST;
    return order < 0 || (order == 0 && level_is_behind);
}

/* What a bound is ordered by. */
static struct value bound_position(const struct op *op, struct value value)
{
    if (op->node->gate.zone && !value.is_null)
        value.integer = fold_instant(op->node->gate.zone, value.integer);
    return value;
}

/* And a row's first column. */
static struct value position_of(const struct op *op, struct value value)
{
    if (!op->node->gate.zone)
        return value;
    uint64_t shift = (uint64_t)op->node->gate.shift_micros;
    value.integer = (int64_t)((uint64_t)value.integer - shift);
    value.integer = (int64_t)((uint64_t)bound_position(op, value).integer + shift);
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
    buffer_free(&gate->shards[shard].floor);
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

/* Emits, times `sign`, the rows that are ahead of `low` and behind `high`. Empty is no limit. */
static void emit_between(struct op *op, struct worker *worker, const struct gate_shard *shard,
                         struct text low, struct text high, int sign)
{
    struct bag_entry entry;
    for (struct bag_cursor cursor = bag_seek(&shard->ahead, low); bag_next(&cursor, &entry);) {
        if (high.length > 0 && !is_behind(op, compare_encoded(entry.key, high)))
            break;
        if (low.length == 0 || !is_behind(op, compare_encoded(entry.key, low)))
            emit(op, worker, entry.key, sign * weight_checked(entry.count));
    }
    op_flush_rows(op, worker, op_lane(op, worker));
}

static void forget_behind_floor(struct op *op, struct worker *worker, struct gate_shard *shard)
{
    struct buffer *key = &op_lane(op, worker)->bytes;
    struct bag_entry entry;
    while (bag_first(&shard->ahead, &entry) &&
           is_behind(op, compare_encoded(entry.key, buffer_text(&shard->floor)))) {
        key->length = 0;
        buffer_append_text(key, entry.key);
        bag_add(&shard->ahead, buffer_text(key), -entry.count);
    }
}

/* Takes an encoded bound, and then its floor if it has one. */
static void set_bound(struct gate_shard *shard, struct text encoded)
{
    struct text bound = ordered_take(&encoded);
    shard->bound.length = shard->floor.length = 0;
    buffer_append_text(&shard->bound, bound);
    buffer_append_text(&shard->floor, encoded.length > 0 ? encoded : bound);
}

static void move(struct op *op, struct worker *worker, struct gate_shard *shard,
                 struct text encoded)
{
    struct text from = buffer_text(&shard->bound), rest = encoded, to = ordered_take(&rest);
    int sign = is_lower_bound(op) ? -1 : 1; /* of the rows that a rising bound passes */
    if (from.length == 0 && is_lower_bound(op))
        emit_between(op, worker, shard, to, from, 1); /* with no bound, nothing had passed */
    else if (text_compare(to, from) >= 0)
        emit_between(op, worker, shard, from, to, sign);
    else if (has_floor(op))
        emit_between(op, worker, shard, to, from, -sign);
    else
        return;
    set_bound(shard, encoded);
    forget_behind_floor(op, worker, shard);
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

static struct value decode_bound(const struct buffer *bound, enum storage storage)
{
    struct text encoded = buffer_text(bound);
    return encoded.length > 0 ? ordered_read(&encoded, storage, ASCENDING, NULL)
                              : (struct value){.is_null = true};
}

static bool has_passed(const struct op *op, enum storage storage, struct value bound,
                       struct value position)
{
    return !bound.is_null && is_behind(op, value_compare(storage, position, bound));
}

static void admit(struct op *op, struct worker *worker, struct gate_shard *shard,
                  struct key_run run)
{
    struct lane *lane = op_lane(op, worker);
    struct batch *rows = &lane->out;
    op_unpack_run(exchange_layout(op->exchanges[0]), run, rows);
    const struct vector *times = rows->columns;
    struct value bound = decode_bound(&shard->bound, times->storage);
    struct value floor = decode_bound(&shard->floor, times->storage);

    uint16_t passing[BATCH_ROWS];
    size_t count = 0;
    for (size_t row = 0; row < run.count; row++) {
        if (times->missing[row])
            continue;
        struct value time = position_of(op, vector_get(times, row));
        if (!op->hub->is_last_tick && !has_passed(op, times->storage, floor, time))
            hold(op, shard, &lane->bytes, rows, row);
        if (!bound.is_null && has_passed(op, times->storage, bound, time) != is_lower_bound(op))
            passing[count++] = (uint16_t)row;
    }
    batch_keep_rows(rows, passing, count);
    op_flush_rows(op, worker, lane);
}

static struct batch *bounds_batch(struct op *op, struct lane *lane)
{
    if (!lane->own) {
        const struct type types[] = {op->node->types[0], op->node->types[0]};
        struct batch batch = op_batch(&lane->arena, types, COUNT_OF(types));
        lane->own = arena_copy(&lane->arena, &batch, sizeof batch);
    }
    return lane->own;
}

/* Adds up the bounds that have come and gone, each with its floor. */
static void collect_bounds(struct op *op, struct worker *worker, size_t index, struct bag *out)
{
    struct collector collector = {.shard = index};
    for (struct key_run run; exchange_collect(op->exchanges[1], &collector, &run);) {
        struct lane *lane = op_lane(op, worker);
        struct batch *bounds = bounds_batch(op, lane);
        op_unpack_run(exchange_layout(op->exchanges[1]), run, bounds);
        for (size_t row = 0; row < run.count; row++) {
            lane->bytes.length = 0;
            for (size_t i = 0; i <= has_floor(op) && !bounds->columns[i].missing[row]; i++)
                ordered_write(&lane->bytes, bounds->columns[i].storage, ASCENDING,
                              bound_position(op, vector_get(&bounds->columns[i], row)));
            if (lane->bytes.length > 0)
                bag_add(out, buffer_text(&lane->bytes), bounds->weights[row]);
        }
    }
}

static void tick(struct op *op, struct worker *worker, size_t index)
{
    struct gate_shard *shard = &((struct gate *)op)->shards[index];
    struct bag bounds = {0};
    collect_bounds(op, worker, index, &bounds);
    struct bag_entry entry;
    for (struct bag_cursor cursor = bag_start(&bounds); bag_next(&cursor, &entry);) {
        if (entry.count > 0)
            move(op, worker, shard, entry.key);
    }
    bag_free(&bounds);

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
    if (has_floor(op))
        buffer_append_text(out, buffer_text(&shard->floor));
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
    write_position(op, &shard->floor, bound);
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
    set_bound(shard, bound);
    return bag_load(&shard->ahead, in);
}

const struct op_class GATE_OP = {
    .size = sizeof(struct gate),
    .state_offset = offsetof(struct gate, shards),
    .init = init,
    .clear = clear,
    .consume = op_consume_rows,
    .tick = tick,
    .save = save,
    .load = load,
};
