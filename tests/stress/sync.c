/* sync.c - episodes on locks, conditions and timers. What a lock guards is plain data, so that
 * ThreadSanitizer checks its ordering as well. */
#include "stress/ledger.h"

struct guarded {
    int inside;
    uint64_t entries;
    _Atomic uint64_t expected;
};

struct locks {
    rq_mutex mutex, unowned;
    rq_recursive_mutex recursive;
    rq_rwlock rwlock;
    rq_sem sem;
    atomic_int permits;
    struct guarded by[4];
};

static void go_inside(struct guarded *guarded, struct rng *rng)
{
    CHECK(guarded->inside++ == 0);
    dawdle(rng);
    guarded->entries++;
    add(&guarded->expected, 1);
    CHECK(guarded->inside-- == 1);
}

/* A `try` form, else a timed one. */
#define ACQUIRE(rng, try, timed)                \
    if (!rng_one_in(rng, 4) || (try) == -EBUSY) \
    AWAIT(rng, timed)

static void use_lock(struct locks *locks, unsigned which, struct rng *rng)
{
    switch (which) {
    case 0:
        ACQUIRE(rng, rq_mutex_try_lock(&locks->mutex),
                rq_mutex_lock_until(&locks->mutex, deadline));
        go_inside(&locks->by[0], rng);
        MUST(rq_mutex_unlock(&locks->mutex));
        break;
    case 1:
        AWAIT(rng, rq_mutex_lock_unowned_until(&locks->unowned, deadline));
        go_inside(&locks->by[1], rng);
        MUST(rq_mutex_unlock_unowned(&locks->unowned));
        break;
    case 2:
        AWAIT(rng, rq_recursive_mutex_lock_until(&locks->recursive, deadline));
        go_inside(&locks->by[2], rng);
        MUST(rq_recursive_mutex_try_lock(&locks->recursive));
        MUST(rq_recursive_mutex_unlock(&locks->recursive));
        MUST(rq_recursive_mutex_unlock(&locks->recursive));
        break;
    case 3:
        ACQUIRE(rng, rq_sem_try_acquire(&locks->sem), rq_sem_acquire_until(&locks->sem, deadline));
        CHECK(add(&locks->permits, -1) > 0);
        dawdle(rng);
        add(&locks->permits, 1);
        MUST(rq_sem_release(&locks->sem, 1));
        break;
    default:
        if (rng_one_in(rng, 3)) {
            ACQUIRE(rng, rq_rwlock_try_write(&locks->rwlock),
                    rq_rwlock_write_until(&locks->rwlock, deadline));
            go_inside(&locks->by[3], rng);
        } else {
            ACQUIRE(rng, rq_rwlock_try_read(&locks->rwlock),
                    rq_rwlock_read_until(&locks->rwlock, deadline));
            dawdle(rng);
            CHECK(!locks->by[3].inside);
        }
        MUST(rq_rwlock_unlock(&locks->rwlock));
    }
}

struct contest {
    struct locks locks;
    unsigned favourite;
};

static void contend(struct rng *rng, void *context)
{
    struct contest *contest = context;
    for (unsigned count = some_count(rng); count--;) {
        use_lock(&contest->locks, rng_one_in(rng, 8) ? rng_below(rng, 6) : contest->favourite, rng);
        dawdle(rng);
    }
}

void play_locks(struct rng *rng, void *stage)
{
    (void)stage;
    struct contest contest = {.locks.permits = 2, .favourite = rng_below(rng, 6)};
    MUST(rq_sem_release(&contest.locks.sem, 2));
    run_actors(rng, 2 + rng_below(rng, MOST_ACTORS - 1), contend, &contest);
    for (size_t i = 0; i < COUNT(contest.locks.by); i++)
        CHECK(contest.locks.by[i].entries == peek(&contest.locks.by[i].expected));
    MUST(rq_sem_try_acquire(&contest.locks.sem));
    MUST(rq_sem_try_acquire(&contest.locks.sem));
    EXPECT(rq_sem_try_acquire(&contest.locks.sem), -EBUSY);
}

/* A shelf for two items, which as many actors fill as empty. A lost signal is a hang. */
struct shelf {
    rq_mutex mutex;
    rq_cond has_item, has_room;
    rq_wait_group working;
    unsigned items, arrivals, each;
};

