/* fiber_pool.c - a class's stacks. */
#include "sched/fiber_pool.h"

#include "sched/supervisor.h"

#include <ringq/memory.h>
#include <string.h>

#define GROUP_BYTES ((size_t)RQ_TUNED(32, 1) << 20)

enum {
    GROUPS_PER_SWEEP = 8,    /* about half a millisecond */
    LARGEST_SPARE_ORDER = 20 /* a worker's spares are never swept */
};

static uint32_t all_of(const struct rq_stack_group *group)
{
    return UINT32_MAX >> (RQ_STACKS_PER_AREA - group->count);
}

static struct rq_stack_group *add_group(struct rq_fiber_pool *pool, uint8_t order)
{
    struct rq_stack_group *group = rq_alloc(sizeof *group);
    if (!group)
        return NULL;
    size_t count = rq_min(rq_max(GROUP_BYTES >> order, 1), RQ_STACKS_PER_AREA);
    *group = (struct rq_stack_group){.older = rq_load_relaxed(&pool->newest),
                                     .pool = pool,
                                     .due = RQ_FOREVER,
                                     .order = order,
                                     .count = (uint8_t)count};
    group->free = all_of(group);
    rq_list_prepend(&pool->with_room[order], &group->link);
    rq_store_release(&pool->newest, group);
    return group;
}

static void note_surplus(struct rq_fiber_pool *pool)
{
    if (!rq_load_relaxed(&pool->has_surplus)) {
        rq_store_relaxed(&pool->has_surplus, true);
        rq_supervisor_alert();
    }
}

/* Put a fiber on each of the guarded @stacks. */
static void furnish(struct rq_stack_group *group, uint32_t stacks)
{
    for (uint32_t bits = stacks; bits; bits &= bits - 1) {
        struct rq_fiber *fiber = rq_fiber_at(group, (unsigned)__builtin_ctz(bits));
        memset(fiber, 0, sizeof *fiber);
        fiber->group = group;
        fiber->order = group->order;
    }
    group->guarded |= stacks;
    rq_store_release(&group->warm, rq_load_relaxed(&group->warm) | stacks);
}

static bool warm_up(struct rq_stack_group *group, unsigned index)
{
    uint32_t bit = UINT32_C(1) << index;
    size_t stride = rq_stack_stride(group);
    if (!group->area.base) {
        if (!rq_stack_area_map(&group->area, group->count * stride))
            return false;
        if (group->pool->is_growing && rq_stack_area_prepare(&group->area, stride)) {
            furnish(group, all_of(group));
            note_surplus(group->pool);
            return true;
        }
    }
    if (!(group->guarded & bit) &&
        !rq_stack_area_guard(&group->area, group->area.base + index * stride))
        return false;
    furnish(group, bit);
    return true;
}

/* With the lock held. */
static struct rq_fiber *take(struct rq_fiber_pool *pool, uint8_t order)
{
    struct rq_link *link = pool->with_room[order].first;
    struct rq_stack_group *group =
        link ? rq_container_of(link, struct rq_stack_group, link) : add_group(pool, order);
    if (!group)
        return NULL;
    uint32_t warm = group->free & rq_load_relaxed(&group->warm);
    unsigned index = (unsigned)__builtin_ctz(warm ? warm : group->free);
    bool ready = warm || warm_up(group, index);
    if (ready)
        group->free &= ~(UINT32_C(1) << index);
    pool->is_growing = !group->free;
    /* A group that cannot make a stack goes last, so that the next try finds one that has some. */
    if (!ready || !group->free)
        rq_list_remove(&pool->with_room[order], &group->link);
    if (!ready)
        rq_list_append(&pool->with_room[order], &group->link);
    return ready ? rq_fiber_at(group, index) : NULL;
}

/* Called with the lock held, and releases it. One runnable that lacks a stack tries again; if it
 * gets one, so does the next. */
static void unlock_and_retry(struct rq_class *cls)
{
    struct rq_fiber_pool *pool = &cls->fibers;
    struct rq_runnable *runnable = rq_runnable_of(rq_chain_pop(&pool->stackless));
    if (runnable && !pool->stackless.count)
        rq_store_relaxed(&pool->is_short, false);
    rq_unlock(&pool->lock);
    if (runnable)
        rq_sched_push(cls->qos, runnable);
}

static struct rq_runnable *retry(struct rq_runnable *self, struct rq_worker *worker)
{
    (void)self;
    atomic_store(&worker->cls->fibers.retry_is_out, false);
    rq_lock(&worker->cls->fibers.lock);
    unlock_and_retry(worker->cls);
    return NULL;
}

static void give_back(struct rq_class *cls, struct rq_fiber *fiber)
{
    struct rq_fiber_pool *pool = &cls->fibers;
    struct rq_stack_group *group = fiber->group;
    rq_lock(&pool->lock);
    if (group->free)
        rq_list_remove(&pool->with_room[group->order], &group->link);
    rq_list_prepend(&pool->with_room[group->order], &group->link);
    group->free |=
        UINT32_C(1) << (size_t)((char *)fiber - group->area.base) / rq_stack_stride(group);
    unlock_and_retry(cls);
    note_surplus(pool);
}

