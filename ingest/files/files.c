#include "ingest/files/files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/memory.h"
#include "ingest/files/chunk_decoder.h"
#include "ingest/files/split.h"
#include "ingest/values/field.h"

/* Offsets in a chunk fit in this many bits. */
enum { CHUNK_OFFSET_BITS = 25 };
static_assert(ROW_BYTES_MAX + FEED_BLOCK_BYTES < 1 << CHUNK_OFFSET_BITS, "offsets must fit");

struct table_counts {
    _Atomic uint64_t rows, rejects;
};

struct file_reader {
    struct reader reader;
    struct file_input *input;
    size_t index;

    struct chunk chunk;
    size_t table;
    struct chunk_decoder *decoder; /* NULL between chunks */
    const struct part *decoded_part;
    struct chunk_decoder *kept_decoder; /* made for a part like `decoded_part` */
    struct span rows[BATCH_ROWS];

    /* The last place in the chunk whose line was asked for. */
    size_t counted_offset;
    uint64_t counted_line;
};

struct file_input {
    const struct schema *schema;
    struct feed *feed;
    struct rejects *rejects;     /* or NULL */
    bad_row_taker *take_bad_row; /* or NULL */
    void *taker_context;
    uint64_t bytes_total;
    struct table_counts *counts;
    struct file_reader *readers;
    size_t reader_count;
};

static uint64_t line_of(struct file_reader *self, struct span row)
{
    const struct chunk *chunk = &self->chunk;
    const size_t offset = span_start(row);
    if (offset < self->counted_offset) {
        self->counted_offset = 0;
        self->counted_line = chunk->line;
    }
    const struct text between = {chunk->text.bytes + self->counted_offset,
                                 offset - self->counted_offset};
    self->counted_offset = offset;
    self->counted_line +=
        split_survey(split_best_kernel(), &chunk->part->layout.dialect, between).lines;
    return self->counted_line;
}

/* Returns true if the row was set aside. Otherwise it records the failure with the feed. */
static bool refuse_row(struct file_reader *self, struct span row, const char *cause,
                       struct error *error)
{
    const struct part *part = self->chunk.part;
    const struct rejected_row rejected = {part->table->name, part->name, line_of(self, row), cause,
                                          span_text(self->chunk.text.bytes, row)};
    if (self->input->take_bad_row) {
        self->input->take_bad_row(self->input->taker_context, &rejected);
        return true;
    }
    if (!self->input->rejects) {
        const bool may_be_header = rejected.line == 1 && !part->layout.is_json;
        error_set(error, "%s:%" PRIu64 ": %s%s", part->name, rejected.line, cause,
                  may_be_header
                      ? " (with header = false, the first line is data; `skip` drops titles)"
                      : "");
    } else if (rejects_write(self->input->rejects, &rejected, error)) {
        self->input->counts[self->table].rejects++;
        return true;
    }
    feed_fail(self->input->feed, &self->chunk, span_start(row), error);
    return false;
}

static bool handle_bad_row(void *context, struct span row, const char *cause)
{
    struct error error;
    return refuse_row(context, row, cause, &error);
}

static void handle_bad_file(void *context, const char *cause)
{
    struct file_reader *self = context;
    struct error error;
    error_set(&error, "%s: %s", self->chunk.part->name, cause);
    feed_fail(self->input->feed, &self->chunk, self->chunk.text.length, &error);
}

static bool reject(struct reader *reader, size_t row, const char *cause, struct error *error)
{
    struct file_reader *self = (struct file_reader *)reader;
    /* Another reader may hold an earlier bad row. Then this one is dropped for now, and a later
     * next() fails with whichever came first. */
    return refuse_row(self, self->rows[row], cause, error) || self->input->reader_count > 1;
}

/* Files have no offsets to keep in step, so a pause may come between any two batches. */
static bool has_pending(const struct reader *reader)
{
    (void)reader;
    return false;
}

static void release_decoder(struct file_reader *self)
{
    if (self->kept_decoder)
        self->kept_decoder->destroy(self->kept_decoder);
    self->kept_decoder = NULL;
}

static bool start_chunk(struct file_reader *self, struct error *error)
{
    const struct part *part = self->chunk.part, *last = self->decoded_part;
    if (!self->kept_decoder || last->table != part->table ||
        last->layout.is_json != part->layout.is_json) {
        release_decoder(self);
        const struct fault_handler handler = {handle_bad_row, handle_bad_file, self};
        self->kept_decoder = part->layout.is_json
                                 ? json_lines_decoder_create(part->table, handler, error)
                                 : csv_decoder_create(part->table, handler, error);
        if (!self->kept_decoder)
            return false;
    }
    self->decoded_part = part;
    self->table = (size_t)(part->table - self->input->schema->tables);
    self->counted_offset = 0;
    self->counted_line = self->chunk.line;
    self->decoder = self->kept_decoder;
    self->decoder->start(self->decoder, &self->chunk);
    return true;
}

static void fill_keyed_columns(const struct file_reader *self, struct batch *batch)
{
    const struct chunk *chunk = &self->chunk;
    struct vector *keyed = &batch->columns[chunk->part->table->column_count];
    const int64_t base = (int64_t)(chunk->sequence << CHUNK_OFFSET_BITS);
    for (size_t row = 0; row < batch->row_count; row++) {
        keyed[KEYED_TIMESTAMP].integers[row] = 0;
        keyed[KEYED_PARTITION].integers[row] = 0;
        keyed[KEYED_OFFSET].integers[row] = base + self->rows[row].end;
        keyed[KEYED_DELETED].integers[row] = false;
    }
}

