/* The flags of every command that reaches Kafka, beside FLAG_BROKERS. */
#ifndef APP_ARGUMENTS_KAFKA_FLAGS_H
#define APP_ARGUMENTS_KAFKA_FLAGS_H

#include "app/command.h"
#include "core/arena.h"
#include "ingest/kafka/settings.h"

/* clang-format off */
#define FLAG_KAFKA_PROPERTY {"X", "NAME=VALUE", "a librdkafka property; may be repeated", NULL, NULL}
#define FLAG_KAFKA_PROPERTIES \
    {"kafka-properties", "FILE", "librdkafka properties, one a line", "TALLY_KAFKA_PROPERTIES", NULL}
/* clang-format on */

/* The result lives in the arena and borrows the arguments. */
struct kafka_settings kafka_settings_from_flags(const struct arguments *arguments,
                                                struct arena *arena);

#endif
