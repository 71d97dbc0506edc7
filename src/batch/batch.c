/* batch.c - creates, feeds, controls and destroys batches. */
#include "base/options.h"
#include "batch/category.h"
#include "batch/isolation/isolation.h"
#include "batch/waiter.h"
#include "batch/workers.h"
#include "queue/owner.h"
#include "queue/service.h"
#include "sched/core/config.h"
#include "sched/monitor/reporter.h"

#include <ringq/clock.h>
#include <ringq/queue.h>
#include <unistd.h>

/* Check @opts, and fill in what it leaves to its category and to the defaults. */
static int resolve_opts(rq_batch_opts *opts, struct rq_hierarchy **hierarchy)
{
    if (rq_check_range("concurrency", opts->concurrency, RQ_BATCH_CONCURRENCY_MAX) ||
        rq_check_qos_option(opts->qos))
        return -EINVAL;
    if (rq_name_length(opts->name) < 0)
        return -ENAMETOOLONG;
    if (rq_check_scope_option(opts->scope))
        return -ESTALE;
    struct rq_category *category = opts->category ? rq_category_find(opts->category) : NULL;
    if (opts->category && !category)
        return rq_failf(ENOENT, "there is no category \"%s\"", opts->category);
    rq_category_opts rules = category ? category->opts : (rq_category_opts){0};
    if (opts->qos && rules.qos && opts->qos != rules.qos)
        return rq_failf(EINVAL, "qos is %s, but the category's is %s", rq_qos_name(opts->qos),
                        rq_qos_name(rules.qos));

    if (!opts->qos)
        opts->qos = rules.qos ? rules.qos : RQ_QOS_DEFAULT;
    if (!opts->concurrency)
        opts->concurrency = rules.default_concurrency ? rules.default_concurrency : rq_cpu_budget();
    if (rules.max_concurrency)
        opts->concurrency = rq_min(opts->concurrency, rules.max_concurrency);
    opts->progress_bar = opts->progress_bar && isatty(STDERR_FILENO);
    *hierarchy = category ? category->hierarchy : NULL;
    return 0;
}

static void release(void *owner)
{
    rq_batch *batch = owner;
    if (atomic_fetch_sub(&batch->references, 1) == 1) /* pairs with itself */
        rq_free(batch);
}

/* An inline batch has a queue too. Otherwise one of its units could be the first to start the
 * runtime, whose threads would inherit the identity that the unit impersonates. */
static int create_queue(rq_batch *batch, const rq_batch_opts *opts)
{
    static const struct rq_owner_ops ops = {RQ_KIND_BATCH, rq_batch_count_units, release};
    rq_queue_opts queue = {.name = opts->name,
                           .concurrency = opts->concurrency,
                           .qos = opts->qos,
                           .keeps_qos = true,
                           .on_drop = rq_batch_drop_worker,
                           .on_overrun = opts->on_overrun,
                           .context = opts->context};
    int err = rq_queue_create_owned(&batch->queue, &queue, (struct rq_owner){&ops, batch});
    batch->references += !err;
    return err;
}

static void on_scope_stop(void *arg)
{
    rq_batch *batch = arg;
    rq_lock(&batch->lock);
    rq_batch_obey_scope(batch);
    rq_batch_unlock_and_wake(batch);
}

/* A batch that is paused or has no free worker must hear of a stop too. So it keeps a task that is
 * never due, which the queue drops at a cancel or at the deadline. The batch's scope is only the
 * second parent of that task's, so that rq_scope_wait() does not wait for it. */
static int watch_scope(rq_batch *batch)
{
    rq_task_opts opts = {
        .name = "wait for the scope to stop",
        .delay_ns = RQ_FOREVER,
        .on_drop = on_scope_stop,
        .scope = rq_scope_new(RQ_SCOPE_IMPLICIT, NULL, batch->opts.scope, RQ_FOREVER, 0)};
    if (!opts.scope)
        return rq_fail(ENOMEM, "no memory for the batch");
    unsigned impersonations = rq_impersonations; /* the task runs none of the program's code */
    rq_impersonations = 0;
    int err = rq_submit(batch->queue, on_scope_stop, batch, &opts, NULL);
    rq_impersonations = impersonations;
    rq_scope_release(opts.scope);
    return err;
}

