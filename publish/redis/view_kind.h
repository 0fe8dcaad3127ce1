/* The shape that a view takes in Redis, on which its writer and its readers agree. */
#ifndef PUBLISH_REDIS_VIEW_KIND_H
#define PUBLISH_REDIS_VIEW_KIND_H

#include "core/schema.h"

enum view_kind {
    VIEW_BOARD, /* a sorted set and a list, once or per group */
    VIEW_LIST,  /* the list alone: the view has one row, or its rows have no key */
    VIEW_HASH,
    VIEW_TAGS, /* goes to profiles, and has no writer */
};

enum view_kind view_kind_of(const struct view_schema *view);
const char *view_kind_name(enum view_kind kind);

/* The first sort column that is not one of the group's own, which order nothing; or NULL. */
const struct sort_column *view_leading_order(const struct view_schema *view);

/* The column that gives a board's scores, or NO_COLUMN if positions do. */
size_t view_score_column(const struct view_schema *view);

#endif
