/* What a consumer says and does when Kafka no longer holds what it has read, or needs to read. */
#include <inttypes.h>
#include <sys/param.h>

#include "core/clock.h"
#include "core/log.h"
#include "ingest/kafka/consumer_parts.h"

/* An empty state directory would not do: it would forget who was erased. */
static const char *how_to_start_afresh(struct consumer *consumer)
{
    const char *name = consumer->schema->name;
    if (!consumer->options.shards)
        return "delete the checkpoints in the state directory";
    return arena_printf(&consumer->arena,
                        "stop every instance and delete the topics tally-%s-cluster, "
                        "tally-%s-state and tally-%s-exchange",
                        name, name, name);
}

bool consumer_accept_loss(struct consumer *consumer, struct table_feed *feed, const char *way_on,
                          struct error *error)
{
    error_mark(error, ERROR_DATA_LOST);
    if (!consumer->is_rebuilding && !(way_on && consumer->options.accept_data_loss)) {
        error_append(error, ". To count exactly what Kafka holds, %s",
                     how_to_start_afresh(consumer));
        return way_on && error_append(error, ". Or give --accept-data-loss to %s", way_on);
    }
    if (consumer->options.accept_data_loss)
        log_warning("%s; going on with what Kafka holds", error->message);
    if (!consumer->loss)
        consumer->loss = arena_string(&consumer->arena, text_of(error->message));
    feed->has_gaps = true;
    return true;
}

/* A record that is passed over must not be mistaken later for the first of a refilled log. */
static void allow_for_skipped_records(struct partition_position *position)
{
    position->last = NO_ANCHOR;
    position->newest_time = MAX(position->newest_time, clock_utc_micros() / 1000);
}

struct partition_position consumer_reach(const struct consumer *consumer,
                                         const struct feed_partition *partition)
{
    struct partition_position reach = partition->position;
    if (consumer->is_rebuilding)
        reach.next = partition->goal;
    return reach;
}

static void follow_divergence(const struct consumer *consumer, struct feed_partition *partition,
                              struct log_divergence log)
{
    struct partition_position reach = consumer_reach(consumer, partition);
    divergence_apply(log, &reach);
    allow_for_skipped_records(&reach);
    partition->goal = MIN(partition->goal, reach.next);
    reach.next = consumer->is_rebuilding ? MIN(partition->position.next, reach.next) : reach.next;
    partition->position = reach;
}

static bool accept_deletion(struct consumer *consumer, struct table_feed *feed, struct error *error)
{
    error_set(error, "topic %s was deleted since table %s read it", feed->table->topic,
              feed->table->name);
    return consumer_accept_loss(consumer, feed, "keep what was counted, and wait for a new topic",
                                error);
}

/* A keyed table takes the same rows again with no harm. */
static bool refuse_repeats(struct consumer *consumer, struct table_feed *feed,
                           const struct topic_divergence *divergence, struct error *error)
{
    if (!divergence->repeats_records || feed->table->primary_key.count > 0)
        return true;
    error_set(error,
              "topic %s was recreated since table %s read it, and filled again with records that "
              "were already counted",
              feed->table->topic, feed->table->name);
    return consumer_accept_loss(consumer, feed, NULL, error);
}

static bool accept_recreation(struct consumer *consumer, struct table_feed *feed,
                              struct error *error)
{
    error_set(error, "topic %s was recreated, or emptied, since table %s read it",
              feed->table->topic, feed->table->name);
    return consumer_accept_loss(
        consumer, feed, "keep what was counted and add the new topic, if its records are all new",
        error);
}

static bool accept_cut(struct consumer *consumer, struct table_feed *feed, size_t number,
                       int64_t resume, struct error *error)
{
    int64_t next = consumer_reach(consumer, &feed->partitions[number]).next;
    struct arena *arena = &consumer->arena;
    const char *place = resume < next ? arena_printf(arena, "at offset %" PRId64, resume)
                                      : "and refilled, at an offset that cannot be told";
    error_set(error,
              "topic %s, partition %zu: the log was cut %s, after table %s had read up to offset "
              "%" PRId64 ". A broker has lost records, as in a crash or an unclean leader election",
              feed->table->topic, number, place, feed->table->name, next - 1);
    return consumer_accept_loss(
        consumer, feed,
        arena_printf(arena, "leave the lost records counted, and go on from offset %" PRId64,
                     resume),
        error);
}

static bool accept_crossing(struct consumer *consumer, struct table_feed *feed, size_t number,
                            int64_t resume, struct error *error)
{
    error_set(error,
              "topic %s was recreated while table %s read it, and some of the new records before "
              "offset %" PRId64 " of partition %zu were passed over",
              feed->table->topic, feed->table->name, resume, number);
    return consumer_accept_loss(consumer, feed, "keep what was counted, and go on", error);
}

