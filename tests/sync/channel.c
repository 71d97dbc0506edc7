/* channel.c - sends, receives, closing and destroying. */
#include "channels.h"

#include <stdlib.h>
#include <string.h>

static rq_channel *channel;

struct call {
    struct actor actor;
    int item, result;
};

static void send_item(void *arg)
{
    struct call *call = arg;
    call->result = rq_channel_send(channel, &call->item, RQ_FOREVER);
}

static void receive_item(void *arg)
{
    struct call *call = arg;
    call->result = rq_channel_receive(channel, &call->item, RQ_FOREVER);
}

/** One waiting caller of each kind, whose item is its kind. */
static void line_up(struct call calls[KINDS], rq_fn body)
{
    each_kind (kind) {
        calls[kind].item = (int)kind;
        start_waiting_at(&calls[kind].actor, kind, body, &calls[kind], channel);
    }
}

static void expect_results(struct call calls[KINDS], int result)
{
    each_kind (kind) {
        join(&calls[kind].actor);
        assert_int_equal(calls[kind].result, result);
    }
}

static void items_of_any_size_come_out_whole_and_in_order(void)
{
    static const size_t sizes[] = {1, 3, 8, 24, 1000, RQ_CHANNEL_ITEM_MAX};
    struct rng rng = rng_seeded();
    for (size_t i = 0; i < COUNT(sizes); i++) {
        size_t size = sizes[i], capacity = 1 + rng_below(&rng, 7), sent = 0, received = 0;
        char *item = malloc(size), *wanted = malloc(size);
        assert_ok(rq_channel_create(&channel,
                                    &(rq_channel_opts){.item_size = size, .capacity = capacity}));
        for (int step = 0; step < 200; step++) {
            if (rng_one_in(&rng, 2)) {
                bool fits = sent - received < capacity;
                memset(item, (int)sent, size);
                assert_returns(rq_channel_send(channel, item, 0), fits ? 0 : -ETIMEDOUT);
                sent += fits;
            } else if (sent == received) {
                assert_returns(rq_channel_receive(channel, item, 1), -ETIMEDOUT);
            } else {
                assert_ok(rq_channel_receive(channel, item, 1));
                assert_memory_equal(item, memset(wanted, (int)received++, size), size);
            }
        }
        assert_ok(rq_channel_destroy(channel));
        free(item);
        free(wanted);
    }
}

static void time_out_both_ways(void *unused)
{
    (void)unused;
    for (size_t capacity = 0; capacity < 2; capacity++) {
        int item = 7;
        channel = int_channel(capacity);
        assert_times_out(rq_channel_receive(channel, &item, deadline));
        assert_int_equal(item, 7);
        if (capacity)
            put(channel, 1);
        assert_times_out(rq_channel_send(channel, &item, deadline));
        if (capacity)
            assert_int_equal(get(channel), 1);
        assert_refused(rq_channel_receive(channel, &item, 0), -ETIMEDOUT, "deadline");
        assert_ok(rq_channel_destroy(channel));
    }
}

static void a_timeout_sends_and_takes_nothing(void)
{
    each_kind (kind)
        run_as(kind, time_out_both_ways, NULL);
}

static void waiters_are_served_in_order_and_nobody_overtakes(void)
{
    for (int capacity = 0; capacity < 3; capacity++) {
        struct call calls[KINDS];
        channel = int_channel((size_t)capacity);
        line_up(calls, receive_item);
        each_kind (kind) {
            assert_ok(rq_channel_send(channel, &(int){10 + (int)kind}, 0));
            assert_returns(rq_channel_receive(channel, &(int){0}, 0), -ETIMEDOUT);
        }
        expect_results(calls, 0);
        each_kind (kind)
            assert_int_equal(calls[kind].item, 10 + kind);

        for (int item = -capacity; item < 0; item++)
            put(channel, item);
        line_up(calls, send_item);
        for (int item = -capacity; item < KINDS; item++) {
            if (item + capacity <= KINDS)
                assert_returns(rq_channel_send(channel, &item, 0), -ETIMEDOUT);
            assert_int_equal(get(channel), item);
        }
        expect_results(calls, 0);
        assert_ok(rq_channel_destroy(channel));
    }
}

static void a_close_ends_every_wait_and_keeps_the_items(void)
{
    struct call calls[KINDS];
    channel = int_channel(1);
    put(channel, 42);
    line_up(calls, send_item);
    assert_ok(rq_channel_close(channel));
    assert_ok(rq_channel_close(channel));
    expect_results(calls, -EPIPE);
    assert_int_equal(get(channel), 42);
    assert_refused(rq_channel_receive(channel, &(int){0}, RQ_FOREVER), -EPIPE, "closed");
    assert_refused(rq_channel_send(channel, &(int){0}, RQ_FOREVER), -EPIPE, "closed");
    assert_ok(rq_channel_destroy(channel));
}

