/* internal.h - a node is a spawned task, as only this folder sees it.
 *
 * Fields: [C] constant once spawned   [O] its own task only   [L] under its family's lock
 *         [B] under the lock of the key's bucket   [A] atomic */
#ifndef RQ_GRAPH_INTERNAL_H
#define RQ_GRAPH_INTERNAL_H

#include "queue/handle.h"
#include "sched/core/lifecycle.h"
#include "sched/task/scope.h"

#include <ringq/memory.h>

/* A parent's view of its children. One that the parent runs itself just lowers .outstanding, so a
 * spawn and a join on one worker share nothing with another. */
struct rq_family {
    size_t outstanding;       /* [O] spawned, less those that it has run or seen to have ended */
    struct rq_list joiner;    /* [L] */
    uint32_t ended_elsewhere; /* [L] it may wrap, since only the difference matters */
    struct rq_lock lock;
    atomic_uint deadlocks; /* [A] its children's dependences that cannot be met before it ends */
    bool is_awaited;       /* [L] the parent waits or has ended, so .outstanding stands still */
    bool has_ended;        /* [L] the parent has */
    /* [O] The parent counts as work of its scope, until it and its children have ended. Most need
     * not: their own parent is in the same scope, and stands for them. */
    bool counts_in_scope : 1;
    /* [O] An outsider is a child in another explicit scope, so its parent does not stand for it. */
    bool is_outsider : 1, has_outsiders : 1;
    bool has_lower : 1;      /* [O] a child may be of a lower class than the parent */
    atomic_bool has_dropped; /* [A] a stop or shutdown dropped a child, whose end publishes this */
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
    bool ended : 1;  /* [B] its node has ended, and only .inner prolongs it */
    bool lends : 1;  /* [B] it waits behind a lower class */
};

struct rq_node {
    union {
        struct rq_runnable runnable; /* on its way to a class, or to the right kind of stack */
        struct rq_link link;         /* in a worker's deque */
    };
    rq_fn fn;               /* [C] NULL for a marker; see rq_wait_for() */
    void *arg;              /* [C] */
    rq_fn on_drop;          /* [C] */
    struct rq_node *parent; /* [C] or NULL; a thread or a queue's task has a node just for that */
    rq_task *handle;        /* [C] or NULL; it has the task's id and name too */
    rq_scope *scope;        /* [C] NULL for a node that is only a parent */
    struct rq_family family;
    union {
        atomic_uint pending;   /* [A] what it still waits for; whoever ends the last readies it */
        atomic_uint outsiders; /* [A] then, with .has_outsiders: those that have not ended */
    };
    atomic_uint references; /* [A] one until its family is done, and one for each .inner */
    uint32_t access_count;  /* [C], as are the rest */
    uint8_t qos;            /* that it runs in; see .own_qos */
    uint8_t stack_order;    /* it needs 2^this bytes of a fiber; 0 for a thread */
    bool exempt;            /* from the watchdog */
    bool has_extension : 1;
    bool is_part : 1; /* of its spawner's own work, so that no stop or shutdown drops it */
    /* Or 0. Its class before the supervisor raised it while it was ready. Its children share such a
     * loan, so that it can run them itself, unless it ends before they start. */
    uint8_t own_qos : 3;
    bool shares_loan : 1;
    struct rq_access accesses[]; /* in the order of their buckets; the extension comes last */
};

_Static_assert(sizeof(struct rq_node) + 3 * sizeof(struct rq_access) <= 192,
               "a task with two inputs and an output should fit three lines");

/* What few nodes have. */
struct rq_node_extension {
    uint64_t watchdog_ns;
    struct rq_alarm alarm;            /* for its delay */
    struct rq_stop_listener listener; /* to cut that short */
    struct rq_node *node;
    struct rq_node_follower {
        struct rq_follower follower;
        struct rq_node *node;
    } followers[];
};

static inline struct rq_node_extension *rq_node_extension(struct rq_node *node)
{
    return (void *)&node->accesses[node->access_count];
}

static inline struct rq_node *rq_node_of(struct rq_link *link)
{
    return link ? rq_container_of(link, struct rq_node, link) : NULL;
}

static inline void rq_node_release(struct rq_node *node)
{
    /* The only holder needs no exchange. Pairs with itself: all use comes before the free. */
    if (rq_load_acquire(&node->references) == 1 || atomic_fetch_sub(&node->references, 1) == 1)
        rq_free(node);
}

/* One thing less to wait for. Return: whether the caller must now make it ready. */
static inline bool rq_node_unblock(struct rq_node *node)
{
    /* The last needs no exchange. Pairs with itself: that caller sees all the node's inputs. */
    return rq_load_acquire(&node->pending) == 1 || atomic_fetch_sub(&node->pending, 1) == 1;
}

/* Return: the spawned task that the strand is running, or NULL. */
static inline struct rq_node *rq_running_node(const struct rq_strand *strand)
{
    struct rq_context *context = rq_task_context(strand);
    return context && !context->queue ? context->node : NULL;
}

#endif
