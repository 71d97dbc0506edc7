/* jobs.c - an episode on a dispatcher. */
#include "stress/stress.h"

#include <string.h>

enum {
    STEPS = 3
};

struct office {
    rq_dispatcher *dispatcher;
    rq_dispatcher_opts opts;
    atomic_int running;
    _Atomic uint64_t accepted, freed;
    atomic_bool is_closing; /* no cancel is under way, and none will come */
};

struct job {
    struct office *office;
    struct rng rng;
    uint64_t due, expiry;
    unsigned steps_done;
    bool in_step, is_done, stepped_while_closing;
};

static int step(rq_job *handle, void *arg)
{
    struct job *job = arg;
    CHECK(!job->in_step && !job->is_done && now_ns() >= job->due);
    CHECK(add(&job->office->running, 1) < job->office->opts.concurrency);
    job->in_step = true;
    job->stepped_while_closing = peek(&job->office->is_closing) && !rq_job_is_asked_to_stop(handle);
    dawdle(&job->rng);
    job->in_step = false;
    add(&job->office->running, -1);
    add(&tasks_done, 1);
    if (rng_one_in(&job->rng, 6))
        return rq_job_fail(handle, -EIO, "attempt %u", rq_job_attempt(handle));
    job->steps_done++;
    return 0;
}

static void note_done(const rq_job_status *status, void *arg)
{
    struct job *job = arg;
    CHECK(!job->in_step && !job->is_done && status->step == job->steps_done);
    CHECK(status->state >= RQ_JOB_COMPLETED);
    CHECK((status->state == RQ_JOB_COMPLETED) == (job->steps_done == STEPS));
    CHECK(status->state != RQ_JOB_CANCELLED || !job->stepped_while_closing);
    if (status->state == RQ_JOB_EXPIRED)
        CHECK(job->expiry && now_ns() >= job->due + job->expiry && !job->steps_done);
    job->is_done = true;
}

static void free_job(void *arg)
{
    struct job *job = arg;
    CHECK(job->is_done);
    add(&job->office->freed, 1);
    free(job);
}

/* Return: its id, which is all zero if it was refused. */
static rq_job_id submit(struct office *office, struct rng *rng)
{
    struct job *job = zeroed(sizeof *job);
    rq_job_step steps[STEPS] = {{.fn = step, .retries = 2, .backoff_ns = some_time(rng) / 4},
                                {.fn = step, .retries = 1},
                                {.fn = step}};
    rq_job_opts opts = {.steps = steps,
                        .step_count = STEPS,
                        .arg = job,
                        .on_done = note_done,
                        .free_arg = free_job};
    opts.delay_ns = rng_one_in(rng, 4) ? some_time(rng) : 0;
    opts.expire_ns = rng_one_in(rng, 4) ? some_time(rng) : 0;
    opts.priority = rng_one_in(rng, 4) ? RQ_PRIORITY_HIGH : RQ_PRIORITY_NORMAL;
    *job = (struct job){.office = office,
                        .rng = rng_split(rng),
                        .due = now_ns() + opts.delay_ns,
                        .expiry = opts.expire_ns};
    rq_job_id id;
    int err = rng_one_in(rng, 2)
                  ? rq_job_submit(office->dispatcher, &opts, &id)
                  : rq_job_submit_wait(office->dispatcher, &opts, &id, some_deadline(rng));
    if (err) {
        CHECK(((err == -EAGAIN || err == -ETIMEDOUT) && office->opts.capacity) || is_excused(err));
        free(job);
    } else {
        add(&office->accepted, 1);
    }
    return id;
}

static void follow(rq_dispatcher *dispatcher, rq_job_id id, struct rng *rng)
{
    rq_job_status status;
    uint64_t deadline = some_deadline(rng);
    if (rng_one_in(rng, 2)) {
        int err = rq_job_cancel(dispatcher, id);
        CHECK(!err || err == -EBUSY || err == -EALREADY || err == -ENOENT);
        if (rq_job_status_get(dispatcher, id, &status) == 0 && !err)
            CHECK(status.state == RQ_JOB_CANCELLED);
        return;
    }
    int64_t err = PERSIST(rq_job_wait(dispatcher, id, &status, deadline));
    if (err == -ECANCELED)
        CHECK(status.state > RQ_JOB_COMPLETED);
    else if (err != -ENOENT && !TIMES_OUT(err, deadline))
        CHECK(status.state == RQ_JOB_COMPLETED);
}

static void use_office(struct rng *rng, void *context)
{
    struct office *office = context;
    rq_job_id ids[8] = {0};
    for (unsigned count = some_count(rng); count--;) {
        ids[count % COUNT(ids)] = submit(office, rng);
        dawdle(rng);
        if (rng_one_in(rng, 3))
            follow(office->dispatcher, ids[rng_below(rng, COUNT(ids))], rng);
        if (rng_one_in(rng, 64))
            CHECK(rq_dispatcher_cancel_all(office->dispatcher) >= 0);
    }
}

static bool has_queue_named(const char *name)
{
    rq_snapshot *snapshot;
    bool found = false;
    MUST(rq_snapshot_create(&snapshot));
    for (size_t i = 0; i < snapshot->queue_count; i++)
        found |= strcmp(snapshot->queues[i]->name, name) == 0;
    rq_snapshot_destroy(snapshot);
    return found;
}

/* A destroy whose wait is given up goes on by itself, and must not be repeated. Under a shortage
 * episodes play alone, so no other queue has this one's name. */
static void close_office(struct office *office)
{
    atomic_store(&office->is_closing, true);
    int err = rq_dispatcher_destroy(office->dispatcher);
    CHECK(!err || is_excused(err));
    while (err && has_queue_named(office->opts.name))
        rq_sleep(RQ_MS(1));
}

void play_jobs(struct rng *rng, void *stage)
{
    (void)stage;
    struct office office = {.opts = {.name = "office", .qos = some_class(rng)}};
    office.opts.concurrency = 1 + (int)rng_below(rng, 4);
    office.opts.capacity = rng_one_in(rng, 2) ? 1 + rng_below(rng, 8) : 0;
    office.opts.keep = 1 + rng_below(rng, 64);
    office.opts.fibers = rng_one_in(rng, 2);
    MUST(rq_dispatcher_create(&office.dispatcher, &office.opts));
    run_actors(rng, 1 + rng_below(rng, 3), use_office, &office);
    if (rng_one_in(rng, 2)) {
        rq_dispatcher_stats counts;
        AWAIT(rng, rq_dispatcher_drain(office.dispatcher, deadline));
        MUST(rq_dispatcher_stats_get(office.dispatcher, &counts));
        CHECK(!counts.waiting && !counts.running);
        CHECK(counts.completed + counts.failed + counts.expired + counts.cancelled ==
              peek(&office.accepted));
    }
    close_office(&office);
    CHECK(peek(&office.freed) == peek(&office.accepted));
}
