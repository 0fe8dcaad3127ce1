#include "ingest/kafka/rereading.h"

#include <stdlib.h>
#include <sys/param.h>

#include "core/memory.h"
#include "ingest/formats/record.h"
#include "ingest/kafka/consumer_parts.h"
#include "ingest/kafka/topics.h"

/* The tombstones that one table's topic no longer holds. */
struct lost_tombstones {
    struct tombstone_list list; /* the kept ones, in the order of the log, and then the added */
    size_t kept_count, given_count;
    struct record_decoder *decoder;
};

struct rereading {
    const struct consumer *original;
    struct consumer *consumer;
    struct lost_tombstones *lost; /* per feed */
    struct buffer ends;           /* as saved positions */
    struct arena arena;
};

static bool find_extent(const struct consumer *consumer, const struct table_feed *feed,
                        struct arena *arena, struct table_position *out, struct error *error)
{
    struct topic_extent extent;
    if (!topic_measure(consumer->client, feed->table->topic, KAFKA_PATIENCE_SECONDS, arena, &extent,
                       error))
        return false;
    size_t count = MIN(extent.partition_count, feed->partition_count);
    *out = (struct table_position){
        .table = text_of(feed->table->name),
        .topic = text_of(extent.topic),
        .partitions = arena_array(arena, count, sizeof *out->partitions),
        .partition_count = count,
    };
    for (size_t i = 0; i < count; i++) {
        struct partition_position *position = &out->partitions[i];
        *position = position_at(extent.lows[i]);
        position->next = MAX(extent.lows[i], extent.ends[i]);
        position->newest_time = NEWEST_TIME_UNKNOWN;
        position->shift = feed->partitions[i].position.shift;
    }
    return true;
}

static bool open_consumer(struct rereading *rereading, const struct consumer *consumer,
                          const bool *tables, struct error *error)
{
    struct arena *arena = &rereading->arena;
    struct positions ends = {arena_array(arena, consumer->feed_count, sizeof *ends.tables), 0};
    for (size_t i = 0; i < consumer->feed_count; i++) {
        const struct table_feed *feed = &consumer->feeds[i];
        if (tables[feed->table_index] &&
            !find_extent(consumer, feed, arena, &ends.tables[ends.table_count++], error))
            return false;
    }
    positions_write(&rereading->ends, ends);
    struct consumer_options options = {
        .kafka = consumer->options.kafka,
        .reader_count = consumer->options.reader_count,
        .tables = arena_copy(arena, tables, consumer->schema->table_count * sizeof *tables),
        .until = buffer_text(&rereading->ends),
        .is_rereading = true,
        .accept_bad_records = true,
    };
    rereading->consumer = consumer_open(consumer->schema, &options, error);
    return rereading->consumer;
}

struct rereading *rereading_open(struct consumer *consumer, const bool *tables, struct error *error)
{
    struct rereading *rereading = memory_zeroed(1, sizeof *rereading);
    rereading->original = consumer;
    if (!consumer_flush(consumer, error) || !open_consumer(rereading, consumer, tables, error)) {
        rereading_close(rereading);
        return NULL;
    }
    rereading->lost =
        arena_array(&rereading->arena, rereading->consumer->feed_count, sizeof *rereading->lost);
    return rereading;
}

void rereading_close(struct rereading *rereading)
{
    if (!rereading)
        return;
    for (size_t i = 0; rereading->lost && i < rereading->consumer->feed_count; i++) {
        tombstone_list_free(&rereading->lost[i].list);
        record_decoder_destroy(rereading->lost[i].decoder);
    }
    consumer_close(rereading->consumer);
    buffer_free(&rereading->ends);
    arena_free(&rereading->arena);
    memory_free(rereading);
}

struct consumer *rereading_consumer(const struct rereading *rereading)
{
    return rereading->consumer;
}

/* Copies outlast a topic that is deleted, and must not delete the rows of the next with its name.
 * That one has no hole where the tombstone was, or else has only records that are newer. */
static bool is_lost_from(const struct table_feed *feed, const struct tombstone *copy)
{
    if ((uint64_t)copy->partition >= feed->partition_count ||
        feed->compaction.oldest_timestamp > MAX(copy->timestamp, copy->kept_at))
        return false;
    const struct feed_partition *partition = &feed->partitions[copy->partition];
    return copy->offset < partition->position.first || compaction_find_gap(partition, copy->offset);
}

