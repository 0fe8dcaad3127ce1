#include "runtime/cluster/shuffle.h"

#include <inttypes.h>

#include "ingest/kafka/anchor.h"

/* Within what a broker accepts by default. */
enum { PART_BYTES_MAX = 900 << 10 };

struct part_key {
    uint8_t sender, is_last;
};

struct reassembly {
    int64_t position, end;
    struct partition_position anchor;
    int32_t broker;                      /* that has sent its records; negative before the first */
    struct buffer parts[CLUSTER_SHARDS]; /* of each sender's open message */
    uint64_t open_senders;
    struct shuffle_batch held; /* whole, but another was open beside them */
};

struct shuffle_reader {
    struct kafka_client *client;
    rd_kafka_topic_t *topic; /* or NULL */
    uint64_t reading;        /* the shards that are short of their ends */
    bool has_changed_broker;
    struct reassembly boxes[CLUSTER_SHARDS];
};

bool shuffle_send(struct producer *producer, const char *topic, size_t sender, size_t shard,
                  struct text message, struct error *error)
{
    bool is_good = true;
    while (is_good && message.length > 0) {
        struct part_key key = {(uint8_t)sender, message.length <= PART_BYTES_MAX};
        struct outgoing_record record = {
            .topic = topic,
            .key = {(const char *)&key, sizeof key},
            .has_partition = true,
            .partition = (int32_t)shard,
        };
        text_take(&message, key.is_last ? message.length : PART_BYTES_MAX, &record.value);
        is_good = producer_send(producer, &record, error);
    }
    return is_good;
}

static void add_message(struct shuffle_batch *batch, struct shuffle_message message)
{
    batch->items = memory_grow(batch->items, &batch->capacity, batch->count + 1, sizeof message);
    batch->items[batch->count++] = message;
    batch->byte_count += message.bytes.length;
}

void shuffle_batch_free(struct shuffle_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        buffer_free(&batch->items[i].bytes);
    memory_free(batch->items);
    *batch = (struct shuffle_batch){};
}

struct shuffle_reader *shuffle_reader_open(const struct kafka_settings *settings, const char *group,
                                           struct error *error)
{
    const struct kafka_property properties[] = {
        {"group.id", group},
        {"fetch.wait.max.ms", "50"},
        {"fetch.error.backoff.ms", "50"},
        {"fetch.queue.backoff.ms", "5"},
        {"max.partition.fetch.bytes", "8388608"},
        {"fetch.max.bytes", "16777216"},
        {"queued.max.messages.kbytes", "131072"},
        {NULL, NULL},
    };
    struct kafka_client *client = kafka_connect(settings, RD_KAFKA_CONSUMER, properties, error);
    if (!client)
        return NULL;
    struct shuffle_reader *reader = memory_zeroed(1, sizeof *reader);
    reader->client = client;
    return reader;
}

static void forget_spans(struct shuffle_reader *reader)
{
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++) {
        struct reassembly *box = &reader->boxes[shard];
        for (size_t sender; shards_take(&box->open_senders, &sender);)
            buffer_free(&box->parts[sender]);
        shuffle_batch_free(&box->held);
    }
    if (reader->topic)
        rd_kafka_topic_destroy(reader->topic);
    reader->topic = NULL;
    reader->reading = 0;
}

void shuffle_reader_close(struct shuffle_reader *reader)
{
    if (!reader)
        return;
    forget_spans(reader);
    kafka_disconnect(reader->client);
    memory_free(reader);
}

struct kafka_client *shuffle_reader_client(const struct shuffle_reader *reader)
{
    return reader->client;
}

bool shuffle_seek(struct shuffle_reader *reader, const char *topic, uint64_t shards,
                  const struct shuffle_span *spans, struct error *error)
{
    rd_kafka_t *handle = kafka_handle(reader->client);
    forget_spans(reader);
    reader->topic = rd_kafka_topic_new(handle, topic, NULL);

    /* Asking first tells the client the leaders, which it would otherwise wait a second for. */
    size_t count;
    if (!topic_count_partitions(reader->client, topic, KAFKA_PATIENCE_SECONDS, &count, error))
        return false;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(CLUSTER_SHARDS);
    for (size_t shard; shards_take(&shards, &shard);) {
        reader->boxes[shard].position = spans[shard].start;
        reader->boxes[shard].end = spans[shard].end;
        reader->boxes[shard].anchor = position_at(0);
        reader->boxes[shard].broker = -1;
        if (spans[shard].start >= spans[shard].end)
            continue;
        reader->reading |= shard_bit(shard);
        rd_kafka_topic_partition_list_add(list, topic, (int32_t)shard)->offset = spans[shard].start;
    }
    rd_kafka_resp_err_t code = rd_kafka_assign(handle, list);
    rd_kafka_topic_partition_list_destroy(list);
    return !code || kafka_fail(reader->client, code, error, "read topic %s", topic);
}

static bool add_part(struct reassembly *box, const rd_kafka_message_t *record, struct error *error)
{
    struct text bytes = kafka_key(record);
    struct part_key key;
    if (!text_take_copy(&bytes, &key, sizeof key) || bytes.length > 0 ||
        key.sender >= CLUSTER_SHARDS)
        return error_set(error, "topic %s, partition %d, offset %lld: tally did not write this",
                         rd_kafka_topic_name(record->rkt), record->partition,
                         (long long)record->offset);
    struct buffer *message = &box->parts[key.sender];
    buffer_append_text(message, kafka_value(record));
    box->open_senders |= shard_bit(key.sender);
    if (key.is_last) {
        add_message(&box->held, (struct shuffle_message){(size_t)record->partition, *message});
        *message = (struct buffer){};
        box->open_senders &= ~shard_bit(key.sender);
    }
    return true;
}

