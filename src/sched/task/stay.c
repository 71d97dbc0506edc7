/* stay.c - keeps a fiber on its thread, by having it wait as a thread does. */
#include "base/error.h"
#include "sched/task/context.h"

#include <ringq/fiber.h>
#include <ringq/memory.h>

/* An exit hook of its task, so that a task which ends meanwhile leaves the fiber as it was. */
struct stay {
    struct rq_task_exit_hook hook;
    size_t depth;
    bool was_fiber;
};

static void end_stay(struct rq_task_exit_hook *hook)
{
    struct stay *stay = rq_container_of(hook, struct stay, hook);
    rq_current_strand()->is_fiber = stay->was_fiber;
    rq_free(stay);
}

int rq_current_stay_on_thread(bool stays)
{
    struct rq_strand *strand = rq_current_strand();
    struct rq_context *context = rq_acting_context(strand);
    if (!context)
        return 0;
    struct rq_task_exit_hook **at = &context->exit_hooks;
    while (*at && (*at)->on_exit != end_stay)
        at = &(*at)->next;
    struct stay *stay = *at ? rq_container_of(*at, struct stay, hook) : NULL;
    if (!stays) {
        if (stay && --stay->depth == 0) {
            *at = stay->hook.next;
            end_stay(&stay->hook);
        }
        return stay ? 0 : rq_fail(ERANGE, "the task has not asked to stay on its thread");
    }
    if (!stay) {
        if (!(stay = rq_alloc(sizeof *stay)))
            return rq_fail(ENOMEM, "no memory to keep the task on its thread");
        *stay = (struct stay){.hook.on_exit = end_stay, .was_fiber = strand->is_fiber};
        *at = &stay->hook;
        strand->is_fiber = false;
    }
    stay->depth++;
    return 0;
}
