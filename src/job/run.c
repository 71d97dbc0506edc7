/* run.c - runs a job's steps, and decides after each what comes next. */
#include "job/run.h"

#include "job/finish.h"
#include "job/records.h"
#include "job/room.h"
#include "queue/scope.h"
#include "sched/worker.h"

#include <stdarg.h>
#include <stdio.h>

/* To the watchdog each step is a task of its own, which stands in for the queue's task. */
struct run {
    struct rq_subject subject;
    struct rq_scope *scope; /* the queue's task */
    rq_job *job;
    const rq_job_step *step;           /* NULL during the callbacks */
    char description[RQ_NAME_MAX + 1]; /* the supervisor's */
};

static void describe(struct rq_subject *subject, bool callback_wanted, struct rq_description *out)
{
    struct run *run = rq_container_of(subject, struct run, subject);
    rq_scope_hooks.describe(&run->scope->subject, callback_wanted, out);

    char id[RQ_JOB_ID_TEXT_SIZE], step[112] = "callbacks";
    const char *name = rq_job_name(run->job), *step_name = run->step ? run->step->name : NULL;
    if (run->step)
        (void)snprintf(step, sizeof step, "step %td%s%s", run->step - run->job->steps,
                       step_name ? " " : "", step_name ? step_name : "");
    (void)snprintf(run->description, sizeof run->description, "%s%s%.100s: %s",
                   rq_job_id_format(run->job->id, id), *name ? " " : "", name, step);
    out->task_name = run->description;
    out->function = run->step ? (rq_fn)(void (*)(void))run->step->fn : NULL;
}

static void on_first_suspension(struct rq_subject *subject)
{
    struct rq_scope *scope = rq_container_of(subject, struct run, subject)->scope;
    if (!scope->was_suspended) /* in an earlier step */
        rq_scope_hooks.on_first_suspension(&scope->subject);
}

static const struct rq_subject_hooks hooks = {describe, on_first_suspension};

/* End what the watchdog is timing, and take the job's lock. */
static inline void stop_watch_and_lock(struct run *run)
{
    rq_task_end(run->subject.worker);
    rq_lock(&run->job->lock);
    rq_task_forget(run->subject.worker);
}

static inline void start_watch(struct run *run, const rq_job_step *step)
{
    run->step = step;
    rq_task_begin(run->subject.worker, &run->subject, run->scope->queue->watchdog_ns);
}

static inline void hand_watch_back(struct run *run)
{
    run->scope->subject.worker = run->subject.worker;
    rq_task_begin(run->subject.worker, &run->scope->subject, 0);
}

static uint64_t backoff_of(const rq_job *job)
{
    uint64_t pause = job->steps[job->step].backoff_ns;
    for (unsigned i = 1; i < job->failures && pause && pause < job->max_backoff_ns; i++)
        pause = rq_min(rq_time_add(pause, pause), job->max_backoff_ns);
    uint8_t chance = job->id.bytes[10 + job->failures % 6]; /* the last six are wholly random */
    return rq_time_add(pause, pause / 1024 * chance);
}

/* With the job's lock held, as for the next two. Return: the job's new state. */
static rq_job_state retry(rq_job *job)
{
    rq_dispatcher *dispatcher = job->dispatcher;
    rq_task_opts opts = {.priority = job->priority, .delay_ns = backoff_of(job)};
    int err = rq_submit(dispatcher->queue, rq_job_run, job, &opts, &job->task);
    if (err)
        return err == -ESHUTDOWN ? RQ_JOB_CANCELLED : RQ_JOB_FAILED;
    atomic_fetch_add(&dispatcher->front.returned, 1); /* pairs with rq_jobs_waiting() */
    return RQ_JOB_WAITING;
}

static RQ_NOINLINE void note_result(rq_job *job, int error)
{
    rq_free(job->message);
    job->message = error ? job->next_message : NULL;
    if (!error)
        rq_free(job->next_message);
    job->next_message = NULL;
    job->error = error;
    job->failures = error ? job->failures + 1 : 0;
}

static inline rq_job_state after_step(rq_job *job, int error)
{
    bool may_retry = !job->forgoes_retries && job->failures < job->steps[job->step].retries;
    job->forgoes_retries = false;
    if (rq_unlikely(error || job->error || job->next_message))
        note_result(job, error);
    if (error ? !may_retry : ++job->step == job->step_count)
        return error ? RQ_JOB_FAILED : RQ_JOB_COMPLETED;
    if (rq_load_relaxed(&job->cancel_wanted))
        return RQ_JOB_CANCELLED;
    return error ? retry(job) : RQ_JOB_RUNNING;
}

/* Called with the job's lock held, and releases it. Return: the state that it leaves the job in. */
static inline rq_job_state run_steps(struct run *run)
{
    rq_job *job = run->job;
    rq_job_state state = job->state = RQ_JOB_RUNNING;
    job->runner = run->scope;
    rq_unlock(&job->lock);
    rq_job_depart(job->dispatcher);
    while (state == RQ_JOB_RUNNING) {
        start_watch(run, &job->steps[job->step]);
        int error = run->step->fn(job, job->arg);
        stop_watch_and_lock(run);
        job->state = state = after_step(job, error);
        rq_unlock(&job->lock);
    }
    return state;
}

void rq_job_run(void *arg)
{
    rq_job *job = arg;
    struct run run; /* no initializer, which would clear .description for every job */
    run.subject = (struct rq_subject){&hooks, rq_this_worker};
    run.scope = run.subject.worker->locals;
    run.job = job;

    rq_job_prefetch(job);
    stop_watch_and_lock(&run);
    rq_job_prefetch(job->likely_next);
    if (!rq_job_claim(job) || run_steps(&run) == RQ_JOB_WAITING) {
        hand_watch_back(&run);
        return;
    }
    if (rq_job_has_callbacks(job)) {
        start_watch(&run, NULL);
        rq_job_call_back(job);
        stop_watch_and_lock(&run);
    } else {
        rq_lock(&job->lock);
    }
    hand_watch_back(&run);
    rq_job_retire(job);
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
    return rq_load_relaxed(&job->cancel_wanted);
}

int rq_job_fail(rq_job *job, int error, const char *format, ...)
{
    int saved_errno = errno; /* for %m */
    if (!job->next_message && !(job->next_message = rq_alloc(RQ_JOB_MESSAGE_SIZE)))
        return error;
    memset(job->next_message, 0, RQ_JOB_MESSAGE_SIZE); /* a status copies all of it */
    errno = saved_errno;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(job->next_message, RQ_JOB_MESSAGE_SIZE, format, args);
    va_end(args);
    return error;
}

void rq_job_forgo_retries(rq_job *job)
{
    job->forgoes_retries = true;
}
