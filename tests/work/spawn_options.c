/* spawn_options.c - a spawn's arguments and options, and what its handle can do. */
#include "work/spawning.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct hold hold;
static struct gate gate;

static void expect_refusal(const rq_spawn_opts *opts, int error, const char *cause)
{
    rq_task *handle = (rq_task *)&gate;
    assert_refused(rq_spawn_with(note_run, "x", opts, &handle), error, cause);
    assert_null(handle);
}

static void forbid_part(size_t begin, size_t end, void *unused)
{
    give_up("the body was called with %zu, %zu and %p", begin, end, unused);
}

static void bad_arguments_are_refused_with_their_cause_and_nothing_runs(void)
{
    static char long_name[RQ_NAME_MAX + 2];
    memset(long_name, 'n', RQ_NAME_MAX + 1);
    assert_refused(rq_spawn(NULL, NULL), -EINVAL, "function");
    assert_refused(rq_spawn_with(NULL, NULL, NULL, NULL), -EINVAL, "function");
    expect_refusal(OPTS(.on_drop = note_drop, .qos = RQ_QOS_END), -EINVAL, "qos");
    expect_refusal(OPTS(.name = long_name), -ENAMETOOLONG, "name");
    expect_refusal(OPTS(.stack_size = RQ_STACK_MIN), -EINVAL, "without fibers");
    expect_refusal(&(rq_spawn_opts){.fibers = true, .stack_size = RQ_STACK_MAX}, -EINVAL,
                   "at most");
    expect_refusal(OPTS(.dep_count = 1), -EINVAL, "NULL");
    expect_refusal(OPTS(.deps = DEP_LIST(READS(NULL)), .dep_count = RQ_DEPS_MAX + 1), -EINVAL,
                   "at most");
    expect_refusal(OPTS(DEPS(READS(NULL), {RQ_DEP_TASK + 1, NULL})), -EINVAL, "dependence 1");
    assert_refused(rq_wait_for(NULL, 1, 0), -EINVAL, "NULL");
    assert_refused(rq_parallel_for(0, 1, 1, NULL, NULL), -EINVAL, "body");
    assert_refused(rq_parallel_for(2, 1, 1, forbid_part, NULL), -EINVAL, "past");
    assert_ok(rq_parallel_for(1, 1, 1, forbid_part, NULL));
    assert_ok(rq_join(0));
    assert_string_equal(ran(), "");
    assert_string_equal(dropped(), "");
}

static void options_may_be_absent_or_of_another_version(void)
{
    struct {
        rq_spawn_opts known;
        uint64_t unknown;
    } newer = {0};
    assert_ok(rq_spawn_with(open_gate, &gate, NULL, NULL));
    assert_ok(rq_spawn_with_sized(open_gate, &gate, &newer.known, sizeof newer, NULL));
    newer.unknown = 1;
    assert_returns(rq_spawn_with_sized(open_gate, &gate, &newer.known, sizeof newer, NULL), -E2BIG);
    join();
    assert_int_equal(gate_count(&gate), 2);
}

static void a_spawn_says_why_the_runtime_cannot_start(void)
{
    setenv("RINGQ_WATCHDOG", "soon", 1);
    assert_refused(rq_spawn(note_run, "x"), -EINVAL, "RINGQ_WATCHDOG");
    expect_refusal(OPTS(DEPS(WRITES(&gate))), -EINVAL, "RINGQ_WATCHDOG");
    assert_refused(rq_parallel_for(0, 9, 1, forbid_part, NULL), -EINVAL, "RINGQ_WATCHDOG");
    unsetenv("RINGQ_WATCHDOG");
    SPAWN(note_run, "a", DEPS(WRITES(&gate)));
    join();
    assert_string_equal(ran(), "a");
}

static void note_id_and_hold(void *id)
{
    *(uint64_t *)id = rq_current_task_id();
    hold_blocked(&hold);
}

