/* turn.c - a worker's visit: it runs a queue's tasks, one at a time, until the next is not its to
 * run or others deserve a turn. Each task stays in the queue until the moment that it starts. */
#include "queue/turn.h"

#include "queue/drop.h"
#include "queue/probe.h"
#include "queue/slot.h"
#include "queue/timekeeping.h"
#include "sched/worker.h"

/* A worker on a poster's heels takes the tail's cache line from it for every few tasks, which
 * slows both several times over. Hanging back this long lets a batch build up. A small
 * bounded queue is full sooner. */
#define HANG_BACK_NS 1500
#define POST_NS 20
#define GIVE_WAY_NS RQ_US(8)

struct visit {
    struct rq_scope scope;
    struct rq_effects effects;
    rq_qos qos;
    uint8_t stack_order; /* of the fiber that it is on, or 0 */
};

/* After a task that was suspended, this is not the worker that the visit began on. */
static inline struct rq_worker *worker_of(const struct visit *visit)
{
    return visit->scope.subject.worker;
}

/* Return: whether it ran callbacks, so that time has passed. */
static bool drop_expired(rq_queue *queue, struct visit *visit)
{
    struct rq_list expired = queue->annex->expired;
    if (!expired.first)
        return false;
    queue->annex->expired.first = NULL;
    atomic_fetch_add(&queue->pins, 1);
    visit->scope.task = NULL;
    rq_store_relaxed(&visit->scope.function, NULL);
    visit->scope.drops = true;
    rq_task_begin(worker_of(visit), &visit->scope.subject, 0);
    rq_alarms_cover(worker_of(visit)->cls);
    rq_lock_tail(queue);
    rq_drop(queue, expired, NULL, RQ_TASK_EXPIRED, &visit->effects);
    rq_task_end(worker_of(visit));
    rq_lock(&queue->lock);
    rq_task_forget(worker_of(visit));
    visit->scope.drops = false;
    atomic_fetch_sub(&queue->pins, 1);
    return true;
}

static RQ_NOINLINE void tend_deadlines(rq_queue *queue, struct visit *visit)
{
    do {
        if (rq_deadline_count(&queue->annex->deadlines))
            rq_pass_deadlines(queue);
        rq_queue_tend_alarm(queue, worker_of(visit));
    } while (drop_expired(queue, visit) && queue->annex);
}

static inline bool suits(const rq_queue *queue, const struct visit *visit,
                         const struct rq_task *record)
{
    return rq_class_for(queue, record) == visit->qos &&
           (!record || rq_stack_order_for(queue, record) <= visit->stack_order);
}

static RQ_ALWAYS_INLINE bool start_next(rq_queue *queue, const struct visit *visit,
                                        struct rq_occupant *task)
{
    struct rq_task *record = rq_task_of(queue->claimed.first);
    if (rq_unlikely(record)) {
        if (!suits(queue, visit, record))
            return false;
        rq_take_claimed(queue, record);
        *task = (struct rq_occupant){.post = record->post, .record = record};
    } else {
        if (!rq_has_free_slot(queue))
            return false;
        record = rq_next_record(queue);
        if ((!record && !rq_has_posts(queue)) || !suits(queue, visit, record))
            return false;
        *task = rq_occupy_slot(queue, record);
    }
    queue->runners++;
    return true;
}

/* Whether the start of a task may have broken settle.h's invariant, or made room for a submit. */
static inline bool needs_settling(const rq_queue *queue)
{
    if (rq_unlikely(queue->room_wanted.first))
        return true;
    if (queue->started == queue->concurrency && !queue->claimed.first)
        return false;
    uint32_t usual =
        RQ_CALL_BIT(RQ_CALL_TURN, queue->qos) | RQ_CALL_BIT(RQ_CALL_HELPER, queue->qos);
    return !(queue->calls_out & usual) || queue->annex;
}