static void fill_or_empty(struct rng *rng, void *context)
{
    struct shelf *shelf = context;
    MUST(rq_mutex_lock(&shelf->mutex));
    bool fills = shelf->arrivals++ % 2;
    MUST(rq_mutex_unlock(&shelf->mutex));
    rq_cond *awaited = fills ? &shelf->has_room : &shelf->has_item;
    rq_cond *caused = fills ? &shelf->has_item : &shelf->has_room;
    for (unsigned count = shelf->each; count--;) {
        MUST(rq_mutex_lock(&shelf->mutex));
        while (shelf->items == (fills ? 2 : 0)) {
            uint64_t deadline = some_deadline(rng);
            int err = rq_cond_wait_until(awaited, &shelf->mutex, deadline);
            if (!is_excused(err) && TIMES_OUT(err, deadline))
                rq_yield();
        }
        shelf->items += fills ? 1 : -1U;
        bool while_locked = rng_one_in(rng, 2);
        if (!while_locked)
            MUST(rq_mutex_unlock(&shelf->mutex));
        MUST(rng_one_in(rng, 4) ? rq_cond_broadcast(caused) : rq_cond_signal(caused));
        if (while_locked)
            MUST(rq_mutex_unlock(&shelf->mutex));
        dawdle(rng);
    }
    MUST(rq_wait_group_done(&shelf->working));
    AWAIT(rng, rq_wait_group_wait_until(&shelf->working, deadline));
    CHECK(!shelf->items);
}

void play_conditions(struct rng *rng, void *stage)
{
    (void)stage;
    struct shelf shelf = {.each = some_count(rng)};
    unsigned actors = 2 * (1 + rng_below(rng, MOST_ACTORS / 2));
    MUST(rq_wait_group_add(&shelf.working, actors));
    run_actors(rng, actors, fill_or_empty, &shelf);
    MUST(rq_cond_destroy(&shelf.has_item));
    MUST(rq_cond_destroy(&shelf.has_room));
}

struct clock {
    rq_timer *timer;
    struct rng rng;
    uint64_t next_due, period, calls, last_call;
    bool in_call, has_ended;
    rq_wait_group *running;
};

static void tick(void *argument)
{
    struct clock *clock = argument;
    CHECK(!clock->in_call && !clock->has_ended && now_ns() >= clock->next_due);
    CHECK(clock->period || !clock->calls);
    CHECK(clock->period || !rq_timer_missed(clock->timer));
    clock->in_call = true;
    clock->next_due += clock->period;
    dawdle(&clock->rng);
    if (++clock->calls == clock->last_call)
        MUST(rq_timer_stop(clock->timer, RQ_FOREVER));
    clock->in_call = false;
}

static void note_end(void *argument)
{
    struct clock *clock = argument;
    CHECK(!clock->in_call && !clock->has_ended && clock->calls <= clock->last_call);
    clock->has_ended = true;
    MUST(rq_wait_group_done(clock->running));
}

static void start_clock(struct clock *clock, rq_queue *queue, struct rng *rng, rq_wait_group *group)
{
    rq_timer_opts opts = {.name = "clock", .delay_ns = some_time(rng), .on_end = note_end};
    opts.period_ns = rng_one_in(rng, 4) ? 0 : some_time(rng);
    opts.from_return = rng_one_in(rng, 2);
    opts.clock = rng_one_in(rng, 4) ? RQ_CLOCK_BOOT : RQ_CLOCK_MONOTONIC;
    opts.qos = rng_one_in(rng, 4) ? some_class(rng) : RQ_QOS_UNSET;
    *clock = (struct clock){.rng = rng_split(rng), .period = opts.period_ns, .running = group};
    clock->last_call = 1 + rng_below(rng, 8);
    clock->next_due = now_ns() + opts.delay_ns;
    MUST(rq_wait_group_add(group, 1));
    int err = rq_timer_start(queue, tick, clock, &opts, &clock->timer);
    CHECK(!err || err == -EAGAIN || is_excused(err));
    if (err)
        note_end(clock);
}

void play_timers(struct rng *rng, void *stage)
{
    (void)stage;
    rq_queue_opts opts = some_unlimited_opts(rng);
    rq_wait_group running = {0}, gone = {0};
    struct clock clocks[8];
    opts.capacity = rng_one_in(rng, 3) ? 1 + rng_below(rng, 4) : 0;
    rq_queue *queue = open_queue(opts, &gone);
    for (size_t i = 0; i < COUNT(clocks); i++)
        start_clock(&clocks[i], queue, rng, &running);
    for (size_t i = 0; i < COUNT(clocks); i++) {
        if (!clocks[i].timer || rng_one_in(rng, 2))
            continue;
        rq_sleep(some_time(rng));
        AWAIT(rng, rq_timer_stop(clocks[i].timer, deadline));
        CHECK(clocks[i].has_ended);
    }
    if (rng_one_in(rng, 4))
        CHECK(rq_queue_cancel_all(queue) >= 0);
    if (rng_one_in(rng, 2))
        MUST(rq_wait_group_wait(&running));
    close_queue(queue, &gone);
    MUST(rq_wait_group_wait(&running));
    MUST(rq_wait_group_try_wait(&running));
    for (size_t i = 0; i < COUNT(clocks); i++) {
        add(&tasks_done, clocks[i].calls);
        rq_timer_release(clocks[i].timer);
    }
}
