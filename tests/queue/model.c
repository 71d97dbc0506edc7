/* model.c - random calls on a queue, each checked against a simple model.
 *
 * After every call the test waits for what the model says must follow, so both stay in step on any
 * machine. A job either ends at once or keeps its slot until the test releases it. Each round
 * begins with every worker held elsewhere, which is where an eager queue differs. */
#include "support/native.h"

#include <string.h>

enum {
    ROUNDS = 150,
    STEPS = 100,
    WORKERS = 4
};

enum stage {
    DELAYED,
    DUE,
    CLAIMED,
    RUNNING,
    DONE,
    CANCELLED,
    EXPIRED
};

struct job {
    rq_task_opts opts;
    bool holds_slot;
    rq_task *handle;
    /* What the model says. */
    enum stage stage;
    int place;      /* the lowest of a priority is first in line */
    int start_rank; /* how many started before it */
    /* What happened. */
    struct gate started, release, drops;
    int real_start_rank;
};

static struct round {
    rq_queue_opts opts;
    rq_queue *queue;
    bool paused, has_workers;
    struct job jobs[STEPS], *end;
    int starts;
    _Atomic int real_starts;
} now;

static struct rng rng;
static const char *const names[] = {"red", "green", "greenish"};

/* The model. */

static int slots(void)
{
    return now.opts.concurrency ? now.opts.concurrency : 1;
}

static bool is_waiting(const struct job *job, const char *name)
{
    return job->stage <= DUE && (!name || (job->opts.name && !strcmp(job->opts.name, name)));
}

static int count_waiting(const char *name)
{
    int count = 0;
    for (struct job *job = now.jobs; job < now.end; job++)
        count += is_waiting(job, name);
    return count;
}

static bool has_free_slot(void)
{
    int taken = 0;
    for (struct job *job = now.jobs; job < now.end; job++)
        taken += job->stage == CLAIMED || job->stage == RUNNING;
    return taken < slots();
}

static bool goes_before(const struct job *a, const struct job *b)
{
    if (now.opts.concurrency && a->opts.priority != b->opts.priority)
        return a->opts.priority > b->opts.priority;
    return a->place < b->place;
}

static struct job *next_to_start(void)
{
    struct job *next = NULL;
    for (struct job *job = now.jobs; job < now.end; job++)
        if (job->stage == DUE && (!next || goes_before(job, next)))
            next = job;
    return !now.paused && has_free_slot() && (now.has_workers || now.opts.eager) ? next : NULL;
}

static void advance_model(void)
{
    for (;;) {
        for (struct job *job = now.jobs; job < now.end; job++) {
            if (job->stage == CLAIMED && now.has_workers)
                job->stage = RUNNING;
            if (job->stage == RUNNING && (!job->holds_slot || gate_is_open(&job->release)))
                job->stage = DONE;
        }
        struct job *next = next_to_start();
        if (!next)
            return;
        next->stage = CLAIMED;
        next->start_rank = now.starts++;
    }
}

/* The comparison. */

static void run_job(void *arg)
{
    struct job *job = arg;
    job->real_start_rank = now.real_starts++;
    gate_open(&job->started);
    if (job->holds_slot)
        gate_wait(&job->release);
}

static void drop_job(void *arg)
{
    gate_open(&((struct job *)arg)->drops);
}

static void compare_job(struct job *job)
{
    static const rq_task_state states[] = {
        [DELAYED] = RQ_TASK_WAITING, [DUE] = RQ_TASK_WAITING, [CLAIMED] = RQ_TASK_RUNNING,
        [RUNNING] = RQ_TASK_RUNNING, [DONE] = RQ_TASK_DONE,   [CANCELLED] = RQ_TASK_CANCELLED,
        [EXPIRED] = RQ_TASK_EXPIRED};
    bool started = job->stage == RUNNING || job->stage == DONE;
    if (started)
        gate_wait(&job->started);
    if (job->stage == EXPIRED)
        gate_wait(&job->drops);
    assert_int_equal(gate_count(&job->started), started);
    assert_int_equal(gate_count(&job->drops), job->stage >= CANCELLED);
    if (started && slots() == 1)
        assert_int_equal(job->real_start_rank, job->start_rank);
    if (job->handle && job->stage >= DONE)
        assert_returns(rq_task_wait(job->handle, patiently()), started ? 0 : -ECANCELED);
    if (job->handle)
        assert_int_equal(rq_task_state_get(job->handle), states[job->stage]);
}

static void compare(void)
{
    advance_model();
    for (struct job *job = now.jobs; job < now.end; job++)
        compare_job(job);
    assert_returns(rq_queue_count(now.queue), count_waiting(NULL));
    const char *name = names[rng_below(&rng, COUNT(names))];
    assert_returns(rq_queue_count_named(now.queue, name), count_waiting(name));
}

/* The calls. */

static rq_task_opts random_options(void)
{
    rq_task_opts opts = {.priority = (int)rng_below(&rng, 4) + RQ_PRIORITY_IDLE,
                         .name = rng_one_in(&rng, 2) ? names[rng_below(&rng, COUNT(names))] : NULL,
                         .at_head = rng_one_in(&rng, 4)};
    if (rng_one_in(&rng, 6))
        opts.delay_ns = AN_HOUR;
    if (!now.has_workers)
        return opts; /* the rest would need a worker, or bring one in */
    if (!opts.delay_ns && rng_one_in(&rng, 5))
        opts.delay_ns = 1 + rng_below(&rng, RQ_US(100));
    if (rng_one_in(&rng, 8))
        opts.qos = RQ_QOS_USER_INITIATED;
    if (rng_one_in(&rng, 8))
        opts.expire_ns = now.paused || !has_free_slot() ? RQ_US(20) : AN_HOUR;
    return opts;
}

