/* batch_races.c - batches under many threads, on fibers, and at length. */
#include "batch_support.h"

#include <stdatomic.h>

enum {
    MEDDLERS = 3,
    STEPS = 300,
    ROUNDS = 24,
    SANITIZED = UNDER_ASAN + UNDER_TSAN,
    STREAMED = SANITIZED ? 20000 : 500000
};

static struct ledger {
    bool ran[MEDDLERS * STEPS], collected[MEDDLERS * STEPS];
    uint64_t count;
    int failures;
    bool ordered;
} ledger;

static struct occupancy in_callback = {.limit = 1};

struct meddler {
    rq_batch *batch;
    struct rng rng;
};

static int note_and_return(rq_unit *unit, void *status)
{
    assert_false(ledger.ran[rq_unit_index(unit)]);
    ledger.ran[rq_unit_index(unit)] = true;
    return *(int *)status;
}

static bool check_off(rq_batch *batch, const rq_unit_outcome *outcome, void *context)
{
    (void)batch, (void)context;
    occupancy_enter(&in_callback);
    assert_false(ledger.collected[outcome->index]);
    assert_int_equal(ledger.ran[outcome->index], !outcome->dropped);
    assert_true(!ledger.ordered || outcome->index == ledger.count);
    ledger.collected[outcome->index] = true;
    ledger.failures += outcome->status > 0;
    if (++ledger.count % 50 == 0)
        rq_sleep(RQ_US(10)); /* a fiber may go on elsewhere */
    occupancy_leave(&in_callback);
    return outcome->index % 97;
}

static void meddle(void *arg)
{
    struct meddler *self = arg;
    for (int i = 0; i < STEPS; i++) {
        int status = rng_one_in(&self->rng, 10), result = 0;
        switch (rng_below(&self->rng, 24)) {
        case 0:
            assert_ok(rq_batch_pause(self->batch));
            assert_true(rq_batch_cancel_all(self->batch) >= 0);
            assert_ok(rq_batch_resume(self->batch));
            break;
        case 1:
            result = rq_batch_wait(self->batch, patiently());
            break;
        case 2:
            result = rq_batch_next(self->batch, &(rq_unit_outcome){0}, patiently());
            break;
        default:
            result = rq_batch_add_wait(self->batch, note_and_return, &status, sizeof status, NULL,
                                       patiently());
        }
        assert_true(result >= 0 || result == -ECANCELED || result == -ENODATA);
    }
}

static void promise_1_every_unit_has_one_outcome_whoever_meddles(void)
{
    struct rng rng = rng_seeded();
    CATEGORY("c", .total_concurrency = 2);
    rq_queue *threads = QUEUE(.concurrency = MEDDLERS);
    rq_queue *fibers = QUEUE(.concurrency = MEDDLERS, .fibers = true);
    for (int round = 0; round < ROUNDS; round++) {
        ledger = (struct ledger){.ordered = rng_one_in(&rng, 2)};
        rq_batch *batch =
            BATCH(.concurrency = 1 + (int)rng_below(&rng, 4), .ordered = ledger.ordered,
                  .capacity = rng_below(&rng, 4) * rng_below(&rng, 4),
                  .category = rng_one_in(&rng, 2) ? "c" : NULL, .run_inline = rng_one_in(&rng, 6),
                  .on_done = check_off);
        struct meddler meddlers[MEDDLERS];
        for (int i = 0; i < MEDDLERS; i++)
            meddlers[i] = (struct meddler){batch, rng_split(&rng)};
        post(threads, meddle, &meddlers[0]);
        post(fibers, meddle, &meddlers[1]);
        meddle(&meddlers[2]);
        drain(threads);
        drain(fibers);

        uint64_t added = progress_of(batch).added;
        if (rng_one_in(&rng, 2)) {
            int result;
            while ((result = rq_batch_wait(batch, patiently())) == -ECANCELED) {
            }
            assert_int_equal(result, ledger.failures);
        }
        int failures_seen = ledger.failures, result = rq_batch_destroy(batch);
        assert_int_equal(result, ledger.failures - failures_seen);
        assert_int_equal(ledger.count, added);
    }
    destroy(threads);
    destroy(fibers);
}

static bool count(rq_batch *batch, const rq_unit_outcome *outcome, void *collected)
{
    (void)batch, (void)outcome;
    ++*(int *)collected;
    return true;
}

static void a_bounded_batch_streams_in_fixed_memory(void)
{
    enum {
        CAPACITY = 1000,
        WORKERS = 2
    };
    drop_privileges();
    int collected = 0;
    rq_batch *batch = BATCH(.concurrency = WORKERS, .capacity = CAPACITY, .on_done = count,
                            .context = &collected);
    size_t before = process_bytes("RssAnon");
    for (int added = 1; added <= STREAMED; added++) {
        add_number(batch, return_number, 0);
        assert_true(added - collected <= 2 * CAPACITY + WORKERS);
    }
    if (!SANITIZED) /* unbounded, it would take 32 MB */
        assert_true(process_bytes("RssAnon") < before + (12 << 20));
    finish(batch, 0);
    assert_int_equal(collected, STREAMED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(promise_1_every_unit_has_one_outcome_whoever_meddles),
        ringq_test(a_bounded_batch_streams_in_fixed_memory),
    };
    return RUN_TESTS(tests);
}
