/* The inside of a consumer, shared by its parts:
 *
 *     consumer.c              opening, saving and status
 *     consumer_bad_records.c  whether too many records fail
 *     consumer_letters.c      what it knows of dead letters when it opens
 *     consumer_resent.c       whether a record that was sent again counts, or its copy
 *     consumer_fetch.c        from Kafka's queue to messages, and the positions behind them
 *     consumer_reader.c       from those messages to batches
 *     consumer_review.c       positions against what the topics hold
 *     consumer_spot_check.c   a little of the same, every few seconds
 *     consumer_loss.c         what follows when they no longer hold what they should
 *     consumer_watch.c        a thread that notices when topics change
 *     compaction.c            whether a keyed table may have missed tombstones
 *
 * Every reader takes messages from one queue, so all workers help however a topic is partitioned.
 * Positions advance as messages are taken, under the lock.
 *
 * A log is cut only when its broker restarts or another takes over. After either, readers take
 * nothing until a review has checked the anchors. A topic can be recreated with no such sign, which
 * is what the spot checks are for. */
#ifndef INGEST_KAFKA_CONSUMER_PARTS_H
#define INGEST_KAFKA_CONSUMER_PARTS_H

#include <pthread.h>
#include <stdatomic.h>

#include "ingest/formats/record.h"
#include "ingest/kafka/committer.h"
#include "ingest/kafka/compaction.h"
#include "ingest/kafka/consumer.h"
#include "ingest/kafka/dead_letters.h"
#include "ingest/kafka/divergence.h"
#include "ingest/kafka/low_watermark.h"

enum { NO_BROKER = -1, SPOT_CHECK_SECONDS = 2 };

struct feed_partition {
    struct partition_position position;
    int64_t goal;         /* the end when the consumer opened, or where a rebuild stops */
    int64_t owed_count;   /* in a rebuild, the `taken_count` of the first reading */
    int64_t timed_offset; /* of the record that gave `sent_time`, with the shift */

    /* From here to where it opened, the letter index has every record that was left out. */
    int64_t indexed_from;
    _Atomic int64_t first_failure; /* since it opened; or INT64_MAX */

    /* Since the last review. */
    int64_t fetched_from;
    int32_t broker; /* that has sent its messages */
    bool has_met_damage;
    int64_t stalled_at;   /* the offset from which nothing has come */
    double stalled_since; /* or 0 */

    struct partition_watch watch;
};

static inline struct feed_partition feed_partition_at(struct partition_position position)
{
    return (struct feed_partition){.position = position, .first_failure = INT64_MAX};
}

/* One table's topic. Several tables may read the same one. */
struct table_feed {
    const struct table_schema *table;
    size_t table_index;
    rd_kafka_topic_t *topic;
    const char *reader_name; /* what HEADER_ONLY_FOR calls it */
    bool reads_seals;
    struct low_watermark *low_watermark; /* NULL without `dedupe` */
    struct compaction_watch compaction;

    struct letter_index letters; /* as they stood when the consumer opened */
    int64_t saved_dead_letters;  /* how many its saved position counts */

    struct feed_partition *partitions;
    atomic_size_t partition_count; /* those that Kafka has */
    size_t position_count;         /* with those that it had once */
    size_t spot;                   /* the one that was last checked */
    bool is_new;                   /* it starts where the options say */
    bool has_gaps;

    _Atomic int64_t records, rows, dead_letters;
    int64_t judged_rows, judged_dead_letters; /* when its share of bad records was last judged */
    int64_t logged_dead_letters;
    double next_warning;
    struct error last_cause; /* readers write it under `letter_lock` */
};

struct consumer {
    const struct schema *schema;
    struct consumer_options options;
    bool is_rebuilding; /* stops at the goals, and sends no dead letters */
    bool is_open;       /* the first review has passed */
    const char *loss;   /* the first that it has gone on from, or NULL */
    struct arena arena;

    struct kafka_client *client;
    struct kafka_client *inspector; /* reads the anchors */
    rd_kafka_queue_t *queue;
    struct committer *committer; /* or NULL */
    struct letter_box *letter_box;
    struct table_feed *feeds;
    size_t feed_count;
    struct reader **readers;

