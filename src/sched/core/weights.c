/* weights.c - which groups the runtime has, and which thread goes where. */
#include "sched/core/weights.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/error.h"
#include "os/cgroup/groups.h"
#include "os/nice.h"
#include "sched/core/config.h"
#include "sched/core/lifecycle.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define STOP_PATIENCE_NS RQ_SEC(2)
#define EXIT_PATIENCE_NS RQ_MS(250)

_Static_assert(RQ_LEAVES == RQ_GROUP_SERVICE + 1, "a leaf for each group");

static struct {
    struct rq_groups groups;
    atomic_bool in_effect;                 /* publishes .groups; pairs with every reader here */
    atomic_bool exiting;                   /* a hint: the groups may be gone */
    atomic_int chosen[RQ_LEAVES];          /* each group's own weight */
    rq_qos lenders[RQ_QOS_END];            /* the supervisor's: whose weight each class has, or 0 */
    atomic_bool is_overwritten[RQ_LEAVES]; /* the program has set a weight since it was lent one */
    int error;
    char refusal[RQ_STATUS_NOTE_SIZE]; /* the latest that was logged */
} weights;

/* Beside other processes, the whole program weighs as one thread at its own nice value would. */
static int weight_of_nice(int nice)
{
    double weight = 100;
    for (; nice > 0; nice--)
        weight /= 1.25;
    for (; nice < 0; nice++)
        weight *= 1.25;
    return (int)weight;
}

void rq_weights_start(const rq_config *config)
{
    weights.error = 0;
    if (config->cgroup != RQ_CGROUP_ON)
        return;
    struct rq_leaf *leaves = weights.groups.leaves;
    leaves[RQ_GROUP_PROGRAM] = (struct rq_leaf){"program", config->program_weight, -1};
    leaves[RQ_GROUP_SERVICE] = (struct rq_leaf){"service", RQ_WEIGHT_MAX, -1};
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++)
        leaves[qos] = (struct rq_leaf){rq_qos_name(qos), config->classes[qos].weight, -1};
    for (int group = 0; group < RQ_LEAVES; group++)
        atomic_store(&weights.chosen[group], leaves[group].weight);
    memset(weights.lenders, 0, sizeof weights.lenders);
    weights.groups.top_weight = weight_of_nice(rq_nice_get(getpid()));

    weights.error =
        -(RQ_HAS_LIBCGROUP ? rq_groups_create(&weights.groups) : rq_fail(ENOTSUP, RQ_NO_LIBCGROUP));
    atomic_store(&weights.in_effect, !weights.error);
    if (!weights.error && config->idle_background)
        rq_groups_set_idle(&weights.groups, RQ_QOS_BACKGROUND, true);
    if (weights.error && strcmp(weights.refusal, rq_last_error()) != 0) {
        (void)snprintf(weights.refusal, sizeof weights.refusal, "%s", rq_last_error());
        rq_log("going on with nice values alone, without cgroup weights: %s", weights.refusal);
    }
}

void rq_weights_stop(void)
{
    if (atomic_exchange(&weights.in_effect, false)) {
        rq_groups_remove(&weights.groups, STOP_PATIENCE_NS);
        rq_groups_close(&weights.groups);
    }
}

/* The descriptors stay open, because workers may still be starting. */
void rq_weights_exit(void)
{
    if (atomic_load(&weights.in_effect)) {
        rq_store_relaxed(&weights.exiting, true);
        rq_groups_remove(&weights.groups, EXIT_PATIENCE_NS);
    }
}

void rq_weights_forget(void)
{
    if (atomic_exchange(&weights.in_effect, false))
        rq_groups_forget(&weights.groups);
}

void rq_weights_enter(int group)
{
    int err = atomic_load(&weights.in_effect) ? rq_groups_enter(&weights.groups, group) : 0;
    if (!err || rq_load_relaxed(&weights.exiting))
        return;
    /* A worker must not keep the top weight that it was born with. */
    (void)rq_groups_enter(&weights.groups, RQ_GROUP_PROGRAM);
    static atomic_bool said;
    if (!atomic_exchange(&said, true))
        rq_log("a thread cannot enter the cgroup \"%s\": %s", weights.groups.leaves[group].name,
               rq_errno_text(-err));
}

