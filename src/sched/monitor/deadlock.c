/* deadlock.c - finds the cycles in the graph of waits.
 *
 * The last wait to join a cycle is one that lasts, so only such a wait causes a search. Each waiter
 * wants one thing, and stands in the way of a few: its locks, its handle, its serial queue and its
 * parent's join. The graph is read one waiter at a time, so a cycle counts only if it is still
 * there with all its members pinned at once. */
#include "sched/monitor/deadlock.h"

#include "base/clock.h"
#include "sched/core/fiber_pool.h"
#include "sched/core/pool.h"
#include "sched/core/wake.h"
#include "sched/monitor/reporter.h"
#include "sched/task/awaited.h"

#include <ringq/memory.h>
#include <string.h>

/* A wait whose deadline is nearer than this ends its cycle soon enough by itself. */
#define NEAR_DEADLINE_NS RQ_SEC(1)

struct waiter {
    struct rq_strand *strand;
    const void *wants;
    struct waiter *caller;     /* the one before it on the search's path */
    struct obstacle *next_try; /* among those that it may want */
    enum {
        UNSEEN,
        ON_PATH,
        DONE
    } state;
};

struct obstacle {
    const void *key;
    struct waiter *waiter;
    struct obstacle *next; /* in its bucket */
};

/* With no arrays yet, the walk that fills it only counts. */
struct graph {
    struct waiter *waiters;
    struct obstacle *obstacles, **buckets;
    size_t waiter_count, obstacle_count, room;
};

static bool is_wanted;
static uint64_t not_before;

uint64_t rq_deadlock_consider(struct rq_watch *watch, uint64_t now)
{
    /* Write .suspect_at, then read .awaited; pairs with rq_awaited_publish(). */
    uint64_t at = rq_load_relaxed(&watch->suspect_at) ? atomic_exchange(&watch->suspect_at, 0) : 0;
    if (!atomic_load(&watch->strand->loan.awaited))
        return watch->long_wait_at = RQ_FOREVER;
    if (at > now) {
        rq_store_relaxed(&watch->suspect_at, at);
        watch->long_wait_at = RQ_FOREVER;
        return at;
    }
    if (at) /* from here on, another wait would set .suspect_at again */
        watch->long_wait_at = now + RQ_SUSPECT_AFTER_NS;
    if (now >= watch->long_wait_at) {
        is_wanted = true;
        watch->long_wait_at = RQ_FOREVER;
    }
    return watch->long_wait_at;
}

/* With its wait pinned. Return: the key of what @strand cannot go on without, or NULL. */
static const void *wanted_by(struct rq_strand *strand, const struct rq_awaited *awaited)
{
    if (awaited->is_one_of_several || !(atomic_load(&strand->park) & RQ_PARK_OPEN) ||
        strand->loan.deadline < rq_after(NEAR_DEADLINE_NS) ||
        rq_load_relaxed(&strand->watch->progress) % 2 == 0)
        return NULL;
    if (awaited->holder) { /* a lock that anyone may unlock may serve its holder as a semaphore */
        struct rq_strand *holder =
            rq_load_acquire(&awaited->holder->id) ? rq_holder_strand(awaited->holder) : NULL;
        return holder == strand ? NULL : holder;
    }
    const void *slot = awaited->slot_ahead ? awaited->slot_ahead(awaited->object) : NULL;
    if (slot)
        return slot;
    const void *queue = awaited->queue_ahead ? awaited->queue_ahead(awaited->object) : NULL;
    return queue ? queue : awaited->object;
}

/* With its wait pinned: call @note with the key of each thing that waits for @strand to go on. */
static void each_key(struct rq_strand *strand, void (*note)(const void *key, void *arg), void *arg)
{
    note(strand, arg);
    rq_each_context (context, strand) {
        if (context->handle)
            note(context->handle, arg);
        if (context->holds_up_queue)
            note(context->queue, arg);
        if (context->ops && context->ops->parent_of)
            note(context->ops->parent_of(context), arg);
        if (context->ops && context->ops->slot_of && context->ops->slot_of(context))
            note(context->ops->slot_of(context), arg);
    }
}

