/* The one consumer group, with both sides of Kafka's eager protocol: the coordinator, and the
 * thread of librdkafka that keeps a member's place.
 *
 *     JOINING -> JOINED -> GRANTED -> STEADY -> RECALLED -> JOINING
 *                                 ^                     ^
 *                                 the application calls rd_kafka_assign() */
#ifndef TESTS_SIMULATION_KAFKA_GROUP_H
#define TESTS_SIMULATION_KAFKA_GROUP_H

#include <librdkafka/rdkafka.h>

#include "tests/simulation/process.h"

/* Callers only read it. */
struct member {
    struct member *next; /* in order of name */
    const struct process *process;
    const char *name, *topic;
    double session_seconds, heard_at;

    enum { JOINING, JOINED, GRANTED, STEADY, RECALLED, LEFT } phase;
    bool has_news;  /* the application has yet to learn of GRANTED or RECALLED */
    bool is_closed; /* the application wants to leave */

    int64_t id;                         /* the coordinator's for it; 0 if it has none */
    int64_t known_id, generation;       /* as of its last grant */
    int first_partition, end_partition; /* likewise */
};

struct member *member_create(const char *name, const char *topic, double session_seconds);

/* Returns `has_news`, and clears it. */
bool member_take_news(struct member *member);

/* The application has answered a grant or a recall. */
void member_answer(struct member *member);

void member_close(struct member *member);

/* Its client is gone, and the coordinator finds out when its session ends. */
void member_abandon(struct member *member);

/* Heartbeats, time-outs and rebalances. */
void group_advance(void);

size_t group_size(void);

/* Whether offsets may be committed in the name of this member and generation. */
rd_kafka_resp_err_t group_admit(int64_t id, int64_t generation);

#endif