static void a_handle_follows_its_task(void)
{
    uint64_t id;
    rq_task *first = TASK(note_id_and_hold, &id),
            *second = TASK(do_nothing, NULL, DEPS(AFTER(first)));
    gate_wait(&hold.started);
    assert_int_equal(rq_task_id(first), id);
    assert_true(rq_task_id(second) > id);
    assert_int_equal(rq_task_state_get(first), RQ_TASK_RUNNING);
    assert_int_equal(rq_task_state_get(second), RQ_TASK_WAITING);
    assert_null(rq_task_queue(second));
    assert_int_equal(rq_task_retain(first), 2);
    gate_open(&hold.release);
    finish(second);
    assert_int_equal(rq_task_release(first), 2);
    assert_ok(rq_stop(patiently()));
    finish(first);
}

static void a_skipped_task_keeps_its_place_and_runs_its_on_drop(void)
{
    rq_task *first = TASK(hold_blocked, &hold, DEPS(WRITES(&gate)));
    rq_task *skipped = TASK(note_drop, "s", .on_drop = note_run, DEPS(WRITES(&gate)));
    rq_task *bare = TASK(note_drop, "b", DEPS(WRITES(&gate)));
    rq_task *last = TASK(note_run, "l", DEPS(AFTER(bare)));
    gate_wait(&hold.started);
    assert_refused(rq_task_skip(first), -EBUSY, "started");
    assert_ok(rq_task_skip(skipped));
    assert_ok(rq_task_skip(bare));
    assert_refused(rq_task_skip(skipped), -EALREADY, "skipped");
    assert_stays_waiting(skipped);
    gate_open(&hold.release);
    assert_ok(rq_task_wait(last, patiently()));
    assert_refused(rq_task_skip(last), -EALREADY, "ended");
    assert_string_equal(ran(), "sl");
    assert_string_equal(dropped(), "");
    await_cancellation(skipped);
    await_cancellation(bare);
    finish(first);
    finish(last);
}

static void only_a_spawned_task_can_be_skipped(void)
{
    rq_queue *queue = new_queue(NULL);
    rq_task *task = submit(queue, do_nothing, NULL, NULL);
    assert_refused(rq_task_skip(task), -EINVAL, "queue");
    assert_refused(rq_task_skip(NULL), -EINVAL, "NULL");
    finish(task);
    destroy(queue);
}

static void mark_run(void *marks)
{
    *(int *)marks += 1;
}

static void mark_drop(void *marks)
{
    *(int *)marks += 10;
}

static void promise_1_a_skip_that_races_with_the_start_leaves_one_outcome(void)
{
    struct rng rng = rng_seeded();
    for (int i = 0; i < 2000; i++) {
        int marks = 0;
        rq_task *task = TASK(mark_run, &marks, .on_drop = mark_drop);
        for (uint64_t until = now_ns() + rng_below(&rng, 2000); now_ns() < until;) {
        }
        bool won = rq_task_skip(task) == 0;
        assert_int_equal(outcome(task), won ? RQ_TASK_CANCELLED : RQ_TASK_DONE);
        assert_int_equal(marks, won ? 10 : 1);
    }
}

static void expect_class(void *qos)
{
    assert_int_equal(rq_current_qos(), (size_t)qos);
}

static void spawn_in_classes(void *own)
{
    expect_class(own);
    assert_ok(rq_spawn(expect_class, own));
    SPAWN(expect_class, own, DEPS(WRITES(own)));
    SPAWN(expect_class, as_arg(RQ_QOS_DEADLINE_REQUEST), .qos = RQ_QOS_DEADLINE_REQUEST,
          DEPS(READS(own)));
    join_and_help();
}

static void a_task_runs_in_its_spawners_class_unless_it_names_one(void)
{
    rq_queue *queue = QUEUE(.qos = RQ_QOS_USER_INITIATED);
    SPAWN(spawn_in_classes, as_arg(RQ_QOS_DEFAULT));
    SPAWN(spawn_in_classes, as_arg(RQ_QOS_USER_INTERACTIVE), .qos = RQ_QOS_USER_INTERACTIVE);
    run_on(queue, spawn_in_classes, as_arg(RQ_QOS_USER_INITIATED));
    join();
    destroy(queue);
}

static void move_to(rq_qos qos)
{
    assert_ok(rq_current_set_qos(qos));
    assert_int_equal(rq_current_qos(), qos);
    assert_int_equal(strstr(thread_name(gettid()).text, "rq-default") != NULL,
                     qos == RQ_QOS_DEFAULT);
}

