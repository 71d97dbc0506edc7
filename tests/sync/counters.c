/* counters.c - semaphores and wait groups. */
#include "actors.h"

static rq_sem sem;
static rq_wait_group group;

static void acquire(void *unused)
{
    (void)unused;
    assert_ok(rq_sem_acquire(&sem));
}

static void use_up_permits(void *unused)
{
    (void)unused;
    assert_ok(rq_sem_release(&sem, 2));
    assert_ok(rq_sem_try_acquire(&sem));
    assert_ok(rq_sem_acquire_until(&sem, 0));
    assert_refused(rq_sem_try_acquire(&sem), -EBUSY, "no permit");
    assert_times_out(rq_sem_acquire_until(&sem, deadline));
}

static void a_semaphore_gives_out_what_was_released(void)
{
    each_kind (kind)
        run_as(kind, use_up_permits, NULL);
}

static void permits_go_to_waiters_in_order_and_nobody_overtakes(void)
{
    struct actor actors[KINDS];
    each_kind (kind)
        start_waiting(&actors[kind], kind, acquire, NULL, &sem);
    assert_ok(rq_sem_release(&sem, 0));
    each_kind (kind) {
        assert_ok(rq_sem_release(&sem, 1));
        assert_returns(rq_sem_try_acquire(&sem), -EBUSY);
        join(&actors[kind]);
    }
}

static void permits_beyond_the_waiters_are_kept(void)
{
    struct actor actors[KINDS];
    each_kind (kind)
        start_waiting(&actors[kind], kind, acquire, NULL, &sem);
    assert_ok(rq_sem_release(&sem, KINDS + 2));
    each_kind (kind)
        join(&actors[kind]);
    assert_ok(rq_sem_try_acquire(&sem));
    assert_ok(rq_sem_try_acquire(&sem));
    assert_returns(rq_sem_try_acquire(&sem), -EBUSY);
}

static void await_group(void *unused)
{
    (void)unused;
    assert_ok(rq_wait_group_wait(&group));
}

static void fail_to_await_group(void *unused)
{
    (void)unused;
    assert_returns(rq_wait_group_try_wait(&group), -EBUSY);
    assert_times_out(rq_wait_group_wait_until(&group, deadline));
}

static void a_wait_group_releases_all_at_zero_even_if_reused_at_once(void)
{
    struct actor actors[KINDS];
    assert_ok(rq_wait_group_wait(&group));
    assert_ok(rq_wait_group_add(&group, 2));
    each_kind (kind)
        start_waiting(&actors[kind], kind, await_group, NULL, &group);
    assert_ok(rq_wait_group_done(&group));
    each_kind (kind)
        run_as(kind, fail_to_await_group, NULL);
    assert_int_equal(waiters_of(&group), KINDS);
    assert_ok(rq_wait_group_done(&group));
    assert_ok(rq_wait_group_try_wait(&group));
    assert_ok(rq_wait_group_add(&group, 1));
    each_kind (kind)
        join(&actors[kind]);
}

static void counts_neither_overflow_nor_go_below_zero(void)
{
    assert_refused(rq_wait_group_done(&group), -ERANGE, "zero");
    assert_returns(rq_wait_group_add(&group, UINT32_MAX), -EOVERFLOW);
    assert_ok(rq_wait_group_add(&group, RQ_COUNT_MAX));
    assert_refused(rq_wait_group_add(&group, 1), -EOVERFLOW, "RQ_COUNT_MAX");
    assert_ok(rq_sem_release(&sem, RQ_COUNT_MAX));
    assert_returns(rq_sem_release(&sem, 1), -EOVERFLOW);
    assert_ok(rq_sem_try_acquire(&sem));
    assert_ok(rq_sem_release(&sem, 1));
}

static void null_is_refused(void)
{
    assert_refused(rq_sem_acquire(NULL), -EINVAL, "NULL");
    assert_returns(rq_sem_try_acquire(NULL), -EINVAL);
    assert_returns(rq_sem_release(NULL, 1), -EINVAL);
    assert_refused(rq_wait_group_add(NULL, 1), -EINVAL, "NULL");
    assert_returns(rq_wait_group_done(NULL), -EINVAL);
    assert_returns(rq_wait_group_wait(NULL), -EINVAL);
    assert_returns(rq_wait_group_try_wait(NULL), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_semaphore_gives_out_what_was_released),
        ringq_test(permits_go_to_waiters_in_order_and_nobody_overtakes),
        ringq_test(permits_beyond_the_waiters_are_kept),
        ringq_test(a_wait_group_releases_all_at_zero_even_if_reused_at_once),
        ringq_test(counts_neither_overflow_nor_go_below_zero),
        ringq_test(null_is_refused),
    };
    return RUN_TESTS(tests);
}
