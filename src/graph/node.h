/* node.h - a spawned task.
 *
 * Fields: [C] constant once spawned   [O] its own task only   [L] under its family's lock
 *         [B] under the lock of the key's bucket   [A] atomic */
#ifndef RQ_GRAPH_NODE_H
#define RQ_GRAPH_NODE_H

#include "queue/latch.h"
#include "queue/scope.h"

/* A parent's view of its children. One that the parent runs itself just lowers .outstanding, so a
 * spawn and a join on one worker share nothing with another. */
struct rq_family {
    size_t outstanding;     /* [O] spawned, less those that it has run or seen to have ended */
    size_t ended_elsewhere; /* [L] */
    struct rq_list joiner;  /* [L] */
    struct rq_lock lock;
    atomic_uint deadlocks; /* [A] its children's dependences that cannot be met before it ends */
    bool is_awaited;       /* [L] the parent waits or has ended, so .outstanding stands still */
    bool has_ended;        /* [L] the parent has */
};

/* A node's claim on one key; see access.c. */
struct rq_access {
    union {
        struct rq_access *next; /* [B] while it waits at its gate */
        struct rq_gate *inner;  /* [B] then: its children's gate for the same key, or NULL */
    };
    union {
        const void *key;      /* until it is entered */
        struct rq_gate *gate; /* [C] then */
    };
    uint32_t index;  /* [C] in its node's .accesses */
    uint16_t bucket; /* [C] its key's */
    bool writes;     /* [C] */
    bool ended;      /* [B] its node has ended, and only .inner prolongs it */
};

struct rq_node {
    union {
        struct rq_runnable runnable; /* on its way to a worker with the right stack, or a timer */
        struct rq_link link;         /* in a worker's deque */
    };
    struct rq_post post;    /* [C] */
    rq_fn on_drop;          /* [C] */
    struct rq_node *parent; /* [C] or NULL; a thread or a queue's task has a node just for that */
    struct rq_task *latch;  /* [C] or NULL; its handle, id and name */
    struct rq_family family;
    atomic_uint pending; /* [A] what it still waits for; whoever ends the last makes it ready */
    atomic_uint holds;   /* [A] on its memory: one until its family is done, one for each .inner */
    uint32_t access_count; /* [C], as are the rest */
    uint8_t qos;
    uint8_t stack_order; /* it needs 2^this bytes of a fiber; 0 for a thread */
    bool exempt;         /* from the watchdog */
    bool has_annex;
    struct rq_access accesses[]; /* in the order of their buckets; the annex comes last */
};

_Static_assert(sizeof(struct rq_node) + 3 * sizeof(struct rq_access) <= 192,
               "a task with two inputs and an output should fit three lines");

/* What few nodes have. */
struct rq_node_annex {
    uint64_t watchdog_ns, due;
    struct rq_alarm timer;
    struct rq_runnable alarm;
    struct rq_node *node;
    struct rq_node_follower {
        struct rq_follower follower;
        struct rq_node *node;
    } followers[];
};

static inline struct rq_node_annex *rq_annex_of_node(struct rq_node *node)
{
    return (void *)&node->accesses[node->access_count];
}

static inline struct rq_node *rq_node_of(struct rq_link *link)
{
    return link ? rq_container_of(link, struct rq_node, link) : NULL;
}

static inline void rq_node_let_go(struct rq_node *node)
{
    /* The only holder needs no exchange. Pairs with itself: all use comes before the free. */
    if (rq_load_acquire(&node->holds) == 1 || atomic_fetch_sub(&node->holds, 1) == 1)
        rq_free(node);
}

/* One thing less to wait for. Return: whether the caller must now make it ready. */
static inline bool rq_node_unblock(struct rq_node *node)
{
    /* The last needs no exchange. Pairs with itself: that caller sees all the node's inputs. */
    return rq_load_acquire(&node->pending) == 1 || atomic_fetch_sub(&node->pending, 1) == 1;
}

/* The scope of spawned tasks: a worker's outermost, or a joiner's while it runs its children. */
struct rq_spawn_scope {
    struct rq_scope scope;
    struct rq_node *node; /* the one that is running */
};

extern RQ_HIDDEN const struct rq_subject_hooks rq_spawn_hooks;

/* Return: the spawned task that @worker, the caller's, is running; or NULL. */
static inline struct rq_node *rq_running_node(const struct rq_worker *worker)
{
    struct rq_scope *scope = worker ? worker->locals : NULL;
    while (rq_unlikely(scope && scope->drops))
        scope = scope->outer;
    return scope && scope->subject.hooks == &rq_spawn_hooks
               ? rq_container_of(scope, struct rq_spawn_scope, scope)->node
               : NULL;
}

#endif
