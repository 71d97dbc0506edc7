/* locks.c - mutexes, conditions and read-write locks. */
#include "fixture.h"

#include <string.h>

static ffrt_mutex_t mutex;
static ffrt_cond_t cond;
static ffrt_rwlock_t rwlock;

static void run_task(ffrt_function_t body, void *arg)
{
    ffrt_queue_t queue = serial_queue();
    ffrt_queue_submit_f(queue, body, arg, NULL);
    finish(queue);
}

static void make_recursive(ffrt_mutex_t *target)
{
    ffrt_mutexattr_t attr;
    assert_int_equal(ffrt_mutexattr_init(&attr), 0);
    assert_int_equal(ffrt_mutexattr_settype(&attr, ffrt_mutex_recursive), 0);
    assert_int_equal(ffrt_mutex_init(target, &attr), 0);
    assert_int_equal(ffrt_mutexattr_destroy(&attr), 0);
}

static void null_gives_einval(void)
{
    ffrt_mutexattr_t attr = {0};
    int type;
    int results[] = {ffrt_mutexattr_init(NULL),
                     ffrt_mutexattr_destroy(NULL),
                     ffrt_mutexattr_settype(NULL, 0),
                     ffrt_mutexattr_gettype(NULL, &type),
                     ffrt_mutexattr_gettype(&attr, NULL),
                     ffrt_mutex_init(NULL, NULL),
                     ffrt_mutex_lock(NULL),
                     ffrt_mutex_trylock(NULL),
                     ffrt_mutex_unlock(NULL),
                     ffrt_mutex_destroy(NULL),
                     ffrt_cond_init(NULL, NULL),
                     ffrt_cond_signal(NULL),
                     ffrt_cond_broadcast(NULL),
                     ffrt_cond_destroy(NULL),
                     ffrt_cond_wait(NULL, &mutex),
                     ffrt_cond_wait(&cond, NULL),
                     ffrt_cond_timedwait(&cond, &mutex, NULL),
                     ffrt_rwlock_init(NULL, NULL),
                     ffrt_rwlock_rdlock(NULL),
                     ffrt_rwlock_wrlock(NULL),
                     ffrt_rwlock_tryrdlock(NULL),
                     ffrt_rwlock_trywrlock(NULL),
                     ffrt_rwlock_unlock(NULL),
                     ffrt_rwlock_destroy(NULL)};
    for (size_t i = 0; i < COUNT(results); i++)
        assert_int_equal(results[i], EINVAL);
}

static void attributes_take_only_known_values(void)
{
    ffrt_mutexattr_t attr;
    int type = -1;
    ffrt_mutexattr_init(&attr);
    assert_int_equal(ffrt_mutexattr_settype(&attr, 1), EINVAL);
    assert_int_equal(ffrt_mutexattr_gettype(&attr, &type), 0);
    assert_int_equal(type, ffrt_mutex_normal);
    attr.storage = 7;
    assert_int_equal(ffrt_mutex_init(&mutex, &attr), EINVAL);
    assert_int_equal(ffrt_rwlock_init(&rwlock, &(ffrt_rwlockattr_t){0}), EINVAL);
    assert_int_equal(ffrt_cond_init(&cond, &(ffrt_condattr_t){7}), 0);
}

static void unlock(void *target)
{
    assert_int_equal(ffrt_mutex_unlock(target), 0);
}

static void m4_a_zero_filled_mutex_works_and_has_no_owner(void)
{
    unlock(&mutex);
    assert_int_equal(ffrt_mutex_lock(&mutex), 0);
    assert_int_equal(ffrt_mutex_trylock(&mutex), EBUSY);
    run_task(unlock, &mutex);
    assert_int_equal(ffrt_mutex_trylock(&mutex), 0);

    ffrt_queue_t queue = serial_queue();
    ffrt_task_attr_t later = delayed(5 * MS_US);
    ffrt_queue_submit_f(queue, unlock, &mutex, &later);
    assert_int_equal(ffrt_mutex_lock(&mutex), 0);
    assert_int_equal(ffrt_mutex_destroy(&mutex), 0);
    finish(queue);
}

