/* The inside of the simulated librdkafka, shared by its parts:
 *
 *     client.c           handles, requests, and questions about topics
 *     client_admin.c     the admin API
 *     client_consumer.c  fetching
 *     client_group.c     membership, events and committed offsets
 *     client_producer.c  records and transactions
 *
 * They define the functions of the real library that tally calls. Those for plain data, such as
 * lists of partitions, headers and errors, are left to the real one. */
#ifndef TESTS_SIMULATION_KAFKA_CLIENT_H
#define TESTS_SIMULATION_KAFKA_CLIENT_H

#include "core/arena.h"
#include "tests/simulation/kafka/group.h"
#include "tests/simulation/kafka/transaction.h"

struct rd_kafka_conf_s {
    char client_id[64], transactional_id[128];
    bool reads_uncommitted;
    double session_seconds, transaction_seconds;

    void *opaque;
    void (*on_delivery)(rd_kafka_t *, const rd_kafka_message_t *, void *);
    rd_kafka_interceptor_f_on_new_t *on_new;
};

/* A client has one for each name, until it is destroyed. */
struct rd_kafka_topic_s {
    rd_kafka_topic_t *next;
    rd_kafka_t *client;
    const char *name;
};

struct rd_kafka_queue_s {
    rd_kafka_t *client;
    rd_kafka_event_t *answer; /* to an admin request, or NULL */
    double fetch_due;
};

/* Where a consumer is in a partition. */
struct cursor {
    rd_kafka_queue_t *queue;
    rd_kafka_topic_t *topic;
    int32_t partition;
    const struct log *log;
    int64_t next, fetched_end;
    int64_t reported_end;
    rd_kafka_resp_err_t notice; /* to give before any more records */
    bool is_halted;
};

struct outgoing {
    rd_kafka_topic_t *topic;
    struct log *log;
    struct log_record record;
};

struct rd_kafka_s {
    rd_kafka_t *next;
    struct process *process;
    rd_kafka_conf_t conf;
    rd_kafka_topic_t *topics;
    struct arena arena;

    bool is_connected;
    rd_kafka_interceptor_f_on_request_sent_t *on_request;
    rd_kafka_interceptor_f_on_broker_state_change_t *on_broker_state;

    rd_kafka_queue_t queue; /* the consumer's */
    struct cursor *cursors;
    size_t cursor_count, cursor_capacity;
    struct member *member; /* or NULL */

    struct transaction *transaction; /* or NULL */
    int64_t epoch;
    rd_kafka_resp_err_t fatal_error;
    struct outgoing *outbox;
    size_t outbox_count, outbox_capacity;
};

struct rd_kafka_op_s {
    rd_kafka_event_type_t type;
    rd_kafka_resp_err_t error;
    rd_kafka_topic_partition_list_t *partitions; /* or NULL */
    const void *item;                            /* a result's only one */
    struct arena arena;
};

struct rd_kafka_consumer_group_metadata_s {
    int64_t member_id, generation;
};

extern rd_kafka_t *clients;

/* For a time-out in librdkafka's terms, where a negative one is none. */
double deadline_in(int millis);

/* Carries a request to the broker, or its answer back. Returns false if the deadline comes first.
 * The caller acts as the broker in between. */
bool client_travel(rd_kafka_t *client, double deadline);

/* Lets a moment pass. Returns false if it is no use to wait any longer. */
bool client_wait(const rd_kafka_t *client, double deadline);

/* Does what the client's own threads would. */
void client_advance(rd_kafka_t *client);

/* Hands the broker the first so many records of the outbox, if it will take them now. */
void client_deliver(rd_kafka_t *client, size_t count);

void client_drop_outbox(rd_kafka_t *client);

#endif
