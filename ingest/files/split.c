/* With one bit per byte, the running parity of the quotes tells which bytes lie inside them.
 * That holds as long as every quote is where a careful writer puts one, which the same masks
 * check. Otherwise the text is read again a field at a time. */
#include "ingest/files/split.h"

#include "core/cpu.h"
#include "core/memory.h"
#include "ingest/files/escapes.h"
#include "ingest/files/split_kernel.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are read low byte first");

/* What one group of 64 bytes tells the next. */
struct quoting {
    uint64_t inside;          /* all ones within quotes */
    uint64_t after_separator; /* this and the next two: bit 0 describes the previous byte */
    uint64_t after_closing;
    uint64_t after_closing_return;
    uint64_t seen, doubled, misplaced; /* not 0 once there has been such a quote */
};

static ALWAYS_INLINE uint64_t running_parity(uint64_t bits)
{
#pragma GCC unroll 6
    for (unsigned shift = 1; shift < 64; shift *= 2)
        bits ^= bits << shift;
    return bits;
}

/* Returns the mask of the bytes outside quotes. */
static ALWAYS_INLINE uint64_t follow_quotes(struct quoting *state, struct masks masks)
{
    const uint64_t separators = masks.delimiters | masks.line_breaks;
    const uint64_t after_separator = separators << 1 | state->after_separator;
    state->after_separator = separators >> 63;
    if (!(state->seen |= masks.quotes))
        return UINT64_MAX;

    const uint64_t inside = running_parity(masks.quotes) ^ state->inside;
    const uint64_t opening = masks.quotes & inside;
    const uint64_t closing = masks.quotes & ~inside;
    const uint64_t after_closing = closing << 1 | state->after_closing;
    const uint64_t closing_return = after_closing & masks.returns & ~masks.line_breaks;

    state->doubled |= opening & after_closing;
    state->misplaced |= opening & ~(after_separator | after_closing);
    state->misplaced |= after_closing & ~(separators | masks.quotes | masks.returns);
    state->misplaced |= (closing_return << 1 | state->after_closing_return) & ~masks.line_breaks;
    state->inside = -(inside >> 63);
    state->after_closing = closing >> 63;
    state->after_closing_return = closing_return >> 63;
    return ~inside;
}

static ALWAYS_INLINE struct masks masks_at(classify_step *classify, const struct dialect *dialect,
                                           struct text text, size_t at)
{
    const struct punctuation punctuation = {dialect->delimiter.bytes[0], (char)dialect->quote,
                                            dialect->line_break};
    struct masks masks = classify(text.bytes + at, punctuation);
    if (dialect->quote == NO_QUOTE)
        masks.quotes = 0;
    if (__builtin_expect(text.length - at < 64, 0)) {
        const uint64_t present = (UINT64_C(1) << (text.length - at)) - 1;
        masks.delimiters &= present;
        masks.quotes &= present;
        masks.line_breaks &= present;
        masks.returns &= present;
        masks.non_ascii &= present;
    }
    return masks;
}

static ALWAYS_INLINE void split_with(classify_step *classify, emit_step *emit,
                                     struct dialect dialect, struct text text,
                                     struct separators *out)
{
    struct quoting quoting = {.after_separator = 1};
    int32_t *field_end = out->field_ends, *row_end = out->row_ends;
    uint64_t returns = 0, non_ascii = 0;
    for (size_t at = 0; at < text.length; at += 64) {
        const struct masks masks = masks_at(classify, &dialect, text, at);
        const uint64_t outside = follow_quotes(&quoting, masks);
        const uint64_t rows = masks.line_breaks & outside;
        const uint64_t fields = rows | (masks.delimiters & outside);
        emit(field_end, fields, (int32_t)at);
        emit(row_end, rows, (int32_t)at);
        field_end += __builtin_popcountll(fields);
        row_end += __builtin_popcountll(rows);
        returns |= masks.returns;
        non_ascii |= masks.non_ascii;
    }
    out->field_count = (size_t)(field_end - out->field_ends);
    out->row_count = (size_t)(row_end - out->row_ends);
    out->tidy = !quoting.misplaced;
    out->has_quotes = quoting.seen;
    out->has_doubled_quotes = quoting.doubled;
    out->has_returns = returns;
    out->has_non_ascii = non_ascii;
}

/* Returns false if a quote is misplaced. */
static ALWAYS_INLINE bool whole_rows_with(classify_step *classify, struct dialect dialect,
                                          struct text text, size_t *out)
{
    struct quoting quoting = {.after_separator = 1};
    size_t length = 0;
    for (size_t at = 0; at < text.length; at += 64) {
        const struct masks masks = masks_at(classify, &dialect, text, at);
        const uint64_t rows = masks.line_breaks & follow_quotes(&quoting, masks);
        const size_t through_last = at + 64 - (size_t)__builtin_clzll(rows | 1);
        length = rows ? through_last : length;
    }
    *out = length;
    return !quoting.misplaced;
}

