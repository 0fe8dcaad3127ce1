#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "app/commands/replay.h"
#include "core/log.h"
#include "ingest/kafka/topics.h"

static const struct table_schema *table_of(const struct replay *replay,
                                           const struct shipment *shipment)
{
    return &replay->pipeline->schema.tables[shipment->source.table];
}

static bool identify_file(struct replay *replay, size_t index, struct error *error)
{
    struct replay_entry *entry = &replay->shipments[index].entry;
    const char *path = replay->shipments[index].source.path;
    char absolute[PATH_MAX];
    struct stat status;
    if (!realpath(path, absolute) || stat(path, &status) != 0)
        return error_set(error, "%s: %s", path, strerror(errno));
    entry->topic = table_of(replay, &replay->shipments[index])->topic;
    entry->path = arena_string(&replay->arena, text_of(absolute));
    entry->size = status.st_size;
    if (!replay_digest(path, entry->size, &entry->digest, error))
        return false;
    for (size_t i = 0; i < index; i++) {
        const struct shipment *earlier = &replay->shipments[i];
        entry->occurrence += earlier->is_resumable && replay_entry_equal(&earlier->entry, entry);
    }
    return true;
}

/* Compaction keeps the last record of each key, which is the latest row unless a `version` column
 * overrules the order. */
static struct topic_design design_topic(const struct replay *replay,
                                        const struct table_schema *table)
{
    return (struct topic_design){
        .name = table->topic,
        .partition_count = (int)replay->partition_count,
        .is_compacted = table->primary_key.count > 0 && table->version_column == NO_COLUMN,
    };
}

static bool prepare_topic(struct replay *replay, const struct table_schema *table, bool *is_empty,
                          struct error *error)
{
    struct kafka_client *client = producer_client(replay->plain_producer);
    size_t count;
    if (!topic_ensure(client, design_topic(replay, table), KAFKA_PATIENCE_SECONDS, &count, error))
        return false;
    int64_t *ends = arena_array(&replay->arena, count, sizeof *ends);
    if (!topic_find_offsets(client, table->topic, RD_KAFKA_OFFSET_END, KAFKA_PATIENCE_SECONDS, ends,
                            count, error))
        return false;
    *is_empty = true;
    for (size_t i = 0; i < count; i++)
        *is_empty &= ends[i] == 0;
    return true;
}

/* The first table that has this topic, or the number of tables. */
static size_t owner_of(const struct schema *schema, const char *topic)
{
    size_t table = 0;
    while (table < schema->table_count && strcmp(schema->tables[table].topic, topic) != 0)
        table++;
    return table;
}

/* A topic's transactional id is always the same, so opening its producer ends whatever an
 * interrupted replay left open, and shuts out one that is still running. */
static bool assign_producer(struct replay *replay, struct shipment *shipment, bool *empty_topics,
                            struct error *error)
{
    const struct table_schema *table = table_of(replay, shipment);
    size_t owner = owner_of(&replay->pipeline->schema, table->topic);
    struct producer **producer = &replay->producers[owner];
    bool is_prepared = *producer != NULL;
    if (shipment->is_resumable && !*producer) {
        const char *id = arena_printf(&replay->arena, "tally-replay-%s", table->topic);
        *producer = producer_open(&replay->kafka, id, error);
    }
    shipment->producer = shipment->is_resumable ? *producer : replay->plain_producer;
    return shipment->producer &&
           (is_prepared || prepare_topic(replay, table, &empty_topics[owner], error));
}

/* The file that now stands where `old` did may hold rows that were sent as `old`. */
static bool check_replaced_file(const struct replay *replay, const struct replay_entry *old,
                                bool *is_obsolete, struct error *error)
{
    const struct shipment *successor = NULL;
    for (size_t i = 0; i < replay->shipment_count; i++) {
        const struct shipment *shipment = &replay->shipments[i];
        if (!shipment->is_resumable || strcmp(shipment->entry.topic, old->topic) != 0)
            continue;
        if (shipment->entry.digest == old->digest)
            return true;
        if (strcmp(shipment->entry.path, old->path) == 0)
            successor = shipment;
    }
    if (!successor || old->rows_sent == 0)
        return true;
    if (old->is_finished) {
        int64_t digest;
        if (successor->entry.size <= old->size)
            return true;
        if (!replay_digest(old->path, old->size, &digest, error))
            return false;
        if (digest != old->digest)
            return true;
    }
    *is_obsolete = true;
    return replay->again ||
           error_set(error,
                     "%s has %s since %" PRId64 " of its rows were replayed to topic %s. Put the "
                     "other rows in a file of their own, or give --again to send all of it",
                     successor->source.path, old->is_finished ? "grown" : "changed", old->rows_sent,
                     old->topic);
}

