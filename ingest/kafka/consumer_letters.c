/* Builds a consumer's letter index. A note may be gone from the dead-letter topic, but each copy
 * names its original, so the table's own topic can tell which records were sent again. */
#include <stdlib.h>
#include <sys/param.h>

#include "core/memory.h"
#include "ingest/kafka/consumer_parts.h"
#include "ingest/kafka/letter_format.h"
#include "ingest/kafka/topics.h"

/* Copies that an earlier tally sent name no original. They have its timestamp and value. */
struct unnamed_copy {
    int64_t timestamp;
    struct text value;
    size_t count; /* of such copies whose originals have yet to be found */
};

struct recovery {
    const struct table_feed *feed;
    struct letter_index index;
    struct arena *letter_index_arena;
    struct unnamed_copy *unnamed;
    size_t unnamed_count;
    struct arena arena, scratch;
};

static void note_resent(struct recovery *recovery, struct letter_origin origin)
{
    origin.table = recovery->feed->table->name;
    origin.topic = recovery->feed->table->topic;
    letter_index_append(recovery->letter_index_arena, &recovery->index,
                        (struct letter_entry){.origin = origin, .fate = LETTER_RESENT});
}

static bool note_copy(void *context, const rd_kafka_message_t *message)
{
    struct recovery *recovery = context;
    if (!message->key ||
        !text_equal(kafka_header(message, HEADER_ONLY_FOR), text_of(recovery->feed->reader_name)))
        return true;
    const struct letter_entry *own =
        letter_index_find(recovery->feed->letters, feed_origin_of(recovery->feed, message));
    if (own && own->fate == LETTER_SUPERSEDED)
        return true;
    struct letter_origin origin;
    enum letter_fate fate;
    if (letter_read_origin(message, &origin, &fate)) {
        note_resent(recovery, origin);
        return true;
    }
    recovery->unnamed = arena_extend(&recovery->arena, recovery->unnamed, recovery->unnamed_count,
                                     sizeof *recovery->unnamed);
    recovery->unnamed[recovery->unnamed_count++] = (struct unnamed_copy){
        .timestamp = rd_kafka_message_timestamp(message, NULL),
        .value = arena_text(&recovery->arena, kafka_value(message)),
        .count = 1,
    };
    return true;
}

static int compare_timestamps(const void *left, const void *right)
{
    const struct unnamed_copy *a = left;
    const struct unnamed_copy *b = right;
    return (a->timestamp > b->timestamp) - (a->timestamp < b->timestamp);
}

static int compare_copies(const void *left, const void *right)
{
    const struct unnamed_copy *a = left;
    const struct unnamed_copy *b = right;
    int order = compare_timestamps(a, b);
    return order ? order : text_compare(a->value, b->value);
}

static void merge_equal_copies(struct recovery *recovery)
{
    struct unnamed_copy *kept = recovery->unnamed;
    qsort(kept, recovery->unnamed_count, sizeof *kept, compare_copies);
    for (size_t i = 1; i < recovery->unnamed_count; i++) {
        if (compare_copies(kept, &recovery->unnamed[i]) == 0)
            kept->count++;
        else
            *++kept = recovery->unnamed[i];
    }
    recovery->unnamed_count = (size_t)(kept - recovery->unnamed) + 1;
}

static bool match_copy(struct recovery *recovery, struct letter_origin origin, struct text value)
{
    struct unnamed_copy *copy =
        bsearch(&(struct unnamed_copy){.timestamp = origin.timestamp, .value = value},
                recovery->unnamed, recovery->unnamed_count, sizeof *copy, compare_copies);
    if (!copy || copy->count == 0)
        return false;
    copy->count--;
    note_resent(recovery, origin);
    return true;
}

static bool note_original(void *context, const rd_kafka_message_t *message)
{
    struct recovery *recovery = context;
    struct letter_origin origin = feed_origin_of(recovery->feed, message);
    if (!bsearch(&(struct unnamed_copy){.timestamp = origin.timestamp}, recovery->unnamed,
                 recovery->unnamed_count, sizeof *recovery->unnamed, compare_timestamps) ||
        kafka_header(message, HEADER_ONLY_FOR).bytes ||
        match_copy(recovery, origin, kafka_value(message)))
        return true;
    size_t count;
    const struct text *rows = record_split(recovery->feed->table->format, kafka_value(message),
                                           &recovery->scratch, &count);
    for (origin.row = 1; (size_t)origin.row <= count; origin.row++)
        match_copy(recovery, origin, rows[origin.row - 1]);
    arena_reset(&recovery->scratch);
    return true;
}

