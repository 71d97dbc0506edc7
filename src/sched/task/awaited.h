/* awaited.h - what a wait is for, and who holds that. Inheritance reads it, and so can anything
 * else that runs on the supervisor's thread:
 *
 *   strand --rq_awaited_pin()--> kind and object --rq_holder_strand()--> the holder's strand
 *
 * Every wait leaves its words and its object's address in the strand's watch. Only a wait that has
 * someone to blame also publishes a struct rq_awaited. */
#ifndef RQ_SCHED_TASK_AWAITED_H
#define RQ_SCHED_TASK_AWAITED_H

#include "sched/core/loan.h"

/* Part of a mutex or a read-write lock. Zero is a lock that was never used. */
struct rq_holder {
    /* The holder's rq_caller_id(); 0 while it is free, has readers, or is just changing hands. */
    _Atomic uint64_t id;
    _Atomic uint64_t place; /* where the latest holder was; see rq_place_of() */
};

enum rq_awaited_kind {
    RQ_AWAITS_LOCK = 1, /* .object is the rq_mutex or rq_rwlock */
    RQ_AWAITS_TASK,     /* the rq_task; the context that runs it has it as its .handle */
    RQ_AWAITS_QUEUE,    /* the rq_queue; the contexts that hold it up have it as their .queue */
    RQ_AWAITS_CHILDREN  /* their parent's struct rq_node */
};

/* It lies on the waiter's stack, and is constant while it is published. */
struct rq_awaited {
    enum rq_awaited_kind kind;
    const void *object;
    const struct rq_holder *holder;                /* a lock's */
    bool (*has_readers)(const void *lock);         /* or NULL */
    const void *(*queue_ahead)(const void *task);  /* or NULL: a queue whose slots it waits for */
    const void *(*slot_ahead)(const void *object); /* or NULL: see rq_context_ops.slot_of */
    uint8_t qos;                                   /* the waiter's effective class when it began */
    uint8_t lowest_qos;     /* no class below this holds it up; 0 if none is known to */
    bool keeps_qos;         /* whatever it waits for is not to be raised */
    bool is_one_of_several; /* something else can end the wait too, so it is part of no deadlock */
    bool is_boosted;        /* the task is about to start in the waiter's class, with no loan */
    bool renews;            /* it ends with -EINTR if the waiter is lent a class above .qos */
};

/* A place is a strand's address, with its own class in the low bits. The high bits have a flag, and
 * enough of its .progress to tell a task that has ended from the one that runs there now. */
#define RQ_PLACE_CLASS UINT64_C(7)
#define RQ_PLACE_MOVED_UP (UINT64_C(1) << 48)
enum {
    RQ_PLACE_PROGRESS_SHIFT = 49
};

static inline uint64_t rq_place_of(const struct rq_strand *strand)
{
    uint64_t progress = strand->watch ? rq_load_relaxed(&strand->watch->progress) : 0;
    return (uintptr_t)strand | rq_own_class(strand) | progress << RQ_PLACE_PROGRESS_SHIFT;
}

static inline void rq_holder_set(struct rq_holder *holder, uint64_t id, uint64_t place)
{
    rq_store_relaxed(&holder->place, place);
    rq_store_relaxed(&holder->id, id);
}

/* The rest are the supervisor's. Keep the strand in its wait, and so the object alive.
 * Return: what it waits for; or NULL, with nothing to undo. */
const struct rq_awaited *rq_awaited_pin(struct rq_strand *strand);
void rq_awaited_unpin(struct rq_strand *strand);

/* What the first has returned, for as long as that pin lasts. */
const struct rq_awaited *rq_awaited_pinned(struct rq_strand *strand);

/* Return: the strand of the lock's latest holder. NULL if that is one of the program's threads, or
 * a task that has ended. */
struct rq_strand *rq_holder_strand(const struct rq_holder *holder);

/* The waiter's side, around its sleep. */
void rq_awaited_publish(struct rq_strand *strand, const struct rq_awaited *awaited,
                        uint64_t deadline);
void rq_awaited_withdraw(struct rq_strand *strand);

#endif
