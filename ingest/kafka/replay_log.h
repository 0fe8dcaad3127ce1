/* The compacted topic `tally-replays`: how far each file has been sent to each topic.
 *
 * An entry is written in the same transaction as the rows that it counts, so the two always
 * agree. A file is known by its contents, wherever it is moved. */
#ifndef INGEST_KAFKA_REPLAY_LOG_H
#define INGEST_KAFKA_REPLAY_LOG_H

#include <stdint.h>

#include "core/arena.h"
#include "ingest/kafka/producer.h"

struct replay_entry {
    /* These four identify it. */
    const char *topic;
    int64_t size, digest;
    int64_t occurrence; /* from 0, when one replay has the same contents several times */

    const char *path; /* where it last stood */
    int64_t rows_sent;
    int64_t last_row_hash; /* shows whether the file still reads as the same rows */
    bool is_finished;
};

struct replay_log {
    struct replay_entry *entries;
    size_t count;
};

/* A hash of the first `size` bytes of a file. */
bool replay_digest(const char *path, int64_t size, int64_t *digest, struct error *error);

bool replay_entry_equal(const struct replay_entry *a, const struct replay_entry *b);

/* Creates the topic if need be. The log lives in the arena. */
bool replay_log_read(struct kafka_client *client, const struct kafka_settings *settings,
                     struct arena *arena, struct replay_log *out, struct error *error);

/* These take effect when the producer commits. */
bool replay_log_write(struct producer *producer, const struct replay_entry *entry,
                      struct error *error);
bool replay_log_erase(struct producer *producer, const struct replay_entry *entry,
                      struct error *error);

#endif
