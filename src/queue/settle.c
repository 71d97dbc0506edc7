/* settle.c - decides which workers to call, whom to wake, and when a destroyed queue is gone. */
#include "queue/settle.h"

#include "queue/annex.h"
#include "queue/completions.h"
#include "queue/driver.h"
#include "queue/order.h"
#include "queue/registry.h"
#include "queue/scope.h"
#include "queue/timekeeping.h"
#include "sched/runtime.h"

enum {
    TRIES_IN_A_ROW = 8
};

/* rq_lock() looks before it tries, and a busy poster is back in between nearly every time. That
 * suits posters, but a worker would nap for milliseconds with the head in its hands. */
void rq_wrest_tail(rq_queue *queue)
{
    for (unsigned round = 0;; rq_back_off(&round)) {
        for (int i = 0; i < TRIES_IN_A_ROW; i++) {
            rq_cpu_relax();
            if (rq_try_lock(&queue->tail.lock))
                return;
        }
    }
}

void rq_effects_apply(struct rq_effects *effects)
{
    if (effects->wakes.count)
        rq_wake(&effects->wakes);
    if (effects->completions)
        rq_completions_signal(effects->completions);
    effects->completions = NULL;
}

/* Count the call with @bit as out, on a stack that suits @task. Return: @bit. */
static uint32_t issue(rq_queue *queue, uint32_t bit, const struct rq_task *task)
{
    unsigned index = (unsigned)__builtin_ctz(bit);
    struct rq_runnable *call = index > RQ_CALL_HELPER ? &queue->helper
                               : index == queue->qos  ? &queue->turn
                                                     : &rq_annex_class(queue, index)->turn.runnable;
    call->stack_order = rq_stack_order_for(queue, task);
    queue->calls_out |= bit;
    return bit;
}

/* Issue a call for the next task: @task, or a plain post. Return: its bit; 0 if one is out. */
static uint32_t call_for(rq_queue *queue, const struct rq_task *task)
{
    rq_qos qos = rq_class_for(queue, task);
    uint32_t turn = RQ_CALL_BIT(RQ_CALL_TURN, qos), helper = RQ_CALL_BIT(RQ_CALL_HELPER, qos);
    if (queue->calls_out & (queue->runners ? turn | helper : turn))
        return 0;
    bool helps = queue->runners && !(queue->calls_out & RQ_CALL_BITS(RQ_CALL_HELPER));
    return issue(queue, helps ? helper : turn, task);
}

/* If not, posts take the slow path: to be refused, or to call a worker of a class that is lent. */
static bool takes_plain_posts(const rq_queue *queue)
{
    return !queue->closed && rq_class_for(queue, NULL) == queue->qos &&
           !rq_load_relaxed(&rq_runtime.phase);
}

static uint32_t calls_for_tasks(rq_queue *queue)
{
    if (queue->claimed.first)
        return call_for(queue, rq_task_of(queue->claimed.first));
    if (!rq_has_free_slot(queue))
        return 0;
    struct rq_task *next = rq_next_record(queue);
    if (next || rq_has_posts(queue))
        return call_for(queue, next);
    uint32_t loan = takes_plain_posts(queue) ? call_for(queue, NULL) : 0;
    queue->tail.lent = loan ? (uint8_t)__builtin_ctz(loan) : 0;
    return 0;
}

static uint32_t calls_for_deadlines(rq_queue *queue)
{
    rq_qos keeper = queue->annex->alarm_qos;
    uint32_t calls = 0, classes = queue->calls_out >> RQ_CALL_ALARM | UINT32_C(1) << keeper;
    for (; classes; classes &= classes - 1) {
        rq_qos qos = __builtin_ctz(classes);
        bool wanted = rq_queue_alarm_needs_tending(queue, qos) ||
                      (qos == keeper && queue->annex->expired.first);
        if (wanted && !(queue->calls_out & RQ_CALL_BIT(RQ_CALL_TURN, qos)))
            calls |= issue(queue, RQ_CALL_BIT(RQ_CALL_TURN, qos), NULL);
    }
    return calls;
}

/* rq_submit_past_capacity() can leave more tasks waiting than the capacity. */
static size_t room_beside(const rq_queue *queue, size_t waiting)
{
    return queue->capacity - rq_min(waiting, queue->capacity);
}

static void offer_room(rq_queue *queue, struct rq_effects *effects)
{
    size_t room = queue->closed ? SIZE_MAX : room_beside(queue, rq_waiting_count(queue));
    for (; room && queue->room_wanted.first; room--)
        rq_pick(rq_waiter_of(queue->room_wanted.first), &queue->room_wanted, &effects->wakes);
}

/* With nothing left in the queue, nobody has a reason to take only the head's lock. */
static bool may_go_solo(rq_queue *queue)
{
    return queue->concurrency == 1 && !queue->annex && !rq_waiting_records(queue) &&
           queue->tail.lent && queue->calls_out == RQ_CALL_BIT(RQ_CALL_TURN, queue->qos) &&
           !atomic_load(&queue->pins);
}

