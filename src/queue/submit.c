/* submit.c - accepts or refuses tasks. */
#include "base/options.h"
#include "os/credentials.h"
#include "queue/barrier.h"
#include "queue/completions.h"
#include "queue/order.h"
#include "queue/probe.h"
#include "queue/record.h"
#include "queue/service.h"
#include "queue/settle.h"
#include "queue/tally.h"
#include "sched/runtime.h"

enum {
    EBB_LOOKS = 16,
    EBB_LOOK_NS = 60
};

/* One submit on the slow path. */
struct submission {
    struct rq_post post;
    struct rq_task *record; /* NULL for a plain post */
    const rq_task_opts *opts;
    rq_task **handle;
    bool waits;
    uint64_t deadline;
    bool past_capacity;
};

static RQ_ALWAYS_INLINE int check_target(const rq_queue *queue, rq_fn fn)
{
    int err = rq_queue_check(queue);
    if (err || (err = rq_credentials_check_own()))
        return err;
    return fn ? 0 : rq_fail(EINVAL, "the task's function is NULL");
}

static int check_opts(const rq_task_opts *opts)
{
    if (opts->priority < RQ_PRIORITY_IDLE || opts->priority > RQ_PRIORITY_IMMEDIATE)
        return rq_failf(EINVAL, "priority is %d, which is no RQ_PRIORITY_*", (int)opts->priority);
    if (rq_check_qos_option(opts->qos))
        return -EINVAL;
    return rq_check_stack_option(opts->stack_size, RQ_STACK_MAX, true);
}

static bool is_plain(const rq_task_opts *opts)
{
    return !(opts->name || opts->priority || opts->qos || opts->delay_ns || opts->expire_ns ||
             opts->on_drop || opts->watchdog_ns || opts->on_overrun || opts->completions ||
             opts->stack_size || opts->at_head || opts->start_limit_ns || opts->on_late_start);
}

/* Before any other thread can reach the record. */
static inline void accept_record(const struct submission *task)
{
    if (task->opts->completions)
        rq_completions_hold(task->opts->completions);
    if (task->handle)
        *task->handle = task->record;
}

static RQ_ALWAYS_INLINE int add(rq_queue *queue, const struct submission *task, uint64_t now)
{
    struct rq_fifo_writer *fifo = &queue->tail.fifo;
    const rq_task_opts *opts = task->opts;
    if (!task->record && rq_has_barrier(queue))
        return rq_barrier_hold_post(queue, task->post);
    if (task->record ? rq_enqueue(queue, task->record, opts->delay_ns, opts->expire_ns, now)
                     : !rq_fifo_has_space(fifo) && !rq_fifo_grow(fifo))
        return rq_fail(ENOMEM, "no memory to queue the task");
    if (!task->record) {
        rq_fifo_push(fifo, task->post);
        return 0;
    }
    if (rq_is_probed(task->post))
        rq_probe_accept(task->record);
    accept_record(task);
    if (!opts->delay_ns)
        rq_claim(queue);
    return 0;
}

/* With both locks held. Return: -EAGAIN if there is no room. */
static int try_to_add(rq_queue *queue, const struct submission *task)
{
    if (queue->closed)
        return rq_fail(ESHUTDOWN, "the queue is closed");
    int err = rq_runtime_check_serving();
    if (err)
        return err;
    uint64_t now = rq_catch_up(queue);
    if (rq_waiting_count(queue) >= queue->capacity && !task->past_capacity)
        return rq_fail(EAGAIN, "the queue is full");
    return add(queue, task, now);
}

/* Called with both locks held, and releases them. */
static RQ_NOINLINE int wait_and_add(rq_queue *queue, const struct submission *task,
                                    struct rq_effects *effects)
{
    if (rq_holds_only_slot(queue)) {
        rq_tally_add(queue, refused);
        rq_settle(queue, effects);
        return rq_fail(EDEADLK, "the queue is full, and the caller holds its only slot");
    }
    rq_queue_hold(queue);
    int err;
    for (;;) {
        struct rq_waiter waiter;
        rq_label_wait("room in a queue");
        if ((err =
                 rq_settle_and_park(queue, effects, &waiter, &queue->room_wanted, task->deadline)))
            break;
        rq_lock_both(queue, effects);
        if ((err = try_to_add(queue, task)) != -EAGAIN) {
            rq_settle(queue, effects);
            break;
        }
    }
    if (err)
        rq_tally_add(queue, refused);
    rq_queue_let_go(queue);
    return err;
}

static bool is_routine_delay(const rq_queue *queue, const struct submission *task)
{
    return task->record && task->opts->delay_ns && rq_delays_are_routine(queue) &&
           task->record->qos <= queue->annex->alarm_qos;
}

