/* access.c - each key in use has a gate, which is a first-come, first-served read-write lock that
 * nodes hold from the moment that they pass until they end. A gate goes when nobody holds it.
 *
 * Children that name a key of their parent's have a gate of their own, inside the parent's access.
 * All gates of one key are under the lock of the key's bucket. A bucket's outermost gates form a
 * digital search tree, so the table never needs to grow. */
#include "work/access.h"

#include <stdlib.h>
#include <string.h>

enum {
    BUCKET_BITS = RQ_TUNED(15, 6),
    WRITER = -1,
    FEW = 8
};

struct rq_gate {
    const void *key;
    struct rq_gate *below[2];       /* in the tree */
    struct rq_access *first, *last; /* waiting */
    struct rq_access *owner;        /* whose .inner it is, or NULL in the tree */
    long holders;                   /* readers, or WRITER */
};

struct bucket {
    struct rq_lock lock;
    struct rq_gate *root;
};

static struct bucket buckets[1 << BUCKET_BITS];
static atomic_bool table_was_used; /* a hint that spares most forks the clearing */

static uint64_t scramble(uintptr_t bits)
{
    return bits * UINT64_C(0x9e3779b97f4a7c15);
}

/* The elements of an array go to neighbouring buckets, which are then in the cache. */
static size_t bucket_index(const void *key)
{
    uintptr_t address = (uintptr_t)key;
    return ((address >> 2) + (scramble(address >> 10) >> (64 - BUCKET_BITS))) % RQ_COUNT(buckets);
}

/* Return: where @key's gate is in the tree, or would go. */
static struct rq_gate **find(const void *key)
{
    struct rq_gate **place = &buckets[bucket_index(key)].root;
    for (uint64_t path = scramble((uintptr_t)key); *place && (*place)->key != key; path <<= 1)
        place = &(*place)->below[path >> 63];
    return place;
}

static void uproot(struct rq_gate *gate)
{
    struct rq_gate **place = find(gate->key), **leaf = place;
    while ((*leaf)->below[0] || (*leaf)->below[1])
        leaf = &(*leaf)->below[!(*leaf)->below[0]];
    struct rq_gate *heir = *leaf;
    *leaf = NULL;
    if (heir != gate) {
        memcpy(heir->below, gate->below, sizeof heir->below);
        *place = heir;
    }
}

static struct rq_node *node_of(struct rq_access *access)
{
    return rq_container_of(access - access->index, struct rq_node, accesses);
}

