/* GROUP BY. Workers aggregate into the exchange, and a tick merges those partial groups into the
 * shards. The first change to a group retracts its old row, and the end of the tick emits its new
 * one, so nothing but the accumulators is stored. */
#include "aggregators/operators/group.h"

#include <math.h>

#include "core/wire.h"

struct member {
    const struct aggregate *aggregate;
    const struct accumulator *accumulator; /* NULL for count(*), which is the row's weight */
    size_t argument;                       /* its column in the input */
    size_t offset;                         /* of its state in a row */
};

struct group {
    struct op op;
    struct member *members;
    size_t member_count;
    const struct layout *layout;
    struct table shards[SHARD_COUNT];
    atomic_bool is_out_of_order;
};

/* The groups of one shard that have changed in this tick. */
struct touched {
    uint64_t **rows;
    size_t count, capacity;
};

/* How a shard's table stood when the tick began, and the rows that it has taken since. */
struct inflow {
    size_t old_count, rows;
};

static void release_states(const void *context, uint64_t *row)
{
    const struct group *group = context;
    for (size_t i = 0; i < group->member_count; i++) {
        const struct member *member = &group->members[i];
        if (member->accumulator && member->accumulator->release)
            member->accumulator->release(row + member->offset);
    }
}

static void save_states(const void *context, const uint64_t *row, struct buffer *out)
{
    const struct group *group = context;
    for (size_t i = 0; i < group->member_count; i++) {
        const struct accumulator *accumulator = group->members[i].accumulator;
        const uint64_t *state = row + group->members[i].offset;
        if (accumulator && accumulator->save)
            accumulator->save(state, out);
        else if (accumulator)
            buffer_append(out, state, accumulator->words * sizeof *state);
    }
}

static bool load_states(const void *context, uint64_t *row, struct text *in)
{
    const struct group *group = context;
    bool intact = true;
    for (size_t i = 0; intact && i < group->member_count; i++) {
        const struct accumulator *accumulator = group->members[i].accumulator;
        uint64_t *state = row + group->members[i].offset;
        if (accumulator && accumulator->load)
            intact = accumulator->load(state, in);
        else if (accumulator)
            intact = wire_get_words(in, state, accumulator->words);
    }
    return intact;
}

static void init(struct op *op)
{
    struct group *group = (struct group *)op;
    const struct node *node = op->node;
    group->member_count = node->group.aggregate_count;
    group->members = arena_array(&op->arena, group->member_count, sizeof *group->members);

    size_t words = 0;
    size_t argument = node->key_count;
    for (size_t i = 0; i < group->member_count; i++) {
        struct member *member = &group->members[i];
        struct aggregate aggregate = node->group.aggregates[i];
        aggregate.is_out_of_order = &group->is_out_of_order;
        member->aggregate = arena_copy(&op->arena, &aggregate, sizeof aggregate);
        if (member->aggregate->kind == AGGREGATE_ROWS)
            continue;
        member->accumulator =
            aggregate_accumulator(member->aggregate, node->inputs[0].source->retracting);
        member->argument = argument++;
        member->offset = words;
        words += member->accumulator->words;
        if (member->accumulator->release)
            op->payload = (struct payload_class){release_states, save_states, load_states, group};
    }
    op->exchanges[0] =
        exchange_create(&op->arena, op->hub, node->types, node->key_count, node->shard_keys, words);
    group->layout = exchange_layout(op->exchanges[0]);
    for (size_t i = 0; i < group->member_count; i++)
        group->members[i].offset += group->layout->key_words;
}

/* With no keys, there is a row even for no input. An empty change brings it about. */
static void start(struct op *op, struct worker *worker)
{
    if (op->node->key_count > 0)
        return;
    exchange_add(op->exchanges[0], worker->index,
                 &(struct batch){.row_count = 1, .weights = &(int64_t){0}});
    op->has_work = true;
}

static void clear(struct op *op, size_t shard)
{
    struct group *group = (struct group *)op;
    table_free(&group->shards[shard], group->layout, op->payload);
}

/* Counts each row as often as its last column says. */
static struct batch weigh(struct lane *lane, struct batch batch)
{
    if (!lane->own)
        lane->own = arena_array(&lane->arena, BATCH_ROWS, sizeof *batch.weights);
    int64_t *restrict weights = lane->own;
    const int64_t *counts = batch.columns[batch.column_count - 1].integers;
    for (size_t row = 0; row < batch.row_count; row++)
        weights[row] = counts[row] * batch.weights[row];
    batch.weights = weights;
    return batch;
}

