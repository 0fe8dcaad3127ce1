#include "runtime/cluster/metadata_record.h"

#include "core/wire.h"
#include "ingest/kafka/topics.h"
#include "state/checkpoint/checkpoint.h"

/* Uploading a large state may take this long, which is the most that brokers allow by default. */
static const struct kafka_property WRITER_TUNINGS[] = {
    {"transaction.timeout.ms", "900000"},
    {"compression.codec", "lz4"},
    {NULL, NULL},
};

struct search {
    struct arena *arena;
    struct text last;
    int64_t offset;
    size_t count;
};

static bool keep_last(void *context, const rd_kafka_message_t *message)
{
    struct search *search = context;
    search->last = arena_text(search->arena, kafka_value(message));
    search->offset = message->offset;
    search->count++;
    return true;
}

static bool decode(struct text in, struct metadata_record *record)
{
    return wire_get_word(&in, &record->version) && record->version >= 1 &&
           record->version <= CHECKPOINT_VERSION && wire_get_signed(&in, &record->founded_micros) &&
           wire_get_flag(&in, &record->has_checkpoints) && wire_get_word(&in, &record->settings) &&
           manifest_read(&in, &record->manifest);
}

bool metadata_record_fetch(const struct kafka_settings *kafka, const char *topic,
                           struct arena *arena, struct metadata_record *record, struct error *error)
{
    struct search search = {.arena = arena};
    struct topic_scan scan = {
        .topic = topic,
        .starts = &(int64_t){RD_KAFKA_OFFSET_BEGINNING},
        .partition_count = 1,
        .visit = keep_last,
        .context = &search,
    };
    if (!topic_scan(kafka, scan, error))
        return false;
    *record =
        (struct metadata_record){.offset = search.offset, .has_predecessor = search.count > 1};
    return search.count == 0 || decode(search.last, record) ||
           error_set(error, "topic %s was written by a later release of tally, or not by tally",
                     topic);
}

struct producer *metadata_record_open_writer(const struct kafka_settings *kafka, const char *topic,
                                             struct error *error)
{
    struct kafka_settings settings = *kafka;
    settings.tunings = WRITER_TUNINGS;
    return producer_open(&settings, topic, error);
}

bool metadata_record_commit(struct producer *writer, const char *topic,
                            const struct metadata_record *record, struct error *error)
{
    struct buffer bytes = {};
    wire_put_word(&bytes, CHECKPOINT_VERSION);
    wire_put_word(&bytes, (uint64_t)record->founded_micros);
    wire_put_word(&bytes, record->has_checkpoints);
    wire_put_word(&bytes, record->settings);
    manifest_write(&bytes, record->manifest);
    struct outgoing_record outgoing = {.topic = topic, .value = buffer_text(&bytes)};
    bool ok = producer_send(writer, &outgoing, error) && producer_commit(writer, error);
    buffer_free(&bytes);
    return ok;
}

bool metadata_record_trim(struct kafka_client *client, const char *topic,
                          const struct metadata_record *record, struct error *error)
{
    rd_kafka_topic_partition_list_t *starts = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(starts, topic, 0)->offset = record->offset;
    bool ok = topics_trim(client, starts, KAFKA_PATIENCE_SECONDS, error);
    rd_kafka_topic_partition_list_destroy(starts);
    return ok;
}
