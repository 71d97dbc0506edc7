/* pool.c - a worker's thread, from its start to its end. */
#include "sched/core/pool.h"

#include "base/log.h"
#include "base/options.h"
#include "os/thread.h"
#include "sched/core/config.h"
#include "sched/core/cpus.h"
#include "sched/core/dispatch.h"
#include "sched/core/fiber.h"
#include "sched/core/fiber_pool.h"
#include "sched/core/idle.h"
#include "sched/core/lifecycle.h"
#include "sched/core/loan.h"
#include "sched/core/park.h"
#include "sched/core/poller.h"
#include "sched/core/priority.h"
#include "sched/core/timeout.h"
#include "sched/core/turn.h"
#include "sched/core/usage.h"
#include "sched/core/weights.h"

#include <ringq/fiber.h>
#include <ringq/memory.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

struct rq_strand *rq_worker_home(struct rq_worker *worker)
{
    return &worker_of(worker)->home;
}

struct rq_sleeper *rq_worker_sleeper(struct rq_worker *worker)
{
    return &worker_of(worker)->sleeper;
}

static RQ_NOINLINE void take_turns(struct worker *self)
{
    for (struct rq_runnable *runnable; (runnable = rq_worker_await_work(self));) {
        do {
            if (runnable->stack_order) {
                runnable = rq_fiber_run(self, runnable);
            } else {
                rq_turn_begin(&self->published);
                runnable = runnable->run(runnable);
            }
        } while (runnable || (runnable = rq_worker_next(&self->published)));
        atomic_fetch_add(&self->cls->searching, 1);
    }
}

/* The task's frames are still in use: reports read them, and other tasks may hold their addresses.
 * So the thread must not end. It moves below them before it calls anything, and counts as a task
 * that waits for ever. */
static RQ_NOINLINE void stay_after_exit(void *worker)
{
    struct rq_strand *strand = rq_current_strand();
    uintptr_t here = (uintptr_t)__builtin_frame_address(0), innermost = (uintptr_t)strand->context;
    void *skipped =
        __builtin_alloca(!strand->stack_order && innermost ? here - innermost + 4096 : 1);
    __asm__ volatile("" : : "r"(skipped) : "memory");
    if (rq_worker_of(strand) != worker) /* this is a forked child, whose thread is meant to end */
        return;
    rq_store_relaxed(&strand->watch->waits_for, "nothing: it has ended its thread");
    rq_worker_step_aside(strand);
    rq_log("a task has ended its thread, so it will never finish; its class has another worker");
    for (;;)
        pause();
}

static RQ_NOINLINE void take_turns_unless_exited(struct worker *self)
{
    pthread_cleanup_push(stay_after_exit, self);
    take_turns(self);
    pthread_cleanup_pop(false);
}

/* The supervisor has counted the worker as awake and searching. */
static void *work(void *argument)
{
    struct worker *self = argument;
    struct rq_worker *published = &self->published;
    char name[RQ_THREAD_NAME_SIZE];
    rq_worker_name(published, name);
    prctl(PR_SET_NAME, name);
    rq_weights_enter((int)published->qos);
    rq_cpus_enter(published->qos);
    bool wants_ring = rq_settings.use_uring && published->index < rq_class_cpus(published->qos);
    rq_store_relaxed(&published->wants_ring, wants_ring);
    rq_sleeper_open(&self->sleeper, wants_ring);
    published->has_forked = false;
    rq_write_once(&published->cpu_clock, rq_thread_cpu_clock());
    atomic_store(&published->tid, gettid()); /* pairs with rq_priority_admit() */
    if (!rq_priority_enter(published->qos))
        atomic_store(&published->must_retire, true);
    /* The kernel may start the first on the poster's CPU, and leave another idle for a tick. */
    if (published->index == 0)
        rq_thread_leave_cpu(rq_load_relaxed(&self->cls->pusher_cpu));
    int signal = atomic_load(&rq_settings.lent_signal);
    if (signal) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, signal);
        pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    }
    rq_fiber_init_thread(self);

    const rq_config *config = &rq_settings.config;
    if (config->on_worker_start)
        config->on_worker_start(published->qos, config->worker_context);
    rq_this_strand = &self->home;
    rq_lock_set_tag(rq_worker_tag(published));
    take_turns_unless_exited(self);
    rq_fiber_put_spares(published);
    rq_this_strand = NULL;
    rq_lock_set_tag(RQ_UNTAGGED);
    rq_runtime_note_thread_end();
    if (config->on_worker_end)
        config->on_worker_end(published->qos, config->worker_context);

    atomic_store(&published->tid, 0);
    rq_usage_retire(published);
    rq_sleeper_close(&self->sleeper);
    /* The supervisor cannot wait to join a thread that may get no CPU for its last steps. */
    bool retires = !atomic_load(&rq_runtime.stopping);
    if (retires)
        pthread_detach(pthread_self());
    atomic_store(&published->activity,
                 retires ? RQ_VACANT : RQ_ENDED); /* pairs with vacant_slot() */
    return NULL;
}

