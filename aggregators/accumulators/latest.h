/* What a keyed table keeps of one key's records, for each column: the winner of each partition.
 *
 * An entry is packed as in core/ordered.h:
 *
 *     | version, if the table has one | timestamp | partition | offset | value |
 *
 * After the version, the offset decides within a partition, as it does for Kafka's compaction.
 * Between partitions there are only the timestamps to go by. No one order of all the records does
 * both, so a winner that loses to another partition's must be kept: that one may yet be replaced
 * by a record with an earlier timestamp.
 *
 * Nearly every key has one partition, and its state is then that entry alone. Otherwise it is the
 * byte LATEST_LIST and the entries, greatest first, each after its 32-bit length. */
#ifndef AGGREGATORS_ACCUMULATORS_LATEST_H
#define AGGREGATORS_ACCUMULATORS_LATEST_H

#include "core/text.h"

enum { LATEST_LIST = 0x02 }; /* no packed value begins with it */

/* Where and when a record was sent. */
struct stamp {
    int64_t timestamp, partition, offset;
};

/* The entries of a state, for latest_next() to take in turn. */
struct latest_entries {
    struct text rest;
    bool is_list;
};

struct latest_entries latest_entries(struct text state);
bool latest_next(struct latest_entries *entries, struct text *entry);

struct stamp latest_stamp(struct text entry, bool is_versioned);

#endif
