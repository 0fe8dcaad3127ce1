/* tally init: a starting pipeline from sample files. */
#include <errno.h>
#include <stdlib.h>

#include "app/command.h"
#include "app/commands/init_draft.h"
#include "app/commands/init_proof.h"
#include "ingest/files/files.h"

/* A round learns from the rows that the last one could not read. */
enum { ROUNDS_MAX = 6 };

struct init {
    struct init_file *files;
    size_t file_count;
    struct buffer sql;
    struct arena arena;
};

static bool sample_files(struct init *init, const struct arguments *arguments, size_t skip,
                         struct error *error)
{
    const struct text_options options = {
        .delimiter = flag_text(arguments, "delimiter"),
        .quote = flag_text(arguments, "quote"),
        .encoding = flag_text(arguments, "encoding"),
        .date_format = flag_text(arguments, "date-format"),
        .decimal = flag_text(arguments, "decimal"),
        .header = !flag_given(arguments, "no-header"),
        .skip = skip,
    };
    init->file_count = arguments->operand_count;
    init->files = arena_array(&init->arena, init->file_count, sizeof *init->files);
    for (size_t i = 0; i < init->file_count; i++) {
        struct init_file *file = &init->files[i];
        file->path = arguments->operands[i];
        if (!sample_read(file->path, options, &init->arena, &file->sample, error))
            return false;
        /* The pipeline could be saved anywhere, so only a full path is sure to hold. */
        const struct file_list list = {&(struct file_source){0, file->path}, 1};
        char *full = file_list_is_regular(list) ? realpath(file->path, NULL) : NULL;
        file->full_path = full ? arena_string(&init->arena, text_of(full)) : NULL;
        free(full);
    }
    return true;
}

/* Leaves the last draft in `sql`, even if it fails its proof. */
static bool draft_and_prove(struct init *init, struct error *error)
{
    for (int round = 0; round < ROUNDS_MAX; round++) {
        struct buffer sql = {0};
        const bool ok = init_draft(init->files, init->file_count, &sql, error);
        if (!ok || text_equal(buffer_text(&sql), buffer_text(&init->sql))) {
            buffer_free(&sql);
            return false;
        }
        buffer_free(&init->sql);
        init->sql = sql;
        const enum proof proof =
            init_prove(buffer_text(&sql), init->files, init->file_count, &init->arena, error);
        if (proof != PROOF_LEARNT)
            return proof == PROOF_PASSED;
    }
    return false;
}

static bool run(const struct arguments *arguments, struct error *error)
{
    int64_t skip = 0;
    if (!flag_integer(arguments, "skip", 0, SKIP_LINES_MAX, &skip, error))
        return false;
    struct init init = {0};
    bool ok = sample_files(&init, arguments, (size_t)skip, error) && draft_and_prove(&init, error);
    if (fputs(buffer_string(&init.sql), stdout) == EOF || fflush(stdout) != 0)
        ok = error_set(error, "cannot write the pipeline: %s", strerror(errno));
    buffer_free(&init.sql);
    arena_free(&init.arena);
    return ok;
}

static const struct flag FLAGS[] = {
    {"encoding", "NAME", "the files' encoding, if not UTF-8", NULL, NULL},
    {"delimiter", "TEXT", "if not a comma, semicolon, tab or pipe", NULL, NULL},
    {"quote", "CHAR", "if not a double quote; '' for none", NULL, NULL},
    {"no-header", NULL, "take the first row as data, whatever it looks like", NULL, NULL},
    {"skip", "N", "take the first N lines for titles", NULL, NULL},
    {"date-format", "FORMAT", "such as %d/%m/%Y", NULL, NULL},
    {"decimal", "MARK", ". or ,", NULL, NULL},
    {0},
};

const struct command init_command = {
    .name = "init",
    .operands = "FILE ...",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .summary = "write a starting pipeline from sample files",
    .details = "Prints a table for each file, with the types and options that its first 8 MB call\n"
               "for, and a few views. A column that could be read in two ways is left as TEXT.\n"
               "It then reads the files with that pipeline, and fails if a row is bad.",
    .flags = FLAGS,
    .examples = "  tally init orders.csv > shop.sql\n"
                "  tally run shop.sql\n",
    .run = run,
};
