/* fiber.c - suspends and resumes tasks.
 *
 * A fiber is not made for a task. A worker moves onto one when it meets a runnable that wants a
 * stack, and carries on there, turn after turn. Only when a task waits does the worker leave the
 * fiber to it and go home, to its thread's own stack. Whoever resumes that task carries on there.
 */
#include "sched/fiber.h"

#include "os/float_modes.h"
#include "sched/alarm.h"
#include "sched/fiber_pool.h"
#include "sched/park.h"
#include "sched/trace.h"
#include "sched/watchdog.h"
#include "sched/worker.h"

/* Besides RQ_WAIT_ASLEEP and RQ_WAIT_STUCK. */
enum {
    LEAVES_IDLE = RQ_WAIT_GIVEN_UP + 1,
    LEAVES_YIELDING,
    LEAVES_MOVING,
    LEAVES_UNSEEN,
    LEAVES_SLEEPING
};

/* The C++ runtime's, if the program has one. Weak, so that C programs need none. */
extern struct rq_exceptions *__cxa_get_globals(void) __attribute__((weak)); /* NOLINT */

void rq_fiber_meet_thread(struct rq_worker *self)
{
    rq_cpu_context_adopt_thread(&self->home);
    self->errno_location = &errno;
    self->float_modes = rq_float_modes();
    self->exceptions = __cxa_get_globals ? __cxa_get_globals() : &self->no_exceptions;
}

static void carry_turns(void *argument)
{
    struct rq_fiber *fiber = argument;
    rq_cpu_context_arrive(&fiber->context);
    for (;;) {
        struct rq_worker *worker = rq_load_relaxed(&fiber->worker);
        struct rq_runnable *runnable = worker->handed;
        do {
            rq_turn_begin(worker);
            runnable = runnable->run(runnable, worker);
            worker = rq_load_relaxed(&fiber->worker);
            if (!runnable)
                runnable = rq_worker_next(worker);
        } while (runnable && runnable->stack_order == fiber->order);
        worker->handed = runnable;
        fiber->leaves_as = LEAVES_IDLE;
        rq_cpu_context_switch(&fiber->context, &worker->home);
    }
}

static struct rq_runnable *resume(struct rq_runnable *runnable, struct rq_worker *self);

/* The fence that each of these two passes also pays for taking the worker's next runnable. */
static inline struct rq_runnable *commit_wait(struct rq_fiber *fiber, struct rq_worker *self)
{
    /* From here on another worker may resume it. Pairs with rq_fiber_pick(), rq_wait_expire(). */
    rq_runlist_reach(&self->runlist);
    bool waits =
        atomic_compare_exchange_strong(&fiber->wait, &(unsigned){RQ_WAIT_BEGUN}, fiber->leaves_as);
    struct rq_runnable *next = rq_worker_grasp_next(self, waits);
    return !waits ? &fiber->resume : next ? next : rq_worker_next(self);
}

static inline struct rq_runnable *open_wait(struct rq_fiber *fiber, struct rq_worker *self)
{
    struct rq_opening *opening = fiber->opening;
    rq_store_release(&fiber->wait, RQ_WAIT_STUCK); /* pairs with whoever ends the wait */
    rq_runlist_reach(&self->runlist);
    bool opened = opening->begin(opening);
    struct rq_runnable *next = rq_worker_grasp_next(self, opened);
    if (!opened)
        opening->finish(opening);
    return next ? next : rq_worker_next(self);
}

/* Back home, after @fiber has left. Return: the next runnable, or NULL. */
static inline struct rq_runnable *see_off(struct rq_fiber *fiber, struct rq_worker *self)
{
    unsigned leaves_as = fiber->leaves_as;
    if (leaves_as == LEAVES_UNSEEN)
        return open_wait(fiber, self);
    if (leaves_as < LEAVES_IDLE)
        return commit_wait(fiber, self);
    if (leaves_as == LEAVES_IDLE) {
        rq_fiber_put(self, fiber);
        return self->handed;
    }
    if (leaves_as == LEAVES_MOVING) {
        rq_fiber_wake(fiber);
        return NULL;
    }
    if (leaves_as == LEAVES_SLEEPING) {
        rq_store_release(&fiber->rests_until, fiber->wakes_at);
        if (rq_alarm_arm_shared(self, &fiber->timer, fiber->wakes_at) == 0)
            return rq_worker_next(self);
        fiber->wakes_at = 0; /* no memory: it polls */
        atomic_store(&fiber->rests_until, 0);
    }
    return rq_worker_next_before(self, &fiber->resume);
}

