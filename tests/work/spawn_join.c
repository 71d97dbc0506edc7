/* spawn_join.c - who is whose child, what a join waits for, and what a joiner runs. */
#include "work/spawning.h"

#include <sys/wait.h>
#include <unistd.h>

static struct hold hold;
static struct gate gate;

struct fibonacci {
    int n;
    long result;
};

static void fibonacci(void *arg)
{
    struct fibonacci *call = arg, first = {call->n - 1, 0}, second = {call->n - 2, 0};
    if (call->n < 2) {
        call->result = call->n;
        return;
    }
    assert_ok(rq_spawn(fibonacci, &first));
    assert_ok(rq_spawn(fibonacci, &second));
    join_and_help();
    call->result = first.result + second.result;
}

static void a_join_sees_the_writes_of_recursive_children(void)
{
    CONFIGURE(.cpus = 4);
    struct fibonacci root = {20, 0};
    SPAWN(fibonacci, &root);
    join();
    assert_int_equal(root.result, 6765);
    assert_ok(WAIT_FOR(0, READS(&root)));
    assert_int_equal(stats_of(RQ_QOS_DEFAULT).spawned_ended, 2 * 10946 - 1);
}

static void fibonacci_in_pairs(void *arg)
{
    struct fibonacci *call = arg, first = {call->n - 1, 0}, second = {call->n - 2, 0};
    if (call->n >= 2)
        assert_ok(rq_fork_join(fibonacci_in_pairs, &first, fibonacci_in_pairs, &second));
    call->result = call->n < 2 ? call->n : first.result + second.result;
}

static void fork_beside_a_held_child(void *root)
{
    SPAWN(hold_blocked, &hold);
    fibonacci_in_pairs(root);
    gate_open(&hold.release);
}

static void forks_nest_and_wait_for_no_other_children(void)
{
    CONFIGURE(.cpus = 4);
    struct fibonacci in_task = {20, 0}, on_thread = {15, 0};
    run_spawned(fork_beside_a_held_child, &in_task);
    assert_int_equal(in_task.result, 6765);
    fibonacci_in_pairs(&on_thread);
    assert_int_equal(on_thread.result, 610);
}

static void meet_the_other_half(void *unused)
{
    (void)unused;
    gate_open(&gate);
    gate_wait_count(&gate, 2);
}

static void fork_halves_that_meet(void *unused)
{
    assert_ok(rq_fork_join(meet_the_other_half, unused, meet_the_other_half, unused));
}

static void a_forks_halves_overlap(void)
{
    run_spawned(fork_halves_that_meet, NULL);
    assert_int_equal(gate_count(&gate), 2);
}

enum {
    CHAIN_LINKS = 40
};

/* The innermost second half ends only when another worker has run all the others. */
static void end_link(void *depth)
{
    if ((uintptr_t)depth == CHAIN_LINKS - 1)
        gate_wait_count(&gate, CHAIN_LINKS - 1);
    gate_open(&gate);
}

static void fork_a_chain(void *depth)
{
    if ((uintptr_t)depth < CHAIN_LINKS) {
        assert_ok(rq_fork_join(fork_a_chain, (char *)depth + 1, end_link, depth));
        return;
    }
    gate_open(&hold.release);
    gate_wait(&gate);
    WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).idle); /* the other has taken all that was on offer */
}

static void halves_that_were_kept_back_are_offered_once_the_others_run_out(void)
{
    CONFIGURE(.cpus = 2, .max_threads = 2);
    SPAWN(hold_blocked, &hold);
    gate_wait(&hold.started);
    run_spawned(fork_a_chain, NULL);
    assert_int_equal(gate_count(&gate), CHAIN_LINKS);
}

static void fork_in_second_halves(void *levels_left)
{
    volatile char frame[4096];
    frame[0] = 1;
    if (levels_left)
        assert_ok(rq_fork_join(do_nothing, NULL, fork_in_second_halves, (char *)levels_left - 1));
    if (frame[0])
        gate_open(&gate);
}

static void fork_deeply_with_tasks_to_spare(void *levels)
{
    for (int i = 0; i < 8; i++)
        assert_ok(rq_spawn(do_nothing, NULL));
    fork_in_second_halves(levels);
}

