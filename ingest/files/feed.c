#include "ingest/files/feed.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/thread.h"
#include "ingest/files/escapes.h"
#include "ingest/files/split.h"
#include "ingest/files/stream.h"

enum {
    HEAD_BYTES = 48 << 10, /* read at a time while looking for the header */
    HEADROOM = 32 << 10,   /* before a block, for the unfinished row */
    PATIENCE_MS = 25,
};

#define NO_SEQUENCE UINT64_MAX

struct slot {
    struct buffer block;       /* HEADROOM bytes, then those read */
    _Atomic uint64_t sequence; /* of the chunk that its reader holds */
};

struct feed {
    const struct schema *schema;
    struct file_list files;
    enum split_kernel kernel;
    struct slot *slots;
    size_t slot_count;
    _Atomic uint64_t *bytes; /* per table */

    /* Guards what is read next. The stream and part change only when no block is unfinished. */
    pthread_mutex_t claim_lock;
    size_t visited, allowed; /* sources */
    size_t source;
    struct stream *stream;
    struct part *part;
    bool has_layout;
    struct extent unclaimed;
    uint64_t claimed;
    struct arena arena;

    /* These belong to the reader whose sequence number is `turn`. */
    struct buffer carry; /* read, but not yet in any chunk */
    struct survey carry_survey;
    uint64_t carry_line;
    struct dialect dialect;
    bool knows_escapes;

    /* Guards the rest. */
    pthread_mutex_t turn_lock;
    pthread_cond_t turn_passed;
    uint64_t turn;
    _Atomic uint64_t failed_sequence;
    size_t failed_offset;
    struct error failure;
};

struct feed *feed_create(const struct schema *schema, struct file_list files, size_t reader_count)
{
    struct feed *feed = memory_zeroed(1, sizeof *feed);
    feed->schema = schema;
    feed->files = files;
    feed->allowed = files.count;
    feed->kernel = split_best_kernel();
    feed->slots = arena_array(&feed->arena, reader_count, sizeof *feed->slots);
    feed->slot_count = reader_count;
    for (size_t i = 0; i < reader_count; i++)
        feed->slots[i].sequence = NO_SEQUENCE;
    feed->bytes = arena_array(&feed->arena, schema->table_count, sizeof *feed->bytes);
    feed->failed_sequence = NO_SEQUENCE;
    pthread_mutex_init(&feed->claim_lock, NULL);
    pthread_mutex_init(&feed->turn_lock, NULL);
    pthread_cond_init(&feed->turn_passed, NULL);
    return feed;
}

void feed_destroy(struct feed *feed)
{
    if (!feed)
        return;
    stream_close(feed->stream);
    for (size_t i = 0; i < feed->slot_count; i++)
        buffer_free(&feed->slots[i].block);
    buffer_free(&feed->carry);
    arena_free(&feed->arena);
    pthread_mutex_destroy(&feed->claim_lock);
    pthread_mutex_destroy(&feed->turn_lock);
    pthread_cond_destroy(&feed->turn_passed);
    memory_free(feed);
}

void feed_end_before(struct feed *feed, size_t source)
{
    feed->allowed = source;
}

uint64_t feed_bytes(const struct feed *feed, size_t table)
{
    return feed->bytes[table];
}

void feed_fail(struct feed *feed, const struct chunk *chunk, size_t offset,
               const struct error *error)
{
    pthread_mutex_lock(&feed->turn_lock);
    if (chunk->sequence < feed->failed_sequence ||
        (chunk->sequence == feed->failed_sequence && offset < feed->failed_offset)) {
        feed->failure = *error;
        feed->failed_offset = offset;
        feed->failed_sequence = chunk->sequence;
    }
    pthread_mutex_unlock(&feed->turn_lock);
}

/* A reader that still holds an earlier chunk may yet find an earlier fault. */
static enum read_result report_failure(struct feed *feed, struct error *error)
{
    for (size_t i = 0; i < feed->slot_count; i++) {
        if (feed->slots[i].sequence <= feed->failed_sequence) {
            clock_sleep(0.001);
            return READ_IDLE;
        }
    }
    pthread_mutex_lock(&feed->turn_lock);
    *error = feed->failure;
    pthread_mutex_unlock(&feed->turn_lock);
    return READ_FAILED;
}

