/* The CREATE TABLE that `init` proposes for a file. */
#ifndef APP_COMMANDS_INIT_TABLE_H
#define APP_COMMANDS_INIT_TABLE_H

#include "app/commands/init_draft.h"
#include "ingest/files/inference/infer.h"

struct init_table {
    const struct init_file *file;
    struct inference inference;
    const char *stem, *name; /* the second as SQL spells it */
    const char **names;      /* NULL for a column that cannot be declared */

    /* Its time stays TEXT, because no one zone would put each value on the day that it names. */
    bool keeps_time_as_written;
    const char *day; /* an expression for a row's day, or NULL; init_table_write() sets it */
};

/* Appends the statement. */
void init_table_write(struct init_table *table, struct arena *arena, struct buffer *sql);

#endif
