#include "ingest/kafka/topics.h"

#include "core/clock.h"
#include "core/log.h"
#include "core/memory.h"

enum { TRANSACTION_PATIENCE_SECONDS = 120, SCAN_POLL_MILLIS = 100 };

static const double retry_seconds = 0.02;

static int millis_until(double deadline)
{
    double left = deadline - clock_seconds();
    return left > 0.001 ? (int)(left * 1000) : 1;
}

/* Whether to ask again. Leaders are briefly unknown after a topic is created or a broker starts. */
static bool wait_to_retry(rd_kafka_resp_err_t code, double deadline)
{
    if (!code || code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
        code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION || clock_seconds() + retry_seconds >= deadline)
        return false;
    clock_sleep(retry_seconds);
    return true;
}

static rd_kafka_resp_err_t ask_partitions(rd_kafka_t *handle, rd_kafka_topic_t *topic,
                                          double deadline, size_t *count)
{
    const rd_kafka_metadata_t *metadata;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(handle, false, topic, &metadata, millis_until(deadline));
    if (code)
        return code;
    code = metadata->topic_cnt == 1 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR__PARTIAL;
    *count = code ? 0 : (size_t)metadata->topics[0].partition_cnt;
    rd_kafka_metadata_destroy(metadata);
    return code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ? RD_KAFKA_RESP_ERR_NO_ERROR : code;
}

bool topic_count_partitions(struct kafka_client *client, const char *topic, double patience,
                            size_t *count, struct error *error)
{
    double deadline = clock_seconds() + patience;
    rd_kafka_topic_t *handle = rd_kafka_topic_new(kafka_handle(client), topic, NULL);
    if (!handle)
        return kafka_fail(client, rd_kafka_last_error(), error, "use topic %s", topic);
    rd_kafka_resp_err_t code;
    do
        code = ask_partitions(kafka_handle(client), handle, deadline, count);
    while (wait_to_retry(code, deadline));
    rd_kafka_topic_destroy(handle);
    return !code || kafka_fail(client, code, error, "look up topic %s", topic);
}

static rd_kafka_resp_err_t ask_offsets(rd_kafka_t *handle, const char *topic, int64_t when,
                                       double deadline, int64_t *offsets, size_t count)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)count);
    for (size_t i = 0; i < count; i++)
        rd_kafka_topic_partition_list_add(list, topic, (int32_t)i)->offset = when;
    rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(handle, list, millis_until(deadline));
    for (int i = 0; i < list->cnt && !code; i++) {
        int64_t offset = list->elems[i].offset;
        code = list->elems[i].err;
        /* A partition with no leader is not asked, and comes back as it went. */
        if (!code && (when < 0 ? offset < 0 : offset == when))
            code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
        offsets[list->elems[i].partition] = offset;
    }
    rd_kafka_topic_partition_list_destroy(list);
    return code;
}

bool topic_find_offsets(struct kafka_client *client, const char *topic, int64_t when,
                        double patience, int64_t *offsets, size_t partition_count,
                        struct error *error)
{
    if (partition_count == 0)
        return true;
    double deadline = clock_seconds() + patience;
    rd_kafka_resp_err_t code;
    do
        code = ask_offsets(kafka_handle(client), topic, when, deadline, offsets, partition_count);
    while (wait_to_retry(code, deadline));
    return !code || kafka_fail(client, code, error, "find the offsets of topic %s", topic);
}

/* The caller destroys the options. */
static rd_kafka_AdminOptions_t *admin_options(rd_kafka_t *handle, rd_kafka_admin_op_t operation,
                                              double deadline)
{
    char cause[256];
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(handle, operation);
    rd_kafka_AdminOptions_set_request_timeout(options, millis_until(deadline), cause, sizeof cause);
    return options;
}