static ALWAYS_INLINE struct survey survey_with(classify_step *classify, struct dialect dialect,
                                               struct text text)
{
    size_t lines = 0;
    uint64_t quotes = 0;
    for (size_t at = 0; at < text.length; at += 64) {
        const struct masks masks = masks_at(classify, &dialect, text, at);
        lines += (size_t)__builtin_popcountll(masks.line_breaks);
        quotes |= masks.quotes;
    }
    return (struct survey){.lines = lines, .has_quotes = quotes != 0};
}

/* The three loops above, so that each instruction set needs one function to hold them. */
struct job {
    enum { JOB_SPLIT, JOB_WHOLE_ROWS, JOB_SURVEY } kind;
    const struct dialect *dialect;
    struct text text;
    struct separators *separators;
    struct survey survey;
    size_t length;
    bool tidy;
};

static ALWAYS_INLINE void run_with(classify_step *classify, emit_step *emit, struct job *job)
{
    if (job->kind == JOB_SPLIT)
        split_with(classify, emit, *job->dialect, job->text, job->separators);
    else if (job->kind == JOB_WHOLE_ROWS)
        job->tidy = whole_rows_with(classify, *job->dialect, job->text, &job->length);
    else
        job->survey = survey_with(classify, *job->dialect, job->text);
}

#ifdef __x86_64__
WITH_AVX2 static void run_avx2(struct job *job)
{
    run_with(classify_avx2, emit_portable, job);
}

WITH_AVX512 static void run_avx512(struct job *job)
{
    run_with(classify_avx512, emit_avx512, job);
}
#endif

static void run(enum split_kernel kernel, struct job *job)
{
    switch (kernel) {
#ifdef __x86_64__
    case SPLIT_AVX512:
        run_avx512(job);
        break;
    case SPLIT_AVX2:
        run_avx2(job);
        break;
#endif
    default:
        run_with(classify_portable, emit_portable, job);
    }
}

enum split_kernel split_best_kernel(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512bw"))
        return SPLIT_AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi"))
        return SPLIT_AVX2;
#endif
    return SPLIT_PORTABLE;
}

static bool suits_masks(const struct dialect *dialect, struct text text)
{
    return dialect->delimiter.length == 1 && !dialect_is_aligned(dialect) &&
           !(dialect->backslashes && escapes_matter(dialect, text));
}

/* Returns the length of the whole rows. `out` may be NULL. */
static size_t split_by_field(const struct dialect *dialect, struct text text,
                             struct separators *out)
{
    const char *end = text.bytes + text.length;
    size_t whole = 0;
    for (const char *at = text.bytes; (at = dialect_field_end(dialect, at, end)) < end;
         at = dialect_step_over(dialect, at)) {
        const int32_t offset = (int32_t)(at - text.bytes);
        if (out)
            out->field_ends[out->field_count++] = offset;
        if (*at != dialect->line_break)
            continue;
        if (out)
            out->row_ends[out->row_count++] = offset;
        whole = (size_t)offset + 1;
    }
    return whole;
}

static int32_t *offsets_create(size_t capacity)
{
    int32_t *offsets = memory_alloc((1 + capacity + 64) * sizeof *offsets);
    offsets[0] = -1;
    return offsets + 1;
}

void separators_free(struct separators *separators)
{
    if (separators->field_ends) {
        memory_free(separators->field_ends - 1);
        memory_free(separators->row_ends - 1);
    }
    *separators = (struct separators){0};
}

void split_text(enum split_kernel kernel, const struct dialect *dialect, struct text text,
                struct separators *out)
{
    /* Any byte could be a separator. Pages that are never written cost nothing. */
    if (out->capacity <= text.length) {
        separators_free(out);
        out->capacity = text.length + text.length / 2 + 1;
        out->field_ends = offsets_create(out->capacity);
        out->row_ends = offsets_create(out->capacity);
    }
    out->tidy = false;
    if (suits_masks(dialect, text))
        run(kernel, &(struct job){JOB_SPLIT, dialect, text, .separators = out});
    if (out->tidy)
        return;

    out->field_count = out->row_count = 0;
    out->has_quotes = out->has_doubled_quotes = out->has_returns = out->has_non_ascii = true;
    split_by_field(dialect, text, out);
}

size_t split_whole_rows(enum split_kernel kernel, const struct dialect *dialect, struct text text)
{
    struct job job = {JOB_WHOLE_ROWS, dialect, text, .tidy = false};
    if (suits_masks(dialect, text))
        run(kernel, &job);
    return job.tidy ? job.length : split_by_field(dialect, text, NULL);
}

struct survey split_survey(enum split_kernel kernel, const struct dialect *dialect,
                           struct text text)
{
    struct job job = {JOB_SURVEY, dialect, text, .survey = {0}};
    run(kernel, &job);
    job.survey.may_have_escapes = job.survey.has_quotes && (escapes_matter(dialect, text) ||
                                                            text_ends_with(text, text_of("\\")));
    return job.survey;
}
