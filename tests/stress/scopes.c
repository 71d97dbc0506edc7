/* scopes.c - an episode on trees of scopes. Its ledger has an entry for each argument: that is run
 * or dropped once, and not after the destroy of its scope, or of one above, has returned. */
#include "stress/ledger.h"

enum {
    MOST_DEPTH = 4,
    MOST_BATCH = 6
};

#define AN_HOUR RQ_SEC(3600)

struct book {
    rq_queue *queues[2];
    atomic_int budget; /* how many more entries may be made */
    _Atomic(struct entry *) entries;
    _Atomic(struct account *) accounts;
};

/* What is known of one scope. Accounts and entries last until the episode ends. */
struct account {
    struct account *next, *outer;
    struct book *book;
    rq_scope *scope;
    uint64_t deadline;
    unsigned depth;
    atomic_bool is_destroyed;
};

struct entry {
    struct entry *next;
    struct account *account;
    struct rng rng;
    uint64_t due;
    bool is_on_fiber; /* only then may it wait for long, since workers can be few */
    bool was_settled; /* plain, so that ThreadSanitizer checks what a destroy publishes */
    _Atomic(enum fate) fate;
};

static void open_scope(struct rng *rng, struct book *book, struct account *outer);
static void add_work(struct rng *rng, struct account *account, bool is_inside);

static void move(struct entry *entry, enum fate from, enum fate to)
{
    CHECK(atomic_exchange_explicit(&entry->fate, to, memory_order_relaxed) == from);
    for (struct account *account = entry->account; account; account = account->outer)
        CHECK(!peek(&account->is_destroyed));
}

static void settle(struct entry *entry, enum fate fate)
{
    entry->was_settled = true;
    move(entry, RUNNING, fate);
    add(&tasks_done, 1);
}

/* Every scope is destroyed in the end, so even an hour's sleep is soon over. */
static void nap(struct rng *rng, bool may_await_stop)
{
    uint64_t duration = may_await_stop && rng_one_in(rng, 4) ? AN_HOUR : some_time(rng) / 4;
    uint64_t end = now_ns() + duration;
    int err = rq_sleep(duration);
    CHECK(err ? (err == -ECANCELED || err == -ETIMEDOUT) && rq_current_is_asked_to_stop()
              : now_ns() >= end);
}

static void run(void *argument) /* NOLINT(misc-no-recursion) */
{
    struct entry *entry = argument;
    struct account *account = entry->account;
    struct rng *rng = &entry->rng;
    move(entry, PENDING, RUNNING);
    CHECK(now_ns() >= entry->due);
    if (now_ns() >= account->deadline)
        CHECK(rq_current_is_asked_to_stop());
    if (rng_one_in(rng, 3))
        add_work(rng, account, true);
    if (rng_one_in(rng, 4))
        nap(rng, entry->is_on_fiber);
    if (rng_one_in(rng, 8) && account->depth < MOST_DEPTH && entry->is_on_fiber)
        open_scope(rng, account->book, account);
    if (rng_one_in(rng, 32)) {
        MUST(rq_scope_cancel(account->scope));
        EXPECT(rq_scope_wait(account->scope, RQ_FOREVER), -EDEADLK);
    }
    settle(entry, RAN);
}

static void drop(void *argument)
{
    struct entry *entry = argument;
    move(entry, PENDING, RUNNING);
    CHECK(!rq_current_is_asked_to_stop());
    if (rng_one_in(&entry->rng, 16))
        rq_yield();
    settle(entry, DROPPED);
}

static struct entry *new_entry(struct rng *rng, struct account *account, uint64_t delay)
{
    struct entry *entry = zeroed(sizeof *entry);
    *entry = (struct entry){
        .account = account, .rng = rng_split(rng), .due = now_ns() + delay, .fate = PENDING};
    entry->next = atomic_exchange_explicit(&account->book->entries, entry, memory_order_relaxed);
    return entry;
}

/* As PERSIST(), whose pause a stop would end at once, so that it would spin. */
static void pause_briefly(void *result)
{
    CHECK(is_excused(*(int *)result));
}

static bool must_repeat(int err)
{
    if (err)
        MUST(rq_scope_run(rq_scope_never(), pause_briefly, &err));
    return err;
}

static rq_task *offer(struct rng *rng, struct entry *entry, uint64_t delay, bool is_inside,
                      rq_task *predecessor)
{
    struct account *account = entry->account;
    rq_task *task = NULL, **handle = rng_one_in(rng, 2) ? &task : NULL;
    if (rng_one_in(rng, 3)) {
        entry->is_on_fiber = rng_one_in(rng, 2);
        rq_queue *queue = account->book->queues[entry->is_on_fiber];
        rq_task_opts opts = {.scope = account->scope, .delay_ns = delay, .on_drop = drop};
        while (must_repeat(rq_submit(queue, run, entry, &opts, handle))) {
        }
        return task;
    }
    rq_dep deps[] = {{RQ_DEP_TASK, predecessor}, {RQ_DEP_WRITE, account}};
    rq_spawn_opts opts = {.delay_ns = delay, .on_drop = drop, .deps = deps};
    opts.dep_count = rng_one_in(rng, 2) ? 0 : 1 + rng_below(rng, COUNT(deps));
    opts.scope = is_inside && !rng_one_in(rng, 4) ? NULL : account->scope;
    opts.qos = some_class(rng);
    opts.fibers = entry->is_on_fiber = !rng_one_in(rng, 4);
    while (must_repeat(rq_spawn_with(run, entry, &opts, handle))) {
    }
    return task;
}

