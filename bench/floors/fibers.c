/* The floor of waiting: fibers.h on the caller's thread alone, with the library's bare switch of
 * registers, unguarded stacks, and one line in which fibers wait their turn. */
#include "fibers/fibers.h"
#include "floors/floors.h"
#include "os/cpu_context.h"
#include "support/driver.h"

#include <stdlib.h>

/* One page is touched. The odd size spreads the stacks over the cache's sets. */
#define STACK_BYTES (16 * 1024 + 64)
#define SLEEP_GRID MS /* sleepers that are due this close together share a wake-up */

static struct fiber {
    struct fiber *next;
    void *sp;
    uint64_t due;
} * first, *last, *running;

static void *home;
static void (*body)(void *number);

static void line_up(struct fiber *fiber)
{
    fiber->next = NULL;
    *(first ? &last->next : &first) = fiber;
    last = fiber;
}

/* All sleeps are of one length, so the line is in order of due time. */
static void run_next(void **save)
{
    static uint64_t awake_at;
    struct fiber *next = running = first;
    if (next && next->due > awake_at && next->due > (awake_at = now())) {
        sleep_until(next->due + SLEEP_GRID);
        awake_at = now();
    }
    if (next)
        first = next->next;
    if (!next || save != &next->sp)
        rq_switch_stack(save, next ? next->sp : home);
}

static void yield(void)
{
    line_up(running);
    run_next(&running->sp);
}

static void enter(void *number)
{
    body(number);
    run_next(&running->sp);
}

void fibers_start(size_t count, void (*fn)(void *number))
{
    struct fiber *fibers = allocate(count, sizeof *fibers);
    static char *stacks; /* kept, as a pool would keep them */
    stacks = malloc(count * STACK_BYTES);
    require(stacks, "no memory for the stacks");
    body = fn;
    for (size_t i = 0; i < count; i++) {
        fibers[i].sp = rq_prepare_stack(stacks + (i + 1) * STACK_BYTES, enter, as_arg(i));
        line_up(&fibers[i]);
    }
    run_next(&home);
}

void fiber_take_turns(size_t side, size_t turns, size_t *taken)
{
    static atomic_flag mutex;
    while (turns--) {
        spin_lock(&mutex);
        while (*taken % 2 != side) {
            spin_unlock(&mutex);
            yield();
            spin_lock(&mutex);
        }
        ++*taken;
        spin_unlock(&mutex);
    }
}

void fiber_sleep(uint64_t duration_us)
{
    running->due = now() + duration_us * US;
    yield();
}
