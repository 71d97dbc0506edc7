/* trace_signal.c - a thread that does nothing but answer the signal, so that it can while every
 * other is stuck. The runtime's lifecycle lock guards all but the atomic and the semaphore. */
#include "observe/trace_signal.h"

#include "base/env.h"
#include "base/error.h"
#include "base/log.h"
#include "os/thread.h"
#include "sched/task/trace.h"

#include <ringq/trace.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>

static int handled_signal; /* or 0 */
static pthread_t thread;
static bool has_thread;
static sem_t bell;
static atomic_bool is_wanted, is_stopping; /* each is set before the bell rings */

static void ask_for_trace(int signal)
{
    (void)signal;
    int saved_errno = errno;
    atomic_store(&is_wanted, true);
    sem_post(&bell);
    errno = saved_errno;
}

static void write_trace(void)
{
    rq_log("%s", rq_trace_write() ? rq_last_error() : "the trace has been written");
}

static void *answer(void *unused)
{
    prctl(PR_SET_NAME, "rq-trace");
    sigset_t set; /* the program may block the signal in all its own threads */
    sigemptyset(&set);
    sigaddset(&set, handled_signal);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    for (bool stops = false; !stops;) {
        (void)sem_wait(&bell);
        stops = atomic_load(&is_stopping);
        if (atomic_exchange(&is_wanted, false))
            rq_log_without_sink(write_trace); /* a sink could wait for the stop that joins us */
    }
    return unused;
}

static int install_handler(void)
{
    static const struct rq_env_choice signals[] = {
        {"usr1 sigusr1", SIGUSR1}, {"usr2 sigusr2", SIGUSR2}, {"off", 0}, {NULL, 0}};
    int signal = 0;
    int err = rq_env_choice("RINGQ_TRACE_SIGNAL", signals, "USR1, USR2 or \"off\"", &signal);
    if (err || !signal)
        return err;
    struct sigaction action = {.sa_handler = ask_for_trace, .sa_flags = SA_RESTART}, old;
    if (sigaction(signal, NULL, &old) || old.sa_handler != SIG_DFL)
        return rq_fail(EBUSY, "RINGQ_TRACE_SIGNAL: the program handles or ignores that signal");
    sem_init(&bell, 0, 0);
    sigaction(signal, &action, NULL);
    handled_signal = signal;
    return 0;
}

int rq_trace_signal_start(void)
{
    if (!atomic_load(&rq_tracing))
        return 0;
    int err = handled_signal ? 0 : install_handler();
    if (err || !handled_signal)
        return err;
    atomic_store(&is_stopping, false);
    if ((err = rq_thread_start(&thread, 0, answer, NULL)))
        return rq_failf(-err, "RINGQ_TRACE_SIGNAL: cannot start a thread: %s", rq_errno_text(-err));
    has_thread = true;
    return 0;
}

void rq_trace_signal_stop(void)
{
    if (!has_thread)
        return;
    atomic_store(&is_stopping, true);
    sem_post(&bell);
    pthread_join(thread, NULL);
    has_thread = false;
}

/* The child is not traced. It keeps the handler, so that a signal to the group does not kill it. */
void rq_trace_signal_forget(void)
{
    has_thread = false;
}
