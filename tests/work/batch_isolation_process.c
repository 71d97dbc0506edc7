/* batch_isolation_process.c - the life, the class and the identity of the helper and its workers.
 * The ids here belong to nobody. */
#include "batch_support.h"

#include <grp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CLIENT = 61001,
    DAEMON = 61004
};

static struct shared {
    atomic_int worker, helper, runs;
} * shared;

static bool status_has(int pid, const char *text)
{
    char status[8192];
    return read_proc(status, sizeof status, "/proc/%d/status", pid) && strstr(status, text);
}

static bool has_ended(int pid)
{
    return !status_has(pid, "\nState:") || status_has(pid, "\nState:\tZ");
}

static int note_and_hang(rq_unit *unit, void *args)
{
    (void)unit, (void)args;
    shared->helper = getppid();
    shared->worker = getpid();
    while (pause()) {
    }
    return 0;
}

static void workers_and_the_helper_end_when_the_program_is_killed(void)
{
    shared = map_shared(sizeof *shared);
    pid_t program = fork();
    if (!program) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        assert_ok(rq_isolation_start());
        rq_batch *batch = BATCH(.isolate = true);
        add_number(batch, note_and_hang, 0);
        _exit(rq_batch_wait(batch, RQ_FOREVER));
    }
    WAIT_UNTIL(shared->worker);
    assert_false(has_ended(shared->worker) || has_ended(shared->helper));
    kill(program, SIGKILL);
    assert_int_equal(waitpid(program, NULL, 0), program);
    WAIT_UNTIL(has_ended(shared->worker) && has_ended(shared->helper));
}

static void units_fail_and_workers_end_if_the_helper_is_killed(void)
{
    shared = map_shared(sizeof *shared);
    assert_ok(rq_isolation_start());
    rq_batch *batch = BATCH(.isolate = true, .concurrency = 1);
    add_number(batch, note_and_hang, 0);
    add_number(batch, return_number, 0);
    WAIT_UNTIL(shared->worker);
    kill(shared->helper, SIGKILL);
    for (int i = 0; i < 2; i++) {
        rq_unit_outcome outcome = next_outcome(batch);
        assert_contains(outcome.message, "helper");
        assert_int_equal(outcome.status, -ESRCH);
    }
    WAIT_UNTIL(has_ended(shared->worker));
    finish(batch, 2);
}

static int count_run(rq_unit *unit, void *args)
{
    (void)unit, (void)args;
    shared->runs++;
    return 0;
}

static void a_worker_that_dies_before_it_reads_a_unit_costs_none(void)
{
    shared = map_shared(sizeof *shared);
    assert_ok(rq_isolation_start());
    rq_batch *batch = BATCH(.isolate = true, .concurrency = 1);
    int worker = next_worker_pid(batch);
    kill(worker, SIGKILL);
    WAIT_UNTIL(!status_has(worker, "\nState:"));

    worker = next_worker_pid(batch);
    kill(worker, SIGSTOP);
    WAIT_UNTIL(status_has(worker, "\nState:\tT"));
    add_number(batch, count_run, 0);
    sleep_ms(GRACE_MS); /* for the unit to be sent */
    kill(worker, SIGKILL);
    finish(batch, 0);
    assert_int_equal(shared->runs, 1);
}

static int fork_and_return_twice(rq_unit *unit, void *args)
{
    (void)unit, (void)args;
    pid_t child = fork();
    return child ? waitpid(child, NULL, 0) != child : 1;
}

static void a_worker_is_reused_through_signals_and_forks_and_a_destroy_leaves_nothing(void)
{
    skip_under_qemu_user("the child of a threaded process cannot be relied on");
    assert_ok(rq_isolation_start());
    rq_batch *batch = BATCH(.isolate = true, .concurrency = 1);
    int worker = next_worker_pid(batch);
    kill(worker, SIGINT); /* as a terminal would, for the program to handle */
    add_number(batch, fork_and_return_twice, 0);
    assert_ok(next_outcome(batch).status);
    assert_int_equal(next_worker_pid(batch), worker);
    finish(batch, 0);
    assert_false(status_has(worker, "\nState:"));
    assert_ok(rq_stop(patiently()));

    int before = open_descriptors();
    batch = BATCH(.isolate = true);
    next_worker_pid(batch);
    finish(batch, 0);
    assert_ok(rq_stop(patiently()));
    assert_int_equal(open_descriptors(), before);
}

static void expect_no_helper(void *unused)
{
    (void)unused;
    rq_batch *batch;
    assert_refused(rq_batch_create(&batch, &(rq_batch_opts){.isolate = true}), -EINVAL,
                   "rq_isolation_start()");
    assert_ok(rq_isolation_start());
    batch = BATCH(.isolate = true);
    next_worker_pid(batch);
    finish(batch, 0);
    assert_ok(rq_stop(patiently()));
}

static void a_forked_child_needs_a_helper_of_its_own(void)
{
    assert_ok(rq_isolation_start());
    run_in_child(expect_no_helper, NULL);
    rq_batch *batch = BATCH(.isolate = true);
    next_worker_pid(batch);
    finish(batch, 0);
}

