/* One connection to a Kafka cluster, as a producer or a consumer. */
#ifndef INGEST_KAFKA_CLIENT_H
#define INGEST_KAFKA_CLIENT_H

#include <librdkafka/rdkafka.h>

#include "core/error.h"
#include "core/text.h"
#include "ingest/kafka/settings.h"

/* Carries a record's seal: see ingest/formats/record.h. */
#define HEADER_SEAL "tally-masked"

/* The largest record that tally writes or lets its topics hold: a dead letter may be far larger
 * than a good record. */
#define KAFKA_RECORD_BYTES_MAX "67108864"

struct kafka_property {
    const char *name, *value;
};

struct kafka_client;

/* A consumer reads committed records only, reports each partition's end, and never commits or
 * resets an offset by itself, unless `properties` says otherwise. That list ends with a NULL name,
 * or is NULL. The user's settings override it, except for what exactness depends on.
 *
 * Fails within seconds, with the address and cause, if no broker answers. No message or log line
 * holds the value of a user's property. */
struct kafka_client *kafka_connect(const struct kafka_settings *settings, rd_kafka_type_t type,
                                   const struct kafka_property *properties, struct error *error);

/* Accepts NULL. Drops what was not flushed. */
void kafka_disconnect(struct kafka_client *client);

rd_kafka_t *kafka_handle(const struct kafka_client *client);

/* How often a connection that has served a log has ended. Any thread may ask. A break is counted
 * before anything arrives over the next connection. */
int64_t kafka_break_count(const struct kafka_client *client);

/* Whether a consumer's error says that a batch of records cannot be read. */
bool kafka_is_damage(rd_kafka_resp_err_t code);

/* Writes "Kafka at ADDRESS: cannot ACTION: CAUSE", and returns false. The kind is ERROR_UNAVAILABLE
 * if a broker, leader or coordinator is away, and ERROR_FENCED if a later producer or generation of
 * the group has taken over. */
bool kafka_fail(struct kafka_client *client, rd_kafka_resp_err_t code, struct error *error,
                const char *action, ...) __attribute__((format(printf, 4, 5)));

/* The value of the message's last header of that name. Its bytes are NULL if there is none. */
struct text kafka_header(const rd_kafka_message_t *message, const char *name);

static inline struct text kafka_key(const rd_kafka_message_t *message)
{
    return (struct text){message->key, message->key_len};
}

static inline struct text kafka_value(const rd_kafka_message_t *message)
{
    return (struct text){message->payload, message->len};
}

/* Fails if Kafka has refused a record that this client produced. */
bool kafka_check_deliveries(struct kafka_client *client, struct error *error);

#endif
