/* run.c - a worker runs a queue's tasks one at a time, until the next is not its to run or other
 * work deserves a turn. Each task stays in the queue until the moment that it starts. */
#include "queue/run.h"

#include "base/usdt.h"
#include "queue/counters.h"
#include "queue/drop.h"
#include "queue/hierarchy.h"
#include "queue/outcome.h"
#include "queue/sample.h"
#include "queue/schedule.h"
#include "sched/core/park.h"
#include "sched/core/turn.h"
#include "sched/monitor/inheritance.h"

/* A task that holds a slot. */
struct started {
    struct rq_post post;
    struct rq_task *record; /* or NULL */
    uint64_t number;        /* of a plain post */
};

static void describe(struct rq_context *context, bool is_overrun, struct rq_description *out)
{
    rq_queue *queue = context->queue;
    const struct rq_task *task = context->handle;
    if (is_overrun) {
        struct counters *counters = rq_counters_of(queue);
        atomic_fetch_add(&counters->overruns, 1);
        bool own = task && task->has_extension && task->extension->on_overrun;
        out->callback = own ? task->extension->on_overrun : queue->on_overrun;
        out->context = own ? task->extension->context : queue->context;
        out->end_callback = counters->on_overrun_end;
        out->end_context = queue->context;
    }
    rq_describe_task(queue, task, out);
}

/* The queue's other tasks may have been waiting as if it had a worker, and now it has none. */
static void on_suspension(struct rq_context *context)
{
    rq_queue *queue = context->queue;
    if (context->is_callback || queue->concurrency == 1) {
        context->was_suspended = false;
        return;
    }
    rq_queue_lock(queue);
    queue->runners--;
    rq_queue_unlock(queue);
}

static struct rq_stops stops_of(const struct rq_context *context)
{
    struct rq_task *task = context->handle;
    if (!task || !task->has_handle)
        return (struct rq_stops){.shared = &context->queue->stop};
    return stops_in(context->queue, &task->stop, scope_of(task));
}

static rq_qos owed(struct rq_context *context)
{
    rq_qos by_handle = rq_class_waiting_for(context->handle),
           by_queue = rq_class_waiting_for(context->queue);
    return rq_max(by_handle, by_queue);
}

static const void *slot_of(struct rq_context *context)
{
    return context->is_callback ? NULL : topmost_serial(peek_member(context->queue));
}

static const struct rq_context_ops ops = {describe, on_suspension, owed, NULL, slot_of};

/* Give a free slot to the next task: @record, or a plain post if that is NULL. */
static RQ_ALWAYS_INLINE struct started start(rq_queue *queue, struct rq_task *record)
{
    uint64_t number = queue->fifo.popped;
    if (record)
        rq_take(queue, record);
    rq_add_once(&queue->started, 1);
    /* Its scope's canceller, or its expiry, has not got to it yet. */
    if (record && rq_unlikely(scope_of(record)) && rq_scope_cause(scope_of(record))) {
        record->dropper = record;
        return (struct started){.post = {rq_call_on_drop, record}, .record = record};
    }
    return (struct started){record ? record->post : rq_fifo_pop(&queue->fifo, &queue->tail.fifo),
                            record, number};
}

/* With no lock held. */
static RQ_ALWAYS_INLINE void run(rq_queue *queue, struct rq_context *context, struct started task)
{
    struct rq_task *record = task.record;
    struct rq_post real = real_post(task.post);
    bool has_own_limit = record && record->has_extension && record->extension->watchdog_ns;
    struct rq_task_info info = {.handle = record,
                                .id = record ? record->id : 0,
                                .function = real.fn,
                                .limit_ns = has_own_limit ? record->extension->watchdog_ns
                                                          : queue->watchdog_ns};
    RQ_USDT(start, queue, real.fn, real.arg);
    rq_context_run(context, info, task.post.fn, task.post.arg);
    RQ_USDT(finish, queue);
}

static RQ_ALWAYS_INLINE void finish(rq_queue *queue, struct started task)
{
    rq_assert(queue->started);
    rq_add_once(&queue->started, -1);
    if (task.record && rq_unlikely(task.record->dropper)) {
        count_drop(queue);
        rq_conclude(queue, task.record, rq_outcome_of_unstarted(task.record));
        return;
    }
    rq_add_once(&queue->finished, 1);
    if (task.record)
        rq_conclude(queue, task.record, RQ_TASK_DONE);
    else if (rq_unlikely(queue->drainers.first))
        rq_tell_drainers(queue, POST_TICKET(task.number));
}

void rq_queue_run_one(rq_queue *queue)
{
    struct rq_context context = {.queue = queue, .stops_of = stops_of};
    struct started task = start(queue, next_record(queue));
    rq_queue_unlock(queue);
    rq_context_enter(&context, rq_current_strand());
    run(queue, &context, task);
    rq_context_leave(&context);
    rq_queue_lock(queue);
    finish(queue, task);
}

