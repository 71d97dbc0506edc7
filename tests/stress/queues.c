/* queues.c - episodes on queues. */
#include "stress/ledger.h"

#include <string.h>

enum {
    KEPT = 16
};

static struct ticket *submit_somehow(struct line *line, struct rng *rng)
{
    if (rng_one_in(rng, 3))
        /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): padding is never initialized */
        return ticket_submit(line, rng, (rq_task_opts){0}, BY_POST);
    rq_task_opts opts = some_task_opts(rng);
    return ticket_submit(line, rng, opts, rng_below(rng, BY_POST));
}

static void meddle(struct line *line, struct rng *rng, struct ticket *kept[KEPT])
{
    rq_queue *queue = line->queue;
    uint64_t deadline = some_deadline(rng);
    switch (rng_below(rng, 6)) {
    case 0: {
        bool bars = line->has_barriers && rng_one_in(rng, 2);
        int64_t err = PERSIST((bars ? rq_queue_barrier : rq_queue_drain)(queue, deadline));
        if (!(bars && err == -EBUSY) && !TIMES_OUT(err, deadline))
            for (int i = 0; i < KEPT; i++)
                CHECK(!kept[i] || ticket_is_settled(kept[i]));
        break;
    }
    case 1:
        MUST(rq_queue_pause(queue));
        dawdle(rng);
        MUST(rq_queue_resume(queue));
        break;
    case 2:
        CHECK(rq_queue_cancel_all(queue) >= 0);
        break;
    case 3:
        CHECK(rq_queue_cancel_named(queue, "marked") >= 0);
        break;
    default: {
        int64_t count =
            rng_one_in(rng, 2) ? rq_queue_count(queue) : rq_queue_count_named(queue, "marked");
        CHECK(count >= 0 && (!line->opts.capacity || (size_t)count <= line->opts.capacity));
    }
    }
}

/* Leaves the latest tickets in @kept. */
static void use_line(struct line *line, struct rng *rng, struct ticket *kept[KEPT])
{
    unsigned calm = 2U << rng_below(rng, 6);
    for (unsigned count = some_count(rng); count--;) {
        struct ticket **slot = &kept[rng_below(rng, KEPT)];
        ticket_give_up(*slot);
        *slot = submit_somehow(line, rng);
        struct ticket *ticket = rng_one_in(rng, 2) ? *slot : kept[rng_below(rng, KEPT)];
        dawdle(rng);
        if (ticket && ticket->handle && rng_one_in(rng, 3))
            ticket_cancel(ticket);
        if (ticket && ticket->handle && rng_one_in(rng, calm))
            ticket_wait(ticket, some_deadline(rng));
        if (rng_one_in(rng, 2 * calm))
            meddle(line, rng, kept);
    }
}

static void visit_line(struct rng *rng, void *line)
{
    struct ticket *kept[KEPT] = {0};
    use_line(line, rng, kept);
    for (int i = 0; i < KEPT; i++)
        ticket_give_up(kept[i]);
    /* Or the backlog, and with it the memory, would have no bound. */
    AWAIT(rng, rq_queue_drain(((struct line *)line)->queue, deadline));
}

void play_traffic(struct rng *rng, void *stage)
{
    struct stage *shared = stage;
    visit_line(rng, shared->lines[rng_below(rng, COUNT(shared->lines))]);
}

static void race_the_destroy(struct rng *rng, void *tickets)
{
    struct ticket **kept = tickets;
    for (int i = 0; i < KEPT; i++) {
        if (kept[i] && kept[i]->handle && rng_one_in(rng, 2))
            ticket_cancel(kept[i]);
        if (kept[i] && kept[i]->handle)
            ticket_wait(kept[i], some_deadline(rng));
    }
}

/* A queue is destroyed in the midst of its work, while its handles are in use. */
void play_lifetime(struct rng *rng, void *stage)
{
    (void)stage;
    struct line *line = line_open(some_queue_opts(rng));
    struct ticket *kept[KEPT] = {0};
    struct actor other;
    line->has_barriers = rng_one_in(rng, 4);
    run_actors(rng, rng_below(rng, 3), visit_line, line);
    use_line(line, rng, kept);
    ticket_give_up(kept[0]);
    /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): padding is never initialized */
    kept[0] = ticket_submit(line, rng, (rq_task_opts){.delay_ns = RQ_SEC(3600)}, WITH_HANDLE);
    bool from_within = line->opts.capacity != 1 && rng_one_in(rng, 3);
    if (!from_within && rng_one_in(rng, 3)) {
        atomic_store(&line->closing, true);
        MUST(rq_queue_close(line->queue));
        MUST(rq_queue_ask_to_stop(line->queue));
        CHECK(!submit_somehow(line, rng));
    }
    actor_start(&other, rng, race_the_destroy, kept);
    line_close(line, from_within);
    actor_finish(&other);
    for (int i = 0; i < KEPT; i++) {
        CHECK(!kept[i] || ticket_is_settled(kept[i]));
        ticket_give_up(kept[i]);
    }
}