static void consume(struct op *op, struct worker *worker, size_t input, const struct batch *batch)
{
    const struct group *group = (struct group *)op;
    struct batch weighed;
    if (op->node->group.is_weighted) {
        assert(batch->weights);
        weighed = weigh(op_lane(op, worker), *batch);
        batch = &weighed;
    }
    uint64_t *const *rows = exchange_add(op->exchanges[input], worker->index, batch);
    for (size_t i = 0; i < group->member_count; i++) {
        const struct member *member = &group->members[i];
        if (member->accumulator)
            member->accumulator->update(member->aggregate, rows, member->offset,
                                        &batch->columns[member->argument], batch->weights,
                                        batch->row_count);
    }
}

static void emit(struct group *group, struct worker *worker, uint64_t *const *rows, size_t count,
                 int64_t weight)
{
    if (count == 0)
        return;
    struct lane *lane = op_lane(&group->op, worker);
    struct batch *out = &lane->out;
    batch_resize(out, count);
    layout_unpack(group->layout, rows, count, out->columns);
    for (size_t i = 0; i < group->member_count; i++) {
        const struct member *member = &group->members[i];
        struct vector *column = &out->columns[group->layout->field_count + i];
        vector_clear_missing(column);
        if (member->accumulator) {
            member->accumulator->finish(member->aggregate, rows, member->offset, count, column,
                                        &lane->text);
            continue;
        }
        for (size_t row = 0; row < count; row++)
            column->integers[row] = row_weight(rows[row]);
    }
    for (size_t row = 0; row < count; row++)
        out->weights[row] = weight;
    op_flush_rows(&group->op, worker, lane);
}

static void reserve(struct touched *touched, size_t more)
{
    touched->rows = memory_grow(touched->rows, &touched->capacity, touched->count + more,
                                sizeof *touched->rows);
}

/* The table has moved its rows, so look for the marked ones again. */
static void find_touched(const struct group *group, const struct table *table,
                         struct touched *touched)
{
    size_t known = touched->count;
    touched->count = 0;
    uint64_t *rows[BATCH_ROWS];
    size_t position = 0;
    while (touched->count < known) {
        size_t count = table_scan(table, group->layout, &position, rows);
        assert(count > 0);
        for (size_t i = 0; i < count; i++) {
            touched->rows[touched->count] = rows[i];
            touched->count += (rows[i][0] & HEAD_TOUCHED) != 0;
        }
    }
}

/* Marks the rows, and returns in `old` those newly marked that were in the output. */
static size_t touch(struct touched *touched, uint64_t *const *rows, size_t count, bool shows_empty,
                    uint64_t **restrict old)
{
    uint64_t **restrict list = touched->rows;
    size_t listed = touched->count;
    size_t old_count = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t *row = rows[i];
        bool is_first = !(row[0] & HEAD_TOUCHED);
        row[0] |= HEAD_TOUCHED;
        list[listed] = old[old_count] = row;
        listed += is_first;
        old_count += is_first & (shows_empty | (row_weight(row) != 0));
    }
    touched->count = listed;
    return old_count;
}

/* If the table must grow, grows it at once by what the rest of the tick is likely to add. */
static void make_room(const struct group *group, size_t shard, struct table *table,
                      struct inflow inflow, size_t count)
{
    double new_share =
        fdim((double)table->count, (double)inflow.old_count) / (double)(inflow.rows + 1);
    double likely = new_share * (double)exchange_rows_left(group->op.exchanges[0], shard);
    table_reserve(table, group->layout, count + (size_t)fmin(likely, 2.0 * (double)table->count));
}

static void merge(struct group *group, struct worker *worker, struct table *table,
                  struct key_run partials, struct touched *touched)
{
    assert(table_has_room(table, partials.count)); /* or the touched rows would move */
    uint64_t *rows[BATCH_ROWS];
    bool shows_empty = group->layout->field_count == 0 && table->count > 0;
    table_upsert(table, group->layout, partials, rows, NULL);
    reserve(touched, partials.count + 1);

    uint64_t *others[BATCH_ROWS];
    emit(group, worker, others, touch(touched, rows, partials.count, shows_empty, others), -1);

    for (size_t i = 0; i < partials.count; i++) {
        others[i] = key_run_at(partials, i);
        row_add_weight(rows[i], row_weight(others[i]));
    }
    for (size_t i = 0; i < group->member_count; i++) {
        const struct member *member = &group->members[i];
        if (member->accumulator)
            member->accumulator->merge(member->aggregate, rows, others, member->offset,
                                       partials.count);
    }
}