bool topics_trim(struct kafka_client *client, const rd_kafka_topic_partition_list_t *offsets,
                 double patience, struct error *error)
{
    rd_kafka_t *handle = kafka_handle(client);
    rd_kafka_DeleteRecords_t *request = rd_kafka_DeleteRecords_new(offsets);
    rd_kafka_AdminOptions_t *options =
        admin_options(handle, RD_KAFKA_ADMIN_OP_DELETERECORDS, clock_seconds() + patience);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(handle);
    rd_kafka_DeleteRecords(handle, &request, 1, options, queue);
    rd_kafka_event_t *event = rd_kafka_queue_poll(queue, -1);
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);
    if (!code) {
        const rd_kafka_topic_partition_list_t *results =
            rd_kafka_DeleteRecords_result_offsets(rd_kafka_event_DeleteRecords_result(event));
        for (int i = 0; i < results->cnt && !code; i++)
            code = results->elems[i].err;
    }
    rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_DeleteRecords_destroy(request);
    return !code || kafka_fail(client, code, error, "delete old records");
}

static rd_kafka_resp_err_t ask_to_create(rd_kafka_t *handle, struct topic_design design,
                                         double deadline)
{
    char cause[256];
    rd_kafka_NewTopic_t *topic =
        rd_kafka_NewTopic_new(design.name, design.partition_count, -1, cause, sizeof cause);
    if (!topic)
        return RD_KAFKA_RESP_ERR__INVALID_ARG;
    rd_kafka_NewTopic_set_config(topic, "cleanup.policy",
                                 design.is_compacted ? "compact" : "delete");
    rd_kafka_NewTopic_set_config(topic, "retention.ms", "-1");
    rd_kafka_NewTopic_set_config(topic, "retention.bytes", "-1");
    rd_kafka_NewTopic_set_config(topic, "max.message.bytes", KAFKA_RECORD_BYTES_MAX);
    if (design.segment_bytes)
        rd_kafka_NewTopic_set_config(topic, "segment.bytes", design.segment_bytes);

    rd_kafka_AdminOptions_t *options =
        admin_options(handle, RD_KAFKA_ADMIN_OP_CREATETOPICS, deadline);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(handle);
    rd_kafka_CreateTopics(handle, &topic, 1, options, queue);
    rd_kafka_event_t *event = rd_kafka_queue_poll(queue, -1);
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);
    if (!code) {
        size_t count;
        const rd_kafka_topic_result_t **results =
            rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event), &count);
        code = count == 1 ? rd_kafka_topic_result_error(results[0]) : RD_KAFKA_RESP_ERR__PARTIAL;
    }
    rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_NewTopic_destroy(topic);
    return code;
}

/* Creation comes first, because some brokers make a topic, with their own defaults, when a
 * producer merely asks about it. */
bool topic_ensure(struct kafka_client *client, struct topic_design design, double patience,
                  size_t *partition_count, struct error *error)
{
    double deadline = clock_seconds() + patience;
    rd_kafka_resp_err_t refusal = ask_to_create(kafka_handle(client), design, deadline);
    bool should_exist = !refusal || refusal == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS;
    do {
        if (!topic_count_partitions(client, design.name, patience, partition_count, error))
            return false;
        if (*partition_count > 0)
            return true;
    } while (should_exist && wait_to_retry(RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC, deadline));
    return kafka_fail(client, should_exist ? RD_KAFKA_RESP_ERR__TIMED_OUT : refusal, error,
                      "create topic %s", design.name);
}

static const struct kafka_property scan_properties[] = {
    {"isolation.level", "read_committed"}, {"enable.partition.eof", "true"},
    {"enable.auto.commit", "false"},       {"auto.offset.reset", "error"},
    {"fetch.wait.max.ms", "10"},           {"fetch.queue.backoff.ms", "10"},
    {"fetch.error.backoff.ms", "20"},      {NULL, NULL},
};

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

bool topic_scan(const struct kafka_settings *settings, struct topic_scan scan, struct error *error)
{
    struct scanner scanner = {.scan = scan, .patience = KAFKA_PATIENCE_SECONDS};
    scanner.client = kafka_connect(settings, RD_KAFKA_CONSUMER, scan_properties, error);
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
