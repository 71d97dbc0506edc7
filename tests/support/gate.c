/* gate.c - gates, on a futex so that they need no set-up and work in signal handlers. */
#include "support/support.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void gate_open(struct gate *gate)
{
    __atomic_fetch_add(&gate->openings, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, &gate->openings, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

unsigned gate_count(const struct gate *gate)
{
    return __atomic_load_n(&gate->openings, __ATOMIC_ACQUIRE);
}

bool gate_is_open(const struct gate *gate)
{
    return gate_count(gate) > 0;
}

void gate_wait_at(struct gate *gate, unsigned count, const char *file, int line)
{
    uint64_t deadline = patiently();
    for (unsigned seen; (seen = gate_count(gate)) < count;) {
        if (now_ns() > deadline)
            give_up("%s:%d: the gate was opened %u times, not %u", file, line, seen, count);
        syscall(SYS_futex, &gate->openings, FUTEX_WAIT_PRIVATE, seen,
                &(struct timespec){.tv_sec = 1}, NULL, 0);
    }
}

void gate_spin(const struct gate *gate)
{
    for (uint64_t deadline = patiently(); !gate_is_open(gate);)
        if (now_ns() > deadline)
            give_up("a computing task was never released");
}

void do_nothing(void *unused)
{
    (void)unused;
}

void open_gate(void *gate)
{
    gate_open(gate);
}

void hold_blocked(void *hold)
{
    struct hold *gates = hold;
    gate_open(&gates->started);
    gate_wait(&gates->release);
}

void hold_computing(void *hold)
{
    struct hold *gates = hold;
    gate_open(&gates->started);
    gate_spin(&gates->release);
}