    pthread_mutex_t lock;
    pthread_mutex_t letter_lock; /* for each `last_cause`, `first_failure` and `letter_count` */
    pthread_mutex_t time_lock;   /* for the positions' `event_time` and `sent_time` */
    atomic_size_t behind_count;  /* partitions that are short of their goals */

    atomic_bool needs_review; /* readers take nothing until there has been one */
    atomic_bool is_reachable;
    _Atomic int64_t reviewed_breaks; /* kafka_break_count() before the last review */
    double spot_check_due;
    atomic_bool has_backlog; /* a reader has left messages in the queue */
    struct watcher *watcher;
};

/* NULL if the consumer does not read the table. */
struct table_feed *consumer_feed(const struct consumer *consumer, size_t table);

/* Whether any reader has records pending. */
bool consumer_has_pending(const struct consumer *consumer);

/* Fails if nearly every record of a topic is bad. Its warnings are rare unless they are urgent. */
bool consumer_check_bad_records(struct consumer *consumer, bool is_urgent, struct error *error);

/* Whether it reads the partition, which in a cluster another instance may. */
bool consumer_owns(const struct consumer *consumer, const struct table_feed *feed, size_t number);

/* After the first review, so that it has the note of every copy before the goals. */
bool consumer_load_letter_index(struct consumer *consumer, struct error *error);

/* Of the whole message. */
struct letter_origin feed_origin_of(const struct table_feed *feed,
                                    const rd_kafka_message_t *message);

/* Whether to decode a record, or a row of one, that was once a dead letter. */
bool feed_takes_original(struct consumer *consumer, struct table_feed *feed,
                         struct letter_entry *entry);

/* Whether the table counts a message that has HEADER_ONLY_FOR. If so, makes the record what its
 * original was. */
bool feed_takes_copy(struct consumer *consumer, struct table_feed *feed,
                     const rd_kafka_message_t *copy, struct text only_for, struct record *record);

void feed_note_failure(struct consumer *consumer, struct table_feed *feed,
                       struct letter_origin origin, const char *cause);

/* Fails as record_decoder_create() does. */
struct reader *topic_reader_create(struct consumer *consumer, struct error *error);
void topic_reader_destroy(struct reader *base);

/* What Kafka says of one feed's topic. */
struct survey {
    struct topic_extent extent;
    int64_t *starts; /* where a partition that has no position begins */
    struct anchor_check *checks;
    struct topic_divergence divergence;
};

/* Checks every position against its topic, adds new partitions, and fetches from the positions.
 * Fails with ERROR_UNAVAILABLE if it is worth trying again. */
bool consumer_review(struct consumer *consumer, struct error *error);

/* Checks the anchors of one partition of each topic, and asks for a review if they disagree. */
void consumer_spot_check(struct consumer *consumer);

/* Whether a connection to a broker has broken since the last review. */
static inline bool consumer_was_interrupted(const struct consumer *consumer)
{
    return kafka_break_count(consumer->client) != consumer->reviewed_breaks;
}

/* The position as far as the log has ever been read, which in a rebuild is the goal. */
struct partition_position consumer_reach(const struct consumer *consumer,
                                         const struct feed_partition *partition);

/* The error holds what was lost. Returns whether to go on, and otherwise adds the ways out.
 * `way_on` ends "give --accept-data-loss to"; it is NULL if going on would count records twice. */
bool consumer_accept_loss(struct consumer *consumer, struct table_feed *feed, const char *way_on,
                          struct error *error);

/* Each of these moves the positions past a loss, or fails as consumer_accept_loss() does. */
bool consumer_settle_divergence(struct consumer *consumer, struct table_feed *feed,
                                const struct survey *survey, struct error *error);
bool consumer_settle_retention(struct consumer *consumer, struct table_feed *feed, size_t number,
                               int64_t low, struct error *error);
bool consumer_settle_damage(struct consumer *consumer, struct table_feed *feed, size_t number,
                            const struct damage *damage, struct error *error);

/* At the end of a rebuild, notes a loss if it has found fewer events than the first reading. */
void consumer_settle_counts(struct consumer *consumer);

struct watcher *watcher_start(struct consumer *consumer);

/* Accepts NULL. */
void watcher_stop(struct watcher *watcher);

#endif
