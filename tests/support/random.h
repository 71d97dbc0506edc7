/* random.h - repeatable random numbers. One generator serves one thread. */
#ifndef TESTS_RANDOM_H
#define TESTS_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

struct rng {
    uint64_t state;
};

/** Seed from RINGQ_TEST_SEED, or else from the clock, and print the seed. */
struct rng rng_seeded(void);

/** A generator for another thread, determined by @p parent. */
struct rng rng_split(struct rng *parent);

uint64_t rng_next(struct rng *rng);

/** A number from 0 to @p bound - 1. */
unsigned rng_below(struct rng *rng, unsigned bound);

bool rng_one_in(struct rng *rng, unsigned times);

#endif
