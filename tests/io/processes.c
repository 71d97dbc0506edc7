/* processes.c - child processes. */
#include "support/native.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define ARGV(...) ((char *[]){__VA_ARGS__, NULL})
#define SHELL(...) ARGV("/bin/sh", "-c", __VA_ARGS__)
#define OPTS(...) (&(rq_process_opts){__VA_ARGS__})

static rq_process *process;

static rq_process *start(char *const argv[], const rq_process_opts *opts)
{
    rq_process *started;
    assert_ok(rq_process_start(argv, opts, &started));
    return started;
}

static int end_of(rq_process *child)
{
    int status = -1;
    assert_ok(rq_process_wait(child, &status, patiently()));
    rq_process_release(child);
    return status;
}

/* It runs until it is killed, or this process ends. */
static rq_process *start_idler(rq_scope *scope)
{
    int ends[2];
    assert_ok(pipe2(ends, O_CLOEXEC));
    rq_process *idler = start(SHELL("read -r line"), OPTS(.stdin_fd = ends[0], .scope = scope));
    close(ends[0]);
    return idler;
}

static const char *output_of(char *const argv[], rq_process_opts *opts)
{
    static char text[4096];
    int ends[2];
    assert_ok(pipe(ends));
    opts->stdout_fd = ends[1];
    rq_process *child = start(argv, opts);
    close(ends[1]);
    size_t size = 0;
    for (ssize_t got; (got = rq_read(ends[0], text + size, sizeof text - 1 - size, patiently()));) {
        assert_true(got > 0);
        size += (size_t)got;
    }
    text[size] = '\0';
    close(ends[0]);
    assert_int_equal(end_of(child), 0);
    return text;
}

static bool has_no_child(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) && errno == ECHILD;
}

static void the_status_is_that_of_waitpid_and_can_be_read_again(void)
{
    process = start(ARGV("sh", "-c", "exit 200"), NULL);
    assert_ok(rq_process_wait(process, NULL, patiently()));
    assert_refused(rq_process_signal(process, SIGTERM), -ESRCH, "signal");
    assert_int_equal(end_of(process), W_EXITCODE(200, 0));

    process = start_idler(NULL);
    assert_returns(rq_process_wait(process, NULL, rq_after(RQ_MS(2))), -ETIMEDOUT);
    assert_ok(kill(rq_process_id(process), 0));
    assert_refused(rq_process_signal(process, 999), -EINVAL, "999");
    assert_ok(rq_process_signal(process, SIGTERM));
    assert_int_equal(end_of(process), W_EXITCODE(0, SIGTERM));
    assert_true(has_no_child());
}

static void it_gets_its_arguments_environment_and_directory(void)
{
    char **argv = ARGV("sh", "-c", "echo \"$1|$2|$A|$B|$(pwd -P)\"", "name", "a b", "$(no)");
    assert_ok(setenv("B", "ours", true));
    rq_process_opts opts = {
        .program = "/bin/sh", .environment = ARGV("A=given"), .directory = "/proc"};
    assert_string_equal(output_of(argv, &opts), "a b|$(no)|given||/proc\n");
    assert_string_equal(output_of(SHELL("echo $B"), OPTS(0)), "ours\n");
}

static void its_standard_descriptors_are_the_callers_as_they_were(void)
{
    int ends[2], saved = dup(STDOUT_FILENO);
    assert_ok(pipe(ends));
    assert_int_equal(dup2(ends[1], STDOUT_FILENO), STDOUT_FILENO);
    int err = rq_process_start(
        SHELL("read -r line || { echo lost; echo kept >&2; }"),
        OPTS(.stdin_fd = RQ_DEV_NULL, .stdout_fd = RQ_DEV_NULL, .stderr_fd = STDOUT_FILENO),
        &process);
    assert_int_equal(dup2(saved, STDOUT_FILENO), STDOUT_FILENO);
    assert_ok(err);
    assert_int_equal(end_of(process), 0);
    char text[16] = "";
    assert_int_equal(read(ends[0], text, sizeof text - 1), 5);
    assert_string_equal(text, "kept\n");
}

static void it_has_no_other_descriptor(void)
{
    assert_int_equal(dup2(STDERR_FILENO, 77), 77);
    assert_int_equal(end_of(start(SHELL("test -e /proc/$$/fd/2 -a ! -e /proc/$$/fd/77"), NULL)), 0);
}

/* What a thread's children would inherit. */
struct standing {
    int nice, policy;
    long io_priority;
    cpu_set_t cpus;
    char cgroup[2048];
};

