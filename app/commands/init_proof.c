#include "app/commands/init_proof.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "ingest/files/files.h"
#include "runtime/intake.h"
#include "sql/optimiser/optimise.h"
#include "sql/pipeline.h"

enum { BAD_ROWS_MAX = 1000 }; /* after which a round has seen enough */

struct reading {
    struct init_file *file;
    struct arena *arena;
    size_t bad_rows;
    struct error first_fault;
};

static void note_bad_row(void *context, const struct rejected_row *row)
{
    struct reading *reading = context;
    if (reading->bad_rows++ == 0)
        error_set(&reading->first_fault, "%s:%" PRIu64 ": %s", row->file, row->line, row->cause);
    if (!reading->file->sample.is_whole && reading->file->full_path)
        sample_add_row(&reading->file->sample, row->bytes, reading->arena);
}

/* A pipe cannot be read again, so its sample takes the place of standard input. */
static bool send_to_input(struct text text, struct error *error)
{
    FILE *copy = tmpfile();
    const bool ok = copy && fwrite(text.bytes, text.length, 1, copy) == 1 &&
                    fseek(copy, 0, SEEK_SET) == 0 && dup2(fileno(copy), STDIN_FILENO) >= 0;
    if (!ok)
        error_set(error, "cannot keep a copy of the sample: %s", strerror(errno));
    if (copy)
        fclose(copy);
    return ok;
}

static bool read_table(struct pipeline *pipeline, size_t table, struct reading *reading,
                       struct error *error)
{
    struct file_source source = {table, reading->file->path};
    if (!reading->file->full_path) {
        source.path = "-";
        pipeline->schema.tables[table].text.encoding = NULL;
        if (!send_to_input(reading->file->sample.text, error))
            return false;
    }
    const struct file_options options = {.reader_count = 1};
    struct file_input *input =
        file_input_open(&pipeline->schema, (struct file_list){&source, 1}, options, error);
    if (!input)
        return false;
    file_input_divert_bad_rows(input, note_bad_row, reading);

    struct intake *intake = intake_create(&pipeline->plan, file_input_reader(input, 0), NULL);
    enum read_result result = READ_IDLE;
    while (result != READ_END && result != READ_FAILED && reading->bad_rows < BAD_ROWS_MAX &&
           file_input_progress(input).bytes_done < PROOF_BYTES) {
        const struct batch *batch;
        result = intake_next(intake, &table, &batch, error);
    }
    intake_destroy(intake);
    file_input_destroy(input);
    return result != READ_FAILED;
}

static enum proof read_tables(struct pipeline *pipeline, struct init_file *files, size_t count,
                              struct arena *arena, struct error *error)
{
    enum proof proof = PROOF_PASSED;
    for (size_t i = 0; i < count; i++) {
        struct reading reading = {.file = &files[i], .arena = arena};
        if (!read_table(pipeline, i, &reading, error))
            return PROOF_FAILED;
        if (reading.bad_rows == 0 || proof != PROOF_PASSED)
            continue;
        error_set(error,
                  "%s\nThe pipeline cannot read %s%zu row%s of this file. Correct the file or the "
                  "pipeline, or run it with --rejects.",
                  reading.first_fault.message, reading.bad_rows < BAD_ROWS_MAX ? "" : "at least ",
                  reading.bad_rows, plural(reading.bad_rows));
        proof = PROOF_LEARNT;
    }
    return proof;
}

enum proof init_prove(struct text sql, struct init_file *files, size_t count, struct arena *arena,
                      struct error *error)
{
    struct pipeline *pipeline = pipeline_parse(sql, "init.sql", NULL, error);
    if (!pipeline)
        return PROOF_FAILED;
    pipeline_optimise(pipeline, NULL);
    const enum proof proof = read_tables(pipeline, files, count, arena, error);
    pipeline_destroy(pipeline);
    return proof;
}
