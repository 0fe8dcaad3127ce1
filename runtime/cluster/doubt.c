/* Resyncing keyed tables in a cluster: see runtime/resync.h.
 *
 * The reader of a partition is the one to doubt a table, but its keys are in every shard. So it
 * sends each shard a notice, which arrives after all the rows that it has read. From then on the
 * shard's progress holds the doubt, until its owner has resynced. That takes many rounds, in which
 * the owner reads no other input.
 *
 * A set of tables is a word, by their slots. Tables that share a bit are resynced together. */
#include "core/wire.h"
#include "ingest/kafka/topics.h"
#include "runtime/cluster/instance.h"
#include "runtime/cluster/slots.h"

/* A notice is this word, which is no operator's state key, and then the tables. */
#define NOTICE UINT64_MAX

static uint64_t table_bit(const struct instance *instance, size_t table)
{
    return UINT64_C(1) << slot_of(instance->progress.input,
                                  &instance->pipeline->schema.tables[table]) %
                              64;
}

bool doubt_send_notices(struct instance *instance, bool *has_sent, struct error *error)
{
    if (instance->rollout.phase == EDIT_COMMITTED) /* a shard may yet lack the table's new nodes */
        return true;
    struct assignment *assignment = &instance->assignment;
    uint64_t tables = 0;
    for (size_t table = 0; table < instance->pipeline->schema.table_count; table++) {
        if (!consumer_is_in_doubt(instance->runtime.consumer, table))
            continue;
        if (!consumer_hand_over_doubt(instance->runtime.consumer, table, error))
            return false;
        tables |= table_bit(instance, table);
    }
    const uint64_t notice[] = {NOTICE, tables};
    for (size_t shard = 0; tables && shard < CLUSTER_SHARDS; shard++) {
        if (!shuffle_send(assignment->producer, instance->metadata.origin.exchange_topic,
                          shards_first(assignment->shards), shard,
                          (struct text){(const char *)notice, sizeof notice}, error))
            return false;
    }
    *has_sent |= tables != 0;
    return true;
}

uint64_t doubt_read_notice(struct text message)
{
    uint64_t word, tables;
    bool is_notice =
        wire_get_word(&message, &word) && word == NOTICE && wire_get_word(&message, &tables);
    return is_notice ? tables : 0;
}

static bool begin(struct instance *instance, struct error *error)
{
    struct assignment *assignment = &instance->assignment;
    const struct schema *schema = &instance->pipeline->schema;
    struct doubt *doubt = &assignment->doubt;
    *doubt = (struct doubt){.resyncing = doubt->waiting, .phase = DOUBT_READING};

    bool *tables = memory_zeroed(schema->table_count, sizeof *tables);
    for (size_t table = 0; table < schema->table_count; table++)
        tables[table] = (doubt->resyncing & table_bit(instance, table)) &&
                        schema->tables[table].primary_key.count > 0;
    doubt->resync = resync_open(instance->runtime.pump, tables, error);
    memory_free(tables);
    return doubt->resync;
}

static void end(struct instance *instance)
{
    struct assignment *assignment = &instance->assignment;
    resync_close(assignment->doubt.resync);
    assignment->doubt = (struct doubt){.waiting = assignment->doubt.waiting};
}

void doubt_interrupt(struct doubt *doubt)
{
    resync_close(doubt->resync);
    *doubt = (struct doubt){.waiting = doubt_tables(doubt)};
}

static bool have_messages_arrived(const struct instance *instance)
{
    const struct assignment *assignment = &instance->assignment;
    uint64_t shards = assignment->shards;
    for (size_t shard; shards_take(&shards, &shard);) {
        if (instance->progress.shards[shard].offset < assignment->doubt.shuffle_ends[shard])
            return false;
    }
    return true;
}

static bool take_step(struct instance *instance, double seconds, struct error *error)
{
    struct doubt *doubt = &instance->assignment.doubt;
    enum resync_result result = resync_step(doubt->resync, seconds, error);
    if (result == RESYNC_DONE && doubt->phase == DOUBT_DELETING)
        end(instance);
    else if (result == RESYNC_DONE)
        doubt->phase = DOUBT_SENT;
    return result != RESYNC_FAILED;
}

bool doubt_advance(struct instance *instance, double seconds, struct error *error)
{
    struct assignment *assignment = &instance->assignment;
    struct doubt *doubt = &assignment->doubt;
    switch (doubt->phase) {
    case DOUBT_IDLE:
        return begin(instance, error);
    case DOUBT_SENT:
        doubt->phase = DOUBT_AWAITING;
        return topic_find_offsets(producer_client(assignment->producer),
                                  instance->metadata.origin.exchange_topic, RD_KAFKA_OFFSET_END,
                                  KAFKA_PATIENCE_SECONDS, doubt->shuffle_ends, CLUSTER_SHARDS,
                                  error);
    case DOUBT_AWAITING:
        if (!have_messages_arrived(instance))
            return true;
        doubt->phase = DOUBT_DELETING;
        return resync_sweep(doubt->resync, error);
    default:
        return take_step(instance, seconds, error);
    }
}
