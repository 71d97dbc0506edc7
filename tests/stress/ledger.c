/* ledger.c - follows each task from its submit to its outcome.
 *
 * The moments at which a task is due and starts lie inside ringq, so the ledger has only bounds for
 * them. It objects to an order only where the bounds leave no doubt. */
#include "stress/ledger.h"

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static void let_go(struct ticket *ticket)
{
    if (atomic_fetch_sub(&ticket->holders, 1) == 1) {
        poke(&ticket->fate, VOID);
        free(ticket);
    }
}

static void move(struct ticket *ticket, enum fate from, enum fate to)
{
    CHECK(atomic_exchange_explicit(&ticket->fate, to, memory_order_relaxed) == from);
    CHECK(!peek(&ticket->line->destroyed));
}

static void check_order(struct line *line, struct ticket *ticket)
{
    int rank = line->opts.concurrency ? ticket->opts.priority - RQ_PRIORITY_IDLE : 0;
    uint64_t due_by = peek(&ticket->due_by);
    for (int lower = 0; lower < rank; lower++)
        CHECK(due_by >= line->latest_start[lower]);
    line->latest_start[rank] =
        later(line->latest_start[rank], later(ticket->due_from, line->last_end));
    if (!ticket->opts.at_head) {
        CHECK(due_by >= line->latest_due[rank]);
        line->latest_due[rank] = later(line->latest_due[rank], ticket->due_from);
    }
}

static void run(void *argument)
{
    struct ticket *ticket = argument;
    struct line *line = ticket->line;
    int width = line->opts.concurrency ? line->opts.concurrency : 1;
    move(ticket, PENDING, RUNNING);
    CHECK(now_ns() >= ticket->due_from);
    for (struct line *each = line; each; each = each->parent)
        CHECK(add(&each->running, 1) < (each->opts.concurrency ? each->opts.concurrency : 1));
    CHECK(line->is_driven ||
          rq_current_qos() >= (ticket->opts.qos ? ticket->opts.qos : line->opts.qos));
    if (width == 1 && !line->has_barriers)
        check_order(line, ticket);

    struct rng *rng = &ticket->rng;
    dawdle(rng);
    if (rng_one_in(rng, 8))
        ticket_give_up(ticket_submit(line, rng, some_task_opts(rng), 0));
    if (rng_one_in(rng, 64))
        EXPECT(rq_queue_drain(line->queue, RQ_FOREVER), -EDEADLK);
    if (rng_one_in(rng, 32) && rq_current_has_overrun())
        rq_current_reset_limit();
    CHECK(rq_current_queue() == line->queue && rq_current_task_id());
    (void)rq_current_is_asked_to_stop();

    ticket->ended_at = now_ns();
    if (width == 1)
        line->last_end = ticket->ended_at;
    for (struct line *each = line; each; each = each->parent)
        add(&each->running, -1);
    add(&line->ran, 1);
    move(ticket, RUNNING, RAN);
    let_go(ticket);
}

static void drop(void *argument)
{
    struct ticket *ticket = argument;
    move(ticket, PENDING, RUNNING);
    ticket->ended_at = now_ns();
    dawdle(&ticket->rng);
    add(&ticket->line->dropped, 1);
    move(ticket, RUNNING, DROPPED);
    let_go(ticket);
}

static void note_overrun(const rq_overrun *overrun, void *context)
{
    struct line *line = context;
    CHECK(!peek(&line->destroyed));
    CHECK(overrun->elapsed_ns >= overrun->limit_ns);
    CHECK(overrun->queue_id == rq_queue_id(line->queue));
}

static void note_destroyed(void *context)
{
    struct line *line = context;
    CHECK(!atomic_exchange(&line->destroyed, true));
    MUST(rq_wait_group_done(&line->gone));
}

