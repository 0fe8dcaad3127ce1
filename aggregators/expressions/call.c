#include "aggregators/expressions/call.h"

#include "core/cpu.h"
#include "core/hash.h"

enum { MEMO_SLOTS = 4 * BATCH_ROWS, MEMO_ROWS_MIN = 64, MEMO_PAUSE_BATCHES = 32 };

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

static ALWAYS_INLINE void run_row(struct call *call, struct value *args, size_t row)
{
    for (size_t i = 0; i < call->arg_count; i++)
        load_argument(&args[i], call->args[i], row);

    struct value result = {.wide = 0};
    call->text->length = 0;
    uint8_t missing = call->expr->binding->row(call, args, &result);
    if (missing || result.is_null)
        vector_set_missing(call->out, row, missing ? missing : MISSING_NULL);
    else
        store_result(call->out, row, &result);
}

/* The only argument that is not a constant, if the call reads or makes text; else NULL. */
static const struct vector *varying_argument(const struct call *call)
{
    const struct vector *varying = NULL;
    for (size_t i = 0; i < call->arg_count; i++) {
        if (call->expr->args[i]->kind == EXPR_CONSTANT)
            continue;
        if (varying)
            return NULL;
        varying = call->args[i];
    }
    bool has_text =
        varying && (varying->storage == STORAGE_TEXT || call->out->storage == STORAGE_TEXT);
    return has_text ? varying : NULL;
}

/* Whether the rows hold the same bits: 0.0 and -0.0 are equal, but are not written alike. */
static inline bool is_same_value(const struct vector *vector, size_t a, size_t b)
{
    if (vector->missing[a] != vector->missing[b])
        return false;
    if (vector->storage == STORAGE_TEXT)
        return text_equal(vector->texts[a], vector->texts[b]);
    size_t size = storage_size(vector->storage);
    return memcmp((char *)vector->data + a * size, (char *)vector->data + b * size, size) == 0;
}

/* Places, brands and attributes come again and again, so compute each once in a batch. */
static void run_distinct_rows(struct call *call, struct value *args, const struct vector *varying)
{
    uint64_t hashes[BATCH_ROWS];
    memset(hashes, 0, call->row_count * sizeof *hashes);
    hash_vector(hashes, varying, call->row_count);

    struct vector *out = call->out;
    uint16_t computed[MEMO_SLOTS] = {0}; /* by hash, a row's number plus 1 */
    size_t repeats = 0;
    for (size_t row = 0; row < call->row_count; row++) {
        if (out->missing[row])
            continue;
        uint16_t *slot = &computed[hashes[row] % MEMO_SLOTS];
        if (*slot && is_same_value(varying, *slot - 1, row)) {
            vector_set(out, row, vector_get(out, *slot - 1));
            out->missing[row] = out->missing[*slot - 1];
            repeats++;
        } else {
            run_row(call, args, row);
            *slot = (uint16_t)(row + 1);
        }
    }
    if (repeats < call->row_count / 2)
        call->memo_pause = MEMO_PAUSE_BATCHES;
}

static void run_rows(struct call *call)
{
    struct value *args = arena_array(call->arena, call->arg_count, sizeof *args);
    const struct vector *varying = varying_argument(call);
    if (call->memo_pause > 0) {
        call->memo_pause--;
    } else if (varying && call->row_count >= MEMO_ROWS_MIN) {
        run_distinct_rows(call, args, varying);
        return;
    }
    for (size_t row = 0; row < call->row_count; row++) {
        if (!call->out->missing[row])
            run_row(call, args, row);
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

    assert(call->row_count <= call->out->capacity);
    call->prepared = binding->prepared;
    call->timezone = binding->timezone;
    call->text->length = 0;
    vector_clear_missing(call->out);
    inherit_missing(call);
    if (binding->vector)
        binding->vector(call);
    else
        run_rows(call);

    if (call->out->has_missing && call->out->storage == STORAGE_TEXT)
        blank_missing_text(call->out, call->row_count);
    return call->out;
}

void vector_fill(struct vector *vector, struct value value, size_t count)
{
    for (size_t row = 0; row < count; row++)
        vector_set(vector, row, value);
}

static const struct vector *single_row(struct arena *arena, const struct expr *constant)
{
    struct single_row *room = arena_array(arena, 1, sizeof *room);
    struct vector vector = vector_of_one(room, type_storage(constant->type), constant->constant);
    return arena_copy(arena, &vector, sizeof vector);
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
