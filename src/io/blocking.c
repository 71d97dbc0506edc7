/* blocking.c - runs a blocking call on a new thread. That inherits the caller's priority, which a
 * pooled thread could not take on without privilege, and leaves nothing behind to be stopped. */
#include "io/blocking.h"

#include "base/log.h"
#include "os/credentials.h"
#include "os/thread.h"
#include "sched/core/config.h"
#include "sched/core/lifecycle.h"
#include "sched/task/context.h"
#include "sched/task/wait.h"

#include <ringq/blocking.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

/* Each class has its own, so that a low one can neither use up nor hold up a high one's. */
struct slots {
    struct rq_lock lock;
    int taken;
    bool has_logged; /* since none was last taken */
    struct rq_list line;
};

/* Its thread frees it if it is abandoned, and otherwise its caller does. */
struct call {
    rq_fn fn, on_abandon;
    void *arg;
    struct slots *slots;
    uint16_t generation;
    struct rq_lock lock; /* for the rest */
    bool has_returned, is_abandoned;
    struct rq_list caller;
};

static struct slots slots_of_class[RQ_QOS_END];
static RQ_THREAD_LOCAL bool holds_slot;

static int take_slot(struct slots *slots, uint64_t deadline)
{
    int err = 0;
    bool may_wait = !holds_slot; /* or all the holders could wait for each other */
    rq_lock(&slots->lock);
    if (slots->taken == RQ_BLOCKING_MAX && !slots->has_logged) {
        slots->has_logged = true;
        rq_unlock(&slots->lock);
        rq_log("%d blocking calls are running, which is the limit; more must wait",
               RQ_BLOCKING_MAX);
        rq_lock(&slots->lock);
    }
    struct rq_wait wait = {.what = "a thread for a blocking call", .flags = RQ_WAIT_STOPPABLE};
    if (slots->taken < RQ_BLOCKING_MAX)
        slots->taken++;
    else if (may_wait)
        err = rq_wait_in(&slots->line, &slots->lock, wait, deadline);
    else
        err = rq_fail(EAGAIN, "a blocking call cannot wait for the thread of another");
    rq_unlock(&slots->lock);
    return err;
}

/* It goes straight to the first in line. */
static void release_slot(struct slots *slots)
{
    struct rq_wakes wakes = {0};
    rq_lock(&slots->lock);
    if (!rq_waiters_claim(&slots->line, 1, &wakes) && --slots->taken == 0)
        slots->has_logged = false;
    rq_unlock(&slots->lock);
    rq_wake(&wakes);
}

static void finish(void *argument)
{
    struct call *call = argument;
    struct slots *slots = call->slots;
    uint16_t generation = call->generation;
    if (generation != rq_runtime.generation) /* the call has forked, and this is the child */
        return;
    struct rq_wakes wakes = {0};
    rq_lock(&call->lock);
    call->has_returned = true;
    bool is_abandoned = call->is_abandoned;
    rq_waiters_claim(&call->caller, 1, &wakes);
    rq_unlock(&call->lock);
    rq_wake(&wakes);
    if (is_abandoned) {
        if (call->on_abandon)
            call->on_abandon(call->arg);
        free(call);
    }
    if (generation == rq_runtime.generation)
        release_slot(slots);
}

static void *run(void *argument)
{
    struct call *call = argument;
    pthread_detach(pthread_self());
    prctl(PR_SET_NAME, "rq-blocking");
    holds_slot = true;
    pthread_cleanup_push(finish, call); /* the call may end its thread */
    call->fn(call->arg);
    pthread_cleanup_pop(true);
    return NULL;
}

static int start(struct call *call, uint64_t deadline)
{
    int err = rq_check_stop();
    if (!err && rq_has_passed(deadline))
        err = rq_fail(ETIMEDOUT, "the deadline had passed before the call began");
    if (err || (err = take_slot(call->slots, deadline)))
        return err;
    pthread_t thread;
    if (!(err = rq_thread_start(&thread, 0, run, call)))
        return 0;
    release_slot(call->slots);
    return rq_failf(EAGAIN, "cannot start a thread for the call: %s", rq_errno_text(-err));
}

static int await_return(struct call *call, uint64_t deadline)
{
    struct rq_wait wait = {.what = "a blocking call", .flags = RQ_WAIT_STOPPABLE};
    rq_lock(&call->lock);
    int err = call->has_returned ? 0 : rq_wait_in(&call->caller, &call->lock, wait, deadline);
    bool has_returned = call->has_returned;
    call->is_abandoned = !has_returned;
    rq_unlock(&call->lock);
    if (!has_returned)
        return err;
    free(call);
    return 0;
}

int rq_blocking(rq_fn fn, void *arg, rq_fn on_abandon, uint64_t deadline_ns)
{
    int err = fn ? rq_credentials_check_own() : rq_fail(EINVAL, "the function is NULL");
    if (err)
        return err;
    struct call *call = malloc(sizeof *call);
    if (!call)
        return rq_fail(ENOMEM, "no memory for the call");
    *call = (struct call){.fn = fn,
                          .on_abandon = on_abandon,
                          .arg = arg,
                          .slots = &slots_of_class[rq_worker_class()],
                          .generation = rq_runtime.generation};
    if (!(err = start(call, deadline_ns)))
        return await_return(call, deadline_ns);
    free(call);
    if (on_abandon && (err == -ETIMEDOUT || err == -ECANCELED)) {
        struct rq_context context;
        rq_context_enter_callback(&context, NULL);
        on_abandon(arg);
        rq_context_leave(&context);
    }
    return err;
}

bool rq_blocking_is_caller(void)
{
    return holds_slot;
}

void rq_blocking_forget(void)
{
    memset(slots_of_class, 0, sizeof slots_of_class);
    holds_slot = false;
}
