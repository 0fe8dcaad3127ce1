#include "aggregators/edge.h"

#include "aggregators/expressions/program.h"
#include "aggregators/ledger.h"
#include "core/format.h"
#include "core/hash.h"

enum { DESCRIBED_COLUMNS_MAX = 12 };

struct target {
    struct edge *edge;
    size_t *slots; /* of its columns */
    struct batch results;
    struct batch survivors; /* made at the first failure */
};

/* The edges that have one filter. */
struct branch {
    const struct expr *filter;
    size_t filter_slot;      /* in the fanout's program */
    struct program *program; /* over the rows that pass */
    bool *reads;             /* which of the source's columns that needs */
    struct batch passed;
    struct target *targets;
    size_t target_count;
};

struct fanout {
    struct arena *arena;
    struct program *program; /* over all the rows */
    struct branch *branches;
    size_t branch_count;
};

/* Rows on their way along a branch. */
struct passage {
    struct worker *worker;
    struct program *program;
    const struct batch *source;
    const struct batch *batch;
    const uint16_t *origins; /* each row's place in `source`; NULL if the two are the same */
};

uint64_t edge_key(const struct edge *edge)
{
    return hash_combine(edge->consumer->node->state_key, edge->input);
}

static void destroy_program(void *program)
{
    program_destroy(program);
}

static struct program *new_program(struct arena *arena)
{
    struct program *program = program_create();
    arena_defer(arena, destroy_program, program);
    return program;
}

static struct branch *branch_for(struct fanout *fanout, const struct relation *relation)
{
    for (size_t i = 0; i < fanout->branch_count; i++) {
        if (expr_equal(fanout->branches[i].filter, relation->filter))
            return &fanout->branches[i];
    }
    struct branch *branch = &fanout->branches[fanout->branch_count++];
    size_t width = relation->source->column_count;
    branch->filter = relation->filter;
    branch->reads = arena_array(fanout->arena, width, sizeof *branch->reads);
    branch->program = fanout->program;
    if (branch->filter) {
        branch->filter_slot = program_add(fanout->program, branch->filter);
        branch->program = new_program(fanout->arena);
    }
    return branch;
}

static void add_target(struct arena *arena, struct branch *branch, struct edge *edge)
{
    const struct relation *relation = edge->relation;
    size_t count = relation->column_count;
    struct target target = {
        .edge = edge,
        .slots = arena_array(arena, count, sizeof *target.slots),
        .results.columns = arena_array(arena, count, sizeof(struct vector)),
        .results.column_count = count,
    };
    for (size_t i = 0; i < count; i++) {
        target.slots[i] = program_add(branch->program, relation->columns[i]);
        expr_mark_columns(relation->columns[i], branch->reads);
    }
    branch->targets = arena_extend(arena, branch->targets, branch->target_count, sizeof target);
    branch->targets[branch->target_count++] = target;
}

struct fanout *fanout_create(struct arena *arena, struct edge *const *edges, size_t count)
{
    struct fanout *fanout = arena_array(arena, 1, sizeof *fanout);
    fanout->arena = arena;
    fanout->program = new_program(arena);
    fanout->branches = arena_array(arena, count, sizeof *fanout->branches);
    for (size_t i = 0; i < count; i++)
        add_target(arena, branch_for(fanout, edges[i]->relation), edges[i]);
    return fanout;
}

/* Copies some rows of the wanted columns, or of all if `wanted` is NULL. */
static void gather(struct arena *arena, struct batch *out, const struct batch *in,
                   const bool *wanted, const uint16_t *rows, size_t count)
{
    if (!out->columns) {
        out->columns = arena_array(arena, in->column_count, sizeof *out->columns);
        out->column_count = in->column_count;
    }
    for (size_t i = 0; i < in->column_count; i++) {
        if (wanted && !wanted[i])
            continue;
        if (!out->columns[i].data)
            out->columns[i] = vector_create(arena, in->columns[i].storage);
        vector_gather(&out->columns[i], &in->columns[i], rows, count);
    }
    if (in->weights && !out->weights)
        out->weights = arena_array(arena, BATCH_ROWS, sizeof *out->weights);
    for (size_t i = 0; out->weights && i < count; i++)
        out->weights[i] = batch_weight(in, rows[i]);
    out->row_count = count;
}

/* Names the row by the columns that the edge reads. */
static void describe_row(struct buffer *out, const struct relation *relation,
                         const struct batch *batch, size_t row)
{
    const struct node *source = relation->source;
    bool *reads = memory_zeroed(source->column_count, sizeof *reads);
    relation_mark_columns(relation, reads);
    size_t described = 0;
    for (size_t i = 0; i < source->column_count && described < DESCRIBED_COLUMNS_MAX; i++) {
        enum type_id id = source->types[i].id;
        if (!reads[i] || id == TYPE_BYTES || id == TYPE_DECAYED)
            continue;
        buffer_printf(out, "%s%s = ", described++ ? ", " : ", in the row with ", source->names[i]);
        format_literal(out, source->types[i], vector_get(&batch->columns[i], row));
    }
    memory_free(reads);
}

