/* owed.c - looks along a node's dependents for a mark; see sched/monitor/inheritance.c.
 *
 * The graph has edges only from a task to those that wait for it, so the search goes that way. What
 * it reaches cannot start before the first node has ended, and so stays in place. It only tries
 * locks: what it misses, it finds in a later round. */
#include "graph/owed.h"

#include "graph/access.h"
#include "graph/steal_pool.h"
#include "sched/monitor/inheritance.h"

enum {
    NODES_FROM_EACH_END = 4096, /* of a deque */
    DEEP_SEARCHES = 256         /* in one round; the other nodes answer only for themselves */
};

static rq_qos own_marks(const struct rq_node *node)
{
    rq_qos by_handle = rq_class_waiting_for(node->handle),
           by_parent = rq_class_waiting_for(node->parent), by_keys = rq_accesses_owed(node);
    return rq_max(rq_max(by_handle, by_parent), by_keys);
}

static void add_follower(struct rq_follower *follower, void *dependents)
{
    rq_dependents_add(dependents,
                      rq_container_of(follower, struct rq_node_follower, follower)->node);
}

rq_qos rq_class_owed_to(struct rq_node *node)
{
    struct rq_dependents found;
    found.count = 0;
    rq_dependents_add(&found, node);
    rq_qos best = RQ_QOS_UNSET;
    for (size_t i = 0; i < found.count; i++) {
        rq_qos qos = own_marks(found.nodes[i]);
        best = rq_max(best, qos);
        rq_accesses_find_dependents(found.nodes[i], &found);
        if (found.nodes[i]->handle)
            rq_handle_try_each_follower(found.nodes[i]->handle, add_follower, &found);
    }
    return best;
}

struct search {
    struct rq_list raised;
    int deep;
};

static void consider(struct rq_deque *deque, struct rq_node *node, struct search *search)
{
    bool is_deep = (node->handle || node->access_count) && search->deep++ < DEEP_SEARCHES;
    rq_qos qos = is_deep ? rq_class_owed_to(node) : own_marks(node);
    if (qos <= node->qos)
        return;
    rq_deque_remove(deque, node);
    node->own_qos = node->own_qos ? node->own_qos : node->qos & 7;
    node->shares_loan = false;
    node->qos = (uint8_t)qos;
    rq_list_append(&search->raised, &node->link);
}

static void search_deque(struct rq_deque *deque, struct rq_inbox *inbox, struct search *search)
{
    if (!deque || (!inbox && !rq_load_relaxed(&deque->count)) || !rq_try_lock(&deque->lock))
        return;
    if (inbox && rq_inbox_has_items(inbox))
        rq_deque_take_in(deque, inbox);
    size_t count = rq_load_relaxed(&deque->count), oldest = rq_min(count, NODES_FROM_EACH_END),
           newest = rq_min(count - oldest, NODES_FROM_EACH_END);
    struct rq_link *link = count ? deque->nodes.first->prev : NULL;
    for (struct rq_link *next; newest--; link = next) {
        next = link->prev;
        consider(deque, rq_node_of(link), search);
    }
    link = deque->nodes.first;
    for (struct rq_link *next; link && oldest--; link = next) {
        next = link->next;
        consider(deque, rq_node_of(link), search);
    }
    rq_unlock(&deque->lock);
}

void rq_raise_ready_nodes(rq_qos best)
{
    struct search search = {0};
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < best; qos++) {
        struct rq_steal_pool *pool = rq_steal_pool_of(qos);
        search_deque(&pool->arrivals, &pool->inbox, &search);
        for (int i = 0, slots = rq_worker_count(qos); i < slots; i++)
            search_deque(atomic_load(&pool->deques[i]), NULL, &search);
    }
    rq_list_each (link, &search.raised)
        rq_steal_pool_send(rq_node_of(link));
}
