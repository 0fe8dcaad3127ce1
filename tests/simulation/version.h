/* The versions of the simulated pipeline's file.
 *
 * Every view has a key `k` and two numbers, `n` and `s`. It counts the events whose amount is at
 * least its floor, which is what an edit changes. */
#ifndef TESTS_SIMULATION_VERSION_H
#define TESTS_SIMULATION_VERSION_H

#include "core/buffer.h"

enum view {
    VIEW_TOTAL,     /* no edit touches it */
    VIEW_BY_ITEM,   /* a group */
    VIEW_BY_CITY,   /* a join with a keyed table */
    VIEW_BUYERS,    /* a distinct count */
    VIEW_TOP_USERS, /* a top-N */
    VIEW_REFUNDED,  /* of a table that comes and goes with it */
    VIEW_COUNT,
};

enum { ABSENT = 0, FLOOR_MAX = 9, TOP_USERS = 5 };

struct version {
    int floors[VIEW_COUNT]; /* or ABSENT */
    bool is_invalid;
};

const char *view_name(enum view view);

struct version version_at_random(void);

/* Adds, changes or removes a view or two. */
struct version version_edited(struct version version);

bool version_equal(struct version a, struct version b);

/* Whether going from one to the other needs the past of the table `orders`. */
bool version_needs_orders(struct version from, struct version to);

void version_write_sql(struct buffer *out, struct version version);

/* The floor in a view's SQL; ABSENT if the text has none. */
int floor_in_sql(const char *sql);

/* For the trace, as in "[ total>=1 buyers>=4 ]". */
const char *version_describe(struct version version);

#endif
