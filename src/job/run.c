/* run.c - runs a job's steps and decides after each what comes next, or drops a waiting job. */
#include "job/run.h"

#include "job/finish.h"
#include "queue/service.h"
#include "sched/task/context.h"

#include <stdarg.h>
#include <stdio.h>

/* For the job's own step, during which .runner does not change. */
static struct attempt *attempt_of(const rq_job *job)
{
    return &rq_container_of(job->runner, struct run, context)->attempt;
}

static void describe(struct rq_context *context, bool is_overrun, struct rq_description *out)
{
    (void)is_overrun;
    struct run *run = rq_container_of(context, struct run, context);
    rq_job_label(run->description, run->job->id, rq_job_name(run->job),
                 run->step ? run->step - run->job->steps : -1, run->step ? run->step->name : NULL);
    out->task_name = run->description;
}

static struct rq_stops stops_of(const struct rq_context *context)
{
    return rq_job_stops(rq_container_of(context, struct run, context)->job);
}

static const struct rq_context_ops step_ops = {.describe = describe};

static inline void call_step(void *argument)
{
    struct run *run = argument;
    int error = run->step->fn(run->job, run->job->arg);
    if (rq_unlikely(error)) /* else it keeps the error of rq_job_set_result() */
        run->attempt.error = error;
}

static void call_on_step_done(void *argument)
{
    struct run *run = argument;
    int error = run->job->on_step_done(run->job, run->job->step, run->job->arg);
    if (error)
        run->attempt.error = error;
}

static void call_back(void *argument)
{
    rq_job_call_back(((struct run *)argument)->job);
}

/* Run @body, which calls the program's @function. Only a step can be stopped. All the parts of a
 * job keep one id, so a lock can span steps. */
static RQ_ALWAYS_INLINE void run_part(struct run *run, rq_fn body, void (*function)(void))
{
    struct rq_task_info info = {.id = rq_load_relaxed(&run->context.id),
                                .function = (rq_fn)function,
                                .limit_ns = run->job->dispatcher->opts.watchdog_ns,
                                .scope = body == call_step ? NULL : &rq_no_scope};
    rq_context_run(&run->context, info, body, run);
}

static inline void run_step(struct run *run)
{
    rq_job *job = run->job;
    run->step = &job->steps[job->step];
    run->attempt = (struct attempt){0};
    run_part(run, call_step, (void (*)(void))run->step->fn);
    if (job->on_step_done && !run->attempt.error) {
        rq_fence();
        rq_context_forget(&run->context);
        run_part(run, call_on_step_done, (void (*)(void))job->on_step_done);
    }
}

static uint64_t backoff_of(const rq_job *job)
{
    uint64_t pause = job->steps[job->step].backoff_ns;
    for (unsigned i = 1; i < job->failures && pause && pause < job->max_backoff_ns; i++)
        pause = rq_min(rq_time_add(pause, pause), job->max_backoff_ns);
    uint64_t hash = rq_job_table_hash(&job->dispatcher->admission.table, &job->id);
    uint8_t chance = (uint8_t)(hash >> job->failures % 8 * 8);
    return rq_time_add(pause, pause / 1024 * chance);
}

/* With the job's lock held, once its retry is in the queue. The submitter of the retry and the
 * retry itself both call this, and whichever comes first makes the change. */
static inline void begin_back_off(rq_job *job)
{
    if (rq_likely(!job->retry_pending))
        return;
    job->retry_pending = false;
    job->state = RQ_JOB_WAITING;
    job->task = NULL;
    atomic_fetch_add(&job->dispatcher->admission.retried, 1); /* pairs with rq_jobs_waiting() */
}

/* The job's task has left the queue, so give the job @state. Called with the job's lock held, and
 * releases it. Return: the job's new state, or RQ_JOB_UNKNOWN if the task is a tombstone. */
