/* queue.c - creates, pauses, closes and destroys queues. */
#include "base/options.h"
#include "queue/counters.h"
#include "queue/drop.h"
#include "queue/feeder.h"
#include "queue/hierarchy.h"
#include "queue/registry.h"
#include "queue/run.h"
#include "queue/sample.h"
#include "queue/schedule.h"
#include "queue/wait.h"
#include "sched/core/config.h"
#include "sched/core/priority.h"
#include "sched/monitor/reporter.h"

_Static_assert(sizeof(struct queue_tail) == 64, "a post must touch one line of the queue");

static int check_parent(const rq_queue_opts *opts)
{
    if (rq_check_range("weight", opts->weight, RQ_WEIGHT_MAX))
        return -EINVAL;
    if (!opts->parent)
        return opts->weight ? rq_fail(EINVAL, "weight is set without a parent") : 0;
    int err = rq_check_object(opts->parent, tail.generation, "parent");
    if (err)
        return err;
    if (opts->eager || opts->parent->eager)
        return rq_fail(EINVAL, "an eager queue can have neither a parent nor children");
    const struct member *parent = peek_member(opts->parent);
    if (parent && parent->depth == RQ_QUEUE_DEPTH_MAX)
        return rq_failf(EINVAL, "parent would nest queues more than %d deep", RQ_QUEUE_DEPTH_MAX);
    return 0;
}

static int check_opts(const rq_queue_opts *opts)
{
    if (rq_check_range("concurrency", opts->concurrency, RQ_CONCURRENCY_MAX) ||
        rq_check_qos_option(opts->qos))
        return -EINVAL;
    int err = check_parent(opts);
    if (err)
        return err;
    if (opts->on_drop && opts->on_drop_with_fn)
        return rq_fail(EINVAL, "on_drop and on_drop_with_fn are both set");
    return rq_check_stack_option(opts->stack_size, RQ_STACK_MAX, opts->fibers);
}

static bool needs_counters(const rq_queue_opts *opts)
{
    return opts->start_limit_ns || opts->on_late_start || opts->on_overrun_end;
}

static void init(rq_queue *queue, const rq_queue_opts *opts, size_t name_length,
                 struct counters *counters)
{
    static _Atomic uint64_t created;
    uint8_t qos = opts->qos ? opts->qos : opts->parent ? opts->parent->usual_qos : RQ_QOS_DEFAULT;
    size_t stack_size = opts->stack_size ? opts->stack_size : RQ_STACK_DEFAULT;
    uint8_t stack_order = opts->fibers ? rq_stack_order_of(stack_size) : 0;
    *queue = (rq_queue){
        .tail = {.generation = rq_runtime.generation,
                 .sample_mask = opts->start_limit_ns ? 0 : UINT32_MAX},
        .counters = counters,
        .usual_qos = qos,
        .concurrency = opts->concurrency ? (uint32_t)opts->concurrency : 1,
        .qos = qos,
        .watchdog_ns = opts->watchdog_ns,
        .capacity = opts->capacity ? opts->capacity : SIZE_MAX,
        .serial = !opts->concurrency,
        .eager = opts->eager,
        .keeps_qos = opts->keeps_qos,
        .stack_order = stack_order,
        .turn = {{.run = rq_queue_activate}, queue, TURN, !opts->concurrency},
        .helper = {{.run = rq_queue_activate}, queue, HELPER, false},
        .on_drop = opts->on_drop,
        .drops_with_fn = opts->on_drop_with_fn != NULL,
        .on_overrun = opts->on_overrun,
        .references = 1,
        .context = opts->context,
        .on_destroyed = opts->on_destroyed,
        .id = atomic_fetch_add_explicit(&created, 1, memory_order_relaxed) + 1,
    };
    if (queue->drops_with_fn)
        queue->on_drop_with_fn = opts->on_drop_with_fn;
    if (counters)
        *counters = (struct counters){.start_limit_ns = opts->start_limit_ns,
                                      .on_late_start = opts->on_late_start,
                                      .on_overrun_end = opts->on_overrun_end};
    memcpy(queue->name, opts->name ? opts->name : "", name_length + 1);
    rq_queue_lock(queue); /* to prepare the tail for the first post */
    rq_queue_unlock(queue);
}

/* A queue becomes a member with its first child. */
static int become_parent(rq_queue *queue)
{
    int err = 0;
    rq_queue_lock(queue);
    if (queue->closed)
        err = rq_fail(ESHUTDOWN, "the parent is closed");
    else if (queue->extension && queue->extension->driver)
        err = rq_fail(EINVAL, "the parent has a driver");
    else if (!member_of(queue) && !rq_hierarchy_enter(queue, NULL, NULL, RQ_QUEUE_WEIGHT_DEFAULT))
        err = rq_fail(ENOMEM, "no memory for the queue");
    rq_queue_unlock(queue);
    return err;
}

