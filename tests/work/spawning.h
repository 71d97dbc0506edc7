/* spawning.h - runs each test of spawned tasks twice: on threads, and on fibers. */
#ifndef TESTS_WORK_SPAWNING_H
#define TESTS_WORK_SPAWNING_H

#include "support/native.h"

static bool on_fibers;

static inline void run_on_threads(void **body)
{
    on_fibers = false;
    run_ringq_test(body);
}

static inline void run_on_fibers(void **body)
{
    on_fibers = true;
    run_ringq_test(body);
}

/* clang-format off */
#define test_on(kind, body) {#body "_on_" #kind, run_on_##kind, NULL, NULL, (void *)(body)}
#define test_on_both(body) test_on(threads, body), test_on(fibers, body)

#define READS(key) {RQ_DEP_READ, key}
#define WRITES(key) {RQ_DEP_WRITE, key}
#define AFTER(task) {RQ_DEP_TASK, task}
/* clang-format on */

#define DEP_LIST(...) ((rq_dep[]){__VA_ARGS__})
#define DEPS(...) .deps = DEP_LIST(__VA_ARGS__), .dep_count = COUNT(DEP_LIST(__VA_ARGS__))
#define WAIT_FOR(deadline, ...) \
    rq_wait_for(DEP_LIST(__VA_ARGS__), COUNT(DEP_LIST(__VA_ARGS__)), deadline)

/* These take the options' designated initializers, and assert success. The second gives a handle.
 */
#define OPTS(...) (&(rq_spawn_opts){.fibers = on_fibers, __VA_ARGS__})
#define SPAWN(fn, arg, ...) assert_ok(rq_spawn_with(fn, arg, OPTS(__VA_ARGS__), NULL))
#define TASK(fn, arg, ...) spawn_task(fn, arg, OPTS(__VA_ARGS__))

/** A count for a long test, which the sanitizers get a part of. */
#define SCALED(count) ((count) / (UNDER_TSAN ? 100 : UNDER_ASAN ? 20 : 1))

static inline rq_task *spawn_task(rq_fn fn, void *arg, const rq_spawn_opts *opts)
{
    rq_task *task;
    assert_ok(rq_spawn_with(fn, arg, opts, &task));
    return task;
}

static inline void join(void)
{
    assert_ok(rq_join(patiently()));
}

/** The join that runs the caller's children itself. */
static inline void join_and_help(void)
{
    assert_ok(rq_join(RQ_FOREVER));
}

static inline void finish(rq_task *task)
{
    assert_int_equal(outcome(task), RQ_TASK_DONE);
}

static inline void run_spawned(rq_fn fn, void *arg)
{
    finish(TASK(fn, arg));
}

static inline void assert_stays_waiting(rq_task *task)
{
    assert_returns(rq_task_wait(task, rq_after(RQ_MS(GRACE_MS / 3))), -ETIMEDOUT);
    assert_int_equal(rq_task_state_get(task), RQ_TASK_WAITING);
}

/** Numbers travel as tasks' arguments. */
static inline void *as_arg(size_t number)
{
    return (void *)number; /* NOLINT(performance-no-int-to-ptr) */
}

#endif