static void move_and_stay(void *unused)
{
    (void)unused;
    assert_int_equal(rq_current_qos(), RQ_QOS_DEFAULT);
    move_to(RQ_QOS_DEFAULT);
    move_to(RQ_QOS_USER_INITIATED);
    rq_sleep(RQ_US(10));
    spawn_in_classes(as_arg(RQ_QOS_USER_INITIATED));
}

static void join_children_that_move(void *unused)
{
    (void)unused;
    for (int i = 0; i < 20; i++)
        SPAWN(move_and_stay, NULL);
    join_and_help();
    assert_int_equal(rq_current_qos(), RQ_QOS_DEFAULT);
    assert_contains(thread_name(gettid()).text, "rq-default");
}

static void a_change_of_class_lasts_for_the_task_and_touches_neither_joiner_nor_successor(void)
{
    CONFIGURE(.cpus = 1);
    run_spawned(join_children_that_move, NULL);
    for (int i = 0; i < 20; i++)
        SPAWN(move_and_stay, NULL);
    join();
}

static void expect_no_move(void *unused)
{
    (void)unused;
    assert_refused(rq_current_set_qos(RQ_QOS_UTILITY), -ENOTSUP, "fiber");
}

static void only_a_spawned_task_on_a_fiber_can_change_its_class(void)
{
    rq_queue *queue = QUEUE(.fibers = true);
    assert_refused(rq_current_set_qos(RQ_QOS_UNSET), -EINVAL, "qos");
    assert_refused(rq_current_set_qos(RQ_QOS_END), -EINVAL, "qos");
    expect_no_move(NULL);
    run_spawned(expect_no_move, NULL);
    run_on(queue, expect_no_move, NULL);
    destroy(queue);
}

static void move_then_hold_the_old_class(void *unused)
{
    (void)unused;
    move_to(RQ_QOS_USER_INITIATED);
    SPAWN(hold_blocked, &hold, .qos = RQ_QOS_DEFAULT);
    gate_wait(&hold.started);
}

static void end_in_another_class(void *unused)
{
    (void)unused;
    move_to(RQ_QOS_USER_INITIATED);
}

static void a_shutdown_right_after_a_task_ends_in_another_class_is_safe(void)
{
    for (int round = 0; round < 30; round++) {
        SPAWN(end_in_another_class, NULL);
        while (rq_stop(0) == -ETIMEDOUT) {
        }
    }
}

static void a_task_that_moved_ends_without_waiting_for_its_old_class(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    SPAWN(move_then_hold_the_old_class, NULL);
    join();
    gate_open(&hold.release);
}

static void use_a_megabyte(void *levels)
{
    volatile char room[1 << 20];
    for (size_t i = sizeof room; i; i -= 1024)
        room[i - 1] = 1;
    assert_ok(rq_current_set_qos(RQ_QOS_DEFAULT)); /* only a fiber can */
    if (levels)
        assert_ok(rq_spawn(use_a_megabyte, as_arg((size_t)levels - 1)));
    join_and_help();
}

static void ask_for_a_large_stack(void *unused)
{
    (void)unused;
    assert_ok(rq_spawn_with(use_a_megabyte, as_arg(5),
                            &(rq_spawn_opts){.fibers = true, .stack_size = 2 << 20}, NULL));
    join_and_help();
}

static void children_inherit_fibers_and_their_stack_size(void)
{
    run_spawned(ask_for_a_large_stack, NULL);
}

static rq_mutex mutex;

static void pass_the_mutex(void *unused)
{
    (void)unused;
    gate_open(&gate);
    assert_ok(rq_mutex_lock(&mutex));
    assert_ok(rq_mutex_unlock(&mutex));
}

static void expect_thread(void *unused)
{
    (void)unused;
    assert_returns(rq_current_set_qos(RQ_QOS_DEFAULT), -ENOTSUP);
}

static void expect_roomy_fiber(void *unused)
{
    (void)unused;
    assert_ok(rq_current_set_qos(RQ_QOS_DEFAULT)); /* only a fiber can */
    volatile char frame[4 * RQ_STACK_DEFAULT];
    for (size_t i = sizeof frame; i > 0; i -= 1024)
        frame[i - 1] = 1;
    assert_int_equal(frame[1023], 1);
}

