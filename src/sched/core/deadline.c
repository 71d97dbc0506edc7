/* deadline.c - wakes a worker or the supervisor when a class's next deadline comes nearer. */
#include "sched/core/deadline.h"

#include "sched/core/dispatch.h"
#include "sched/core/ticker.h"

struct rq_alarms *rq_class_alarms(rq_qos qos)
{
    return &class_of(qos)->alarms;
}

bool rq_deadline_has_owner(rq_qos qos)
{
    uint64_t deadline = atomic_load(&class_of(qos)->alarms.next);
    struct worker *owner = atomic_load(&class_of(qos)->timer_owner); /* pairs with own_timer() */
    return deadline == RQ_FOREVER || (owner && rq_load_relaxed(&owner->wakes_at) <= deadline);
}

void rq_deadline_cover(rq_qos qos)
{
    /* Both loads pair with the supervisor's plan_and_sleep(): it sees the deadline, or we see its
     * plan. */
    uint64_t deadline = atomic_load(&class_of(qos)->alarms.next);
    uint64_t wakes_at = atomic_load(&rq_ticker.wakes_at);
    if (rq_time_add(deadline, RQ_ALARM_GRACE_NS) < wakes_at && !rq_deadline_has_owner(qos) &&
        rq_after(RQ_ALARM_GRACE_NS) < wakes_at)
        rq_supervisor_alert();
}

/* A worker of the class will likely be idle in time itself. A worker that is woken for this finds
 * no work, and goes back to sleep as the timer owner. */
void rq_deadline_announce(rq_qos qos)
{
    if (rq_worker_class() != qos && !rq_deadline_has_owner(qos))
        rq_class_notify(class_of(qos), WORK_WAITS);
    rq_deadline_cover(qos);
}