struct rq_fiber *rq_fiber_get(struct rq_worker *self, struct rq_runnable *runnable)
{
    for (unsigned i = self->spare_count; i-- > 0;) {
        struct rq_fiber *fiber = self->spares[i];
        if (fiber->order == runnable->stack_order) {
            self->spares[i] = self->spares[--self->spare_count];
            return fiber;
        }
    }
    struct rq_fiber_pool *pool = &self->cls->fibers;
    rq_lock(&pool->lock);
    struct rq_fiber *fiber = take(pool, runnable->stack_order);
    if (fiber) {
        unlock_and_retry(self->cls);
        return fiber;
    }
    rq_chain_append(&pool->stackless, rq_chain_of(&runnable->item));
    rq_store_relaxed(&pool->is_short, true);
    rq_unlock(&pool->lock);
    rq_supervisor_ask(RQ_PACE_BRISK);
    return NULL;
}

void rq_fiber_put(struct rq_worker *self, struct rq_fiber *fiber)
{
    if (self->spare_count < RQ_SPARE_FIBERS && fiber->order <= LARGEST_SPARE_ORDER &&
        !rq_load_relaxed(&self->cls->fibers.is_short))
        self->spares[self->spare_count++] = fiber;
    else
        give_back(self->cls, fiber);
}

void rq_fiber_put_spares(struct rq_worker *self)
{
    while (self->spare_count)
        give_back(self->cls, self->spares[--self->spare_count]);
}

/* With the lock held. Return: whether there was anything to give back. */
static bool sweep_group(struct rq_stack_group *group)
{
    uint32_t idle = group->free & rq_load_relaxed(&group->warm);
    bool unused = group->free == all_of(group) && group->area.base;
    rq_store_relaxed(&group->warm, rq_load_relaxed(&group->warm) & ~idle);
    for (uint32_t bits = idle; bits; bits &= bits - 1) {
        unsigned index = (unsigned)__builtin_ctz(bits);
        size_t stride = rq_stack_stride(group);
        if (rq_fiber_at(group, index)->resume.run)
            rq_cpu_context_destroy(&rq_fiber_at(group, index)->context);
        if (!unused)
            rq_stack_release_pages(group->area.base + index * stride + RQ_GUARD_BYTES,
                                   stride - RQ_GUARD_BYTES);
    }
    if (unused) {
        rq_stack_area_unmap(&group->area);
        group->guarded = 0;
    }
    return idle || unused;
}

static uint64_t sweep(struct rq_fiber_pool *pool, uint64_t now)
{
    if (!pool->sweeping && !pool->sweep_at && rq_load_relaxed(&pool->has_surplus))
        pool->sweep_at = now + RQ_SWEEP_AFTER_NS;
    if (pool->sweep_at && now >= pool->sweep_at) {
        pool->sweep_at = 0;
        atomic_store(&pool->has_surplus, false);
        pool->sweeping = rq_load_acquire(&pool->newest);
    }
    for (int swept = 0; pool->sweeping && swept < GROUPS_PER_SWEEP && rq_try_lock(&pool->lock);) {
        swept += sweep_group(pool->sweeping);
        pool->sweeping = pool->sweeping->older;
        rq_unlock(&pool->lock);
    }
    if (pool->sweeping || (!pool->sweep_at && rq_load_relaxed(&pool->has_surplus)))
        return now + RQ_FINE_TICK_NS;
    return pool->sweep_at ? pool->sweep_at : RQ_FOREVER;
}

/* Every stack may belong to a task that waits for one that has none: end one such wait. They take
 * turns, because a task may just wait again. */
static void break_a_wait(struct rq_fiber_pool *pool)
{
    const struct rq_fiber *previous = pool->last_given_up;
    bool is_past_it = !previous;
    pool->last_given_up = NULL;
    rq_each_fiber (fiber, pool) {
        if (is_past_it && atomic_compare_exchange_strong(&fiber->wait, &(unsigned){RQ_WAIT_STUCK},
                                                         RQ_WAIT_GIVEN_UP)) {
            pool->last_given_up = fiber;
            rq_sched_push(fiber->qos, &fiber->resume);
            return;
        }
        is_past_it |= fiber == previous;
    }
}

uint64_t rq_fiber_pool_tend(struct rq_class *cls, uint64_t now)
{
    struct rq_fiber_pool *pool = &cls->fibers;
    uint64_t next = sweep(pool, now);
    if (!rq_load_relaxed(&pool->is_short)) {
        pool->short_since = 0;
        return next;
    }
    if (!pool->short_since)
        pool->short_since = now;
    if (now >= pool->retry_at && !atomic_exchange(&pool->retry_is_out, true)) {
        /* A task that is computing may yet end, and free its stack or another's. */
        if (now - rq_max(pool->short_since, cls->last_task_seen) > RQ_GIVE_UP_AFTER_NS)
            break_a_wait(pool);
        pool->retry_at = now + RQ_BRISK_TICK_NS;
        pool->retry.run = retry;
        rq_sched_push(cls->qos, &pool->retry);
    }
    return rq_min(next, now + RQ_BRISK_TICK_NS);
}

void rq_fiber_pool_stop(struct rq_class *cls)
{
    for (struct rq_stack_group *group = rq_load_acquire(&cls->fibers.newest), *older; group;
         group = older) {
        older = group->older;
        sweep_group(group);
        rq_free(group);
    }
    memset(&cls->fibers, 0, sizeof cls->fibers);
}