/* Of many fibers, each has a page that the caches and the TLB have forgotten. The address may be
 * stale, or no fiber's: a prefetch cannot fault. */
static inline void prefetch_a_successor(struct rq_fiber *fiber)
{
    const void *later = fiber->timer.ahead ? fiber->timer.ahead : fiber->resume.item.next;
    fiber->timer.ahead = NULL;
    for (intptr_t offset = 192; offset >= -768; offset -= 64)
        __builtin_prefetch((const void *)((intptr_t)later + offset)); /* NOLINT(performance-*) */
}

/* Resumptions stay in this loop: a return between two switches would upset the CPU's prediction of
 * every return on the next fiber. */
static struct rq_runnable *drive(struct rq_fiber *fiber, struct rq_worker *self)
{
    for (;;) {
        rq_store_relaxed(&fiber->worker, self);
        self->fiber = fiber;
        rq_cpu_context_switch(&self->home, &fiber->context);
        self->fiber = NULL;
        struct rq_runnable *next = see_off(fiber, self);
        if (!next || next->run != resume)
            return next;
        rq_turn_begin(self);
        fiber = rq_container_of(next, struct rq_fiber, resume);
        if (rq_load_relaxed(&self->runlist.count))
            prefetch_a_successor(fiber);
    }
}

static struct rq_runnable *resume(struct rq_runnable *runnable, struct rq_worker *self)
{
    return drive(rq_container_of(runnable, struct rq_fiber, resume), self);
}

struct rq_runnable *rq_fiber_carry(struct rq_runnable *runnable, struct rq_worker *self)
{
    struct rq_fiber *fiber = rq_fiber_get(self, runnable);
    if (!fiber)
        return NULL;
    if (!fiber->resume.run) {
        size_t offset = (size_t)((char *)fiber - fiber->group->area.base);
        size_t size = offset % rq_stack_stride(fiber->group) - RQ_GUARD_BYTES;
        rq_cpu_context_create(&fiber->context, (char *)fiber - size, size, carry_turns, fiber);
        fiber->resume.run = resume;
        fiber->qos = (uint8_t)self->qos;
        fiber->timer = (struct rq_alarm){.runnable = &fiber->resume, .wait = &fiber->wait};
    }
    self->handed = runnable;
    return drive(fiber, self);
}

/* The task's own watch takes over from the worker's, with what has been seen and reported. */
static RQ_NOINLINE void suspend_first(struct rq_fiber *fiber, struct rq_worker *self,
                                      uint64_t progress)
{
    struct rq_watch *from = &self->watch, *to = &fiber->watch;
    struct rq_subject *subject = rq_load_relaxed(&from->subject);
    uint64_t mine = rq_load_relaxed(&to->progress) + 1;
    /* If the supervisor has since sighted the next state, this reads a later time: still not early.
     */
    bool sighted = rq_load_acquire(&from->sighted_for) == progress;
    rq_store_relaxed(&to->since, sighted ? rq_load_relaxed(&from->since) : rq_now());
    rq_store_relaxed(&to->sighted_for, mine);
    rq_fence();
    rq_watch_pass_on(from, to);
    if (rq_load_relaxed(&from->own_reported_for) == progress)
        rq_store_relaxed(&to->own_reported_for, mine);
    if (rq_load_relaxed(&from->process_reported_for) == progress) {
        rq_store_relaxed(&to->process_reported_for, mine);
        rq_store_relaxed(&to->process_reported_at, rq_load_relaxed(&from->process_reported_at));
    }
    rq_store_release(&to->subject, subject);
    rq_store_release(&to->limit_ns, rq_load_relaxed(&from->limit_ns));
    rq_add_relaxed(&self->fibers_begun, 1);
    atomic_store(&to->progress, mine);
    rq_watchdog_note_fiber(fiber);
    subject->hooks->on_first_suspension(subject);
}

void rq_fiber_end_task(struct rq_worker *self)
{
    struct rq_watch *watch = &self->fiber->watch;
    self->resumed = false;
    atomic_store(&watch->progress, rq_load_relaxed(&watch->progress) + 1);
    rq_watch_forget(watch);
    rq_store_relaxed(&watch->cpu_ns, 0);
    rq_add_relaxed(&self->fibers_ended, 1);
}

/* Return: the worker that has resumed it. No thread-local may be touched after the switch: the
 * compiler assumes that their addresses do not change within a function. */