static int compare_keys(const void *a, const void *b)
{
    size_t first = bucket_index(a), second = bucket_index(b);
    if (first != second)
        return first < second ? -1 : 1;
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static int compare_accesses(const void *a, const void *b)
{
    return compare_keys(((const struct rq_access *)a)->key, ((const struct rq_access *)b)->key);
}

static int compare_with_entered(const void *access, const void *entered)
{
    return compare_keys(((const struct rq_access *)access)->key,
                        ((const struct rq_access *)entered)->gate->key);
}

void rq_accesses_normalize(struct rq_node *node)
{
    struct rq_access *all = node->accesses;
    uint32_t count = node->access_count, kept = 0;
    if (count > FEW)
        qsort(all, count, sizeof *all, compare_accesses);
    for (uint32_t i = 1; count <= FEW && i < count; i++) { /* qsort() would double a spawn's cost */
        struct rq_access moving = all[i];
        uint32_t at = i;
        for (; at > 0 && compare_accesses(&moving, &all[at - 1]) < 0; at--)
            all[at] = all[at - 1];
        all[at] = moving;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (kept && all[kept - 1].key == all[i].key) {
            all[kept - 1].writes |= all[i].writes;
        } else {
            all[kept] =
                (struct rq_access){.key = all[i].key, .index = kept, .writes = all[i].writes};
            kept++;
        }
    }
    node->access_count = kept;
}

/* Return: the access within whose turn @access works, or NULL if there is none. */
static struct rq_access *owner_for(const struct rq_access *access, struct rq_node *parent,
                                   bool *waits_for_parent)
{
    struct rq_access *owner = parent->access_count
                                  ? bsearch(access, parent->accesses, parent->access_count,
                                            sizeof *access, compare_with_entered)
                                  : NULL;
    for (; owner && access->writes && !owner->writes; owner = owner->gate->owner)
        *waits_for_parent = true;
    return owner;
}

static struct rq_gate *open_gate(const void *key, struct rq_access *owner)
{
    struct rq_gate **place = owner ? &owner->inner : find(key);
    if (!*place && (*place = rq_alloc(sizeof **place))) {
        **place = (struct rq_gate){.key = key, .owner = owner};
        if (owner)
            atomic_fetch_add(&node_of(owner)->holds, 1);
    }
    return *place;
}

static bool try_to_pass(struct rq_gate *gate, const struct rq_access *access)
{
    if (gate->holders == WRITER || (access->writes && gate->holders))
        return false;
    gate->holders = access->writes ? WRITER : gate->holders + 1;
    return true;
}

/* Free a gate that nobody holds. Return: its owner, on whose node the caller now has a hold. */
static struct rq_access *close_gate(struct rq_gate *gate)
{
    struct rq_access *owner = gate->owner;
    if (owner)
        owner->inner = NULL;
    else
        uproot(gate);
    rq_free(gate);
    return owner;
}

/* Sorted accesses may share a bucket, whose lock is taken once. Taking them all, in order, keeps
 * two spawns from getting in line in opposite orders for two keys. */
static void lock_buckets(const struct rq_node *node)
{
    for (size_t i = 0, previous = SIZE_MAX; i < node->access_count; i++) {
        size_t index = bucket_index(node->accesses[i].key);
        if (index != previous)
            rq_lock(&buckets[index].lock);
        previous = index;
    }
}

/* The first @entered accesses have gates. Once the last lock goes, the node may run and be freed.
 */
static void unlock_buckets(const struct rq_node *node, uint32_t entered, uint32_t count)
{
    size_t previous = SIZE_MAX;
    for (uint32_t i = 0; i < count; i++) {
        const struct rq_access *access = &node->accesses[i];
        size_t index = bucket_index(i < entered ? access->gate->key : access->key);
        if (index != previous && i)
            rq_unlock(&buckets[previous].lock);
        previous = index;
    }
    rq_unlock(&buckets[previous].lock);
}

static void undo_opening(struct rq_node *node, uint32_t opened)
{
    for (uint32_t i = 0; i < opened; i++) {
        struct rq_gate *gate = node->accesses[i].gate;
        node->accesses[i].key = gate->key;
        struct rq_access *owner = gate->holders ? NULL : close_gate(gate);
        if (owner)
            rq_node_let_go(node_of(owner));
    }
    unlock_buckets(node, 0, node->access_count);
}

int rq_accesses_enter(struct rq_node *node, struct rq_node *parent, bool *waits_for_parent)
{
    uint32_t count = node->access_count;
    if (!rq_peek(&table_was_used))
        rq_poke(&table_was_used, true);
    lock_buckets(node);
    for (uint32_t i = 0; i < count; i++) {
        struct rq_access *access = &node->accesses[i];
        struct rq_gate *gate = open_gate(access->key, owner_for(access, parent, waits_for_parent));
        if (!gate) {
            undo_opening(node, i);
            return -ENOMEM;
        }
        access->gate = gate;
    }

    unsigned pending = rq_peek(&node->pending);
    for (uint32_t i = 0; i < count; i++) {
        struct rq_access *access = &node->accesses[i];
        struct rq_gate *gate = access->gate;
        if (gate->first || !try_to_pass(gate, access)) {
            *(gate->first ? &gate->last->next : &gate->first) = access;
            gate->last = access;
            pending++;
        }
    }
    rq_poke(&node->pending, pending); /* nobody else can reach it until a lock goes */
    unlock_buckets(node, count, count);
    return !pending;
}

/* Return: the owner of the gate if that closed it, as close_gate() does; else NULL. */
static struct rq_access *leave_gate(struct rq_gate *gate, struct rq_list *ready)
{
    gate->holders = gate->holders == WRITER ? 0 : gate->holders - 1;
    for (struct rq_access *next; (next = gate->first) && try_to_pass(gate, next);) {
        gate->first = next->next;
        struct rq_node *node = node_of(next);
        if (rq_node_unblock(node))
            rq_list_append(ready, &node->link);
    }
    return gate->holders ? NULL : close_gate(gate);
}

void rq_accesses_leave(struct rq_node *node, struct rq_list *ready)
{
    for (uint32_t i = 0; i < node->access_count; i++) {
        struct rq_access *access = &node->accesses[i];
        struct rq_lock *lock = &buckets[bucket_index(access->gate->key)].lock;
        rq_lock(lock);
        access->ended = true;
        struct rq_access *owner = access->inner ? NULL : leave_gate(access->gate, ready);
        while (owner) { /* the last child ends the turns that it prolonged */
            struct rq_access *outer = owner->ended ? leave_gate(owner->gate, ready) : NULL;
            rq_node_let_go(node_of(owner));
            owner = outer;
        }
        rq_unlock(lock);
    }
}

void rq_accesses_forget(void)
{
    if (atomic_exchange(&table_was_used, false))
        memset(buckets, 0, sizeof buckets);
}