bool rq_weights_are_in_effect(void)
{
    return atomic_load(&weights.in_effect);
}

/* Moving the one thread to the lender's group would take the kernel about 10 ms. */
void rq_weights_lend(rq_qos qos, rq_qos lender)
{
    bool is_lost = lender && atomic_exchange(&weights.is_overwritten[qos], false);
    if ((weights.lenders[qos] == lender && !is_lost) || !atomic_load(&weights.in_effect))
        return;
    weights.lenders[qos] = lender;
    if (qos == RQ_QOS_BACKGROUND && rq_settings.config.idle_background)
        rq_groups_set_idle(&weights.groups, (int)qos, !lender);
    int own; /* write the file, then read this again; pairs with set_weight() */
    do {
        own = atomic_load(&weights.chosen[qos]);
        int lent = lender ? atomic_load(&weights.chosen[lender]) : 0;
        (void)rq_groups_write_weight(&weights.groups, (int)qos, rq_max(own, lent));
    } while (own != atomic_load(&weights.chosen[qos]));
}

void rq_weights_set_companion(int pid)
{
    weights.groups.companion = pid;
}

void rq_weights_admit(rq_qos qos, int pid)
{
    int err = atomic_load(&weights.in_effect) ? rq_groups_admit(&weights.groups, (int)qos, pid) : 0;
    static atomic_bool said;
    if (err && !rq_load_relaxed(&weights.exiting) && !atomic_exchange(&said, true))
        rq_log("a worker process cannot enter the cgroup \"%s\": %s", rq_qos_name(qos),
               rq_errno_text(-err));
}

static const char *why_not(void)
{
    if (!RQ_HAS_LIBCGROUP)
        return RQ_NO_LIBCGROUP;
    return weights.error ? weights.refusal
                         : "neither RINGQ_CGROUP nor rq_configure() has turned them on";
}

static int set_weight(int group, const char *whose, int weight)
{
    int err = rq_weight_check(whose, weight);
    if (err || (err = rq_runtime_join_briefly()))
        return err;
    if (atomic_load(&weights.in_effect)) {
        weight = weight ? weight : weights.groups.leaves[group].weight;
        int before = atomic_exchange(&weights.chosen[group], weight);
        if ((err = rq_groups_set_weight(&weights.groups, group, weight)))
            atomic_store(&weights.chosen[group], before);
        atomic_store(&weights.is_overwritten[group], true); /* pairs with rq_weights_lend() */
    } else {
        err = rq_failf(ENOTSUP, "cgroup weights are not in effect: %s", why_not());
    }
    rq_runtime_leave();
    return err;
}

int rq_class_set_weight(rq_qos qos, int weight)
{
    if (rq_check_class(qos))
        return -EINVAL;
    return set_weight((int)qos, rq_qos_name(qos), weight);
}

int rq_program_set_weight(int weight)
{
    return set_weight(RQ_GROUP_PROGRAM, "the program", weight);
}

void rq_weights_describe(rq_status *status)
{
    if (!atomic_load(&weights.in_effect)) {
        status->cgroup_error = RQ_HAS_LIBCGROUP ? weights.error : ENOTSUP;
        (void)snprintf(status->cgroup_note, sizeof status->cgroup_note, "%s", why_not());
        return;
    }
    (void)snprintf(status->limits_note, sizeof status->limits_note,
                   "code that reads only its own cgroup finds no %s; look two levels up, in %.100s",
                   rq_groups_are_v2(&weights.groups) ? "CPU or memory limit" : "CPU quota",
                   weights.groups.own.path);
    status->cgroup_version = weights.groups.own.version;
    status->program_weight = rq_groups_weight(&weights.groups, RQ_GROUP_PROGRAM);
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++)
        status->classes[qos].weight = rq_groups_weight(&weights.groups, (int)qos);
}
