/* A progress bar on standard error, drawn only when that is a terminal. */
#ifndef APP_TERMINAL_PROGRESS_H
#define APP_TERMINAL_PROGRESS_H

#include <stdint.h>

#include "ingest/files/files.h"

struct progress {
    double started, drawn;
    bool enabled, visible;
};

struct progress progress_start(void);

/* Redraws at most ten times a second. */
void progress_update(struct progress *progress, const struct file_input *input, uint64_t rows);

/* Erases the bar. */
void progress_finish(struct progress *progress);

#endif
