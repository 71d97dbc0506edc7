/* fiber.c - switches between a worker's own stack and fibers.
 *
 * A fiber is not made for a task. A worker moves onto one when it meets a runnable that wants a
 * stack, and carries on there, turn after turn. Only when a task waits does the worker leave the
 * fiber to it and go home, to its thread's own stack. Whoever resumes that task carries on there.
 */
#include "sched/core/fiber.h"

#include "os/float_modes.h"
#include "os/thread.h"
#include "sched/core/dispatch.h"
#include "sched/core/fiber_pool.h"
#include "sched/core/loan.h"
#include "sched/core/turn.h"
#include "sched/core/wake.h"

/* The C++ runtime's, if the program has one. Weak, so that C programs need none. */
extern struct exceptions *__cxa_get_globals(void) __attribute__((weak)); /* NOLINT */

void rq_fiber_init_thread(struct worker *self)
{
    rq_cpu_context_adopt_thread(&self->home_cpu);
    self->errno_location = &errno;
    self->float_modes = rq_float_modes();
    self->exceptions = __cxa_get_globals ? __cxa_get_globals() : &self->no_exceptions;
}

static struct worker *carrier_of(struct fiber *fiber)
{
    return worker_of(rq_worker_of(&fiber->strand));
}

/* A loan may outlast the fiber's task, whose waiters must not wait for it to get back first. */
static RQ_NOINLINE void return_from_loan(struct fiber *fiber)
{
    struct rq_strand *strand = &fiber->strand;
    strand->loan.ceiling = 0;
    strand->loan.ceiling_locks = 0;
    rq_fiber_set_class(strand, rq_own_class(strand));
    rq_fiber_suspend(fiber, TO_YIELD);
    rq_loan_note_place(strand);
}

/* A fiber's outermost function. */
static void take_turns(void *argument)
{
    struct fiber *fiber = argument;
    rq_cpu_context_arrive(&fiber->cpu);
    for (;;) {
        struct worker *self = carrier_of(fiber);
        struct rq_runnable *runnable = self->handed;
        do {
            rq_turn_begin(&self->published);
            runnable = runnable->run(runnable);
            if (rq_unlikely(fiber->strand.loan.is_away))
                return_from_loan(fiber);
            self = carrier_of(fiber);
            if (!runnable)
                runnable = rq_worker_next(&self->published);
        } while (runnable && runnable->stack_order == fiber->strand.stack_order);
        self->handed = runnable;
        fiber->leaves_to = TO_POOL;
        rq_cpu_context_switch(&fiber->cpu, &self->home_cpu);
    }
}

/* Back home, after @fiber has left. Return: the next runnable, or NULL. */
static inline struct rq_runnable *after_switch(struct worker *self, struct fiber *fiber)
{
    struct rq_strand *strand = &fiber->strand;
    if (fiber->leaves_to == TO_PARK) {
        if (rq_unlikely(rq_load_relaxed(&fiber->age)))
            rq_fiber_note_suspension(strand);
        /* From here on another worker may resume it; see wake.h. */
        bool woken = atomic_fetch_add(&strand->park, RQ_PARK_PARKED) & RQ_PARK_WOKEN;
        return woken ? &strand->resume : rq_worker_next(&self->published);
    }
    if (fiber->leaves_to == TO_POOL) {
        rq_fiber_put(&self->published, strand);
        return self->handed;
    }
    if (strand->qos == self->published.qos)
        return rq_worker_next_after_yield(&self->published, &strand->resume);
    rq_sched_push(strand->qos, &strand->resume);
    return NULL;
}

static inline void move_to(struct worker *self, struct rq_strand *strand)
{
    rq_this_strand = strand;
    rq_store_release(&self->published.strand, strand); /* pairs with the supervisor's samples */
}

/* Resumptions stay in this loop, because a return between two switches would upset the CPU's
 * prediction of every return on the next fiber. */
static struct rq_runnable *resume(struct rq_runnable *runnable)
{
    for (struct worker *self = this_worker();; rq_turn_begin(&self->published)) {
        struct fiber *fiber = rq_container_of(runnable, struct fiber, strand.resume);
        rq_store_release(&fiber->strand.worker,
                         &self->published); /* pairs with rq_task_snapshot_take() */
        move_to(self, &fiber->strand);
        rq_cpu_context_switch(&self->home_cpu, &fiber->cpu);
        move_to(self, &self->home);
        if (!(runnable = after_switch(self, fiber)) || runnable->run != resume)
            return runnable;
    }
}

struct rq_runnable *rq_fiber_run(struct worker *self, struct rq_runnable *runnable)
{
    struct rq_strand *strand = rq_fiber_get(&self->published, runnable);
    if (!strand)
        return NULL;
    if (!strand->resume.run) {
        struct fiber *fiber = fiber_of(strand);
        rq_cpu_context_create(&fiber->cpu, fiber->cpu.bottom, fiber->cpu.size, take_turns, fiber);
        strand->resume.run = resume;
    }
    self->handed = runnable;
    return resume(&strand->resume);
}

/* No thread-local may be touched after the switch: the compiler assumes that their addresses do not
 * change within a function. */
void rq_fiber_suspend(struct fiber *fiber, enum fiber_exit exit)
{
    rq_assert(!rq_locks_held);
    struct worker *self = carrier_of(fiber);
    int saved_errno = *self->errno_location;
    struct exceptions exceptions = *self->exceptions;
    uint64_t float_modes = rq_float_modes();
    if (rq_unlikely(float_modes != self->float_modes))
        rq_set_float_modes(self->float_modes);
    *self->exceptions = (struct exceptions){0};

    fiber->leaves_to = (uint8_t)exit;
    if (rq_unlikely(fiber->is_metered))
        fiber->cpu_offset_ns += rq_thread_cpu_ns(CLOCK_THREAD_CPUTIME_ID);
    rq_cpu_context_switch(&fiber->cpu, &self->home_cpu);
    if (rq_unlikely(fiber->is_metered))
        fiber->cpu_offset_ns -= rq_thread_cpu_ns(CLOCK_THREAD_CPUTIME_ID);

    self = carrier_of(fiber);
    if (rq_unlikely(float_modes != self->float_modes))
        rq_set_float_modes(float_modes);
    *self->exceptions = exceptions;
    *self->errno_location = saved_errno;
}
