#include "ingest/kafka/compaction.h"

#include <stdlib.h>
#include <sys/param.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/memory.h"
#include "ingest/kafka/consumer_parts.h"
#include "ingest/kafka/topics.h"

enum { ASK_MILLIS_MIN = 1000, ASK_MILLIS_MAX = 60000, ASK_PATIENCE_SECONDS = 2 };

/* For a broker that will not tell. */
enum { ASSUMED_TOMBSTONE_MILLIS = 60000 };

/* The settings may have been other while tally was away. Up to this many offsets, reading a topic
 * again costs too little to take that chance. */
enum { SMALL_TOPIC_OFFSETS = 100000, LONG_AGO = 1 };

static int64_t now_millis(void)
{
    return clock_utc_micros() / 1000;
}

/* The first release went on from a recreated topic with no shift, and so with offsets below those
 * that the state still holds. */
void compaction_upgrade_position(struct partition_position *position, bool has_gaps)
{
    if (has_gaps && position->newest_time == NEWEST_TIME_UNKNOWN && position->shift == 0)
        position->shift = INT64_C(1) << 40;
}

static void insert_gap(struct partition_watch *watch, size_t index, struct offset_range gap)
{
    watch->gaps = memory_grow(watch->gaps, &watch->gap_capacity, watch->gap_count + 1, sizeof gap);
    memmove(&watch->gaps[index + 1], &watch->gaps[index], (watch->gap_count - index) * sizeof gap);
    watch->gaps[index] = gap;
    watch->gap_count++;
}

void compaction_note_gap(const struct consumer *consumer, struct feed_partition *partition,
                         int64_t end)
{
    struct partition_watch *watch = &partition->watch;
    watch->has_skipped |= end > watch->trusted_end;
    if (consumer->options.is_rereading)
        insert_gap(watch, watch->gap_count, (struct offset_range){partition->position.next, end});
}

static int compare_with_range(const void *offset, const void *item)
{
    const struct offset_range *range = item;
    return *(const int64_t *)offset < range->start ? -1 : *(const int64_t *)offset >= range->end;
}

struct offset_range *compaction_find_gap(const struct feed_partition *partition, int64_t offset)
{
    const struct partition_watch *watch = &partition->watch;
    if (watch->gap_count == 0)
        return NULL;
    return bsearch(&offset, watch->gaps, watch->gap_count, sizeof *watch->gaps, compare_with_range);
}

void compaction_note_copy(struct consumer *consumer, struct feed_partition *partition,
                          int64_t offset)
{
    if (!consumer->options.is_rereading)
        return;
    pthread_mutex_lock(&consumer->lock);
    struct offset_range *gap = compaction_find_gap(partition, offset);
    if (gap) {
        struct offset_range rest = {offset + 1, gap->end};
        gap->end = offset;
        insert_gap(&partition->watch, (size_t)(gap - partition->watch.gaps) + 1, rest);
    }
    pthread_mutex_unlock(&consumer->lock);
}

static void note_oldest(struct compaction_watch *watch, const int64_t *timestamps, size_t count)
{
    int64_t oldest = INT64_MAX;
    for (size_t row = 0; row < count; row++)
        oldest = MIN(oldest, timestamps[row]);
    int64_t known = watch->oldest_timestamp;
    while (oldest < known &&
           !atomic_compare_exchange_weak(&watch->oldest_timestamp, &known, oldest))
        continue;
}

void compaction_note_batch(const struct consumer *consumer, struct table_feed *feed,
                           struct batch *batch)
{
    struct vector *keyed = &batch->columns[feed->table->column_count];
    tombstone_store_add(feed->compaction.tombstones, batch, NULL);
    if (consumer->options.is_rereading)
        note_oldest(&feed->compaction, keyed[KEYED_TIMESTAMP].integers, batch->row_count);
    for (size_t row = 0; row < batch->row_count; row++)
        keyed[KEYED_OFFSET].integers[row] +=
            feed->partitions[keyed[KEYED_PARTITION].integers[row]].position.shift;
}

/* With no answer, the last one stands. */
static void ask_settings(struct consumer *consumer, struct table_feed *feed)
{
    struct compaction_watch *watch = &feed->compaction;
    struct topic_cleaning cleaning;
    struct error ignored;
    watch->asked_at = now_millis();
    if (!topic_find_cleaning(consumer->client, feed->table->topic, ASK_PATIENCE_SECONDS, &cleaning,
                             &ignored))
        return;
    watch->policy = cleaning.is_compacted ? POLICY_COMPACT : POLICY_DELETE;
    watch->tombstone_millis = cleaning.tombstone_millis;
}

