/* Reads what a pipeline has published, with nothing but Redis.
 *
 * Results live in the arena that a call is given. After a failure, close and open again. */
#ifndef PUBLISH_REDIS_PUBLISHED_H
#define PUBLISH_REDIS_PUBLISHED_H

#include "publish/redis/connection.h"
#include "publish/redis/keys.h"
#include "publish/redis/view_kind.h"

/* One pipeline on one connection, for one thread at a time. */
struct published {
    struct redis *redis;
    struct pipeline_keys keys;
    struct commands commands; /* empty between calls */
    struct buffer key;
    struct json_parser *parser; /* made when first needed */
    struct arena arena;
};

/* A NULL `pipeline` means the only one in Redis. Fails, naming those there are, if it has not
 * published or there is no only one. */
struct published *published_open(const char *url, const char *pipeline, struct error *error);

/* Accepts NULL. */
void published_close(struct published *published);

struct published_view {
    const char *name;
    struct text description; /* JSON; see docs/redis.md */
    enum view_kind kind;
    size_t group_column_count;

    /* For published_row_values(). Times and text are TEXT or TIMESTAMP; all else is JSON. */
    struct column *columns;
    size_t column_count;

    int64_t rows, failed_rows;
    int64_t changed; /* the number of the last snapshot that changed it */
    struct text failure;
};

struct published_status {
    int64_t snapshot, utc_millis, lag;
    struct text timezone;
    struct text outage;    /* why some process cannot reach Kafka; empty if all can */
    int64_t outage_millis; /* when it noticed */
    struct text offsets, stream_times, status; /* JSON objects */
    struct published_view *views;
    size_t view_count;
};

bool published_read_status(struct published *published, struct arena *arena,
                           struct published_status *status, struct error *error);

/* NULL, with a suggestion in the error, if there is none. */
const struct published_view *published_find_view(const struct published_status *status,
                                                 const char *name, struct error *error);

/* Fails, with the cause, on a view that is withdrawn because an expression fails. */
bool published_check_view(const struct published_view *view, struct error *error);

/* The same for every tag view: while one is withdrawn, profiles lack its tags. */
bool published_check_tags(struct published *published, struct error *error);

/* Set the first two. The call fills the rest, and moves `cursor` on for the next call. */
struct page {
    uint64_t cursor; /* 0 at first; an offset, except in a hash */
    size_t limit;    /* 0 for all; in a hash, a page may be somewhat longer or shorter */
    struct text *items;
    size_t count;
    bool has_more;
};

/* A view's groups, as they are spelled in keys, in order. */
bool published_read_groups(struct published *published, const struct published_view *view,
                           struct arena *arena, struct page *page, struct error *error);

/* Rows as JSON, all from one snapshot. A hash's are sorted by key within the page. For a view that
 * has groups, a NULL `group` reads them all, and `limit` applies to each. */
bool published_read_rows(struct published *published, const struct published_view *view,
                         const struct text *group, struct arena *arena, struct page *page,
                         struct error *error);

/* The row of a hash that has this key, spelled as in keys: a page of one row or none. */
bool published_look_up(struct published *published, const struct published_view *view,
                       struct text key, struct arena *arena, struct page *page,
                       struct error *error);

/* Splits a row into a value for each of the view's columns. */
bool published_row_values(struct published *published, const struct published_view *view,
                          struct text row, struct arena *arena, struct value *values,
                          struct error *error);

#endif