static void drop_expired(void *argument)
{
    rq_queue *queue = argument;
    rq_queue_lock(queue);
    struct rq_list expired = {0};
    if (queue->extension) { /* another worker may have been quicker */
        expired = queue->extension->expired;
        queue->extension->expired.first = NULL;
    }
    rq_drop(queue, expired, RQ_TASK_EXPIRED);
    rq_queue_unlock(queue);
}

/* It needs the head's lock, and releases it while `on_drop` runs, which is watched like a task. */
static RQ_NOINLINE void tend_deadlines(rq_queue *queue, struct rq_context *context)
{
    for (;;) {
        if (has_deadlines(queue))
            rq_pass_deadlines(queue);
        if (!queue->extension || !queue->extension->expired.first)
            return;
        atomic_fetch_add(&queue->pins, 1);
        unlock_head(queue);
        context->is_callback = true;
        rq_context_run(context, (struct rq_task_info){0}, drop_expired, queue);
        rq_lock(&queue->lock);
        rq_context_forget(context);
        context->is_callback = false;
        atomic_fetch_sub(&queue->pins, 1);
    }
}

/* Whether the worker is of the class, and on a stack of the size, that the next task needs. */
static inline bool suits(const rq_queue *queue, const struct rq_strand *strand,
                         const struct rq_task *record)
{
    return class_for(queue, record) == strand->qos && !strand->loan.is_away &&
           (!record || stack_order_for(queue, record) <= strand->stack_order);
}

static inline void count_running(rq_queue *queue, const struct rq_task *record, int change)
{
    if (record && rq_unlikely(record->lane != LANE_NORMAL))
        queue->running_in[record->lane] = (uint16_t)(queue->running_in[record->lane] + change);
}

static RQ_ALWAYS_INLINE bool start_next(rq_queue *queue, const struct rq_strand *strand,
                                        struct slice *slice, struct started *task)
{
    struct rq_task *record = task_of(queue->with_slot.first);
    if (rq_unlikely(record)) {
        if (!suits(queue, strand, record))
            return false;
        rq_take_from_slot(queue, record);
        *task = (struct started){.post = record->post, .record = record};
    } else {
        if (!has_free_slot(queue))
            return false;
        record = next_record(queue);
        if ((!record && !has_posts(queue)) || !suits(queue, strand, record) ||
            (slice && !rq_hierarchy_take_slot(member_of(queue), slice)))
            return false;
        *task = start(queue, record);
    }
    count_running(queue, record, 1);
    queue->runners++;
    return true;
}

/* Whether the start of a task may have broken schedule.h's invariant, or made room for a submit. */
static inline bool needs_rescheduling(const rq_queue *queue, const struct slice *slice)
{
    if (rq_unlikely(queue->room_waiters.first || lacks_alarm(queue)))
        return true;
    if (slice)
        return slice->has_new_slot || member_of(queue)->is_bounded || !member_of(queue)->own.wants;
    if (queue->started == queue->concurrency && !queue->with_slot.first)
        return false;
    uint32_t usual = ACTIVATION_BIT(TURN, queue->qos) | ACTIVATION_BIT(HELPER, queue->qos);
    return !(queue->pending & usual) || queue->extension;
}

/* With the head's lock held, just after the task. */
static RQ_ALWAYS_INLINE void finish_on_worker(rq_queue *queue, struct rq_context *context,
                                              struct started task)
{
    rq_context_forget(context);
    count_running(queue, task.record, -1);
    queue->runners -= !context->was_suspended;
    context->was_suspended = false;
    finish(queue, task);
}

/* It needs the head's lock, and releases it while each task runs. @slice is for a member of a
 * hierarchy, and otherwise NULL. Return: false if the queue turns out to need one. */
