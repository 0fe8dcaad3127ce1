#include "ingest/kafka/consumer_fetch.h"

#include <inttypes.h>
#include <sys/param.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/thread.h"

enum { WAIT_MILLIS = 10, HELD_BYTES_MAX = 256 << 10 };

static inline void add_job(struct fetch *fetch, struct job job)
{
    if (fetch->job_count == fetch->job_capacity)
        fetch->jobs =
            memory_grow(fetch->jobs, &fetch->job_capacity, fetch->job_count + 1, sizeof job);
    fetch->jobs[fetch->job_count++] = job;
}

/* Leaves out the record, or those of its rows, that its dead letters rule out. */
static void add_jobs_with_history(struct fetch *fetch, struct job job, struct letter_index history)
{
    struct text *rows = NULL;
    size_t row_count = 0;
    for (size_t i = 0; i < history.count; i++) {
        struct letter_entry *entry = &history.entries[i];
        if (entry->origin.timestamp != job.timestamp ||
            feed_takes_original(fetch->consumer, job.feed, entry))
            continue;
        if (entry->origin.row <= 0)
            return;
        if (!rows)
            rows = record_split(job.feed->table->format, job.value, &fetch->pieces, &row_count);
        if ((size_t)entry->origin.row <= row_count)
            rows[entry->origin.row - 1].bytes = NULL;
    }
    if (!rows) {
        add_job(fetch, job);
        return;
    }
    for (size_t i = 0; i < row_count; i++) {
        job.value = rows[i];
        job.row = (int64_t)i + 1;
        if (job.value.bytes)
            add_job(fetch, job);
    }
}

static void advance(struct consumer *consumer, struct feed_partition *partition, int64_t next)
{
    if (partition->position.next < partition->goal && next >= partition->goal)
        consumer->behind_count--;
    partition->position.next = next;
}

static void accept_record(struct fetch *fetch, struct table_feed *feed,
                          struct feed_partition *partition, const rd_kafka_message_t *message)
{
    struct partition_position *position = &partition->position;
    struct job job = {
        .message = message,
        .feed = feed,
        .value = kafka_value(message),
        .timestamp = rd_kafka_message_timestamp(message, NULL),
    };
    advance(fetch->consumer, partition, message->offset + 1);
    position->taken_count++;
    position->newest_time = MAX(position->newest_time, job.timestamp);
    if (position->oldest == NO_ANCHOR)
        anchor_set_oldest(position, message);

    if (feed->letters.count > 0)
        add_jobs_with_history(
            fetch, job, letter_index_of_record(feed->letters, message->partition, message->offset));
    else
        add_job(fetch, job);
}

/* A batch's checksum does not cover its offset. */
static bool refuse_disorder(const struct table_feed *feed, const rd_kafka_message_t *message,
                            struct error *error)
{
    return error_set(error,
                     "topic %s, partition %d: offset %" PRId64 " follows offset %" PRId64
                     ", so the broker's log is damaged. Make a sound replica the leader, or "
                     "restore the segment, and nothing is lost",
                     feed->table->topic, message->partition, message->offset,
                     feed->partitions[message->partition].position.next - 1);
}

/* Takes records of one partition, or the news of its end. They come in order, so an offset that is
 * skipped held nothing: a transaction's marker, or a record that was aborted or compacted away. */
static bool accept_run(struct fetch *fetch, struct table_feed *feed, rd_kafka_message_t *const *run,
                       size_t count, struct error *error)
{
    struct consumer *consumer = fetch->consumer;
    const rd_kafka_message_t *last = run[count - 1];
    struct feed_partition *partition = &feed->partitions[last->partition];
    if (partition->broker == NO_BROKER)
        partition->broker = rd_kafka_message_broker_id(run[0]);
    if (partition->broker != rd_kafka_message_broker_id(last)) {
        consumer->needs_review = true;
        return true;
    }
    /* What a rebuild is sent beyond its goal is neither taken nor missing. */
    int64_t limit = consumer->is_rebuilding ? partition->goal : INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        const rd_kafka_message_t *message = run[i];
        int64_t offset = MIN(message->offset, limit);
        if (offset > partition->position.next)
            compaction_note_gap(consumer, partition, offset);
        if (offset < partition->position.next) {
            /* Another table of the same topic may be further behind. */
            if (!message->err && partition->position.next > partition->fetched_from)
                return refuse_disorder(feed, message, error);
        } else if (message->err || offset == limit) {
            advance(consumer, partition, offset);
        } else {
            accept_record(fetch, feed, partition, message);
        }
    }
    if (!last->err && !consumer->is_rebuilding && last->offset + 1 == partition->position.next)
        anchor_set_last(&partition->position, last);
    return true;
}

