/* dump.c - groups the tasks of a target that are at the same place, and prints them. */
#include "tool/inspect/dump.h"

#include "tool/inspect/core.h"
#include "tool/inspect/json.h"
#include "tool/inspect/process.h"
#include "tool/inspect/stacks.h"

#include <stdlib.h>

struct group {
    const struct task *oldest;
    size_t count;
};

static int compare_frames(const struct rq_frames *a, const struct rq_frames *b)
{
    if (a == b || !a || !b)
        return !!a - !!b;
    return a->count != b->count ? compare_numbers(a->count, b->count)
                                : memcmp(a->pcs, b->pcs, a->count * sizeof *a->pcs);
}

/* A task that another waits for is in no group, so that the reader can look it up. */
static int compare_places(const struct task *a, const struct task *b)
{
    const uint64_t keys[][2] = {
        {a->is_holder ? (uintptr_t)a : 0, b->is_holder ? (uintptr_t)b : 0},
        {(uintptr_t)a->holder, (uintptr_t)b->holder},
        {a->holder_id, b->holder_id},
        {(uintptr_t)a->function, (uintptr_t)b->function},
        {a->doing, b->doing},
        {a->qos, b->qos},
        {a->is_overdue, b->is_overdue},
        {a->is_deadlocked, b->is_deadlocked},
        {(unsigned)a->signal, (unsigned)b->signal},
    };
    for (size_t i = 0; i < RQ_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return compare_numbers(keys[i][0], keys[i][1]);
    int order = compare_frames(a->frames, b->frames);
    if (!order && a->queue != b->queue)
        order = strcmp(a->queue ? a->queue->name : "", b->queue ? b->queue->name : "");
    return order ? order : strcmp(a->waits_on, b->waits_on);
}

static int by_place(const void *a, const void *b)
{
    return compare_places(((const struct group *)a)->oldest, ((const struct group *)b)->oldest);
}

/* A crash comes first, then deadlocks, overdue tasks and those that have a thread; and within each
 * the oldest. */
static int by_interest(const void *a, const void *b)
{
    const struct task *first = ((const struct group *)a)->oldest,
                      *second = ((const struct group *)b)->oldest;
    int order = !!second->signal - !!first->signal;
    order = order ? order : second->is_deadlocked - first->is_deadlocked;
    order = order ? order : second->is_overdue - first->is_overdue;
    order = order ? order : !!second->worker - !!first->worker;
    return order ? order : compare_numbers(second->elapsed_ns, first->elapsed_ns);
}

/* Return: how many of @groups it has filled. */
static size_t make_groups(const struct tasks *tasks, struct group *groups)
{
    for (size_t i = 0; i < tasks->count; i++)
        groups[i] = (struct group){&tasks->all[i], 1};
    qsort(groups, tasks->count, sizeof *groups, by_place);
    size_t count = 0;
    for (size_t i = 0; i < tasks->count; i++) {
        struct group *last = count ? &groups[count - 1] : NULL;
        if (!last || by_place(last, &groups[i])) {
            groups[count++] = groups[i];
            continue;
        }
        last->count++;
        if (groups[i].oldest->elapsed_ns > last->oldest->elapsed_ns)
            last->oldest = groups[i].oldest;
    }
    qsort(groups, count, sizeof *groups, by_interest);
    return count;
}

static void print(struct target *target, const struct survey *survey, const struct tasks *tasks,
                  bool as_json)
{
    static struct entry entry;
    struct group *groups = allocate(tasks->count, sizeof *groups);
    size_t count = make_groups(tasks, groups);
    if (as_json)
        json_begin(target->pid, &survey->snapshot);
    else
        rq_write_dump_head(stdout, &survey->snapshot);
    for (size_t i = 0; i < count; i++) {
        entry_fill(&entry, target, survey, groups[i].oldest, groups[i].count);
        if (as_json)
            json_entry(&entry, groups[i].oldest, i == 0);
        else
            rq_write_dump_entry(stdout, &entry.shown);
    }
    if (as_json)
        json_end();
    free(groups);
}

bool dump(int pid, const char *core, bool as_json)
{
    struct target *target = core ? core_open(core) : process_open(pid);
    if (!target)
        return false;
    struct survey *survey = survey_take(target);
    if (!survey) {
        rq_log("cannot read ringq's state: %s",
               core ? "the core is damaged" : "the process has ended");
        target_close(target);
        return false;
    }
    struct tasks tasks = tasks_list(target, survey);
    struct stacks *stacks = stacks_new(target, true);
    for (size_t i = 0; i < tasks.count; i++)
        tasks.all[i].frames = stacks_unwind(stacks, &tasks.all[i]);
    print(target, survey, &tasks, as_json);

    if (!RQ_HAS_LIBDW)
        rq_log("this command was built without libdw, so there are no backtraces");
    if (survey->unreadable)
        rq_log("%zu queues, workers or stacks are left out: %s", survey->unreadable,
               core ? "the core lacks them, or they are damaged. gdb's gcore cannot copy fibers' "
                      "stacks on Linux 6.13 and later; the kernel's own cores have them"
                    : "they went away while they were read, or are damaged");
    bool is_whole = !target->is_damaged && !(core && survey->unreadable);
    stacks_free(stacks);
    tasks_free(&tasks);
    survey_free(survey);
    target_close(target);
    return is_whole;
}
