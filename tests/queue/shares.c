/* shares.c - queues with a parent. Shares are judged by the CPU time that tasks count themselves.
 */
#include "support/native.h"

#include <stdatomic.h>
#include <string.h>
#include <time.h>

static struct hold hold;
static struct occupancy occupancy;

static _Atomic(rq_queue *) kept[16];
static size_t kept_count;

static void forget(void *place)
{
    atomic_store((_Atomic(rq_queue *) *)place, NULL);
}

/* A queue for destroy_the_rest(), unless the test destroys it first. */
#define KEPT(...) keep(&(rq_queue_opts){__VA_ARGS__})
static rq_queue *keep(rq_queue_opts *opts)
{
    assert_true(kept_count < sizeof kept / sizeof *kept);
    opts->on_destroyed = forget;
    opts->context = (void *)&kept[kept_count];
    rq_queue *queue = new_queue(opts);
    kept[kept_count++] = queue;
    return queue;
}

/* Parents go first. */
static void destroy_the_rest(void)
{
    for (size_t i = 0; i < kept_count; i++)
        destroy(kept[i]);
}

static void expect_refusal(rq_queue_opts opts, int error, const char *cause)
{
    rq_queue *queue;
    assert_refused(rq_queue_create(&queue, &opts), error, cause);
    assert_null(queue);
}

static void bad_parents_and_weights_are_refused(void)
{
    rq_queue *parent = KEPT(.concurrency = 2), *driven = KEPT(.name = "driven");
    expect_refusal((rq_queue_opts){.weight = 5}, -EINVAL, "without a parent");
    expect_refusal((rq_queue_opts){.parent = parent, .weight = -1}, -EINVAL, "weight");
    expect_refusal((rq_queue_opts){.parent = parent, .weight = RQ_WEIGHT_MAX + 1}, -EINVAL,
                   "weight");
    expect_refusal((rq_queue_opts){.parent = parent, .eager = true}, -EINVAL, "eager");
    expect_refusal((rq_queue_opts){.parent = KEPT(.eager = true)}, -EINVAL, "eager");

    rq_driver *driver;
    assert_refused(rq_driver_create(&driver, KEPT(.parent = parent)), -EINVAL, "parent");
    assert_refused(rq_driver_create(&driver, parent), -EINVAL, "children");
    assert_ok(rq_driver_create(&driver, driven));
    expect_refusal((rq_queue_opts){.parent = driven}, -EINVAL, "driver");
    rq_driver_destroy(driver);

    rq_queue *deepest = parent;
    for (int depth = 1; depth < RQ_QUEUE_DEPTH_MAX; depth++)
        deepest = KEPT(.parent = deepest);
    expect_refusal((rq_queue_opts){.parent = deepest}, -EINVAL, "deep");
    run_on(deepest, note_run, "a");
    assert_ok(rq_queue_close(parent));
    expect_refusal((rq_queue_opts){.parent = parent}, -ESHUTDOWN, "closed");
    destroy_the_rest();
}

static void note_class(void *qos)
{
    *(rq_qos *)qos = rq_current_qos();
}

static void a_child_has_its_parents_class_unless_it_names_one(void)
{
    rq_queue *parent = KEPT(.qos = RQ_QOS_USER_INITIATED);
    rq_qos qos;
    run_on(KEPT(.parent = parent), note_class, &qos);
    assert_int_equal(qos, RQ_QOS_USER_INITIATED);
    run_on(KEPT(.parent = parent, .qos = RQ_QOS_DEFAULT), note_class, &qos);
    assert_int_equal(qos, RQ_QOS_DEFAULT);
    destroy_the_rest();
}

static void one_child_may_use_every_slot_and_tasks_that_ran_before_it_count(void)
{
    rq_queue *parent = KEPT(.concurrency = 3);
    struct hold earlier = {0};
    occupy(parent, &earlier);
    rq_queue *child = KEPT(.parent = parent, .concurrency = 8);
    for (int i = 0; i < 4; i++)
        post(child, hold_blocked, &hold);
    gate_wait_count(&hold.started, 2);
    sleep_ms(GRACE_MS);
    assert_returns(rq_queue_count(child), 2);
    gate_open(&earlier.release);
    gate_wait_count(&hold.started, 3);
    assert_returns(rq_queue_count(child), 1);
    release_and_destroy(&hold, child);
    destroy_the_rest();
}

