/* The simulated broker's transaction coordinator, and the offsets that transactions commit.
 *
 * As in Kafka, a transaction is decided at once but takes effect later, in one log after another,
 * as its markers are written. The same goes for its offsets. */
#ifndef TESTS_SIMULATION_KAFKA_TRANSACTION_H
#define TESTS_SIMULATION_KAFKA_TRANSACTION_H

#include "tests/simulation/kafka/log.h"

/* A transactional id, with the one transaction that it can have. Callers only read it. */
struct transaction {
    struct transaction *next;
    const char *id;
    int64_t epoch; /* a producer with another is fenced */
    double timeout_seconds, deadline;
    enum { TRANSACTION_NONE, TRANSACTION_OPEN, TRANSACTION_COMMITTED, TRANSACTION_ABORTED } state;

    struct log **logs; /* that lack its marker */
    size_t log_count;
    rd_kafka_topic_partition_list_t *offsets; /* that have yet to take effect, or NULL */
};

/* Raises the id's epoch, and aborts what was open. */
struct transaction *transaction_fence(const char *id, double timeout_seconds);

/* Whether the last one's markers are being written, which the next has to wait for. */
bool transaction_is_ending(const struct transaction *transaction);

/* These two open the transaction if need be. */
void transaction_append(struct transaction *transaction, struct log *log, struct log_record record);
void transaction_add_offsets(struct transaction *transaction,
                             const rd_kafka_topic_partition_list_t *offsets);

void transaction_end(struct transaction *transaction, bool is_committed);

/* Writes some markers, and aborts transactions that are late. */
void transactions_advance(void);

/* There is one consumer group. Fills in the partition's offset and metadata. */
void offsets_fetch(rd_kafka_topic_partition_t *partition);

/* Whether a transaction may yet change any of them. */
bool offsets_are_pending(const rd_kafka_topic_partition_list_t *partitions);

#endif