static inline rq_job_state claim(rq_job *job, rq_job_state state, struct rq_context *runner)
{
    rq_job_reveal(job);
    begin_back_off(job);
    if (rq_unlikely(job->state != RQ_JOB_WAITING)) {
        rq_unlock(&job->lock);
        atomic_fetch_sub_explicit(&job->dispatcher->admission.tombstones, 1, memory_order_relaxed);
        rq_job_release(job);
        return RQ_JOB_UNKNOWN;
    }
    rq_task *task = job->task;
    job->state = state = rq_load_relaxed(&job->cancel_wanted) ? RQ_JOB_CANCELLED : state;
    job->runner = runner;
    rq_unlock(&job->lock);
    if (task)
        rq_task_release(task);
    return state;
}

/* Submit a pending retry, and release the reference that after_step() took. A submit may wake a
 * worker, so it is made without the job's lock, and the retry may start before it returns. */
static RQ_NOINLINE void submit_retry(rq_job *job)
{
    rq_task *task;
    rq_task_opts opts = {
        .priority = job->priority, .delay_ns = backoff_of(job), .scope = job->scope};
    unsigned step = job->step, failures = job->failures;
    int err = rq_submit(job->dispatcher->queue, rq_job_run, job, &opts, &task);
    rq_lock(&job->lock);
    if (err) {
        claim(job, err == -ESHUTDOWN ? RQ_JOB_CANCELLED : RQ_JOB_FAILED, NULL);
        rq_job_finish_waiting(job);
    } else {
        bool is_queued = job->retry_pending && job->step == step && job->failures == failures;
        bool is_cancelled = rq_load_relaxed(&job->cancel_wanted);
        if (is_queued && !is_cancelled) {
            begin_back_off(job);
            job->task = task;
            task = NULL;
        }
        rq_unlock(&job->lock);
        if (is_queued && is_cancelled)
            (void)rq_task_cancel(task); /* if this loses, claim() cancels the job */
        rq_task_release(task);
    }
    rq_job_release(job);
}

/* A step that fails once it is stopped has most likely failed for that reason. A shutdown's stop
 * drops no work, so after it a job goes on for as long as its steps succeed.
 * Return: the job's next state. */
static inline rq_job_state after_step(struct run *run)
{
    struct attempt *attempt = &run->attempt;
    int error = attempt->error;
    rq_job *job = run->job;
    bool is_stopped = error ? rq_job_is_asked_to_stop(job) : rq_job_scope_cause(job);
    bool retries =
        error && !is_stopped && !attempt->forgoes_retries && job->failures < run->step->retries;
    if (rq_unlikely(!error && attempt->message)) {
        rq_free(attempt->message);
        attempt->message = NULL;
    }
    if (retries && !job->pins_queue) { /* a shutdown waits for a pin, but not for a delayed task */
        job->pins_queue = true;
        rq_queue_pin(job->dispatcher->queue);
    }

    rq_lock(&job->lock);
    rq_context_forget(&run->context);
    char *old_message = job->message;
    job->message = attempt->message;
    struct rq_job_result *spare_result = attempt->result;
    if (spare_result && !error) {
        spare_result = job->result;
        job->result = attempt->result;
    }
    job->error = error;
    job->failures = error ? job->failures + 1 : 0;
    rq_job_state state = retries ? RQ_JOB_WAITING : error ? RQ_JOB_FAILED : RQ_JOB_RUNNING;
    if (!error && ++job->step == job->step_count)
        state = RQ_JOB_COMPLETED;
    else if (is_stopped || rq_load_relaxed(&job->cancel_wanted))
        state = RQ_JOB_CANCELLED;
    if (state == RQ_JOB_WAITING) {
        job->retry_pending = true;
        job->references++;
    } else {
        job->state = state;
    }
    rq_unlock(&job->lock);
    if (rq_unlikely(old_message))
        rq_free(old_message);
    if (spare_result)
        rq_job_result_release(spare_result);
    return state;
}

