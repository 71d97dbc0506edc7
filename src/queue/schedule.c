/* schedule.c - decides which activations to send, whom to wake, and when a queue is gone. */
#include "queue/schedule.h"

#include "queue/completions.h"
#include "queue/hierarchy.h"
#include "queue/record.h"
#include "queue/registry.h"
#include "sched/core/deadline.h"
#include "sched/core/priority.h"
#include "sched/task/context.h"

/* Count the activation with @bit as pending, on a stack that suits @task. Return: @bit. */
static uint32_t issue(rq_queue *queue, uint32_t bit, const struct rq_task *task)
{
    unsigned index = (unsigned)__builtin_ctz(bit);
    struct activation *activation = index > HELPER        ? &queue->helper
                                    : index == queue->qos ? &queue->turn
                                                          : &part_of(queue, index)->turn;
    activation->runnable.stack_order = stack_order_for(queue, task);
    queue->pending |= bit;
    return bit;
}

/* Whether @task, or a plain post, has a better priority than every task that runs. */
static bool outranks_running(const rq_queue *queue, const struct rq_task *task)
{
    const uint16_t *running = queue->running_in;
    unsigned lane = task ? task->lane : LANE_NORMAL;
    if (lane >= LANE_NORMAL)
        return lane == LANE_NORMAL && running[LANE_IDLE] == queue->started;
    return !running[LANE_IMMEDIATE] && !running[lane];
}

/* Issue one for the next task: @task, or a plain post. Return: its bit; 0 if one is pending. */
static uint32_t issue_for(rq_queue *queue, const struct rq_task *task)
{
    rq_qos qos = class_for(queue, task);
    uint32_t turn = ACTIVATION_BIT(TURN, qos), helper = ACTIVATION_BIT(HELPER, qos);
    bool can_wait = queue->runners && !outranks_running(queue, task);
    if (queue->pending & (can_wait ? turn | helper : turn))
        return 0;
    bool helps = can_wait && !(queue->pending & ACTIVATION_BITS(HELPER));
    return issue(queue, helps ? helper : turn, task);
}

/* If not, posts take the slow path: to be refused, to get a worker of a boosted class, or because
 * the hierarchy must hear of them. */
static bool takes_plain_posts(const rq_queue *queue)
{
    const struct member *member = member_of(queue);
    if (member && (member->is_bounded || !member->own.wants))
        return false;
    return !queue->closed && class_for(queue, NULL) == queue->qos &&
           !rq_load_relaxed(&rq_runtime.phase);
}

static uint32_t plan_tasks(rq_queue *queue)
{
    if (queue->with_slot.first)
        return issue_for(queue, task_of(queue->with_slot.first));
    const struct member *member = member_of(queue);
    if (member ? !member->is_next : !has_free_slot(queue))
        return 0;
    struct rq_task *next = next_record(queue);
    if (next || has_posts(queue))
        return issue_for(queue, next);

    /* The post that finds the queue idle then schedules it, without the head's lock. */
    uint32_t reserved = takes_plain_posts(queue) ? issue_for(queue, NULL) : 0;
    queue->tail.reserved = reserved ? (uint8_t)__builtin_ctz(reserved) : 0;
    return 0;
}

/* An alarm is only ever moved earlier. One that is no longer needed fires in vain.
 * Return: when the alarm of class @qos must fire, which it has armed or is about to. */
static uint64_t alarm_time(rq_queue *queue, rq_qos qos)
{
    struct queue_extension *extension = queue->extension;
    if (qos == extension->alarm_qos && extension->deadlines.root)
        return extension->deadlines.root->time;
    if (qos != extension->alarm_qos || queue->closed)
        return 0;
    bool lingered = extension->lingers;
    extension->lingers = true;
    return lingered ? RQ_FOREVER : rq_after(RQ_ALARM_LINGER_NS);
}

/* Return: a turn to send, and the ALARM bits of the classes whose next deadline has changed. */
static uint32_t plan_deadlines(rq_queue *queue)
{
    struct queue_extension *extension = queue->extension;
    uint32_t armed = queue->pending & ACTIVATION_BITS(ALARM), news = 0;
    if (lacks_alarm(queue)) {
        queue->pending |= ACTIVATION_BIT(ALARM, extension->alarm_qos);
        extension->lingers = false;
    }
    for (uint32_t bits = queue->pending & ACTIVATION_BITS(ALARM); bits; bits &= bits - 1) {
        rq_qos qos = __builtin_ctz(bits) - ALARM;
        uint32_t bit = ACTIVATION_BIT(ALARM, qos);
        if (rq_alarm_advance(rq_class_alarms(qos), &part_of(queue, qos)->alarm,
                             alarm_time(queue, qos), !(armed & bit)))
            news |= bit;
    }
    uint32_t turn = ACTIVATION_BIT(TURN, extension->alarm_qos);
    if (extension->expired.first && !(queue->pending & turn))
        news |= issue(queue, turn, NULL);
    return news;
}