static void nested_second_halves_cannot_overflow_a_stack(void)
{
    CONFIGURE(.cpus = 1);
    rq_spawn_opts small = {.fibers = true, .stack_size = 128 << 10};
    assert_ok(rq_spawn_with(fork_deeply_with_tasks_to_spare, (void *)500, &small, NULL));
    assert_ok(rq_join(patiently()));
    assert_int_equal(gate_count(&gate), 501);
}

static void run_with_tasks_to_spare(rq_fn fn)
{
    for (int i = 0; i < 8; i++)
        assert_ok(rq_spawn(do_nothing, NULL));
    assert_ok(rq_fork_join(do_nothing, NULL, fn, NULL));
}

static rq_local *local;
static uint64_t forkers_id;

static void act_as_a_task(void *unused)
{
    assert_int_not_equal(rq_current_task_id(), forkers_id);
    assert_null(rq_current_queue());
    assert_null(rq_local_get(local));
    assert_ok(rq_local_set(local, &gate));
    assert_ok(rq_spawn(do_nothing, unused));
    join(); /* not the forker's held child */
    assert_returns(rq_current_set_qos(RQ_QOS_UTILITY), on_fibers ? 0 : -ENOTSUP);
}

static void fork_a_half_that_acts_as_a_task(void *unused)
{
    (void)unused;
    struct gate own = {0};
    struct hold child = {0};
    unsigned ended = gate_count(&gate);
    forkers_id = rq_current_task_id();
    assert_ok(rq_local_set(local, &own));
    SPAWN(hold_blocked, &child);
    run_with_tasks_to_spare(act_as_a_task);
    assert_int_equal(gate_count(&gate), ended + 1);
    assert_ptr_equal(rq_local_get(local), &own);
    assert_int_equal(rq_current_qos(), RQ_QOS_DEFAULT);
    assert_ok(rq_local_set(local, NULL));
    gate_open(&child.release);
    join();
}

static void a_second_half_is_a_task_of_its_own_wherever_it_runs(void)
{
    CONFIGURE(.cpus = 1);
    assert_ok(rq_local_create(&local, open_gate));
    rq_queue *queue = QUEUE(.fibers = on_fibers);
    run_spawned(fork_a_half_that_acts_as_a_task, NULL);
    run_on(queue, fork_a_half_that_acts_as_a_task, NULL);
    destroy(queue);
}

static void use_half_a_megabyte(void *unused)
{
    (void)unused;
    volatile char frame[512 << 10];
    for (size_t i = sizeof frame; i; i -= 4096)
        frame[i - 1] = 1;
    gate_open(&gate);
}

static void fork_a_large_frame(void *unused)
{
    (void)unused;
    run_with_tasks_to_spare(use_half_a_megabyte);
}

static void a_second_half_has_a_childs_stack_though_the_callers_is_small(void)
{
    CONFIGURE(.cpus = 1);
    rq_queue *queue = QUEUE(.fibers = true, .stack_size = 128 << 10);
    run_on(queue, fork_a_large_frame, NULL);
    assert_true(gate_is_open(&gate));
    destroy(queue);
}

static void fork_a_large_frame_once_stopped(void *unused)
{
    hold_blocked(&hold);
    assert_true(rq_current_is_asked_to_stop());
    assert_ok(rq_fork_join(do_nothing, unused, use_half_a_megabyte, unused));
}

static void a_stop_leaves_a_second_half_its_stack(void)
{
    rq_queue *queue = QUEUE(.fibers = true, .stack_size = 128 << 10);
    post(queue, fork_a_large_frame_once_stopped, NULL);
    gate_wait(&hold.started);
    assert_returns(rq_shutdown(0), -ETIMEDOUT);
    release_and_destroy(&hold, queue);
    assert_true(gate_is_open(&gate));
}

static void expect_the_default_class(void *unused)
{
    (void)unused;
    assert_int_equal(rq_current_qos(), RQ_QOS_DEFAULT);
    gate_open(&gate);
}

static void step_down_and_fork(void *unused)
{
    assert_ok(rq_current_set_qos(RQ_QOS_UTILITY));
    assert_ok(rq_fork_join(do_nothing, unused, do_nothing, unused));
}

static void fork_a_half_that_steps_down(void *unused)
{
    assert_ok(rq_fork_join(do_nothing, unused, step_down_and_fork, unused));
}

