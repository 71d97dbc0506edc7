/* alarm.c - keeps deadlines in memory, where any worker of the class can fire them.
 *
 * One idle worker, the keeper, sleeps with a timeout SQE for the earliest. Busy workers look
 * between turns. The supervisor backs them up with an SQE of its own, so no deadline depends on
 * the ring of a thread that is running user code. */
#include "sched/alarm.h"

#include "sched/round.h"
#include "sched/supervisor.h"

enum {
    FIRE_BATCH = RQ_TUNED(64, 2)
}; /* bounds the time under the lock */

static void publish_and_unlock(struct rq_class *cls)
{
    uint64_t earliest = rq_heap_earliest(&cls->timers);
    if (earliest != rq_load_relaxed(&cls->next_deadline))
        atomic_store(&cls->next_deadline, earliest); /* pairs with the supervisor's doze() */
    rq_unlock(&cls->timer_lock);
}

int rq_alarm_arm(struct rq_worker *worker, struct rq_alarm *timer, uint64_t deadline)
{
    struct rq_class *cls = worker->cls;
    rq_lock(&cls->timer_lock);
    timer->node.order = cls->timers_armed++;
    int err = rq_heap_add(&cls->timers, &timer->node, deadline);
    publish_and_unlock(cls);
    return err;
}

static void add_sharer(struct rq_class *cls, struct rq_alarm *timer)
{
    struct rq_chain *sharers = &cls->shared_timer->sharers;
    struct rq_alarm **earlier = &cls->latest_sharers[sharers->count % RQ_LOOK_AHEAD];
    if (sharers->count >= RQ_LOOK_AHEAD)
        (*earlier)->ahead = timer->runnable;
    *earlier = timer;
    rq_chain_append(sharers, rq_chain_of(&timer->runnable->item));
}

int rq_alarm_arm_shared(struct rq_worker *worker, struct rq_alarm *timer, uint64_t deadline)
{
    struct rq_class *cls = worker->cls;
    rq_lock(&cls->timer_lock);
    int err = 0;
    if (!cls->shared_timer || cls->shared_deadline != deadline) {
        timer->node.order = cls->timers_armed++;
        err = rq_heap_add(&cls->timers, &timer->node, deadline);
        cls->shared_timer = err ? NULL : timer;
        cls->shared_deadline = deadline;
    }
    if (!err)
        add_sharer(cls, timer);
    publish_and_unlock(cls);
    return err;
}

bool rq_alarm_cancel(struct rq_worker *worker, struct rq_alarm *timer)
{
    struct rq_class *cls = worker->cls;
    rq_lock(&cls->timer_lock);
    bool armed = timer->node.place != 0;
    if (armed)
        rq_heap_remove(&cls->timers, &timer->node);
    publish_and_unlock(cls);

    /* A keeper that would now wake for nothing, perhaps hours from now, thinks again. */
    struct rq_worker *keeper = atomic_load(&cls->keeper);
    if (armed && keeper && rq_load_relaxed(&cls->next_deadline) == RQ_FOREVER)
        rq_sleeper_wake(&keeper->sleeper);
    return armed;
}

void rq_alarms_hasten(struct rq_worker *worker, const struct rq_runnable *like)
{
    struct rq_class *cls = worker->cls;
    rq_lock(&cls->timer_lock);
    for (size_t i = 0; i < cls->timers.count; i++) { /* a move displaces only those already seen */
        struct rq_heap_node *node = cls->timers.entries[i].node;
        if (rq_container_of(node, struct rq_alarm, node)->runnable->run == like->run)
            rq_heap_move(&cls->timers, node, 0);
    }
    publish_and_unlock(cls);
}

bool rq_alarms_fire(struct rq_worker *worker)
{
    struct rq_class *cls = worker->cls;
    uint64_t earliest = rq_load_relaxed(&cls->next_deadline);
    if (earliest == RQ_FOREVER)
        return false;
    uint64_t now = rq_now();
    if (now < earliest)
        return false;

    struct rq_chain due = {0};
    size_t sharers = 0;
    rq_lock(&cls->timer_lock);
    for (int fired = 0; fired < FIRE_BATCH && rq_heap_earliest(&cls->timers) <= now; fired++) {
        struct rq_alarm *timer = rq_container_of(cls->timers.entries->node, struct rq_alarm, node);
        rq_heap_remove(&cls->timers, &timer->node);
        if (cls->shared_timer == timer)
            cls->shared_timer = NULL;
        if (timer->sharers.count) {
            sharers += timer->sharers.count;
            rq_chain_append(&due, timer->sharers);
            timer->sharers = (struct rq_chain){0};
        } else if (!timer->wait || rq_wait_expire(timer->wait)) {
            rq_chain_append(&due, rq_chain_of(&timer->runnable->item));
        }
    }
    publish_and_unlock(cls);
    rq_runlist_append(&worker->runlist, due);
    /* Only sharers have slack to spend, and a minder would keep others from the descriptors. */
    if (sharers > 1 && sharers == due.count && !rq_load_relaxed(&cls->poller.waiting))
        rq_round_begin(worker, true);
    else if (due.count)
        rq_round_stop_minding(worker);
    return due.count > 0;
}

bool rq_alarms_are_kept(struct rq_class *cls, uint64_t deadline)
{
    struct rq_worker *keeper = atomic_load(&cls->keeper); /* pairs with idle.c */
    return deadline == RQ_FOREVER || (keeper && rq_load_relaxed(&keeper->keeps_until) <= deadline);
}

void rq_alarms_cover(struct rq_class *cls)
{
    /* Both loads pair with the supervisor's doze(): it sees the deadline, or we see its plan. */
    uint64_t deadline = atomic_load(&cls->next_deadline);
    uint64_t wakes_at = atomic_load(&rq_runtime.wakes_at);
    if (rq_time_add(deadline, RQ_ALARM_GRACE_NS) < wakes_at && !rq_alarms_are_kept(cls, deadline) &&
        rq_after(RQ_ALARM_GRACE_NS) < wakes_at)
        rq_supervisor_alert();
}
