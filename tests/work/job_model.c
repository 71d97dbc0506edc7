/* job_model.c - random jobs, meddled with by several threads. Whatever the timing, each job's steps
 * must follow its script, and its one outcome must be one that its history allows. */
#include "job_fixture.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    ROUNDS = 30,
    CLIENTS = 3,
    JOBS_EACH = 250,
    MOST_STEPS = 4
};

struct script {
    rq_job_step steps[MOST_STEPS];
    unsigned failures_planned[MOST_STEPS];
    unsigned step_count;
    bool naps, may_expire, accepted;
    uint64_t due;
    rq_job_id id;
    atomic_bool cancel_tried;
    atomic_uint last_step_allowed;

    /* Plain, so that ThreadSanitizer checks the order of steps, callbacks and waiters. */
    unsigned step, failures, runs, callbacks;
    rq_job_state outcome;
};

struct client {
    struct user_thread thread;
    struct rng rng;
    struct script scripts[JOBS_EACH];
};

static struct occupancy occupancy;
static atomic_bool sweeping; /* any waiting job may be cancelled */

static int play_step(rq_job *job, void *arg)
{
    struct script *script = arg;
    occupancy_enter(&occupancy);
    rq_job_id id = rq_job_id_get(job);
    assert_memory_equal(&id, &script->id, sizeof id);
    assert_true(now_ns() >= script->due);
    assert_int_equal(script->callbacks, 0);
    assert_true(script->step <= script->last_step_allowed);
    assert_int_equal(rq_job_attempt(job), script->failures + 1);
    if (script->naps)
        rq_sleep(RQ_US(20));
    script->runs++;
    bool fails = script->failures < script->failures_planned[script->step];
    script->failures = fails ? script->failures + 1 : 0;
    script->step += !fails;
    occupancy_leave(&occupancy);
    return fails ? fail_with_eio(job, NULL) : 0;
}

static void judge_outcome(const rq_job_status *status, void *arg)
{
    struct script *script = arg;
    assert_int_equal(script->callbacks++, 0);
    assert_int_equal(status->step, script->step);
    assert_int_equal(status->failures, script->failures);
    assert_int_equal(status->error, script->failures ? -EIO : 0);
    assert_int_equal(status_of(status->id).state, script->outcome = status->state);
    if (script->step == script->step_count)
        assert_int_equal(status->state, RQ_JOB_COMPLETED);
    else if (script->failures > script->steps[script->step].retries)
        assert_true(status->state == RQ_JOB_FAILED ||
                    (status->state == RQ_JOB_CANCELLED && script->cancel_tried));
    else if (status->state == RQ_JOB_EXPIRED)
        assert_true(script->may_expire && !script->runs);
    else
        assert_true(status->state == RQ_JOB_CANCELLED && (script->cancel_tried || sweeping));
}

static void count_free(void *arg)
{
    assert_int_equal(((struct script *)arg)->callbacks++, 1);
}

static void submit_script(struct script *script, struct rng *rng)
{
    script->step_count = 1 + rng_below(rng, MOST_STEPS);
    script->last_step_allowed = script->step_count - 1;
    script->naps = rng_one_in(rng, 8);
    script->may_expire = rng_one_in(rng, 6);
    for (unsigned i = 0; i < script->step_count; i++) {
        script->steps[i] = (rq_job_step){
            .fn = play_step, .retries = rng_below(rng, 3), .backoff_ns = rng_below(rng, 50000)};
        script->failures_planned[i] = rng_one_in(rng, 4) ? rng_below(rng, 4) : 0;
    }
    rq_job_opts opts = {.steps = script->steps,
                        .step_count = script->step_count,
                        .arg = script,
                        .on_done = judge_outcome,
                        .free_arg = count_free,
                        .delay_ns = rng_one_in(rng, 6) ? rng_below(rng, 200000) : 0,
                        .expire_ns = script->may_expire ? 1 + rng_below(rng, 100000) : 0};
    script->due = now_ns() + opts.delay_ns;
    bool waits = !rng_one_in(rng, 4);
    int err = waits ? rq_job_submit_wait(dispatcher, &opts, &script->id, patiently())
                    : rq_job_submit(dispatcher, &opts, &script->id);
    assert_true(!err || (!waits && err == -EAGAIN));
    script->accepted = !err;
}

