#include <math.h>
#include <stdarg.h>

#include "core/clock.h"
#include "core/hash.h"
#include "core/memory.h"
#include "tests/simulation/chance.h"
#include "tests/simulation/kafka/client.h"
#include "tests/simulation/scheduler.h"
#include "tests/simulation/trace.h"

static const double DELIVERY_SECONDS = 300; /* message.timeout.ms */

static struct text take_bytes(va_list *arguments)
{
    const char *bytes = va_arg(*arguments, const char *);
    size_t length = va_arg(*arguments, size_t);
    return (struct text){bytes ? arena_string(&lasting, (struct text){bytes, length}) : NULL,
                         length};
}

static void take_fields(va_list *arguments, struct outgoing *outgoing, int32_t *partition)
{
    struct log_record *record = &outgoing->record;
    for (int field; (field = va_arg(*arguments, int)) != RD_KAFKA_VTYPE_END;) {
        if (field == RD_KAFKA_VTYPE_RKT)
            outgoing->topic = va_arg(*arguments, rd_kafka_topic_t *);
        else if (field == RD_KAFKA_VTYPE_PARTITION)
            *partition = va_arg(*arguments, int32_t);
        else if (field == RD_KAFKA_VTYPE_MSGFLAGS)
            (void)va_arg(*arguments, int);
        else if (field == RD_KAFKA_VTYPE_KEY)
            record->key = take_bytes(arguments);
        else if (field == RD_KAFKA_VTYPE_VALUE)
            record->value = take_bytes(arguments);
        else if (field == RD_KAFKA_VTYPE_TIMESTAMP)
            record->timestamp = va_arg(*arguments, int64_t);
        else if (field == RD_KAFKA_VTYPE_HEADERS)
            record->headers = va_arg(*arguments, rd_kafka_headers_t *);
        else
            trace_failure("the model's rd_kafka_producev() lacks field %d", field);
    }
}

