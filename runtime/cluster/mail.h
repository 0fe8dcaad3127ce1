/* Messages of any size, through a topic that has a partition per shard.
 *
 * A message is cut into records, whose key names the sender and says whether more follow. Several
 * senders' records may interleave. A reader only moves on to where no message is open, so reading
 * from any of its positions gives whole messages, and always in the same order. */
#ifndef RUNTIME_CLUSTER_MAIL_H
#define RUNTIME_CLUSTER_MAIL_H

#include "core/buffer.h"
#include "ingest/kafka/producer.h"
#include "ingest/kafka/shards.h"

/* `sender` is a shard, which no other producer names until this one's transaction has ended. */
bool mail_send(struct producer *producer, const char *topic, size_t sender, size_t shard,
               struct text message, struct error *error);

struct mail {
    size_t shard;
    struct buffer bytes;
};

/* A zeroed bag is empty and ready. It owns the buffers that are left in it. */
struct mail_bag {
    struct mail *items;
    size_t count, capacity;
    size_t byte_count;
};

void mail_bag_free(struct mail_bag *bag);

struct mail_reader;

/* Reads only what was committed. */
struct mail_reader *mail_reader_open(const struct kafka_settings *settings, const char *group,
                                     struct error *error);

/* Accepts NULL. */
void mail_reader_close(struct mail_reader *reader);

/* It sees the group's offsets only once no open transaction could change them. */
struct kafka_client *mail_reader_client(const struct mail_reader *reader);

struct mail_span {
    int64_t start;
    int64_t end; /* a position that a reader once had, or one of these: */
};

#define MAIL_NO_END INT64_MAX
#define MAIL_ONE_MESSAGE (INT64_MAX - 1)

/* From now on reads only spans[shard] of each of the shards. */
bool mail_seek(struct mail_reader *reader, const char *topic, uint64_t shards,
               const struct mail_span *spans, struct error *error);

/* Adds messages to the bag, until no more have arrived or it holds `byte_limit`. Waits for the
 * first record at most this long. Fails if records are gone. */
bool mail_receive(struct mail_reader *reader, double seconds, size_t byte_limit,
                  struct mail_bag *bag, struct error *error);

/* Every message below it was received, and none above. */
int64_t mail_position(const struct mail_reader *reader, size_t shard);

/* The last record below a position, as ingest/kafka/witness.h knows it. */
struct mail_witness {
    int64_t offset, mark;
};

/* Leaves the witness as it is if nothing was received since the last seek. */
void mail_update_witness(const struct mail_reader *reader, size_t shard,
                         struct mail_witness *witness);

/* Whether a broker has gone away, or another has taken over. Logs may have been cut then, so the
 * reader receives no more. */
bool mail_is_interrupted(const struct mail_reader *reader);

/* Whether every span has been read to its end. */
bool mail_at_end(const struct mail_reader *reader);

/* Fails unless each shard's partition is as it was when a reader had that position and witness. */
bool mail_check_logs(const struct kafka_settings *settings, const char *topic, uint64_t shards,
                     const int64_t *positions, const struct mail_witness *witnesses,
                     struct error *error);

#endif
