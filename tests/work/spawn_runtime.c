/* spawn_runtime.c - spawned tasks beside queues, shutdown, fork, and a lack of memory. */
#include "work/spawning.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct hold hold;
static struct gate gate;

static void compute_until_released(void *unused)
{
    (void)unused;
    hold_computing(&hold);
}

static void spawn_computing_tasks(void *count)
{
    for (size_t i = 0; i < (size_t)count; i++)
        SPAWN(compute_until_released, NULL);
}

static void check_not_multiplied(bool from_a_task)
{
    skip_under_qemu_user("a thread that computes also blocks, on the emulator's locks");
    CONFIGURE(.cpus = 2);
    if (from_a_task)
        SPAWN(spawn_computing_tasks, as_arg(16));
    else
        spawn_computing_tasks(as_arg(16));
    gate_wait_count(&hold.started, 2);
    sleep_ms(3 * GRACE_MS);
    /* A worker that blocked for a moment, on a page fault say, may have got a stand-in. */
    assert_in_range(gate_count(&hold.started), 2, 4);
    gate_open(&hold.release);
    gate_wait_count(&hold.started, 16);
}

static void tasks_that_compute_for_long_are_not_multiplied(void)
{
    check_not_multiplied(false);
}

static void children_that_compute_for_long_are_not_multiplied(void)
{
    check_not_multiplied(true);
}

static void promise_5_computing_tasks_do_not_starve_a_queue(void)
{
    CONFIGURE(.cpus = 2);
    rq_queue *queue = QUEUE(.fibers = on_fibers);
    spawn_computing_tasks(as_arg(4));
    gate_wait_count(&hold.started, 2);
    run_on(queue, do_nothing, NULL);
    finish(SUBMIT(queue, do_nothing, NULL, .delay_ns = RQ_MS(1)));
    release_and_destroy(&hold, queue);
}

static void promise_5_computing_queues_do_not_starve_spawned_tasks(void)
{
    CONFIGURE(.cpus = 2);
    rq_queue *queue = QUEUE(.concurrency = 4);
    for (int i = 0; i < 4; i++)
        post(queue, hold_computing, &hold);
    gate_wait_count(&hold.started, 2);
    SPAWN(do_nothing, NULL, DEPS(WRITES(&gate)), .delay_ns = RQ_MS(1));
    SPAWN(do_nothing, NULL, DEPS(WRITES(&gate)));
    join();
    release_and_destroy(&hold, queue);
}

static void spawn_the_rest_then_block(void *unused)
{
    (void)unused;
    for (int i = 0; i < 7; i++)
        SPAWN(hold_blocked, &hold);
    hold_blocked(&hold);
}

static void promise_5_tasks_blocked_in_the_kernel_do_not_hold_up_the_others(void)
{
    CONFIGURE(.cpus = 1);
    SPAWN(spawn_the_rest_then_block, NULL);
    gate_wait_count(&hold.started, 8);
    run_spawned(do_nothing, NULL);
    gate_open(&hold.release);
}

static void respawn_until_released(void *unused)
{
    (void)unused;
    if (!gate_is_open(&hold.release))
        SPAWN(respawn_until_released, NULL);
}

static void repost_until_released(void *unused)
{
    (void)unused;
    if (!gate_is_open(&hold.release))
        (void)rq_post(rq_current_queue(), repost_until_released, NULL); /* or it is closing */
}

static void bury_a_task(void *unused)
{
    (void)unused;
    SPAWN(open_gate, &gate);
    SPAWN(respawn_until_released, NULL);
}

static void endless_chains_of_either_kind_starve_nothing(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_queue *busy = new_queue(NULL), *queue = new_queue(NULL);
    SPAWN(bury_a_task, NULL);
    gate_wait(&gate);
    run_on(queue, do_nothing, NULL);
    post(busy, repost_until_released, NULL);
    run_spawned(do_nothing, NULL);
    release_and_destroy(&hold, busy);
    destroy(queue);
}

