/* inbox.h - any thread adds one item; any thread takes them all. Zero is empty.
 * An add is one compare-and-swap, so a preempted thread never leaves one half done. */
#ifndef RQ_BASE_INBOX_H
#define RQ_BASE_INBOX_H

#include "base/compiler.h"

struct rq_item {
    struct rq_item *next;
};

/* Items in order, for one thread at a time. Zero is empty. */
struct rq_chain {
    struct rq_item *first, *last;
    size_t count;
};

struct rq_inbox {
    _Atomic(struct rq_item *) newest;
};

/* These are seq_cst, because callers pair them with flags that say who is asleep. */
static inline void rq_inbox_add(struct rq_inbox *inbox, struct rq_item *item)
{
    item->next = NULL; /* a guess; a failed exchange corrects it */
    while (!atomic_compare_exchange_weak(&inbox->newest, &item->next, item)) {
    }
}

static inline bool rq_inbox_has_items(struct rq_inbox *inbox)
{
    return atomic_load(&inbox->newest) != NULL;
}

/* Return: the items that are linked from @newest on, oldest first. */
static inline struct rq_chain rq_items_reverse(struct rq_item *newest)
{
    struct rq_chain chain = {.last = newest};
    for (struct rq_item *item = newest, *older; item; item = older) {
        older = item->next;
        item->next = chain.first;
        chain.first = item;
        chain.count++;
    }
    return chain;
}

static inline struct rq_chain rq_inbox_take(struct rq_inbox *inbox)
{
    return rq_items_reverse(atomic_exchange(&inbox->newest, NULL));
}

static inline struct rq_chain rq_chain_of(struct rq_item *item)
{
    item->next = NULL;
    return (struct rq_chain){.first = item, .last = item, .count = 1};
}

static inline void rq_chain_append(struct rq_chain *chain, struct rq_chain more)
{
    if (!more.first)
        return;
    *(chain->first ? &chain->last->next : &chain->first) = more.first;
    chain->last = more.last;
    chain->count += more.count;
}

static inline struct rq_item *rq_chain_pop(struct rq_chain *chain)
{
    struct rq_item *item = chain->first;
    if (item) {
        chain->first = item->next;
        chain->count--;
    }
    return item;
}

#endif
