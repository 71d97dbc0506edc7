/* child.h - runs test code in a process of its own. There a failed assertion aborts, so any
 * thread may assert, nothing needs unwinding, and limits, environment and runtime are private. */
#ifndef TESTS_CHILD_H
#define TESTS_CHILD_H

#include <stdbool.h>
#include <stdint.h>

/**
 * Fork, call body(arg) and exit. The calling test fails or is skipped if the child is.
 * Under ThreadSanitizer the child can start threads only if the caller has started none.
 */
void run_in_child(void (*body)(void *), void *arg);

/** In place of cmocka_unit_test(): runs `void body(void)` in a child. */
#define isolated_test(body)                             \
    {                                                   \
#body, run_isolated, NULL, NULL, (void *)(body) \
    }
void run_isolated(void **body);

bool in_child(void);

/** The process had been told to stop by @p from, and was told to go on after @p until. */
struct standstill {
    uint64_t from, until;
};

/** Have a child stop this process with SIGSTOP for @p ms. Its fork and its exit can take long. */
struct standstill stand_still_for(unsigned ms);

#endif
