/* Compares a consumer's positions with what its topics hold now. */
#include <sys/param.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/memory.h"
#include "ingest/kafka/consumer_parts.h"
#include "ingest/kafka/shards.h"

bool consumer_owns(const struct consumer *consumer, const struct table_feed *feed, size_t number)
{
    uint64_t shards = consumer->options.shards;
    return !shards || shards_have(shards, shard_of_partition(text_of(feed->table->topic), number));
}

static bool check_identity(struct consumer *consumer, const struct table_feed *feed,
                           struct survey *survey, struct arena *arena, struct error *error)
{
    const struct topic_extent *extent = &survey->extent;
    size_t count = MAX(feed->position_count, extent->partition_count);
    struct partition_position *positions = positions_at_zero(count, arena);
    for (size_t i = 0; i < feed->position_count; i++)
        positions[i] = consumer_reach(consumer, &feed->partitions[i]);
    survey->checks = arena_array(arena, count, sizeof *survey->checks);
    survey->divergence.logs = arena_array(arena, count, sizeof *survey->divergence.logs);
    if (!anchors_check(consumer->inspector, extent, positions, KAFKA_PATIENCE_SECONDS,
                       survey->checks, error))
        return false;

    bool is_clear = count == extent->partition_count;
    for (size_t i = 0; i < extent->partition_count; i++)
        is_clear &= anchor_check_passes(&survey->checks[i], extent->ends[i]);
    return is_clear || extent->partition_count == 0 ||
           divergence_find(&consumer->options.kafka, consumer->inspector, extent, positions, count,
                           survey->checks, arena, &survey->divergence, error);
}

static bool find_offsets(struct consumer *consumer, const struct topic_extent *extent, int64_t when,
                         struct arena *arena, int64_t **out, struct error *error)
{
    *out = arena_array(arena, extent->partition_count, sizeof **out);
    return topic_find_offsets(consumer->client, extent->topic, when, KAFKA_PATIENCE_SECONDS, *out,
                              extent->partition_count, error);
}

static bool find_starts(struct consumer *consumer, const struct table_feed *feed,
                        struct survey *survey, struct arena *arena, struct error *error)
{
    const struct consumer_options *options = &consumer->options;
    const struct topic_extent *extent = &survey->extent;
    if (!feed->is_new) {
        survey->starts = arena_array(arena, extent->partition_count, sizeof *survey->starts);
    } else if (options->start == START_EARLIEST || feed->table->primary_key.count > 0) {
        survey->starts = extent->lows;
    } else if (options->start == START_LATEST) {
        survey->starts = extent->ends;
    } else {
        int64_t millis = options->start_utc_micros / 1000;
        if (!find_offsets(consumer, extent, millis > 0 ? millis : RD_KAFKA_OFFSET_BEGINNING, arena,
                          &survey->starts, error))
            return false;
        for (size_t i = 0; i < extent->partition_count; i++)
            survey->starts[i] = survey->starts[i] < 0 ? extent->ends[i] : survey->starts[i];
    }
    return true;
}

/* Partitions that were never read have no past to compare, so they may be added before the rest is
 * known. Their anchors are then found among the records before their start. */
static void add_partitions(struct consumer *consumer, struct table_feed *feed,
                           const struct survey *survey)
{
    size_t count = survey->extent.partition_count;
    feed->is_new = false;
    if (consumer->is_rebuilding || count <= feed->position_count)
        return;
    feed->partitions = memory_resize(feed->partitions, count * sizeof *feed->partitions);
    for (size_t i = feed->position_count; i < count; i++)
        feed->partitions[i] = feed_partition_at(position_at(survey->starts[i]));
    feed->position_count = count;
}

/* The first release did not keep `newest_time`. The present will do, unless a record that was taken
 * is dated later. */
static bool learn_newest_times(struct consumer *consumer, struct table_feed *feed,
                               const struct topic_extent *extent, struct arena *arena,
                               struct error *error)
{
    int64_t now = clock_utc_micros() / 1000;
    int64_t *later = NULL;
    for (size_t i = 0; i < feed->partition_count && !consumer->is_rebuilding; i++) {
        struct partition_position *position = &feed->partitions[i].position;
        if (position->newest_time != NEWEST_TIME_UNKNOWN)
            continue;
        if (!later && !find_offsets(consumer, extent, now + 1, arena, &later, error))
            return false;
        if (later[i] < 0 || later[i] >= position->next)
            position->newest_time = now;
    }
    return true;
}

static bool take_survey(struct consumer *consumer, struct table_feed *feed, struct survey *survey,
                        struct arena *arena, struct error *error)
{
    if (!topic_measure(consumer->client, feed->table->topic, KAFKA_PATIENCE_SECONDS, arena,
                       &survey->extent, error) ||
        !find_starts(consumer, feed, survey, arena, error))
        return false;
    add_partitions(consumer, feed, survey);
    return check_identity(consumer, feed, survey, arena, error);
}

