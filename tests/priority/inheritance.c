/* inheritance.c - whatever a higher class waits for runs at that class's priority, as the kernel
 * sees it. tests/queue/inheritance.c has the tasks that are yet to start. */
#include "priority/arena.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define LOW RQ_QOS_BACKGROUND
#define MIDDLE RQ_QOS_DEFAULT
#define HIGH RQ_QOS_USER_INTERACTIVE

/* A task that says where it is, and stays there until it is released. */
static struct actor {
    struct hold hold;
    struct gate done;
    _Atomic int tid;
    rq_qos ran_in;
    bool was_on_low_worker;
    rq_mutex *holds, *wants;
    rq_task *awaits;
} actors[4];

static rq_mutex mutex, other_mutex;
static rq_rwlock rwlock;
static rq_queue *low, *middle, *high;

static void make_queues(bool fibers)
{
    low = QUEUE(.name = "low", .qos = LOW, .concurrency = 8, .fibers = fibers);
    middle = QUEUE(.qos = MIDDLE, .concurrency = 8, .fibers = fibers);
    high = QUEUE(.name = "high", .qos = HIGH, .concurrency = 8, .fibers = fibers);
    /* From here on no class moves another's nice value. */
    worker_in(HIGH);
    worker_in(MIDDLE);
    worker_in(LOW);
}

static void destroy_queues(void)
{
    destroy(high);
    destroy(middle);
    destroy(low);
}

static void start_with_privilege(bool fibers)
{
    allow_any_nice_value();
    make_queues(fibers);
    assert_int_equal(status_now().inheritance, RQ_INHERITS_BY_NICE);
}

static bool runs_as(int tid, rq_qos qos)
{
    return thread_nice(tid) == status_now().classes[qos].nice;
}

static bool is_on_worker_of(rq_qos qos)
{
    const char *prefix = qos == HIGH ? "rq-interac" : "rq-backgnd";
    return strncmp(thread_name(gettid()).text, prefix, strlen(prefix)) == 0;
}

static void act(void *arg)
{
    struct actor *actor = arg;
    if (actor->holds)
        assert_ok(rq_mutex_lock(actor->holds));
    actor->ran_in = rq_current_qos();
    actor->was_on_low_worker = is_on_worker_of(LOW);
    actor->tid = gettid();
    gate_open(&actor->hold.started);
    if (actor->wants) {
        assert_ok(rq_mutex_lock(actor->wants));
        assert_ok(rq_mutex_unlock(actor->wants));
    } else if (actor->awaits) {
        assert_ok(rq_task_wait(actor->awaits, RQ_FOREVER));
    } else {
        gate_wait(&actor->hold.release);
    }
    if (actor->holds)
        assert_ok(rq_mutex_unlock(actor->holds));
    gate_open(&actor->done);
}

static rq_task *start(rq_queue *queue, struct actor *actor)
{
    rq_task *task = submit(queue, act, actor, NULL);
    gate_wait(&actor->hold.started);
    return task;
}

static void start_and_forget(rq_queue *queue, struct actor *actor)
{
    rq_task_release(start(queue, actor));
}

static void release_all(void)
{
    for (size_t i = 0; i < COUNT(actors); i++)
        gate_open(&actors[i].hold.release);
}

static rq_recursive_mutex recursive;
static enum {
    PLAIN,
    RECURSIVE,
    UNOWNED,
    WRITE,
    LOCK_KINDS
} lock_kind;

static void lock_any(bool is_holder)
{
    assert_ok(lock_kind == PLAIN       ? rq_mutex_lock(&mutex)
              : lock_kind == RECURSIVE ? rq_recursive_mutex_lock(&recursive)
              : lock_kind == UNOWNED   ? rq_mutex_lock_unowned_until(&mutex, RQ_FOREVER)
              : is_holder              ? rq_rwlock_write(&rwlock)
                                       : rq_rwlock_read(&rwlock));
}