static void read_standing(pid_t pid, struct standing *standing)
{
    memset(standing, 0, sizeof *standing);
    standing->nice = getpriority(PRIO_PROCESS, (id_t)pid);
    standing->policy = sched_getscheduler(pid);
    standing->io_priority = syscall(SYS_ioprio_get, 1, pid);
    assert_ok(sched_getaffinity(pid, sizeof standing->cpus, &standing->cpus));
    read_proc(standing->cgroup, sizeof standing->cgroup, "/proc/%d/cgroup", pid);
}

static void check_standing(void *unused)
{
    (void)unused;
    struct standing ours, theirs;
    rq_process *idler = start_idler(NULL);
    read_standing(getpid(), &ours);
    read_standing(rq_process_id(idler), &theirs);
    assert_int_equal(theirs.nice, ours.nice);
    assert_int_equal(theirs.policy, ours.policy);
    assert_int_equal(theirs.io_priority, ours.io_priority);
    assert_true(CPU_EQUAL(&theirs.cpus, &ours.cpus));
    assert_string_equal(theirs.cgroup, ours.cgroup);
    assert_ok(rq_process_signal(idler, SIGUSR1)); /* which a worker blocks, and we ignore */
    assert_int_equal(end_of(idler), W_EXITCODE(0, SIGUSR1));
}

static void check_standing_from_each_class(void)
{
    (void)signal(SIGUSR1, SIG_IGN);
    assert_ok(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 1));
    (void)syscall(SYS_ioprio_set, 1, 0, 2 << 13 | 5); /* best effort, level 5 */
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos <= RQ_QOS_USER_INTERACTIVE; qos++) {
        rq_queue *queue = QUEUE(.qos = qos, .fibers = qos % 2);
        run_on(queue, check_standing, NULL);
        destroy(queue);
    }
}

static void it_has_the_programs_standing_whichever_class_starts_it(void)
{
    check_standing_from_each_class();
}

static void so_it_has_without_privilege(void)
{
    drop_privileges();
    check_standing_from_each_class();
}

static void spawn_by_other_means(void *nice)
{
    pid_t pid;
    assert_ok(posix_spawn(&pid, "/bin/sh", NULL, NULL, SHELL(":"), environ));
    *(int *)nice = getpriority(PRIO_PROCESS, (id_t)pid); /* a zombie has one too */
    assert_int_equal(waitpid(pid, NULL, 0), pid);
}

static void a_child_started_by_other_means_has_no_raised_priority(void)
{
    rq_queue *queue = QUEUE(.qos = RQ_QOS_USER_INTERACTIVE);
    int tid, nice, own = getpriority(PRIO_PROCESS, 0);
    run_on(queue, note_thread, &tid);
    if (thread_nice(tid) >= 0 || own < 0)
        skip_with("without privilege: ", "no worker is below nice 0");
    run_on(queue, spawn_by_other_means, &nice);
    assert_int_equal(nice, 0);
    destroy(queue);
}

static void start_idler_in_own_scope(void *unused)
{
    (void)unused;
    process = start_idler(NULL);
}

static void a_cancel_of_its_starters_scope_kills_it(void)
{
    rq_scope *scope;
    assert_ok(rq_scope_create(&scope, NULL));
    assert_ok(rq_scope_run(scope, start_idler_in_own_scope, NULL));
    assert_returns(rq_scope_wait(scope, rq_after(RQ_MS(2))), -ETIMEDOUT);
    assert_ok(rq_scope_cancel(scope));
    assert_refused(rq_process_start(SHELL(":"), OPTS(.scope = scope), NULL), -ECANCELED, "scope");
    assert_ok(rq_scope_destroy(scope));
    assert_true(has_no_child());
    assert_int_equal(end_of(process), W_EXITCODE(0, SIGKILL));
}

static void its_scopes_deadline_kills_it_though_nobody_waits(void)
{
    int ends[2], err = -ETIMEDOUT;
    assert_ok(pipe(ends));
    for (uint64_t span = RQ_MS(20); err == -ETIMEDOUT;
         span *= 2) { /* it may pass before the start */
        rq_scope *scope;
        uint64_t deadline = rq_after(span);
        assert_ok(rq_scope_create(&scope, &(rq_scope_opts){.deadline_ns = deadline}));
        err = rq_process_start(SHELL("read -r line"), OPTS(.stdin_fd = ends[0], .scope = scope),
                               &process);
        if (!err)
            assert_int_equal(end_of(process), W_EXITCODE(0, SIGKILL));
        assert_true(rq_now() >= deadline);
        assert_ok(rq_scope_destroy(scope));
    }
    assert_ok(err);
}

static void wait_until_stopped(void *started)
{
    process = start_idler(rq_scope_never());
    gate_open(started);
    assert_returns(rq_process_wait(process, NULL, RQ_FOREVER), -ECANCELED);
}

