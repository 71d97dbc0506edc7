/* races.c - a stop, a scope's deadline and a completion race to end each kind of wait. */
#include "support/native.h"

enum {
    ROUNDS = 400,
    MOST_JITTER_NS = 150000,
    ITEM = 7
};

enum place {
    ON_FIBER,
    ON_WORKER,
    ON_SPAWNED_FIBER,
    ON_SPAWNED_THREAD,
    ON_OWN_THREAD,
    PLACES
};

/* In the order in which places lose them: a spawned task has no queue, and a thread no handle. */
enum stop {
    BY_DEADLINE_ALONE,
    BY_SCOPE,
    BY_TASK,
    BY_QUEUE,
    STOPS
};

struct race {
    const struct kind *kind;
    enum stop stop;
    bool completes, choice;
    uint64_t time_allowed, deadline, lag; /* the first is 0 for no deadline */
    rq_scope *scope;
    rq_queue *queue;
    rq_task *task;
    struct user_thread thread;
    struct gate started, ended;
    rq_wait_group all_have_acted;
    int result, offered, taken;

    /* What is waited for. */
    rq_sem sem;
    rq_mutex mutex;
    rq_rwlock rwlock;
    rq_cond cond;
    rq_wait_group group;
    int tokens;
    rq_channel *in, *out;
    rq_queue *paused;
    rq_task *other;
    rq_scope *other_scope;
};

struct kind {
    void (*prepare)(struct race *race); /* or NULL, as is .audit */
    int (*wait)(struct race *race);
    void (*complete)(struct race *race);
    void (*audit)(struct race *race);
};

static rq_queue *helpers;

static void spin(uint64_t duration)
{
    for (uint64_t end = now_ns() + duration; now_ns() < end;) {
    }
}

static void wait_once(void *arg)
{
    struct race *race = arg;
    gate_open(&race->started);
    race->result = race->kind->wait(race);
    gate_open(&race->ended);
    /* Whatever is left over from the race would end this wait. */
    assert_ok(rq_wait_group_wait_until(&race->all_have_acted, patiently()));
    assert_ok(rq_wait_group_try_wait(&race->all_have_acted));
    assert_true(rq_current_is_asked_to_stop());
    if (race->result)
        assert_returns(rq_sleep(0), race->result);
}

static void take_part(void *arg)
{
    struct race *race = arg;
    if (!race->time_allowed) {
        wait_once(race);
        return;
    }
    rq_scope *scope;
    race->deadline = rq_after(race->time_allowed);
    assert_ok(rq_scope_create(&scope, &(rq_scope_opts){.deadline_ns = race->deadline}));
    assert_ok(rq_scope_run(scope, wait_once, race));
    assert_ok(rq_scope_destroy(scope));
}

static void take_part_in_scope(void *arg)
{
    struct race *race = arg;
    assert_ok(rq_scope_run(race->scope, take_part, race));
}

static void start(struct race *race, enum place place, bool needs_no_scope)
{
    rq_scope *scope = needs_no_scope ? NULL : race->scope;
    if (place == ON_OWN_THREAD) {
        start_thread(&race->thread, take_part_in_scope, race);
    } else if (place >= ON_SPAWNED_FIBER) {
        rq_spawn_opts opts = {.fibers = place == ON_SPAWNED_FIBER, .scope = scope};
        assert_ok(rq_spawn_with(take_part, race, &opts, &race->task));
    } else {
        race->queue = QUEUE(.fibers = place == ON_FIBER);
        race->task = SUBMIT(race->queue, take_part, race, .scope = scope);
    }
    gate_wait(&race->started);
}

static void stop(struct race *race)
{
    if (race->stop == BY_SCOPE)
        assert_ok(rq_scope_cancel(race->scope));
    else if (race->stop == BY_TASK)
        assert_returns(rq_task_cancel(race->task), -EBUSY);
    else if (race->stop == BY_QUEUE)
        assert_ok(rq_queue_ask_to_stop(race->queue));
    else
        assert_ok(rq_sleep_until(race->deadline));
}

static void complete(void *arg)
{
    struct race *race = arg;
    spin(race->lag);
    race->kind->complete(race);
}