int rq_batch_create_sized(rq_batch **out, const rq_batch_opts *given, size_t opts_size)
{
    if (!out)
        return rq_fail(EINVAL, "the pointer for the new batch is NULL");
    *out = NULL;
    rq_batch_opts opts;
    struct rq_hierarchy *hierarchy = NULL;
    int err = rq_options_convert(&opts, sizeof opts, given, opts_size);
    if (err || (err = rq_isolation_check_opts(&opts)) || (err = resolve_opts(&opts, &hierarchy)))
        return err;

    rq_batch *batch = rq_alloc(sizeof *batch);
    if (!batch)
        return rq_fail(ENOMEM, "no memory for the batch");
    *batch = (rq_batch){.capacity = opts.capacity ? opts.capacity : SIZE_MAX,
                        .references = 1,
                        .fd = -1,
                        .fd_mutex = PTHREAD_MUTEX_INITIALIZER,
                        .generation = rq_runtime.generation,
                        .opts = opts,
                        .slots = hierarchy};
    batch->opts.name = batch->opts.category = NULL;
    if (opts.set_up)
        err = rq_credentials_capture(&batch->creator);
    if (err || (err = create_queue(batch, &opts)) ||
        (hierarchy && (err = rq_queue_join_hierarchy(batch->queue, hierarchy))) ||
        (opts.isolate && (err = rq_isolation_open(batch))) ||
        (opts.scope && (err = watch_scope(batch)))) {
        rq_isolation_close(batch);
        rq_queue_destroy(batch->queue);
        rq_stop_source_end(&batch->stop);
        rq_credentials_release(batch->creator);
        release(batch);
        return err;
    }
    if (opts.scope)
        rq_scope_retain(opts.scope);
    *out = batch;
    return 0;
}

static void free_batch(rq_batch *batch)
{
    rq_progress_bar_finish(&batch->bar);
    rq_batch_free_workers(batch);
    rq_isolation_close(batch);
    rq_error_log_free(&batch->errors);
    if (batch->last_returned)
        rq_unit_record_free(batch->last_returned);
    if (batch->fd >= 0)
        close(batch->fd);
    pthread_mutex_destroy(&batch->fd_mutex);
    rq_credentials_release(batch->creator);
    rq_stop_source_end(&batch->stop);
    rq_scope_release(batch->opts.scope);
    release(batch);
}

int rq_batch_destroy(rq_batch *batch)
{
    int err = batch ? rq_batch_check(batch) : 0;
    if (!batch || err)
        return err;
    if (rq_reporter_is_caller())
        return rq_fail(EDEADLK, "a watchdog callback would wait for its own thread");
    rq_lock(&batch->lock);
    if ((err = rq_batch_check_waiter(batch))) {
        rq_unlock(&batch->lock);
        return err;
    }
    batch->closed = batch->destroying = true;
    batch->paused = false;
    rq_batch_start_workers(batch);

    struct rq_batch_wait wait = {.goal = RQ_AWAIT_DRAINED, .deadline = RQ_FOREVER};
    rq_lock(&batch->lock);
    rq_batch_await(batch, &wait);
    rq_unlock(&batch->lock);
    rq_batch_cancel_workers(batch);
    wait.goal = RQ_AWAIT_END;
    rq_lock(&batch->lock);
    rq_batch_await(batch, &wait);
    rq_unlock(&batch->lock);
    rq_queue_destroy(batch->queue); /* waits for watchdog callbacks */
    rq_batch_end_wait(batch, &wait);

    /* Those that were not reported are among the last, so describe the very last. */
    int failed = batch->unreported
                     ? rq_describe_failures(batch->unreported, "last", &batch->errors.last)
                     : 0;
    free_batch(batch);
    return failed;
}

