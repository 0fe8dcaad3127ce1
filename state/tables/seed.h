/* Seeds for hash tables, so that neither outside keys nor another table's order can crowd one. */
#ifndef STATE_TABLES_SEED_H
#define STATE_TABLES_SEED_H

#include <stdint.h>

/* Another at each call, for any thread. They depend only on the system's entropy, and on no
 * address, so that a simulation can repeat them. */
uint64_t seed_at_random(void);

#endif