static struct obstacle **bucket_of(const struct graph *graph, const void *key)
{
    return &graph->buckets[((uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 32) % graph->room];
}

static void add_obstacle(const void *key, void *arg)
{
    struct graph *graph = arg;
    if (graph->obstacle_count < graph->room) {
        struct obstacle *obstacle = &graph->obstacles[graph->obstacle_count],
                        **bucket = bucket_of(graph, key);
        *obstacle = (struct obstacle){key, &graph->waiters[graph->waiter_count - 1], *bucket};
        *bucket = obstacle;
    }
    graph->obstacle_count++;
}

static bool add_waiter(struct rq_strand *strand, void *arg)
{
    struct graph *graph = arg;
    const struct rq_awaited *awaited = rq_awaited_pin(strand);
    if (!awaited)
        return false;
    const void *wants = wanted_by(strand, awaited);
    if (wants && graph->obstacle_count < graph->room)
        graph->waiters[graph->waiter_count++] = (struct waiter){.strand = strand, .wants = wants};
    if (wants)
        each_key(strand, add_obstacle, graph);
    rq_awaited_unpin(strand);
    return false;
}

static void add_all_waiters(struct graph *graph)
{
    rq_each_class (qos) {
        rq_fiber_pool_each(qos, add_waiter, graph);
        rq_each_worker_in_use (worker, qos)
            add_waiter(rq_worker_home(worker), graph);
    }
}

/* With its wait pinned, so that the task cannot end. */
static void report(struct rq_strand *strand, struct rq_strand *holder, size_t index, size_t count)
{
    struct rq_watch *watch = strand->watch;
    if (!(atomic_fetch_or(&watch->flags, RQ_WATCH_OVERDUE | RQ_WATCH_DEADLOCKED) &
          RQ_WATCH_OVERDUE))
        atomic_fetch_add(&rq_overdue_tasks, 1);
    struct rq_report *report = rq_report_new(false);
    if (!report)
        return;
    rq_watch_note_seen(watch, atomic_load(&watch->progress));
    rq_task_snapshot_take(&report->snapshot, watch, false);
    report->stack = rq_copy_suspended_stack(strand);
    report->cycle = (struct rq_cycle_place){
        .index = index,
        .count = count,
        .object = rq_load_relaxed(&watch->waits_at),
        .holder_id = rq_context_id(rq_load_acquire(&holder->watch->context))};
    rq_report_send(report);
}

static void match_key(const void *key, void *wanted)
{
    if (key == *(const void **)wanted)
        *(const void **)wanted = NULL;
}

static bool stands_in_way(struct rq_strand *strand, const void *wanted)
{
    if (!wanted)
        return false;
    each_key(strand, match_key, &wanted);
    return !wanted;
}

/* @last wants something of @first's, and the path leads from that to it. */
static void confirm_and_report(struct waiter *first, struct waiter *last)
{
    struct waiter *end = first->caller, *unpinned = last;
    size_t count = 0;
    /* NOLINTBEGIN(clang-analyzer-core.NullDereference): the callers of @last lead to @first. */
    for (; unpinned != end && rq_awaited_pin(unpinned->strand); unpinned = unpinned->caller)
        count++;
    bool stands = unpinned == end, is_new = false;
    for (struct waiter *each = last, *holder = first; stands && each != end;
         holder = each, each = each->caller) {
        stands =
            stands_in_way(holder->strand, wanted_by(each->strand, rq_awaited_pinned(each->strand)));
        is_new |= !(atomic_load(&each->strand->watch->flags) & RQ_WATCH_DEADLOCKED);
    }
    size_t index = 0;
    for (struct waiter *each = last, *holder = first; stands && is_new && each != end;
         holder = each, each = each->caller)
        report(each->strand, holder->strand, ++index, count);
    for (struct waiter *each = last; each != unpinned; each = each->caller)
        rq_awaited_unpin(each->strand);
    /* NOLINTEND(clang-analyzer-core.NullDereference) */
}

static struct waiter *enter(const struct graph *graph, struct waiter *waiter, struct waiter *caller)
{
    waiter->state = ON_PATH;
    waiter->caller = caller;
    waiter->next_try = *bucket_of(graph, waiter->wants);
    return waiter;
}

static void search_from(const struct graph *graph, struct waiter *start)
{
    for (struct waiter *at = enter(graph, start, NULL); at;) {
        const struct obstacle *obstacle = at->next_try;
        if (!obstacle) {
            at->state = DONE;
            at = at->caller;
            continue;
        }
        at->next_try = obstacle->next;
        if (obstacle->key == at->wants && obstacle->waiter->state == UNSEEN)
            at = enter(graph, obstacle->waiter, at);
        else if (obstacle->key == at->wants && obstacle->waiter->state == ON_PATH)
            confirm_and_report(obstacle->waiter, at);
    }
}

/* Return: false if it must be made again. */
static bool search(void)
{
    struct graph counted = {0};
    add_all_waiters(&counted);
    size_t room = counted.obstacle_count + counted.obstacle_count / 4 + 16;
    struct graph graph = {.waiters = rq_alloc(room * sizeof *graph.waiters),
                          .obstacles = rq_alloc(room * sizeof *graph.obstacles),
                          .buckets = rq_alloc(room * sizeof(struct obstacle *)),
                          .room = room};
    bool has_memory = graph.waiters && graph.obstacles && graph.buckets;
    if (has_memory) {
        memset(graph.buckets, 0, room * sizeof(struct obstacle *));
        add_all_waiters(&graph);
    }
    for (size_t i = 0; i < graph.waiter_count; i++)
        if (graph.waiters[i].state == UNSEEN)
            search_from(&graph, &graph.waiters[i]);
    rq_free(graph.waiters);
    rq_free(graph.obstacles);
    rq_free(graph.buckets);
    return has_memory && graph.obstacle_count <= room;
}

uint64_t rq_deadlock_search(uint64_t now)
{
    if (is_wanted && now >= not_before) {
        uint64_t began = rq_now();
        is_wanted = !search();
        /* With very many fibers, this takes no more than a hundredth of the supervisor's time. */
        not_before = now + rq_max(RQ_SUSPECT_AFTER_NS, 100 * (rq_now() - began));
    }
    return is_wanted ? not_before : RQ_FOREVER;
}
