#include "aggregators/edge.h"

#include "aggregators/expressions/program.h"
#include "aggregators/system_view.h"
#include "core/format.h"
#include "core/hash.h"

enum { DESCRIBED_COLUMNS_MAX = 12 };

struct target {
    struct edge *edge;
    size_t *slots; /* of its columns */
    struct batch results;
    struct batch survivors; /* made at the first failure */
    int64_t *row_numbers;   /* made when needed, for a screen */
};

/* Rows on their way along a branch. */
struct passage {
    struct program *program;
    const struct batch *source;
    const struct batch *batch;
    const uint16_t *origins; /* each row's place in `source`; NULL if the two are the same */
};

/* The edges that have one filter. */
struct branch {
    const struct expr *filter;
    size_t filter_slot;      /* in the fanout's program */
    struct program *program; /* over the rows that pass */
    bool *reads;             /* which of the source's columns that needs */
    struct target *targets;
    size_t target_count;

    /* Of the loaded batch, once some target has asked for it. */
    struct passage passage; /* its batch is NULL until then */
    bool has_filter_failed;
    struct batch passed;
    uint16_t *origins;
};

struct fanout {
    struct arena *arena;
    struct program *program; /* over all the rows */
    struct branch *branches;
    size_t branch_count;
    const struct batch *batch;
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
        branch->origins = arena_array(fanout->arena, BATCH_ROWS, sizeof *branch->origins);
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
        out->capacity = BATCH_ROWS;
    }
    batch_resize(out, count);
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

static size_t origin_of(const struct passage *passage, size_t row)
{
    return passage->origins ? passage->origins[row] : row;
}

static void count_failure(struct worker *worker, struct edge *edge, const struct passage *passage,
                          size_t slot, size_t row)
{
    /* One example is enough, unless its row may be retracted. */
    struct buffer message = {0};
    if (edge->relation->source->retracting || !atomic_exchange(&edge->has_example, true)) {
        program_explain_failure(passage->program, slot, row, &message);
        describe_row(&message, edge->relation, passage->source, origin_of(passage, row));
    }
    struct value example = {.text = buffer_text(&message), .is_null = message.length == 0};
    system_view_add(worker->failures, worker, edge_key(edge), example,
                    batch_weight(passage->batch, row));
    buffer_free(&message);
}

/* Within a screen, a row's weight is the number of the scan's row that it came from. */
static void blame(struct faults *faults, const struct edge *edge, const struct passage *passage,
                  size_t slot, size_t row)
{
    const struct screen *screen = edge->consumer->node->screen;
    size_t culprit = edge->relation->source->kind == NODE_SCAN
                         ? origin_of(passage, row)
                         : (size_t)passage->batch->weights[row];
    uint8_t failure = program_result(passage->program, slot)->missing[row];
    if (!(failure & screen->failures) || faults->causes[culprit])
        return;
    struct buffer cause = {0};
    buffer_printf(&cause, "view %s: ", screen->view);
    if (screen->hides_values)
        program_name_failure(passage->program, slot, row, &cause);
    else
        program_explain_failure(passage->program, slot, row, &cause);
    faults_add(faults, culprit, buffer_text(&cause));
    buffer_free(&cause);
}

static void record_failure(struct worker *worker, struct edge *edge, const struct passage *passage,
                           size_t slot, size_t row)
{
    if (worker->screening)
        blame(worker->screening, edge, passage, slot, row);
    else if (!worker->rescanning)
        count_failure(worker, edge, passage, slot, row);
}

static const struct batch *drop_failures(struct arena *arena, struct worker *worker,
                                         struct target *target, const struct passage *passage)
{
    const struct batch *results = &target->results;
    uint16_t rows[BATCH_ROWS];
    size_t count = 0;
    for (size_t row = 0; row < results->row_count; row++) {
        size_t i = 0;
        while (i < results->column_count && !(results->columns[i].missing[row] & MISSING_FAILED))
            i++;
        if (i < results->column_count)
            record_failure(worker, target->edge, passage, target->slots[i], row);
        else
            rows[count++] = (uint16_t)row;
    }
    gather(arena, &target->survivors, results, NULL, rows, count);
    return &target->survivors;
}

