#include "aggregators/call.h"

#include "core/cpu.h"

VECTORISED static void merge_flags(uint8_t *restrict out, const uint8_t *restrict in, uint8_t mask,
                                   size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] |= in[i] & mask;
}

/* Flags the rows that the arguments alone settle. */
static void inherit_missing(struct call *call)
{
    const struct binding *binding = call->expr->binding;
    uint8_t mask = MISSING_NULL | MISSING_FAILED;
    if (binding->flags & FUNCTION_SEES_MISSING) {
        if (binding->vector)
            return;
        mask = MISSING_FAILED;
    }
    for (size_t i = 0; i < call->arg_count; i++) {
        if (!call->args[i]->has_missing)
            continue;
        merge_flags(call->out->missing, call->args[i]->missing, mask, call->row_count);
        call->out->has_missing = true;
    }
}

/* Values are filled in place and read by their fields. Copying a whole one just after a part of it
 * was written would stall the processor for longer than most kernels take. */
static inline void load_argument(struct value *arg, const struct vector *vector, size_t row)
{
    arg->is_null = vector->missing[row] != 0;
    if (storage_size(vector->storage) == 8)
        memcpy(&arg->integer, &vector->integers[row], 8);
    else
        memcpy(&arg->wide, &vector->wides[row], 16);
}

static inline void store_result(struct vector *vector, size_t row,
                                const volatile struct value *result)
{
    if (vector->storage == STORAGE_TEXT)
        vector->texts[row] = (struct text){result->text.bytes, result->text.length};
    else if (vector->storage == STORAGE_WIDE)
        vector->wides[row] = result->wide;
    else if (vector->storage == STORAGE_REAL)
        vector->reals[row] = result->real;
    else
        vector->integers[row] = result->integer;
}

static void run_rows(struct call *call, row_kernel *kernel)
{
    struct vector *out = call->out;
    struct value *args = arena_array(call->arena, call->arg_count, sizeof *args);
    for (size_t row = 0; row < call->row_count; row++) {
        if (out->missing[row])
            continue;
        for (size_t i = 0; i < call->arg_count; i++)
            load_argument(&args[i], call->args[i], row);

        struct value result = {.wide = 0};
        call->text->length = 0;
        uint8_t missing = kernel(call, args, &result);
        if (missing || result.is_null)
            vector_set_missing(out, row, missing ? missing : MISSING_NULL);
        else
            store_result(out, row, &result);
    }
}

/* Rows that a kernel skipped would still point at an earlier batch's text. */
static void blank_missing_text(struct vector *vector, size_t count)
{
    for (size_t row = 0; row < count; row++)
        if (vector->missing[row])
            vector->texts[row] = (struct text){0};
}

const struct vector *call_run(struct call *call)
{
    const struct binding *binding = call->expr->binding;
    if (!binding->vector && !binding->row)
        return call->args[0];

    call->prepared = binding->prepared;
    call->timezone = binding->timezone;
    call->text->length = 0;
    vector_clear_missing(call->out);
    inherit_missing(call);
    if (binding->vector)
        binding->vector(call);
    else
        run_rows(call, binding->row);

    if (call->out->has_missing && call->out->storage == STORAGE_TEXT)
        blank_missing_text(call->out, call->row_count);
    return call->out;
}

void vector_fill(struct vector *vector, struct value value, size_t count)
{
    for (size_t row = 0; row < count; row++)
        vector_set(vector, row, value);
}

/* A vector with room for one row only. */
static const struct vector *single_row(struct arena *arena, const struct expr *constant)
{
    struct vector *vector = arena_array(arena, 1, sizeof *vector);
    vector->storage = type_storage(constant->type);
    vector->data = arena_array(arena, 1, storage_size(vector->storage));
    vector->missing = arena_array(arena, 1, 1);
    vector_set(vector, 0, constant->constant);
    return vector;
}

const struct expr *call_fold(struct arena *arena, const struct expr *expr)
{
    struct arena scratch = {0};
    struct buffer text = {0};
    size_t count = call_input_count(expr);
    const struct vector **args = arena_array(&scratch, count, sizeof(const struct vector *));
    for (size_t i = 0; i < count; i++)
        args[i] = single_row(&scratch, expr->args[i]);

    struct vector out = vector_create(&scratch, type_storage(expr->type));
    struct call call = {
        .expr = expr,
        .args = args,
        .arg_count = count,
        .row_count = 1,
        .out = &out,
        .arena = &scratch,
        .text = &text,
        .program_arena = &scratch,
    };
    const struct vector *result = call_run(&call);
    if (!(result->missing[0] & MISSING_FAILED))
        expr = expr_typed_constant(arena, expr->type, vector_get(result, 0));

    buffer_free(&text);
    arena_free(&scratch);
    return expr;
}
