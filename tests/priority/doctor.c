/* doctor.c - `ringq doctor`, run under each limit that it has a remedy for. */
#include "priority/arena.h"

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Run the command, after @prepare in its process. Return: its output, standard error included. */
static const char *run_tool(void (*prepare)(void), const char *command, const char *option,
                            int exit_status)
{
    skip_under_qemu_user("a program that is executed is not emulated");
    static char output[8192];
    const char *tool = getenv("RINGQ_TOOL");
    if (!tool)
        give_up("RINGQ_TOOL must name the ringq command");
    int ends[2], status;
    assert_int_equal(pipe(ends), 0);
    (void)fflush(NULL);
    int pid = fork();
    if (pid == 0) {
        if (prepare)
            prepare();
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        execl(tool, tool, command, option, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    size_t length = 0;
    for (ssize_t got; (got = read(ends[0], output + length, sizeof output - 1 - length)) > 0;)
        length += (size_t)got;
    output[length] = '\0';
    close(ends[0]);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    if (status != W_EXITCODE(exit_status, 0))
        give_up("the wait status is %#x, and the output:\n%s", (unsigned)status, output);
    return output;
}

static const char *diagnosis(void (*prepare)(void))
{
    return run_tool(prepare, "doctor", NULL, 0);
}

/* Root keeps its id, since another user might not reach the build directory. */
static void give_up_capabilities(void)
{
    assert_int_equal(setrlimit(RLIMIT_NICE, &(struct rlimit){0}), 0);
    if (geteuid() == 0) {
        assert_int_equal(prctl(PR_CAPBSET_DROP, CAP_SYS_NICE), 0);
        assert_int_equal(prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE), 0);
    }
}

static void it_names_the_nice_limit_that_the_top_class_needs(void)
{
    assert_int_equal(setpriority(PRIO_PROCESS, 0, 3), 0);
    const char *text = diagnosis(give_up_capabilities);
    assert_contains(text, "user_interactive     3     -12");
    assert_contains(text, "LimitNICE=-12\n");
    assert_contains(text, "--ulimit nice=32\n");
    assert_contains(text, "Inheritance fibers change class");
    assert_contains(text, "\ninheritance: no thread can be raised");
    assert_contains(run_tool(give_up_capabilities, "doctor", "--json", 0),
                    "\"user_interactive\": {\"nice\": 3, \"wanted_nice\": -12,");
}

static int refusal;

static void refuse_io_uring(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (unsigned)refusal),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    assert_int_equal(
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(code), code}), 0);
}

static void it_gives_the_kernels_reason_for_refusing_io_uring(void)
{
    unsetenv("RINGQ_BACKEND");
    refusal = EPERM;
    const char *text = diagnosis(refuse_io_uring);
    assert_contains(text, "Back end    poll\n");
    assert_contains(text, "refuses io_uring: Operation not permitted");
    assert_contains(text, "SystemCallFilter=io_uring_setup");
    assert_contains(text, "--security-opt seccomp=");
    refusal = ENOMEM;
    assert_contains(diagnosis(refuse_io_uring), "LimitMEMLOCK=");

    refuse_io_uring();
    assert_int_equal(status_now().backend, RQ_BACKEND_POLL);
    assert_int_equal(status_now().uring_error, ENOMEM);
}

static void it_says_when_the_environment_chose_poll(void)
{
    setenv("RINGQ_BACKEND", "poll", 1);
    assert_contains(diagnosis(NULL), "Environment=RINGQ_BACKEND=auto");
}

static void it_names_what_limits_the_cpus(void)
{
    if (own_cpu_count() < 2)
        skip_because("there is only one CPU");
    assert_contains(diagnosis(keep_one_cpu), "CPUAffinity=0-");
    set_quota(".", 75000, 100000);
    const char *text = diagnosis(NULL);
    assert_contains(text, "CPU budget  1, from the quota\n");
    assert_contains(text, "CPUQuota=");
}

static void enter_own_group(void)
{
    place(getpid(), ".");
}

static void enter_a_closed_group(void)
{
    enter_own_group();
    assert_int_equal(chmod(".", 0555), 0);
    give_up_capabilities();
}

static void it_tries_weights_only_if_asked_and_leaves_no_group(void)
{
    make_group("../aside");
    place(getpid(), "../aside");
    assert_contains(diagnosis(enter_own_group), "Environment=RINGQ_CGROUP=on and Delegate=cpu");

    setenv("RINGQ_CGROUP", "on", 1);
    const char *text = diagnosis(enter_own_group);
    assert_contains(text, is_v2() ? "cgroup v2" : "cgroup v1");
    assert_contains(text, " 3000 ");
    assert_null(strstr(text, "Delegate="));
    assert_int_equal(count_child_groups(), 0);

    text = run_tool(enter_a_closed_group, "doctor", "--json", 0);
    assert_contains(text, "\"systemd\": \"Delegate=cpu\"");
    assert_contains(text, "ringq \\\"test\\\"");
}

static void bad_arguments_and_settings_are_named(void)
{
    assert_contains(run_tool(NULL, NULL, NULL, 2), "Usage:");
    assert_contains(run_tool(NULL, "doctor", "--jsn", 2), "\"--jsn\"");
    assert_contains(run_tool(NULL, "--help", NULL, 0), "Usage:");
    setenv("RINGQ_CGROUP", "maybe", 1);
    assert_contains(run_tool(NULL, "doctor", NULL, 1), "RINGQ_CGROUP is \"maybe\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(it_names_the_nice_limit_that_the_top_class_needs),
        ringq_test(it_gives_the_kernels_reason_for_refusing_io_uring),
        ringq_test(it_says_when_the_environment_chose_poll),
        cgroup_test(it_names_what_limits_the_cpus),
        cgroup_test(it_tries_weights_only_if_asked_and_leaves_no_group),
        ringq_test(bad_arguments_and_settings_are_named),
    };
    return RUN_TESTS(tests);
}