static inline uint64_t limit_of(const rq_queue *queue, const struct rq_task *record)
{
    bool own = record && record->has_annex && record->annex->watchdog_ns;
    return own ? record->annex->watchdog_ns : queue->watchdog_ns;
}

/* Return: the worker that the task ended on. */
static RQ_ALWAYS_INLINE struct rq_worker *call_task(rq_queue *queue, struct rq_scope *scope,
                                                    struct rq_occupant task)
{
    scope->task = task.record;
    rq_store_relaxed(&scope->post_id, 0);
    rq_store_relaxed(&scope->function, task.post.fn);
    rq_task_begin(scope->subject.worker, &scope->subject, limit_of(queue, task.record));
    rq_run_post(queue, scope, task.post);
    struct rq_worker *worker = scope->subject.worker;
    rq_task_end(worker);
    return worker;
}

/* Called with the lock held, and releases it. */
static RQ_ALWAYS_INLINE void run_task(rq_queue *queue, struct visit *visit, struct rq_occupant task)
{
    struct rq_worker *worker = worker_of(visit);
    bool ends_batch = !rq_has_posts(queue) && queue->streaming && !queue->ready_records;
    bool has_deadlines = queue->annex;
    if (rq_unlikely(needs_settling(queue))) {
        rq_lock_tail(queue);
        rq_settle(queue, &visit->effects);
    } else {
        rq_unlock_head(queue, &visit->effects);
    }
    if (rq_unlikely(has_deadlines))
        rq_alarms_cover(worker->cls);
    worker = call_task(queue, &visit->scope, task);
    if (ends_batch && !rq_worker_has_other_work(worker))
        rq_busy_wait(rq_min(queue->capacity, HANG_BACK_NS / POST_NS) * POST_NS);
}

/* Whether the task came by the head, and other records are ready. */
static inline bool has_company(const rq_queue *queue, const struct rq_task *record)
{
    return record && queue->ready_records && RQ_TICKET_ENTRANCE(record->node.order) == RQ_BY_HEAD;
}

/* Takes the lock. */
static RQ_ALWAYS_INLINE void finish_task(rq_queue *queue, struct visit *visit,
                                         struct rq_occupant task, bool had_company)
{
    /* Some records are submitted under this lock. Taking turns with a submitter for each would move
     * the whole queue between caches twice a task, so let it have a long run. */
    if (rq_unlikely(!rq_try_lock(&queue->lock))) {
        if (had_company)
            rq_busy_wait(GIVE_WAY_NS);
        rq_lock_contended(&queue->lock);
    }
    rq_task_forget(worker_of(visit));
    queue->runners -= !visit->scope.was_suspended;
    visit->scope.was_suspended = false;
    rq_vacate_slot(queue, task, &visit->effects);
}

static inline void begin_visit(struct visit *visit, rq_queue *queue, struct rq_worker *worker)
{
    visit->stack_order = worker->fiber ? worker->fiber->order : 0;
    visit->qos = worker->qos;
    rq_effects_init(&visit->effects);
    rq_scope_enter_visit(&visit->scope, queue, worker);
}

/* Called with the lock held, and releases it. */
static void run_tasks(rq_queue *queue, struct visit *visit)
{
    for (unsigned tasks = 1;; tasks++) {
        struct rq_occupant task;
        /* A task that falls due mostly goes behind the posts, which then need no clock read. */
        if (rq_unlikely(queue->annex) &&
            (tasks == 1 || queue->deadlines_press || !rq_has_posts(queue)))
            tend_deadlines(queue, visit);
        if (!start_next(queue, visit, &task))
            break;
        bool had_company = has_company(queue, task.record);
        run_task(queue, visit, task);
        finish_task(queue, visit, task, had_company);
        if (rq_turn_is_over(worker_of(visit), tasks))
            break;
    }
    rq_scope_leave_visit(&visit->scope);
    rq_lock_tail(queue);
    rq_settle(queue, &visit->effects);
}

