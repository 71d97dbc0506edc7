/* Fibers pass numbered items through channels, whose capacity ends the row's name.
 * ../go/channels.go and ../tokio/src/main.rs are the counterparts. */
#include "fibers/fibers.h"
#include "workloads/workloads.h"

#include <stdatomic.h>

enum {
    MANY = 4,
    WIDE_WORDS = 32
};

static struct shape {
    size_t senders, receivers, channels, words;
} shape;

static rq_channel *channels[MANY];
static size_t items_each;
static atomic_size_t senders_done, receivers_done;
static _Atomic uint64_t total;

static void send_all(size_t number)
{
    rq_channel *channel = channels[number % shape.channels];
    uint64_t item[WIDE_WORDS] = {0};
    for (item[0] = 1; item[0] <= items_each; item[0]++)
        require_ok(rq_channel_send(channel, item, RQ_FOREVER));
    if (shape.channels > 1 || ++senders_done == shape.senders)
        require_ok(rq_channel_close(channel));
}

static uint64_t receive_all(void)
{
    uint64_t item[WIDE_WORDS], sum = 0;
    while (rq_channel_receive(channels[0], item, RQ_FOREVER) == 0)
        sum += item[0];
    return sum;
}

static uint64_t select_all(void)
{
    uint64_t item, sum = 0;
    rq_case cases[MANY];
    for (size_t i = 0; i < MANY; i++)
        cases[i] = (rq_case){.kind = RQ_CASE_RECEIVE, .channel = channels[i], .item = &item};
    for (size_t open = MANY; open;) {
        int index = rq_select(cases, MANY, RQ_FOREVER);
        require(index >= 0, "%s", rq_last_error());
        if (cases[index].result) {
            cases[index].kind = RQ_CASE_NONE;
            open--;
        } else {
            sum += item;
        }
    }
    return sum;
}

static void take_part(void *number)
{
    if (as_number(number) < shape.senders) {
        send_all(as_number(number));
        return;
    }
    total += shape.channels > 1 ? select_all() : receive_all();
    if (++receivers_done == shape.receivers)
        event_signal(&finished);
}

static void run_shape(struct shape chosen, size_t count)
{
    shape = chosen;
    items_each = (count + shape.senders - 1) / shape.senders;
    count = items_each * shape.senders;
    rq_channel_opts opts = {.item_size = shape.words * sizeof(uint64_t),
                            .capacity = number_in_name()};
    for (size_t i = 0; i < shape.channels; i++)
        require_ok(rq_channel_create(&channels[i], &opts));

    uint64_t start = now(), cpu_start = process_cpu_time();
    fibers_start(shape.senders + shape.receivers, take_part);
    event_wait(&finished);
    uint64_t elapsed = now() - start;
    add_detail((double)(process_cpu_time() - cpu_start) / (double)count, "cpu");
    require(total == count * (items_each + 1) / 2, "items were lost or doubled");
    report_mean((double)elapsed, count);
}

static void run_one(size_t count)
{
    run_shape((struct shape){1, 1, 1, 1}, count);
}

static void run_wide(size_t count)
{
    run_shape((struct shape){1, 1, 1, WIDE_WORDS}, count);
}

static void run_many(size_t count)
{
    run_shape((struct shape){MANY, MANY, 1, 1}, count);
}

static void run_select(size_t count)
{
    run_shape((struct shape){MANY, 1, MANY, 1}, count);
}

WORKLOADS = {
    {"channel_0", "ns/item", run_one, 1000000},
    {"channel_1", "ns/item", run_one, 1000000},
    {"channel_64", "ns/item", run_one, 2000000},
    {"channel_1024", "ns/item", run_one, 2000000},
    {"channel_wide_64", "ns/item", run_wide, 2000000},
    {"channel_many_0", "ns/item", run_many, 1000000},
    {"channel_many_64", "ns/item", run_many, 2000000},
    {"channel_many_1024", "ns/item", run_many, 2000000},
    {"channel_select_0", "ns/item", run_select, 1000000},
    {"channel_select_64", "ns/item", run_select, 2000000},
    {"channel_select_1024", "ns/item", run_select, 2000000},
};
