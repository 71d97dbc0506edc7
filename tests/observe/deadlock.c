/* deadlock.c - cycles of waits are logged once and count as overdue; other long waits do not. */
#include "support/native.h"

#include <stdio.h>
#include <string.h>

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static char log_text[1 << 16];

static void keep_line(const char *line, void *unused)
{
    (void)unused;
    pthread_mutex_lock(&log_lock);
    size_t used = strlen(log_text);
    (void)snprintf(log_text + used, sizeof log_text - used, "%s\n", line);
    pthread_mutex_unlock(&log_lock);
}

static int times_logged(const char *text)
{
    int count = 0;
    pthread_mutex_lock(&log_lock);
    for (const char *at = log_text; (at = strstr(at, text)); at++)
        count++;
    pthread_mutex_unlock(&log_lock);
    return count;
}

static rq_queue *unwatched_queue(bool fibers, int concurrency)
{
    rq_log_set_sink(keep_line, NULL);
    return QUEUE(.fibers = fibers, .concurrency = concurrency, .watchdog_ns = RQ_FOREVER);
}

enum {
    RING = 3
};

static rq_mutex locks[RING];
static rq_wait_group holding;

/* Anyone may unlock these, so the test can end the deadlock. */
static void take_own_lock_then_the_next(void *arg)
{
    rq_mutex *own = arg, *next = &locks[(own - locks + 1) % RING];
    assert_ok(rq_mutex_lock_unowned_until(own, RQ_FOREVER));
    assert_ok(rq_wait_group_done(&holding));
    assert_ok(rq_wait_group_wait(&holding));
    assert_ok(rq_mutex_lock_unowned_until(next, RQ_FOREVER));
}

static void a_ring_of_locks_is_logged_once_and_overdue_until_it_ends(void)
{
    rq_queue *fibers = unwatched_queue(true, RING), *threads = unwatched_queue(false, 1);
    assert_ok(rq_wait_group_add(&holding, RING));
    for (int i = 0; i < RING; i++)
        post(i ? fibers : threads, take_own_lock_then_the_next, &locks[i]);
    WAIT_UNTIL(times_logged("deadlock: 3 of 3") == 1);
    WAIT_UNTIL(times_logged(" take_own_lock_then_the_next (") == RING - 1);
    assert_int_equal(rq_watchdog_overdue(), RING);
    for (int i = 0; i < RING; i++) {
        char address[64];
        (void)snprintf(address, sizeof address, "a mutex at %p", (void *)&locks[i]);
        assert_int_equal(times_logged(address), 1);
    }
    WAIT_UNTIL(runtime_stays_quiet());
    assert_int_equal(times_logged("deadlock: 1 of"), 1);
    for (int i = 0; i < RING; i++)
        assert_ok(rq_mutex_unlock_unowned(&locks[i]));
    destroy(fibers);
    destroy(threads);
    assert_int_equal(rq_watchdog_overdue(), 0);
}

static rq_queue *serial;
static struct gate wants_lock;

static void want_the_lock(void *unused)
{
    (void)unused;
    gate_open(&wants_lock);
    assert_ok(rq_mutex_lock_unowned_until(locks, RQ_FOREVER));
}

static void join_a_child_that_wants_it(void *unused)
{
    assert_ok(rq_spawn(want_the_lock, unused));
    gate_wait(&wants_lock);
    assert_ok(rq_join(RQ_FOREVER));
}

/* This one, a serial queue's running task and that task's child wait for one another. */
static void hold_the_lock_and_wait_for_a_later_task(void *unused)
{
    assert_ok(rq_mutex_lock_unowned_until(locks, RQ_FOREVER));
    post(serial, join_a_child_that_wants_it, unused);
    assert_int_equal(outcome(submit(serial, do_nothing, NULL, NULL)), RQ_TASK_DONE);
}

static void a_cycle_may_pass_through_a_queue_and_a_join(void)
{
    rq_queue *queue = unwatched_queue(true, 2);
    serial = unwatched_queue(true, 0);
    post(queue, hold_the_lock_and_wait_for_a_later_task, NULL);
    WAIT_UNTIL(times_logged("deadlock: 3 of 3") == 1);
    assert_int_equal(times_logged("waits for its children"), 1);
    assert_int_equal(times_logged("waits for another task"), 1);
    assert_ok(rq_mutex_unlock_unowned(locks));
    destroy(queue);
    destroy(serial);
}

