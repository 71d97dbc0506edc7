/* supervisor.c - how many workers a class gets when its tasks block, compute or wait. */
#include "support/native.h"

#include <sys/resource.h>
#include <unistd.h>

/* Many times what the supervisor needs to notice a stuck worker. */
enum {
    MANY_TICKS_MS = 120
};

static rq_queue *queue_full_of(rq_fn body, struct hold *hold, int tasks)
{
    rq_queue *queue = QUEUE(.concurrency = tasks);
    for (int i = 0; i < tasks; i++)
        post(queue, body, hold);
    return queue;
}

static void sixteen_blocked_tasks_run_at_once_on_two_cpus_and_the_spares_retire(void)
{
    CONFIGURE(.cpus = 2);
    struct hold hold = {0};
    rq_queue *queue = queue_full_of(hold_blocked, &hold, 16);
    gate_wait_count(&hold.started, 16);
    WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).blocked == 16);
    gate_open(&hold.release);
    drain(queue);

    /* A listing of /proc can miss threads while others end. */
    WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).threads <= 2 && threads_named("rq-default").count <= 2);
    WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).blocked == 0);
    assert_in_range(stats_of(RQ_QOS_DEFAULT).threads, 0, 2);

    struct hold again = {0};
    for (int i = 0; i < 16; i++)
        post(queue, hold_blocked, &again);
    gate_wait_count(&again.started, 16);
    release_and_destroy(&again, queue);
}

static void nap_until_released(void *arg)
{
    struct hold *hold = arg;
    gate_open(&hold->started);
    WAIT_UNTIL(gate_is_open(&hold->release));
}

static void tasks_that_block_in_many_short_naps_are_replaced_too(void)
{
    CONFIGURE(.cpus = 1);
    struct hold hold = {0};
    rq_queue *queue = queue_full_of(nap_until_released, &hold, 8);
    gate_wait_count(&hold.started, 8);
    release_and_destroy(&hold, queue);
}

static void check_cap(int cap)
{
    struct hold hold = {0};
    rq_queue *queue = queue_full_of(hold_blocked, &hold, cap + 8);
    gate_wait_count(&hold.started, cap);
    sleep_ms(MANY_TICKS_MS);
    assert_int_equal(gate_count(&hold.started), cap);
    assert_int_equal(threads_named("rq-default").count, cap);

    rq_queue *other_class = QUEUE(.qos = RQ_QOS_USER_INITIATED);
    run_on(other_class, do_nothing, NULL);
    destroy(other_class);
    release_and_destroy(&hold, queue);
    assert_int_equal(gate_count(&hold.started), cap + 8);
}

static void a_class_grows_to_its_own_cap_and_no_further(void)
{
    CONFIGURE(.cpus = 2, .max_threads = 5);
    check_cap(5);
}

static void one_queue_gets_64_workers_by_default(void)
{
    CONFIGURE(.cpus = 2);
    check_cap(64);
}

static void promise_5_computing_workers_are_not_multiplied_yet_another_queue_gets_one(void)
{
    skip_under_qemu_user("a thread that computes also blocks, on the emulator's locks");
    CONFIGURE(.cpus = 2);
    struct hold hold = {0};
    rq_queue *queue = queue_full_of(hold_computing, &hold, 8), *other = new_queue(NULL);
    gate_wait_count(&hold.started, 2);
    sleep_ms(MANY_TICKS_MS);
    assert_int_equal(gate_count(&hold.started), 2);

    run_on(other, do_nothing, NULL);
    sleep_ms(GRACE_MS); /* the extra worker must not turn to the computing queue */
    assert_int_equal(gate_count(&hold.started), 2);
    release_and_destroy(&hold, queue);
    destroy(other);
}

static void sleep_then_open(void *gate)
{
    assert_ok(rq_sleep(RQ_MS(1)));
    gate_open(gate);
}

static void promise_5_a_queue_that_fills_the_default_limit_holds_up_no_other(void)
{
    CONFIGURE(.cpus = 2);
    struct hold hold = {0};
    rq_queue *queue = queue_full_of(hold_blocked, &hold, 100), *other = QUEUE(.fibers = true);
    gate_wait_count(&hold.started, 64);
    struct gate woke = {0};
    POST(other, sleep_then_open, &woke, .delay_ns = RQ_MS(1));
    gate_wait(&woke);
    sleep_ms(GRACE_MS); /* the extra worker must not turn to the full queue */
    assert_int_equal(gate_count(&hold.started), 64);
    release_and_destroy(&hold, queue);
    destroy(other);
}

