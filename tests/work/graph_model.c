/* graph_model.c - random and very large graphs give what running them in sequence gives. */
#include "work/spawning.h"

#include <stdlib.h>
#include <string.h>

enum {
    KEYS = 8,
    THREADS = 3,
    DEEPEST = 3,
    RECENT = 4
};

/* The cells are plain memory, so ThreadSanitizer checks the order too. */
struct world {
    uint64_t cells[KEYS];
    _Atomic uint64_t all_that_was_read; /* a sum, since readers overlap */
    bool in_sequence, nests;
};

/* All that a step does follows from these, so both runs make the same graph. */
struct step {
    struct world *world;
    struct rng rng;
    unsigned reads, writes; /* a bit for each key */
    int depth;
};

static void spawn_steps(struct step *parent, unsigned count);

static void touch_cells(struct step *step)
{
    uint64_t *cells = step->world->cells, digest = rng_next(&step->rng);
    for (int key = 0; key < KEYS; key++)
        if ((step->reads | step->writes) >> key & 1)
            digest = digest * 1000003 + cells[key];
    for (int key = 0; key < KEYS; key++)
        if (step->writes >> key & 1)
            cells[key] = digest + (uint64_t)key;
    step->world->all_that_was_read += digest;
}

static size_t list_keys(const struct step *step, rq_dep *deps)
{
    size_t count = 0;
    for (int key = 0; key < KEYS; key++) {
        if (step->reads >> key & 1)
            deps[count++] = (rq_dep)READS(&step->world->cells[key]);
        if (step->writes >> key & 1)
            deps[count++] = (rq_dep)WRITES(&step->world->cells[key]);
    }
    return count;
}

static void await_own_keys(struct step *step)
{
    rq_dep deps[2 * KEYS];
    if (!step->world->in_sequence)
        assert_ok(rq_wait_for(deps, list_keys(step, deps), patiently()));
}

static void take_step(void *arg)
{
    struct step *step = arg;
    touch_cells(step);
    if (step->world->nests && step->depth < DEEPEST && rng_one_in(&step->rng, 3))
        spawn_steps(step, rng_below(&step->rng, 6));
    if (rng_one_in(&step->rng, 8)) {
        await_own_keys(step);
        touch_cells(step);
    }
    if (rng_one_in(&step->rng, 4) && !step->world->in_sequence)
        join_and_help();
    free(step);
}

static unsigned some_of(unsigned keys, struct rng *rng)
{
    uint64_t bits = rng_next(rng);
    return keys & (unsigned)(bits & bits >> KEYS);
}

/* Children keep to their parent's keys, and write only those that it writes. */
static void spawn_steps(struct step *parent, unsigned count)
{
    struct rng *rng = &parent->rng;
    rq_task *recent[RECENT] = {0};
    for (unsigned i = 0; i < count; i++) {
        struct step *step = malloc(sizeof *step);
        *step = (struct step){parent->world, rng_split(rng), .depth = parent->depth + 1};
        step->reads = some_of(parent->reads | parent->writes, rng);
        step->writes = rng_one_in(rng, 2) ? some_of(parent->writes, rng) : 0;

        rq_dep deps[2 * KEYS + 1];
        rq_spawn_opts opts = {.deps = deps, .dep_count = list_keys(step, deps)};
        if (rng_one_in(rng, 8))
            deps[opts.dep_count++] = (rq_dep)AFTER(recent[rng_below(rng, RECENT)]);
        opts.fibers = on_fibers && !rng_one_in(rng, 16);
        opts.qos = rng_one_in(rng, 32) ? RQ_QOS_USER_INITIATED : RQ_QOS_UNSET;
        opts.delay_ns = rng_one_in(rng, 256) ? RQ_US(20) : 0;
        rq_task **handle = rng_one_in(rng, 4) ? &recent[i % RECENT] : NULL;
        rq_task *replaced = handle ? *handle : NULL;
        if (parent->world->in_sequence)
            take_step(step);
        else
            assert_ok(rq_spawn_with(take_step, step, &opts, handle));
        rq_task_release(replaced);
    }
    for (int i = 0; i < RECENT; i++)
        rq_task_release(recent[i]);
}

static void run_world(struct world *world, struct rng rng)
{
    struct step root = {world, rng, .writes = (1 << KEYS) - 1};
    for (int burst = 0; burst < 10; burst++) {
        spawn_steps(&root, UNDER_TSAN ? 100 : 1000);
        if (rng_one_in(&root.rng, 2)) {
            await_own_keys(&root);
            touch_cells(&root);
        }
    }
    await_own_keys(&root);
}

static bool nests;

static void check_random_graph(void *rng)
{
    /* Static, because a step without keys may outlast its ancestors' waits. */
    static struct world worlds[THREADS][2];
    static _Atomic int used;
    struct world *expected = worlds[used++], *got = expected + 1;
    expected->in_sequence = true;
    expected->nests = got->nests = nests;
    run_world(expected, *(struct rng *)rng);
    run_world(got, *(struct rng *)rng);
    assert_memory_equal(got->cells, expected->cells, sizeof got->cells);
    WAIT_UNTIL(got->all_that_was_read == expected->all_that_was_read);
}

static void a_random_graph_matches_sequential_execution(void)
{
    struct rng rng = rng_seeded();
    check_random_graph(&rng);
}

