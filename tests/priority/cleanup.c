/* cleanup.c - what becomes of the cgroups at shutdown, exit, a crash and a fork. */
#include "priority/arena.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void use_every_class(void)
{
    CONFIGURE(.cgroup = RQ_CGROUP_ON, .max_threads = 1);
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++)
        assert_in_group(worker_in(qos), rq_qos_name(qos));
}

static void assert_as_found(void)
{
    assert_int_equal(count_child_groups(), 0);
    if (is_v2()) {
        assert_string_equal(read_setting(".", "cgroup.type").text, "domain");
        assert_string_equal(read_setting(".", "cgroup.subtree_control").text, "");
        assert_string_equal(read_setting(".", "cpu.weight").text, "100");
    } else {
        assert_string_equal(read_setting(".", "cpu.shares").text, "1024");
    }
}

static void shutdown_leaves_everything_as_it_was_found(void)
{
    int descriptors = open_descriptors();
    for (int round = 0; round < 3; round++) {
        use_every_class();
        assert_ok(rq_stop(patiently()));
        assert_as_found();
        assert_string_equal(group_of(gettid()).text, ".");
        assert_int_equal(open_descriptors(), descriptors);
    }
}

static void a_delegated_users_shutdown_does_too(void)
{
    become_delegate();
    shutdown_leaves_everything_as_it_was_found();
}

static void *end_at_once(void *unused)
{
    return unused;
}

/* Such a thread cannot be moved, and on v2 it keeps the own group from giving cpu away. */
static void threads_that_are_ending_do_not_spoil_a_start(void)
{
    CONFIGURE(.cgroup = RQ_CGROUP_ON);
    for (int round = 0; round < 10; round++) {
        pthread_t threads[8];
        for (size_t i = 0; i < COUNT(threads); i++)
            assert_int_equal(pthread_create(&threads[i], NULL, end_at_once, NULL), 0);
        assert_string_equal(status_now().cgroup_note, "");
        for (size_t i = 0; i < COUNT(threads); i++)
            pthread_join(threads[i], NULL);
        assert_ok(rq_stop(patiently()));
        assert_as_found();
    }
}

/* Leave "own" to a child process. Return: its status, as waitpid() gives it. */
static int run_as_the_only_process(void (*body)(void))
{
    make_group("../aside");
    place(getpid(), "../aside");
    (void)fflush(NULL);
    int pid = fork(), status;
    if (pid == 0) {
        alarm(60);
        place(getpid(), ".");
        body();
        abort();
    }
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return status;
}

enum {
    CHOSEN_STATUS = 42
};

static void exit_amid_stuck_tasks(void)
{
    static struct hold for_ever;
    static rq_queue *volatile queues[2];
    use_every_class();
    occupy(queues[0] = QUEUE(.qos = RQ_QOS_UTILITY), &for_ever);
    post(queues[1] = new_queue(NULL), hold_computing, &for_ever);
    gate_wait_count(&for_ever.started, 2);
    exit(CHOSEN_STATUS);
}

static void call_exit(void *unused)
{
    (void)unused;
    exit(CHOSEN_STATUS);
}

static void exit_from_a_task(void)
{
    static rq_queue *volatile queue;
    use_every_class();
    post(queue = new_queue(NULL), call_exit, NULL);
    gate_wait(&(struct gate){0});
}

static void check_exit(void (*body)(void))
{
    assert_int_equal(run_as_the_only_process(body), W_EXITCODE(CHOSEN_STATUS, 0));
    assert_as_found();
}

static void exit_removes_the_groups_without_waiting_for_tasks(void)
{
    check_exit(exit_amid_stuck_tasks);
}

static void exit_from_a_task_removes_them_too(void)
{
    check_exit(exit_from_a_task);
}

static void crash(void)
{
    use_every_class();
    (void)raise(SIGKILL);
}

static void the_next_start_clears_what_a_crash_left(void)
{
    assert_int_equal(run_as_the_only_process(crash), SIGKILL);
    assert_int_equal(count_child_groups(), 1);
    place(getpid(), ".");
    use_every_class();
    assert_int_equal(count_child_groups(), 1);
    assert_ok(rq_stop(patiently()));
    assert_as_found();
}

/* As after an exec, the process is still inside. */
static void leftovers_under_the_same_pid_are_reused_and_other_groups_are_left(void)
{
    make_group("ringq-pid-of-mine");
    make_group(ringq_group(getpid(), "").text);
    struct text program = ringq_group(getpid(), "program");
    make_group(program.text);
    if (is_v2())
        write_setting(program.text, "cgroup.type", "threaded");
    place(getpid(), program.text);
    use_every_class();
    assert_ok(rq_stop(patiently()));
    assert_int_equal(rmdir("ringq-pid-of-mine"), 0);
    assert_as_found();
}

static void fork_a_sleeper(void *pid)
{
    *(int *)pid = start_sleeper();
}

static void a_child_forked_by_a_task_leaves_the_classs_group(void)
{
    CONFIGURE(.cgroup = RQ_CGROUP_ON, .max_threads = 1);
    rq_queue *queue = QUEUE(.qos = RQ_QOS_UTILITY);
    int child = 0;
    run_on(queue, fork_a_sleeper, &child);
    struct text home = is_v2() ? ringq_group(getpid(), "program") : (struct text){"."};
    assert_string_equal(group_of(child).text, home.text);
    end_process(child);
    destroy(queue);
    assert_ok(rq_stop(patiently()));
    assert_as_found();
}

static void a_group_that_holds_another_process_stays_until_that_ends(void)
{
    use_every_class();
    int guest = start_sleeper();
    struct text utility = ringq_group(getpid(), "utility");
    place(guest, utility.text);
    assert_ok(rq_stop(patiently()));
    assert_string_equal(group_of(guest).text, utility.text);
    assert_string_equal(group_of(gettid()).text, ".");
    assert_false(group_exists(ringq_group(getpid(), "default").text));

    end_process(guest);
    shutdown_leaves_everything_as_it_was_found();
}

static void start_a_runtime_of_its_own(void *unused)
{
    (void)unused;
    assert_ok(rq_stop(0));
    use_every_class();
    assert_int_equal(count_child_groups(), 2);
    assert_ok(rq_stop(patiently()));
    _Exit(EXIT_SUCCESS); /* a leak check would count what the parent's threads held */
}

static void a_forked_child_gets_groups_of_its_own_beside_its_parents(void)
{
    skip_under_tsan("the child of a process with threads cannot start any");
    CONFIGURE(.cgroup = RQ_CGROUP_ON, .max_threads = 1);
    status_now();
    run_in_child(start_a_runtime_of_its_own, NULL);
    assert_in_group(worker_in(RQ_QOS_UTILITY), "utility");
    assert_weight("utility", 10);
    assert_ok(rq_stop(patiently()));
    assert_as_found();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cgroup_test(shutdown_leaves_everything_as_it_was_found),
        cgroup_test(a_delegated_users_shutdown_does_too),
        cgroup_test(threads_that_are_ending_do_not_spoil_a_start),
        cgroup_test(exit_removes_the_groups_without_waiting_for_tasks),
        cgroup_test(exit_from_a_task_removes_them_too),
        cgroup_test(the_next_start_clears_what_a_crash_left),
        cgroup_test(leftovers_under_the_same_pid_are_reused_and_other_groups_are_left),
        cgroup_test(a_child_forked_by_a_task_leaves_the_classs_group),
        cgroup_test(a_group_that_holds_another_process_stays_until_that_ends),
        cgroup_test(a_forked_child_gets_groups_of_its_own_beside_its_parents),
    };
    return RUN_TESTS(tests);
}
