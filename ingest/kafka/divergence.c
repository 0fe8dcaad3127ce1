#include "ingest/kafka/divergence.h"

#include <sys/param.h>

#include "core/memory.h"

/* What the logs hold, committed or not: a cut can take the end of a transaction, which then hides
 * records that are still there. */
struct raw_logs {
    struct topic_extent extent;
    struct anchor_check *checks;
    struct anchor_check *beginnings; /* in each, the oldest anchor is the log's first record */
};

static bool probe_raw_logs(struct kafka_client *client, const struct topic_extent *committed,
                           const struct partition_position *positions, struct arena *arena,
                           struct raw_logs *raw, struct error *error)
{
    size_t count = committed->partition_count;
    raw->extent = *committed;
    raw->extent.ends = arena_array(arena, count, sizeof *raw->extent.ends);
    raw->checks = arena_array(arena, count, sizeof *raw->checks);
    raw->beginnings = arena_array(arena, count, sizeof *raw->beginnings);
    struct partition_position *unread = arena_array(arena, count, sizeof *unread);
    for (size_t i = 0; i < count; i++)
        unread[i] = position_at(INT64_MAX);
    return topic_find_offsets(client, committed->topic, RD_KAFKA_OFFSET_END, KAFKA_PATIENCE_SECONDS,
                              raw->extent.ends, count, error) &&
           anchors_check(client, &raw->extent, positions, KAFKA_PATIENCE_SECONDS, raw->checks,
                         error) &&
           anchors_check(client, &raw->extent, unread, KAFKA_PATIENCE_SECONDS, raw->beginnings,
                         error);
}

static bool scan_partition(struct kafka_client *client, const struct topic_extent *extent,
                           size_t partition, int64_t start, struct topic_scan scan,
                           struct error *error)
{
    int64_t *starts = memory_zeroed(partition + 1, sizeof *starts);
    for (size_t i = 0; i <= partition; i++)
        starts[i] = i == partition ? start : RD_KAFKA_OFFSET_INVALID;
    scan.topic = extent->topic;
    scan.starts = starts;
    scan.partition_count = partition + 1;
    scan.visits_damage = true;
    bool is_good = topic_scan_over(client, scan, error);
    memory_free(starts);
    return is_good;
}

struct search {
    const struct partition_position *position;
    int64_t resume;
};

static bool look_for_new_record(void *context, const rd_kafka_message_t *message)
{
    struct search *search = context;
    if (message->err || message->offset >= search->resume)
        return false;
    if (!anchors_rule_out(search->position, message))
        return true;
    search->resume = message->offset;
    return false;
}

/* Kafka's index of timestamps says where records newer than any that was taken may begin. */
static bool find_search_start(struct kafka_client *client, const struct topic_extent *extent,
                              size_t partition, const struct partition_position *position,
                              int64_t *start, struct error *error)
{
    *start = position->last == NO_ANCHOR ? position->next : position->last;
    if (position->newest_time == NEWEST_TIME_UNKNOWN)
        return true;
    if (position->newest_time < extent->ends[partition]) { /* it would pass for an offset */
        *start = position->first;
        return true;
    }
    int64_t *newer = memory_zeroed(partition + 1, sizeof *newer);
    bool is_good = topic_find_offsets(client, extent->topic, position->newest_time + 1,
                                      KAFKA_PATIENCE_SECONDS, newer, partition + 1, error);
    if (newer[partition] >= 0)
        *start = MIN(*start, newer[partition]);
    memory_free(newer);
    return is_good;
}

/* A log parts from the one that was read only once. So all is new from the first record that the
 * position rules out, and the records before it are best taken to be old. */
static bool find_cut(struct kafka_client *client, const struct topic_extent *extent,
                     size_t partition, const struct partition_position *position, int64_t *resume,
                     struct error *error)
{
    int64_t start;
    if (!find_search_start(client, extent, partition, position, &start, error))
        return false;
    start = MAX(start, extent->lows[partition]);
    struct search search = {position, *resume};
    struct topic_scan scan = {.visit = look_for_new_record, .context = &search};
    bool is_good = start >= MIN(*resume, extent->ends[partition]) ||
                   scan_partition(client, extent, partition, start, scan, error);
    *resume = search.resume;
    return is_good;
}

static struct log_divergence classify_log(const struct raw_logs *raw, size_t partition,
                                          const struct partition_position *position)
{
    const struct anchor_check *check = &raw->checks[partition];
    int64_t end = raw->extent.ends[partition];
    if (check->oldest != ANCHOR_DIFFERS && end > MAX(position->oldest, 0))
        return (struct log_divergence){LOG_CUT, MIN(position->next, end)};

    /* If the last record matches, reading has already run on into the new log, at no known point.
     */
    bool has_crossed = check->last == ANCHOR_MATCHES;
    return (struct log_divergence){LOG_REPLACED,
                                   has_crossed ? position->next : raw->extent.lows[partition]};
}

