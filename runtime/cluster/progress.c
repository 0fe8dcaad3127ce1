#include "runtime/cluster/progress.h"

#include <inttypes.h>
#include <stdlib.h>

#include "runtime/cluster/delta_codec.h"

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

static void start_at_origin(struct cluster_progress *progress, const struct origin *origin,
                            size_t shard)
{
    progress->shards[shard].witness.offset = NO_ANCHOR;
    progress->shards[shard].note.checkpoint_at = origin->has_checkpoints ? 0 : NO_CHECKPOINT;
    for (size_t i = 0; i < origin->input.table_count; i++) {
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

/* Reads the version and what depends on it. Gives how many fields a position has. */
static bool read_head(char **in, struct shard_progress *shard, int64_t *version,
                      int64_t *field_count)
{
    if (!read_numbers(in, version, sizeof *version))
        return false;
    *field_count = POSITION_FIELDS_MIN;
    shard->witness.offset = NO_ANCHOR;
    return *version == 1 ||
           (*version == PROGRESS_VERSION && read_numbers(in, field_count, sizeof *field_count) &&
            *field_count >= POSITION_FIELDS_MIN && *field_count <= POSITION_FIELDS &&
            read_numbers(in, &shard->witness, sizeof shard->witness) &&
            read_numbers(in, &shard->doubted_tables, sizeof shard->doubted_tables));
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

static bool read_entries(struct cluster_progress *progress, char *in, int64_t version,
                         size_t field_count)
{
    struct number_rows entries = {.width = ENTRY_HEAD_FIELDS + field_count};
    if (version == 1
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
        if ((uint64_t)entry.table >= progress->input.table_count ||
            (uint64_t)entry.number >= PARTITIONS_MAX)
            return false;
        place_partition(progress, entry);
    }
    return true;
}

static bool read_shard(struct cluster_progress *progress,
                       const rd_kafka_topic_partition_t *committed)
{
    struct shard_progress *shard = &progress->shards[committed->partition];
    char *in = arena_string(&progress->arena,
                            (struct text){committed->metadata, committed->metadata_size});
    shard->offset = committed->offset;
    snprintf(shard->owner, sizeof shard->owner, "%s", strsep(&in, " "));
    int64_t version, field_count;
    if (!in || !read_head(&in, shard, &version, &field_count) ||
        !read_numbers(&in, &shard->note, sizeof shard->note) ||
        (uint64_t)shard->note.leader >= CLUSTER_SHARDS)
        return false;

    size_t table_count = progress->input.table_count;
    for (size_t i = 0; shard->note.leader == committed->partition && i < table_count; i++) {
        struct table_counts counts;
        if (!read_numbers(&in, &counts, sizeof counts))
            return false;
        add_counts(progress, i, counts);
    }
    return read_entries(progress, in, version, (size_t)field_count);
}

static bool read_offsets(struct cluster_progress *progress, const struct origin *origin,
                         const rd_kafka_topic_partition_list_t *offsets, struct error *error)
{
    arena_free(&progress->arena);
    *progress = (struct cluster_progress){.input.table_count = origin->input.table_count};
    size_t table_count = origin->input.table_count;
    progress->lags = arena_array(&progress->arena, table_count, sizeof *progress->lags);
    progress->input.tables =
        arena_array(&progress->arena, table_count, sizeof *progress->input.tables);
    for (size_t i = 0; i < table_count; i++) {
        progress->input.tables[i].table = origin->input.tables[i].table;
        progress->input.tables[i].topic = origin->input.tables[i].topic;
    }
    for (int i = 0; i < offsets->cnt; i++) {
        const rd_kafka_topic_partition_t *committed = &offsets->elems[i];
        if (committed->offset < 0)
            start_at_origin(progress, origin, (size_t)committed->partition);
        else if (!read_shard(progress, committed))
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

static void write_shard(struct buffer *out, const struct cluster_progress *progress, size_t index)
{
    const struct shard_progress *shard = &progress->shards[index];
    buffer_printf(out, "%s %d %d", shard->owner, PROGRESS_VERSION, POSITION_FIELDS);
    write_numbers(out, &shard->witness, sizeof shard->witness);
    write_numbers(out, &shard->doubted_tables, sizeof shard->doubted_tables);
    write_numbers(out, &shard->note, sizeof shard->note);
    for (size_t i = 0; (size_t)shard->note.leader == index && i < progress->input.table_count;
         i++) {
        const struct table_position *table = &progress->input.tables[i];
        struct table_counts counts = {table->records, table->rows, table->dead_letters,
                                      progress->lags[i]};
        write_numbers(out, &counts, sizeof counts);
    }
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
