/* submit.c - accepts or refuses tasks. */
#include "base/alloc.h"
#include "base/options.h"
#include "base/usdt.h"
#include "os/credentials.h"
#include "queue/completions.h"
#include "queue/counters.h"
#include "queue/drop.h"
#include "queue/hierarchy.h"
#include "queue/record.h"
#include "queue/registry.h"
#include "queue/sample.h"
#include "queue/schedule.h"
#include "queue/service.h"
#include "queue/wait.h"
#include "sched/core/config.h"
#include "sched/monitor/start_limit.h"
#include "sched/task/scope.h"

/* One submit that needs more than the tail. */
struct submission {
    struct rq_post post;
    struct rq_task *record; /* NULL for a plain post */
    const rq_task_opts *opts;
    rq_task **handle;
    const uint64_t *deadline; /* of a wait for room, or NULL */
    bool past_capacity;
    uint64_t now; /* what its delay counts from; or 0, for the moment that it is accepted */
};

static const rq_task_opts no_opts;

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
    if (opts->scope && rq_check_scope_option(opts->scope))
        return -ESTALE;
    return rq_check_stack_option(opts->stack_size, RQ_STACK_MAX, true);
}

int rq_check_submit(const rq_queue *queue, rq_fn fn, const rq_task_opts *opts)
{
    int err = check_target(queue, fn);
    return err ? err : check_opts(opts);
}

static bool is_plain(const rq_task_opts *opts)
{
    return !(opts->name || opts->priority || opts->qos || opts->delay_ns || opts->expire_ns ||
             opts->on_drop || opts->watchdog_ns || opts->on_overrun || opts->completions ||
             opts->stack_size || opts->at_head || opts->start_limit_ns || opts->on_late_start ||
             opts->scope);
}

static int no_memory(void)
{
    return rq_fail(ENOMEM, "no memory for the task");
}

/* The next four need both locks. */
static inline int add_record(rq_queue *queue, const struct submission *task, uint64_t now)
{
    const rq_task_opts *opts = task->opts;
    uint64_t stops_at = RQ_FOREVER;
    if (opts->scope) {
        if (!rq_queue_extend(queue)) /* so that nothing can fail once it is in the scope */
            return no_memory();
        stops_at = rq_enter_scope(task->record);
    }
    if (rq_enqueue(queue, task->record, opts->delay_ns, opts->expire_ns, stops_at,
                   task->now ? task->now : now))
        return no_memory();
    if (is_sampled(task->post))
        rq_sample_accept(task->record);
    if (opts->completions)
        rq_completions_retain(opts->completions);
    if (task->handle)
        *task->handle = task->record;
    if (!opts->delay_ns)
        fill_slots_if_eager(queue);
    return 0;
}

static int add_post(rq_queue *queue, struct rq_post post, uint64_t now)
{
    if (has_barrier(queue)) { /* which can hold only records */
        struct rq_task *record = rq_record_new(queue, post, &no_opts, 0, false);
        return record ? rq_enqueue(queue, record, 0, 0, RQ_FOREVER, now) : no_memory();
    }
    if (!rq_fifo_has_space(&queue->tail.fifo) && !rq_fifo_grow(&queue->tail.fifo))
        return no_memory();
    rq_fifo_push(&queue->tail.fifo, post);
    return 0;
}

/* Return: -EAGAIN if there is no room. */
static inline int try_to_add(rq_queue *queue, const struct submission *task)
{
    if (queue->closed)
        return rq_fail(ESHUTDOWN, "the queue is closed");
    int err = rq_runtime_check_serving();
    if (err)
        return err;
    uint64_t now = catch_up(queue);
    if (waiting_count(queue) >= queue->capacity && !task->past_capacity)
        return rq_fail(EAGAIN, "the queue is full");
    if (member_of(queue) && !rq_hierarchy_take_room(member_of(queue)) && !task->past_capacity)
        return rq_fail(EAGAIN, "the queue or a parent is full, with the tasks of its children");
    return task->record ? add_record(queue, task, now) : add_post(queue, task->post, now);
}

static int wait_for_room(rq_queue *queue, uint64_t deadline)
{
    struct member *member = member_of(queue);
    struct room_wait wait = {0};
    bool holds_slot = !member && rq_current_queue() == queue;
    if (member ? !rq_hierarchy_begin_room_wait(member, &wait)
               : holds_slot && queue->stuck_slots + 1 >= queue->concurrency)
        return rq_fail(EDEADLK, "the queue is full, and all the slots that could make room in it "
                                "wait for room");
    queue->stuck_slots += holds_slot;
    int err = rq_queue_wait(queue, &wait.waiter, &queue->room_waiters, "room in a queue",
                            RQ_WAIT_STOPPABLE, member && !wait.needs_only_slot, deadline);
    queue->stuck_slots -= holds_slot;
    if (member_of(queue)) /* it may have had its first child meanwhile */
        rq_hierarchy_end_room_wait(member_of(queue), &wait);
    if (err)
        rq_list_remove(&queue->room_waiters, &wait.waiter.link);
    return err;
}

