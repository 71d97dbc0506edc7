/* spawn.c - episodes on spawned tasks: trees, loops and graphs. */
#include "stress/ledger.h"

#include <string.h>

enum {
    KEYS = 6
};

struct branch {
    struct rng rng;
    unsigned leaves, counted;
};

static void mark_range(size_t begin, size_t end, void *marks)
{
    for (size_t i = begin; i < end; i++)
        CHECK(((char *)marks)[i]++ == 0);
}

static void loop(struct rng *rng)
{
    char marks[256] = {0};
    size_t grain = rng_below(rng, 16);
    MUST(rq_parallel_for(0, sizeof marks, grain, mark_range, marks));
    CHECK(!memchr(marks, 0, sizeof marks));
}

static void grow(void *argument)
{
    struct branch *branch = argument;
    struct rng *rng = &branch->rng;
    CHECK(!branch->counted);
    dawdle(rng);
    if (rng_one_in(rng, 64))
        loop(rng);
    if (rng_one_in(rng, 32)) {
        rq_qos qos = some_class(rng);
        int err = rq_current_set_qos(qos);
        CHECK(err ? err == -ENOTSUP : rq_current_qos() == qos);
    }
    if (branch->leaves == 1) {
        branch->counted = 1;
        return;
    }
    struct branch halves[] = {{.leaves = branch->leaves / 2}, {.leaves = (branch->leaves + 1) / 2}};
    for (size_t i = 0; i < COUNT(halves); i++) {
        halves[i].rng = rng_split(rng);
        if (rng_one_in(rng, 8)) {
            rq_spawn_opts opts = {.qos = some_class(rng)};
            opts.fibers = rng_one_in(rng, 2);
            MUST(rq_spawn_with(grow, &halves[i], &opts, NULL));
        } else {
            MUST(rq_spawn(grow, &halves[i]));
        }
    }
    if (rng_one_in(rng, 8))
        AWAIT(rng, rq_join(deadline));
    else
        MUST(rq_join(RQ_FOREVER));
    branch->counted = halves[0].counted + halves[1].counted;
}

void play_forks(struct rng *rng, void *stage)
{
    (void)stage;
    struct branch tree = {.rng = rng_split(rng)};
    tree.leaves = some_count(rng);
    loop(rng);
    grow(&tree);
    CHECK(tree.counted == tree.leaves);
    add(&tasks_done, 2 * tree.leaves - 2);
}

/* Each key counts its writers, and a node must find the count that it was spawned at. */
struct node {
    struct rng rng;
    rq_dep deps[3];
    unsigned versions[2];
    struct ticket *ticket; /* a queue's task that it follows, or NULL */
    rq_task *handle;
    uint64_t due;
    bool has_run, was_dropped, was_skipped;
};

static void visit(struct node *node)
{
    CHECK(now_ns() >= node->due);
    CHECK(!node->ticket || ticket_is_settled(node->ticket));
    dawdle(&node->rng);
    for (size_t i = 0; i < COUNT(node->versions); i++) {
        unsigned *key = (unsigned *)node->deps[i].on;
        CHECK(*key == node->versions[i]);
        if (node->deps[i].kind == RQ_DEP_WRITE)
            ++*key;
    }
}

static void run_node(void *argument)
{
    struct node *node = argument;
    CHECK(!node->has_run && !node->was_dropped);
    visit(node);
    node->has_run = true;
}

static void drop_node(void *argument)
{
    struct node *node = argument;
    run_node(node);
    node->was_dropped = true;
}

static void spawn_node(struct node *node, struct rng *rng, unsigned *keys, unsigned *writes)
{
    unsigned key = rng_below(rng, KEYS);
    for (size_t i = 0; i < COUNT(node->versions); i++) {
        node->deps[i] = (rq_dep){rng_one_in(rng, 3) ? RQ_DEP_WRITE : RQ_DEP_READ, &keys[key]};
        node->versions[i] = writes[key];
        writes[key] += node->deps[i].kind == RQ_DEP_WRITE;
        key = (key + 1 + rng_below(rng, KEYS - 1)) % KEYS;
    }
    node->deps[2] = (rq_dep){RQ_DEP_TASK, node->ticket ? node->ticket->handle : NULL};
    rq_spawn_opts opts = {.deps = node->deps, .dep_count = COUNT(node->deps), .on_drop = drop_node};
    opts.qos = some_class(rng);
    opts.fibers = rng_one_in(rng, 2);
    opts.delay_ns = rng_one_in(rng, 16) ? some_time(rng) : 0;
    node->rng = rng_split(rng);
    node->due = now_ns() + opts.delay_ns;
    rq_task **handle = rng_one_in(rng, 3) ? &node->handle : NULL;
    MUST(rq_spawn_with(run_node, node, &opts, handle));
}

void play_graph(struct rng *rng, void *stage)
{
    struct line *line = ((struct stage *)stage)->lines[0];
    unsigned keys[KEYS] = {0}, writes[KEYS] = {0}, count = some_count(rng);
    struct node *nodes = zeroed(count * sizeof *nodes);
    for (struct node *node = nodes; node < nodes + count; node++) {
        if (rng_one_in(rng, 8))
            node->ticket = ticket_submit(line, rng, some_task_opts(rng), WITH_HANDLE);
        spawn_node(node, rng, keys, writes);
        if (node->handle && rng_one_in(rng, 2))
            node->was_skipped = rq_task_skip(node->handle) == 0;
        if (rng_one_in(rng, 16)) {
            unsigned key = rng_below(rng, KEYS);
            AWAIT(rng, rq_wait_for(&(rq_dep){RQ_DEP_READ, &keys[key]}, 1, deadline));
            CHECK(keys[key] == writes[key]);
        }
    }
    AWAIT(rng, rq_join(deadline));
    for (struct node *node = nodes; node < nodes + count; node++) {
        CHECK(node->has_run && node->was_dropped == node->was_skipped);
        if (node->handle)
            EXPECT(rq_task_wait(node->handle, RQ_FOREVER), node->was_skipped ? -ECANCELED : 0);
        rq_task_release(node->handle);
        ticket_give_up(node->ticket);
    }
    free(nodes);
    add(&tasks_done, count);
}
