/* order.c - which task starts next, and how many at once. */
#include "support/native.h"

#include <sched.h>

static void tasks_run_on_another_thread_with_no_set_up(void)
{
    int tid = 0;
    rq_queue *queue = new_queue(NULL);
    run_on(queue, note_thread, &tid);
    assert_contains(thread_name(tid).text, "rq-default-");
    destroy(queue);
}

enum {
    PRODUCERS = 4,
    TASKS_EACH = 20000
};
static struct occupancy occupancy;
static char tickets[PRODUCERS][TASKS_EACH]; /* a task's argument is the address of its ticket */
static ptrdiff_t served[PRODUCERS];
static rq_queue *shared;

static void serve_in_turn(void *ticket)
{
    ptrdiff_t number = (char *)ticket - (char *)tickets;
    /* Before the atomics, so that ThreadSanitizer sees what the queue alone orders. */
    assert_int_equal(served[number / TASKS_EACH]++, number % TASKS_EACH);
    occupancy_enter(&occupancy);
    occupancy_leave(&occupancy);
}

static void produce(void *own_tickets)
{
    for (int i = 0; i < TASKS_EACH; i++) {
        char *ticket = (char *)own_tickets + i;
        if (i % 97 == 0)
            rq_task_release(SUBMIT(shared, serve_in_turn, ticket, .name = "with a handle"));
        else
            post(shared, serve_in_turn, ticket);
    }
}

static void promise_2_a_serial_queue_runs_each_producers_tasks_singly_in_order(void)
{
    occupancy.limit = 1;
    shared = new_queue(NULL);
    struct user_thread producers[PRODUCERS];
    for (int i = 0; i < PRODUCERS; i++)
        start_thread(&producers[i], produce, tickets[i]);
    for (int i = 0; i < PRODUCERS; i++)
        join_thread(&producers[i]);
    drain(shared);
    for (int i = 0; i < PRODUCERS; i++)
        assert_int_equal(served[i], TASKS_EACH);
    destroy(shared);
}

static void post_to_shared(void *label)
{
    post(shared, note_run, label);
}

static void promise_2_submit_order_holds_between_threads(void)
{
    shared = new_queue(NULL);
    rq_queue *other = new_queue(NULL);
    assert_ok(rq_queue_pause(shared));
    struct user_thread thread;
    post(shared, note_run, "a");
    start_thread(&thread, post_to_shared, "b");
    join_thread(&thread);
    post(shared, note_run, "c");
    run_on(other, post_to_shared, "d");
    post(shared, note_run, "e");
    destroy(shared);
    assert_string_equal(ran(), "abcde");
    destroy(other);
}

static void post_mixed_priorities(rq_queue *queue)
{
    POST(queue, note_run, "idle1 ", .priority = RQ_PRIORITY_IDLE);
    post(queue, note_run, "normal1 ");
    POST(queue, note_run, "high1 ", .priority = RQ_PRIORITY_HIGH);
    POST(queue, note_run, "now1 ", .priority = RQ_PRIORITY_IMMEDIATE);
    POST(queue, note_run, "high2 ", .priority = RQ_PRIORITY_HIGH);
    POST(queue, note_run, "idle2 ", .priority = RQ_PRIORITY_IDLE);
    POST(queue, note_run, "now2 ", .priority = RQ_PRIORITY_IMMEDIATE);
    POST(queue, note_run, "normal2 ", .name = "named");
}

static void promise_2_a_serial_queue_ignores_priorities(void)
{
    struct hold hold = {0};
    rq_queue *queue = new_queue(NULL);
    occupy(queue, &hold);
    post_mixed_priorities(queue);
    release_and_destroy(&hold, queue);
    assert_string_equal(ran(), "idle1 normal1 high1 now1 high2 idle2 now2 normal2 ");
}

static void promise_2_a_concurrent_queue_starts_by_priority_then_submit_order(void)
{
    /* With two of three slots held for good, the order of starts can be seen. */
    struct hold for_good = {0}, third = {0};
    rq_queue *queue = QUEUE(.concurrency = 3);
    occupy(queue, &for_good);
    occupy(queue, &for_good);
    occupy(queue, &third);
    post_mixed_priorities(queue);
    rq_task *last = SUBMIT(queue, do_nothing, NULL, .priority = RQ_PRIORITY_IDLE);
    gate_open(&third.release);
    assert_int_equal(outcome(last), RQ_TASK_DONE);
    assert_string_equal(ran(), "now1 now2 high1 high2 normal1 normal2 idle1 idle2 ");
    release_and_destroy(&for_good, queue);
}