rq_queue_opts some_queue_opts(struct rng *rng)
{
    static const int concurrencies[] = {0, 0, 0, 1, 1, 2, 3, 64};
    rq_queue_opts opts = {.name = "line"};
    opts.concurrency = concurrencies[rng_below(rng, COUNT(concurrencies))];
    opts.qos = some_class(rng);
    opts.capacity = rng_one_in(rng, 3) ? 1 + rng_below(rng, 16) : 0;
    opts.watchdog_ns = rng_one_in(rng, 6) ? some_time(rng) : 0;
    opts.start_limit_ns = opts.watchdog_ns && rng_one_in(rng, 2) ? some_time(rng) : 0;
    opts.eager = rng_one_in(rng, 3);
    opts.fibers = rng_one_in(rng, 2);
    opts.stack_size = opts.fibers && rng_one_in(rng, 4) ? 128 << 10 : 0;
    return opts;
}

rq_task_opts some_task_opts(struct rng *rng)
{
    rq_task_opts opts = {0};
    if (rng_one_in(rng, 2))
        return opts;
    opts.name = rng_one_in(rng, 4) ? "marked" : NULL;
    opts.priority = (rq_priority)(RQ_PRIORITY_IDLE + (int)rng_below(rng, RANKS));
    opts.qos = rng_one_in(rng, 6) ? some_class(rng) : RQ_QOS_UNSET;
    opts.delay_ns = rng_one_in(rng, 3) ? some_time(rng) : 0;
    opts.expire_ns = rng_one_in(rng, 4) ? some_time(rng) : 0;
    opts.on_drop = rng_one_in(rng, 4) ? drop : NULL;
    opts.stack_size = rng_one_in(rng, 16) ? 512 << 10 : 0;
    opts.at_head = rng_one_in(rng, 16);
    return opts;
}

rq_queue_opts some_unlimited_opts(struct rng *rng)
{
    rq_queue_opts opts = some_queue_opts(rng);
    opts.capacity = opts.watchdog_ns = opts.start_limit_ns = 0;
    return opts;
}

struct line *line_open_below(struct line *parent, rq_queue_opts opts)
{
    struct line *line = zeroed(sizeof *line);
    line->parent = parent;
    line->is_bounded = opts.capacity || (parent && parent->is_bounded);
    opts.parent = parent ? parent->queue : NULL;
    opts.on_drop = drop;
    opts.on_overrun = opts.on_overrun_end = opts.on_late_start = note_overrun;
    opts.on_destroyed = note_destroyed;
    opts.context = line;
    line->opts = opts;
    MUST(rq_wait_group_add(&line->gone, 1));
    MUST(rq_queue_create(&line->queue, &opts));
    return line;
}

struct line *line_open(rq_queue_opts opts)
{
    return line_open_below(NULL, opts);
}

static void destroy_own_queue(void *unused)
{
    (void)unused;
    MUST(rq_queue_destroy(rq_current_queue()));
}

void line_close(struct line *line, bool from_within)
{
    atomic_store(&line->closing, true);
    if (from_within) {
        MUST(rq_submit_wait(line->queue, destroy_own_queue, NULL, NULL, NULL, RQ_FOREVER));
    } else {
        int err = rq_queue_destroy(line->queue);
        CHECK(err ? is_excused(err) : peek(&line->destroyed));
    }
    MUST(rq_wait_group_wait(&line->gone));
    CHECK(peek(&line->accepted) == peek(&line->ran) + peek(&line->dropped));
    add(&tasks_done, peek(&line->accepted));
    free(line);
}

static int offer(struct ticket *ticket, unsigned manner, uint64_t deadline)
{
    rq_queue *queue = ticket->line->queue;
    rq_task **handle = manner & WITH_HANDLE ? &ticket->handle : NULL;
    if (manner & WAITING_FOR_ROOM)
        return rq_submit_wait(queue, run, ticket, &ticket->opts, handle, deadline);
    if (manner & BY_POST)
        return rq_post(queue, run, ticket);
    return rq_submit(queue, run, ticket, &ticket->opts, handle);
}