static RQ_NOINLINE struct rq_runnable *pay_visit(rq_queue *queue, struct rq_worker *worker,
                                                 enum rq_call_kind kind)
{
    struct visit visit;
    begin_visit(&visit, queue, worker);
    rq_lock(&queue->lock);
    queue->calls_out &= ~RQ_CALL_BIT(kind, visit.qos);
    run_tasks(queue, &visit);
    return NULL;
}

/* Called with the tail's lock held. Return: true, with the lock still held, if the queue is solo
 * and has @count posts waiting; else it is solo no longer. */
static inline bool stays_solo(rq_queue *queue, uint64_t count)
{
    struct rq_tail *tail = &queue->tail;
    if (rq_likely(rq_load_relaxed(&tail->solo) &&
                  rq_load_relaxed(&tail->fifo.pushed) - queue->fifo.popped == count))
        return true;
    rq_store_relaxed(&tail->solo, false);
    rq_unlock(&tail->lock);
    return false;
}

/* A solo queue's task has ended, but meanwhile the queue has had other business. */
static RQ_NOINLINE void continue_visit(rq_queue *queue, struct rq_worker *worker, uint64_t number)
{
    struct visit visit;
    begin_visit(&visit, queue, worker);
    finish_task(queue, &visit, (struct rq_occupant){.number = number}, false);
    run_tasks(queue, &visit);
}

/* Called with the tail's lock held, and releases it. */
static inline struct rq_runnable *pay_solo_visit(rq_queue *queue, struct rq_worker *worker)
{
    struct rq_tail *tail = &queue->tail;
    struct rq_occupant task = {.number = queue->fifo.popped};
    task.post = rq_fifo_pop_only(&queue->fifo, &tail->fifo);
    queue->calls_out = 0;
    rq_write_once(&queue->started, queue->runners = 1);
    rq_unlock(&tail->lock);

    struct rq_scope scope;
    rq_scope_enter_visit(&scope, queue, worker);
    worker = call_task(queue, &scope, task);
    struct rq_runnable *next = rq_lock_and_take_next(&tail->lock, worker);
    rq_task_forget(worker);
    rq_scope_leave_visit(&scope);

    if (!stays_solo(queue, 0)) {
        if (next)
            rq_sched_push(worker->qos, next);
        continue_visit(queue, worker, task.number);
        return NULL;
    }
    rq_write_once(&queue->started, queue->runners = 0);
    rq_add_once(&queue->finished, 1);
    queue->calls_out = RQ_CALL_BIT(RQ_CALL_TURN, worker->qos);
    tail->lent = (uint8_t)(RQ_CALL_TURN + worker->qos);
    rq_unlock(&tail->lock);
    return next;
}

struct rq_runnable *rq_answer_turn(struct rq_runnable *runnable, struct rq_worker *worker)
{
    /* A queue goes solo only with this call lent, so not between here and the head's lock. */
    rq_queue *queue = rq_container_of(runnable, rq_queue, turn);
    if (rq_load_relaxed(&queue->tail.solo)) {
        rq_lock(&queue->tail.lock);
        if (stays_solo(queue, 1))
            return pay_solo_visit(queue, worker);
    }
    return pay_visit(queue, worker, RQ_CALL_TURN);
}

struct rq_runnable *rq_answer_helper(struct rq_runnable *runnable, struct rq_worker *worker)
{
    return pay_visit(rq_container_of(runnable, rq_queue, helper), worker, RQ_CALL_HELPER);
}

struct rq_runnable *rq_answer_guest_turn(struct rq_runnable *runnable, struct rq_worker *worker)
{
    return pay_visit(rq_container_of(runnable, struct rq_call, runnable)->queue, worker,
                     RQ_CALL_TURN);
}

struct rq_runnable *rq_answer_alarm(struct rq_runnable *runnable, struct rq_worker *worker)
{
    return pay_visit(rq_container_of(runnable, struct rq_call, runnable)->queue, worker,
                     RQ_CALL_ALARM);
}
