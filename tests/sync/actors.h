/* actors.h - runs test code as each kind of caller: a fiber, a task on a thread, or a thread. */
#ifndef TESTS_SYNC_ACTORS_H
#define TESTS_SYNC_ACTORS_H

#include "support/native.h"
#include "sync/wait_queue.h"

#include <sched.h>

enum kind {
    FIBER,
    THREAD_TASK,
    THREAD,
    KINDS
};

#define each_kind(name) for (enum kind name = FIBER; (name) < KINDS; (name)++)

struct actor {
    rq_fn body;
    void *arg;
    rq_queue *queue;
    struct user_thread thread;
    atomic_bool finished;
};

static inline void act(void *arg)
{
    struct actor *actor = arg;
    actor->body(actor->arg);
    actor->finished = true;
}

static inline void start(struct actor *actor, enum kind kind, rq_fn body, void *arg)
{
    *actor = (struct actor){.body = body, .arg = arg};
    if (kind == THREAD) {
        start_thread(&actor->thread, act, actor);
    } else {
        actor->queue = QUEUE(.fibers = kind == FIBER);
        post(actor->queue, act, actor);
    }
}

/** How many callers are waiting on @p object. No public call tells, and no gate can open at that
 * moment, so this looks inside: all the objects begin alike. Nobody may signal or release
 * meanwhile, since this would not pass that on. */
static inline int waiters_of(void *object)
{
    struct wait_queue *queue = object;
    int count = 0;
    while (!atomic_compare_exchange_strong(&queue->guard.held, &(unsigned){0}, RQ_UNTAGGED))
        sched_yield();
    if (atomic_load(&queue->state) & QUEUED)
        rq_list_each (link, &queue->waiters)
            count++;
    atomic_store(&queue->guard.held, 0);
    return count;
}

/** Start an actor, and return once it waits on @p object. */
static inline void start_waiting(struct actor *actor, enum kind kind, rq_fn body, void *arg,
                                 void *object)
{
    int earlier = waiters_of(object);
    start(actor, kind, body, arg);
    WAIT_UNTIL(waiters_of(object) > earlier);
}

static inline void join(struct actor *actor)
{
    WAIT_UNTIL(actor->finished);
    if (actor->queue)
        destroy(actor->queue);
    else
        join_thread(&actor->thread);
}

static inline void run_as(enum kind kind, rq_fn body, void *arg)
{
    struct actor actor;
    start(&actor, kind, body, arg);
    join(&actor);
}

/** Assert that a call with the given `deadline` times out, and not early. */
#define assert_times_out(call)                        \
    do {                                              \
        uint64_t deadline = rq_after(RQ_MS(2));       \
        assert_refused(call, -ETIMEDOUT, "deadline"); \
        assert_true(now_ns() >= deadline);            \
    } while (0)

#endif
