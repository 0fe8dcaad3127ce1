/* Messages of any size, through a topic that has a partition per shard.
 *
 * A message is cut into records, whose key names the sender and says whether more follow. Several
 * senders' records may interleave. A reader only moves on to where no message is open, so reading
 * from any of its positions gives whole messages, and always in the same order. */
#ifndef RUNTIME_CLUSTER_SHUFFLE_H
#define RUNTIME_CLUSTER_SHUFFLE_H

#include "core/buffer.h"
#include "ingest/kafka/producer.h"
#include "ingest/kafka/shards.h"

/* `sender` is a shard, which no other producer names until this one's transaction has ended. */
bool shuffle_send(struct producer *producer, const char *topic, size_t sender, size_t shard,
                  struct text message, struct error *error);

struct shuffle_message {
    size_t shard;
    struct buffer bytes;
};

/* A zeroed batch is empty and ready. It owns the buffers that are left in it. */
struct shuffle_batch {
    struct shuffle_message *items;
    size_t count, capacity;
    size_t byte_count;
};

void shuffle_batch_free(struct shuffle_batch *batch);

struct shuffle_reader;

/* Reads only what was committed. */
struct shuffle_reader *shuffle_reader_open(const struct kafka_settings *settings, const char *group,
                                           struct error *error);

/* Accepts NULL. */
void shuffle_reader_close(struct shuffle_reader *reader);

/* It sees the group's offsets only once no open transaction could change them. */
struct kafka_client *shuffle_reader_client(const struct shuffle_reader *reader);

struct shuffle_span {
    int64_t start;
    int64_t end; /* a position that a reader once had, or one of these: */
};

#define SHUFFLE_NO_END INT64_MAX
#define SHUFFLE_ONE_MESSAGE (INT64_MAX - 1)

/* From now on reads only spans[shard] of each of the shards. */
bool shuffle_seek(struct shuffle_reader *reader, const char *topic, uint64_t shards,
                  const struct shuffle_span *spans, struct error *error);

/* Adds messages to the batch, until no more have arrived or it holds `byte_limit`. Waits for the
 * first record at most this long. Fails if records are gone. */
bool shuffle_receive(struct shuffle_reader *reader, double seconds, size_t byte_limit,
                     struct shuffle_batch *batch, struct error *error);

/* Every message below it was received, and none above. */
int64_t shuffle_position(const struct shuffle_reader *reader, size_t shard);

/* The last record below a position, as ingest/kafka/anchor.h knows it. */
struct shuffle_anchor {
    int64_t offset, mark;
};

/* Leaves the anchor as it is if nothing was received since the last seek. */
void shuffle_update_anchor(const struct shuffle_reader *reader, size_t shard,
                           struct shuffle_anchor *anchor);

/* Whether a broker has gone away, or another has taken over. Logs may have been cut then, so the
 * reader receives no more. */
bool shuffle_is_interrupted(const struct shuffle_reader *reader);

/* Whether every span has been read to its end. */
bool shuffle_at_end(const struct shuffle_reader *reader);

/* Fails unless each shard's partition is as it was when a reader had that position and anchor. */
bool shuffle_check_logs(const struct kafka_settings *settings, const char *topic, uint64_t shards,
                        const int64_t *positions, const struct shuffle_anchor *anchors,
                        struct error *error);

#endif