static int compare_places(const void *a, const void *b)
{
    const struct tombstone *left = a, *right = b;
    if (left->partition != right->partition)
        return left->partition < right->partition ? -1 : 1;
    return (left->offset > right->offset) - (left->offset < right->offset);
}

static bool recall(struct consumer *consumer, const struct table_feed *feed,
                   struct lost_tombstones *lost, struct error *error)
{
    struct tombstone_list *list = &lost->list;
    lost->decoder = record_decoder_create(feed->table, feed->table->format, error);
    if (!lost->decoder ||
        !tombstone_store_read(feed->compaction.tombstones, consumer->client, list, error))
        return false;
    for (size_t i = 0; i < list->count; i++) {
        if (is_lost_from(feed, &list->items[i]))
            list->items[lost->kept_count++] = list->items[i];
    }
    list->count = lost->kept_count;
    if (list->count > 0)
        qsort(list->items, list->count, sizeof *list->items, compare_places);
    return true;
}

/* The gaps of another log would say nothing of the records that were read from this one. */
static bool check_same_log(const struct rereading *rereading, const struct table_feed *feed,
                           struct error *error)
{
    const struct table_feed *original = consumer_feed(rereading->original, feed->table_index);
    for (size_t i = 0; i < feed->partition_count; i++) {
        if (feed->partitions[i].position.shift != original->partitions[i].position.shift)
            return error_set(error, "topic %s was cut or recreated while table %s read it again",
                             feed->table->topic, feed->table->name);
    }
    return true;
}

bool rereading_recall(struct rereading *rereading, struct error *error)
{
    struct consumer *consumer = rereading->consumer;
    for (size_t i = 0; i < consumer->feed_count; i++) {
        if (!check_same_log(rereading, &consumer->feeds[i], error) ||
            !recall(consumer, &consumer->feeds[i], &rereading->lost[i], error))
            return false;
    }
    return true;
}

static struct lost_tombstones *lost_of(const struct rereading *rereading,
                                       const struct table_feed *feed)
{
    return &rereading->lost[feed - rereading->consumer->feeds];
}

bool rereading_misses(const struct rereading *rereading, size_t table, int64_t partition,
                      int64_t offset)
{
    const struct table_feed *feed = consumer_feed(rereading->consumer, table);
    if ((uint64_t)partition >= feed->partition_count)
        return false;
    struct tombstone place = {.partition = partition,
                              .offset = offset - feed->partitions[partition].position.shift};
    const struct lost_tombstones *lost = lost_of(rereading, feed);
    return compaction_find_gap(&feed->partitions[partition], place.offset) &&
           !(lost->kept_count > 0 &&
             bsearch(&place, lost->list.items, lost->kept_count, sizeof place, compare_places));
}

void rereading_add_tombstones(struct rereading *rereading, size_t table, struct batch *batch)
{
    const struct table_feed *feed = consumer_feed(rereading->consumer, table);
    struct vector *keyed = &batch->columns[feed->table->column_count];
    for (size_t row = 0; row < batch->row_count; row++)
        keyed[KEYED_OFFSET].integers[row] -=
            feed->partitions[keyed[KEYED_PARTITION].integers[row]].position.shift;
    tombstone_store_add(feed->compaction.tombstones, batch, &lost_of(rereading, feed)->list);
}

static struct batch *decode_some(const struct table_feed *feed, struct lost_tombstones *lost)
{
    while (lost->given_count < lost->list.count && record_decoder_has_room(lost->decoder)) {
        const struct tombstone *tombstone = &lost->list.items[lost->given_count++];
        struct record record = {
            .key = tombstone->key,
            .is_tombstone = true,
            .seal = tombstone->seal,
            .timestamp = tombstone->timestamp,
            .partition = tombstone->partition,
            .offset = tombstone->offset + feed->partitions[tombstone->partition].position.shift,
        };
        struct error ignored; /* it was kept for a table with another primary key */
        record_decode(lost->decoder, &record, &ignored);
    }
    return record_decoder_take(lost->decoder);
}

struct batch *rereading_next_tombstones(struct rereading *rereading, size_t *table)
{
    for (size_t i = 0; i < rereading->consumer->feed_count; i++) {
        const struct table_feed *feed = &rereading->consumer->feeds[i];
        struct batch *batch = decode_some(feed, &rereading->lost[i]);
        *table = feed->table_index;
        if (batch)
            return batch;
    }
    return NULL;
}

bool rereading_flush(struct rereading *rereading, struct error *error)
{
    return consumer_flush(rereading->consumer, error);
}