static RQ_ALWAYS_INLINE struct rq_worker *leave(struct rq_fiber *fiber, unsigned leaves_as)
{
    struct rq_worker *worker = rq_load_relaxed(&fiber->worker);
    int saved_errno = *worker->errno_location;
    struct rq_exceptions exceptions = *worker->exceptions;
    uint64_t float_modes = rq_float_modes();
    if (rq_unlikely(float_modes != worker->float_modes))
        rq_set_float_modes(worker->float_modes);
    void *locals = worker->locals;
    struct rq_keepsake *keepsake = worker->keepsake;
    worker->keepsake = NULL;
    *worker->exceptions = (struct rq_exceptions){0};
    worker->locals = NULL;

    struct rq_traced *traced = worker->traced;
    if (rq_unlikely(traced))
        rq_trace_suspend(worker);
    worker->traced = NULL;
    rq_store_relaxed(&fiber->watch.awaits, rq_load_relaxed(&worker->watch.awaits));
    rq_store_relaxed(&worker->watch.awaits, NULL);

    uint64_t progress = rq_load_relaxed(&worker->watch.progress);
    if (rq_unlikely(rq_load_relaxed(&worker->watch.sighted_for) == progress))
        rq_watch_charge_fiber(worker);
    rq_store_release(&worker->watch.progress, progress + 1);
    if (!worker->resumed)
        suspend_first(fiber, worker, progress);
    worker->resumed = false;
    fiber->leaves_as = (uint8_t)leaves_as;
    rq_cpu_context_switch(&fiber->context, &worker->home);

    worker = rq_load_relaxed(&fiber->worker);
    struct rq_subject *subject = rq_load_relaxed(&fiber->watch.subject);
    subject->worker = worker;
    worker->resumed = true;
    rq_task_begin(worker, subject, RQ_FOREVER); /* the fiber's own watch has the limit */
    if (rq_unlikely(float_modes != worker->float_modes))
        rq_set_float_modes(float_modes);
    if (rq_unlikely(traced))
        rq_trace_resume(worker, traced);
    worker->locals = locals;
    worker->keepsake = keepsake;
    *worker->exceptions = exceptions;
    *worker->errno_location = saved_errno;
    return worker;
}

static RQ_NOINLINE enum rq_wait_state suspend_until(struct rq_fiber *fiber, uint64_t deadline)
{
    /* With no memory for the timer, it polls: it yields, and looks again. */
    while (rq_alarm_arm(rq_load_relaxed(&fiber->worker), &fiber->timer, deadline)) {
        leave(fiber, LEAVES_YIELDING);
        if (rq_has_passed(deadline))
            rq_wait_expire(&fiber->wait);
        if (atomic_load(&fiber->wait) != RQ_WAIT_BEGUN)
            return atomic_load(&fiber->wait);
    }
    struct rq_worker *worker = leave(fiber, RQ_WAIT_ASLEEP);
    enum rq_wait_state end = atomic_load(&fiber->wait);
    if (end != RQ_WAIT_TIMED_OUT)
        rq_alarm_cancel(worker, &fiber->timer);
    return end;
}

enum rq_wait_state rq_fiber_suspend(struct rq_fiber *fiber, uint64_t deadline, bool stuck)
{
    if (deadline < RQ_WITHOUT_FAIL)
        return suspend_until(fiber, deadline);
    leave(fiber, stuck && deadline == RQ_FOREVER ? RQ_WAIT_STUCK : RQ_WAIT_ASLEEP);
    return atomic_load(&fiber->wait);
}

enum rq_wait_state rq_fiber_suspend_unseen(struct rq_fiber *fiber, struct rq_opening *opening)
{
    fiber->opening = opening;
    leave(fiber, LEAVES_UNSEEN);
    return atomic_load(&fiber->wait);
}

void rq_fiber_sleep(struct rq_fiber *fiber, uint64_t deadline)
{
    do {
        fiber->wakes_at = deadline;
        leave(fiber, LEAVES_SLEEPING);
    } while (!fiber->wakes_at && !rq_has_passed(deadline));
}

void rq_fiber_yield(struct rq_fiber *fiber)
{
    leave(fiber, LEAVES_YIELDING);
}

void rq_fiber_move(struct rq_fiber *fiber, rq_qos qos)
{
    fiber->qos = (uint8_t)qos;
    leave(fiber, LEAVES_MOVING);
}
