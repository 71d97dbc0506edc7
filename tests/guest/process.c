/* process.c - promise 9: exit, fork, exec and dropping root, while ringq has work in hand. */
#include "support/fibers.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CHOSEN_STATUS = 42
};

static void await_byte(void *fd)
{
    assert_returns(rq_poll(*(int *)fd, POLLIN, RQ_FOREVER), POLLIN);
}

/* Leaves tasks stuck, delayed, suspended and waiting for I/O. */
static void take_on_work(void)
{
    static struct hold for_ever;
    static struct suspension suspension;
    static rq_queue *volatile queue;
    static int sockets[2];
    queue = QUEUE(.concurrency = 8, .fibers = true);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets), 0);
    post(queue, await_byte, sockets);
    suspension_begin(&suspension);
    suspend_tasks(queue, &suspension, 2);
    occupy(queue, &for_ever);
    POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
    assert_ok(rq_spawn_with(do_nothing, NULL, &(rq_spawn_opts){.delay_ns = AN_HOUR}, NULL));
}

static int status_of(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void exit_now(void *unused)
{
    (void)unused;
    exit(CHOSEN_STATUS);
}

static void promise_9_exit_ends_the_process_from_any_thread(void)
{
    enum {
        MAIN,
        THREAD_TASK,
        FIBER
    };
    for (int caller = MAIN; caller <= FIBER; caller++) {
        pid_t child = fork();
        if (child) {
            assert_int_equal(status_of(child), CHOSEN_STATUS);
            continue;
        }
        take_on_work();
        if (caller != MAIN)
            run_on(QUEUE(.fibers = caller == FIBER), exit_now, NULL);
        exit(caller == MAIN ? CHOSEN_STATUS : EXIT_FAILURE);
    }
}

static void promise_9_returning_from_main_ends_the_process(void)
{
    skip_under_qemu_user("the kernel cannot run this program by itself");
    pid_t child = fork();
    if (!child) {
        execl("/proc/self/exe", "guest_process", "return", NULL);
        _exit(EXIT_FAILURE);
    }
    assert_int_equal(status_of(child), CHOSEN_STATUS);
}

static int inheritable_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < 256; fd++)
        count += fcntl(fd, F_GETFD) == 0;
    return count;
}

static void promise_9_every_descriptor_closes_on_exec(void)
{
    int inheritable = inheritable_descriptors(), open = open_descriptors();
    static rq_completions *completions;
    assert_ok(rq_completions_create(&completions));
    take_on_work();
    /* The completions have one and the sockets two. Any more are the runtime's. */
    WAIT_UNTIL(open_descriptors() > open + 3);
    assert_int_equal(inheritable_descriptors(), inheritable);
}

static void fork_and_exec(void *own_nice)
{
    pid_t child = fork();
    if (!child) {
        sigset_t mask;
        pthread_sigmask(SIG_SETMASK, NULL, &mask);
        if (sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGTERM) &&
            thread_nice(gettid()) == *(int *)own_nice)
            execl("/bin/sh", "sh", "-c", "exit 42", NULL);
        _exit(EXIT_FAILURE);
    }
    assert_int_equal(status_of(child), CHOSEN_STATUS);
}

static void fork_in_a_blocking_call(void *own_nice)
{
    assert_ok(rq_blocking(fork_and_exec, own_nice, NULL, RQ_FOREVER));
}

static void promise_9_a_tasks_child_has_the_programs_mask_and_priority(void)
{
    sigset_t own_mask;
    sigemptyset(&own_mask);
    sigaddset(&own_mask, SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &own_mask, NULL);
    int own_nice = thread_nice(gettid());
    for (int fibers = 0; fibers < 2; fibers++) {
        rq_queue *queue = QUEUE(.qos = RQ_QOS_USER_INTERACTIVE, .fibers = fibers);
        run_on(queue, fork_and_exec, &own_nice);
        run_on(queue, fork_in_a_blocking_call, &own_nice);
        destroy(queue);
    }
}

static void fork_and_return(void *child)
{
    *(pid_t *)child = fork();
}