static void begin(struct race *race, struct rng *rng, const struct kind *kind)
{
    enum place place = rng_below(rng, PLACES);
    unsigned stops = place == ON_OWN_THREAD ? BY_TASK : place > ON_WORKER ? BY_QUEUE : STOPS;
    *race = (struct race){.kind = kind, .stop = rng_below(rng, stops)};
    race->completes = !rng_one_in(rng, 4);
    race->choice = rng_one_in(rng, 2);
    race->lag = rng_below(rng, MOST_JITTER_NS);
    if (race->stop == BY_DEADLINE_ALONE || rng_one_in(rng, 3))
        race->time_allowed = 1 + rng_below(rng, 2 * MOST_JITTER_NS);
    assert_ok(rq_scope_create(&race->scope, &(rq_scope_opts){0}));
    assert_ok(rq_wait_group_add(&race->all_have_acted, 1));
    if (kind->prepare)
        kind->prepare(race);
    start(race, place, race->stop != BY_SCOPE && rng_one_in(rng, 2));
}

static void end(struct race *race)
{
    gate_wait(&race->ended);
    assert_ok(rq_wait_group_done(&race->all_have_acted));
    if (race->task)
        assert_int_equal(outcome(race->task), RQ_TASK_DONE);
    else
        join_thread(&race->thread);
    assert_int_equal(gate_count(&race->ended), 1);
    assert_ok(rq_scope_destroy(race->scope));
    assert_ok(rq_queue_destroy(race->queue));
    if (race->kind->audit)
        race->kind->audit(race);
}

/* The rounds go on until the wait has ended in each of the three ways. */
static void race_to_end(struct kind kind)
{
    struct rng rng = rng_seeded();
    unsigned completed = 0, cancelled = 0, timed_out = 0;
    uint64_t patience = patiently();
    helpers = QUEUE(.concurrency = 2);
    for (int round = 0; round < ROUNDS || !completed || !cancelled || !timed_out; round++) {
        assert_true(round < ROUNDS || now_ns() < patience);
        struct race race;
        begin(&race, &rng, &kind);
        rq_task *completer = race.completes ? submit(helpers, complete, &race, NULL) : NULL;
        if (rng_one_in(&rng, 8))
            sleep_ms(1);
        spin(rng_below(&rng, MOST_JITTER_NS));
        stop(&race);
        if (completer)
            assert_int_equal(outcome(completer), RQ_TASK_DONE);
        end(&race);
        if (race.result == -ETIMEDOUT)
            assert_true(race.time_allowed && now_ns() >= race.deadline);
        else if (race.result == -ECANCELED)
            assert_int_not_equal(race.stop, BY_DEADLINE_ALONE);
        else
            assert_true(race.result == 0 && race.completes);
        completed += !race.result;
        cancelled += race.result == -ECANCELED;
        timed_out += race.result == -ETIMEDOUT;
    }
    destroy(helpers);
}

static int sleep_a_while(struct race *race)
{
    uint64_t duration = race->completes ? race->lag : AN_HOUR, end = now_ns() + duration;
    int err = rq_sleep(duration);
    assert_true(err || now_ns() >= end);
    return err;
}

static void let_time_pass(struct race *race)
{
    (void)race;
}

static void a_sleep_is_whole_or_says_why_not(void)
{
    race_to_end((struct kind){.wait = sleep_a_while, .complete = let_time_pass});
}

static int acquire(struct race *race)
{
    return rq_sem_acquire_until(&race->sem, rq_after(AN_HOUR));
}

static void release(struct race *race)
{
    assert_ok(rq_sem_release(&race->sem, 1));
}

static void count_permits(struct race *race)
{
    int permits = !race->result;
    while (!rq_sem_try_acquire(&race->sem))
        permits++;
    assert_int_equal(permits, race->completes);
}

static void no_permit_is_lost_or_doubled(void)
{
    race_to_end((struct kind){NULL, acquire, release, count_permits});
}

static int take_token(struct race *race, uint64_t deadline)
{
    int err = 0;
    while (!err && !race->tokens)
        err = rq_cond_wait_until(&race->cond, &race->mutex, deadline);
    race->tokens -= !err;
    assert_ok(rq_mutex_unlock(&race->mutex));
    return err;
}

static void stand_by(void *arg)
{
    struct race *race = arg;
    assert_ok(rq_mutex_lock(&race->mutex));
    assert_ok(take_token(race, patiently()));
}

