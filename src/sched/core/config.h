/* config.h - the runtime's settings. Calls that can fail return 0, or -EINVAL with its cause. */
#ifndef RQ_SCHED_CORE_CONFIG_H
#define RQ_SCHED_CORE_CONFIG_H

#include "base/compiler.h"
#include "base/error.h"
#include "os/budget.h"

#include <ringq/fiber.h>
#include <ringq/runtime.h>

struct rq_settings {
    /* These are constant while the runtime runs. */
    rq_config config;              /* with the defaults filled in, but for .cpus and .max_threads */
    struct rq_budget first_budget; /* cpus.h has the current one */
    bool use_uring;
    int uring_refusal; /* the negative errno that the supervisor got, or 0 */
    /* Any thread may read these two at any time. They publish nothing. */
    atomic_int configured_cpus; /* what rq_configure() was given, or 0 */
    atomic_int running_cpus;    /* the budget; 0 while the runtime is stopped */

    /* The rest may change at any time. They publish nothing, and 0 leaves each to its default. */
    _Atomic uint64_t watchdog_ns, default_watchdog_ns;
    atomic_int lent_signal;
    struct {
        atomic_int max_threads;
        atomic_size_t stack_size;
    } classes[RQ_QOS_END];
};

extern RQ_HIDDEN struct rq_settings rq_settings;

/* Return: the limit that the program has set, or 0. */
int rq_class_max_threads(rq_qos qos);
size_t rq_class_stack_size(rq_qos qos);

static inline bool rq_qos_is_valid(rq_qos qos)
{
    return (unsigned)qos < RQ_QOS_END;
}

/* For an option, which may be unset. */
static inline int rq_check_qos_option(rq_qos qos)
{
    return rq_qos_is_valid(qos)
               ? 0
               : rq_failf(EINVAL, "qos is %d, which is no class (RQ_QOS_*)", (int)qos);
}

static inline int rq_check_class(rq_qos qos)
{
    return qos ? rq_check_qos_option(qos)
               : rq_fail(EINVAL, "qos is RQ_QOS_UNSET, which is no class");
}

/* Check a `stack_size`. @is_allowed says whether it can be set at all. */
static inline int rq_check_stack_option(size_t size, size_t most, bool is_allowed)
{
    if (size > most)
        return rq_failf(EINVAL, "stack_size is %zu, but must be at most %zu", size, most);
    if (size && !is_allowed)
        return rq_fail(EINVAL, "stack_size is set without fibers; see rq_config.thread_stack_size");
    return 0;
}

/* Return: a runnable's .stack_order for a checked size, or 0 for none. */
static inline uint8_t rq_stack_order_of(size_t size)
{
    return size ? (uint8_t)(64 - __builtin_clzll(rq_max(size, RQ_STACK_MIN) - 1)) : 0;
}

int rq_config_check(const rq_config *config);

/* Fill in what a checked @config leaves to the environment and to the defaults. */
int rq_config_resolve(rq_config *config);

/* The CPUs that were configured, or else those of @budget. */
int rq_config_cpus(struct rq_budget budget);

/* Read RINGQ_BACKEND. Return: 0 or -EINVAL. */
int rq_config_read_backend(bool *use_uring);

/* @weight may be 0. @whose is for the cause. */
int rq_weight_check(const char *whose, int weight);

#endif
