#include "runtime/recovery.h"

#include <stdatomic.h>

static bool is_malformed(const struct checkpoint *checkpoint, struct error *error)
{
    return error_set(error, "%s is malformed, although its checksums match",
                     checkpoint_path(checkpoint));
}

static bool read_manifest(struct recovery *recovery, struct arena *arena)
{
    struct buffer bytes = {0};
    bool intact = checkpoint_read(recovery->checkpoint, MANIFEST_SECTION, &bytes);
    struct text in = arena_text(arena, buffer_text(&bytes));
    buffer_free(&bytes);
    return intact && manifest_read(&in, &recovery->manifest);
}

/* Replaces the buffer's contents. */
static bool read_shard(const struct checkpoint *checkpoint, size_t shard, struct buffer *out)
{
    if (checkpoint_version(checkpoint) > 1)
        return checkpoint_read(checkpoint, shard, out);
    struct buffer old = {0};
    out->length = 0;
    bool intact =
        checkpoint_read(checkpoint, shard, &old) && shard_upgrade(shard, buffer_text(&old), out);
    buffer_free(&old);
    return intact;
}

/* Under another key, everyone in the state would come again as somebody new. */
static bool check_mask_key(struct recovery *recovery, struct pipeline *pipeline,
                           struct error *error)
{
    struct text today = mask_witness_of(&pipeline->schema, &pipeline->arena);
    struct text saved = recovery->manifest.mask_witness;
    return saved.length == 0 || today.length == 0 || text_equal(saved, today) ||
           error_set(error,
                     "%s was built with another TALLY_MASK_KEY; set that one, or start afresh with "
                     "an empty state directory",
                     checkpoint_path(recovery->checkpoint));
}

bool recovery_has_checkpoint(const char *directory)
{
    struct checkpoint *checkpoint = NULL;
    struct error ignored;
    bool exists =
        !checkpoint_open(directory, CHECKPOINT_SECTIONS, &checkpoint, &ignored) || checkpoint;
    checkpoint_close(checkpoint);
    return exists;
}

bool recovery_plan(struct recovery *recovery, const char *directory, struct pipeline *pipeline,
                   struct error *error)
{
    *recovery = (struct recovery){0};
    if (directory && !checkpoint_open(directory, CHECKPOINT_SECTIONS, &recovery->checkpoint, error))
        return false;
    const struct checkpoint *checkpoint = recovery->checkpoint;
    if (checkpoint && !read_manifest(recovery, &pipeline->arena))
        return is_malformed(checkpoint, error);

    struct text name = recovery->manifest.pipeline_name;
    if (checkpoint && !text_equal(name, text_of(pipeline->schema.name)))
        return error_set(error,
                         "%s holds the state of the pipeline \"%.*s\", not \"%s\"; use another "
                         "directory, or --pipeline to keep the old name",
                         directory, (int)name.length, name.bytes, pipeline->schema.name);
    if (!check_mask_key(recovery, pipeline, error))
        return false;

    struct saved_lineage saved = {recovery->manifest.lineage,
                                  .format = checkpoint ? checkpoint_version(checkpoint)
                                                       : CHECKPOINT_VERSION};
    struct buffer first_shard = {0};
    if (saved.format == 1 && read_shard(checkpoint, 0, &first_shard))
        saved.first_shard = buffer_text(&first_shard);
    struct error cause;
    recovery->lineage = lineage_plan(pipeline, saved, &cause);
    buffer_free(&first_shard);
    return recovery->lineage ||
           error_set(error, "cannot load the plan in %s: %s",
                     checkpoint ? checkpoint_path(checkpoint) : "memory", cause.message);
}

bool recovery_needs_backfill(const struct recovery *recovery)
{
    bool is_needed = false;
    for (size_t view = 0; view < recovery->lineage->pipeline->schema.view_count; view++)
        is_needed |= lineage_rebuilds_view(recovery->lineage, view);
    return is_needed && recovery->manifest.lineage.length > 0;
}

struct loading {
    const struct checkpoint *checkpoint;
    struct engine *engine;
    struct buffer bytes[WORKERS_MAX];
    atomic_bool failed;
};

static void load_task(void *context, size_t shard, size_t worker)
{
    struct loading *loading = context;
    struct buffer *bytes = &loading->bytes[worker];
    if (!read_shard(loading->checkpoint, shard, bytes) ||
        !shard_load(engine_ops(loading->engine), shard, buffer_text(bytes)))
        loading->failed = true;
}

bool recovery_load(struct recovery *recovery, struct driver *driver, struct error *error)
{
    if (!recovery->checkpoint)
        return true;
    struct loading loading = {recovery->checkpoint, .engine = driver->engine};
    pool_run(driver->pool, SHARD_COUNT, load_task, &loading);
    for (size_t worker = 0; worker < WORKERS_MAX; worker++)
        buffer_free(&loading.bytes[worker]);

    bool ok = !loading.failed || is_malformed(recovery->checkpoint, error);
    checkpoint_close(recovery->checkpoint);
    recovery->checkpoint = NULL;
    return ok;
}