void rq_end_driving(rq_queue *queue)
{
    rq_write_once(&queue->concurrency, queue->extension->concurrency);
    queue->extension->driver = NULL;
    queue->extension->bell = NULL;
    queue->extension->users--;
}

/* Return: the driver's bell if it must be rung, with a reference. */
static rq_completions *plan_driver(rq_queue *queue)
{
    struct queue_extension *extension = queue->extension;
    if (queue->lifecycle != OPEN)
        rq_end_driving(queue);
    if (!extension->bell || extension->bell_has_rung || !has_due_task(queue))
        return NULL;
    extension->bell_has_rung = true;
    rq_completions_retain(extension->bell);
    return extension->bell;
}

static void free_extension_if_unused(rq_queue *queue)
{
    struct queue_extension *extension = queue->extension;
    uint32_t own = ACTIVATION_BIT(TURN, queue->qos) | ACTIVATION_BITS(HELPER);
    if (extension->deadlines.root || extension->expired.first || extension->users ||
        (queue->pending & ~own))
        return;
    rq_free(extension);
    queue->extension = NULL;
}

/* rq_submit_past_capacity() can leave more tasks waiting than the capacity. */
static size_t room_beside(const rq_queue *queue, size_t waiting)
{
    return queue->capacity - rq_min(waiting, queue->capacity);
}

/* An eager queue may not put off filling a slot while a delay could take that from a task. */
static bool has_contested_slot(const rq_queue *queue)
{
    return has_deadlines(queue) && queue->eager && has_free_slot(queue);
}

/* Tell the tail what a plain post may do by itself. */
static void plan_tail(rq_queue *queue)
{
    struct queue_tail *tail = &queue->tail;
    const struct queue_extension *extension = queue->extension;
    tail->next_due = !extension ? RQ_FOREVER
                     : extension->driver || extension->has_barrier
                         ? 0
                         : rq_heap_earliest(&extension->deadlines);
    tail->takes_delays =
        has_deadlines(queue) && !queue->deadlines_press && extension->alarm_qos >= queue->qos;
    /* A post that outranks the running tasks needs a turn, even if a helper is pending. */
    bool needs_turn = queue->runners && has_free_slot(queue) && outranks_running(queue, NULL);
    bool needs_slot = has_contested_slot(queue) && queue->deadlines_press;
    uint64_t room = takes_plain_posts(queue) && !needs_turn && !needs_slot
                        ? room_beside(queue, waiting_records(queue))
                        : 0;
    tail->limit = rq_time_add(queue->fifo.popped, room);
    if (queue->started || queue->dropping ||
        rq_load_relaxed(&tail->fifo.pushed) != queue->fifo.popped)
        return;
    rq_fifo_rewind(&queue->fifo, &tail->fifo, &queue->built_in);
    /* With nothing left in the queue, nobody has a reason to take only the head's lock. */
    rq_store_relaxed(&tail->solo, queue->concurrency == 1 && !extension &&
                                      !waiting_records(queue) && tail->reserved &&
                                      queue->pending == ACTIVATION_BIT(TURN, queue->qos) &&
                                      !atomic_load(&queue->pins));
}

bool rq_is_quiet(rq_queue *queue)
{
    return !waiting_count(queue) && !queue->started && !queue->dropping &&
           !atomic_load(&queue->pins);
}

static enum lifecycle move_on(rq_queue *queue, enum lifecycle state)
{
    rq_assert(state > queue->lifecycle);
    rq_write_once(&queue->lifecycle, (uint8_t)state);
    return state;
}

/* Return: the state that the caller has moved the queue to and must act on, or OPEN. */
static enum lifecycle advance_lifecycle(rq_queue *queue)
{
    if (queue->lifecycle == DESTROYING && rq_is_quiet(queue))
        rq_waiters_claim(&queue->destroyer, 1, &queue->deferred.wakes);
    if (queue->lifecycle == ABANDONED && rq_is_quiet(queue) &&
        move_on(queue, queue->on_destroyed ? FINALIZING : FINALIZED) == FINALIZING)
        return FINALIZING;
    return queue->lifecycle == FINALIZED && !queue->pending ? move_on(queue, RELEASED) : OPEN;
}

