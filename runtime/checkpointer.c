#include "runtime/checkpointer.h"

#include "core/clock.h"
#include "core/digest.h"
#include "core/wire.h"

enum { MANIFEST_SECTION = SHARD_COUNT, SECTION_COUNT };

static bool is_malformed(const struct checkpoint *checkpoint, struct error *error)
{
    return error_set(error, "%s is malformed, although its checksums match",
                     checkpoint_path(checkpoint));
}

bool manifest_read(struct text in, struct manifest *manifest)
{
    return wire_get_text(&in, &manifest->pipeline_name) &&
           wire_get_text(&in, &manifest->mask_witness) && wire_get_text(&in, &manifest->lineage) &&
           wire_get_text(&in, &manifest->positions) && wire_get_text(&in, &manifest->publisher);
}

static bool read_manifest(struct restoration *restoration, struct arena *arena)
{
    struct buffer bytes = {0};
    bool intact = checkpoint_read(restoration->checkpoint, MANIFEST_SECTION, &bytes);
    struct text in = arena_text(arena, buffer_text(&bytes));
    buffer_free(&bytes);
    return intact && manifest_read(in, &restoration->manifest);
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

static bool masks_a_column(const struct schema *schema)
{
    bool any = false;
    for (size_t table = 0; table < schema->table_count; table++)
        any |= table_has_mask(&schema->tables[table]);
    return any;
}

struct text mask_witness_of(struct pipeline *pipeline)
{
    struct error ignored; /* whoever needs the key will say that it is missing */
    struct digest_key *key =
        masks_a_column(&pipeline->schema) ? digest_key_from_environment(&ignored) : NULL;
    if (!key)
        return (struct text){0};
    struct buffer digest = {0};
    digest_witness(&digest, key);
    struct text witness = arena_text(&pipeline->arena, buffer_text(&digest));
    buffer_free(&digest);
    digest_key_destroy(key);
    return witness;
}

/* Under another key, everyone in the state would come again as somebody new. */
static bool check_mask_key(struct restoration *restoration, struct pipeline *pipeline,
                           struct error *error)
{
    struct text today = restoration->mask_witness = mask_witness_of(pipeline);
    struct text saved = restoration->manifest.mask_witness;
    return saved.length == 0 || today.length == 0 || text_equal(saved, today) ||
           error_set(error,
                     "%s was built with another TALLY_MASK_KEY; set that one, or start afresh with "
                     "an empty state directory",
                     checkpoint_path(restoration->checkpoint));
}

bool checkpointer_has_checkpoint(const char *directory)
{
    struct checkpoint *checkpoint = NULL;
    struct error ignored;
    bool exists = !checkpoint_open(directory, SECTION_COUNT, &checkpoint, &ignored) || checkpoint;
    checkpoint_close(checkpoint);
    return exists;
}

bool restoration_plan(struct restoration *restoration, const char *directory,
                      struct pipeline *pipeline, struct error *error)
{
    *restoration = (struct restoration){0};
    if (directory && !checkpoint_open(directory, SECTION_COUNT, &restoration->checkpoint, error))
        return false;
    const struct checkpoint *checkpoint = restoration->checkpoint;
    if (checkpoint && !read_manifest(restoration, &pipeline->arena))
        return is_malformed(checkpoint, error);

    struct text name = restoration->manifest.pipeline_name;
    if (checkpoint && !text_equal(name, text_of(pipeline->schema.name)))
        return error_set(error,
                         "%s holds the state of the pipeline \"%.*s\", not \"%s\"; use another "
                         "directory, or --pipeline to keep the old name",
                         directory, (int)name.length, name.bytes, pipeline->schema.name);
    if (!check_mask_key(restoration, pipeline, error))
        return false;

    struct saved_lineage saved = {restoration->manifest.lineage,
                                  .format = checkpoint ? checkpoint_version(checkpoint)
                                                       : CHECKPOINT_VERSION};
    struct buffer first_shard = {0};
    if (saved.format == 1 && read_shard(checkpoint, 0, &first_shard))
        saved.first_shard = buffer_text(&first_shard);
    struct error cause;
    restoration->lineage = lineage_plan(pipeline, saved, &cause);
    buffer_free(&first_shard);
    return restoration->lineage ||
           error_set(error, "cannot load the plan in %s: %s",
                     checkpoint ? checkpoint_path(checkpoint) : "memory", cause.message);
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

bool restoration_load(struct restoration *restoration, struct driver *driver, struct error *error)
{
    if (!restoration->checkpoint)
        return true;
    struct loading loading = {restoration->checkpoint, .engine = driver->engine};
    pool_run(driver->pool, SHARD_COUNT, load_task, &loading);
    for (size_t worker = 0; worker < WORKERS_MAX; worker++)
        buffer_free(&loading.bytes[worker]);

    bool ok = !loading.failed || is_malformed(restoration->checkpoint, error);
    checkpoint_close(restoration->checkpoint);
    restoration->checkpoint = NULL;
    return ok;
}

struct saving {
    const struct engine *engine;
    struct checkpoint_writer *writer;
};

static void save_task(void *context, size_t shard, size_t worker)
{
    (void)worker;
    const struct saving *saving = context;
    struct buffer bytes = {0};
    shard_save(engine_ops(saving->engine), shard, &bytes);
    checkpoint_add(saving->writer, shard, &bytes);
}

void manifest_write(struct buffer *out, struct manifest manifest)
{
    wire_put_text(out, manifest.pipeline_name);
    wire_put_text(out, manifest.mask_witness);
    wire_put_text(out, manifest.lineage);
    wire_put_text(out, manifest.positions);
    wire_put_text(out, manifest.publisher);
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
    checkpointer->writer =
        checkpoint_begin(&checkpointer->directory, SECTION_COUNT, checkpointer->keep_previous);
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