static void promise_5_every_queue_gets_a_worker_past_the_default_limit(void)
{
    CONFIGURE(.cpus = 2);
    struct hold hold = {0};
    rq_queue *queues[100];
    for (size_t i = 0; i < COUNT(queues); i++)
        post(queues[i] = new_queue(NULL), hold_blocked, &hold);
    gate_wait_count(&hold.started, COUNT(queues));
    WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).blocked == COUNT(queues));
    for (size_t i = 0; i < COUNT(queues); i++)
        release_and_destroy(&hold, queues[i]);
}

enum {
    WAKERS = 12
};

static void compute_and_sleep_by_turns(void *arg)
{
    struct hold *hold = arg;
    for (gate_open(&hold->started); gate_count(&hold->started) < WAKERS;)
        assert_ok(rq_sleep(RQ_MS(1)));
    while (!gate_is_open(&hold->release)) {
        for (uint64_t end = rq_after(RQ_MS(2)); rq_now() < end;) {
        }
        assert_ok(rq_sleep(RQ_US(200)));
    }
}

static void promise_5_tasks_that_keep_waking_do_not_starve_their_class(void)
{
    CONFIGURE(.cpus = 1);
    struct hold hold = {0};
    rq_queue *other = new_queue(NULL), *queues[WAKERS];
    for (size_t i = 0; i < COUNT(queues); i++)
        post(queues[i] = new_queue(NULL), compute_and_sleep_by_turns, &hold);
    gate_wait_count(&hold.started, WAKERS);
    for (int i = 0; i < 10; i++) {
        sleep_ms(5);
        run_on(other, do_nothing, NULL);
    }
    for (size_t i = 0; i < COUNT(queues); i++)
        release_and_destroy(&hold, queues[i]);
    destroy(other);
}

static void promise_5_a_better_priority_than_all_that_run_gets_a_worker(void)
{
    static const rq_priority rising[] = {RQ_PRIORITY_IDLE, RQ_PRIORITY_NORMAL, RQ_PRIORITY_HIGH,
                                         RQ_PRIORITY_IMMEDIATE};
    CONFIGURE(.cpus = 1);
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.concurrency = 64);
    for (unsigned i = 0; i < COUNT(rising); i++) {
        /* One that has ended does not count as running. */
        assert_int_equal(outcome(SUBMIT(queue, do_nothing, NULL, .priority = rising[i])),
                         RQ_TASK_DONE);
        POST(queue, hold_computing, &hold, .priority = rising[i]);
        gate_wait_count(&hold.started, i + 1);
        POST(queue, do_nothing, NULL, .priority = RQ_PRIORITY_IDLE); /* it asks for a helper */
    }
    release_and_destroy(&hold, queue);
}

struct nappers {
    _Atomic int inside;
    struct gate was_full;
};

static void nap_once(void *arg)
{
    struct nappers *nappers = arg;
    if (++nappers->inside == 16)
        gate_open(&nappers->was_full);
    sleep_ms(2);
    nappers->inside--;
    if (gate_count(&nappers->was_full) < 200)
        post(rq_current_queue(), nap_once, nappers);
}

static void short_blocking_calls_keep_the_whole_limit_in_use(void)
{
    CONFIGURE(.cpus = 2, .max_threads = 16);
    struct nappers nappers = {0};
    rq_queue *queue = QUEUE(.concurrency = 64);
    for (int i = 0; i < 64; i++)
        post(queue, nap_once, &nappers);
    gate_wait_count(&nappers.was_full, 200);
    drain(queue); /* a task that began before the last opening may post once more */
    drain(queue);
    destroy(queue);
}

static void blocked_workers_are_seen_when_proc_cannot_be_read(void)
{
    CONFIGURE(.cpus = 1);
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.concurrency = 8);
    run_on(queue, do_nothing, NULL);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}), 0);
    for (int i = 0; i < 8; i++)
        post(queue, hold_blocked, &hold);
    gate_wait_count(&hold.started, 8);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    release_and_destroy(&hold, queue);
}

static void a_long_wait_at_the_programs_limit_is_logged(void)
{
    CONFIGURE(.max_threads = 1);
    struct hold hold = {0};
    rq_queue *queue = new_queue(NULL), *other = new_queue(NULL);
    occupy(queue, &hold);
    capture_begin();
    post(other, note_run, "a");
    WAIT_UNTIL(captured("its tasks wait"));
    assert_contains(capture_end(), "default class is at its limit of 1 threads (max_threads)");
    assert_string_equal(ran(), "");
    release_and_destroy(&hold, queue);
    destroy(other);
}

