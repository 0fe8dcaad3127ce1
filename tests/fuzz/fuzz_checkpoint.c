/* Each part of a checkpoint, picked by the first byte, is loaded and freed.
 *
 * Not covered: running an engine on a malformed shard that happened to load. The loaders check
 * every length and count that they follow, but not that a sum is plausible or that a stored list is
 * well formed. Checksums keep damage from getting that far, and the directory is private. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/wire.h"
#include "ingest/kafka/positions.h"
#include "publish/profiles/retention.h"
#include "sql/lineage.h"
#include "state/checkpoint/checkpoint.h"
#include "state/checkpoint/format.h"
#include "tests/fuzz/rig.h"

enum part { CONTAINER, LINEAGE, POSITIONS, RETENTION, SHARD, OPERATOR, PART_COUNT };

enum {
    SECTION_COUNT = 3,
    CONTAINER_BYTES_MAX = 4096, /* a section may claim 65,536 times its size */
    SAMPLE_ROWS = 4000,         /* enough to turn the sketches dense */
};

static const char OLD_SQL[] = "CREATE TABLE t (a INT, b TEXT); CREATE VIEW gone AS SELECT a FROM t;"
                              "CREATE VIEW kept AS SELECT b, sum(a) FROM t GROUP BY b;";
static const char NEW_SQL[] =
    "CREATE TABLE t (b TEXT, a INT); CREATE VIEW added AS SELECT a FROM t;"
    "CREATE VIEW kept AS SELECT b, sum(a) FROM t GROUP BY b;";

static struct pipeline *everything;
static struct rig samples[2]; /* with few rows, and with many */
static char folder[] = "/tmp/tally-fuzz-XXXXXX", path[64];

static void remove_folder(void)
{
    unlink(path);
    rmdir(folder);
}

static void prepare(void)
{
    if (everything)
        return;
    struct error error = {};
    everything = pipeline_load("tests/checkpoints/everything.sql", NULL, &error);
    require(everything, error.message);
    lineage_plan(everything, (struct saved_lineage){0}, &error);
    plan_settle(&everything->plan);
    samples[0] = rig_create(&everything->plan);
    samples[1] = rig_create(&everything->plan);
    rig_feed(&samples[0], 0, 30);
    rig_feed(&samples[1], 0, SAMPLE_ROWS);

    require(mkdtemp(folder), "there is a temporary folder");
    snprintf(path, sizeof path, "%s/" CHECKPOINT_NEWEST, folder);
    atexit(remove_folder);
}

/* Mends the checksums, or no mutation would get past them. */
static void seal(char *bytes, size_t size)
{
    struct text rest = {bytes, size}, frame;
    struct file_header file;
    if (!text_take_copy(&rest, &file, sizeof file))
        return;
    file.checksum = file_checksum(file);
    memcpy(bytes, &file, sizeof file);
    for (struct section_header header; text_take_copy(&rest, &header, sizeof header) &&
                                       text_take(&rest, header.stored_length, &frame);) {
        header.checksum = section_checksum(header, frame.bytes);
        memcpy((char *)frame.bytes - sizeof header, &header, sizeof header);
    }
}

static void load_container(struct text input)
{
    if (input.length > CONTAINER_BYTES_MAX)
        return;
    char *bytes = memory_copy(input.bytes, input.length);
    seal(bytes, input.length);
    FILE *file = fopen(path, "wb");
    require(file && fwrite(bytes, 1, input.length, file) == input.length && fclose(file) == 0,
            "the input is written");
    memory_free(bytes);

    struct checkpoint *checkpoint;
    struct error error;
    struct buffer section = {0};
    if (checkpoint_open(folder, SECTION_COUNT, &checkpoint, &error)) {
        for (size_t i = 0; i < SECTION_COUNT; i++)
            checkpoint_read(checkpoint, i, &section);
        checkpoint_close(checkpoint);
    }
    buffer_free(&section);
}

static void load_lineage(struct text input, uint64_t format)
{
    struct error error;
    struct pipeline *pipeline = pipeline_parse(text_of(NEW_SQL), "new.sql", NULL, &error);
    struct lineage *lineage =
        lineage_plan(pipeline, (struct saved_lineage){input, .format = format}, &error);
    if (lineage) {
        struct buffer saved = {0};
        lineage_save(lineage, &saved);
        buffer_free(&saved);
        struct rig rig = rig_create(&pipeline->plan);
        rig_destroy(&rig);
    }
    pipeline_destroy(pipeline);
}

static void load_shard(struct text input)
{
    struct rig rig = rig_create(&everything->plan);
    shard_load(engine_ops(rig.engine), 0, input);
    rig_destroy(&rig);
}