/* A bystander waits behind it, and gets the signal that it does not. */
static int await_token(struct race *race)
{
    assert_ok(rq_mutex_lock(&race->mutex));
    race->other = submit(helpers, stand_by, race, NULL);
    return take_token(race, rq_after(AN_HOUR));
}

static void give_token(struct race *race)
{
    assert_ok(rq_mutex_lock(&race->mutex));
    race->tokens++;
    assert_ok(rq_mutex_unlock(&race->mutex));
    assert_ok(rq_cond_signal(&race->cond));
}

static void count_tokens(struct race *race)
{
    if (!race->completes || !race->result)
        give_token(race);
    assert_int_equal(outcome(race->other), RQ_TASK_DONE);
    assert_int_equal(race->tokens, 0);
    assert_ok(rq_cond_destroy(&race->cond));
}

static void no_signal_is_lost(void)
{
    race_to_end((struct kind){NULL, await_token, give_token, count_tokens});
}

/* .in is empty and .out is full. */
static void open_channels(struct race *race)
{
    rq_channel_opts opts = {.item_size = sizeof(int), .capacity = race->choice};
    assert_ok(rq_channel_create(&race->in, &opts));
    assert_ok(rq_channel_create(&race->out, &opts));
    if (race->choice)
        assert_ok(rq_channel_send(race->out, &(int){0}, 0));
}

static int receive_item(struct race *race)
{
    int item = 0, err = rq_channel_receive(race->in, &item, RQ_FOREVER);
    assert_int_equal(item, err ? 0 : ITEM);
    race->taken += !err;
    return err;
}

static int send_item(struct race *race)
{
    int err = rq_channel_send(race->out, &(int){ITEM}, RQ_FOREVER);
    race->taken -= !err;
    return err;
}

static int select_either(struct race *race)
{
    int item = 0;
    rq_case cases[] = {{.kind = RQ_CASE_RECEIVE, .channel = race->in, .item = &item},
                       {.kind = RQ_CASE_SEND, .channel = race->out, .item = &(int){ITEM}}};
    int index = rq_select(cases, COUNT(cases), RQ_FOREVER);
    assert_int_equal(item, index ? 0 : ITEM);
    race->taken += (index == 0) - (index == 1);
    return index < 0 ? index : cases[index].result;
}

static void feed(struct race *race)
{
    race->offered += !rq_channel_send(race->in, &(int){ITEM}, rq_after(MOST_JITTER_NS));
}

static void relieve(struct race *race)
{
    int item = 0;
    (void)rq_channel_receive(race->out, &item, rq_after(MOST_JITTER_NS));
    race->offered -= item == ITEM;
}

static void feed_and_relieve(struct race *race)
{
    (race->lag % 2 ? feed : relieve)(race);
    (race->lag % 2 ? relieve : feed)(race);
}

static void count_items(struct race *race)
{
    int left = 0;
    for (int item; !rq_channel_receive(race->in, &item, 0);)
        left++;
    for (int item; !rq_channel_receive(race->out, &item, 0);)
        left += item == ITEM;
    assert_int_equal(race->offered - race->taken, left);
    assert_ok(rq_channel_destroy(race->in));
    assert_ok(rq_channel_destroy(race->out));
}

static void a_receive_takes_one_item_or_none(void)
{
    race_to_end((struct kind){open_channels, receive_item, feed, count_items});
}

static void a_send_gives_one_item_or_none(void)
{
    race_to_end((struct kind){open_channels, send_item, relieve, count_items});
}

static void a_select_moves_one_item_or_none(void)
{
    race_to_end((struct kind){open_channels, select_either, feed_and_relieve, count_items});
}

static void fill_queue(struct race *race)
{
    race->paused = QUEUE(.capacity = 1);
    assert_ok(rq_queue_pause(race->paused));
    assert_ok(rq_scope_create(&race->other_scope, &(rq_scope_opts){0}));
    race->other = SUBMIT(race->paused, do_nothing, NULL, .scope = race->other_scope);
}

static int await_room(struct race *race)
{
    return rq_submit_wait(race->paused, do_nothing, NULL, NULL, NULL, RQ_FOREVER);
}

static void empty_queue(struct race *race)
{
    assert_ok(race->choice ? rq_task_cancel(race->other) : rq_scope_cancel(race->other_scope));
}

