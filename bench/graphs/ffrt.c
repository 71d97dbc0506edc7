/* graphs.h over the FFRT C face: its `_f` calls, or those that take a function header. */
#include "adapters/adapter.h"
#include "graphs/graphs.h"

static inline void submit_task(task_fn fn, void *arg, const ffrt_deps_t *in, const ffrt_deps_t *out)
{
#ifdef BENCH_FFRT_HEADER
    ffrt_submit_base(closure_of_kind(ffrt_function_kind_general, fn, arg), in, out, NULL);
#else
    ffrt_submit_f(fn, arg, in, out, NULL);
#endif
}

static task_fn running_root;

static void call_and_wait(void *arg)
{
    running_root(arg);
    ffrt_wait();
}

void tasks_enter(task_fn root, void *arg)
{
    running_root = root;
    submit_task(call_and_wait, arg, NULL, NULL);
    ffrt_wait();
}

void tasks_fork(task_fn fn, void *first, void *second)
{
    submit_task(fn, second, NULL, NULL);
    submit_task(fn, first, NULL, NULL);
    ffrt_wait();
}

void tasks_add(task_fn fn, void *arg, struct datum *first, struct datum *second,
               struct datum *result)
{
    ffrt_dependence_t in[] = {{ffrt_dependence_data, first}, {ffrt_dependence_data, second}};
    ffrt_dependence_t out = {ffrt_dependence_data, result};
    submit_task(fn, arg, &(ffrt_deps_t){LENGTH(in), in}, &(ffrt_deps_t){1, &out});
}
