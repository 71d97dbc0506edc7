/* signal_queue.h - the waiters of a condition, a semaphore or a wait group. Whoever releases or
 * signals one does not wait for its guard. tests/models/signal_queue.pml checks this protocol.
 *
 * The guard and the state are one word. A releaser that finds the guard held leaves what it has to
 * give in the word, and the holder cannot unlock without seeing that and passing it on. The
 * releaser waits only if a waiter outranks the holder, since that is what gets the holder raised.
 *
 * A waiter may free the object as soon as its wait ends. So every call's last touch of it is a
 * compare-and-swap of the word, and waiters are woken after that. */
#ifndef RQ_SYNC_SIGNAL_QUEUE_H
#define RQ_SYNC_SIGNAL_QUEUE_H

#include "base/error.h"
#include "sched/task/wait.h"

#include <ringq/sync.h>

/* The parts of the word, above the guard's tag. While the guard is free, SIGNAL_QUEUED is set
 * exactly if there are waiters. Only the guard's holder changes it. */
#define SIGNAL_GUARD UINT64_C(0xffffffff)
#define SIGNAL_ENDS_ALL ((uint64_t)RQ_LOCK_NOTE) /* the holder is to end every wait */
#define SIGNAL_QUEUED (UINT64_C(1) << 32)
#define SIGNAL_ONE (UINT64_C(1) << 33) /* the unit of the count */

struct __attribute__((may_alias)) signal_queue {
    union {
        _Atomic uint64_t word; /* every change pairs with the next one */
        struct rq_lock guard;
    };
    struct rq_list waiters;   /* under the guard; oldest first */
    _Atomic uint8_t best_qos; /* a hint: of the waiters since there last were none */
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the guard is the word's lower half");

/* What the count is. */
enum signal_kind {
    PERMITS,    /* each ends one wait, and the rest are kept */
    SIGNALS,    /* likewise, but the rest are lost */
    UNFINISHED, /* it ends no wait */
};

static inline unsigned count_in(uint64_t word)
{
    return (unsigned)(word / SIGNAL_ONE);
}

/* Whether a change from *@seen to @wanted succeeded; if not, *@seen is the word now. */
static inline bool change_word(struct signal_queue *queue, uint64_t *seen, uint64_t wanted)
{
    return atomic_compare_exchange_strong(&queue->word, seen, wanted);
}

/* The flags for a condition or semaphore wait. Those with no deadline are taken never to fail. */
static inline unsigned stoppable_if_timed(uint64_t deadline)
{
    return deadline == RQ_FOREVER ? 0 : RQ_WAIT_STOPPABLE;
}

/* Change a word that has SIGNAL_QUEUED from *@seen to @wanted, and see that the waits which that
 * ends are ended. Return: as change_word(). */
bool rq_signal_queue_give(struct signal_queue *queue, enum signal_kind kind, uint64_t *seen,
                          uint64_t wanted);

/* Release the guard, after ending the waits that the word calls for. With @takes, also take a
 * permit if one is left. Return: whether it has. */
bool rq_signal_queue_unlock(struct signal_queue *queue, enum signal_kind kind, bool takes);

/* With the guard held: join, and release the guard. That may itself end the wait. */
void rq_signal_queue_join(struct signal_queue *queue, enum signal_kind kind, struct rq_wait *wait,
                          struct rq_waiter *waiter);

/* After that. Return: as rq_wait_sleep(). Either way the waiter is out. */
int rq_signal_queue_sleep(struct signal_queue *queue, enum signal_kind kind, struct rq_wait *wait,
                          struct rq_waiter *waiter, uint64_t deadline);

#endif
