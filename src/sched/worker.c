/* worker.c - a worker's thread, from its start to its end. */
#include "sched/worker.h"

#include "os/thread.h"
#include "sched/alarm.h"
#include "sched/backtrace.h"
#include "sched/fiber.h"
#include "sched/fiber_pool.h"
#include "sched/idle.h"
#include "sched/priority.h"
#include "sched/supervisor.h"
#include "sched/weights.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

RQ_THREAD_LOCAL struct rq_worker *rq_this_worker;
RQ_THREAD_LOCAL void *rq_thread_locals;

void rq_worker_name(const struct rq_worker *worker, char name[RQ_THREAD_NAME_SIZE])
{
    (void)snprintf(name, RQ_THREAD_NAME_SIZE, "rq-%.7s-%u", rq_class_label(worker->qos),
                   (unsigned)worker->index % RQ_THREADS_MAX);
}

void rq_task_end_unusually(struct rq_worker *worker)
{
    if (worker->orphaned)
        pthread_exit(NULL); /* the tasks that would follow are the parent's to run */
    struct rq_keepsake *keepsake = worker->keepsake;
    worker->keepsake = NULL;
    if (keepsake)
        keepsake->on_end(keepsake);
    if (worker->resumed)
        rq_fiber_end_task(worker);
}

struct rq_worker *rq_current_worker(void)
{
    return rq_this_worker;
}

static void take_turns(struct rq_worker *self)
{
    struct rq_runnable *runnable;
    rq_fiber_meet_thread(self);
    rq_backtrace_meet_thread();
    while ((runnable = rq_worker_await_work(self))) {
        do {
            if (runnable->stack_order) {
                runnable = rq_fiber_carry(runnable, self);
            } else {
                rq_turn_begin(self);
                runnable = runnable->run(runnable, self);
            }
        } while (runnable || (runnable = rq_worker_next(self)));
        atomic_fetch_add(&self->cls->searching, 1);
    }
    rq_fiber_put_spares(self);
}

void *rq_worker_main(void *worker)
{
    struct rq_worker *self = worker;
    char name[RQ_THREAD_NAME_SIZE];
    rq_worker_name(self, name);
    prctl(PR_SET_NAME, name);
    rq_weights_enter((int)self->qos);

    (void)rq_sleeper_open(&self->sleeper,
                          rq_runtime.use_uring && self->index < rq_runtime.config.cpus);
    self->cpu_clock = rq_thread_cpu_clock();
    atomic_store(&self->tid, gettid()); /* pairs with rq_priority_admit() */
    rq_priority_enter(self->cls);
    /* The kernel may start the first on the poster's CPU, and leave another idle for a tick. */
    if (self->index == 0)
        rq_thread_leave_cpu(rq_load_relaxed(&self->cls->pusher_cpu));
    rq_this_worker = self;
    take_turns(self);
    rq_this_worker = NULL;
    atomic_store(&self->tid, 0);
    rq_sleeper_close(&self->sleeper);
    /* The supervisor cannot wait to join a thread that may get no CPU for its last steps. */
    if ((self->detached = !atomic_load(&rq_runtime.stopping)))
        pthread_detach(pthread_self());
    atomic_store(&self->activity, RQ_ENDED); /* pairs with the supervisor's bury() */
    rq_supervisor_alert();
    return NULL;
}
