/* random.c - the SplitMix64 generator. */
#include "support/support.h"

#include <inttypes.h>
#include <stdlib.h>

struct rng rng_seeded(void)
{
    uint64_t seed = now_ns();
    const char *chosen = getenv("RINGQ_TEST_SEED");
    if (chosen && *chosen) {
        char *end;
        seed = strtoull(chosen, &end, 10);
        if (*end)
            give_up("RINGQ_TEST_SEED is \"%s\", but must be a number", chosen);
    }
    print_message("[   SEED   ] RINGQ_TEST_SEED=%" PRIu64 "\n", seed);
    return (struct rng){seed};
}

struct rng rng_split(struct rng *parent)
{
    return (struct rng){rng_next(parent)};
}

uint64_t rng_next(struct rng *rng)
{
    uint64_t bits = rng->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

unsigned rng_below(struct rng *rng, unsigned bound)
{
    return (unsigned)(rng_next(rng) % bound);
}

bool rng_one_in(struct rng *rng, unsigned times)
{
    return rng_below(rng, times) == 0;
}
