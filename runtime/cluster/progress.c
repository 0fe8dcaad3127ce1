#include "runtime/cluster/progress.h"

#include <inttypes.h>
#include <stdlib.h>

#include "runtime/cluster/delta_codec.h"
#include "runtime/cluster/slots.h"

enum { PROGRESS_VERSION = 2, PARTITIONS_MAX = 1 << 20, ENTRY_HEAD_FIELDS = 2 };

/* These, like the note, are written a field at a time. */
struct table_counts {
    int64_t records, rows, dead_letters, lag;
};

struct partition_entry {
    int64_t table, number;
    struct partition_position position;
};

static void write_numbers(struct buffer *out, const void *fields, size_t size)
{
    const int64_t *numbers = fields;
    for (size_t i = 0; i < size / sizeof *numbers; i++)
        buffer_printf(out, " %" PRId64, numbers[i]);
}

static bool read_numbers(char **in, void *fields, size_t size)
{
    int64_t *numbers = fields;
    for (size_t i = 0; i < size / sizeof *numbers; i++) {
        const char *start = *in;
        numbers[i] = strtoll(start, in, 10);
        if (*in == start)
            return false;
    }
    return true;
}

/* Another instance may know of a later edit, or an earlier one. */
static bool has_slot(const struct cluster_progress *progress, int64_t slot)
{
    return (uint64_t)slot < progress->input.table_count &&
           slot_is_used(&progress->input.tables[slot]);
}

static void place_partition(struct cluster_progress *progress, struct partition_entry entry)
{
    struct table_position *table = &progress->input.tables[entry.table];
    while (table->partition_count <= (size_t)entry.number) {
        table->partitions = arena_extend(&progress->arena, table->partitions,
                                         table->partition_count, sizeof *table->partitions);
        table->partitions[table->partition_count++] = position_at(0);
    }
    table->partitions[entry.number] = entry.position;
}

static void add_counts(struct cluster_progress *progress, size_t index, struct table_counts counts)
{
    struct table_position *table = &progress->input.tables[index];
    table->records += counts.records;
    table->rows += counts.rows;
    table->dead_letters += counts.dead_letters;
    progress->lags[index] += counts.lag;
}

/* For the slots from `first` on. */
static void start_at_origin(struct cluster_progress *progress, const struct origin *origin,
                            size_t shard, size_t first)
{
    for (size_t i = first; i < origin->input.table_count; i++) {
        const struct table_position *table = &origin->input.tables[i];
        if (shard == 0)
            add_counts(progress, i,
                       (struct table_counts){table->records, table->rows, table->dead_letters, 0});
        for (size_t number = 0; number < table->partition_count; number++) {
            if (shard_of_partition(table->topic, number) == shard)
                place_partition(progress, (struct partition_entry){(int64_t)i, (int64_t)number,
                                                                   table->partitions[number]});
        }
    }
}

/* What a shard's metadata says of its own layout. */
struct layout_head {
    int64_t version, field_count, slot_count;
};

/* The head starts as that of version 1. */
static bool read_head(char **in, struct shard_progress *shard, struct layout_head *head)
{
    if (!read_numbers(in, &head->version, sizeof head->version))
        return false;
    return head->version == 1 ||
           (head->version == PROGRESS_VERSION &&
            read_numbers(in, &head->field_count, sizeof head->field_count) &&
            head->field_count >= POSITION_FIELDS_MIN && head->field_count <= POSITION_FIELDS &&
            read_numbers(in, &shard->anchor, sizeof shard->anchor) &&
            read_numbers(in, &shard->doubted_tables, sizeof shard->doubted_tables) &&
            read_numbers(in, &shard->edit, sizeof shard->edit) &&
            read_numbers(in, &head->slot_count, sizeof head->slot_count));
}

