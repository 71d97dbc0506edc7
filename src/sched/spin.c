/* spin.c - adaptive spinning. */
#include "sched/spin.h"

#include "base/clock.h"

#include <sched.h>

/* Longer than a wake-up (about 40 us in a virtual machine), so that when two threads take turns,
 * the one that spins outlasts the other's sleep and both stop sleeping. */
#define SPIN_NS RQ_US(60)
/* A wait that holds two wake-ups may shrink to nothing once nobody sleeps. */
#define PROMISING_NS RQ_US(200)

enum {
    MAX_FAILURES = 6
};

struct rq_spin rq_spin_begin(struct rq_spin_habit *habit, const atomic_int *partner_cpu)
{
    uint64_t now = rq_now();
    bool tried = !habit->discouraged && !habit->skips;
    if (habit->skips)
        habit->skips--;
    return (struct rq_spin){habit, partner_cpu, now, now, tried ? now + SPIN_NS : now, tried};
}

bool rq_spin_on(struct rq_spin *spin)
{
    if (spin->now >= spin->end)
        return false;
    /* Yield only to the partner: yielding to anyone else can cost a whole slice. */
    if (spin->partner_cpu && rq_load_relaxed(spin->partner_cpu) == sched_getcpu())
        sched_yield();
    else
        rq_cpu_relax();
    spin->now = rq_now();
    return true;
}

void rq_spin_end(const struct rq_spin *spin, bool slept)
{
    struct rq_spin_habit *habit = spin->habit;
    uint64_t waited = (slept ? rq_now() : spin->now) - spin->start;
    if (!waited) /* what it wanted was there at the first look, which says nothing about spinning */
        return;
    habit->discouraged = waited > PROMISING_NS;
    if (!spin->tried)
        return;
    if (!slept && !habit->discouraged) {
        habit->failures = 0;
        return;
    }
    habit->skips = (uint8_t)((1U << habit->failures) - 1);
    if (habit->failures < MAX_FAILURES)
        habit->failures++;
}
