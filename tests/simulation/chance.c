#include "tests/simulation/chance.h"

#include "core/hash.h"

static uint64_t state;

void chance_seed(uint64_t seed)
{
    state = hash_integer(seed);
}

uint64_t chance_word(void)
{
    return hash_integer(state += UINT64_C(0x9e3779b97f4a7c15));
}

size_t chance_below(size_t count)
{
    return chance_word() % count;
}

double chance_between(double least, double most)
{
    return least + (most - least) * (double)(chance_word() >> 11) * 0x1p-53;
}

bool chance_of(double probability)
{
    return chance_between(0, 1) < probability;
}
