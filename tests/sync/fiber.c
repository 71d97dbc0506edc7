/* fiber.c - what a task can count on across a suspension. */
#include "support/fibers.h"

#include <fenv.h>
#include <sys/wait.h>
#include <unistd.h>

static void sleep_a_moment(void *unused)
{
    (void)unused;
    uint64_t due = now_ns() + RQ_MS(2);
    rq_sleep(RQ_MS(2));
    assert_true(now_ns() >= due);
}

static void promise_4_a_sleep_is_never_short_anywhere(void)
{
    rq_queue *fibers = QUEUE(.fibers = true, .concurrency = 200), *threads = new_queue(NULL);
    for (int i = 0; i < 200; i++)
        post(fibers, sleep_a_moment, NULL);
    post(threads, sleep_a_moment, NULL);
    sleep_a_moment(NULL);
    destroy(fibers);
    destroy(threads);
}

enum {
    SLEEPERS = 6
};
static uint64_t common_deadline;
static struct gate awake;

static void sleep_then_block(void *unused)
{
    (void)unused;
    rq_sleep_until(common_deadline);
    gate_open(&awake);
    gate_wait_count(&awake, SLEEPERS);
}

static void promise_5_a_sleeper_that_gets_stuck_strands_none_that_woke_with_it(void)
{
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = SLEEPERS);
    common_deadline = rq_after(RQ_MS(50));
    for (int i = 0; i < SLEEPERS; i++)
        assert_ok(rq_post(queue, sleep_then_block, NULL));
    gate_wait_count(&awake, SLEEPERS);
    destroy(queue);
}

static void suspended_tasks_hold_no_thread(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    struct suspension suspension;
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = 101);
    suspension_begin(&suspension);
    suspend_tasks(queue, &suspension, 100);
    run_on(queue, do_nothing, NULL);
    assert_int_equal(stats_of(RQ_QOS_DEFAULT).threads, 1);
    assert_int_equal(stats_of(RQ_QOS_DEFAULT).parked, 0);
    suspension_end(&suspension);
    destroy(queue);
}

static rq_queue *elsewhere;

/* Wait in each of the ways in turn. */
static void wait_somehow(size_t choice)
{
    if (choice % 3 == 0)
        rq_yield();
    else if (choice % 3 == 1)
        rq_sleep(RQ_US(20));
    else
        run_on(elsewhere, do_nothing, NULL);
}

static char line[600];
static size_t next_in_line;

static void keep_place_in_line(void *place)
{
    assert_ptr_equal(&line[next_in_line], place);
    wait_somehow(next_in_line);
    assert_ptr_equal(&line[next_in_line++], place);
}

static void promise_2_a_serial_queue_keeps_its_order_across_suspensions(void)
{
    CONFIGURE(.cpus = 3);
    rq_queue *queue = QUEUE(.fibers = true);
    elsewhere = QUEUE(.fibers = true);
    for (size_t i = 0; i < COUNT(line); i++) {
        POST(queue, keep_place_in_line, &line[i], .stack_size = i % 7 ? 0 : 1 << 20,
             .qos = i % 11 ? RQ_QOS_UNSET : RQ_QOS_USER_INITIATED);
        if (i > COUNT(line) / 2 && i % 2)
            drain(queue); /* a lone post takes a path of its own */
    }
    destroy(queue);
    destroy(elsewhere);
    assert_int_equal(next_in_line, COUNT(line));
}

static void occupy_while_waiting(void *occupancy)
{
    occupancy_enter(occupancy);
    for (size_t i = 0; i < 3; i++)
        wait_somehow(i);
    occupancy_leave(occupancy);
}

static void promise_2_a_suspended_task_keeps_its_slot(void)
{
    CONFIGURE(.cpus = 3);
    struct suspension suspension;
    struct gate extra = {0};
    struct occupancy occupancy = {.limit = 5};
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = 5);
    elsewhere = QUEUE(.concurrency = 2);
    suspension_begin(&suspension);
    suspend_tasks(queue, &suspension, 5);
    post(queue, open_gate, &extra);
    sleep_ms(GRACE_MS);
    assert_false(gate_is_open(&extra));
    suspension_end(&suspension);
    gate_wait(&extra);

    for (int i = 0; i < 500; i++)
        post(queue, occupy_while_waiting, &occupancy);
    destroy(queue);
    destroy(elsewhere);
}

static void yield_between_notes(void *label)
{
    for (int i = 0; i < 3; i++) {
        note_run(label);
        rq_yield();
    }
}