/* Called with the head's lock held, and releases it. */
static RQ_ALWAYS_INLINE int add_routine_delay(rq_queue *queue, const struct submission *task)
{
    uint64_t next = rq_deadlines_next(&queue->annex->deadlines);
    int err = add(queue, task, 0);
    if (err)
        rq_tally_add(queue, refused);
    if (rq_likely(rq_deadlines_next(&queue->annex->deadlines) == next)) {
        rq_unlock(&queue->lock);
        return err;
    }
    struct rq_effects effects;
    rq_effects_init(&effects);
    rq_lock_tail(queue);
    rq_settle(queue, &effects);
    return err;
}

/* Called with both locks held, and releases them. */
static int submit_with_both(rq_queue *queue, const struct submission *task)
{
    struct rq_effects effects;
    rq_effects_init(&effects);
    int err = try_to_add(queue, task);
    if (err == -EAGAIN && task->waits)
        return wait_and_add(queue, task, &effects);
    if (err)
        rq_tally_add(queue, refused);
    rq_settle(queue, &effects);
    return err;
}

static int submit_at_head(rq_queue *queue, const struct submission *task)
{
    rq_lock(&queue->lock);
    if (is_routine_delay(queue, task))
        return add_routine_delay(queue, task);
    rq_lock_tail(queue);
    return submit_with_both(queue, task);
}

/* A worker empties a small queue of short tasks in less time than it takes to park. Coming back for
 * each place that it frees would slow it, so give it a moment to free most of them. */
static void let_backlog_ebb(rq_queue *queue)
{
    for (int i = 0; i < EBB_LOOKS && rq_waiting_estimate(queue) > queue->capacity / 4; i++)
        rq_busy_wait(EBB_LOOK_NS);
}

/* Called with the tail's lock held, which is the second to be taken, so the head's is only tried.
 */
static int submit_from_tail(rq_queue *queue, const struct submission *task)
{
    bool awaits_room =
        task->waits && rq_load_relaxed(&queue->tail.fifo.pushed) >= queue->tail.limit;
    if (awaits_room || !rq_try_lock(&queue->lock)) {
        rq_unlock(&queue->tail.lock);
        if (awaits_room)
            let_backlog_ebb(queue);
        return submit_at_head(queue, task);
    }
    rq_take_over_tail(queue);
    return submit_with_both(queue, task);
}

/* With the tail's lock held and space in the FIFO; releases the lock. */
static RQ_ALWAYS_INLINE void push_post(rq_queue *queue, struct rq_post post)
{
    struct rq_tail *tail = &queue->tail;
    unsigned lent = tail->lent;
    rq_store_relaxed(&tail->poster, RQ_THIS_POSTER);
    rq_fifo_push(&tail->fifo, post);
    tail->lent = 0;
    rq_unlock(&tail->lock);
    if (lent)
        rq_send_own_call(queue, lent);
}

static inline bool tail_is_open(struct rq_tail *tail)
{
    return rq_load_relaxed(&tail->fifo.pushed) < tail->limit && !rq_has_passed(tail->next_due);
}

/* With the tail's lock held; releases it. */
static RQ_NOINLINE int post_carefully(rq_queue *queue, struct rq_post post, bool waits,
                                      uint64_t deadline)
{
    struct rq_tail *tail = &queue->tail;
    if (tail_is_open(tail) && (rq_fifo_has_space(&tail->fifo) || rq_fifo_grow(&tail->fifo))) {
        push_post(queue, post);
        return 0;
    }
    return submit_from_tail(
        queue, &(struct submission){.post = post, .waits = waits, .deadline = deadline});
}

static RQ_ALWAYS_INLINE int post_plainly(rq_queue *queue, struct rq_post post, bool waits,
                                         uint64_t deadline)
{
    struct rq_tail *tail = &queue->tail;
    rq_lock(&tail->lock);
    if (rq_unlikely(rq_load_relaxed(&tail->fifo.pushed) >= tail->limit ||
                    tail->next_due != RQ_FOREVER || !rq_fifo_has_space(&tail->fifo)))
        return post_carefully(queue, post, waits, deadline);
    push_post(queue, post);
    return 0;
}

/* Whether the record waits and runs just where a plain post would. */
static inline bool may_arrive(const rq_queue *queue, const struct submission *task)
{
    const rq_task_opts *opts = task->opts;
    return !(opts->delay_ns || opts->expire_ns || opts->at_head || opts->stack_size) &&
           task->record->lane == RQ_LANE_NORMAL && task->record->qos == queue->usual_qos &&
           !(rq_is_probed(task->post) && rq_has_start_limit(queue, opts));
}

