/* races.c - threads and tasks use queues at random, all at once; a ledger shows that every
 * accepted task has exactly one outcome, and that every call told the truth about it. */
#include "support/native.h"

#include <string.h>

enum {
    ROUNDS = 60,
    THREADS = 3,
    STEPS = 300,
    QUEUES = 2,
    ENTRIES = THREADS * STEPS
};

struct entry {
    int queue;
    bool accepted, announces, submits_a_child;
    _Atomic(rq_task *) handle;
    _Atomic int runs, drops, cancel_wins;
    int announcements;
    uint64_t not_before;
};

/* The second half holds the child of the entry at the same place in the first. */
static struct entry ledger[2 * ENTRIES];
static rq_queue *queues[QUEUES];
static struct occupancy occupancies[QUEUES];
static rq_completions *completions;
static struct gate done_with_queues;
static _Atomic int64_t cancelled_in_bulk;

static struct racer {
    struct user_thread thread;
    struct rng rng;
    struct entry *first, *next;
} racers[THREADS];

static void run_entry(void *arg);

static void record_result(struct entry *entry, int result)
{
    entry->accepted = result == 0;
    assert_true(!result || result == -EAGAIN || result == -ETIMEDOUT || result == -ESHUTDOWN);
}

/* From a task or an `on_drop`, so also while the queue is being destroyed. */
static void submit_child(struct entry *parent)
{
    if (!parent->submits_a_child)
        return;
    struct entry *child = parent + ENTRIES;
    child->queue = parent->queue;
    record_result(child, rq_post(queues[child->queue], run_entry, child));
}

static void run_entry(void *arg)
{
    struct entry *entry = arg;
    occupancy_enter(&occupancies[entry->queue]);
    assert_true(!entry->not_before || now_ns() >= entry->not_before);
    submit_child(entry);
    if ((entry - ledger) % 8 == 0)
        rq_yield(); /* in a queue of fibers, a suspension */
    occupancy_leave(&occupancies[entry->queue]);
    entry->runs++;
}

static void drop_entry(void *arg)
{
    struct entry *entry = arg;
    submit_child(entry);
    entry->drops++;
}

static uint64_t a_moment(struct rng *rng)
{
    return 1 + rng_below(rng, RQ_US(200));
}

static void submit_entry(struct racer *racer, int queue)
{
    struct rng *rng = &racer->rng;
    struct entry *entry = racer->next++;
    entry->queue = queue;
    entry->submits_a_child = rng_one_in(rng, 4);
    if (rng_one_in(rng, 3)) {
        record_result(entry, rq_post(queues[queue], run_entry, entry));
        return;
    }
    entry->announces = rng_one_in(rng, 4);
    rq_task_opts opts = {.name = rng_one_in(rng, 3) ? "doomed" : NULL,
                         .priority = (int)rng_below(rng, 4) + RQ_PRIORITY_IDLE,
                         .qos = rng_one_in(rng, 8) ? RQ_QOS_USER_INITIATED : RQ_QOS_UNSET,
                         .delay_ns = rng_one_in(rng, 3) ? a_moment(rng) : 0,
                         .expire_ns = rng_one_in(rng, 4) ? a_moment(rng) : 0,
                         .completions = entry->announces ? completions : NULL,
                         .at_head = rng_one_in(rng, 6)};
    entry->not_before = now_ns() + opts.delay_ns;
    rq_task *task = NULL, **handle = rng_one_in(rng, 4) ? NULL : &task;
    record_result(entry, rng_one_in(rng, 4)
                             ? rq_submit_wait(queues[queue], run_entry, entry, &opts, handle,
                                              rq_after(a_moment(rng)))
                             : rq_submit(queues[queue], run_entry, entry, &opts, handle));
    entry->handle = task;
}

/* Any thread's entry, from about as far as this thread has come: those are the contested ones. */
static struct entry *recent_entry(struct racer *racer)
{
    ptrdiff_t place = racer->next - racer->first - 1 - rng_below(&racer->rng, 4);
    return racers[rng_below(&racer->rng, THREADS)].first + (place < 0 ? 0 : place);
}

