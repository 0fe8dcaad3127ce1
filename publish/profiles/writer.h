/* Keeps the profiles in Redis in step with the tag views.
 *
 * Writes go in transactions of bounded size, so Redis is never held for long. No profile is split
 * between two.
 *
 * Usually a changed row is one changed field, and the writer keeps only the tags' totals. It keeps
 * every user's rows as well when a field cannot be told from one row: when profiles expire, since
 * one that comes back must come back whole, or when some user has a tag in several rows.
 *
 * A tag is listed only while some profile has it. A writer with no copy of the rows needs a full
 * snapshot to learn which tags a newly forgotten user had. */
#ifndef PUBLISH_PROFILES_WRITER_H
#define PUBLISH_PROFILES_WRITER_H

#include "publish/profiles/retention.h"
#include "publish/redis/owner.h"
#include "publish/redis/sink.h"

struct profile_writer;

/* Borrows all three. The first snapshot is full, and so is the next after any but SINK_WRITTEN. */
struct profile_writer *profile_writer_create(const struct schema *schema, struct owner *owner,
                                             struct retention *retention);
void profile_writer_destroy(struct profile_writer *writer);

enum sink_result profile_writer_update(struct profile_writer *writer,
                                       const struct snapshot *snapshot, struct error *error);

/* How many of the retention's first forgotten users have left no trace, as of SINK_WRITTEN. */
size_t profile_writer_erased_count(const struct profile_writer *writer);

#endif