static void be_active(void *unused)
{
    (void)unused;
    occupancy_enter(&occupancy);
    rq_sleep(RQ_US(20));
    occupancy_leave(&occupancy);
}

struct branch {
    rq_queue *queue;
    int posted, finished; /* a serial queue guards the second */
};

struct step {
    struct branch *branch;
    int number;
};

static void take_step(void *arg)
{
    struct step *step = arg;
    assert_int_equal(step->branch->finished++, step->number);
    be_active(NULL);
}

static void promise_2_limits_and_serial_order_hold_in_a_random_tree(void)
{
    enum {
        BRANCHES = 7,
        STEPS = 400
    };
    static struct step steps[STEPS];
    struct rng rng = rng_seeded();
    occupancy.limit = 1 + (int)rng_below(&rng, 3);
    rq_queue *top = KEPT(.concurrency = occupancy.limit, .capacity = 8);
    rq_queue *middle = KEPT(.parent = top, .concurrency = 2, .capacity = 3);
    struct branch branches[BRANCHES] = {0};
    for (int i = 0; i < BRANCHES; i++) {
        rq_queue *parent = i && i % 3 == 0 ? branches[i - 1].queue : i % 2 ? middle : top;
        branches[i].queue =
            KEPT(.parent = parent, .fibers = i < 3, .weight = 1 + (int)rng_below(&rng, 1000));
    }
    for (int i = 0; i < STEPS; i++) {
        struct branch *branch = &branches[rng_below(&rng, BRANCHES)];
        steps[i] = (struct step){branch, branch->posted++};
        assert_ok(rq_submit_wait(branch->queue, take_step, &steps[i], NULL, NULL, patiently()));
        if (i % 8 == 0)
            assert_ok(rq_submit_wait(i % 16 ? top : middle, be_active, NULL,
                                     &(rq_task_opts){.delay_ns = RQ_US(50)}, NULL, patiently()));
    }
    destroy(top);
    destroy(middle);
    for (int i = 0; i < BRANCHES; i++) {
        destroy(branches[i].queue);
        assert_int_equal(branches[i].finished, branches[i].posted);
    }
    destroy_the_rest();
}

static void a_pause_holds_back_all_below_but_a_queue_that_is_destroyed(void)
{
    rq_queue *top = KEPT(.concurrency = 2), *middle = KEPT(.parent = top);
    rq_queue *leaf = KEPT(.parent = middle), *doomed = KEPT(.parent = top);
    occupy(leaf, &hold);
    post(leaf, note_run, "l");
    assert_ok(rq_queue_pause(top));
    assert_ok(rq_queue_pause(middle));
    gate_open(&hold.release);
    post(doomed, note_run, "d");
    sleep_ms(GRACE_MS);
    assert_string_equal(ran(), "");
    destroy(doomed);
    assert_string_equal(ran(), "d");

    assert_ok(rq_queue_resume(top));
    run_on(top, note_run, "t");
    sleep_ms(GRACE_MS);
    assert_string_equal(ran(), "dt");
    assert_ok(rq_queue_resume(middle));
    drain(leaf);
    assert_string_equal(ran(), "dtl");
    destroy_the_rest();
}

static void a_shutdown_runs_the_children_of_a_paused_parent(void)
{
    rq_queue *parent = KEPT(.name = "parent"),
             *child = KEPT(.parent = parent, .on_drop = note_drop);
    assert_ok(rq_queue_pause(parent));
    post(child, note_run, "a");
    POST(child, note_run, "b", .delay_ns = AN_HOUR);
    assert_ok(rq_shutdown(patiently()));
    assert_string_equal(ran(), "a");
    assert_string_equal(dropped(), "b");
    destroy(parent);
    destroy(child);
    destroy_the_rest();
}