static void unlock_any(void)
{
    assert_ok(lock_kind == PLAIN       ? rq_mutex_unlock(&mutex)
              : lock_kind == RECURSIVE ? rq_recursive_mutex_unlock(&recursive)
              : lock_kind == UNOWNED   ? rq_mutex_unlock_unowned(&mutex)
                                       : rq_rwlock_unlock(&rwlock));
}

static void hold_until_raised(void *locked)
{
    lock_any(true);
    WAIT_UNTIL(runs_as(gettid(), LOW));
    gate_open(locked);
    WAIT_UNTIL(runs_as(gettid(), HIGH));
    assert_int_equal(rq_current_qos(), LOW);
    unlock_any();
    WAIT_UNTIL(runs_as(gettid(), LOW));
}

static void lock_briefly(void *unused)
{
    (void)unused;
    lock_any(false);
    unlock_any();
}

static void raise_each_kind_of_holder(bool fibers)
{
    start_with_privilege(fibers);
    for (lock_kind = PLAIN; lock_kind < LOCK_KINDS; lock_kind++) {
        struct gate locked = {0};
        rq_task *holder = submit(low, hold_until_raised, &locked, NULL);
        gate_wait(&locked);
        run_on(high, lock_briefly, NULL);
        assert_int_equal(outcome(holder), RQ_TASK_DONE);
    }
    destroy_queues();
}

static void promise_6_a_holder_runs_at_its_waiters_priority_until_it_unlocks(void)
{
    raise_each_kind_of_holder(false);
}

static void promise_6_so_does_one_on_a_fiber(void)
{
    raise_each_kind_of_holder(true);
}

static void try_until_released(void *arg)
{
    struct actor *actor = arg;
    while (!gate_is_open(&actor->hold.release))
        assert_returns(rq_mutex_lock_until(&mutex, rq_after(RQ_MS(20))), -ETIMEDOUT);
}

static void a_loan_ends_with_the_wait_and_falls_to_the_next_waiters_class(void)
{
    start_with_privilege(false);
    actors[0].holds = &mutex;
    start_and_forget(low, &actors[0]);
    start_and_forget(low, &actors[3]);
    post(middle, try_until_released, &actors[1]);
    post(high, try_until_released, &actors[2]);
    WAIT_UNTIL(runs_as(actors[0].tid, HIGH));
    WAIT_UNTIL(runs_as(actors[3].tid, LOW));
    gate_open(&actors[2].hold.release);
    drain(high);
    WAIT_UNTIL(runs_as(actors[0].tid, MIDDLE));
    gate_open(&actors[1].hold.release);
    drain(middle);
    WAIT_UNTIL(runs_as(actors[0].tid, LOW));
    release_all();
    destroy_queues();
}

/* A spare worker may retire at any moment. */
static bool runs_as_or_has_ended(int tid, rq_qos qos)
{
    errno = 0;
    int nice = getpriority(PRIO_PROCESS, (id_t)tid);
    return errno ? errno == ESRCH : nice == status_now().classes[qos].nice;
}

static void pass_through_a_chain(bool fibers)
{
    start_with_privilege(fibers);
    actors[0].holds = actors[1].wants = &other_mutex;
    start_and_forget(low, &actors[0]);
    actors[2].awaits = start(low, &actors[1]);
    actors[2].holds = actors[3].wants = &mutex;
    start_and_forget(middle, &actors[2]);
    WAIT_UNTIL(runs_as(actors[0].tid, MIDDLE));
    start_and_forget(high, &actors[3]);
    WAIT_UNTIL(runs_as(actors[0].tid, HIGH));
    release_all();
    destroy_queues();
    rq_task_release(actors[2].awaits);
    WAIT_UNTIL(runs_as_or_has_ended(actors[0].tid, LOW));
}

static void promise_6_a_loan_passes_through_locks_and_tasks(void)
{
    pass_through_a_chain(false);
}

static void promise_6_and_through_suspended_fibers(void)
{
    pass_through_a_chain(true);
}

