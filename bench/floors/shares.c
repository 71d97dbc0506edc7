/* The floors of rows whose work can be split beforehand: a thread for each CPU, with no tasks. */
#include "floors/floors.h"
#include "support/driver.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    STACK_STRIDE = 320 << 10, /* a default stack and its guard */
    BOARD = 10,
    BOARD_SOLUTIONS = 724,
    BOARD_NODES = 35539,
    LOOP_LENGTH = 20000
};

static size_t cpus, items;
static void (*do_share)(size_t begin, size_t end);
static APART atomic_size_t arrivals;

static void *take_share(void *number)
{
    for (arrivals++; arrivals < cpus;)
        sched_yield();
    do_share(as_number(number) * items / cpus, (as_number(number) + 1) * items / cpus);
    return NULL;
}

/* Return: the time from when all threads run until all have done their share of @p count. */
static double time_shares(size_t count, void (*fn)(size_t begin, size_t end))
{
    cpus = (size_t)usable_cpus();
    items = count;
    do_share = fn;
    pthread_t *threads = allocate(cpus, sizeof *threads);
    for (size_t i = 1; i < cpus; i++)
        require(!pthread_create(&threads[i], NULL, take_share, as_arg(i)), "cannot start a thread");
    while (arrivals < cpus - 1)
        sched_yield();
    uint64_t start = now();
    take_share(as_arg(0));
    for (size_t i = 1; i < cpus; i++)
        pthread_join(threads[i], NULL);
    uint64_t elapsed = now() - start;
    free(threads);
    return (double)elapsed;
}

static void touch_stacks(size_t begin, size_t end)
{
    size_t size = (end - begin + 1) * STACK_STRIDE;
    char *stacks = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(stacks != MAP_FAILED, "cannot map the stacks: %m");
    madvise(stacks, size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < end - begin; i++)
        stacks[i * STACK_STRIDE] = 1;
}

static void run_parked(size_t count)
{
    report_mean(time_shares(count, touch_stacks), count);
}

static unsigned solutions(unsigned down, unsigned left, unsigned right)
{
    const unsigned row = (1U << BOARD) - 1;
    unsigned count = down == row;
    for (unsigned safe = row & ~(down | left | right); safe; safe &= safe - 1) {
        unsigned square = safe & -safe;
        count += solutions(down | square, (left | square) << 1, (right | square) >> 1);
    }
    return count;
}

static void solve_boards(size_t begin, size_t end)
{
    for (volatile unsigned empty = 0; begin < end; begin++)
        require(solutions(empty, 0, 0) == BOARD_SOLUTIONS, "a wrong count");
}

static void run_queens(size_t trees)
{
    report_mean(time_shares(trees, solve_boards), trees * BOARD_NODES);
}

static size_t loops;
static APART uint64_t values[LOOP_LENGTH];

static __attribute__((noinline)) void step_part(uint64_t *value, const uint64_t *end)
{
    for (; value < end; value++)
        *value = *value * UINT64_C(6364136223846793005) + 1;
}

static void step_share(size_t begin, size_t end)
{
    for (size_t loop = 0; loop < loops; loop++)
        step_part(values + begin, values + end);
}

static void run_parallel_for(size_t count)
{
    loops = count;
    double elapsed = time_shares(LOOP_LENGTH, step_share);
    require(values[0] && values[0] == values[LOOP_LENGTH - 1], "the shares differ");
    report_mean(elapsed / US, count);
}

WORKLOADS = {
    {"parked", "ns/task", run_parked, 50000},
    {"queens", "ns/task", run_queens, 100},
    {"parallel_for", "us/loop", run_parallel_for, 10000},
};
