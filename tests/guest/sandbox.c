/* sandbox.c - an unprivileged program that keeps to the default class survives a filter that kills,
 * as systemd's SystemCallFilter=~@privileged @resources does. */
#include "support/filter.h"
#include "support/native.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* setuid() is left out because BusyBox, which may be the shell, calls it as it starts. */
static void enter_sandbox(void)
{
    static const char *const calls[] = {"ioprio_set",
                                        "mbind",
                                        "migrate_pages",
                                        "move_pages",
                                        "nice",
                                        "sched_setattr",
                                        "setpriority",
                                        "sched_setaffinity",
                                        "set_mempolicy",
                                        "setrlimit",
                                        "sched_setparam",
                                        "capset",
                                        "sched_setscheduler",
                                        "chown",
                                        "fchown",
                                        "fchownat",
                                        "setfsuid",
                                        "setfsgid",
                                        "setgroups",
                                        "setresuid",
                                        "setresgid",
                                        "setreuid",

                                        "bpf",
                                        "chroot"};
    skip_under_qemu_user("it has no seccomp");
    assert_int_equal(setrlimit(RLIMIT_NICE, &(struct rlimit){0, 0}), 0);
    drop_privileges();
    unsetenv("RINGQ_CGROUP");

    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    for (size_t i = 0; i < COUNT(calls); i++)
        assert_ok(seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS,
                                   seccomp_syscall_resolve_name(calls[i]), 0));
    assert_ok(seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(prlimit64), 1,
                               SCMP_A2(SCMP_CMP_NE, 0, 0)));
    int err = seccomp_load(filter);
    seccomp_release(filter);
    if (err)
        skip_because("no seccomp filter can be installed here");
}

static void use_other_threads(void *unused)
{
    (void)unused;
    int file = memfd_create("sandbox", MFD_CLOEXEC);
    assert_returns(rq_fsync(file, patiently()), 0);
    close(file);
    struct gate called = {0};
    assert_ok(rq_blocking(open_gate, &called, NULL, patiently()));
    assert_true(gate_is_open(&called));
}

static void fork_a_child(void *unused)
{
    (void)unused;
    int status, child = fork();
    if (child == 0)
        syscall(SYS_exit_group, 0); /* past the sanitizers, which miss the other threads */
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static int succeed(rq_unit *unit, void *args)
{
    (void)unit, (void)args;
    return 0;
}

static void run_a_batch(void)
{
    rq_batch *batch;
    assert_ok(rq_batch_create(&batch, NULL));
    assert_ok(rq_batch_add(batch, succeed, NULL, 0, NULL));
    assert_ok(rq_batch_wait(batch, patiently()));
    assert_ok(rq_batch_destroy(batch));
}

static void run_a_program(void)
{
    rq_process *child;
    int status;
    assert_ok(rq_process_start((char *[]){"/bin/sh", "-c", "exit 3", NULL}, NULL, &child));
    assert_ok(rq_process_wait(child, &status, patiently()));
    assert_int_equal(WEXITSTATUS(status), 3);
    rq_process_release(child);
}

static void overrun_a_limit(void)
{
    static struct hold hold;
    rq_watchdog_set_on_overrun(open_gate_on_overrun, &hold.release);
    rq_watchdog_set_limit(RQ_MS(1));
    rq_queue *queue = QUEUE(0);
    run_on(queue, hold_blocked, &hold);
    destroy(queue);
}

static void a_service_survives_the_filter(void)
{
    enter_sandbox();
    struct hold hold = {0};
    rq_queue *blocked = QUEUE(.concurrency = 4);
    for (int i = 0; i < 4; i++)
        post(blocked, hold_blocked, &hold);
    WAIT_UNTIL(gate_count(&hold.started) == 4);

    rq_queue *fibers = QUEUE(.fibers = true);
    run_on(fibers, use_other_threads, NULL);
    destroy(fibers);
    release_and_destroy(&hold, blocked);

    rq_queue *threads = QUEUE(0);
    run_on(threads, fork_a_child, NULL);
    destroy(threads);
    run_a_batch();
    run_a_program();
    overrun_a_limit();

    rq_status status;
    assert_ok(rq_status_get(&status));
    assert_int_equal(status.classes[RQ_QOS_DEFAULT].nice, thread_nice(getpid()));
    assert_ok(rq_shutdown(patiently()));
}

/* As Nice=, CPUSchedulingPolicy=, IOSchedulingClass= and CPUAffinity= do. */
static void so_does_a_service_that_was_told_to_give_way(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}), 0);
    assert_int_equal(setpriority(PRIO_PROCESS, 0, thread_nice(getpid()) + 1), 0);
    assert_int_equal(syscall(SYS_ioprio_set, 1, 0, 2 << 13 | 6), 0); /* best effort, level 6 */
    a_service_survives_the_filter();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_service_survives_the_filter),
        ringq_test(so_does_a_service_that_was_told_to_give_way),
    };
    return RUN_TESTS(tests);
}
