/* submit.c - accepts or refuses jobs. */
#include "base/clock.h"
#include "base/options.h"
#include "base/tuning.h"
#include "job/finish.h"
#include "job/run.h"
#include "queue/service.h"

#define DEFAULT_MAX_BACKOFF_NS RQ_SEC(60)

/* A plain post is cheapest, but a cancel cannot take it out of the queue. Beyond this many
 * tombstones, new jobs get handles, so that submits and cancels cannot fill the memory of a stuck
 * dispatcher. */
enum {
    TOMBSTONES_TOLERATED = RQ_TUNED(1024, 2)
};

static int check_steps(const rq_job_opts *opts)
{
    if (!opts->steps)
        return rq_fail(EINVAL, "steps is NULL");
    if (!opts->step_count || opts->step_count > RQ_JOB_STEPS_MAX)
        return rq_failf(EINVAL, "step_count is %zu, but must be 1 to %d", opts->step_count,
                        RQ_JOB_STEPS_MAX);
    if (opts->first_step > opts->step_count)
        return rq_failf(EINVAL, "first_step is %zu, but the job has only %zu steps",
                        opts->first_step, opts->step_count);
    for (size_t i = 0; i < opts->step_count; i++)
        if (!opts->steps[i].fn)
            return rq_failf(EINVAL, "step %zu has no function to run", i);
    return 0;
}

static rq_job *new_job(rq_dispatcher *dispatcher, const rq_job_opts *opts, size_t name_length)
{
    size_t steps_size = opts->step_count * sizeof *opts->steps;
    rq_job *job = rq_alloc(sizeof *job + steps_size + name_length + 1);
    if (!job)
        return NULL;
    *job = (rq_job){
        .id = opts->id,
        .references = 2, /* the table's and the submitter's */
        .step = (uint16_t)opts->first_step,
        .outcome_seen = opts->on_done != NULL,
        .step_count = (uint16_t)opts->step_count,
        .dispatcher = dispatcher,
        .arg = opts->arg,
        .on_done = opts->on_done,
        .on_step_done = opts->on_step_done,
        .free_arg = opts->free_arg,
        .scope = opts->scope,
        .expires_at = RQ_FOREVER,
        .max_backoff_ns = opts->max_backoff_ns ? opts->max_backoff_ns : DEFAULT_MAX_BACKOFF_NS,
        .priority = opts->priority,
    };
    memcpy(job->steps, opts->steps, steps_size);
    if (name_length)
        memcpy(rq_job_name(job), opts->name, name_length);
    rq_job_name(job)[name_length] = '\0';
    return job;
}

/* With .admission.lock held. It reads the workers' cache line only when the answer is in doubt. */
static bool has_room(rq_dispatcher *dispatcher)
{
    struct rq_job_admission *admission = &dispatcher->admission;
    size_t capacity = dispatcher->opts.capacity;
    uint64_t at_most = rq_load_relaxed(&admission->accepted) +
                       rq_load_relaxed(&admission->retried) - admission->dequeued_seen;
    return at_most < capacity || rq_jobs_waiting(dispatcher) < capacity;
}

/* @deadline is NULL for a submit that does not wait. Return: 0 if the caller should try again. */
static int await_room(rq_dispatcher *dispatcher, const uint64_t *deadline)
{
    struct rq_job_admission *admission = &dispatcher->admission;
    if (!deadline)
        return rq_fail(EAGAIN, "the dispatcher is full");
    if (rq_holds_up_jobs(dispatcher, NULL))
        return rq_fail(EDEADLK, "the dispatcher is full, and the caller holds its jobs up");
    rq_lock(&admission->lock);
    /* Write the flag, then read the count; pairs with rq_job_dequeued(). */
    atomic_store(&dispatcher->history.room_is_wanted, true);
    int err = has_room(dispatcher) || rq_load_relaxed(&admission->closed)
                  ? 0
                  : rq_dispatcher_wait(dispatcher, &admission->room_waiters, &admission->lock,
                                       "room for a job", RQ_WAIT_STOPPABLE, *deadline);
    rq_unlock(&admission->lock);
    return err;
}

/* What keeps a job from being admitted. Removing it takes a system call, and so not the lock. */
enum obstacle {
    NONE,
    CLOSED,
    ID_TAKEN,
    NO_ROOM,
    NO_ID,
    TABLE_FULL
};

/* With .admission.lock held. */
static inline enum obstacle find_obstacle(rq_dispatcher *dispatcher, const rq_job_id *chosen)
{
    struct rq_job_admission *admission = &dispatcher->admission;
    if (rq_load_relaxed(&admission->closed))
        return CLOSED;
    if (chosen && rq_job_table_find(&admission->table, chosen))
        return ID_TAKEN;
    if (!has_room(dispatcher))
        return NO_ROOM;
    if (!chosen && !admission->supply.left)
        return NO_ID;
    return rq_job_table_is_full(&admission->table) ? TABLE_FULL : NONE;
}

/* Give @job an id unless it has one, enter it in the table and count it. */
static inline enum obstacle try_to_admit(rq_dispatcher *dispatcher, rq_job *job)
{
    struct rq_job_admission *admission = &dispatcher->admission;
    bool has_id = memcmp(&job->id, &(rq_job_id){0}, sizeof job->id) != 0;
    rq_lock(&admission->lock);
    enum obstacle obstacle = find_obstacle(dispatcher, has_id ? &job->id : NULL);
    if (!obstacle) {
        if (!has_id)
            job->id = admission->supply.ids[--admission->supply.left];
        job->is_in_table = true;
        rq_job_table_add(&admission->table, &job->id);
        if (admission->supply.left)
            rq_job_table_prefetch(&admission->table,
                                  &admission->supply.ids[admission->supply.left - 1]);
        rq_add_relaxed(&admission->accepted, 1); /* the queue's lock publishes this to workers */
    }
    rq_unlock(&admission->lock);
    return obstacle;
}

