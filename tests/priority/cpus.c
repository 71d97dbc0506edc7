/* cpus.c - CPUs that change while the runtime runs, CPUs of a class's own, and real-time policies.
 */
#include "priority/arena.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static cpu_set_t cpus_of(int tid)
{
    cpu_set_t set;
    assert_int_equal(sched_getaffinity(tid, sizeof set, &set), 0);
    return set;
}

static bool runs_on(int tid, cpu_set_t wanted)
{
    cpu_set_t set = cpus_of(tid);
    return CPU_EQUAL(&set, &wanted);
}

/* The first or second of the caller's CPUs. */
static struct choice {
    cpu_set_t set;
    char list[16];
} choose_cpu(int skipped)
{
    if (rq_cpu_budget() < 2)
        skip_because("there is only one CPU");
    cpu_set_t all = cpus_of(0);
    int cpu = 0;
    while (!CPU_ISSET(cpu, &all) || skipped--)
        cpu++;
    struct choice choice = {0};
    CPU_SET(cpu, &choice.set);
    (void)snprintf(choice.list, sizeof choice.list, "%d", cpu);
    return choice;
}

/* As a cpuset does before Linux 6.2, and `taskset -a`. The supervisor, which is older, comes last.
 */
static void move_all_threads(cpu_set_t set)
{
    assert_int_equal(sched_setaffinity(0, sizeof set, &set), 0);
    struct thread_list threads = threads_named("rq-");
    for (int i = 0; i < threads.count; i++)
        if (strcmp(thread_name(threads.tids[i]).text, "rq-supervisor") != 0)
            (void)sched_setaffinity(threads.tids[i], sizeof set, &set);
    assert_int_equal(sched_setaffinity(threads_named("rq-super").tids[0], sizeof set, &set), 0);
}

static rq_status status_after_work(void)
{
    worker_in(RQ_QOS_DEFAULT);
    return status_now();
}

static void work_past_a_measurement(void)
{
    struct hold hold = {0};
    rq_queue *queue = QUEUE(0);
    occupy(queue, &hold);
    sleep_ms(1300);
    release_and_destroy(&hold, queue);
}

static void the_budget_and_the_pool_follow_the_affinity(void)
{
    struct choice first = choose_cpu(0);
    cpu_set_t all = cpus_of(0);
    int budget = rq_cpu_budget();
    worker_in(RQ_QOS_DEFAULT);
    move_all_threads(first.set);
    WAIT_UNTIL(status_after_work().cpus == 1 && rq_cpu_budget() == 1);
    assert_int_equal(status_now().affinity_cpus, 1);

    struct hold hold = {0};
    rq_queue *queue = QUEUE(.qos = RQ_QOS_UTILITY, .concurrency = 2);
    post(queue, hold_computing, &hold);
    gate_wait(&hold.started);
    post(queue, hold_computing, &hold);
    assert_int_equal(status_now().class_cpus[RQ_QOS_UTILITY], 1);

    move_all_threads(all);
    gate_wait_count(&hold.started, 2);
    WAIT_UNTIL(rq_cpu_budget() == budget);
    release_and_destroy(&hold, queue);
}

static void the_budget_follows_the_quota(void)
{
    choose_cpu(0);
    set_quota(".", 50000, 100000);
    assert_int_equal(status_now().cpus, 1);
    set_quota(".", 150000, 100000);
    WAIT_UNTIL(status_after_work().cpus == 2 && rq_cpu_budget() == 2);
    assert_float_equal(status_now().quota_cpus, 1.5, 0.001);
    assert_contains(status_now().cpus_note, "150%");
}

static void workers_follow_a_cpuset_and_a_class_keeps_its_cpus(void)
{
    require_v2();
    struct choice first = choose_cpu(0), second = choose_cpu(1);
    struct text whole = read_setting("..", "cpuset.cpus.effective");
    cpu_set_t all = cpus_of(0);
    write_setting("..", "cpuset.cpus", first.list);
    CONFIGURE(.class_cpus[RQ_QOS_UTILITY] = first.list);
    worker_in(RQ_QOS_UTILITY);
    assert_int_equal(status_after_work().cpus, 1);

    write_setting("..", "cpuset.cpus", whole.text);
    WAIT_UNTIL(status_after_work().affinity_cpus == CPU_COUNT(&all));
    WAIT_UNTIL(runs_on(worker_in(RQ_QOS_DEFAULT), all));
    WAIT_UNTIL(runs_on(worker_in(RQ_QOS_UTILITY), first.set));

    write_setting("..", "cpuset.cpus", second.list);
    WAIT_UNTIL(status_after_work().cpus == 1);
    assert_true(runs_on(worker_in(RQ_QOS_UTILITY), second.set));
}