static void yield_inside(void *unused)
{
    (void)unused;
    occupancy_enter(&occupancy);
    sched_yield();
    occupancy_leave(&occupancy);
}

static void promise_2_concurrency_is_reached_and_never_exceeded(void)
{
    CONFIGURE(.cpus = 8);
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.concurrency = 3);
    for (int i = 0; i < 5; i++)
        post(queue, hold_blocked, &hold);
    gate_wait_count(&hold.started, 3);
    sleep_ms(GRACE_MS);
    assert_int_equal(gate_count(&hold.started), 3);
    assert_returns(rq_queue_count(queue), 2);

    occupancy.limit = 3;
    for (int i = 0; i < 500; i++)
        POST(queue, yield_inside, NULL, .qos = i % 5 ? RQ_QOS_UNSET : RQ_QOS_USER_INITIATED);
    release_and_destroy(&hold, queue);
}

static void note_class(void *unused)
{
    (void)unused;
    note_run((void *)rq_qos_name(rq_current_qos()));
    note_run(" ");
}

static void promise_2_a_tasks_own_class_does_not_change_a_serial_queues_order(void)
{
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.qos = RQ_QOS_UTILITY);
    occupy(queue, &hold);
    POST(queue, note_class, NULL, .qos = RQ_QOS_BACKGROUND);
    POST(queue, note_class, NULL, .qos = RQ_QOS_USER_INTERACTIVE);
    post(queue, note_class, NULL);
    POST(queue, note_class, NULL, .qos = RQ_QOS_DEFAULT);
    post(queue, note_class, NULL);
    sleep_ms(GRACE_MS);
    assert_returns(rq_queue_count(queue), 5);
    release_and_destroy(&hold, queue);
    assert_string_equal(ran(), "background user_interactive utility default utility ");
}

static void await_task(void *task)
{
    assert_int_equal(outcome(task), RQ_TASK_DONE);
}

static void promise_2_a_waiter_of_a_higher_class_does_not_change_a_serial_queues_order(void)
{
    struct hold hold = {0};
    rq_queue *queue = new_queue(NULL), *urgent = QUEUE(.qos = RQ_QOS_USER_INTERACTIVE);
    occupy(queue, &hold);
    post(queue, note_run, "a");
    POST(queue, note_run, "b", .name = "named");
    post(urgent, await_task, submit(queue, note_run, "c", NULL));
    post(queue, note_run, "d");
    WAIT_UNTIL(stats_of(RQ_QOS_USER_INTERACTIVE).parked == 1);
    release_and_destroy(&hold, queue);
    destroy(urgent);
    assert_string_equal(ran(), "abcd");
}

/* The first task holds a worker that has already seen the whole backlog. */
static rq_queue *queue_held_before_a_backlog(int concurrency, struct hold *hold)
{
    rq_queue *queue = QUEUE(.concurrency = concurrency, .on_drop = note_drop);
    assert_ok(rq_queue_pause(queue));
    post(queue, hold_blocked, hold);
    post(queue, note_run, "a");
    post(queue, note_run, "b");
    assert_ok(rq_queue_resume(queue));
    gate_wait(&hold->started);
    return queue;
}

static void promise_3_a_task_at_the_head_overtakes_every_waiting_task(void)
{
    struct hold hold = {0};
    rq_queue *queue = queue_held_before_a_backlog(0, &hold);
    POST(queue, note_run, "X", .at_head = true);
    POST(queue, note_run, "Y", .at_head = true);
    post(queue, note_run, "c");
    release_and_destroy(&hold, queue);
    assert_string_equal(ran(), "YXabc");
}

static void promise_3_a_higher_priority_overtakes_a_backlog(void)
{
    struct hold hold = {0};
    rq_queue *queue = queue_held_before_a_backlog(1, &hold);
    POST(queue, note_run, "X", .priority = RQ_PRIORITY_HIGH);
    release_and_destroy(&hold, queue);
    assert_string_equal(ran(), "Xab");
}

