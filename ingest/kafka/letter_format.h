/* How a dead letter, or a note about one, is written as a Kafka record. */
#ifndef INGEST_KAFKA_LETTER_FORMAT_H
#define INGEST_KAFKA_LETTER_FORMAT_H

#include "core/cipher.h"
#include "ingest/kafka/dead_letters.h"

#define HEADER_CAUSE "tally-cause"

/* It has one partition, so that notes follow their letters. Bytes that Kafka does not allow in a
 * name are spelt in hexadecimal. */
const char *letter_topic(struct arena *arena, const char *pipeline);

/* A copy of the headers that the record's producer gave it. `message` may be NULL. */
rd_kafka_headers_t *letter_own_headers(const rd_kafka_message_t *message);

void letter_write_origin(rd_kafka_headers_t *headers, struct letter_origin origin,
                         enum letter_fate fate);

/* Fails on a record that tally did not write. The names point into the message. */
bool letter_read_origin(const rd_kafka_message_t *message, struct letter_origin *origin,
                        enum letter_fate *fate);

/* A record as its producer sent it. A missing key or value has NULL bytes. */
struct letter_contents {
    struct text key, value;
    const rd_kafka_headers_t *headers;
};

/* Empty and missing stay different: a record with no value is a tombstone. */
struct text letter_copy_bytes(struct arena *arena, struct text bytes);

/* Appends the value of an encrypted letter, and returns its first headers, for the caller to own.
 */
rd_kafka_headers_t *letter_encrypt(struct buffer *out, const struct cipher *cipher,
                                   struct letter_contents contents);

bool letter_is_encrypted(const rd_kafka_message_t *message);

/* The contents live in the arena. `cipher` is used only if the letter is encrypted. */
bool letter_open(const rd_kafka_message_t *message, const struct cipher *cipher,
                 struct arena *arena, struct letter_contents *out, struct error *error);

#endif
