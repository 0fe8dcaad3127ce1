#include "ingest/kafka/consumer.h"

#include <sys/param.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/memory.h"
#include "ingest/formats/record.h"
#include "ingest/kafka/consumer_parts.h"

static const char *group_of(struct consumer *consumer)
{
    return arena_printf(&consumer->arena, "tally-%s", consumer->schema->name);
}

static struct kafka_client *connect_consumer(struct consumer *consumer, struct error *error)
{
    const struct kafka_property properties[] = {
        {"group.id", group_of(consumer)},
        {"fetch.wait.max.ms", "50"},
        {"fetch.error.backoff.ms", "100"},
        {"fetch.queue.backoff.ms", "5"},
        {"max.partition.fetch.bytes", "2097152"},
        {"fetch.max.bytes", "8388608"},
        {"queued.min.messages", "100000"},
        {"queued.max.messages.kbytes", "32768"},
        {NULL, NULL},
    };
    return kafka_connect(&consumer->options.kafka, RD_KAFKA_CONSUMER, properties, error);
}

static void restore_feed(struct table_feed *feed, const struct table_position *saved,
                         bool is_rebuilding)
{
    feed->has_gaps = saved->has_gaps;
    feed->saved_dead_letters = saved->dead_letters;
    feed->position_count = saved->partition_count;
    feed->partitions = memory_zeroed(saved->partition_count + 1, sizeof *feed->partitions);
    for (size_t i = 0; i < saved->partition_count; i++) {
        struct feed_partition *partition = &feed->partitions[i];
        *partition = feed_partition_at(saved->partitions[i]);
        partition->position.event_time = partition->position.sent_time = NO_TIME;
        partition->position.backfilled = partition->position.backfilled_count = 0;
        compaction_upgrade_position(&partition->position, saved->has_gaps);
        if (is_rebuilding) {
            partition->goal = partition->position.next;
            partition->position.next = partition->position.first;
            partition->owed_count = partition->position.taken_count;
            partition->position.taken_count = 0;
        }
    }
    if (is_rebuilding)
        return;
    feed->records = saved->records;
    feed->rows = feed->judged_rows = saved->rows;
    feed->dead_letters = feed->judged_dead_letters = saved->dead_letters;
    feed->logged_dead_letters = saved->dead_letters;
}

static bool create_feeds(struct consumer *consumer, struct error *error)
{
    const struct schema *schema = consumer->schema;
    const struct consumer_options *options = &consumer->options;
    struct arena *arena = &consumer->arena;
    struct positions positions;
    if (!positions_read(consumer->is_rebuilding ? options->until : options->resume, arena,
                        &positions, error))
        return false;

    consumer->feeds = arena_array(arena, schema->table_count, sizeof *consumer->feeds);
    for (size_t i = 0; i < schema->table_count; i++) {
        if (options->tables && !options->tables[i])
            continue;
        struct table_feed *feed = &consumer->feeds[consumer->feed_count++];
        feed->table = &schema->tables[i];
        feed->table_index = i;
        feed->reader_name = arena_printf(arena, "%s/%s", schema->name, feed->table->name);
        feed->reads_seals = record_seal_matters(feed->table);
        const struct table_position *saved = positions_find(positions, feed->table);
        feed->is_new = !saved && !consumer->is_rebuilding;
        if (saved)
            restore_feed(feed, saved, consumer->is_rebuilding);
    }
    return true;
}

static bool create_readers(struct consumer *consumer, struct error *error)
{
    for (size_t i = 0; i < consumer->options.reader_count; i++) {
        consumer->readers[i] = topic_reader_create(consumer, error);
        if (!consumer->readers[i])
            return false;
    }
    return true;
}

static bool open_watermarks(struct consumer *consumer, struct error *error)
{
    for (size_t i = 0; i < consumer->feed_count; i++) {
        struct table_feed *feed = &consumer->feeds[i];
        if (feed->table->dedupe_column == NO_COLUMN)
            continue;
        feed->low_watermark = low_watermark_open(feed->table, &consumer->options.kafka, error);
        if (!feed->low_watermark)
            return false;
    }
    return true;
}

/* A cluster commits in its transactions. */
static bool open_committer(struct consumer *consumer, struct error *error)
{
    if (consumer->is_rebuilding || consumer->options.shards)
        return true;
    consumer->committer = committer_open(&consumer->options.kafka, group_of(consumer), error);
    return consumer->committer;
}