static void cancel_or_wait(struct racer *racer)
{
    struct entry *entry = recent_entry(racer);
    rq_task *task = entry->handle;
    if (!task)
        return;
    if (rng_one_in(&racer->rng, 2)) {
        int result = rq_task_cancel(task);
        entry->cancel_wins += result == 0;
        assert_true(result ? result == -EBUSY || result == -EALREADY : entry->drops == 1);
    } else {
        int result = rq_task_wait(task, rq_after(a_moment(&racer->rng)));
        if (result != -ETIMEDOUT)
            assert_int_equal(result == -ECANCELED ? entry->drops : entry->runs, 1);
    }
}

static void drain_briefly(struct racer *racer, int queue)
{
    int result = rq_queue_drain(queues[queue], rq_after(a_moment(&racer->rng)));
    if (result == -ETIMEDOUT)
        return;
    assert_ok(result);
    for (struct entry *entry = racer->first; entry < racer->next; entry++)
        if (entry->queue == queue)
            assert_int_equal(entry->runs + entry->drops, entry->accepted);
}

static void take_step(struct racer *racer)
{
    int queue = (int)rng_below(&racer->rng, QUEUES);
    unsigned choice = rng_below(&racer->rng, 100);
    if (choice < 62)
        submit_entry(racer, queue);
    else if (choice < 85)
        cancel_or_wait(racer);
    else if (choice < 89)
        drain_briefly(racer, queue);
    else if (choice < 92)
        cancelled_in_bulk += rq_queue_cancel_named(queues[queue], "doomed");
    else if (choice < 93)
        cancelled_in_bulk += rq_queue_cancel_all(queues[queue]);
    else if (choice < 95)
        assert_ok(rq_queue_pause(queues[queue]));
    else
        assert_ok(rq_queue_resume(queues[queue]));
}

static void race(void *arg)
{
    struct racer *racer = arg;
    for (int i = 0; i < STEPS; i++)
        take_step(racer);
    gate_open(&done_with_queues);
    gate_wait_count(&done_with_queues, THREADS);
    for (int i = 0; i < 20; i++) /* handles stay usable while their queues are destroyed */
        cancel_or_wait(racer);
}

static void collect_announcements(void)
{
    for (rq_completion one; rq_completions_collect(completions, &one, 1) == 1;) {
        struct entry *entry = one.arg;
        entry->announcements++;
        assert_int_equal(one.outcome == RQ_TASK_DONE, entry->runs);
    }
}

static struct {
    int runs, cancel_wins, expiries, refusals;
} totals;

static void audit(void)
{
    int64_t other_drops = 0;
    for (struct entry *entry = ledger; entry < ledger + COUNT(ledger); entry++) {
        assert_int_equal(entry->runs + entry->drops, entry->accepted);
        assert_in_range(entry->cancel_wins, 0, entry->drops);
        assert_int_equal(entry->announcements, entry->announces && entry->accepted);
        other_drops += entry->drops - entry->cancel_wins;
        totals.runs += entry->runs;
        totals.cancel_wins += entry->cancel_wins;
        totals.refusals += entry->not_before && !entry->accepted;
        if (!entry->handle)
            continue;
        rq_task_state state = outcome(entry->handle);
        assert_int_equal(state == RQ_TASK_DONE, entry->runs);
        assert_true(state == RQ_TASK_CANCELLED || !entry->cancel_wins);
        totals.expiries += state == RQ_TASK_EXPIRED;
    }
    assert_in_range(cancelled_in_bulk, 0, other_drops);
}