/* Returns false if an earlier chunk has failed. The turn must be passed on either way. */
static bool await_turn(struct feed *feed, uint64_t sequence)
{
    pthread_mutex_lock(&feed->turn_lock);
    while (feed->turn != sequence)
        pthread_cond_wait(&feed->turn_passed, &feed->turn_lock);
    pthread_mutex_unlock(&feed->turn_lock);
    return feed->failed_sequence == NO_SEQUENCE;
}

static void pass_turn(struct feed *feed)
{
    pthread_mutex_lock(&feed->turn_lock);
    feed->turn++;
    pthread_cond_broadcast(&feed->turn_passed);
    pthread_mutex_unlock(&feed->turn_lock);
}

static void clear_block(struct buffer *block)
{
    block->length = 0;
    buffer_reserve(block, HEADROOM + FEED_BLOCK_BYTES + SPLIT_PADDING);
    block->length = HEADROOM;
}

static struct survey survey_block(const struct feed *feed, const struct part *part,
                                  const struct buffer *block)
{
    const struct text fresh = {block->bytes + HEADROOM, block->length - HEADROOM};
    return split_survey(feed->kernel, &part->layout.dialect, fresh);
}

/* Returns the carry and the block as one text. */
static struct text prepend_carry(const struct buffer *carry, struct buffer *block)
{
    const size_t fresh = block->length - HEADROOM;
    size_t start = HEADROOM;
    if (carry->length + SPLIT_PADDING > HEADROOM) {
        start = carry->length + SPLIT_PADDING;
        buffer_reserve(block, start);
        memmove(block->bytes + start, block->bytes + HEADROOM, fresh);
    }
    char *bytes = block->bytes + start - carry->length;
    if (carry->length > 0)
        memcpy(bytes, carry->bytes, carry->length);
    return (struct text){bytes, carry->length + fresh};
}

static size_t whole_rows(const struct feed *feed, struct text text, bool has_quotes)
{
    const struct dialect *dialect = &feed->dialect;
    if (has_quotes)
        return split_whole_rows(feed->kernel, dialect, text);
    const char *last = memrchr(text.bytes, dialect->line_break, text.length);
    return last ? (size_t)(last - text.bytes) + 1 : 0;
}

static void keep_carry(struct feed *feed, struct text rest)
{
    feed->carry.length = 0;
    memmove(buffer_reserve(&feed->carry, rest.length + SPLIT_PADDING), rest.bytes, rest.length);
    feed->carry.length = rest.length;
    feed->carry_survey =
        split_survey(feed->kernel, &feed->part->layout.dialect, buffer_text(&feed->carry));
}

/* Where rows called "Total" are data, the last of the file is still taken for totals. So one waits
 * in the carry until it is known to be the last or not. Returns how much of the text is left. */
static size_t hold_back_totals(const struct feed *feed, struct text rows, bool is_last,
                               struct chunk *chunk)
{
    if (feed->part->totals.verdicts[LABEL_BARE] != VERDICT_DATA)
        return rows.length;
    const char *totals = totals_at_end(&feed->dialect, rows);
    const struct text above = {rows.bytes, totals ? (size_t)(totals - rows.bytes) : 0};
    if (!totals || whole_rows(feed, above, true) != above.length)
        return rows.length;
    chunk->last_totals = is_last ? totals : NULL;
    return is_last ? rows.length : above.length;
}

/* Makes the chunk, which is empty if no row ends in the block. */
static bool cut(struct feed *feed, struct buffer *block, struct survey survey, bool is_last,
                struct chunk *chunk, struct error *error)
{
    const struct text text = prepend_carry(&feed->carry, block);
    const bool has_quotes = survey.has_quotes || feed->carry_survey.has_quotes;
    const bool weighs_escapes = has_quotes && !feed->knows_escapes &&
                                (survey.may_have_escapes || feed->carry_survey.may_have_escapes);
    if (weighs_escapes)
        feed->dialect.backslashes =
            escapes_fit_better(feed->dialect, feed->part->layout.width, text);
    if (text.length > ROW_BYTES_MAX &&
        whole_rows(feed, (struct text){text.bytes, ROW_BYTES_MAX}, has_quotes) == 0)
        return error_set(error, "%s:%" PRIu64 ": the row is longer than the limit of %d MiB%s",
                         feed->part->name, feed->carry_line, ROW_BYTES_MAX >> 20,
                         has_quotes ? "; look for a quote that is never closed" : "");

