/* suite.c - runs a program's tests, and skips those that cannot run here. */
#include "support/support.h"

#include <stdlib.h>
#include <string.h>

static bool any_skipped;

void select_tests(void)
{
    cmocka_set_test_filter(getenv("RINGQ_TEST_ONLY"));
}

int exit_status(int failures)
{
    if (failures)
        return EXIT_FAILURE;
    return any_skipped ? EXIT_SKIPPED : EXIT_SUCCESS;
}

void leave_skipped(void)
{
    if (in_child())
        exit(EXIT_SKIPPED);
    any_skipped = true;
    skip();
}

void skip_with(const char *prefix, const char *reason)
{
    print_message("[ SKIPPING ] %s%s\n", prefix, reason);
    leave_skipped();
}

void skip_because(const char *reason)
{
    const char *forbidden = getenv("RINGQ_TEST_NO_SKIP");
    if (forbidden && strcmp(forbidden, "1") == 0)
        fail_msg("RINGQ_TEST_NO_SKIP forbids this skip: %s", reason);
    skip_with("", reason);
}

void skip_under_asan(const char *reason)
{
    if (UNDER_ASAN)
        skip_with("under AddressSanitizer: ", reason);
}

void skip_under_tsan(const char *reason)
{
    if (UNDER_TSAN)
        skip_with("under ThreadSanitizer: ", reason);
}

bool under_qemu_user(void)
{
    return getenv("RINGQ_TEST_QEMU_USER");
}

void skip_under_qemu_user(const char *reason)
{
    if (under_qemu_user())
        skip_with("under qemu-user: ", reason);
}

void assert_contains_at(const char *text, const char *part, const char *file, int line)
{
    if (strstr(text, part))
        return;
    print_message("\"%s\" is not in \"%s\"\n", part, text);
    _assert_true(false, "the text contains the part", file, line);
}
