/* layout.h - the private structs that the ringq command reads from another process, and the root
 * object that leads to them. Whatever field the command reads must be listed in the stamp. */
#ifndef RQ_RUNTIME_LAYOUT_H
#define RQ_RUNTIME_LAYOUT_H

#include "batch/internal.h"
#include "job/internal.h"
#include "queue/counters.h"
#include "queue/registry.h"
#include "queue/totals.h"
#include "sched/core/stack_group.h"
#include "sched/core/wake.h"
#include "sched/task/awaited.h"

#define RQ_ROOT_MAGIC "ringq root\xa7\x1d\xc3\x5e\x91"

/* Raise it when a field or constant changes its meaning and keeps its place. */
#define RQ_LAYOUT_REVISION 1

/* A reader finds it by searching the writable mappings of files for the magic, followed by its own
 * address. That needs no symbol, section or file. The first four fields never change. */
struct rq_root_object {
    char magic[16];
    const struct rq_root_object *self;
    char version[32];
    uint64_t layout;

    const struct rq_runtime *runtime;
    const struct rq_ticker *ticker;
    const struct class *classes;
    const _Atomic uint64_t *overdue;
    struct rq_registry_location registry;
    struct rq_totals_location totals;
};

/* Return: a hash of the layout, which must be the same in the library and in its reader. */
static inline uint64_t rq_layout_stamp(void)
{
    /* clang-format off */
#define AT(type, field) offsetof(struct type, field)
    static const uint32_t facts[] = {
        RQ_LAYOUT_REVISION, RQ_QOS_END, RQ_NAME_MAX, RQ_TOTALS_END, RQ_GUARD_BYTES, STACK_COLOURS,
        FIRST_SEGMENT, FINALIZING, RQ_PARKED, RQ_PARK_DETAINED, RQ_PLACE_PROGRESS_SHIFT,
        sizeof(struct rq_root_object), sizeof(rq_queue_stats), AT(rq_runtime, generation),
        AT(rq_ticker, looked_at), AT(rq_ticker, excused_ns), AT(rq_ticker, ceiling),
        sizeof(struct class), AT(class, fibers.newest), AT(class, slots), AT(class, workers),
        sizeof(struct worker), AT(worker, home), AT(worker, home_cpu), AT(worker, home_watch),
        AT(rq_worker, qos), AT(rq_worker, index), AT(rq_worker, strand), AT(rq_worker, activity),
        AT(rq_worker, tid), AT(rq_worker, spawned_ended), AT(rq_worker, cpu),
        AT(rq_worker, run_delay),
        AT(stack_group, older), AT(stack_group, order), AT(stack_group, count),
        AT(stack_group, area.base), AT(stack_group, ready),
        sizeof(struct fiber), AT(fiber, cpu), AT(fiber, watch),
        AT(rq_cpu_context, sp), AT(rq_cpu_context, bottom), AT(rq_cpu_context, size),
        AT(rq_strand, park), AT(rq_strand, qos), AT(rq_strand, worker), AT(rq_strand, loan.awaited),
        AT(rq_watch, progress), AT(rq_watch, context), AT(rq_watch, waits_for),
        AT(rq_watch, waits_at), AT(rq_watch, waited_in), AT(rq_watch, first_wait),
        AT(rq_watch, flags), AT(rq_watch, cpu_ns), AT(rq_watch, strand), AT(rq_watch, seen),
        AT(rq_watch, since),
        AT(rq_awaited, kind), AT(rq_awaited, object), AT(rq_awaited, holder),
        AT(rq_holder, id), AT(rq_holder, place),
        sizeof(struct rq_context), AT(rq_context, queue), AT(rq_context, outer),
        AT(rq_context, handle), AT(rq_context, id), AT(rq_context, function),
        sizeof(struct rq_task), sizeof(struct task_extension), AT(rq_task, queue), AT(rq_task, id),
        sizeof(struct registry_entry), AT(registry_entry, holds),
        sizeof(struct rq_queue), AT(rq_queue, tail.generation), AT(rq_queue, tail.fifo.pushed),
        AT(rq_queue, fifo.popped), AT(rq_queue, started), AT(rq_queue, concurrency),
        AT(rq_queue, lifecycle), AT(rq_queue, paused), AT(rq_queue, closed), AT(rq_queue, finished),
        AT(rq_queue, records_taken), AT(rq_queue, records_submitted), AT(rq_queue, id),
        AT(rq_queue, place), AT(rq_queue, counters), AT(rq_queue, usual_qos), AT(rq_queue, name),
        sizeof(struct counters), AT(counters, dropped), AT(counters, refused),
        AT(counters, overruns), AT(counters, late_starts), AT(counters, timings),
        AT(counters, owner), AT(rq_owner_ops, kind),
        sizeof(struct timings), AT(timings, run), AT(timings, marks), AT(timings, earliest),
        sizeof(struct rq_batch), AT(rq_batch, running), AT(rq_batch, completed),
        AT(rq_batch, added), AT(rq_batch, failed), AT(rq_batch, dropped), AT(rq_batch, refused),
        AT(unit_context, worker), AT(batch_worker, unit.record), AT(rq_unit_record, index),
        AT(rq_unit_record, args_size), AT(rq_unit_record, has_extension), AT(rq_unit_record, args),
        AT(rq_unit_extension, name),
        sizeof(struct rq_dispatcher), AT(rq_dispatcher, admission.accepted),
        AT(rq_dispatcher, admission.retried), AT(rq_dispatcher, admission.refused),
        AT(rq_dispatcher, history.dequeued), AT(rq_dispatcher, history.outcomes),
        AT(run, job), AT(run, step), AT(rq_job, id), AT(rq_job, step_count), AT(rq_job, steps),
        sizeof(rq_job_step), offsetof(rq_job_step, name)};
#undef AT
    /* clang-format on */
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (size_t i = 0; i < RQ_COUNT(facts); i++)
        hash = (hash ^ facts[i]) * UINT64_C(0x100000001b3);
    return hash;
}

#endif