/* Emits the touched groups, and removes those that have no rows left. */
static void settle(struct group *group, struct worker *worker, struct table *table,
                   const struct touched *touched)
{
    size_t key_size = group->layout->key_words * sizeof(uint64_t);
    bool is_keyless = group->layout->field_count == 0;
    struct buffer spent = {0}; /* copies of keys, since removal moves rows */
    uint64_t *rows[BATCH_ROWS];
    size_t count = 0;
    for (size_t i = 0; i < touched->count; i++) {
        uint64_t *row = touched->rows[i];
        row[0] &= ~(uint64_t)HEAD_TOUCHED;
        if (weight_checked(row_weight(row)) == 0 && !is_keyless) {
            release_states(group, row);
            buffer_append(&spent, row, key_size);
            continue;
        }
        rows[count++] = row;
        if (count == BATCH_ROWS) {
            emit(group, worker, rows, count, 1);
            count = 0;
        }
    }
    emit(group, worker, rows, count, 1);
    table_remove_all(table, group->layout, &spent);
}

/* With no aggregates a group's row never changes: it only comes and goes. Merging is then adding
 * weights, and the output of a stream that only grows has no retractions. Returns the change in
 * the number of overdrawn groups. */
static int64_t merge_distinct(struct group *group, struct worker *worker, struct table *table,
                              struct key_run partials)
{
    uint64_t *rows[BATCH_ROWS];
    table_upsert(table, group->layout, partials, rows, NULL);

    struct lane *lane = op_lane(&group->op, worker);
    uint64_t *changed[BATCH_ROWS] = {0};
    size_t count = 0;
    int64_t overdrawn = 0;
    for (size_t i = 0; i < partials.count; i++) {
        bool was_there = row_weight(rows[i]) > 0;
        overdrawn += row_post_weight(rows[i], row_weight(key_run_at(partials, i)));
        changed[count] = rows[i];
        lane->out.weights[count] = (row_weight(rows[i]) > 0) - was_there;
        count += lane->out.weights[count] != 0;
    }
    layout_unpack(group->layout, changed, count, lane->out.columns);
    batch_resize(&lane->out, count);
    op_flush_rows(&group->op, worker, lane);
    table_remove_spent(table, group->layout, partials, rows);
    return overdrawn;
}

static void tick(struct op *op, struct worker *worker, size_t shard)
{
    struct group *group = (struct group *)op;
    struct table *table = &group->shards[shard];
    bool is_keyless = op->node->key_count == 0;

    int64_t overdrawn = 0;
    struct touched touched = {0};
    struct inflow inflow = {.old_count = table->count};
    struct collector collector = {.shard = shard};
    for (struct key_run partials; exchange_collect(op->exchanges[0], &collector, &partials);) {
        if (!table_has_room(table, partials.count)) {
            make_room(group, shard, table, inflow, partials.count);
            find_touched(group, table, &touched);
        }
        inflow.rows += partials.count;
        if (group->member_count == 0 && !is_keyless)
            overdrawn += merge_distinct(group, worker, table, partials);
        else
            merge(group, worker, table, partials, &touched);
    }
    check_none_overdrawn(overdrawn);
    settle(group, worker, table, &touched);
    memory_free(touched.rows);
}

static void rescan(struct op *op, struct worker *worker, size_t shard)
{
    struct group *group = (struct group *)op;
    uint64_t *rows[BATCH_ROWS];
    size_t position = 0;
    for (size_t count; (count = table_scan(&group->shards[shard], group->layout, &position, rows));)
        emit(group, worker, rows, count, 1);
}

static void save(const struct op *op, size_t shard, struct buffer *out)
{
    const struct group *group = (const struct group *)op;
    table_save(&group->shards[shard], group->layout, op->payload, out);
}

static bool load(struct op *op, size_t shard, struct text *in)
{
    struct group *group = (struct group *)op;
    return table_load(&group->shards[shard], group->layout, op->payload, in);
}

bool group_read(const struct op *op, struct group_cursor *cursor, size_t aggregate,
                struct batch *keys, const uint64_t **states)
{
    const struct group *group = (const struct group *)op;
    uint64_t *rows[BATCH_ROWS];
    for (; cursor->shard < SHARD_COUNT; cursor->shard++, cursor->position = 0) {
        keys->row_count =
            table_scan(&group->shards[cursor->shard], group->layout, &cursor->position, rows);
        if (keys->row_count == 0)
            continue;
        layout_unpack(group->layout, rows, keys->row_count, keys->columns);
        for (size_t i = 0; i < keys->row_count; i++)
            states[i] = rows[i] + group->members[aggregate].offset;
        return true;
    }
    return false;
}

bool group_is_out_of_order(const struct op *op)
{
    return ((const struct group *)op)->is_out_of_order;
}

const struct op_class GROUP_OP = {
    .size = sizeof(struct group),
    .state_offset = offsetof(struct group, shards),
    .init = init,
    .clear = clear,
    .consume = consume,
    .start = start,
    .tick = tick,
    .rescan = rescan,
    .save = save,
    .load = load,
};
