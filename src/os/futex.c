/* futex.c - the two futex calls. */
#include "os/futex.h"

#include "base/clock.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void rq_futex_wait(void *word, uint32_t expected, uint64_t deadline)
{
    int saved_errno = errno;
    struct timespec when = rq_to_timespec(deadline);
    syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected,
            deadline == RQ_FOREVER ? NULL : &when, NULL, FUTEX_BITSET_MATCH_ANY);
    errno = saved_errno;
}

void rq_futex_wake_one(void *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}