static void a_quota_that_cannot_be_read_and_a_pinned_main_thread_change_nothing(void)
{
    struct choice first = choose_cpu(0);
    set_quota(".", 150000, 100000);
    rq_status before = status_after_work();
    assert_int_equal(sched_setaffinity(0, sizeof first.set, &first.set), 0);
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}), 0);
    work_past_a_measurement();
    rq_status after = status_now();
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_float_equal(after.quota_cpus, 1.5, 0.001);
    assert_int_equal(after.affinity_cpus, before.affinity_cpus);
}

static void fork_and_expect(void *cpus)
{
    int status, child = fork();
    if (child == 0)
        syscall(SYS_exit_group, !runs_on(0, *(cpu_set_t *)cpus));
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void a_class_keeps_to_its_cpus(void)
{
    struct choice first = choose_cpu(0), second = choose_cpu(1);
    cpu_set_t all = cpus_of(0);
    CONFIGURE(.class_cpus[RQ_QOS_UTILITY] = second.list);
    second.list[0] = '\0';
    int worker = worker_in(RQ_QOS_UTILITY);
    assert_true(runs_on(worker, second.set));
    assert_true(runs_on(worker_in(RQ_QOS_DEFAULT), all));
    assert_int_equal(status_now().class_cpus[RQ_QOS_UTILITY], 1);
    assert_int_equal(status_now().class_cpus[RQ_QOS_DEFAULT], rq_cpu_budget());

    rq_queue *queue = QUEUE(.qos = RQ_QOS_UTILITY);
    run_on(queue, fork_and_expect, &all);
    worker = threads_named("rq-utility-0").tids[0]; /* the one that never retires */
    move_all_threads(first.set);
    WAIT_UNTIL(status_after_work().cpus == 1 && runs_on(worker, second.set));
    destroy(queue);
}

static void only_cpus_that_the_process_may_use_count(void)
{
    struct choice first = choose_cpu(0);
    char list[64];
    (void)snprintf(list, sizeof list, " %s, 8190 - 8191\n", first.list);
    CONFIGURE(.class_cpus = {[RQ_QOS_UTILITY] = list, [RQ_QOS_BACKGROUND] = "8191"});
    assert_true(runs_on(worker_in(RQ_QOS_UTILITY), first.set));
    assert_true(runs_on(worker_in(RQ_QOS_BACKGROUND), cpus_of(0)));
    assert_int_equal(status_now().class_cpus[RQ_QOS_UTILITY], 1);
    assert_int_equal(status_now().class_cpus[RQ_QOS_BACKGROUND], rq_cpu_budget());
}

static void a_bad_list_of_cpus_is_refused(void)
{
    static const char *const lists[] = {
        "",   " ",    "a",   "-1",    "1-",  "3-1", "1,",
        ",1", "8192", "0 1", "1-2-3", "0x1", "+1",  "0-99999999999999999999"};
    for (size_t i = 0; i < COUNT(lists); i++)
        assert_refused(rq_configure(&(rq_config){.class_cpus[RQ_QOS_UTILITY] = lists[i]}), -EINVAL,
                       "class_cpus of utility");
    assert_refused(rq_configure(&(rq_config){.class_cpus[0] = "0"}), -EINVAL, "no class");
}

static void the_status_tells_the_workers_policy(void)
{
    assert_int_equal(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}), 0);
    rq_status status = status_now();
    assert_int_equal(status.own_policy, SCHED_BATCH);
    assert_int_equal(status.worker_policy,
                     sched_getscheduler(worker_in(RQ_QOS_DEFAULT)) & ~SCHED_RESET_ON_FORK);
    assert_string_equal(status.policy_note, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(the_budget_and_the_pool_follow_the_affinity),
        cgroup_test(the_budget_follows_the_quota),
        cgroup_test(workers_follow_a_cpuset_and_a_class_keeps_its_cpus),
        cgroup_test(a_quota_that_cannot_be_read_and_a_pinned_main_thread_change_nothing),
        ringq_test(a_class_keeps_to_its_cpus),
        ringq_test(only_cpus_that_the_process_may_use_count),
        ringq_test(a_bad_list_of_cpus_is_refused),
        ringq_test(the_status_tells_the_workers_policy),
    };
    return RUN_TESTS(tests);
}
