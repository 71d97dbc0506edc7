/* lifecycle.c - configuring, stopping and restarting the runtime; fork and exit. */
#include "support/native.h"

#include <stdlib.h>

static void use_every_kind_of_thread(void)
{
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.name = "brief", .concurrency = 2, .watchdog_ns = RQ_MS(1));
    capture_begin();
    occupy(queue, &hold);
    POST(queue, hold_blocked, &hold, .qos = RQ_QOS_USER_INITIATED, .delay_ns = RQ_MS(1));
    gate_wait_count(&hold.started, 2);
    WAIT_UNTIL(captured("brief"));
    release_and_destroy(&hold, queue);
    assert_ok(rq_stop(patiently()));
    capture_end();
}

static void a_stop_ends_every_thread_and_descriptor_and_the_next_queue_restarts(void)
{
    int descriptors = open_descriptors();
    for (int round = 0; round < 5; round++) {
        use_every_kind_of_thread();
        assert_int_equal(open_descriptors(), descriptors);
        WAIT_UNTIL(threads_named("rq-").count == 0); /* /proc lags behind a join */

        rq_class_stats stats = stats_of(RQ_QOS_DEFAULT);
        rq_wakeups supervisors = rq_supervisor_wakeups();
        assert_memory_equal(&stats, &(rq_class_stats){0}, offsetof(rq_class_stats, tasks));
        assert_memory_equal(&supervisors, &(rq_wakeups){0}, sizeof supervisors);
    }
}

static void a_stop_refuses_while_a_queue_lives_and_changes_nothing(void)
{
    assert_ok(rq_stop(0));
    rq_queue *queue = new_queue(NULL);
    assert_refused(rq_stop(RQ_FOREVER), -EBUSY, "queue");
    run_on(queue, do_nothing, NULL);
    destroy(queue);
}

static void destroy_own_queue_and_linger(void *hold)
{
    destroy(rq_current_queue());
    hold_blocked(hold);
    note_run("a");
}

static void a_stop_waits_for_a_queue_that_is_being_destroyed(void)
{
    static struct hold hold;
    post(new_queue(NULL), destroy_own_queue_and_linger, &hold);
    gate_wait(&hold.started);
    uint64_t deadline = now_ns() + RQ_MS(10);
    assert_refused(rq_stop(deadline), -ETIMEDOUT, "running");
    assert_in_range(now_ns(), deadline, RQ_FOREVER);

    rq_queue *queue = new_queue(NULL);
    run_on(queue, open_gate, &hold.release);
    destroy(queue);
    assert_ok(rq_stop(patiently()));
    assert_string_equal(ran(), "a");
}

static void start_use_and_stop(void *runs)
{
    for (int i = 0; i < 50; i++) {
        rq_queue *queue = new_queue(NULL);
        post(queue, open_gate, runs);
        destroy(queue);
        int result = rq_stop(patiently());
        assert_true(result == 0 || result == -EBUSY);
    }
}

static void promise_1_starts_and_stops_may_race(void)
{
    struct gate runs = {0};
    struct user_thread threads[3];
    for (size_t i = 0; i < COUNT(threads); i++)
        start_thread(&threads[i], start_use_and_stop, &runs);
    for (size_t i = 0; i < COUNT(threads); i++)
        join_thread(&threads[i]);
    assert_int_equal(gate_count(&runs), 50 * COUNT(threads));
}

static void note_stack_size(void *size)
{
    pthread_attr_t attr;
    assert_int_equal(pthread_getattr_np(pthread_self(), &attr), 0);
    pthread_attr_getstacksize(&attr, size);
    pthread_attr_destroy(&attr);
}

static size_t workers_stack_size(void)
{
    size_t size = 0;
    rq_queue *queue = new_queue(NULL);
    run_on(queue, note_stack_size, &size);
    destroy(queue);
    return size;
}

static void settings_change_only_while_stopped_and_last_over_a_restart(void)
{
    const size_t chosen = 24 << 20;
    CONFIGURE(.thread_stack_size = chosen);
    assert_returns(rq_configure(&(rq_config){.cpus = -1}), -EINVAL);
    assert_int_equal(workers_stack_size(), chosen);
    assert_refused(rq_configure(NULL), -EBUSY, "running");
    assert_ok(rq_stop(patiently()));
    assert_int_equal(workers_stack_size(), chosen);
}

static void the_smallest_stack_is_enough_and_null_restores_the_default(void)
{
    skip_under_tsan("it enlarges small stacks");
    const size_t smallest = 64 << 10;
    CONFIGURE(.thread_stack_size = smallest);
    assert_in_range(workers_stack_size(), smallest, 4 * smallest);
    use_every_kind_of_thread();
    assert_ok(rq_configure(NULL));
    assert_in_range(workers_stack_size(), 4 * smallest + 1, SIZE_MAX);
}

#define NO_THREADS_AFTER_FORK "the child of a process with threads cannot start any"

static void use_a_fresh_runtime(void *parents_queue)
{
    assert_int_equal(stats_of(RQ_QOS_DEFAULT).threads, 0);
    assert_null(rq_current_queue());
    assert_refused(rq_post(parents_queue, note_run, "x"), -ESTALE, "fork");
    assert_returns(rq_submit(parents_queue, note_run, "x", NULL, NULL), -ESTALE);
    assert_returns(rq_queue_drain(parents_queue, RQ_FOREVER), -ESTALE);
    assert_returns(rq_queue_resume(parents_queue), -ESTALE);
    assert_returns(rq_queue_cancel_all(parents_queue), -ESTALE);
    assert_returns(rq_queue_destroy(parents_queue), -ESTALE);

    CONFIGURE(.cpus = 1);
    rq_queue *queue = new_queue(NULL);
    assert_int_equal(outcome(SUBMIT(queue, note_run, "c", .delay_ns = RQ_MS(1))), RQ_TASK_DONE);
    destroy(queue);
    assert_ok(rq_stop(patiently()));
    assert_string_equal(ran(), "c");
    _Exit(EXIT_SUCCESS); /* a leak check would count what the parent's threads held */
}

