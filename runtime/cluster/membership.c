#include "runtime/cluster/membership.h"

#include <inttypes.h>

#include "core/clock.h"
#include "core/log.h"
#include "ingest/kafka/shards.h"

static const double LEAVE_SECONDS = 2, LEAVE_POLL_SECONDS = 0.01;

bool membership_join(struct membership *membership, const struct kafka_settings *settings,
                     const char *group, const char *topic, struct error *error)
{
    /* Ranges go to members in the order of their names. By age, fewer shards move, and the first,
     * which publishes, stays where it is. */
    char name[32], events[16];
    snprintf(name, sizeof name, "tally-%" PRId64, clock_utc_micros());
    snprintf(events, sizeof events, "%d", RD_KAFKA_EVENT_REBALANCE);
    const struct kafka_property properties[] = {
        {"group.id", group},
        {"client.id", name},
        {"enabled_events", events},
        {"partition.assignment.strategy", "range"},
        {"isolation.level", "read_uncommitted"},
        {"enable.auto.commit", "false"},
        {"session.timeout.ms", "10000"},
        {"heartbeat.interval.ms", "300"},
        {"max.poll.interval.ms", "1800000"}, /* bounds the loading of shards */
        {NULL, NULL},
    };
    *membership = (struct membership){
        .client = kafka_connect(settings, RD_KAFKA_CONSUMER, properties, error),
    };
    if (!membership->client)
        return false;
    rd_kafka_t *handle = kafka_handle(membership->client);
    membership->events = rd_kafka_queue_get_consumer(handle);

    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(handle, topics);
    rd_kafka_topic_partition_list_destroy(topics);
    return !code || kafka_fail(membership->client, code, error, "join group %s", group);
}

static void forget_proof(struct membership *membership)
{
    if (membership->proof)
        rd_kafka_consumer_group_metadata_destroy(membership->proof);
    membership->proof = NULL;
}

/* This connection only holds the place, so it agrees to fetch nothing. */
static void accept_grant(struct membership *membership,
                         const rd_kafka_topic_partition_list_t *partitions)
{
    rd_kafka_t *handle = kafka_handle(membership->client);
    membership->standing = MEMBER_GRANTED;
    membership->shards = 0;
    for (int i = 0; i < partitions->cnt; i++) {
        if (partitions->elems[i].partition < CLUSTER_SHARDS)
            membership->shards |= shard_bit((size_t)partitions->elems[i].partition);
    }
    forget_proof(membership);
    membership->proof = rd_kafka_consumer_group_metadata(handle);

    rd_kafka_topic_partition_list_t *nothing = rd_kafka_topic_partition_list_new(0);
    rd_kafka_assign(handle, nothing);
    rd_kafka_topic_partition_list_destroy(nothing);
}

void membership_poll(struct membership *membership, double seconds)
{
    rd_kafka_poll(kafka_handle(membership->client), 0);
    rd_kafka_event_t *event = rd_kafka_queue_poll(membership->events, (int)(seconds * 1000));
    if (!event)
        return;
    if (rd_kafka_event_error(event) == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS)
        accept_grant(membership, rd_kafka_event_topic_partition_list(event));
    else if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_REBALANCE)
        membership->standing = MEMBER_RECALLED;
    else if (rd_kafka_event_error(event))
        log_warning("Kafka: %s", rd_kafka_event_error_string(event));
    rd_kafka_event_destroy(event);
}

void membership_let_go(struct membership *membership)
{
    membership->standing = MEMBER_WAITING;
    rd_kafka_assign(kafka_handle(membership->client), NULL);
}

void membership_leave(struct membership *membership)
{
    if (!membership->client)
        return;
    rd_kafka_t *handle = kafka_handle(membership->client);
    rd_kafka_error_t *refusal = rd_kafka_consumer_close_queue(handle, membership->events);
    double deadline = clock_seconds() + LEAVE_SECONDS;
    while (!refusal && !rd_kafka_consumer_closed(handle) && clock_seconds() < deadline) {
        if (membership->standing == MEMBER_RECALLED)
            membership_let_go(membership);
        membership_poll(membership, LEAVE_POLL_SECONDS);
    }
    if (refusal)
        rd_kafka_error_destroy(refusal);
    forget_proof(membership);
    rd_kafka_queue_destroy(membership->events);
    kafka_disconnect(membership->client);
}

bool membership_count(struct kafka_client *client, const char *group, size_t *count,
                      struct error *error)
{
    rd_kafka_queue_t *queue = rd_kafka_queue_new(kafka_handle(client));
    rd_kafka_DescribeConsumerGroups(kafka_handle(client), &group, 1, NULL, queue);
    rd_kafka_event_t *event = rd_kafka_queue_poll(queue, -1);
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);
    *count = 0;
    if (!code) {
        size_t one;
        const rd_kafka_ConsumerGroupDescription_t *description =
            *rd_kafka_DescribeConsumerGroups_result_groups(
                rd_kafka_event_DescribeConsumerGroups_result(event), &one);
        code = rd_kafka_error_code(rd_kafka_ConsumerGroupDescription_error(description));
        *count = rd_kafka_ConsumerGroupDescription_member_count(description);
    }
    rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(queue);
    return !code || code == RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND ||
           kafka_fail(client, code, error, "describe group %s", group);
}
