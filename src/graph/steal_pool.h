/* steal_pool.h - where a class's ready nodes wait, and how its workers get to them. */
#ifndef RQ_GRAPH_STEAL_POOL_H
#define RQ_GRAPH_STEAL_POOL_H

#include "graph/node.h"
#include "graph/spare_nodes.h"

/* One worker's nodes, oldest first. It takes the newest and thieves take the oldest. Only workers
 * of its class take the lock. */
struct rq_deque {
    RQ_OWN_LINE struct rq_lock lock;
    atomic_size_t count; /* written under the lock */
    struct rq_list nodes;
    RQ_OWN_LINE struct rq_spare_nodes spares; /* its worker's alone */
};

/* In a crew's .state, under its count of runners. */
enum {
    RQ_TURN_IS_OUT = 1,
    RQ_HELPER_IS_OUT = 2,
    RQ_ONE_RUNNER = 4
};

/* To the scheduler a crew is like one concurrent queue, with a call for a first worker and one for
 * a further one. Invariant: while a node is ready, the call that fits is out. An adder writes the
 * node and then reads .state; a worker changes .state and then looks for nodes. */
struct rq_crew {
    RQ_OWN_LINE atomic_uint state;
    RQ_OWN_LINE struct rq_inbox inbox; /* from outside the class */
    struct rq_runnable turn, helper;
    struct rq_deque arrivals;                          /* the inbox's nodes, in order */
    _Atomic(struct rq_deque *) deques[RQ_THREADS_MAX]; /* each worker publishes its own, for good */
};

extern RQ_HIDDEN struct rq_crew rq_crews[RQ_QOS_END - 1];

static inline struct rq_crew *rq_crew_of(rq_qos qos)
{
    return &rq_crews[qos - 1];
}

static inline bool rq_crew_lacks_call(unsigned state)
{
    return !(state & RQ_TURN_IS_OUT) && !(state >= RQ_ONE_RUNNER && (state & RQ_HELPER_IS_OUT));
}

void rq_crew_call(rq_qos qos);

/* Any thread; it takes no lock. */
void rq_crew_send(struct rq_node *node);

struct rq_deque *rq_deque_create(struct rq_worker *worker);

/* Return: the caller's own, or NULL when out of memory. */
static inline struct rq_deque *rq_deque_of(struct rq_worker *worker)
{
    return rq_likely(worker->deque) ? worker->deque : rq_deque_create(worker);
}

/* Called with the lock of the caller's own deque held, and releases it. */
static RQ_ALWAYS_INLINE void rq_deque_push(struct rq_deque *deque, struct rq_node *node, rq_qos qos)
{
    rq_fence_after_lock();
    rq_list_append(&deque->nodes, &node->link);
    rq_add_relaxed(&deque->count, 1);
    rq_unlock(&deque->lock);
    if (rq_unlikely(rq_crew_lacks_call(atomic_load(&rq_crew_of(qos)->state))))
        rq_crew_call(qos);
}

void rq_crew_add_slowly(struct rq_worker *worker, struct rq_node *node);

/* @node can start. @worker is the caller's, or NULL. Every call is a last step, so a spawn that
 * ends here has no registers to save. */
static RQ_ALWAYS_INLINE void rq_crew_add(struct rq_worker *worker, struct rq_node *node)
{
    rq_qos qos = node->qos;
    struct rq_deque *deque = worker && worker->qos == qos ? worker->deque : NULL;
    if (rq_likely(deque && rq_try_lock(&deque->lock)))
        rq_deque_push(deque, node, qos);
    else
        rq_crew_add_slowly(worker, node);
}

/* With the lock held. */
static inline struct rq_node *rq_deque_newest(const struct rq_deque *deque)
{
    return deque->nodes.first ? rq_node_of(deque->nodes.first->prev) : NULL;
}

static inline void rq_deque_remove(struct rq_deque *deque, struct rq_node *node)
{
    rq_list_remove(&deque->nodes, &node->link);
    rq_add_relaxed(&deque->count, (size_t)-1);
}

/* Return: a ready node, or NULL. With @fair, not the one that is nearest to hand. *@arrived tells
 * whether it came from outside the class. */
struct rq_node *rq_crew_take(struct rq_worker *worker, bool fair, bool *arrived);

/* Change .state by @change, and restore the invariant. */
void rq_crew_update(rq_qos qos, int change);

/* In a forked child. */
void rq_crew_forget(void);

#endif
