/* gate.h - latches that force an order between threads. A zeroed gate is closed. It counts how
 * often it was opened, and never closes again. Waits give up after PATIENCE_NS. */
#ifndef TESTS_GATE_H
#define TESTS_GATE_H

#include <stdbool.h>

struct gate {
    unsigned openings;
};

/** These may be called from a signal handler too. */
void gate_open(struct gate *gate);
unsigned gate_count(const struct gate *gate);
bool gate_is_open(const struct gate *gate);

/** Block in the kernel until @p gate has been opened once, or @p count times. */
#define gate_wait(gate) gate_wait_count(gate, 1)
#define gate_wait_count(gate, count) gate_wait_at(gate, count, __FILE__, __LINE__)
void gate_wait_at(struct gate *gate, unsigned count, const char *file, int line);

/** Wait without ever blocking, as a task that computes would. */
void gate_spin(const struct gate *gate);

/** Keeps any number of tasks inside their bodies: each opens `started`, then awaits `release`. */
struct hold {
    struct gate started, release;
};

/* Task bodies. */
void do_nothing(void *unused);
void open_gate(void *gate);
void hold_blocked(void *hold);
void hold_computing(void *hold);

#endif
