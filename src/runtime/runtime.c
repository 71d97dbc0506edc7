/* runtime.c - starts the runtime, stops it once nobody uses it, and renews it in a forked child. */
#include "runtime/runtime.h"

#include "base/env.h"
#include "base/log.h"
#include "base/options.h"
#include "batch/fork.h"
#include "graph/shutdown.h"
#include "io/blocking.h"
#include "io/file.h"
#include "io/process.h"
#include "io/source.h"
#include "observe/backtrace.h"
#include "observe/report.h"
#include "observe/trace_file.h"
#include "observe/trace_signal.h"
#include "os/identity.h"
#include "queue/stats.h"
#include "runtime/main_thread.h"
#include "runtime/root.h"
#include "sched/core/config.h"
#include "sched/core/cpus.h"
#include "sched/core/loan.h"
#include "sched/core/priority.h"
#include "sched/core/raise.h"
#include "sched/core/weights.h"
#include "sched/monitor/reporter.h"
#include "sched/monitor/supervisor.h"
#include "sync/clock_jump.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

/* The runtime starts, stops and changes its phase only under this lock. */
static pthread_mutex_t lifecycle_lock = PTHREAD_MUTEX_INITIALIZER;
static rq_config configured;  /* under lifecycle_lock */
static bool handles_fork;     /* likewise */
static sigset_t program_mask; /* of the thread that started the runtime */

int rq_configure_sized(const rq_config *config, size_t config_size)
{
    rq_config copy;
    int err = rq_options_read(&config, config_size, &copy);
    if (err || (err = rq_config_check(config)))
        return err;
    pthread_mutex_lock(&lifecycle_lock);
    if (rq_runtime_is_running()) {
        err = rq_fail(EBUSY, "the runtime is running; configure it before the first queue");
    } else {
        configured = *config;
        rq_cpus_configure(config);
        rq_store_relaxed(&rq_settings.configured_cpus, config->cpus);
    }
    pthread_mutex_unlock(&lifecycle_lock);
    return err;
}

