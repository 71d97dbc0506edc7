/* tasks.c - walks a target's strands, and finds out what the task on each is and waits for. */
#include "tool/inspect/tasks.h"

#include "base/text.h"
#include "os/system_call.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    TASKS_MAX = 1 << 22,
    GROUPS_MAX = 1 << 22, /* of stacks, in a class */
    ATTEMPTS = 3          /* to read a strand while it keeps to one task */
};

struct walk {
    struct target *target;
    struct survey *survey;
    struct tasks tasks;
    const char *last_wait; /* most tasks wait for the same as the one before */
    char last_wait_text[sizeof((struct task *)0)->waits_on];
};

void read_handle_name(struct target *target, const rq_task *address, char *out)
{
    struct rq_task handle;
    if (address && target_read(target, address, &handle, sizeof handle) && handle.has_name)
        target_read_text(target,
                         remote_at(address, offsetof(struct rq_task, extension) +
                                                handle.has_extension * sizeof *handle.extension),
                         out, RQ_NAME_MAX + 1);
}

static void read_unit_name(struct target *target, const struct rq_context *context, char *out)
{
    const void *worker, *address;
    struct rq_unit_record record;
    if (!READ_FIELD(target, context, struct unit_context, worker, &worker) ||
        !READ_FIELD(target, worker, struct batch_worker, unit.record, &address) ||
        !target_read(target, address, &record, sizeof record))
        return;
    size_t offset = offsetof(struct rq_unit_record, args) +
                    rq_unit_extension_offset(record.args_size) +
                    offsetof(struct rq_unit_extension, name);
    if (is_set(&record.has_extension))
        target_read_text(target, remote_at(address, offset), out, RQ_NAME_MAX + 1);
    if (!*out)
        (void)snprintf(out, RQ_NAME_MAX + 1, "unit %" PRIu64, record.index);
}

static void read_step_name(struct target *target, const struct rq_context *context, char *out)
{
    struct run run;
    rq_job job;
    rq_job_step step = {0};
    if (!target_read(target, context, &run, sizeof run) ||
        !target_read(target, run.job, &job, sizeof job) ||
        (run.step && !target_read(target, run.step, &step, sizeof step)))
        return;
    char name[RQ_NAME_MAX + 1], step_name[RQ_NAME_MAX + 1];
    const void *steps = remote_at(run.job, offsetof(rq_job, steps));
    target_read_text(target, remote_at(steps, job.step_count * sizeof step), name, sizeof name);
    target_read_text(target, step.name, step_name, sizeof step_name);
    ptrdiff_t index =
        run.step ? (ptrdiff_t)(((uintptr_t)run.step - (uintptr_t)steps) / sizeof step) : -1;
    rq_job_label(out, job.id, name, index, step.name ? step_name : NULL);
}

/* A watched context is the outermost, or a unit's or a step's directly within it. */
static bool read_context(struct walk *walk, struct task *task, char *name)
{
    struct rq_context context, outer;
    if (!target_read(walk->target, task->context, &context, sizeof context) ||
        (context.outer && !target_read(walk->target, context.outer, &outer, sizeof outer)))
        return false;
    const struct rq_context *outermost = context.outer ? &outer : &context;
    task->id = context.id;
    task->function = context.function;
    task->handle = outermost->handle;
    task->queue = survey_queue_now(walk->target, walk->survey, outermost->queue);
    rq_queue_kind kind = context.outer && task->queue ? task->queue->stats.kind : RQ_KIND_QUEUE;
    if (kind == RQ_KIND_BATCH)
        read_unit_name(walk->target, task->context, name);
    else if (kind == RQ_KIND_DISPATCHER)
        read_step_name(walk->target, task->context, name);
    else
        read_handle_name(walk->target, task->handle, name);
    return true;
}