static void expect_roomy_fiber_for(size_t begin, size_t end, void *unused)
{
    (void)begin, (void)end;
    expect_roomy_fiber(unused);
}

static void spawn_each_kind(void *unused)
{
    assert_ok(rq_spawn(expect_roomy_fiber, unused));
    assert_ok(rq_spawn_with(expect_thread, unused, &(rq_spawn_opts){.thread = true}, NULL));
    assert_ok(rq_join(RQ_FOREVER));
    assert_ok(rq_parallel_for(0, 4, 1, expect_roomy_fiber_for, unused));
}

static void children_of_a_queues_fiber_are_fibers_with_a_threads_room(void)
{
    CONFIGURE(.thread_stack_size = 4 << 20);
    expect_refusal(&(rq_spawn_opts){.thread = true, .fibers = true}, -EINVAL, "thread is set");
    rq_queue *queue = QUEUE(.fibers = true);
    run_on(queue, spawn_each_kind, NULL);
    destroy(queue);
}

static void waiting_fibers_hold_no_threads(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 2);
    assert_ok(rq_mutex_lock(&mutex));
    for (int i = 0; i < 100; i++)
        SPAWN(pass_the_mutex, NULL);
    gate_wait_count(&gate, 100);
    assert_in_range(stats_of(RQ_QOS_DEFAULT).threads, 1, 2);
    assert_ok(rq_mutex_unlock(&mutex));
    join();
}

static void join_a_slow_child(void *unused)
{
    (void)unused;
    SPAWN(hold_blocked, &hold, .name = "slow child", .watchdog_ns = RQ_MS(1));
    join_and_help();
}

static void a_task_is_reported_by_name_at_its_own_limit_even_if_its_parent_joins(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    capture_begin();
    SPAWN(join_a_slow_child, NULL);
    WAIT_UNTIL(captured("slow child"));
    gate_open(&hold.release);
    join();
    assert_ok(rq_stop(patiently()));
    capture_end();
}

static void leave_an_exempt_child(void *unused)
{
    (void)unused;
    SPAWN(hold_blocked, &hold, .name = "exempt");
}

static void children_inherit_an_exemption_from_the_watchdog(void)
{
    capture_begin();
    finish(TASK(leave_an_exempt_child, NULL, .watchdog_ns = RQ_FOREVER));
    gate_wait(&hold.started);
    rq_watchdog_set_limit(RQ_MS(5));
    SPAWN(hold_blocked, &hold, .name = "watched");
    WAIT_UNTIL(captured("watched"));
    sleep_ms(GRACE_MS);
    assert_false(captured("exempt"));
    gate_open(&hold.release);
    assert_ok(rq_stop(patiently()));
    capture_end();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_on(threads, bad_arguments_are_refused_with_their_cause_and_nothing_runs),
        test_on(threads, options_may_be_absent_or_of_another_version),
        test_on(threads, a_spawn_says_why_the_runtime_cannot_start),
        test_on_both(a_handle_follows_its_task),
        test_on_both(a_skipped_task_keeps_its_place_and_runs_its_on_drop),
        test_on(threads, only_a_spawned_task_can_be_skipped),
        test_on_both(promise_1_a_skip_that_races_with_the_start_leaves_one_outcome),
        test_on_both(a_task_runs_in_its_spawners_class_unless_it_names_one),
        test_on(fibers,
                a_change_of_class_lasts_for_the_task_and_touches_neither_joiner_nor_successor),
        test_on(threads, only_a_spawned_task_on_a_fiber_can_change_its_class),
        test_on(fibers, a_shutdown_right_after_a_task_ends_in_another_class_is_safe),
        test_on(fibers, a_task_that_moved_ends_without_waiting_for_its_old_class),
        test_on_both(children_inherit_fibers_and_their_stack_size),
        test_on(fibers, children_of_a_queues_fiber_are_fibers_with_a_threads_room),
        test_on(fibers, waiting_fibers_hold_no_threads),
        test_on_both(a_task_is_reported_by_name_at_its_own_limit_even_if_its_parent_joins),
        test_on_both(children_inherit_an_exemption_from_the_watchdog),
    };
    return RUN_TESTS(tests);
}