/* Whether the topic as a whole has given way to another, and that is not yet accepted. */
static bool is_topic_lost(const struct consumer *consumer, const struct table_feed *feed,
                          const struct survey *survey)
{
    for (size_t i = 0; !survey->divergence.has_survivor && i < feed->position_count; i++) {
        struct partition_position reach = consumer_reach(consumer, &feed->partitions[i]);
        bool is_gone =
            i >= survey->extent.partition_count || survey->divergence.logs[i].fate == LOG_REPLACED;
        if (is_gone && reach.next > 0 && !reach.is_deleted)
            return true;
    }
    return false;
}

static bool accept_divergence(struct consumer *consumer, struct table_feed *feed, size_t number,
                              const struct survey *survey, struct error *error)
{
    struct log_divergence log = survey->divergence.logs[number];
    if (log.fate == LOG_REPLACED && log.resume > survey->extent.lows[number])
        return accept_crossing(consumer, feed, number, log.resume, error);
    bool goes_with_topic = log.fate == LOG_REPLACED && !survey->divergence.has_survivor;
    return goes_with_topic || accept_cut(consumer, feed, number, log.resume, error);
}

/* The positions of a deleted topic are kept. Should it turn out to be there after all, as when
 * tally was pointed at other brokers, reading goes on from them. */
bool consumer_settle_divergence(struct consumer *consumer, struct table_feed *feed,
                                const struct survey *survey, struct error *error)
{
    size_t count = survey->extent.partition_count;
    if (!refuse_repeats(consumer, feed, &survey->divergence, error))
        return false;
    if (is_topic_lost(consumer, feed, survey) &&
        !(count == 0 ? accept_deletion : accept_recreation)(consumer, feed, error))
        return false;
    for (size_t i = 0; i < feed->position_count; i++) {
        struct feed_partition *partition = &feed->partitions[i];
        partition->position.is_deleted = i >= count;
        if (i >= count || survey->divergence.logs[i].fate == LOG_KEPT)
            continue;
        if (!accept_divergence(consumer, feed, i, survey, error))
            return false;
        follow_divergence(consumer, partition, survey->divergence.logs[i]);
    }
    return true;
}

static bool skip_to(struct consumer *consumer, struct table_feed *feed, size_t number, int64_t next,
                    struct error *error)
{
    const char *way_on =
        arena_printf(&consumer->arena, "go on without them, from offset %" PRId64, next);
    if (!consumer_accept_loss(consumer, feed, way_on, error))
        return false;
    feed->partitions[number].position.next = next;
    return true;
}

bool consumer_settle_retention(struct consumer *consumer, struct table_feed *feed, size_t number,
                               int64_t low, struct error *error)
{
    const struct feed_partition *partition = &feed->partitions[number];
    int64_t next = partition->position.next;
    if (next >= low || (consumer->is_rebuilding && next >= partition->goal))
        return true;
    error_set(error,
              "topic %s, partition %zu: table %s needs offsets %" PRId64 " to %" PRId64
              ", which Kafka has deleted",
              feed->table->topic, number, feed->table->name, next, low - 1);
    return skip_to(consumer, feed, number, low, error);
}

bool consumer_settle_damage(struct consumer *consumer, struct table_feed *feed, size_t number,
                            const struct damage *damage, struct error *error)
{
    struct feed_partition *partition = &feed->partitions[number];
    if (damage->first == damage->end) {
        log_warning("topic %s, partition %zu: records arrived damaged, and are read again",
                    feed->table->topic, number);
        return true;
    }
    if (consumer->is_rebuilding && damage->first >= partition->goal) {
        partition->position.next = MAX(partition->position.next, partition->goal);
        return true;
    }
    error_set_as(error, ERROR_DATA_LOST,
                 "topic %s, partition %zu: offsets %" PRId64 " to %" PRId64
                 " are damaged in the broker's log: %s",
                 feed->table->topic, number, damage->first, damage->end - 1, damage->cause.message);
    if (!consumer->is_rebuilding && !consumer->options.accept_data_loss)
        return error_append(
            error, ". Make a sound replica the leader, or restore the segment, and nothing "
                   "is lost. Or give --accept-data-loss to go on without them");
    allow_for_skipped_records(&partition->position);
    return skip_to(consumer, feed, number, damage->end, error);
}

/* Compaction leaves no other trace. It takes nothing from the meaning of a keyed table. */
void consumer_settle_counts(struct consumer *consumer)
{
    for (size_t i = 0; i < consumer->feed_count; i++) {
        struct table_feed *feed = &consumer->feeds[i];
        for (size_t number = 0; number < feed->partition_count; number++) {
            const struct feed_partition *partition = &feed->partitions[number];
            int64_t missing = partition->owed_count - partition->position.taken_count;
            if (missing <= 0 || feed->has_gaps || feed->table->primary_key.count > 0)
                continue;
            struct error loss;
            error_set(&loss,
                      "topic %s, partition %zu no longer holds %" PRId64
                      " of the records that table %s has read, as happens when it is compacted",
                      feed->table->topic, number, missing, feed->table->name);
            consumer_accept_loss(consumer, feed, NULL, &loss);
        }
    }
}
