/* steal_pool.h - where a class's ready nodes wait, and how its workers get to them. */
#ifndef RQ_GRAPH_STEAL_POOL_H
#define RQ_GRAPH_STEAL_POOL_H

#include "graph/internal.h"

#include <ringq/runtime.h>

/* One worker's nodes, oldest first. It takes the newest and thieves take the oldest. Only workers
 * of its class wait for the lock. */
struct rq_deque {
    RQ_OWN_LINE struct rq_lock lock;
    atomic_size_t count; /* written under the lock */
    struct rq_list nodes;
    unsigned fair_takes; /* its worker's */
};

/* In a pool's .state, under its count of runners. */
enum {
    RQ_TURN_IS_PENDING = 1,
    RQ_HELPER_IS_PENDING = 2,
    RQ_ONE_RUNNER = 4
};

/* To the scheduler a pool is like one concurrent queue, with an activation for a first worker and
 * one for a further one. Invariant: while a node is ready, the one that fits is pending. An adder
 * writes the node and then reads .state; a worker changes .state and then looks for nodes. */
struct rq_steal_pool {
    RQ_OWN_LINE atomic_uint state;
    RQ_OWN_LINE struct rq_inbox inbox; /* from outside the class */
    struct rq_runnable turn, helper;
    struct rq_deque arrivals;                          /* the inbox's nodes, in order */
    _Atomic(struct rq_deque *) deques[RQ_THREADS_MAX]; /* each worker publishes its own, for good */
};

extern RQ_HIDDEN struct rq_steal_pool rq_steal_pools[RQ_QOS_END - 1];

static inline struct rq_steal_pool *rq_steal_pool_of(rq_qos qos)
{
    return &rq_steal_pools[qos - 1];
}

static inline bool rq_steal_pool_lacks_activation(unsigned state)
{
    return !(state & RQ_TURN_IS_PENDING) &&
           !(state >= RQ_ONE_RUNNER && (state & RQ_HELPER_IS_PENDING));
}

/* Before the first node: @activate is the function of the activations. */
void rq_steal_pools_prepare(struct rq_runnable *(*activate)(struct rq_runnable *self));

void rq_steal_pool_request_worker(rq_qos qos);

/* Any thread; it takes no lock. */
void rq_steal_pool_send(struct rq_node *node);

struct rq_deque *rq_deque_create(struct rq_worker *worker);

/* Return: the caller's own, or NULL when out of memory. */
static inline struct rq_deque *rq_deque_of(struct rq_worker *worker)
{
    return rq_likely(worker->deque) ? worker->deque : rq_deque_create(worker);
}

/* These four need the lock. */
static inline void rq_deque_append(struct rq_deque *deque, struct rq_node *node)
{
    rq_list_append(&deque->nodes, &node->link);
    rq_add_relaxed(&deque->count, 1);
}
static inline struct rq_node *rq_deque_newest(const struct rq_deque *deque)
{
    return deque->nodes.first ? rq_node_of(deque->nodes.first->prev) : NULL;
}

static inline void rq_deque_remove(struct rq_deque *deque, struct rq_node *node)
{
    rq_list_remove(&deque->nodes, &node->link);
    rq_add_relaxed(&deque->count, (size_t)-1);
}

void rq_deque_take_in(struct rq_deque *deque, struct rq_inbox *inbox);

/* @node can start. @worker is the caller's, or NULL. */
static RQ_ALWAYS_INLINE void rq_steal_pool_add(struct rq_worker *worker, struct rq_node *node)
{
    rq_qos qos = node->qos;
    struct rq_deque *deque = worker && worker->qos == qos ? rq_deque_of(worker) : NULL;
    if (rq_unlikely(!deque)) {
        rq_steal_pool_send(node);
        return;
    }
    rq_lock(&deque->lock);
    rq_fence_after_lock();
    rq_deque_append(deque, node);
    rq_unlock(&deque->lock);
    if (rq_unlikely(rq_steal_pool_lacks_activation(atomic_load(&rq_steal_pool_of(qos)->state))))
        rq_steal_pool_request_worker(qos);
}

/* Return: a ready node, or NULL. With @fair, older ones go before the worker's own newest. */
struct rq_node *rq_steal_pool_take(struct rq_worker *worker, bool fair);

/* Change .state by @change, and restore the invariant. */
void rq_steal_pool_update(rq_qos qos, int change);

/* In a forked child. */
void rq_steal_pools_forget(void);

#endif
