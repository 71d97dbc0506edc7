/* inheritance.c - a task that waits lends its class to the task that it waits for, and to those
 * ahead of that one. In most tests the lower class has no worker to spare, so without the loan the
 * wait would never end. */
#include "support/native.h"

#include <stdatomic.h>
#include <unistd.h>

#define LOW RQ_QOS_BACKGROUND
#define MIDDLE RQ_QOS_UTILITY
#define HIGH RQ_QOS_USER_INTERACTIVE

/* A task that tells where and when it ran. */
static struct probe {
    _Atomic rq_qos ran_in;
    int turn;
    uint64_t started_at;
    rq_task *awaits; /* if set, it waits for this */
} probes[24];

static _Atomic int turns_taken;

static int nice_of(rq_qos qos)
{
    rq_status status;
    assert_ok(rq_status_get(&status));
    return status.classes[qos].nice;
}

static void run_probe(void *arg)
{
    struct probe *probe = arg;
    probe->started_at = now_ns();
    probe->turn = turns_taken++;
    /* A class that comes into use may be moving the others' values at this moment. */
    WAIT_UNTIL(thread_nice(gettid()) == nice_of(rq_current_qos()));
    assert_int_equal(atomic_exchange(&probe->ran_in, rq_current_qos()), RQ_QOS_UNSET);
    if (probe->awaits)
        assert_int_equal(outcome(probe->awaits), RQ_TASK_DONE);
}

#define PROBE(queue, index, ...) SUBMIT(queue, run_probe, &probes[index], __VA_ARGS__)
#define POST_PROBE(queue, index, ...) POST(queue, run_probe, &probes[index], __VA_ARGS__)

static void post_probe(rq_queue *queue, int index)
{
    post(queue, run_probe, &probes[index]);
}

/* The classes in which the first probes have run; RQ_QOS_UNSET for one that has not. */
#define assert_classes(...)                                \
    do {                                                   \
        const rq_qos wanted[] = {__VA_ARGS__};             \
        for (size_t i = 0; i < COUNT(wanted); i++)         \
            assert_int_equal(probes[i].ran_in, wanted[i]); \
    } while (0)

static void assert_ran_in_order(int count)
{
    for (int i = 0; i < count; i++)
        assert_int_equal(probes[i].turn, i);
}

static struct {
    rq_queue *queue;
    struct hold hold;
} blockade;

static void occupy_the_lower_classes(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    blockade.queue = QUEUE(.concurrency = 2, .qos = LOW);
    occupy(blockade.queue, &blockade.hold);
    POST(blockade.queue, hold_blocked, &blockade.hold, .qos = MIDDLE);
    gate_wait_count(&blockade.hold.started, 2);
}

/* First gives the tasks that must stay behind their chance to run in the wrong class. */
static void free_the_lower_classes(void)
{
    sleep_ms(GRACE_MS);
    release_and_destroy(&blockade.hold, blockade.queue);
}

/* A task of its own queue, which waits for `target`. */
struct waiter {
    rq_qos qos;
    rq_task *target;
    uint64_t patience_ns;
    rq_queue *queue;
    int result;
};

static void wait_for_target(void *arg)
{
    struct waiter *waiter = arg;
    waiter->result = rq_task_wait(waiter->target, now_ns() + waiter->patience_ns);
}

static void start_waiting(struct waiter *waiter)
{
    waiter->queue = QUEUE(.qos = waiter->qos);
    post(waiter->queue, wait_for_target, waiter);
}

/* Return once a task of class @p qos waits for @p target, which cannot finish yet. */
static void park(struct waiter *waiter, rq_qos qos, rq_task *target)
{
    *waiter = (struct waiter){.qos = qos, .target = target, .patience_ns = PATIENCE_NS};
    start_waiting(waiter);
    WAIT_UNTIL(stats_of(qos).parked == 1);
}

/* Releases the target. Return: what the wait ended with. */
static int result_of(struct waiter *waiter)
{
    destroy(waiter->queue);
    rq_task_release(waiter->target);
    return waiter->result;
}

static int wait_from(rq_qos qos, rq_task *target, uint64_t patience_ns)
{
    struct waiter waiter = {.qos = qos, .target = target, .patience_ns = patience_ns};
    start_waiting(&waiter);
    return result_of(&waiter);
}

static void lend_to_the_third_of_five(const rq_queue_opts *opts)
{
    occupy_the_lower_classes();
    rq_queue *queue = new_queue(opts);
    post_probe(queue, 0);
    POST_PROBE(queue, 1, .name = "not a plain post");
    rq_task *target = PROBE(queue, 2, 0);
    post_probe(queue, 3);
    POST_PROBE(queue, 4, .name = "not a plain post");

    assert_ok(wait_from(HIGH, target, PATIENCE_NS));
    free_the_lower_classes();
    destroy(queue);
    assert_classes(HIGH, HIGH, HIGH, LOW, LOW);
    assert_ran_in_order(5);
}

