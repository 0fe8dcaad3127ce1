/* A progress bar on standard error, drawn only when that is a terminal. */
#ifndef APP_PROGRESS_H
#define APP_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct progress {
    double started, drawn;
    bool enabled, visible;
};

struct progress progress_start(void);

/* `fraction` is how much of the input is done, or negative if that is unknown. Redraws at most ten
 * times a second. */
void progress_update(struct progress *progress, uint64_t rows, double fraction);

/* Erases the bar. */
void progress_finish(struct progress *progress);

#endif
