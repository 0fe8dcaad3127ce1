/* Turns a view's changes into the commands that bring its keys up to date.
 *
 * A row's place in a list depends on the other rows, and a decayed value changes with the clock, so
 * the writer keeps a copy of such views. So it does of a view whose rows may share a key. It keeps
 * nothing of other hashes. */
#ifndef PUBLISH_REDIS_VIEW_WRITER_H
#define PUBLISH_REDIS_VIEW_WRITER_H

#include "core/rowset.h"
#include "publish/redis/commands.h"
#include "publish/redis/keys.h"

struct view_writer;

/* Borrows both. It starts out taking the view's keys to be absent. */
struct view_writer *view_writer_create(const struct view_schema *view,
                                       const struct pipeline_keys *keys);

/* Accepts NULL. */
void view_writer_destroy(struct view_writer *writer);

/* The commands must run in one transaction. If they do not, start again with a new writer. */
void view_writer_update(struct view_writer *writer, const struct rowset *changes,
                        const int64_t *stream_times, struct commands *out);

/* Adds one command, whose reply should be the number of rows less the hidden ones. Not for a view
 * that has groups. */
void view_writer_ask_size(struct view_writer *writer, struct commands *out);

/* The rows that the hash or sorted set lacks, because another row has their key. */
int64_t view_writer_hidden_rows(const struct view_writer *writer);
bool view_writer_has_hidden_rows_for(const struct view_writer *writer, double seconds);

#endif
