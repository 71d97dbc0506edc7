/* submit.c - accepts or refuses jobs. */
#include "base/clock.h"
#include "base/options.h"
#include "job/finish.h"
#include "job/records.h"
#include "job/room.h"
#include "job/run.h"

#define DEFAULT_MAX_BACKOFF_NS RQ_SEC(60)

/* A plain post is cheapest, but a cancel cannot take it out of the queue. Beyond this many husks,
 * new jobs get handles, so that submits and cancels cannot fill the memory of a stuck dispatcher.
 */
enum {
    HUSKS_TOLERATED = RQ_TUNED(1024, 2)
};

static int check_steps(const rq_job_opts *opts)
{
    if (!opts->steps)
        return rq_fail(EINVAL, "steps is NULL");
    if (!opts->step_count || opts->step_count > RQ_JOB_STEPS_MAX)
        return rq_failf(EINVAL, "step_count is %zu, but must be 1 to %d", opts->step_count,
                        RQ_JOB_STEPS_MAX);
    for (size_t i = 0; i < opts->step_count; i++)
        if (!opts->steps[i].fn)
            return rq_failf(EINVAL, "step %zu has no function to run", i);
    return 0;
}

/* With the front's lock held, as for all up to admit(). */
static rq_job *new_job(rq_dispatcher *dispatcher, const rq_job_opts *opts)
{
    size_t name_length = opts->name ? strlen(opts->name) : 0;
    size_t steps_size = opts->step_count * sizeof *opts->steps;
    rq_job *job = rq_job_record_new(dispatcher, sizeof *job + steps_size + name_length + 1);
    if (!job)
        return NULL;
    struct rq_item *next = dispatcher->front.stale.first;
    uint32_t size = job->size;
    *job = (rq_job){
        .references = 1,
        .state = RQ_JOB_WAITING,
        .step_count = (uint16_t)opts->step_count,
        .dispatcher = dispatcher,
        .arg = opts->arg,
        .on_done = opts->on_done,
        .free_arg = opts->free_arg,
        .expires_at = RQ_FOREVER,
        .max_backoff_ns = opts->max_backoff_ns ? opts->max_backoff_ns : DEFAULT_MAX_BACKOFF_NS,
        .likely_next = next ? rq_container_of(next, rq_job, item) : NULL,
        .priority = opts->priority,
        .size = size,
    };
    memcpy(job->steps, opts->steps, steps_size);
    if (name_length)
        memcpy(rq_job_name(job), opts->name, name_length);
    rq_job_name(job)[name_length] = '\0';
    return job;
}

static int enqueue(rq_dispatcher *dispatcher, rq_job *job, const rq_job_opts *opts)
{
    if (!opts->delay_ns && !opts->expire_ns && !opts->priority &&
        rq_load_relaxed(&dispatcher->front.husks) < HUSKS_TOLERATED)
        return rq_post(dispatcher->queue, rq_job_run, job);
    if (opts->expire_ns)
        job->expires_at = rq_after(rq_time_add(opts->delay_ns, opts->expire_ns));
    rq_task_opts task = {
        .priority = opts->priority, .delay_ns = opts->delay_ns, .expire_ns = opts->expire_ns};
    return rq_submit(dispatcher->queue, rq_job_run, job, &task, &job->task);
}

static RQ_NOINLINE void take_back(rq_dispatcher *dispatcher, rq_job *job)
{
    struct rq_wakes wakes = {0};
    rq_job_table_remove(&dispatcher->front.table, job);
    rq_lock(&dispatcher->ledger.lock);
    rq_add_relaxed(&dispatcher->front.accepted, -1);
    if (!rq_jobs_unfinished(dispatcher))
        rq_pick_all(&dispatcher->ledger.drainers, &wakes);
    rq_unlock(&dispatcher->ledger.lock);
    rq_wake(&wakes);
    rq_free(job);
}

static int accept_job(rq_dispatcher *dispatcher, const rq_job_opts *opts, rq_job_id *id)
{
    struct rq_job_front *front = &dispatcher->front;
    struct rq_id_supply *supply = &front->supply;
    int err = supply->left ? 0 : rq_id_supply_refill(supply);
    if (err)
        return err;
    rq_job *job = new_job(dispatcher, opts);
    if (job)
        *id = job->id = supply->ids[--supply->left];
    if (!job || !rq_job_table_add(&front->table, job)) {
        rq_free(job);
        return rq_fail(ENOMEM, "no memory for the job");
    }
    if (supply->left)
        rq_job_table_prefetch(&front->table, &supply->ids[supply->left - 1]);
    rq_add_relaxed(&front->accepted, 1); /* before it can finish; the queue's lock publishes this */
    if ((err = enqueue(dispatcher, job, opts)))
        take_back(dispatcher, job);
    return err;
}

/* @deadline is NULL for a submit that does not wait. */
static int find_room(rq_dispatcher *dispatcher, const uint64_t *deadline)
{
    for (;;) {
        if (dispatcher->front.closed)
            return rq_fail(ESHUTDOWN, "the dispatcher is being destroyed");
        if (rq_likely(rq_has_room_for_job(dispatcher)))
            return 0;
        if (!deadline)
            return rq_fail(EAGAIN, "the dispatcher is full");
        if (rq_holds_up_jobs(dispatcher, NULL))
            return rq_fail(EDEADLK, "the dispatcher is full, and the caller holds its jobs up");
        int err = rq_await_room_for_job(dispatcher, *deadline);
        if (err)
            return err;
    }
}

static int admit(rq_dispatcher *dispatcher, const rq_job_opts *opts, rq_job_id *id,
                 const uint64_t *deadline)
{
    rq_lock(&dispatcher->front.lock);
    if (rq_likely(!dispatcher->front.closed && rq_has_room_for_job(dispatcher))) {
        int err = accept_job(dispatcher, opts, id);
        rq_unlock(&dispatcher->front.lock);
        return err;
    }
    rq_dispatcher_hold(dispatcher);
    int err = find_room(dispatcher, deadline);
    bool wastes_room = !err && (err = accept_job(dispatcher, opts, id));
    rq_unlock(&dispatcher->front.lock);
    if (wastes_room)
        rq_offer_room_for_job(dispatcher);
    rq_dispatcher_let_go(dispatcher);
    return err;
}

static int check_and_admit(rq_dispatcher *dispatcher, const rq_job_opts *opts, size_t opts_size,
                           rq_job_id *id, const uint64_t *deadline)
{
    rq_job_opts copy;
    int err = rq_dispatcher_check(dispatcher);
    if (err || (err = rq_options_read(&opts, opts_size, &copy)) || (err = check_steps(opts)))
        return err;
    int name_length = rq_name_length(opts->name);
    return name_length < 0 ? name_length : admit(dispatcher, opts, id, deadline);
}

static int submit(rq_dispatcher *dispatcher, const rq_job_opts *opts, size_t opts_size,
                  rq_job_id *id, const uint64_t *deadline)
{
    rq_job_id unwanted;
    int err = check_and_admit(dispatcher, opts, opts_size, id ? id : &unwanted, deadline);
    if (err && id)
        *id = (rq_job_id){0};
    return err;
}

int rq_job_submit_sized(rq_dispatcher *dispatcher, const rq_job_opts *opts, size_t opts_size,
                        rq_job_id *id)
{
    return submit(dispatcher, opts, opts_size, id, NULL);
}

int rq_job_submit_wait_sized(rq_dispatcher *dispatcher, const rq_job_opts *opts, size_t opts_size,
                             rq_job_id *id, uint64_t deadline_ns)
{
    return submit(dispatcher, opts, opts_size, id, &deadline_ns);
}