static void a_stop_ends_the_wait_but_spares_a_child_of_another_scope(void)
{
    rq_queue *queue = QUEUE(.fibers = true);
    struct gate started = {0};
    post(queue, wait_until_stopped, &started);
    gate_wait(&started);
    assert_ok(rq_queue_ask_to_stop(queue));
    destroy(queue);
    assert_ok(rq_shutdown(patiently()));
    assert_ok(rq_process_signal(process, SIGTERM));
    assert_int_equal(end_of(process), W_EXITCODE(0, SIGTERM));
}

static void run_some(void *unused)
{
    (void)unused;
    assert_ok(rq_process_start(SHELL(":"), NULL, NULL));
    assert_int_equal(end_of(start(SHELL("exit 3"), NULL)), W_EXITCODE(3, 0));
}

static void released_children_leave_no_zombie_thread_or_descriptor(void)
{
    int before = open_descriptors();
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = 10);
    for (int i = 0; i < 10; i++)
        post(queue, run_some, NULL);
    destroy(queue);
    assert_ok(rq_stop(patiently()));
    WAIT_UNTIL(has_no_child());
    WAIT_UNTIL(threads_named("rq-").count == 0);
    WAIT_UNTIL(open_descriptors() == before);
}

static void a_program_that_ignores_sigchld_is_told_that_the_status_is_lost(void)
{
    (void)signal(SIGCHLD, SIG_IGN);
    process = start(SHELL(":"), NULL);
    assert_refused(rq_process_wait(process, NULL, patiently()), -ECHILD, "SIGCHLD");
    rq_process_release(process);
}

static void bad_arguments_are_refused_by_name(void)
{
    assert_refused(rq_process_start(NULL, NULL, &process), -EINVAL, "argv");
    assert_refused(rq_process_start((char *[]){NULL}, NULL, &process), -EINVAL, "argv");
    assert_refused(rq_process_start(SHELL(":"), OPTS(.stderr_fd = -1), &process), -EBADF,
                   "stderr_fd");
    assert_refused(rq_process_start(SHELL(":"), OPTS(.directory = "/dev/null"), &process), -ENOTDIR,
                   "directory");
    assert_null(process);
    assert_refused(rq_process_wait(NULL, NULL, 0), -EINVAL, "NULL");
    assert_refused(rq_process_signal(NULL, 0), -EINVAL, "NULL");
}

static void a_program_that_cannot_be_run_is_an_error(void)
{
    skip_under_qemu_user("its vfork() shares no memory, through which the error would come");
    assert_refused(rq_process_start(ARGV("/dev/absent"), NULL, &process), -ENOENT, "/dev/absent");
    assert_refused(rq_process_start(ARGV("/dev/null"), NULL, &process), -EACCES, "/dev/null");
    assert_true(has_no_child());
}

static void use_in_child(void *unused)
{
    (void)unused;
    assert_refused(rq_process_signal(process, SIGKILL), -ESTALE, "forked");
    assert_refused(rq_process_wait(process, NULL, 0), -ESTALE, "forked");
    if (!UNDER_TSAN) /* there it can start no thread */
        assert_int_equal(end_of(start(SHELL(":"), NULL)), 0);
    _exit(0); /* a leak checker would find what the threads that are gone were using */
}

static void a_forked_child_has_children_of_its_own_only(void)
{
    process = start_idler(NULL);
    run_in_child(use_in_child, NULL);
    assert_ok(rq_process_signal(process, SIGTERM));
    assert_int_equal(end_of(process), W_EXITCODE(0, SIGTERM));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(the_status_is_that_of_waitpid_and_can_be_read_again),
        ringq_test(it_gets_its_arguments_environment_and_directory),
        ringq_test(its_standard_descriptors_are_the_callers_as_they_were),
        ringq_test(it_has_no_other_descriptor),
        ringq_test(it_has_the_programs_standing_whichever_class_starts_it),
        ringq_test(so_it_has_without_privilege),
        ringq_test(a_child_started_by_other_means_has_no_raised_priority),
        ringq_test(a_cancel_of_its_starters_scope_kills_it),
        ringq_test(its_scopes_deadline_kills_it_though_nobody_waits),
        ringq_test(a_stop_ends_the_wait_but_spares_a_child_of_another_scope),
        ringq_test(released_children_leave_no_zombie_thread_or_descriptor),
        ringq_test(a_program_that_ignores_sigchld_is_told_that_the_status_is_lost),
        ringq_test(bad_arguments_are_refused_by_name),
        ringq_test(a_program_that_cannot_be_run_is_an_error),
        ringq_test(a_forked_child_has_children_of_its_own_only),
    };
    return RUN_TESTS(tests);
}
