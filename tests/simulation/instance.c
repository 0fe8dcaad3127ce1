#include "tests/simulation/instance.h"

#include "runtime/cluster/cluster.h"
#include "tests/simulation/trace.h"

static const char PATH[] = "shop.sql";

static int instance_count;

/* Each instance has a file of its own at that path. */
typeof(pipeline_load) __wrap_pipeline_load;
struct pipeline *__wrap_pipeline_load(const char *path, const char *name, struct error *error)
{
    const struct instance *instance = (const struct instance *)process_current();
    struct buffer sql = {0};
    version_write_sql(&sql, instance->file);
    if (instance->remark_count > 0)
        buffer_printf(&sql, "\n-- remark %d\n", instance->remark_count);
    struct pipeline *pipeline = pipeline_parse(buffer_text(&sql), path, name, error);
    buffer_free(&sql);
    return pipeline;
}

static bool on_start(void *, struct error *)
{
    return true;
}

static void *serve(void *argument)
{
    struct instance *instance = argument;
    struct instance_flags flags = instance->flags;
    const char *properties[] = {
        arena_printf(&lasting, "session.timeout.ms=%.0f", flags.session_seconds * 1000),
        arena_printf(&lasting, "transaction.timeout.ms=%.0f", flags.transaction_seconds * 1000),
    };
    struct runtime_options options = {
        .worker_count = 1,
        .memory_limit = UINT64_MAX,
        .interval = flags.interval,
        .on_start = on_start,
        .path = PATH,
        .source = {.kafka = {.brokers = "kafka",
                             .properties = properties,
                             .property_count = COUNT_OF(properties)},
                   .reader_count = 1},
        .redis_url = "redis://redis",
        .checkpoint_interval = flags.checkpoint_interval,
    };
    trace("starts with %s", version_describe(instance->file));
    struct pipeline *pipeline = __wrap_pipeline_load(PATH, NULL, &instance->error);
    instance->has_failed = !pipeline || !cluster_serve(pipeline, &options, &instance->error);
    instance->ended_at = scheduler_now();
    trace("exits%s%s", instance->has_failed ? ": " : "",
          instance->has_failed ? instance->error.message : "");
    return NULL;
}

struct instance *instance_start(struct version file, struct instance_flags flags)
{
    struct instance *instance = arena_array(&lasting, 1, sizeof *instance);
    instance->process.id = ++instance_count;
    instance->process.name = arena_printf(&lasting, "tally-%d", instance_count);
    instance->flags = flags;
    instance->file = file;
    instance->task = task_start(&instance->process, serve, instance);
    return instance;
}

bool instance_was_refused(const struct instance *instance)
{
    return instance->has_failed && strstr(instance->error.message, "runs another pipeline");
}