static void a_serial_queue_runs_in_the_waiters_class_up_to_the_awaited_task(void)
{
    lend_to_the_third_of_five(&(rq_queue_opts){.qos = LOW});
}

static void a_concurrent_queue_runs_in_the_waiters_class_up_to_the_awaited_task(void)
{
    lend_to_the_third_of_five(&(rq_queue_opts){.qos = LOW, .concurrency = 4});
}

static void an_eager_queue_runs_in_the_waiters_class_up_to_the_awaited_task(void)
{
    lend_to_the_third_of_five(&(rq_queue_opts){.qos = LOW, .eager = true});
}

static void an_eager_queue_lends_to_tasks_that_already_have_their_slots(void)
{
    occupy_the_lower_classes();
    rq_queue *queue = QUEUE(.qos = LOW, .concurrency = 4, .eager = true);
    POST_PROBE(queue, 0, .name = "ahead");
    rq_task *target = PROBE(queue, 1, 0);
    assert_returns(rq_queue_count(queue), 0);

    assert_ok(wait_from(HIGH, target, PATIENCE_NS));
    free_the_lower_classes();
    destroy(queue);
    assert_int_equal(probes[1].ran_in, HIGH);
}

static void priority_decides_what_is_ahead_in_a_concurrent_queue(void)
{
    occupy_the_lower_classes();
    rq_queue *queue = QUEUE(.qos = LOW, .concurrency = 2);
    POST_PROBE(queue, 2, .priority = RQ_PRIORITY_IDLE);
    rq_task *target = PROBE(queue, 1, 0);
    POST_PROBE(queue, 0, .priority = RQ_PRIORITY_HIGH);

    assert_ok(wait_from(HIGH, target, PATIENCE_NS));
    free_the_lower_classes();
    destroy(queue);
    assert_classes(HIGH, HIGH, LOW);
    assert_ran_in_order(3);
}

static void a_task_that_overtakes_during_the_wait_inherits_too(void)
{
    occupy_the_lower_classes();
    rq_queue *queue = QUEUE(.qos = LOW);
    struct waiter waiter;
    assert_ok(rq_queue_pause(queue));
    park(&waiter, HIGH, PROBE(queue, 1, 0));
    POST_PROBE(queue, 0, .at_head = true);
    post_probe(queue, 2);
    assert_ok(rq_queue_resume(queue));

    assert_ok(result_of(&waiter));
    free_the_lower_classes();
    destroy(queue);
    assert_classes(HIGH, HIGH, LOW);
    assert_ran_in_order(3);
}

static void a_running_task_is_not_overtaken_and_its_worker_hands_the_queue_over(void)
{
    struct hold hold = {0};
    struct waiter waiter;
    rq_queue *queue = QUEUE(.qos = LOW);
    occupy(queue, &hold);
    post_probe(queue, 0);
    park(&waiter, HIGH, PROBE(queue, 1, 0));
    post_probe(queue, 2);
    sleep_ms(GRACE_MS);
    assert_int_equal(turns_taken, 0);

    release_and_destroy(&hold, queue);
    assert_ok(result_of(&waiter));
    assert_classes(HIGH, HIGH, LOW);
}

static void a_delayed_task_inherits_and_is_not_early(void)
{
    const uint64_t delay = RQ_MS(40);
    occupy_the_lower_classes();
    rq_queue *queue = QUEUE(.qos = LOW);
    post_probe(queue, 0);
    uint64_t submitted_at = now_ns();
    rq_task *target = PROBE(queue, 1, .delay_ns = delay);
    POST_PROBE(queue, 2, .delay_ns = delay + RQ_MS(5));

    assert_ok(wait_from(HIGH, target, PATIENCE_NS));
    assert_true(probes[1].started_at >= submitted_at + delay);
    free_the_lower_classes();
    drain(queue);
    destroy(queue);
    assert_classes(HIGH, HIGH, LOW);
}

static void nothing_inherits_through_a_task_that_is_not_due(void)
{
    struct waiter waiter;
    rq_queue *queue = QUEUE(.qos = LOW);
    park(&waiter, HIGH, PROBE(queue, 1, .delay_ns = AN_HOUR));
    run_on(queue, run_probe, &probes[0]);
    destroy(queue);
    assert_returns(result_of(&waiter), -ECANCELED);
    assert_classes(LOW, RQ_QOS_UNSET);
}