static void promise_6_a_class_whose_workers_are_all_taken_holds_up_no_other(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    SPAWN(hold_blocked, &hold);
    gate_wait(&hold.started);
    SPAWN(do_nothing, NULL, .qos = RQ_QOS_USER_INITIATED, DEPS(WRITES(&gate)),
          .delay_ns = RQ_MS(1));
    rq_task *last = TASK(do_nothing, NULL, .qos = RQ_QOS_USER_INITIATED, DEPS(WRITES(&gate)));
    assert_ok(WAIT_FOR(patiently(), READS(&gate), AFTER(last)));
    finish(last);
    gate_open(&hold.release);
}

static void a_shutdown_waits_for_orphans_and_delayed_tasks(void)
{
    run_spawned(bury_a_task, NULL);
    assert_refused(rq_stop(rq_after(RQ_MS(2))), -ETIMEDOUT, "running");
    SPAWN(note_run, "a", .delay_ns = RQ_MS(5));
    gate_open(&hold.release);
    assert_ok(rq_stop(patiently()));
    assert_string_equal(ran(), "a");
    WAIT_UNTIL(threads_named("rq-").count == 0);
}

static void spawn_and_join_repeatedly(void *unused)
{
    (void)unused;
    for (int round = 0; round < 100; round++) {
        for (int i = 0; i < 3; i++)
            SPAWN(open_gate, &gate);
        join();
        rq_sleep(RQ_US(round));
    }
    gate_open(&hold.release);
}

static void spawns_that_race_with_shutdowns_all_run(void)
{
    struct user_thread thread;
    start_thread(&thread, spawn_and_join_repeatedly, NULL);
    while (!gate_is_open(&hold.release))
        (void)rq_stop(rq_after(RQ_US(200)));
    join_thread(&thread);
    assert_int_equal(gate_count(&gate), 300);
}

static void spawn_afresh(void *parents_task)
{
    assert_ok(rq_join(0));
    assert_refused(rq_spawn_with(note_run, "x", OPTS(DEPS(AFTER(parents_task))), NULL), -ESTALE,
                   "fork");
    assert_returns(WAIT_FOR(RQ_FOREVER, AFTER(parents_task)), -ESTALE);
    SPAWN(note_run, "c", DEPS(WRITES(&gate)));
    join();
    assert_ok(rq_stop(patiently()));
    assert_string_equal(ran(), "c");
    _Exit(EXIT_SUCCESS); /* a leak check would count what the parent's threads held */
}

static void prepare_to_fork(void)
{
    skip_under_tsan("it cannot start threads after a fork among threads");
    CONFIGURE(.cpus = 1, .max_threads = 1);
}

static void promise_9_a_forked_child_inherits_no_tasks_keys_or_children(void)
{
    prepare_to_fork();
    rq_task *writer = TASK(hold_blocked, &hold, DEPS(WRITES(&gate)));
    gate_wait(&hold.started);
    SPAWN(note_run, "a");
    run_in_child(spawn_afresh, writer);
    gate_open(&hold.release);
    join();
    assert_string_equal(ran(), "a");
    finish(writer);
}

static pid_t forked;

static void exit_at_once(void)
{
    _Exit(EXIT_SUCCESS);
}

static void fork_and_return(void *unused)
{
    (void)unused;
    if (!(forked = fork()))
        assert_int_equal(atexit(exit_at_once), 0);
}

static void expect_the_first_process(void *unused)
{
    (void)unused;
    assert_true(forked > 0);
}

static void join_a_child_that_forks(void *unused)
{
    (void)unused;
    SPAWN(expect_the_first_process, NULL);
    SPAWN(fork_and_return, NULL, DEPS(WRITES(&gate)));
    join_and_help();
    expect_the_first_process(NULL);
}

