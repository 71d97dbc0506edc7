/* batch_support.c - shorthand for tests of batches. */
#include "batch_support.h"

#include <sys/mman.h>
#include <unistd.h>

struct call {
    rq_fn body;
    void *arg;
};

rq_batch *new_batch(const rq_batch_opts *opts)
{
    rq_batch *batch;
    assert_ok(rq_batch_create(&batch, opts));
    return batch;
}

void add_number(rq_batch *batch, rq_unit_fn fn, int number)
{
    assert_ok(rq_batch_add_wait(batch, fn, &number, sizeof number, NULL, patiently()));
}

static int make_call(rq_unit *unit, void *args)
{
    (void)unit;
    const struct call *call = args;
    call->body(call->arg);
    return 0;
}

void add_call(rq_batch *batch, rq_fn body, void *arg)
{
    struct call call = {body, arg};
    assert_ok(rq_batch_add(batch, make_call, &call, sizeof call, NULL));
}

int return_number(rq_unit *unit, void *number)
{
    (void)unit;
    return *(int *)number;
}

void finish(rq_batch *batch, int failures)
{
    assert_returns(rq_batch_wait(batch, patiently()), failures);
    assert_ok(rq_batch_destroy(batch));
}

void *map_shared(size_t size)
{
    void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(shared != MAP_FAILED);
    return shared;
}

int give_pid(rq_unit *unit, void *args)
{
    (void)args;
    return rq_unit_set_result(unit, &(int){getpid()}, sizeof(int));
}

int next_worker_pid(rq_batch *batch)
{
    add_number(batch, give_pid, 0);
    rq_unit_outcome outcome = next_outcome(batch);
    assert_string_equal(outcome.message, "");
    return *(const int *)outcome.result;
}

rq_batch_progress progress_of(rq_batch *batch)
{
    rq_batch_progress progress;
    assert_ok(rq_batch_progress_get(batch, &progress));
    return progress;
}

rq_unit_outcome next_outcome(rq_batch *batch)
{
    rq_unit_outcome outcome;
    assert_ok(rq_batch_next(batch, &outcome, patiently()));
    return outcome;
}
