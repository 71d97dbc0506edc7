/* wait.h - time, and waits that abort instead of hanging. */
#ifndef TESTS_WAIT_H
#define TESTS_WAIT_H

#include <stdint.h>

/** Long enough for a loaded or emulated machine: only a bug makes a wait last this long. */
#define PATIENCE_NS UINT64_C(30000000000)

/** Nanoseconds on CLOCK_MONOTONIC, read without ringq. */
uint64_t now_ns(void);

/** The deadline for something that must happen. */
uint64_t patiently(void);

/** For giving something that must not happen its chance. To force an order, use a gate. */
void sleep_ms(unsigned ms);

/** Print why the test cannot go on, and abort. Safe on any thread. */
void give_up(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));

/** Poll until @p condition holds; give up after PATIENCE_NS. */
#define WAIT_UNTIL(condition)                                 \
    for (uint64_t wait_deadline = patiently(); !(condition);) \
    wait_a_moment(wait_deadline, #condition, __FILE__, __LINE__)

void wait_a_moment(uint64_t deadline, const char *condition, const char *file, int line);

#endif
