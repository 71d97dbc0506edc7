/* fiber_pool.c - a class's stacks, which are mapped in groups of one size.
 *
 * A stack is claimed under the pool's lock. Mapping, guarding and unmapping are system calls, so
 * they are made without it, on a group that has been taken out of the pool meanwhile. */
#include "sched/core/fiber_pool.h"

#include "os/stack.h"
#include "sched/core/hooks.h"
#include "sched/core/internal.h"
#include "sched/core/loan.h"
#include "sched/core/stack_group.h"
#include "sched/core/ticker.h"
#include "sched/core/wake.h"

#include <ringq/memory.h>
#include <string.h>
#include <unistd.h>

#define GROUP_BYTES ((size_t)RQ_TUNED(32, 1) << 20)

enum {
    GROUPS_PER_SWEEP = 8, /* about half a millisecond */
    IDLE_GROUPS_PER_BUSY_ONE = 16,
    TRIMMED_AGE = 2,
    LARGEST_SPARE_ORDER = 20 /* a worker's spares are never swept */
};

static uint32_t all_of(const struct stack_group *group)
{
    return UINT32_MAX >> (RQ_STACKS_PER_AREA - group->count);
}

/* With the lock held: set these two fields, and keep .with_room in step. */
static void update(struct stack_group *group, uint32_t free, bool is_out)
{
    struct rq_list *list = &group->cls->fibers.with_room[group->order];
    if (group->free && !group->is_out)
        rq_list_remove(list, &group->link);
    group->free = free;
    group->is_out = is_out;
    /* Those with a stack that is ready go first. */
    if (free && !is_out)
        (free & rq_load_relaxed(&group->ready) ? rq_list_prepend : rq_list_append)(list,
                                                                                   &group->link);
}

/* Return: a group that is out, or NULL. */
static struct stack_group *new_group(struct class *cls, uint8_t order)
{
    struct stack_group *group = rq_alloc(sizeof *group);
    if (!group)
        return NULL;
    size_t count = rq_min(rq_max(GROUP_BYTES >> order, 1), RQ_STACKS_PER_AREA);
    *group =
        (struct stack_group){.cls = cls, .order = order, .count = (uint8_t)count, .is_out = true};
    group->free = all_of(group);
    while (!atomic_compare_exchange_weak(&cls->fibers.newest, &group->older, group)) {
    }
    return group;
}

static void note_surplus(struct fiber_pool *pool)
{
    if (!rq_load_relaxed(&pool->has_surplus) && !atomic_exchange(&pool->has_surplus, true))
        rq_supervisor_alert();
}

/* Put a fiber on each of the guarded @stacks. */
static void init_fibers(struct stack_group *group, uint32_t stacks)
{
    for (uint32_t bits = stacks; bits; bits &= bits - 1) {
        unsigned index = (unsigned)__builtin_ctz(bits);
        struct fiber *fiber = memset(fiber_at(group, index), 0, sizeof *fiber);
        fiber->group = group;
        fiber->age = TRIMMED_AGE;
        fiber->strand.stack_order = group->order;
        fiber->cpu.bottom = bottom_at(group, index);
        fiber->cpu.size = (size_t)((char *)fiber - fiber->cpu.bottom);
        fiber->strand.is_fiber = true;
        rq_fiber_set_class(&fiber->strand, group->cls->qos);
        rq_store_relaxed(&fiber->strand.loan.own_qos, fiber->strand.qos);
        fiber->strand.watch = &fiber->watch;
        fiber->strand.stack = &fiber->cpu;
        fiber->watch.strand = &fiber->strand;
    }
    group->guarded |= stacks;
    atomic_fetch_or(&group->ready, stacks);
}

/* Make stack @index of a group that is out ready. A class that has more than one group is in a
 * burst, and gets all of a new one's stacks in two system calls. One at a time, each would cost a
 * system call and a page fault. */
static bool prepare(struct stack_group *group, unsigned index)
{
    uint32_t bit = UINT32_C(1) << index;
    if (!group->area.base) {
        if (!rq_stack_area_map(&group->area, group->count * stride_of(group)))
            return false;
        bool is_burst = group->older && group->older->order == group->order;
        if (is_burst && rq_stack_area_prepare(&group->area, stride_of(group))) {
            init_fibers(group, all_of(group));
            note_surplus(&group->cls->fibers);
            return true;
        }
    }
    if (!(group->guarded & bit) &&
        !rq_stack_area_guard(&group->area, bottom_at(group, index) - RQ_GUARD_BYTES))
        return false;
    init_fibers(group, bit);
    return true;
}

static struct fiber *take(struct class *cls, uint8_t order)
{
    struct fiber_pool *pool = &cls->fibers;
    struct stack_group *group = NULL;
    uint32_t ready = 0;
    unsigned index = 0;
    rq_lock(&pool->lock);
    if (pool->with_room[order].first) {
        group = rq_container_of(pool->with_room[order].first, struct stack_group, link);
        ready = group->free & rq_load_relaxed(&group->ready);
        index = (unsigned)__builtin_ctz(ready ? ready : group->free);
        update(group, group->free & ~(ready & -ready), !ready);
    }
    rq_unlock(&pool->lock);
    if (ready)
        return fiber_at(group, index);
    if (!group && !(group = new_group(cls, order)))
        return NULL;