static void fork_around_a_change_of_class(void *unused)
{
    for (int i = 0; i < 8; i++)
        assert_ok(rq_spawn(do_nothing, unused));
    assert_ok(rq_fork_join(fork_a_half_that_steps_down, unused, expect_the_default_class, unused));
}

static void one_halfs_change_of_class_moves_no_other(void)
{
    CONFIGURE(.cpus = 1);
    rq_spawn_opts on_a_fiber = {.fibers = true};
    assert_ok(rq_spawn_with(fork_around_a_change_of_class, NULL, &on_a_fiber, NULL));
    join();
    assert_true(gate_is_open(&gate));
}

static void count_numbers(size_t begin, size_t end, void *unused)
{
    (void)unused;
    while (begin++ < end)
        gate_open(&gate);
}

static void split_work_after_the_deadline(void *unused)
{
    hold_blocked(&hold);
    assert_returns(rq_spawn(do_nothing, unused), -ESHUTDOWN);
    assert_ok(rq_fork_join(open_gate, &gate, open_gate, &gate));
    assert_ok(rq_parallel_for(0, 100, 1, count_numbers, NULL));
}

static void a_task_that_outlasts_a_shutdown_still_does_all_of_a_fork_and_a_loop(void)
{
    rq_queue *queue = QUEUE(.fibers = on_fibers);
    post(queue, split_work_after_the_deadline, NULL);
    gate_wait(&hold.started);
    assert_returns(rq_shutdown(0), -ETIMEDOUT);
    assert_returns(rq_fork_join(open_gate, &gate, open_gate, &gate), -ESHUTDOWN);
    release_and_destroy(&hold, queue);
    assert_int_equal(gate_count(&gate), 102);
}

static void fork_a_process(void *child)
{
    gate_wait(&hold.started);
    if ((*(pid_t *)child = fork()))
        gate_open(&hold.release);
}