static rq_queue *sibling;

static void hold_the_lock_and_wait_for_the_sibling(void *how)
{
    assert_ok(rq_mutex_lock_unowned_until(locks, RQ_FOREVER));
    post(serial, want_the_lock, NULL);
    WAIT_UNTIL(rq_queue_count(serial) == 0);
    rq_task *task = submit(sibling, do_nothing, NULL, NULL);
    if (!strcmp(how, "another task"))
        assert_ok(rq_task_wait(task, RQ_FOREVER));
    else if (!strcmp(how, "a queue to drain"))
        assert_ok(rq_queue_drain(sibling, RQ_FOREVER));
    else
        assert_ok(rq_submit_wait(serial, do_nothing, NULL, NULL, NULL, RQ_FOREVER));
    rq_task_release(task);
}

static void a_cycle_may_pass_through_the_slot_of_a_serial_parent(void)
{
    static char waits[][20] = {"another task", "a queue to drain", "room in a queue"};
    rq_queue *queue = unwatched_queue(false, 2), *parent = QUEUE(.capacity = 1);
    serial = QUEUE(.parent = parent, .watchdog_ns = RQ_FOREVER);
    sibling = QUEUE(.parent = parent);
    for (int i = 0; i < (int)COUNT(waits); i++) {
        post(queue, hold_the_lock_and_wait_for_the_sibling, waits[i]);
        WAIT_UNTIL(times_logged("deadlock: 2 of 2") == i + 1);
        assert_true(times_logged(waits[i]) > 0);
        assert_ok(rq_mutex_unlock_unowned(locks));
        drain(queue);
        drain(serial);
        assert_ok(rq_mutex_unlock_unowned(locks));
    }
    destroy(queue);
    destroy(parent);
    destroy(serial);
    destroy(sibling);
}

static void wait_for_room_that_the_sibling_holds(void *unused)
{
    post(sibling, do_nothing, unused);
    assert_ok(rq_submit_wait(serial, do_nothing, NULL, NULL, NULL, RQ_FOREVER));
}

static void hold_the_lock_and_select(void *queue)
{
    assert_ok(rq_mutex_lock_unowned_until(locks, RQ_FOREVER));
    rq_case cases[] = {{.kind = RQ_CASE_TASK, .task = submit(queue, want_the_lock, NULL, NULL)}};
    assert_ok(rq_select(cases, COUNT(cases), RQ_FOREVER));
    rq_task_release(cases[0].task);
}

static void lock_twice(void *lock)
{
    for (int i = 0; i < 2; i++)
        assert_ok(rq_mutex_lock_unowned_until(lock, RQ_FOREVER));
}

static void waits_that_something_else_can_end_are_no_deadlock(void)
{
    rq_queue *queue = unwatched_queue(true, 4);
    post(queue, hold_the_lock_and_select, queue);
    post(queue, lock_twice, &locks[1]);
    rq_queue *parent = QUEUE(.concurrency = 2, .capacity = 1);
    serial = QUEUE(.parent = parent, .watchdog_ns = RQ_FOREVER);
    sibling = QUEUE(.parent = parent);
    assert_ok(rq_queue_pause(sibling));
    post(serial, wait_for_room_that_the_sibling_holds, NULL);
    WAIT_UNTIL(rq_queue_count(sibling) == 1);
    gate_wait(&wants_lock);
    WAIT_UNTIL(runtime_stays_quiet());
    assert_int_equal(times_logged("deadlock"), 0);
    assert_int_equal(rq_watchdog_overdue(), 0);
    assert_ok(rq_mutex_unlock_unowned(&locks[0]));
    assert_ok(rq_mutex_unlock_unowned(&locks[1]));
    destroy(sibling);
    drain(serial);
    destroy(serial);
    destroy(parent);
    destroy(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_ring_of_locks_is_logged_once_and_overdue_until_it_ends),
        ringq_test(a_cycle_may_pass_through_a_queue_and_a_join),
        ringq_test(a_cycle_may_pass_through_the_slot_of_a_serial_parent),
        ringq_test(waits_that_something_else_can_end_are_no_deadlock),
    };
    return RUN_TESTS(tests);
}