static void read_wait(struct walk *walk, struct task *task, const struct rq_strand *strand,
                      const struct rq_watch *watch)
{
    if (walk->last_wait != watch->waits_for) {
        char text[sizeof task->waits_on];
        target_read_text(walk->target, walk->last_wait = watch->waits_for, text, sizeof text);
        rq_escape(walk->last_wait_text, sizeof text, text, "");
    }
    memcpy(task->waits_on, walk->last_wait_text, sizeof task->waits_on);
    struct rq_holder holder;
    uint64_t awaited = strand->loan.awaited & ~(uint64_t)1; /* without the supervisor's pin */
    if (awaited &&
        target_read(walk->target, remote(awaited), &task->awaited, sizeof task->awaited) &&
        target_read(walk->target, task->awaited.holder, &holder, sizeof holder)) {
        task->holder_id = holder.id;
        task->holder_place = holder.place;
    }
}

unsigned park_word(const struct rq_strand *copy)
{
    unsigned word = copy->park;
    return word & RQ_PARK_DETAINED ? word ^ (RQ_PARK_PARKED | RQ_PARK_DETAINED) : word;
}

static void read_state(struct walk *walk, struct task *task, const struct rq_strand *strand,
                       const struct rq_watch *watch)
{
    unsigned asleep = RQ_PARK_OPEN | RQ_PARK_PARKED;
    bool is_fiber = strand->stack_order, is_asleep = (park_word(strand) & asleep) == asleep;
    const void *current;
    if (!(is_fiber && is_asleep) &&
        READ_FIELD(walk->target, strand->worker, struct rq_worker, strand, &current) &&
        current == task->strand)
        task->worker = survey_worker_at(walk->survey, strand->worker);
    if (is_asleep) {
        task->doing = RQ_DOING_SUSPENDED;
        read_wait(walk, task, strand, watch);
    } else if (!task->worker) {
        task->doing = RQ_DOING_STARVED;
    } else {
        task->signal = task->worker->thread.signal;
        struct thread_state thread;
        walk->target->ops->thread_state(walk->target, task->worker->tid, &thread);
        task->doing = thread.system_call == NO_SYSTEM_CALL ? RQ_DOING_COMPUTING : RQ_DOING_BLOCKED;
        if (task->doing == RQ_DOING_BLOCKED)
            rq_system_call_name(thread.system_call, task->waits_on, sizeof task->waits_on);
    }

    uint64_t now = walk->survey->watch_now;
    bool is_seen = watch->seen == task->progress, has_waited = watch->waited_in == task->progress;
    task->elapsed_ns = rq_time_until(now, is_seen      ? watch->since
                                          : has_waited ? watch->first_wait
                                                       : now);
    task->cpu_ns = is_seen ? watch->cpu_ns : 0;
    task->qos = strand->qos < RQ_QOS_END ? strand->qos : RQ_QOS_UNSET;
    task->is_overdue = watch->flags & RQ_WATCH_OVERDUE;
    task->is_deadlocked = watch->flags & RQ_WATCH_DEADLOCKED;
}

/* Where a strand, its CPU context and its watch lie within a fiber or a worker. */
struct shape {
    size_t strand, cpu, watch;
};

/* The task may end while it is read, and then its memory may hold anything. So it counts only if
 * its strand's .progress is the same afterwards. */
static void add_task(struct walk *walk, const void *base, struct shape shape)
{
    for (int attempt = 0; attempt < ATTEMPTS && walk->tasks.count < TASKS_MAX; attempt++) {
        struct task task = {.strand = remote_at(base, shape.strand),
                            .cpu = remote_at(base, shape.cpu),
                            .watch = remote_at(base, shape.watch)};
        struct rq_strand strand;
        struct rq_watch watch;
        char name[RQ_NAME_MAX + 1] = "";
        if (!target_read(walk->target, task.watch, &watch, sizeof watch) ||
            watch.strand != task.strand) {
            walk->survey->unreadable++;
            return;
        }
        if ((task.progress = watch.progress) % 2 == 0)
            return;
        task.context = watch.context;
        if (!target_read(walk->target, task.strand, &strand, sizeof strand) ||
            !read_context(walk, &task, name)) {
            walk->survey->unreadable += attempt == ATTEMPTS - 1;
            continue;
        }
        read_state(walk, &task, &strand, &watch);
        uint64_t progress;
        READ_FIELD(walk->target, task.watch, struct rq_watch, progress, &progress);
        if (progress != task.progress)
            continue;
        task.name = *name ? copy_text(name) : NULL;
        walk->tasks.all = grow(walk->tasks.all, walk->tasks.count, sizeof task);
        walk->tasks.all[walk->tasks.count++] = task;
        return;
    }
    walk->survey->unreadable += walk->tasks.count == TASKS_MAX;
}