static bool sample_ends(struct consumer *consumer, struct table_feed *feed, double patience,
                        struct error *error)
{
    int64_t asked_at = now_millis();
    int64_t *ends = memory_zeroed(feed->partition_count + 1, sizeof *ends);
    bool is_good = topic_find_offsets(consumer->client, feed->table->topic, RD_KAFKA_OFFSET_END,
                                      patience, ends, feed->partition_count, error);
    for (size_t i = 0; is_good && i < feed->partition_count; i++)
        feed->partitions[i].watch.sampled_end = ends[i];
    if (is_good)
        feed->compaction.sampled_at = asked_at;
    memory_free(ends);
    return is_good;
}

static void stamp_positions(struct table_feed *feed)
{
    struct compaction_watch *watch = &feed->compaction;
    for (size_t i = 0; i < feed->partition_count; i++)
        feed->partitions[i].position.synced_at = watch->is_in_doubt ? 0 : watch->synced_at;
    watch->stamped_records = feed->records;
}

static bool doubt_if_tombstones(struct consumer *consumer, struct table_feed *feed,
                                struct error *error)
{
    bool exists;
    if (!tombstone_store_exists(feed->compaction.tombstones, consumer->client, &exists, error))
        return false;
    feed->compaction.is_in_doubt |= exists && feed->partition_count > 0;
    return true;
}

bool compaction_start(struct consumer *consumer, struct table_feed *feed, struct error *error)
{
    struct compaction_watch *watch = &feed->compaction;
    if (feed->table->primary_key.count == 0)
        return true;
    watch->tombstones = tombstone_store_create(&consumer->options.kafka, feed->table);
    watch->tombstone_millis = ASSUMED_TOMBSTONE_MILLIS;
    watch->oldest_timestamp = INT64_MAX;
    if (consumer->is_rebuilding)
        return true;

    watch->synced_at = now_millis();
    bool is_fresh = false;
    for (size_t i = 0; i < feed->partition_count; i++) {
        const struct partition_position *position = &feed->partitions[i].position;
        if (!consumer_owns(consumer, feed, i))
            continue;
        if (position->synced_at != 0)
            watch->synced_at = MIN(watch->synced_at, position->synced_at);
        else if (position->next > position->first)
            watch->is_in_doubt = true;
        else
            is_fresh = true;
    }
    if ((is_fresh && !doubt_if_tombstones(consumer, feed, error)) ||
        !sample_ends(consumer, feed, KAFKA_PATIENCE_SECONDS, error))
        return false;
    if (is_fresh || watch->is_in_doubt)
        stamp_positions(feed);
    watch->stamped_records = feed->records;

    int64_t offsets = 0;
    bool has_read = false;
    for (size_t i = 0; i < feed->partition_count; i++) {
        const struct feed_partition *partition = &feed->partitions[i];
        offsets += partition->watch.sampled_end - partition->position.first;
        has_read |= partition->position.next > partition->position.first;
    }
    if (has_read && offsets <= SMALL_TOPIC_OFFSETS)
        watch->synced_at = LONG_AGO;
    return true;
}

void compaction_free(struct table_feed *feed)
{
    tombstone_store_destroy(feed->compaction.tombstones);
    for (size_t i = 0; i < feed->position_count; i++)
        memory_free(feed->partitions[i].watch.gaps);
}

/* Whether any offset was skipped since the last call. */
static bool take_skips(struct table_feed *feed)
{
    bool has_skipped = false;
    for (size_t i = 0; i < feed->partition_count; i++) {
        has_skipped |= feed->partitions[i].watch.has_skipped;
        feed->partitions[i].watch.has_skipped = false;
    }
    return has_skipped;
}

/* The offsets may as well have been transactions' markers, so this cannot be an error. */
static void warn_of_compacted_events(struct consumer *consumer, struct table_feed *feed)
{
    if (feed->compaction.asked_at != 0 || !take_skips(feed))
        return;
    ask_settings(consumer, feed);
    if (feed->compaction.policy == POLICY_COMPACT)
        log_warning(
            "topic %s is compacted and lacks some offsets, so Kafka may have dropped events "
            "before table %s read them. Set cleanup.policy to delete, or give the table a "
            "primary key",
            feed->table->topic, feed->table->name);
}

