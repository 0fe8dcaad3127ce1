/* Reads a topic through once, with a client of its own. */
#include "core/clock.h"
#include "core/log.h"
#include "core/memory.h"
#include "ingest/kafka/topics.h"

enum { TRANSACTION_PATIENCE_SECONDS = 120, SCAN_POLL_MILLIS = 100 };

struct scanned_partition {
    bool is_open;
    int64_t goal; /* the end when it was first met, open transactions included; 0 before */
};

struct scanner {
    struct topic_scan scan;
    struct kafka_client *client;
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

static bool scan_message(struct scanner *scanner, const rd_kafka_message_t *message,
                         struct error *error)
{
    const struct topic_scan *scan = &scanner->scan;
    if (message->err && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
        return kafka_fail(scanner->client, message->err, error, "read topic %s", scan->topic);
    struct scanned_partition *partition = &scanner->partitions[message->partition];
    if (!partition->is_open)
        return true;
    if (message->err)
        partition->is_open = scan->awaits_transactions && is_hiding_records(scanner, message);
    else
        partition->is_open = scan->visit(scan->context, message);
    scanner->open_count -= !partition->is_open;
    return true;
}

static bool scan_queue(struct scanner *scanner, rd_kafka_queue_t *queue, struct error *error)
{
    double last_heard = clock_seconds();
    bool has_explained = false;
    while (scanner->open_count > 0) {
        rd_kafka_message_t *message = rd_kafka_consume_queue(queue, SCAN_POLL_MILLIS);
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

static struct kafka_client *connect_scanner(const struct kafka_settings *settings,
                                            bool sees_uncommitted, struct error *error)
{
    const struct kafka_property properties[] = {
        {"isolation.level", sees_uncommitted ? "read_uncommitted" : "read_committed"},
        {"enable.partition.eof", "true"},
        {"enable.auto.commit", "false"},
        {"auto.offset.reset", "error"},
        {"fetch.wait.max.ms", "10"},
        {"fetch.queue.backoff.ms", "10"},
        {"fetch.error.backoff.ms", "20"},
        {NULL, NULL},
    };
    return kafka_connect(settings, RD_KAFKA_CONSUMER, properties, error);
}

bool topic_scan(const struct kafka_settings *settings, struct topic_scan scan, struct error *error)
{
    struct scanner scanner = {.scan = scan, .patience = KAFKA_PATIENCE_SECONDS};
    scanner.client = connect_scanner(settings, scan.sees_uncommitted, error);
    if (!scanner.client)
        return false;
    rd_kafka_t *handle = kafka_handle(scanner.client);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(handle, scan.topic, NULL);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(handle);
    scanner.partitions = memory_zeroed(scan.partition_count, sizeof *scanner.partitions);

    /* Asking first tells the client the leaders, which it would otherwise wait a second for. */
    size_t known_count;
    bool is_good =
        topic_count_partitions(scanner.client, scan.topic, scanner.patience, &known_count, error);
    bool has_started = is_good;
    for (size_t i = 0; has_started && i < scan.partition_count; i++) {
        if (scan.starts[i] == RD_KAFKA_OFFSET_INVALID)
            continue;
        rd_kafka_consume_start_queue(topic, (int32_t)i, scan.starts[i], queue);
        scanner.partitions[i].is_open = true;
        scanner.open_count++;
    }
    is_good = is_good && scan_queue(&scanner, queue, error);
    for (size_t i = 0; has_started && i < scan.partition_count; i++) {
        if (scan.starts[i] != RD_KAFKA_OFFSET_INVALID)
            rd_kafka_consume_stop(topic, (int32_t)i);
    }

    memory_free(scanner.partitions);
    rd_kafka_queue_destroy(queue);
    if (topic)
        rd_kafka_topic_destroy(topic);
    kafka_disconnect(scanner.client);
    return is_good;
}