/* Takes a record, or the news that its partition ends for now at that offset. */
static bool take_record(struct shuffle_reader *reader, const rd_kafka_message_t *record,
                        struct shuffle_batch *batch, struct error *error)
{
    struct reassembly *box = &reader->boxes[record->partition];
    if (box->broker < 0)
        box->broker = rd_kafka_message_broker_id(record);
    reader->has_changed_broker |= box->broker != rd_kafka_message_broker_id(record);
    if (shuffle_is_interrupted(reader))
        return true;

    bool is_part = !record->err && record->offset < box->end;
    if (is_part && !add_part(box, record, error))
        return false;
    if (box->open_senders)
        return true;

    box->position = record->offset + is_part;
    if (is_part)
        anchor_set_last(&box->anchor, record);
    if (box->position >= box->end || (is_part && box->end == SHUFFLE_ONE_MESSAGE))
        reader->reading &= ~shard_bit((size_t)record->partition);
    for (size_t i = 0; i < box->held.count; i++)
        add_message(batch, box->held.items[i]);
    box->held.count = box->held.byte_count = 0;
    return true;
}

bool shuffle_receive(struct shuffle_reader *reader, double seconds, size_t byte_limit,
                     struct shuffle_batch *batch, struct error *error)
{
    rd_kafka_t *handle = kafka_handle(reader->client);
    rd_kafka_poll(handle, 0);
    bool is_good = true;
    for (int millis = (int)(seconds * 1000); is_good && batch->byte_count < byte_limit;
         millis = 0) {
        rd_kafka_message_t *record = rd_kafka_consumer_poll(handle, millis);
        if (!record)
            break;
        if (kafka_is_damage(record->err))
            is_good = error_set(error,
                                "topic %s, partition %d is damaged in the broker's log: %s. Make a "
                                "sound replica the leader, or restore the segment",
                                rd_kafka_topic_name(reader->topic), record->partition,
                                rd_kafka_message_errstr(record));
        else if (record->err && record->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
            is_good = kafka_fail(reader->client, record->err, error, "read topic %s, partition %d",
                                 rd_kafka_topic_name(reader->topic), record->partition);
        else if (record->rkt == reader->topic &&
                 shards_have(reader->reading, (size_t)record->partition))
            is_good = take_record(reader, record, batch, error);
        rd_kafka_message_destroy(record);
    }
    return is_good;
}

int64_t shuffle_position(const struct shuffle_reader *reader, size_t shard)
{
    return reader->boxes[shard].position;
}

void shuffle_update_anchor(const struct shuffle_reader *reader, size_t shard,
                           struct shuffle_anchor *anchor)
{
    const struct partition_position *newer = &reader->boxes[shard].anchor;
    if (newer->last != NO_ANCHOR)
        *anchor = (struct shuffle_anchor){newer->last, newer->last_mark};
}

bool shuffle_is_interrupted(const struct shuffle_reader *reader)
{
    return reader->has_changed_broker || kafka_break_count(reader->client) > 0;
}

bool shuffle_at_end(const struct shuffle_reader *reader)
{
    return reader->reading == 0;
}

/* Nothing compacts these topics, so an anchor that was not trimmed must match. */
static bool judge_log(const struct topic_extent *extent, size_t shard,
                      const struct partition_position *position, const struct anchor_check *check,
                      struct error *error)
{
    if (anchor_check_passes(check, extent->ends[shard]) &&
        (position->last < extent->lows[shard] || check->last == ANCHOR_MATCHES))
        return true;
    return error_set(error,
                     "topic %s, partition %zu: the log was cut or damaged before offset %" PRId64
                     ", so the cluster's state is no longer whole. Make a replica that has it all "
                     "the leader; or stop every instance and delete the cluster's three topics, "
                     "to count again what the input holds",
                     extent->topic, shard, position->next);
}

bool shuffle_check_logs(const struct kafka_settings *settings, const char *topic, uint64_t shards,
                        const int64_t *positions, const struct shuffle_anchor *anchors,
                        struct error *error)
{
    struct partition_position read[CLUSTER_SHARDS];
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++) {
        read[shard] = position_at(shards_have(shards, shard) ? positions[shard] : 0);
        read[shard].oldest = read[shard].next; /* out of reach: it is trimmed too often to keep */
        if (read[shard].next > 0) {
            read[shard].last = anchors[shard].offset;
            read[shard].last_mark = anchors[shard].mark;
        }
    }
    struct arena arena = {};
    struct topic_extent extent;
    struct anchor_check checks[CLUSTER_SHARDS];
    struct kafka_client *client = anchor_connect(settings, error);
    bool is_good = client &&
                   topic_measure(client, topic, KAFKA_PATIENCE_SECONDS, &arena, &extent, error) &&
                   (extent.partition_count == CLUSTER_SHARDS ||
                    error_set(error, "topic %s must have %d partitions", topic, CLUSTER_SHARDS)) &&
                   anchors_check(client, &extent, read, KAFKA_PATIENCE_SECONDS, checks, error);
    for (size_t shard; is_good && shards_take(&shards, &shard);)
        is_good = judge_log(&extent, shard, &read[shard], &checks[shard], error);
    kafka_disconnect(client);
    arena_free(&arena);
    return is_good;
}
