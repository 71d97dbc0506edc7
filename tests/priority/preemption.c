/* preemption.c - a background worker that is stopped anywhere inside ringq holds up no higher
 * class. A signal handler that blocks stands in for a preemption that lasts. */
#include "priority/standing.h"

#include <ffrt/timer.h>
#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>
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

static struct rng prepare_to_freeze(void)
{
    skip_under_asan("ringq then uses its allocator, whose locks the frozen worker can hold");
    mallopt(M_ARENA_MAX, 256); /* or threads share libc's locks */
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = freeze, .sa_flags = SA_RESTART}, NULL);
    return rng_seeded();
}

static void promise_6_a_frozen_background_worker_holds_up_no_higher_class(void)
{
    struct rng rng = prepare_to_freeze();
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

/* Each of these makes one family of calls, on objects of the caller's own class. */
static void use_memory(void)
{
    swap_blocks();
    for (size_t size = 32; size <= 1 << 20; size *= 2)
        rq_free(atomic_exchange(&block_in_transit, rq_alloc(size)));
}

static void use_a_queue(void)
{
    rq_queue *queue = QUEUE(.qos = rq_current_qos(), .name = "own", .capacity = 8);
    assert_ok(rq_queue_pause(queue));
    post(queue, do_nothing, NULL);
    POST(queue, do_nothing, NULL, .name = "named", .delay_ns = AN_HOUR);
    assert_returns(rq_queue_cancel_named(queue, "named"), 1);
    assert_ok(rq_queue_stats_get(queue, &(rq_queue_stats){0}));
    rq_timer *timer;
    assert_ok(
        rq_timer_start(queue, do_nothing, NULL, &(rq_timer_opts){.delay_ns = AN_HOUR}, &timer));
    assert_ok(rq_timer_stop(timer, RQ_FOREVER));
    rq_timer_release(timer);
    assert_returns(rq_queue_cancel_all(queue), 1);
    assert_ok(rq_queue_resume(queue));
    assert_ok(rq_queue_barrier(queue, RQ_FOREVER));
    destroy(queue);
}

static void wait_for_tasks(void)
{
    rq_queue *queue = QUEUE(.qos = rq_current_qos(), .fibers = true, .concurrency = 2);
    run_on(queue, do_nothing, NULL);
    assert_ok(rq_spawn(do_nothing, NULL));
    assert_ok(rq_join(RQ_FOREVER));
    destroy(queue);
}

static int succeed(rq_unit *unit, void *args)
{
    (void)args;
    return rq_unit_set_result(unit, "x", 1);
}

static void use_a_batch(void)
{
    rq_batch *batch;
    assert_ok(rq_batch_create(&batch, &(rq_batch_opts){.qos = rq_current_qos()}));
    assert_ok(rq_batch_add(batch, succeed, NULL, 0, NULL));
    assert_ok(rq_batch_wait(batch, RQ_FOREVER));
    assert_ok(rq_batch_destroy(batch));
}

static void use_tokens(void)
{
    rq_batch *batch;
    uint64_t token;
    assert_ok(rq_batch_create(&batch, &(rq_batch_opts){.qos = rq_current_qos()}));
    for (int i = 0; i < 50; i++) {
        assert_ok(rq_batch_detach(batch, &token));
        assert_ok(rq_batch_attach(token, &batch));
    }
    assert_ok(rq_batch_destroy(batch));
}

static int take_step(rq_job *job, void *arg)
{
    (void)arg;
    return rq_job_set_result(job, "x", 1);
}

static void use_a_dispatcher(void)
{
    rq_dispatcher *dispatcher;
    rq_job_id id;
    rq_job_opts job = {.steps = &(rq_job_step){.fn = take_step}, .step_count = 1};
    assert_ok(rq_dispatcher_create(&dispatcher, &(rq_dispatcher_opts){.qos = rq_current_qos()}));
    assert_ok(rq_job_submit(dispatcher, &job, &id));
    assert_ok(rq_job_wait(dispatcher, id, &(rq_job_status){0}, RQ_FOREVER));
    assert_ok(rq_dispatcher_destroy(dispatcher));
}

static void use_a_scope(void *unused)
{
    rq_scope *scope;
    assert_ok(rq_scope_create(&scope, NULL));
    assert_ok(rq_scope_run(scope, do_nothing, unused));
    assert_ok(rq_scope_cancel(scope));
    assert_ok(rq_scope_destroy(scope));
}

static void pass_an_item(rq_channel *channel)
{
    int item = 0;
    assert_ok(rq_channel_send(channel, &item, 0));
    rq_case receive = {.kind = RQ_CASE_RECEIVE, .channel = channel, .item = &item};
    assert_returns(rq_select(&receive, 1, 0), 0);
}

static rq_channel *new_channel(void)
{
    rq_channel *channel;
    assert_ok(rq_channel_create(&channel, &(rq_channel_opts){.item_size = 4, .capacity = 2}));
    return channel;
}

static void use_scopes_channels_and_locals(void)
{
    use_a_scope(NULL);
    rq_channel *channel = new_channel();
    pass_an_item(channel);
    assert_ok(rq_channel_close(channel));
    assert_ok(rq_channel_destroy(channel));
    rq_local *key;
    assert_ok(rq_local_create(&key, NULL));
    assert_ok(rq_local_set(key, key));
    assert_ok(rq_local_set(key, NULL));
    rq_local_destroy(key);
}

static void use_a_socket(void)
{
    static _Thread_local int ends[2];
    char byte = 0;
    if (!ends[0])
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_returns(rq_recv(ends[0], &byte, 1, 0, rq_after(RQ_US(20))), -ETIMEDOUT);
    assert_returns(rq_send(ends[1], &byte, 1, 0, RQ_FOREVER), 1);
    assert_returns(rq_read(ends[0], &byte, 1, RQ_FOREVER), 1);
}

static void observe(void)
{
    rq_snapshot *snapshot;
    assert_ok(rq_snapshot_create(&snapshot));
    rq_snapshot_destroy(snapshot);
    (void)status_now();
    rq_watchdog_set_limit(rq_watchdog_limit());
}

static void use_ffrt_timers(void)
{
    ffrt_qos_t qos =
        rq_current_qos() == RQ_QOS_BACKGROUND ? ffrt_qos_background : ffrt_qos_user_interactive;
    ffrt_timer_t timer = ffrt_timer_start(qos, 3600000, NULL, do_nothing, false);
    assert_int_equal(ffrt_timer_stop(qos, timer), 0);
    assert_int_equal(ffrt_timer_stop(qos, timer), 0);
}

static rq_mutex mutex;

/* Both classes signal the same objects, and the lower one waits on them too. */
static void signal_shared_objects(void)
{
    static rq_sem sem;
    static rq_cond cond;
    static rq_wait_group group;
    bool waits = rq_current_qos() == RQ_QOS_BACKGROUND;
    assert_ok(rq_sem_release(&sem, 1));
    assert_ok(rq_cond_signal(&cond));
    assert_ok(rq_cond_broadcast(&cond));
    assert_ok(rq_wait_group_add(&group, 1));
    if (waits) {
        while (rq_sem_acquire_until(&sem, 0) == 0) {
        }
        assert_ok(rq_mutex_lock(&mutex));
        (void)rq_cond_wait_until(&cond, &mutex, 0);
        assert_ok(rq_mutex_unlock(&mutex));
        assert_returns(rq_wait_group_wait_until(&group, 0), -ETIMEDOUT);
    }
    assert_ok(rq_wait_group_done(&group));
}

/* These share an object whose lock the frozen worker may hold. */
static rq_channel *shared_channel;
static rq_scope *shared_scope;

static void share_a_queue(void)
{
    flood_queue(shared);
}

static void share_a_channel(void)
{
    pass_an_item(shared_channel);
}

static void share_a_scope(void)
{
    assert_ok(rq_scope_run(shared_scope, use_a_scope, NULL));
}

static void share_a_key(void)
{
    assert_ok(rq_wait_for(&(rq_dep){.kind = RQ_DEP_READ, .on = &mutex}, 1, RQ_FOREVER));
}

static void share_locks(void)
{
    static rq_rwlock rwlock;
    assert_ok(rq_mutex_lock(&mutex));
    assert_ok(rq_mutex_unlock(&mutex));
    assert_ok(rq_rwlock_write(&rwlock));
    assert_ok(rq_rwlock_unlock(&rwlock));
}

typedef void (*family)(void);
static _Atomic(family) current_family;

static void repeat_calls(void *unused)
{
    (void)unused;
    flooding_thread = gettid();
    for (family calls; (calls = current_family); floods++)
        calls();
}

static void make_calls(void *done)
{
    current_family();
    gate_open(done);
}

/* With @may_wait, it is enough that the frozen worker is raised. Return: how often it came to that.
 */
static int freeze_in_each(const family *families, size_t count, bool may_wait)
{
    struct rng rng = prepare_to_freeze();
    rq_queue *flooder = QUEUE(.qos = RQ_QOS_BACKGROUND);
    urgent = QUEUE(.qos = RQ_QOS_USER_INTERACTIVE);
    run_on(urgent, do_nothing, NULL);
    int top_nice = status_now().classes[RQ_QOS_USER_INTERACTIVE].nice, raises = 0;
    for (size_t i = 0; i < count; i++) {
        current_family = families[i];
        post(flooder, repeat_calls, NULL);
        uint64_t enough = rq_after(TIME_FOR_ROUNDS / 2 / count);
        for (int round = 0; round < 2 || now_ns() < enough; round++) {
            struct gate done = {0};
            freeze_the_flooder_somewhere(&rng);
            post(urgent, make_calls, &done);
            WAIT_UNTIL(gate_is_open(&done) ||
                       (may_wait && thread_nice(flooding_thread) == top_nice));
            raises += !gate_is_open(&done);
            gate_open(&thawed);
            drain(urgent);
            WAIT_UNTIL(thread_nice(flooding_thread) != top_nice);
        }
        current_family = NULL;
        drain(flooder);
    }
    destroy(flooder);
    destroy(urgent);
    rq_free(block_in_transit);
    return raises;
}

static void promise_6_no_call_waits_for_a_frozen_worker_that_makes_the_same_call(void)
{
    const family families[] = {
        use_memory,      use_a_queue,           wait_for_tasks, use_a_batch,
        use_tokens,      use_a_dispatcher,      use_a_socket,   use_scopes_channels_and_locals,
        use_ffrt_timers, signal_shared_objects, observe};
    freeze_in_each(families, COUNT(families), false);
}

static void promise_6_a_call_on_a_shared_object_raises_the_worker_that_is_in_its_way(void)
{
    const family families[] = {share_a_queue, share_a_channel, share_a_scope, share_a_key,
                               share_locks};
    allow_any_nice_value();
    shared = QUEUE(.qos = RQ_QOS_USER_INTERACTIVE, .capacity = 1000);
    shared_channel = new_channel();
    assert_ok(rq_scope_create(&shared_scope, NULL));
    print_message("raised %d times\n", freeze_in_each(families, COUNT(families), true));
    assert_ok(rq_scope_destroy(shared_scope));
    assert_ok(rq_channel_destroy(shared_channel));
    destroy(shared);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(promise_6_a_frozen_background_worker_holds_up_no_higher_class),
        ringq_test(promise_6_no_call_waits_for_a_frozen_worker_that_makes_the_same_call),
        ringq_test(promise_6_a_call_on_a_shared_object_raises_the_worker_that_is_in_its_way),
    };
    return RUN_TESTS(tests);
}
