/* Whether a partition's log is still the one that was read.
 *
 * Not every client is told a topic's id or a leader's epoch, so a position remembers two records,
 * its anchors. Offsets alone would not show a log that was cut, or replaced, and has grown again.
 *
 *                       oldest                        last
 *     as it was read      A    B    C    D    E    F    G  | next
 *     cut, refilled       A    B    C    D    x    y    z          the oldest matches
 *     replaced            t    u    v    w    x    y    z          it differs
 *
 * Retention and compaction remove anchors too, so one that is merely missing proves nothing. A
 * record that cannot have been there does: another in an anchor's place, one between the last and
 * `next`, or one with a later timestamp than any that was taken. */
#ifndef INGEST_KAFKA_ANCHOR_H
#define INGEST_KAFKA_ANCHOR_H

#include "ingest/kafka/positions.h"
#include "ingest/kafka/topics.h"

void anchor_set_oldest(struct partition_position *position, const rd_kafka_message_t *message);
void anchor_set_last(struct partition_position *position, const rd_kafka_message_t *message);

/* Whether the position rules out this committed record, which lies before its `next`. */
bool anchors_rule_out(const struct partition_position *position, const rd_kafka_message_t *message);

enum anchor_state {
    ANCHOR_UNKNOWN, /* there is none, or Kafka may have removed it */
    ANCHOR_MATCHES,
    ANCHOR_DIFFERS,
};

struct anchor_check {
    enum anchor_state oldest, last;
    bool is_ruled_out;                 /* a record near them is one that the position rules out */
    struct partition_position renewed; /* with other anchors for those that are gone */
};

/* A client for topic_scan_over() that fetches little more than one batch at a time. */
struct kafka_client *anchor_connect(const struct kafka_settings *settings, struct error *error);

/* Reads the anchors of extent->partition_count positions. A position at 0 has none. */
bool anchors_check(struct kafka_client *client, const struct topic_extent *extent,
                   const struct partition_position *positions, double patience,
                   struct anchor_check *checks, struct error *error);

/* Whether a partition whose log now ends there is as it was read, for all that can be seen. */
bool anchor_check_passes(const struct anchor_check *check, int64_t end);

/* Gives the position the renewed anchors of a check that has passed. */
void anchor_check_renew(const struct anchor_check *check, struct partition_position *position);

#endif
