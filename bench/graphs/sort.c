/* A merge sort that forks for both its sorts and its merges. */
#include "graphs/measure.h"

#include <stdlib.h>

static size_t grain; /* no task is made for fewer numbers */

struct run {
    const uint32_t *numbers;
    size_t count;
};

struct merge {
    struct run a, b;
    uint32_t *out;
};

struct sort {
    uint32_t *numbers, *spare;
    size_t count;
    bool into_spare;
};

static void merge_in_sequence(struct run a, struct run b, uint32_t *out)
{
    size_t i = 0, j = 0;
    while (i < a.count && j < b.count) {
        bool from_b = b.numbers[j] < a.numbers[i];
        *out++ = from_b ? b.numbers[j] : a.numbers[i];
        j += from_b;
        i += !from_b;
    }
    while (i < a.count)
        *out++ = a.numbers[i++];
    while (j < b.count)
        *out++ = b.numbers[j++];
}

static size_t count_below(struct run run, uint32_t bound)
{
    size_t low = 0;
    for (size_t high = run.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (run.numbers[middle] < bound)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void merge(void *arg)
{
    const struct merge *all = arg;
    bool a_is_longer = all->a.count >= all->b.count;
    struct run a = a_is_longer ? all->a : all->b, b = a_is_longer ? all->b : all->a;
    if (a.count + b.count <= grain) {
        merge_in_sequence(a, b, all->out);
        return;
    }
    size_t i = a.count / 2, j = count_below(b, a.numbers[i]);
    struct merge low = {{a.numbers, i}, {b.numbers, j}, all->out};
    struct merge high = {
        {a.numbers + i, a.count - i}, {b.numbers + j, b.count - j}, all->out + i + j};
    tasks_fork(merge, &low, &high);
}

static void sort(void *arg)
{
    const struct sort *all = arg;
    uint32_t *from = all->into_spare ? all->numbers : all->spare;
    uint32_t *to = all->into_spare ? all->spare : all->numbers;
    if (all->count == 1) {
        *to = *all->numbers;
        return;
    }
    size_t half = all->count / 2, rest = all->count - half;
    struct sort low = {all->numbers, all->spare, half, !all->into_spare};
    struct sort high = {all->numbers + half, all->spare + half, rest, !all->into_spare};
    if (all->count > grain) {
        tasks_fork(sort, &low, &high);
    } else {
        sort(&low);
        sort(&high);
    }
    merge(&(struct merge){{from, half}, {from + half, rest}, to});
}

static void run_sort(size_t count)
{
    uint32_t *numbers = allocate(2 * count, sizeof *numbers);
    size_t *order = shuffled_indexes(count);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (uint32_t)order[i];
    free(order);
    double elapsed = time_tasks(sort, &(struct sort){numbers, numbers + count, count, false});
    for (size_t i = 0; i < count; i++)
        require(numbers[i] == i, "number %zu is out of place", i);
    report_figure(elapsed / MS);
    free(numbers);
}

static void run_sort_coarse(size_t count)
{
    grain = 16384;
    run_sort(count);
}

static void run_sort_fine(size_t count)
{
    grain = 64;
    run_sort(count);
}

WORKLOADS = {
    {"sort_coarse", "ms", run_sort_coarse, 2000000},
    {"sort_fine", "ms", run_sort_fine, 2000000},
};
