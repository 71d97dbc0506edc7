/* preemption.c - a background worker that is stopped anywhere inside ringq holds up no higher
 * class. A signal handler that blocks stands in for a preemption that lasts. */
#include "support/native.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

/* A loaded machine starves the background class, so the number of rounds gives way to time. */
enum {
    FEWEST_ROUNDS = 10,
    MOST_ROUNDS = 3000
};
#define TIME_FOR_ROUNDS RQ_MS(1500)

static rq_queue *flooded, *shared, *urgent;
static struct gate frozen, thawed, stop;
static _Atomic int flooding_thread;
static _Atomic unsigned floods;
static _Atomic(void *) block_in_transit;

static void freeze(int signal_number)
{
    (void)signal_number;
    int saved_errno = errno;
    unsigned round = gate_count(&frozen) + 1;
    gate_open(&frozen);
    gate_wait_count(&thawed, round);
    errno = saved_errno;
}

/* Each side frees blocks that the other allocated. */
static void swap_blocks(void)
{
    rq_free(atomic_exchange(&block_in_transit, rq_alloc(64)));
}

/* The queue may be full, which is as good. */
static void flood_queue(rq_queue *queue)
{
    (void)rq_post(queue, do_nothing, NULL);
    rq_task_opts soon = {.name = "soon", .delay_ns = RQ_US(50), .expire_ns = RQ_US(50)};
    (void)rq_submit(queue, do_nothing, NULL, &soon, NULL);
    rq_task *task;
    if (rq_submit(queue, do_nothing, NULL, &(rq_task_opts){.delay_ns = AN_HOUR}, &task) == 0) {
        assert_ok(rq_task_cancel(task));
        rq_task_release(task);
    }
}

static void use_what_all_classes_share(void)
{
    swap_blocks();
    destroy(QUEUE(.qos = RQ_QOS_USER_INITIATED));
    (void)stats_of(RQ_QOS_USER_INITIATED);
}

/* Short tasks that post the next one, so that the worker's own loop is hit as well. */
static void flood(void *unused)
{
    flooding_thread = gettid();
    flood_queue(flooded);
    flood_queue(shared);
    use_what_all_classes_share();
    floods++;
    if (gate_is_open(&stop))
        gate_open(&stop);
    else
        post(rq_current_queue(), flood, unused);
}

static void do_urgent_work(void *unused)
{
    (void)unused;
    use_what_all_classes_share();
    rq_task *cancelled = SUBMIT(urgent, do_nothing, NULL, .name = "far", .delay_ns = AN_HOUR);
    assert_ok(rq_task_cancel(cancelled));
    rq_task_release(cancelled);
    post(urgent, do_nothing, NULL);
    POST(urgent, do_nothing, NULL, .delay_ns = RQ_US(100));
}

static void freeze_the_flooder_somewhere(struct rng *rng)
{
    unsigned before = floods, round = gate_count(&frozen) + 1;
    WAIT_UNTIL(floods != before);
    usleep(rng_below(rng, 50));
    assert_int_equal(tgkill(getpid(), flooding_thread, SIGPROF), 0);
    gate_wait_count(&frozen, round);
}

static void promise_6_a_frozen_background_worker_holds_up_no_higher_class(void)
{
    skip_under_asan("ringq then uses its allocator, whose locks the frozen worker can hold");
    struct rng rng = rng_seeded();
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = freeze, .sa_flags = SA_RESTART}, NULL);
    rq_queue *flooder = QUEUE(.qos = RQ_QOS_BACKGROUND);
    flooded = QUEUE(.qos = RQ_QOS_BACKGROUND, .capacity = 1000);
    shared = QUEUE(.qos = RQ_QOS_USER_INITIATED, .capacity = 1000);
    urgent = QUEUE(.qos = RQ_QOS_USER_INITIATED);
    post(flooder, flood, NULL);

    uint64_t enough = rq_after(TIME_FOR_ROUNDS);
    int round = 0;
    for (; round < FEWEST_ROUNDS || (round < MOST_ROUNDS && now_ns() < enough); round++) {
        freeze_the_flooder_somewhere(&rng);
        run_on(urgent, do_urgent_work, NULL);
        drain(urgent);
        gate_open(&thawed);
    }
    print_message("frozen at %d points in %u floods\n", round, floods);

    gate_open(&stop);
    gate_wait_count(&stop, 2);
    destroy(flooder);
    destroy(flooded);
    destroy(shared);
    destroy(urgent);
    rq_free(block_in_transit);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(promise_6_a_frozen_background_worker_holds_up_no_higher_class),
    };
    return RUN_TESTS(tests);
}
