/* Compares a consumer's positions with what its topics hold now. */
#include <inttypes.h>
#include <sys/param.h>

#include "core/hash.h"
#include "core/log.h"
#include "core/memory.h"
#include "ingest/cluster/shards.h"
#include "ingest/kafka/consumer_parts.h"
#include "ingest/kafka/topics.h"

enum { MARKED_BYTES = 256 };

/* What Kafka says of one feed's topic. */
struct survey {
    const struct table_feed *feed;
    size_t partition_count;
    int64_t *lows, *ends;
    int64_t *starts; /* where a partition that has no position begins */
    bool is_another_topic;
};

int64_t anchor_mark_of(const rd_kafka_message_t *message)
{
    struct text head = kafka_value(message);
    head.length = MIN(head.length, MARKED_BYTES);
    uint64_t timestamp = (uint64_t)rd_kafka_message_timestamp(message, NULL);
    return (int64_t)hash_text(head, hash_combine(timestamp, message->len));
}

static bool is_ours(const struct consumer *consumer, const struct table_feed *feed, size_t number)
{
    uint64_t shards = consumer->options.shards;
    return !shards || shards_have(shards, shard_of_partition(text_of(feed->table->topic), number));
}

/* A later offset proves nothing: compaction may have removed the anchor. */
static bool compare_anchor(void *context, const rd_kafka_message_t *message)
{
    struct survey *survey = context;
    const struct partition_position *position =
        &survey->feed->partitions[message->partition].position;
    if (message->offset == position->last)
        survey->is_another_topic |= anchor_mark_of(message) != position->last_mark;
    return false;
}

static bool check_identity(struct consumer *consumer, struct survey *survey, struct arena *arena,
                           struct error *error)
{
    const struct table_feed *feed = survey->feed;
    int64_t *anchors = arena_array(arena, feed->partition_count, sizeof *anchors);
    bool has_anchors = false;
    for (size_t i = 0; i < feed->partition_count; i++) {
        const struct feed_partition *partition = &feed->partitions[i];
        int64_t reached = consumer->is_rebuilding ? partition->goal : partition->position.next;
        if (i >= survey->partition_count || reached > survey->ends[i]) {
            survey->is_another_topic |= reached > 0;
            anchors[i] = RD_KAFKA_OFFSET_INVALID;
        } else if (partition->position.last < survey->lows[i]) {
            anchors[i] = RD_KAFKA_OFFSET_INVALID;
        } else {
            anchors[i] = partition->position.last;
            has_anchors = true;
        }
    }
    struct topic_scan scan = {
        .topic = feed->table->topic,
        .starts = anchors,
        .partition_count = feed->partition_count,
        .visit = compare_anchor,
        .context = survey,
    };
    return survey->is_another_topic || !has_anchors ||
           topic_scan(&consumer->options.kafka, scan, error);
}

static bool find_offsets(struct consumer *consumer, const struct survey *survey, int64_t when,
                         struct arena *arena, int64_t **out, struct error *error)
{
    *out = arena_array(arena, survey->partition_count, sizeof **out);
    return topic_find_offsets(consumer->client, survey->feed->table->topic, when,
                              KAFKA_PATIENCE_SECONDS, *out, survey->partition_count, error);
}

static bool find_starts(struct consumer *consumer, struct survey *survey, struct arena *arena,
                        struct error *error)
{
    const struct consumer_options *options = &consumer->options;
    const struct table_feed *feed = survey->feed;
    if (!feed->is_new) {
        survey->starts = arena_array(arena, survey->partition_count, sizeof *survey->starts);
    } else if (options->start == START_EARLIEST || feed->table->primary_key.count > 0) {
        survey->starts = survey->lows;
    } else if (options->start == START_LATEST) {
        survey->starts = survey->ends;
    } else {
        int64_t millis = options->start_utc_micros / 1000;
        if (!find_offsets(consumer, survey, millis > 0 ? millis : RD_KAFKA_OFFSET_BEGINNING, arena,
                          &survey->starts, error))
            return false;
        for (size_t i = 0; i < survey->partition_count; i++)
            survey->starts[i] = survey->starts[i] < 0 ? survey->ends[i] : survey->starts[i];
    }
    return true;
}

static bool take_survey(struct consumer *consumer, struct survey *survey, struct arena *arena,
                        struct error *error)
{
    return topic_count_partitions(consumer->client, survey->feed->table->topic,
                                  KAFKA_PATIENCE_SECONDS, &survey->partition_count, error) &&
           find_offsets(consumer, survey, RD_KAFKA_OFFSET_BEGINNING, arena, &survey->lows, error) &&
           find_offsets(consumer, survey, RD_KAFKA_OFFSET_END, arena, &survey->ends, error) &&
           find_starts(consumer, survey, arena, error) &&
           check_identity(consumer, survey, arena, error);
}

