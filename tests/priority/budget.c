/* budget.c - the CPU budget, and workers that are denied the CPU. */
#include "priority/arena.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void assert_budget(int cpus, rq_cpu_source source, double quota)
{
    assert_int_equal(rq_cpu_budget(), cpus);
    rq_status status = status_now();
    assert_int_equal(rq_cpu_budget(), cpus);
    assert_int_equal(status.cpus, cpus);
    assert_int_equal(status.cpu_source, source);
    assert_int_equal(status.affinity_cpus, own_cpu_count());
    if (quota > 0) /* the machine may have one of its own */
        assert_float_equal(status.quota_cpus, quota, 0.001);
    assert_ok(rq_stop(patiently()));
}

static void require_two_cpus(void)
{
    if (rq_cpu_budget() < 2)
        skip_because("there is only one CPU");
}

static void the_budget_follows_the_affinity_at_each_start(void)
{
    require_two_cpus();
    worker_in(RQ_QOS_DEFAULT);
    keep_one_cpu();
    assert_true(rq_cpu_budget() >= 2);
    assert_ok(rq_stop(patiently()));
    assert_budget(1, RQ_CPUS_FROM_AFFINITY, 0);
}

static void asking_for_the_budget_starts_nothing(void)
{
    assert_in_range(rq_cpu_budget(), 1, own_cpu_count());
    assert_int_equal(threads_named("rq-").count, 0);
    CONFIGURE(.cpus = 7);
    assert_budget(7, RQ_CPUS_FROM_CONFIG, 0);
}

static void a_quota_is_rounded_up(void)
{
    require_two_cpus();
    set_quota(".", 150000, 100000);
    assert_budget(2, RQ_CPUS_FROM_QUOTA, 1.5);
    set_quota(".", 100000, 100000);
    assert_budget(1, RQ_CPUS_FROM_QUOTA, 1);
    set_quota(".", 100000, 200000);
    assert_contains(status_now().cpus_note, "50%");
    assert_budget(1, RQ_CPUS_FROM_QUOTA, 0.5);
}

static void the_tightest_quota_of_the_ancestors_counts(void)
{
    require_two_cpus();
    set_quota("..", 90000, 100000);
    assert_budget(1, RQ_CPUS_FROM_QUOTA, 0.9);
    set_quota(".", 80000, 100000);
    assert_budget(1, RQ_CPUS_FROM_QUOTA, 0.8);
    if (is_v2()) { /* v1 refuses a child more than its parent has */
        set_quota(".", 200000, 100000);
        assert_budget(1, RQ_CPUS_FROM_QUOTA, 0.9);
    }
}

static void a_quota_above_the_affinity_limits_nothing(void)
{
    require_two_cpus();
    keep_one_cpu();
    set_quota(".", 150000, 100000);
    assert_string_equal(status_now().cpus_note, "");
    assert_budget(1, RQ_CPUS_FROM_AFFINITY, 1.5);
}

static long times_throttled(const char *group)
{
    struct text stat = read_setting(group, "cpu.stat");
    assert_contains(stat.text, "nr_throttled");
    return strtol(strstr(stat.text, "nr_throttled") + strlen("nr_throttled"), NULL, 10);
}

static rq_queue *compute_with_a_backlog(rq_qos qos, struct hold *hold)
{
    rq_queue *queue = QUEUE(.qos = qos, .concurrency = 8);
    post(queue, hold_computing, hold);
    gate_wait(&hold->started);
    for (int i = 1; i < 8; i++)
        post(queue, hold_computing, hold);
    return queue;
}

static void assert_no_replacement(rq_qos qos, const struct hold *hold)
{
    assert_int_equal(stats_of(qos).blocked, 0);
    assert_int_equal(gate_count(&hold->started), 1);
}

static void check_while_throttled(const char *group)
{
    struct hold hold = {0};
    rq_queue *queue = compute_with_a_backlog(RQ_QOS_DEFAULT, &hold);
    for (long enough = times_throttled(group) + 4; times_throttled(group) < enough; sleep_ms(1))
        assert_no_replacement(RQ_QOS_DEFAULT, &hold);
    release_and_destroy(&hold, queue);
}

static void a_throttled_process_adds_no_workers(void)
{
    set_quota(".", 10000, 50000);
    check_while_throttled(".");
}

/* Here the supervisor runs on, and sees a worker whose CPU clock stands still. */
static void a_throttled_worker_is_not_taken_for_a_blocked_one(void)
{
    CONFIGURE(.cpus = 1, .cgroup = RQ_CGROUP_ON);
    assert_int_not_equal(status_now().cgroup_version, 0);
    struct text group = ringq_group(getpid(), "default");
    set_quota(group.text, 5000, 50000);
    check_while_throttled(group.text);
}

static void a_preempted_worker_is_not_taken_for_a_blocked_one(void)
{
    keep_one_cpu();
    struct hold hold = {0};
    rq_queue *queue = compute_with_a_backlog(RQ_QOS_BACKGROUND, &hold);
    /* This thread takes nearly all of the one CPU. */
    for (uint64_t enough = rq_after(RQ_MS(200)); now_ns() < enough;)
        assert_no_replacement(RQ_QOS_BACKGROUND, &hold);
    release_and_destroy(&hold, queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(the_budget_follows_the_affinity_at_each_start),
        ringq_test(asking_for_the_budget_starts_nothing),
        cgroup_test(a_quota_is_rounded_up),
        cgroup_test(the_tightest_quota_of_the_ancestors_counts),
        cgroup_test(a_quota_above_the_affinity_limits_nothing),
        cgroup_test(a_throttled_process_adds_no_workers),
        cgroup_test(a_throttled_worker_is_not_taken_for_a_blocked_one),
        ringq_test(a_preempted_worker_is_not_taken_for_a_blocked_one),
    };
    return RUN_TESTS(tests);
}
