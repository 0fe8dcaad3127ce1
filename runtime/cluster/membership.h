/* An instance's place in the consumer group `tally-PIPELINE`, which deals out the shards.
 *
 * Whenever the members change, each gives up all its shards and is then granted a range. The group
 * waits for a member that lives, so until it lets go its shards are its own. */
#ifndef RUNTIME_CLUSTER_MEMBERSHIP_H
#define RUNTIME_CLUSTER_MEMBERSHIP_H

#include "ingest/kafka/client.h"

/* Callers only read it. */
struct membership {
    struct kafka_client *client; /* sees committed offsets without waiting for transactions */
    rd_kafka_queue_t *events;

    enum { MEMBER_WAITING, MEMBER_GRANTED, MEMBER_RECALLED } standing;
    uint64_t shards;                           /* of the last grant; may be none */
    rd_kafka_consumer_group_metadata_t *proof; /* of that grant, for producer_send_offsets() */
};

/* `topic` has a partition per shard. Whether or not it fails, call membership_leave(). */
bool membership_join(struct membership *membership, const struct kafka_settings *settings,
                     const char *group, const char *topic, struct error *error);

/* Waits for the standing to change, at most this long. */
void membership_poll(struct membership *membership, double seconds);

/* Answers a recall. */
void membership_let_go(struct membership *membership);

/* Tells the group, so that it need not wait for a time-out. Accepts a zeroed membership. */
void membership_leave(struct membership *membership);

/* Asks how many members a group has, without joining it. */
bool membership_count(struct kafka_client *client, const char *group, size_t *count,
                      struct error *error);

#endif
