#include "ingest/kafka/witness.h"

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

void witness_as_oldest(struct partition_position *position, const rd_kafka_message_t *message)
{
    position->oldest = message->offset;
    position->oldest_mark = content_mark_of(message);
    position->oldest_time = time_of(message);
}

void witness_as_last(struct partition_position *position, const rd_kafka_message_t *message)
{
    position->last = message->offset;
    position->last_mark = quick_mark_of(message);
}

static bool is_oldest(const struct partition_position *position, const rd_kafka_message_t *message)
{
    return time_of(message) == position->oldest_time &&
           content_mark_of(message) == position->oldest_mark;
}

bool witness_denies(const struct partition_position *position, const rd_kafka_message_t *message)
{
    if (message->offset == position->oldest)
        return !is_oldest(position, message);
    if (message->offset == position->last)
        return quick_mark_of(message) != position->last_mark;
    if (position->last != NO_WITNESS && message->offset > position->last)
        return true;
    return message->offset >= position->first && time_of(message) > position->newest_time;
}

struct kafka_client *witness_connect(const struct kafka_settings *settings, struct error *error)
{
    static const struct kafka_property SMALL_FETCHES[] = {
        {"max.partition.fetch.bytes", "16384"},
        {NULL, NULL},
    };
    struct kafka_settings tuned = *settings;
    tuned.tunings = SMALL_FETCHES;
    return topic_scan_connect(&tuned, false, error);
}

struct court {
    const struct topic_extent *extent;
    const struct partition_position *positions;
    struct hearing *hearings;
};

/* Judges a witness by the first record from its offset on. Only compaction leaves a gap in a
 * witness's place, and a compacted topic has no record without a key. */
static enum testimony hear(const struct court *court, int64_t witness,
                           const rd_kafka_message_t *message)
{
    const struct partition_position *position = &court->positions[message->partition];
    bool is_denied = message->offset < position->next && witness_denies(position, message);
    court->hearings[message->partition].is_denied |= is_denied;
    if (witness < court->extent->lows[message->partition])
        return WITNESS_SILENT;
    if (message->offset == witness)
        return is_denied ? WITNESS_FALLS : WITNESS_STANDS;
    return message->key ? WITNESS_SILENT : WITNESS_FALLS;
}

/* Damage behind the position is no matter until a rebuild reads it. */
static bool hear_oldest(void *context, const rd_kafka_message_t *message)
{
    const struct court *court = context;
    struct hearing *hearing = &court->hearings[message->partition];
    if (message->err)
        return false;
    hearing->oldest = hear(court, hearing->renewed.oldest, message);
    if (message->offset < hearing->renewed.next)
        witness_as_oldest(&hearing->renewed, message);
    return false;
}

static bool hear_last(void *context, const rd_kafka_message_t *message)
{
    const struct court *court = context;
    struct hearing *hearing = &court->hearings[message->partition];
    if (message->err)
        return false;
    if (message->offset > hearing->renewed.last && hearing->last == WITNESS_STANDS) {
        hear(court, NO_WITNESS, message);
        return false;
    }
    hearing->last = hear(court, hearing->renewed.last, message);
    if (message->offset == hearing->renewed.next - 1)
        witness_as_last(&hearing->renewed, message);

    /* The offsets up to `next` held only the ends of transactions, which a cut can take too. */
    return hearing->last == WITNESS_STANDS && message->offset < hearing->renewed.next - 1;
}

static int64_t seat_of_oldest(const struct partition_position *position, int64_t low)
{
    return MAX(position->oldest, low);
}

static int64_t seat_of_last(const struct partition_position *position, int64_t low)
{
    return MAX(position->last == NO_WITNESS ? position->next - 1 : position->last, low);
}

static bool call_witnesses(struct kafka_client *client, struct topic_scan scan,
                           int64_t (*seat_of)(const struct partition_position *, int64_t),
                           struct error *error)
{
    const struct court *court = scan.context;
    int64_t *seats = memory_zeroed(scan.partition_count + 1, sizeof *seats);
    for (size_t i = 0; i < scan.partition_count; i++) {
        seats[i] = seat_of(&court->positions[i], court->extent->lows[i]);
        if (seats[i] >= MIN(court->positions[i].next, court->extent->ends[i]))
            seats[i] = RD_KAFKA_OFFSET_INVALID;
    }
    scan.starts = seats;
    bool is_good = topic_scan_over(client, scan, error);
    memory_free(seats);
    return is_good;
}

bool witnesses_hear(struct kafka_client *client, const struct topic_extent *extent,
                    const struct partition_position *positions, double patience,
                    struct hearing *hearings, struct error *error)
{
    for (size_t i = 0; i < extent->partition_count; i++)
        hearings[i] = (struct hearing){.renewed = positions[i]};
    struct court court = {extent, positions, hearings};
    struct topic_scan oldest = {
        .topic = extent->topic,
        .partition_count = extent->partition_count,
        .visits_damage = true,
        .patience = patience,
        .visit = hear_oldest,
        .context = &court,
    };
    struct topic_scan last = oldest;
    last.visit = hear_last;
    return call_witnesses(client, oldest, seat_of_oldest, error) &&
           call_witnesses(client, last, seat_of_last, error);
}

bool hearing_is_clear(const struct hearing *hearing, int64_t end)
{
    return hearing->renewed.next <= end && !hearing->is_denied &&
           hearing->oldest != WITNESS_FALLS && hearing->last != WITNESS_FALLS;
}

void hearing_renew(const struct hearing *hearing, struct partition_position *position)
{
    position->last = hearing->renewed.last;
    position->last_mark = hearing->renewed.last_mark;
    position->oldest = hearing->renewed.oldest;
    position->oldest_mark = hearing->renewed.oldest_mark;
    position->oldest_time = hearing->renewed.oldest_time;
}
