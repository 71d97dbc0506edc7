/* general.c - general tasks, which are spawned ones: submitting, waiting and skipping. */
#include "attr.h"
#include "convert.h"
#include "exit.h"
#include "function.h"
#include "handle_keys.h"
#include "recording.h"
#include "retry.h"
#include "stand_in.h"

#include <ffrt/task_ext.h>

enum {
    ORDINARY_DEP_COUNT = 64
};

/* Both of a task's lists as one native list. A handle, with either tag, gives two items: its task,
 * to which the list has a reference, and its address as a key, which later tasks may write. */
struct deps {
    rq_dep *items; /* .ordinary, or from rq_alloc() */
    size_t count;
    bool has_tasks;
    rq_dep ordinary[ORDINARY_DEP_COUNT];
};

/* FFRT watches no general task. A skipped function with a plain argument has nothing to release. */
#define DEFAULTS                                                             \
    .qos = RQ_QOS_DEFAULT, .fibers = true, .stack_size = RQ_FFRT_STACK_SIZE, \
    .watchdog_ns = RQ_FOREVER
static rq_spawn_opts for_storage = {DEFAULTS, .on_drop = rq_ffrt_function_drop};
static rq_spawn_opts for_argument = {DEFAULTS};

/* Nor does it drop one because its parent was cancelled. */
__attribute__((constructor(101))) static void leave_scopes(void)
{
    for_storage.scope = for_argument.scope = rq_scope_never();
}

static inline size_t length_of(const ffrt_deps_t *list)
{
    return list && list->items ? list->len : 0;
}

static inline void add(struct deps *deps, ffrt_dependence_t item, rq_dep_kind access)
{
    rq_task *task = rq_ffrt_native_task(item.ptr);
    if (item.type != ffrt_dependence_task)
        task = rq_ffrt_task_of_key(item.ptr);
    else if (task)
        rq_task_retain(task);
    else
        return;
    deps->items[deps->count++] = (rq_dep){access, item.ptr};
    if (task) {
        deps->items[deps->count++] = (rq_dep){RQ_DEP_TASK, task};
        deps->has_tasks = true;
    }
}

/* Return: 0, -ENOMEM, or -EINVAL for a task tag in @out. Either way, call discard() afterwards. */
static inline int translate(struct deps *deps, const ffrt_deps_t *in, const ffrt_deps_t *out)
{
    size_t reads = length_of(in), writes = length_of(out), most = 2 * (reads + writes);
    deps->count = 0;
    deps->has_tasks = false;
    deps->items = most <= ORDINARY_DEP_COUNT ? deps->ordinary : rq_alloc(most * sizeof(rq_dep));
    if (!deps->items)
        return -ENOMEM;
    for (size_t i = 0; i < reads; i++)
        add(deps, in->items[i], RQ_DEP_READ);
    for (size_t i = 0; i < writes; i++) {
        if (out->items[i].type == ffrt_dependence_task)
            return -EINVAL;
        add(deps, out->items[i], RQ_DEP_WRITE);
    }
    return 0;
}

static inline void discard(struct deps *deps)
{
    for (size_t i = 0; deps->has_tasks && i < deps->count; i++)
        if (deps->items[i].kind == RQ_DEP_TASK)
            rq_task_release((rq_task *)deps->items[i].on);
    if (deps->items != deps->ordinary)
        rq_free(deps->items);
}

static void apply_attr(rq_spawn_opts *opts, const struct rq_ffrt_task_attr *fields,
                       struct rq_ffrt_name *room)
{
    opts->name = rq_ffrt_native_task_name(fields, room);
    opts->qos = rq_ffrt_native_class(fields->qos);
    opts->delay_ns = RQ_US(fields->delay_us);
    if (fields->stack_size > RQ_FFRT_STACK_SIZE)
        opts->stack_size =
            fields->stack_size < RQ_STACK_MAX / 2 ? fields->stack_size : RQ_STACK_MAX / 2;
}

__attribute__((cold, noinline)) static void refuse(rq_fn fn, void *arg, const char *cause)
{
    rq_log("ffrt_submit cancelled a task: %s", cause);
    rq_ffrt_task_drop(fn, arg);
}

