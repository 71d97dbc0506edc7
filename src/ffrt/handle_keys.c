/* handle_keys.c - a table of the unfinished general tasks that have handles.
 *
 * A task leaves the table before it ends, so the library still has a reference to every handle in
 * it. Each bucket is a digital search tree: adding a task needs no memory, and cannot fail. */
#include "handle_keys.h"

#include "function.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum {
    BUCKET_BITS = 8
};

typedef _Atomic(struct task *) task_link; /* written under the bucket's lock */

struct task {
    rq_fn fn;
    void *arg;
    rq_task *handle; /* or NULL; set before the task can start */
    task_link below[2];
    bool one_has_come; /* of the submitter and the task's end; under the bucket's lock */
    /* The handles that it names as keys. Were one freed before this task ends, a new object at the
     * same address would inherit the task as a reader. */
    uint32_t held_count;
    rq_task *held[];
};

static task_link roots[1 << BUCKET_BITS];
static rq_mutex locks[1 << BUCKET_BITS];

static void forget_parents_tasks(void)
{
    memset(roots, 0, sizeof roots);
    memset(locks, 0, sizeof locks);
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, forget_parents_tasks);
}

static uint64_t hash_of(const void *key)
{
    return (uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15);
}

static size_t bucket_of(const void *key)
{
    return hash_of(key) >> (64 - BUCKET_BITS);
}

/* With the bucket's lock held. Return: where the task with handle @key is, or would go. */
static task_link *find(const void *key)
{
    task_link *place = &roots[bucket_of(key)];
    for (uint64_t path = hash_of(key) << BUCKET_BITS; *place && (*place)->handle != key; path <<= 1)
        place = &(*place)->below[path >> 63];
    return place;
}

/* Pairs with the load of a root in rq_ffrt_task_of_key(). */
static void set(task_link *place, struct task *task)
{
    atomic_store_explicit(place, task, memory_order_release);
}

/* Any leaf below a task may take its place. */
static void remove_at(task_link *place)
{
    task_link *leaf = place;
    while ((*leaf)->below[0] || (*leaf)->below[1])
        leaf = &(*leaf)->below[!(*leaf)->below[0]];
    struct task *gone = *place, *heir = *leaf;
    set(leaf, NULL);
    if (heir != gone) {
        set(&heir->below[0], gone->below[0]);
        set(&heir->below[1], gone->below[1]);
        set(place, heir);
    }
}

rq_task *rq_ffrt_task_of_key(const void *key)
{
    size_t bucket = bucket_of(key);
    /* Pairs with set(): a caller that finds the task gone sees all that it wrote. */
    if (!atomic_load_explicit(&roots[bucket], memory_order_acquire))
        return NULL;
    rq_mutex_lock(&locks[bucket]);
    struct task *task = *find(key);
    rq_task *handle = task ? task->handle : NULL;
    if (handle)
        rq_task_retain(handle);
    rq_mutex_unlock(&locks[bucket]);
    return handle;
}

/* The task may end before its submitter comes here. It is in the table from the submitter's call
 * to its own, if they come in that order. The second call frees it. */
static void meet(struct task *task, bool is_submitter)
{
    rq_mutex *lock = &locks[bucket_of(task->handle)];
    rq_mutex_lock(lock);
    bool is_second = task->one_has_come;
    task->one_has_come = true;
    task_link *place = find(task->handle);
    if (is_submitter && !is_second)
        set(place, task);
    else if (*place == task)
        remove_at(place);
    rq_mutex_unlock(lock);
    if (is_second)
        rq_free(task);
}

static void end(struct task *task)
{
    for (uint32_t i = 0; i < task->held_count; i++)
        rq_task_release(task->held[i]);
    if (task->handle)
        meet(task, false);
    else
        rq_free(task);
}

static void run(void *arg)
{
    struct task *task = arg;
    task->fn(task->arg);
    end(task);
}

static void drop(void *arg)
{
    struct task *task = arg;
    rq_ffrt_task_drop(task->fn, task->arg);
    end(task);
}

int rq_ffrt_spawn_with_handles(rq_fn fn, void *arg, rq_spawn_opts *opts, const ffrt_deps_t *in,
                               rq_task **handle)
{
    size_t most = in && in->items ? in->len : 0;
    struct task *task = rq_alloc(sizeof *task + most * sizeof(rq_task *));
    if (!task)
        return -ENOMEM;
    *task = (struct task){.fn = fn, .arg = arg};
    for (size_t i = 0; i < most; i++)
        if (in->items[i].type == ffrt_dependence_task && in->items[i].ptr)
            rq_task_retain(task->held[task->held_count++] = (rq_task *)in->items[i].ptr);

    opts->on_drop = drop;
    int err = rq_spawn_with(run, task, opts, handle ? &task->handle : NULL);
    if (err) {
        end(task);
    } else if (handle) {
        *handle = task->handle;
        meet(task, true);
    }
    return err;
}