/* If it fails, @queue is gone. */
static int join_parent(rq_queue *queue, const rq_queue_opts *opts)
{
    uint32_t weight = opts->weight ? (uint32_t)opts->weight : RQ_QUEUE_WEIGHT_DEFAULT;
    rq_queue_lock(queue);
    bool joined = rq_hierarchy_enter(queue, peek_member(opts->parent), NULL, weight);
    if (!joined)
        queue->on_destroyed = NULL;
    rq_queue_unlock(queue);
    if (joined)
        return 0;
    (void)rq_queue_destroy(queue);
    return rq_fail(ENOMEM, "no memory for the queue");
}

static int create(rq_queue **out, const rq_queue_opts *opts, size_t opts_size,
                  struct rq_owner owner)
{
    if (!out)
        return rq_fail(EINVAL, "the pointer for the new queue is NULL");
    *out = NULL;
    rq_queue_opts copy;
    int err = rq_options_read(&opts, opts_size, &copy);
    if (err || (err = check_opts(opts)))
        return err;
    int name_length = rq_name_length(opts->name);
    if (name_length < 0)
        return name_length;
    if (opts->parent && (err = become_parent(opts->parent)))
        return err;

    size_t lines = (offsetof(rq_queue, name) + (size_t)name_length + 64) / 64;
    rq_queue *queue = rq_alloc(lines * 64);
    bool has_counters = needs_counters(opts) || owner.ops;
    struct counters *counters = has_counters ? rq_alloc(sizeof *counters) : NULL;
    uint32_t place = queue && (counters || !has_counters) ? rq_registry_reserve() : 0;
    if ((err = place ? rq_runtime_join() : rq_fail(ENOMEM, "no memory for the queue"))) {
        if (place)
            rq_registry_unreserve(place);
        rq_free(counters);
        rq_free(queue);
        return err;
    }
    rq_samples_prepare();
    init(queue, opts, (size_t)name_length, counters);
    rq_priority_add_queue(queue->qos);
    if (owner.ops) {
        counters->owner = owner;
        (void)rq_timings_of(queue); /* a batch makes its marks under a lock */
    }
    queue->place = place;
    rq_registry_enter(queue);
    if (opts->parent && (err = join_parent(queue, opts)))
        return err;
    *out = queue;
    return 0;
}

int rq_queue_create_sized(rq_queue **out, const rq_queue_opts *opts, size_t opts_size)
{
    return create(out, opts, opts_size, (struct rq_owner){0});
}

int rq_queue_create_owned(rq_queue **out, const rq_queue_opts *opts, struct rq_owner owner)
{
    return create(out, opts, sizeof *opts, owner);
}

int rq_queue_destroy(rq_queue *queue)
{
    int err = queue ? rq_queue_check(queue) : 0;
    if (!queue || err)
        return err;
    rq_queue_lock(queue);
    if (queue->lifecycle != OPEN) {
        rq_queue_unlock(queue);
        return rq_fail(EINVAL, "the queue is already being destroyed");
    }
    if (queue->residence == RESIDENT)
        rq_runtime_wind_down();
    rq_write_once(&queue->lifecycle, DESTROYING);
    rq_write_once(&queue->closed, true);
    rq_write_once(&queue->paused, false);
    rq_cancel_waiting(queue, NULL, true);

    /* The reporter would wait for reports that only it can deliver. */
    struct rq_waiter waiter;
    if (!rq_is_within(queue) && !rq_reporter_is_caller() && !rq_hierarchy_waits_for_caller(queue) &&
        !rq_is_quiet(queue) &&
        (err = rq_queue_wait(queue, &waiter, &queue->destroyer, "a queue to end", 0, false,
                             RQ_FOREVER)))
        rq_list_remove(&queue->destroyer, &waiter.link);
    rq_write_once(&queue->lifecycle, ABANDONED);
    rq_queue_unlock(queue);
    return err;
}

enum gate {
    PAUSE,
    RESUME,
    CLOSE
};

static int set_gate(rq_queue *queue, enum gate gate)
{
    int err = rq_queue_check(queue);
    if (err)
        return err;
    rq_queue_lock(queue);
    catch_up(queue);
    if (gate == CLOSE)
        rq_write_once(&queue->closed, true);
    else
        rq_write_once(&queue->paused, gate == PAUSE && queue->lifecycle == OPEN);
    fill_slots_if_eager(queue);
    if (gate == CLOSE)
        rq_feeders_end(queue, NULL);
    rq_queue_unlock(queue);
    return 0;
}

int rq_queue_pause(rq_queue *queue)
{
    return set_gate(queue, PAUSE);
}

int rq_queue_resume(rq_queue *queue)
{
    return set_gate(queue, RESUME);
}

int rq_queue_close(rq_queue *queue)
{
    return set_gate(queue, CLOSE);
}

int rq_queue_ask_to_stop(rq_queue *queue)
{
    int err = rq_queue_check(queue);
    if (!err)
        rq_stop_source_ask(&queue->stop);
    return err;
}

uint64_t rq_queue_id(const rq_queue *queue)
{
    return queue ? queue->id : 0;
}

const char *rq_queue_name(const rq_queue *queue)
{
    return queue ? queue->name : "";
}

void *rq_queue_context(const rq_queue *queue)
{
    return queue ? queue->context : NULL;
}