static struct worker *vacant_slot(struct class *cls)
{
    rq_each_worker (worker, cls->qos)
        if (atomic_load(&worker->activity) == RQ_VACANT)
            return worker_of(worker);
    int index = rq_worker_count(cls->qos);
    struct worker *worker = index < RQ_THREADS_MAX ? rq_alloc(sizeof *worker) : NULL;
    if (!worker)
        return NULL;
    *worker =
        (struct worker){.published = {.qos = cls->qos, .index = index, .strand = &worker->home},
                        .cls = cls,
                        .cpu = -1,
                        .home = {.qos = (uint8_t)cls->qos,
                                 .worker = &worker->published,
                                 .watch = &worker->home_watch,
                                 .stack = &worker->home_cpu,
                                 .loan.own_qos = (uint8_t)cls->qos},
                        .home_watch = {.strand = &worker->home}};
    rq_timeouts_init(worker);
    cls->workers[index] = worker;
    rq_store_release(&cls->slots, index + 1); /* pairs with rq_worker_count() */
    return worker;
}

static void count_in(struct class *cls, int change)
{
    atomic_fetch_add(&cls->threads, change);
    atomic_fetch_add(&cls->searching, change);
    atomic_fetch_add(&cls->awake, change);
}

int rq_pool_start_worker(rq_qos qos)
{
    struct class *cls = class_of(qos);
    rq_priority_admit(qos);
    struct worker *worker = vacant_slot(cls);
    if (!worker)
        return rq_worker_count(qos) == RQ_THREADS_MAX ? -EAGAIN : -ENOMEM;
    if (worker->published.index >= slots_of(cls))
        atomic_store(&cls->slots_in_use, worker->published.index + 1); /* pairs with slots_of() */
    atomic_store(&worker->published.must_retire, false);
    count_in(cls, 1);
    atomic_store(&worker->published.activity, RQ_AWAKE);
    int err = rq_thread_start(&worker->thread, rq_class_stack_size(qos), work, worker);
    if (err) {
        atomic_store(&worker->published.activity, RQ_VACANT);
        count_in(cls, -1);
    }
    return err;
}

void rq_pool_trim(rq_qos qos)
{
    struct class *cls = class_of(qos);
    for (int last = slots_of(cls) - 1;
         last >= 0 && atomic_load(&cls->workers[last]->published.activity) == RQ_VACANT; last--)
        atomic_store(&cls->slots_in_use, last);
}

struct rq_pool_counts rq_pool_counts(rq_qos qos, bool count_lone)
{
    struct class *cls = class_of(qos);
    enum backlog backlog = rq_class_backlog(cls, count_lone);
    return (struct rq_pool_counts){.threads = atomic_load(&cls->threads),
                                   .awake = atomic_load(&cls->awake),
                                   .parked = atomic_load(&cls->parked),
                                   .searching = atomic_load(&cls->searching),
                                   .has_work = backlog > HELPERS_WAIT,
                                   .has_backlog = backlog != NO_BACKLOG,
                                   .has_room = rq_class_has_room(cls, backlog)};
}

