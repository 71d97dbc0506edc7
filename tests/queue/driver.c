/* driver.c - queues whose tasks run on the caller's thread. */
#include "support/native.h"

#include <poll.h>
#include <unistd.h>

static rq_queue *queue;
static rq_driver *driver;

static void drive(rq_queue *made)
{
    queue = made;
    assert_ok(rq_driver_create(&driver, queue));
}

static void end_both(void)
{
    rq_driver_destroy(driver);
    destroy(queue);
}

static bool is_readable(int timeout_ms)
{
    return poll(&(struct pollfd){rq_driver_fd(driver), POLLIN, 0}, 1, timeout_ms) == 1;
}

static void await_readable(void)
{
    assert_true(is_readable(PATIENCE_NS / RQ_MS(1)));
}

static int run_all(void)
{
    int count = 0, result;
    while ((result = rq_driver_run_next(driver)) == 1)
        count++;
    assert_ok(result);
    return count;
}

static void tasks_run_only_on_the_driving_thread_and_by_priority(void)
{
    int tid = 0;
    rq_stats_set_sampling(1);
    drive(QUEUE(.concurrency = 4, .eager = true, .fibers = true));
    POST(queue, note_run, "c", .priority = RQ_PRIORITY_IDLE);
    post(queue, note_run, "b");
    POST(queue, note_run, "a", .priority = RQ_PRIORITY_HIGH, .qos = RQ_QOS_UTILITY);
    post(queue, note_thread, &tid);
    sleep_ms(GRACE_MS);
    assert_int_equal(rq_queue_count(queue), 4);
    assert_int_equal(run_all(), 4);
    assert_string_equal(ran(), "abc");
    assert_int_equal(tid, gettid());
    end_both();
}

static void the_descriptor_is_readable_while_a_task_is_due(void)
{
    drive(QUEUE(.name = "driven"));
    for (int round = 0; round < 2; round++) {
        assert_false(is_readable(0));
        post(queue, do_nothing, NULL);
        post(queue, do_nothing, NULL);
        assert_returns(rq_driver_run_next(driver), 1);
        assert_true(is_readable(0));
        assert_int_equal(run_all(), 1);
    }
    assert_ok(rq_queue_pause(queue));
    post(queue, do_nothing, NULL);
    assert_false(is_readable(0));
    assert_int_equal(run_all(), 0);
    assert_ok(rq_queue_resume(queue));
    assert_true(is_readable(0));
    assert_int_equal(run_all(), 1);
    end_both();
}

static void delayed_tasks_are_counted_cancelled_and_never_early(void)
{
    drive(QUEUE(.on_drop = note_drop));
    rq_task *never = SUBMIT(queue, note_run, "n", .delay_ns = AN_HOUR);
    uint64_t due = rq_after(RQ_MS(20));
    POST(queue, note_run, "a", .delay_ns = RQ_MS(20));
    assert_int_equal(rq_queue_count(queue), 2);
    await_readable();
    assert_true(rq_now() >= due);
    assert_int_equal(run_all(), 1);
    assert_ok(rq_task_cancel(never));
    assert_int_equal(outcome(never), RQ_TASK_CANCELLED);
    assert_int_equal(outcome(SUBMIT(queue, note_run, "x", .expire_ns = 1)), RQ_TASK_EXPIRED);
    assert_string_equal(dropped(), "nx");
    end_both();
}

static void look_around(void *own_handle)
{
    assert_ptr_equal(rq_current_queue(), queue);
    assert_int_equal(rq_current_task_id(), rq_task_id(*(rq_task **)own_handle));
    assert_refused(rq_driver_run_next(driver), -EBUSY, "running");
    assert_returns(rq_queue_drain(queue, RQ_FOREVER), -EDEADLK);
    rq_task *later = submit(queue, do_nothing, NULL, NULL);
    assert_returns(rq_task_wait(later, RQ_FOREVER), -EDEADLK);
    rq_task_release(later);
    rq_sleep(RQ_MS(1));
}

static void drive_a_task_that_looks_around(void *unused)
{
    (void)unused;
    uint64_t own_id = rq_current_task_id();
    rq_task *task;
    assert_ok(rq_submit(queue, look_around, &task, NULL, &task));
    assert_int_equal(run_all(), 2);
    assert_int_equal(outcome(task), RQ_TASK_DONE);
    assert_int_equal(rq_current_task_id(), own_id);
}