static void play_round(struct rng *rng)
{
    memset(ledger, 0, sizeof ledger);
    done_with_queues = (struct gate){0};
    cancelled_in_bulk = 0;
    for (int i = 0; i < QUEUES; i++) {
        int concurrency = i ? 1 + (int)rng_below(rng, 3) : 0;
        occupancies[i].limit = i ? concurrency : 1;
        queues[i] = QUEUE(.concurrency = concurrency, .on_drop = drop_entry,
                          .capacity = rng_one_in(rng, 2) ? 1 + rng_below(rng, 16) : 0,
                          .eager = rng_one_in(rng, 3), .fibers = rng_one_in(rng, 2));
    }
    for (size_t i = 0; i < THREADS; i++) {
        struct entry *first = ledger + i * STEPS;
        racers[i] = (struct racer){.rng = rng_split(rng), .first = first, .next = first};
    }
    /* One races as a task, whose waits come from a higher class, by its ring or on a fiber. */
    rq_queue *racing = QUEUE(.qos = RQ_QOS_USER_INITIATED, .fibers = rng_one_in(rng, 2));
    post(racing, race, &racers[0]);
    for (int i = 1; i < THREADS; i++)
        start_thread(&racers[i].thread, race, &racers[i]);
    gate_wait_count(&done_with_queues, THREADS);
    for (int i = 0; i < QUEUES; i++)
        destroy(queues[i]);
    destroy(racing);
    for (int i = 1; i < THREADS; i++)
        join_thread(&racers[i].thread);
    collect_announcements();
    audit();
}

static void promise_1_every_accepted_task_has_exactly_one_outcome(void)
{
    struct rng rng = rng_seeded();
    assert_ok(rq_completions_create(&completions));
    for (int round = 0; round < ROUNDS; round++)
        play_round(&rng);
    rq_completions_destroy(completions);
    /* The races happened at all. */
    assert_true(totals.runs && totals.cancel_wins && totals.expiries && totals.refusals);
}

/* Plain posts to mostly idle queues take the shortest path, which any other call must interrupt. */
enum {
    STATIONS = 6,
    TOKENS = 4,
    HOPS_EACH = 10000
};

static struct station {
    rq_queue *queue;
    int visits; /* only the queue orders these */
} stations[STATIONS];

static struct token {
    struct rng rng;
    int hops;
    struct station *bound_for;
} tokens[TOKENS];

static struct gate tokens_home;

static void hop(void *arg);

/* Also the `on_drop`, so that a token goes on whatever its outcome. */
static void send_on(void *arg)
{
    struct token *token = arg;
    token->bound_for = &stations[rng_below(&token->rng, STATIONS)];
    post(token->bound_for->queue, hop, token);
}

static void hop(void *arg)
{
    struct token *token = arg;
    assert_ptr_equal(rq_current_queue(), token->bound_for->queue);
    token->bound_for->visits++;
    if (++token->hops < HOPS_EACH)
        send_on(token);
    else
        gate_open(&tokens_home);
}

static void meddle_with(rq_queue *queue, struct rng *rng)
{
    switch (rng_below(rng, 5)) {
    case 0:
        assert_in_range(rq_queue_count(queue), 0, TOKENS);
        break;
    case 1:
        assert_in_range(rq_queue_cancel_all(queue), 0, TOKENS);
        break;
    case 2:
        assert_ok(rq_queue_pause(queue));
        assert_ok(rq_queue_resume(queue));
        break;
    case 3:
        run_on(queue, do_nothing, NULL);
        break;
    default:
        drain(queue);
    }
}

static void promises_1_2_tokens_that_hop_between_queues_survive_meddling(void)
{
    struct rng rng = rng_seeded();
    for (int i = 0; i < STATIONS; i++)
        stations[i].queue =
            QUEUE(.on_drop = send_on, .qos = i ? RQ_QOS_DEFAULT : RQ_QOS_USER_INITIATED,
                  .fibers = i % 2);
    for (int i = 0; i < TOKENS; i++) {
        tokens[i].rng = rng_split(&rng);
        send_on(&tokens[i]);
    }
    for (uint64_t deadline = patiently(); gate_count(&tokens_home) < TOKENS;) {
        assert_true(now_ns() < deadline);
        meddle_with(stations[rng_below(&rng, STATIONS)].queue, &rng);
    }
    int visits = 0;
    for (int i = 0; i < STATIONS; i++) {
        destroy(stations[i].queue);
        visits += stations[i].visits;
    }
    assert_int_equal(visits, TOKENS * HOPS_EACH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(promise_1_every_accepted_task_has_exactly_one_outcome),
        ringq_test(promises_1_2_tokens_that_hop_between_queues_survive_meddling),
    };
    return RUN_TESTS(tests);
}
