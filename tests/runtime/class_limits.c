/* class_limits.c - one class's cap and stack size. */
#include "support/native.h"

static struct hold hold;

static void a_capped_class_runs_no_more_tasks_until_the_cap_is_lifted(void)
{
    static struct hold other;
    CONFIGURE(.cpus = 2);
    assert_ok(rq_class_set_max_threads(RQ_QOS_UTILITY, 1));
    rq_queue *capped = QUEUE(.concurrency = 3, .qos = RQ_QOS_UTILITY);
    rq_queue *uncapped = QUEUE(.concurrency = 3);
    for (int i = 0; i < 3; i++) {
        post(capped, hold_blocked, &hold);
        occupy(uncapped, &other);
    }
    gate_wait(&hold.started);
    sleep_ms(GRACE_MS);
    assert_int_equal(gate_count(&hold.started), 1);
    assert_int_equal(threads_named("rq-utility").count, 1);

    assert_ok(rq_class_set_max_threads(RQ_QOS_UTILITY, 0));
    gate_wait_count(&hold.started, 3);
    release_and_destroy(&hold, capped);
    release_and_destroy(&other, uncapped);
}

static void a_cap_holds_back_threads_that_exist(void)
{
    static struct hold earlier;
    CONFIGURE(.cpus = 2);
    rq_queue *queue = QUEUE(.concurrency = 2);
    occupy(queue, &earlier);
    occupy(queue, &earlier);
    assert_ok(rq_class_set_max_threads(RQ_QOS_DEFAULT, 1));
    gate_open(&earlier.release);
    drain(queue);
    WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).idle == stats_of(RQ_QOS_DEFAULT).threads);
    occupy(queue, &hold);
    post(queue, hold_blocked, &hold);
    sleep_ms(GRACE_MS);
    assert_int_equal(gate_count(&hold.started), 1);
    release_and_destroy(&hold, queue);
}

static void note_stack_size(void *size)
{
    pthread_attr_t attr;
    assert_int_equal(pthread_getattr_np(pthread_self(), &attr), 0);
    pthread_attr_getstacksize(&attr, size);
    pthread_attr_destroy(&attr);
}

static void a_class_takes_a_stack_size_until_it_has_threads(void)
{
    size_t large = 32 << 20, own = 0, usual = 0;
    CONFIGURE(.thread_stack_size = 4 << 20);
    rq_queue *queue = QUEUE(.name = "usual");
    run_on(queue, note_stack_size, &usual);
    assert_refused(rq_class_set_thread_stack_size(RQ_QOS_DEFAULT, large), -EBUSY, "default");
    assert_ok(rq_class_set_thread_stack_size(RQ_QOS_UTILITY, large));
    outcome(SUBMIT(queue, note_stack_size, &own, .qos = RQ_QOS_UTILITY));
    assert_true(usual < large && own >= large);
    destroy(queue);
}

static void limits_out_of_range_are_refused(void)
{
    assert_refused(rq_class_set_max_threads(RQ_QOS_UNSET, 1), -EINVAL, "no class");
    assert_refused(rq_class_set_max_threads(RQ_QOS_DEFAULT, -1), -EINVAL, "max_threads");
    assert_returns(rq_class_set_max_threads(RQ_QOS_DEFAULT, RQ_THREADS_MAX + 1), -EINVAL);
    assert_refused(rq_class_set_thread_stack_size(RQ_QOS_END, 0), -EINVAL, "no class");
    assert_refused(rq_class_set_thread_stack_size(RQ_QOS_DEFAULT, 4096), -EINVAL, "stack size");
    assert_returns(rq_class_set_thread_stack_size(RQ_QOS_DEFAULT, RQ_STACK_MAX + 1), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_capped_class_runs_no_more_tasks_until_the_cap_is_lifted),
        ringq_test(a_cap_holds_back_threads_that_exist),
        ringq_test(a_class_takes_a_stack_size_until_it_has_threads),
        ringq_test(limits_out_of_range_are_refused),
    };
    return RUN_TESTS(tests);
}