/* Half the time is left for the difference between clocks. */
static bool may_have_missed_tombstones(struct consumer *consumer, struct table_feed *feed)
{
    struct compaction_watch *watch = &feed->compaction;
    if (!take_skips(feed))
        return false;
    if (now_millis() - watch->asked_at >= ASK_MILLIS_MIN)
        ask_settings(consumer, feed);
    return watch->policy != POLICY_DELETE &&
           now_millis() - watch->synced_at >= watch->tombstone_millis / 2;
}

static bool has_reached_sample(const struct consumer *consumer, const struct table_feed *feed)
{
    for (size_t i = 0; i < feed->partition_count; i++) {
        const struct feed_partition *partition = &feed->partitions[i];
        if (partition->position.next < partition->watch.sampled_end &&
            consumer_owns(consumer, feed, i))
            return false;
    }
    return true;
}

static void keep_time(struct consumer *consumer, struct table_feed *feed)
{
    struct compaction_watch *watch = &feed->compaction;
    if (!has_reached_sample(consumer, feed))
        return;
    watch->synced_at = watch->sampled_at;
    int64_t period = MAX(ASK_MILLIS_MIN, MIN(watch->tombstone_millis / 8, ASK_MILLIS_MAX));
    struct error ignored;
    if (now_millis() - MAX(watch->sampled_at, watch->failed_at) >= period &&
        consumer->is_reachable && !sample_ends(consumer, feed, ASK_PATIENCE_SECONDS, &ignored))
        watch->failed_at = now_millis();
}

static void keep_watch(struct consumer *consumer, struct table_feed *feed)
{
    struct compaction_watch *watch = &feed->compaction;
    watch->is_in_doubt |= may_have_missed_tombstones(consumer, feed);
    keep_time(consumer, feed);

    /* Time alone must not change the positions, or an idle pipeline would save them. */
    if (watch->is_in_doubt || feed->records != watch->stamped_records)
        stamp_positions(feed);
}

bool compaction_maintain(struct consumer *consumer, struct error *error)
{
    for (size_t i = 0; i < consumer->feed_count; i++) {
        struct table_feed *feed = &consumer->feeds[i];
        struct tombstone_store *store = feed->compaction.tombstones;
        if (!consumer->is_rebuilding)
            (store ? keep_watch : warn_of_compacted_events)(consumer, feed);
        if (store && !tombstone_store_send(store, error))
            return false;
    }
    return true;
}

bool compaction_flush(struct consumer *consumer, struct error *error)
{
    for (size_t i = 0; i < consumer->feed_count; i++) {
        struct tombstone_store *store = consumer->feeds[i].compaction.tombstones;
        if (store && !tombstone_store_flush(store, error))
            return false;
    }
    return true;
}

bool consumer_is_in_doubt(const struct consumer *consumer, size_t table)
{
    return consumer_feed(consumer, table)->compaction.is_in_doubt;
}

void consumer_doubt(struct consumer *consumer, size_t table)
{
    struct table_feed *feed = consumer_feed(consumer, table);
    feed->compaction.is_in_doubt = true;
    stamp_positions(feed);
}

bool consumer_note_rebuilt(struct consumer *consumer, size_t table, struct error *error)
{
    struct table_feed *feed = consumer_feed(consumer, table);
    if (!feed->compaction.tombstones)
        return true;
    if (!doubt_if_tombstones(consumer, feed, error))
        return false;

    /* Compaction may have dropped a row, which the other views still have, for a bad record. */
    feed->compaction.is_in_doubt |=
        feed->dead_letters > 0 && consumer_is_compacted(consumer, table);
    stamp_positions(feed);
    return true;
}

bool consumer_hand_over_doubt(struct consumer *consumer, size_t table, struct error *error)
{
    struct table_feed *feed = consumer_feed(consumer, table);
    if (!sample_ends(consumer, feed, KAFKA_PATIENCE_SECONDS, error))
        return false;
    for (size_t i = 0; i < feed->partition_count; i++)
        feed->partitions[i].watch.trusted_end = feed->partitions[i].watch.sampled_end;
    feed->compaction.is_in_doubt = false;
    feed->compaction.synced_at = feed->compaction.sampled_at;
    stamp_positions(feed);

    /* What it has fetched ahead may hold rows that have vanished since. */
    consumer->needs_review = true;
    return true;
}

bool consumer_is_compacted(struct consumer *consumer, size_t table)
{
    struct table_feed *feed = consumer_feed(consumer, table);
    if (now_millis() - feed->compaction.asked_at >= ASK_MILLIS_MAX && consumer->is_reachable)
        ask_settings(consumer, feed);
    return feed->compaction.policy == POLICY_COMPACT;
}
