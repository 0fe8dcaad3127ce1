/* tally asks about one thing at a time and waits for the answer, so a request is served at once. */
#include "core/memory.h"
#include "tests/simulation/kafka/client.h"
#include "tests/simulation/scheduler.h"

struct rd_kafka_AdminOptions_s {
    int timeout_millis;
};

struct rd_kafka_NewTopic_s {
    const char *name;
    int partition_count;
    bool is_compacted;
};

struct rd_kafka_topic_result_s {
    rd_kafka_resp_err_t error;
};

struct rd_kafka_DeleteRecords_s {
    const rd_kafka_topic_partition_list_t *offsets;
};

struct rd_kafka_ConfigEntry_s {
    const char *name, *value;
};

struct rd_kafka_ConfigResource_s {
    const struct topic *topic; /* or NULL */
};

rd_kafka_AdminOptions_t *rd_kafka_AdminOptions_new(rd_kafka_t *, rd_kafka_admin_op_t)
{
    return memory_zeroed(1, sizeof(rd_kafka_AdminOptions_t));
}

rd_kafka_resp_err_t rd_kafka_AdminOptions_set_request_timeout(rd_kafka_AdminOptions_t *options,
                                                              int millis, char *, size_t)
{
    options->timeout_millis = millis;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

void rd_kafka_AdminOptions_destroy(rd_kafka_AdminOptions_t *options)
{
    memory_free(options);
}

/* Queues the answer, and returns whether the request has reached the broker. */
static bool ask(rd_kafka_queue_t *queue, const rd_kafka_AdminOptions_t *options)
{
    queue->answer = memory_zeroed(1, sizeof *queue->answer);
    if (!client_travel(queue->client, deadline_in(options->timeout_millis)))
        queue->answer->error = RD_KAFKA_RESP_ERR__TIMED_OUT;
    return !queue->answer->error;
}

static void set_item(rd_kafka_event_t *answer, const void *item, size_t size)
{
    answer->item = arena_copy(&answer->arena, item, size);
}

rd_kafka_NewTopic_t *rd_kafka_NewTopic_new(const char *name, int partition_count, int, char *,
                                           size_t)
{
    rd_kafka_NewTopic_t design = {.name = name, .partition_count = partition_count};
    return memory_copy(&design, sizeof design);
}

rd_kafka_resp_err_t rd_kafka_NewTopic_set_config(rd_kafka_NewTopic_t *design, const char *name,
                                                 const char *value)
{
    if (strcmp(name, "cleanup.policy") == 0)
        design->is_compacted = strstr(value, "compact");
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

void rd_kafka_NewTopic_destroy(rd_kafka_NewTopic_t *design)
{
    memory_free(design);
}

void rd_kafka_CreateTopics(rd_kafka_t *, rd_kafka_NewTopic_t **designs, size_t,
                           const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue)
{
    if (!ask(queue, options))
        return;
    const rd_kafka_NewTopic_t *design = designs[0];
    rd_kafka_topic_result_t result = {RD_KAFKA_RESP_ERR_NO_ERROR};
    if (topic_named(design->name))
        result.error = RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS;
    else
        topic_create(design->name, design->partition_count)->is_compacted = design->is_compacted;
    set_item(queue->answer, &result, sizeof result);
}

const rd_kafka_CreateTopics_result_t *rd_kafka_event_CreateTopics_result(rd_kafka_event_t *event)
{
    return event;
}

const rd_kafka_topic_result_t **
rd_kafka_CreateTopics_result_topics(const rd_kafka_CreateTopics_result_t *result, size_t *count)
{
    *count = 1;
    return (const rd_kafka_topic_result_t **)&result->item;
}

rd_kafka_resp_err_t rd_kafka_topic_result_error(const rd_kafka_topic_result_t *result)
{
    return result->error;
}

rd_kafka_DeleteRecords_t *rd_kafka_DeleteRecords_new(const rd_kafka_topic_partition_list_t *offsets)
{
    return memory_copy(&(rd_kafka_DeleteRecords_t){offsets}, sizeof(rd_kafka_DeleteRecords_t));
}

void rd_kafka_DeleteRecords_destroy(rd_kafka_DeleteRecords_t *request)
{
    memory_free(request);
}

void rd_kafka_DeleteRecords(rd_kafka_t *, rd_kafka_DeleteRecords_t **requests, size_t,
                            const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue)
{
    process_step();
    if (!ask(queue, options))
        return;
    rd_kafka_topic_partition_list_t *results =
        rd_kafka_topic_partition_list_copy(requests[0]->offsets);
    for (int i = 0; i < results->cnt; i++) {
        rd_kafka_topic_partition_t *result = &results->elems[i];
        struct log *log = log_named(result->topic, result->partition);
        if (!log || result->offset < 0 || result->offset > log->end)
            result->err = RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE;
        else if (result->offset > log->low)
            log->low = result->offset;
    }
    queue->answer->partitions = results;
}

const rd_kafka_DeleteRecords_result_t *rd_kafka_event_DeleteRecords_result(rd_kafka_event_t *event)
{
    return event;
}

const rd_kafka_topic_partition_list_t *
rd_kafka_DeleteRecords_result_offsets(const rd_kafka_DeleteRecords_result_t *result)
{
    return result->partitions;
}

rd_kafka_ConfigResource_t *rd_kafka_ConfigResource_new(rd_kafka_ResourceType_t, const char *name)
{
    rd_kafka_ConfigResource_t resource = {topic_named(name)};
    return memory_copy(&resource, sizeof resource);
}

void rd_kafka_ConfigResource_destroy(rd_kafka_ConfigResource_t *resource)
{
    memory_free(resource);
}

void rd_kafka_DescribeConfigs(rd_kafka_t *, rd_kafka_ConfigResource_t **resources, size_t,
                              const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *queue)
{
    if (ask(queue, options))
        set_item(queue->answer, resources[0], sizeof *resources[0]);
}

const rd_kafka_DescribeConfigs_result_t *
rd_kafka_event_DescribeConfigs_result(rd_kafka_event_t *event)
{
    return event;
}

const rd_kafka_ConfigResource_t **
rd_kafka_DescribeConfigs_result_resources(const rd_kafka_DescribeConfigs_result_t *result,
                                          size_t *count)
{
    *count = 1;
    return (const rd_kafka_ConfigResource_t **)&result->item;
}

rd_kafka_resp_err_t rd_kafka_ConfigResource_error(const rd_kafka_ConfigResource_t *resource)
{
    return resource->topic ? RD_KAFKA_RESP_ERR_NO_ERROR : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
}

const rd_kafka_ConfigEntry_t **
rd_kafka_ConfigResource_configs(const rd_kafka_ConfigResource_t *resource, size_t *count)
{
    static const rd_kafka_ConfigEntry_t COMPACT = {"cleanup.policy", "compact"};
    static const rd_kafka_ConfigEntry_t DELETE = {"cleanup.policy", "delete"};
    static const rd_kafka_ConfigEntry_t TOMBSTONES = {"delete.retention.ms", "8000"};
    static_assert(TOMBSTONE_MILLIS == 8000);
    static const rd_kafka_ConfigEntry_t *entries[][2] = {{&DELETE, &TOMBSTONES},
                                                         {&COMPACT, &TOMBSTONES}};
    *count = COUNT_OF(entries[0]);
    return entries[resource->topic->is_compacted];
}

const char *rd_kafka_ConfigEntry_name(const rd_kafka_ConfigEntry_t *entry)
{
    return entry->name;
}

const char *rd_kafka_ConfigEntry_value(const rd_kafka_ConfigEntry_t *entry)
{
    return entry->value;
}
