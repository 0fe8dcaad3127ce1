/* A reader of Redis that looks after every transaction, and fails the simulation if:
 *
 *   - a publisher of an earlier term returns, or a snapshot has a version that nobody proposed;
 *   - in a view that only grows, a number falls, or is more than the input holds;
 *   - a new view lacks orders that `total` showed before it was proposed.
 *
 * It also says whether the views have reached the oracle's. */
#ifndef TESTS_SIMULATION_READER_H
#define TESTS_SIMULATION_READER_H

#include "tests/simulation/version.h"

void reader_look(void);

/* From now on the cluster may come to run this version. */
void reader_allow(struct version version);

/* Redis has lost its data, so the next publisher to write may be any. */
void reader_forget(void);

/* That of the last snapshot. */
struct version reader_version(void);

/* How Redis differs from the oracle, or that an edit is under way; NULL if neither. */
const char *reader_difference(void);

#endif