static void a_driven_task_knows_itself_on_a_thread_and_on_a_fiber(void)
{
    drive(QUEUE(.concurrency = 4));
    drive_a_task_that_looks_around(NULL);
    rq_queue *host = QUEUE(.fibers = true);
    run_on(host, drive_a_task_that_looks_around, NULL);
    destroy(host);
    end_both();
}

static void a_drain_waits_for_the_driver(void)
{
    struct user_thread drainer;
    drive(QUEUE(.name = "driven"));
    post(queue, do_nothing, NULL);
    start_waiter(&drainer, drain_queue, queue);
    assert_int_equal(run_all(), 1);
    join_thread(&drainer);
    end_both();
}

static void workers_take_over_when_either_is_destroyed(void)
{
    drive(QUEUE(.name = "driver first"));
    assert_true(rq_queue_is_driven(queue));
    post(queue, note_run, "a");
    rq_driver_destroy(driver);
    assert_false(rq_queue_is_driven(queue));
    drain(queue);
    destroy(queue);

    drive(QUEUE(.name = "queue first"));
    post(queue, note_run, "b");
    destroy(queue);
    assert_string_equal(ran(), "ab");
    assert_refused(rq_driver_run_next(driver), -ESHUTDOWN, "destroyed");
    rq_driver_destroy(driver);
}

static void a_driven_task_can_destroy_its_queue(void)
{
    drive(QUEUE(.name = "driven"));
    post(queue, (rq_fn)destroy, queue);
    assert_returns(rq_driver_run_next(driver), 1);
    assert_returns(rq_driver_run_next(driver), -ESHUTDOWN);
    rq_driver_destroy(driver);
}

static void only_an_unused_open_queue_gets_a_driver(void)
{
    rq_driver *second;
    assert_refused(rq_driver_create(NULL, NULL), -EINVAL, "NULL");
    assert_refused(rq_driver_create(&second, NULL), -EINVAL, "NULL");
    assert_refused(rq_driver_run_next(NULL), -EINVAL, "NULL");
    assert_refused(rq_driver_fd(NULL), -EINVAL, "NULL");
    drive(QUEUE(.name = "driven"));
    assert_refused(rq_driver_create(&second, queue), -EBUSY, "has a driver");
    rq_driver_destroy(driver);
    run_on(queue, do_nothing, NULL);
    assert_refused(rq_driver_create(&second, queue), -EBUSY, "had a task");
    assert_ok(rq_queue_close(queue));
    assert_refused(rq_driver_create(&second, queue), -ESHUTDOWN, "closed");
    assert_null(second);
    destroy(queue);
}

enum {
    POSTS = 3000
};

static void post_many(void *unused)
{
    (void)unused;
    for (int i = 0; i < POSTS; i++)
        assert_ok(rq_submit_wait(queue, do_nothing, NULL,
                                 &(rq_task_opts){.delay_ns = i % 7 ? 0 : RQ_US(20)}, NULL,
                                 patiently()));
}

static void racing_posts_never_lose_a_signal(void)
{
    struct user_thread posters[2];
    drive(QUEUE(.capacity = 3));
    for (size_t i = 0; i < COUNT(posters); i++)
        start_thread(&posters[i], post_many, NULL);
    for (size_t count = 0; count < POSTS * COUNT(posters); count += (size_t)run_all())
        await_readable();
    for (size_t i = 0; i < COUNT(posters); i++)
        join_thread(&posters[i]);
    end_both();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(tasks_run_only_on_the_driving_thread_and_by_priority),
        ringq_test(the_descriptor_is_readable_while_a_task_is_due),
        ringq_test(delayed_tasks_are_counted_cancelled_and_never_early),
        ringq_test(a_driven_task_knows_itself_on_a_thread_and_on_a_fiber),
        ringq_test(a_drain_waits_for_the_driver),
        ringq_test(workers_take_over_when_either_is_destroyed),
        ringq_test(a_driven_task_can_destroy_its_queue),
        ringq_test(only_an_unused_open_queue_gets_a_driver),
        ringq_test(racing_posts_never_lose_a_signal),
    };
    return RUN_TESTS(tests);
}