void rq_pool_set_limits(rq_qos qos, int max_active, int max_helping)
{
    /* The supervisor writes these, then reads the backlog; pairs with rq_class_has_room(). */
    atomic_store(&class_of(qos)->max_helping, max_helping);
    atomic_store(&class_of(qos)->max_active, max_active);
}

bool rq_pool_take_request(rq_qos qos)
{
    return atomic_exchange(&class_of(qos)->wants_worker, false);
}

void rq_pool_mark_stalled(struct rq_worker *worker)
{
    rq_worker_abandon_queue(worker_of(worker));
}

bool rq_pool_wake_worker(rq_qos qos)
{
    return rq_class_wake_idle(class_of(qos));
}

void rq_pool_open(rq_qos qos)
{
    rq_store_relaxed(&class_of(qos)->long_turns_until, rq_after(RQ_LONG_TASKS_RECUR_NS));
    struct class *cls = class_of(qos);
    cls->qos = qos;
    rq_store_relaxed(&cls->alarms.next, RQ_FOREVER);
    rq_store_relaxed(&cls->pusher_cpu, -1);
    rq_store_relaxed(&cls->worker_cpu, -1);
}

void rq_pool_close(rq_qos qos)
{
    rq_each_worker (worker, qos)
        rq_sleeper_wake(&worker_of(worker)->sleeper);
    rq_each_worker (worker, qos) {
        enum rq_activity activity;
        for (unsigned round = 0;
             (activity = atomic_load(&worker->activity)) != RQ_VACANT && activity != RQ_ENDED;)
            rq_back_off(&round);
        if (activity == RQ_ENDED)
            pthread_join(worker_of(worker)->thread, NULL);
        atomic_store(&worker->activity, RQ_VACANT);
        rq_alarm_cancel(&class_of(qos)->alarms, &worker_of(worker)->timeouts_alarm);
        worker_of(worker)->polls_first = false;
        rq_store_relaxed(&worker_of(worker)->sleeper.doorbells, 0);
        rq_store_relaxed(&worker_of(worker)->sleeper.timeouts, 0);
    }
    rq_fiber_pool_stop(qos);
    rq_poller_close(qos);
    rq_store_relaxed(&class_of(qos)->threads, 0);
}

void rq_pool_forget(rq_qos qos)
{
    rq_each_worker (worker, qos)
        if (rq_load_relaxed(&worker->tid))
            rq_sleeper_forget(&worker_of(worker)->sleeper);
    rq_poller_close(qos);
    memset(class_of(qos), 0, offsetof(struct class, workers));
}

int rq_class_set_max_threads(rq_qos qos, int max_threads)
{
    if (rq_check_class(qos) || rq_check_range("max_threads", max_threads, RQ_THREADS_MAX))
        return -EINVAL;
    atomic_store(&rq_settings.classes[qos].max_threads, max_threads);
    /* A dormant supervisor would apply it only after the next tasks had woken their workers. */
    if (max_threads) {
        rq_atomic_lower(&class_of(qos)->max_active, max_threads);
        rq_atomic_lower(&class_of(qos)->max_helping, max_threads);
    }
    return 0;
}

int rq_class_set_thread_stack_size(rq_qos qos, size_t size)
{
    if (rq_check_class(qos))
        return -EINVAL;
    if (size && (size < RQ_THREAD_STACK_MIN || size > RQ_STACK_MAX))
        return rq_failf(EINVAL, "the stack size is %zu, but must be %d to %zu", size,
                        RQ_THREAD_STACK_MIN, RQ_STACK_MAX);
    if (rq_load_relaxed(&class_of(qos)->threads))
        return rq_failf(EBUSY, "the %s class has threads already", rq_qos_name(qos));
    atomic_store(&rq_settings.classes[qos].stack_size, size);
    return 0;
}