static void write_byte(void *fd)
{
    assert_int_equal(write(*(int *)fd, "x", 1), 1);
}

static void promise_9_a_child_that_returns_from_the_task_runs_none_of_its_parents(void)
{
    skip_under_tsan("it does not let the forking thread end in a child");
    skip_under_asan("a child's leak check finds the threads that did not come along");
    for (int fibers = 0; fibers < 2; fibers++) {
        int ends[2];
        pid_t child;
        char bytes[2];
        assert_int_equal(pipe(ends), 0);
        rq_queue *queue = QUEUE(.fibers = fibers);
        assert_ok(rq_queue_pause(queue));
        post(queue, fork_and_return, &child);
        post(queue, write_byte, &ends[1]);
        destroy(queue);
        assert_int_equal(status_of(child), 0);
        assert_int_equal(read(ends[0], bytes, sizeof bytes), 1);
    }
}

static void assert_unprivileged(int tid)
{
    char status[4096];
    if (read_proc(status, sizeof status, "/proc/self/task/%d/status", tid)) {
        assert_null(strstr(status, "\nUid:\t0"));
        assert_contains(status, "\nCapPrm:\t0000000000000000");
    }
}

static void promise_9_dropping_root_reaches_every_thread_old_and_new(void)
{
    if (geteuid())
        skip_because("only root can drop root");
    static struct hold hold;
    static struct suspension suspension;
    rq_queue *queue = QUEUE(.concurrency = 8, .fibers = true, .qos = RQ_QOS_USER_INITIATED);
    suspension_begin(&suspension);
    suspend_tasks(queue, &suspension, 2);
    occupy(queue, &hold);

    drop_privileges();
    rq_queue *later = QUEUE(.qos = RQ_QOS_UTILITY);
    run_on(later, do_nothing, NULL);
    struct thread_list threads = threads_named("rq-");
    assert_true(threads.count >= 3);
    for (int i = 0; i < threads.count; i++)
        assert_unprivileged(threads.tids[i]);
    suspension_end(&suspension);
    release_and_destroy(&hold, queue);
    destroy(later);
}

static void write_and_flush(void *fd)
{
    assert_returns(rq_pwrite(*(int *)fd, "x", 1, 0, patiently()), 1);
    assert_ok(rq_fsync(*(int *)fd, patiently()));
}

static bool is_set_user_id(int fd)
{
    struct stat status;
    assert_ok(fstat(fd, &status));
    return status.st_mode & S_ISUID;
}

/* Only a privileged write leaves that bit set. The one worker's ring was made by root, as were the
 * kernel's threads behind it. */
static void promise_9_dropping_root_leaves_no_privilege_in_a_ring(void)
{
    if (geteuid())
        skip_because("only root can drop root");
    CONFIGURE(.cpus = 1, .max_threads = 1);
    int fd = memfd_create("file", MFD_CLOEXEC);
    assert_ok(fchmod(fd, S_ISUID | S_IRWXU));
    rq_queue *queue = QUEUE(.fibers = true);
    run_on(queue, write_and_flush, &fd);
    assert_true(is_set_user_id(fd));
    drop_privileges();
    run_on(queue, write_and_flush, &fd);
    assert_false(is_set_user_id(fd));
    destroy(queue);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "return") == 0) {
        take_on_work();
        return CHOSEN_STATUS;
    }
    const struct CMUnitTest tests[] = {
        ringq_test(promise_9_exit_ends_the_process_from_any_thread),
        isolated_test(promise_9_returning_from_main_ends_the_process),
        isolated_test(promise_9_every_descriptor_closes_on_exec),
        ringq_test(promise_9_a_tasks_child_has_the_programs_mask_and_priority),
        ringq_test(promise_9_a_child_that_returns_from_the_task_runs_none_of_its_parents),
        ringq_test(promise_9_dropping_root_reaches_every_thread_old_and_new),
        ringq_test(promise_9_dropping_root_leaves_no_privilege_in_a_ring),
    };
    return RUN_TESTS(tests);
}
