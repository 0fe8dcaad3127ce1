#include "runtime/cluster/metadata_record.h"

#include "core/wire.h"
#include "ingest/kafka/topics.h"
#include "state/checkpoint/checkpoint.h"

struct search {
    struct buffer last;
    int64_t offset;
    bool has_met_older_format;
};

static bool keep_last(void *context, const rd_kafka_message_t *message)
{
    struct search *search = context;
    struct text previous = buffer_text(&search->last);
    uint64_t version;
    search->has_met_older_format |=
        wire_get_word(&previous, &version) && version < CHECKPOINT_VERSION;
    search->last.length = 0;
    buffer_append_text(&search->last, kafka_value(message));
    search->offset = message->offset;
    return true;
}

static bool read_edit(struct text *in, struct cluster_edit *edit)
{
    size_t phase;
    if (!wire_get_word(in, &edit->number) || !wire_get_word(in, &edit->running_number) ||
        !wire_get_below(in, EDIT_PHASE_COUNT, &phase))
        return false;
    edit->phase = (enum edit_phase)phase;
    return wire_get_word(in, &edit->first_generation) &&
           wire_get_word(in, &edit->generation_count) &&
           wire_get_flag(in, &edit->accepts_partial) && wire_get_flag(in, &edit->is_partial) &&
           wire_get_text(in, &edit->failure) && wire_get_word(in, &edit->settings) &&
           manifest_read(in, &edit->manifest);
}

static void write_edit(struct buffer *out, const struct cluster_edit *edit)
{
    wire_put_word(out, edit->number);
    wire_put_word(out, edit->running_number);
    wire_put_word(out, edit->phase);
    wire_put_word(out, edit->first_generation);
    wire_put_word(out, edit->generation_count);
    wire_put_word(out, edit->accepts_partial);
    wire_put_word(out, edit->is_partial);
    wire_put_text(out, edit->failure);
    wire_put_word(out, edit->settings);
    manifest_write(out, edit->manifest);
}

static bool decode(struct text in, struct metadata_record *record)
{
    return wire_get_word(&in, &record->version) && record->version >= 1 &&
           record->version <= CHECKPOINT_VERSION && wire_get_signed(&in, &record->founded_micros) &&
           wire_get_flag(&in, &record->has_checkpoints) && wire_get_word(&in, &record->settings) &&
           manifest_read(&in, &record->manifest) &&
           (record->version == 1 ||
            (wire_get_word(&in, &record->founding_table_count) && read_edit(&in, &record->edit)));
}

static bool take_last(const struct search *search, struct arena *arena,
                      struct metadata_record *record)
{
    struct arena own = {};
    struct metadata_record last = {
        .offset = search->offset,
        .follows_older_format = search->has_met_older_format || record->follows_older_format ||
                                (record->version && record->version < CHECKPOINT_VERSION),
    };
    if (!decode(arena_text(&own, buffer_text(&search->last)), &last)) {
        arena_free(&own);
        return false;
    }
    arena_free(arena);
    *arena = own;
    *record = last;
    return true;
}

bool metadata_record_fetch(struct kafka_client *client, const char *topic, bool awaits_writer,
                           struct arena *arena, struct metadata_record *record, struct error *error)
{
    /* The first may have been deleted, if it is of an older format. */
    bool is_current = record->version == CHECKPOINT_VERSION;
    struct search search = {.offset = RD_KAFKA_OFFSET_INVALID};
    struct topic_scan scan = {
        .topic = topic,
        .starts = &(int64_t){is_current ? record->offset + 1 : RD_KAFKA_OFFSET_BEGINNING},
        .partition_count = 1,
        .awaits_transactions = awaits_writer,
        .visit = keep_last,
        .context = &search,
    };
    bool ok = topic_scan_over(client, scan, error);
    bool is_news = search.offset >= 0 && (!record->version || search.offset > record->offset);
    if (ok && is_news && !take_last(&search, arena, record))
        ok = error_set(error, "topic %s was written by a later release of tally, or not by tally",
                       topic);
    buffer_free(&search.last);
    return ok;
}

struct producer *metadata_record_open_writer(const struct kafka_settings *kafka, const char *topic,
                                             bool uploads_state, struct error *error)
{
    /* The longer one is the most that brokers allow by default. */
    const struct kafka_property tunings[] = {
        {"transaction.timeout.ms", uploads_state ? "900000" : "10000"},
        {"compression.codec", "lz4"},
        {NULL, NULL},
    };
    struct kafka_settings settings = *kafka;
    settings.tunings = tunings;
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
    wire_put_word(&bytes, record->founding_table_count);
    write_edit(&bytes, &record->edit);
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
