#include "tests/simulation/kafka/client.h"

#include <math.h>
#include <stdlib.h>

#include "core/memory.h"
#include "tests/simulation/chance.h"
#include "tests/simulation/kafka/broker.h"
#include "tests/simulation/scheduler.h"

enum { API_FETCH = 1 };

static const double WAIT_SECONDS = 0.02;

rd_kafka_t *clients;

rd_kafka_conf_t *rd_kafka_conf_new(void)
{
    return memory_zeroed(1, sizeof(rd_kafka_conf_t));
}

void rd_kafka_conf_destroy(rd_kafka_conf_t *conf)
{
    memory_free(conf);
}

rd_kafka_conf_res_t rd_kafka_conf_set(rd_kafka_conf_t *conf, const char *name, const char *value,
                                      char *, size_t)
{
    if (strcmp(name, "client.id") == 0)
        snprintf(conf->client_id, sizeof conf->client_id, "%s", value);
    else if (strcmp(name, "transactional.id") == 0)
        snprintf(conf->transactional_id, sizeof conf->transactional_id, "%s", value);
    else if (strcmp(name, "isolation.level") == 0)
        conf->reads_uncommitted = strcmp(value, "read_uncommitted") == 0;
    else if (strcmp(name, "session.timeout.ms") == 0)
        conf->session_seconds = strtod(value, NULL) / 1000;
    else if (strcmp(name, "transaction.timeout.ms") == 0)
        conf->transaction_seconds = strtod(value, NULL) / 1000;
    return RD_KAFKA_CONF_OK;
}

void rd_kafka_conf_set_opaque(rd_kafka_conf_t *conf, void *opaque)
{
    conf->opaque = opaque;
}

void rd_kafka_conf_set_dr_msg_cb(rd_kafka_conf_t *conf,
                                 void (*callback)(rd_kafka_t *, const rd_kafka_message_t *, void *))
{
    conf->on_delivery = callback;
}

void rd_kafka_conf_set_log_cb(rd_kafka_conf_t *,
                              void (*)(const rd_kafka_t *, int, const char *, const char *))
{
}

void rd_kafka_conf_set_error_cb(rd_kafka_conf_t *,
                                void (*)(rd_kafka_t *, int, const char *, void *))
{
}