/* A state key and then the state, whose length may thus change freely. */
static void load_operator(struct text input)
{
    uint64_t key;
    if (!wire_get_word(&input, &key))
        return;
    struct buffer entry = {0};
    wire_put_word(&entry, key);
    wire_put_word(&entry, 0); /* the exchange */
    wire_put_word(&entry, 0); /* the shard */
    wire_put_text(&entry, input);
    load_shard(buffer_text(&entry));
    buffer_free(&entry);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    prepare();
    if (size == 0)
        return 0;
    struct text input = {(const char *)data + 1, size - 1};
    enum part part = data[0] % PART_COUNT;
    if (part == CONTAINER) {
        load_container(input);
    } else if (part == LINEAGE) {
        load_lineage(input, 1);
        load_lineage(input, CHECKPOINT_VERSION);
    } else if (part == POSITIONS) {
        struct arena arena = {0};
        positions_read(input, &arena, &(struct positions){0}, &(struct error){});
        arena_free(&arena);
    } else if (part == RETENTION) {
        struct retention *retention = retention_create(input);
        if (retention)
            retention_destroy(retention);
    } else if (part == SHARD) {
        load_shard(input);
    } else {
        load_operator(input);
    }
    return 0;
}

static void sample_container(struct buffer *out)
{
    const struct text frame = {"\x28\xb5\x2f\xfd\x20\x02\x11\x00\x00ok", 11}; /* one raw block */
    struct file_header file = {CHECKPOINT_MAGIC, CHECKPOINT_VERSION, SECTION_COUNT, 0};
    buffer_append(out, &file, sizeof file);
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        struct section_header header = {0, i, 2, frame.length};
        buffer_append(out, &header, sizeof header);
        buffer_append_text(out, frame);
    }
}

static void sample_lineage(struct buffer *out)
{
    struct error error;
    struct pipeline *pipeline = pipeline_parse(text_of(OLD_SQL), "old.sql", NULL, &error);
    lineage_save(lineage_plan(pipeline, (struct saved_lineage){0}, &error), out);
    pipeline_destroy(pipeline);
}

static void sample_positions(struct buffer *out)
{
    struct partition_position partitions[] = {{.next = 70000, .last = 69999, .last_mark = 12345},
                                              position_at(0)};
    struct table_position table = {text_of("t"), text_of("topic"), 7, 8, 1, false, partitions, 2};
    positions_write(out, (struct positions){&table, 1});
}

static void sample_retention(struct buffer *out)
{
    struct retention *retention = retention_create((struct text){0});
    retention_forget(retention, text_of("forgotten"));
    retention_unchanged_since(retention, text_of("idle"), 1, 2);
    retention_save(retention, out);
    retention_destroy(retention);
}

/* One operator's part of a shard: the largest of a few, since most are empty. */
static void sample_operator(struct buffer *out, unsigned seed)
{
    struct buffer shard = {0};
    size_t wanted = seed / 2 % everything->plan.node_count, start = out->length;
    for (size_t i = 0; i < SHARD_COUNT; i++) {
        shard.length = 0;
        shard_save(engine_ops(samples[seed % 2].engine), i, &shard);
        struct text rest = buffer_text(&shard);
        for (struct section section; section_take(&rest, &section);) {
            if (section.state_key != everything->plan.nodes[wanted]->state_key ||
                start + sizeof section.state_key + section.body.length < out->length)
                continue;
            out->length = start;
            wire_put_word(out, section.state_key);
            buffer_append_text(out, section.body);
        }
    }
    buffer_free(&shard);
}

/* Now and then starts again from what tally itself writes, so this fuzzer needs no seed files. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed)
{
    enum { RARITY = 64 };
    if (seed % RARITY != 0)
        return LLVMFuzzerMutate(data, size, size_max);
    prepare();
    seed /= RARITY;
    enum part part = seed % 4 ? OPERATOR : seed / 4 % PART_COUNT;
    struct buffer sample = {0};
    buffer_append_byte(&sample, (char)part);
    if (part == CONTAINER)
        sample_container(&sample);
    else if (part == LINEAGE)
        sample_lineage(&sample);
    else if (part == POSITIONS)
        sample_positions(&sample);
    else if (part == RETENTION)
        sample_retention(&sample);
    else if (part == SHARD)
        shard_save(engine_ops(samples[0].engine), seed / 32 % SHARD_COUNT, &sample);
    else
        sample_operator(&sample, seed / 4);
    size = sample.length < size_max ? sample.length : size_max;
    memcpy(data, sample.bytes, size);
    buffer_free(&sample);
    return size;
}
