/* wait.c - puts a task to sleep, and keeps the watchdog, the trace and its runner informed. */
#include "sched/task/wait.h"

#include "base/error.h"
#include "sched/core/park.h"
#include "sched/core/turn.h"
#include "sched/task/context.h"
#include "sched/task/trace.h"

#include <ringq/fiber.h>
#include <sched.h>

static RQ_NOINLINE void note_first_wait(struct rq_strand *strand)
{
    rq_watch_note_first_wait(strand->watch);
    struct rq_context *outermost = strand->context;
    while (outermost->outer)
        outermost = outermost->outer;
    if (strand->is_fiber && !outermost->was_suspended) {
        outermost->was_suspended = true;
        outermost->ops->on_suspension(outermost);
    }
}

/* Whether the process-wide limit leaves this wait out. */
static inline bool is_excused(const struct rq_wait *wait)
{
    struct rq_watch *watch = wait->strand->watch;
    return rq_unlikely(wait->flags & RQ_WAIT_FOR_INPUT) && watch &&
           rq_load_relaxed(&watch->progress) % 2 &&
           !rq_load_relaxed(&watch->context)->holds_up_queue;
}

/* Return: whether it has paused the watch, which the caller must then confirm. */
static RQ_ALWAYS_INLINE bool before_sleep(const struct rq_wait *wait)
{
    struct rq_strand *strand = wait->strand;
    struct rq_watch *watch = strand->watch;
    if (!watch)
        return false;
    rq_store_relaxed(&watch->waits_for, wait->what);
    rq_store_relaxed(&watch->waits_at, wait->object);
    uint64_t progress = rq_load_relaxed(&watch->progress);
    if (rq_unlikely(progress != rq_load_relaxed(&watch->waited_in)) && progress % 2)
        note_first_wait(strand);
    bool pauses = is_excused(wait);
    if (pauses)
        rq_watch_pause(watch);
    else if (rq_unlikely(rq_load_relaxed(&watch->input_at) == RQ_RESTART_UNSEEN))
        rq_watch_note_restart(watch);
    if (rq_unlikely(strand->traced))
        rq_trace_suspend(strand->traced, wait->what);
    return pauses;
}

static inline void after_sleep(const struct rq_wait *wait)
{
    if (is_excused(wait))
        rq_watch_restart(wait->strand->watch);
    if (rq_unlikely(wait->strand->traced))
        rq_trace_resume(wait->strand->traced);
}

RQ_NOINLINE int rq_wait_explain(int err)
{
    if (err == -ECANCELED || (err == -ETIMEDOUT && rq_stop_cause(rq_current_strand()) == ETIMEDOUT))
        return rq_fail_for_stop(-err);
    return err == -EAGAIN
               ? rq_fail(EAGAIN,
                         "every task of this class waits, and no worker or stack can be had")
               : rq_fail(ETIMEDOUT, "the deadline passed");
}

static void requeue(struct rq_strand *fiber, rq_qos qos)
{
    struct rq_wait wait = {.strand = fiber, .what = "its turn"};
    before_sleep(&wait);
    rq_park_requeue(fiber, qos);
    rq_loan_note_place(fiber);
    after_sleep(&wait);
}

static rq_qos owed_class(const struct rq_strand *fiber)
{
    rq_qos effective = rq_effective_class(fiber);
    return rq_max(effective, fiber->loan.ceiling);
}

RQ_NOINLINE void rq_move_to_owed_class(struct rq_strand *fiber)
{
    rq_qos qos = owed_class(fiber);
    if (qos != fiber->qos && fiber->is_fiber) { /* it may have asked to stay on its thread */
        struct rq_saved_error error; /* callers unlock before they ask why something failed */
        rq_save_error(&error);
        requeue(fiber, qos);
        rq_restore_error(&error);
    }
    rq_loan_note_place(fiber);
}

/* One fence serves both the scope's canceller and the watchdog. Return: the scope's cause. */
static inline int become_stoppable(const struct rq_wait *wait, const rq_scope *scope,
                                   bool is_paused)
{
    struct rq_strand *strand = wait->strand;
    if (scope->kind == RQ_SCOPE_FIXED && !is_paused)
        return 0;
    /* Then read the cause; pairs with tell_listeners(). */
    atomic_fetch_or(&strand->park, scope->kind == RQ_SCOPE_FIXED ? 0 : RQ_PARK_STOPPABLE);
    rq_fence_after_lock();
    if (is_paused)
        rq_watch_confirm_pause(strand->watch);
    return atomic_load(&scope->cause);
}

/* Unless @scope is fixed, the strand listens to it. */
static RQ_ALWAYS_INLINE int sleep_until(struct rq_wait *wait, const rq_scope *scope,
                                        uint64_t deadline)
{
    struct rq_strand *strand = wait->strand;
    if (rq_has_passed(deadline) && rq_park_claim(strand, 0, ETIMEDOUT))
        return -ETIMEDOUT;
    int cause = become_stoppable(wait, scope, before_sleep(wait));
    if (wait->awaited)
        rq_awaited_publish(strand, wait->awaited, deadline);
    int err =
        cause && rq_park_claim(strand, 0, cause) ? -cause : rq_park(strand, deadline, wait->waker);
    if (wait->awaited)
        rq_awaited_withdraw(strand);
    after_sleep(wait);
    if (strand->is_fiber &&
        rq_unlikely(strand->qos != rq_own_class(strand) || rq_load_relaxed(&strand->loan.lent)))
        rq_move_to_owed_class(strand);
    return err;
}

