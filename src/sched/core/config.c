/* config.c - checks the runtime's settings, and fills in their defaults. */
#include "sched/core/config.h"

#include "base/env.h"
#include "base/options.h"
#include "base/text.h"
#include "os/affinity.h"
#include "os/nice.h"
#include <ringq/clock.h>
#include <ringq/watchdog.h>

enum {
    WIDEST_STEP = RQ_NICE_WORST - RQ_NICE_BEST,
    PROGRAM_WEIGHT = 100
};

static const struct {
    const char *name;
    rq_class_config defaults;
} table[RQ_QOS_END] = {
    [RQ_QOS_BACKGROUND] = {"background", {19, 1}},
    [RQ_QOS_UTILITY] = {"utility", {10, 10}},
    [RQ_QOS_DEFAULT] = {"default", {0, 100}},
    [RQ_QOS_USER_INITIATED] = {"user_initiated", {-5, 300}},
    [RQ_QOS_DEADLINE_REQUEST] = {"deadline_request", {-10, 1000}},
    [RQ_QOS_USER_INTERACTIVE] = {"user_interactive", {-15, 3000}},
};

struct rq_settings rq_settings;

int rq_class_max_threads(rq_qos qos)
{
    int own = atomic_load(&rq_settings.classes[qos].max_threads);
    return own ? own : rq_settings.config.max_threads;
}

size_t rq_class_stack_size(rq_qos qos)
{
    size_t own = atomic_load(&rq_settings.classes[qos].stack_size);
    return own ? own : rq_settings.config.thread_stack_size;
}

uint64_t rq_watchdog_limit(void)
{
    uint64_t limit = atomic_load(&rq_settings.watchdog_ns);
    if (!limit)
        limit = atomic_load(&rq_settings.default_watchdog_ns);
    return limit ? limit : RQ_SEC(30);
}

const char *rq_qos_name(rq_qos qos)
{
    return rq_qos_is_valid(qos) && qos != RQ_QOS_UNSET ? table[qos].name : "unknown";
}

int rq_weight_check(const char *whose, int weight)
{
    if (weight < 0 || weight > RQ_WEIGHT_MAX)
        return rq_failf(EINVAL, "the weight of %s is %d, but must be 0 to %d", whose, weight,
                        RQ_WEIGHT_MAX);
    return 0;
}

static int complete_class(rq_class_config *classes, rq_qos qos)
{
    rq_class_config *row = &classes[qos];
    row->nice = row->nice == RQ_NICE_OWN ? 0 : row->nice ? row->nice : table[qos].defaults.nice;
    if (!row->weight)
        row->weight = table[qos].defaults.weight;
    if (row->nice < -WIDEST_STEP || row->nice > WIDEST_STEP)
        return rq_failf(EINVAL, "the nice step of %s is %d, but must be %d to %d", table[qos].name,
                        row->nice, -WIDEST_STEP, WIDEST_STEP);
    if (qos > RQ_QOS_BACKGROUND && row->nice >= row[-1].nice)
        return rq_failf(EINVAL, "the nice step of %s is %d, but must be less than the %d of %s",
                        table[qos].name, row->nice, row[-1].nice, table[qos - 1].name);
    return rq_weight_check(table[qos].name, row->weight);
}

/* Fill in the defaults of the class table, and turn RQ_NICE_OWN into 0. */
static int complete_classes(rq_config *config)
{
    if (config->classes[RQ_QOS_UNSET].nice || config->classes[RQ_QOS_UNSET].weight)
        return rq_fail(EINVAL, "classes[0] is set, but is no class; index classes by rq_qos");
    if (!config->program_weight)
        config->program_weight = PROGRAM_WEIGHT;
    int err = rq_weight_check("the program", config->program_weight);
    for (rq_qos qos = RQ_QOS_BACKGROUND; !err && qos < RQ_QOS_END; qos++)
        err = complete_class(config->classes, qos);
    return err;
}

static int check_class_cpus(const rq_config *config)
{
    if (config->class_cpus[RQ_QOS_UNSET])
        return rq_fail(EINVAL, "class_cpus[0] is set, but is no class; index it by rq_qos");
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++) {
        struct rq_affinity set;
        if (!config->class_cpus[qos] || rq_affinity_parse(&set, config->class_cpus[qos]))
            continue;
        char shown[64];
        rq_escape(shown, sizeof shown, config->class_cpus[qos], "\"\\");
        return rq_failf(EINVAL,
                        "the class_cpus of %s are \"%s\", but must be a list such as "
                        "\"0-3,8\", of numbers below %d",
                        table[qos].name, shown, RQ_CPUS_MAX);
    }
    return 0;
}

int rq_config_check(const rq_config *config)
{
    if (rq_check_range("cpus", config->cpus, RQ_THREADS_MAX) ||
        rq_check_range("max_threads", config->max_threads, RQ_THREADS_MAX) ||
        check_class_cpus(config))
        return -EINVAL;
    if (config->thread_stack_size && config->thread_stack_size < RQ_THREAD_STACK_MIN)
        return rq_failf(EINVAL, "thread_stack_size is %zu, but must be at least %d",
                        config->thread_stack_size, RQ_THREAD_STACK_MIN);
    if ((unsigned)config->cgroup > RQ_CGROUP_ON)
        return rq_failf(EINVAL, "cgroup is %d, which is no rq_cgroup_mode", (int)config->cgroup);
    rq_config completed = *config;
    return complete_classes(&completed);
}

int rq_config_cpus(struct rq_budget budget)
{
    int configured = rq_load_relaxed(&rq_settings.configured_cpus);
    return configured ? configured : rq_min(rq_budget_cpus(budget), RQ_THREADS_MAX);
}

int rq_cpu_budget(void)
{
    int cpus = rq_load_relaxed(&rq_settings.running_cpus);
    return cpus ? cpus : rq_config_cpus(rq_budget_measure());
}

int rq_config_read_backend(bool *use_uring)
{
    static const struct rq_env_choice backends[] = {
        {"auto", true}, {"io_uring", true}, {"uring", true}, {"poll", false}, {NULL, 0}};
    int choice = true;
    int err = rq_env_choice("RINGQ_BACKEND", backends, "\"auto\" or \"poll\"", &choice);
    *use_uring = choice;
    return err;
}

int rq_config_resolve(rq_config *config)
{
    bool has_weights = false;
    int err = rq_env_switch("RINGQ_CGROUP", &has_weights);
    if (err)
        return err;
    if (!config->cgroup)
        config->cgroup = has_weights ? RQ_CGROUP_ON : RQ_CGROUP_OFF;
    return complete_classes(config);
}
