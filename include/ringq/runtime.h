/* The process-wide runtime. The first queue or spawn starts it, so none of this is needed. */
#ifndef RINGQ_RUNTIME_H
#define RINGQ_RUNTIME_H

#include <ringq/types.h>

/** The most threads that one class can have, those parked in ringq's waits included. */
#define RQ_THREADS_MAX 4096

/** CPUs are numbered below this. */
#define RQ_CPUS_MAX 8192

/** The smallest stack of a worker thread, in bytes. */
#define RQ_THREAD_STACK_MIN 65536

/** cgroup weights run from 1 to this. 100 is what a thread at nice 0 weighs. */
#define RQ_WEIGHT_MAX 10000

/** A nice step of 0, since 0 itself stands for the default. */
#define RQ_NICE_OWN 1000

typedef struct rq_class_config {
    /**
     * What is added to the process's own nice value: -39 to 39, or RQ_NICE_OWN. Each class's must
     * be less than that of the class below it. Default, from background up: 19, 10, 0, -5, -10,
     * -15.
     */
    int nice;
    /** Its cgroup's weight. Default, from background up: 1, 10, 100, 300, 1000, 3000. */
    int weight;
} rq_class_config;

typedef enum rq_cgroup_mode {
    RQ_CGROUP_UNSET, /**< as RINGQ_CGROUP says, which is "on" or "off"; off without it */
    RQ_CGROUP_OFF,
    RQ_CGROUP_ON, /**< if it cannot be had, ringq logs why and goes on with nice values */
} rq_cgroup_mode;

typedef void (*rq_worker_fn)(rq_qos qos, void *context);

typedef struct rq_config {
    /**
     * How many workers of each class compute at once. Default: the main thread's CPUs, or the
     * cgroup quota rounded up if that is less. It follows changes of the quota and the cpuset.
     */
    int cpus;
    /**
     * How far a class may grow to replace blocked or stuck workers. Threads parked in ringq's
     * waits do not count. Default: 8 for each CPU and at least 64, and past that one for each
     * queue that has due work and no worker. A limit that is set here is never passed.
     */
    int max_threads;
    /** The stack of each worker thread, at least 64 KiB. Default: that of any new thread. */
    size_t thread_stack_size;
    /** Whether each class gets a cgroup, so that weights and not nice values share the CPUs. */
    rq_cgroup_mode cgroup;
    /** The weight of the program's own threads together. Default: 100. */
    int program_weight;
    /** Indexed by rq_qos. */
    rq_class_config classes[RQ_QOS_END];
    /**
     * Called on each worker thread before its first task and after its last, to set it up for a
     * profiler, say. They must not call ringq, and work waits for them. exit() calls neither.
     */
    rq_worker_fn on_worker_start;
    rq_worker_fn on_worker_end;
    /** For those two. */
    void *worker_context;
    /**
     * Run background workers under SCHED_IDLE, and with cgroup weights set `cpu.idle` instead of
     * their weight. Other threads then preempt them at once, and they get next to no CPU time while
     * others want it.
     */
    bool idle_background;
    RQ_PADDING(7);
    /**
     * Indexed by rq_qos: the CPUs that the class's workers run on, as a list such as "0-3,8". It is
     * copied. No more of them compute at once than it has CPUs. If the process's cpuset has none of
     * them, that is logged. Default: those of the main thread.
     */
    const char *class_cpus[RQ_QOS_END];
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
 * How many workers of a class compute at once: rq_config's `cpus`, or its default. While the
 * runtime runs this is one load. Otherwise it asks the kernel, and starts nothing.
 * Return: that number, at least 1.
 */
RQ_API int rq_cpu_budget(void);

/**
 * Give one class a `max_threads` of its own, which may be less than the CPUs; 0 restores
 * rq_config's. It applies as running tasks end, and lasts for the life of the process.
 * Return: 0 or -EINVAL.
 */
RQ_API int rq_class_set_max_threads(rq_qos qos, int max_threads);

/**
 * Likewise a `thread_stack_size` of its own, from 64 KiB to 1 GiB.
 * Return: 0, -EINVAL, or -EBUSY if the class has threads.
 */
RQ_API int rq_class_set_thread_stack_size(rq_qos qos, size_t size);

/**
 * Change the cgroup weight of a class, or of the program's own threads, until the runtime stops.
 * 0 restores the configured one. Both start the runtime if need be.
 * Blocking: for a write to the cgroup file system.
 * Return: 0, -EINVAL, -ENOTSUP if cgroup weights are not in effect, or the kernel's refusal.
 */
RQ_API int rq_class_set_weight(rq_qos qos, int weight);
RQ_API int rq_program_set_weight(int weight);

/**
 * End all work, as on SIGTERM. Call it from one of the program's threads, not from the handler.
 *
 * 1. The program's threads can no longer submit, spawn or create queues (-ESHUTDOWN); tasks can.
 *    Paused queues and batches resume. Periodic timers make no new call. Scopes with
 *    `cancel_on_shutdown` are cancelled.
 * 2. It waits until nothing is due, running or spawned and every started job has finished, or until
 *    @p deadline_ns. Meanwhile it runs the tasks of each driver that the calling thread was the
 *    last to run. When a tenth of that time is left, every task and scope is stopped; see scope.h.
 * 3. Every queue is closed, and each task that has not started is dropped through its `on_drop`.
 * 4. Once no task runs, the runtime stops as with rq_stop(). The output of batches' units that
 *    nobody has collected is passed on, also if it does not stop.
 *
 * Queues, scopes and handles stay valid, to be destroyed and released as usual.
 * Blocking: until then; past @p deadline_ns only for the drops, and some 50 ms.
 * Return: 0           also if it was not running. The next queue starts the runtime again.
 *         -ETIMEDOUT  the deadline cut off due or spawned tasks, units or started jobs, or tasks
 *                     are still running. The log and rq_last_error() say which. If tasks are still
 *                     running, all new work is refused until a later call returns 0. The program
 *                     may just exit.
 *         -EDEADLK    the caller is a task or a callback. Or, after step 1, a task is due for a
 *                     driver that the caller made and nobody has run: run it, and call again.
 */
RQ_API int rq_shutdown(uint64_t deadline_ns);

/**
 * End the runtime's threads and close its descriptors, but only if nobody uses it: for a library
 * that shares the process with others. The next queue starts it again. A program need not call
 * this or rq_shutdown() before it exits.
 * Blocking: until spawned tasks and queues that are being destroyed are gone, or @p deadline_ns.
 * Return: 0           also if it was not running
 *         -EBUSY      a queue has not been destroyed; nothing was changed
 *         -ETIMEDOUT  a task or callback is still running; nothing was changed
 *         -EDEADLK    the caller is a task or a callback
 */
RQ_API int rq_stop(uint64_t deadline_ns);

#endif
