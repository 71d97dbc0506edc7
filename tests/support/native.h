/* native.h - shorthand for tests of the native API. Each of them runs in a process of its own, so
 * it starts with a stopped runtime and zeroed statics, and may assert on any thread. */
#ifndef TESTS_NATIVE_H
#define TESTS_NATIVE_H

#include "support/support.h"

#include <pthread.h>
#include <ringq/ringq.h>

/** Runs `void body(void)` in a child, and then checks that the runtime can shut down. */
#define ringq_test(body)                                  \
    {                                                     \
#body, run_ringq_test, NULL, NULL, (void *)(body) \
    }
void run_ringq_test(void **body);

/** A time that no test waits out. */
#define AN_HOUR RQ_SEC(3600)

/** How long something that must not happen is given to happen. */
enum {
    GRACE_MS = 30
};

/** Assert a call's result; a mismatch prints rq_last_error(). */
#define assert_ok(call) assert_returns(call, 0)
#define assert_returns(call, result) assert_returns_at(call, result, #call, __FILE__, __LINE__)
void assert_returns_at(int64_t got, int64_t wanted, const char *call, const char *file, int line);

/** Assert that a call fails with @p error, and that rq_last_error() has the word @p cause. */
#define assert_refused(call, error, cause) \
    (assert_returns(call, error), assert_contains(rq_last_error(), cause))

/* These take the options' designated initializers, and assert success. */
#define CONFIGURE(...) assert_ok(rq_configure(&(rq_config){__VA_ARGS__}))
#define QUEUE(...) new_queue(&(rq_queue_opts){__VA_ARGS__})
#define SUBMIT(queue, fn, arg, ...) submit(queue, fn, arg, &(rq_task_opts){__VA_ARGS__})
#define POST(queue, fn, arg, ...) \
    assert_ok(rq_submit(queue, fn, arg, &(rq_task_opts){__VA_ARGS__}, NULL))

/* The options may be NULL. */
rq_queue *new_queue(const rq_queue_opts *opts);
rq_task *submit(rq_queue *queue, rq_fn fn, void *arg, const rq_task_opts *opts);

void post(rq_queue *queue, rq_fn fn, void *arg);
void drain(rq_queue *queue);
void destroy(rq_queue *queue);

/** Wait for @p task, and release it. */
rq_task_state outcome(rq_task *task);

/** Run fn(arg) as a task, and wait for it. */
void run_on(rq_queue *queue, rq_fn fn, void *arg);

/** Return once one more task of @p queue is blocked in @p hold. */
void occupy(rq_queue *queue, struct hold *hold);

/** Open @p hold, and destroy the queue that it held up. */
void release_and_destroy(struct hold *hold, rq_queue *queue);

rq_class_stats stats_of(rq_qos qos);

/** Task bodies and `on_drop`s that append their argument, a string, to ran() and to dropped(). */
void note_run(void *label);
void note_drop(void *label);
const char *ran(void);
const char *dropped(void);

/** A task body that stores gettid() in an int. */
void note_thread(void *tid);

/** Bodies for a task or thread that waits. The second releases the handle. */
void drain_queue(void *queue);
void await_cancellation(void *task);

void open_gate_on_overrun(const rq_overrun *overrun, void *gate);

/** Counts the tasks that are inside their bodies, and asserts that they are at most `limit`. */
struct occupancy {
    int limit;
    _Atomic int inside;
};
void occupancy_enter(struct occupancy *occupancy);
void occupancy_leave(struct occupancy *occupancy);

/** One of the program's own threads. */
struct user_thread {
    pthread_t thread;
    rq_fn body;
    void *arg;
    _Atomic int tid;
};
void start_thread(struct user_thread *thread, rq_fn body, void *arg);
void join_thread(struct user_thread *thread);

/** Start a thread whose body is one blocking call, and return once it sleeps there. */
void start_waiter(struct user_thread *thread, rq_fn body, void *arg);

/** Whether none of ringq's threads wakes for over a second; for WAIT_UNTIL(). */
bool runtime_stays_quiet(void);

/** If the process is root, become an ordinary user; either way, give up lowering nice values. */
void drop_privileges(void);

#endif
