#include "state/tables/seed.h"

#include <unistd.h>

#include "core/clock.h"
#include "core/hash.h"

uint64_t seed_at_random(void)
{
    static thread_local uint64_t counter;
    if (counter == 0 && getentropy(&counter, sizeof counter) != 0)
        counter = hash_integer((uint64_t)clock_utc_micros() ^ (uintptr_t)&counter);
    return hash_integer(++counter);
}
