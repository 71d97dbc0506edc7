/* preempt.h - what happens at the library's pre-emption points. Only -Dhostile=true has any. */
#ifndef TESTS_STRESS_PREEMPT_H
#define TESTS_STRESS_PREEMPT_H

#include <stdint.h>

/* From now on, stop at a point once in @rarity visits plus those that it has had; 0 is never. */
void preempt_anew(unsigned rarity, uint64_t seed);

uint64_t preemptions(void);

#endif
