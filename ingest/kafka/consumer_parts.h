/* The inside of a consumer, shared by its parts:
 *
 *     consumer.c         opening, saving and status
 *     consumer_letters.c what it knows of dead letters and their copies
 *     consumer_reader.c  from Kafka's messages to batches
 *     consumer_review.c  positions against what the topics hold
 *     consumer_watch.c   a thread that notices when topics change
 *
 * Every reader takes messages from one queue, so all workers help however a topic is partitioned.
 * Positions advance as messages are taken, under the lock. */
#ifndef INGEST_KAFKA_CONSUMER_PARTS_H
#define INGEST_KAFKA_CONSUMER_PARTS_H

#include <pthread.h>
#include <stdatomic.h>

#include "ingest/kafka/consumer.h"
#include "ingest/kafka/dead_letters.h"
#include "ingest/kafka/low_watermark.h"
#include "ingest/kafka/positions.h"
#include "ingest/records/record.h"

struct feed_partition {
    struct partition_position position;
    int64_t opened_at; /* the next offset when the consumer opened */
    int64_t goal;      /* the end when the consumer opened, or where a rebuild stops */
};

/* One table's topic. Several tables may read the same one. */
struct table_feed {
    const struct table_schema *table;
    size_t table_index;
    rd_kafka_topic_t *topic;
    const char *reader_name; /* what HEADER_ONLY_FOR calls it */
    bool reads_seals;
    struct low_watermark *low_watermark; /* NULL without `dedupe` */

    struct ledger letters;      /* as they stood when the consumer opened */
    int64_t saved_dead_letters; /* how many its saved position counts */
    bool may_lack_letters;

    struct feed_partition *partitions;
    atomic_size_t partition_count;
    bool is_new; /* it starts where the options say */
    bool has_gaps;

    _Atomic int64_t records, rows, dead_letters;
    int64_t judged_rows, judged_dead_letters; /* when its share of bad records was last judged */
    int64_t logged_dead_letters;
    double next_warning;
    struct error last_cause; /* readers write it under `cause_lock` */
};

struct consumer {
    const struct schema *schema;
    struct consumer_options options;
    bool is_rebuilding; /* stops at the goals, and sends no dead letters */
    bool is_open;       /* the first review has passed */
    bool has_lost_data;
    struct arena arena;

    struct kafka_client *client;
    rd_kafka_queue_t *queue;
    rd_kafka_queue_t *commit_results;
    rd_kafka_topic_partition_list_t *unsent_commit; /* waits for the one in flight; or NULL */
    bool is_committing, has_warned_of_commit;
    struct letter_box *letter_box;
    struct table_feed *feeds;
    size_t feed_count;
    struct reader **readers;

    pthread_mutex_t lock, cause_lock;
    pthread_mutex_t time_lock;  /* for the positions' `event_time` and `sent_time` */
    atomic_size_t behind_count; /* partitions that are short of their goals */

    atomic_bool needs_review; /* readers take nothing until there has been one */
    atomic_bool is_reachable;
    atomic_bool has_backlog; /* a reader has left messages in the queue */
    struct watcher *watcher;
};

/* The first comes before the first review, and the second after it. */
bool consumer_read_ledger(struct consumer *consumer, struct error *error);
bool consumer_recover_ledger(struct consumer *consumer, struct error *error);

/* Whether the table counts a message that has HEADER_ONLY_FOR. If so, makes the record what its
 * original was. */
bool feed_takes_copy(const struct table_feed *feed, const rd_kafka_message_t *copy,
                     struct text only_for, struct record *record);

/* Fails as record_decoder_create() does. */
struct reader *topic_reader_create(struct consumer *consumer, struct error *error);
void topic_reader_destroy(struct reader *base);

int64_t anchor_mark_of(const rd_kafka_message_t *message);

enum review_result { REVIEW_DONE, REVIEW_UNANSWERED, REVIEW_FAILED };

/* Checks every position against its topic, adds new partitions, and fetches from the positions. */
enum review_result consumer_review(struct consumer *consumer, struct error *error);

struct watcher *watcher_start(struct consumer *consumer);

/* Accepts NULL. */
void watcher_stop(struct watcher *watcher);

#endif
