/* threads.c - how the runtime's threads fit in with the program's. */
#include "support/native.h"

#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void expect_policy(void *policy)
{
    assert_int_equal(sched_getscheduler(0) & ~SCHED_RESET_ON_FORK, *(int *)policy);
}

static void workers_keep_a_policy_that_gives_way(void)
{
    int policies[] = {SCHED_BATCH, SCHED_IDLE};
    for (size_t i = 0; i < COUNT(policies); i++) {
        assert_int_equal(sched_setscheduler(0, policies[i], &(struct sched_param){0}), 0);
        rq_queue *queue = QUEUE(.qos = RQ_QOS_DEFAULT);
        run_on(queue, expect_policy, &policies[i]);
        destroy(queue);
        assert_ok(rq_stop(patiently()));
    }
}

static void the_status_says_that_workers_leave_a_real_time_policy(void)
{
    if (sched_setscheduler(0, SCHED_RR, &(struct sched_param){.sched_priority = 1}))
        skip_with("", "this process may not take a real-time policy");
    rq_queue *queue = QUEUE(.qos = RQ_QOS_DEFAULT);
    assert_int_equal(sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0}), 0);
    rq_status status;
    assert_ok(rq_status_get(&status));
    assert_int_equal(status.own_policy, SCHED_RR);
    assert_int_equal(status.worker_policy, SCHED_OTHER);
    assert_contains(status.policy_note, "workers run under SCHED_OTHER");
    run_on(queue, expect_policy, &status.worker_policy);
    destroy(queue);
}

static pthread_t main_thread;

static pthread_t starter;

static void terminate_after(void *thread)
{
    pthread_join(*(pthread_t *)thread, NULL);
    kill(getpid(), SIGTERM);
    sleep_ms(PATIENCE_NS / 1000000);
    _exit(1);
}

static void *start_the_runtime(void *unused)
{
    post(QUEUE(.name = "last"), terminate_after, &main_thread);
    return unused;
}

static void *start_the_runtime_after_main(void *unused)
{
    pthread_join(main_thread, NULL);
    starter = pthread_self();
    post(QUEUE(.name = "last"), terminate_after, &starter);
    return unused;
}

static void start_here(void)
{
    start_the_runtime(NULL);
}

static void start_elsewhere(void)
{
    pthread_t thread;
    assert_ok(pthread_create(&thread, NULL, start_the_runtime, NULL));
    assert_ok(pthread_join(thread, NULL));
}

static void start_later(void)
{
    pthread_t thread;
    assert_ok(pthread_create(&thread, NULL, start_the_runtime_after_main, NULL));
}

static void a_process_obeys_sigterm_after_its_main_thread_has_ended(void)
{
    skip_under_tsan("it cannot join the main thread");
    skip_under_qemu_user("the emulator has threads of its own");
    void (*starts[])(void) = {start_here, start_elsewhere, start_later};
    for (size_t i = 0; i < COUNT(starts); i++) {
        pid_t child = fork();
        if (!child) {
            main_thread = pthread_self();
            starts[i]();
            pthread_exit(NULL);
        }
        int status = 0;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    }
}

static void end_thread(void *unused)
{
    pthread_exit(unused);
}

static void a_task_that_ends_its_thread_does_not_stop_its_class(void)
{
    skip_under_asan("it takes the frames of a thread that exits for dead");
    skip_under_tsan("it takes the frames of a thread that exits for dead");
    CONFIGURE(.cpus = 1, .max_threads = 1);
    capture_begin();
    for (int fibers = 0; fibers < 2; fibers++) {
        post(QUEUE(.name = "quitter", .fibers = fibers), end_thread, NULL);
        WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).parked == fibers + 1);
    }
    WAIT_UNTIL(captured("a task has ended its thread"));
    capture_end();
    run_on(new_queue(NULL), do_nothing, NULL);
    char *dump;
    assert_ok(rq_dump_text(&dump));
    assert_contains(dump, "it has ended its thread");
    _exit(0); /* those tasks never finish, so the runtime cannot be shut down */
}

static struct hold hold;

static void fork_and_hold(void *tid)
{
    note_thread(tid);
    pid_t child = fork();
    if (!child)
        kill(getpid(), SIGKILL); /* so that no tool looks at a process that has lost its threads */
    assert_int_equal(waitpid(child, NULL, 0), child);
    hold_blocked(&hold);
}

static void note_and_hold(void *tid)
{
    note_thread(tid);
    hold_blocked(&hold);
}

static void a_worker_that_has_forked_does_not_retire(void)
{
    skip_under_qemu_user("a fork of a process with threads is unreliable");
    CONFIGURE(.cpus = 1);
    int tids[3];
    rq_queue *queue = QUEUE(.concurrency = COUNT(tids));
    for (unsigned i = 0; i < COUNT(tids); i++) {
        post(queue, i == 1 ? fork_and_hold : note_and_hold, &tids[i]);
        gate_wait_count(&hold.started, i + 1);
    }
    gate_open(&hold.release);
    drain(queue);
    WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).threads <= 2);
    sleep_ms(GRACE_MS);
    assert_int_equal(tgkill(getpid(), tids[1], 0), 0);
    destroy(queue);
}

static _Thread_local rq_qos set_up_for;
static struct gate starts, ends;

static void set_up(rq_qos qos, void *context)
{
    assert_ptr_equal(context, &hold);
    set_up_for = qos;
    gate_open(&starts);
}

static void tear_down(rq_qos qos, void *context)
{
    assert_ptr_equal(context, &hold);
    assert_int_equal(set_up_for, qos);
    gate_open(&ends);
}

static void expect_set_up(void *arg)
{
    assert_int_equal(set_up_for, RQ_QOS_UTILITY);
    hold_blocked(arg);
}

static void each_worker_calls_the_hooks_around_its_tasks(void)
{
    CONFIGURE(.on_worker_start = set_up, .on_worker_end = tear_down, .worker_context = &hold);
    rq_queue *queue = QUEUE(.qos = RQ_QOS_UTILITY, .concurrency = 4);
    for (int i = 0; i < 4; i++)
        post(queue, expect_set_up, &hold);
    gate_wait_count(&hold.started, 4);
    release_and_destroy(&hold, queue);
    assert_ok(rq_stop(patiently()));
    assert_true(gate_count(&starts) >= 4);
    assert_int_equal(gate_count(&ends), gate_count(&starts));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_task_that_ends_its_thread_does_not_stop_its_class),
        ringq_test(workers_keep_a_policy_that_gives_way),
        ringq_test(the_status_says_that_workers_leave_a_real_time_policy),
        ringq_test(a_process_obeys_sigterm_after_its_main_thread_has_ended),
        ringq_test(a_worker_that_has_forked_does_not_retire),
        ringq_test(each_worker_calls_the_hooks_around_its_tasks),
    };
    return RUN_TESTS(tests);
}
