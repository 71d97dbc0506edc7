/* alarm.c - keeps a set's heap, and takes in what other threads have left in its inbox. */
#include "sched/core/alarm.h"

bool rq_alarm_advance(struct rq_alarms *set, struct rq_alarm *alarm, uint64_t when, bool arms)
{
    uint64_t wanted = rq_max(when, 2) | RQ_ALARM_IN_INBOX, old = atomic_load(&alarm->due);
    do { /* pairs with the exchanges in read_inbox() and rq_alarms_fire() */
        if (old ? (old | RQ_ALARM_IN_INBOX) <= wanted : !arms)
            return false;
    } while (!atomic_compare_exchange_weak(&alarm->due, &old, wanted));
    if (!(old & RQ_ALARM_IN_INBOX))
        rq_inbox_add(&set->inbox, &alarm->item);
    /* Write the inbox, then .next; pairs with unlock_set(), which does the reverse. */
    return wanted < rq_atomic_lower(&set->next, wanted);
}

static void insert(struct rq_alarms *set, struct rq_alarm *alarm, uint64_t when)
{
    alarm->node.time = when;
    alarm->node.order = set->armed++;
    rq_heap_add(&set->heap, &alarm->node);
}

static RQ_NOINLINE void read_inbox(struct rq_alarms *set)
{
    struct rq_chain changed = rq_inbox_take(&set->inbox);
    for (struct rq_item *item; (item = rq_chain_pop(&changed));) {
        struct rq_alarm *alarm = rq_container_of(item, struct rq_alarm, item);
        if (rq_heap_has(&alarm->node))
            rq_heap_remove(&set->heap, &alarm->node);
        insert(set, alarm, atomic_fetch_and(&alarm->due, ~RQ_ALARM_IN_INBOX));
    }
}

static inline void lock_set(struct rq_alarms *set)
{
    rq_lock(&set->lock);
    if (rq_unlikely(rq_inbox_has_items(&set->inbox)))
        read_inbox(set);
}

static inline void unlock_set(struct rq_alarms *set)
{
    for (;;) {
        uint64_t earliest = rq_heap_earliest(&set->heap);
        if (earliest != atomic_load(&set->next))
            atomic_store(&set->next, earliest); /* then read the inbox; see rq_alarm_advance() */
        if (rq_likely(!rq_inbox_has_items(&set->inbox)))
            break;
        read_inbox(set);
    }
    rq_unlock(&set->lock);
}

/* Tasks that wake together sleep again together, while another worker is still firing the rest. So
 * the caller uses the inbox rather than wait for the lock. */
void rq_alarm_arm(struct rq_alarms *set, struct rq_alarm *alarm, uint64_t when)
{
    rq_assert(!rq_load_relaxed(&alarm->due));
    if (rq_load_relaxed(&set->lock.held)) {
        rq_alarm_advance(set, alarm, when, true);
        return;
    }
    lock_set(set);
    rq_store_relaxed(&alarm->due, rq_max(when, 2) & ~RQ_ALARM_IN_INBOX);
    insert(set, alarm, when);
    unlock_set(set);
}

void rq_alarm_cancel(struct rq_alarms *set, struct rq_alarm *alarm)
{
    lock_set(set);
    if (rq_heap_has(&alarm->node))
        rq_heap_remove(&set->heap, &alarm->node);
    rq_store_relaxed(&alarm->due, 0);
    unlock_set(set);
}

void rq_alarms_hasten(struct rq_alarms *set, struct rq_runnable *(*run)(struct rq_runnable *self))
{
    lock_set(set);
    for (struct rq_heap_node *node = set->heap.root; node; node = rq_heap_walk(node))
        if (rq_container_of(node, struct rq_alarm, node)->runnable.run == run)
            rq_alarm_advance(set, rq_container_of(node, struct rq_alarm, node), 0, false);
    unlock_set(set);
}

struct rq_chain rq_alarms_fire(struct rq_alarms *set, uint64_t now, size_t most)
{
    struct rq_chain runnables = {0};
    lock_set(set);
    for (size_t fired = 0;
         rq_max(fired, runnables.count) < most && set->heap.root && set->heap.root->time <= now;
         fired++) {
        struct rq_alarm *alarm = rq_container_of(set->heap.root, struct rq_alarm, node);
        rq_heap_remove(&set->heap, &alarm->node);
        /* One that has just been advanced comes back through the inbox. */
        uint64_t due = rq_load_relaxed(&alarm->due) & ~RQ_ALARM_IN_INBOX;
        if (!atomic_compare_exchange_strong(&alarm->due, &due, 0))
            continue;
        if (alarm->fire)
            alarm->fire(alarm, now, &runnables);
        else
            rq_chain_append(&runnables, rq_chain_of(&alarm->runnable.item));
    }
    unlock_set(set);
    return runnables;
}
