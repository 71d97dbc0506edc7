/* stacks.c - copies tasks' stacks, and unwinds only those that are unlike any before.
 *
 * Unwinding takes far longer than copying, and most fibers wait in one of a few places. A stack of
 * the same depth that has the same return addresses in the same words has the same frames. */
#include "tool/inspect/stacks.h"

#include <stdlib.h>

enum {
    BUCKETS = 1024,
    TRIES = 64,              /* patterns that a stack is compared with */
    SWITCH_FRAME_BYTES = 160 /* at most */
};

struct pattern {
    struct pattern *next; /* in its bucket */
    struct rq_frames frames;
    size_t size, count;
    struct {
        size_t index;
        uint64_t value;
    } words[];
};

struct stacks {
    struct target *target;
    bool may_stop;
    struct rq_stack_copy *copy;
    struct pattern *buckets[BUCKETS], *threads;
};

struct stacks *stacks_new(struct target *target, bool may_stop)
{
    struct stacks *stacks = allocate(1, sizeof *stacks);
    stacks->target = target;
    stacks->may_stop = may_stop;
    stacks->copy = allocate(1, sizeof *stacks->copy + RQ_STACK_COPY_MAX);
    return stacks;
}

static void free_patterns(struct pattern *pattern)
{
    for (struct pattern *next; pattern; pattern = next) {
        next = pattern->next;
        free(pattern);
    }
}

void stacks_free(struct stacks *stacks)
{
    for (size_t i = 0; i < BUCKETS; i++)
        free_patterns(stacks->buckets[i]);
    free_patterns(stacks->threads);
    free(stacks->copy);
    free(stacks);
}

static bool matches(const struct pattern *pattern, const struct rq_stack_copy *copy)
{
    if (pattern->size != copy->size || !pattern->frames.count || pattern->frames.pcs[0] != copy->pc)
        return false;
    for (size_t i = 0; i < pattern->count; i++)
        if (rq_strip_signature(copy->words[pattern->words[i].index]) != pattern->words[i].value)
            return false;
    return true;
}

static bool is_return_address(const struct rq_frames *frames, uint64_t word)
{
    for (size_t i = 0; i < frames->count; i++)
        if (frames->pcs[i] + 1 == word)
            return true;
    return false;
}

/* The frames beyond a task's function are ringq's own. They differ, as when a task is sampled, and
 * would split a group. Return: how many are left without them. */
static size_t frames_within(struct rq_unwinder *unwinder, const struct rq_frames *frames,
                            rq_fn function)
{
    char wanted[RQ_NAME_MAX + 1], name[sizeof wanted];
    rq_unwinder_name(unwinder, (uintptr_t)function, wanted, sizeof wanted);
    for (size_t count = frames->count; count; count--) {
        rq_unwinder_name(unwinder, frames->pcs[count - 1], name, sizeof name);
        if (!strcmp(name, wanted))
            return count;
    }
    return frames->count;
}

static struct pattern *add_pattern(struct stacks *stacks, struct pattern **list,
                                   const struct task *task, const struct rq_frames *frames,
                                   size_t words)
{
    struct pattern *pattern = allocate(1, sizeof *pattern + words * sizeof *pattern->words);
    pattern->frames = *frames;
    pattern->frames.count = frames_within(stacks->target->unwinder, frames, task->function);
    pattern->next = *list;
    return *list = pattern;
}

static const struct rq_frames *unwind_suspended(struct stacks *stacks, const struct task *task)
{
    const struct rq_stack_copy *copy = stacks->copy;
    struct pattern **bucket = &stacks->buckets[(copy->pc + copy->size / 16) % BUCKETS],
                   *pattern = *bucket;
    for (int i = 0; pattern && i < TRIES; i++, pattern = pattern->next)
        if (matches(pattern, copy))
            return &pattern->frames;

    struct rq_frames frames;
    rq_unwinder_unwind(stacks->target->unwinder, copy, &frames);
    size_t words = copy->size / sizeof *copy->words, count = 0;
    for (size_t i = 0; i < words; i++)
        count += is_return_address(&frames, rq_strip_signature(copy->words[i]));
    pattern = add_pattern(stacks, bucket, task, &frames, count);
    pattern->size = copy->size;
    for (size_t i = 0; i < words; i++) {
        uint64_t word = rq_strip_signature(copy->words[i]);
        if (is_return_address(&frames, word)) {
            pattern->words[pattern->count].index = i;
            pattern->words[pattern->count++].value = word;
        }
    }
    return &pattern->frames;
}

static bool is_still_there(struct target *target, const struct task *task)
{
    uint64_t progress;
    return READ_FIELD(target, task->watch, struct rq_watch, progress, &progress) &&
           progress == task->progress;
}

/* A stop makes a few system calls fail with EINTR. So a blocked thread is first unwound from the
 * two registers that /proc shows. That is enough if it leads out to the frame with the task's
 * context. */
static const struct rq_frames *unwind_thread(struct stacks *stacks, const struct task *task,
                                             const struct rq_cpu_context *cpu)
{
    struct target *target = stacks->target;
    struct rq_frames frames = {0};
    for (int stops = 0; stops <= stacks->may_stop; stops++) {
        if (target->ops->copy_thread(target, task->worker->tid, cpu, stops, stacks->copy))
            rq_unwinder_unwind(target->unwinder, stacks->copy, &frames);
        if (frames.reach > (uintptr_t)task->context || frames.count == RQ_FRAMES_MAX)
            break;
    }
    return frames.count && is_still_there(target, task)
               ? &add_pattern(stacks, &stacks->threads, task, &frames, 0)->frames
               : NULL;
}

const struct rq_frames *stacks_unwind(struct stacks *stacks, const struct task *task)
{
    struct target *target = stacks->target;
    struct rq_cpu_context cpu;
    if (!target->unwinder)
        return NULL;
    if (task->worker)
        return target_read(target, task->cpu, &cpu, sizeof cpu) ? unwind_thread(stacks, task, &cpu)
                                                                : NULL;

    /* A fiber that runs meanwhile changes its wait, and nearly always its stack pointer. */
    struct fiber before, after;
    *stacks->copy = (struct rq_stack_copy){0};
    if (!target_read(target, task->strand, &before, sizeof before) ||
        (task->doing == RQ_DOING_SUSPENDED && !(park_word(&before.strand) & RQ_PARK_PARKED)) ||
        !target_copy_stack(target, &before.cpu, (uintptr_t)before.cpu.sp, stacks->copy) ||
        stacks->copy->size < SWITCH_FRAME_BYTES ||
        !target_read(target, task->strand, &after, sizeof after) ||
        after.watch.progress != task->progress || after.cpu.sp != before.cpu.sp ||
        park_word(&after.strand) != park_word(&before.strand))
        return NULL;
    rq_stack_copy_restore(stacks->copy);
    return unwind_suspended(stacks, task);
}