rd_kafka_resp_err_t rd_kafka_conf_interceptor_add_on_new(rd_kafka_conf_t *conf, const char *,
                                                         rd_kafka_interceptor_f_on_new_t *callback,
                                                         void *)
{
    conf->on_new = callback;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_resp_err_t
rd_kafka_interceptor_add_on_request_sent(rd_kafka_t *client, const char *,
                                         rd_kafka_interceptor_f_on_request_sent_t *callback, void *)
{
    client->on_request = callback;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_resp_err_t rd_kafka_interceptor_add_on_broker_state_change(
    rd_kafka_t *client, const char *, rd_kafka_interceptor_f_on_broker_state_change_t *callback,
    void *)
{
    client->on_broker_state = callback;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_t *rd_kafka_new(rd_kafka_type_t, rd_kafka_conf_t *conf, char *, size_t)
{
    rd_kafka_t *client = memory_alloc(sizeof *client);
    *client = (rd_kafka_t){
        .next = clients, .process = process_current(), .conf = *conf, .queue.client = client};
    conf->on_new(client, conf, conf->opaque, NULL, 0);
    rd_kafka_conf_destroy(conf);
    return clients = client;
}

void rd_kafka_destroy_flags(rd_kafka_t *client, int)
{
    rd_kafka_t **link = &clients;
    while (*link != client)
        link = &(*link)->next;
    *link = client->next;
    if (client->member)
        member_abandon(client->member);
    client_drop_outbox(client);
    memory_free(client->outbox);
    memory_free(client->cursors);
    arena_free(&client->arena);
    memory_free(client);
}

void *rd_kafka_opaque(const rd_kafka_t *client)
{
    return client->conf.opaque;
}

int rd_kafka_poll(rd_kafka_t *, int)
{
    return 0;
}

double deadline_in(int millis)
{
    return millis < 0 ? INFINITY : scheduler_now() + millis / 1000.0;
}

bool client_wait(const rd_kafka_t *client, double deadline)
{
    if (client->process->is_killed) { /* the sooner it has ended, the better */
        scheduler_sleep(fmin(deadline - scheduler_now(), 1));
        return false;
    }
    if (scheduler_now() >= deadline)
        return false;
    scheduler_sleep(fmin(deadline - scheduler_now(), WAIT_SECONDS));
    return true;
}

bool client_travel(rd_kafka_t *client, double deadline)
{
    scheduler_sleep(broker_latency());
    while (process_is_cut_off(client->process)) {
        if (!client_wait(client, deadline))
            return false;
    }
    client->is_connected = true;
    return scheduler_now() < deadline;
}

static void break_connection(rd_kafka_t *client)
{
    client->is_connected = false;
    client->on_request(client, 0, "broker", 0, API_FETCH, 0, 0, 0, client->conf.opaque);
    client->on_broker_state(client, 0, "plaintext", "broker", 0, "DOWN", client->conf.opaque);
}

void client_advance(rd_kafka_t *client)
{
    if (client->is_connected && process_is_cut_off(client->process))
        break_connection(client);
    if (client->outbox_count > 0)
        client_deliver(client, 1 + chance_below(client->outbox_count));
}

rd_kafka_topic_t *rd_kafka_topic_new(rd_kafka_t *client, const char *name, rd_kafka_topic_conf_t *)
{
    for (rd_kafka_topic_t *topic = client->topics; topic; topic = topic->next) {
        if (strcmp(topic->name, name) == 0)
            return topic;
    }
    rd_kafka_topic_t topic = {client->topics, client, arena_string(&client->arena, text_of(name))};
    return client->topics = arena_copy(&client->arena, &topic, sizeof topic);
}

void rd_kafka_topic_destroy(rd_kafka_topic_t *)
{
}

const char *rd_kafka_topic_name(const rd_kafka_topic_t *topic)
{
    return topic->name;
}

rd_kafka_resp_err_t rd_kafka_metadata(rd_kafka_t *client, int, rd_kafka_topic_t *asked,
                                      const rd_kafka_metadata_t **out, int millis)
{
    if (!client_travel(client, deadline_in(millis)))
        return RD_KAFKA_RESP_ERR__TRANSPORT;
    rd_kafka_metadata_t *metadata = memory_zeroed(1, sizeof *metadata);
    metadata->topics = memory_zeroed(1, sizeof *metadata->topics);
    metadata->topic_cnt = asked ? 1 : 0;
    const struct topic *topic = asked ? topic_named(asked->name) : NULL;
    if (topic)
        metadata->topics->partition_cnt = topic->partition_count;
    else
        metadata->topics->err = RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    *out = metadata;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

void rd_kafka_metadata_destroy(const rd_kafka_metadata_t *metadata)
{
    memory_free(metadata->topics);
    memory_free((void *)metadata);
}

static int64_t find_offset(const rd_kafka_t *client, const struct log *log, int64_t when)
{
    int64_t end = client->conf.reads_uncommitted ? log->end : log->stable;
    if (when < 0)
        return when == RD_KAFKA_OFFSET_END ? end : log->low;
    for (int64_t offset = log->low; offset < end; offset++) {
        if (log->records[offset].timestamp >= when)
            return offset;
    }
    return RD_KAFKA_OFFSET_END;
}

rd_kafka_resp_err_t rd_kafka_offsets_for_times(rd_kafka_t *client,
                                               rd_kafka_topic_partition_list_t *list, int millis)
{
    double deadline = deadline_in(millis);
    if (!client_travel(client, deadline))
        return RD_KAFKA_RESP_ERR__TIMED_OUT;
    for (int i = 0; i < list->cnt; i++) {
        rd_kafka_topic_partition_t *asked = &list->elems[i];
        const struct log *log = log_named(asked->topic, asked->partition);
        if (log)
            asked->offset = find_offset(client, log, asked->offset);
        else
            asked->err = RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION;
    }
    return client_travel(client, deadline) ? RD_KAFKA_RESP_ERR_NO_ERROR
                                           : RD_KAFKA_RESP_ERR__TIMED_OUT;
}

/* A client knows them only of the partitions that it fetches. */
rd_kafka_resp_err_t rd_kafka_get_watermark_offsets(rd_kafka_t *client, const char *topic,
                                                   int32_t partition, int64_t *low, int64_t *high)
{
    const struct log *log = log_named(topic, partition);
    *low = *high = RD_KAFKA_OFFSET_INVALID;
    for (size_t i = 0; log && i < client->cursor_count; i++) {
        if (client->cursors[i].log == log) {
            *low = log->low;
            *high = log->end;
        }
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}
