/* lending.h - a lock holder's side of inheritance.
 *
 * A lock remembers the highest and the lowest class that use it. Where no thread can be raised, a
 * fiber of a lower class moves up to the highest before it takes the lock, and back as it unlocks.
 */
#ifndef RQ_SCHED_TASK_LENDING_H
#define RQ_SCHED_TASK_LENDING_H

#include "sched/task/awaited.h"

/* One word of hints in a lock, from the lowest bits up: the highest class, the lowest, and when
 * that began to have the lock to itself (or 0). */
struct rq_lock_users {
    atomic_uint word;
};

enum {
    RQ_USERS_HIGHEST = 7,
    RQ_USERS_LOWEST_SHIFT = 3,
    RQ_USERS_LOWEST = 7 << RQ_USERS_LOWEST_SHIFT
};

static inline rq_qos rq_lowest_user(const struct rq_lock_users *users)
{
    return (rq_load_relaxed(&users->word) & RQ_USERS_LOWEST) >> RQ_USERS_LOWEST_SHIFT;
}

uint64_t rq_note_other_user(struct rq_lock_users *users, struct rq_strand *self, bool may_move);

/* Before the caller takes a lock. With @may_move it may return on another thread.
 * Return: its place for the lock's struct rq_holder. If that has RQ_PLACE_MOVED_UP, the caller owes
 * a call of rq_after_unlock(), even if it does not get the lock. */
static inline uint64_t rq_before_lock(struct rq_lock_users *users, struct rq_strand *self,
                                      bool may_move)
{
    if (rq_likely((rq_load_relaxed(&users->word) & ~(unsigned)RQ_USERS_LOWEST) ==
                  rq_own_class(self)))
        return rq_place_of(self);
    return rq_note_other_user(users, self, may_move);
}

/* The caller has given up the lock that it held at @place, and has woken a waiter of class @woken,
 * or 0. It goes back down as far as it can, and so may return on another thread. */
void rq_after_unlock(uint64_t place, rq_qos woken);

#endif
