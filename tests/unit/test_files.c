#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/hash.h"
#include "core/pool.h"
#include "ingest/files/feed.h"

enum { ROWS = 40000, READERS_MAX = 5 };

static struct column COLUMNS[] = {
    {.name = "id", .type.id = TYPE_INTEGER, .needed = true},
    {.name = "note", .type.id = TYPE_TEXT, .needed = true},
    {.name = "unread", .type.id = TYPE_TINYINT},
};
static struct table_schema TABLE = {
    .name = "t", .columns = COLUMNS, .column_count = 3, .text.header = true};
static const struct schema SCHEMA = {.tables = &TABLE, .table_count = 1};

struct sample {
    char path[32];
    struct buffer text;
    size_t lines[ROWS];
    uint64_t checksum;
};

/* Notes are full of what looks like separators, and a few are longer than a block. */
static void make_note(struct buffer *note, size_t id)
{
    static const char *const pieces[] = {"a", "\n", ",", "\"", "数", "\r\n7,", " "};
    note->length = 0;
    const size_t count = id % 9973 == 5 ? FEED_BLOCK_BYTES : 1 + hash_integer(id) % 20;
    for (size_t i = 0; i < count; i++)
        buffer_append_string(note, pieces[hash_integer(id * 31 + i) % COUNT_OF(pieces)]);
}

/* Rows from `first_bad` on have a value that is too large, now and then. */
static struct sample *sample_create(size_t first_bad)
{
    struct sample *sample = memory_zeroed(1, sizeof *sample);
    struct buffer note = {0}, *text = &sample->text;
    buffer_append_string(text, "id,note,unread\n");
    for (size_t id = 0, line = 2; id < ROWS; id++, line++) {
        sample->lines[id] = line;
        make_note(&note, id);
        sample->checksum += hash_text(buffer_text(&note), id);
        buffer_printf(text, "%zu,\"", id);
        for (size_t i = 0; i < note.length; i++) {
            buffer_append(text, "\"", note.bytes[i] == '"');
            buffer_append_byte(text, note.bytes[i]);
            line += note.bytes[i] == '\n';
        }
        buffer_printf(text, "\",%d\n", id >= first_bad && (id - first_bad) % 100 == 0 ? 300 : 1);
    }
    buffer_free(&note);
    const int descriptor = mkstemp(strcpy(sample->path, "/tmp/tally-XXXXXX"));
    assert_int_equal(write(descriptor, text->bytes, text->length), text->length);
    close(descriptor);
    return sample;
}

static void sample_destroy(struct sample *sample)
{
    unlink(sample->path);
    buffer_free(&sample->text);
    memory_free(sample);
}

struct reading {
    struct file_source source;
    struct file_input *input;
    const struct sample *sample;
    struct outcome {
        enum read_result result;
        struct error error;
        uint64_t checksum;
        size_t misplaced;
    } outcomes[READERS_MAX];
};

static void open_input(struct reading *reading, const char *path, size_t reader_count)
{
    struct error error;
    reading->source = (struct file_source){0, path};
    reading->input = file_input_open(&SCHEMA, (struct file_list){&reading->source, 1},
                                     (struct file_options){reader_count, NULL}, &error);
    assert_non_null(reading->input);
}

static thread_local uint64_t rejected_line;

static void note_line(void *context, const struct rejected_row *row)
{
    (void)context;
    rejected_line = row->line;
}

/* Rejects every row, to learn its line. */
static void read_all(void *context, size_t task, size_t worker)
{
    (void)worker;
    struct reading *reading = context;
    struct outcome *outcome = &reading->outcomes[task];
    struct reader *reader = file_input_reader(reading->input, task);
    do {
        size_t table;
        struct batch *batch;
        outcome->result = reader->next(reader, &table, &batch, &outcome->error);
        for (size_t row = 0; outcome->result == READ_BATCH && row < batch->row_count; row++) {
            const size_t id = (size_t)batch->columns[0].integers[row];
            outcome->checksum += hash_text(batch->columns[1].texts[row], id);
            reader->reject(reader, row, "where is it?", &outcome->error);
            outcome->misplaced += rejected_line != reading->sample->lines[id];
        }
    } while (outcome->result == READ_BATCH || outcome->result == READ_IDLE);
}

static void read_sample(struct reading *reading, const struct sample *sample, size_t reader_count)
{
    *reading = (struct reading){.sample = sample};
    open_input(reading, sample->path, reader_count);
    file_input_divert_bad_rows(reading->input, note_line, NULL);
    struct pool *pool = pool_create(reader_count);
    pool_run(pool, reader_count, read_all, reading);
    pool_destroy(pool);
}