__attribute__((noinline)) static void spawn_with_options(rq_fn fn, void *arg, const ffrt_deps_t *in,
                                                         const ffrt_deps_t *out,
                                                         const ffrt_task_attr_t *attr,
                                                         rq_task **handle)
{
    void *recorded = rq_ffrt_is_recording() ? rq_ffrt_recorded(fn, arg, attr) : NULL;
    if (recorded) {
        fn = rq_ffrt_function_run;
        arg = recorded;
    }
    rq_spawn_opts opts = fn == rq_ffrt_function_run ? for_storage : for_argument;
    struct rq_ffrt_name room;
    if (attr)
        apply_attr(&opts, rq_ffrt_task_attr(attr), &room);
    struct deps deps;
    int err = translate(&deps, in, out);
    const char *failure = err == -EINVAL ? "a task handle is among its outputs" : NULL;
    opts.deps = deps.items;
    opts.dep_count = deps.count;
    if (!err)
        err = handle || deps.has_tasks ? rq_ffrt_spawn_with_handles(fn, arg, &opts, in, handle)
                                       : rq_spawn_with(fn, arg, &opts, NULL);
    if (err)
        refuse(fn, arg, failure ? failure : err == -ENOMEM ? "out of memory" : rq_last_error());
    discard(&deps);
}

__attribute__((always_inline)) static inline void
spawn(rq_fn fn, void *arg, const rq_spawn_opts *defaults, const ffrt_deps_t *in,
      const ffrt_deps_t *out, const ffrt_task_attr_t *attr, rq_task **handle)
{
    rq_ffrt_watch_exit();
    if (attr || handle || length_of(in) || length_of(out) || rq_ffrt_is_recording())
        spawn_with_options(fn, arg, in, out, attr, handle);
    else if (rq_spawn_with(fn, arg, defaults, NULL))
        refuse(fn, arg, rq_last_error());
}

void ffrt_submit_base(ffrt_function_header_t *function, const ffrt_deps_t *in,
                      const ffrt_deps_t *out, const ffrt_task_attr_t *attr)
{
    if (function)
        spawn(rq_ffrt_function_run, function, &for_storage, in, out, attr, NULL);
}

ffrt_task_handle_t ffrt_submit_h_base(ffrt_function_header_t *function, const ffrt_deps_t *in,
                                      const ffrt_deps_t *out, const ffrt_task_attr_t *attr)
{
    rq_task *handle = NULL;
    if (function)
        spawn(rq_ffrt_function_run, function, &for_storage, in, out, attr, &handle);
    return handle;
}

void ffrt_submit_f(ffrt_function_t func, void *arg, const ffrt_deps_t *in, const ffrt_deps_t *out,
                   const ffrt_task_attr_t *attr)
{
    spawn(func ? func : rq_ffrt_do_nothing, arg, &for_argument, in, out, attr, NULL);
}

ffrt_task_handle_t ffrt_submit_h_f(ffrt_function_t func, void *arg, const ffrt_deps_t *in,
                                   const ffrt_deps_t *out, const ffrt_task_attr_t *attr)
{
    rq_task *handle = NULL;
    spawn(func ? func : rq_ffrt_do_nothing, arg, &for_argument, in, out, attr, &handle);
    return handle;
}

void ffrt_wait(void)
{
    int err = RQ_FFRT_RETRY(rq_join(RQ_FOREVER));
    if (err && err != -ECANCELED)
        rq_log("ffrt_wait did not wait: %s", rq_last_error());
}

static int wait_for(const ffrt_deps_t *list)
{
    struct deps deps;
    int err = translate(&deps, list, NULL);
    if (!err)
        err = rq_wait_for(deps.items, deps.count, RQ_FOREVER);
    discard(&deps);
    return err;
}

/* A list of any length is waited for, in parts that ringq accepts. */
void ffrt_wait_deps(const ffrt_deps_t *list)
{
    for (size_t done = 0; done < length_of(list); done += RQ_DEPS_MAX / 2) {
        size_t left = list->len - done;
        ffrt_deps_t part = {left < RQ_DEPS_MAX / 2 ? left : RQ_DEPS_MAX / 2, list->items + done};
        if (RQ_FFRT_RETRY(wait_for(&part)))
            rq_log("ffrt_wait_deps did not wait: %s", rq_last_error());
    }
}

int ffrt_skip(ffrt_task_handle_t handle)
{
    if (!rq_ffrt_native_task(handle))
        return ffrt_error_inval;
    return rq_task_skip(handle) ? ffrt_error : ffrt_success;
}