static void count_tasks(struct race *race, int added)
{
    assert_returns(rq_queue_cancel_all(race->paused), !race->completes + added);
    assert_int_equal(outcome(race->other), RQ_TASK_CANCELLED);
    assert_ok(rq_scope_destroy(race->other_scope));
    destroy(race->paused);
}

static void count_submits(struct race *race)
{
    count_tasks(race, !race->result);
}

static void a_submit_that_waits_for_room_adds_one_task_or_none(void)
{
    race_to_end((struct kind){fill_queue, await_room, empty_queue, count_submits});
}

/* The rest must outlast the stop. The test's thread holds everything that they wait for. */
static void hold_everything(struct race *race)
{
    fill_queue(race);
    assert_ok(rq_mutex_lock(&race->mutex));
    assert_ok(rq_rwlock_write(&race->rwlock));
    assert_ok(rq_wait_group_add(&race->group, 1));
}

static void release_everything(struct race *race)
{
    race->tokens = 1;
    assert_ok(rq_mutex_unlock(&race->mutex));
    assert_ok(rq_rwlock_unlock(&race->rwlock));
    assert_ok(rq_wait_group_done(&race->group));
    release(race);
    empty_queue(race);
}

static void count_nothing_added(struct race *race)
{
    count_tasks(race, 0);
}

static int lock(struct race *race)
{
    int err = rq_mutex_lock_until(&race->mutex, patiently());
    return err ? err : rq_mutex_unlock(&race->mutex);
}

static int read_or_write(struct race *race)
{
    int err =
        (race->choice ? rq_rwlock_read_until : rq_rwlock_write_until)(&race->rwlock, patiently());
    return err ? err : rq_rwlock_unlock(&race->rwlock);
}

static int await_group(struct race *race)
{
    return rq_wait_group_wait_until(&race->group, patiently());
}

static int acquire_for_ever(struct race *race)
{
    return rq_sem_acquire(&race->sem);
}

static int await_drain(struct race *race)
{
    return rq_queue_drain(race->paused, patiently());
}

static int await_scope(struct race *race)
{
    return rq_scope_wait(race->other_scope, patiently());
}

static int await_task(struct race *race)
{
    assert_returns(rq_task_wait(race->other, patiently()), -ECANCELED);
    return rq_task_state_get(race->other) == RQ_TASK_CANCELLED ? 0 : -ECANCELED;
}

/* The stop drops the child, but only at its turn. */
static int join_child(struct race *race)
{
    struct gate gone = {0};
    rq_spawn_opts opts = {
        .deps = &(rq_dep){RQ_DEP_TASK, race->other}, .dep_count = 1, .on_drop = open_gate};
    assert_ok(rq_spawn_with(open_gate, &gone, &opts, NULL));
    assert_returns(rq_join(patiently()), -ECANCELED);
    return gate_count(&gone) == 1 ? 0 : -ECANCELED;
}

static void waits_that_protect_memory_outlast_a_stop(void)
{
    int (*const waits[])(struct race *) = {
        lock,        read_or_write, await_group, acquire_for_ever,
        await_drain, await_scope,   await_task,  join_child};
    struct rng rng = rng_seeded();
    for (size_t round = 0; round < ROUNDS; round++) {
        struct kind kind = {hold_everything, waits[round % COUNT(waits)], NULL,
                            count_nothing_added};
        struct race race;
        begin(&race, &rng, &kind);
        spin(rng_below(&rng, MOST_JITTER_NS));
        stop(&race);
        assert_ok(rq_sleep(MOST_JITTER_NS));
        assert_false(gate_is_open(&race.ended));
        race.completes = true;
        release_everything(&race);
        end(&race);
        assert_ok(race.result);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_sleep_is_whole_or_says_why_not),
        ringq_test(no_permit_is_lost_or_doubled),
        ringq_test(no_signal_is_lost),
        ringq_test(a_receive_takes_one_item_or_none),
        ringq_test(a_send_gives_one_item_or_none),
        ringq_test(a_select_moves_one_item_or_none),
        ringq_test(a_submit_that_waits_for_room_adds_one_task_or_none),
        ringq_test(waits_that_protect_memory_outlast_a_stop),
    };
    return RUN_TESTS(tests);
}