/* Releases the tail's lock. Return: the calls to send, which are already counted as out. */
static uint32_t plan(rq_queue *queue, struct rq_effects *effects)
{
    struct rq_tail *tail = &queue->tail;
    uint32_t calls = 0;
    tail->next_due = RQ_FOREVER;
    if (queue->annex) {
        calls = calls_for_deadlines(queue);
        bool sees_every_post = queue->annex->driver || queue->annex->has_barrier;
        tail->next_due = sees_every_post ? 0 : rq_deadlines_next(&queue->annex->deadlines);
        if (rq_unlikely(queue->annex->driver))
            rq_driver_plan(queue, effects);
    }
    calls |= calls_for_tasks(queue);
    if (queue->annex)
        rq_annex_free_if_unused(queue);
    if (queue->room_wanted.first)
        offer_room(queue, effects);

    uint64_t room = takes_plain_posts(queue) ? room_beside(queue, rq_waiting_records(queue)) : 0;
    tail->limit = rq_time_add(queue->fifo.popped, room);
    if (!queue->started && !queue->dropping &&
        rq_load_relaxed(&tail->fifo.pushed) == queue->fifo.popped) {
        rq_fifo_rewind(&queue->fifo, &tail->fifo, &queue->built_in);
        rq_store_relaxed(&tail->solo, may_go_solo(queue));
    }
    rq_unlock(&tail->lock);
    return calls;
}

/* Each call keeps the queue alive until it is sent, so none may be read after the last. */
static void send_calls(rq_queue *queue, uint32_t calls, rq_qos own_qos)
{
    for (; calls; calls &= calls - 1) {
        unsigned index = (unsigned)__builtin_ctz(calls);
        if (index == own_qos || index > RQ_CALL_HELPER)
            rq_send_own_call(queue, index);
        else
            rq_sched_push(index, &rq_annex_class(queue, index)->turn.runnable);
    }
}

bool rq_is_quiet(rq_queue *queue)
{
    return !rq_waiting_count(queue) && !queue->started && !queue->dropping &&
           !atomic_load(&queue->pins);
}

static enum rq_fate move_on(rq_queue *queue, enum rq_fate fate)
{
    rq_write_once(&queue->fate, (uint8_t)fate);
    return fate;
}

/* Return: the fate that the caller has moved the queue to and must act on, or RQ_OPEN. */
static enum rq_fate advance_fate(rq_queue *queue, struct rq_effects *effects)
{
    if (queue->fate == RQ_DESTROYING && rq_is_quiet(queue))
        rq_pick_all(&queue->destroyer, &effects->wakes);
    if (queue->fate == RQ_ABANDONED && rq_is_quiet(queue)) {
        if (queue->on_destroyed)
            return move_on(queue, RQ_FINALIZING);
        move_on(queue, RQ_FINALIZED);
    }
    if (queue->fate == RQ_FINALIZED && !queue->calls_out)
        return move_on(queue, RQ_RELEASED);
    return RQ_OPEN;
}

static bool decides_to_leave(rq_queue *queue)
{
    bool leaves = queue->fate == RQ_RELEASED
                      ? queue->tenancy != RQ_LEFT
                      : queue->tenancy == RQ_EVICTED && !queue->calls_out &&
                            queue->fate != RQ_FINALIZING && rq_is_quiet(queue);
    if (leaves)
        queue->tenancy = RQ_LEFT;
    return leaves;
}

void rq_settle(rq_queue *queue, struct rq_effects *effects)
{
    for (;;) {
        uint32_t calls = plan(queue, effects);
        enum rq_fate fate = rq_unlikely(queue->fate) ? advance_fate(queue, effects) : RQ_OPEN;
        bool leaves = rq_unlikely(queue->closed) && decides_to_leave(queue);
        rq_qos own_qos = queue->qos;
        rq_unlock(&queue->lock);
        send_calls(queue, calls, own_qos);
        if (rq_effects_are_pending(effects))
            rq_effects_apply(effects);

        if (fate == RQ_RELEASED) {
            rq_registry_leave(queue);
        }
        if (leaves)
            rq_runtime_leave();
        if (fate != RQ_FINALIZING)
            return;
        struct rq_scope scope;
        rq_scope_enter_drop(&scope, queue);
        queue->on_destroyed(queue->context);
        rq_scope_leave_drop(&scope);
        rq_lock_both(queue, effects);
        move_on(queue, RQ_FINALIZED);
    }
}

void rq_settle_keeping_head(rq_queue *queue, struct rq_effects *effects)
{
    send_calls(queue, plan(queue, effects), queue->qos);
    rq_effects_apply(effects);
}

static void count_loan(rq_queue *queue, rq_qos qos, int change)
{
    queue->annex->guests += (size_t)change;
    rq_annex_class(queue, qos)->boosted += (size_t)change;
}

int rq_settle_and_park(rq_queue *queue, struct rq_effects *effects, struct rq_waiter *waiter,
                       struct rq_list *list, uint64_t deadline)
{
    rq_qos qos = rq_current_qos();
    bool lends =
        rq_class_is_worth_lending(queue, qos) && !rq_has_passed(deadline) && rq_annex_ensure(queue);
    if (lends)
        count_loan(queue, qos, 1);
    rq_settle_keeping_head(queue, effects);
    int err = rq_park(waiter, list, &queue->lock, deadline, lends ? qos : queue->qos);
    if (lends) {
        rq_lock_both(queue, effects);
        count_loan(queue, qos, -1);
        rq_settle(queue, effects);
    }
    return err;
}

void rq_unpin(void *queue)
{
    struct rq_effects effects;
    rq_lock_both(queue, &effects);
    atomic_fetch_sub(&((rq_queue *)queue)->pins, 1);
    rq_settle(queue, &effects);
}