    bool prepared = prepare(group, index);
    rq_lock(&pool->lock);
    update(group, group->free & ~((uint32_t)prepared << index), false);
    rq_unlock(&pool->lock);
    return prepared ? fiber_at(group, index) : NULL;
}

/* One runnable that lacks a stack tries again. If it gets one, so does the next. */
static void retry_one(struct class *cls)
{
    struct fiber_pool *pool = &cls->fibers;
    if (!rq_load_relaxed(&pool->is_short)) /* if this misses one, the supervisor repeats it */
        return;
    rq_lock(&pool->lock);
    struct rq_runnable *runnable = rq_runnable_of(rq_chain_pop(&pool->stackless));
    rq_store_relaxed(&pool->is_short, pool->stackless.count > 0);
    rq_unlock(&pool->lock);
    if (runnable)
        rq_sched_push(cls->qos, runnable);
}

struct rq_strand *rq_fiber_get(struct rq_worker *worker, struct rq_runnable *runnable)
{
    struct worker *self = worker_of(worker);
    for (unsigned i = self->spare_count; i-- > 0;) {
        struct fiber *fiber = self->spares[i];
        if (fiber->strand.stack_order == runnable->stack_order) {
            self->spares[i] = self->spares[--self->spare_count];
            return &fiber->strand;
        }
    }
    struct fiber *fiber = take(self->cls, runnable->stack_order);
    if (fiber) {
        retry_one(self->cls);
        return &fiber->strand;
    }
    struct fiber_pool *pool = &self->cls->fibers;
    rq_lock(&pool->lock);
    rq_chain_append(&pool->stackless, rq_chain_of(&runnable->item));
    rq_store_relaxed(&pool->is_short, true);
    rq_unlock(&pool->lock);
    rq_supervisor_ask(RQ_PACE_BRISK);
    return NULL;
}

static void give_back(struct fiber *fiber)
{
    struct stack_group *group = fiber->group;
    struct class *cls = group->cls;
    size_t index = (size_t)((char *)fiber - group->area.base) / stride_of(group);
    if (fiber->strand.listens_to)
        rq_hooks.stop_listening(&fiber->strand);
    rq_lock(&cls->fibers.lock);
    rq_assert(!(group->free >> index & 1));
    update(group, group->free | UINT32_C(1) << index, group->is_out);
    rq_unlock(&cls->fibers.lock);
    retry_one(cls);
    note_surplus(&cls->fibers);
}

void rq_fiber_put(struct rq_worker *worker, struct rq_strand *fiber)
{
    struct worker *self = worker_of(worker);
    rq_assert(fiber_of(fiber)->group->cls == self->cls && !fiber->context);
    if (self->spare_count < RQ_SPARE_FIBERS && fiber->stack_order <= LARGEST_SPARE_ORDER &&
        !rq_load_relaxed(&self->cls->fibers.is_short))
        self->spares[self->spare_count++] = fiber_of(fiber);
    else
        give_back(fiber_of(fiber));
}

void rq_fiber_put_spares(struct rq_worker *worker)
{
    for (struct worker *self = worker_of(worker); self->spare_count;)
        give_back(self->spares[--self->spare_count]);
}

/* Give back the @free stacks of a group that is out. */
static void release(struct stack_group *group, uint32_t free)
{
    bool unused = free == all_of(group);
    rq_loan_strands(); /* so that none of them is left in its inbox */
    for (uint32_t bits = free & atomic_fetch_and(&group->ready, ~free); bits; bits &= bits - 1) {
        unsigned index = (unsigned)__builtin_ctz(bits);
        struct fiber *fiber = fiber_at(group, index);
        rq_alarm_cancel(&rq_ticker.run_limits, &fiber->watch.alarm);
        rq_loan_untrack(&fiber->strand);
        if (fiber->strand.resume.run)
            rq_cpu_context_destroy(&fiber->cpu);
        if (!unused)
            rq_stack_release_pages(bottom_at(group, index), stride_of(group) - RQ_GUARD_BYTES);
    }
    if (unused && group->area.base) {
        rq_stack_area_unmap(&group->area);
        group->guarded = 0;
    }
}

void rq_fiber_note_suspension(struct rq_strand *strand)
{
    struct fiber *fiber = fiber_of(strand);
    rq_store_relaxed(&fiber->age, 0);
    note_surplus(&fiber->group->cls->fibers);
}

/* Give back the pages that a suspended fiber has used and left. */
static void trim(struct fiber *fiber)
{
    if (!rq_park_detain(&fiber->strand))
        return;
    size_t unused = (size_t)((char *)fiber->cpu.sp - fiber->cpu.bottom);
    if (unused < fiber->cpu.size && !rq_load_relaxed(&fiber->holds_a_stack))
        rq_stack_release_pages(fiber->cpu.bottom, unused - unused % (size_t)getpagesize());
    rq_park_undetain(&fiber->strand);
}

