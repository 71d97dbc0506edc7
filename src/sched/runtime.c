/* runtime.c - starts the runtime, stops it once nobody uses it, and renews it in a forked child. */
#include "sched/runtime.h"

#include "base/clock.h"
#include "base/env.h"
#include "base/error.h"
#include "base/options.h"
#include "os/identity.h"
#include "sched/config.h"
#include "sched/poller.h"
#include "sched/priority.h"
#include "sched/reporter.h"
#include "sched/supervisor.h"
#include "sched/trace.h"
#include "sched/watchdog.h"
#include "sched/weights.h"

#include <signal.h>
#include <string.h>

#define RUNNING (UINT64_C(1) << 63)

struct rq_runtime rq_runtime;

static pthread_mutex_t lifecycle_lock = PTHREAD_MUTEX_INITIALIZER;
static rq_config configured;   /* under lifecycle_lock */
static bool handles_fork;      /* likewise */
static _Atomic uint64_t users; /* with RUNNING, which changes only under lifecycle_lock */
static _Atomic uint64_t users_in_service; /* those not winding down */
static struct rq_budget budget;           /* constant while the runtime runs */
static atomic_int running_cpus;           /* a copy that needs no lock; 0 while stopped */

static sigset_t program_mask; /* of the thread that started the runtime */

static RQ_OWN_LINE _Atomic uint64_t loose_from_outside;
static struct rq_inbox fork_hooks; /* never taken */

int rq_configure_sized(const rq_config *config, size_t config_size)
{
    rq_config copy;
    int err = rq_options_read(&config, config_size, &copy);
    if (err || (err = rq_config_check(config)))
        return err;
    pthread_mutex_lock(&lifecycle_lock);
    if (atomic_load(&users) & RUNNING)
        err = rq_fail(EBUSY, "the runtime is running; configure it before the first queue");
    else
        configured = *config;
    pthread_mutex_unlock(&lifecycle_lock);
    return err;
}

static void forget_service(struct rq_service *service)
{
    if (rq_load_relaxed(&service->is_open))
        rq_sleeper_forget(&service->sleeper);
    memset(service, 0, sizeof *service);
}

