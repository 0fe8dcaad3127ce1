#include "aggregators/expressions/program.h"

#include "aggregators/expressions/call.h"
#include "core/invariant.h"

/* One distinct subexpression. */
struct node {
    const struct expr *expr;
    size_t slot;
    struct node *next_in_bucket;

    const struct vector *result;
    uint64_t batch_number; /* that `result` belongs to */
    struct vector own;     /* created when first needed */

    struct node **inputs;
    const struct vector **input_vectors;
    struct call call;
};

struct program {
    struct arena arena;
    struct node **nodes;   /* by slot */
    struct node **buckets; /* by hash; as many as `capacity`, a power of two */
    size_t node_count;
    size_t capacity;

    const struct batch *batch;
    uint64_t batch_number;
    struct arena batch_arena;
    struct buffer text;
};

static struct node **bucket_of(struct program *program, const struct expr *expr)
{
    return &program->buckets[expr->hash & (program->capacity - 1)];
}

static void link_node(struct program *program, struct node *node)
{
    struct node **bucket = bucket_of(program, node->expr);
    node->next_in_bucket = *bucket;
    *bucket = node;
}

static void set_capacity(struct program *program, size_t capacity)
{
    program->capacity = capacity;
    program->nodes = memory_resize(program->nodes, capacity * sizeof(struct node *));
    memory_free(program->buckets);
    program->buckets = memory_zeroed(capacity, sizeof(struct node *));
    for (size_t i = 0; i < program->node_count; i++)
        link_node(program, program->nodes[i]);
}

struct program *program_create(void)
{
    struct program *program = memory_zeroed(1, sizeof *program);
    set_capacity(program, 16);
    return program;
}

void program_destroy(struct program *program)
{
    if (!program)
        return;
    arena_free(&program->batch_arena);
    arena_free(&program->arena);
    buffer_free(&program->text);
    memory_free(program->nodes);
    memory_free(program->buckets);
    memory_free(program);
}

static struct node *intern(struct program *program, const struct expr *expr);

static void prepare_call(struct program *program, struct node *node)
{
    size_t count = call_input_count(node->expr);
    node->inputs = arena_array(&program->arena, count, sizeof(struct node *));
    node->input_vectors = arena_array(&program->arena, count, sizeof(const struct vector *));
    for (size_t i = 0; i < count; i++)
        node->inputs[i] = intern(program, node->expr->args[i]);

    node->call = (struct call){
        .expr = node->expr,
        .args = node->input_vectors,
        .arg_count = count,
        .out = &node->own,
        .arena = &program->batch_arena,
        .text = &program->text,
        .program_arena = &program->arena,
    };
}

static struct node *intern(struct program *program, const struct expr *expr)
{
    for (struct node *node = *bucket_of(program, expr); node; node = node->next_in_bucket)
        if (expr_equal(node->expr, expr))
            return node;

    struct node *node = arena_array(&program->arena, 1, sizeof *node);
    node->expr = expr;
    if (expr->kind == EXPR_CALL)
        prepare_call(program, node);

    if (program->node_count == program->capacity)
        set_capacity(program, 2 * program->capacity);
    node->slot = program->node_count++;
    program->nodes[node->slot] = node;
    link_node(program, node);
    return node;
}

size_t program_add(struct program *program, const struct expr *expr)
{
    return intern(program, expr)->slot;
}

void program_start(struct program *program, const struct batch *batch)
{
    program->batch = batch;
    program->batch_number++;
    arena_reset(&program->batch_arena);
}

static void create_own_vector(struct program *program, struct node *node)
{
    const struct expr *expr = node->expr;
    if (expr->kind == EXPR_CALL && !expr->binding->vector && !expr->binding->row)
        return;
    node->own = vector_create(&program->arena, type_storage(expr->type));
    if (expr->kind == EXPR_CONSTANT)
        vector_fill(&node->own, expr->constant, BATCH_ROWS);
}

static const struct vector *evaluate(struct program *program, struct node *node)
{
    if (node->expr->kind == EXPR_COLUMN)
        return &program->batch->columns[node->expr->column];
    if (!node->own.data)
        create_own_vector(program, node);
    if (node->expr->kind == EXPR_CONSTANT)
        return &node->own;

    if (node->batch_number != program->batch_number) {
        for (size_t i = 0; i < node->call.arg_count; i++)
            node->input_vectors[i] = evaluate(program, node->inputs[i]);
        node->call.row_count = program->batch->row_count;
        node->result = call_run(&node->call);
        node->batch_number = program->batch_number;
    }
    return node->result;
}

const struct vector *program_result(struct program *program, size_t slot)
{
    assert(program->batch && slot < program->node_count);
    return evaluate(program, program->nodes[slot]);
}

/* The input whose failure a call passed on, or NULL if the call itself failed. */
static struct node *failed_input(const struct node *node, size_t row)
{
    bool is_case = expr_is_call(node->expr, "case");
    for (size_t i = 0; i < node->call.arg_count; i++) {
        if (is_case && i % 2 == 1) {
            const struct vector *condition = node->input_vectors[i - 1];
            if (condition->missing[row] || !condition->integers[row])
                continue;
        }
        if (node->input_vectors[i]->missing[row] & MISSING_FAILED)
            return node->inputs[i];
    }
    return NULL;
}

/* Appends the call with the row's values in place of its arguments. */
static void write_with_values(struct program *program, const struct node *node, size_t row,
                              struct buffer *out)
{
    struct arena *arena = &program->batch_arena;
    struct expr shown = *node->expr;
    shown.args = arena_array(arena, shown.arg_count, sizeof(const struct expr *));
    for (size_t i = 0; i < shown.arg_count; i++) {
        const struct expr *arg = node->expr->args[i];
        if (i < node->call.arg_count)
            arg = expr_typed_constant(arena, arg->type, vector_get(node->input_vectors[i], row));
        shown.args[i] = arg;
    }
    expr_write(out, &shown, NULL);
}

static struct node *innermost_failure(struct program *program, size_t slot, size_t row)
{
    struct node *node = program->nodes[slot];
    evaluate(program, node);
    for (struct node *input; (input = failed_input(node, row));)
        node = input;
    return node;
}

void program_name_failure(struct program *program, size_t slot, size_t row, struct buffer *out)
{
    struct node *node = innermost_failure(program, slot, row);
    const struct expr *expr = node->expr;
    const char *invalid = expr->kind == EXPR_CALL ? expr->binding->invalid : NULL;
    if (evaluate(program, node)->missing[row] & MISSING_OVERFLOW)
        buffer_printf(out, "the result does not fit %s", type_name(expr->type).text);
    else
        buffer_append_string(out, invalid ? invalid : "there is no result for these arguments");
}

void program_explain_failure(struct program *program, size_t slot, size_t row, struct buffer *out)
{
    const struct node *node = innermost_failure(program, slot, row);
    if (node->expr->kind == EXPR_CALL) {
        write_with_values(program, node, row, out);
        buffer_append_string(out, ": ");
    }
    program_name_failure(program, slot, row, out);
}