static int give_class(rq_unit *unit, void *args)
{
    (void)args;
    return rq_unit_fail(unit, 0, "%s, nice %d, I/O %ld, policy %d", rq_qos_name(rq_current_qos()),
                        getpriority(PRIO_PROCESS, 0), syscall(SYS_ioprio_get, 1, 0),
                        sched_getscheduler(0));
}

static void a_worker_has_the_priorities_of_a_thread_of_its_class(void)
{
    assert_ok(rq_isolation_start());
    CONFIGURE(.idle_background = true);
    rq_batch *threads = BATCH(.qos = RQ_QOS_BACKGROUND);
    rq_batch *processes = BATCH(.qos = RQ_QOS_BACKGROUND, .isolate = true);
    add_number(threads, give_class, 0);
    add_number(processes, give_class, 0);
    const char *on_thread = next_outcome(threads).message;
    assert_contains(on_thread, "background");
    assert_string_equal(next_outcome(processes).message, on_thread);
    finish(threads, 0);
    finish(processes, 0);
}

static void need_root(void)
{
    if (geteuid() != 0 || syscall(SYS_setresuid, -1, CLIENT, -1) ||
        syscall(SYS_setresuid, -1, 0, -1))
        skip_because("only root can take on other identities");
}

/* As a server does it: for this thread alone, and with a way back. */
static void become(id_t id)
{
    assert_ok(syscall(SYS_setresuid, 0, 0, -1));
    assert_ok(syscall(SYS_setresgid, id, id, -1));
    assert_ok(syscall(SYS_setresuid, id, id, -1));
}

static int note_user(void **state, void *context)
{
    (void)context;
    *state = geteuid() ? "client" : "root";
    return 0;
}

static int give_identity(rq_unit *unit, void *gives_it_up)
{
    uid_t real, effective, saved;
    getresuid(&real, &effective, &saved);
    rq_unit_fail(unit, 0, "%u %u %u, group %u, set up by %s, %s", real, effective, saved, getegid(),
                 (char *)rq_unit_worker_state(unit),
                 status_has(getpid(), "CapPrm:\t0000000000000000") ? "plain" : "capable");
    return *(int *)gives_it_up ? setuid(DAEMON) : 0;
}

static void a_unit_has_its_adders_identity_and_nothing_of_the_last_units(void)
{
    need_root();
    assert_ok(rq_isolation_start());
    rq_batch *batch = BATCH(.isolate = true, .concurrency = 1, .set_up = note_user);
    for (int i = 0; i < 5; i++) {
        bool is_client = i == 1 || i == 4;
        become(is_client ? CLIENT : 0);
        add_number(batch, give_identity, i == 2);
        become(0);
        assert_string_equal(next_outcome(batch).message,
                            is_client ? "61001 61001 61001, group 61001, set up by root, plain"
                                      : "0 0 0, group 0, set up by root, capable");
    }
    finish(batch, 0);
}

static void the_helper_gives_up_privilege_when_the_program_does(void)
{
    need_root();
    shared = map_shared(sizeof *shared);
    assert_ok(rq_isolation_start());
    rq_batch *batch = BATCH(.isolate = true, .concurrency = 1, .set_up = note_user);
    add_number(batch, note_and_hang, 0);
    add_number(batch, count_run, 0);
    WAIT_UNTIL(shared->worker);
    assert_ok(setgroups(2, (gid_t[]){CLIENT, DAEMON}) || setgid(DAEMON) || setuid(DAEMON));
    prctl(PR_SET_DUMPABLE, 1); /* or LeakSanitizer could not look at this process */

    WAIT_UNTIL(status_has(shared->helper, "CapPrm:\t0000000000000000"));
    assert_true(status_has(shared->helper, "Uid:\t61004\t61004\t61004\t61004"));
    assert_true(status_has(shared->helper, "Gid:\t61004\t61004\t61004\t61004"));
    assert_true(status_has(shared->helper, "Groups:\t61001 61004"));
    assert_contains(next_outcome(batch).message, "given up privilege");
    assert_int_equal(next_outcome(batch).status, -EPERM);
    assert_int_equal(shared->runs, 0);
    finish(batch, 2);

    batch = BATCH(.isolate = true, .set_up = note_user);
    add_number(batch, give_identity, 0);
    assert_string_equal(next_outcome(batch).message,
                        "61004 61004 61004, group 61004, set up by client, plain");
    finish(batch, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(workers_and_the_helper_end_when_the_program_is_killed),
        ringq_test(units_fail_and_workers_end_if_the_helper_is_killed),
        ringq_test(a_worker_that_dies_before_it_reads_a_unit_costs_none),
        ringq_test(a_worker_is_reused_through_signals_and_forks_and_a_destroy_leaves_nothing),
        ringq_test(a_forked_child_needs_a_helper_of_its_own),
        ringq_test(a_worker_has_the_priorities_of_a_thread_of_its_class),
        ringq_test(a_unit_has_its_adders_identity_and_nothing_of_the_last_units),
        ringq_test(the_helper_gives_up_privilege_when_the_program_does),
    };
    return RUN_TESTS(tests);
}