struct tenancy {
    struct line *lines[6];
    unsigned count;
};

static struct line *open_tenant(struct line *parent, struct rng *rng)
{
    rq_queue_opts opts = some_queue_opts(rng);
    opts.eager = false;
    opts.weight = parent ? 1 << rng_below(rng, 13) : 0;
    struct line *line = line_open_below(parent, opts);
    line->has_barriers = rng_one_in(rng, 4);
    return line;
}

/* It uses a queue of the tree, or adds one to it for a while. */
static void visit_tenant(struct rng *rng, void *context)
{
    struct tenancy *tenancy = context;
    struct line *line = tenancy->lines[rng_below(rng, tenancy->count)];
    if (rng_one_in(rng, 2)) {
        visit_line(rng, line);
        return;
    }
    struct line *child = open_tenant(line, rng);
    struct ticket *kept[KEPT] = {0};
    use_line(child, rng, kept);
    line_close(child, false);
    for (int i = 0; i < KEPT; i++)
        ticket_give_up(kept[i]);
}

/* A tree of queues that share slots, room and pauses. */
void play_tenants(struct rng *rng, void *stage)
{
    (void)stage;
    struct tenancy tenancy = {.count = 1 + rng_below(rng, COUNT(tenancy.lines))};
    for (unsigned i = 0; i < tenancy.count; i++)
        tenancy.lines[i] = open_tenant(i ? tenancy.lines[rng_below(rng, i)] : NULL, rng);
    run_actors(rng, 2 + rng_below(rng, 3), visit_tenant, &tenancy);
    while (tenancy.count)
        line_close(tenancy.lines[--tenancy.count], false);
}

struct event_loop {
    rq_driver *driver;
    bool is_over;
};

static void run_loop(struct rng *rng, void *context)
{
    struct event_loop *loop = context;
    while (!loop->is_over) {
        AWAIT(rng, rq_poll(rq_driver_fd(loop->driver), POLLIN, deadline));
        CHECK(rq_driver_run_next(loop->driver) >= 0);
    }
    rq_driver_destroy(loop->driver);
}

static void end_loop(void *loop)
{
    ((struct event_loop *)loop)->is_over = true;
}

/* An event loop runs a queue, and then hands it back to the workers. */
void play_driver(struct rng *rng, void *stage)
{
    (void)stage;
    struct line *line = line_open(some_queue_opts(rng));
    struct event_loop loop = {0};
    struct actor looper;
    line->is_driven = true;
    line->has_barriers = rng_one_in(rng, 4);
    MUST(rq_driver_create(&loop.driver, line->queue));
    actor_start(&looper, rng, run_loop, &loop);
    run_actors(rng, 1 + rng_below(rng, 3), visit_line, line);
    MUST(rq_submit_wait(line->queue, end_loop, &loop, NULL, NULL, RQ_FOREVER));
    for (unsigned count = some_count(rng); count--;)
        ticket_give_up(submit_somehow(line, rng));
    actor_finish(&looper);
    line_close(line, false);
}

/* Promise 3: while nothing can start, every count is exact and every cancel wins. */
void play_paused(struct rng *rng, void *stage)
{
    (void)stage;
    struct line *line = line_open(some_queue_opts(rng));
    int64_t waiting = 0, marked = 0;
    MUST(rq_queue_pause(line->queue));
    for (unsigned count = some_count(rng); count--;) {
        rq_task_opts opts = some_task_opts(rng);
        opts.expire_ns = 0;
        struct ticket *ticket = ticket_submit(line, rng, opts, rng_below(rng, 2) * WITH_HANDLE);
        dawdle(rng);
        if (ticket && ticket->handle && rng_one_in(rng, 2)) {
            CHECK(ticket_cancel(ticket));
        } else if (ticket) {
            waiting++;
            marked += opts.name != NULL;
        }
        ticket_give_up(ticket);
        EXPECT(rq_queue_count(line->queue), waiting);
    }
    EXPECT(rq_queue_cancel_named(line->queue, "marked"), marked);
    if (rng_one_in(rng, 4))
        EXPECT(rq_queue_cancel_all(line->queue), waiting - marked);
    CHECK(!peek(&line->ran));
    if (rng_one_in(rng, 2)) {
        MUST(rq_queue_resume(line->queue));
        AWAIT(rng, rq_queue_drain(line->queue, deadline));
    }
    line_close(line, false);
}

