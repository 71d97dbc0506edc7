/* barrier.c - drains that hold later tasks back. */
#include "support/native.h"

static struct hold hold;

static void pass_barrier(void *queue)
{
    assert_ok(rq_queue_barrier(queue, patiently()));
}

/* Return: a queue whose task waits at the barrier. A thread that sleeps might not be there yet. */
static rq_queue *raise_barrier(rq_queue *queue)
{
    rq_queue *waiter = new_queue(NULL);
    post(waiter, pass_barrier, queue);
    WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).parked == 1);
    return waiter;
}

static void later_tasks_are_held_and_then_keep_their_order(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_queue *queue = QUEUE(.concurrency = 2, .on_drop = note_drop);
    rq_task *earlier = SUBMIT(queue, note_run, "-", .delay_ns = AN_HOUR);
    rq_queue *waiter = raise_barrier(queue);

    post(queue, note_run, "b");
    POST(queue, note_run, "c", .name = "named");
    post(queue, note_run, "d");
    POST(queue, note_run, "a", .priority = RQ_PRIORITY_HIGH);
    POST(queue, note_run, "n", .delay_ns = AN_HOUR);
    POST(queue, note_run, "x", .name = "unwanted");
    sleep_ms(GRACE_MS);
    assert_string_equal(ran(), "");
    assert_int_equal(rq_queue_count(queue), 7);
    assert_int_equal(rq_queue_cancel_named(queue, "unwanted"), 1);
    assert_refused(rq_queue_barrier(queue, RQ_FOREVER), -EBUSY, "another caller");

    assert_ok(rq_task_cancel(earlier));
    rq_task_release(earlier);
    destroy(waiter);
    destroy(queue);
    assert_string_equal(ran(), "abcd");
    assert_string_equal(dropped(), "x-n");
}

static void a_barrier_that_times_out_is_lifted(void)
{
    rq_queue *queue = QUEUE(.concurrency = 2);
    assert_ok(rq_queue_barrier(queue, 0));
    occupy(queue, &hold);
    assert_returns(rq_queue_barrier(queue, rq_after(RQ_MS(1))), -ETIMEDOUT);
    run_on(queue, do_nothing, NULL);
    release_and_destroy(&hold, queue);
}

static void a_held_task_can_expire(void)
{
    rq_queue *queue = QUEUE(.concurrency = 2);
    occupy(queue, &hold);
    rq_queue *waiter = raise_barrier(queue);
    rq_task *task = SUBMIT(queue, do_nothing, NULL, .expire_ns = RQ_MS(1));
    sleep_ms(2);
    gate_open(&hold.release);
    assert_int_equal(outcome(task), RQ_TASK_EXPIRED);
    destroy(waiter);
    destroy(queue);
}

static void a_task_of_a_cancelled_scope_is_dropped_and_not_held(void)
{
    rq_queue *queue = QUEUE(.concurrency = 2);
    occupy(queue, &hold);
    rq_queue *waiter = raise_barrier(queue);
    rq_scope *scope;
    assert_ok(rq_scope_create(&scope, NULL));
    rq_scope_cancel(scope);
    assert_int_equal(outcome(SUBMIT(queue, note_run, "x", .scope = scope)), RQ_TASK_CANCELLED);
    rq_scope_destroy(scope);
    gate_open(&hold.release);
    destroy(waiter);
    destroy(queue);
    assert_string_equal(ran(), "");
}

static void a_held_task_is_dropped_at_its_scopes_deadline(void)
{
    rq_queue *queue = QUEUE(.on_drop = note_drop);
    rq_task *earlier = SUBMIT(queue, note_run, "-", .delay_ns = AN_HOUR);
    rq_queue *waiter = raise_barrier(queue);
    rq_scope *soon, *late;
    assert_ok(rq_scope_create(&late, &(rq_scope_opts){.deadline_ns = rq_after(AN_HOUR)}));
    POST(queue, note_run, "a", .scope = late);
    post(queue, note_run, "b");
    POST(queue, note_run, "y", .scope = late, .name = "unwanted");
    uint64_t deadline = rq_after(RQ_MS(20));
    assert_ok(rq_scope_create(&soon, &(rq_scope_opts){.deadline_ns = deadline}));
    rq_task *task = SUBMIT(queue, note_run, "x", .scope = soon);

    assert_ok(rq_scope_wait(soon, patiently()));
    assert_true(rq_now() >= deadline);
    assert_int_equal(outcome(task), RQ_TASK_EXPIRED);
    assert_int_equal(rq_queue_cancel_named(queue, "unwanted"), 1);
    assert_string_equal(ran(), "");

    assert_ok(rq_task_cancel(earlier));
    rq_task_release(earlier);
    destroy(waiter);
    destroy(queue);
    assert_string_equal(ran(), "ab");
    assert_string_equal(dropped(), "xy-");
    rq_scope_destroy(soon);
    rq_scope_destroy(late);
}

static void destroying_the_queue_drops_held_tasks(void)
{
    rq_queue *queue = QUEUE(.on_drop = note_drop);
    POST(queue, note_run, "x", .delay_ns = AN_HOUR);
    rq_queue *waiter = raise_barrier(queue);
    post(queue, note_run, "x");
    destroy(queue);
    destroy(waiter);
    assert_string_equal(dropped(), "xx");
}

static void try_own_barrier(void *queue)
{
    assert_returns(rq_queue_barrier(queue, RQ_FOREVER), -EDEADLK);
}

static void promise_8_a_task_cannot_wait_at_its_own_queues_barrier(void)
{
    rq_queue *queue = QUEUE(.concurrency = 2);
    run_on(queue, try_own_barrier, queue);
    destroy(queue);
    assert_refused(rq_queue_barrier(NULL, 0), -EINVAL, "NULL");
}

enum {
    POSTS = 20000
};
static struct gate all_posted;

static void count_in_order(void *number)
{
    static uintptr_t expected;
    assert_int_equal((uintptr_t)number, expected++);
    if (expected == POSTS)
        gate_open(&all_posted);
}

static void post_numbers(void *queue)
{
    for (uintptr_t i = 0; i < POSTS; i++)
        post(queue, count_in_order, (void *)i); /* NOLINT(performance-no-int-to-ptr) */
}

static void racing_barriers_keep_a_serial_queues_order(void)
{
    struct user_thread poster;
    rq_queue *queue = QUEUE(.eager = true);
    start_thread(&poster, post_numbers, queue);
    while (!gate_is_open(&all_posted))
        pass_barrier(queue);
    join_thread(&poster);
    destroy(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(later_tasks_are_held_and_then_keep_their_order),
        ringq_test(a_barrier_that_times_out_is_lifted),
        ringq_test(a_held_task_can_expire),
        ringq_test(a_task_of_a_cancelled_scope_is_dropped_and_not_held),
        ringq_test(a_held_task_is_dropped_at_its_scopes_deadline),
        ringq_test(destroying_the_queue_drops_held_tasks),
        ringq_test(promise_8_a_task_cannot_wait_at_its_own_queues_barrier),
        ringq_test(racing_barriers_keep_a_serial_queues_order),
    };
    return RUN_TESTS(tests);
}