static bool is_for_feed(const rd_kafka_message_t *message, const struct table_feed *feed)
{
    return feed->topic == message->rkt && (size_t)message->partition < feed->partition_count;
}

static bool heed_error(struct consumer *consumer, const rd_kafka_message_t *message,
                       struct error *error)
{
    if (kafka_is_damage(message->err)) {
        for (size_t i = 0; i < consumer->feed_count; i++) {
            if (is_for_feed(message, &consumer->feeds[i]))
                consumer->feeds[i].partitions[message->partition].has_met_damage = true;
        }
        consumer->needs_review = true;
        return true;
    }
    const char *topic = message->rkt ? rd_kafka_topic_name(message->rkt) : "(none)";
    switch (message->err) {
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
    case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
        consumer->needs_review = true;
        return true;
    /* After these, librdkafka would skip records, or try for ever. */
    case RD_KAFKA_RESP_ERR__FATAL:
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
        consumer->needs_review = true;
        return kafka_fail(consumer->client, message->err, error, "read topic %s, partition %d",
                          topic, message->partition);
    default:
        log_warning("Kafka: %s", rd_kafka_message_errstr(message));
        return true;
    }
}

/* How many messages, from the first on, are records of one partition. Any other stands alone. */
static size_t measure_run(rd_kafka_message_t *const *messages, size_t count)
{
    const rd_kafka_message_t *first = messages[0];
    size_t length = 1;
    while (!first->err && length < count && !messages[length]->err &&
           messages[length]->rkt == first->rkt && messages[length]->partition == first->partition)
        length++;
    return length;
}

/* Once a review is due, the rest is dropped: the review fetches it again if it still counts. */
static bool accept_messages(struct fetch *fetch, struct error *error)
{
    struct consumer *consumer = fetch->consumer;
    if (fetch->message_count > 0 && consumer_was_interrupted(consumer))
        consumer->needs_review = true;
    bool is_good = true;
    for (size_t i = 0, length; is_good && i < fetch->message_count && !consumer->needs_review;
         i += length) {
        rd_kafka_message_t *const *run = fetch->messages + i;
        length = measure_run(run, fetch->message_count - i);
        if (run[0]->err && run[0]->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
            is_good = heed_error(consumer, run[0], error);
            continue;
        }
        for (size_t j = 0; is_good && j < consumer->feed_count; j++) {
            if (is_for_feed(run[0], &consumer->feeds[j]))
                is_good = accept_run(fetch, &consumer->feeds[j], run, length, error);
        }
    }
    return is_good;
}

/* librdkafka waits for as many messages as it is asked for, so only the first is waited for. The
 * steps then double, which keeps a take small when its records turn out large. */
static void dequeue(struct fetch *fetch, int wait_millis)
{
    rd_kafka_queue_t *queue = fetch->consumer->queue;
    size_t byte_count = 0;
    while (fetch->message_count < HELD_MESSAGES_MAX && byte_count < HELD_BYTES_MAX) {
        size_t held = fetch->message_count;
        rd_kafka_message_t **into = fetch->messages + held;
        size_t wanted = held ? held : 1;
        ssize_t got = rd_kafka_consume_batch_queue(queue, held ? 0 : wait_millis, into, wanted);
        for (ssize_t i = 0; i < got; i++, fetch->message_count++)
            byte_count += into[i]->len;
        if (got < (ssize_t)wanted)
            return;
    }
    fetch->consumer->has_backlog = true;
}

static void release_messages(struct fetch *fetch)
{
    for (size_t i = 0; i < fetch->message_count; i++)
        rd_kafka_message_destroy(fetch->messages[i]);
    fetch->message_count = fetch->job_count = 0;
    arena_reset(&fetch->pieces);
}

bool fetch_next(struct fetch *fetch, struct error *error)
{
    struct consumer *consumer = fetch->consumer;
    release_messages(fetch);
    if (consumer->needs_review || letter_box_is_full(consumer->letter_box)) {
        clock_sleep(WAIT_MILLIS / 1000.0);
        return true;
    }
    int64_t deadline = clock_utc_micros() + WAIT_MILLIS * INT64_C(1000);
    if (!thread_lock_by(&consumer->lock, deadline))
        return true;
    int64_t left = (deadline - clock_utc_micros()) / 1000;
    if (!consumer->needs_review)
        dequeue(fetch, left < 0 || left > WAIT_MILLIS ? 0 : (int)left);
    bool is_good = accept_messages(fetch, error);
    pthread_mutex_unlock(&consumer->lock);
    return is_good;
}

void fetch_free(struct fetch *fetch)
{
    release_messages(fetch);
    memory_free(fetch->jobs);
    arena_free(&fetch->pieces);
}