static void try_to_cancel(struct script *script)
{
    script->cancel_tried = true;
    int err = rq_job_cancel(dispatcher, script->id);
    if (!err) {
        assert_int_equal(script->callbacks, 2);
        assert_int_equal(script->outcome, RQ_JOB_CANCELLED);
    } else if (err == -EBUSY) {
        rq_job_status status = status_of(script->id);
        if (status.state == RQ_JOB_RUNNING)
            script->last_step_allowed = status.step;
        assert_int_not_equal(status.state, RQ_JOB_WAITING);
    } else {
        assert_true(err == -EALREADY || err == -ENOENT);
    }
}

static void wait_for(struct script *script)
{
    rq_job_status status;
    int err = rq_job_wait(dispatcher, script->id, &status, patiently());
    assert_int_equal(script->callbacks, 2);
    if (err == -ENOENT)
        return;
    assert_int_equal(status.state, script->outcome);
    assert_returns(err, status.state == RQ_JOB_COMPLETED ? 0 : -ECANCELED);
}

static void run_client(void *arg)
{
    struct client *client = arg;
    struct rng *rng = &client->rng;
    for (unsigned i = 0; i < JOBS_EACH; i++) {
        submit_script(&client->scripts[i], rng);
        struct script *recent = &client->scripts[i - rng_below(rng, i < 8 ? i + 1 : 8)];
        unsigned deed = rng_below(rng, 100);
        if (recent->accepted && deed < 20)
            try_to_cancel(recent);
        else if (recent->accepted && deed < 35)
            wait_for(recent);
        else if (deed == 99 && sweeping)
            assert_in_range(rq_dispatcher_cancel_all(dispatcher), 0, CLIENTS * JOBS_EACH);
        else
            assert_true(counts_now().waiting <= CLIENTS * JOBS_EACH);
    }
}

static void play_round(struct rng *rng)
{
    struct client *clients = calloc(CLIENTS, sizeof *clients);
    occupancy.limit = 1 + (int)rng_below(rng, 5);
    sweeping = rng_one_in(rng, 3);
    bool drains = !sweeping;
    DISPATCHER(.concurrency = occupancy.limit, .fibers = rng_one_in(rng, 2),
               .capacity = rng_one_in(rng, 2) ? 1 + rng_below(rng, 20) : 0,
               .keep = 1 + rng_below(rng, 100));
    for (int i = 0; i < CLIENTS; i++) {
        clients[i].rng = rng_split(rng);
        start_thread(&clients[i].thread, run_client, &clients[i]);
    }
    for (int i = 0; i < CLIENTS; i++)
        join_thread(&clients[i].thread);
    if (drains)
        assert_ok(rq_dispatcher_drain(dispatcher, patiently()));
    rq_dispatcher_stats counts = counts_now();
    destroy_dispatcher();

    uint64_t seen[RQ_JOB_CANCELLED + 1] = {0};
    for (int i = 0; i < CLIENTS * JOBS_EACH; i++) {
        const struct script *script = &clients[i / JOBS_EACH].scripts[i % JOBS_EACH];
        assert_int_equal(script->callbacks, script->accepted ? 2 : 0);
        seen[script->outcome]++;
    }
    assert_int_equal(counts.waiting + counts.running + counts.completed + counts.failed +
                         counts.expired + counts.cancelled,
                     CLIENTS * JOBS_EACH - seen[RQ_JOB_UNKNOWN]);
    if (drains) {
        rq_dispatcher_stats wanted = {.completed = seen[RQ_JOB_COMPLETED],
                                      .failed = seen[RQ_JOB_FAILED],
                                      .expired = seen[RQ_JOB_EXPIRED],
                                      .cancelled = seen[RQ_JOB_CANCELLED]};
        assert_memory_equal(&counts, &wanted, sizeof counts);
    }
    free(clients);
}

static void every_accepted_job_follows_its_script_to_one_outcome(void)
{
    struct rng rng = rng_seeded();
    for (int round = 0; round < ROUNDS; round++)
        play_round(&rng);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(every_accepted_job_follows_its_script_to_one_outcome),
    };
    return RUN_TESTS(tests);
}
