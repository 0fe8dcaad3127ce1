/* Reads the topics of a pipeline's tables: every partition, committed records only.
 *
 * Workers use its readers concurrently. Every other function is for one thread, while no reader
 * is inside a call, unless it says otherwise. The loop of a caller that keeps state:
 *
 *     consumer_maintain()     between ticks
 *     consumer_flush()        before a checkpoint, when no reader has_pending()
 *     consumer_positions()    into the checkpoint
 *     consumer_commit()       now and then, for lag tools
 *
 * A bad record goes to the topic `tally-PIPELINE-dead-letters`. */
#ifndef INGEST_KAFKA_CONSUMER_H
#define INGEST_KAFKA_CONSUMER_H

#include "core/buffer.h"
#include "core/error.h"
#include "core/schema.h"
#include "core/watermark.h"
#include "ingest/kafka/positions.h"
#include "ingest/kafka/settings.h"
#include "ingest/reader.h"

enum consumer_start { START_EARLIEST, START_LATEST, START_AT_TIME };

struct consumer_options {
    struct kafka_settings kafka;
    size_t reader_count;
    const bool *tables; /* which of the schema's tables to read; NULL for all */
    uint64_t shards;    /* in a cluster, it reads only these shards' partitions; otherwise 0 */

    /* Saved positions, or empty. Tables are matched by name and topic. */
    struct text resume;

    /* Where tables of events that `resume` does not know start. Keyed tables, and partitions and
     * topics that appear later, are read from their beginning. */
    enum consumer_start start;
    int64_t start_utc_micros;

    /* Saved positions, or empty. If given, the consumer reads again exactly the
     * records that lie behind those positions, and is then at its end: `resume` and `start` are
     * ignored, and no dead letter is sent twice. */
    struct text until;
    bool is_rereading; /* with `until`, for ingest/kafka/rereading.h */

    /* Go on, with a warning, when needed records are gone or damaged, a log was cut, or a topic was
     * recreated. No record is taken twice. With `until` it always goes on: see consumer_loss(). */
    bool accept_data_loss;

    /* Go on when nearly every record of a topic is bad. */
    bool accept_bad_records;
};

struct consumer;

/* Borrows the schema and the Kafka settings' strings. Fails within seconds if no broker answers, or
 * if needed records are gone. Reads TALLY_MASK_KEY if a column is masked. */
struct consumer *consumer_open(const struct schema *schema, const struct consumer_options *options,
                               struct error *error);

/* Accepts NULL. */
void consumer_close(struct consumer *consumer);

/* Owned by the consumer. Its next() waits about 10 ms at most and never gives READ_END. While it
 * has_pending(), next() takes no new record, so a few calls always settle it. */
struct reader *consumer_reader(struct consumer *consumer, size_t index);

/* Picks up new topics and partitions, sends dead letters, and fails on a changed log, lost
 * records, or a topic of nearly all bad records. Quick, unless something has changed. Readers may
 * stay idle until it is called. */
bool consumer_maintain(struct consumer *consumer, struct error *error);

/* Whether the readers have taken everything that was committed when the consumer opened (or that
 * lies behind `until`). They may still have it pending. Any thread may ask at any time. */
bool consumer_at_end(const struct consumer *consumer);

/* Says what it first had to go on without. NULL if nothing. */
const char *consumer_loss(const struct consumer *consumer);

/* How many of the table's dead letters Kafka has deleted with no copy sent. A rebuild cannot pass
 * over their records, and tries them again. */
int64_t consumer_lost_letters(const struct consumer *consumer, size_t table);

/* The place and cause of the last bad record of a table that it reads. */
const char *consumer_last_cause(const struct consumer *consumer, size_t table);

/* Whether a keyed table may lack tombstones that compaction has dropped from its topic. Saved
 * positions keep the doubt, until it is handed over. */
bool consumer_is_in_doubt(const struct consumer *consumer, size_t table);
void consumer_doubt(struct consumer *consumer, size_t table);

/* Says that new views were built from the table's topic, which may put it in doubt. */
bool consumer_note_rebuilt(struct consumer *consumer, size_t table, struct error *error);

/* Ends the doubt, on the promise of a rereading that opens after this call. */
bool consumer_hand_over_doubt(struct consumer *consumer, size_t table, struct error *error);

/* Whether the broker said so of a keyed table's topic, when last asked. */
bool consumer_is_compacted(struct consumer *consumer, size_t table);

/* Waits until Kafka has every dead letter and kept tombstone so far. Fails as consumer_maintain()
 * does. */
bool consumer_flush(struct consumer *consumer, struct error *error);

/* They live in the arena, and borrow the schema's names. No reader may have pending records. */
struct positions consumer_positions(const struct consumer *consumer, struct arena *arena);

/* Whether the watermark of a table with `dedupe` has moved: see ingest/kafka/low_watermark.h. No
 * reader may have pending records. In a cluster, `shared` is what all the instances have committed;
 * otherwise it is NULL. */
bool consumer_advance_watermark(struct consumer *consumer, size_t table,
                                const struct table_position *shared, struct watermark *out);

/* Commits the current positions to the group `tally-PIPELINE`, only so that lag tools see them.
 * Does not wait; consumer_close() does, briefly. */
void consumer_commit(struct consumer *consumer);

struct partition_status {
    size_t table;
    int32_t partition;
    int64_t offset; /* the next to read */
    int64_t lag;    /* offsets from there to the end, as last heard from the broker */
};

size_t consumer_partition_count(const struct consumer *consumer);
struct partition_status consumer_partition(const struct consumer *consumer, size_t index);

/* Since the pipeline first started: they are saved with the positions. */
struct table_status {
    int64_t records, rows, dead_letters;
    int64_t lag; /* over its partitions */
};

struct table_status consumer_table(const struct consumer *consumer, size_t table);

#endif
