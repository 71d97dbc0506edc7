/* races.c - wakes, timeouts and destruction at once, among fibers, thread tasks and threads.
 * Waits without a deadline show a lost wake-up; sanitizers show a late touch. */
#include "actors.h"

#include <stdlib.h>
#include <string.h>

enum {
    RACERS = 2 * KINDS,
    RACE_MS = 120,
    LEAST_ROUNDS = 30
};

struct racer {
    struct actor actor;
    struct rng rng;
    void (*round)(struct rng *rng);
};

static uint64_t race_ends;

static bool race_goes_on(int rounds)
{
    return rounds < LEAST_ROUNDS || rq_now() < race_ends;
}

static void run_rounds(void *arg)
{
    struct racer *racer = arg;
    for (int rounds = 0; race_goes_on(rounds); rounds++)
        racer->round(&racer->rng);
}

static void race(void (*round)(struct rng *rng))
{
    struct racer racers[RACERS];
    struct rng rng = rng_seeded();
    race_ends = rq_after(RQ_MS(RACE_MS));
    for (int i = 0; i < RACERS; i++) {
        racers[i].rng = rng_split(&rng);
        racers[i].round = round;
        start(&racers[i].actor, (enum kind)(i % KINDS), run_rounds, &racers[i]);
    }
    for (int i = 0; i < RACERS; i++)
        join(&racers[i].actor);
}

/* About as far off as the wake-up that it races. */
static uint64_t soon(struct rng *rng)
{
    return rq_after(rng_below(rng, 2U << (8 + rng_below(rng, 10))));
}

static uint64_t soon_or_never(struct rng *rng)
{
    return rng_one_in(rng, 3) ? RQ_FOREVER : soon(rng);
}

static bool succeeded(int result)
{
    if (result != -ETIMEDOUT)
        assert_ok(result);
    return !result;
}

static void dally(struct rng *rng)
{
    if (rng_one_in(rng, 8))
        rq_sleep_until(soon(rng));
    else if (rng_one_in(rng, 8))
        rq_yield();
}

static rq_mutex mutex;
static rq_cond cond;
static long guarded; /* not atomic, so that TSan checks the ordering */
static atomic_long expected;

static void increment(struct rng *rng)
{
    long before = guarded;
    dally(rng);
    guarded = before + 1;
    atomic_fetch_add_explicit(&expected, 1, memory_order_relaxed);
}

static void mutex_round(struct rng *rng)
{
    bool unowned = rng_one_in(rng, 4);
    if (!succeeded((unowned ? rq_mutex_lock_unowned_until
                            : rq_mutex_lock_until)(&mutex, soon_or_never(rng))))
        return;
    increment(rng);
    assert_ok((unowned ? rq_mutex_unlock_unowned : rq_mutex_unlock)(&mutex));
}

static void a_mutex_excludes_under_racing_timeouts(void)
{
    race(mutex_round);
    assert_int_equal(guarded, expected);
    assert_ok(rq_mutex_try_lock(&mutex));
}

static rq_recursive_mutex recursive;

static void recursive_round(struct rng *rng)
{
    if (!succeeded(rq_recursive_mutex_lock_until(&recursive, soon_or_never(rng))))
        return;
    increment(rng);
    assert_ok(rq_recursive_mutex_lock(&recursive));
    assert_ok(rq_recursive_mutex_unlock(&recursive));
    increment(rng);
    assert_ok(rq_recursive_mutex_unlock(&recursive));
}

static void a_recursive_mutex_follows_its_task_between_threads(void)
{
    race(recursive_round);
    assert_int_equal(guarded, expected);
}

static bool token_is_out;

/* One signal for each return of the token, so a signal that a timeout swallowed leaves the others
 * waiting for good. */
static void token_round(struct rng *rng)
{
    bool unowned = rng_one_in(rng, 2), wanted = true;
    int (*lock)(rq_mutex *, uint64_t) = unowned ? rq_mutex_lock_unowned_until : rq_mutex_lock_until;
    int (*unlock)(rq_mutex *) = unowned ? rq_mutex_unlock_unowned : rq_mutex_unlock;
    assert_ok(lock(&mutex, RQ_FOREVER));
    while (wanted && token_is_out)
        wanted = succeeded(rq_cond_wait_until(&cond, &mutex, soon_or_never(rng)));
    token_is_out |= wanted;
    assert_ok(unlock(&mutex));
    if (!wanted)
        return;
    increment(rng);

    bool signals_inside = rng_one_in(rng, 2);
    int (*notify)(rq_cond *) = rng_one_in(rng, 16) ? rq_cond_broadcast : rq_cond_signal;
    assert_ok(lock(&mutex, RQ_FOREVER));
    token_is_out = false;
    assert_ok(signals_inside ? notify(&cond) : 0);
    dally(rng);
    assert_ok(unlock(&mutex));
    assert_ok(signals_inside ? 0 : notify(&cond));
}

static void a_condition_loses_no_signal_to_a_timeout(void)
{
    race(token_round);
    assert_int_equal(guarded, expected);
    assert_ok(rq_cond_destroy(&cond));
}