static void a_random_nested_graph_matches_sequential_execution(void)
{
    struct rng rng = rng_seeded();
    nests = true;
    CONFIGURE(.cpus = 4);
    SPAWN(check_random_graph, &rng);
    join();
}

static void on_several_threads(rq_fn body)
{
    struct rng rng = rng_seeded(), rngs[THREADS];
    struct user_thread threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        rngs[i] = rng_split(&rng);
        start_thread(&threads[i], body, &rngs[i]);
    }
    for (int i = 0; i < THREADS; i++)
        join_thread(&threads[i]);
}

static void random_graphs_of_several_threads_match_sequential_execution(void)
{
    nests = true;
    on_several_threads(check_random_graph);
}

/* Transfers between shared accounts commute, so any order that the keys allow gives one result. */
static long accounts[KEYS];
static _Atomic long expected_accounts[KEYS];

static void transfer(void *pair)
{
    accounts[(size_t)pair / KEYS]--;
    accounts[(size_t)pair % KEYS]++;
}

static void audit(void *unused)
{
    (void)unused;
    long sum = 0;
    for (int i = 0; i < KEYS; i++)
        sum += accounts[i];
    assert_int_equal(sum, 0);
}

static void spawn_transfers(void *rng)
{
    rq_dep all[KEYS];
    for (int i = 0; i < KEYS; i++)
        all[i] = (rq_dep)READS(&accounts[i]);
    for (int i = 0; i < SCALED(50000); i++) {
        size_t from = rng_below(rng, KEYS), to = rng_below(rng, KEYS);
        expected_accounts[from]--;
        expected_accounts[to]++;
        SPAWN(transfer, as_arg(from * KEYS + to),
              DEPS(WRITES(&accounts[from]), WRITES(&accounts[to])));
        if (rng_one_in(rng, 16))
            SPAWN(audit, NULL, .deps = all, .dep_count = KEYS);
    }
    join();
}

static void threads_that_share_keys_in_any_order_neither_overlap_nor_deadlock(void)
{
    on_several_threads(spawn_transfers);
    for (int i = 0; i < KEYS; i++)
        assert_int_equal(accounts[i], expected_accounts[i]);
}

static struct hold hold;
static size_t next_link;

static void follow_link(void *number)
{
    assert_int_equal(next_link++, (size_t)number);
}

/* The whole chain waits before any of it runs. Links are by a key and by a handle in turn. */
static void a_chain_of_a_million_tasks_runs_on_small_stacks(void)
{
    CONFIGURE(.thread_stack_size = 64 << 10);
    size_t length = SCALED(1000000), stack_size = on_fibers ? RQ_STACK_MIN : 0;
    rq_task *previous = TASK(hold_blocked, &hold);
    for (size_t i = 0; i < length; i += 2) {
        SPAWN(follow_link, as_arg(i), DEPS(AFTER(previous), WRITES(as_arg(i))),
              .stack_size = stack_size);
        rq_task_release(previous);
        previous =
            TASK(follow_link, as_arg(i + 1), DEPS(READS(as_arg(i))), .stack_size = stack_size);
    }
    gate_open(&hold.release);
    finish(previous);
    assert_int_equal(next_link, length);
}

static void hand_the_turn_down(void *unused)
{
    (void)unused;
    if (++next_link < SCALED(200000))
        SPAWN(hand_the_turn_down, NULL, DEPS(WRITES(&next_link)));
}

static void a_turn_prolonged_by_many_generations_ends_on_a_small_stack(void)
{
    CONFIGURE(.thread_stack_size = 64 << 10);
    SPAWN(hand_the_turn_down, NULL, DEPS(WRITES(&next_link)),
          .stack_size = on_fibers ? RQ_STACK_MIN : 0);
    assert_ok(WAIT_FOR(patiently(), READS(&next_link)));
    assert_int_equal(next_link, SCALED(200000));
}

static void leave_a_child_on_the_key(void *key)
{
    SPAWN(do_nothing, NULL, DEPS(READS(key)));
}

static void use_fresh_keys(size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++) {
        SPAWN(leave_a_child_on_the_key, as_arg(8 * i),
              DEPS(WRITES(as_arg(8 * i)), READS(as_arg(8 * i + 4))));
        if (i % 1000 == 0)
            join();
    }
    join();
}

static void an_address_costs_nothing_once_its_tasks_are_done(void)
{
    skip_under_asan("it holds freed memory back; its leak check covers the other tests");
    skip_under_tsan("its own memory grows");
    CONFIGURE(.cpus = 2, .max_threads = 2);
    use_fresh_keys(0, 50000);
    size_t before = process_bytes("VmRSS"), keys = 400000;
    use_fresh_keys(50000, keys / 2);
    assert_true(process_bytes("VmRSS") < before + keys * 16); /* the smallest block has 32 bytes */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_on_both(a_random_graph_matches_sequential_execution),
        test_on_both(a_random_nested_graph_matches_sequential_execution),
        test_on_both(random_graphs_of_several_threads_match_sequential_execution),
        test_on_both(threads_that_share_keys_in_any_order_neither_overlap_nor_deadlock),
        test_on_both(a_chain_of_a_million_tasks_runs_on_small_stacks),
        test_on_both(a_turn_prolonged_by_many_generations_ends_on_a_small_stack),
        test_on(threads, an_address_costs_nothing_once_its_tasks_are_done),
    };
    return RUN_TESTS(tests);
}
