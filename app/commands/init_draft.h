/* The text of the pipeline that `init` proposes. */
#ifndef APP_COMMANDS_INIT_DRAFT_H
#define APP_COMMANDS_INIT_DRAFT_H

#include "core/buffer.h"
#include "ingest/files/inference/sample.h"

struct init_file {
    const char *path;
    const char *full_path; /* NULL if it cannot be read a second time */
    struct sample sample;
};

/* Appends a table for each file, in their order, and a few views of it. */
bool init_draft(const struct init_file *files, size_t count, struct buffer *sql,
                struct error *error);

#endif