static void children_keep_the_limits_of_a_parent_that_is_gone(void)
{
    rq_queue *parent = KEPT(.capacity = 1);
    rq_queue *first = KEPT(.parent = parent), *second = KEPT(.parent = parent);
    occupy(first, &hold);
    destroy(parent);
    post(second, note_run, "a");
    assert_refused(rq_post(first, note_run, "x"), -EAGAIN, "parent");
    sleep_ms(GRACE_MS);
    assert_string_equal(ran(), "");
    release_and_destroy(&hold, first);
    destroy(second);
    assert_string_equal(ran(), "a");
    assert_ok(rq_stop(patiently()));
    destroy_the_rest();
}

static void submit_for_later(void *queue)
{
    assert_ok(rq_submit_wait(queue, note_run, "x", &(rq_task_opts){.delay_ns = AN_HOUR}, NULL,
                             patiently()));
}

static void children_take_turns_at_the_room_that_any_of_them_makes(void)
{
    rq_queue *parent = KEPT(.capacity = 4), *full = KEPT(.parent = parent);
    rq_queue *eager = KEPT(.parent = parent), *modest = KEPT(.parent = parent);
    rq_task *tasks[4];
    for (int i = 0; i < 4; i++)
        tasks[i] = SUBMIT(full, note_run, "x", .delay_ns = AN_HOUR * (i + 1));
    assert_refused(rq_post(parent, note_run, "x"), -EAGAIN, "full");
    rq_queue *submitters = KEPT(.concurrency = 4);
    for (int i = 0; i < 4; i++) {
        post(submitters, submit_for_later, i < 3 ? eager : modest);
        WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).parked == i + 1);
    }

    for (int i = 3; i >= 2; i--)
        assert_ok(rq_task_cancel(tasks[i]));
    WAIT_UNTIL(rq_queue_count(eager) + rq_queue_count(modest) == 2);
    assert_refused(rq_post(full, note_run, "x"), -EAGAIN, "full");
    assert_ok(rq_task_cancel(tasks[1]));
    WAIT_UNTIL(rq_queue_count(eager) + rq_queue_count(modest) == 3);
    assert_returns(rq_queue_count(modest), 1);
    assert_ok(rq_task_cancel(tasks[0]));
    drain(submitters);
    for (int i = 0; i < 4; i++)
        rq_task_release(tasks[i]);
    destroy_the_rest();
}

static void wait_for_room_until_stopped(void *queue)
{
    gate_open(&hold.started);
    assert_returns(rq_submit_wait(queue, note_run, "x", NULL, NULL, RQ_FOREVER), -ECANCELED);
}

static void room_passes_over_stopped_submitters_that_are_yet_to_run(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    struct hold only_worker = {0};
    rq_queue *parent = KEPT(.capacity = 1), *submitters = KEPT(.fibers = true, .concurrency = 2);
    rq_task *filler = SUBMIT(parent, note_run, "x", .delay_ns = AN_HOUR);
    for (int i = 0; i < 2; i++)
        post(submitters, wait_for_room_until_stopped, KEPT(.parent = parent));
    gate_wait_count(&hold.started, 2);
    occupy(KEPT(.name = "blocker"), &only_worker);
    assert_ok(rq_queue_ask_to_stop(submitters));

    assert_ok(rq_task_cancel(filler));
    post(parent, note_run, "a");
    gate_open(&only_worker.release);
    drain(submitters);
    drain(parent);
    assert_string_equal(ran(), "a");
    rq_task_release(filler);
    destroy_the_rest();
}

static void wait_for_sibling(void *sibling)
{
    rq_task *task = SUBMIT(sibling, note_run, "s", .name = "behind");
    assert_refused(rq_task_wait(task, RQ_FOREVER), -EDEADLK, "before the caller");
    rq_task_release(task);
    assert_refused(rq_queue_drain(sibling, RQ_FOREVER), -EDEADLK, "only slot");
    assert_refused(rq_submit_wait(sibling, note_run, "x", NULL, NULL, RQ_FOREVER), -EDEADLK,
                   "room");
    assert_ok(rq_queue_destroy(sibling));
    note_run("w");
}

static void promise_8_a_task_with_its_parents_only_slot_does_not_wait_for_a_sibling(void)
{
    rq_queue *parent = KEPT(.capacity = 1);
    rq_queue *sibling = KEPT(.parent = parent);
    run_on(KEPT(.parent = parent), wait_for_sibling, sibling);
    WAIT_UNTIL(!kept[1]);
    assert_string_equal(ran(), "ws");
    destroy_the_rest();
}