static void promise_9_a_forked_child_that_returns_into_a_join_ends_there(void)
{
    int status;
    skip_under_asan("it trips over its own stack marks when a thread exits in mid-call");
    prepare_to_fork();
    run_spawned(join_a_child_that_forks, NULL);
    assert_int_equal(waitpid(forked, &status, 0), forked);
    assert_int_equal(status, 0);
}

static _Atomic size_t runs;

static void count_run(void *unused)
{
    (void)unused;
    runs++;
}

static void count_part(size_t begin, size_t end, void *unused)
{
    (void)unused;
    runs += end - begin;
}

/* Return: how many were accepted. Each has @p keys new keys beside a held one, and the held task.
 */
static size_t spawn_until_refused(rq_task *held, size_t keys, const char *name)
{
    static size_t next_key;
    for (size_t accepted = 0;; accepted++) {
        rq_dep deps[40] = {WRITES(&gate), AFTER(name ? held : NULL)};
        for (size_t i = 0; i < keys; i++)
            deps[2 + i] = (rq_dep)READS(as_arg(++next_key));
        rq_task *task;
        int result =
            rq_spawn_with(count_run, NULL, OPTS(.deps = deps, .dep_count = 2 + keys, .name = name),
                          name ? &task : NULL);
        if (name)
            assert_int_equal(rq_task_release(task) == 0, result != 0);
        if (result) {
            assert_refused(result, -ENOMEM, "memory");
            return accepted;
        }
    }
}

static void promise_8_with_no_memory_a_spawn_fails_and_the_accepted_all_run(void)
{
    skip_under_asan("it aborts when address space runs out");
    skip_under_tsan("it aborts when address space runs out");
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_task *held = TASK(hold_blocked, &hold, DEPS(WRITES(&gate)));
    gate_wait(&hold.started);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_AS, &usual), 0);
    assert_int_equal(
        setrlimit(RLIMIT_AS, &(struct rlimit){process_bytes("VmSize") + (8 << 20), usual.rlim_max}),
        0);

    size_t accepted = spawn_until_refused(held, 30, NULL);
    assert_true(accepted > 0);
    for (size_t keys = 30; keys-- > 0;)
        accepted +=
            spawn_until_refused(held, keys, NULL) + spawn_until_refused(held, keys, "named");
    while (rq_spawn(count_run, NULL) == 0)
        accepted++;
    assert_refused(rq_parallel_for(0, 100, 1, count_part, NULL), -ENOMEM, "memory");
    assert_refused(WAIT_FOR(0, READS(&gate)), -ENOMEM, "memory");

    gate_open(&hold.release);
    join();
    assert_int_equal(runs, accepted);
    assert_int_equal(setrlimit(RLIMIT_AS, &usual), 0);
    assert_ok(WAIT_FOR(0, WRITES(&gate)));
    finish(held);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_on_both(tasks_that_compute_for_long_are_not_multiplied),
        test_on_both(children_that_compute_for_long_are_not_multiplied),
        test_on_both(promise_5_computing_tasks_do_not_starve_a_queue),
        test_on_both(promise_5_computing_queues_do_not_starve_spawned_tasks),
        test_on_both(promise_5_tasks_blocked_in_the_kernel_do_not_hold_up_the_others),
        test_on_both(endless_chains_of_either_kind_starve_nothing),
        test_on_both(promise_6_a_class_whose_workers_are_all_taken_holds_up_no_other),
        test_on_both(a_shutdown_waits_for_orphans_and_delayed_tasks),
        test_on_both(spawns_that_race_with_shutdowns_all_run),
        test_on_both(promise_9_a_forked_child_inherits_no_tasks_keys_or_children),
        test_on_both(promise_9_a_forked_child_that_returns_into_a_join_ends_there),
        test_on_both(promise_8_with_no_memory_a_spawn_fails_and_the_accepted_all_run),
    };
    return RUN_TESTS(tests);
}