/* Called with the lock held, and releases it. */
static void accept_unit(rq_batch *batch, struct rq_unit_record *record)
{
    if (!batch->added)
        batch->began = rq_now();
    record->index = batch->added;
    rq_add_once(&batch->added, 1);
    rq_sample_unit_added(batch->queue, record->index);
    rq_chain_append(&batch->waiting, rq_chain_of(&record->item));
    if (rq_unlikely(batch->opts.scope) && !batch->is_scope_work) {
        batch->is_scope_work = true;
        rq_scope_begin_work(batch->opts.scope);
    }
    if (rq_batch_obey_scope(batch) || rq_batch_needs_worker(batch))
        rq_batch_start_workers(batch);
    else
        rq_unlock(&batch->lock);
}

/* With @deadline NULL, it does not wait for room. */
static int add_record(rq_batch *batch, struct rq_unit_record *record, const uint64_t *deadline)
{
    struct rq_batch_wait wait = {.goal = RQ_AWAIT_ROOM, .deadline = deadline ? *deadline : 0};
    int err = 0;
    rq_lock(&batch->lock);
    if (!batch->closed && !rq_batch_room(batch) && !rq_batch_is_caller_within(batch)) {
        err = deadline ? rq_batch_check_waiter(batch) : rq_fail(EAGAIN, "the batch is full");
        if (!err)
            err = rq_batch_await(batch, &wait);
    }
    if (!err && batch->closed)
        err = rq_fail(ESHUTDOWN, "the batch has stopped on an error, or is being destroyed");
    if (err) {
        rq_add_once(&batch->refused, 1);
        rq_unlock(&batch->lock);
        rq_unit_record_skip(record, err);
        rq_unit_record_free(record);
    } else {
        accept_unit(batch, record);
    }
    rq_batch_end_wait(batch, &wait);
    return err;
}

static int add(rq_batch *batch, rq_unit_fn fn, const void *args, size_t args_size,
               const rq_unit_opts *opts, size_t opts_size, const uint64_t *deadline)
{
    rq_unit_opts copy;
    struct rq_unit_record *record;
    int err = rq_batch_check(batch);
    if (err || (err = rq_runtime_check_serving()) ||
        (opts && (err = rq_options_read(&opts, opts_size, &copy))) ||
        ((opts || batch->isolation) && (err = rq_isolation_check_unit(batch, fn, opts))) ||
        (err = rq_unit_record_new(&record, fn, args, args_size, opts)))
        return err;
    return add_record(batch, record, deadline);
}

int rq_batch_add_sized(rq_batch *batch, rq_unit_fn fn, const void *args, size_t args_size,
                       const rq_unit_opts *opts, size_t opts_size)
{
    return add(batch, fn, args, args_size, opts, opts_size, NULL);
}

int rq_batch_add_wait_sized(rq_batch *batch, rq_unit_fn fn, const void *args, size_t args_size,
                            const rq_unit_opts *opts, size_t opts_size, uint64_t deadline_ns)
{
    return add(batch, fn, args, args_size, opts, opts_size, &deadline_ns);
}

static int set_paused(rq_batch *batch, bool paused)
{
    int err = rq_batch_check(batch);
    if (err)
        return err;
    rq_lock(&batch->lock);
    batch->paused = paused && !batch->destroying;
    rq_batch_start_workers(batch);
    return 0;
}

int rq_batch_pause(rq_batch *batch)
{
    return set_paused(batch, true);
}

int rq_batch_resume(rq_batch *batch)
{
    return set_paused(batch, false);
}

int rq_batch_ask_to_stop(rq_batch *batch)
{
    int err = rq_batch_check(batch);
    if (!err)
        rq_stop_source_ask(&batch->stop);
    return err;
}

int64_t rq_batch_cancel_all(rq_batch *batch)
{
    int err = rq_batch_check(batch);
    if (err)
        return err;
    rq_lock(&batch->lock);
    size_t count = rq_batch_skip_waiting(batch, -ECANCELED);
    rq_batch_unlock_and_wake(batch);
    return (int64_t)count;
}