static bool read_counts(struct cluster_progress *progress, char **in, struct layout_head head)
{
    int64_t count = head.slot_count;
    if (head.version > 1 && !read_numbers(in, &count, sizeof count))
        return false;
    for (int64_t i = 0; i < count; i++) {
        int64_t slot = i;
        struct table_counts counts;
        if ((head.version > 1 && !read_numbers(in, &slot, sizeof slot)) ||
            !read_numbers(in, &counts, sizeof counts))
            return false;
        if (has_slot(progress, slot))
            add_counts(progress, (size_t)slot, counts);
    }
    return true;
}

static bool read_decimal_entries(char *in, struct arena *arena, struct number_rows *entries)
{
    int64_t *numbers = NULL;
    size_t count = 0;
    for (; *in; count++) {
        numbers = arena_extend(arena, numbers, count, sizeof *numbers);
        if (!read_numbers(&in, &numbers[count], sizeof *numbers))
            return false;
    }
    entries->numbers = numbers;
    entries->row_count = count / entries->width;
    return count % entries->width == 0;
}

static bool read_entries(struct cluster_progress *progress, char *in, struct layout_head head)
{
    size_t field_count = (size_t)head.field_count;
    struct number_rows entries = {.width = ENTRY_HEAD_FIELDS + field_count};
    if (head.version == 1
            ? !read_decimal_entries(in, &progress->arena, &entries)
            : *in && !delta_decode(text_of(in + 1), entries.width, &progress->arena, &entries))
        return false;
    for (size_t i = 0; i < entries.row_count; i++) {
        const int64_t *numbers = &entries.numbers[i * entries.width];
        struct partition_entry entry = {
            .table = numbers[0],
            .number = numbers[1],
            .position = position_from_numbers(numbers + ENTRY_HEAD_FIELDS, field_count),
        };
        if ((uint64_t)entry.number >= PARTITIONS_MAX)
            return false;
        if (has_slot(progress, entry.table))
            place_partition(progress, entry);
    }
    return true;
}

static bool read_shard(struct cluster_progress *progress, const struct origin *origin,
                       const rd_kafka_topic_partition_t *committed)
{
    struct shard_progress *shard = &progress->shards[committed->partition];
    char *in = arena_string(&progress->arena,
                            (struct text){committed->metadata, committed->metadata_size});
    shard->offset = committed->offset;
    snprintf(shard->owner, sizeof shard->owner, "%s", strsep(&in, " "));
    struct layout_head head = {1, POSITION_FIELDS_MIN, (int64_t)origin->founding_table_count};
    if (!in || !read_head(&in, shard, &head) ||
        !read_numbers(&in, &shard->note, sizeof shard->note) ||
        (uint64_t)shard->note.leader >= CLUSTER_SHARDS ||
        (shard->note.leader == committed->partition && !read_counts(progress, &in, head)))
        return false;
    start_at_origin(progress, origin, (size_t)committed->partition, (size_t)head.slot_count);
    return read_entries(progress, in, head);
}

/* Gives the progress these slots, and keeps what it has in those that are still used. */
static void take_slots(struct cluster_progress *progress, struct positions slots)
{
    struct arena *arena = &progress->arena;
    struct table_position *tables = arena_array(arena, slots.table_count, sizeof *tables);
    int64_t *lags = arena_array(arena, slots.table_count, sizeof *lags);
    for (size_t i = 0; i < slots.table_count; i++) {
        if (slot_is_used(&slots.tables[i]) && has_slot(progress, (int64_t)i)) {
            tables[i] = progress->input.tables[i];
            lags[i] = progress->lags[i];
        }
        tables[i].table = arena_text(arena, slots.tables[i].table);
        tables[i].topic = arena_text(arena, slots.tables[i].topic);
    }
    progress->input = (struct positions){tables, slots.table_count};
    progress->lags = lags;
}