static bool decides_to_leave(rq_queue *queue)
{
    bool leaves = queue->lifecycle == RELEASED
                      ? queue->residence != LEFT
                      : queue->residence == EVICTED && !queue->pending &&
                            queue->lifecycle != FINALIZING && rq_is_quiet(queue);
    if (leaves)
        queue->residence = LEFT;
    return leaves;
}

void rq_queue_unlock_and_tell(rq_queue *queue)
{
    struct deferred deferred = queue->deferred;
    queue->deferred = (struct deferred){0};
    rq_unlock(&queue->lock);
    rq_tell_waiters(&deferred);
    if (deferred.completions)
        rq_completions_signal(deferred.completions);
}

/* Each activation keeps the queue alive until it is sent, so none may be read after the last. */
static void send(rq_queue *queue, uint32_t bits, rq_qos own_qos)
{
    for (; bits; bits &= bits - 1) {
        unsigned index = (unsigned)__builtin_ctz(bits);
        if (index > ALARM)
            rq_deadline_announce(index - ALARM);
        else if (index == own_qos || index > HELPER)
            send_own(queue, index);
        else
            rq_sched_push(index, &part_of(queue, index)->turn.runnable);
    }
}

static void wake_submitters(rq_queue *queue)
{
    if (queue->closed || !member_of(queue)) /* a hierarchy gives out its room itself */
        rq_waiters_claim(&queue->room_waiters,
                         queue->closed ? SIZE_MAX : room_beside(queue, waiting_count(queue)),
                         &queue->deferred.wakes);
}

/* *@callee is as rq_hierarchy_plan()'s result. Return: whether the caller must call `on_destroyed`.
 */
static RQ_ALWAYS_INLINE bool reschedule_and_unlock(rq_queue *queue, rq_queue **callee)
{
    if (has_contested_slot(queue) && has_due_task(queue))
        catch_up(queue);
    *callee = member_of(queue) ? rq_hierarchy_plan(member_of(queue)) : NULL;
    uint32_t to_send = queue->extension ? plan_deadlines(queue) : 0;
    rq_completions *bell = queue->extension && queue->extension->driver ? plan_driver(queue) : NULL;
    to_send |= plan_tasks(queue);
    if (queue->extension)
        free_extension_if_unused(queue);
    if (queue->room_waiters.first)
        wake_submitters(queue);
    plan_tail(queue);
    enum lifecycle change = rq_unlikely(queue->lifecycle) ? advance_lifecycle(queue) : OPEN;
    bool leaves = rq_unlikely(queue->closed) && decides_to_leave(queue);
    rq_qos own_qos = queue->qos;
    rq_unlock(&queue->tail.lock);
    unlock_head(queue);

    send(queue, to_send, own_qos);
    if (bell)
        rq_completions_signal(bell);
    if (change == RELEASED)
        rq_registry_leave(queue);
    if (leaves) {
        rq_priority_remove_queue(own_qos);
        rq_runtime_leave();
    }
    return change == FINALIZING;
}

/* A call ends no task, so it is never what leaves a queue ready for `on_destroyed`. */
static RQ_NOINLINE void call_members(rq_queue *callee)
{
    for (rq_queue *queue; (queue = callee); rq_queue_release(queue)) {
        rq_queue_lock(queue);
        bool finalizes = reschedule_and_unlock(queue, &callee);
        rq_assert(!finalizes);
        (void)finalizes;
    }
}

void rq_queue_unlock(rq_queue *queue)
{
    for (;;) {
        rq_queue *callee;
        bool finalizes = reschedule_and_unlock(queue, &callee);
        if (rq_unlikely(callee))
            call_members(callee);
        if (rq_likely(!finalizes))
            return;
        struct rq_context context;
        rq_context_enter_callback(&context, queue);
        queue->on_destroyed(queue->context);
        rq_context_leave(&context);
        rq_queue_lock(queue);
        move_on(queue, FINALIZED);
    }
}

void rq_queue_drop_pin(void *queue)
{
    rq_queue_lock(queue);
    atomic_fetch_sub(&((rq_queue *)queue)->pins, 1);
    rq_queue_unlock(queue);
}
