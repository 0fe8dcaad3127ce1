/* Takes one reader's share of the consumer's queue, and moves the positions past it. */
#ifndef INGEST_KAFKA_CONSUMER_FETCH_H
#define INGEST_KAFKA_CONSUMER_FETCH_H

#include "ingest/kafka/consumer_parts.h"

enum { HELD_MESSAGES_MAX = BATCH_ROWS };

/* A message, or one row of it, for one table. */
struct job {
    const rd_kafka_message_t *message;
    struct table_feed *feed;
    struct text value;
    int64_t timestamp;
    int64_t row; /* as in struct letter_origin */
};

/* It starts zeroed, but for the consumer. */
struct fetch {
    struct consumer *consumer;

    /* Held until their rows have all been given, because one may yet be rejected. */
    rd_kafka_message_t *messages[HELD_MESSAGES_MAX];
    size_t message_count;

    struct job *jobs; /* what is to be decoded, in the order of each partition */
    size_t job_count, job_capacity;
    struct arena pieces; /* of batch records that were cut into rows */
};

/* Drops the last messages, with their jobs and pieces, and waits about 10 ms at most for more. */
bool fetch_next(struct fetch *fetch, struct error *error);

void fetch_free(struct fetch *fetch);

#endif
