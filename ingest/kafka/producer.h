/* Writes records to Kafka, each once and in order, alone or in transactions. Not thread-safe. */
#ifndef INGEST_KAFKA_PRODUCER_H
#define INGEST_KAFKA_PRODUCER_H

#include "ingest/kafka/client.h"

struct outgoing_record {
    const char *topic;
    struct text key, value;      /* copied; NULL bytes mean none */
    rd_kafka_headers_t *headers; /* or NULL; the producer takes them, even when it fails */
    int64_t timestamp;           /* in milliseconds; 0 for now */
    bool has_partition;          /* otherwise it goes by its key, as Java producers choose */
    int32_t partition;
};

struct producer;

/* With a `transactional_id`, records count only once they are committed, and whatever an earlier
 * producer of that id left open is aborted. */
struct producer *producer_open(const struct kafka_settings *settings, const char *transactional_id,
                               struct error *error);

/* Accepts NULL. Aborts an open transaction, so that it does not hold up consumers. */
void producer_close(struct producer *producer);

struct kafka_client *producer_client(const struct producer *producer);

/* Queues the record, and waits only while the queue is full. */
bool producer_send(struct producer *producer, const struct outgoing_record *record,
                   struct error *error);

/* Adds a group's offsets to the transaction. Kafka refuses them once the group has moved on from
 * the generation that `member` names. */
bool producer_send_offsets(struct producer *producer,
                           const rd_kafka_topic_partition_list_t *offsets,
                           const rd_kafka_consumer_group_metadata_t *member, struct error *error);

/* Waits until Kafka has every record so far. */
bool producer_flush(struct producer *producer, struct error *error);

/* The same, and commits them if it uses transactions. */
bool producer_commit(struct producer *producer, struct error *error);

#endif
