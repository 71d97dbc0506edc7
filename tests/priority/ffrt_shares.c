/* ffrt_shares.c - FFRT's cgroup attribute, where weights are in effect. */
#include "priority/arena.h"

#include <ffrt/task_ext.h>

static void assert_shares_weigh(int shares, int weight)
{
    assert_ok(
        ffrt_set_cgroup_attr(ffrt_qos_user_interactive, &(ffrt_os_sched_attr){.shares = shares}));
    assert_weight("user_interactive", weight);
}

static void shares_become_the_weight_of_the_top_class(void)
{
    become_delegate();
    CONFIGURE(.cgroup = RQ_CGROUP_ON);
    assert_shares_weigh(2048, 200);
    assert_shares_weigh(2, 1);
    assert_shares_weigh(262144, RQ_WEIGHT_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cgroup_test(shares_become_the_weight_of_the_top_class),
    };
    return RUN_TESTS(tests);
}