/* With no memory for a scope that stands for all the caller's stops, a wait makes do with the one
 * that the task was put in, whose destroy is going to wait for it. */
static inline rq_scope *scope_for_wait(struct rq_strand *strand)
{
    rq_scope *scope = rq_current_scope(strand);
    if (rq_unlikely(!scope))
        scope = strand->context->stops_of(strand->context).scope;
    return scope ? scope : &rq_no_scope;
}

static RQ_ALWAYS_INLINE int sleep_unless_stopped(struct rq_wait *wait, uint64_t deadline)
{
    struct rq_strand *strand = wait->strand;
    bool is_stoppable = wait->flags & RQ_WAIT_STOPPABLE;
    rq_scope *scope = is_stoppable ? scope_for_wait(strand) : &rq_no_scope;
    if (rq_unlikely(strand->listens_to != scope) && scope->kind != RQ_SCOPE_FIXED)
        rq_strand_listen(strand, scope);
    int cause = rq_load_acquire(&scope->cause);
    if (is_stoppable && rq_unlikely(strand->context && !rq_load_relaxed(&strand->context->scope)) &&
        !cause)
        cause = rq_stop_cause(strand); /* of its other stops, only those that have come count */
    int err = cause && rq_park_claim(strand, 0, cause)
                  ? -cause
                  : sleep_until(wait, scope, rq_min(deadline, scope->deadline));
    /* A canceller and the scope's deadline race for the wait, and the scope knows which was first.
     */
    bool is_stopped = err == -ECANCELED || (err == -ETIMEDOUT && scope->deadline < deadline);
    if (rq_unlikely(is_stopped) && (cause = rq_scope_cause(scope)))
        err = -cause;
    if (!strand->is_fiber && strand->listens_to)
        rq_strand_unlisten(strand);
    return err;
}

int rq_wait_sleep(struct rq_wait *wait, uint64_t deadline)
{
    int err = sleep_unless_stopped(wait, deadline);
    return rq_likely(!err) || err == -EINTR ? err : rq_wait_explain(err);
}

int rq_wait_in(struct rq_list *queue, struct rq_lock *lock, struct rq_wait wait, uint64_t deadline)
{
    struct rq_waiter waiter;
    wait.strand = rq_current_strand();
    if (wait.awaited)
        rq_wait_blame(&wait, wait.awaited);
    rq_park_open(wait.strand, wait.flags);
    rq_wait_join(&wait, &waiter, queue);
    rq_unlock(lock);
    int err = rq_wait_sleep(&wait, deadline);
    rq_lock(lock);
    rq_assert(waiter.claimed == !err);
    if (err)
        rq_list_remove(queue, &waiter.link);
    return err;
}

void rq_wait_begin_in_kernel(struct rq_wait *wait, const char *what, unsigned flags)
{
    *wait = (struct rq_wait){.strand = rq_current_strand(), .what = what, .flags = flags};
    if (before_sleep(wait)) {
        rq_fence();
        rq_watch_confirm_pause(wait->strand->watch);
    }
    rq_worker_step_aside(wait->strand);
}

void rq_wait_end_in_kernel(struct rq_wait *wait)
{
    rq_worker_step_back(wait->strand);
    after_sleep(wait);
}

void rq_pause_until(uint64_t deadline)
{
    struct rq_wait wait;
    rq_wait_begin(&wait, "a sleep to end", 0);
    sleep_until(&wait, &rq_no_scope, deadline);
}

static int sleep_between(uint64_t now, uint64_t end)
{
    if (end <= now)
        return rq_check_stop();
    struct rq_wait wait;
    rq_wait_begin(&wait, "a sleep to end", RQ_WAIT_STOPPABLE);
    uint64_t deadline = end;
    /* A fiber's sleep ends on a grid of up to a sixteenth of its length, so many end together. */
    uint64_t slack = rq_min((deadline - now) / 16, UINT64_C(1) << 20) | 1;
    if (wait.strand->is_fiber)
        deadline |= (UINT64_C(1) << (63 - __builtin_clzll(slack))) - 1;
    int err = sleep_unless_stopped(&wait, deadline);
    bool is_whole = err == -ETIMEDOUT && end <= scope_for_wait(wait.strand)->deadline;
    return is_whole ? 0 : rq_fail_for_stop(-err);
}

int rq_sleep(uint64_t duration_ns)
{
    uint64_t now = rq_now();
    return sleep_between(now, rq_time_add(now, duration_ns));
}

int rq_sleep_until(uint64_t deadline_ns)
{
    return sleep_between(rq_now(), deadline_ns);
}

void rq_yield_to_class(rq_qos qos)
{
    struct rq_strand *fiber = rq_current_strand();
    rq_store_relaxed(&fiber->loan.own_qos, (uint8_t)qos);
    requeue(fiber, qos);
}

void rq_yield(void)
{
    struct rq_strand *strand = rq_current_strand();
    if (strand->is_fiber)
        requeue(strand, owed_class(strand));
    else
        sched_yield();
}

void rq_yield_if_others_wait(struct rq_strand *fiber)
{
    if (rq_worker_should_yield(rq_worker_of(fiber)))
        requeue(fiber, owed_class(fiber));
}