static rq_rwlock rwlock;

static void rwlock_round(struct rng *rng)
{
    bool writes = rng_one_in(rng, 3);
    if (!succeeded(
            (writes ? rq_rwlock_write_until : rq_rwlock_read_until)(&rwlock, soon_or_never(rng))))
        return;
    if (writes) {
        increment(rng);
    } else {
        long before = guarded;
        dally(rng);
        assert_int_equal(guarded, before);
    }
    assert_ok(rq_rwlock_unlock(&rwlock));
}

static void a_read_write_lock_excludes_under_racing_timeouts(void)
{
    race(rwlock_round);
    assert_int_equal(guarded, expected);
    assert_ok(rq_rwlock_try_write(&rwlock));
}

static rq_sem sem;
static struct occupancy permitted = {.limit = 3};

static void sem_round(struct rng *rng)
{
    if (!succeeded(rq_sem_acquire_until(&sem, soon_or_never(rng))))
        return;
    unsigned held = 1 + succeeded(rq_sem_acquire_until(&sem, soon(rng)));
    occupancy_enter(&permitted);
    dally(rng);
    occupancy_leave(&permitted);
    assert_ok(rq_sem_release(&sem, held));
}

static void a_semaphore_neither_loses_nor_invents_a_permit(void)
{
    assert_ok(rq_sem_release(&sem, (unsigned)permitted.limit));
    race(sem_round);
    for (int i = 0; i < permitted.limit; i++)
        assert_ok(rq_sem_try_acquire(&sem));
    assert_returns(rq_sem_try_acquire(&sem), -EBUSY);
}

static rq_wait_group group;

static void group_round(struct rng *rng)
{
    assert_ok(rq_wait_group_add(&group, 1));
    assert_returns(rq_wait_group_wait_until(&group, soon(rng)), -ETIMEDOUT);
    assert_ok(rq_wait_group_done(&group));
    succeeded(rq_wait_group_wait_until(&group, soon_or_never(rng)));
}

static void a_wait_group_releases_its_waiters_under_racing_timeouts(void)
{
    race(group_round);
    assert_ok(rq_wait_group_try_wait(&group));
}

/* A helper releases each object in turn, and its waiter frees it the moment that it can. */
struct perishable {
    rq_mutex *mutex, *cond_mutex;
    rq_rwlock *rwlock;
    rq_sem *sem, *ready;
    rq_wait_group *group;
    rq_cond *cond;
    struct rng rng;
    bool signalled;
};

static void *fresh(size_t size)
{
    void *object = calloc(1, size);
    assert_non_null(object);
    return object;
}

/* Whoever touches it later finds it locked, and its lists wild. */
static void scribble_and_free(void *object, size_t size)
{
    static void *(*volatile const fill)(void *, int, size_t) = memset;
    free(fill(object, 0x55, size));
}

#define perish(object) scribble_and_free(object, sizeof *(object))

static void release_each(void *arg)
{
    struct perishable *shared = arg, own = *shared;
    assert_ok(rq_mutex_lock(own.mutex));
    assert_ok(rng_one_in(&own.rng, 2) ? rq_rwlock_read(own.rwlock) : rq_rwlock_write(own.rwlock));
    assert_ok(rq_sem_release(own.ready, 1));
    dally(&own.rng);
    assert_ok(rq_mutex_unlock(own.mutex));
    dally(&own.rng);
    assert_ok(rq_rwlock_unlock(own.rwlock));
    dally(&own.rng);
    assert_ok(rq_sem_release(own.sem, 2));
    dally(&own.rng);
    assert_ok(rq_wait_group_done(own.group));
    dally(&own.rng);
    assert_ok(rq_mutex_lock(own.cond_mutex));
    shared->signalled = true;
    assert_ok(rq_cond_signal(own.cond));
    assert_ok(rq_mutex_unlock(own.cond_mutex));
}

static rq_queue *helpers[2];

#define INSIST(call)         \
    while (!succeeded(call)) \
    (void)0

static void perishing_round(struct rng *rng)
{
    struct perishable all = {fresh(sizeof(rq_mutex)),  fresh(sizeof(rq_mutex)),
                             fresh(sizeof(rq_rwlock)), fresh(sizeof(rq_sem)),
                             fresh(sizeof(rq_sem)),    fresh(sizeof(rq_wait_group)),
                             fresh(sizeof(rq_cond)),   .rng = rng_split(rng)};
    assert_ok(rq_wait_group_add(all.group, 1));
    post(helpers[rng_below(rng, 2)], release_each, &all);
    INSIST(rq_sem_acquire_until(all.ready, soon_or_never(rng)));
    perish(all.ready);
    INSIST(rq_mutex_lock_until(all.mutex, soon_or_never(rng)));
    perish(all.mutex);
    INSIST(rq_rwlock_write_until(all.rwlock, soon_or_never(rng)));
    perish(all.rwlock);
    INSIST(rq_sem_acquire_until(all.sem, soon_or_never(rng)));
    perish(all.sem);
    INSIST(rq_wait_group_wait_until(all.group, soon_or_never(rng)));
    perish(all.group);
    assert_ok(rq_mutex_lock(all.cond_mutex));
    while (!all.signalled)
        succeeded(rq_cond_wait_until(all.cond, all.cond_mutex, soon_or_never(rng)));
    perish(all.cond);
    perish(all.cond_mutex);
}

