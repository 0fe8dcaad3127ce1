/* Keeps events that are dated in the future out of the views. One of them would take stream time
 * with it, and so empty the windows, fade the decayed weights and make dedupe forget.
 *
 * An event beyond its table's `future_margin` is always a stray. Where that option is not set:
 *
 *   - From Kafka, so is one that is further ahead of the clock, or of its record's timestamp,
 *     than runtime/margin.h allows.
 *   - From files, so are a few that are far ahead of the rest: see runtime/time_census.h. If any
 * event is ahead, files are read an extra time for that. A pipe is judged by what it has given.
 *
 * All the readers of one input share one of these. */
#ifndef RUNTIME_STRAYS_H
#define RUNTIME_STRAYS_H

#include "aggregators/plan.h"
#include "ingest/files/files.h"

struct strays;

/* Borrows both. `files` is empty for Kafka. */
struct strays *strays_create(const struct plan *plan, struct file_list files);

/* Accepts NULL. */
void strays_destroy(struct strays *strays);

/* For the batch that the reader last gave, with its generated columns. Returns whether it has a
 * stray. If so, `leads` has for each row how far ahead it is, or 0 if it is no stray. */
bool strays_find(struct strays *strays, struct reader *reader, size_t table,
                 const struct batch *batch, int64_t leads[BATCH_ROWS]);

/* Fails once a pipe has shown that an event which it gave earlier, and was counted, is a stray. */
bool strays_check(const struct strays *strays, size_t table, struct error *error);

/* Appends "8.0 hours in the future", and advice on the time zone if that could be the cause. */
void strays_describe_lead(struct buffer *out, double seconds, const char *zone);

/* The lead of the last event that was found ahead, stray or not; or 0. For any thread. */
int64_t strays_last_lead(const struct strays *strays, size_t table);

#endif
