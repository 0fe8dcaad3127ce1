/* The flags that `run` and `serve` share. */
#ifndef APP_ARGUMENTS_RUNTIME_FLAGS_H
#define APP_ARGUMENTS_RUNTIME_FLAGS_H

#include "app/command.h"
#include "runtime/options.h"

/* clang-format off */
#define FLAG_WORKERS {"workers", "N", "threads to aggregate with (default: one per core)", NULL, NULL}
#define FLAG_MEMORY_LIMIT \
    {"memory-limit", "SIZE", "stop before using this much (default: the cgroup's limit)", NULL, NULL}

/* clang-format on */

/* Reads those, --interval and --redis. A failure is ERROR_USAGE. */
bool runtime_read_flags(const struct arguments *arguments, struct runtime_options *options,
                        struct error *error);

#endif
