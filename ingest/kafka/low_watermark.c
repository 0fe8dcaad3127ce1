#include "ingest/kafka/low_watermark.h"

#include <sys/param.h>

#include "core/clock.h"
#include "core/memory.h"
#include "ingest/kafka/topics.h"

enum { STEPS_PER_HORIZON = 8 };

static const double ASK_SECONDS = 1, ASK_AGAIN_SECONDS = 10;

/* The ends must count open transactions, which may hold copies, and hide those that follow. */
static const struct kafka_property PROPERTIES[] = {
    {"isolation.level", "read_uncommitted"},
    {NULL, NULL},
};

struct point {
    int64_t event_time, sent_time;
};

struct low_watermark {
    const struct table_schema *table;
    struct kafka_client *client;
    int64_t passed;

    struct point target;
    int64_t *ends;    /* of each partition, as they were some time after the target was set */
    size_t end_count; /* 0 until Kafka has said */
    double ask_at;
};

struct low_watermark *low_watermark_open(const struct table_schema *table,
                                         const struct kafka_settings *settings, struct error *error)
{
    struct kafka_client *client = kafka_connect(settings, RD_KAFKA_CONSUMER, PROPERTIES, error);
    if (!client)
        return NULL;
    struct low_watermark *low = memory_zeroed(1, sizeof *low);
    *low = (struct low_watermark){
        .table = table,
        .client = client,
        .passed = NO_TIME,
        .target = {NO_TIME, NO_TIME},
    };
    return low;
}

void low_watermark_close(struct low_watermark *low)
{
    if (!low)
        return;
    kafka_disconnect(low->client);
    memory_free(low->ends);
    memory_free(low);
}

static struct point foremost_point(const struct table_position *position)
{
    struct point point = {NO_TIME, NO_TIME};
    for (size_t i = 0; i < position->partition_count; i++) {
        point.event_time = MAX(point.event_time, position->partitions[i].event_time);
        point.sent_time = MAX(point.sent_time, position->partitions[i].sent_time);
    }
    return point;
}

/* An end only falls, as it does when a log is cut. A failure just puts off forgetting, and the
 * consumer reports its cause. */
static void ask_for_ends(struct low_watermark *low)
{
    const char *topic = low->table->topic;
    size_t count;
    struct error ignored;
    rd_kafka_poll(kafka_handle(low->client), 0);
    low->ask_at = clock_seconds() + ASK_AGAIN_SECONDS;
    if (!topic_count_partitions(low->client, topic, ASK_SECONDS, &count, &ignored))
        return;
    int64_t *ends = memory_zeroed(count + 1, sizeof *ends);
    if (!topic_find_offsets(low->client, topic, RD_KAFKA_OFFSET_END, ASK_SECONDS, ends, count,
                            &ignored)) {
        memory_free(ends);
        return;
    }
    for (size_t i = 0; i < MIN(count, low->end_count); i++)
        ends[i] = MIN(ends[i], low->ends[i]);
    memory_free(low->ends);
    low->ends = ends;
    low->end_count = count;
}

static bool has_target(const struct low_watermark *low)
{
    return low->target.event_time > low->passed;
}

static void keep_aim(struct low_watermark *low, struct point foremost)
{
    int64_t step = low->table->dedupe_horizon_micros / STEPS_PER_HORIZON;
    if (!has_target(low) && (int128)foremost.event_time - low->passed > step) {
        low->target = foremost;
        low->end_count = 0;
        ask_for_ends(low);
    } else if (has_target(low) && clock_seconds() >= low->ask_at) {
        ask_for_ends(low);
    }
}

static bool have_all_passed(const struct low_watermark *low, const struct table_position *position)
{
    for (size_t i = 0; i < low->end_count; i++) {
        struct partition_position partition =
            i < position->partition_count ? position->partitions[i] : position_at(0);
        bool is_abreast = partition.event_time >= low->target.event_time &&
                          partition.sent_time >= low->target.sent_time;
        if (!is_abreast && partition.next < low->ends[i])
            return false;
    }
    return low->end_count > 0;
}

bool low_watermark_advance(struct low_watermark *low, const struct table_position *position,
                           struct watermark *out)
{
    struct point foremost = foremost_point(position);
    keep_aim(low, foremost);
    if (!has_target(low) || !have_all_passed(low, position))
        return false;
    low->passed = low->target.event_time;
    keep_aim(low, foremost);
    *out = (struct watermark){.newest = foremost.event_time, .passed = low->passed};
    return true;
}
