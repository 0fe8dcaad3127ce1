#include "app/arguments/runtime_flags.h"

#include "runtime/watchdog.h"

bool runtime_read_flags(const struct arguments *arguments, struct runtime_options *options,
                        struct error *error)
{
    int64_t workers = (int64_t)pool_default_size();
    options->memory_limit = memory_available();
    options->redis_url = flag_text(arguments, "redis");
    bool ok = flag_integer(arguments, "workers", 1, WORKERS_MAX, &workers, error) &&
              flag_seconds(arguments, "interval", &options->interval, error) &&
              flag_bytes(arguments, "memory-limit", &options->memory_limit, error);
    options->worker_count = (size_t)workers;
    return ok;
}
