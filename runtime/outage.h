/* Finds out whether Kafka answers for every partition of a pipeline's topics, and tells Redis when
 * it does not. A thread with connections of its own does both, because the loop that publishes may
 * be the one that is waiting for Kafka. */
#ifndef RUNTIME_OUTAGE_H
#define RUNTIME_OUTAGE_H

#include "core/error.h"
#include "core/schema.h"
#include "ingest/kafka/settings.h"

struct outage_watch;

/* Borrows the schema and the URL. */
struct outage_watch *outage_watch_start(const struct schema *schema,
                                        const struct kafka_settings *kafka, const char *redis_url,
                                        struct error *error);

/* Accepts NULL. */
void outage_watch_stop(struct outage_watch *watch);

/* Any thread may ask. Accepts NULL. */
bool outage_is_on(const struct outage_watch *watch);

#endif