static inline int arrive(rq_queue *queue, const struct submission *task)
{
    struct rq_tail *tail = &queue->tail;
    struct rq_task *record = task->record;
    rq_lock(&tail->lock);
    /* An idle queue's head is free. Its worker would meet a waiter there if it had to admit. */
    if (tail->lent || !tail_is_open(tail))
        return submit_from_tail(queue, task);
    accept_record(task);
    record->node.order = RQ_TICKET(RQ_BY_ARRIVAL, rq_load_relaxed(&queue->arrived));
    record->posts_before = rq_load_relaxed(&tail->fifo.pushed);
    rq_store_relaxed(&record->place, RQ_READY);
    rq_list_append(&queue->arrivals, &record->link);
    rq_add_relaxed(&queue->arrived, 1);
    tail->limit--;
    rq_store_relaxed(&tail->has_arrivals, true);
    rq_store_relaxed(&tail->solo, false);
    rq_store_relaxed(&tail->poster, RQ_THIS_POSTER);
    rq_unlock(&tail->lock);
    return 0;
}

static int refuse_for_memory(rq_queue *queue)
{
    rq_tally_add(queue, refused);
    return rq_fail(ENOMEM, "no memory for the task");
}

static RQ_ALWAYS_INLINE int submit_record(rq_queue *queue, struct submission task)
{
    int name_length = task.opts->name ? rq_name_length(task.opts->name) : 0;
    int err = name_length < 0 ? name_length : check_opts(task.opts);
    if (err)
        return err;
    task.record = rq_record_new(queue, task.post, task.opts, (size_t)name_length, task.handle);
    if (!task.record)
        return refuse_for_memory(queue);
    err = may_arrive(queue, &task) ? arrive(queue, &task) : submit_at_head(queue, &task);
    if (err)
        rq_record_free(task.record);
    return err;
}

/* A task that is only sampled or traced goes without its probe if memory is short. */
static RQ_NOINLINE int submit_probed(rq_queue *queue, struct submission task, bool plain)
{
    bool is_limited = rq_has_start_limit(queue, task.opts);
    if (!rq_probe_attach(queue, &task.post, task.opts) && is_limited)
        return refuse_for_memory(queue);
    int err = plain && !is_limited ? post_plainly(queue, task.post, task.waits, task.deadline)
                                   : submit_record(queue, task);
    if (err && rq_is_probed(task.post))
        rq_probe_detach(task.post, NULL);
    return err;
}

static RQ_NOINLINE int post_probed(rq_queue *queue, rq_fn fn, void *arg)
{
    static const rq_task_opts no_opts;
    return submit_probed(queue, (struct submission){.post = {fn, arg}, .opts = &no_opts}, true);
}

int rq_post(rq_queue *queue, rq_fn fn, void *arg)
{
    int err = check_target(queue, fn);
    if (rq_unlikely(err))
        return err;
    RQ_USDT(submit, queue, fn, arg);
    if (rq_unlikely(rq_wants_probe(queue)))
        return post_probed(queue, fn, arg);
    return post_plainly(queue, (struct rq_post){fn, arg}, false, 0);
}

static RQ_ALWAYS_INLINE int submit(rq_queue *queue, struct submission task, size_t opts_size)
{
    rq_task_opts copy;
    if (task.handle)
        *task.handle = NULL;
    int err = check_target(queue, task.post.fn);
    if (err || (err = rq_options_read(&task.opts, opts_size, &copy)))
        return err;
    RQ_USDT(submit, queue, task.post.fn, task.post.arg);
    bool plain = !task.handle && is_plain(task.opts);
    if (rq_unlikely(rq_wants_probe(queue) || task.opts->start_limit_ns))
        return submit_probed(queue, task, plain);
    return plain ? post_plainly(queue, task.post, task.waits, task.deadline)
                 : submit_record(queue, task);
}

int rq_submit_sized(rq_queue *queue, rq_fn fn, void *arg, const rq_task_opts *opts,
                    size_t opts_size, rq_task **handle)
{
    return submit(queue, (struct submission){{fn, arg}, NULL, opts, handle, false, 0, false},
                  opts_size);
}

int rq_submit_wait_sized(rq_queue *queue, rq_fn fn, void *arg, const rq_task_opts *opts,
                         size_t opts_size, rq_task **handle, uint64_t deadline_ns)
{
    return submit(queue,
                  (struct submission){{fn, arg}, NULL, opts, handle, true, deadline_ns, false},
                  opts_size);
}

int rq_submit_past_capacity(rq_queue *queue, rq_fn fn, void *arg, const rq_task_opts *opts,
                            rq_task **handle)
{
    return submit(queue, (struct submission){{fn, arg}, NULL, opts, handle, false, 0, true},
                  sizeof *opts);
}
