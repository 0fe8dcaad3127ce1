/* Pipeline files: parsed, planned, run over a few rows, and carried on from a checkpoint, which
 * must keep every view and change none. */
#include <ctype.h>

#include "core/hash.h"
#include "sql/explain.h"
#include "sql/lineage.h"
#include "state/checkpoint/checkpoint.h"
#include "tests/fuzz/rig.h"

/* Few, so that a join of many tables stays small. */
enum { ROWS_PER_TICK = 3 };

static void restart(struct text sql, const struct lineage *lineage, struct rig *old)
{
    struct error error = {};
    struct pipeline *pipeline = pipeline_parse(sql, "fuzz.sql", NULL, &error);
    require(pipeline, error.message);
    struct buffer saved = {0};
    lineage_save(lineage, &saved);
    struct lineage *revived = lineage_plan(
        pipeline, (struct saved_lineage){buffer_text(&saved), .format = CHECKPOINT_VERSION},
        &error);
    require(revived, "a saved lineage loads");
    for (size_t view = 0; view < pipeline->schema.view_count; view++)
        require(!pipeline->schema.views[view].publish || revived->views[view].fate == VIEW_KEPT,
                "a restart keeps every view");

    struct rig rig = rig_create(&pipeline->plan);
    for (size_t shard = 0; shard < SHARD_COUNT; shard++) {
        saved.length = 0;
        shard_save(engine_ops(old->engine), shard, &saved);
        require(shard_load(engine_ops(rig.engine), shard, buffer_text(&saved)), "a shard loads");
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
    struct error error = {};
    struct pipeline *pipeline = pipeline_parse(sql, "fuzz.sql", NULL, &error);
    require(pipeline || error.message[0], "a failure has a message");
    if (!pipeline)
        return 0;
    struct lineage *lineage = lineage_plan(pipeline, (struct saved_lineage){0}, &error);
    require(lineage, error.message);
    plan_settle(&pipeline->plan);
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

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '\'';
}

/* Some word of the text. By the seed's choice, with the brackets that follow it. */
static struct text pick_phrase(struct text text, uint64_t seed)
{
    size_t start = seed / 2 % text.length;
    while (start > 0 && is_in_word(text.bytes[start - 1]))
        start--;
    size_t end = start;
    while (end < text.length && is_in_word(text.bytes[end]))
        end++;
    for (int depth = 0; seed % 2 && end < text.length && (depth || text.bytes[end] == '('); end++)
        depth += (text.bytes[end] == '(') - (text.bytes[end] == ')');
    return (struct text){text.bytes + start, end - start};
}

/* Changed bytes seldom get past the parser, so mostly this swaps a phrase for another, from the
 * same input or an earlier one. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed)
{
    static struct buffer donors[256];
    uint64_t choice = hash_integer(seed);
    if (size == 0 || seed % 8 == 0)
        return LLVMFuzzerMutate(data, size, size_max);
    struct text sql = {(const char *)data, size};
    struct buffer *donor = &donors[choice % COUNT_OF(donors)];
    if (donor->length == 0 || seed % 8 < 4) {
        donor->length = 0;
        buffer_append_text(donor, sql);
    }
    struct text old = pick_phrase(sql, hash_combine(choice, 1));
    struct text new = pick_phrase(buffer_text(donor), hash_combine(choice, 2));
    if (size - old.length + new.length > size_max)
        return size;
    size_t start = (size_t)(old.bytes - sql.bytes), end = start + old.length;
    memmove(data + start + new.length, data + end, size - end);
    memcpy(data + start, new.bytes, new.length);
    return size - old.length + new.length;
}