rd_kafka_resp_err_t rd_kafka_producev(rd_kafka_t *client, ...)
{
    if (client->fatal_error)
        return RD_KAFKA_RESP_ERR__FATAL;
    struct outgoing outgoing = {0};
    int32_t partition = RD_KAFKA_PARTITION_UA;
    va_list arguments;
    va_start(arguments, client);
    take_fields(&arguments, &outgoing, &partition);
    va_end(arguments);

    const struct topic *topic = outgoing.topic ? topic_named(outgoing.topic->name) : NULL;
    if (!topic)
        return RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC;
    if (partition == RD_KAFKA_PARTITION_UA)
        partition = (int32_t)(hash_text(outgoing.record.key, 0) % (size_t)topic->partition_count);
    outgoing.log = &topic->logs[partition];
    if (outgoing.record.timestamp == 0)
        outgoing.record.timestamp = clock_utc_micros() / 1000;
    client->outbox = memory_grow(client->outbox, &client->outbox_capacity, client->outbox_count + 1,
                                 sizeof outgoing);
    client->outbox[client->outbox_count++] = outgoing;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

void client_drop_outbox(rd_kafka_t *client)
{
    for (size_t i = 0; i < client->outbox_count; i++) {
        if (client->outbox[i].record.headers)
            rd_kafka_headers_destroy(client->outbox[i].record.headers);
    }
    client->outbox_count = 0;
}

static void fail_outbox(rd_kafka_t *client, rd_kafka_resp_err_t code)
{
    if (client->outbox_count > 0) {
        rd_kafka_message_t report = {.err = code, .rkt = client->outbox[0].topic};
        client->conf.on_delivery(client, &report, client->conf.opaque);
    }
    client_drop_outbox(client);
}

/* As the broker finds when a request arrives. */
static bool is_fenced(rd_kafka_t *client)
{
    if (client->transaction && client->transaction->epoch != client->epoch) {
        client->fatal_error = RD_KAFKA_RESP_ERR__FENCED;
        fail_outbox(client, RD_KAFKA_RESP_ERR__PURGE_QUEUE);
    }
    return client->fatal_error;
}

void client_deliver(rd_kafka_t *client, size_t count)
{
    struct transaction *transaction = client->transaction;
    if (process_is_paused(client->process) || process_is_cut_off(client->process) ||
        is_fenced(client) || (transaction && transaction_is_ending(transaction)))
        return;
    for (size_t i = 0; i < count; i++) {
        const struct outgoing *outgoing = &client->outbox[i];
        if (transaction)
            transaction_append(transaction, outgoing->log, outgoing->record);
        else
            log_append(outgoing->log, outgoing->record);
    }
    client->outbox_count -= count;
    memmove(client->outbox, client->outbox + count, client->outbox_count * sizeof *client->outbox);
}

static bool flush(rd_kafka_t *client, double deadline)
{
    while (client->outbox_count > 0) {
        if (!client_travel(client, deadline)) {
            fail_outbox(client, RD_KAFKA_RESP_ERR__MSG_TIMED_OUT);
            return false;
        }
        if (client->outbox_count > 0)
            client_deliver(client, client->outbox_count);
    }
    return true;
}

rd_kafka_resp_err_t rd_kafka_flush(rd_kafka_t *client, int)
{
    flush(client, scheduler_now() + DELIVERY_SECONDS);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_resp_err_t rd_kafka_fatal_error(rd_kafka_t *client, char *, size_t)
{
    return client->fatal_error;
}

static rd_kafka_error_t *outcome(rd_kafka_resp_err_t code)
{
    return code ? rd_kafka_error_new(code, "%s", rd_kafka_err2str(code)) : NULL;
}

/* Carries a request to the coordinator, which puts it off while the last transaction is ending. */
static rd_kafka_resp_err_t reach_coordinator(rd_kafka_t *client, double deadline)
{
    process_step();
    do {
        if (!client_travel(client, deadline))
            return RD_KAFKA_RESP_ERR__TIMED_OUT;
        if (is_fenced(client))
            return client->fatal_error;
    } while (transaction_is_ending(client->transaction));
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_error_t *answer(rd_kafka_t *client, double deadline)
{
    process_step();
    return client_travel(client, deadline) ? NULL : outcome(RD_KAFKA_RESP_ERR__TIMED_OUT);
}

/* A refusal that is due comes at this point with that probability. */
static bool is_refused(rd_kafka_t *client, double probability, const char *what)
{
    if (!client->process->is_refused || !chance_of(probability))
        return false;
    trace("Kafka %s", what);
    client->process->is_refused = false;
    client->process->disturbed_until = fmax(client->process->disturbed_until, scheduler_now());
    return true;
}

rd_kafka_error_t *rd_kafka_init_transactions(rd_kafka_t *client, int millis)
{
    double deadline = deadline_in(millis);
    if (!client_travel(client, deadline))
        return outcome(RD_KAFKA_RESP_ERR__TIMED_OUT);
    client->transaction =
        transaction_fence(client->conf.transactional_id, client->conf.transaction_seconds);
    client->epoch = client->transaction->epoch;
    return outcome(reach_coordinator(client, deadline));
}

rd_kafka_error_t *rd_kafka_begin_transaction(rd_kafka_t *client)
{
    return outcome(client->fatal_error);
}

/* The group's generation is checked here, and not again when the transaction commits. */
rd_kafka_error_t *
rd_kafka_send_offsets_to_transaction(rd_kafka_t *client,
                                     const rd_kafka_topic_partition_list_t *offsets,
                                     const rd_kafka_consumer_group_metadata_t *proof, int millis)
{
    double deadline = deadline_in(millis);
    rd_kafka_resp_err_t code = reach_coordinator(client, deadline);
    if (!code)
        code = group_admit(proof->member_id, proof->generation);
    if (!code && is_refused(client, 1.0 / 3, "refuses the offsets"))
        code = RD_KAFKA_RESP_ERR_NOT_COORDINATOR;
    if (code)
        return outcome(code);
    transaction_add_offsets(client->transaction, offsets);
    client->process->has_served = true;
    return answer(client, deadline);
}

rd_kafka_error_t *rd_kafka_commit_transaction(rd_kafka_t *client, int)
{
    double deadline = scheduler_now() + client->conf.transaction_seconds;
    rd_kafka_resp_err_t code = flush(client, deadline) ? reach_coordinator(client, deadline)
                                                       : RD_KAFKA_RESP_ERR__TIMED_OUT;
    if (!code && is_refused(client, 1.0 / 2, "refuses the commit"))
        code = RD_KAFKA_RESP_ERR_INVALID_TXN_STATE;
    if (code)
        return outcome(code);
    transaction_end(client->transaction, true);
    if (is_refused(client, 1, "commits, but its answer is lost"))
        return outcome(RD_KAFKA_RESP_ERR__TIMED_OUT);
    return answer(client, deadline);
}

rd_kafka_error_t *rd_kafka_abort_transaction(rd_kafka_t *client, int millis)
{
    client_drop_outbox(client);
    rd_kafka_resp_err_t code = reach_coordinator(client, deadline_in(millis));
    if (!code)
        transaction_end(client->transaction, false);
    return outcome(code);
}
