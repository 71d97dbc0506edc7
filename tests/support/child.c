/* child.c - runs test code in a process of its own. */
#include "support/support.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LIFETIME_SECONDS = 120
};

/* cmocka catches these and jumps back into its runner, which a child must never reach. */
static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS};
static struct sigaction crash_actions[COUNT(crash_signals)];
static bool is_child;

__attribute__((constructor)) static void remember_crash_actions(void)
{
    for (size_t i = 0; i < COUNT(crash_signals); i++)
        sigaction(crash_signals[i], NULL, &crash_actions[i]);
}

static void skip_if_threaded(void)
{
    if (threads_named("rq-").count)
        skip_under_qemu_user("the child of a threaded process crashes when it starts a thread");
}

__attribute__((constructor)) static void watch_forks(void)
{
    if (under_qemu_user())
        pthread_atfork(skip_if_threaded, NULL, NULL);
}

static void become_child(void)
{
    is_child = true;
    for (size_t i = 0; i < COUNT(crash_signals); i++)
        sigaction(crash_signals[i], &crash_actions[i], NULL);
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(LIFETIME_SECONDS);
}

void run_in_child(void (*body)(void *), void *arg)
{
    (void)fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        become_child();
        body(arg);
        exit(EXIT_SUCCESS); /* not _exit(): sanitizers report on the way out */
    }
    int status;
    assert_int_equal(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
    if (WIFSIGNALED(status))
        fail_msg("the child process ended by a signal: %s", strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == EXIT_SKIPPED)
        leave_skipped();
    if (WEXITSTATUS(status) != EXIT_SUCCESS)
        fail_msg("the child process exited with status %d", WEXITSTATUS(status));
}

static void call(void *body)
{
    ((void (*)(void))body)();
}

void run_isolated(void **body)
{
    run_in_child(call, *body);
}

bool in_child(void)
{
    return is_child;
}

struct standstill stand_still_for(unsigned ms)
{
    struct standstill times;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t self = getpid(), child = fork();
    if (!child) {
        kill(self, SIGSTOP);
        times.from = now_ns();
        usleep(ms * 1000);
        times.until = now_ns();
        kill(self, SIGCONT);
        _exit(write(ends[1], &times, sizeof times) != sizeof times);
    }
    assert_int_equal(waitpid(child, NULL, 0), child);
    close(ends[1]);
    assert_int_equal(read(ends[0], &times, sizeof times), sizeof times);
    close(ends[0]);
    return times;
}