static void a_queued_task_at_the_end_of_a_chain_starts_in_the_best_class(void)
{
    make_queues(false);
    assert_ok(rq_queue_pause(low));
    actors[1].awaits = submit(low, act, &actors[0], NULL);
    actors[1].holds = actors[2].wants = &mutex;
    assert_ok(rq_class_set_max_threads(MIDDLE, 2));
    assert_ok(rq_class_set_max_threads(LOW, 1));
    start_and_forget(middle, &actors[1]);
    start_and_forget(high, &actors[2]);
    /* The lower classes are left no worker, so only the highest can start it. */
    struct hold hold = {0};
    rq_queue *others[] = {QUEUE(.qos = LOW), QUEUE(.qos = MIDDLE)};
    WAIT_UNTIL(thread_is_asleep(actors[1].tid));
    assert_ok(rq_class_set_max_threads(MIDDLE, 1));
    occupy(others[0], &hold);
    occupy(others[1], &hold);
    assert_ok(rq_queue_resume(low));
    gate_wait(&actors[0].hold.started);
    assert_int_equal(actors[0].ran_in, HIGH);
    release_all();
    release_and_destroy(&hold, others[0]);
    destroy(others[1]);
    destroy_queues();
    rq_task_release(actors[1].awaits);
}

static struct chain {
    rq_mutex mutex;
    rq_queue *end;
    rq_task *task;
} chains[100];

static struct gate chains_held, chains_ended;

static void end_chain(void *unused)
{
    (void)unused;
    assert_int_equal(rq_current_qos(), HIGH);
    gate_open(&chains_ended);
}

static void hold_chain(void *arg)
{
    struct chain *chain = arg;
    assert_ok(rq_mutex_try_lock(&chain->mutex)); /* which moves no fiber up */
    gate_open(&chains_held);
    assert_ok(rq_task_wait(chain->task, RQ_FOREVER));
    assert_ok(rq_mutex_unlock(&chain->mutex));
}

static void pull_chain(void *arg)
{
    struct chain *chain = arg;
    assert_ok(rq_mutex_lock(&chain->mutex));
    assert_ok(rq_mutex_unlock(&chain->mutex));
}

/* The first wait wakes the supervisor, so others begin at every point of its round. */
static void waits_that_begin_while_loans_are_being_made_all_lend(void)
{
    assert_ok(rq_class_set_max_threads(LOW, 1));
    assert_ok(rq_class_set_max_threads(MIDDLE, 1));
    rq_queue *holders = QUEUE(.qos = MIDDLE, .concurrency = COUNT(chains), .fibers = true),
             *pullers = QUEUE(.qos = HIGH, .concurrency = COUNT(chains), .fibers = true);
    for (struct chain *chain = chains; chain < chains + COUNT(chains); chain++) {
        chain->end = QUEUE(.qos = LOW);
        assert_ok(rq_queue_pause(chain->end));
        chain->task = submit(chain->end, end_chain, NULL, NULL);
        post(holders, hold_chain, chain);
    }
    gate_wait_count(&chains_held, COUNT(chains));
    for (size_t i = 0; i < COUNT(chains); i++)
        post(pullers, pull_chain, &chains[i]);
    /* The lower classes are left no worker, so only the highest can start the last tasks. */
    struct hold hold = {0};
    rq_queue *others[] = {QUEUE(.qos = LOW), QUEUE(.qos = MIDDLE)};
    occupy(others[0], &hold);
    occupy(others[1], &hold);
    for (size_t i = 0; i < COUNT(chains); i++)
        assert_ok(rq_queue_resume(chains[i].end));
    gate_wait_count(&chains_ended, COUNT(chains));
    release_and_destroy(&hold, others[0]);
    destroy(others[1]);
    destroy(pullers);
    destroy(holders);
    for (size_t i = 0; i < COUNT(chains); i++) {
        rq_task_release(chains[i].task);
        destroy(chains[i].end);
    }
}

static void await_task(void *task)
{
    assert_ok(rq_task_wait(task, RQ_FOREVER));
}

static void select_task(void *task)
{
    assert_returns(rq_select(&(rq_case){.kind = RQ_CASE_TASK, .task = task}, 1, RQ_FOREVER), 0);
}