static bool read_offsets(struct cluster_progress *progress, const struct origin *origin,
                         const rd_kafka_topic_partition_list_t *offsets, struct error *error)
{
    arena_free(&progress->arena);
    *progress = (struct cluster_progress){};
    take_slots(progress, origin->input);
    for (int i = 0; i < offsets->cnt; i++) {
        const rd_kafka_topic_partition_t *committed = &offsets->elems[i];
        struct shard_progress *shard = &progress->shards[committed->partition];
        shard->anchor.offset = NO_ANCHOR;
        shard->note.checkpoint_at = origin->has_checkpoints ? 0 : NO_CHECKPOINT;
        if (committed->offset < 0)
            start_at_origin(progress, origin, (size_t)committed->partition, 0);
        else if (!read_shard(progress, origin, committed))
            return error_set(error,
                             "topic %s, partition %d: the group's offset was reset by hand, or "
                             "committed by a newer tally",
                             committed->topic, committed->partition);
    }
    return true;
}

bool progress_fetch(struct cluster_progress *progress, struct kafka_client *client,
                    const struct origin *origin, uint64_t shards, double patience,
                    struct error *error)
{
    rd_kafka_topic_partition_list_t *offsets = rd_kafka_topic_partition_list_new(CLUSTER_SHARDS);
    for (size_t shard; shards_take(&shards, &shard);)
        rd_kafka_topic_partition_list_add(offsets, origin->exchange_topic, (int32_t)shard);
    rd_kafka_resp_err_t code =
        rd_kafka_committed(kafka_handle(client), offsets, (int)(patience * 1000));
    for (int i = 0; i < offsets->cnt && !code; i++)
        code = offsets->elems[i].err;
    bool is_good = code ? kafka_fail(client, code, error, "fetch the group's offsets")
                        : read_offsets(progress, origin, offsets, error);
    rd_kafka_topic_partition_list_destroy(offsets);
    return is_good;
}

static void follow_backfill(struct table_position *table, const struct cluster_progress *progress,
                            uint64_t number)
{
    for (size_t i = 0; i < table->partition_count; i++) {
        struct partition_position *position = &table->partitions[i];
        struct shard_edit edit = progress->shards[shard_of_partition(table->topic, i)].edit;
        if ((uint64_t)edit.number != number) {
            position->backfilled = position->backfilled_count = 0;
        } else if (edit.stage == STAGE_JOINED) {
            position->backfilled = position->next;
            position->backfilled_count = position->taken_count;
        }
    }
}

void progress_follow_edit(struct cluster_progress *progress, const struct origin *origin,
                          uint64_t shards, uint64_t number)
{
    size_t known_count = progress->input.table_count;
    take_slots(progress, origin->input);
    for (size_t slot = 0; slot < progress->input.table_count; slot++)
        follow_backfill(&progress->input.tables[slot], progress, number);
    for (size_t shard; shards_take(&shards, &shard);) {
        start_at_origin(progress, origin, shard, known_count);
        if ((uint64_t)progress->shards[shard].edit.number != number)
            progress->shards[shard].edit = (struct shard_edit){(int64_t)number, STAGE_BEHIND};
    }
}

void progress_set_input(struct cluster_progress *progress, struct positions tables,
                        struct arena arena)
{
    struct arena old = progress->arena;
    struct positions slots = progress->input;
    progress->arena = arena;
    progress->input = (struct positions){};
    take_slots(progress, slots);
    arena_free(&old);

    for (size_t i = 0; i < tables.table_count; i++) {
        struct table_position table = tables.tables[i];
        struct table_position *slot = slot_named(progress->input, table.table, table.topic);
        table.table = slot->table;
        table.topic = slot->topic;
        *slot = table;
    }
}

static void write_counts(struct buffer *out, const struct cluster_progress *progress)
{
    size_t count = slots_used_count(progress->input);
    buffer_printf(out, " %zu", count);
    for (size_t slot = 0; slot < progress->input.table_count; slot++) {
        const struct table_position *table = &progress->input.tables[slot];
        if (!slot_is_used(table))
            continue;
        struct table_counts counts = {table->records, table->rows, table->dead_letters,
                                      progress->lags[slot]};
        buffer_printf(out, " %zu", slot);
        write_numbers(out, &counts, sizeof counts);
    }
}

