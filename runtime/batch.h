/* The loop as `run` has it: files, a table at a time, and no checkpoint. */
#ifndef RUNTIME_BATCH_H
#define RUNTIME_BATCH_H

#include "runtime/loop.h"

/* Starts zeroed. Callers only read it, but may set the pump's `watch`. */
struct batch_job {
    struct runtime runtime;
    struct file_list files;
    struct file_input *input;
    size_t end; /* the files before this one are being read, or have been */
    bool is_finished;
};

/* Borrows all. The plan is optimised, and each table's files are together. `rejects` is a path, or
 * NULL. Whether or not it fails, call batch_job_close(). */
bool batch_job_open(struct batch_job *job, const struct plan *plan, struct file_list files,
                    const char *rejects, const struct runtime_options *options,
                    struct error *error);

/* Reads every file, and publishes the result if there is a Redis. Fails if a view is wrong because
 * an expression fails. Only the views are then left in the engine. */
bool batch_job_run(struct batch_job *job, struct error *error);

void batch_job_close(struct batch_job *job);

#endif