static void depend_on_task(void *task)
{
    rq_dep dep = {.kind = RQ_DEP_TASK, .on = task};
    assert_ok(
        rq_spawn_with(do_nothing, NULL, &(rq_spawn_opts){.deps = &dep, .dep_count = 1}, NULL));
    assert_ok(rq_join(RQ_FOREVER));
}

static void drain_its_queue(void *task)
{
    drain(rq_task_queue(task));
}

static const rq_fn ways_to_wait[] = {await_task, select_task, depend_on_task, drain_its_queue};

static void promise_6_a_running_task_is_raised_by_every_kind_of_wait(void)
{
    start_with_privilege(false);
    start_and_forget(low, &actors[1]);
    rq_queue *serial = QUEUE(.qos = LOW);
    for (size_t i = 0; i < 2 * COUNT(ways_to_wait); i++) {
        actors[0] = (struct actor){0};
        rq_task *running = start(serial, &actors[0]),
                *behind = submit(serial, do_nothing, NULL, NULL);
        WAIT_UNTIL(runs_as(actors[0].tid, LOW));
        post(high, ways_to_wait[i / 2], i % 2 ? behind : running);
        WAIT_UNTIL(runs_as(actors[0].tid, HIGH));
        WAIT_UNTIL(runs_as(actors[1].tid, LOW));
        gate_open(&actors[0].hold.release);
        drain(high);
        outcome(running);
        outcome(behind);
    }
    release_all();
    destroy(serial);
    destroy_queues();
}

/* A loan to this task comes in the same round as any that an earlier wait would have made. */
static void let_a_round_of_loans_pass(void)
{
    struct gate locked = {0};
    rq_task *holder = submit(low, hold_until_raised, &locked, NULL);
    gate_wait(&locked);
    run_on(high, lock_briefly, NULL);
    outcome(holder);
}

static void a_queue_that_keeps_its_qos_is_raised_only_for_a_lock(void)
{
    start_with_privilege(false);
    rq_queue *keeping = QUEUE(.qos = LOW, .keeps_qos = true);
    actors[0].holds = actors[2].wants = &other_mutex;
    rq_task *running = start(keeping, &actors[0]), *behind = submit(keeping, act, &actors[1], NULL);
    for (size_t i = 0; i < COUNT(ways_to_wait); i++) {
        post(high, ways_to_wait[i], running);
        post(high, ways_to_wait[i], behind);
    }
    sleep_ms(GRACE_MS);
    rq_queue *busy = high;
    high = QUEUE(.qos = HIGH);
    let_a_round_of_loans_pass();
    WAIT_UNTIL(runs_as(actors[0].tid, LOW));

    start_and_forget(high, &actors[2]);
    WAIT_UNTIL(runs_as(actors[0].tid, HIGH));
    release_all();
    destroy(busy);
    assert_int_equal(actors[1].ran_in, LOW);
    outcome(running);
    outcome(behind);
    destroy(keeping);
    destroy_queues();
}

static void lock_and_leave(void *lock)
{
    assert_ok(rq_mutex_lock_unowned_until(lock, RQ_FOREVER));
}

static void a_task_that_ends_with_a_lock_leaves_no_loan_to_the_next(void)
{
    start_with_privilege(true);
    assert_ok(rq_class_set_max_threads(LOW, 1));
    run_on(low, lock_and_leave, &other_mutex);
    start_and_forget(low, &actors[0]);
    actors[1].wants = &other_mutex;
    start_and_forget(high, &actors[1]);
    assert_ok(rq_class_set_max_threads(LOW, 0));
    let_a_round_of_loans_pass();
    WAIT_UNTIL(runs_as(actors[0].tid, LOW));
    release_all();
    drain(low);
    assert_ok(rq_mutex_unlock_unowned(&other_mutex));
    destroy_queues();
}

static int keys[2];

static rq_task *spawn(rq_fn fn, void *arg, rq_qos qos, const rq_dep *deps, size_t count)
{
    rq_task *task;
    rq_spawn_opts opts = {.qos = qos, .deps = deps, .dep_count = count};
    assert_ok(rq_spawn_with(fn, arg, &opts, &task));
    return task;
}

