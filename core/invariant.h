/* Assertions state what only a bug in tally can make false. Whatever a file, a checkpoint or a
 * message can make false is an error instead.
 *
 * assert() is on in every build, so it is for each batch, each shard, or a row that is being worked
 * on anyway. A check that needs a pass of its own, or sits in a tight loop, is an assert_slow(),
 * which only the builds with a sanitizer run. */
#ifndef CORE_INVARIANT_H
#define CORE_INVARIANT_H

#undef NDEBUG
#include <assert.h>

#ifndef SLOW_ASSERTIONS
#define SLOW_ASSERTIONS 0
#endif

#define assert_slow(condition) assert(!SLOW_ASSERTIONS || (condition))

#endif
