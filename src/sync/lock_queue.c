/* lock_queue.c - keeps a lock's waiters in order. */
#include "sync/lock_queue.h"

#include "base/tuning.h"

/* Return: the waiter that one of @rank goes ahead of, or NULL. */
static struct rq_link *place_for(const struct rq_list *waiters, rq_qos rank, bool has_waited)
{
    rq_qos stays_behind = has_waited ? rank + 1 : rank;
    struct rq_link *link = waiters->first;
    if (!link || lock_waiter_of(link->prev)->rank >= stays_behind)
        return NULL;
    while (lock_waiter_of(link)->rank >= stays_behind)
        link = link->next;
    return link;
}

void rq_lock_queue_join(struct wait_queue *queue, const struct rq_lock_users *users,
                        struct lock_waiter *self, const char *what, bool has_waited)
{
    /* No sooner: a caller that dawdles finds the lock free again, and two that never queue pass its
     * cache line to and fro at every call. */
    if (!self->since)
        self->since = rq_now();
    rq_wait_begin(&self->wait, what, 0);
    self->awaited.kind = RQ_AWAITS_LOCK;
    self->awaited.lowest_qos = (uint8_t)rq_lowest_user(users);
    self->awaited.renews = true;
    rq_wait_blame(&self->wait, &self->awaited);
    self->waiter = (struct rq_waiter){.strand = self->wait.strand};
    self->rank = rq_max(self->rank, rank_of(self->wait.strand));
    struct rq_link *next = place_for(&queue->waiters, self->rank, has_waited);
    if (!next && queue->waiters.first) {
        struct lock_waiter *last = lock_waiter_of(queue->waiters.first->prev);
        self->overtaken = last->overtaken;
        last->overtaken = 0;
    }
    rq_list_insert(&queue->waiters, &self->waiter.link, next);
}

/* The last waiter counts the overtakings, and a newcomer behind it takes the count over. When that
 * is full, the oldest of all goes first, and keeps that rank if it has to queue again. */
void rq_lock_queue_age(struct wait_queue *queue)
{
    struct rq_link *first = queue->waiters.first;
    struct lock_waiter *last = lock_waiter_of(first->prev), *oldest = last;
    if (++last->overtaken <= RQ_MOST_OVERTAKINGS)
        return;
    last->overtaken = 0;
    rq_list_each (link, &queue->waiters)
        if (lock_waiter_of(link)->rank < lock_waiter_of(first)->rank &&
            lock_waiter_of(link)->since < oldest->since)
            oldest = lock_waiter_of(link);
    oldest->rank = lock_waiter_of(first)->rank;
    rq_list_remove(&queue->waiters, &oldest->waiter.link);
    rq_list_prepend(&queue->waiters, &oldest->waiter.link);
}