/* Only the forking thread lives on. What the others were using is left as it lies. */
static void start_afresh_in_child(void)
{
    if (rq_current_worker() || rq_reporter_is_caller() || rq_blocking_is_caller()) {
        if (rq_load_relaxed(&rq_settings.running_cpus)) /* or no priority has been changed */
            rq_priority_leave();
        pthread_sigmask(SIG_SETMASK, &program_mask, NULL);
    }
    rq_raise_forget(rq_current_worker());
    if (rq_current_worker())
        rq_cpus_leave(rq_current_worker()->qos);
    rq_loans_forget();
    rq_lock_set_tag(RQ_UNTAGGED);
    rq_context_orphan();
    rq_forget_roots();
    rq_trace_forget();
    rq_trace_signal_forget();
    rq_reports_forget();
    rq_backtrace_forget();
    rq_blocking_forget();
    rq_file_forget();
    rq_processes_forget();
    rq_sources_forget();
    rq_jumps_forget();
    rq_categories_forget();
    rq_batch_tokens_forget();
    rq_graph_forget();
    rq_queue_stats_forget();
    rq_supervisor_forget();
    rq_weights_forget();
    rq_runtime_forget_users();
    rq_log_forget();
    rq_store_relaxed(&rq_lock_sleepers, 0);
    rq_store_relaxed(&rq_settings.running_cpus, 0);
    rq_runtime.generation++;
    rq_store_relaxed(&rq_runtime.stopping, false);
    rq_store_relaxed(&rq_runtime.phase, RQ_SERVING);
    lifecycle_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void note_fork_in_parent(void)
{
    struct rq_worker *worker = rq_current_worker();
    if (worker)
        worker->has_forked = true;
}

/* Before any thread can hold lifecycle_lock, which a child would inherit locked. */
__attribute__((constructor(101))) static void handle_forks(void)
{
    handles_fork = pthread_atfork(NULL, note_fork_in_parent, start_afresh_in_child) == 0;
}

__attribute__((constructor(101))) static void publish_root(void)
{
    rq_root_publish();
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
    bool use_uring;
    int err = rq_config_read_backend(&use_uring);
    uint64_t watchdog_ns = 0;
    if (!err)
        err = rq_env_limit("RINGQ_WATCHDOG", &watchdog_ns);
    atomic_store(&rq_settings.default_watchdog_ns, watchdog_ns);
    if (err || (err = rq_identity_check_is_main()))
        return err;
    if (!handles_fork)
        return rq_fail(ENOMEM, "no memory to register a fork handler");

    rq_settings.config = configured;
    rq_settings.first_budget = rq_budget_measure();
    rq_settings.use_uring = use_uring;
    if ((err = rq_config_resolve(&rq_settings.config)) || (err = rq_trace_start()) ||
        (err = rq_trace_signal_start()))
        return err;
    pthread_sigmask(SIG_SETMASK, NULL, &program_mask);
    rq_weights_start(&rq_settings.config);
    if ((err = rq_supervisor_start())) {
        rq_weights_stop();
        rq_trace_signal_stop();
    }
    return err;
}

/* A start and a stop pass cancellation points. Return: the state for the second call. */
static int lock_uncancellably(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    pthread_mutex_lock(&lifecycle_lock);
    return state;
}

static void unlock_and_restore(int cancel_state)
{
    pthread_mutex_unlock(&lifecycle_lock);
    pthread_setcancelstate(cancel_state, NULL);
}

int rq_runtime_start_and_join(void)
{
    int err = 0, cancel_state = lock_uncancellably();
    while (!rq_runtime_try_join() && !(err = start())) {
        rq_runtime_open();
        rq_main_thread_watch();
    }
    unlock_and_restore(cancel_state);
    return err;
}

/* A callback may call into ringq, and would then wait for the lock. A task sends its last report
 * before it ends, so that shows at the second look. */
static bool close_if_all_is_reported(void)
{
    if (rq_reporter_is_busy() || !rq_runtime_try_to_close())
        return false;
    if (!rq_reporter_is_busy())
        return true;
    rq_runtime_open();
    return false;
}

bool rq_runtime_try_stop(void)
{
    int cancel_state = lock_uncancellably();
    if (close_if_all_is_reported()) {
        rq_file_stop();
        rq_supervisor_stop();
        rq_trace_signal_stop();
        rq_weights_stop();
        rq_store_relaxed(&rq_settings.running_cpus, 0);
        rq_renew_roots();
        atomic_store(&rq_runtime.phase, RQ_SERVING);
        rq_main_thread_release();
    }
    bool stopped = !rq_runtime_is_running();
    unlock_and_restore(cancel_state);
    return stopped;
}

bool rq_runtime_enter_phase(enum rq_phase phase)
{
    pthread_mutex_lock(&lifecycle_lock);
    bool running = rq_runtime_is_running();
    if (running && phase > atomic_load(&rq_runtime.phase))
        atomic_store(&rq_runtime.phase, phase);
    if (!running) /* the caller may have cancelled them just after another had stopped it */
        rq_renew_roots();
    pthread_mutex_unlock(&lifecycle_lock);
    return running;
}

int rq_runtime_check_may_stop(void)
{
    if (rq_current_worker() || rq_reporter_is_caller())
        return rq_fail(EDEADLK, "the caller is one of the threads that would have to end");
    return rq_current_strand()->context
               ? rq_fail(EDEADLK, "the caller is a callback that would have to return")
               : 0;
}

int rq_stop(uint64_t deadline_ns)
{
    int err = rq_runtime_check_may_stop();
    if (err)
        return err;
    for (unsigned round = 0; !rq_runtime_try_stop(); rq_back_off(&round)) {
        if (rq_runtime_has_open_users())
            return rq_fail(EBUSY, "a queue has not been destroyed");
        if (rq_has_passed(deadline_ns))
            return rq_fail(ETIMEDOUT, "a task or callback is still running");
    }
    return 0;
}