static RQ_NOINLINE int wait_and_add(rq_queue *queue, const struct submission *task)
{
    int err;
    while (!(err = wait_for_room(queue, *task->deadline)) &&
           (err = try_to_add(queue, task)) == -EAGAIN) {
    }
    return err;
}

static int submit_slowly(rq_queue *queue, const struct submission *task)
{
    rq_queue_lock(queue);
    int err = try_to_add(queue, task);
    bool waits = err == -EAGAIN && task->deadline;
    if (waits) {
        rq_queue_retain(queue); /* it may be destroyed meanwhile */
        err = wait_and_add(queue, task);
    }
    if (err)
        count_one(queue, refused);
    rq_queue_unlock(queue);
    if (waits)
        rq_queue_release(queue);
    return err;
}

/* Release the tail's lock after adding a task, and schedule the queue if it was idle. */
static RQ_ALWAYS_INLINE void unlock_tail(rq_queue *queue)
{
    struct queue_tail *tail = &queue->tail;
    unsigned reserved = tail->reserved;
    tail->reserved = 0;
    rq_store_relaxed(&tail->poster, THIS_POSTER);
    rq_unlock(&tail->lock);
    if (reserved)
        send_own(queue, reserved);
}

/* Post under the tail's lock alone. That needs space in the FIFO, unless it @may_grow.
 * Return: false if it cannot. */
static RQ_ALWAYS_INLINE bool try_to_post(rq_queue *queue, struct rq_post post, bool may_grow)
{
    struct queue_tail *tail = &queue->tail;
    rq_lock(&tail->lock);
    if (rq_unlikely(rq_load_relaxed(&tail->fifo.pushed) >= tail->limit ||
                    rq_has_passed(tail->next_due) ||
                    !(rq_fifo_has_space(&tail->fifo) || (may_grow && rq_fifo_grow(&tail->fifo))))) {
        rq_unlock(&tail->lock);
        return false;
    }
    rq_fifo_push(&tail->fifo, post);
    unlock_tail(queue);
    return true;
}

/* A submitter that takes the head's lock fights the worker for it at every task. So a record that
 * needs nothing planned, beyond what a post would, is left at the tail as an "arrival". The head
 * admits all of them when it next looks there. Return: false if the task cannot be one. */
static RQ_ALWAYS_INLINE bool try_to_arrive(rq_queue *queue, const struct submission *task)
{
    struct queue_tail *tail = &queue->tail;
    struct rq_task *record = task->record;
    const rq_task_opts *opts = task->opts;
    uint64_t delay_ns = opts->delay_ns;
    if (record->qos != queue->usual_qos || record->lane != LANE_NORMAL || record->at_head ||
        (record->has_extension && (opts->expire_ns || opts->scope || opts->stack_size)) ||
        is_sampled(task->post))
        return false;
    rq_lock(&tail->lock);
    uint64_t pushed = rq_load_relaxed(&tail->fifo.pushed);
    bool may_arrive = pushed < tail->limit && (!delay_ns || tail->takes_delays) &&
                      (queue->records_submitted + 1) % RQ_ARRIVALS_AT_ONCE;
    uint64_t now = task->now || !may_arrive || tail->next_due == RQ_FOREVER ? task->now : rq_now();
    record->node.time = rq_time_add(now, delay_ns);
    if (!may_arrive || now >= tail->next_due || (delay_ns && record->node.time < tail->next_due)) {
        rq_unlock(&tail->lock);
        return false;
    }
    record->node.order = RECORD_TICKET(queue->records_submitted);
    record->posts_before = pushed;
    rq_store_relaxed(&record->state, delay_ns ? DELAYED : READY);
    if (task->handle)
        *task->handle = record;
    if (opts->completions)
        rq_completions_retain(opts->completions);
    rq_list_append(&queue->arrivals, &record->link);
    rq_add_once(&queue->records_submitted, 1);
    tail->limit--;
    rq_store_relaxed(&tail->solo, false);
    rq_store_relaxed(&tail->has_arrivals, true);
    if (delay_ns)
        rq_unlock(&tail->lock);
    else
        unlock_tail(queue);
    return true;
}

static RQ_NOINLINE int post_carefully(rq_queue *queue, struct rq_post post,
                                      const uint64_t *deadline)
{
    rq_alloc_ahead(RQ_LARGEST_CHUNK);
    if (try_to_post(queue, post, true))
        return 0;
    return submit_slowly(queue, &(struct submission){.post = post, .deadline = deadline});
}