static void race_with_helpers(void (*round)(struct rng *rng))
{
    for (int i = 0; i < 2; i++)
        helpers[i] = QUEUE(.fibers = i, .concurrency = RACERS);
    race(round);
    for (int i = 0; i < 2; i++)
        destroy(helpers[i]);
}

static void each_object_can_be_freed_while_its_releaser_is_still_in_the_call(void)
{
    race_with_helpers(perishing_round);
}

struct doomed {
    rq_mutex mutex;
    rq_cond *cond;
    rq_sem waiting;
    uint64_t deadline;
};

static void wait_once(void *arg)
{
    struct doomed *doomed = arg;
    assert_ok(rq_mutex_lock(&doomed->mutex));
    assert_ok(rq_sem_release(&doomed->waiting, 1));
    succeeded(rq_cond_wait_until(doomed->cond, &doomed->mutex, doomed->deadline));
    assert_ok(rq_mutex_unlock(&doomed->mutex));
}

static void destroying_round(struct rng *rng)
{
    struct doomed doomed = {.cond = fresh(sizeof(rq_cond)), .deadline = soon(rng)};
    rq_task *waiter = submit(helpers[rng_below(rng, 2)], wait_once, &doomed, NULL);
    assert_ok(rq_sem_acquire(&doomed.waiting));
    assert_ok(rq_mutex_lock(&doomed.mutex));
    assert_ok(rq_mutex_unlock(&doomed.mutex));
    dally(rng);
    assert_ok(rq_cond_broadcast(doomed.cond));
    assert_ok(rq_cond_destroy(doomed.cond));
    perish(doomed.cond);
    assert_int_equal(outcome(waiter), RQ_TASK_DONE);
}

static void a_condition_can_be_destroyed_while_its_waiter_times_out(void)
{
    race_with_helpers(destroying_round);
}

struct ticker {
    rq_timer *timer;
    int calls, last_call;
    int ends;
};

static void tick(void *arg)
{
    struct ticker *ticker = arg;
    assert_int_equal(ticker->ends, 0);
    rq_yield();
    if (++ticker->calls == ticker->last_call)
        assert_ok(rq_timer_stop(ticker->timer, RQ_FOREVER));
    assert_true(ticker->calls <= ticker->last_call);
}

static void count_end(void *ticker)
{
    ((struct ticker *)ticker)->ends++;
}

static void stop_timer(void *ticker)
{
    assert_ok(rq_timer_stop(((struct ticker *)ticker)->timer, RQ_FOREVER));
}

static void timer_round(struct rng *rng)
{
    rq_queue *queue = QUEUE(.fibers = rng_one_in(rng, 2), .concurrency = (int)rng_below(rng, 3),
                            .capacity = 1, .eager = rng_one_in(rng, 2));
    struct ticker ticker = {.last_call = 1 + (int)rng_below(rng, 5)};
    rq_timer_opts opts = {.delay_ns = rng_below(rng, 20000),
                          .period_ns = rng_below(rng, 4) * RQ_US(10),
                          .on_end = count_end};
    assert_ok(rq_timer_start(queue, tick, &ticker, &opts, &ticker.timer));
    rq_task *stopper =
        SUBMIT(helpers[rng_below(rng, 2)], stop_timer, &ticker, .delay_ns = rng_below(rng, 200000));
    rq_task_opts filler = {.delay_ns = rng_below(rng, 50000)};
    succeeded(rq_submit_wait(queue, do_nothing, NULL, &filler, NULL, soon(rng)));
    dally(rng);
    if (rng_one_in(rng, 3))
        rq_queue_cancel_all(queue);
    if (rng_one_in(rng, 2)) {
        stop_timer(&ticker);
        assert_int_equal(ticker.ends, 1);
    }
    destroy(queue);
    assert_int_equal(outcome(stopper), RQ_TASK_DONE);
    assert_int_equal(ticker.ends, 1);
    rq_timer_release(ticker.timer);
}

static void a_timer_ends_once_under_racing_stops_cancels_and_destruction(void)
{
    race_with_helpers(timer_round);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_mutex_excludes_under_racing_timeouts),
        ringq_test(a_recursive_mutex_follows_its_task_between_threads),
        ringq_test(a_condition_loses_no_signal_to_a_timeout),
        ringq_test(a_read_write_lock_excludes_under_racing_timeouts),
        ringq_test(a_semaphore_neither_loses_nor_invents_a_permit),
        ringq_test(a_wait_group_releases_its_waiters_under_racing_timeouts),
        ringq_test(each_object_can_be_freed_while_its_releaser_is_still_in_the_call),
        ringq_test(a_condition_can_be_destroyed_while_its_waiter_times_out),
        ringq_test(a_timer_ends_once_under_racing_stops_cancels_and_destruction),
    };
    return RUN_TESTS(tests);
}
