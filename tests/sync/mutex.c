/* mutex.c - plain, unowned and recursive mutexes. */
#include "actors.h"

static rq_mutex mutex;
static rq_recursive_mutex recursive;

static void lock_and_note(void *label)
{
    assert_ok(rq_mutex_lock(&mutex));
    note_run(label);
    assert_ok(rq_mutex_unlock(&mutex));
}

static void fail_to_lock(void *unused)
{
    (void)unused;
    assert_refused(rq_mutex_try_lock(&mutex), -EBUSY, "locked");
    assert_returns(rq_mutex_lock_until(&mutex, 0), -ETIMEDOUT);
    assert_times_out(rq_mutex_lock_until(&mutex, deadline));
    assert_refused(rq_mutex_unlock(&mutex), -EPERM, "does not hold");
    assert_returns(rq_mutex_unlock_unowned(&mutex), -EPERM);
}

static void a_held_mutex_refuses_everyone_else(void)
{
    assert_ok(rq_mutex_lock_until(&mutex, 0));
    each_kind (kind)
        run_as(kind, fail_to_lock, NULL);
    assert_ok(rq_mutex_unlock(&mutex));
    assert_returns(rq_mutex_unlock(&mutex), -EPERM);
    assert_ok(rq_mutex_try_lock(&mutex));
}

static void waiters_of_every_kind_get_it_in_order(void)
{
    struct actor actors[KINDS];
    char *labels[] = {"a", "b", "c"};
    assert_ok(rq_mutex_lock(&mutex));
    each_kind (kind)
        start_waiting(&actors[kind], kind, lock_and_note, labels[kind], &mutex);
    assert_ok(rq_mutex_unlock(&mutex));
    each_kind (kind)
        join(&actors[kind]);
    assert_string_equal(ran(), "abc");
}

static void a_lone_waiter_is_woken_though_an_earlier_one_cannot_run(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    struct actor fiber, thread;
    struct hold hold = {0};
    rq_queue *blocker = new_queue(NULL);
    assert_ok(rq_mutex_lock(&mutex));
    start_waiting(&fiber, FIBER, lock_and_note, "b", &mutex);
    occupy(blocker, &hold);
    assert_ok(rq_mutex_unlock(&mutex));

    assert_ok(rq_mutex_lock(&mutex));
    start_waiting(&thread, THREAD, lock_and_note, "a", &mutex);
    assert_ok(rq_mutex_unlock(&mutex));
    join(&thread);
    release_and_destroy(&hold, blocker);
    join(&fiber);
    assert_string_equal(ran(), "ab");
}

static void lock_twice(void *unused)
{
    (void)unused;
    assert_ok(rq_mutex_lock(&mutex));
    rq_sleep(RQ_MS(1));
    assert_refused(rq_mutex_lock(&mutex), -EDEADLK, "already holds");
    assert_ok(rq_mutex_unlock(&mutex));
}

static void promise_8_locking_twice_is_a_deadlock(void)
{
    each_kind (kind)
        run_as(kind, lock_twice, NULL);
}

static void a_waiting_fiber_holds_no_thread(void)
{
    enum {
        FIBERS = 200
    };
    CONFIGURE(.cpus = 1);
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = FIBERS);
    assert_ok(rq_mutex_lock(&mutex));
    for (int i = 0; i < FIBERS; i++)
        post(queue, lock_and_note, "");
    WAIT_UNTIL(waiters_of(&mutex) == FIBERS);
    assert_true(threads_named("rq-").count < FIBERS / 4);
    assert_ok(rq_mutex_unlock(&mutex));
    destroy(queue);
}

static struct gate hogging, served;

/* The mutex is free only for the moment between two calls. */
static void hog(void *unused)
{
    (void)unused;
    assert_ok(rq_mutex_lock(&mutex));
    gate_open(&hogging);
    while (!gate_is_open(&served)) {
        for (uint64_t until = rq_after(RQ_US(200)); rq_now() < until;)
            rq_yield();
        assert_ok(rq_mutex_unlock(&mutex));
        assert_ok(rq_mutex_lock(&mutex));
    }
    assert_ok(rq_mutex_unlock(&mutex));
}

/* On one worker, the waiter runs only while the hog has the mutex, so it loses every race. */
static void a_waiter_is_not_starved_by_a_caller_that_keeps_relocking(void)
{
    CONFIGURE(.cpus = 1);
    struct actor greedy, modest;
    start(&greedy, FIBER, hog, NULL);
    gate_wait(&hogging);
    start(&modest, FIBER, lock_and_note, "m");
    join(&modest);
    gate_open(&served);
    join(&greedy);
}