static void wait_for_room(void *unused)
{
    (void)unused;
    rq_queue *own = rq_current_queue();
    hold_blocked(&hold);
    assert_ok(rq_submit_wait(own, note_run, "a", NULL, NULL, patiently()));
}

static void a_serial_childs_task_may_wait_for_room_that_a_sibling_makes(void)
{
    rq_queue *parent = KEPT(.concurrency = 2, .capacity = 1);
    rq_queue *child = KEPT(.parent = parent), *sibling = KEPT(.parent = parent);
    post(child, wait_for_room, NULL);
    gate_wait(&hold.started);
    assert_ok(rq_queue_pause(sibling));
    post(sibling, note_run, "s");
    gate_open(&hold.release);
    sleep_ms(GRACE_MS);
    destroy(sibling);
    drain(child);
    drain(child);
    assert_non_null(strchr(ran(), 'a'));
    destroy_the_rest();
}

static atomic_int refusals, admissions;

/* One that was refused frees its slot, so that the others get room. */
static void submit_to_own_queue(void *go)
{
    if (go)
        gate_wait(go);
    int err = rq_submit_wait(rq_current_queue(), do_nothing, NULL, NULL, NULL, patiently());
    if (err)
        assert_refused(err, -EDEADLK, "room");
    atomic_fetch_add(err ? &refusals : &admissions, 1);
}

static void promise_8_children_do_not_all_wait_for_room_that_only_they_can_make(void)
{
    static struct gate go[3];
    for (int count = 1; count <= 3; count++) {
        rq_queue *parent = KEPT(.concurrency = 8, .capacity = (size_t)count), *children[3];
        refusals = admissions = 0;
        for (int i = 0; i < count; i++) {
            post(children[i] = KEPT(.parent = parent), submit_to_own_queue, &go[count - 1]);
            WAIT_UNTIL(rq_queue_count(children[i]) == 0);
            post(children[i], do_nothing, NULL);
        }
        gate_open(&go[count - 1]);
        WAIT_UNTIL(refusals + admissions == count);
        assert_true(refusals >= 1);
    }
    destroy_the_rest();
}

static void a_task_that_has_been_promised_room_does_not_count_as_stuck(void)
{
    static struct gate go;
    rq_queue *parent = KEPT(.concurrency = 2, .capacity = 1);
    rq_queue *child = KEPT(.parent = parent, .concurrency = 2);
    post(child, submit_to_own_queue, &go);
    WAIT_UNTIL(rq_queue_count(child) == 0);
    post(child, hold_blocked, &hold);
    gate_wait(&hold.started);
    post(child, submit_to_own_queue, NULL); /* its start makes room for the first */
    gate_open(&go);
    WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).parked == 1);
    gate_open(&hold.release);
    WAIT_UNTIL(refusals + admissions == 2);
    assert_int_equal(refusals, 0);
    destroy_the_rest();
}

static void a_childs_barrier_and_delays_hold_up_no_sibling(void)
{
    rq_queue *parent = KEPT(.name = "parent");
    rq_queue *child = KEPT(.parent = parent), *sibling = KEPT(.parent = parent);
    POST(child, note_run, "x", .delay_ns = AN_HOUR);
    assert_returns(rq_queue_barrier(child, rq_after(RQ_MS(1))), -ETIMEDOUT);
    POST(sibling, note_run, "a", .delay_ns = RQ_MS(1));
    assert_ok(rq_queue_barrier(sibling, patiently()));
    assert_string_equal(ran(), "a");
    destroy_the_rest();
}

static uint64_t thread_cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * RQ_SEC(1) + (uint64_t)time.tv_nsec;
}

/* Return: the CPU time that it took. */
static uint64_t compute(uint64_t length)
{
    uint64_t start = thread_cpu_ns(), spent;
    while ((spent = thread_cpu_ns() - start) < length) {
    }
    return spent;
}

/* Each of its tasks posts the next, until all tenants together have used up the budget. */
struct tenant {
    rq_queue *queue;
    uint64_t task_ns, sleep_ns;
    _Atomic uint64_t used_ns;
};

static _Atomic int64_t budget_ns;
static _Atomic uint64_t longest_ns; /* of any task */
static struct gate spent;