/* Reads ahead through the partitions that the consumer is about to read. A rebuild stops at its
 * goals, but must leave out an original whose copy lies beyond them. */
static bool look_ahead(struct consumer *consumer, struct recovery *recovery, struct error *error)
{
    const struct table_feed *feed = recovery->feed;
    int64_t *starts = arena_array(&recovery->arena, feed->partition_count, sizeof *starts);
    if (!topic_find_offsets(consumer->client, feed->table->topic, RD_KAFKA_OFFSET_BEGINNING,
                            KAFKA_PATIENCE_SECONDS, starts, feed->partition_count, error))
        return false;
    for (size_t i = 0; i < feed->partition_count; i++) {
        const struct feed_partition *partition = &feed->partitions[i];
        bool is_read = consumer->is_rebuilding || partition->position.next < partition->goal;
        starts[i] = is_read ? MAX(starts[i], partition->position.next) : RD_KAFKA_OFFSET_INVALID;
    }
    struct topic_scan scan = {
        .topic = feed->table->topic,
        .starts = starts,
        .partition_count = feed->partition_count,
        .visit = note_copy,
        .context = recovery,
    };
    if (!topic_scan(&consumer->options.kafka, scan, error))
        return false;
    if (recovery->unnamed_count == 0)
        return true;
    merge_equal_copies(recovery);
    scan.visit = note_original;
    return topic_scan(&consumer->options.kafka, scan, error);
}

static bool recover_feed(struct consumer *consumer, struct table_feed *feed, struct error *error)
{
    struct recovery recovery = {.feed = feed, .letter_index_arena = &consumer->arena};
    for (size_t i = 0; i < feed->letters.count; i++)
        letter_index_append(&consumer->arena, &recovery.index, feed->letters.entries[i]);
    bool is_recovered = look_ahead(consumer, &recovery, error);
    letter_index_settle(&recovery.index);
    feed->letters = recovery.index;
    arena_free(&recovery.scratch);
    arena_free(&recovery.arena);
    return is_recovered;
}

/* Whether the index has an entry for each record that the positions say was left out. The first
 * release counted none, and so starts from what the index has. */
static bool check_letter_counts(const struct consumer *consumer, struct table_feed *feed)
{
    int64_t *counts = memory_zeroed(feed->position_count + 1, sizeof *counts);
    for (size_t i = 0; i < feed->letters.count; i++) {
        const struct letter_entry *entry = &feed->letters.entries[i];
        size_t number = (size_t)entry->origin.partition;
        if (number >= feed->position_count || entry->fate == LETTER_WITHDRAWN || entry->has_passed)
            continue;
        int64_t next = consumer_reach(consumer, &feed->partitions[number]).next;
        counts[number] += entry->origin.offset < next;
    }
    bool is_whole = feed->saved_dead_letters <= (int64_t)feed->letters.count;
    for (size_t i = 0; i < feed->position_count; i++) {
        struct partition_position *position = &feed->partitions[i].position;
        is_whole &= counts[i] >= position->letter_count;
        position->letter_count = MAX(position->letter_count, counts[i]);
    }
    memory_free(counts);
    return is_whole;
}

static bool load_feed(struct consumer *consumer, struct table_feed *feed, struct letter_index index,
                      struct error *error)
{
    feed->letters = letter_index_of_table(index, feed->table->name, feed->table->topic);
    bool is_whole = check_letter_counts(consumer, feed) && !index.is_trimmed;
    bool is_behind = false;
    for (size_t i = 0; i < feed->partition_count; i++) {
        struct feed_partition *partition = &feed->partitions[i];
        partition->indexed_from = is_whole ? partition->position.first : partition->position.next;
        is_behind |= partition->position.next < partition->goal;
    }
    return is_whole || !is_behind || recover_feed(consumer, feed, error);
}

bool consumer_load_letter_index(struct consumer *consumer, struct error *error)
{
    struct letter_index index;
    if (!letter_index_read(consumer->client, &consumer->options.kafka, consumer->schema->name,
                           &consumer->arena, &index, error))
        return false;
    for (size_t i = 0; i < consumer->feed_count; i++) {
        if (!load_feed(consumer, &consumer->feeds[i], index, error))
            return false;
    }
    return true;
}
