/* futex.c - the two futex calls.
 *
 * A wake-up can come after the word is gone, so the kernel is never given the word itself. A thread
 * sleeps on one bit of a bell that the word's address picks; those that share both wake in vain. */
#include "base/futex.h"

#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BELL_BITS = 8
};

static atomic_uint bells[1 << BELL_BITS]; /* each counts its wake-ups */

struct place {
    atomic_uint *bell;
    uint32_t bit;
};

static struct place place_of(const void *word)
{
    uint64_t hash = (uintptr_t)word * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BELL_BITS - 5);
    return (struct place){&bells[hash / 32], UINT32_C(1) << hash % 32};
}

void rq_futex_wait(void *word, uint32_t expected, uint64_t deadline)
{
    struct place place = place_of(word);
    unsigned rung = atomic_load(place.bell); /* then read the word; pairs with the waker */
    if (atomic_load((atomic_uint *)word) != expected)
        return;
    int saved_errno = errno;
    struct timespec when = rq_to_timespec(deadline);
    syscall(SYS_futex, place.bell, FUTEX_WAIT_BITSET_PRIVATE, rung,
            deadline == RQ_FOREVER ? NULL : &when, NULL, place.bit);
    errno = saved_errno;
}

void rq_futex_wake(void *word)
{
    struct place place = place_of(word);
    atomic_fetch_add(place.bell, 1); /* after the change of the word; pairs with the sleeper */
    syscall(SYS_futex, place.bell, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, NULL, NULL, place.bit);
}