/* What the log says of a topic that is empty was true of an earlier topic of that name. */
static bool recall_progress(struct replay *replay, struct replay_log log, const bool *empty_topics,
                            struct producer *scribe, struct error *error)
{
    const struct schema *schema = &replay->pipeline->schema;
    for (size_t i = 0; i < log.count; i++) {
        const struct replay_entry *old = &log.entries[i];
        size_t owner = owner_of(schema, old->topic);
        if (owner == schema->table_count)
            continue;
        bool is_obsolete = empty_topics[owner] && old->rows_sent > 0;
        if (!is_obsolete && !check_replaced_file(replay, old, &is_obsolete, error))
            return false;
        if (is_obsolete && !replay_log_erase(scribe, old, error))
            return false;
        for (size_t j = 0; !is_obsolete && j < replay->shipment_count; j++) {
            struct shipment *shipment = &replay->shipments[j];
            if (!shipment->is_resumable || !replay_entry_equal(&shipment->entry, old))
                continue;
            const char *path = shipment->entry.path;
            shipment->entry = *old;
            shipment->entry.path = path;
            shipment->was_interrupted = !old->is_finished;
        }
    }
    return true;
}

/* After an interruption, the same command goes on with it: --again does not start over. */
static bool start_again(struct replay *replay, struct producer *scribe, struct error *error)
{
    for (size_t i = 0; i < replay->shipment_count; i++) {
        if (replay->shipments[i].was_interrupted)
            return true;
    }
    for (size_t i = 0; i < replay->shipment_count; i++) {
        struct replay_entry *entry = &replay->shipments[i].entry;
        if (!entry->is_finished)
            continue;
        entry->is_finished = false;
        entry->rows_sent = 0;
        if (!replay_log_write(scribe, entry, error))
            return false;
    }
    return true;
}

static bool drop_finished(struct replay *replay, struct error *error)
{
    size_t left_count = 0;
    for (size_t i = 0; i < replay->shipment_count; i++)
        left_count += !replay->shipments[i].entry.is_finished;

    size_t kept_count = 0;
    for (size_t i = 0; i < replay->shipment_count; i++) {
        const struct shipment *shipment = &replay->shipments[i];
        if (shipment->entry.is_finished) {
            error_set(error, "%s was already replayed to topic %s: give --again to send it twice",
                      shipment->source.path, shipment->entry.topic);
            if (left_count == 0)
                return false;
            log_warning("%s", error->message);
            continue;
        }
        if (shipment->entry.rows_sent > 0)
            log_info("%s: going on after row %" PRId64, shipment->source.path,
                     shipment->entry.rows_sent);
        replay->shipments[kept_count++] = *shipment;
    }
    replay->shipment_count = kept_count;
    return true;
}

bool replay_plan(struct replay *replay, struct error *error)
{
    bool *empty_topics =
        arena_array(&replay->arena, replay->pipeline->schema.table_count, sizeof(bool));
    struct producer *scribe = NULL; /* makes all changes to the log in one transaction */
    for (size_t i = 0; i < replay->shipment_count; i++) {
        struct shipment *shipment = &replay->shipments[i];
        if ((shipment->is_resumable && !identify_file(replay, i, error)) ||
            !assign_producer(replay, shipment, empty_topics, error))
            return false;
        scribe = shipment->is_resumable ? shipment->producer : scribe;
    }
    struct replay_log log;
    return !scribe ||
           (replay_log_read(producer_client(scribe), &replay->kafka, &replay->arena, &log, error) &&
            recall_progress(replay, log, empty_topics, scribe, error) &&
            (!replay->again || start_again(replay, scribe, error)) &&
            producer_commit(scribe, error) && drop_finished(replay, error));
}
