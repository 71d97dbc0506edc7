/* steal_pool.c - work stealing. */
#include "graph/steal_pool.h"

#include "graph/run.h"

#include <string.h>

enum {
    MOST_AT_ONCE = RQ_TUNED(32, 2)
};

struct rq_crew rq_crews[RQ_QOS_END - 1];

void rq_crew_call(rq_qos qos)
{
    struct rq_crew *crew = rq_crew_of(qos);
    unsigned state = atomic_load(&crew->state), call;
    do {
        if (!rq_crew_lacks_call(state))
            return;
        call = state >= RQ_ONE_RUNNER ? RQ_HELPER_IS_OUT : RQ_TURN_IS_OUT;
    } while (!atomic_compare_exchange_weak(&crew->state, &state, state | call));
    if (call == RQ_HELPER_IS_OUT) {
        crew->helper.run = rq_answer_crew_helper;
        rq_sched_push_helper(qos, &crew->helper);
    } else {
        crew->turn.run = rq_answer_crew_turn;
        rq_sched_push(qos, &crew->turn);
    }
}

void rq_crew_send(struct rq_node *node)
{
    rq_qos qos = node->qos;
    rq_inbox_add(&rq_crew_of(qos)->inbox, &node->runnable.item);
    rq_crew_call(qos);
}

struct rq_deque *rq_deque_create(struct rq_worker *worker)
{
    struct rq_deque *deque = rq_alloc(sizeof *deque);
    if (deque) {
        memset(deque, 0, sizeof *deque);
        atomic_store(&rq_crew_of(worker->qos)->deques[worker->index], deque);
    }
    return worker->deque = deque;
}

void rq_crew_add_slowly(struct rq_worker *worker, struct rq_node *node)
{
    struct rq_deque *deque = worker && worker->qos == node->qos ? rq_deque_of(worker) : NULL;
    if (!deque) {
        rq_crew_send(node);
        return;
    }
    rq_lock(&deque->lock);
    rq_deque_push(deque, node, node->qos);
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

void rq_crew_update(rq_qos qos, int change)
{
    struct rq_crew *crew = rq_crew_of(qos);
    if (!rq_crew_lacks_call(atomic_fetch_add(&crew->state, (unsigned)change) + (unsigned)change))
        return;
    bool any = rq_inbox_has_items(&crew->inbox) || has_nodes(&crew->arrivals);
    for (int i = 0, slots = rq_load_acquire(&rq_class_of(qos)->slots); !any && i < slots; i++)
        any = has_nodes(atomic_load(&crew->deques[i]));
    if (any)
        rq_crew_call(qos);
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

/* Called with @from's lock held, and releases it. Return: its oldest node. Up to half of the
 * siblings behind that go to @worker's deque, since a loop's tasks are too small to take singly. */
static struct rq_node *take_oldest(struct rq_worker *worker, struct rq_deque *from)
{
    struct rq_deque *own = rq_deque_of(worker);
    size_t most = own && own != from ? rq_min(rq_load_relaxed(&from->count) / 2, MOST_AT_ONCE) : 0,
           count = 0;
    struct rq_node *oldest = rq_node_of(from->nodes.first);
    struct rq_list more = {0};
    if (oldest)
        rq_deque_remove(from, oldest);
    for (struct rq_node *next;
         oldest && count + 1 < most && (next = rq_node_of(from->nodes.first)) &&
         next->parent == oldest->parent;
         count++) {
        rq_deque_remove(from, next);
        rq_list_prepend(&more, &next->link);
    }
    rq_unlock(&from->lock);
    if (count) {
        rq_lock(&own->lock);
        rq_fence_after_lock();
        rq_list_each (link, &more)
            rq_list_append(&own->nodes, link);
        rq_add_relaxed(&own->count, count);
        rq_unlock(&own->lock);
        rq_crew_call(worker->qos); /* a worker may have looked while they were on their way */
    }
    return oldest;
}

static struct rq_node *take_arrival(struct rq_worker *worker)
{
    struct rq_crew *crew = rq_crew_of(worker->qos);
    struct rq_deque *arrivals = &crew->arrivals;
    if (!rq_load_relaxed(&arrivals->count) && !rq_inbox_has_items(&crew->inbox))
        return NULL;
    rq_lock(&arrivals->lock);
    if (!arrivals->nodes.first) {
        struct rq_chain chain = rq_inbox_take(&crew->inbox);
        rq_store_relaxed(&arrivals->count, chain.count);
        for (struct rq_item *item; (item = rq_chain_pop(&chain));)
            rq_list_append(&arrivals->nodes,
                           &rq_container_of(item, struct rq_node, runnable.item)->link);
    }
    return take_oldest(worker, arrivals);
}

/* From the deques in turn, beginning @skip after the worker's own. */
static struct rq_node *steal(struct rq_worker *worker, unsigned skip)
{
    unsigned slots = (unsigned)rq_load_acquire(&worker->cls->slots);
    for (unsigned i = 0; i < slots; i++) {
        unsigned index = ((unsigned)worker->index + skip + i) % slots;
        struct rq_deque *deque = rq_load_acquire(&rq_crew_of(worker->qos)->deques[index]);
        if (!deque || !rq_load_relaxed(&deque->count))
            continue;
        rq_lock(&deque->lock);
        struct rq_node *node = take_oldest(worker, deque);
        if (node)
            return node;
    }
    return NULL;
}

struct rq_node *rq_crew_take(struct rq_worker *worker, bool fair, bool *arrived)
{
    /* Tasks that spawn their successors would bury all older ones, and a stuck worker's. */
    unsigned rota = fair ? worker->crew_rota++ : 0;
    struct rq_node *node = !fair      ? take_newest(rq_deque_of(worker))
                           : rota % 2 ? steal(worker, rota / 2)
                                      : NULL;
    if (!node && (node = take_arrival(worker)))
        *arrived = true;
    if (!node && fair)
        node = take_newest(rq_deque_of(worker));
    return node ? node : steal(worker, 1);
}

void rq_crew_forget(void)
{
    for (size_t i = 0; i < RQ_COUNT(rq_crews); i++) {
        struct rq_crew *crew = &rq_crews[i];
        memset(crew, 0, offsetof(struct rq_crew, deques));
        for (size_t slot = 0; slot < RQ_THREADS_MAX; slot++)
            if (rq_load_relaxed(
                    &crew->deques[slot])) /* reading spares the untouched pages a copy */
                rq_store_relaxed(&crew->deques[slot], NULL);
    }
}