static bool apply_survey(struct consumer *consumer, struct table_feed *feed,
                         const struct survey *survey, struct error *error)
{
    const struct topic_extent *extent = &survey->extent;
    if (consumer->is_rebuilding && feed->has_gaps && !consumer->is_open) {
        error_set(error, "topic %s no longer holds all that table %s has read", extent->topic,
                  feed->table->name);
        consumer_accept_loss(consumer, feed, NULL, error);
    }
    size_t count = MIN(feed->position_count, extent->partition_count);
    for (size_t i = 0; i < count; i++) {
        if (survey->divergence.logs[i].fate == LOG_KEPT)
            anchor_check_renew(&survey->checks[i], &feed->partitions[i].position);
    }
    if (!consumer_settle_divergence(consumer, feed, survey, error))
        return false;
    if (consumer->is_open && count > feed->partition_count)
        log_info("topic %s now has %zu partition%s", extent->topic, count, plural(count));
    feed->partition_count = count;

    if (!consumer->is_open && !consumer->is_rebuilding) {
        if (count == 0)
            log_warning("topic %s does not exist yet, so table %s is empty until it does",
                        extent->topic, feed->table->name);
        for (size_t i = 0; i < count; i++)
            feed->partitions[i].goal = consumer_owns(consumer, feed, i) ? extent->ends[i] : 0;
    }
    for (size_t i = 0; i < count; i++) {
        if (consumer_owns(consumer, feed, i) &&
            !consumer_settle_retention(consumer, feed, i, extent->lows[i], error))
            return false;
    }
    return true;
}

static bool review_damage(struct consumer *consumer, struct table_feed *feed,
                          const struct topic_extent *extent, struct error *error)
{
    for (size_t i = 0; i < feed->partition_count; i++) {
        struct feed_partition *partition = &feed->partitions[i];
        if (!partition->has_met_damage)
            continue;
        struct damage damage;
        if (!divergence_measure_damage(consumer->inspector, extent, i, partition->position.next,
                                       &damage, error))
            return false;
        if (!consumer_settle_damage(consumer, feed, i, &damage, error))
            return false;
        partition->has_met_damage = false;
    }
    return true;
}

static bool review_feed(struct consumer *consumer, struct table_feed *feed, struct arena *arena,
                        struct error *error)
{
    struct survey survey = {0};
    if (!take_survey(consumer, feed, &survey, arena, error))
        return false;
    if (!apply_survey(consumer, feed, &survey, error))
        return false;
    if (!learn_newest_times(consumer, feed, &survey.extent, arena, error))
        return false;
    return review_damage(consumer, feed, &survey.extent, error);
}

static bool fetch_from_positions(struct consumer *consumer, struct error *error)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);
    size_t behind_count = 0;
    for (size_t i = 0; i < consumer->feed_count; i++) {
        const struct table_feed *feed = &consumer->feeds[i];
        for (int32_t number = 0; (size_t)number < feed->partition_count; number++) {
            struct feed_partition *partition = &feed->partitions[number];
            int64_t next = partition->fetched_from = partition->position.next;
            partition->broker = NO_BROKER;
            partition->stalled_since = 0;
            bool is_behind = next < partition->goal;
            behind_count += is_behind;
            if ((consumer->is_rebuilding && !is_behind) ||
                !consumer_owns(consumer, feed, (size_t)number))
                continue;
            rd_kafka_topic_partition_t *shared =
                rd_kafka_topic_partition_list_find(list, feed->table->topic, number);
            if (!shared)
                rd_kafka_topic_partition_list_add(list, feed->table->topic, number)->offset = next;
            else if (next < shared->offset)
                shared->offset = next;
        }
    }
    consumer->behind_count = behind_count;
    rd_kafka_resp_err_t code = rd_kafka_assign(kafka_handle(consumer->client), list);
    rd_kafka_topic_partition_list_destroy(list);
    return !code || kafka_fail(consumer->client, code, error, "start reading");
}

/* A client that has seen a topic deleted is slow to believe in its successor. */
static bool renew_inspector(struct consumer *consumer, struct error *error)
{
    kafka_disconnect(consumer->inspector);
    consumer->inspector = anchor_connect(&consumer->options.kafka, error);
    return consumer->inspector;
}

bool consumer_review(struct consumer *consumer, struct error *error)
{
    consumer->reviewed_breaks = kafka_break_count(consumer->client);
    struct arena arena = {0};
    bool ok = renew_inspector(consumer, error);
    for (size_t i = 0; ok && i < consumer->feed_count; i++)
        ok = review_feed(consumer, &consumer->feeds[i], &arena, error);
    arena_free(&arena);

    /* However Kafka failed to answer, it may yet: a topic may be half deleted, or half made. */
    if (!ok && error->kind != ERROR_DATA_LOST)
        error_mark(error, ERROR_UNAVAILABLE);
    ok = ok && fetch_from_positions(consumer, error);
    consumer->needs_review = !ok;
    consumer->spot_check_due = clock_seconds() + SPOT_CHECK_SECONDS;
    return ok;
}