static void wait_for_second_key(void *unused)
{
    (void)unused;
    assert_ok(rq_wait_for(&(rq_dep){.kind = RQ_DEP_READ, .on = &keys[1]}, 1, RQ_FOREVER));
}

static void depend_on_second_key(void *unused)
{
    rq_dep dep = {.kind = RQ_DEP_WRITE, .on = &keys[1]};
    rq_task_release(spawn(do_nothing, unused, HIGH, &dep, 1));
}

/* The waiter is two steps away from the first task: a key, and then a handle. */
static void raise_a_chain_of_spawns(rq_fn wait, bool has_worker)
{
    memset(actors, 0, sizeof actors);
    assert_ok(rq_class_set_max_threads(LOW, has_worker ? 0 : 1));
    start_and_forget(low, &actors[3]);
    rq_dep first = {.kind = RQ_DEP_WRITE, .on = &keys[0]};
    rq_task_release(spawn(act, &actors[0], LOW, &first, 1));
    if (has_worker)
        gate_wait(&actors[0].hold.started);
    rq_task *second = spawn(act, &actors[1], LOW, &first, 1);
    rq_dep deps[] = {{.kind = RQ_DEP_TASK, .on = second}, {.kind = RQ_DEP_WRITE, .on = &keys[1]}};
    rq_task *third = spawn(do_nothing, NULL, LOW, deps, 2),
            *unrelated = spawn(act, &actors[2], LOW, NULL, 0);

    post(high, wait, third);
    for (int i = 0; i < 2; i++) {
        gate_wait(&actors[i].hold.started);
        WAIT_UNTIL(runs_as(actors[i].tid, HIGH));
        assert_int_equal(actors[i].ran_in, LOW);
        gate_open(&actors[i].hold.release);
    }
    outcome(second);
    drain(high);
    outcome(third);
    release_all();
    outcome(unrelated);
    assert_true(actors[2].was_on_low_worker);
    assert_ok(rq_join(RQ_FOREVER));
    drain(low);
}

static const rq_fn ways_to_need_a_spawn[] = {await_task, depend_on_task, wait_for_second_key,
                                             depend_on_second_key};

static void promise_6_ready_spawned_tasks_start_in_the_class_that_needs_them(void)
{
    make_queues(false);
    for (size_t i = 0; i < COUNT(ways_to_need_a_spawn); i++)
        raise_a_chain_of_spawns(ways_to_need_a_spawn[i], false);
    destroy_queues();
}

static void promise_6_running_spawned_tasks_are_raised_for_it(void)
{
    start_with_privilege(false);
    for (size_t i = 0; i < COUNT(ways_to_need_a_spawn); i++)
        raise_a_chain_of_spawns(ways_to_need_a_spawn[i], true);
    destroy_queues();
}

static void spawn_successor(void *done)
{
    assert_int_equal(rq_current_qos(), LOW);
    if (is_on_worker_of(LOW))
        gate_open(done);
    else
        assert_ok(rq_spawn(spawn_successor, done));
}

static void expect_high_worker(void *unused)
{
    (void)unused;
    assert_int_equal(rq_current_qos(), LOW);
    assert_true(is_on_worker_of(HIGH));
}

static void join_one_child_and_leave_another(void *done)
{
    assert_ok(rq_spawn(expect_high_worker, NULL));
    assert_ok(rq_join(RQ_FOREVER));
    assert_ok(rq_spawn(spawn_successor, done));
}

static void children_share_a_loan_only_while_their_parent_lasts(void)
{
    struct gate done = {0};
    make_queues(false);
    assert_ok(rq_class_set_max_threads(LOW, 1));
    start_and_forget(low, &actors[0]);
    rq_task *parent = spawn(join_one_child_and_leave_another, &done, LOW, NULL, 0);
    run_on(high, await_task, parent);
    release_all();
    gate_wait(&done);
    outcome(parent);
    destroy_queues();
}

static void join_a_lower_child(void *actor)
{
    assert_ok(rq_spawn_with(act, actor, &(rq_spawn_opts){.qos = LOW}, NULL));
    assert_ok(rq_join(RQ_FOREVER));
}

