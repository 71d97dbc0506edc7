/* local.c - task-local values. Each is an exit hook of its task, or of its thread, so a task that
 * sets none pays nothing. */
#include "base/error.h"
#include "base/thread_exit.h"
#include "sched/task/context.h"

#include <ringq/local.h>
#include <ringq/memory.h>

struct rq_local {
    uint64_t id; /* unlike its address, never that of a later key */
    rq_fn destructor;
};

struct entry {
    struct rq_task_exit_hook hook;
    struct rq_local key; /* a copy, since the key may be destroyed first */
    void *value;
};

static RQ_THREAD_LOCAL struct rq_task_exit_hook *thread_hooks;

static void end_entry(struct rq_task_exit_hook *hook)
{
    struct entry entry = *rq_container_of(hook, struct entry, hook);
    rq_free(hook);
    if (entry.value && entry.key.destructor)
        entry.key.destructor(entry.value);
}

static void end_thread(void *unused)
{
    (void)unused;
    rq_run_exit_hooks(&thread_hooks);
}

static struct rq_task_exit_hook **callers_hooks(void)
{
    struct rq_context *context = rq_acting_context(rq_current_strand());
    return context ? &context->exit_hooks : &thread_hooks;
}

static struct entry *find(struct rq_task_exit_hook *hook, const rq_local *key)
{
    for (; hook; hook = hook->next)
        if (hook->on_exit == end_entry &&
            rq_container_of(hook, struct entry, hook)->key.id == key->id)
            return rq_container_of(hook, struct entry, hook);
    return NULL;
}

int rq_local_create(rq_local **key, rq_fn destructor)
{
    static _Atomic uint64_t issued; /* it orders nothing */
    if (!key)
        return rq_fail(EINVAL, "the place for the key is NULL");
    if (!(*key = rq_alloc(sizeof **key)))
        return rq_fail(ENOMEM, "no memory for the key");
    **key = (rq_local){atomic_fetch_add_explicit(&issued, 1, memory_order_relaxed), destructor};
    return 0;
}

int rq_local_set(rq_local *key, void *value)
{
    static struct rq_exit_hook at_thread_exit = {.on_exit = end_thread};
    if (!key)
        return rq_fail(EINVAL, "the key is NULL");
    struct rq_task_exit_hook **hooks = callers_hooks();
    struct entry *entry = find(*hooks, key);
    if (entry)
        entry->value = value;
    if (entry || !value)
        return 0;
    if ((hooks == &thread_hooks && !rq_at_thread_exit(&at_thread_exit)) ||
        !(entry = rq_alloc(sizeof *entry)))
        return rq_fail(ENOMEM, "no memory for the value");
    *entry = (struct entry){{*hooks, end_entry}, *key, value};
    *hooks = &entry->hook;
    return 0;
}

void *rq_local_get(rq_local *key)
{
    struct entry *entry = key ? find(*callers_hooks(), key) : NULL;
    return entry ? entry->value : NULL;
}

void rq_local_destroy(rq_local *key)
{
    rq_free(key);
}
