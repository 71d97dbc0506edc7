/* helper.h - the process that forks, watches and kills the worker processes. */
#ifndef RQ_BATCH_ISOLATION_HELPER_H
#define RQ_BATCH_ISOLATION_HELPER_H

#include "batch/isolation/protocol.h"

struct rq_helper_args {
    int requests;          /* its end of the program's socket */
    int program_pidfd;     /* readable once the program has ended */
    int program_proc;      /* the program's directory in /proc */
    struct rq_slot *slots; /* RQ_ISOLATED_WORKERS_MAX of them */
    bool use_uring;
};

/* In the forked child, with every signal blocked. It first sends an rq_notice with its .error. */
_Noreturn void rq_helper_main(struct rq_helper_args args);

#endif
