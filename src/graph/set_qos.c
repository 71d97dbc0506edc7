/* set_qos.c - moves a spawned task to another class. Its runner takes the fiber back afterwards. */
#include <ringq/spawn.h>

#include "graph/family.h"
#include "graph/fork_join.h"
#include "sched/core/config.h"
#include "sched/core/turn.h"

int rq_current_set_qos(rq_qos qos)
{
    if (rq_check_class(qos))
        return -EINVAL;
    struct rq_strand *strand = rq_current_strand();
    struct rq_context *context = rq_task_context(strand);
    if (!strand->is_fiber || !context || !(context->forker || rq_running_node(strand)))
        return rq_fail(ENOTSUP, "only a spawned task on a fiber can change its class");
    if (!rq_implicit_parent(strand, true))
        return rq_fail(ENOMEM, "no memory for the task");
    rq_spawn_noted_forks(strand->context); /* they are to run in the class that forked them */
    context->node->own_qos = context->own_qos = 0;
    if (qos > rq_own_class(strand))
        context->node->family.has_lower = true;
    if (qos != rq_own_class(strand))
        rq_yield_to_class(qos);
    return 0;
}
