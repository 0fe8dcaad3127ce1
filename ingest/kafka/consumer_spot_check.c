/* Looks now and then for trouble of which librdkafka gives no sign. */
#include <inttypes.h>
#include <math.h>

#include "core/clock.h"
#include "core/log.h"
#include "ingest/kafka/consumer_parts.h"

/* Checks hold up the readers, so after a slow one there is a longer rest. */
static const double REST_FACTOR = 100, REST_SECONDS_MAX = 10;
static const double PATIENCE_SECONDS = 2, STALL_SECONDS = 10;

/* A batch with a damaged length or format looks like one that has yet to arrive in full, and is
 * fetched again for ever. So does a slow broker, which is why this is only a warning. */
static void warn_of_stalls(const struct consumer *consumer, struct table_feed *feed,
                           const struct topic_extent *extent)
{
    bool is_idle = rd_kafka_queue_length(consumer->queue) == 0;
    double now = clock_seconds();
    for (size_t i = 0; i < feed->partition_count && i < extent->partition_count; i++) {
        struct feed_partition *partition = &feed->partitions[i];
        int64_t next = partition->position.next;
        int64_t end = consumer->is_rebuilding ? partition->goal : extent->ends[i];
        if (!is_idle || next >= end || !consumer_owns(consumer, feed, i)) {
            partition->stalled_since = 0;
        } else if (partition->stalled_since == 0 || partition->stalled_at != next) {
            partition->stalled_since = now;
            partition->stalled_at = next;
        } else if (now - partition->stalled_since >= STALL_SECONDS) {
            log_warning("topic %s, partition %zu: no record comes from offset %" PRId64
                        ", although the log goes on to %" PRId64
                        ". If that lasts, the broker's log is damaged there: make a sound replica "
                        "the leader, or restore the segment",
                        extent->topic, i, next, end);
            partition->stalled_since = now;
        }
    }
}

/* The partitions that have been read take turns. */
static void choose_spot(struct table_feed *feed)
{
    for (size_t i = 0; i < feed->partition_count; i++) {
        feed->spot = (feed->spot + 1) % feed->partition_count;
        if (feed->partitions[feed->spot].position.next > 0)
            return;
    }
}

/* A topic is recreated as a whole, so one partition speaks for all. */
static bool check_spot(struct consumer *consumer, struct table_feed *feed, struct arena *arena,
                       struct error *error)
{
    choose_spot(feed);
    struct feed_partition *partition = &feed->partitions[feed->spot];
    struct topic_extent extent;
    if (!topic_measure(consumer->inspector, feed->table->topic, PATIENCE_SECONDS, arena, &extent,
                       error))
        return false;
    if (feed->spot >= extent.partition_count) {
        consumer->needs_review = true;
        return true;
    }
    warn_of_stalls(consumer, feed, &extent);
    struct partition_position *positions = positions_at_zero(extent.partition_count, arena);
    struct anchor_check *checks = arena_array(arena, extent.partition_count, sizeof *checks);
    positions[feed->spot] = consumer_reach(consumer, partition);
    if (!anchors_check(consumer->inspector, &extent, positions, PATIENCE_SECONDS, checks, error))
        return false;
    if (anchor_check_passes(&checks[feed->spot], extent.ends[feed->spot]))
        anchor_check_renew(&checks[feed->spot], &partition->position);
    else
        consumer->needs_review = true;
    return true;
}

void consumer_spot_check(struct consumer *consumer)
{
    double started = clock_seconds();
    struct arena arena = {0};
    for (size_t i = 0; i < consumer->feed_count && !consumer->needs_review; i++) {
        struct error ignored; /* the review will meet it too, unless it has passed */
        struct table_feed *feed = &consumer->feeds[i];
        if (feed->partition_count > 0 && !check_spot(consumer, feed, &arena, &ignored)) {
            consumer->is_reachable = false;
            consumer->needs_review = true;
        }
    }
    arena_free(&arena);
    double rest = REST_FACTOR * (clock_seconds() - started);
    consumer->spot_check_due =
        clock_seconds() + fmin(fmax(rest, SPOT_CHECK_SECONDS), REST_SECONDS_MAX);
}
