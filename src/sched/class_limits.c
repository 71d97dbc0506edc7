/* class_limits.c - limits that the program sets for one class, before or while the runtime runs. */
#include "sched/class_limits.h"

#include "base/error.h"
#include "base/options.h"

#include <ringq/fiber.h>

/* Single values, which publish nothing else and so have no partner. 0 is rq_config's. */
static struct {
    atomic_int max_threads;
    atomic_size_t stack_size;
} limits[RQ_QOS_END];

int rq_class_max_threads(const struct rq_class *cls)
{
    int own = atomic_load(&limits[cls->qos].max_threads);
    return own ? own : rq_runtime.config.max_threads;
}

size_t rq_class_stack_size(const struct rq_class *cls)
{
    size_t own = atomic_load(&limits[cls->qos].stack_size);
    return own ? own : rq_runtime.config.thread_stack_size;
}

int rq_class_set_max_threads(rq_qos qos, int max_threads)
{
    if (rq_check_class(qos) || rq_check_range("max_threads", max_threads, RQ_THREADS_MAX))
        return -EINVAL;
    atomic_store(&limits[qos].max_threads, max_threads);
    /* A dormant supervisor would apply it only after the next tasks had woken their workers. */
    if (max_threads) {
        rq_atomic_lower(&rq_class_of(qos)->allowance, max_threads);
        rq_atomic_lower(&rq_class_of(qos)->helper_allowance, max_threads);
    }
    return 0;
}

int rq_class_set_thread_stack_size(rq_qos qos, size_t size)
{
    if (rq_check_class(qos))
        return -EINVAL;
    if (size && (size < RQ_THREAD_STACK_MIN || size > RQ_STACK_MAX))
        return rq_failf(EINVAL, "the stack size is %zu, but must be %d to %zu", size,
                        RQ_THREAD_STACK_MIN, RQ_STACK_MAX);
    if (rq_load_relaxed(&rq_class_of(qos)->threads))
        return rq_failf(EBUSY, "the %s class has threads already", rq_qos_name(qos));
    atomic_store(&limits[qos].stack_size, size);
    return 0;
}