static void a_join_raises_the_children(void)
{
    start_with_privilege(false);
    post(high, join_a_lower_child, &actors[0]);
    gate_wait(&actors[0].hold.started);
    WAIT_UNTIL(runs_as(actors[0].tid, HIGH));
    release_all();
    destroy_queues();
}

/* On a thread, so that it is in line once its worker is parked. */
static void take_turn(void *label)
{
    lock_any(true);
    note_run(label);
    unlock_any();
}

static int parked_workers(void)
{
    return stats_of(LOW).parked + stats_of(MIDDLE).parked + stats_of(HIGH).parked;
}

static void line_up(rq_queue *queue, rq_fn fn, const char *label)
{
    int ahead = parked_workers();
    post(queue, fn, (void *)label);
    WAIT_UNTIL(parked_workers() == ahead + 1);
}

static void serve_by_class(void)
{
    make_queues(false);
    lock_any(true);
    line_up(low, take_turn, "e");
    line_up(middle, take_turn, "c");
    line_up(high, take_turn, "a");
    line_up(low, take_turn, "f");
    line_up(high, take_turn, "b");
    line_up(middle, take_turn, "d");
    unlock_any();
    destroy_queues();
    assert_string_equal(ran(), "abcdef");
}

static void a_mutex_goes_to_the_highest_class_first(void)
{
    serve_by_class();
}

static void so_does_a_write_lock(void)
{
    lock_kind = WRITE;
    serve_by_class();
}

static void a_waiter_is_overtaken_sixteen_times_at_most(void)
{
    make_queues(false);
    rq_queue *many = QUEUE(.qos = HIGH, .concurrency = 20);
    lock_any(true);
    line_up(low, take_turn, "L");
    for (int i = 0; i < 20; i++)
        line_up(many, take_turn, "h");
    unlock_any();
    destroy(many);
    destroy_queues();
    assert_string_equal(ran(), "hhhhhhhhhhhhhhhhLhhhh");
}

static void start_without_privilege(bool fibers)
{
    drop_privileges();
    make_queues(fibers);
    assert_int_equal(status_now().inheritance, RQ_INHERITS_BY_FIBERS);
}

static void yield_until_moved(void *locked)
{
    assert_ok(rq_mutex_lock(&mutex));
    gate_open(locked);
    while (!is_on_worker_of(HIGH))
        assert_ok(rq_sleep(RQ_MS(1)));
    assert_int_equal(rq_current_qos(), LOW);
    assert_ok(rq_mutex_unlock(&mutex));
    while (!is_on_worker_of(LOW))
        assert_ok(rq_sleep(RQ_MS(1)));
}

static void without_privilege_a_fiber_resumes_in_its_waiters_class(void)
{
    start_without_privilege(true);
    struct gate locked = {0};
    post(low, yield_until_moved, &locked);
    gate_wait(&locked);
    run_on(high, lock_briefly, NULL);
    destroy_queues();
}

static void end_in_the_waiters_class(void *unused)
{
    (void)unused;
    gate_open(&actors[0].hold.started);
    while (!is_on_worker_of(HIGH))
        assert_ok(rq_sleep(RQ_MS(1)));
    gate_open(&actors[0].hold.started);
    gate_wait(&actors[0].hold.release);
}

static void its_waiter_goes_on_though_the_fiber_cannot_get_back_yet(void)
{
    start_without_privilege(true);
    assert_ok(rq_class_set_max_threads(LOW, 1));
    rq_task *task = submit(low, end_in_the_waiters_class, NULL, NULL);
    gate_wait(&actors[0].hold.started);
    post(high, await_task, task);
    gate_wait_count(&actors[0].hold.started, 2);
    start_and_forget(low, &actors[1]);
    gate_open(&actors[0].hold.release);
    drain(high);
    release_all();
    outcome(task);
    destroy_queues();
}

