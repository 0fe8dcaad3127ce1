/* The names of tally's keys in Redis. docs/redis.md says what each holds.
 *
 * Names and values are joined by colons, after "%" and ":" in them are written "%25" and "%3A".
 * NULL is "%00". So different parts never make the same key, and each can be read back. */
#ifndef PUBLISH_REDIS_KEYS_H
#define PUBLISH_REDIS_KEYS_H

#include "core/buffer.h"
#include "core/schema.h"
#include "core/value.h"

#define KEY_PIPELINES "tally:pipelines"
#define KEY_NULL "%00"

void key_append_text(struct buffer *out, struct text text);
void key_append_value(struct buffer *out, struct type type, struct value value);

/* Joins on the part at `index` of a key that a user gives, who writes NULL as \N. */
void key_append_given(struct buffer *out, size_t index, struct text given);

/* The listed columns of a row, joined. */
void key_append_columns(struct buffer *out, const struct column *columns, struct column_list list,
                        const struct value *values);

/* Takes the first part off joined text, with its colon. The result is TEXT or NULL, and borrows
 * from the input or the arena. */
struct value key_take_part(struct text *joined, struct arena *arena);

/* tally:{P} and its companions. A view has a name, so no view's key starts with "tally:{P}::". */
struct pipeline_keys {
    const char *name;
    struct text status, outage, owner, tags, tag_views, forgotten, erased;
    struct text view_prefix, profile_prefix;
};

struct pipeline_keys pipeline_keys_create(struct arena *arena, const char *pipeline);

/* These replace the buffer's contents, and return them. A user id ends its key, so it needs no
 * escaping. `group` is already escaped; NULL stands for a view that has no groups. */
struct text key_of_profile(struct buffer *out, const struct pipeline_keys *keys, struct text user);
struct text key_of_view(struct buffer *out, const struct pipeline_keys *keys, const char *view,
                        const struct text *group, const char *suffix);

#define SUFFIX_SCORES ""
#define SUFFIX_ROWS ":rows"
#define SUFFIX_HASH ":hash"
#define SUFFIX_GROUPS ":groups"

#endif
