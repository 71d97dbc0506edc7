/* access.c - each key in use has a gate, which is a first-come, first-served read-write lock that
 * nodes hold from the moment that they pass until they end. A gate goes when nobody holds it.
 *
 * Children that name a key of their parent's have a gate of their own, inside the parent's access.
 * All gates of one key are under the lock of the key's bucket. A bucket's outermost gates form a
 * digital search tree, so the table never needs to grow. */
#include "graph/access.h"

#include "base/tuning.h"
#include "sched/core/ticker.h"
#include "sched/monitor/inheritance.h"

#include <stdlib.h>
#include <string.h>

enum {
    BUCKET_BITS = RQ_TUNED(15, 6),
    WRITER = -1,
    FEW = 8,
    LONGEST_WALK = 64
};

struct rq_gate {
    const void *key;
    struct rq_gate *below[2];       /* in the tree */
    struct rq_access *first, *last; /* waiting */
    struct rq_access *owner;        /* whose .inner it is, or NULL in the tree */
    int holders;                    /* readers, or WRITER */
    unsigned lowest_qos : 3;        /* of all that have come to it */
    unsigned lenders : 29;          /* waiting accesses that keep .loan standing */
    struct rq_standing_loan *loan;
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
static uint16_t bucket_index(uintptr_t address)
{
    return ((address >> 3) + (scramble(address >> 10) >> (64 - BUCKET_BITS))) % RQ_COUNT(buckets);
}

/* Return: where @key's gate is in @bucket's tree, or would go. */
static struct rq_gate **find(struct bucket *bucket, const void *key)
{
    struct rq_gate **place = &bucket->root;
    for (uint64_t path = scramble((uintptr_t)key); *place && (*place)->key != key; path <<= 1)
        place = &(*place)->below[path >> 63];
    return place;
}

static void remove_from_tree(struct bucket *bucket, struct rq_gate *gate)
{
    struct rq_gate **place = find(bucket, gate->key), **leaf = place, *heir = gate;
    for (; heir->below[0] || heir->below[1]; heir = *leaf)
        leaf = &heir->below[!heir->below[0]];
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

static int compare(const struct rq_access *access, uint16_t bucket, const void *key)
{
    if (access->bucket != bucket)
        return access->bucket - bucket;
    return ((uintptr_t)access->key > (uintptr_t)key) - ((uintptr_t)access->key < (uintptr_t)key);
}

static int compare_accesses(const void *access, const void *other)
{
    const struct rq_access *second = other;
    return compare(access, second->bucket, second->key);
}

static int compare_with_entered(const void *access, const void *entered)
{
    const struct rq_access *second = entered;
    return compare(access, second->bucket, second->gate->key);
}

void rq_accesses_fill(struct rq_node *node, const rq_dep *deps, size_t dep_count)
{
    struct rq_access *all = node->accesses;
    uint32_t count = 0, kept = 0;
    for (const rq_dep *dep = deps; dep < deps + dep_count; dep++) {
        if (dep->kind == RQ_DEP_TASK)
            continue;
        uint16_t bucket = bucket_index((uintptr_t)dep->on);
        uint32_t at = count++;
        /* For a few, qsort() would double a spawn's cost. */
        for (; dep_count <= FEW && at && compare(&all[at - 1], bucket, dep->on) > 0; at--)
            all[at] = all[at - 1];
        all[at] = (struct rq_access){
            .key = dep->on, .bucket = bucket, .writes = dep->kind == RQ_DEP_WRITE};
    }
    if (dep_count > FEW)
        qsort(all, count, sizeof *all, compare_accesses);
    for (uint32_t i = 0; i < count; i++) {
        if (kept && all[kept - 1].key == all[i].key) {
            all[kept - 1].writes |= all[i].writes;
            continue;
        }
        if (kept != i)
            all[kept] = all[i];
        all[kept].index = kept;
        kept++;
    }
    node->access_count = kept;
}

/* Return: the ancestor's access under which @access queues, or NULL for the outermost gate. */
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

static struct rq_gate *open_gate(const struct rq_access *access, struct rq_access *owner)
{
    const void *key = access->key;
    struct rq_gate **place = owner ? &owner->inner : find(&buckets[access->bucket], key);
    if (!*place && (*place = rq_alloc(sizeof **place))) {
        **place = (struct rq_gate){.key = key, .owner = owner, .lowest_qos = RQ_QOS_END};
        if (owner)
            atomic_fetch_add(&node_of(owner)->references, 1);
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

/* @access has to wait behind a lower class than its own, @qos. */
static RQ_NOINLINE void begin_lending(struct rq_gate *gate, struct rq_access *access, rq_qos qos)
{
    access->lends = true;
    gate->lenders++;
    if (!gate->loan)
        gate->loan = rq_standing_loan_begin(gate, NULL, qos);
    else if (qos > rq_load_relaxed(&gate->loan->qos))
        rq_store_relaxed(&gate->loan->qos, (uint8_t)qos);
}

static void end_lending(struct rq_gate *gate)
{
    if (--gate->lenders)
        return;
    rq_standing_loan_end(gate->loan);
    gate->loan = NULL;
}

/* Free a gate that nobody holds. Return: its owner, on whose node the caller now has a hold. */
static struct rq_access *close_gate(struct bucket *bucket, struct rq_gate *gate)
{
    struct rq_access *owner = gate->owner;
    if (owner)
        owner->inner = NULL;
    else
        remove_from_tree(bucket, gate);
    rq_free(gate);
    return owner;
}

/* Sorted accesses may share a bucket, whose lock is taken once. Taking them all, in order, keeps
 * two spawns from queueing in opposite orders for two keys. */
static void lock_buckets(const struct rq_node *node)
{
    const struct rq_access *all = node->accesses;
    for (uint32_t i = 0; i < node->access_count; i++)
        if (!i || all[i].bucket != all[i - 1].bucket)
            rq_lock(&buckets[all[i].bucket].lock);
}

/* Once the last lock goes, the node may be freed. */
static void unlock_buckets(const struct rq_node *node)
{
    const struct rq_access *all = node->accesses;
    for (uint32_t i = 0, last = node->access_count - 1; i <= last; i++)
        if (i == last || all[i].bucket != all[i + 1].bucket)
            rq_unlock(&buckets[all[i].bucket].lock);
}

static void undo_opening(struct rq_node *node, uint32_t opened)
{
    for (struct rq_access *access = node->accesses; access < node->accesses + opened; access++) {
        struct rq_access *owner =
            access->gate->holders ? NULL : close_gate(&buckets[access->bucket], access->gate);
        if (owner)
            rq_node_release(node_of(owner));
    }
    unlock_buckets(node);
}

int rq_accesses_enter(struct rq_node *node, struct rq_node *parent, bool *waits_for_parent)
{
    uint32_t count = node->access_count;
    if (!rq_load_relaxed(&table_was_used))
        rq_store_relaxed(&table_was_used, true);
    lock_buckets(node);
    for (uint32_t i = 0; i < count; i++) {
        struct rq_access *access = &node->accesses[i];
        struct rq_gate *gate = open_gate(access, owner_for(access, parent, waits_for_parent));
        if (!gate) {
            undo_opening(node, i);
            return -ENOMEM;
        }
        access->gate = gate;
    }

    unsigned pending = rq_load_relaxed(&node->pending), qos = node->qos;
    bool lends = false;
    for (uint32_t i = 0; i < count; i++) {
        struct rq_access *access = &node->accesses[i];
        struct rq_gate *gate = access->gate;
        if (gate->first || !try_to_pass(gate, access)) {
            *(gate->first ? &gate->last->next : &gate->first) = access;
            gate->last = access;
            pending++;
            if (rq_unlikely(qos > gate->lowest_qos)) {
                begin_lending(gate, access, qos);
                lends = true;
            }
        }
        if (node->fn && qos < gate->lowest_qos)
            gate->lowest_qos = qos & 7;
    }
    rq_store_relaxed(&node->pending, pending); /* nobody else can reach it until a lock goes */
    unlock_buckets(node);
    if (lends)
        rq_supervisor_alert();
    return !pending;
}

/* Return: the owner of the gate if that closed it, as close_gate() does; else NULL. */
static struct rq_access *leave_gate(const struct rq_access *access, struct rq_list *ready)
{
    struct rq_gate *gate = access->gate;
    gate->holders = gate->holders == WRITER ? 0 : gate->holders - 1;
    for (struct rq_access *next; (next = gate->first) && try_to_pass(gate, next);) {
        gate->first = next->next;
        next->inner = NULL;
        if (rq_unlikely(next->lends))
            end_lending(gate);
        struct rq_node *node = node_of(next);
        if (rq_node_unblock(node))
            rq_list_prepend(ready, &node->link);
    }
    return gate->holders ? NULL : close_gate(&buckets[access->bucket], gate);
}

void rq_accesses_leave(struct rq_node *node, struct rq_list *ready)
{
    for (uint32_t i = 0; i < node->access_count; i++) {
        struct rq_access *access = &node->accesses[i];
        struct rq_lock *lock = &buckets[access->bucket].lock;
        rq_lock(lock);
        access->ended = true;
        struct rq_access *owner = access->inner ? NULL : leave_gate(access, ready);
        while (owner) { /* an ended parent's access lasts until its last child leaves */
            struct rq_access *outer = owner->ended ? leave_gate(owner, ready) : NULL;
            rq_node_release(node_of(owner));
            owner = outer;
        }
        rq_unlock(lock);
    }
}

/* An ended parent's access lasts as long as its children's, so they hold its gate too. */
rq_qos rq_accesses_owed(const struct rq_node *node)
{
    rq_qos best = RQ_QOS_UNSET;
    for (uint32_t i = 0; i < node->access_count; i++) {
        for (const struct rq_access *held = &node->accesses[i]; held; held = held->gate->owner) {
            rq_qos qos = rq_class_waiting_for(held->gate);
            best = rq_max(best, qos);
        }
    }
    return best;
}

void rq_dependents_add(struct rq_dependents *found, struct rq_node *node)
{
    for (size_t i = 0; i < found->count; i++)
        if (found->nodes[i] == node)
            return;
    if (found->count < RQ_COUNT(found->nodes))
        found->nodes[found->count++] = node;
}

/* With the bucket's lock held. Return: the first that cannot pass until @access has ended; NULL if
 * there is none, or if the line is too long to tell. */
static struct rq_access *first_behind(const struct rq_access *access, bool is_known_to_hold)
{
    struct rq_access *each = is_known_to_hold ? NULL : access->gate->first;
    int steps = 0;
    for (; each && each != access; each = each->next)
        if (++steps == LONGEST_WALK)
            return NULL;
    for (each = each ? each->next : access->gate->first; each && !each->writes && !access->writes;
         each = each->next)
        if (++steps >= LONGEST_WALK)
            return NULL;
    return each;
}

void rq_accesses_find_dependents(struct rq_node *node, struct rq_dependents *found)
{
    for (uint32_t i = 0; i < node->access_count && found->count < RQ_COUNT(found->nodes); i++) {
        struct rq_lock *lock = &buckets[node->accesses[i].bucket].lock;
        if (!rq_try_lock(lock))
            continue;
        struct rq_access *each = first_behind(&node->accesses[i], node == found->nodes[0]);
        for (int steps = 0; each && steps < LONGEST_WALK; steps++, each = each->next)
            rq_dependents_add(found, node_of(each));
        rq_unlock(lock);
    }
}

void rq_accesses_forget(void)
{
    if (atomic_exchange(&table_was_used, false))
        memset(buckets, 0, sizeof buckets);
}
