#include <math.h>
#include <sys/param.h>

#include "core/memory.h"
#include "tests/simulation/chance.h"
#include "tests/simulation/kafka/broker.h"
#include "tests/simulation/kafka/client.h"
#include "tests/simulation/scheduler.h"

static const double FETCH_SECONDS = 0.02;

/* A fetch leaves out some partitions, as if they were on a slower broker. */
static const double FETCHED_PROBABILITY = 0.8;

struct message {
    rd_kafka_message_t public;
    struct log_record record;
};

static void add_cursor(rd_kafka_queue_t *queue, rd_kafka_topic_t *topic, int32_t partition,
                       int64_t offset)
{
    rd_kafka_t *client = queue->client;
    client->cursors = memory_grow(client->cursors, &client->cursor_capacity,
                                  client->cursor_count + 1, sizeof *client->cursors);
    client->cursors[client->cursor_count++] = (struct cursor){
        .queue = queue,
        .topic = topic,
        .partition = partition,
        .log = log_named(topic->name, partition),
        .next = offset,
        .fetched_end = offset,
        .reported_end = -1,
    };
    queue->fetch_due = scheduler_now() + broker_latency();
}

rd_kafka_resp_err_t rd_kafka_assign(rd_kafka_t *client, const rd_kafka_topic_partition_list_t *list)
{
    if (client->member)
        member_answer(client->member);
    client->cursor_count = 0;
    for (int i = 0; list && i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *item = &list->elems[i];
        add_cursor(&client->queue, rd_kafka_topic_new(client, item->topic, NULL), item->partition,
                   item->offset);
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

int rd_kafka_consume_start_queue(rd_kafka_topic_t *topic, int32_t partition, int64_t offset,
                                 rd_kafka_queue_t *queue)
{
    add_cursor(queue, topic, partition, offset);
    return 0;
}

int rd_kafka_consume_stop(rd_kafka_topic_t *topic, int32_t partition)
{
    rd_kafka_t *client = topic->client;
    for (size_t i = 0; i < client->cursor_count; i++) {
        if (client->cursors[i].topic == topic && client->cursors[i].partition == partition)
            client->cursors[i] = client->cursors[--client->cursor_count];
    }
    return 0;
}

static void fetch(struct cursor *cursor, int64_t limit, bool reads_uncommitted)
{
    const struct log *log = cursor->log;
    if (log && cursor->next == RD_KAFKA_OFFSET_BEGINNING)
        cursor->next = cursor->fetched_end = log->low;
    if (!log || cursor->next < log->low || cursor->next > log->end) {
        cursor->notice =
            log ? RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET : RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION;
        cursor->is_halted = true;
        return;
    }
    int64_t end = reads_uncommitted ? log->end : log->stable;
    cursor->fetched_end = MIN(end, cursor->next + limit);
    if (cursor->next == end && cursor->next != cursor->reported_end) {
        cursor->notice = RD_KAFKA_RESP_ERR__PARTITION_EOF;
        cursor->reported_end = cursor->next;
    }
}

static void fetch_if_due(rd_kafka_queue_t *queue)
{
    rd_kafka_t *client = queue->client;
    if (scheduler_now() < queue->fetch_due)
        return;
    /* A real client would have gone on fetching while nobody asked. */
    int64_t fetch_count = 1 + (int64_t)((scheduler_now() - queue->fetch_due) / FETCH_SECONDS);
    queue->fetch_due = scheduler_now() + FETCH_SECONDS + broker_latency();
    if (process_is_cut_off(client->process))
        return;
    client->is_connected = true;
    for (size_t i = 0; i < client->cursor_count; i++) {
        struct cursor *cursor = &client->cursors[i];
        bool is_drained = cursor->next >= cursor->fetched_end && !cursor->notice;
        if (cursor->queue == queue && is_drained && !cursor->is_halted &&
            chance_of(FETCHED_PROBABILITY))
            fetch(cursor, fetch_count * broker_fetch_limit(), client->conf.reads_uncommitted);
    }
}

static rd_kafka_message_t *create_message(const struct cursor *cursor, struct log_record record)
{
    struct message message = {
        .public = {.err = cursor->notice,
                   .rkt = cursor->topic,
                   .partition = cursor->partition,
                   .offset = cursor->next,
                   .key = (void *)record.key.bytes,
                   .key_len = record.key.length,
                   .payload = (void *)record.value.bytes,
                   .len = record.value.length},
        .record = record,
    };
    return memory_copy(&message, sizeof message);
}

static rd_kafka_message_t *take_from(struct cursor *cursor, bool reads_uncommitted)
{
    rd_kafka_message_t *message = NULL;
    if (cursor->notice)
        message = create_message(cursor, (struct log_record){.timestamp = -1});
    cursor->notice = RD_KAFKA_RESP_ERR_NO_ERROR;
    for (; !message && cursor->next < cursor->fetched_end; cursor->next++) {
        struct log_record record = cursor->log->records[cursor->next];
        if (!record.is_hidden && (!record.is_aborted || reads_uncommitted))
            message = create_message(cursor, record);
    }
    return message;
}

static rd_kafka_message_t *take(rd_kafka_queue_t *queue)
{
    rd_kafka_t *client = queue->client;
    size_t count = client->cursor_count, first = count ? chance_below(count) : 0;
    rd_kafka_message_t *message = NULL;
    for (size_t i = first; !message && i < first + count; i++) {
        struct cursor *cursor = &client->cursors[i < count ? i : i - count];
        if (cursor->queue == queue)
            message = take_from(cursor, client->conf.reads_uncommitted);
    }
    return message;
}

rd_kafka_message_t *rd_kafka_consume_queue(rd_kafka_queue_t *queue, int millis)
{
    double deadline = deadline_in(millis);
    for (;;) {
        fetch_if_due(queue);
        rd_kafka_message_t *message = take(queue);
        if (message || scheduler_now() >= deadline)
            return message;
        scheduler_sleep(fmin(deadline, queue->fetch_due) - scheduler_now());
    }
}

rd_kafka_message_t *rd_kafka_consumer_poll(rd_kafka_t *client, int millis)
{
    return rd_kafka_consume_queue(&client->queue, millis);
}

ssize_t rd_kafka_consume_batch_queue(rd_kafka_queue_t *queue, int millis,
                                     rd_kafka_message_t **messages, size_t wanted)
{
    size_t count = 0;
    while (count < wanted && (messages[count] = rd_kafka_consume_queue(queue, count ? 0 : millis)))
        count++;
    return (ssize_t)count;
}

size_t rd_kafka_queue_length(rd_kafka_queue_t *queue)
{
    size_t length = 0;
    for (size_t i = 0; i < queue->client->cursor_count; i++) {
        const struct cursor *cursor = &queue->client->cursors[i];
        if (cursor->queue == queue && cursor->next < cursor->fetched_end)
            length += (size_t)(cursor->fetched_end - cursor->next);
    }
    return length;
}

void rd_kafka_message_destroy(rd_kafka_message_t *message)
{
    memory_free(message);
}

const char *rd_kafka_message_errstr(const rd_kafka_message_t *message)
{
    return rd_kafka_err2str(message->err);
}

int32_t rd_kafka_message_broker_id(const rd_kafka_message_t *)
{
    return 0;
}

int64_t rd_kafka_message_timestamp(const rd_kafka_message_t *message, rd_kafka_timestamp_type_t *)
{
    return ((const struct message *)message)->record.timestamp;
}

rd_kafka_resp_err_t rd_kafka_message_headers(const rd_kafka_message_t *message,
                                             rd_kafka_headers_t **headers)
{
    *headers = ((const struct message *)message)->record.headers;
    return *headers ? RD_KAFKA_RESP_ERR_NO_ERROR : RD_KAFKA_RESP_ERR__NOENT;
}
