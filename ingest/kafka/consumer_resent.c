/* A record that was a dead letter counts once: where it stands, or as the copy that was sent again.
 *
 * The choice is made at the original, and must be known again at the copy, perhaps after a restart.
 * So it follows from the letter index alone: the copy counts if the original was left out. */
#include <inttypes.h>
#include <sys/param.h>

#include "ingest/kafka/consumer_parts.h"
#include "ingest/kafka/letter_format.h"

struct letter_origin feed_origin_of(const struct table_feed *feed,
                                    const rd_kafka_message_t *message)
{
    return (struct letter_origin){
        .table = feed->table->name,
        .topic = feed->table->topic,
        .partition = message->partition,
        .offset = message->offset,
        .timestamp = rd_kafka_message_timestamp(message, NULL),
    };
}

static void count_letter(struct consumer *consumer, struct table_feed *feed, int64_t partition)
{
    pthread_mutex_lock(&consumer->letter_lock);
    feed->partitions[partition].position.letter_count += !consumer->is_rebuilding;
    pthread_mutex_unlock(&consumer->letter_lock);
}

/* A rebuild leaves out what the first reading did. Otherwise a waiting letter is tried again. */
bool feed_takes_original(struct consumer *consumer, struct table_feed *feed,
                         struct letter_entry *entry)
{
    if (entry->fate == LETTER_WAITING && !consumer->is_rebuilding) {
        letter_box_add_note(consumer->letter_box, entry->origin, LETTER_WITHDRAWN);
        entry->has_passed = true;
    }
    if (entry->fate == LETTER_WITHDRAWN || entry->has_passed)
        return true;
    count_letter(consumer, feed, entry->origin.partition);
    return false;
}

void feed_note_failure(struct consumer *consumer, struct table_feed *feed,
                       struct letter_origin origin, const char *cause)
{
    struct letter_entry *entry = letter_index_find(feed->letters, origin);
    if (entry)
        entry->has_passed = false;
    feed->dead_letters++;
    count_letter(consumer, feed, origin.partition);

    struct feed_partition *partition = &feed->partitions[origin.partition];
    pthread_mutex_lock(&consumer->letter_lock);
    partition->first_failure = MIN(partition->first_failure, origin.offset);
    error_set(&feed->last_cause, "partition %" PRId64 ", offset %" PRId64 ": %s", origin.partition,
              origin.offset, cause);
    pthread_mutex_unlock(&consumer->letter_lock);
}

/* Whether the note of the copy was deleted, with the whole dead-letter topic, before the original
 * was read. That one has then been counted, or has had a new letter. */
static bool is_orphan(const struct feed_partition *partition, const rd_kafka_message_t *copy,
                      struct letter_origin origin, const struct letter_entry *entry)
{
    bool predates_index = copy->offset < partition->goal;
    if (entry)
        return predates_index && entry->fate != LETTER_RESENT;
    bool was_read = origin.partition == copy->partition &&
                    origin.offset >= partition->indexed_from && origin.offset < copy->offset;
    return was_read && (predates_index || origin.offset < partition->first_failure);
}

static bool copy_counts(struct consumer *consumer, struct table_feed *feed,
                        const rd_kafka_message_t *copy, struct letter_origin origin)
{
    const struct feed_partition *partition = &feed->partitions[copy->partition];
    const struct letter_entry *entry = letter_index_find(feed->letters, origin);
    if (is_orphan(partition, copy, origin, entry)) {
        /* Without this, it would count beside the copy of a new letter. */
        if (!consumer->is_rebuilding)
            letter_box_add_note(consumer->letter_box, feed_origin_of(feed, copy),
                                LETTER_SUPERSEDED);
        return false;
    }
    if (entry && entry->fate == LETTER_WITHDRAWN)
        return origin.offset >= partition->first_failure;
    return !entry || !entry->has_passed;
}

bool feed_takes_copy(struct consumer *consumer, struct table_feed *feed,
                     const rd_kafka_message_t *copy, struct text only_for, struct record *record)
{
    bool is_ours = text_equal(only_for, text_of(feed->reader_name));
    if (text_equal(record->key, only_for))
        record->key = (struct text){0};
    struct letter_origin origin;
    enum letter_fate fate;
    if (!letter_read_origin(copy, &origin, &fate))
        return is_ours;
    if (feed->table->primary_key.count == 0)
        return is_ours && copy_counts(consumer, feed, copy, origin);

    /* Compaction will drop the original for the copy, so every keyed table needs it. */
    if (origin.partition == copy->partition)
        record->offset = MIN(origin.offset, copy->offset);
    return true;
}
