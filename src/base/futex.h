/* futex.h - sleeps on a 32-bit word, and wakes its sleeper. The kernel's header stays in futex.c,
 * because a liburing that was built on an older system redefines parts of it. */
#ifndef RQ_BASE_FUTEX_H
#define RQ_BASE_FUTEX_H

#include <stdint.h>

/* Sleep if the word holds @expected, until a wake-up or @deadline. It may return early, and it
 * leaves errno alone. */
void rq_futex_wait(void *word, uint32_t expected, uint64_t deadline);

/* Call it after changing the word, which may be gone by now. */
void rq_futex_wake(void *word);

#endif
