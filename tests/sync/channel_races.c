/* channel_races.c - deadlines, stops, closes and other cases race sends and receives. Every item
 * that was sent must arrive or be dropped exactly once, and no other may. */
#include "channels.h"

enum {
    CHANNELS = 3,
    PARTIES = 6,
    CALLS = 150,
    ROUNDS = 60
};

static rq_channel *channels[CHANNELS];
static atomic_int arrivals[PARTIES * CALLS];
static bool was_sent[PARTIES * CALLS];

struct party {
    struct actor actor;
    struct rng rng;
    rq_mutex lock; /* guards .scope */
    rq_scope *scope;
    bool is_stopped;
    int calls;
    int first_item, latest[CHANNELS][PARTIES]; /* the last item that it got from each sender */
};

static struct party parties[PARTIES];

static void count_arrival(void *item, void *unused)
{
    (void)unused;
    atomic_fetch_add_explicit(&arrivals[*(int *)item], 1, memory_order_relaxed);
}

static void make_call(struct party *party, int item)
{
    struct rng *rng = &party->rng;
    rq_case cases[4] = {0};
    int received[COUNT(cases)] = {0}, which[COUNT(cases)] = {0};
    size_t count = 1 + rng_below(rng, COUNT(cases));
    for (size_t i = 0; i < count; i++) {
        rq_channel *channel = channels[which[i] = (int)rng_below(rng, CHANNELS)];
        received[i] = -1;
        cases[i] = rng_one_in(rng, 2) ? SEND(channel, &item) : RECEIVE(channel, &received[i]);
    }
    uint64_t deadline = rng_one_in(rng, 8) ? 0 : rq_after(1 + rng_below(rng, 100000));
    int index = 0, result;
    if (count > 1)
        result = (index = rq_select(cases, count, deadline)) < 0 ? index : cases[index].result;
    else if (cases->kind == RQ_CASE_SEND)
        result = rq_channel_send(cases->channel, &item, deadline);
    else
        result = rq_channel_receive(cases->channel, received, deadline);
    if (party->is_stopped)
        assert_true(result == -ECANCELED || result == -ETIMEDOUT);
    party->is_stopped = rq_current_is_asked_to_stop();
    assert_true(!result || result == -EPIPE || (result == -ECANCELED && party->is_stopped) ||
                (result == -ETIMEDOUT && (now_ns() >= deadline || party->is_stopped)));

    was_sent[item] = !result && cases[index].kind == RQ_CASE_SEND;
    for (int i = 0; i < (int)count; i++) {
        assert_int_equal(received[i] >= 0, !result && i == index && !was_sent[item]);
        if (received[i] >= 0) {
            int *latest = &party->latest[which[i]][received[i] / CALLS];
            assert_true(received[i] >= *latest);
            *latest = received[i];
            count_arrival(&received[i], NULL);
        }
    }
}

static void make_calls(void *arg)
{
    struct party *party = arg;
    struct rng *rng = &party->rng;
    for (int left = 1 + (int)rng_below(rng, 8); left-- && party->calls < CALLS; party->calls++) {
        make_call(party, party->first_item + party->calls);
        if (rng_one_in(rng, CALLS * PARTIES / 2))
            assert_ok(rq_channel_close(channels[rng_below(rng, CHANNELS)]));
        if (rng_one_in(rng, 4)) {
            struct party *victim = &parties[rng_below(rng, PARTIES)];
            assert_ok(rq_mutex_lock(&victim->lock));
            if (victim->scope)
                assert_ok(rq_scope_cancel(victim->scope));
            assert_ok(rq_mutex_unlock(&victim->lock));
        }
    }
}

static void show_scope(struct party *party, rq_scope *scope)
{
    assert_ok(rq_mutex_lock(&party->lock));
    party->scope = scope;
    assert_ok(rq_mutex_unlock(&party->lock));
}

/* A few calls in each scope, which its own deadline or any party may stop. */
static void take_part(void *arg)
{
    struct party *party = arg;
    while (party->calls < CALLS) {
        rq_scope *scope;
        uint64_t deadline = rq_after(rng_below(&party->rng, 400000));
        assert_ok(rq_scope_create(&scope, &(rq_scope_opts){.deadline_ns = deadline}));
        show_scope(party, scope);
        party->is_stopped = false;
        assert_ok(rq_scope_run(scope, make_calls, party));
        show_scope(party, NULL);
        assert_ok(rq_scope_destroy(scope));
    }
}

/** Return: how many items were sent. */
static int play_round(struct rng *rng)
{
    for (int i = 0; i < CHANNELS; i++)
        assert_ok(rq_channel_create(&channels[i], &(rq_channel_opts){.item_size = sizeof(int),
                                                                     .capacity = rng_below(rng, 3),
                                                                     .on_drop = count_arrival}));
    for (int i = 0; i < PARTIES; i++)
        parties[i] = (struct party){.rng = rng_split(rng), .first_item = i * CALLS};
    for (int i = 0; i < PARTIES; i++)
        start(&parties[i].actor, rng_below(rng, KINDS), take_part, &parties[i]);
    for (int i = 0; i < PARTIES; i++)
        join(&parties[i].actor);
    for (int i = 0; i < CHANNELS; i++)
        assert_ok(rq_channel_destroy(channels[i]));
    int sent = 0;
    for (size_t item = 0; item < COUNT(arrivals); item++) {
        assert_int_equal(atomic_exchange(&arrivals[item], 0), was_sent[item]);
        sent += was_sent[item];
    }
    return sent;
}

static void no_item_is_lost_doubled_or_overtaken(void)
{
    struct rng rng = rng_seeded();
    int sent = 0;
    for (int round = 0; round < ROUNDS; round++)
        sent += play_round(&rng);
    assert_true(sent > 0);
}

/* Each offers what the other asks for, on both channels. A lost wake-up is a timeout. */
static void cross(void *arg)
{
    int *balance = arg, side = *balance, item = 0;
    *balance = 0;
    for (int i = 0; i < 3000; i++) {
        rq_case cases[] = {SEND(channels[side], &item), RECEIVE(channels[!side], &item)};
        int index = rq_select(cases, 2, patiently());
        assert_in_range(index, 0, 1);
        *balance += index ? 1 : -1;
    }
}

static void two_selects_always_meet_on_one_channel(void)
{
    channels[0] = int_channel(0);
    channels[1] = int_channel(0);
    each_kind (kind) {
        struct actor actors[2];
        int balances[2] = {0, 1};
        start(&actors[0], kind, cross, &balances[0]);
        start(&actors[1], THREAD, cross, &balances[1]);
        join(&actors[0]);
        join(&actors[1]);
        assert_int_equal(balances[0], -balances[1]);
    }
    assert_ok(rq_channel_destroy(channels[0]) | rq_channel_destroy(channels[1]));
}

static void reply(void *channel)
{
    put(channel, 1);
}

static void a_receiver_may_destroy_the_channel_before_the_sender_returns(void)
{
    rq_queue *queue = QUEUE(.fibers = true);
    for (size_t i = 0; i < 2000; i++) {
        rq_channel *channel = int_channel(i % 2);
        post(queue, reply, channel);
        assert_int_equal(get(channel), 1);
        assert_ok(rq_channel_destroy(channel));
    }
    destroy(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(no_item_is_lost_doubled_or_overtaken),
        ringq_test(two_selects_always_meet_on_one_channel),
        ringq_test(a_receiver_may_destroy_the_channel_before_the_sender_returns),
    };
    return RUN_TESTS(tests);
}
