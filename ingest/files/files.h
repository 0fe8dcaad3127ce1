/* Rows from files: delimited text or JSON Lines, plain or compressed, on disk or through a pipe.
 *
 * Files are read in the order given. When several readers meet bad rows, each reports the same
 * one: the first in that order. */
#ifndef INGEST_FILES_FILES_H
#define INGEST_FILES_FILES_H

#include <stdint.h>

#include "core/schema.h"
#include "ingest/files/rejects.h"
#include "ingest/reader.h"

struct file_source {
    size_t table;
    const char *path; /* "-" is standard input */
};

struct file_list {
    struct file_source *sources;
    size_t count;
};

struct file_options {
    /* A lone reader gives the rows in their order, and no batch spans two files. */
    size_t reader_count;
    /* Where bad rows are set aside; the file is created or emptied. If NULL, they fail. */
    const char *rejects_path;
};

struct file_counts {
    uint64_t rows;    /* given out, including any that were then rejected */
    uint64_t bytes;   /* as stored: before decompression */
    uint64_t rejects; /* set aside */
};

struct file_progress {
    uint64_t bytes_done;
    uint64_t bytes_total; /* 0 if unknown, as with a pipe */
};

struct file_input;

/* Whether every source is a regular file, which can be read a second time. */
bool file_list_is_regular(struct file_list files);

/* Fails on a table option that only a reader can judge, or for want of the mask key. */
bool file_check_options(const struct table_schema *table, struct error *error);

/* Borrows the schema and the list. Fails if a file is missing or a table's options are wrong.
 * Release the result with file_input_destroy(). */
struct file_input *file_input_open(const struct schema *schema, struct file_list files,
                                   struct file_options options, struct error *error);

/* Accepts NULL. No reader may be in use. */
void file_input_destroy(struct file_input *input);

typedef void bad_row_taker(void *context, const struct rejected_row *row);

/* Hands bad rows to `take`, on their reader's thread, and goes on. No reader may be in use. */
void file_input_divert_bad_rows(struct file_input *input, bad_row_taker *take, void *context);

/* One of the `reader_count` readers, owned by the input. */
struct reader *file_input_reader(struct file_input *input, size_t index);

/* Makes readers give READ_END before this file of the list, until a later one is named. No reader
 * may be in use. */
void file_input_end_before(struct file_input *input, size_t source);

/* The index in the list of the file that this reader's last batch came from. */
size_t file_input_source(const struct file_input *input, size_t reader_index);

/* Any thread may call these two at any time. */
struct file_progress file_input_progress(const struct file_input *input);
struct file_counts file_input_counts(const struct file_input *input, size_t table);

#endif
