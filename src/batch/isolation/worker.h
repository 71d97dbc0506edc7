/* worker.h - the inside of a worker process. */
#ifndef RQ_BATCH_ISOLATION_WORKER_H
#define RQ_BATCH_ISOLATION_WORKER_H

#include <sys/types.h>

/* In the helper's forked child. @fds are by enum rq_spawn_fd; one that is missing is 0. */
_Noreturn void rq_worker_process_main(const int *fds, pid_t helper);

/* The helper and its workers must not run the program's exit handlers, and gcov's is among them. */
static inline void rq_flush_coverage(void)
{
#ifdef RQ_COVERAGE
    extern void __gcov_dump(void); /* NOLINT */
    __gcov_dump();
#endif
}

#endif