/* fiber_at() does arithmetic on the base, which must not wrap. */
static bool is_sound(const struct stack_group *group)
{
    return group->order < RQ_STACK_ORDERS && group->count <= RQ_STACKS_PER_AREA &&
           (!group->ready || (group->area.base && (uintptr_t)group->area.base < UINT64_C(1) << 57));
}

/* A damaged list may be a loop. That shows when it comes back to a mark, which moves ever further.
 */
static void add_fibers(struct walk *walk, const struct stack_group *address)
{
    static const struct shape shape = {offsetof(struct fiber, strand), offsetof(struct fiber, cpu),
                                       offsetof(struct fiber, watch)};
    const struct stack_group *mark = NULL;
    struct stack_group group;
    for (size_t count = 1; address; address = group.older, count++) {
        if (address == mark || count > GROUPS_MAX ||
            !target_read(walk->target, address, &group, sizeof group) || !is_sound(&group)) {
            walk->survey->unreadable++;
            return;
        }
        if (!(count & (count - 1)))
            mark = address;
        for (unsigned i = 0; i < group.count; i++)
            if (group.ready >> i & 1)
                add_task(walk, fiber_at(&group, i), shape);
    }
}

static int by_strand(const void *a, const void *b)
{
    return compare_numbers((uintptr_t)((const struct task *)a)->strand,
                           (uintptr_t)((const struct task *)b)->strand);
}

static int by_handle(const void *a, const void *b)
{
    return compare_numbers((uintptr_t)(*(struct task *const *)a)->handle,
                           (uintptr_t)(*(struct task *const *)b)->handle);
}

/* As rq_holder_strand(). */
static struct task *task_at_place(const struct tasks *tasks, uint64_t place)
{
    struct task wanted = {.strand = remote(place & (RQ_PLACE_MOVED_UP - 1) & ~RQ_PLACE_CLASS)};
    struct task *task = bsearch(&wanted, tasks->all, tasks->count, sizeof wanted, by_strand);
    return task && !((task->progress << RQ_PLACE_PROGRESS_SHIFT ^ place) >> RQ_PLACE_PROGRESS_SHIFT)
               ? task
               : NULL;
}

static void find_holders(struct tasks *tasks)
{
    struct task **handled = allocate(tasks->count, sizeof(void *));
    size_t count = 0;
    qsort(tasks->all, tasks->count, sizeof *tasks->all, by_strand);
    for (size_t i = 0; i < tasks->count; i++)
        if (tasks->all[i].handle)
            handled[count++] = &tasks->all[i];
    qsort(handled, count, sizeof(void *), by_handle);
    for (struct task *task = tasks->all; task < tasks->all + tasks->count; task++) {
        struct task *holder = task->holder_id ? task_at_place(tasks, task->holder_place) : NULL;
        if (task->awaited.kind == RQ_AWAITS_TASK) {
            struct task wanted = {.handle = task->awaited.object}, *key = &wanted;
            struct task **slot = bsearch(&key, handled, count, sizeof(void *), by_handle);
            holder = slot ? *slot : NULL;
        }
        if ((task->holder = holder))
            holder->is_holder = true;
    }
    free(handled);
}

struct tasks tasks_list(struct target *target, struct survey *survey)
{
    static const struct shape home = {offsetof(struct worker, home),
                                      offsetof(struct worker, home_cpu),
                                      offsetof(struct worker, home_watch)};
    struct walk walk = {
        .target = target, .survey = survey, .tasks.all = allocate(1, sizeof(struct task))};
    for (size_t i = 0; i < survey->worker_count; i++)
        add_task(&walk, survey->workers[i].address, home);
    rq_each_class (qos)
        add_fibers(&walk, survey->newest_groups[qos]);
    find_holders(&walk.tasks);
    return walk.tasks;
}

void tasks_free(struct tasks *tasks)
{
    for (size_t i = 0; i < tasks->count; i++)
        free(tasks->all[i].name);
    free(tasks->all);
    *tasks = (struct tasks){0};
}