static RQ_ALWAYS_INLINE int post_plainly(rq_queue *queue, struct rq_post post,
                                         const uint64_t *deadline)
{
    return try_to_post(queue, post, false) ? 0 : post_carefully(queue, post, deadline);
}

static RQ_ALWAYS_INLINE int submit_record(rq_queue *queue, struct submission task)
{
    int name_length = task.opts->name ? rq_name_length(task.opts->name) : 0;
    int err = name_length < 0 ? name_length : check_opts(task.opts);
    if (err)
        return err;
    task.record = rq_record_new(queue, task.post, task.opts, (size_t)name_length, task.handle);
    if (!task.record) {
        count_one(queue, refused);
        return no_memory();
    }
    if (!try_to_arrive(queue, &task) && (err = submit_slowly(queue, &task)))
        rq_record_free(task.record);
    return err;
}

/* A task that is only timed or traced goes without its sample if memory is short. */
static RQ_NOINLINE int submit_sampled(rq_queue *queue, struct submission task, bool plain)
{
    uint64_t limit = rq_start_limit_of(queue, task.opts);
    if (!rq_sample_attach(queue, &task.post, task.opts) && limit) {
        count_one(queue, refused);
        return no_memory();
    }
    if (plain && !limit && is_sampled(task.post))
        rq_sample_mark(queue, task.post);
    int err = plain && !limit ? post_plainly(queue, task.post, task.deadline)
                              : submit_record(queue, task);
    if (err && is_sampled(task.post))
        rq_sample_detach(task.post, NULL);
    else if (limit)
        rq_start_limit_announce(limit);
    return err;
}

static RQ_NOINLINE int post_sampled(rq_queue *queue, rq_fn fn, void *arg)
{
    return submit_sampled(queue, (struct submission){.post = {fn, arg}, .opts = &no_opts}, true);
}

int rq_post(rq_queue *queue, rq_fn fn, void *arg)
{
    int err = check_target(queue, fn);
    if (rq_unlikely(err))
        return err;
    RQ_USDT(submit, queue, fn, arg);
    if (rq_unlikely(wants_sample(queue)))
        return post_sampled(queue, fn, arg);
    return post_plainly(queue, (struct rq_post){fn, arg}, NULL);
}

/* Delays end on a grid whose step is 1, 2 or 5 times a power of ten, as leeways mostly are. */
static uint64_t delay_with_leeway(const rq_task_opts *opts, uint64_t now)
{
    uint64_t leeway = rq_min(opts->leeway_ns, RQ_SEC(1)), step = 1;
    while (10 * step <= leeway)
        step *= 10;
    step *= leeway >= 5 * step ? 5 : leeway >= 2 * step ? 2 : 1;
    uint64_t due = rq_time_add(now, opts->delay_ns);
    due = rq_time_add(due, step - 1 - due % step);
    return due == RQ_FOREVER ? opts->delay_ns : due - now;
}

static RQ_ALWAYS_INLINE int submit(rq_queue *queue, struct submission task, size_t opts_size)
{
    rq_task_opts copy;
    if (task.handle)
        *task.handle = NULL;
    int err = check_target(queue, task.post.fn);
    if (err || (err = rq_options_read(&task.opts, opts_size, &copy)))
        return err;
    if (rq_unlikely(task.opts->leeway_ns && task.opts->delay_ns)) {
        uint64_t now = task.now ? task.now : rq_now();
        copy = *task.opts;
        copy.delay_ns = delay_with_leeway(&copy, now);
        task.opts = &copy;
        task.now = task.deadline ? 0 : now; /* a wait for room is no part of the delay */
    }
    RQ_USDT(submit, queue, task.post.fn, task.post.arg);
    bool plain = !task.handle && is_plain(task.opts);
    if (rq_unlikely(wants_sample(queue) || task.opts->start_limit_ns))
        return submit_sampled(queue, task, plain);
    return plain ? post_plainly(queue, task.post, task.deadline) : submit_record(queue, task);
}

int rq_submit_sized(rq_queue *queue, rq_fn fn, void *arg, const rq_task_opts *opts,
                    size_t opts_size, rq_task **handle)
{
    return submit(queue, (struct submission){{fn, arg}, NULL, opts, handle, NULL, false, 0},
                  opts_size);
}

int rq_submit_wait_sized(rq_queue *queue, rq_fn fn, void *arg, const rq_task_opts *opts,
                         size_t opts_size, rq_task **handle, uint64_t deadline_ns)
{
    return submit(queue, (struct submission){{fn, arg}, NULL, opts, handle, &deadline_ns, false, 0},
                  opts_size);
}

int rq_submit_past_capacity(rq_queue *queue, rq_fn fn, void *arg, const rq_task_opts *opts,
                            rq_task **handle, uint64_t now)
{
    return submit(queue, (struct submission){{fn, arg}, NULL, opts, handle, NULL, true, now},
                  sizeof *opts);
}