static bool start_reading(struct consumer *consumer, struct error *error)
{
    consumer->client = connect_consumer(consumer, error);
    if (!consumer->client)
        return false;
    rd_kafka_t *handle = kafka_handle(consumer->client);
    consumer->queue = rd_kafka_queue_get_consumer(handle);

    for (size_t i = 0; i < consumer->feed_count; i++) {
        struct table_feed *feed = &consumer->feeds[i];
        feed->topic = rd_kafka_topic_new(handle, feed->table->topic, NULL);
    }
    if (!consumer_review(consumer, error) || !consumer_load_letter_index(consumer, error))
        return false;
    for (size_t i = 0; i < consumer->feed_count; i++) {
        if (!compaction_start(consumer, &consumer->feeds[i], error))
            return false;
    }
    consumer->is_open = true;
    consumer->is_reachable = true;
    consumer->watcher = watcher_start(consumer);
    return true;
}

struct consumer *consumer_open(const struct schema *schema, const struct consumer_options *options,
                               struct error *error)
{
    struct consumer *consumer = memory_zeroed(1, sizeof *consumer);
    consumer->schema = schema;
    consumer->options = *options;
    consumer->is_rebuilding = options->until.length > 0;
    consumer->letter_box = letter_box_create(&consumer->options.kafka, schema);
    consumer->readers =
        arena_array(&consumer->arena, options->reader_count, sizeof(struct reader *));
    pthread_mutex_init(&consumer->lock, NULL);
    pthread_mutex_init(&consumer->letter_lock, NULL);
    pthread_mutex_init(&consumer->time_lock, NULL);
    if (create_feeds(consumer, error) && create_readers(consumer, error) &&
        (consumer->is_rebuilding || letter_box_load_key(consumer->letter_box, error)) &&
        open_watermarks(consumer, error) && start_reading(consumer, error) &&
        open_committer(consumer, error))
        return consumer;
    consumer_close(consumer);
    return NULL;
}

void consumer_commit(struct consumer *consumer)
{
    size_t count = consumer_partition_count(consumer);
    if (!consumer->committer || count == 0)
        return;
    rd_kafka_topic_partition_list_t *offsets = rd_kafka_topic_partition_list_new((int)count);
    for (size_t i = 0; i < count; i++) {
        struct partition_status status = consumer_partition(consumer, i);
        const char *topic = consumer->schema->tables[status.table].topic;
        rd_kafka_topic_partition_list_add(offsets, topic, status.partition)->offset = status.offset;
    }
    committer_offer(consumer->committer, offsets);
}

static void stop_reading(struct consumer *consumer)
{
    for (size_t i = 0; i < consumer->feed_count; i++) {
        if (consumer->feeds[i].topic)
            rd_kafka_topic_destroy(consumer->feeds[i].topic);
    }
    rd_kafka_queue_destroy(consumer->queue);
    kafka_disconnect(consumer->client);
}

void consumer_close(struct consumer *consumer)
{
    if (!consumer)
        return;
    watcher_stop(consumer->watcher);
    for (size_t i = 0; i < consumer->options.reader_count; i++)
        topic_reader_destroy(consumer->readers[i]);
    letter_box_destroy(consumer->letter_box);
    committer_close(consumer->committer);
    kafka_disconnect(consumer->inspector);
    if (consumer->client)
        stop_reading(consumer);
    for (size_t i = 0; i < consumer->feed_count; i++) {
        compaction_free(&consumer->feeds[i]);
        low_watermark_close(consumer->feeds[i].low_watermark);
        memory_free(consumer->feeds[i].partitions);
    }
    pthread_mutex_destroy(&consumer->lock);
    pthread_mutex_destroy(&consumer->letter_lock);
    pthread_mutex_destroy(&consumer->time_lock);
    arena_free(&consumer->arena);
    memory_free(consumer);
}

struct reader *consumer_reader(struct consumer *consumer, size_t index)
{
    return consumer->readers[index];
}

bool consumer_has_pending(const struct consumer *consumer)
{
    for (size_t i = 0; i < consumer->options.reader_count; i++) {
        if (consumer->readers[i]->has_pending(consumer->readers[i]))
            return true;
    }
    return false;
}

static bool inspect_logs(struct consumer *consumer, bool is_urgent, struct error *error)
{
    bool is_due = is_urgent || clock_seconds() >= consumer->spot_check_due;
    if (is_due && consumer->is_reachable && !consumer_was_interrupted(consumer))
        consumer_spot_check(consumer);
    if (!consumer->needs_review || !consumer->is_reachable)
        return true;
    if (consumer_review(consumer, error))
        return true;
    if (error->kind != ERROR_UNAVAILABLE)
        return false;
    log_warning("%s; will try again", error->message);
    consumer->is_reachable = false;
    return true;
}

bool consumer_maintain(struct consumer *consumer, struct error *error)
{
    rd_kafka_poll(kafka_handle(consumer->client), 0);
    committer_poll(consumer->committer);
    if (consumer->is_rebuilding && consumer_at_end(consumer))
        consumer_settle_counts(consumer);
    return inspect_logs(consumer, false, error) &&
           consumer_check_bad_records(consumer, false, error) &&
           letter_box_send(consumer->letter_box, error) && compaction_maintain(consumer, error);
}