static void check_life_goes_on_beside(rq_fn stuck_body)
{
    CONFIGURE(.cpus = 1);
    rq_queue *other = new_queue(NULL), *paused = new_queue(NULL), *stuck[3];
    assert_ok(rq_queue_pause(paused));
    struct hold hold = {0};
    for (unsigned i = 0; i < COUNT(stuck); i++) {
        /* The worker that keeps time for these is the next to get stuck. */
        rq_task *delayed = SUBMIT(other, do_nothing, NULL, .delay_ns = RQ_MS(20));
        rq_task *expiring = SUBMIT(paused, do_nothing, NULL, .expire_ns = RQ_MS(25));
        sleep_ms(5);
        stuck[i] = new_queue(NULL);
        post(stuck[i], stuck_body, &hold);
        gate_wait_count(&hold.started, i + 1);
        assert_int_equal(outcome(delayed), RQ_TASK_DONE);
        assert_int_equal(outcome(expiring), RQ_TASK_EXPIRED);
        run_on(other, do_nothing, NULL);
    }
    for (size_t i = 0; i < COUNT(stuck); i++)
        release_and_destroy(&hold, stuck[i]);
    destroy(other);
    destroy(paused);
}

static void promise_5_blocked_tasks_hold_up_no_other_queue_or_timer(void)
{
    check_life_goes_on_beside(hold_blocked);
}

static void promise_5_computing_tasks_hold_up_no_other_queue_or_timer(void)
{
    check_life_goes_on_beside(hold_computing);
}

struct handover {
    rq_queue *queue;
    struct gate ran;
};

static void post_then_block(void *arg)
{
    struct handover *handover = arg;
    post(handover->queue, open_gate, &handover->ran);
    gate_wait(&handover->ran);
}

static void post_then_compute(void *arg)
{
    struct handover *handover = arg;
    post(handover->queue, open_gate, &handover->ran);
    gate_spin(&handover->ran);
}

static void promise_5_what_a_task_posts_before_it_gets_stuck_still_runs(void)
{
    CONFIGURE(.cpus = 1);
    rq_queue *first = new_queue(NULL), *second = new_queue(NULL);
    for (int i = 0; i < 6; i++)
        run_on(first, i % 2 ? post_then_compute : post_then_block,
               &(struct handover){.queue = second});
    destroy(first);
    destroy(second);
}

enum {
    DEPTH = 100
};

static void wait_for_a_deeper_task(void *depth)
{
    if (++*(int *)depth < DEPTH)
        run_on(rq_current_queue(), wait_for_a_deeper_task, depth);
    else
        WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).parked == DEPTH - 1);
}

static void nested_waits_finish_far_beyond_the_cap(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 2);
    int depth = 0;
    rq_queue *queue = QUEUE(.concurrency = DEPTH);
    run_on(queue, wait_for_a_deeper_task, &depth);
    assert_int_equal(depth, DEPTH);
    assert_int_equal(stats_of(RQ_QOS_DEFAULT).parked, 0);
    destroy(queue);
}

static void wait_on_one_thread(void *other_queue)
{
    int own = gettid(), helper = 0;
    run_on(other_queue, note_thread, &helper);
    assert_int_equal(gettid(), own);
    assert_int_not_equal(helper, own);
}

static void a_waiting_task_keeps_its_thread_and_another_takes_its_place(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_queue *queue = new_queue(NULL), *other = new_queue(NULL);
    run_on(queue, wait_on_one_thread, other);
    destroy(queue);
    destroy(other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(sixteen_blocked_tasks_run_at_once_on_two_cpus_and_the_spares_retire),
        ringq_test(tasks_that_block_in_many_short_naps_are_replaced_too),
        ringq_test(a_class_grows_to_its_own_cap_and_no_further),
        ringq_test(one_queue_gets_64_workers_by_default),
        ringq_test(promise_5_a_queue_that_fills_the_default_limit_holds_up_no_other),
        ringq_test(promise_5_every_queue_gets_a_worker_past_the_default_limit),
        ringq_test(promise_5_tasks_that_keep_waking_do_not_starve_their_class),
        ringq_test(promise_5_a_better_priority_than_all_that_run_gets_a_worker),
        ringq_test(short_blocking_calls_keep_the_whole_limit_in_use),
        ringq_test(blocked_workers_are_seen_when_proc_cannot_be_read),
        ringq_test(a_long_wait_at_the_programs_limit_is_logged),

        ringq_test(promise_5_computing_workers_are_not_multiplied_yet_another_queue_gets_one),
        ringq_test(promise_5_blocked_tasks_hold_up_no_other_queue_or_timer),
        ringq_test(promise_5_computing_tasks_hold_up_no_other_queue_or_timer),
        ringq_test(promise_5_what_a_task_posts_before_it_gets_stuck_still_runs),
        ringq_test(nested_waits_finish_far_beyond_the_cap),
        ringq_test(a_waiting_task_keeps_its_thread_and_another_takes_its_place),
    };
    return RUN_TESTS(tests);
}