/* Only the forking thread lives on. What the others were using is left as it lies. */
static void start_afresh_in_child(void)
{
    if (rq_this_worker || rq_reporter_is_caller()) {
        rq_priority_leave();
        pthread_sigmask(SIG_SETMASK, &program_mask, NULL);
    }
    if (rq_this_worker)
        rq_this_worker->orphaned = true;
    rq_this_worker = NULL;
    rq_each_class (cls) {
        rq_each_worker (worker, cls)
            if (rq_load_relaxed(&worker->tid))
                rq_sleeper_forget(&worker->sleeper);
        rq_poller_close(cls);
        memset(cls, 0, offsetof(struct rq_class, workers));
    }
    forget_service(&rq_runtime.supervisor);
    forget_service(&rq_runtime.reporter);
    rq_reporter_forget();
    rq_watchdog_forget();
    rq_weights_forget();
    rq_store_relaxed(&running_cpus, 0);
    for (struct rq_item *item = rq_load_relaxed(&fork_hooks.newest); item; item = item->next)
        rq_container_of(item, struct rq_fork_hook, item)->in_child();
    rq_store_relaxed(&loose_from_outside, 0);
    rq_runtime.generation++;
    rq_store_relaxed(&rq_runtime.stopping, false);
    rq_store_relaxed(&rq_runtime.phase, RQ_SERVING);
    rq_store_relaxed(&users, 0);
    rq_store_relaxed(&users_in_service, 0);
    lifecycle_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

/* Before any thread can hold lifecycle_lock, which a child would inherit locked. */
__attribute__((constructor(101))) static void handle_forks(void)
{
    handles_fork = pthread_atfork(NULL, NULL, start_afresh_in_child) == 0;
}

/* Whoever holds the lock is starting or stopping the runtime, and exit must not wait for that. */
__attribute__((destructor)) static void remove_groups_at_exit(void)
{
    if (pthread_mutex_trylock(&lifecycle_lock) == 0) {
        rq_weights_exit();
        pthread_mutex_unlock(&lifecycle_lock);
    }
}

static int start(void)
{
    static const struct rq_env_choice backends[] = {
        {"auto", true}, {"io_uring", true}, {"uring", true}, {"poll", false}, {NULL, 0}};
    int use_uring = true;
    int err = rq_env_choice("RINGQ_BACKEND", backends, "\"auto\" or \"poll\"", &use_uring);
    if (err || (err = rq_watchdog_read_environment()) || (err = rq_identity_check_is_main()))
        return err;
    if (!handles_fork)
        return rq_fail(ENOMEM, "no memory to register a fork handler");
    rq_runtime.config = configured;
    budget = rq_budget_measure();
    if ((err = rq_config_settle(&rq_runtime.config, budget)) || (err = rq_trace_read_environment()))
        return err;
    pthread_sigmask(SIG_SETMASK, NULL, &program_mask);
    rq_runtime.use_uring = use_uring;
    rq_store_relaxed(&rq_runtime.supervisor.sleeper.doorbells, 0);
    rq_store_relaxed(&rq_runtime.supervisor.sleeper.timeouts, 0);
    rq_weights_start(&rq_runtime.config);
    if ((err = rq_supervisor_start()))
        rq_weights_stop();
    else
        rq_store_relaxed(&running_cpus, rq_runtime.config.cpus);
    return err;
}

static bool try_join(void)
{
    uint64_t count = atomic_load(&users);
    while (count & RUNNING)
        if (atomic_compare_exchange_weak(&users, &count, count + 1)) /* pairs with try_to_close() */
            return true;
    return false;
}

int rq_runtime_visit(void)
{
    if (try_join())
        return 0;
    int err = 0;
    pthread_mutex_lock(&lifecycle_lock);
    while (!try_join() && !(err = start()))
        atomic_store(&users, RUNNING);
    pthread_mutex_unlock(&lifecycle_lock);
    return err;
}

int rq_runtime_join(void)
{
    int err = rq_runtime_check_serving();
    if (!err && !(err = rq_runtime_visit()))
        atomic_fetch_add(&users_in_service, 1);
    return err;
}

void rq_runtime_wind_down(void)
{
    atomic_fetch_sub(&users_in_service, 1);
}

void rq_runtime_leave(void)
{
    atomic_fetch_sub(&users, 1);
}

void rq_runtime_add_fork_hook(struct rq_fork_hook *hook)
{
    if (!rq_load_relaxed(&hook->added) && !atomic_exchange(&hook->added, true))
        rq_inbox_add(&fork_hooks, &hook->item);
}

int rq_runtime_loose_begin_outside(void)
{
    int err = rq_runtime_check_serving();
    if (err)
        return err;
    atomic_fetch_add(&loose_from_outside, 1); /* then read .users; pairs with try_to_close() */
    if (rq_likely(atomic_load(&users) & RUNNING))
        return 0;
    if ((err = rq_runtime_visit()))
        rq_runtime_loose_end_outside();
    else
        rq_runtime_leave();
    return err;
}

void rq_runtime_loose_end_outside(void)
{
    atomic_fetch_sub(&loose_from_outside, 1);
}

/* A task is counted as begun before it ends, so reading the ends first never misses one. */
uint64_t rq_runtime_loose_tasks(void)
{
    uint64_t count = 0;
    rq_each_class (cls)
        rq_each_worker (worker, cls)
            count -= rq_load_acquire(&worker->loose_ended);
    rq_each_class (cls)
        rq_each_worker (worker, cls)
            count += rq_load_acquire(&worker->loose_begun);
    return count + atomic_load(&loose_from_outside);
}

/* With lifecycle_lock held. Return: whether the runtime had no work, and now takes no more. */
static bool try_to_close(void)
{
    if (rq_reporter_is_busy() || rq_runtime_loose_tasks() ||
        !atomic_compare_exchange_strong(&users, &(uint64_t){RUNNING}, 0))
        return false;
    if (!rq_runtime_loose_tasks())
        return true;
    atomic_store(&users, RUNNING);
    return false;
}

bool rq_runtime_try_stop(void)
{
    pthread_mutex_lock(&lifecycle_lock);
    if (try_to_close()) {
        rq_supervisor_stop();
        rq_weights_stop();
        rq_store_relaxed(&running_cpus, 0);
        atomic_store(&rq_runtime.phase, RQ_SERVING);
    }
    bool stopped = !(atomic_load(&users) & RUNNING);
    pthread_mutex_unlock(&lifecycle_lock);
    return stopped;
}

bool rq_runtime_enter_phase(enum rq_phase phase)
{
    pthread_mutex_lock(&lifecycle_lock);
    bool running = atomic_load(&users) & RUNNING;
    if (running && phase > atomic_load(&rq_runtime.phase))
        atomic_store(&rq_runtime.phase, phase);
    pthread_mutex_unlock(&lifecycle_lock);
    return running;
}

uint64_t rq_runtime_users(void)
{
    return atomic_load(&users) & ~RUNNING;
}

int rq_runtime_check_may_stop(void)
{
    if (rq_this_worker || rq_reporter_is_caller())
        return rq_fail(EDEADLK, "the caller is one of the threads that would have to end");
    return rq_thread_locals ? rq_fail(EDEADLK, "the caller is a callback that would have to return")
                            : 0;
}

int rq_stop(uint64_t deadline_ns)
{
    int err = rq_runtime_check_may_stop();
    if (err)
        return err;
    for (unsigned round = 0; !rq_runtime_try_stop(); rq_back_off(&round)) {
        if (atomic_load(&users_in_service))
            return rq_fail(EBUSY, "a queue has not been destroyed");
        if (rq_has_passed(deadline_ns))
            return rq_fail(ETIMEDOUT, "a task or callback is still running");
    }
    return 0;
}

struct rq_budget rq_runtime_budget(bool *overridden)
{
    *overridden = configured.cpus; /* no call changes it while the runtime runs */
    return budget;
}

int rq_cpu_budget(void)
{
    int cpus = rq_load_relaxed(&running_cpus);
    if (cpus)
        return cpus;
    struct rq_budget found = rq_budget_measure();
    pthread_mutex_lock(&lifecycle_lock);
    cpus = rq_config_cpus(&configured, found);
    pthread_mutex_unlock(&lifecycle_lock);
    return cpus;
}