static RQ_ALWAYS_INLINE bool run_tasks(rq_queue *queue, struct rq_context *context,
                                       struct slice *slice)
{
    struct member *member = slice ? member_of(queue) : NULL;
    struct rq_strand *strand = context->strand;
    for (unsigned tasks = 1;; tasks++) {
        /* A task that falls due mostly goes behind those that wait, so they need no clock read. */
        if (rq_unlikely(queue->extension) &&
            (tasks == 1 || queue->deadlines_press ||
             !(has_posts(queue) || queue->lanes[LANE_NORMAL].first)))
            tend_deadlines(queue, context);
        if (!slice && member_of(queue))
            return false;
        struct started task;
        if (!start_next(queue, strand, slice, &task))
            return true;
        if (slice)
            slice->had_last_task = !has_posts(queue) && !queue->ready_records;
        bool ends_batch = !has_posts(queue) && queue->is_streaming && !queue->ready_records;
        if (rq_unlikely(needs_rescheduling(queue, slice) ||
                        (task.record && task.record->lane == LANE_IDLE))) {
            lock_tail(queue);
            rq_queue_unlock(queue);
        } else {
            unlock_head(queue);
        }

        if (slice)
            rq_slice_before_task(member, slice);
        run(queue, context, task);
        if (slice)
            rq_slice_after_task(member, slice);

        /* A worker on a poster's heels takes the tail's cache line from it for every few tasks.
         * That slows both several times over. So it hangs back for a moment, and a batch builds up.
         */
        if (ends_batch && queue->capacity > RQ_TASKS_PER_SLICE &&
            !rq_worker_has_other_work(rq_worker_of(strand)))
            rq_busy_wait(RQ_HANG_BACK_NS);
        rq_lock(&queue->lock);
        finish_on_worker(queue, context, task);
        if (rq_turn_is_over(rq_worker_of(strand), tasks))
            return true;
    }
}

static RQ_NOINLINE void run_members_tasks(rq_queue *queue, struct rq_context *context)
{
    struct slice slice = {0};
    rq_meter_cpu(context->strand, member_of(queue)->hierarchy->counts_cpu);
    run_tasks(queue, context, &slice);
    rq_meter_cpu(context->strand, false);
    rq_slice_end(member_of(queue), &slice);
}

/* With the tail's lock held: whether the queue is solo and has @count posts. If not, it is solo no
 * longer. */
static inline bool stays_solo(rq_queue *queue, uint64_t count)
{
    struct queue_tail *tail = &queue->tail;
    if (rq_likely(rq_load_relaxed(&tail->solo) &&
                  rq_load_relaxed(&tail->fifo.pushed) - queue->fifo.popped == count))
        return true;
    rq_store_relaxed(&tail->solo, false);
    return false;
}

/* Most queues are idle most of the time, and get one post at a time. While such a queue is "solo",
 * the tail's lock guards the head too, so that a post needs no rescheduling. Whoever takes both
 * locks ends that. Return: whether it has run the post in *@task; then *@is_done says whether that
 * is all, or the caller must finish it in the usual way. */
static inline bool run_solo(rq_queue *queue, struct rq_context *context, struct started *task,
                            bool *is_done)
{
    struct queue_tail *tail = &queue->tail;
    rq_lock(&tail->lock);
    bool runs = stays_solo(queue, 1);
    if (runs) {
        task->number = queue->fifo.popped;
        task->post = rq_fifo_pop_only(&queue->fifo, &tail->fifo);
        queue->pending = 0;
        rq_write_once(&queue->started, queue->runners = 1);
    }
    rq_unlock(&tail->lock);
    if (!runs)
        return false;

    run(queue, context, *task);

    rq_lock(&tail->lock);
    rq_fence_after_lock(); /* as in rq_context_forget(), which the usual way calls if need be */
    if ((*is_done = stays_solo(queue, 0) && !atomic_load(&context->strand->watch->flags))) {
        rq_write_once(&queue->started, queue->runners = 0);
        rq_add_once(&queue->finished, 1);
        queue->pending = ACTIVATION_BIT(TURN, queue->qos);
        tail->reserved = TURN + queue->qos;
    } else {
        rq_store_relaxed(&tail->solo, false);
    }
    rq_unlock(&tail->lock);
    return true;
}

struct rq_runnable *rq_queue_activate(struct rq_runnable *runnable)
{
    struct activation *activation = rq_container_of(runnable, struct activation, runnable);
    rq_queue *queue = activation->queue;
    struct rq_strand *strand = rq_current_strand();
    struct rq_context context = {.ops = &ops,
                                 .queue = queue,
                                 .stops_of = stops_of,
                                 .is_watched = true,
                                 .holds_up_queue = activation->is_serial};
    struct started task = {0};
    bool is_done = false;
    rq_context_enter(&context, strand);

    /* A queue goes solo only with its turn reserved, so not between here and the head's lock. */
    bool ran_solo =
        rq_load_relaxed(&queue->tail.solo) && run_solo(queue, &context, &task, &is_done);
    if (ran_solo)
        rq_count_operation(rq_worker_of(strand));
    if (is_done) {
        rq_context_leave(&context);
        return NULL;
    }
    rq_lock(&queue->lock);
    if (ran_solo) {
        finish_on_worker(queue, &context, task);
    } else {
        rq_assert(queue->pending & ACTIVATION_BIT(activation->kind, strand->qos));
        queue->pending &= ~ACTIVATION_BIT(activation->kind, strand->qos);
    }
    if (rq_unlikely(!run_tasks(queue, &context, NULL)))
        run_members_tasks(queue, &context);
    rq_context_leave(&context);
    lock_tail(queue);
    rq_queue_unlock(queue);
    return NULL;
}