static void serve(void *arg)
{
    struct tenant *tenant = arg;
    if (atomic_load(&budget_ns) <= 0)
        return;
    uint64_t start = thread_cpu_ns();
    if (rq_post(tenant->queue, serve, tenant))
        return;
    uint64_t used = thread_cpu_ns() - start + compute(tenant->task_ns / 2);
    if (tenant->sleep_ns)
        rq_sleep(tenant->sleep_ns);
    used += compute(tenant->task_ns / 2);
    tenant->used_ns += used;
    for (uint64_t seen = longest_ns;
         seen < used && !atomic_compare_exchange_weak(&longest_ns, &seen, used);) {
    }
    if (atomic_fetch_sub(&budget_ns, (int64_t)used) <= (int64_t)used)
        gate_open(&spent);
}

/* A task's length, such that what a tenant cannot count is small beside it, even under emulation.
 */
static uint64_t task_unit(void)
{
    rq_queue *parent = KEPT(.name = "calibration"), *child = KEPT(.parent = parent);
    assert_ok(rq_queue_pause(child));
    uint64_t least = RQ_FOREVER;
    for (int i = 0; i < 20; i++) {
        uint64_t start = thread_cpu_ns();
        post(child, note_run, "");
        uint64_t took = thread_cpu_ns() - start;
        least = took < least ? took : least;
    }
    destroy(child);
    destroy(parent);
    return RQ_US(300) + 50 * least;
}

/* How far a fair share may differ from a tenant's count in the last contest. Tenants are charged
 * for time between their readings of the clock, and nothing makes up for the last task in each of
 * two slots. Both are small, unless a host stalls a guest, which takes that for CPU time. */
static uint64_t doubt_ns;

static uint64_t process_cpu_ns(void)
{
    struct timespec time;
    assert_ok(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time));
    return (uint64_t)time.tv_sec * RQ_SEC(1) + (uint64_t)time.tv_nsec;
}

static void compete(rq_queue *top, struct tenant *tenants, size_t count, uint64_t total_ns)
{
    uint64_t start = process_cpu_ns();
    budget_ns = (int64_t)total_ns;
    assert_ok(rq_queue_pause(top));
    for (size_t i = 0; i < count; i++)
        for (int backlog = 0; backlog < 4; backlog++)
            post(tenants[i].queue, serve, &tenants[i]);
    assert_ok(rq_queue_resume(top));
    gate_wait(&spent);
    for (size_t i = 0; i < count; i++)
        destroy(tenants[i].queue);
    uint64_t all = process_cpu_ns() - start, counted = (uint64_t)((int64_t)total_ns - budget_ns);
    doubt_ns = (all > counted ? all - counted : 0) + 2 * longest_ns;
}

/* The benchmark holds shares to 10%, on a quiet machine. */
static void assert_ratio(uint64_t used, uint64_t other, uint64_t percent)
{
    assert_in_range(100 * (used + doubt_ns) / other, percent * 3 / 4, UINT64_MAX);
    assert_in_range(100 * used / (other + doubt_ns), 0, percent * 4 / 3);
}

static void weights_divide_cpu_time_whatever_the_size_of_tasks(void)
{
    uint64_t unit = task_unit();
    rq_queue *parent = KEPT(.concurrency = 2);
    struct tenant tenants[] = {
        {KEPT(.parent = parent, .concurrency = 2, .weight = 300), .task_ns = unit},
        {KEPT(.parent = parent, .concurrency = 8), .task_ns = 6 * unit}};
    KEPT(.parent = parent, .weight = RQ_WEIGHT_MAX); /* idle */
    compete(parent, tenants, 2, 800 * unit);
    assert_ratio(tenants[0].used_ns, tenants[1].used_ns, 300);
    destroy_the_rest();
}

static void a_branch_divides_its_own_share_among_serial_children(void)
{
    uint64_t unit = task_unit();
    rq_queue *top = KEPT(.name = "top"), *branch = KEPT(.parent = top, .weight = 300);
    struct tenant tenants[] = {{KEPT(.parent = top), .task_ns = 4 * unit},
                               {KEPT(.parent = branch, .weight = 1), .task_ns = unit},
                               {KEPT(.parent = branch, .weight = 2), .task_ns = 2 * unit}};
    compete(top, tenants, 3, 800 * unit);
    assert_ratio(tenants[1].used_ns, tenants[0].used_ns, 100);
    assert_ratio(tenants[2].used_ns, tenants[0].used_ns, 200);
    destroy_the_rest();
}