struct ticket *ticket_submit(struct line *line, struct rng *rng, rq_task_opts opts, unsigned manner)
{
    struct ticket *ticket = zeroed(sizeof *ticket);
    *ticket = (struct ticket){.line = line,
                              .opts = opts,
                              .rng = rng_split(rng),
                              .due_from = now_ns() + opts.delay_ns,
                              .due_by = RQ_FOREVER,
                              .fate = PENDING,
                              .holders = 2};
    uint64_t deadline = some_deadline(rng);
    int err = offer(ticket, manner, deadline);
    if (!err) {
        poke(&ticket->due_by, now_ns() + ticket->opts.delay_ns);
        add(&line->accepted, 1);
        return ticket;
    }
    if (err == -ESHUTDOWN)
        CHECK(atomic_load(&line->closing));
    else if (err == (manner & WAITING_FOR_ROOM ? -ETIMEDOUT : -EAGAIN))
        CHECK(line->is_bounded && (err == -EAGAIN || now_ns() >= deadline));
    else if (!is_excused(err))
        broken("the submit", err, __FILE__, __LINE__);
    CHECK(!ticket->handle);
    move(ticket, PENDING, VOID);
    free(ticket);
    return NULL;
}

void ticket_give_up(struct ticket *ticket)
{
    if (ticket) {
        rq_task_release(ticket->handle);
        let_go(ticket);
    }
}

bool ticket_is_settled(struct ticket *ticket)
{
    return peek(&ticket->fate) >= RAN;
}

bool ticket_wait(struct ticket *ticket, uint64_t deadline)
{
    CHECK(rq_task_retain(ticket->handle) > 0);
    int64_t err = PERSIST(rq_task_wait(ticket->handle, deadline));
    CHECK(rq_task_release(ticket->handle) > 1);
    if (err != -ECANCELED && TIMES_OUT(err, deadline))
        return false;
    rq_task_state state = rq_task_state_get(ticket->handle);
    CHECK(peek(&ticket->fate) == (err ? DROPPED : RAN) && ticket->ended_at);
    CHECK(err ? state > RQ_TASK_DONE : state == RQ_TASK_DONE);
    if (state == RQ_TASK_EXPIRED)
        CHECK(ticket->opts.expire_ns &&
              ticket->ended_at >= ticket->due_from + ticket->opts.expire_ns);
    return true;
}

bool ticket_cancel(struct ticket *ticket)
{
    int err = rq_task_cancel(ticket->handle);
    rq_task_state state = rq_task_state_get(ticket->handle);
    if (!err) {
        CHECK(peek(&ticket->fate) == DROPPED && state == RQ_TASK_CANCELLED);
    } else if (err == -EBUSY) {
        CHECK(state == RQ_TASK_RUNNING || state == RQ_TASK_DONE);
        CHECK(peek(&ticket->fate) != DROPPED);
    } else {
        CHECK(err == -EALREADY && state != RQ_TASK_WAITING);
    }
    return !err;
}

static void check_statistics(struct line *line)
{
    rq_queue_stats stats;
    MUST(rq_queue_stats_get(line->queue, &stats));
    CHECK(stats.tasks.submitted == peek(&line->accepted));
    CHECK(stats.tasks.finished == peek(&line->ran) && stats.tasks.dropped == peek(&line->dropped));
    CHECK(!stats.tasks.depth && !stats.tasks.running);
}

void stage_open(struct stage *stage, struct rng *rng)
{
    for (size_t i = 0; i < COUNT(stage->lines); i++) {
        stage->lines[i] = line_open(some_queue_opts(rng));
        stage->lines[i]->has_barriers = rng_one_in(rng, 4);
    }
}

void stage_close(struct stage *stage)
{
    for (size_t i = 0; i < COUNT(stage->lines); i++) {
        struct line *line = stage->lines[i];
        uint64_t accepted;
        do { /* tasks submit others */
            accepted = peek(&line->accepted);
            MUST(rq_queue_drain(line->queue, RQ_FOREVER));
        } while (peek(&line->accepted) != accepted);
        check_statistics(line);
        line_close(line, false);
    }
}