static void a_process_forked_in_one_half_does_not_wait_for_the_other(void)
{
    pid_t child;
    int status, err = rq_fork_join(fork_a_process, &child, hold_blocked, &hold);
    if (!child)
        _exit(err != -ESTALE);
    assert_ok(err);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void a_refused_fork_calls_neither_half(void)
{
    assert_refused(rq_fork_join(meet_the_other_half, NULL, NULL, NULL), -EINVAL, "NULL");
    assert_refused(rq_fork_join(NULL, NULL, meet_the_other_half, NULL), -EINVAL, "NULL");
    assert_int_equal(gate_count(&gate), 0);
}

static void a_join_with_no_children_returns_and_starts_nothing(void)
{
    assert_ok(rq_join(0));
    assert_ok(rq_wait_for(NULL, 0, 0));
    assert_int_equal(threads_named("rq-").count, 0);
}

static void time_out_then_join(void *unused)
{
    (void)unused;
    struct hold child = {0};
    SPAWN(hold_blocked, &child);
    SPAWN(do_nothing, NULL);
    uint64_t deadline = rq_after(RQ_MS(2));
    assert_refused(rq_join(deadline), -ETIMEDOUT, "deadline");
    assert_true(now_ns() >= deadline);
    assert_returns(rq_join(0), -ETIMEDOUT);
    gate_open(&child.release);
    join_and_help();
    assert_true(gate_is_open(&child.started));
    assert_ok(rq_join(0));
}

static void a_later_join_waits_for_those_that_one_timed_out_on(void)
{
    rq_queue *queue = QUEUE(.fibers = on_fibers);
    time_out_then_join(NULL);
    run_spawned(time_out_then_join, NULL);
    run_on(queue, time_out_then_join, NULL);
    destroy(queue);
}

static void leave_a_held_child(void *unused)
{
    (void)unused;
    SPAWN(hold_blocked, &hold);
}

static void join_a_parent_that_leaves(void *unused)
{
    (void)unused;
    SPAWN(leave_a_held_child, NULL);
    join_and_help();
}

static void a_task_ends_before_its_children_and_no_join_waits_for_grandchildren(void)
{
    join_a_parent_that_leaves(NULL);
    run_spawned(join_a_parent_that_leaves, NULL);
    gate_wait_count(&hold.started, 2);
    gate_open(&hold.release);
}

static void expect_no_children(void *unused)
{
    (void)unused;
    assert_ok(rq_join(0));
}

static void a_join_waits_for_no_children_of_other_threads_or_tasks_nor_for_queues(void)
{
    rq_queue *queue = QUEUE(.fibers = on_fibers);
    struct user_thread thread;
    start_thread(&thread, leave_a_held_child, NULL);
    join_thread(&thread);
    post(queue, leave_a_held_child, NULL);
    run_on(queue, expect_no_children, NULL);
    occupy(queue, &hold);
    gate_wait_count(&hold.started, 3);
    expect_no_children(NULL);
    release_and_destroy(&hold, queue);
}

static void expect_due(void *due)
{
    assert_true(now_ns() >= *(uint64_t *)due);
    gate_open(&gate);
}

static void promise_4_a_delayed_child_is_never_early_and_is_joined(void)
{
    uint64_t due[20];
    for (size_t i = 0; i < COUNT(due); i++) {
        due[i] = now_ns() + RQ_US(300) * i + 1;
        SPAWN(expect_due, &due[i], .delay_ns = RQ_US(300) * i + 1);
    }
    join();
    assert_int_equal(gate_count(&gate), COUNT(due));
}

/* Whether a task is in a join on this thread. */
static _Thread_local bool is_joining;
static uint64_t parent_id;

static void expect_no_joiner_below(void *unused)
{
    (void)unused;
    assert_false(is_joining);
    gate_open(&gate);
}

static void expect_joiner_below(void *unused)
{
    (void)unused;
    assert_true(is_joining);
    assert_null(rq_current_queue());
    assert_int_not_equal(rq_current_task_id(), 0);
    assert_int_not_equal(rq_current_task_id(), parent_id);
    assert_int_equal(rq_current_task_id(), rq_current_task_id());
}

static void run_own_children(void *unused)
{
    (void)unused;
    parent_id = rq_current_task_id();
    for (int i = 0; i < 10; i++)
        SPAWN(expect_joiner_below, NULL);
    is_joining = true;
    join_and_help();
    is_joining = false;
    assert_int_equal(rq_current_task_id(), parent_id);
}

static void a_joiner_runs_its_own_children_as_tasks_of_their_own(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    run_spawned(run_own_children, NULL);
}

static void leave_a_grandchild(void *unused)
{
    (void)unused;
    SPAWN(expect_no_joiner_below, NULL);
}

static void leave_a_reader(void *unused)
{
    (void)unused;
    SPAWN(expect_no_joiner_below, NULL, DEPS(READS(&gate)));
}

/* Strangers lie wherever a worker looks for work: a sibling, a grandchild, a queue's task, and
 * another thread's, which the joiner's child lets go. */
static void join_among_strangers(void *queue)
{
    post(queue, expect_no_joiner_below, NULL);
    SPAWN(do_nothing, NULL);
    SPAWN(leave_a_grandchild, NULL);
    SPAWN(do_nothing, NULL, .delay_ns = RQ_MS(1));
    SPAWN(do_nothing, NULL, DEPS(WRITES(&gate)));
    struct user_thread thread;
    start_thread(&thread, leave_a_reader, NULL);
    join_thread(&thread);
    is_joining = true;
    join_and_help();
    is_joining = false;
}

static void spawn_joiner_and_sibling(void *queue)
{
    SPAWN(expect_no_joiner_below, NULL);
    SPAWN(join_among_strangers, queue);
}

static void a_joiner_never_runs_unrelated_work(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_queue *queue = new_queue(NULL);
    SPAWN(spawn_joiner_and_sibling, queue);
    gate_wait_count(&gate, 4);
    destroy(queue);
}

/* On a fiber, a stranger that was run within the join would have the joiner's stack. */
static char *joiners_frame;

static void expect_another_stack(void *unused)
{
    (void)unused;
    uintptr_t depth = (uintptr_t)joiners_frame - (uintptr_t)__builtin_frame_address(0);
    assert_true(depth > RQ_STACK_DEFAULT);
    gate_open(&gate);
}

static void leave_a_stranger(void *unused)
{
    (void)unused;
    SPAWN(expect_another_stack, NULL);
}

static void await_stranger(void *unused)
{
    (void)unused;
    while (!gate_is_open(&gate))
        rq_sleep(RQ_US(100));
}

static void join_below_a_stranger(void *unused)
{
    (void)unused;
    joiners_frame = __builtin_frame_address(0);
    SPAWN(await_stranger, NULL);
    SPAWN(leave_a_stranger, NULL);
    join_and_help();
}

static void unrelated_work_never_runs_on_a_joiners_stack(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    run_spawned(join_below_a_stranger, NULL);
}

static void join_with_a_deadline(void *unused)
{
    (void)unused;
    joiners_frame = __builtin_frame_address(0);
    SPAWN(expect_another_stack, NULL);
    join();
}

static void a_join_with_a_deadline_runs_nothing(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    run_spawned(join_with_a_deadline, NULL);
}

static rq_task *_Atomic own_handle;

static void spawn_after_self(void *unused)
{
    (void)unused;
    WAIT_UNTIL(own_handle);
    assert_returns(WAIT_FOR(RQ_FOREVER, AFTER(own_handle)), -EDEADLK);
    assert_returns(rq_task_wait(own_handle, RQ_FOREVER), -EDEADLK);
    SPAWN(open_gate, &gate, DEPS(AFTER(own_handle)));
    assert_refused(rq_join(RQ_FOREVER), -EDEADLK, "caller");
}

static void promise_8_joining_a_child_that_waits_for_the_caller_is_refused(void)
{
    own_handle = TASK(spawn_after_self, NULL);
    gate_wait(&gate);
    finish(own_handle);
}

static void spawn_after_a_later_task(void *unused)
{
    (void)unused;
    rq_task *later = submit(rq_current_queue(), do_nothing, NULL, NULL);
    SPAWN(open_gate, &gate, DEPS(AFTER(later)));
    assert_returns(rq_join(RQ_FOREVER), -EDEADLK);
    assert_returns(WAIT_FOR(RQ_FOREVER, AFTER(later)), -EDEADLK);
    assert_ok(rq_task_cancel(later));
    join_and_help();
    assert_true(gate_is_open(&gate));
    rq_task_release(later);
}

static void promise_8_a_child_behind_the_callers_serial_queue_blocks_joins_until_a_cancel(void)
{
    rq_queue *queue = QUEUE(.fibers = on_fibers);
    run_on(queue, spawn_after_a_later_task, NULL);
    destroy(queue);
}

static void join_after_a_later_task(void *unused)
{
    (void)unused;
    rq_task *later = SUBMIT(rq_current_queue(), do_nothing, NULL, .delay_ns = RQ_MS(1));
    SPAWN(do_nothing, NULL, DEPS(AFTER(later)));
    join_and_help();
    finish(later);
}

static void a_child_may_wait_for_a_later_task_of_a_concurrent_queue(void)
{
    rq_queue *queue = QUEUE(.fibers = on_fibers, .concurrency = 2);
    run_on(queue, join_after_a_later_task, NULL);
    destroy(queue);
}

static void spawn_after_the_dropped(void *unused)
{
    (void)unused;
    SPAWN(open_gate, &gate, DEPS(AFTER(own_handle)));
    assert_returns(rq_join(RQ_FOREVER), -EDEADLK);
}

static void a_thread_can_join_again_once_the_on_drop_that_its_child_awaited_is_over(void)
{
    rq_queue *queue = new_queue(NULL);
    own_handle =
        SUBMIT(queue, do_nothing, NULL, .delay_ns = AN_HOUR, .on_drop = spawn_after_the_dropped);
    assert_ok(rq_task_cancel(own_handle));
    join();
    assert_true(gate_is_open(&gate));
    rq_task_release(own_handle);
    destroy(queue);
}

static size_t levels_left;

static void descend(void *unused)
{
    (void)unused;
    if (--levels_left) {
        assert_ok(rq_spawn(descend, NULL));
        join_and_help();
    }
}

static void recursion_goes_a_million_deep(void)
{
    levels_left = SCALED(1000000);
    run_spawned(descend, NULL);
    assert_int_equal(levels_left, 0);
}

static void use_stack_then_descend(void *levels)
{
    volatile char room[200 << 10];
    for (size_t i = 0; i < sizeof room; i += 1024)
        room[i] = 1;
    if (levels) {
        assert_ok(rq_spawn(use_stack_then_descend, as_arg((size_t)levels - 1)));
        join_and_help();
    }
    assert_int_equal(room[0], 1);
}

static void a_child_that_its_joiner_runs_has_all_the_stack_that_it_was_promised(void)
{
    CONFIGURE(.cpus = 1, .thread_stack_size = 2 << 20);
    run_spawned(use_stack_then_descend, as_arg(30));
}

struct range_check {
    size_t begin, end, grain;
    rq_qos qos;
    unsigned char visits[3000];
};

static void visit_part(size_t begin, size_t end, void *arg)
{
    struct range_check *check = arg;
    assert_true(check->begin <= begin && begin < end && end <= check->end);
    assert_true(end - begin >= check->grain || end == check->end);
    assert_int_equal(rq_current_qos(), check->qos);
    for (size_t i = begin; i != end; i++)
        check->visits[i - check->begin]++;
}

static void check_loop(size_t begin, size_t length, size_t grain)
{
    rq_qos qos = rq_current_qos() ? rq_current_qos() : RQ_QOS_DEFAULT;
    struct range_check check = {begin, begin + length, grain, qos, {0}};
    assert_ok(rq_parallel_for(begin, begin + length, grain, visit_part, &check));
    for (size_t i = 0; i < COUNT(check.visits); i++)
        assert_int_equal(check.visits[i], i < length);
}

static void check_random_loops(void *rng)
{
    for (int i = 0; i < 100; i++) {
        size_t length = rng_below(rng, rng_one_in(rng, 3) ? 4 : 3000);
        size_t grains[] = {0, 1, rng_below(rng, 4000), SIZE_MAX};
        check_loop(rng_one_in(rng, 2) ? SIZE_MAX - length : rng_below(rng, 100), length,
                   grains[rng_below(rng, COUNT(grains))]);
    }
}

static void a_loop_covers_its_range_once_in_its_callers_class(void)
{
    struct rng rng = rng_seeded();
    rq_queue *queue = QUEUE(.fibers = on_fibers, .qos = RQ_QOS_USER_INITIATED);
    check_random_loops(&rng);
    run_on(queue, check_random_loops, &rng);
    finish(TASK(check_random_loops, &rng, .qos = RQ_QOS_USER_INTERACTIVE));
    destroy(queue);
}

static void loop_within(size_t begin, size_t end, void *unused)
{
    (void)unused;
    for (size_t i = begin; i < end; i++) {
        check_loop(i, 100, 1);
        gate_open(&gate);
    }
}

static void loop_beside_a_held_child(void *unused)
{
    (void)unused;
    SPAWN(hold_blocked, &hold);
    assert_ok(rq_parallel_for(0, 50, 1, loop_within, NULL));
    assert_int_equal(gate_count(&gate), 50);
    gate_open(&hold.release);
}

static void loops_nest_and_wait_for_no_other_children(void)
{
    run_spawned(loop_beside_a_held_child, NULL);
}

static void meet_the_other_parts(size_t begin, size_t end, void *unused)
{
    (void)unused;
    assert_int_equal(end - begin, 1);
    gate_open(&gate);
    gate_wait_count(&gate, 3);
}

static void a_loops_parts_overlap(void)
{
    CONFIGURE(.cpus = 3);
    assert_ok(rq_parallel_for(0, 3, 1, meet_the_other_parts, NULL));
}

static rq_sem permit;
static struct gate spawned, joined;

static void await_permit(void *unused)
{
    (void)unused;
    assert_ok(rq_sem_acquire(&permit));
}

static void spawn_and_join(void *unused)
{
    (void)unused;
    assert_ok(rq_spawn_with(await_permit, NULL, &(rq_spawn_opts){.fibers = true}, NULL));
    gate_open(&spawned);
    assert_ok(rq_join(RQ_FOREVER));
    gate_open(&joined);
}

static void join_no_children(void *unused)
{
    (void)unused;
    assert_ok(rq_join(0));
    gate_open(&joined);
}

static void spawn_and_leave(void *unused)
{
    (void)unused;
    assert_ok(rq_spawn(open_gate, &joined));
}

static void destroy_own_queue(void *unused)
{
    (void)unused;
    assert_ok(rq_queue_destroy(rq_current_queue()));
}

static void callbacks_on_fibers_of_one_thread_have_children_of_their_own(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_queue *queue = QUEUE(.fibers = true);
    assert_ok(rq_queue_pause(queue));
    POST(queue, do_nothing, NULL, .expire_ns = 1, .on_drop = spawn_and_join);
    post(QUEUE(.fibers = true, .on_destroyed = spawn_and_join), destroy_own_queue, NULL);
    gate_wait_count(&spawned, 2);
    POST(queue, do_nothing, NULL, .expire_ns = 1, .on_drop = join_no_children);
    post(QUEUE(.fibers = true, .on_destroyed = join_no_children), destroy_own_queue, NULL);
    post(QUEUE(.fibers = true, .on_destroyed = spawn_and_leave), destroy_own_queue, NULL);
    gate_wait_count(&joined, 3);
    assert_ok(rq_sem_release(&permit, 2));
    gate_wait_count(&joined, 5);
    destroy(queue);
}

static void spawn_a_waiter(void *unused)
{
    (void)unused;
    assert_ok(rq_spawn(await_permit, NULL));
    assert_returns(rq_join(0), -ETIMEDOUT);
}

static void the_children_of_a_drivers_task_are_not_its_threads(void)
{
    rq_queue *queue = new_queue(NULL);
    rq_driver *driver;
    assert_ok(rq_driver_create(&driver, queue));
    post(queue, spawn_a_waiter, NULL);
    post(queue, join_no_children, NULL);
    assert_returns(rq_driver_run_next(driver), 1);
    assert_returns(rq_driver_run_next(driver), 1);
    assert_ok(rq_join(0));
    assert_ok(rq_sem_release(&permit, 1));
    rq_driver_destroy(driver);
    destroy(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_on_both(a_join_sees_the_writes_of_recursive_children),
        test_on_both(forks_nest_and_wait_for_no_other_children),
        test_on_both(a_forks_halves_overlap),
        test_on_both(halves_that_were_kept_back_are_offered_once_the_others_run_out),
        ringq_test(nested_second_halves_cannot_overflow_a_stack),
        test_on_both(a_second_half_is_a_task_of_its_own_wherever_it_runs),
        ringq_test(a_second_half_has_a_childs_stack_though_the_callers_is_small),
        ringq_test(a_stop_leaves_a_second_half_its_stack),
        ringq_test(one_halfs_change_of_class_moves_no_other),
        test_on_both(a_task_that_outlasts_a_shutdown_still_does_all_of_a_fork_and_a_loop),
        ringq_test(a_process_forked_in_one_half_does_not_wait_for_the_other),
        ringq_test(a_refused_fork_calls_neither_half),
        ringq_test(a_join_with_no_children_returns_and_starts_nothing),
        test_on_both(a_later_join_waits_for_those_that_one_timed_out_on),
        test_on_both(a_task_ends_before_its_children_and_no_join_waits_for_grandchildren),
        test_on_both(a_join_waits_for_no_children_of_other_threads_or_tasks_nor_for_queues),
        test_on_both(promise_4_a_delayed_child_is_never_early_and_is_joined),
        test_on_both(a_joiner_runs_its_own_children_as_tasks_of_their_own),
        test_on(threads, a_joiner_never_runs_unrelated_work),
        test_on_both(unrelated_work_never_runs_on_a_joiners_stack),
        test_on_both(a_join_with_a_deadline_runs_nothing),
        test_on_both(promise_8_joining_a_child_that_waits_for_the_caller_is_refused),
        test_on_both(promise_8_a_child_behind_the_callers_serial_queue_blocks_joins_until_a_cancel),
        test_on_both(a_child_may_wait_for_a_later_task_of_a_concurrent_queue),
        test_on_both(a_thread_can_join_again_once_the_on_drop_that_its_child_awaited_is_over),
        test_on_both(recursion_goes_a_million_deep),
        test_on_both(a_child_that_its_joiner_runs_has_all_the_stack_that_it_was_promised),
        test_on_both(a_loop_covers_its_range_once_in_its_callers_class),
        test_on_both(loops_nest_and_wait_for_no_other_children),
        ringq_test(a_loops_parts_overlap),
        ringq_test(callbacks_on_fibers_of_one_thread_have_children_of_their_own),
        ringq_test(the_children_of_a_drivers_task_are_not_its_threads),
    };
    return RUN_TESTS(tests);
}
