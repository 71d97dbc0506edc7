/* signals.c - a signalfd for each signal that has a source. */
#include "io/signals.h"

#include "base/error.h"
#include "os/descriptor.h"
#include "os/thread.h"
#include "sched/core/config.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    OPENING = -1
};

/* 0 for a signal that is free. The exchanges pair with each other. */
static atomic_int descriptors[NSIG];

static int check(int signal, sigset_t *set)
{
    sigemptyset(set);
    if (signal >= NSIG || sigaddset(set, signal))
        return rq_failf(EINVAL, "signal is %d, which is no signal that a program may use", signal);
    if (signal == SIGKILL || signal == SIGSTOP || rq_thread_takes_signal(signal) ||
        signal == atomic_load(&rq_settings.lent_signal))
        return rq_failf(EINVAL, "signal %d is not blocked in ringq's threads", signal);
    return 0;
}

int rq_signal_open(int signal)
{
    sigset_t set;
    int err = check(signal, &set);
    if (err)
        return err;
    if (!atomic_compare_exchange_strong(&descriptors[signal], &(int){0}, OPENING))
        return rq_failf(EBUSY, "signal %d has a source already", signal);
    int fd = rq_descriptor_keep(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
    (void)atomic_exchange(&descriptors[signal], rq_max(fd, 0));
    return fd < 0 ? rq_failf(-fd, "cannot open a signalfd: %s", rq_errno_text(-fd)) : fd;
}

void rq_signal_close(int signal, int fd)
{
    (void)atomic_exchange(&descriptors[signal], 0);
    close(fd);
}

void rq_signal_block(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

bool rq_signal_take(int fd)
{
    struct signalfd_siginfo info;
    return read(fd, &info, sizeof info) == sizeof info;
}

void rq_signals_forget(void)
{
    for (int signal = 1; signal < NSIG; signal++) {
        int fd = atomic_exchange(&descriptors[signal], 0);
        if (fd > 0)
            close(fd);
    }
}