static void lock_in_the_high_class(void *unused)
{
    (void)unused;
    lock_any(true);
    assert_true(is_on_worker_of(HIGH));
    assert_int_equal(rq_current_qos(), LOW);
    if (lock_kind == PLAIN) {
        rq_cond cond = {0};
        assert_returns(rq_cond_wait_until(&cond, &mutex, rq_after(RQ_MS(1))), -ETIMEDOUT);
    }
    rq_yield();
    assert_ok(rq_mutex_lock(&other_mutex));
    assert_ok(rq_mutex_unlock(&other_mutex));
    assert_true(is_on_worker_of(HIGH));
    assert_returns(rq_class_set_max_threads(LOW, -7), -EINVAL);
    unlock_any();
    assert_true(is_on_worker_of(LOW));
    assert_contains(rq_last_error(), "-7");
}

static void lock_where_it_is(void *unused)
{
    (void)unused;
    lock_any(true);
    assert_true(is_on_worker_of(LOW));
    unlock_any();
}

static void without_privilege_a_fiber_moves_up_for_a_lock_that_a_higher_class_uses(void)
{
    start_without_privilege(true);
    for (lock_kind = PLAIN; lock_kind < LOCK_KINDS; lock_kind++) {
        run_on(low, lock_where_it_is, NULL);
        run_on(high, lock_briefly, NULL);
        run_on(low, lock_kind == UNOWNED ? lock_where_it_is : lock_in_the_high_class, NULL);
        mutex = (rq_mutex){0};
    }
    destroy_queues();
}

static void with_privilege_it_stays(void)
{
    start_with_privilege(true);
    run_on(high, lock_briefly, NULL);
    run_on(low, lock_where_it_is, NULL);
    destroy_queues();
}

static void compute_with_mutex(void *arg)
{
    struct actor *actor = arg;
    if (actor->holds)
        assert_ok(rq_mutex_lock(actor->holds));
    actor->tid = gettid();
    hold_computing(&actor->hold);
    if (actor->holds)
        assert_ok(rq_mutex_unlock(actor->holds));
}

static int cpu_count_of(int tid)
{
    cpu_set_t cpus;
    return sched_getaffinity(tid, sizeof cpus, &cpus) ? 2 : CPU_COUNT(&cpus); /* it has retired */
}