static void record_failure(struct edge *edge, const struct passage *passage, size_t slot,
                           size_t row)
{
    if (passage->worker->rescanning)
        return;
    const struct node *source = edge->relation->source;
    size_t origin = passage->origins ? passage->origins[row] : row;
    if (source->kind == NODE_SCAN && origin < passage->worker->failed_row)
        passage->worker->failed_row = origin;

    /* One example is enough, unless its row may be retracted. */
    struct buffer message = {0};
    if (source->retracting || !atomic_exchange(&edge->has_example, true)) {
        program_explain_failure(passage->program, slot, row, &message);
        describe_row(&message, edge->relation, passage->source, origin);
    }
    struct value example = {.text = buffer_text(&message), .is_null = message.length == 0};
    ledger_add(passage->worker->failures, passage->worker, edge_key(edge), example,
               batch_weight(passage->batch, row));
    buffer_free(&message);
}

static const struct batch *drop_failures(struct arena *arena, struct target *target,
                                         const struct passage *passage)
{
    const struct batch *results = &target->results;
    uint16_t rows[BATCH_ROWS];
    size_t count = 0;
    for (size_t row = 0; row < results->row_count; row++) {
        size_t i = 0;
        while (i < results->column_count && !(results->columns[i].missing[row] & MISSING_FAILED))
            i++;
        if (i < results->column_count)
            record_failure(target->edge, passage, target->slots[i], row);
        else
            rows[count++] = (uint16_t)row;
    }
    gather(arena, &target->survivors, results, NULL, rows, count);
    return &target->survivors;
}

static void deliver(struct arena *arena, struct target *target, const struct passage *passage)
{
    struct batch *results = &target->results;
    results->row_count = passage->batch->row_count;
    results->weights = passage->batch->weights;
    bool failed = false;
    for (size_t i = 0; i < results->column_count; i++) {
        results->columns[i] = *program_result(passage->program, target->slots[i]);
        failed =
            failed || vector_any_missing(&results->columns[i], results->row_count, MISSING_FAILED);
    }
    const struct batch *batch = failed ? drop_failures(arena, target, passage) : results;
    if (batch->row_count == 0)
        return;

    struct op *consumer = target->edge->consumer;
    if (!passage->worker->rescanning &&
        !atomic_load_explicit(&consumer->has_work, memory_order_relaxed))
        atomic_store_explicit(&consumer->has_work, true, memory_order_relaxed);
    struct op *charged = op_charge(passage->worker, consumer);
    consumer->class->consume(consumer, passage->worker, target->edge->input, batch);
    op_charge(passage->worker, charged);
}

static size_t select_rows(const struct vector *condition, size_t count, uint16_t *restrict rows)
{
    size_t passed = 0;
    for (size_t i = 0; i < count; i++) {
        rows[passed] = (uint16_t)i;
        passed += (condition->integers[i] != 0) & !condition->missing[i];
    }
    return passed;
}

/* Narrows the passage to the rows that pass. `rows` must last as long as it does. */
static void apply_filter(struct fanout *fanout, struct branch *branch, struct passage *passage,
                         uint16_t *rows)
{
    const struct batch *batch = passage->source;
    const struct vector *condition = program_result(fanout->program, branch->filter_slot);
    if (vector_any_missing(condition, batch->row_count, MISSING_FAILED)) {
        for (size_t row = 0; row < batch->row_count; row++) {
            if (!(condition->missing[row] & MISSING_FAILED))
                continue;
            for (size_t i = 0; i < branch->target_count; i++)
                record_failure(branch->targets[i].edge, passage, branch->filter_slot, row);
        }
    }
    size_t count = select_rows(condition, batch->row_count, rows);
    if (count < batch->row_count) {
        gather(fanout->arena, &branch->passed, batch, branch->reads, rows, count);
        passage->batch = &branch->passed;
        passage->origins = rows;
    }
    passage->program = branch->program;
    program_start(branch->program, passage->batch);
}

static bool is_open(const struct target *target, const struct worker *worker)
{
    return !worker->rescanning || worker->rescanning == target->edge;
}

void fanout_send(struct fanout *fanout, struct worker *worker, const struct batch *batch)
{
    program_start(fanout->program, batch);
    for (size_t b = 0; b < fanout->branch_count; b++) {
        struct branch *branch = &fanout->branches[b];
        if (worker->rescanning && !expr_equal(worker->rescanning->relation->filter, branch->filter))
            continue;

        uint16_t rows[BATCH_ROWS];
        struct passage passage = {worker, fanout->program, batch, batch, NULL};
        if (branch->filter)
            apply_filter(fanout, branch, &passage, rows);
        for (size_t i = 0; i < branch->target_count && passage.batch->row_count > 0; i++) {
            if (is_open(&branch->targets[i], worker))
                deliver(fanout->arena, &branch->targets[i], &passage);
        }
    }
}