static void give_back(void *unused)
{
    (void)unused;
    assert_returns(rq_mutex_unlock(&mutex), -EPERM);
    assert_ok(rq_mutex_unlock_unowned(&mutex));
}

static void anyone_may_unlock_an_unowned_mutex(void)
{
    each_kind (kind) {
        assert_ok(rq_mutex_lock_unowned_until(&mutex, 0));
        assert_times_out(rq_mutex_lock_unowned_until(&mutex, deadline));
        run_as(kind, give_back, NULL);
    }
    assert_refused(rq_mutex_unlock_unowned(&mutex), -EPERM, "not locked");
}

static void fail_to_lock_recursive(void *unused)
{
    (void)unused;
    assert_returns(rq_recursive_mutex_try_lock(&recursive), -EBUSY);
    assert_times_out(rq_recursive_mutex_lock_until(&recursive, deadline));
    assert_returns(rq_recursive_mutex_unlock(&recursive), -EPERM);
}

static void nest(void *unused)
{
    (void)unused;
    assert_ok(rq_recursive_mutex_lock(&recursive));
    assert_ok(rq_recursive_mutex_try_lock(&recursive));
    rq_sleep(RQ_MS(1));
    assert_ok(rq_recursive_mutex_lock_until(&recursive, 0));
    for (int i = 0; i < 3; i++) {
        run_as((enum kind)i, fail_to_lock_recursive, NULL);
        assert_ok(rq_recursive_mutex_unlock(&recursive));
    }
    assert_returns(rq_recursive_mutex_unlock(&recursive), -EPERM);
}

static void a_recursive_mutex_is_held_until_the_last_unlock(void)
{
    each_kind (kind)
        run_as(kind, nest, NULL);
}

static void lock_and_leave(void *unused)
{
    (void)unused;
    assert_ok(rq_recursive_mutex_lock(&recursive));
}

static void the_next_task_on_a_worker_is_not_the_holder(void)
{
    rq_queue *queue = QUEUE(.fibers = true);
    assert_ok(rq_queue_pause(queue));
    post(queue, lock_and_leave, NULL);
    post(queue, fail_to_lock_recursive, NULL);
    destroy(queue);
}

static void null_is_refused(void)
{
    assert_refused(rq_mutex_lock(NULL), -EINVAL, "NULL");
    assert_returns(rq_mutex_try_lock(NULL), -EINVAL);
    assert_returns(rq_mutex_unlock(NULL), -EINVAL);
    assert_returns(rq_mutex_lock_unowned_until(NULL, 0), -EINVAL);
    assert_returns(rq_mutex_unlock_unowned(NULL), -EINVAL);
    assert_returns(rq_recursive_mutex_lock(NULL), -EINVAL);
    assert_returns(rq_recursive_mutex_try_lock(NULL), -EINVAL);
    assert_returns(rq_recursive_mutex_unlock(NULL), -EINVAL);
}

static rq_recursive_mutex parents_lock;

static void lock_as_a_child(void *unused)
{
    (void)unused;
    static rq_mutex own;
    assert_returns(rq_recursive_mutex_try_lock(&parents_lock), -EBUSY);
    assert_ok(rq_mutex_lock(&own));
    assert_int_not_equal(rq_current_task_id(), 0);
    assert_ok(rq_mutex_unlock(&own));
}

static void lock_and_join(void *unused)
{
    (void)unused;
    assert_ok(rq_recursive_mutex_lock(&parents_lock));
    assert_ok(rq_spawn(lock_as_a_child, NULL));
    assert_ok(rq_join(RQ_FOREVER));
    assert_ok(rq_recursive_mutex_unlock(&parents_lock));
}

static void a_child_that_its_parent_runs_locks_in_its_own_name(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_queue *queue = new_queue(NULL);
    run_on(queue, lock_and_join, NULL);
    destroy(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_held_mutex_refuses_everyone_else),
        ringq_test(waiters_of_every_kind_get_it_in_order),
        ringq_test(a_lone_waiter_is_woken_though_an_earlier_one_cannot_run),
        ringq_test(promise_8_locking_twice_is_a_deadlock),
        ringq_test(a_waiting_fiber_holds_no_thread),
        ringq_test(a_waiter_is_not_starved_by_a_caller_that_keeps_relocking),
        ringq_test(anyone_may_unlock_an_unowned_mutex),
        ringq_test(a_recursive_mutex_is_held_until_the_last_unlock),
        ringq_test(the_next_task_on_a_worker_is_not_the_holder),
        ringq_test(null_is_refused),
        ringq_test(a_child_that_its_parent_runs_locks_in_its_own_name),
    };
    return RUN_TESTS(tests);
}
