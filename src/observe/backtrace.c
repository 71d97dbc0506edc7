/* backtrace.c - copies a stack, so that it can be unwound while its task goes on. */
#include "observe/backtrace.h"

#include "base/error.h"
#include "sched/core/config.h"
#include "sched/core/lifecycle.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* A starved thread takes a while to answer, and other reports wait meanwhile. So for those the
 * limit counts from when they were made, and the waits do not add up. */
#define ANSWER_WITHIN_NS RQ_MS(500)
#define LEAST_PATIENCE_NS RQ_MS(10)

static struct rq_stack_copy *answer; /* rq_settings.lent_signal publishes it */

/*  NULL --reporter--> the worker --its handler--> &copying --> &copied, or NULL if it cannot
 * Each step publishes `answer`. The reporter may withdraw a question that has not been taken up. */
static _Atomic(const void *) question;
static const char copying, copied;

static void copy_own_stack(int signal, siginfo_t *info, void *interrupted)
{
    (void)signal, (void)info;
    struct rq_strand *strand = rq_this_strand;
    struct rq_worker *self = strand ? rq_worker_of(strand) : NULL;
    if (!self || !atomic_compare_exchange_strong(&question, &(const void *){self}, &copying))
        return;
    const struct rq_cpu_context *stack = strand->stack;
    atomic_store(&question, rq_stack_copy_interrupted(answer, interrupted, stack) ? &copied : NULL);
}

const struct rq_stack_copy *rq_backtrace_of_thread(const struct rq_task_snapshot *snapshot)
{
    int signal = atomic_load(&rq_settings.lent_signal);
    if (!signal || atomic_load(&question) == &copying || !rq_task_snapshot_is_current(snapshot))
        return NULL;
    atomic_store(&question, snapshot->worker);
    static uint64_t held_up_until;
    uint64_t asked_at = rq_now();
    uint64_t from = held_up_until > snapshot->taken_at ? snapshot->taken_at : asked_at;
    uint64_t deadline = rq_max(from + ANSWER_WITHIN_NS, asked_at + LEAST_PATIENCE_NS);
    if (tgkill(getpid(), snapshot->overrun.thread_id, signal) == 0) {
        const void *state;
        for (unsigned round = 0;
             (state = atomic_load(&question)) && state != &copied && !rq_has_passed(deadline);)
            rq_back_off(&round);
        if (rq_has_passed(asked_at + LEAST_PATIENCE_NS))
            held_up_until = rq_now();
    }
    atomic_compare_exchange_strong(&question, &(const void *){snapshot->worker}, NULL);
    bool is_good = atomic_load(&question) == &copied && rq_task_snapshot_is_current(snapshot);
    return is_good ? answer : NULL;
}

void rq_backtrace_forget(void)
{
    rq_store_relaxed(&question, NULL);
}

static int install_handler(int signal)
{
    struct sigaction action = {.sa_sigaction = copy_own_stack, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigaction old;
    if (sigaction(signal, NULL, &old) || old.sa_handler != SIG_DFL)
        return rq_failf(EBUSY, "signal %d is handled or ignored already", signal);
    if (!(answer = malloc(sizeof *answer + RQ_STACK_COPY_MAX)))
        return rq_fail(ENOMEM, "no memory for a copy of a stack");
    sigaction(signal, &action, NULL);
    atomic_store(&rq_settings.lent_signal, signal);
    return 0;
}

int rq_watchdog_lend_signal(int signal)
{
    static atomic_bool is_taken;
    if (signal != SIGUSR1 && signal != SIGUSR2 && (signal < SIGRTMIN || signal > SIGRTMAX))
        return rq_failf(EINVAL, "signal is %d, but must be SIGUSR1, SIGUSR2 or real-time", signal);
    if (rq_runtime_is_running())
        return rq_fail(EBUSY, "the runtime is running; lend the signal before the first queue");
    if (atomic_exchange(&is_taken, true))
        return rq_fail(EBUSY, "a signal has been lent already");
    int err = install_handler(signal);
    atomic_store(&is_taken, !err);
    return err;
}
