/* signal_queue.c - ends waits for whoever has left permits or signals in the word. */
#include "sync/signal_queue.h"

/* While there are waiters the count only grows, so those that have been served are still in it. */
bool rq_signal_queue_unlock(struct signal_queue *queue, enum signal_kind kind, bool takes)
{
    struct rq_wakes wakes = {0};
    uint64_t word = atomic_load(&queue->word), wanted;
    size_t served = 0;
    bool has_taken;
    do {
        if (word & SIGNAL_ENDS_ALL)
            rq_waiters_claim(&queue->waiters, SIZE_MAX, &wakes);
        else if (kind != UNFINISHED)
            served += rq_waiters_claim(&queue->waiters, count_in(word) - served, &wakes);
        size_t left = kind == SIGNALS ? 0 : count_in(word) - served;
        has_taken = takes && left;
        wanted = (left - has_taken) * SIGNAL_ONE | (queue->waiters.first ? SIGNAL_QUEUED : 0);
    } while (!change_word(queue, &word, wanted));
    rq_lock_released(&queue->guard);
    rq_wake(&wakes);
    return has_taken;
}

bool rq_signal_queue_give(struct signal_queue *queue, enum signal_kind kind, uint64_t *seen,
                          uint64_t wanted)
{
    unsigned holder = rq_tag_in((unsigned)*seen);
    if (!holder) {
        if (!change_word(queue, seen, wanted | rq_lock_tag()))
            return false;
        rq_lock_taken();
        rq_signal_queue_unlock(queue, kind, false);
        return true;
    }
    rq_qos holders_class = rq_class_of_tag(holder);
    if (!holders_class || holders_class >= rq_load_relaxed(&queue->best_qos))
        return change_word(queue, seen, wanted);
    rq_lock(&queue->guard);
    rq_signal_queue_unlock(queue, kind, false);
    *seen = atomic_load(&queue->word);
    return false;
}

void rq_signal_queue_join(struct signal_queue *queue, enum signal_kind kind, struct rq_wait *wait,
                          struct rq_waiter *waiter)
{
    rq_qos qos = rq_effective_class(wait->strand);
    if (!queue->waiters.first || qos > rq_load_relaxed(&queue->best_qos))
        rq_store_relaxed(&queue->best_qos, (uint8_t)qos);
    wait->object = queue;
    rq_wait_join(wait, waiter, &queue->waiters);
    rq_signal_queue_unlock(queue, kind, false);
}

int rq_signal_queue_sleep(struct signal_queue *queue, enum signal_kind kind, struct rq_wait *wait,
                          struct rq_waiter *waiter, uint64_t deadline)
{
    int err = rq_wait_sleep(wait, deadline);
    if (rq_unlikely(err)) {
        rq_lock(&queue->guard);
        rq_list_remove(&queue->waiters, &waiter->link);
        rq_signal_queue_unlock(queue, kind, false);
    }
    return err;
}
