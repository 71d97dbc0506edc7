/* The floor of posting: one atomic add and two stores, and a futex if the worker sleeps. */
#include "floors/floors.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SLOTS 65536
#define BURST_PAUSE (20 * US) /* keeps the worker off the lines that a busy poster is writing */

static struct {
    APART atomic_size_t posted;
    atomic_uint asleep;
    APART atomic_size_t done;
    APART struct slot {
        _Atomic(void (*)(void *)) fn; /* NULL while it is free */
        void *arg;
    } slots[SLOTS];
} ring;

static void run_slot(struct slot *slot)
{
    void (*fn)(void *);
    while (!(fn = atomic_load_explicit(&slot->fn, memory_order_acquire)))
        sched_yield();
    void *arg = slot->arg;
    atomic_store_explicit(&slot->fn, NULL, memory_order_release);
    fn(arg);
}

static void *work(void *unused)
{
    for (size_t next = 0;;) {
        size_t first = next, end = ring.posted;
        while (next < end)
            run_slot(&ring.slots[next++ % SLOTS]);
        ring.done = next;
        if (next - first > 1) {
            compute_for(BURST_PAUSE);
            continue;
        }
        ring.asleep = 1; /* then read `posted`; ring_post() does the reverse */
        if (ring.posted == next)
            syscall(SYS_futex, &ring.asleep, FUTEX_WAIT_PRIVATE, 1, NULL);
        ring.asleep = 0;
    }
    return unused;
}

void ring_start(void)
{
    static bool started;
    pthread_t thread;
    if (started)
        return;
    started = true;
    for (size_t i = 0; i < SLOTS; i++)
        atomic_store_explicit(&ring.slots[i].fn, NULL, memory_order_relaxed); /* faults it in */
    require(!pthread_create(&thread, NULL, work, NULL), "cannot start a thread");
}

void ring_post(void (*fn)(void *), void *arg)
{
    struct slot *slot = &ring.slots[ring.posted++ % SLOTS];
    while (atomic_load_explicit(&slot->fn, memory_order_acquire))
        sched_yield();
    slot->arg = arg;
    atomic_store_explicit(&slot->fn, fn, memory_order_release);
    if (ring.asleep && atomic_exchange(&ring.asleep, 0))
        syscall(SYS_futex, &ring.asleep, FUTEX_WAKE_PRIVATE, 1);
}

void ring_drain(void)
{
    while (ring.done != ring.posted)
        sched_yield();
}