    const struct text rows = {text.bytes, whole_rows(feed, text, has_quotes)};
    const size_t length = hold_back_totals(feed, rows, is_last, chunk);
    chunk->part = feed->part;
    chunk->text = (struct text){text.bytes, length};
    chunk->dialect = feed->dialect;
    chunk->line = feed->carry_line;
    feed->knows_escapes |= weighs_escapes && escapes_matter(&feed->dialect, chunk->text);
    feed->carry_line += feed->carry_survey.lines + survey.lines;
    keep_carry(feed, (struct text){text.bytes + length, text.length - length});
    feed->carry_line -= feed->carry_survey.lines;
    return true;
}

/* Called with the claim lock, which it releases before it copies anything. */
static void read_side_by_side(struct feed *feed, struct buffer *block, struct chunk *chunk)
{
    struct extent extent = feed->unclaimed;
    if (extent.end - extent.start > FEED_BLOCK_BYTES)
        extent.end = extent.start + FEED_BLOCK_BYTES;
    feed->unclaimed.start = extent.end;
    feed->bytes[feed->files.sources[feed->source].table] += extent.end - extent.start;
    pthread_mutex_unlock(&feed->claim_lock);

    struct error error;
    bool ok = stream_read_at(feed->stream, extent, block->bytes + HEADROOM, &error) ||
              error_prefix(&error, "%s: ", feed->part->name);
    block->length += ok ? extent.end - extent.start : 0;
    const struct survey survey = survey_block(feed, feed->part, block);
    if (await_turn(feed, chunk->sequence) &&
        !(ok && cut(feed, block, survey, false, chunk, &error)))
        feed_fail(feed, chunk, 0, &error);
    pass_turn(feed);
}

static bool choose_source(struct feed *feed)
{
    if (feed->visited == feed->allowed)
        return false;
    feed->source = feed->visited++;
    return true;
}

/* Takes one step towards having a part: the next member of the stream, or the next stream. */
static bool open_part(struct feed *feed, struct error *error)
{
    const struct file_source source = feed->files.sources[feed->source];
    const struct table_schema *table = &feed->schema->tables[source.table];
    if (!feed->stream && !(feed->stream = stream_open(source.path, table->text.encoding, error)))
        return error_prefix(error, "%s: ", source.path);

    struct buffer name = {0};
    const enum stream_result result = stream_next_member(feed->stream, &name, error);
    if (result == STREAM_READY) {
        feed->part = arena_array(&feed->arena, 1, sizeof *feed->part);
        feed->part->source = feed->source;
        feed->part->table = table;
        feed->part->name = arena_string(&feed->arena, buffer_text(&name));
        feed->part->marks_seen =
            arena_array(&feed->arena, table->column_count, sizeof *feed->part->marks_seen);
        feed->has_layout = false;
    } else {
        stream_close(feed->stream);
        feed->stream = NULL;
    }
    buffer_free(&name);
    return result != STREAM_FAILED || error_prefix(error, "%s: ", source.path);
}

/* Looks for the layout in the carry, and once it is found leaves only rows there. */
static bool find_layout(struct feed *feed, bool is_whole, struct error *error)
{
    struct part *part = feed->part;
    struct file_layout *layout = &part->layout;
    buffer_reserve(&feed->carry, SPLIT_PADDING);
    const struct text head = buffer_text(&feed->carry);
    const enum layout_result result =
        file_layout_detect(part->table, part->name, head, is_whole, &feed->arena, layout, error);
    if (result != LAYOUT_FOUND)
        return result == LAYOUT_NEEDS_MORE || error_prefix(error, "%s: ", part->name);

    if (layout->title_lines > 0)
        log_info("%s: skipped %zu line%s above the header", part->name, layout->title_lines,
                 plural(layout->title_lines));
    const struct text above = {head.bytes, layout->body};
    feed->carry_line = 1 + split_survey(feed->kernel, &layout->dialect, above).lines;
    keep_carry(feed, (struct text){head.bytes + layout->body, head.length - layout->body});
    const enum totals option = part->table->text.totals;
    if (!layout->is_json && option != TOTALS_KEEP)
        part->totals = totals_survey(&layout->dialect, option, buffer_text(&feed->carry), is_whole);
    feed->dialect = layout->dialect;
    feed->knows_escapes = part->table->text.escape != NULL;
    feed->unclaimed = stream_take_rest(feed->stream);
    feed->has_layout = true;
    return true;
}

