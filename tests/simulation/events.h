/* Random input, and the oracle: what each view must hold, by plain arithmetic over that input. */
#ifndef TESTS_SIMULATION_EVENTS_H
#define TESTS_SIMULATION_EVENTS_H

#include "tests/simulation/version.h"

enum { KEY_COUNT = 100 };

/* A view's rows by their key. A key with no row has zeros. */
struct rows {
    struct {
        int64_t n, s;
    } of[KEY_COUNT];
};

void events_create_topics(void);

/* Writes so many orders, refunds and changes of users to Kafka. */
void events_send(size_t count);

void events_add_partition(void);

/* In half of the seeds, the topic of the keyed table is compacted. */
void events_compact_users(void);

/* As retention would, but only the orders that the cluster has committed as read. */
void events_expire_orders(void);

/* When that last deleted any; 0 for never. */
double events_expired_at(void);

/* Over all that was sent so far. */
struct rows oracle_rows(enum view view, int floor);

#endif