static void a_class_is_passed_down_a_chain_of_waits(void)
{
    occupy_the_lower_classes();
    rq_queue *queues[] = {QUEUE(.qos = MIDDLE), QUEUE(.qos = LOW), QUEUE(.qos = MIDDLE)};
    post_probe(queues[2], 2);
    probes[1].awaits = PROBE(queues[2], 3, 0);
    probes[0].awaits = PROBE(queues[1], 1, 0);

    assert_ok(wait_from(HIGH, PROBE(queues[0], 0, 0), PATIENCE_NS));
    assert_classes(HIGH, HIGH, HIGH, HIGH);
    assert_ran_in_order(4);
    free_the_lower_classes();
    for (size_t i = 0; i < COUNT(queues); i++)
        destroy(queues[i]);
}

static void each_task_runs_in_the_best_class_that_waits_behind_it(void)
{
    occupy_the_lower_classes();
    struct waiter waiters[3];
    rq_queue *queue = QUEUE(.qos = LOW);
    assert_ok(rq_queue_pause(queue));
    park(&waiters[0], RQ_QOS_DEFAULT, PROBE(queue, 0, 0));
    park(&waiters[1], HIGH, PROBE(queue, 1, 0));
    post_probe(queue, 2);
    park(&waiters[2], RQ_QOS_USER_INITIATED, PROBE(queue, 3, 0));
    post_probe(queue, 4);
    assert_ok(rq_queue_resume(queue));

    for (size_t i = 0; i < COUNT(waiters); i++)
        assert_ok(result_of(&waiters[i]));
    free_the_lower_classes();
    destroy(queue);
    assert_classes(HIGH, HIGH, RQ_QOS_USER_INITIATED, RQ_QOS_USER_INITIATED, LOW);
}

static void the_best_of_a_tasks_waiters_decides(void)
{
    static const rq_qos classes[] = {MIDDLE, HIGH, RQ_QOS_DEFAULT};
    struct waiter waiters[COUNT(classes)];
    rq_queue *queue = QUEUE(.qos = LOW);
    assert_ok(rq_queue_pause(queue));
    rq_task *target = PROBE(queue, 0, 0);
    for (size_t i = 0; i < COUNT(classes); i++) {
        rq_task_retain(target);
        park(&waiters[i], classes[i], target);
    }
    rq_task_release(target);
    destroy(queue);
    for (size_t i = 0; i < COUNT(classes); i++)
        assert_ok(result_of(&waiters[i]));
    assert_classes(HIGH);
}

static void a_poll_and_a_thread_of_the_program_lend_nothing(void)
{
    rq_queue *queue = QUEUE(.qos = LOW);
    assert_ok(rq_queue_pause(queue));
    rq_task *target = PROBE(queue, 0, 0);
    assert_returns(rq_task_wait(target, rq_after(RQ_MS(1))), -ETIMEDOUT);
    assert_returns(wait_from(HIGH, target, 0), -ETIMEDOUT);
    destroy(queue);
    assert_classes(LOW);
}

static void cancelling_the_awaited_task_ends_the_loan(void)
{
    struct waiter waiter;
    rq_queue *queue = QUEUE(.qos = LOW);
    assert_ok(rq_queue_pause(queue));
    post_probe(queue, 0);
    park(&waiter, HIGH, PROBE(queue, 1, 0));
    post_probe(queue, 2);
    assert_ok(rq_task_cancel(waiter.target));
    assert_returns(result_of(&waiter), -ECANCELED);
    destroy(queue);
    assert_classes(LOW, RQ_QOS_UNSET, LOW);
}

static void cancelling_a_task_ahead_keeps_the_loan(void)
{
    occupy_the_lower_classes();
    struct waiter waiter;
    rq_queue *queue = QUEUE(.qos = LOW);
    assert_ok(rq_queue_pause(queue));
    POST_PROBE(queue, 0, .name = "doomed");
    post_probe(queue, 1);
    park(&waiter, HIGH, PROBE(queue, 2, 0));
    assert_returns(rq_queue_cancel_named(queue, "doomed"), 1);
    assert_ok(rq_queue_resume(queue));

    assert_ok(result_of(&waiter));
    assert_classes(RQ_QOS_UNSET, HIGH, HIGH);
    free_the_lower_classes();
    destroy(queue);
}

static void the_waiters_class_keeps_the_time_for_an_expiry(void)
{
    occupy_the_lower_classes();
    rq_queue *queue = QUEUE(.qos = LOW);
    assert_ok(rq_queue_pause(queue));
    post_probe(queue, 0);
    rq_task *target = PROBE(queue, 1, .expire_ns = RQ_MS(20));
    assert_returns(wait_from(HIGH, target, PATIENCE_NS), -ECANCELED);
    free_the_lower_classes();
    destroy(queue);
    assert_classes(LOW, RQ_QOS_UNSET);
}

