/* Reads a topic through once, with a client that does nothing else meanwhile. */
#include <inttypes.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/memory.h"
#include "ingest/kafka/topics.h"

enum { TRANSACTION_PATIENCE_SECONDS = 120, SCAN_POLL_MILLIS = 100, RESTARTS_MAX = 3 };

struct scanned_partition {
    bool is_open;
    int64_t goal; /* the end when it was first met, open transactions included; 0 before */
    int64_t next;
    int restart_count;
};

struct scanner {
    struct topic_scan scan;
    struct kafka_client *client;
    rd_kafka_queue_t *queue;
    struct scanned_partition *partitions;
    size_t open_count;
    double patience;
};

static bool is_hiding_records(struct scanner *scanner, const rd_kafka_message_t *end)
{
    int64_t *goal = &scanner->partitions[end->partition].goal;
    int64_t low;
    if (*goal == 0)
        rd_kafka_get_watermark_offsets(kafka_handle(scanner->client), scanner->scan.topic,
                                       end->partition, &low, goal);
    if (end->offset >= *goal)
        return false;
    scanner->patience = TRANSACTION_PATIENCE_SECONDS;
    return true;
}

/* After a damaged batch, librdkafka can fetch from an offset that it has misread. The refusal may
 * come only during the client's next scan, and halts that one. */
static bool restart(struct scanner *scanner, const rd_kafka_message_t *refusal)
{
    struct scanned_partition *partition = &scanner->partitions[refusal->partition];
    if (refusal->err != RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
        partition->restart_count++ == RESTARTS_MAX)
        return false;
    rd_kafka_consume_stop(refusal->rkt, refusal->partition);
    rd_kafka_consume_start_queue(refusal->rkt, refusal->partition, partition->next, scanner->queue);
    return true;
}

static bool scan_message(struct scanner *scanner, const rd_kafka_message_t *message,
                         struct error *error)
{
    const struct topic_scan *scan = &scanner->scan;
    if ((size_t)message->partition >= scan->partition_count)
        return kafka_fail(scanner->client, message->err, error, "read topic %s", scan->topic);
    struct scanned_partition *partition = &scanner->partitions[message->partition];
    if (!partition->is_open)
        return true;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        partition->is_open = scan->awaits_transactions && is_hiding_records(scanner, message);
    } else if (!message->err || (scan->visits_damage && kafka_is_damage(message->err))) {
        partition->is_open = scan->visit(scan->context, message);
        partition->next = message->offset + 1;
    } else if (!restart(scanner, message)) {
        return kafka_fail(scanner->client, message->err, error,
                          "read topic %s, partition %d, offset %" PRId64, scan->topic,
                          message->partition, message->offset);
    }
    if (!partition->is_open) {
        rd_kafka_consume_stop(message->rkt, message->partition);
        scanner->open_count--;
    }
    return true;
}

static bool scan_queue(struct scanner *scanner, struct error *error)
{
    double last_heard = clock_seconds();
    bool has_explained = false;
    while (scanner->open_count > 0) {
        rd_kafka_message_t *message = rd_kafka_consume_queue(scanner->queue, SCAN_POLL_MILLIS);
        double silence = clock_seconds() - last_heard;
        if (message) {
            bool is_good = scan_message(scanner, message, error);
            rd_kafka_message_destroy(message);
            if (!is_good)
                return false;
            last_heard = clock_seconds();
        } else if (silence > scanner->patience) {
            return kafka_fail(scanner->client, RD_KAFKA_RESP_ERR__TIMED_OUT, error, "read topic %s",
                              scanner->scan.topic);
        } else if (silence > 2 && scanner->patience > KAFKA_PATIENCE_SECONDS && !has_explained) {
            log_info("waiting for an open transaction in topic %s to end", scanner->scan.topic);
            has_explained = true;
        }
    }
    return true;
}

struct kafka_client *topic_scan_connect(const struct kafka_settings *settings,
                                        bool sees_uncommitted, struct error *error)
{
    const struct kafka_property properties[] = {
        {"isolation.level", sees_uncommitted ? "read_uncommitted" : "read_committed"},
        {"fetch.wait.max.ms", "10"},
        {"fetch.queue.backoff.ms", "10"},
        {"fetch.error.backoff.ms", "20"},
        {NULL, NULL},
    };
    return kafka_connect(settings, RD_KAFKA_CONSUMER, properties, error);
}

static bool has_starts(const struct topic_scan *scan)
{
    for (size_t i = 0; i < scan->partition_count; i++) {
        if (scan->starts[i] != RD_KAFKA_OFFSET_INVALID)
            return true;
    }
    return false;
}

bool topic_scan_over(struct kafka_client *client, struct topic_scan scan, struct error *error)
{
    rd_kafka_t *handle = kafka_handle(client);
    rd_kafka_poll(handle, 0);
    if (!has_starts(&scan))
        return true;
    struct scanner scanner = {
        .scan = scan,
        .client = client,
        .queue = rd_kafka_queue_new(handle),
        .partitions = memory_zeroed(scan.partition_count, sizeof *scanner.partitions),
        .patience = scan.patience > 0 ? scan.patience : KAFKA_PATIENCE_SECONDS,
    };
    rd_kafka_topic_t *topic = rd_kafka_topic_new(handle, scan.topic, NULL);

    /* Asking first tells the client the leaders, which it would otherwise wait a second for. */
    size_t known_count;
    bool is_good =
        topic_count_partitions(client, scan.topic, scanner.patience, &known_count, error);
    for (size_t i = 0; is_good && i < scan.partition_count; i++) {
        if (scan.starts[i] == RD_KAFKA_OFFSET_INVALID)
            continue;
        rd_kafka_consume_start_queue(topic, (int32_t)i, scan.starts[i], scanner.queue);
        scanner.partitions[i] = (struct scanned_partition){.is_open = true, .next = scan.starts[i]};
        scanner.open_count++;
    }
    is_good = is_good && scan_queue(&scanner, error);
    for (size_t i = 0; i < scan.partition_count; i++) {
        if (scanner.partitions[i].is_open)
            rd_kafka_consume_stop(topic, (int32_t)i);
    }

    memory_free(scanner.partitions);
    rd_kafka_queue_destroy(scanner.queue);
    if (topic)
        rd_kafka_topic_destroy(topic);
    return is_good;
}

bool topic_scan(const struct kafka_settings *settings, struct topic_scan scan, struct error *error)
{
    struct kafka_client *client = topic_scan_connect(settings, scan.sees_uncommitted, error);
    bool is_good = client && topic_scan_over(client, scan, error);
    kafka_disconnect(client);
    return is_good;
}
