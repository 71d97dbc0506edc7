/* The process-wide runtime. It starts with the first queue, so none of this is needed. */
#ifndef RINGQ_RUNTIME_H
#define RINGQ_RUNTIME_H

#include <ringq/types.h>

/** The most threads that one class can have, those parked in ringq's waits included. */
#define RQ_THREADS_MAX 4096

typedef struct rq_config {
    /** How many workers of each class compute at once. Default: the main thread's CPUs. */
    int cpus;
    /**
     * How far a class may grow to replace blocked or stuck workers. Threads parked in ringq's
     * waits do not count. Default: 8 for each CPU, and at least 64.
     */
    int max_threads;
    /** The stack of each worker thread, at least 64 KiB. Default: that of any new thread. */
    size_t thread_stack_size;
} rq_config;

RQ_API int rq_configure_sized(const rq_config *config, size_t config_size);

/**
 * Replace the settings that the runtime will start with.
 * Return: 0, -EINVAL, -E2BIG, or -EBUSY if it is running.
 */
static inline int rq_configure(const rq_config *config)
{
    return rq_configure_sized(config, sizeof *config);
}

/**
 * End the runtime's threads and close its descriptors. The next queue starts it again. A program
 * need not call this before it exits.
 * Blocking: until queues that are being destroyed are gone and the threads have ended, or
 *           @p deadline_ns.
 * Return: 0           also if it was not running
 *         -EBUSY      a queue has not been destroyed; nothing was changed
 *         -ETIMEDOUT  a task or callback is still running; nothing was changed
 *         -EDEADLK    the caller is one of ringq's threads
 */
RQ_API int rq_shutdown(uint64_t deadline_ns);

#endif
