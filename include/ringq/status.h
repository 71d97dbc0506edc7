/* What the kernel has granted the runtime, and why not the rest. `ringq doctor` prints this. */
#ifndef RINGQ_STATUS_H
#define RINGQ_STATUS_H

#include <ringq/runtime.h>

#define RQ_STATUS_NOTE_SIZE 192

typedef enum rq_backend {
    RQ_BACKEND_IO_URING = 1,
    RQ_BACKEND_POLL,
} rq_backend;

typedef enum rq_cpu_source {
    RQ_CPUS_FROM_AFFINITY = 1,
    RQ_CPUS_FROM_QUOTA,
    RQ_CPUS_FROM_CONFIG,
} rq_cpu_source;

/** How a task that a higher class waits for gets a CPU. The first two may come together. */
typedef enum rq_inheritance {
    RQ_INHERITS_BY_NICE = 1,   /**< its thread gets the waiter's nice value */
    RQ_INHERITS_BY_WEIGHT = 2, /**< its class's cgroup gets the waiter's weight */
    /** Neither is allowed: fibers change class, and the classes in between leave it a CPU. */
    RQ_INHERITS_BY_FIBERS = 4,
} rq_inheritance;

typedef struct rq_class_status {
    bool in_use; /**< it has had a worker, and has not been out of use for a second since */
    RQ_PADDING(3);
    int nice;          /**< its workers' nice value; if not in use, what they would get now */
    int wanted_nice;   /**< the process's own plus the class's step, within -20 to 19 */
    int weight;        /**< its cgroup's weight, read from the kernel; 0 without cgroup weights */
    uint64_t slice_ns; /**< 0 is the kernel's default */
} rq_class_status;

/** Each note is one line that says what is lacking and why; "" if nothing is. */
typedef struct rq_status {
    rq_backend backend;
    int uring_error; /**< the errno with which the kernel refused io_uring at the start, or 0 */
    char backend_note[RQ_STATUS_NOTE_SIZE];

    int cpus; /**< as rq_cpu_budget() */
    rq_cpu_source cpu_source;
    int affinity_cpus;
    RQ_PADDING(4);
    double quota_cpus; /**< the tightest quota of the process's cgroup and those above; 0 if none */
    char cpus_note[RQ_STATUS_NOTE_SIZE];

    int own_nice;  /**< the main thread's, when the runtime started */
    int best_nice; /**< the lowest that the kernel allows; the supervisor has it */
    char nice_note[RQ_STATUS_NOTE_SIZE];
    char slice_note[RQ_STATUS_NOTE_SIZE];

    int cgroup_version; /**< 1 or 2 if cgroup weights are in effect, else 0 */
    /**
     * The errno with which they failed, or 0. ENOENT: the group has no cpu controller. EACCES: it
     * is not delegated. EROFS: it is mounted read-only. EBUSY: it is shared. ENOTSUP: ringq was
     * built without libcgroup.
     */
    int cgroup_error;
    int program_weight; /**< that of the program's own threads together; 0 without weights */
    char cgroup_note[RQ_STATUS_NOTE_SIZE];
    RQ_PADDING(4);

    rq_class_status classes[RQ_QOS_END];

    int inheritance; /**< rq_inheritance values, as bits */
    char inheritance_note[RQ_STATUS_NOTE_SIZE];
    RQ_PADDING(4);
    char backtrace_note[RQ_STATUS_NOTE_SIZE]; /**< not empty if ringq was built without libdw */
    /** With cgroup weights: which limits a thread no longer finds in its own group, and where. */
    char limits_note[RQ_STATUS_NOTE_SIZE];

    /** How many workers of each class compute at once: `cpus`, unless it has CPUs of its own. */
    int class_cpus[RQ_QOS_END];
    int own_policy;    /**< the main thread's SCHED_* value, when the runtime started */
    int worker_policy; /**< what workers get, rq_config's `idle_background` aside */
    char policy_note[RQ_STATUS_NOTE_SIZE]; /**< not empty under a real-time policy */
    RQ_PADDING(4);
} rq_status;

RQ_API int rq_status_get_sized(rq_status *status, size_t status_size);

/**
 * Tell what is in effect. It starts the runtime if need be, as rq_queue_create() does.
 * Return: 0, -EINVAL, or why the runtime cannot start.
 */
static inline int rq_status_get(rq_status *status)
{
    return rq_status_get_sized(status, sizeof *status);
}

#endif