/* Bare posts, too light for a ticket: each argument points at the post's own mark. */
struct flood {
    rq_queue *queue;
    bool is_serial;
    size_t length;
    uint64_t ran; /* if serial */
};

static void leave_mark(void *argument)
{
    struct flood *flood = rq_queue_context(rq_current_queue());
    char *mark = argument;
    CHECK(!*mark && (!flood->is_serial || mark[-1]));
    *mark = 1;
    if (flood->is_serial)
        flood->ran++;
}

static void pour(struct rng *rng, void *context)
{
    struct flood *flood = context;
    char *marks = zeroed(flood->length + 1);
    unsigned burst = 1U << rng_below(rng, 14);
    marks[0] = 1;
    for (size_t i = 1; i <= flood->length; i++) {
        MUST(rq_post(flood->queue, leave_mark, &marks[i]));
        if (i % burst == 0 && burst > 16)
            dawdle(rng);
    }
    AWAIT(rng, rq_queue_drain(flood->queue, deadline));
    CHECK(!memchr(marks, 0, flood->length + 1));
    free(marks);
}

void play_flood(struct rng *rng, void *stage)
{
    (void)stage;
    rq_queue_opts opts = some_unlimited_opts(rng);
    struct flood flood = {.is_serial = opts.concurrency <= 1,
                          .length = (size_t)some_count(rng) * episode_size};
    unsigned posters = 1 + rng_below(rng, 3);
    opts.context = &flood;
    MUST(rq_queue_create(&flood.queue, &opts));
    run_actors(rng, posters, pour, &flood);
    MUST(rq_queue_destroy(flood.queue));
    CHECK(!flood.is_serial || flood.ran == posters * flood.length);
    add(&tasks_done, posters * flood.length);
}

/* One post at a time goes from idle queue to idle queue. With nothing else to stir the workers, a
 * lost wake-up is a hang. */
struct rally {
    rq_queue *queues[3];
    struct rng rng;
    unsigned hops;
    rq_sem over;
};

static void hop(void *argument)
{
    struct rally *rally = argument;
    dawdle(&rally->rng);
    if (--rally->hops) {
        rq_queue *next = rally->queues[rng_below(&rally->rng, COUNT(rally->queues))];
        MUST(rq_post(next, hop, rally));
    } else {
        MUST(rq_sem_release(&rally->over, 1));
    }
}

void play_rally(struct rng *rng, void *stage)
{
    (void)stage;
    struct rally rally = {.rng = rng_split(rng)};
    rq_wait_group gone[COUNT(rally.queues)] = {0};
    for (size_t i = 0; i < COUNT(rally.queues); i++)
        rally.queues[i] = open_queue(some_unlimited_opts(rng), &gone[i]);
    for (unsigned count = some_count(rng); count--;) {
        rally.hops = 1 + rng_below(rng, 1U << rng_below(rng, 6));
        add(&tasks_done, rally.hops);
        MUST(rq_post(rally.queues[0], hop, &rally));
        MUST(rq_sem_acquire(&rally.over));
        CHECK(!rally.hops);
        if (rng_one_in(rng, 4))
            rq_sleep(some_time(rng));
    }
    for (size_t i = 0; i < COUNT(rally.queues); i++)
        close_queue(rally.queues[i], &gone[i]);
}

/* Return: how many outcomes it took. */
static unsigned collect(rq_completions *set, struct rng *rng)
{
    rq_completion outcomes[8];
    int count = rq_completions_collect(set, outcomes, 1 + (int)rng_below(rng, COUNT(outcomes)));
    CHECK(count >= 0);
    for (int i = 0; i < count; i++) {
        struct ticket *ticket = outcomes[i].arg;
        CHECK(peek(&ticket->fate) == (outcomes[i].outcome == RQ_TASK_DONE ? RAN : DROPPED));
        ticket_give_up(ticket);
    }
    return (unsigned)count;
}

void play_completions(struct rng *rng, void *stage)
{
    struct stage *shared = stage;
    rq_completions *set;
    unsigned owed = 0;
    MUST(rq_completions_create(&set));
    for (unsigned count = some_count(rng); count--;) {
        rq_task_opts opts = some_task_opts(rng);
        opts.completions = set;
        struct line *line = shared->lines[rng_below(rng, COUNT(shared->lines))];
        owed += ticket_submit(line, rng, opts, rng_below(rng, BY_POST)) != NULL;
        while (owed && (!count || rng_one_in(rng, 4))) {
            AWAIT(rng, rq_poll(rq_completions_fd(set), POLLIN, deadline));
            owed -= collect(set, rng);
        }
    }
    CHECK(!collect(set, rng));
    /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): padding is never initialized */
    ticket_give_up(ticket_submit(shared->lines[0], rng, (rq_task_opts){.completions = set}, 0));
    rq_completions_destroy(set);
}
