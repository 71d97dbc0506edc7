/* queue.c - creates, pauses, closes and destroys queues. */
#include "base/options.h"
#include "queue/cancel.h"
#include "queue/class_tally.h"
#include "queue/order.h"
#include "queue/probe.h"
#include "queue/registry.h"
#include "queue/turn.h"
#include "sched/reporter.h"
#include "sched/runtime.h"

#include <string.h>

_Static_assert(sizeof(struct rq_tail) == 64, "a post must touch one line of the queue");

static int check_opts(const rq_queue_opts *opts)
{
    if (rq_check_range("concurrency", opts->concurrency, RQ_CONCURRENCY_MAX) ||
        rq_check_qos_option(opts->qos))
        return -EINVAL;
    if (opts->on_drop && opts->on_drop_with_fn)
        return rq_fail(EINVAL, "on_drop and on_drop_with_fn are both set");
    return rq_check_stack_option(opts->stack_size, RQ_STACK_MAX, opts->fibers);
}

static bool needs_tally(const rq_queue_opts *opts)
{
    return opts->start_limit_ns || opts->on_late_start || opts->on_overrun_end;
}

static void init(rq_queue *queue, const rq_queue_opts *opts, size_t name_length,
                 struct rq_tally *tally)
{
    static _Atomic uint64_t created;
    uint8_t qos = opts->qos ? opts->qos : RQ_QOS_DEFAULT;
    size_t stack_size = opts->stack_size ? opts->stack_size : RQ_STACK_DEFAULT;
    uint8_t stack_order = opts->fibers ? (uint8_t)rq_stack_order_of(stack_size) : 0;
    *queue = (rq_queue){
        .tail = {.generation = rq_runtime.generation,
                 .die_mask = opts->start_limit_ns ? 0 : UINT32_MAX},
        .tally = tally,
        .usual_qos = qos,
        .concurrency = opts->concurrency ? (uint32_t)opts->concurrency : 1,
        .qos = qos,
        .watchdog_ns = opts->watchdog_ns,
        .capacity = opts->capacity ? opts->capacity : SIZE_MAX,
        .serial = !opts->concurrency,
        .eager = opts->eager,
        .stack_order = stack_order,
        .turn = {.run = rq_answer_turn},
        .helper = {.run = rq_answer_helper},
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
    if (tally)
        *tally = (struct rq_tally){.start_limit_ns = opts->start_limit_ns,
                                   .on_late_start = opts->on_late_start,
                                   .on_overrun_end = opts->on_overrun_end};
    memcpy(queue->name, opts->name ? opts->name : "", name_length + 1);

    struct rq_effects effects;
    rq_lock_both(queue, &effects);
    rq_settle(queue, &effects);
}

int rq_queue_create_sized(rq_queue **out, const rq_queue_opts *opts, size_t opts_size)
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

    size_t lines = (offsetof(rq_queue, name) + (size_t)name_length + 64) / 64;
    rq_queue *queue = rq_alloc(lines * 64);
    struct rq_tally *tally = needs_tally(opts) ? rq_alloc(sizeof *tally) : NULL;
    uint32_t place = queue && (tally || !needs_tally(opts)) ? rq_registry_reserve() : 0;
    if ((err = place ? rq_runtime_join() : rq_fail(ENOMEM, "no memory for the queue"))) {
        if (place)
            rq_registry_unreserve(place);
        rq_free(tally);
        rq_free(queue);
        return err;
    }
    rq_probes_prepare();
    rq_class_tallies_prepare();
    init(queue, opts, (size_t)name_length, tally);
    queue->place = place;
    rq_registry_enter(queue);
    *out = queue;
    return 0;
}

void rq_queue_free(rq_queue *queue)
{
    rq_tally_free(atomic_load(&queue->tally));
    rq_free(queue);
}

int rq_queue_destroy(rq_queue *queue)
{
    int err = queue ? rq_queue_check(queue) : 0;
    if (!queue || err)
        return err;
    struct rq_effects effects;
    rq_lock_both(queue, &effects);
    if (queue->fate != RQ_OPEN) {
        rq_settle(queue, &effects);
        return rq_fail(EINVAL, "the queue is already being destroyed");
    }
    if (queue->tenancy == RQ_RESIDENT)
        rq_runtime_wind_down();
    rq_write_once(&queue->fate, RQ_DESTROYING);
    rq_write_once(&queue->closed, true);
    rq_write_once(&queue->paused, false);
    rq_catch_up(queue);
    rq_cancel_delayed(queue, NULL, &effects);

    /* The reporter would wait for reports that only it can deliver. */
    bool may_wait = !rq_is_within(queue) && !rq_reporter_is_caller();
    rq_lock_both(queue, &effects);
    if (may_wait && !rq_is_quiet(queue)) {
        rq_label_wait("a queue to end");
        err = rq_settle_and_park(queue, &effects, &(struct rq_waiter){0}, &queue->destroyer,
                                 RQ_FOREVER);
        rq_lock_both(queue, &effects);
    }
    rq_write_once(&queue->fate, RQ_ABANDONED);
    rq_settle(queue, &effects);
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
    struct rq_effects effects;
    rq_lock_both(queue, &effects);
    rq_catch_up(queue);
    if (gate == CLOSE)
        rq_write_once(&queue->closed, true);
    else
        rq_write_once(&queue->paused, gate == PAUSE && queue->fate == RQ_OPEN);
    rq_claim(queue);
    rq_settle(queue, &effects);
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
        rq_store_release(&queue->asked_to_stop,
                         true); /* pairs with rq_current_is_asked_to_stop() */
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