void rq_job_run(void *arg)
{
    rq_job *job = arg;
    struct run run; /* no initializer, which would clear .description for every job */
    run.job = job;
    rq_prefetch_range(job, sizeof *job + 128); /* the submitter wrote it, and the first steps */
    rq_lock(&job->lock);
    bool has_step = job->step < job->step_count;
    rq_job_state state = claim(job, has_step ? RQ_JOB_RUNNING : RQ_JOB_COMPLETED, &run.context);
    if (!state)
        return;
    rq_job_dequeued(job->dispatcher);
    run.context = (struct rq_context){.ops = &step_ops,
                                      .queue = job->dispatcher->queue,
                                      .stops_of = stops_of,
                                      .is_watched = true};
    rq_context_enter(&run.context, rq_current_strand());
    while (state == RQ_JOB_RUNNING) {
        run_step(&run);
        state = after_step(&run);
    }
    if (state != RQ_JOB_WAITING && (job->on_done || job->free_arg)) {
        run.step = NULL;
        run_part(&run, call_back, NULL);
        rq_fence();
        rq_context_forget(&run.context);
    }
    rq_context_leave(&run.context);
    if (state == RQ_JOB_WAITING)
        submit_retry(job);
    else
        rq_job_retire(job);
}

/* rq_dispatcher_cancel_all() counts the jobs that it drops, since the queue's count would include
 * tombstones. The queue drops them on the caller's stack, so each drop finds this counter in the
 * context just outside the queue's. */
struct drop_counter {
    struct rq_context context;
    int64_t dropped;
};

static const struct rq_context_ops drop_counter_mark;

int64_t rq_dispatcher_cancel_all(rq_dispatcher *dispatcher)
{
    int err = rq_dispatcher_check(dispatcher);
    if (err)
        return err;
    struct drop_counter counter = {0};
    rq_context_enter_callback(&counter.context, NULL);
    counter.context.ops = &drop_counter_mark;
    int64_t result = rq_queue_cancel_all(dispatcher->queue);
    rq_context_leave(&counter.context);
    return result < 0 ? result : counter.dropped;
}

void rq_job_drop(void *arg)
{
    rq_job *job = arg;
    bool has_expired =
        !job->failures && (rq_has_passed(job->expires_at) || rq_job_scope_cause(job) == ETIMEDOUT);
    rq_lock(&job->lock);
    if (!claim(job, has_expired ? RQ_JOB_EXPIRED : RQ_JOB_CANCELLED, NULL))
        return;
    struct rq_context *cause = rq_current_strand()->context->outer;
    if (cause && cause->ops == &drop_counter_mark)
        rq_container_of(cause, struct drop_counter, context)->dropped++;
    rq_job_finish_waiting(job);
}

rq_job_id rq_job_id_get(const rq_job *job)
{
    return job->id;
}

unsigned rq_job_attempt(const rq_job *job)
{
    return job->failures + 1;
}

bool rq_job_is_asked_to_stop(const rq_job *job)
{
    return rq_stops_cause(rq_job_stops(job));
}

int rq_job_fail(rq_job *job, int error, const char *format, ...)
{
    int saved_errno = errno; /* for %m */
    struct attempt *attempt = attempt_of(job);
    if (!attempt->message && !(attempt->message = rq_alloc(RQ_JOB_MESSAGE_SIZE)))
        return error;
    memset(attempt->message, 0, RQ_JOB_MESSAGE_SIZE); /* a status copies all of it */
    errno = saved_errno;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(attempt->message, RQ_JOB_MESSAGE_SIZE, format, args);
    va_end(args);
    return error;
}

void rq_job_forgo_retries(rq_job *job)
{
    attempt_of(job)->forgoes_retries = true;
}

int rq_job_set_result(rq_job *job, const void *bytes, size_t size)
{
    struct attempt *attempt = attempt_of(job);
    struct rq_job_result *result;
    int err = rq_job_result_create(&result, bytes, size);
    if (err)
        return attempt->error = rq_job_fail(job, err, "%s", rq_last_error());
    rq_job_result_release(attempt->result);
    attempt->result = result;
    return 0;
}

const void *rq_job_result(const rq_job *job, size_t *size)
{
    const struct rq_job_result *result = attempt_of(job)->result;
    if (!result)
        result = job->result;
    if (size)
        *size = result ? result->size : 0;
    return result && result->size ? result->bytes : NULL;
}
