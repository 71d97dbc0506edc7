/* The floor of timeouts: a clock read, a record in fresh memory, and a list for each millisecond,
 * under a lock. */
#include "floors/floors.h"

#include <stdlib.h>

enum {
    BUCKETS = 1024,
    RECORDS_AT_ONCE = 4096
};

struct timeout {
    struct timeout *next, **link;
    uint64_t due;
    void (*fn)(void *);
    void *arg;
};

static struct {
    atomic_flag lock;
    struct timeout *buckets[BUCKETS], *fresh, *fresh_end; /* records are never given back */
} wheel;

struct timeout *wheel_arm(uint64_t delay_us, void (*fn)(void *), void *arg)
{
    uint64_t due = now() + delay_us * US;
    struct timeout **bucket = &wheel.buckets[due / MS % BUCKETS];
    spin_lock(&wheel.lock);
    if (wheel.fresh == wheel.fresh_end) {
        wheel.fresh = malloc(RECORDS_AT_ONCE * sizeof *wheel.fresh);
        require(wheel.fresh, "no memory");
        wheel.fresh_end = wheel.fresh + RECORDS_AT_ONCE;
    }
    struct timeout *timeout = wheel.fresh++;
    *timeout = (struct timeout){*bucket, bucket, due, fn, arg};
    if (timeout->next)
        timeout->next->link = &timeout->next;
    *bucket = timeout;
    spin_unlock(&wheel.lock);
    return timeout;
}

void wheel_cancel(struct timeout *timeout)
{
    spin_lock(&wheel.lock);
    *timeout->link = timeout->next;
    if (timeout->next)
        timeout->next->link = timeout->link;
    spin_unlock(&wheel.lock);
}

void wheel_run_out(void)
{
    for (size_t i = 0; i < BUCKETS; i++) {
        for (struct timeout *timeout; (timeout = wheel.buckets[i]);) {
            wheel_cancel(timeout);
            sleep_until(timeout->due);
            timeout->fn(timeout->arg);
        }
    }
}