static void find_held(void *target)
{
    unlock(target);
    assert_int_equal(ffrt_mutex_trylock(target), EBUSY);
}

static void lock_thrice_unlock_twice(void *target)
{
    assert_int_equal(ffrt_mutex_lock(target), 0);
    ffrt_usleep(100);
    assert_int_equal(ffrt_mutex_lock(target), 0);
    assert_int_equal(ffrt_mutex_trylock(target), 0);
    unlock(target);
    unlock(target);
}

static void m3_a_recursive_mutex_belongs_to_one_task(void)
{
    make_recursive(&mutex);
    lock_thrice_unlock_twice(&mutex);
    run_task(find_held, &mutex);
    unlock(&mutex);

    ffrt_queue_t queue = serial_queue();
    ffrt_queue_submit_f(queue, lock_thrice_unlock_twice, &mutex, NULL);
    ffrt_queue_submit_f(queue, find_held, &mutex, NULL);
    finish(queue);
}

static void storage_at_either_alignment_is_enough(void)
{
    _Alignas(8) uint32_t words[3 * 17 + 2];
    for (int offset = 1; offset <= 2; offset++) {
        memset(words, 0xff, sizeof words);
        ffrt_mutex_t *own_mutex = (void *)&words[offset];
        ffrt_cond_t *own_cond = (void *)&words[offset + 17];
        ffrt_rwlock_t *own_rwlock = (void *)&words[offset + 34];
        ffrt_mutex_init(own_mutex, NULL);
        ffrt_cond_init(own_cond, NULL);
        ffrt_rwlock_init(own_rwlock, NULL);
        assert_int_equal(ffrt_mutex_trylock(own_mutex), 0);
        assert_int_equal(ffrt_cond_timedwait(own_cond, own_mutex, &(struct timespec){0}),
                         ETIMEDOUT);
        assert_int_equal(ffrt_rwlock_trywrlock(own_rwlock), 0);
        make_recursive(own_mutex);
        lock_thrice_unlock_twice(own_mutex);
        for (int gap = offset - 1; gap < (int)COUNT(words); gap += 17)
            assert_int_equal(words[gap], UINT32_MAX);
    }
}

static void time_out(void *unused)
{
    (void)unused;
    ffrt_mutex_lock(&mutex);
    uint64_t deadline = now_ns() + 3 * MS_NS;
    struct timespec uncarried = {0, (long)deadline}, negative = {-5, 0};
    assert_int_equal(ffrt_cond_timedwait(&cond, &mutex, &uncarried), ETIMEDOUT);
    assert_true(now_ns() >= deadline);
    assert_int_equal(ffrt_cond_timedwait(&cond, &mutex, &negative), ETIMEDOUT);
    assert_int_equal(ffrt_mutex_trylock(&mutex), EBUSY);
    unlock(&mutex);
}

static void a_timed_wait_is_monotonic_and_returns_with_the_mutex(void)
{
    time_out(NULL);
    run_task(time_out, NULL);
}

static struct gate waiting;

static void wait_for_ages(void *unused)
{
    (void)unused;
    ffrt_mutex_lock(&mutex);
    gate_open(&waiting);
    assert_int_equal(ffrt_cond_timedwait(&cond, &mutex, &(struct timespec){INT64_MAX, 0}), 0);
    unlock(&mutex);
}

static void signal_and_broadcast_end_waits(void)
{
    ffrt_queue_t queue = concurrent_queue(3);
    for (int i = 0; i < 3; i++)
        ffrt_queue_submit_f(queue, wait_for_ages, NULL, NULL);
    gate_wait_count(&waiting, 3);
    ffrt_mutex_lock(&mutex);
    assert_int_equal(ffrt_cond_signal(&cond), 0);
    unlock(&mutex);
    assert_int_equal(ffrt_cond_broadcast(&cond), 0);
    assert_int_equal(ffrt_cond_destroy(&cond), 0);
    ffrt_queue_destroy(queue);
}