static bool begins_any_log(const struct raw_logs *raw, const struct partition_position *position)
{
    for (size_t i = 0; i < raw->extent.partition_count; i++) {
        const struct partition_position *beginning = &raw->beginnings[i].renewed;
        if (position->oldest != NO_ANCHOR && beginning->oldest != NO_ANCHOR &&
            beginning->oldest_mark == position->oldest_mark)
            return true;
    }
    return false;
}

bool divergence_find(const struct kafka_settings *settings, struct kafka_client *client,
                     const struct topic_extent *extent, const struct partition_position *positions,
                     size_t count, const struct anchor_check *checks, struct arena *arena,
                     struct topic_divergence *divergence, struct error *error)
{
    struct kafka_client *other = topic_scan_connect(settings, true, error);
    struct raw_logs raw;
    bool is_good = other && probe_raw_logs(other, extent, positions, arena, &raw, error);
    kafka_disconnect(other);

    *divergence = (struct topic_divergence){
        .logs = arena_array(arena, extent->partition_count, sizeof *divergence->logs),
    };
    for (size_t i = 0; is_good && i < extent->partition_count; i++) {
        struct log_divergence *log = &divergence->logs[i];
        divergence->has_survivor |= raw.checks[i].oldest == ANCHOR_MATCHES;
        if (anchor_check_passes(&checks[i], extent->ends[i]))
            continue;
        *log = classify_log(&raw, i, &positions[i]);
        if (log->fate == LOG_CUT)
            is_good = find_cut(client, extent, i, &positions[i], &log->resume, error);
    }
    for (size_t i = 0; is_good && !divergence->has_survivor && i < count; i++) {
        if (i >= extent->partition_count || divergence->logs[i].fate == LOG_REPLACED)
            divergence->repeats_records |= begins_any_log(&raw, &positions[i]);
    }
    return is_good;
}

void divergence_apply(struct log_divergence log, struct partition_position *position)
{
    if (log.fate == LOG_KEPT)
        return;
    position->shift += position->next;
    position->next = log.resume;
    position->first = MIN(position->first, log.resume);
    position->last = NO_ANCHOR;
    if (log.fate == LOG_REPLACED)
        position->first = log.resume;
    if (log.fate == LOG_REPLACED || position->oldest >= log.resume)
        position->oldest = NO_ANCHOR;
}

/* What comes first when a partition is read from some offset. */
struct attempt {
    rd_kafka_resp_err_t failure;
    int64_t offset;
    struct error cause;
};

static bool note_attempt(void *context, const rd_kafka_message_t *message)
{
    struct attempt *attempt = context;
    attempt->failure = message->err;
    attempt->offset = message->offset;
    if (message->err)
        error_set(&attempt->cause, "%s", rd_kafka_message_errstr(message));
    return false;
}

static bool try_reading(struct kafka_client *client, const struct topic_extent *extent,
                        size_t partition, int64_t offset, struct attempt *attempt,
                        struct error *error)
{
    *attempt = (struct attempt){.offset = extent->ends[partition]};
    struct topic_scan scan = {.visit = note_attempt, .context = attempt};
    return offset >= extent->ends[partition] ||
           scan_partition(client, extent, partition, offset, scan, error);
}

/* The client names the batch that it refuses. A broker that refuses one names no offset. */
static bool is_same_damage(const struct attempt *first, const struct attempt *later)
{
    return later->failure == first->failure &&
           (later->offset == first->offset || later->failure == RD_KAFKA_RESP_ERR_INVALID_MSG);
}

/* A damaged batch cannot be trusted to say where it ends. That is found in steps that double until
 * one clears the batch, and then halve. */
bool divergence_measure_damage(struct kafka_client *client, const struct topic_extent *extent,
                               size_t partition, int64_t offset, struct damage *damage,
                               struct error *error)
{
    struct attempt first, later;
    *damage = (struct damage){.first = offset, .end = offset};
    if (!try_reading(client, extent, partition, offset, &first, error))
        return false;
    if (!first.failure)
        return true;
    int64_t end = extent->ends[partition];
    damage->cause = first.cause;
    if (first.offset > offset && first.offset < end)
        damage->first = first.offset;

    int64_t bad = damage->first, clear = end;
    damage->end = end;
    for (int64_t step = 1; clear - bad > 1; step = MIN(2 * step, end)) {
        int64_t middle = bad + MIN(step, (clear - bad) / 2);
        if (!try_reading(client, extent, partition, middle, &later, error))
            return false;
        if (is_same_damage(&first, &later)) {
            bad = middle;
        } else {
            clear = middle;
            damage->end = later.failure ? middle : later.offset;
        }
    }
    return true;
}
