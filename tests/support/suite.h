/* suite.h - runs a program's tests, and skips those that cannot run here. */
#ifndef TESTS_SUITE_H
#define TESTS_SUITE_H

#include <stdbool.h>
#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum {
    EXIT_SKIPPED = 77
};

#ifdef __has_feature
#define UNDER_ASAN __has_feature(address_sanitizer)
#define UNDER_TSAN __has_feature(thread_sanitizer)
#elif defined(__SANITIZE_ADDRESS__)
#define UNDER_ASAN 1
#define UNDER_TSAN 0
#elif defined(__SANITIZE_THREAD__)
#define UNDER_ASAN 0
#define UNDER_TSAN 1
#else
#define UNDER_ASAN 0
#define UNDER_TSAN 0
#endif

/**
 * Run an array of cmocka tests, or those that match the pattern in RINGQ_TEST_ONLY.
 * Return: main()'s status, which is EXIT_SKIPPED if none failed and any was skipped.
 */
#define RUN_TESTS(tests) (select_tests(), exit_status(cmocka_run_group_tests(tests, NULL, NULL)))
void select_tests(void);
int exit_status(int failures);

/** The machine lacks something: skip the test, or fail it if RINGQ_TEST_NO_SKIP is 1. */
void skip_because(const char *reason);

/** Skip the test in that sanitizer's build, whatever RINGQ_TEST_NO_SKIP says. */
void skip_under_asan(const char *reason);
void skip_under_tsan(const char *reason);

/** The same where RINGQ_TEST_QEMU_USER is set: the program is emulated, but not the kernel. */
void skip_under_qemu_user(const char *reason);
bool under_qemu_user(void);

/** Likewise for another kind of run that the test is not meant for, which @p prefix names. */
void skip_with(const char *prefix, const char *reason);

/** End the test as skipped, once the reason has been printed. */
void leave_skipped(void);

/** Assert that @p text has @p part in it. */
#define assert_contains(text, part) assert_contains_at(text, part, __FILE__, __LINE__)
void assert_contains_at(const char *text, const char *part, const char *file, int line);

#endif
