/* How far a consumer has read, and the form in which checkpoints hold that:
 *
 *     [version, [table, topic, records, rows, dead letters, has gaps,
 *                [first, next, anchor, anchor's mark]...]...]       in MessagePack */
#ifndef INGEST_KAFKA_POSITIONS_H
#define INGEST_KAFKA_POSITIONS_H

#include "core/arena.h"
#include "core/buffer.h"
#include "core/error.h"
#include "core/schema.h"

enum { NO_ANCHOR = -1 };

struct partition_position {
    int64_t first; /* where reading began */
    int64_t next;  /* everything from `first` up to here was taken */

    /* The last record taken, and a hash of it. Kafka's clients cannot see a topic's identity, so
     * another record at that offset is how a recreated topic shows. */
    int64_t anchor;
    int64_t anchor_mark;
};

struct table_position {
    struct text table, topic;
    int64_t records, rows, dead_letters;
    bool has_gaps; /* the topic no longer holds what was read, as it was read */
    struct partition_position *partitions;
    size_t partition_count;
};

struct positions {
    struct table_position *tables;
    size_t table_count;
};

void positions_write(struct buffer *out, struct positions positions);

/* The result lives in the arena and points into `saved`. Empty text holds no tables. */
bool positions_read(struct text saved, struct arena *arena, struct positions *out,
                    struct error *error);

/* The entry with the table's name and topic, or NULL. */
const struct table_position *positions_find(struct positions positions,
                                            const struct table_schema *table);

#endif