static void write_shard(struct buffer *out, const struct cluster_progress *progress, size_t index)
{
    const struct shard_progress *shard = &progress->shards[index];
    buffer_printf(out, "%s %d %d", shard->owner, PROGRESS_VERSION, POSITION_FIELDS);
    write_numbers(out, &shard->anchor, sizeof shard->anchor);
    write_numbers(out, &shard->doubted_tables, sizeof shard->doubted_tables);
    write_numbers(out, &shard->edit, sizeof shard->edit);
    buffer_printf(out, " %zu", progress->input.table_count);
    write_numbers(out, &shard->note, sizeof shard->note);
    if ((size_t)shard->note.leader == index)
        write_counts(out, progress);
}

static void gather_entries(struct buffer *entries, const struct positions *input, size_t index,
                           uint64_t shards)
{
    const struct table_position *table = &input->tables[index];
    for (size_t number = 0; number < table->partition_count; number++) {
        size_t shard = shard_of_partition(table->topic, number);
        struct partition_entry entry = {(int64_t)index, (int64_t)number, table->partitions[number]};
        if (shards_have(shards, shard))
            buffer_append(&entries[shard], &entry, sizeof entry);
    }
}

static void write_entries(struct buffer *out, const struct buffer *entries)
{
    if (entries->length == 0)
        return;
    buffer_append_byte(out, ' ');
    delta_encode(out, (struct number_rows){
                          .numbers = (const int64_t *)entries->bytes,
                          .row_count = entries->length / sizeof(struct partition_entry),
                          .width = ENTRY_HEAD_FIELDS + POSITION_FIELDS,
                      });
}

rd_kafka_topic_partition_list_t *progress_offsets(const struct cluster_progress *progress,
                                                  const struct origin *origin, uint64_t shards)
{
    rd_kafka_topic_partition_list_t *offsets = rd_kafka_topic_partition_list_new(CLUSTER_SHARDS);
    struct buffer entries[CLUSTER_SHARDS] = {};
    for (size_t i = 0; i < progress->input.table_count; i++)
        gather_entries(entries, &progress->input, i, shards);

    for (size_t shard; shards_take(&shards, &shard);) {
        struct buffer metadata = {};
        write_shard(&metadata, progress, shard);
        write_entries(&metadata, &entries[shard]);
        rd_kafka_topic_partition_t *offset =
            rd_kafka_topic_partition_list_add(offsets, origin->exchange_topic, (int32_t)shard);
        offset->offset = progress->shards[shard].offset;
        offset->metadata_size = metadata.length;
        offset->metadata = rd_kafka_mem_malloc(NULL, metadata.length);
        memcpy(offset->metadata, metadata.bytes, metadata.length);
        buffer_free(&metadata);
        buffer_free(&entries[shard]);
    }
    return offsets;
}

void progress_show_input(const struct cluster_progress *progress, uint64_t shards,
                         rd_kafka_topic_partition_list_t *offsets)
{
    struct arena arena = {};
    for (size_t i = 0; i < progress->input.table_count; i++) {
        const struct table_position *table = &progress->input.tables[i];
        const char *topic = arena_string(&arena, table->topic);
        for (size_t number = 0; number < table->partition_count; number++) {
            const struct partition_position *position = &table->partitions[number];
            if (shards_have(shards, shard_of_partition(table->topic, number)) &&
                !position->is_deleted &&
                !rd_kafka_topic_partition_list_find(offsets, topic, (int32_t)number))
                rd_kafka_topic_partition_list_add(offsets, topic, (int32_t)number)->offset =
                    position->next;
        }
    }
    arena_free(&arena);
}