bool consumer_at_end(const struct consumer *consumer)
{
    return consumer->behind_count == 0;
}

const char *consumer_loss(const struct consumer *consumer)
{
    return consumer->loss;
}

int64_t consumer_lost_letters(const struct consumer *consumer, size_t table)
{
    const struct table_feed *feed = consumer_feed(consumer, table);
    return feed ? MAX(0, feed->saved_dead_letters - (int64_t)feed->letters.count) : 0;
}

const char *consumer_last_cause(const struct consumer *consumer, size_t table)
{
    return consumer_feed(consumer, table)->last_cause.message;
}

bool consumer_flush(struct consumer *consumer, struct error *error)
{
    bool is_rare = !consumer->options.shards; /* a cluster flushes at every tick */
    return inspect_logs(consumer, is_rare, error) &&
           consumer_check_bad_records(consumer, is_rare, error) &&
           letter_box_flush(consumer->letter_box, error) && compaction_flush(consumer, error);
}

static struct table_position position_of(const struct consumer *consumer,
                                         const struct table_feed *feed, struct arena *arena)
{
    struct table_position position = {
        .table = text_of(feed->table->name),
        .topic = text_of(feed->table->topic),
        .records = feed->records,
        .rows = feed->rows,
        .dead_letters = feed->dead_letters,
        .has_gaps = feed->has_gaps,
        .partitions = arena_array(arena, feed->position_count, sizeof *position.partitions),
        .partition_count = feed->position_count,
    };
    for (size_t i = 0; i < feed->position_count; i++) {
        struct partition_position *at = &position.partitions[i];
        *at = feed->partitions[i].position;
        if (consumer->is_rebuilding) /* beyond the goal it passes over records, and takes none */
            at->next = MIN(at->next, feed->partitions[i].goal);
    }
    return position;
}

struct positions consumer_positions(const struct consumer *consumer, struct arena *arena)
{
    assert(
        !consumer_has_pending(consumer)); /* or they would be past rows that were never counted */
    struct table_position *tables = arena_array(arena, consumer->feed_count, sizeof *tables);
    for (size_t i = 0; i < consumer->feed_count; i++)
        tables[i] = position_of(consumer, &consumer->feeds[i], arena);
    return (struct positions){tables, consumer->feed_count};
}

struct table_feed *consumer_feed(const struct consumer *consumer, size_t table)
{
    for (size_t i = 0; i < consumer->feed_count; i++) {
        if (consumer->feeds[i].table_index == table)
            return &consumer->feeds[i];
    }
    return NULL;
}

bool consumer_advance_watermark(struct consumer *consumer, size_t table,
                                const struct table_position *shared, struct watermark *out)
{
    const struct table_feed *feed = consumer_feed(consumer, table);
    if (!feed || !feed->low_watermark)
        return false;
    struct arena arena = {0};
    struct table_position position = shared ? *shared : position_of(consumer, feed, &arena);
    bool has_moved = low_watermark_advance(feed->low_watermark, &position, out);
    arena_free(&arena);
    return has_moved;
}

size_t consumer_partition_count(const struct consumer *consumer)
{
    size_t count = 0;
    for (size_t i = 0; i < consumer->feed_count; i++)
        count += consumer->feeds[i].partition_count;
    return count;
}

static int64_t lag_of(const struct consumer *consumer, const struct table_feed *feed, size_t number)
{
    const struct feed_partition *partition = &feed->partitions[number];
    int64_t low;
    int64_t end = 0;
    if (!consumer->is_rebuilding)
        rd_kafka_get_watermark_offsets(kafka_handle(consumer->client), feed->table->topic,
                                       (int32_t)number, &low, &end);
    end = MAX(end, partition->goal);
    return end > partition->position.next ? end - partition->position.next : 0;
}

struct partition_status consumer_partition(const struct consumer *consumer, size_t index)
{
    const struct table_feed *feed = consumer->feeds;
    for (; index >= feed->partition_count; feed++)
        index -= feed->partition_count;
    return (struct partition_status){
        .table = feed->table_index,
        .partition = (int32_t)index,
        .offset = feed->partitions[index].position.next,
        .lag = lag_of(consumer, feed, index),
    };
}

struct table_status consumer_table(const struct consumer *consumer, size_t table)
{
    const struct table_feed *feed = consumer_feed(consumer, table);
    if (!feed)
        return (struct table_status){0};
    struct table_status status = {feed->records, feed->rows, feed->dead_letters, 0};
    for (size_t i = 0; i < feed->partition_count; i++)
        status.lag += lag_of(consumer, feed, i);
    return status;
}
