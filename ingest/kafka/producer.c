#include "ingest/kafka/producer.h"

#include "core/clock.h"
#include "core/memory.h"

enum { START_MILLIS = 30000, ABORT_MILLIS = 3000, WAIT_FOR_EVER = -1 };

struct producer {
    struct kafka_client *client;
    rd_kafka_t *handle;
    rd_kafka_topic_t *topic; /* the last written to */
    bool is_transactional, is_in_transaction;
};

/* Takes the outcome of one of librdkafka's transaction calls. */
static bool check(struct producer *producer, rd_kafka_error_t *outcome, const char *action,
                  struct error *error)
{
    if (!outcome)
        return true;
    if (kafka_check_deliveries(producer->client, error))
        kafka_fail(producer->client, rd_kafka_error_code(outcome), error, "%s", action);
    rd_kafka_error_destroy(outcome);
    return false;
}

struct producer *producer_open(const struct kafka_settings *settings, const char *transactional_id,
                               struct error *error)
{
    const struct kafka_property properties[] = {
        {"enable.idempotence", "true"},
        {"partitioner", "murmur2_random"},
        {"delivery.report.only.error", "true"},
        {"isolation.level", "read_uncommitted"}, /* so that a topic's end is its real end */
        {"message.max.bytes", KAFKA_RECORD_BYTES_MAX},
        {"batch.size", "1000000"},
        {"batch.num.messages", "20000"},
        {"linger.ms", "10"},
        {"retry.backoff.ms", "20"},
        {"queue.buffering.max.messages", "200000"},
        {"queue.buffering.max.kbytes", "131072"},
        {transactional_id ? "transactional.id" : NULL, transactional_id},
        {NULL, NULL},
    };
    struct kafka_client *client = kafka_connect(settings, RD_KAFKA_PRODUCER, properties, error);
    if (!client)
        return NULL;
    struct producer *producer = memory_zeroed(1, sizeof *producer);
    producer->client = client;
    producer->handle = kafka_handle(client);
    producer->is_transactional = transactional_id != NULL;
    if (!transactional_id ||
        check(producer, rd_kafka_init_transactions(producer->handle, START_MILLIS),
              "start transactions", error))
        return producer;
    producer_close(producer);
    return NULL;
}

void producer_close(struct producer *producer)
{
    if (!producer)
        return;
    if (producer->is_in_transaction) {
        /* If this fails, the broker aborts the transaction when it times out. */
        rd_kafka_error_t *outcome = rd_kafka_abort_transaction(producer->handle, ABORT_MILLIS);
        if (outcome)
            rd_kafka_error_destroy(outcome);
    }
    if (producer->topic)
        rd_kafka_topic_destroy(producer->topic);
    kafka_disconnect(producer->client);
    memory_free(producer);
}

struct kafka_client *producer_client(const struct producer *producer)
{
    return producer->client;
}

static bool begin(struct producer *producer, struct error *error)
{
    if (producer->is_transactional && !producer->is_in_transaction) {
        if (!check(producer, rd_kafka_begin_transaction(producer->handle), "begin a transaction",
                   error))
            return false;
        producer->is_in_transaction = true;
    }
    return true;
}

static bool prepare(struct producer *producer, const char *topic, struct error *error)
{
    if (!begin(producer, error))
        return false;
    if (producer->topic && strcmp(rd_kafka_topic_name(producer->topic), topic) == 0)
        return true;
    if (producer->topic)
        rd_kafka_topic_destroy(producer->topic);
    producer->topic = rd_kafka_topic_new(producer->handle, topic, NULL);
    return producer->topic ||
           kafka_fail(producer->client, rd_kafka_last_error(), error, "use topic %s", topic);
}

static rd_kafka_resp_err_t enqueue(struct producer *producer, const struct outgoing_record *record)
{
    return rd_kafka_producev(
        producer->handle, RD_KAFKA_V_RKT(producer->topic),
        RD_KAFKA_V_PARTITION(record->has_partition ? record->partition : RD_KAFKA_PARTITION_UA),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
        RD_KAFKA_V_KEY(record->key.bytes, record->key.length),
        RD_KAFKA_V_VALUE((void *)record->value.bytes, record->value.length),
        RD_KAFKA_V_TIMESTAMP(record->timestamp), RD_KAFKA_V_HEADERS(record->headers),
        RD_KAFKA_V_END);
}

static bool send_prepared(struct producer *producer, const struct outgoing_record *record,
                          struct error *error)
{
    for (;;) {
        rd_kafka_resp_err_t code = enqueue(producer, record);
        if (!code)
            return true;
        if (!kafka_check_deliveries(producer->client, error))
            return false;
        if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL)
            return kafka_fail(producer->client, code, error, "write to topic %s", record->topic);
        clock_sleep(0.002);
    }
}

bool producer_send(struct producer *producer, const struct outgoing_record *record,
                   struct error *error)
{
    if (prepare(producer, record->topic, error) && send_prepared(producer, record, error))
        return true;
    if (record->headers)
        rd_kafka_headers_destroy(record->headers);
    return false;
}

bool producer_send_offsets(struct producer *producer,
                           const rd_kafka_topic_partition_list_t *offsets,
                           const rd_kafka_consumer_group_metadata_t *member, struct error *error)
{
    return begin(producer, error) && check(producer,
                                           rd_kafka_send_offsets_to_transaction(
                                               producer->handle, offsets, member, START_MILLIS),
                                           "commit offsets", error);
}

/* The waits end by themselves: a record or a transaction that is late fails. */
bool producer_flush(struct producer *producer, struct error *error)
{
    rd_kafka_flush(producer->handle, WAIT_FOR_EVER);
    return kafka_check_deliveries(producer->client, error);
}

bool producer_commit(struct producer *producer, struct error *error)
{
    if (!producer->is_in_transaction)
        return producer_flush(producer, error);
    if (!check(producer, rd_kafka_commit_transaction(producer->handle, WAIT_FOR_EVER),
               "commit a transaction", error))
        return false;
    producer->is_in_transaction = false;
    return true;
}
