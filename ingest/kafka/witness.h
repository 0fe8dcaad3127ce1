/* Whether a partition's log is still the one that was read.
 *
 * Not every client is told a topic's id or a leader's epoch, so a position remembers two records,
 * its witnesses. Offsets alone would not show a log that was cut, or replaced, and has grown again.
 *
 *                       oldest                        last
 *     as it was read      A    B    C    D    E    F    G  | next
 *     cut, refilled       A    B    C    D    x    y    z          the oldest stands
 *     replaced            t    u    v    w    x    y    z          it does not
 *
 * Retention and compaction remove witnesses too, so one that is merely missing proves nothing. A
 * record that cannot have been there does: another in a witness's place, one between the last and
 * `next`, or one with a later timestamp than any that was taken. */
#ifndef INGEST_KAFKA_WITNESS_H
#define INGEST_KAFKA_WITNESS_H

#include "ingest/kafka/positions.h"
#include "ingest/kafka/topics.h"

void witness_as_oldest(struct partition_position *position, const rd_kafka_message_t *message);
void witness_as_last(struct partition_position *position, const rd_kafka_message_t *message);

/* Whether the position rules out this committed record, which lies before its `next`. */
bool witness_denies(const struct partition_position *position, const rd_kafka_message_t *message);

enum testimony {
    WITNESS_SILENT, /* there is none, or Kafka may have removed it */
    WITNESS_STANDS,
    WITNESS_FALLS,
};

struct hearing {
    enum testimony oldest, last;
    bool is_denied;                    /* a record near them is one that the position rules out */
    struct partition_position renewed; /* with other witnesses for those that are gone */
};

/* A client for topic_scan_over() that fetches little more than one batch at a time. */
struct kafka_client *witness_connect(const struct kafka_settings *settings, struct error *error);

/* Reads the witnesses of extent->partition_count positions. A position at 0 has none. */
bool witnesses_hear(struct kafka_client *client, const struct topic_extent *extent,
                    const struct partition_position *positions, double patience,
                    struct hearing *hearings, struct error *error);

/* Whether a partition whose log now ends there is as it was read, for all that can be seen. */
bool hearing_is_clear(const struct hearing *hearing, int64_t end);

/* Gives the position the renewed witnesses of a hearing that is clear. */
void hearing_renew(const struct hearing *hearing, struct partition_position *position);

#endif