/* Return: whether any fiber of @group has been suspended since the sweep before last. */
static bool age_fibers(struct stack_group *group)
{
    bool any = false;
    for (uint32_t bits = atomic_load(&group->ready); bits; bits &= bits - 1) {
        struct fiber *fiber = fiber_at(group, (unsigned)__builtin_ctz(bits));
        uint8_t age = rq_load_relaxed(&fiber->age);
        if (age == TRIMMED_AGE || !atomic_compare_exchange_strong(&fiber->age, &age, age + 1))
            continue;
        any = true;
        if (age + 1 == TRIMMED_AGE)
            trim(fiber);
        else if (rq_load_relaxed(&fiber->watch.progress) % 2) /* it needs the next sweep too */
            rq_store_relaxed(&group->cls->fibers.has_surplus, true);
    }
    return any;
}

/* The supervisor only tries the lock, so it may leave a group out until its next call. */
static void sweep_some(struct fiber_pool *pool)
{
    for (int swept = 0; pool->sweeping && swept < GROUPS_PER_SWEEP * IDLE_GROUPS_PER_BUSY_ONE &&
                        rq_try_lock(&pool->lock);) {
        struct stack_group *group = pool->sweeping;
        uint32_t free = group->free;
        bool takes = !group->is_out && (free & rq_load_relaxed(&group->ready) ||
                                        (free == all_of(group) && group->area.base));
        if (takes || pool->holds_group)
            update(group, free, takes);
        rq_unlock(&pool->lock);
        if ((pool->holds_group = takes))
            release(group, free);
        else
            pool->sweeping = group->older;
        swept += takes || age_fibers(group) ? IDLE_GROUPS_PER_BUSY_ONE : 1;
    }
}

uint64_t rq_fiber_pool_sweep(rq_qos qos, uint64_t now)
{
    struct fiber_pool *pool = &class_of(qos)->fibers;
    if (!pool->sweeping && pool->sweep_at && now >= pool->sweep_at) {
        pool->sweep_at = 0;
        atomic_store(&pool->has_surplus, false);
        pool->sweeping = atomic_load(&pool->newest);
    }
    sweep_some(pool);
    if (!pool->sweep_at && rq_load_relaxed(&pool->has_surplus))
        pool->sweep_at = now + RQ_KEEP_SPARES_NS;
    return pool->sweeping ? now + RQ_FINE_TICK_NS : pool->sweep_at ? pool->sweep_at : RQ_FOREVER;
}

static struct rq_runnable *retry(struct rq_runnable *runnable)
{
    struct class *cls = rq_container_of(runnable, struct class, fibers.retry);
    atomic_store(&cls->fibers.retry_is_pending, false);
    retry_one(cls);
    return NULL;
}

bool rq_fiber_pool_retry(rq_qos qos)
{
    struct fiber_pool *pool = &class_of(qos)->fibers;
    bool is_short = rq_load_relaxed(&pool->is_short);
    if (is_short && !atomic_exchange(&pool->retry_is_pending, true)) {
        pool->retry.run = retry;
        rq_sched_push(qos, &pool->retry);
    }
    return is_short;
}

void rq_fiber_pool_each(rq_qos qos, bool (*visit)(struct rq_strand *fiber, void *context),
                        void *context)
{
    struct stack_group *group = atomic_load(&class_of(qos)->fibers.newest);
    for (; group; group = group->older)
        for (uint32_t bits = atomic_load(&group->ready); bits; bits &= bits - 1)
            if (visit(&fiber_at(group, (unsigned)__builtin_ctz(bits))->strand, context))
                return;
}

struct rq_strand *rq_fiber_at(uintptr_t address)
{
    rq_each_class (qos) {
        struct stack_group *group = atomic_load(&class_of(qos)->fibers.newest);
        for (; group; group = group->older) {
            uint32_t ready = atomic_load(&group->ready);
            size_t index = ready ? (address - (uintptr_t)group->area.base) / stride_of(group) : 0;
            if (index < group->count && ready >> index & 1 &&
                (uintptr_t)&fiber_at(group, (unsigned)index)->strand == address)
                return &fiber_at(group, (unsigned)index)->strand;
        }
    }
    return NULL;
}

bool rq_fiber_is_due(struct rq_strand *fiber, uint64_t now)
{
    uint64_t due = rq_load_relaxed(&fiber_of(fiber)->timeout.due);
    return due && due <= now;
}

void rq_fiber_pool_stop(rq_qos qos)
{
    struct fiber_pool *pool = &class_of(qos)->fibers;
    for (struct stack_group *group = atomic_load(&pool->newest), *older; group; group = older) {
        older = group->older;
        rq_assert(group->free == all_of(group));
        release(group, group->free);
        rq_free(group);
    }
    memset(pool, 0, offsetof(struct fiber_pool, retry_is_pending));
}