/* Gives the last row its line break. Whole rows come first: only when they are gone can what is
 * left be blamed on a quote. */
static bool finish_part(struct feed *feed, struct buffer *block, struct chunk *chunk,
                        struct error *error)
{
    if (feed->carry.length == 0) {
        feed->part = NULL;
        return true;
    }
    buffer_append_byte(block, feed->part->layout.dialect.line_break);
    if (!cut(feed, block, survey_block(feed, feed->part, block), true, chunk, error))
        return false;
    if (chunk->text.length == 0)
        return error_set(error, "%s:%" PRIu64 ": a quote in this row is never closed; %s",
                         feed->part->name, feed->carry_line,
                         escapes_advice(&feed->dialect, buffer_text(&feed->carry)));
    if (feed->carry.length == 0)
        feed->part = NULL;
    return true;
}

/* Takes as much as is there, since the first rows tell about the rest. A pipe is not awaited twice.
 */
static enum stream_result read_head(struct feed *feed, struct error *error)
{
    const size_t before = feed->carry.length;
    const size_t wanted = HEAD_BYTES + totals_survey_bytes(feed->part->table->text.totals);
    enum stream_result result = STREAM_READY;
    while (result == STREAM_READY && feed->carry.length < before + wanted) {
        const int patience_ms = feed->carry.length == before ? PATIENCE_MS : 0;
        result = stream_read(feed->stream, &feed->carry, HEAD_BYTES, patience_ms, error);
    }
    return result == STREAM_WAIT && feed->carry.length > before ? STREAM_READY : result;
}

/* For all that cannot be done side by side: headers, pipes, decompression and the end of a file.
 * The caller has both the claim lock and the turn. */
static bool read_in_turn(struct feed *feed, struct buffer *block, struct chunk *chunk,
                         struct error *error)
{
    const enum stream_result result =
        feed->has_layout ? stream_read(feed->stream, block, FEED_BLOCK_BYTES, PATIENCE_MS, error)
                         : read_head(feed, error);
    feed->bytes[feed->files.sources[feed->source].table] += stream_take_progress(feed->stream);
    if (result == STREAM_FAILED)
        return error_prefix(error, "%s: ", feed->part->name);
    if (result == STREAM_WAIT)
        return true;
    if (!feed->has_layout && !find_layout(feed, result == STREAM_END, error))
        return false;
    if (!feed->has_layout)
        return true;
    if (result == STREAM_END)
        return finish_part(feed, block, chunk, error);
    return cut(feed, block, survey_block(feed, feed->part, block), false, chunk, error);
}

/* The lock is held while a pipe is awaited, so a reader does not wait for it for long. */
static bool lock_claims(struct feed *feed)
{
    return thread_lock_by(&feed->claim_lock, clock_utc_micros() + PATIENCE_MS * INT64_C(1000));
}

/* Takes one step through the input, which may or may not give rows. Returns false at its end. */
static bool advance(struct feed *feed, struct slot *slot, struct chunk *chunk)
{
    clear_block(&slot->block);
    if (!lock_claims(feed))
        return true;
    slot->sequence = chunk->sequence = feed->claimed++;
    if (feed->unclaimed.start < feed->unclaimed.end) {
        read_side_by_side(feed, &slot->block, chunk);
        return true;
    }

    bool has_more = true;
    if (await_turn(feed, chunk->sequence)) {
        struct error error;
        has_more = feed->stream || choose_source(feed);
        if (has_more && !(feed->part ? read_in_turn(feed, &slot->block, chunk, &error)
                                     : open_part(feed, &error)))
            feed_fail(feed, chunk, 0, &error);
    }
    pass_turn(feed);
    pthread_mutex_unlock(&feed->claim_lock);
    return has_more;
}

enum read_result feed_next(struct feed *feed, size_t reader, struct chunk *out, struct error *error)
{
    struct slot *slot = &feed->slots[reader];
    const double deadline = clock_seconds() + PATIENCE_MS / 1000.0;
    slot->sequence = NO_SEQUENCE;
    *out = (struct chunk){0};
    while (feed->failed_sequence == NO_SEQUENCE) {
        if (clock_seconds() > deadline)
            return READ_IDLE;
        const bool has_more = advance(feed, slot, out);
        if (out->text.length > 0)
            return READ_BATCH;
        slot->sequence = NO_SEQUENCE;
        if (!has_more)
            return READ_END;
    }
    return report_failure(feed, error);
}
