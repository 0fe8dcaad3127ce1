#include "ingest/kafka/topics.h"

#include <stdlib.h>

#include "core/clock.h"

static const double RETRY_SECONDS = 0.02;

static int millis_until(double deadline)
{
    double left = deadline - clock_seconds();
    return left > 0.001 ? (int)(left * 1000) : 1;
}

/* Whether to ask again. Leaders are briefly unknown after a topic is created or a broker starts. */
static bool wait_to_retry(rd_kafka_resp_err_t code, double deadline)
{
    if (!code || code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
        code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION || clock_seconds() + RETRY_SECONDS >= deadline)
        return false;
    clock_sleep(RETRY_SECONDS);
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

bool topic_measure(struct kafka_client *client, const char *topic, double patience,
                   struct arena *arena, struct topic_extent *extent, struct error *error)
{
    size_t count;
    if (!topic_count_partitions(client, topic, patience, &count, error))
        return false;
    *extent = (struct topic_extent){
        .topic = topic,
        .partition_count = count,
        .lows = arena_array(arena, count, sizeof *extent->lows),
        .ends = arena_array(arena, count, sizeof *extent->ends),
    };
    return topic_find_offsets(client, topic, RD_KAFKA_OFFSET_BEGINNING, patience, extent->lows,
                              count, error) &&
           topic_find_offsets(client, topic, RD_KAFKA_OFFSET_END, patience, extent->ends, count,
                              error);
}

/* One call of the admin API: begin it, send the request with its options and queue, await the
 * answer, and end it. */
struct admin_call {
    rd_kafka_AdminOptions_t *options;
    rd_kafka_queue_t *queue;
    rd_kafka_event_t *answer;
};

static struct admin_call admin_begin(rd_kafka_t *handle, rd_kafka_admin_op_t operation,
                                     double deadline)
{
    char cause[256];
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(handle, operation);
    rd_kafka_AdminOptions_set_request_timeout(options, millis_until(deadline), cause, sizeof cause);
    return (struct admin_call){.options = options, .queue = rd_kafka_queue_new(handle)};
}

static rd_kafka_resp_err_t admin_await(struct admin_call *call)
{
    call->answer = rd_kafka_queue_poll(call->queue, -1);
    return rd_kafka_event_error(call->answer);
}

static void admin_end(struct admin_call *call)
{
    rd_kafka_event_destroy(call->answer);
    rd_kafka_queue_destroy(call->queue);
    rd_kafka_AdminOptions_destroy(call->options);
}

static const char *find_setting(const rd_kafka_ConfigResource_t *resource, const char *name)
{
    size_t count;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resource, &count);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(rd_kafka_ConfigEntry_name(entries[i]), name) == 0)
            return rd_kafka_ConfigEntry_value(entries[i]);
    }
    return NULL;
}

static rd_kafka_resp_err_t read_cleaning(rd_kafka_event_t *event, struct topic_cleaning *cleaning)
{
    size_t count;
    const rd_kafka_ConfigResource_t **resources = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(event), &count);
    if (count != 1)
        return RD_KAFKA_RESP_ERR__PARTIAL;
    if (rd_kafka_ConfigResource_error(resources[0]))
        return rd_kafka_ConfigResource_error(resources[0]);
    const char *policy = find_setting(resources[0], "cleanup.policy");
    const char *millis = find_setting(resources[0], "delete.retention.ms");
    if (!policy || !millis)
        return RD_KAFKA_RESP_ERR__PARTIAL;
    *cleaning = (struct topic_cleaning){strstr(policy, "compact"), strtoll(millis, NULL, 10)};
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

bool topic_find_cleaning(struct kafka_client *client, const char *topic, double patience,
                         struct topic_cleaning *cleaning, struct error *error)
{
    rd_kafka_t *handle = kafka_handle(client);
    rd_kafka_ConfigResource_t *request =
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);
    struct admin_call call =
        admin_begin(handle, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS, clock_seconds() + patience);
    rd_kafka_DescribeConfigs(handle, &request, 1, call.options, call.queue);
    rd_kafka_resp_err_t code = admin_await(&call);
    if (!code)
        code = read_cleaning(call.answer, cleaning);
    admin_end(&call);
    rd_kafka_ConfigResource_destroy(request);
    return !code || kafka_fail(client, code, error, "look up the settings of topic %s", topic);
}

bool topics_trim(struct kafka_client *client, const rd_kafka_topic_partition_list_t *offsets,
                 double patience, struct error *error)
{
    rd_kafka_t *handle = kafka_handle(client);
    rd_kafka_DeleteRecords_t *request = rd_kafka_DeleteRecords_new(offsets);
    struct admin_call call =
        admin_begin(handle, RD_KAFKA_ADMIN_OP_DELETERECORDS, clock_seconds() + patience);
    rd_kafka_DeleteRecords(handle, &request, 1, call.options, call.queue);
    rd_kafka_resp_err_t code = admin_await(&call);
    if (!code) {
        const rd_kafka_topic_partition_list_t *results =
            rd_kafka_DeleteRecords_result_offsets(rd_kafka_event_DeleteRecords_result(call.answer));
        for (int i = 0; i < results->cnt && !code; i++)
            code = results->elems[i].err;
    }
    admin_end(&call);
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

    struct admin_call call = admin_begin(handle, RD_KAFKA_ADMIN_OP_CREATETOPICS, deadline);
    rd_kafka_CreateTopics(handle, &topic, 1, call.options, call.queue);
    rd_kafka_resp_err_t code = admin_await(&call);
    if (!code) {
        size_t count;
        const rd_kafka_topic_result_t **results = rd_kafka_CreateTopics_result_topics(
            rd_kafka_event_CreateTopics_result(call.answer), &count);
        code = count == 1 ? rd_kafka_topic_result_error(results[0]) : RD_KAFKA_RESP_ERR__PARTIAL;
    }
    admin_end(&call);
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
