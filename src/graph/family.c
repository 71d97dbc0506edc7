/* family.c - counts children that end away from their parent, and gives a parent's node to callers
 * that have none. */
#include "graph/family.h"

#include "base/thread_exit.h"

#include <ringq/memory.h>

struct task_stand_in {
    struct rq_keepsake keepsake;
    struct rq_node *node;
};

static RQ_THREAD_LOCAL struct rq_node *thread_stand_in;

struct rq_node *rq_bare_parent_new(void)
{
    struct rq_node *node = rq_alloc(sizeof *node);
    if (node)
        *node = (struct rq_node){.holds = 1};
    return node;
}

static void end_thread(void *unused)
{
    (void)unused;
    if (thread_stand_in)
        rq_family_end(thread_stand_in);
    thread_stand_in = NULL;
}

static struct rq_node *stand_in_for_thread(void)
{
    static struct rq_exit_hook hook = {.on_exit = end_thread};
    return thread_stand_in = rq_at_thread_exit(&hook) ? rq_bare_parent_new() : NULL;
}

static void end_task(struct rq_keepsake *keepsake)
{
    struct task_stand_in *stand_in = rq_container_of(keepsake, struct task_stand_in, keepsake);
    rq_family_end(stand_in->node);
    rq_free(stand_in);
}

static struct rq_node *stand_in_for_task(struct rq_worker *worker)
{
    struct task_stand_in *stand_in = rq_alloc(sizeof *stand_in);
    struct rq_node *node = stand_in ? rq_bare_parent_new() : NULL;
    if (!node) {
        rq_free(stand_in);
        return NULL;
    }
    *stand_in = (struct task_stand_in){{end_task}, node};
    worker->keepsake = &stand_in->keepsake;
    return node;
}

struct rq_node *rq_stand_in(struct rq_worker *worker, bool create)
{
    if (!worker || !rq_worker_is_in_task(worker))
        return thread_stand_in || !create ? thread_stand_in : stand_in_for_thread();
    if (worker->keepsake)
        return rq_container_of(worker->keepsake, struct task_stand_in, keepsake)->node;
    return create ? stand_in_for_task(worker) : NULL;
}

void rq_family_credit(struct rq_node *parent, size_t count)
{
    struct rq_family *family = &parent->family;
    struct rq_wakes wakes = {0};
    rq_lock(&family->lock);
    family->ended_elsewhere += count;
    bool all_done = family->is_awaited && family->ended_elsewhere == family->outstanding;
    bool orphans_done = all_done && family->has_ended;
    if (all_done)
        rq_pick_all(&family->joiner, &wakes);
    rq_unlock(&family->lock);
    rq_wake(&wakes);
    if (orphans_done)
        rq_node_let_go(parent);
}

int rq_family_wait(struct rq_node *parent, uint64_t deadline, rq_qos waker)
{
    struct rq_family *family = &parent->family;
    int err = 0;
    rq_lock(&family->lock);
    if (family->ended_elsewhere != family->outstanding) {
        family->is_awaited = true;
        rq_label_wait("its children");
        err = rq_park(&(struct rq_waiter){0}, &family->joiner, &family->lock, deadline, waker);
        rq_lock(&family->lock); /* also outlasts the waker, after which the node can be freed */
    }
    family->outstanding -= family->ended_elsewhere;
    family->ended_elsewhere = 0;
    family->is_awaited = false;
    rq_unlock(&family->lock);
    return err;
}

void rq_family_leave_children(struct rq_node *parent)
{
    struct rq_family *family = &parent->family;
    rq_lock(&family->lock);
    family->is_awaited = family->has_ended = true;
    bool done = family->ended_elsewhere == family->outstanding;
    rq_unlock(&family->lock);
    if (done)
        rq_node_let_go(parent);
}

void rq_family_forget(void)
{
    thread_stand_in = NULL;
}
