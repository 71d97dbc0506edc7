/* crowding.c - when a class keeps to one worker, under simulated loads. */
#include "sched/monitor/crowding.h"
#include "support/native.h"

/* Nanoseconds for each operation; 0 while a worker is stuck. */
struct load {
    int cpus;
    uint64_t alone, together;
};

static struct rq_crowding crowding;
static uint64_t clock_ns = RQ_SEC(1);

/* Return: for how many of the @ms there was one worker. */
static unsigned run(struct load load, unsigned ms)
{
    unsigned alone = 0;
    while (ms--) {
        uint64_t each = crowding.is_alone ? load.alone : load.together;
        alone += crowding.is_alone;
        clock_ns += RQ_MS(1);
        rq_crowding_tick(&crowding, each ? RQ_MS(1) / each : 0, crowding.is_alone ? 1 : load.cpus,
                         clock_ns, RQ_MS(1));
    }
    return alone;
}

static const struct load crowded = {2, 60, 500}, scaling = {2, 100, 50};

static void workers_that_hinder_each_other_give_way_to_one(void)
{
    assert_in_range(run(crowded, 10), 8, 9);
    assert_in_range(run(crowded, 10000), 9950, 9999);
}

static void work_that_scales_loses_little_to_the_trials(void)
{
    assert_in_range(run(scaling, 10000), 1, 25);
    run((struct load){64, 1000, 16}, 60000);
    assert_in_range(run((struct load){64, 1000, 16}, 60000), 1, 4);
}

static void a_load_that_one_worker_merely_keeps_up_with_keeps_them_all(void)
{
    assert_in_range(run((struct load){2, 500, 500}, 10000), 1, 25);
}

static void there_is_no_trial_that_one_worker_could_not_win(void)
{
    assert_int_equal(run((struct load){2, 100, 5000}, 1000), 0);
    assert_int_equal(run((struct load){64, 100, 2}, 1000), 0);
    assert_int_equal(run((struct load){1, 100, 100}, 1000), 0);
}

static void a_long_task_or_slower_work_brings_the_others_back_in_one_tick(void)
{
    const struct load changes[] = {{2, 0, 0}, {2, 100, 50}, {2, 10000, 5000}};
    for (size_t i = 0; i < COUNT(changes); i++) {
        run(crowded, 2000);
        while (run(crowded, 3) < 3 || !crowding.is_alone) {
        }
        assert_int_equal(run(changes[i], 5), 1);
    }
}

static void a_change_of_load_is_followed_both_ways(void)
{
    for (int round = 0; round < 3; round++) {
        run(crowded, 520);
        assert_in_range(run(crowded, 1000), 990, 1000);
        run((struct load){2, 60, 30}, 260);
        assert_in_range(run(scaling, 1000), 0, 10);
    }
}

static void longer_tasks_that_keep_coming_seldom_find_one_worker(void)
{
    unsigned found = 0;
    for (int task = 0; task < 500; task++) {
        run(crowded, 19);
        found += run((struct load){2, 200, 500}, 1);
    }
    assert_in_range(found, 1, 25);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(workers_that_hinder_each_other_give_way_to_one),
        isolated_test(work_that_scales_loses_little_to_the_trials),
        isolated_test(a_load_that_one_worker_merely_keeps_up_with_keeps_them_all),
        isolated_test(there_is_no_trial_that_one_worker_could_not_win),
        isolated_test(a_long_task_or_slower_work_brings_the_others_back_in_one_tick),
        isolated_test(longer_tasks_that_keep_coming_seldom_find_one_worker),
        isolated_test(a_change_of_load_is_followed_both_ways),
    };
    return RUN_TESTS(tests);
}
