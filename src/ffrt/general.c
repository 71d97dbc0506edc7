/* general.c - general tasks, which are spawned ones: submitting, waiting and skipping. */
#include "attr.h"
#include "convert.h"
#include "function.h"

#include <ffrt/task_ext.h>

enum {
    ORDINARY_DEP_COUNT = 32
};

/* Both of a task's lists as one native list. */
struct deps {
    rq_dep *items; /* .ordinary, or from rq_alloc() */
    size_t count;
    rq_dep ordinary[ORDINARY_DEP_COUNT];
};

/* FFRT watches no general task. A skipped function with a plain argument has nothing to release. */
#define DEFAULTS                                                             \
    .qos = RQ_QOS_DEFAULT, .fibers = true, .stack_size = RQ_FFRT_STACK_SIZE, \
    .watchdog_ns = RQ_FOREVER
static const rq_spawn_opts for_storage = {DEFAULTS, .on_drop = rq_ffrt_function_drop};
static const rq_spawn_opts for_argument = {DEFAULTS};

static inline size_t length_of(const ffrt_deps_t *list)
{
    return list && list->items ? list->len : 0;
}

/* Return: NULL, or why it failed. Either way, call discard() afterwards. */
static inline const char *translate(struct deps *deps, const ffrt_deps_t *in,
                                    const ffrt_deps_t *out)
{
    size_t reads = length_of(in), writes = length_of(out);
    deps->count = reads + writes;
    deps->items =
        deps->count <= ORDINARY_DEP_COUNT ? deps->ordinary : rq_alloc(deps->count * sizeof(rq_dep));
    if (!deps->items)
        return "out of memory";
    for (size_t i = 0; i < reads; i++) {
        bool is_task = in->items[i].type == ffrt_dependence_task;
        deps->items[i] = (rq_dep){is_task ? RQ_DEP_TASK : RQ_DEP_READ, in->items[i].ptr};
    }
    for (size_t i = 0; i < writes; i++) {
        if (out->items[i].type == ffrt_dependence_task)
            return "a task handle is among its outputs";
        deps->items[reads + i] = (rq_dep){RQ_DEP_WRITE, out->items[i].ptr};
    }
    return NULL;
}

static inline void discard(struct deps *deps)
{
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
    rq_spawn_opts opts = fn == rq_ffrt_function_run ? for_storage : for_argument;
    struct rq_ffrt_name room;
    if (attr)
        apply_attr(&opts, rq_ffrt_task_attr(attr), &room);
    struct deps deps;
    const char *failure = translate(&deps, in, out);
    opts.deps = deps.items;
    opts.dep_count = deps.count;
    if (!failure && rq_spawn_with(fn, arg, &opts, handle))
        failure = rq_last_error();
    discard(&deps);
    if (failure)
        refuse(fn, arg, failure);
}

__attribute__((always_inline)) static inline void
spawn(rq_fn fn, void *arg, const rq_spawn_opts *defaults, const ffrt_deps_t *in,
      const ffrt_deps_t *out, const ffrt_task_attr_t *attr, rq_task **handle)
{
    if (attr || length_of(in) || length_of(out))
        spawn_with_options(fn, arg, in, out, attr, handle);
    else if (rq_spawn_with(fn, arg, defaults, handle))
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

/* The caller cannot be told, and its children may be using its stack: go on while there is hope. */
void ffrt_wait(void)
{
    int err;
    while ((err = rq_join(RQ_FOREVER)) == -EAGAIN) {
    }
    if (err)
        rq_log("ffrt_wait did not wait: %s", rq_last_error());
}

void ffrt_wait_deps(const ffrt_deps_t *list)
{
    if (!length_of(list))
        return;
    struct deps deps;
    const char *failure = translate(&deps, list, NULL);
    int err = 0;
    while (!failure && (err = rq_wait_for(deps.items, deps.count, RQ_FOREVER)) == -EAGAIN) {
    }
    if (failure || err)
        rq_log("ffrt_wait_deps did not wait: %s", failure ? failure : rq_last_error());
    discard(&deps);
}

int ffrt_skip(ffrt_task_handle_t handle)
{
    if (!handle)
        return ffrt_error_inval;
    return rq_task_skip(handle) ? ffrt_error : ffrt_success;
}
