#include "ingest/kafka/anchor.h"

#include <sys/param.h>

#include "core/hash.h"
#include "core/memory.h"

/* The last record is marked often, so its mark is of this much of it. */
enum { MARKED_BYTES = 256 };

static int64_t time_of(const rd_kafka_message_t *message)
{
    return rd_kafka_message_timestamp(message, NULL);
}

static int64_t quick_mark_of(const rd_kafka_message_t *message)
{
    struct text head = kafka_value(message);
    head.length = MIN(head.length, MARKED_BYTES);
    return (uint32_t)hash_text(head, hash_combine((uint64_t)time_of(message), message->len));
}

/* It leaves out the timestamp, so a record that is sent again has the same. */
static int64_t content_mark_of(const rd_kafka_message_t *message)
{
    return (uint32_t)hash_text(kafka_value(message), hash_text(kafka_key(message), 0));
}

void anchor_set_oldest(struct partition_position *position, const rd_kafka_message_t *message)
{
    position->oldest = message->offset;
    position->oldest_mark = content_mark_of(message);
    position->oldest_time = time_of(message);
}

void anchor_set_last(struct partition_position *position, const rd_kafka_message_t *message)
{
    position->last = message->offset;
    position->last_mark = quick_mark_of(message);
}

static bool is_oldest(const struct partition_position *position, const rd_kafka_message_t *message)
{
    return time_of(message) == position->oldest_time &&
           content_mark_of(message) == position->oldest_mark;
}

bool anchors_rule_out(const struct partition_position *position, const rd_kafka_message_t *message)
{
    if (message->offset == position->oldest)
        return !is_oldest(position, message);
    if (message->offset == position->last)
        return quick_mark_of(message) != position->last_mark;
    if (position->last != NO_ANCHOR && message->offset > position->last)
        return true;
    return message->offset >= position->first && time_of(message) > position->newest_time;
}

struct kafka_client *anchor_connect(const struct kafka_settings *settings, struct error *error)
{
    static const struct kafka_property SMALL_FETCHES[] = {
        {"max.partition.fetch.bytes", "16384"},
        {NULL, NULL},
    };
    struct kafka_settings tuned = *settings;
    tuned.tunings = SMALL_FETCHES;
    return topic_scan_connect(&tuned, false, error);
}

struct anchor_probe {
    const struct topic_extent *extent;
    const struct partition_position *positions;
    struct anchor_check *checks;
};

/* Checks an anchor by the first record from its offset on. Only compaction leaves a gap in a
 * anchor's place, and a compacted topic has no record without a key. */
static enum anchor_state check_anchor(const struct anchor_probe *probe, int64_t anchor,
                                      const rd_kafka_message_t *message)
{
    const struct partition_position *position = &probe->positions[message->partition];
    bool is_ruled_out = message->offset < position->next && anchors_rule_out(position, message);
    probe->checks[message->partition].is_ruled_out |= is_ruled_out;
    if (anchor < probe->extent->lows[message->partition])
        return ANCHOR_UNKNOWN;
    if (message->offset == anchor)
        return is_ruled_out ? ANCHOR_DIFFERS : ANCHOR_MATCHES;
    return message->key ? ANCHOR_UNKNOWN : ANCHOR_DIFFERS;
}

/* Damage behind the position is no matter until a rebuild reads it. */
static bool check_oldest(void *context, const rd_kafka_message_t *message)
{
    const struct anchor_probe *probe = context;
    struct anchor_check *check = &probe->checks[message->partition];
    if (message->err)
        return false;
    check->oldest = check_anchor(probe, check->renewed.oldest, message);
    if (message->offset < check->renewed.next)
        anchor_set_oldest(&check->renewed, message);
    return false;
}

static bool check_last(void *context, const rd_kafka_message_t *message)
{
    const struct anchor_probe *probe = context;
    struct anchor_check *check = &probe->checks[message->partition];
    if (message->err)
        return false;
    if (message->offset > check->renewed.last && check->last == ANCHOR_MATCHES) {
        check_anchor(probe, NO_ANCHOR, message);
        return false;
    }
    check->last = check_anchor(probe, check->renewed.last, message);
    if (message->offset == check->renewed.next - 1)
        anchor_set_last(&check->renewed, message);

    /* The offsets up to `next` held only the ends of transactions, which a cut can take too. */
    return check->last == ANCHOR_MATCHES && message->offset < check->renewed.next - 1;
}

static int64_t offset_of_oldest(const struct partition_position *position, int64_t low)
{
    return MAX(position->oldest, low);
}

static int64_t offset_of_last(const struct partition_position *position, int64_t low)
{
    return MAX(position->last == NO_ANCHOR ? position->next - 1 : position->last, low);
}

static bool fetch_anchors(struct kafka_client *client, struct topic_scan scan,
                          int64_t (*offset_of)(const struct partition_position *, int64_t),
                          struct error *error)
{
    const struct anchor_probe *probe = scan.context;
    int64_t *starts = memory_zeroed(scan.partition_count + 1, sizeof *starts);
    for (size_t i = 0; i < scan.partition_count; i++) {
        starts[i] = offset_of(&probe->positions[i], probe->extent->lows[i]);
        if (starts[i] >= MIN(probe->positions[i].next, probe->extent->ends[i]))
            starts[i] = RD_KAFKA_OFFSET_INVALID;
    }
    scan.starts = starts;
    bool is_good = topic_scan_over(client, scan, error);
    memory_free(starts);
    return is_good;
}

bool anchors_check(struct kafka_client *client, const struct topic_extent *extent,
                   const struct partition_position *positions, double patience,
                   struct anchor_check *checks, struct error *error)
{
    for (size_t i = 0; i < extent->partition_count; i++)
        checks[i] = (struct anchor_check){.renewed = positions[i]};
    struct anchor_probe probe = {extent, positions, checks};
    struct topic_scan oldest = {
        .topic = extent->topic,
        .partition_count = extent->partition_count,
        .visits_damage = true,
        .patience = patience,
        .visit = check_oldest,
        .context = &probe,
    };
    struct topic_scan last = oldest;
    last.visit = check_last;
    return fetch_anchors(client, oldest, offset_of_oldest, error) &&
           fetch_anchors(client, last, offset_of_last, error);
}

bool anchor_check_passes(const struct anchor_check *check, int64_t end)
{
    return check->renewed.next <= end && !check->is_ruled_out && check->oldest != ANCHOR_DIFFERS &&
           check->last != ANCHOR_DIFFERS;
}

void anchor_check_renew(const struct anchor_check *check, struct partition_position *position)
{
    position->last = check->renewed.last;
    position->last_mark = check->renewed.last_mark;
    position->oldest = check->renewed.oldest;
    position->oldest_mark = check->renewed.oldest_mark;
    position->oldest_time = check->renewed.oldest_time;
}
