/* Finds the event time that reading has passed in every partition of a topic.
 *
 * It takes the foremost point that any partition has reached as a target, and waits for the others.
 * A partition has passed the target when it has given an event as new, in a record sent as late; or
 * when it has been read to an end that was asked for after the target was set. So neither an idle
 * partition nor one that the broker is slow to give can mislead it. The time of sending keeps the
 * partitions in step where event times do not: for late events, and after one with a wrong date. */
#ifndef INGEST_KAFKA_LOW_WATERMARK_H
#define INGEST_KAFKA_LOW_WATERMARK_H

#include "core/watermark.h"
#include "ingest/kafka/positions.h"
#include "ingest/kafka/settings.h"

struct low_watermark;

/* Borrows the table, which has a `dedupe` column. Fails as kafka_connect() does. */
struct low_watermark *low_watermark_open(const struct table_schema *table,
                                         const struct kafka_settings *settings,
                                         struct error *error);

/* Accepts NULL. */
void low_watermark_close(struct low_watermark *low);

/* `position` has all the partitions that anyone has read. Returns whether the watermark has moved,
 * which it does some times in each of the table's horizons. As often, and every few seconds while
 * a partition holds it back, it waits briefly for an answer from Kafka. */
bool low_watermark_advance(struct low_watermark *low, const struct table_position *position,
                           struct watermark *out);

#endif