static int admit(rq_dispatcher *dispatcher, rq_job *job, const uint64_t *deadline)
{
    struct rq_job_admission *admission = &dispatcher->admission;
    enum obstacle obstacle = try_to_admit(dispatcher, job);
    if (rq_likely(!obstacle))
        return 0;
    int err = 0;
    rq_dispatcher_retain(dispatcher); /* it may be destroyed during a wait for room */
    do {
        if (obstacle == CLOSED)
            err = rq_fail(ESHUTDOWN, "the dispatcher is being destroyed");
        else if (obstacle == ID_TAKEN)
            err = rq_fail(EEXIST, "the dispatcher already knows a job with that id");
        else if (obstacle == NO_ROOM)
            err = await_room(dispatcher, deadline);
        else if (obstacle == NO_ID)
            err = rq_id_supply_refill(&admission->supply, &admission->lock);
        else if (!rq_job_table_fit(&admission->table, &admission->lock))
            err = rq_fail(ENOMEM, "no memory for the job");
    } while (!err && (obstacle = try_to_admit(dispatcher, job)));
    if (err && err != -EEXIST)
        atomic_fetch_add(&admission->refused, 1);
    if (err && obstacle != NO_ROOM)
        rq_offer_room_for_job(dispatcher); /* this caller may have been woken for it */
    rq_dispatcher_release(dispatcher);
    return err;
}

/* Undo admit(), for a job that the queue has refused. */
static void withdraw(rq_dispatcher *dispatcher, rq_job *job)
{
    struct rq_wakes wakes = {0};
    rq_queue *queue = dispatcher->queue;
    rq_queue_pin(queue); /* once the job is not counted, nothing else keeps the dispatcher */
    rq_lock(&dispatcher->admission.lock);
    rq_job_table_remove(&dispatcher->admission.table, &job->id);
    rq_lock(&dispatcher->history.lock);
    rq_add_relaxed(&dispatcher->admission.accepted, -1);
    bool destroys = rq_dispatcher_note_if_idle(dispatcher, &wakes);
    rq_unlock(&dispatcher->history.lock);
    rq_unlock(&dispatcher->admission.lock);
    rq_wake(&wakes);
    rq_scope_end_work_and_wake(job->scope);
    rq_offer_room_for_job(dispatcher);
    if (destroys)
        rq_queue_destroy_later(queue);
    rq_queue_unpin(queue);
}

/* Look-ups do not see the job yet, so its fields need no lock. */
static int enqueue(rq_dispatcher *dispatcher, rq_job *job, const rq_job_opts *opts)
{
    rq_queue *queue = dispatcher->queue;
    if (opts->scope)
        rq_scope_begin_work(opts->scope);
    else if (!opts->delay_ns && !opts->expire_ns && !opts->priority &&
             rq_load_relaxed(&dispatcher->admission.tombstones) < TOMBSTONES_TOLERATED)
        return rq_post(queue, rq_job_run, job);
    if (opts->expire_ns)
        job->expires_at = rq_after(rq_time_add(opts->delay_ns, opts->expire_ns));
    rq_task_opts task = {.priority = opts->priority,
                         .delay_ns = opts->delay_ns,
                         .expire_ns = opts->expire_ns,
                         .scope = opts->scope};
    if (!opts->delay_ns)
        return rq_submit(queue, rq_job_run, job, &task, &job->task);

    /* A destroy that began after admit() may have missed this task, and would wait out its delay.
     * Submit, then read .closed; pairs with rq_dispatcher_destroy() through the queue's lock. */
    task.name = RQ_DELAYED_JOB;
    rq_queue_pin(queue);
    int err = rq_submit(queue, rq_job_run, job, &task, &job->task);
    if (rq_load_relaxed(&dispatcher->admission.closed))
        rq_queue_cancel_delayed(queue, RQ_DELAYED_JOB);
    rq_queue_unpin(queue);
    return err;
}

static int check_and_submit(rq_dispatcher *dispatcher, const rq_job_opts *opts, size_t opts_size,
                            rq_job_id *id, const uint64_t *deadline)
{
    rq_job_opts copy;
    int err = rq_dispatcher_check(dispatcher);
    if (err || (err = rq_options_read(&opts, opts_size, &copy)) || (err = check_steps(opts)) ||
        (opts->scope && (err = rq_check_scope_option(opts->scope))))
        return err;
    int name_length = rq_name_length(opts->name);
    if (name_length < 0)
        return name_length;
    rq_job *job = new_job(dispatcher, opts, (size_t)name_length);
    if (!job)
        return rq_fail(ENOMEM, "no memory for the job");
    if (opts->result_size)
        err = rq_job_result_create(&job->result, opts->result, opts->result_size);
    if (!err && !(err = admit(dispatcher, job, deadline))) {
        *id = job->id;
        if ((err = enqueue(dispatcher, job, opts)))
            withdraw(dispatcher, job);
    }
    if (err) {
        rq_job_free(job);
        return err;
    }
    rq_lock(&job->lock);
    rq_job_reveal(job);
    bool is_last = --job->references == 0;
    rq_unlock(&job->lock);
    if (rq_unlikely(is_last))
        rq_job_free(job);
    return 0;
}

static int submit(rq_dispatcher *dispatcher, const rq_job_opts *opts, size_t opts_size,
                  rq_job_id *id, const uint64_t *deadline)
{
    rq_job_id unwanted;
    int err = check_and_submit(dispatcher, opts, opts_size, id ? id : &unwanted, deadline);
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