/* One worker only: a second, starting during the fork, can hold AddressSanitizer's own locks. */
static rq_queue *queue_to_fork_with(void)
{
    skip_under_tsan(NO_THREADS_AFTER_FORK);
    CONFIGURE(.max_threads = 1);
    return new_queue(NULL);
}

static void a_forked_child_gets_a_fresh_runtime_and_the_parent_keeps_its_own(void)
{
    struct hold hold = {0};
    rq_queue *queue = queue_to_fork_with();
    occupy(queue, &hold);
    post(queue, note_run, "a");
    POST(queue, note_run, "b", .delay_ns = RQ_MS(1));
    run_in_child(use_a_fresh_runtime, queue);
    gate_open(&hold.release);
    drain(queue);
    assert_string_equal(ran(), "ab");
    destroy(queue);
}

static void fork_from_task(void *queue)
{
    run_in_child(use_a_fresh_runtime, queue);
}

static void a_child_forked_by_a_task_gets_a_fresh_runtime(void)
{
    rq_queue *queue = queue_to_fork_with();
    run_on(queue, fork_from_task, queue);
    destroy(queue);
}

static void churn_until(void *stop)
{
    rq_task *task = SUBMIT(rq_current_queue(), do_nothing, NULL, .delay_ns = AN_HOUR);
    assert_ok(rq_task_cancel(task));
    rq_task_release(task);
    destroy(new_queue(NULL));
    if (!gate_is_open(stop))
        post(rq_current_queue(), churn_until, stop);
    else
        gate_open(stop);
}

static void a_fork_amid_busy_workers_inherits_no_held_lock(void)
{
    skip_under_tsan(NO_THREADS_AFTER_FORK);
    skip_under_asan("its own allocator's locks are not safe across a fork");
    struct gate stop = {0};
    rq_queue *queue = QUEUE(.concurrency = 2);
    post(queue, churn_until, &stop);
    post(queue, churn_until, &stop);
    for (int i = 0; i < 30; i++)
        run_in_child(use_a_fresh_runtime, queue);
    gate_open(&stop);
    gate_wait_count(&stop, 3);
    destroy(queue);
}

static void exit_with_work_in_hand(void *unused)
{
    (void)unused;
    static struct hold for_ever;
    static rq_queue *volatile queue;
    CONFIGURE(.max_threads = 1); /* ThreadSanitizer calls a spare that retires during exit a leak */
    queue = new_queue(NULL);
    occupy(queue, &for_ever);
    POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
}

static void exit_does_not_wait_for_tasks(void)
{
    run_in_child(exit_with_work_in_hand, NULL); /* the held task would end it by giving up */
}

static void start_and_stop_while_cancelled(void *unused)
{
    (void)unused;
    rq_queue *queue;
    pthread_cancel(pthread_self());
    int created = rq_queue_create(&queue, NULL), stopped = rq_stop(0);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    assert_ok(created);
    assert_returns(stopped, -EBUSY);
    destroy(queue);
    note_run("a");
}

static void a_pending_cancel_does_not_cut_a_start_short(void)
{
    struct user_thread thread;
    start_thread(&thread, start_and_stop_while_cancelled, NULL);
    join_thread(&thread);
    assert_string_equal(ran(), "a");
}

static void spawn_at_thread_end(void *result)
{
    *(_Atomic int *)result = rq_spawn(do_nothing, NULL);
}

static void leave_a_destructor(void *result)
{
    pthread_key_t key;
    assert_ok(pthread_key_create(&key, spawn_at_thread_end));
    assert_ok(pthread_setspecific(key, result));
}

static void a_workers_destructor_cannot_start_the_runtime_that_waits_for_it(void)
{
    static _Atomic int result;
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_queue *queue = new_queue(NULL);
    post(queue, leave_a_destructor, (void *)&result);
    destroy(queue);
    assert_ok(rq_stop(patiently()));
    assert_returns(result, -ESHUTDOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_stop_ends_every_thread_and_descriptor_and_the_next_queue_restarts),
        ringq_test(a_stop_refuses_while_a_queue_lives_and_changes_nothing),
        ringq_test(a_stop_waits_for_a_queue_that_is_being_destroyed),
        ringq_test(promise_1_starts_and_stops_may_race),
        ringq_test(settings_change_only_while_stopped_and_last_over_a_restart),
        ringq_test(the_smallest_stack_is_enough_and_null_restores_the_default),
        ringq_test(a_forked_child_gets_a_fresh_runtime_and_the_parent_keeps_its_own),
        ringq_test(a_child_forked_by_a_task_gets_a_fresh_runtime),
        ringq_test(a_fork_amid_busy_workers_inherits_no_held_lock),
        ringq_test(a_pending_cancel_does_not_cut_a_start_short),
        ringq_test(a_workers_destructor_cannot_start_the_runtime_that_waits_for_it),
        ringq_test(exit_does_not_wait_for_tasks),
    };
    return RUN_TESTS(tests);
}
