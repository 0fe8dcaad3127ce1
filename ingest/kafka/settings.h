/* How to reach Kafka, for every command that does. */
#ifndef INGEST_KAFKA_SETTINGS_H
#define INGEST_KAFKA_SETTINGS_H

#include <stddef.h>

struct kafka_settings {
    const char *brokers;
    const char *properties_file; /* librdkafka properties, one NAME=VALUE a line; or NULL */
    const char **properties;     /* each NAME=VALUE; they override the file */
    size_t property_count;
    const struct kafka_property *tunings; /* tally's own, beneath the user's; or NULL */
    double outage_seconds; /* how long connecting may take beyond the usual few seconds */
};

#endif