static void cancel(struct entry *entry, rq_task *task)
{
    int err = rq_task_cancel(task);
    CHECK(err ? err == -EBUSY || err == -EALREADY
              : peek(&entry->fate) == DROPPED && rq_task_state_get(task) == RQ_TASK_CANCELLED);
}

static void add_work(struct rng *rng, struct account *account, bool is_inside)
{
    rq_task *previous = NULL;
    for (unsigned count = 1 + rng_below(rng, MOST_BATCH);
         count-- && add(&account->book->budget, -1) > 0;) {
        uint64_t delay = rng_one_in(rng, 16) ? AN_HOUR : rng_one_in(rng, 4) ? some_time(rng) : 0;
        struct entry *entry = new_entry(rng, account, delay);
        rq_task *task = offer(rng, entry, delay, is_inside, previous);
        if (rng_one_in(rng, 8))
            rq_yield();
        if (task && rng_one_in(rng, 4))
            cancel(entry, task);
        rq_task_release(previous);
        previous = task;
    }
    rq_task_release(previous);
}

struct visit {
    struct rng *rng;
    struct account *account;
};

static void visit_scope(void *argument) /* NOLINT(misc-no-recursion) */
{
    struct visit *visit = argument;
    add_work(visit->rng, visit->account, true);
    nap(visit->rng, false);
    if (visit->account->depth < MOST_DEPTH && rng_one_in(visit->rng, 3))
        open_scope(visit->rng, visit->account->book, visit->account);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void open_scope(struct rng *rng, struct book *book, struct account *outer)
{
    rq_scope_opts opts = {.detached = rng_one_in(rng, 8)};
    opts.deadline_ns = rng_one_in(rng, 3) ? rq_after(some_time(rng)) : 0;
    struct account *account = zeroed(sizeof *account);
    *account = (struct account){.outer = opts.detached ? NULL : outer,
                                .book = book,
                                .deadline = opts.deadline_ns ? opts.deadline_ns : RQ_FOREVER,
                                .depth = outer ? outer->depth + 1 : 0};
    account->next = atomic_exchange_explicit(&book->accounts, account, memory_order_relaxed);
    while (must_repeat(rq_scope_create(&account->scope, &opts))) {
    }
    if (rng_one_in(rng, 2))
        add_work(rng, account, false);
    while (must_repeat(rq_scope_run(account->scope, visit_scope, &(struct visit){rng, account}))) {
    }
    if (rng_one_in(rng, 4)) {
        MUST(rq_scope_cancel(account->scope));
        add_work(rng, account, false);
        MUST(rq_scope_wait(account->scope, RQ_FOREVER));
    } else if (rng_one_in(rng, 2)) {
        uint64_t deadline = rq_after(some_time(rng));
        (void)TIMES_OUT(rq_scope_wait(account->scope, deadline), deadline);
    }
    MUST(rq_scope_destroy(account->scope));
    poke(&account->is_destroyed, true);
}

static void destroy_own_queue_once_stopped(void *started)
{
    MUST(rq_sleep(RQ_US(10))); /* which gives the queue a scope */
    MUST(rq_wait_group_done(started));
    while (!rq_current_is_asked_to_stop())
        (void)rq_sleep(RQ_US(10));
    MUST(rq_queue_destroy(rq_current_queue()));
}

/* The queue may be gone before the call that stops it has returned. */
static void stop_a_queue(void)
{
    rq_wait_group started = {0}, gone = {0};
    MUST(rq_wait_group_add(&started, 1));
    rq_queue *queue = open_queue((rq_queue_opts){0}, &gone);
    MUST(rq_post(queue, destroy_own_queue_once_stopped, &started));
    MUST(rq_wait_group_wait(&started));
    MUST(rq_queue_ask_to_stop(queue));
    MUST(rq_wait_group_wait(&gone));
}

void play_scopes(struct rng *rng, void *stage)
{
    (void)stage;
    stop_a_queue();
    struct book book = {.budget = (int)some_count(rng)};
    /* A task that sleeps until its scope stops must keep no other from a slot. */
    for (size_t i = 0; i < COUNT(book.queues); i++) {
        rq_queue_opts opts = {.name = "scoped", .concurrency = i ? 1000 : 0, .fibers = i};
        opts.qos = some_class(rng);
        opts.eager = rng_one_in(rng, 3);
        MUST(rq_queue_create(&book.queues[i], &opts));
    }
    while (peek(&book.budget) > 0)
        open_scope(rng, &book, NULL);
    for (struct entry *entry = peek(&book.entries), *next; entry; entry = next) {
        CHECK(entry->was_settled && peek(&entry->fate) >= RAN);
        next = entry->next;
        free(entry);
    }
    for (struct account *account = peek(&book.accounts), *next; account; account = next) {
        next = account->next;
        free(account);
    }
    for (size_t i = 0; i < COUNT(book.queues); i++) {
        MUST(rq_queue_drain(book.queues[i], RQ_FOREVER));
        MUST(rq_queue_destroy(book.queues[i]));
    }
}