static void a_wait_without_a_locked_normal_mutex_is_refused(void)
{
    capture_begin();
    int unlocked = ffrt_cond_wait(&cond, &mutex);
    make_recursive(&mutex);
    ffrt_mutex_lock(&mutex);
    int recursive = ffrt_cond_wait(&cond, &mutex);
    assert_contains(capture_end(), "did not wait");
    assert_int_equal(unlocked, EINVAL);
    assert_int_equal(recursive, EINVAL);
}

static void write_once(void *unused)
{
    (void)unused;
    assert_int_equal(ffrt_rwlock_wrlock(&rwlock), 0);
    assert_int_equal(ffrt_rwlock_tryrdlock(&rwlock), EBUSY);
    assert_int_equal(ffrt_rwlock_unlock(&rwlock), 0);
}

static void a_waiting_writer_holds_off_new_readers(void)
{
    assert_int_equal(ffrt_rwlock_unlock(&rwlock), 0);
    assert_int_equal(ffrt_rwlock_rdlock(&rwlock), 0);
    assert_int_equal(ffrt_rwlock_trywrlock(&rwlock), EBUSY);
    ffrt_queue_t queue = serial_queue();
    ffrt_queue_submit_f(queue, write_once, NULL, NULL);
    WAIT_UNTIL(ffrt_rwlock_tryrdlock(&rwlock) == EBUSY || ffrt_rwlock_unlock(&rwlock));
    ffrt_rwlock_unlock(&rwlock);
    finish(queue);
    assert_int_equal(ffrt_rwlock_destroy(&rwlock), 0);
}

static struct gate first_hold, second_hold;

static void lock_twice(void *as_writer)
{
    assert_int_equal(as_writer ? ffrt_rwlock_trywrlock(&rwlock) : ffrt_rwlock_wrlock(&rwlock), 0);
    assert_int_equal(ffrt_rwlock_trywrlock(&rwlock), EBUSY);
    assert_int_equal(ffrt_rwlock_tryrdlock(&rwlock), EBUSY);
    gate_open(&first_hold);
    assert_int_equal(as_writer ? ffrt_rwlock_wrlock(&rwlock) : ffrt_rwlock_rdlock(&rwlock), 0);
    gate_open(&second_hold);
}

static void a_writer_that_locks_again_waits_until_anyone_unlocks(void)
{
    ffrt_queue_attr_t attr;
    ffrt_queue_attr_init(&attr);
    for (unsigned round = 0; round < 4; round++) {
        ffrt_queue_attr_set_thread_mode(&attr, round >= 2);
        ffrt_queue_t queue = ffrt_queue_create(ffrt_queue_serial, "writer", &attr);
        ffrt_queue_submit_f(queue, lock_twice, round % 2 ? &rwlock : NULL, NULL);
        WAIT_UNTIL(gate_count(&first_hold) == round + 1);
        dawdle(NULL);
        assert_int_equal(gate_count(&second_hold), round);
        ffrt_rwlock_unlock(&rwlock);
        finish(queue);
        assert_int_equal(ffrt_rwlock_trywrlock(&rwlock), EBUSY);
        ffrt_rwlock_unlock(&rwlock);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(null_gives_einval),
        isolated_test(attributes_take_only_known_values),
        isolated_test(m4_a_zero_filled_mutex_works_and_has_no_owner),
        isolated_test(m3_a_recursive_mutex_belongs_to_one_task),
        isolated_test(storage_at_either_alignment_is_enough),
        isolated_test(a_timed_wait_is_monotonic_and_returns_with_the_mutex),
        isolated_test(signal_and_broadcast_end_waits),
        isolated_test(a_wait_without_a_locked_normal_mutex_is_refused),
        isolated_test(a_waiting_writer_holds_off_new_readers),
        isolated_test(a_writer_that_locks_again_waits_until_anyone_unlocks),
    };
    return RUN_TESTS(tests);
}
