#include "ingest/kafka/committer.h"

#include "core/log.h"
#include "core/memory.h"

enum { LAST_COMMIT_MILLIS = 1000 };

struct committer {
    struct kafka_client *client;
    rd_kafka_queue_t *results;
    rd_kafka_topic_partition_list_t *unsent; /* waits for the one in flight; or NULL */
    bool is_in_flight, has_warned;
};

struct committer *committer_open(const struct kafka_settings *settings, const char *group,
                                 struct error *error)
{
    const struct kafka_property properties[] = {{"group.id", group}, {NULL, NULL}};
    struct kafka_client *client = kafka_connect(settings, RD_KAFKA_CONSUMER, properties, error);
    if (!client)
        return NULL;
    struct committer committer = {client, .results = rd_kafka_queue_new(kafka_handle(client))};
    return memory_copy(&committer, sizeof committer);
}

static void await_result(struct committer *committer, int wait_millis)
{
    if (!committer->is_in_flight)
        return;
    rd_kafka_event_t *result = rd_kafka_queue_poll(committer->results, wait_millis);
    if (!result)
        return;
    if (rd_kafka_event_error(result) && !committer->has_warned) {
        log_warning("Kafka: cannot commit offsets for lag tools to see: %s",
                    rd_kafka_err2str(rd_kafka_event_error(result)));
        committer->has_warned = true;
    }
    rd_kafka_event_destroy(result);
    committer->is_in_flight = false;
}

static void send_unsent(struct committer *committer)
{
    if (committer->is_in_flight || !committer->unsent)
        return;
    committer->is_in_flight = !rd_kafka_commit_queue(
        kafka_handle(committer->client), committer->unsent, committer->results, NULL, NULL);
    rd_kafka_topic_partition_list_destroy(committer->unsent);
    committer->unsent = NULL;
}

void committer_close(struct committer *committer)
{
    if (!committer)
        return;
    await_result(committer, LAST_COMMIT_MILLIS);
    send_unsent(committer);
    await_result(committer, LAST_COMMIT_MILLIS);
    if (committer->unsent)
        rd_kafka_topic_partition_list_destroy(committer->unsent);
    rd_kafka_queue_destroy(committer->results);
    kafka_disconnect(committer->client);
    memory_free(committer);
}

void committer_offer(struct committer *committer, rd_kafka_topic_partition_list_t *offsets)
{
    if (committer->unsent)
        rd_kafka_topic_partition_list_destroy(committer->unsent);
    committer->unsent = offsets;
    committer_poll(committer);
}

void committer_poll(struct committer *committer)
{
    if (!committer)
        return;
    rd_kafka_poll(kafka_handle(committer->client), 0);
    await_result(committer, 0);
    send_unsent(committer);
}