static void every_row_comes_once_with_its_line_for_any_number_of_readers(void **state)
{
    (void)state;
    struct sample *sample = sample_create(ROWS);
    for (size_t reader_count = 1; reader_count <= READERS_MAX; reader_count += 2) {
        struct reading reading;
        read_sample(&reading, sample, reader_count);
        uint64_t checksum = 0;
        for (size_t i = 0; i < reader_count; i++) {
            assert_int_equal(reading.outcomes[i].result, READ_END);
            assert_int_equal(reading.outcomes[i].misplaced, 0);
            checksum += reading.outcomes[i].checksum;
        }
        assert_int_equal(checksum, sample->checksum);
        assert_int_equal(file_input_counts(reading.input, 0).rows, ROWS);
        assert_int_equal(file_input_progress(reading.input).bytes_done, sample->text.length);
        file_input_destroy(reading.input);
    }
    sample_destroy(sample);
}

static enum read_result next_of(struct reading *reading, size_t index, struct error *error)
{
    struct reader *reader = file_input_reader(reading->input, index);
    size_t table;
    struct batch *batch;
    return reader->next(reader, &table, &batch, error);
}

static void the_first_bad_row_is_reported_even_if_a_later_one_is_found_first(void **state)
{
    (void)state;
    enum { FIRST_BAD = 2500 };
    struct sample *sample = sample_create(FIRST_BAD);
    struct reading reading;
    struct error error;
    open_input(&reading, sample->path, 2);

    /* Reader 0 pauses in the chunk that has the first bad row, before it gets to that row. */
    while (file_input_counts(reading.input, 0).rows < FIRST_BAD - BATCH_ROWS)
        assert_int_not_equal(next_of(&reading, 0, &error), READ_FAILED);
    for (int i = 0; i < 10; i++)
        assert_int_not_equal(next_of(&reading, 1, &error), READ_FAILED);
    while (next_of(&reading, 0, &error) != READ_FAILED)
        next_of(&reading, 1, &error);

    char expected[200];
    snprintf(expected, sizeof expected, "%s:%zu: column unread: '300' is out of range for TINYINT",
             sample->path, sample->lines[FIRST_BAD]);
    assert_string_equal(error.message, expected);
    assert_int_equal(next_of(&reading, 1, &error), READ_FAILED);
    assert_string_equal(error.message, expected);
    file_input_destroy(reading.input);
    sample_destroy(sample);
}

static void a_file_that_shrinks_is_an_error(void **state)
{
    (void)state;
    struct sample *sample = sample_create(ROWS);
    struct reading reading;
    struct error error;
    open_input(&reading, sample->path, 1);
    while (next_of(&reading, 0, &error) == READ_IDLE)
        continue;
    assert_int_equal(truncate(sample->path, 100), 0);
    enum read_result result;
    while ((result = next_of(&reading, 0, &error)) != READ_FAILED)
        assert_int_not_equal(result, READ_END);
    assert_non_null(strstr(error.message, "shrank"));
    file_input_destroy(reading.input);
    sample_destroy(sample);
}

/* Sends text, and returns how many rows have come in all once the reader has no more. */
static uint64_t rows_after(struct reading *reading, int descriptor, const char *text)
{
    assert_int_equal(write(descriptor, text, strlen(text)), strlen(text));
    struct error error;
    for (int idle = 0; idle < 3;) {
        const enum read_result result = next_of(reading, 0, &error);
        assert_true(result == READ_BATCH || result == READ_IDLE);
        idle += result == READ_IDLE;
    }
    return file_input_counts(reading->input, 0).rows;
}

static void a_pipe_gives_each_row_as_soon_as_it_is_whole(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    struct reading reading;
    open_input(&reading, path, 1);

    assert_int_equal(rows_after(&reading, ends[1], "id,no"), 0);
    assert_int_equal(rows_after(&reading, ends[1], "te,unread\n1,a,1\n2,\"b\n"), 1);
    assert_int_equal(rows_after(&reading, ends[1], "\",1\n3,c,1"), 2);
    close(ends[1]);
    struct error error;
    for (enum read_result result; (result = next_of(&reading, 0, &error)) != READ_END;)
        assert_int_not_equal(result, READ_FAILED);
    assert_int_equal(file_input_counts(reading.input, 0).rows, 3);
    file_input_destroy(reading.input);
    close(ends[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_comes_once_with_its_line_for_any_number_of_readers),
        cmocka_unit_test(the_first_bad_row_is_reported_even_if_a_later_one_is_found_first),
        cmocka_unit_test(a_file_that_shrinks_is_an_error),
        cmocka_unit_test(a_pipe_gives_each_row_as_soon_as_it_is_whole),
    };
    return cmocka_run_group_tests_name("files", tests, NULL, NULL);
}
