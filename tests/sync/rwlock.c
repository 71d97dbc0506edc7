/* rwlock.c - read-write locks. */
#include "actors.h"

static rq_rwlock lock;

static void read_and_note(void *label)
{
    assert_ok(rq_rwlock_read(&lock));
    note_run(label);
    assert_ok(rq_rwlock_unlock(&lock));
}

static void write_and_note(void *label)
{
    assert_ok(rq_rwlock_write(&lock));
    note_run(label);
    assert_ok(rq_rwlock_unlock(&lock));
}

static void fail_to_write(void *unused)
{
    (void)unused;
    assert_returns(rq_rwlock_try_write(&lock), -EBUSY);
    assert_times_out(rq_rwlock_write_until(&lock, deadline));
}

static void fail_to_read(void *unused)
{
    (void)unused;
    assert_returns(rq_rwlock_try_read(&lock), -EBUSY);
    assert_times_out(rq_rwlock_read_until(&lock, deadline));
}

static void readers_share_it_and_a_writer_does_not(void)
{
    each_kind (kind) {
        assert_ok(rq_rwlock_try_read(&lock));
        run_as(kind, read_and_note, "");
        run_as(kind, fail_to_write, NULL);
        assert_ok(rq_rwlock_unlock(&lock));

        assert_ok(rq_rwlock_try_write(&lock));
        run_as(kind, fail_to_read, NULL);
        run_as(kind, fail_to_write, NULL);
        assert_ok(rq_rwlock_unlock(&lock));
    }
    assert_refused(rq_rwlock_unlock(&lock), -EPERM, "nobody");
}

static void a_waiting_writer_holds_off_new_readers_and_they_the_next_writer(void)
{
    struct actor actors[4];
    assert_ok(rq_rwlock_read(&lock));
    start_waiting(&actors[0], FIBER, write_and_note, "W", &lock);
    assert_returns(rq_rwlock_try_read(&lock), -EBUSY);
    start_waiting(&actors[1], THREAD, read_and_note, "r", &lock);
    start_waiting(&actors[2], THREAD_TASK, write_and_note, "X", &lock);
    start_waiting(&actors[3], FIBER, read_and_note, "s", &lock);
    assert_ok(rq_rwlock_unlock(&lock));
    for (size_t i = 0; i < COUNT(actors); i++)
        join(&actors[i]);
    assert_string_equal(ran(), "WrXs");
}

static void read_with_the_others(void *readers)
{
    assert_ok(rq_rwlock_read(&lock));
    assert_ok(rq_wait_group_done(readers));
    assert_ok(rq_wait_group_wait_until(readers, patiently()));
    assert_ok(rq_rwlock_unlock(&lock));
}

static void waiting_readers_are_let_in_together(void)
{
    struct actor actors[KINDS];
    rq_wait_group readers = {0};
    assert_ok(rq_wait_group_add(&readers, KINDS));
    assert_ok(rq_rwlock_write(&lock));
    each_kind (kind)
        start_waiting(&actors[kind], kind, read_with_the_others, &readers, &lock);
    assert_ok(rq_rwlock_unlock(&lock));
    each_kind (kind)
        join(&actors[kind]);
}

static struct gate reader_was_held_off;

static void keep_failing_to_write(void *unused)
{
    (void)unused;
    while (!gate_is_open(&reader_was_held_off))
        assert_returns(rq_rwlock_write_until(&lock, rq_after(RQ_MS(5))), -ETIMEDOUT);
}

static void a_writer_that_gives_up_lets_in_the_readers_behind_it(void)
{
    struct actor writer;
    assert_ok(rq_rwlock_read(&lock));
    start(&writer, FIBER, keep_failing_to_write, NULL);
    WAIT_UNTIL(rq_rwlock_try_read(&lock) || rq_rwlock_unlock(&lock));
    assert_ok(rq_rwlock_read_until(&lock, patiently()));
    gate_open(&reader_was_held_off);
    join(&writer);
}

static struct gate hogging, served;

static void hog(void *unused)
{
    (void)unused;
    while (!gate_is_open(&served)) {
        assert_ok(rq_rwlock_write(&lock));
        gate_open(&hogging);
        for (uint64_t until = rq_after(RQ_US(200)); rq_now() < until;)
            rq_yield();
        assert_ok(rq_rwlock_unlock(&lock));
    }
}

/* On one worker, the others run only while the hog has the lock, so they lose every race. */
static void nobody_is_starved_by_a_writer_that_keeps_relocking(void)
{
    CONFIGURE(.cpus = 1);
    struct actor greedy;
    start(&greedy, FIBER, hog, NULL);
    gate_wait(&hogging);
    run_as(FIBER, read_and_note, "r");
    run_as(FIBER, write_and_note, "W");
    gate_open(&served);
    join(&greedy);
}

static void relock(void *unused)
{
    (void)unused;
    assert_ok(rq_rwlock_write(&lock));
    rq_sleep(RQ_MS(1));
    assert_refused(rq_rwlock_write(&lock), -EDEADLK, "for writing");
    assert_returns(rq_rwlock_read(&lock), -EDEADLK);
    assert_ok(rq_rwlock_unlock(&lock));
}

static void promise_8_a_writer_that_locks_again_is_a_deadlock(void)
{
    each_kind (kind)
        run_as(kind, relock, NULL);
}

static void null_is_refused(void)
{
    assert_refused(rq_rwlock_read(NULL), -EINVAL, "NULL");
    assert_returns(rq_rwlock_write(NULL), -EINVAL);
    assert_returns(rq_rwlock_try_read(NULL), -EINVAL);
    assert_returns(rq_rwlock_try_write(NULL), -EINVAL);
    assert_returns(rq_rwlock_unlock(NULL), -EINVAL);
}

static void fail_to_unlock(void *unused)
{
    (void)unused;
    assert_refused(rq_rwlock_unlock(&lock), -EPERM, "another caller");
    assert_returns(rq_rwlock_try_read(&lock), -EBUSY);
}

static void unlock(void *unused)
{
    (void)unused;
    assert_ok(rq_rwlock_unlock(&lock));
}

static void only_the_writer_may_unlock_unless_it_locked_for_anyone(void)
{
    for (enum kind kind = 0; kind < KINDS; kind++) {
        assert_ok(rq_rwlock_write(&lock));
        run_as(kind, fail_to_unlock, NULL);
        assert_ok(rq_rwlock_unlock(&lock));

        assert_ok(rq_rwlock_write_unowned_until(&lock, 0));
        run_as(kind, unlock, NULL);
    }
    assert_refused(rq_rwlock_unlock(&lock), -EPERM, "nobody");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(readers_share_it_and_a_writer_does_not),
        ringq_test(a_waiting_writer_holds_off_new_readers_and_they_the_next_writer),
        ringq_test(waiting_readers_are_let_in_together),
        ringq_test(a_writer_that_gives_up_lets_in_the_readers_behind_it),
        ringq_test(nobody_is_starved_by_a_writer_that_keeps_relocking),
        ringq_test(promise_8_a_writer_that_locks_again_is_a_deadlock),
        ringq_test(null_is_refused),
        ringq_test(only_the_writer_may_unlock_unless_it_locked_for_anyone),
    };
    return RUN_TESTS(tests);
}
