/* What a task costs when it does next to nothing. */
#include "graphs/measure.h"

#include <math.h>

#define WARM_UP_DEPTH 24

struct call {
    unsigned n;
    uint64_t result;
};

static void fibonacci(void *arg)
{
    struct call *call = arg;
    if (call->n < 2) {
        call->result = call->n;
        return;
    }
    struct call first = {call->n - 1, 0}, second = {call->n - 2, 0};
    tasks_fork(fibonacci, &first, &second);
    call->result = first.result + second.result;
}

void warm_up(void)
{
    for (uint64_t end = now() + 20 * MS; now() < end;)
        tasks_enter(fibonacci, &(struct call){WARM_UP_DEPTH, 0});
}

double time_tasks(void (*root)(void *), void *arg)
{
    warm_up();
    uint64_t start = now();
    tasks_enter(root, arg);
    return (double)(now() - start);
}

static void run_fork_join(size_t count)
{
    struct call root = {1, 0};
    uint64_t expected = 1, next = 1; /* fib(n) takes 2 fib(n + 1) - 1 calls */
    for (; 2 * next - 1 < count; root.n++) {
        next += expected;
        expected = next - expected;
    }
    double elapsed = time_tasks(fibonacci, &root);
    require(root.result == expected, "fib(%u) is wrong", root.n);
    report_mean(elapsed, 2 * next - 1);
}

/* The first row and column are only read. */
static struct cell {
    struct datum datum;
    uint64_t value;
} * cells;
static size_t side;

static void update_cell(void *arg)
{
    struct cell *cell = arg;
    cell->value = 3 * cell[-1].value + (cell - side)->value + 1;
}

static void add_cells(void *unused)
{
    (void)unused;
    for (struct cell *row = cells + side; row < cells + side * side; row += side)
        for (struct cell *cell = row + 1; cell < row + side; cell++)
            tasks_add(update_cell, cell, &cell[-1].datum, &(cell - side)->datum, &cell->datum);
}

static void run_wavefront(size_t count)
{
    side = (size_t)sqrt((double)count) + 1;
    cells = allocate(side * side, sizeof *cells);
    double elapsed = time_tasks(add_cells, NULL);
    for (size_t i = side; i < side * side; i++) {
        uint64_t got = cells[i].value;
        if (i % side)
            update_cell(&cells[i]);
        require(cells[i].value == got, "cell %zu ran out of order", i);
    }
    report_mean(elapsed, (side - 1) * (side - 1));
}

WORKLOADS = {
    {"fork_join", "ns/task", run_fork_join, 2500000},
    {"wavefront", "ns/task", run_wavefront, 90000},
};