static void keep_two_cpus(void)
{
    cpu_set_t cpus;
    assert_int_equal(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    if (CPU_COUNT(&cpus) < 2)
        leave_to_the_vm("there is only one CPU");
    for (int cpu = 0; CPU_COUNT(&cpus) > 2; cpu++)
        CPU_CLR(cpu, &cpus);
    assert_int_equal(sched_setaffinity(0, sizeof cpus, &cpus), 0);
}

static void without_privilege_the_classes_in_between_leave_the_holders_cpu(void)
{
    keep_two_cpus();
    start_without_privilege(false);
    actors[0].holds = &mutex;
    rq_queue *queues[] = {low, middle, QUEUE(.qos = MIDDLE), QUEUE(.qos = MIDDLE)};
    for (int i = 0; i < 4; i++) {
        post(queues[i], compute_with_mutex, &actors[i]);
        gate_wait(&actors[i].hold.started);
    }
    post(high, lock_briefly, NULL);
    for (int i = 1; i < 4; i++)
        WAIT_UNTIL(cpu_count_of(actors[i].tid) == 1);
    assert_int_equal(cpu_count_of(actors[0].tid), 2);
    assert_int_equal(own_cpu_count(), 2);
    gate_open(&actors[0].hold.release);
    drain(high);
    for (int i = 1; i < 4; i++)
        WAIT_UNTIL(cpu_count_of(actors[i].tid) == 2);
    release_all();
    destroy(queues[2]);
    destroy(queues[3]);
    destroy_queues();
}

static void an_inversion_that_lasts_is_reported_with_both_tasks_and_the_remedy(void)
{
    keep_one_cpu();
    start_without_privilege(false);
    actors[0].holds = &mutex;
    POST(low, compute_with_mutex, &actors[0], .name = "compact");
    gate_wait(&actors[0].hold.started);
    struct user_thread rival;
    start_thread(&rival, hold_computing, &actors[1].hold);
    capture_begin();
    POST(high, lock_briefly, NULL, .name = "lookup");
    WAIT_UNTIL(captured("LimitNICE"));
    const char *log = capture_end();
    release_all();
    join_thread(&rival);
    assert_contains(log, "task \"lookup\" of queue \"high\" (user_interactive) has waited");
    assert_contains(log, "for task \"compact\" of queue \"low\" (background)");
    assert_contains(log, "on fibers");
    destroy_queues();
}

static void with_weights_the_holders_group_gets_the_waiters_weight(void)
{
    become_delegate();
    CONFIGURE(.cgroup = RQ_CGROUP_ON);
    make_queues(false);
    assert_true(status_now().inheritance & RQ_INHERITS_BY_WEIGHT);
    actors[0].holds = &mutex;
    post(low, compute_with_mutex, &actors[0]);
    gate_wait(&actors[0].hold.started);
    post(high, lock_briefly, NULL);
    WAIT_UNTIL(status_now().classes[LOW].weight == 3000);
    assert_ok(rq_class_set_weight(LOW, 7));
    WAIT_UNTIL(status_now().classes[LOW].weight == 3000);
    release_all();
    destroy_queues();
    WAIT_UNTIL(status_now().classes[LOW].weight == 7);
}

static void sleep_with_mutex(void *sem)
{
    assert_ok(rq_mutex_lock(&mutex));
    gate_open(&actors[0].hold.started);
    assert_ok(rq_sem_acquire(sem));
    assert_ok(rq_mutex_unlock(&mutex));
}

static void promise_7_a_loan_between_sleepers_wakes_nobody(void)
{
    rq_sem sem = {0};
    make_queues(true);
    post(low, sleep_with_mutex, &sem);
    gate_wait(&actors[0].hold.started);
    post(high, lock_briefly, NULL);
    WAIT_UNTIL(runtime_stays_quiet());
    assert_ok(rq_sem_release(&sem, 1));
    destroy_queues();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(promise_6_a_holder_runs_at_its_waiters_priority_until_it_unlocks),
        ringq_test(promise_6_so_does_one_on_a_fiber),
        ringq_test(a_loan_ends_with_the_wait_and_falls_to_the_next_waiters_class),
        ringq_test(promise_6_a_loan_passes_through_locks_and_tasks),
        ringq_test(promise_6_and_through_suspended_fibers),
        ringq_test(a_queued_task_at_the_end_of_a_chain_starts_in_the_best_class),
        ringq_test(waits_that_begin_while_loans_are_being_made_all_lend),
        ringq_test(promise_6_a_running_task_is_raised_by_every_kind_of_wait),
        ringq_test(a_queue_that_keeps_its_qos_is_raised_only_for_a_lock),
        ringq_test(a_task_that_ends_with_a_lock_leaves_no_loan_to_the_next),
        ringq_test(promise_6_ready_spawned_tasks_start_in_the_class_that_needs_them),
        ringq_test(promise_6_running_spawned_tasks_are_raised_for_it),
        ringq_test(children_share_a_loan_only_while_their_parent_lasts),
        ringq_test(a_join_raises_the_children),
        ringq_test(a_mutex_goes_to_the_highest_class_first),
        ringq_test(so_does_a_write_lock),
        ringq_test(a_waiter_is_overtaken_sixteen_times_at_most),
        ringq_test(without_privilege_a_fiber_resumes_in_its_waiters_class),
        ringq_test(its_waiter_goes_on_though_the_fiber_cannot_get_back_yet),
        ringq_test(without_privilege_a_fiber_moves_up_for_a_lock_that_a_higher_class_uses),
        ringq_test(with_privilege_it_stays),
        ringq_test(without_privilege_the_classes_in_between_leave_the_holders_cpu),
        ringq_test(an_inversion_that_lasts_is_reported_with_both_tasks_and_the_remedy),
        cgroup_test(with_weights_the_holders_group_gets_the_waiters_weight),
        ringq_test(promise_7_a_loan_between_sleepers_wakes_nobody),
    };
    return RUN_TESTS(tests);
}
