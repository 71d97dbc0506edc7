/* graphs.h over ringq's own API. */
#include "adapters/adapter.h"
#include "graphs/graphs.h"

struct call {
    task_fn fn;
    void *arg;
};

static void call_and_join(void *arg)
{
    struct call *call = arg;
    call->fn(call->arg);
    require_ok(rq_join(RQ_FOREVER));
}

void tasks_enter(task_fn root, void *arg)
{
    struct call call = {root, arg};
    require_ok(rq_spawn(call_and_join, &call));
    require_ok(rq_join(RQ_FOREVER));
}

void tasks_fork(task_fn fn, void *first, void *second)
{
    require_ok(rq_spawn(fn, second));
    require_ok(rq_spawn(fn, first));
    require_ok(rq_join(RQ_FOREVER));
}

void tasks_add(task_fn fn, void *arg, struct datum *first, struct datum *second,
               struct datum *result)
{
    rq_dep deps[] = {{RQ_DEP_READ, first}, {RQ_DEP_READ, second}, {RQ_DEP_WRITE, result}};
    rq_spawn_opts opts = {.deps = deps, .dep_count = LENGTH(deps)};
    require_ok(rq_spawn_with(fn, arg, &opts, NULL));
}

struct loops {
    size_t rounds, length;
    rq_range_fn body;
    void *arg;
};

static void run_loops(void *arg)
{
    struct loops *loops = arg;
    for (size_t i = 0; i < loops->rounds; i++)
        require_ok(rq_parallel_for(0, loops->length, 1, loops->body, loops->arg));
}

void tasks_loop(size_t rounds, size_t length, rq_range_fn body, void *arg)
{
    tasks_enter(run_loops, &(struct loops){rounds, length, body, arg});
}