static void submit_job(void)
{
    struct job *job = now.end;
    bool plain = rng_one_in(&rng, 3), with_handle = rng_one_in(&rng, 2);
    *job = (struct job){.holds_slot = rng_one_in(&rng, 3)};
    if (!plain)
        job->opts = random_options();
    int result =
        plain ? rq_post(now.queue, run_job, job)
              : rq_submit(now.queue, run_job, job, &job->opts, with_handle ? &job->handle : NULL);
    bool full = now.opts.capacity && count_waiting(NULL) == (int)now.opts.capacity;
    assert_returns(result, full ? -EAGAIN : 0);
    if (full)
        return;

    int number = (int)(++now.end - now.jobs);
    job->place = job->opts.at_head ? -number : number;
    if (job->opts.delay_ns == AN_HOUR)
        return;
    job->stage = job->opts.expire_ns == RQ_US(20) ? EXPIRED : DUE;
    uint64_t due = now_ns() + job->opts.delay_ns;
    while (now_ns() <= due)
        continue;
}

static struct job *random_job(bool (*fits)(const struct job *))
{
    struct job *chosen = NULL;
    unsigned seen = 0;
    for (struct job *job = now.jobs; job < now.end; job++)
        if (fits(job) && rng_one_in(&rng, ++seen))
            chosen = job;
    return chosen;
}

static bool has_handle(const struct job *job)
{
    return job->handle;
}

static bool is_running(const struct job *job)
{
    return job->stage == RUNNING;
}

static void cancel_one(void)
{
    struct job *job = random_job(has_handle);
    if (!job)
        return;
    int refusal = job->stage < DONE ? -EBUSY : -EALREADY;
    assert_returns(rq_task_cancel(job->handle), is_waiting(job, NULL) ? 0 : refusal);
    if (is_waiting(job, NULL))
        job->stage = CANCELLED;
}

static void cancel_many(void)
{
    const char *name = rng_one_in(&rng, 5) ? NULL : names[rng_below(&rng, COUNT(names))];
    assert_returns(name ? rq_queue_cancel_named(now.queue, name) : rq_queue_cancel_all(now.queue),
                   count_waiting(name));
    for (struct job *job = now.jobs; job < now.end; job++)
        if (is_waiting(job, name))
            job->stage = CANCELLED;
}

static void release_one(void)
{
    struct job *job = random_job(is_running);
    if (job)
        gate_open(&job->release);
}

static void pause_or_resume(void)
{
    now.paused = rng_one_in(&rng, 3);
    assert_ok(now.paused ? rq_queue_pause(now.queue) : rq_queue_resume(now.queue));
}

static void try_to_drain(void)
{
    bool unfinished = false;
    for (struct job *job = now.jobs; job < now.end; job++)
        unfinished |= job->stage < DONE;
    assert_returns(rq_queue_drain(now.queue, unfinished ? 0 : patiently()),
                   unfinished ? -ETIMEDOUT : 0);
}

static void take_steps(unsigned count)
{
    static void (*const calls[])(void) = {
        submit_job,  submit_job,  submit_job,  submit_job,      submit_job,  submit_job,
        submit_job,  submit_job,  submit_job,  cancel_one,      cancel_one,  cancel_many,
        release_one, release_one, release_one, pause_or_resume, try_to_drain};
    while (count--) {
        calls[rng_below(&rng, COUNT(calls))]();
        compare();
    }
}

static void destroy_and_compare(void)
{
    now.paused = false;
    for (struct job *job = now.jobs; job < now.end; job++) {
        gate_open(&job->release);
        if (job->stage == DELAYED)
            job->stage = CANCELLED;
    }
    destroy(now.queue);
    advance_model();
    assert_int_equal(now.real_starts, now.starts);
    for (struct job *job = now.jobs; job < now.end; job++) {
        compare_job(job);
        rq_task_release(job->handle);
    }
}

static void play_round(int concurrency, rq_queue *blocker)
{
    struct hold every_worker = {0};
    for (int i = 0; i < WORKERS; i++)
        occupy(blocker, &every_worker);
    now = (struct round){.opts = {.concurrency = concurrency,
                                  .capacity = rng_one_in(&rng, 2) ? 1 + rng_below(&rng, 8) : 0,
                                  .eager = rng_one_in(&rng, 3),
                                  .fibers = rng_one_in(&rng, 2),
                                  .on_drop = drop_job}};
    now.end = now.jobs;
    now.queue = new_queue(&now.opts);
    unsigned steps_without_workers = rng_below(&rng, STEPS / 3);
    take_steps(steps_without_workers);

    gate_open(&every_worker.release);
    drain(blocker);
    now.has_workers = true;
    compare();
    take_steps(STEPS - steps_without_workers);
    destroy_and_compare();
}

static void play(int least_concurrency, int most_concurrency)
{
    rng = rng_seeded();
    CONFIGURE(.cpus = WORKERS, .max_threads = WORKERS);
    rq_queue *blocker = QUEUE(.concurrency = WORKERS);
    for (int round = 0; round < ROUNDS; round++)
        play_round(least_concurrency + round % (most_concurrency - least_concurrency + 1), blocker);
    destroy(blocker);
}

static void promises_1_2_3_serial_queues_match_the_model(void)
{
    play(0, 0);
}

static void promises_1_2_3_concurrent_queues_match_the_model(void)
{
    play(1, WORKERS - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(promises_1_2_3_serial_queues_match_the_model),
        ringq_test(promises_1_2_3_concurrent_queues_match_the_model),
    };
    return RUN_TESTS(tests);
}
