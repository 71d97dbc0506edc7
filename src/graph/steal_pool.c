/* steal_pool.c - work stealing. */
#include "graph/steal_pool.h"

#include "base/tuning.h"

#include <string.h>

struct rq_steal_pool rq_steal_pools[RQ_QOS_END - 1];

static _Atomic(struct rq_runnable *(*)(struct rq_runnable *)) activate_pool;

void rq_steal_pools_prepare(struct rq_runnable *(*activate)(struct rq_runnable *self))
{
    /* Whatever carries a node to another thread publishes this too. */
    if (!rq_load_relaxed(&activate_pool))
        rq_store_relaxed(&activate_pool, activate);
}

void rq_steal_pool_request_worker(rq_qos qos)
{
    struct rq_steal_pool *pool = rq_steal_pool_of(qos);
    unsigned state = atomic_load(&pool->state), bit;
    do {
        if (!rq_steal_pool_lacks_activation(state))
            return;
        bit = state >= RQ_ONE_RUNNER ? RQ_HELPER_IS_PENDING : RQ_TURN_IS_PENDING;
    } while (!atomic_compare_exchange_weak(&pool->state, &state, state | bit));
    if (bit == RQ_HELPER_IS_PENDING) {
        pool->helper.run = rq_load_relaxed(&activate_pool);
        rq_sched_push_helper(qos, &pool->helper);
    } else {
        pool->turn.run = rq_load_relaxed(&activate_pool);
        rq_sched_push(qos, &pool->turn);
    }
}

void rq_steal_pool_send(struct rq_node *node)
{
    rq_qos qos = node->qos;
    rq_inbox_add(&rq_steal_pool_of(qos)->inbox, &node->runnable.item);
    rq_steal_pool_request_worker(qos);
}

struct rq_deque *rq_deque_create(struct rq_worker *worker)
{
    struct rq_deque *deque = rq_alloc(sizeof *deque);
    if (deque) {
        memset(deque, 0, sizeof *deque);
        atomic_store(&rq_steal_pool_of(worker->qos)->deques[worker->index], deque);
    }
    return worker->deque = deque;
}

/* An add that has read .state before the caller changed it holds the lock, or has counted its node.
 */
static bool has_nodes(struct rq_deque *deque)
{
    for (unsigned round = 0;
         deque && atomic_load(&deque->lock.held) && !rq_load_relaxed(&deque->count);)
        rq_back_off(&round);
    return deque && rq_load_relaxed(&deque->count);
}

void rq_steal_pool_update(rq_qos qos, int change)
{
    struct rq_steal_pool *pool = rq_steal_pool_of(qos);
    if (!rq_steal_pool_lacks_activation(atomic_fetch_add(&pool->state, (unsigned)change) +
                                        (unsigned)change))
        return;
    bool any = rq_inbox_has_items(&pool->inbox) || has_nodes(&pool->arrivals);
    for (int i = 0, slots = rq_worker_count(qos); !any && i < slots; i++)
        any = has_nodes(atomic_load(&pool->deques[i]));
    if (any)
        rq_steal_pool_request_worker(qos);
}

static struct rq_node *take_newest(struct rq_deque *deque)
{
    if (!deque || !rq_load_relaxed(&deque->count))
        return NULL;
    rq_lock(&deque->lock);
    struct rq_node *node = rq_deque_newest(deque);
    if (node)
        rq_deque_remove(deque, node);
    rq_unlock(&deque->lock);
    return node;
}

/* With @from's lock held. Return: its oldest node. With @more, up to half of the siblings behind
 * that go there, since a loop's tasks are too small to take singly. */
static struct rq_node *take_oldest(struct rq_deque *from, struct rq_list *more)
{
    size_t most = more ? rq_min(rq_load_relaxed(&from->count) / 2, RQ_STEAL_AT_ONCE) : 0;
    struct rq_node *oldest = rq_node_of(from->nodes.first), *next;
    if (oldest)
        rq_deque_remove(from, oldest);
    for (size_t count = 1; oldest && count < most && (next = rq_node_of(from->nodes.first)) &&
                           next->parent == oldest->parent;
         count++) {
        rq_deque_remove(from, next);
        rq_list_prepend(more, &next->link);
    }
    return oldest;
}

void rq_deque_take_in(struct rq_deque *deque, struct rq_inbox *inbox)
{
    struct rq_chain chain = rq_inbox_take(inbox);
    rq_add_relaxed(&deque->count, chain.count);
    for (struct rq_item *item; (item = rq_chain_pop(&chain));)
        rq_list_append(&deque->nodes, &rq_container_of(item, struct rq_node, runnable.item)->link);
}

/* Take the oldest of @from, which is first refilled from @inbox unless that is NULL. */
static struct rq_node *take_from(struct rq_worker *worker, struct rq_deque *from,
                                 struct rq_inbox *inbox)
{
    struct rq_deque *own = rq_deque_of(worker);
    struct rq_list more = {0};
    rq_lock(&from->lock);
    if (inbox && !from->nodes.first)
        rq_deque_take_in(from, inbox);
    struct rq_node *oldest = take_oldest(from, own && own != from ? &more : NULL);
    rq_unlock(&from->lock);
    if (more.first) {
        rq_lock(&own->lock);
        rq_fence_after_lock();
        rq_list_each (link, &more)
            rq_deque_append(own, rq_node_of(link));
        rq_unlock(&own->lock);
        /* Another worker may have looked for them while they were in neither deque. */
        rq_steal_pool_request_worker(worker->qos);
    }
    return oldest;
}

static struct rq_node *take_arrival(struct rq_worker *worker)
{
    struct rq_steal_pool *pool = rq_steal_pool_of(worker->qos);
    struct rq_deque *arrivals = &pool->arrivals;
    if (!rq_load_relaxed(&arrivals->count) && !rq_inbox_has_items(&pool->inbox))
        return NULL;
    return take_from(worker, arrivals, &pool->inbox);
}

/* From the deques in turn, beginning @skip after the worker's own. */
static struct rq_node *steal(struct rq_worker *worker, unsigned skip, bool only_near)
{
    unsigned slots = (unsigned)rq_worker_count(worker->qos);
    for (unsigned i = 0; i < slots; i++) {
        unsigned index = ((unsigned)worker->index + skip + i) % slots;
        struct rq_deque *deque = rq_load_acquire(&rq_steal_pool_of(worker->qos)->deques[index]);
        if (!deque || !rq_load_relaxed(&deque->count) ||
            (only_near && !rq_worker_is_near(worker, rq_worker_at(worker->qos, (int)index))))
            continue;
        struct rq_node *node = take_from(worker, deque, NULL);
        if (node)
            return node;
    }
    return NULL;
}

struct rq_node *rq_steal_pool_take(struct rq_worker *worker, bool fair)
{
    /* Tasks that spawn their successors would bury all older ones, and a stuck worker's. */
    struct rq_deque *own = rq_deque_of(worker);
    unsigned count = fair && own ? own->fair_takes++ : 0;
    struct rq_node *node = !fair       ? take_newest(own)
                           : count % 2 ? steal(worker, count / 2, false)
                                       : NULL;
    if (!node)
        node = take_arrival(worker);
    if (!node && fair)
        node = take_newest(own);
    if (!node)
        node = steal(worker, 1, true);
    return node ? node : steal(worker, 1, false);
}

void rq_steal_pools_forget(void)
{
    rq_each_class (qos)
        memset(rq_steal_pool_of(qos), 0,
               offsetof(struct rq_steal_pool, deques) +
                   (size_t)rq_worker_count(qos) * sizeof(struct rq_deque *));
}