static void a_fiber_is_not_charged_for_what_runs_while_it_waits(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    uint64_t unit = 4 * task_unit();
    rq_queue *parent = KEPT(.concurrency = 2);
    struct tenant tenants[] = {
        {KEPT(.parent = parent, .concurrency = 2, .fibers = true, .weight = 50), unit, unit, 0},
        {KEPT(.parent = parent, .concurrency = 2), unit, 0, 0}};
    compete(parent, tenants, 2, 200 * unit);
    assert_ratio(tenants[0].used_ns, tenants[1].used_ns, 50);
    destroy_the_rest();
}

/* Long enough for its worker to ask whose turn it is. */
static void compute_and_note(void *label)
{
    compute(RQ_US(500));
    note_run(label);
}

static void a_quiet_childs_task_is_next_beside_a_flood(void)
{
    rq_queue *parent = KEPT(.name = "parent"),
             *flooding = KEPT(.parent = parent, .weight = RQ_WEIGHT_MAX);
    rq_queue *quiet = KEPT(.parent = parent, .weight = 1);
    run_on(flooding, compute_and_note, "");
    occupy(flooding, &hold);
    for (int i = 0; i < 9; i++)
        post(flooding, compute_and_note, "f");
    post(quiet, note_run, "q");
    sleep_ms(1); /* past the slice of the task that holds the slot */
    release_and_destroy(&hold, flooding);
    destroy(quiet);
    assert_string_equal(ran(), "qfffffffff");
    destroy_the_rest();
}

static void idleness_earns_no_credit(void)
{
    uint64_t unit = task_unit();
    rq_queue *parent = KEPT(.name = "parent");
    struct tenant tenants[] = {{KEPT(.parent = parent), .task_ns = unit},
                               {KEPT(.parent = parent), .task_ns = unit}};
    struct tenant early = {tenants[0].queue, .task_ns = 10 * unit};
    for (int i = 0; i < 30; i++) {
        budget_ns = 1;
        run_on(early.queue, serve, &early);
        drain(early.queue);
    }
    spent = (struct gate){0};
    compete(parent, tenants, 2, 400 * unit);
    assert_ratio(tenants[0].used_ns, tenants[1].used_ns, 100);
    destroy_the_rest();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(bad_parents_and_weights_are_refused),
        ringq_test(a_child_has_its_parents_class_unless_it_names_one),
        ringq_test(one_child_may_use_every_slot_and_tasks_that_ran_before_it_count),
        ringq_test(promise_2_limits_and_serial_order_hold_in_a_random_tree),
        ringq_test(a_pause_holds_back_all_below_but_a_queue_that_is_destroyed),
        ringq_test(a_shutdown_runs_the_children_of_a_paused_parent),
        ringq_test(children_keep_the_limits_of_a_parent_that_is_gone),
        ringq_test(children_take_turns_at_the_room_that_any_of_them_makes),
        ringq_test(room_passes_over_stopped_submitters_that_are_yet_to_run),
        ringq_test(promise_8_a_task_with_its_parents_only_slot_does_not_wait_for_a_sibling),
        ringq_test(a_serial_childs_task_may_wait_for_room_that_a_sibling_makes),
        ringq_test(promise_8_children_do_not_all_wait_for_room_that_only_they_can_make),
        ringq_test(a_task_that_has_been_promised_room_does_not_count_as_stuck),
        ringq_test(a_childs_barrier_and_delays_hold_up_no_sibling),
        ringq_test(weights_divide_cpu_time_whatever_the_size_of_tasks),
        ringq_test(a_branch_divides_its_own_share_among_serial_children),
        ringq_test(a_fiber_is_not_charged_for_what_runs_while_it_waits),
        ringq_test(a_quiet_childs_task_is_next_beside_a_flood),
        ringq_test(idleness_earns_no_credit),
    };
    return RUN_TESTS(tests);
}
