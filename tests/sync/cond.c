/* cond.c - condition variables. */
#include "actors.h"

#include <string.h>

static rq_mutex mutex;
static rq_cond cond;

static void wait_and_note(void *label)
{
    assert_ok(rq_mutex_lock(&mutex));
    assert_ok(rq_cond_wait(&cond, &mutex));
    note_run(label);
    assert_ok(rq_mutex_unlock(&mutex));
}

static void start_waiters(struct actor actors[KINDS])
{
    char *labels[] = {"a", "b", "c"};
    each_kind (kind)
        start_waiting(&actors[kind], kind, wait_and_note, labels[kind], &cond);
}

static void a_signal_ends_only_the_oldest_wait(void)
{
    struct actor actors[KINDS];
    start_waiters(actors);
    each_kind (kind) {
        assert_ok(rq_cond_signal(&cond));
        assert_int_equal(waiters_of(&cond), KINDS - 1 - kind);
        join(&actors[kind]);
    }
    assert_string_equal(ran(), "abc");
}

static void a_broadcast_ends_every_wait_with_or_without_the_mutex(void)
{
    for (int holds = 0; holds < 2; holds++) {
        struct actor actors[KINDS];
        start_waiters(actors);
        assert_ok(holds ? rq_mutex_lock(&mutex) : 0);
        assert_ok(rq_cond_broadcast(&cond));
        assert_ok(holds ? rq_mutex_unlock(&mutex) : 0);
        each_kind (kind)
            join(&actors[kind]);
    }
}

static void time_out(void *unused)
{
    (void)unused;
    assert_refused(rq_cond_wait(&cond, &mutex), -EPERM, "does not hold");
    assert_ok(rq_cond_signal(&cond));
    assert_ok(rq_mutex_lock(&mutex));
    assert_returns(rq_cond_wait_until(&cond, &mutex, 0), -ETIMEDOUT);
    assert_times_out(rq_cond_wait_until(&cond, &mutex, deadline));
    assert_ok(rq_mutex_unlock(&mutex));
}

static void a_wait_times_out_with_the_mutex_held_and_no_earlier_signal_counts(void)
{
    each_kind (kind)
        run_as(kind, time_out, NULL);
}

static struct gate has_mutex;
static atomic_bool may_leave;

static void time_out_until_told(void *unused)
{
    (void)unused;
    assert_ok(rq_mutex_lock(&mutex));
    gate_open(&has_mutex);
    while (!may_leave)
        assert_returns(rq_cond_wait_until(&cond, &mutex, rq_after(RQ_MS(2))), -ETIMEDOUT);
    assert_ok(rq_mutex_unlock(&mutex));
}

static void a_wait_that_has_timed_out_but_not_returned_takes_no_signal(void)
{
    each_kind (kind) {
        struct actor hasty, patient;
        may_leave = false;
        start_waiting(&patient, kind, wait_and_note, "a", &cond);
        start(&hasty, kind, time_out_until_told, NULL);
        gate_wait_count(&has_mutex, kind + 1);
        assert_ok(rq_mutex_lock(&mutex));
        WAIT_UNTIL(waiters_of(&mutex) == 1);
        may_leave = true;
        assert_ok(rq_cond_broadcast(&cond));
        assert_ok(rq_cond_destroy(&cond));
        assert_ok(rq_mutex_unlock(&mutex));
        join(&hasty);
        join(&patient);
    }
    assert_string_equal(ran(), "aaa");
}

static void it_can_be_destroyed_once_every_waiter_is_signalled(void)
{
    struct actor actors[KINDS];
    start_waiters(actors);
    assert_ok(rq_mutex_lock(&mutex));
    assert_refused(rq_cond_destroy(&cond), -EBUSY, "waiter");
    assert_ok(rq_cond_broadcast(&cond));
    assert_ok(rq_cond_destroy(&cond));
    memset(&cond, 0xff, sizeof cond);
    assert_ok(rq_mutex_unlock(&mutex));
    each_kind (kind)
        join(&actors[kind]);
}

static void unlock_unowned(void *unused)
{
    (void)unused;
    assert_ok(rq_mutex_unlock_unowned(&mutex));
}

static void anothers_unlock_delivers_the_signal_of_an_unowned_mutexs_locker(void)
{
    struct actor waiter;
    start_waiting(&waiter, FIBER, wait_and_note, "", &cond);
    assert_ok(rq_mutex_lock_unowned_until(&mutex, RQ_FOREVER));
    assert_ok(rq_cond_signal(&cond));
    run_as(THREAD, unlock_unowned, NULL);
    join(&waiter);
}

static void null_is_refused(void)
{
    assert_refused(rq_cond_wait(NULL, &mutex), -EINVAL, "condition");
    assert_refused(rq_cond_wait(&cond, NULL), -EINVAL, "mutex");
    assert_returns(rq_cond_signal(NULL), -EINVAL);
    assert_returns(rq_cond_broadcast(NULL), -EINVAL);
    assert_returns(rq_cond_destroy(NULL), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_signal_ends_only_the_oldest_wait),
        ringq_test(a_broadcast_ends_every_wait_with_or_without_the_mutex),
        ringq_test(a_wait_times_out_with_the_mutex_held_and_no_earlier_signal_counts),
        ringq_test(a_wait_that_has_timed_out_but_not_returned_takes_no_signal),
        ringq_test(it_can_be_destroyed_once_every_waiter_is_signalled),
        ringq_test(anothers_unlock_delivers_the_signal_of_an_unowned_mutexs_locker),
        ringq_test(null_is_refused),
    };
    return RUN_TESTS(tests);
}
