/* hierarchy.h - queues that share slots, room and pauses: a parent and all below it, or a
 * category's.
 *
 * A member keeps its own tasks, locks and activations. The hierarchy only says whether it may start
 * a task or accept one. Each rq_queue_unlock() of a member tells the hierarchy how it stands, and
 * learns whether the next slot is its own. If another member has reason to act, the unlocker
 * *calls* it: it locks and unlocks that queue in turn, which may yield another to call.
 *
 * Invariant: the member that the next slot is for has an activation pending, or is to be called. */
#ifndef RQ_QUEUE_HIERARCHY_H
#define RQ_QUEUE_HIERARCHY_H

#include "queue/member.h"

void rq_hierarchy_init(struct rq_hierarchy *hierarchy, uint32_t slots, bool counts_cpu);

/* These five need both locks. */

/* Make @queue a member: below @parent, else at the top of @hierarchy, else of a new one.
 * Return: false when out of memory. */
bool rq_hierarchy_enter(rq_queue *queue, struct member *parent, struct rq_hierarchy *hierarchy,
                        uint32_t weight);

/* Tell the hierarchy how @member stands, set .is_next, and claim the waiters that may go on.
 * Return: NULL, or a retained queue that the caller must call once it has unlocked. */
rq_queue *rq_hierarchy_plan(struct member *member);

/* Return: whether there is room for one more task, which then counts until the next plan. */
bool rq_hierarchy_take_room(struct member *member);

/* A submitter's wait for room in any queue. It starts as zero. */
struct room_wait {
    struct rq_waiter waiter;
    struct member *target, *caller;
    struct listing listing; /* in the hierarchy's .room_waits */
    bool needs_only_slot;   /* only the tasks below topmost_serial(.target) can make the room */
};

/* Around the caller's wait for room in @member. Return: false if no slot is left to make it. */
bool rq_hierarchy_begin_room_wait(struct member *member, struct room_wait *wait);
void rq_hierarchy_end_room_wait(struct member *member, struct room_wait *wait);

/* A worker keeps a slot for a slice of time, so that short tasks share its clock reads. */
struct slice {
    uint64_t began_at; /* 0 between slices */
    uint64_t cpu_at, spent_ns;
    bool has_new_slot;
    bool had_last_task; /* the worker saw no other as it started this one */
};

/* With the head's lock held, and a task that could start but for the hierarchy. If this returns
 * false or sets .has_new_slot, the caller must go on to rq_queue_unlock(). */
bool rq_hierarchy_take_slot(struct member *member, struct slice *slice);

/* With no lock held, around each task. */
void rq_slice_before_task(const struct member *member, struct slice *slice);
void rq_slice_after_task(const struct member *member, struct slice *slice);

/* With the head's lock held. */
void rq_slice_end(struct member *member, struct slice *slice);

#endif
