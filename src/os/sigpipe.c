/* sigpipe.c - blocks SIGPIPE around a write. */
#include "os/sigpipe.h"

#include <signal.h>
#include <stddef.h>

static sigset_t just_sigpipe(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    return set;
}

struct rq_sigpipe rq_sigpipe_block(void)
{
    sigset_t set = just_sigpipe(), mask, pending;
    pthread_sigmask(SIG_BLOCK, &set, &mask);
    bool was_blocked = sigismember(&mask, SIGPIPE);
    return (struct rq_sigpipe){was_blocked, was_blocked && !sigpending(&pending) &&
                                                sigismember(&pending, SIGPIPE)};
}

void rq_sigpipe_restore(struct rq_sigpipe before, bool may_be_raised)
{
    sigset_t set = just_sigpipe();
    if (may_be_raised && !before.was_pending)
        sigtimedwait(&set, NULL, &(struct timespec){0});
    if (!before.was_blocked)
        pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}
