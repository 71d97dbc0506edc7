/* channels.c - an episode on channels, select and task-local values. Its ledger has a line for each
 * parcel, which must be received, dropped or kept by its sender exactly once. */
#include "stress/stress.h"

#include <sys/eventfd.h>
#include <unistd.h>

enum {
    CHANNELS = 3,
    MOST_CASES = 10
};

struct parcel {
    unsigned ends; /* plain, so that ThreadSanitizer checks the channel's ordering */
    struct parcel *earlier;
};

struct market {
    rq_channel *channels[CHANNELS];
    atomic_bool is_closing[CHANNELS];
    rq_local *key;
    rq_queue *queue;
    int bell;
    _Atomic(struct parcel *) ledger;
    atomic_int values;
};

static struct parcel *new_parcel(struct market *market)
{
    struct parcel *parcel = zeroed(sizeof *parcel);
    parcel->earlier = atomic_exchange_explicit(&market->ledger, parcel, memory_order_relaxed);
    return parcel;
}

static void end_parcel(void *item, void *unused)
{
    (void)unused;
    CHECK((*(struct parcel **)item)->ends++ == 0);
}

static void end_value(void *values)
{
    CHECK(add((atomic_int *)values, -1) > 0);
}

static rq_case some_case(struct market *market, struct rng *rng, struct parcel **offer,
                         struct parcel **received)
{
    rq_case one = {.kind = rng_one_in(rng, 2) ? RQ_CASE_SEND : RQ_CASE_RECEIVE,
                   .channel = market->channels[rng_below(rng, CHANNELS)]};
    one.item = one.kind == RQ_CASE_SEND ? offer : received;
    if (rng_one_in(rng, 8))
        return (rq_case){.kind = RQ_CASE_POLL, .fd = market->bell, .events = POLLIN};
    if (rng_one_in(rng, 8)) {
        one.kind = RQ_CASE_TASK;
        MUST(rq_submit(market->queue, do_nothing, NULL, &(rq_task_opts){.delay_ns = some_time(rng)},
                       &one.task));
    }
    return one;
}

/* Return: as rq_select(), which a lone send or receive does without. */
static int attempt(rq_case *cases, size_t count, uint64_t deadline)
{
    if (count > 1 || (cases->kind != RQ_CASE_SEND && cases->kind != RQ_CASE_RECEIVE))
        return rq_select(cases, count, deadline);
    cases->result = cases->kind == RQ_CASE_SEND
                        ? rq_channel_send(cases->channel, cases->item, deadline)
                        : rq_channel_receive(cases->channel, cases->item, deadline);
    return cases->result == -EPIPE ? 0 : cases->result;
}

static void check_outcome(struct market *market, const rq_case *one)
{
    if (one->kind == RQ_CASE_POLL) {
        CHECK(one->result == POLLIN);
        (void)eventfd_read(market->bell, &(eventfd_t){0});
    } else if (one->kind == RQ_CASE_TASK) {
        CHECK(!one->result && rq_task_state_get(one->task) == RQ_TASK_DONE);
    } else if (one->result) {
        for (int i = 0; i < CHANNELS; i++)
            CHECK(one->channel != market->channels[i] ||
                  (one->result == -EPIPE && peek(&market->is_closing[i])));
    }
}

static void trade_once(struct market *market, struct rng *rng)
{
    struct parcel *offer = new_parcel(market), *received = NULL;
    rq_case cases[MOST_CASES] = {0};
    size_t count = 1 + rng_below(rng, rng_one_in(rng, 4) ? MOST_CASES : 2);
    for (size_t i = 0; i < count; i++)
        cases[i] = some_case(market, rng, &offer, &received);
    uint64_t deadline = rq_after(some_time(rng));
    int index = (int)PERSIST(attempt(cases, count, deadline));
    rq_case_kind done = RQ_CASE_NONE;
    bool was_stopped =
        (index == -ECANCELED || index == -ETIMEDOUT) && rq_current_is_asked_to_stop();
    if (!was_stopped && !TIMES_OUT(index < 0 ? index : 0, deadline)) {
        check_outcome(market, &cases[index]);
        done = cases[index].result ? RQ_CASE_NONE : cases[index].kind;
    }
    CHECK(!!received == (done == RQ_CASE_RECEIVE));
    if (received)
        end_parcel(&received, NULL);
    if (done != RQ_CASE_SEND)
        end_parcel(&offer, NULL);
    for (size_t i = 0; i < count; i++)
        rq_task_release(cases[i].task);
}

struct deal {
    struct market *market;
    struct rng *rng;
};

static void make_deal(void *argument)
{
    struct deal *deal = argument;
    trade_once(deal->market, deal->rng);
}

static void cancel(void *scope)
{
    MUST(rq_scope_cancel(scope));
}

/* The scope's deadline and a delayed cancel both race the trade. */
static void trade_in_scope(struct market *market, struct rng *rng)
{
    rq_scope *scope;
    MUST(rq_scope_create(&scope, &(rq_scope_opts){.deadline_ns = rq_after(some_time(rng))}));
    MUST(rq_submit(market->queue, cancel, scope,
                   &(rq_task_opts){.delay_ns = some_time(rng), .scope = scope}, NULL));
    MUST(rq_scope_run(scope, make_deal, &(struct deal){market, rng}));
    MUST(rq_scope_destroy(scope));
}

static void trade(struct rng *rng, void *context)
{
    struct market *market = context;
    CHECK(!rq_local_get(market->key));
    MUST(rq_local_set(market->key, &market->values));
    add(&market->values, 1);
    for (unsigned count = some_count(rng); count--;) {
        (rng_one_in(rng, 3) ? trade_in_scope : trade_once)(market, rng);
        if (rng_one_in(rng, 8))
            CHECK(!eventfd_write(market->bell, 1));
        if (rng_one_in(rng, 2 * episode_size)) {
            unsigned which = rng_below(rng, CHANNELS);
            poke(&market->is_closing[which], true);
            MUST(rq_channel_close(market->channels[which]));
        }
        dawdle(rng);
        CHECK(rq_local_get(market->key) == &market->values);
    }
}

/* Out of line, because errno's address changes when a fiber moves. */
static __attribute__((noinline)) int open_bell(int *bell)
{
    return (*bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) < 0 ? -errno : 0;
}

void play_channels(struct rng *rng, void *stage)
{
    (void)stage;
    struct market market = {0};
    rq_wait_group gone = {0};
    MUST(open_bell(&market.bell));
    MUST(rq_local_create(&market.key, end_value));
    market.queue = open_queue((rq_queue_opts){0}, &gone);
    for (int i = 0; i < CHANNELS; i++)
        MUST(rq_channel_create(&market.channels[i],
                               &(rq_channel_opts){.item_size = sizeof(struct parcel *),
                                                  .capacity = rng_below(rng, 4),
                                                  .on_drop = end_parcel}));
    run_actors(rng, 2 + rng_below(rng, MOST_ACTORS - 1), trade, &market);
    CHECK(!peek(&market.values));
    for (int i = 0; i < CHANNELS; i++)
        MUST(rq_channel_destroy(market.channels[i]));
    for (struct parcel *parcel = peek(&market.ledger), *earlier; parcel; parcel = earlier) {
        CHECK(parcel->ends == 1);
        earlier = parcel->earlier;
        free(parcel);
    }
    close_queue(market.queue, &gone);
    rq_local_destroy(market.key);
    CHECK(!close(market.bell));
}