static enum read_result next(struct reader *reader, size_t *table, struct batch **out,
                             struct error *error)
{
    struct file_reader *self = (struct file_reader *)reader;
    struct batch *batch = NULL;
    while (!batch || batch->row_count == 0) {
        if (!self->decoder) {
            const enum read_result result =
                feed_next(self->input->feed, self->index, &self->chunk, error);
            if (result != READ_BATCH)
                return result;
            if (!start_chunk(self, error))
                return READ_FAILED;
        }
        batch = self->decoder->next(self->decoder, self->rows);
        if (!batch)
            self->decoder = NULL;
    }
    if (self->chunk.part->table->primary_key.count > 0)
        fill_keyed_columns(self, batch);
    atomic_fetch_add_explicit(&self->input->counts[self->table].rows, batch->row_count,
                              memory_order_relaxed);
    *table = self->table;
    *out = batch;
    return READ_BATCH;
}

static bool is_stdin(const char *path)
{
    return strcmp(path, "-") == 0;
}

bool file_list_is_regular(struct file_list files)
{
    for (size_t i = 0; i < files.count; i++) {
        struct stat status;
        const char *path = files.sources[i].path;
        if (is_stdin(path) || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
            return false;
    }
    return true;
}

bool file_check_options(const struct table_schema *table, struct error *error)
{
    struct dialect dialect;
    struct field_parser *parser = field_parser_create(table, error);
    const bool ok = parser && dialect_from_options(&table->text, &dialect, error);
    field_parser_destroy(parser);
    return ok || error_prefix(error, "table %s: ", table->name);
}

static bool check_file(const char *path, const char *rejects_path, struct stat *status,
                       struct error *error)
{
    if (is_stdin(path) ? fstat(STDIN_FILENO, status) : stat(path, status) || access(path, R_OK))
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    if (S_ISDIR(status->st_mode))
        return error_set(error, "%s is a directory; to read its files, name '%s/*'", path, path);
    struct stat rejects;
    if (rejects_path && S_ISREG(status->st_mode) && stat(rejects_path, &rejects) == 0 &&
        rejects.st_dev == status->st_dev && rejects.st_ino == status->st_ino)
        return error_set(error, "%s is an input, so rejects cannot be written to it", path);
    return true;
}

/* Finds what is wrong before any row is read, and adds up the sizes. */
static bool check_sources(const struct schema *schema, struct file_list files,
                          const char *rejects_path, uint64_t *bytes_total, struct error *error)
{
    bool is_sized = true;
    for (size_t i = 0; i < files.count; i++) {
        const struct file_source *source = &files.sources[i];
        const bool is_new_table = i == 0 || source[-1].table != source->table;
        struct stat status;
        if ((is_new_table && !file_check_options(&schema->tables[source->table], error)) ||
            !check_file(source->path, rejects_path, &status, error))
            return false;
        is_sized &= S_ISREG(status.st_mode);
        *bytes_total = is_sized ? *bytes_total + (uint64_t)status.st_size : 0;
    }
    return true;
}

static bool masks_any_column(const struct schema *schema)
{
    for (size_t i = 0; i < schema->table_count; i++) {
        if (table_has_mask(&schema->tables[i]))
            return true;
    }
    return false;
}

struct file_input *file_input_open(const struct schema *schema, struct file_list files,
                                   struct file_options options, struct error *error)
{
    uint64_t bytes_total = 0;
    if (!check_sources(schema, files, options.rejects_path, &bytes_total, error))
        return NULL;
    struct rejects *rejects = NULL;
    if (options.rejects_path &&
        !(rejects = rejects_open(options.rejects_path, masks_any_column(schema), error)))
        return NULL;

    struct file_input *input = memory_alloc(sizeof *input);
    *input = (struct file_input){
        .schema = schema,
        .feed = feed_create(schema, files, options.reader_count),
        .rejects = rejects,
        .bytes_total = bytes_total,
        .counts = memory_zeroed(schema->table_count, sizeof *input->counts),
        .readers = memory_zeroed(options.reader_count, sizeof *input->readers),
        .reader_count = options.reader_count,
    };
    for (size_t i = 0; i < options.reader_count; i++) {
        input->readers[i].reader =
            (struct reader){.next = next, .reject = reject, .has_pending = has_pending};
        input->readers[i].input = input;
        input->readers[i].index = i;
    }
    return input;
}

void file_input_destroy(struct file_input *input)
{
    if (!input)
        return;
    for (size_t i = 0; i < input->reader_count; i++)
        release_decoder(&input->readers[i]);
    feed_destroy(input->feed);
    rejects_close(input->rejects);
    memory_free(input->readers);
    memory_free(input->counts);
    memory_free(input);
}

void file_input_divert_bad_rows(struct file_input *input, bad_row_taker *take, void *context)
{
    input->take_bad_row = take;
    input->taker_context = context;
}

struct reader *file_input_reader(struct file_input *input, size_t index)
{
    return &input->readers[index].reader;
}

void file_input_end_before(struct file_input *input, size_t source)
{
    feed_end_before(input->feed, source);
}

size_t file_input_source(const struct file_input *input, size_t reader_index)
{
    return input->readers[reader_index].decoded_part->source;
}

struct file_progress file_input_progress(const struct file_input *input)
{
    struct file_progress progress = {.bytes_total = input->bytes_total};
    for (size_t table = 0; table < input->schema->table_count; table++)
        progress.bytes_done += feed_bytes(input->feed, table);
    return progress;
}

struct file_counts file_input_counts(const struct file_input *input, size_t table)
{
    const struct table_counts *counts = &input->counts[table];
    return (struct file_counts){counts->rows, feed_bytes(input->feed, table), counts->rejects};
}
