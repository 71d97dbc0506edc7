/* batches.c - an episode on a batch. */
#include "stress/stress.h"

enum {
    CATEGORY_PLACES = 2
};

struct books {
    rq_batch *batch;
    rq_batch_opts opts;
    atomic_int running, set_up;
    _Atomic uint64_t accepted, ran;
    uint64_t collected, unstarted, dropped, failed; /* the waiter's */
};

struct args {
    struct books *books;
    struct rng rng;
    bool has_run;
};

static atomic_int running_in_category;

static int work(rq_unit *unit, void *argument)
{
    struct args *args = argument;
    struct books *books = args->books;
    bool counts = books->opts.category && !books->opts.run_inline;
    CHECK(!args->has_run && rq_unit_worker_state(unit) == books);
    CHECK(add(&books->running, 1) < books->opts.concurrency);
    CHECK(!counts || add(&running_in_category, 1) < CATEGORY_PLACES);
    args->has_run = true;
    dawdle(&args->rng);
    add(&running_in_category, -(int)counts);
    add(&books->running, -1);
    add(&books->ran, 1);

    uint64_t index = rq_unit_index(unit);
    if (rng_one_in(&args->rng, 4))
        (void)rq_unit_printf(unit, "unit %d\n", (int)index);
    if (rng_one_in(&args->rng, 16))
        (void)rq_unit_write(unit, "text\n", 5);
    if (rng_one_in(&args->rng, 32))
        return rq_unit_fail(unit, -EIO, "by chance");
    return rq_unit_set_result(unit, &index, sizeof index);
}

static bool note_done(rq_batch *batch, const rq_unit_outcome *outcome, void *context)
{
    (void)batch;
    struct books *books = context;
    bool has_run = ((struct args *)outcome->args)->has_run;
    if (has_run == outcome->dropped) /* it fails unstarted if no worker can be had */
        CHECK(!has_run && (outcome->status == -ENOMEM || outcome->status == -EAGAIN) &&
              peek(&shortages_are_arranged));
    CHECK(outcome->status || *(const uint64_t *)outcome->result == outcome->index);
    CHECK(!books->opts.ordered || outcome->index == books->collected);
    books->collected++;
    books->dropped += outcome->dropped;
    books->failed += outcome->status && !outcome->dropped;
    books->unstarted += !has_run;
    return true;
}

static void note_output(const char *text, size_t size, void *context)
{
    (void)context;
    CHECK(size && text[size - 1] == '\n');
}

static int set_up(void **state, void *context)
{
    add(&((struct books *)context)->set_up, 1);
    *state = context;
    return 0;
}

static void tear_down(void *state, void *context)
{
    CHECK(state == context);
    add(&((struct books *)context)->set_up, -1);
}

static void meddle(struct books *books, struct rng *rng)
{
    rq_batch_progress progress;
    uint64_t deadline = some_deadline(rng);
    int64_t err;
    switch (rng_below(rng, 5)) {
    case 0:
        MUST(rq_batch_pause(books->batch));
        dawdle(rng);
        MUST(rq_batch_resume(books->batch));
        break;
    case 1:
        CHECK(rq_batch_cancel_all(books->batch) >= 0);
        break;
    case 2:
        (void)TIMES_OUT(rq_batch_wait(books->batch, deadline), deadline);
        break;
    case 3:
        err = PERSIST(rq_batch_next(books->batch, &(rq_unit_outcome){0}, deadline));
        if (err != -ENODATA)
            (void)TIMES_OUT(err, deadline);
        break;
    default:
        MUST(rq_batch_progress_get(books->batch, &progress));
        CHECK(progress.added == progress.done + progress.running + progress.waiting);
    }
}

static void add_units(struct rng *rng, void *context)
{
    struct books *books = context;
    for (unsigned count = some_count(rng); count--;) {
        struct args args = {.books = books, .rng = rng_split(rng)};
        int err = rng_one_in(rng, 2) ? rq_batch_add(books->batch, work, &args, sizeof args, NULL)
                                     : rq_batch_add_wait(books->batch, work, &args, sizeof args,
                                                         NULL, some_deadline(rng));
        if (err == -ESHUTDOWN)
            CHECK(books->opts.stop_on_error);
        else if (err)
            CHECK(((err == -EAGAIN || err == -ETIMEDOUT) && books->opts.capacity) ||
                  is_excused(err));
        add(&books->accepted, !err);
        dawdle(rng);
        if (rng_one_in(rng, 16))
            meddle(books, rng);
    }
}

static void await_by_descriptor(rq_batch *batch, struct rng *rng)
{
    int fd = (int)PERSIST(rq_batch_fd(batch));
    while (TIMES_OUT(rq_batch_wait(batch, 0), 0))
        AWAIT(rng, rq_poll(fd, POLLIN, deadline));
}

void play_batch(struct rng *rng, void *stage)
{
    (void)stage;
    struct books books = {.opts = {.name = "books",
                                   .context = &books,
                                   .on_done = note_done,
                                   .on_output = note_output,
                                   .set_up = set_up,
                                   .tear_down = tear_down}};
    books.opts.category = rng_one_in(rng, 2) ? "stress" : NULL;
    books.opts.concurrency = 1 + (int)rng_below(rng, 4);
    books.opts.qos = some_class(rng);
    books.opts.capacity = rng_one_in(rng, 2) ? 1 + rng_below(rng, 8) : 0;
    books.opts.ordered = rng_one_in(rng, 2);
    books.opts.stop_on_error = rng_one_in(rng, 8);
    books.opts.run_inline = rng_one_in(rng, 16);
    MUST(rq_category_define("stress", &(rq_category_opts){.total_concurrency = CATEGORY_PLACES}));
    MUST(rq_batch_create(&books.batch, &books.opts));
    run_actors(rng, 1 + rng_below(rng, 3), add_units, &books);

    uint64_t token;
    MUST(rq_batch_detach(books.batch, &token));
    MUST(rq_batch_attach(token, &books.batch));
    if (rng_one_in(rng, 2)) {
        await_by_descriptor(books.batch, rng);
        CHECK(books.collected == peek(&books.accepted));
        for (rq_unit_outcome error = {0}; rq_batch_next_error(books.batch, &error);)
            CHECK(error.status < 0);
    }
    rq_batch_progress before;
    MUST(rq_batch_progress_get(books.batch, &before));
    uint64_t failures_seen = books.failed;
    int failures = rq_batch_destroy(books.batch);
    CHECK(failures >= 0 && (uint64_t)failures == books.failed - failures_seen);
    CHECK(books.opts.stop_on_error || books.dropped == before.dropped);
    CHECK(books.collected == peek(&books.accepted) && !peek(&books.set_up));
    CHECK(books.collected == peek(&books.ran) + books.unstarted);
    add(&tasks_done, books.collected);
}
