/* futex.c - the two futex calls.
 *
 * A wake-up can come after the word is gone, so the kernel is never given the word itself. A thread
 * sleeps on one bit of a bucket that the word's address picks. Collisions wake it early. */
#include "base/futex.h"

#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BUCKET_BITS = 8
};

static atomic_uint buckets[1 << BUCKET_BITS]; /* each counts its wake-ups */

struct place {
    atomic_uint *bucket;
    uint32_t bit;
};

static struct place place_of(const void *word)
{
    uint64_t hash = (uintptr_t)word * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS - 5);
    return (struct place){&buckets[hash / 32], UINT32_C(1) << hash % 32};
}

void rq_futex_wait(void *word, uint32_t expected, uint64_t deadline)
{
    struct place place = place_of(word);
    unsigned wakeups = atomic_load(place.bucket); /* then read the word; pairs with the waker */
    if (atomic_load((atomic_uint *)word) != expected)
        return;
    int saved_errno = errno;
    struct timespec when = rq_to_timespec(deadline);
    syscall(SYS_futex, place.bucket, FUTEX_WAIT_BITSET_PRIVATE, wakeups,
            deadline == RQ_FOREVER ? NULL : &when, NULL, place.bit);
    errno = saved_errno;
}

void rq_futex_wake(void *word)
{
    struct place place = place_of(word);
    atomic_fetch_add(place.bucket, 1); /* after the change of the word; pairs with the sleeper */
    syscall(SYS_futex, place.bucket, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, NULL, NULL, place.bit);
}
