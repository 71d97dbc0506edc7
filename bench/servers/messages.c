/* Tasks and fibers that hand work to each other. ../go/messages.go and ../tokio/src/messages.rs are
 * the counterparts. */
#include "fibers/fibers.h"
#include "servers/servers.h"
#include "workloads/workloads.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    ACTORS = 1000,
    PIPES = 2,
    STAGE_CAPACITY = 256,
    CALLERS = 256,
    CALLEES = 4,
    YIELDERS = 1000
};

#define CALL_TIMEOUT_NS (20 * SEC)

static struct actor {
    APART struct queue *queue;
    size_t served;
} actors[ACTORS];

static size_t each; /* hops of a letter, calls of a caller, and so on */

static void create_actors(size_t count)
{
    for (size_t i = 0; i < count; i++)
        actors[i].queue = started_queue(1, URGENCY_DEFAULT);
}

static void report_served(struct stopwatch began, size_t count)
{
    size_t served = 0;
    for (size_t i = 0; i < ACTORS; i++)
        served += actors[i].served;
    require(served == count, "%zu were served, not %zu", served, count);
    report_times(began, count, 1);
}

struct letter {
    uint64_t route, hops_left, text[6];
};

static struct actor *addressee(uint64_t route)
{
    return &actors[(route >> 33) % ACTORS];
}

static void read_letter(void *arg);

static void send_letter(uint64_t route, uint64_t hops_left)
{
    struct letter *letter = malloc(sizeof *letter);
    require(letter, "no memory");
    *letter =
        (struct letter){.route = route * UINT64_C(6364136223846793005) + 1, .hops_left = hops_left};
    queue_post(addressee(letter->route)->queue, read_letter, letter);
}

static void read_letter(void *arg)
{
    struct letter *letter = arg;
    addressee(letter->route)->served++;
    if (letter->hops_left > 1)
        send_letter(letter->route, letter->hops_left - 1);
    else
        task_is_done();
    free(letter);
}

static void run_actors(size_t hops)
{
    create_actors(ACTORS);
    expect_tasks(ACTORS);
    struct stopwatch began = stopwatch_start();
    for (size_t i = 0; i < ACTORS; i++)
        send_letter(i, hops);
    event_wait(&finished);
    report_served(began, hops * ACTORS);
}

static rq_channel *pipes[PIPES];
static uint64_t pipeline_total;

static void run_stage(void *number)
{
    size_t stage = as_number(number);
    for (size_t i = 0; i < each; i++) {
        uint64_t item = i;
        if (stage > 0)
            require_ok(rq_channel_receive(pipes[stage - 1], &item, RQ_FOREVER));
        item = stage_work(item);
        if (stage < PIPES)
            require_ok(rq_channel_send(pipes[stage], &item, RQ_FOREVER));
        else
            pipeline_total += item;
    }
    task_is_done();
}

static void run_pipeline(size_t count)
{
    rq_channel_opts opts = {.item_size = sizeof(uint64_t), .capacity = STAGE_CAPACITY};
    for (size_t i = 0; i < PIPES; i++)
        require_ok(rq_channel_create(&pipes[i], &opts));
    uint64_t expected = pipeline_sum(0, each = count);
    struct stopwatch began = stopwatch_start();
    run_fibers(PIPES + 1, run_stage);
    require(pipeline_total == expected, "items were lost or doubled");
    report_times(began, count, 1);
}

struct call {
    struct actor *callee;
    size_t question, answer;
};

static void serve_call(void *arg)
{
    struct call *call = arg;
    call->callee->served++;
    call->answer = call->question + 1;
}

static void make_calls(void *caller)
{
    for (size_t i = 0; i < each; i++) {
        struct call call = {.callee = &actors[(as_number(caller) + i) % CALLEES], .question = i};
        rq_task *task;
        require_ok(rq_submit((rq_queue *)call.callee->queue, serve_call, &call, NULL, &task));
        require_ok(rq_task_wait(task, rq_after(CALL_TIMEOUT_NS)));
        rq_task_release(task);
        require(call.answer == i + 1, "a wrong answer");
    }
    task_is_done();
}

static void run_rpc(size_t calls)
{
    create_actors(CALLEES);
    each = calls;
    struct stopwatch began = stopwatch_start();
    run_fibers(CALLERS, make_calls);
    report_served(began, calls * CALLERS);
}

static void keep_yielding(void *number)
{
    size_t turns = 0;
    for (; turns < each; turns++)
        rq_yield();
    actors[as_number(number)].served = turns;
    task_is_done();
}

static void run_yield(size_t turns)
{
    each = turns;
    struct stopwatch began = stopwatch_start();
    run_fibers(YIELDERS, keep_yielding);
    report_served(began, turns * YIELDERS);
}

static rq_wait_group gate;
static atomic_size_t absent;

static void wait_for_all(void *arg)
{
    (void)arg;
    if (--absent == 0)
        require_ok(rq_wait_group_done(&gate));
    require_ok(rq_wait_group_wait(&gate));
    require(!absent, "a fiber did not wait");
    task_is_done();
}

static void run_parked(size_t count)
{
    absent = count;
    require_ok(rq_wait_group_add(&gate, 1));
    struct stopwatch began = stopwatch_start();
    run_fibers(count, wait_for_all);
    report_times(began, count, 1);
}

WORKLOADS = {
    {"actors", "ns/hop", run_actors, 2000},   {"pipeline", "ns/item", run_pipeline, 1000000},
    {"rpc", "ns/call", run_rpc, 4000},        {"yield", "ns/yield", run_yield, 4000},
    {"parked", "ns/task", run_parked, 50000},
};