static int64_t *number_rows(struct arena *arena, struct target *target,
                            const struct passage *passage)
{
    if (!target->row_numbers)
        target->row_numbers = arena_array(arena, BATCH_ROWS, sizeof *target->row_numbers);
    for (size_t row = 0; row < passage->batch->row_count; row++)
        target->row_numbers[row] = (int64_t)origin_of(passage, row);
    return target->row_numbers;
}

static bool only_adds(const struct batch *batch)
{
    for (size_t row = 0; batch->weights && row < batch->row_count; row++) {
        if (batch->weights[row] <= 0)
            return false;
    }
    return true;
}

static void deliver(struct arena *arena, struct worker *worker, struct target *target,
                    const struct passage *passage)
{
    struct op *consumer = target->edge->consumer;
    struct batch *results = &target->results;
    results->row_count = passage->batch->row_count;
    results->weights = passage->batch->weights;
    if (worker->screening && !results->weights && consumer->output_count > 0)
        results->weights = number_rows(arena, target, passage);
    bool failed = false;
    for (size_t i = 0; i < results->column_count; i++) {
        results->columns[i] = *program_result(passage->program, target->slots[i]);
        failed =
            failed || vector_any_missing(&results->columns[i], results->row_count, MISSING_FAILED);
    }
    const struct batch *batch = failed ? drop_failures(arena, worker, target, passage) : results;
    if (batch->row_count == 0)
        return;

    /* The small states, such as one value for a `min`, rely on the second. */
    assert_slow(batch_is_sound(batch));
    assert_slow(worker->screening || target->edge->relation->source->retracting ||
                only_adds(batch));
    if (!worker->rescanning && !atomic_load_explicit(&consumer->has_work, memory_order_relaxed))
        atomic_store_explicit(&consumer->has_work, true, memory_order_relaxed);
    struct op *charged = op_charge(worker, consumer);
    consumer->class->consume(consumer, worker, target->edge->input, batch);
    op_charge(worker, charged);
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

static struct passage whole_batch(const struct fanout *fanout)
{
    return (struct passage){fanout->program, fanout->batch, fanout->batch, NULL};
}

static void apply_filter(struct fanout *fanout, struct branch *branch)
{
    const struct batch *batch = fanout->batch;
    struct passage *passage = &branch->passage;
    *passage = whole_batch(fanout);
    if (!branch->filter)
        return;
    const struct vector *condition = program_result(fanout->program, branch->filter_slot);
    branch->has_filter_failed = vector_any_missing(condition, batch->row_count, MISSING_FAILED);
    size_t count = select_rows(condition, batch->row_count, branch->origins);
    if (count < batch->row_count) {
        gather(fanout->arena, &branch->passed, batch, branch->reads, branch->origins, count);
        passage->batch = &branch->passed;
        passage->origins = branch->origins;
    }
    passage->program = branch->program;
    program_start(branch->program, passage->batch);
}

static void record_filter_failures(struct fanout *fanout, struct worker *worker,
                                   const struct branch *branch, struct edge *edge)
{
    struct passage passage = whole_batch(fanout);
    const struct vector *condition = program_result(fanout->program, branch->filter_slot);
    for (size_t row = 0; row < fanout->batch->row_count; row++) {
        if (condition->missing[row] & MISSING_FAILED)
            record_failure(worker, edge, &passage, branch->filter_slot, row);
    }
}

static bool is_open(const struct edge *edge, const struct worker *worker)
{
    if (worker->rescanning)
        return worker->rescanning == edge;
    return (worker->screening != NULL) == (edge->consumer->node->screen != NULL);
}

void fanout_load(struct fanout *fanout, const struct batch *batch)
{
    assert(batch->row_count <= BATCH_ROWS);
    fanout->batch = batch;
    program_start(fanout->program, batch);
    for (size_t b = 0; b < fanout->branch_count; b++)
        fanout->branches[b].passage.batch = NULL;
}

void fanout_send(struct fanout *fanout, struct worker *worker)
{
    for (size_t b = 0; b < fanout->branch_count; b++) {
        struct branch *branch = &fanout->branches[b];
        for (size_t i = 0; i < branch->target_count; i++) {
            struct target *target = &branch->targets[i];
            if (!is_open(target->edge, worker))
                continue;
            if (!branch->passage.batch)
                apply_filter(fanout, branch);
            if (branch->has_filter_failed)
                record_filter_failures(fanout, worker, branch, target->edge);
            if (branch->passage.batch->row_count > 0)
                deliver(fanout->arena, worker, target, &branch->passage);
        }
    }
}
