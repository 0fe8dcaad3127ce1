#include "tests/simulation/kafka/transaction.h"

#include "tests/simulation/chance.h"
#include "tests/simulation/scheduler.h"
#include "tests/simulation/trace.h"

static const double MARKER_PROBABILITY = 0.7;

static struct transaction *transactions;

struct transaction *transaction_fence(const char *id, double timeout_seconds)
{
    struct transaction *transaction = transactions;
    while (transaction && strcmp(transaction->id, id) != 0)
        transaction = transaction->next;
    if (!transaction) {
        struct transaction first = {transactions, arena_string(&lasting, text_of(id)), .epoch = 0};
        transaction = transactions = arena_copy(&lasting, &first, sizeof first);
    }
    if (transaction->state == TRANSACTION_OPEN)
        trace("fences the open transaction of %s", id);
    transaction_end(transaction, false);
    transaction->epoch++;
    transaction->timeout_seconds = timeout_seconds;
    return transaction;
}

bool transaction_is_ending(const struct transaction *transaction)
{
    return transaction->state == TRANSACTION_COMMITTED || transaction->state == TRANSACTION_ABORTED;
}

static void open_if_new(struct transaction *transaction)
{
    if (transaction->state == TRANSACTION_NONE)
        transaction->deadline = scheduler_now() + transaction->timeout_seconds;
    transaction->state = TRANSACTION_OPEN;
}

void transaction_append(struct transaction *transaction, struct log *log, struct log_record record)
{
    open_if_new(transaction);
    record.transaction = transaction;
    log_append(log, record);
    for (size_t i = 0; i < transaction->log_count; i++) {
        if (transaction->logs[i] == log)
            return;
    }
    transaction->logs =
        arena_extend(&lasting, transaction->logs, transaction->log_count, sizeof log);
    transaction->logs[transaction->log_count++] = log;
}

void transaction_add_offsets(struct transaction *transaction,
                             const rd_kafka_topic_partition_list_t *offsets)
{
    if (transaction->offsets)
        trace_failure("the model takes one list of offsets in a transaction");
    open_if_new(transaction);
    transaction->offsets = rd_kafka_topic_partition_list_copy(offsets);
}

void transaction_end(struct transaction *transaction, bool is_committed)
{
    if (transaction->state == TRANSACTION_OPEN)
        transaction->state = is_committed ? TRANSACTION_COMMITTED : TRANSACTION_ABORTED;
}

static void commit_offsets(const rd_kafka_topic_partition_list_t *offsets)
{
    for (int i = 0; i < offsets->cnt; i++) {
        const rd_kafka_topic_partition_t *offset = &offsets->elems[i];
        struct log *log = log_named(offset->topic, offset->partition);
        if (!log)
            continue;
        log->has_commit = true;
        log->committed_offset = offset->offset;
        log->committed_metadata.length = 0;
        buffer_append(&log->committed_metadata, offset->metadata, offset->metadata_size);
        trace_bytes(buffer_text(&log->committed_metadata));
    }
}

static void write_markers(struct transaction *transaction)
{
    bool is_committed = transaction->state == TRANSACTION_COMMITTED;
    size_t left = 0;
    for (size_t i = 0; i < transaction->log_count; i++) {
        if (chance_of(MARKER_PROBABILITY))
            log_append_marker(transaction->logs[i], transaction, is_committed);
        else
            transaction->logs[left++] = transaction->logs[i];
    }
    transaction->log_count = left;
    if (transaction->offsets && chance_of(MARKER_PROBABILITY)) {
        if (is_committed)
            commit_offsets(transaction->offsets);
        rd_kafka_topic_partition_list_destroy(transaction->offsets);
        transaction->offsets = NULL;
    }
    if (left == 0 && !transaction->offsets)
        transaction->state = TRANSACTION_NONE;
}

void transactions_advance(void)
{
    for (struct transaction *each = transactions; each; each = each->next) {
        if (transaction_is_ending(each)) {
            write_markers(each);
        } else if (each->state == TRANSACTION_OPEN && scheduler_now() > each->deadline) {
            trace("the transaction of %s times out", each->id);
            transaction_end(each, false);
            each->epoch++;
        }
    }
}

void offsets_fetch(rd_kafka_topic_partition_t *partition)
{
    const struct log *log = log_named(partition->topic, partition->partition);
    partition->offset = log && log->has_commit ? log->committed_offset : RD_KAFKA_OFFSET_INVALID;
    if (!log || log->committed_metadata.length == 0)
        return;
    partition->metadata_size = log->committed_metadata.length;
    partition->metadata = rd_kafka_mem_malloc(NULL, partition->metadata_size);
    memcpy(partition->metadata, log->committed_metadata.bytes, partition->metadata_size);
}

bool offsets_are_pending(const rd_kafka_topic_partition_list_t *partitions)
{
    for (const struct transaction *each = transactions; each; each = each->next) {
        for (int i = 0; each->offsets && i < partitions->cnt; i++) {
            const rd_kafka_topic_partition_t *wanted = &partitions->elems[i];
            if (rd_kafka_topic_partition_list_find(each->offsets, wanted->topic, wanted->partition))
                return true;
        }
    }
    return false;
}