static void yielding_tasks_take_turns(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    struct hold hold = {0};
    rq_queue *blocker = new_queue(NULL), *a = QUEUE(.fibers = true), *b = QUEUE(.fibers = true);
    occupy(blocker, &hold);
    post(a, yield_between_notes, "a");
    post(b, yield_between_notes, "b");
    release_and_destroy(&hold, blocker);
    destroy(a);
    destroy(b);
    assert_string_equal(ran(), "ababab");
}

/* The accesses are in one optimised function, where libc's errno would have one address. */
static void keep_state_while_moving(void *unused)
{
    (void)unused;
    uint64_t id = rq_current_task_id();
    rq_queue *queue = rq_current_queue();
    for (int round = 0; round < 4; round++) {
        int mode = round % 2 ? FE_UPWARD : FE_TOWARDZERO;
        struct move move;
        fesetround(mode);
        move_prepare(&move);
        errno = 1000 + round;
        move_to_another_thread(&move);
        assert_int_equal(errno, 1000 + round);
        assert_int_equal(close(-1), -1);
        assert_int_equal(errno, EBADF);
        assert_int_equal(fegetround(), mode);
        assert_int_equal(rq_current_task_id(), id);
        assert_ptr_equal(rq_current_queue(), queue);
        assert_refused(rq_queue_drain(queue, RQ_FOREVER), -EDEADLK, "own task");
        move_finish(&move);
    }
    fesetround(FE_TONEAREST);
}

static void errno_rounding_and_identity_move_with_a_task(void)
{
    rq_queue *queue = QUEUE(.fibers = true);
    run_on(queue, keep_state_while_moving, NULL);
    destroy(queue);
}

static void race_a_deadline_against_a_task(void *rng)
{
    for (int i = 0; i < 150; i++) {
        rq_task *task = SUBMIT(elsewhere, do_nothing, NULL, .delay_ns = rng_below(rng, 100000));
        uint64_t deadline = now_ns() + rng_below(rng, 150000);
        int result = rq_task_wait(task, deadline);
        assert_true(result ? result == -ETIMEDOUT && now_ns() >= deadline
                           : rq_task_state_get(task) == RQ_TASK_DONE);
        assert_int_equal(outcome(task), RQ_TASK_DONE);
    }
}

static void a_wait_ends_once_when_its_deadline_races_its_waker(void)
{
    CONFIGURE(.cpus = 3);
    struct rng rng = rng_seeded(), rngs[8];
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = COUNT(rngs));
    elsewhere = QUEUE(.concurrency = 2, .qos = RQ_QOS_USER_INITIATED);
    for (size_t i = 0; i < COUNT(rngs); i++) {
        rngs[i] = rng_split(&rng);
        post(queue, race_a_deadline_against_a_task, &rngs[i]);
    }
    destroy(queue);
    destroy(elsewhere);
}

static void fork_after_a_wait(void *child)
{
    rq_sleep(RQ_US(100));
    if ((*(pid_t *)child = fork()) == 0)
        rq_sleep(RQ_US(100));
}

static void a_child_forked_on_a_fiber_ends_with_that_task(void)
{
    skip_under_tsan("a child of a threaded process is not supported");
    skip_under_asan("the child's leak check cannot see the parent's threads");
    pid_t child;
    int status;
    rq_queue *queue = QUEUE(.fibers = true);
    run_on(queue, fork_after_a_wait, &child);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    destroy(queue);
}

static void fibers_work_again_after_a_shutdown(void)
{
    for (int i = 0; i < 3; i++) {
        rq_queue *queue = QUEUE(.fibers = true);
        run_on(queue, sleep_a_moment, NULL);
        destroy(queue);
        assert_ok(rq_stop(patiently()));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(promise_4_a_sleep_is_never_short_anywhere),
        ringq_test(promise_5_a_sleeper_that_gets_stuck_strands_none_that_woke_with_it),
        ringq_test(suspended_tasks_hold_no_thread),
        ringq_test(promise_2_a_serial_queue_keeps_its_order_across_suspensions),
        ringq_test(promise_2_a_suspended_task_keeps_its_slot),
        ringq_test(yielding_tasks_take_turns),
        ringq_test(errno_rounding_and_identity_move_with_a_task),
        ringq_test(a_wait_ends_once_when_its_deadline_races_its_waker),
        ringq_test(a_child_forked_on_a_fiber_ends_with_that_task),
        ringq_test(fibers_work_again_after_a_shutdown),
    };
    return RUN_TESTS(tests);
}
