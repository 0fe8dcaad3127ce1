/* Pipeline files: parsed, planned, run over a few rows, and carried on from a checkpoint, which
 * must keep every view and change none. */
#include "sql/explain.h"
#include "sql/lineage.h"
#include "tests/fuzz/rig.h"

/* Few, so that a join of many tables stays small. */
enum { ROWS_PER_TICK = 3 };

static void restart(struct text sql, const struct lineage *lineage, struct rig *old)
{
    struct error error = {""};
    struct pipeline *pipeline = pipeline_parse(sql, "fuzz.sql", NULL, &error);
    require(pipeline, error.message);
    struct buffer saved = {0};
    lineage_save(lineage, &saved);
    struct lineage *revived = lineage_plan(pipeline, buffer_text(&saved));
    require(revived, "a saved lineage loads");
    for (size_t view = 0; view < pipeline->schema.view_count; view++)
        require(!pipeline->schema.views[view].publish || revived->views[view].fate == VIEW_KEPT,
                "a restart keeps every view");

    struct rig rig = rig_create(&pipeline->plan);
    for (size_t shard = 0; shard < SHARD_COUNT; shard++) {
        saved.length = 0;
        engine_save_shard(old->engine, shard, &saved);
        require(engine_load_shard(rig.engine, 0, shard, buffer_text(&saved)), "a shard loads");
    }
    rig_feed(old, ROWS_PER_TICK, ROWS_PER_TICK);
    rig_feed(&rig, ROWS_PER_TICK, ROWS_PER_TICK);
    require(rig_read(&rig) == rig_read(old), "a restart changes no view");
    rig_destroy(&rig);
    buffer_free(&saved);
    pipeline_destroy(pipeline);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text sql = {(const char *)data, size};
    struct error error = {""};
    struct pipeline *pipeline = pipeline_parse(sql, "fuzz.sql", NULL, &error);
    require(pipeline || error.message[0], "a failure has a message");
    if (!pipeline)
        return 0;
    struct lineage *lineage = lineage_plan(pipeline, (struct text){0});
    struct buffer explained = {0};
    plan_explain(&explained, &pipeline->plan);
    buffer_free(&explained);

    struct rig rig = rig_create(&pipeline->plan);
    rig_feed(&rig, 0, ROWS_PER_TICK);
    restart(sql, lineage, &rig);
    rig_destroy(&rig);
    pipeline_destroy(pipeline);
    return 0;
}