static void a_channel_with_waiters_can_be_destroyed_only_after_a_close(void)
{
    struct call calls[KINDS];
    channel = int_channel(0);
    line_up(calls, receive_item);
    assert_refused(rq_channel_destroy(channel), -EBUSY, "waiting");
    assert_ok(rq_channel_close(channel));
    assert_ok(rq_channel_destroy(channel));
    expect_results(calls, -EPIPE);
    each_kind (kind)
        assert_int_equal(calls[kind].item, kind);
}

static void append_digit(void *item, void *number)
{
    *(int *)number = *(int *)number * 10 + *(int *)item;
}

static void items_that_are_left_go_to_on_drop_oldest_first(void)
{
    int number = 0;
    assert_ok(rq_channel_create(&channel, &(rq_channel_opts){.item_size = sizeof(int),
                                                             .capacity = 3,
                                                             .on_drop = append_digit,
                                                             .context = &number}));
    for (int item = 1; item <= 5; item++) {
        if (item > 3)
            get(channel);
        put(channel, item);
    }
    assert_ok(rq_channel_destroy(channel));
    assert_int_equal(number, 345);
}

static void bare_signals_need_no_item(void)
{
    assert_ok(rq_channel_create(&channel, &(rq_channel_opts){.capacity = 1}));
    assert_ok(rq_channel_send(channel, NULL, 0));
    assert_returns(rq_channel_send(channel, NULL, 0), -ETIMEDOUT);
    assert_ok(rq_channel_receive(channel, NULL, 0));
    assert_returns(rq_channel_receive(channel, NULL, 0), -ETIMEDOUT);
    assert_ok(rq_channel_destroy(channel));
}

static void trade_until_open(void *gate)
{
    while (!gate_is_open(gate)) {
        put(channel, 1);
        get(channel);
    }
}

static void a_fiber_that_never_has_to_wait_lets_others_run(void)
{
    static struct gate gate;
    CONFIGURE(.cpus = 1);
    assert_ok(rq_class_set_max_threads(RQ_QOS_DEFAULT, 1));
    channel = int_channel(1);
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = 2);
    post(queue, trade_until_open, &gate);
    post(queue, open_gate, &gate);
    gate_wait(&gate);
    destroy(queue);
    assert_ok(rq_channel_destroy(channel));
}

static void use_parents_channel(void *unused)
{
    (void)unused;
    assert_refused(rq_channel_receive(channel, &(int){0}, 0), -ESTALE, "forked");
    assert_returns(rq_select(&RECEIVE(channel, &(int){0}), 1, 0), -ESTALE);
    assert_returns(rq_channel_close(channel), -ESTALE);
    assert_returns(rq_channel_destroy(channel), -ESTALE);
}

static void a_forked_child_cannot_take_its_parents_items(void)
{
    channel = int_channel(1);
    put(channel, 1);
    run_in_child(use_parents_channel, NULL);
    assert_int_equal(get(channel), 1);
    assert_ok(rq_channel_destroy(channel));
}

static void bad_arguments_are_refused(void)
{
    static const struct {
        rq_channel_opts opts;
        const char *cause;
    } bad[] = {
        {{.item_size = RQ_CHANNEL_ITEM_MAX + 1}, "item_size"},
        {{.capacity = RQ_CHANNEL_CAPACITY_MAX + 1}, "capacity"},
        {{.item_size = 8, .capacity = RQ_CHANNEL_CAPACITY_MAX / 8 + 1}, "capacity"},
        {{.item_size = 16, .capacity = SIZE_MAX / 16 + 2}, "capacity"},
    };
    for (size_t i = 0; i < COUNT(bad); i++) {
        channel = (rq_channel *)&channel;
        assert_refused(rq_channel_create(&channel, &bad[i].opts), -EINVAL, bad[i].cause);
        assert_null(channel);
    }
    assert_refused(rq_channel_create(NULL, NULL), -EINVAL, "NULL");
    assert_refused(rq_channel_send(NULL, &(int){0}, 0), -EINVAL, "channel is NULL");
    assert_returns(rq_channel_receive(NULL, &(int){0}, 0), -EINVAL);
    assert_returns(rq_channel_close(NULL), -EINVAL);
    assert_ok(rq_channel_destroy(NULL));
    channel = int_channel(1);
    assert_refused(rq_channel_send(channel, NULL, 0), -EINVAL, "item is NULL");
    assert_returns(rq_channel_receive(channel, NULL, 0), -EINVAL);
    assert_ok(rq_channel_destroy(channel));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(items_of_any_size_come_out_whole_and_in_order),
        ringq_test(a_timeout_sends_and_takes_nothing),
        ringq_test(waiters_are_served_in_order_and_nobody_overtakes),
        ringq_test(a_close_ends_every_wait_and_keeps_the_items),
        ringq_test(a_channel_with_waiters_can_be_destroyed_only_after_a_close),
        ringq_test(items_that_are_left_go_to_on_drop_oldest_first),
        ringq_test(bare_signals_need_no_item),
        ringq_test(a_fiber_that_never_has_to_wait_lets_others_run),
        ringq_test(a_forked_child_cannot_take_its_parents_items),
        ringq_test(bad_arguments_are_refused),
    };
    return RUN_TESTS(tests);
}
