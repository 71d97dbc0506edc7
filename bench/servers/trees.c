/* Trees with a task for each node. ../go/trees.go and ../tokio/src/trees.rs are the counterparts.
 */
#include "workloads/workloads.h"

enum {
    BRANCHES = 10,
    BOARD = 10,
    BOARD_SOLUTIONS = 724,
    BOARD_NODES = 35539
};

#define SKYNET_LEAVES UINT64_C(100000)
#define SKYNET_NODES 111111

/* Siblings, each with .size leaves. */
struct ranges {
    uint64_t first, count, size, sum;
};

static void add_up(void *arg)
{
    struct ranges *all = arg;
    if (all->count == 1 && all->size == 1) {
        all->sum = all->first;
        return;
    }
    if (all->count == 1)
        *all = (struct ranges){all->first, BRANCHES, all->size / BRANCHES, 0};
    uint64_t half = all->count / 2;
    struct ranges low = {all->first, half, all->size, 0};
    struct ranges high = {all->first + half * all->size, all->count - half, all->size, 0};
    require_ok(rq_fork_join(add_up, &low, add_up, &high));
    all->sum = low.sum + high.sum;
}

/* The squares of the next row that the queens so far attack, in each direction. */
struct board {
    unsigned down, left, right, solutions;
};

static void place_queen(void *arg);

struct boards {
    struct board *first;
    unsigned count;
};

static void place_on_each(void *arg)
{
    const struct boards *all = arg;
    unsigned half = all->count / 2;
    if (half)
        require_ok(rq_fork_join(place_on_each, &(struct boards){all->first, half}, place_on_each,
                                &(struct boards){all->first + half, all->count - half}));
    else if (all->count)
        place_queen(all->first);
}

static void place_queen(void *arg)
{
    const unsigned row = (1U << BOARD) - 1;
    struct board *board = arg, next[BOARD];
    unsigned count = 0;
    board->solutions = board->down == row;
    for (unsigned safe = row & ~(board->down | board->left | board->right); safe;
         safe &= safe - 1) {
        unsigned square = safe & -safe;
        next[count++] = (struct board){.down = board->down | square,
                                       .left = (board->left | square) << 1,
                                       .right = (board->right | square) >> 1};
    }
    place_on_each(&(struct boards){next, count});
    while (count)
        board->solutions += next[--count].solutions;
}

static void run_tree(rq_fn fn, void *root)
{
    require_ok(rq_spawn(fn, root));
    require_ok(rq_join(RQ_FOREVER));
}

static void run_skynet(size_t trees)
{
    struct stopwatch began = stopwatch_start();
    for (size_t i = 0; i < trees; i++) {
        struct ranges all = {.count = 1, .size = SKYNET_LEAVES};
        run_tree(add_up, &all);
        require(all.sum == SKYNET_LEAVES * (SKYNET_LEAVES - 1) / 2, "a wrong sum");
    }
    report_times(began, trees * SKYNET_NODES, 1);
}

static void run_queens(size_t trees)
{
    struct stopwatch began = stopwatch_start();
    for (size_t i = 0; i < trees; i++) {
        struct board empty = {0};
        run_tree(place_queen, &empty);
        require(empty.solutions == BOARD_SOLUTIONS, "%u solutions", empty.solutions);
    }
    report_times(began, trees * BOARD_NODES, 1);
}

WORKLOADS = {{"skynet", "ns/task", run_skynet, 30}, {"queens", "ns/task", run_queens, 100}};