static void promise_3_a_backlog_is_counted_and_can_be_cancelled(void)
{
    struct hold hold = {0};
    rq_queue *queue = queue_held_before_a_backlog(0, &hold);
    assert_returns(rq_queue_count(queue), 2);
    assert_returns(rq_queue_cancel_all(queue), 2);
    assert_string_equal(dropped(), "ab");
    release_and_destroy(&hold, queue);
    assert_string_equal(ran(), "");
}

static void the_head_is_that_of_the_tasks_own_priority(void)
{
    struct hold hold = {0};
    rq_queue *queue = queue_held_before_a_backlog(1, &hold);
    POST(queue, note_run, "H", .priority = RQ_PRIORITY_HIGH);
    POST(queue, note_run, "i", .priority = RQ_PRIORITY_IDLE);
    POST(queue, note_run, "X", .at_head = true);
    POST(queue, note_run, "j", .priority = RQ_PRIORITY_IDLE, .at_head = true);
    release_and_destroy(&hold, queue);
    assert_string_equal(ran(), "HXabji");
}

static void a_delayed_task_goes_to_the_head_only_once_it_is_due(void)
{
    struct hold hold = {0};
    rq_queue *queue = queue_held_before_a_backlog(0, &hold);
    POST(queue, note_run, "X", .at_head = true, .delay_ns = RQ_MS(1));
    POST(queue, note_run, "Y", .at_head = true, .delay_ns = AN_HOUR);
    sleep_ms(2);
    release_and_destroy(&hold, queue);
    assert_string_equal(ran(), "Xab");
}

static void repost_until(void *stop)
{
    if (!gate_is_open(stop))
        post(rq_current_queue(), repost_until, stop);
}

static void busy_queues_do_not_starve_another_of_the_only_worker(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    struct gate stop = {0};
    rq_queue *busy[] = {new_queue(NULL), QUEUE(.concurrency = 4)};
    for (int i = 0; i < 200; i++)
        post(busy[i % 2], repost_until, &stop);

    rq_queue *other = new_queue(NULL);
    for (int i = 0; i < 20; i++) {
        run_on(other, do_nothing, NULL);
        assert_int_equal(outcome(SUBMIT(other, do_nothing, NULL, .delay_ns = RQ_US(100))),
                         RQ_TASK_DONE);
    }
    gate_open(&stop);
    destroy(other);
    for (size_t i = 0; i < COUNT(busy); i++) {
        drain(busy[i]);
        destroy(busy[i]);
    }
}

static rq_queue *rally[2];

static void pass_to_the_other_queue(void *stop)
{
    if (!gate_is_open(stop))
        post(rally[rq_current_queue() == rally[0]], pass_to_the_other_queue, stop);
    else
        gate_open(stop);
}

static void two_queues_that_feed_each_other_do_not_starve_a_third(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    struct gate stop = {0};
    rally[0] = new_queue(NULL);
    rally[1] = new_queue(NULL);
    post(rally[0], pass_to_the_other_queue, &stop);

    rq_queue *third = new_queue(NULL);
    for (int i = 0; i < 20; i++)
        run_on(third, do_nothing, NULL);
    gate_open(&stop);
    gate_wait_count(&stop, 2);
    destroy(third);
    destroy(rally[0]);
    destroy(rally[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(tasks_run_on_another_thread_with_no_set_up),
        ringq_test(promise_2_a_serial_queue_runs_each_producers_tasks_singly_in_order),
        ringq_test(promise_2_submit_order_holds_between_threads),
        ringq_test(promise_2_a_serial_queue_ignores_priorities),
        ringq_test(promise_2_a_concurrent_queue_starts_by_priority_then_submit_order),
        ringq_test(promise_2_concurrency_is_reached_and_never_exceeded),
        ringq_test(promise_2_a_tasks_own_class_does_not_change_a_serial_queues_order),
        ringq_test(promise_2_a_waiter_of_a_higher_class_does_not_change_a_serial_queues_order),
        ringq_test(promise_3_a_task_at_the_head_overtakes_every_waiting_task),
        ringq_test(promise_3_a_higher_priority_overtakes_a_backlog),
        ringq_test(promise_3_a_backlog_is_counted_and_can_be_cancelled),
        ringq_test(the_head_is_that_of_the_tasks_own_priority),
        ringq_test(a_delayed_task_goes_to_the_head_only_once_it_is_due),
        ringq_test(busy_queues_do_not_starve_another_of_the_only_worker),
        ringq_test(two_queues_that_feed_each_other_do_not_starve_a_third),
    };
    return RUN_TESTS(tests);
}
