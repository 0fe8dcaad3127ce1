/* Keeps a record that was sent again from counting twice, even if the note that says so is gone
 * from the dead-letter topic. Each copy names its original, so the table's own topic can tell. */
#include <stdlib.h>
#include <sys/param.h>

#include "ingest/kafka/consumer_parts.h"
#include "ingest/kafka/letter_format.h"
#include "ingest/kafka/topics.h"

bool consumer_read_letter_index(struct consumer *consumer, struct error *error)
{
    struct letter_index index;
    if (!letter_index_read(consumer->client, &consumer->options.kafka, consumer->schema->name,
                           &consumer->arena, &index, error))
        return false;
    for (size_t i = 0; i < consumer->feed_count; i++) {
        struct table_feed *feed = &consumer->feeds[i];
        feed->letters = letter_index_of_table(index, feed->table->name, feed->table->topic);
        feed->may_lack_letters =
            index.is_trimmed || feed->saved_dead_letters > (int64_t)feed->letters.count;
    }
    return true;
}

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
    struct letter_origin origin = {
        .partition = message->partition,
        .offset = message->offset,
        .timestamp = rd_kafka_message_timestamp(message, NULL),
    };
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

bool consumer_recover_letter_index(struct consumer *consumer, struct error *error)
{
    for (size_t i = 0; i < consumer->feed_count; i++) {
        struct table_feed *feed = &consumer->feeds[i];
        bool is_behind = false;
        for (size_t j = 0; j < feed->partition_count; j++) {
            struct feed_partition *partition = &feed->partitions[j];
            partition->opened_at = partition->position.next;
            is_behind |= partition->position.next < partition->goal;
        }
        if (is_behind && feed->may_lack_letters && !recover_feed(consumer, feed, error))
            return false;
    }
    return true;
}

static struct letter_entry *find_entry(const struct table_feed *feed, struct letter_origin origin)
{
    struct letter_index history =
        letter_index_of_record(feed->letters, origin.partition, origin.offset);
    for (size_t i = 0; i < history.count; i++) {
        struct letter_entry *entry = &history.entries[i];
        if (entry->origin.timestamp == origin.timestamp && entry->origin.row == origin.row)
            return entry;
    }
    return NULL;
}

void feed_note_failure(struct table_feed *feed, struct letter_origin origin)
{
    struct letter_entry *entry = find_entry(feed, origin);
    if (entry)
        entry->has_passed = false;
}

/* Either the letter was sent while this consumer was on its way to try the original again. Or the
 * copy was there from the start, and its note was deleted with the whole dead-letter topic. */
static bool original_was_taken(const struct table_feed *feed, const rd_kafka_message_t *copy,
                               struct letter_origin origin)
{
    const struct letter_entry *entry = find_entry(feed, origin);
    if (entry && entry->fate != LETTER_WITHDRAWN)
        return entry->has_passed;
    const struct feed_partition *partition = &feed->partitions[copy->partition];
    return copy->offset < partition->goal && origin.partition == copy->partition &&
           origin.offset >= partition->opened_at && origin.offset < copy->offset;
}

bool feed_takes_copy(const struct table_feed *feed, const rd_kafka_message_t *copy,
                     struct text only_for, struct record *record)
{
    bool is_ours = text_equal(only_for, text_of(feed->reader_name));
    if (text_equal(record->key, only_for))
        record->key = (struct text){0};
    struct letter_origin origin;
    enum letter_fate fate;
    if (!letter_read_origin(copy, &origin, &fate))
        return is_ours;
    if (feed->table->primary_key.count == 0)
        return is_ours && !original_was_taken(feed, copy, origin);

    /* Compaction will drop the original for the copy, so every keyed table needs it. */
    if (origin.partition == copy->partition)
        record->offset = MIN(origin.offset, copy->offset);
    return true;
}
