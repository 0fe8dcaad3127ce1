#include "tests/simulation/kafka/log.h"

#include "core/clock.h"
#include "tests/simulation/scheduler.h"
#include "tests/simulation/trace.h"

static struct topic *topics;

struct topic *topic_create(const char *name, int partition_count)
{
    struct topic topic = {
        .next = topics,
        .name = arena_string(&lasting, text_of(name)),
        .partition_count = partition_count,
        .logs = arena_array(&lasting, (size_t)partition_count, sizeof(struct log)),
    };
    return topics = arena_copy(&lasting, &topic, sizeof topic);
}

struct topic *topic_named(const char *name)
{
    struct topic *topic = topics;
    while (topic && strcmp(topic->name, name) != 0)
        topic = topic->next;
    return topic;
}

struct log *log_named(const char *name, int32_t partition)
{
    struct topic *topic = topic_named(name);
    return topic && partition >= 0 && partition < topic->partition_count ? &topic->logs[partition]
                                                                         : NULL;
}

void log_append(struct log *log, struct log_record record)
{
    trace_bytes(record.value);
    log->records = arena_extend(&lasting, log->records, (size_t)log->end, sizeof record);
    log->records[log->end++] = record;
    while (log->stable < log->end && !log->records[log->stable].transaction)
        log->stable++;
}

void log_append_marker(struct log *log, const struct transaction *transaction, bool is_committed)
{
    for (int64_t offset = log->stable; offset < log->end; offset++) {
        struct log_record *record = &log->records[offset];
        if (record->transaction == transaction) {
            record->transaction = NULL;
            record->is_aborted = !is_committed;
        }
    }
    log_append(log, (struct log_record){.is_hidden = true});
}

static bool is_replaced(const struct log *log, int64_t offset)
{
    for (int64_t later = offset + 1; later < log->end; later++) {
        if (text_equal(log->records[later].key, log->records[offset].key))
            return true;
    }
    return false;
}

void log_compact(struct log *log)
{
    int64_t horizon = clock_utc_micros() / 1000 - TOMBSTONE_MILLIS;
    for (int64_t offset = log->low; offset < log->end - 1; offset++) {
        struct log_record *record = &log->records[offset];
        if (!record->is_hidden)
            record->is_hidden =
                is_replaced(log, offset) || (!record->value.bytes && record->timestamp < horizon);
    }
}
