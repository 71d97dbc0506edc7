/* sigpipe.h - a write that raises no SIGPIPE. A pipe has no MSG_NOSIGNAL, so the signal is blocked,
 * and taken back if the write raised it. */
#ifndef RQ_OS_SIGPIPE_H
#define RQ_OS_SIGPIPE_H

#include <stdbool.h>

struct rq_sigpipe {
    bool was_blocked, was_pending;
};

/* Both on the same thread. @may_be_raised: the write has failed or fallen short. */
struct rq_sigpipe rq_sigpipe_block(void);
void rq_sigpipe_restore(struct rq_sigpipe before, bool may_be_raised);

#endif
