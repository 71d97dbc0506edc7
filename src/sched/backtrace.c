/* backtrace.c - copies a stack, so that it can be unwound while its task goes on. */
#include "sched/backtrace.h"

#include "base/error.h"
#include "sched/fiber.h"

#include <ringq/memory.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* A starved thread takes a while to answer, and other reports wait meanwhile. The first is counted
 * from when the report was made, so that those waits do not add up. */
#define ANSWER_WITHIN_NS RQ_MS(500)
#define LEAST_PATIENCE_NS RQ_MS(10)

static atomic_int lent_signal; /* publishes `answer` */
static struct rq_stack_copy *answer;

/*  NULL --reporter--> the worker --its handler--> &copying --> &copied, or NULL if it cannot
 * Each step publishes `answer`. The reporter may withdraw a question that has not been taken up. */
static _Atomic(const void *) question;
static const char copying, copied;

static bool is_resting(struct rq_fiber *fiber, uint64_t until)
{
    return rq_now() < until && atomic_load(&fiber->rests_until) == until;
}

/* Nothing ends a sleep early, so a copy that is made before its end is good. */
static struct rq_stack_copy *copy_sleeper(struct rq_fiber *fiber, uint64_t until)
{
    struct rq_stack_copy *copy = rq_stack_copy_context(&fiber->context);
    rq_fence();
    if (is_resting(fiber, until))
        return copy;
    rq_free(copy);
    return NULL;
}

/* To whoever ends the wait meanwhile it looks as if a worker were still on the fiber's stack, so
 * they leave the push to the supervisor, and nobody waits. Pairs with rq_fiber_pick(). */
struct rq_stack_copy *rq_backtrace_of_fiber(struct rq_fiber *fiber)
{
    uint64_t until = atomic_load(&fiber->rests_until);
    if (is_resting(fiber, until))
        return copy_sleeper(fiber, until);
    unsigned wait = atomic_load(&fiber->wait);
    if ((wait != RQ_WAIT_ASLEEP && wait != RQ_WAIT_STUCK) ||
        !atomic_compare_exchange_strong(&fiber->wait, &wait, RQ_WAIT_BEGUN))
        return NULL;
    struct rq_stack_copy *copy = rq_stack_copy_context(&fiber->context);
    if (!atomic_compare_exchange_strong(&fiber->wait, &(unsigned){RQ_WAIT_BEGUN}, wait))
        rq_fiber_wake(fiber);
    return copy;
}

static void copy_own_stack(int signal, siginfo_t *info, void *interrupted)
{
    (void)signal, (void)info;
    struct rq_worker *self = rq_this_worker;
    if (!self || !atomic_compare_exchange_strong(&question, &(const void *){self}, &copying))
        return;
    const struct rq_cpu_context *stack = self->fiber ? &self->fiber->context : &self->home;
    atomic_store(&question, rq_stack_copy_interrupted(answer, interrupted, stack) ? &copied : NULL);
}

const struct rq_stack_copy *rq_backtrace_of_thread(const struct rq_facts *facts)
{
    int signal = atomic_load(&lent_signal);
    _Atomic uint64_t *progress = &facts->worker->watch.progress;
    if (!signal || atomic_load(&question) == &copying || atomic_load(progress) != facts->progress)
        return NULL;
    atomic_store(&question, facts->worker);
    uint64_t deadline = rq_max(facts->noted_at + ANSWER_WITHIN_NS, rq_after(LEAST_PATIENCE_NS));
    if (tgkill(getpid(), facts->overrun.thread_id, signal) == 0) {
        const void *state;
        for (unsigned round = 0;
             (state = atomic_load(&question)) && state != &copied && !rq_has_passed(deadline);)
            rq_back_off(&round);
    }
    atomic_compare_exchange_strong(&question, &(const void *){facts->worker}, NULL);
    bool is_good = atomic_load(&question) == &copied && atomic_load(progress) == facts->progress;
    return is_good ? answer : NULL;
}

void rq_backtrace_meet_thread(void)
{
    int signal = atomic_load(&lent_signal);
    if (!signal)
        return;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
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
    atomic_store(&lent_signal, signal);
    return 0;
}

int rq_watchdog_lend_signal(int signal)
{
    static atomic_bool is_taken;
    if (signal != SIGUSR1 && signal != SIGUSR2 && (signal < SIGRTMIN || signal > SIGRTMAX))
        return rq_failf(EINVAL, "signal is %d, but must be SIGUSR1, SIGUSR2 or real-time", signal);
    if (atomic_load(&rq_runtime.supervisor.is_open))
        return rq_fail(EBUSY, "the runtime is running; lend the signal before the first queue");
    if (atomic_exchange(&is_taken, true))
        return rq_fail(EBUSY, "a signal has been lent already");
    int err = install_handler(signal);
    atomic_store(&is_taken, !err);
    return err;
}