/* A program that waits in short slices must not lose the loan between them. */
static void a_loan_outlasts_a_wait_that_times_out_but_not_the_task(void)
{
    struct waiter waiter = {.qos = HIGH};
    rq_queue *queue = QUEUE(.qos = LOW);
    assert_ok(rq_queue_pause(queue));
    post_probe(queue, 0);
    waiter.target = PROBE(queue, 1, 0);
    post_probe(queue, 2);
    /* On a slow machine a short wait is over before it has begun. */
    bool has_waited = false;
    for (waiter.patience_ns = RQ_MS(20); !has_waited; waiter.patience_ns *= 2) {
        uint64_t finished = stats_of(HIGH).tasks.finished;
        rq_task_retain(waiter.target);
        start_waiting(&waiter);
        WAIT_UNTIL((has_waited = stats_of(HIGH).parked) ||
                   stats_of(HIGH).tasks.finished > finished);
        assert_returns(result_of(&waiter), -ETIMEDOUT);
    }
    rq_task_release(waiter.target);
    destroy(queue);
    assert_classes(HIGH, HIGH, LOW);
    assert_ran_in_order(3);
}

static rq_qos random_class(struct rng *rng)
{
    return (rq_qos)(LOW + rng_below(rng, HIGH - LOW + 1));
}

static void check_a_random_line(struct rng *rng)
{
    rq_qos wanted[COUNT(probes)], lent = random_class(rng), usual = random_class(rng);
    size_t awaited = rng_below(rng, COUNT(probes));
    struct waiter waiter;
    rq_queue *queue = QUEUE(.qos = usual, .concurrency = (int)rng_below(rng, 2));
    assert_ok(rq_queue_pause(queue));
    turns_taken = 0;
    for (size_t i = 0; i < COUNT(probes); i++) {
        probes[i].ran_in = RQ_QOS_UNSET;
        rq_qos own = rng_below(rng, 2) ? usual : random_class(rng);
        wanted[i] = i <= awaited && lent > own ? lent : own;
        if (i == awaited)
            park(&waiter, lent, PROBE(queue, i, .qos = own));
        else if (own == usual)
            post_probe(queue, (int)i);
        else
            POST_PROBE(queue, i, .qos = own);
    }
    destroy(queue);
    assert_ok(result_of(&waiter));
    for (size_t i = 0; i < COUNT(probes); i++)
        assert_int_equal(probes[i].ran_in, wanted[i]);
    assert_ran_in_order(COUNT(probes));
}

static void in_any_line_a_task_runs_in_the_better_of_its_own_class_and_the_lent_one(void)
{
    struct rng rng = rng_seeded();
    for (int round = 0; round < 25; round++)
        check_a_random_line(&rng);
}

static void wait_for_room_drain_and_destroy(void *unused)
{
    (void)unused;
    rq_queue *queue = QUEUE(.qos = LOW, .capacity = 1);
    post_probe(queue, 0);
    assert_ok(rq_submit_wait(queue, run_probe, &probes[1], NULL, NULL, patiently()));
    drain(queue);
    post_probe(queue, 2);
    destroy(queue);
}

static void waits_for_room_a_drain_and_a_destroy_lend_too(void)
{
    occupy_the_lower_classes();
    rq_queue *queue = QUEUE(.qos = HIGH);
    run_on(queue, wait_for_room_drain_and_destroy, NULL);
    assert_classes(HIGH, HIGH, HIGH);
    destroy(queue);
    free_the_lower_classes();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_serial_queue_runs_in_the_waiters_class_up_to_the_awaited_task),
        ringq_test(a_concurrent_queue_runs_in_the_waiters_class_up_to_the_awaited_task),
        ringq_test(an_eager_queue_runs_in_the_waiters_class_up_to_the_awaited_task),
        ringq_test(an_eager_queue_lends_to_tasks_that_already_have_their_slots),
        ringq_test(priority_decides_what_is_ahead_in_a_concurrent_queue),
        ringq_test(a_task_that_overtakes_during_the_wait_inherits_too),
        ringq_test(a_running_task_is_not_overtaken_and_its_worker_hands_the_queue_over),
        ringq_test(a_delayed_task_inherits_and_is_not_early),
        ringq_test(nothing_inherits_through_a_task_that_is_not_due),
        ringq_test(a_class_is_passed_down_a_chain_of_waits),
        ringq_test(each_task_runs_in_the_best_class_that_waits_behind_it),
        ringq_test(the_best_of_a_tasks_waiters_decides),
        ringq_test(waits_for_room_a_drain_and_a_destroy_lend_too),
        ringq_test(a_poll_and_a_thread_of_the_program_lend_nothing),
        ringq_test(cancelling_the_awaited_task_ends_the_loan),
        ringq_test(cancelling_a_task_ahead_keeps_the_loan),
        ringq_test(the_waiters_class_keeps_the_time_for_an_expiry),
        ringq_test(a_loan_outlasts_a_wait_that_times_out_but_not_the_task),
        ringq_test(in_any_line_a_task_runs_in_the_better_of_its_own_class_and_the_lent_one),
    };
    return RUN_TESTS(tests);
}