/* The error holds what was lost. Returns whether to go on. */
static bool accept_loss(struct consumer *consumer, struct table_feed *feed, struct error *error)
{
    if (!consumer->options.accept_data_loss) {
        struct error loss = *error;
        if (consumer->is_rebuilding) /* that has a flag of its own */
            return false;
        return error_set(error,
                         "%s. Give --accept-data-loss to go on with what Kafka holds, or start "
                         "afresh with an empty state directory",
                         loss.message);
    }
    log_warning("%s; going on with what Kafka holds", error->message);
    consumer->has_lost_data = feed->has_gaps = true;
    return true;
}

static void add_partitions(struct consumer *consumer, struct table_feed *feed,
                           const struct survey *survey, const int64_t *starts)
{
    size_t count = survey->partition_count;
    feed->partitions = memory_resize(feed->partitions, (count + 1) * sizeof *feed->partitions);
    if (consumer->is_open && count > feed->partition_count)
        log_info("topic %s now has %zu partition%s", feed->table->topic, count, plural(count));
    for (size_t i = feed->partition_count; i < count; i++) {
        feed->partitions[i] = (struct feed_partition){
            .position = position_at(starts[i]),
        };
        feed->partitions[i].position.newest_time = NEWEST_TIME_UNKNOWN;
    }
    feed->partition_count = count;
}

static bool check_retention(struct consumer *consumer, struct table_feed *feed,
                            const struct survey *survey, struct error *error)
{
    for (size_t i = 0; i < feed->partition_count; i++) {
        struct feed_partition *partition = &feed->partitions[i];
        int64_t next = partition->position.next;
        if (next >= survey->lows[i] || !is_ours(consumer, feed, i) ||
            (consumer->is_rebuilding && next >= partition->goal))
            continue;
        error_set(error,
                  "topic %s, partition %zu: table %s needs offsets %" PRId64 " to %" PRId64
                  ", which Kafka has deleted",
                  feed->table->topic, i, feed->table->name, next, survey->lows[i] - 1);
        if (!accept_loss(consumer, feed, error))
            return false;
        partition->position.next = survey->lows[i];
    }
    return true;
}

static bool apply_survey(struct consumer *consumer, struct table_feed *feed,
                         const struct survey *survey, struct error *error)
{
    const char *topic = feed->table->topic;
    if (consumer->is_rebuilding && feed->has_gaps && !consumer->is_open) {
        error_set(error, "topic %s no longer holds all that table %s has read", topic,
                  feed->table->name);
        if (!accept_loss(consumer, feed, error))
            return false;
    }
    if (survey->is_another_topic) {
        error_set(error, "topic %s was %s since table %s read it", topic,
                  survey->partition_count ? "recreated" : "deleted", feed->table->name);
        if (!accept_loss(consumer, feed, error))
            return false;
        feed->partition_count = 0;
    }
    if (!consumer->is_rebuilding)
        add_partitions(consumer, feed, survey,
                       survey->is_another_topic ? survey->lows : survey->starts);
    else if (feed->partition_count > survey->partition_count)
        feed->partition_count = survey->partition_count;
    feed->is_new = false;

    if (!consumer->is_open && !consumer->is_rebuilding) {
        if (feed->partition_count == 0)
            log_warning("topic %s does not exist yet, so table %s is empty until it does", topic,
                        feed->table->name);
        for (size_t i = 0; i < feed->partition_count; i++)
            feed->partitions[i].goal = is_ours(consumer, feed, i) ? survey->ends[i] : 0;
    }
    return check_retention(consumer, feed, survey, error);
}

static bool fetch_from_positions(struct consumer *consumer, struct error *error)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);
    size_t behind_count = 0;
    for (size_t i = 0; i < consumer->feed_count; i++) {
        const struct table_feed *feed = &consumer->feeds[i];
        for (int32_t number = 0; (size_t)number < feed->partition_count; number++) {
            int64_t next = feed->partitions[number].position.next;
            bool is_behind = next < feed->partitions[number].goal;
            behind_count += is_behind;
            if ((consumer->is_rebuilding && !is_behind) || !is_ours(consumer, feed, (size_t)number))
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

enum review_result consumer_review(struct consumer *consumer, struct error *error)
{
    struct arena arena = {0};
    enum review_result result = REVIEW_DONE;
    for (size_t i = 0; i < consumer->feed_count && result == REVIEW_DONE; i++) {
        struct survey survey = {.feed = &consumer->feeds[i]};
        if (!take_survey(consumer, &survey, &arena, error))
            result = REVIEW_UNANSWERED;
        else if (!apply_survey(consumer, &consumer->feeds[i], &survey, error))
            result = REVIEW_FAILED;
    }
    arena_free(&arena);
    if (result == REVIEW_DONE && !fetch_from_positions(consumer, error))
        result = REVIEW_FAILED;
    consumer->needs_review = result != REVIEW_DONE;
    return result;
}
