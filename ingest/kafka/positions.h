/* How far a consumer has read, and the form in which checkpoints hold that:
 *
 *     [version, [table, topic, records, rows, dead letters, has gaps,
 *                [the fields of a partition's position]...]...]       in MessagePack */
#ifndef INGEST_KAFKA_POSITIONS_H
#define INGEST_KAFKA_POSITIONS_H

#include "core/arena.h"
#include "core/buffer.h"
#include "core/error.h"
#include "core/schema.h"

enum { NO_ANCHOR = -1 };

#define NEWEST_TIME_UNKNOWN INT64_MAX

/* It is saved as a list of numbers, so every field is an int64_t. Add new ones at the end: those
 * that an earlier release did not save are as position_from_numbers() leaves them. */
struct partition_position {
    int64_t first; /* where reading began */
    int64_t next;  /* everything from `first` up to here was taken */

    /* The anchors, by which ingest/kafka/anchor.h knows the log again. A mark is a hash of
     * 32 bits, since a cluster has little room for positions. */
    int64_t last, last_mark;                  /* the last record before `next` */
    int64_t oldest, oldest_mark, oldest_time; /* the first that the log was seen to hold */
    int64_t newest_time;                      /* no record that was taken has a later timestamp */

    int64_t is_deleted; /* Kafka has no such partition, and the loss was accepted */
    int64_t shift;      /* added to an offset, it orders a record after those of a lost log */
    int64_t synced_at;  /* see ingest/kafka/compaction.h */

    /* For ingest/kafka/low_watermark.h: the newest event time and the last record's timestamp, or
     * NO_TIME. A consumer starts without them, since an edit may have changed the table's `time`.
     */
    int64_t event_time, sent_time;

    int64_t taken_count;  /* at least so many records were taken */
    int64_t letter_count; /* so many were left out on the word of a dead letter or a note */

    /* For runtime/backfill.h: the offset up to which an edit's new views have had the partition,
     * and how many records that was. A consumer starts without them. */
    int64_t backfilled, backfilled_count;
};

enum {
    POSITION_FIELDS_MIN = 4,
    POSITION_FIELDS = sizeof(struct partition_position) / sizeof(int64_t),
};

/* Of a partition that is to be read from there. */
struct partition_position position_at(int64_t offset);

struct partition_position *positions_at_zero(size_t count, struct arena *arena);

/* `count` is from POSITION_FIELDS_MIN to POSITION_FIELDS. */
struct partition_position position_from_numbers(const int64_t *numbers, size_t count);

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

void positions_add(struct positions *positions, struct arena *arena, struct table_position table);

void positions_write(struct buffer *out, struct positions positions);

/* The same in an arena. */
struct text positions_text(struct arena *arena, struct positions positions);

/* The result lives in the arena and points into `saved`. Empty text holds no tables. */
bool positions_read(struct text saved, struct arena *arena, struct positions *out,
                    struct error *error);

/* The entry with the table's name and topic, or NULL. */
const struct table_position *positions_find(struct positions positions,
                                            const struct table_schema *table);

#endif
