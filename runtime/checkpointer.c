#include "runtime/checkpointer.h"

#include "core/clock.h"

struct saving {
    const struct engine *engine;
    struct checkpoint_writer *writer;
};

static void save_task(void *context, size_t shard, size_t)
{
    const struct saving *saving = context;
    struct buffer bytes = {0};
    shard_save(engine_ops(saving->engine), shard, &bytes);
    checkpoint_add(saving->writer, shard, &bytes);
}

void checkpointer_adopt(struct checkpointer *checkpointer, struct manifest manifest)
{
    checkpointer->stats.utc_micros = clock_utc_micros();
    if (!checkpointer->keep_previous)
        manifest_write(&checkpointer->manifest, manifest);
}

void checkpointer_begin(struct checkpointer *checkpointer, struct driver *driver,
                        struct manifest manifest)
{
    struct buffer bytes = {0};
    manifest_write(&bytes, manifest);
    if (text_equal(buffer_text(&bytes), buffer_text(&checkpointer->manifest))) {
        checkpointer->stats.utc_micros = clock_utc_micros();
        buffer_free(&bytes);
        return;
    }
    checkpointer->manifest.length = 0;
    buffer_append_text(&checkpointer->manifest, buffer_text(&bytes));

    checkpointer->started = clock_seconds();
    checkpointer->pending.utc_micros = clock_utc_micros();
    checkpointer->writer = checkpoint_begin(&checkpointer->directory, CHECKPOINT_SECTIONS,
                                            checkpointer->keep_previous);
    checkpoint_add(checkpointer->writer, MANIFEST_SECTION, &bytes);
    pool_run(driver->pool, SHARD_COUNT, save_task,
             &(struct saving){driver->engine, checkpointer->writer});
    checkpointer->pending.pause_seconds = clock_seconds() - checkpointer->started;
}

bool checkpointer_is_busy(const struct checkpointer *checkpointer)
{
    return checkpointer->writer && !checkpoint_is_written(checkpointer->writer);
}

bool checkpointer_finish(struct checkpointer *checkpointer, struct error *error)
{
    if (!checkpointer->writer)
        return true;
    bool ok = checkpoint_finish(checkpointer->writer, &checkpointer->pending.bytes, error);
    checkpointer->writer = NULL;
    if (!ok) {
        checkpointer->manifest.length = 0;
        return false;
    }
    checkpointer->pending.seconds = clock_seconds() - checkpointer->started;
    checkpointer->stats = checkpointer->pending;
    checkpointer->keep_previous = false;
    return true;
}

void checkpointer_close(struct checkpointer *checkpointer)
{
    struct error ignored;
    checkpointer_finish(checkpointer, &ignored);
    buffer_free(&checkpointer->manifest);
    state_directory_close(&checkpointer->directory);
}
