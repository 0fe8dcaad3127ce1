#include "core/memory.h"
#include "tests/simulation/kafka/client.h"
#include "tests/simulation/scheduler.h"

rd_kafka_resp_err_t rd_kafka_subscribe(rd_kafka_t *client,
                                       const rd_kafka_topic_partition_list_t *topics)
{
    client->member =
        member_create(client->conf.client_id, topics->elems[0].topic, client->conf.session_seconds);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_error_t *rd_kafka_consumer_close_queue(rd_kafka_t *client, rd_kafka_queue_t *)
{
    member_close(client->member);
    return NULL;
}

int rd_kafka_consumer_closed(rd_kafka_t *client)
{
    return client->member->phase == LEFT;
}

rd_kafka_consumer_group_metadata_t *rd_kafka_consumer_group_metadata(rd_kafka_t *client)
{
    rd_kafka_consumer_group_metadata_t proof = {client->member->known_id,
                                                client->member->generation};
    return memory_copy(&proof, sizeof proof);
}

void rd_kafka_consumer_group_metadata_destroy(rd_kafka_consumer_group_metadata_t *proof)
{
    memory_free(proof);
}

/* A client that reads only what is committed waits for the transactions that hold offsets. */
rd_kafka_resp_err_t rd_kafka_committed(rd_kafka_t *client,
                                       rd_kafka_topic_partition_list_t *partitions, int millis)
{
    double deadline = deadline_in(millis);
    if (!client_travel(client, deadline))
        return RD_KAFKA_RESP_ERR__TIMED_OUT;
    while (!client->conf.reads_uncommitted && offsets_are_pending(partitions)) {
        if (!client_wait(client, deadline))
            return RD_KAFKA_RESP_ERR__TIMED_OUT;
    }
    for (int i = 0; i < partitions->cnt; i++)
        offsets_fetch(&partitions->elems[i]);
    return client_travel(client, deadline) ? RD_KAFKA_RESP_ERR_NO_ERROR
                                           : RD_KAFKA_RESP_ERR__TIMED_OUT;
}

rd_kafka_queue_t *rd_kafka_queue_get_consumer(rd_kafka_t *client)
{
    return &client->queue;
}

rd_kafka_queue_t *rd_kafka_queue_new(rd_kafka_t *client)
{
    return memory_copy(&(rd_kafka_queue_t){.client = client}, sizeof(rd_kafka_queue_t));
}

void rd_kafka_queue_destroy(rd_kafka_queue_t *queue)
{
    if (queue != &queue->client->queue)
        memory_free(queue);
}

static rd_kafka_event_t *create_rebalance(const struct member *member)
{
    rd_kafka_event_t event = {
        .type = RD_KAFKA_EVENT_REBALANCE,
        .error = member->phase == GRANTED ? RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS
                                          : RD_KAFKA_RESP_ERR__REVOKE_PARTITIONS,
        .partitions = rd_kafka_topic_partition_list_new(0),
    };
    for (int i = member->first_partition; i < member->end_partition; i++)
        rd_kafka_topic_partition_list_add(event.partitions, member->topic, i);
    return memory_copy(&event, sizeof event);
}

rd_kafka_event_t *rd_kafka_queue_poll(rd_kafka_queue_t *queue, int millis)
{
    rd_kafka_t *client = queue->client;
    if (queue != &client->queue) {
        rd_kafka_event_t *answer = queue->answer;
        queue->answer = NULL;
        return answer;
    }
    double deadline = deadline_in(millis);
    while (!member_take_news(client->member)) {
        if (!client_wait(client, deadline))
            return NULL;
    }
    return create_rebalance(client->member);
}

rd_kafka_event_type_t rd_kafka_event_type(const rd_kafka_event_t *event)
{
    return event->type;
}

rd_kafka_resp_err_t rd_kafka_event_error(rd_kafka_event_t *event)
{
    return event->error;
}

const char *rd_kafka_event_error_string(rd_kafka_event_t *event)
{
    return rd_kafka_err2str(event->error);
}

rd_kafka_topic_partition_list_t *rd_kafka_event_topic_partition_list(rd_kafka_event_t *event)
{
    return event->partitions;
}

void rd_kafka_event_destroy(rd_kafka_event_t *event)
{
    if (event->partitions)
        rd_kafka_topic_partition_list_destroy(event->partitions);
    arena_free(&event->arena);
    memory_free(event);
}
