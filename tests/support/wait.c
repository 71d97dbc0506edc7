/* wait.c - time, and waits that abort instead of hanging. */
#include "support/support.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t patiently(void)
{
    return now_ns() + PATIENCE_NS;
}

void sleep_ms(unsigned ms)
{
    struct timespec left = {.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000L};
    (void)TEMP_FAILURE_RETRY(nanosleep(&left, &left));
}

void give_up(const char *format, ...)
{
    char reason[1024];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    /* Standard output, because standard error may be captured. */
    (void)dprintf(STDOUT_FILENO, "[  GAVE UP ] %s\n", reason);
    abort();
}

void wait_a_moment(uint64_t deadline, const char *condition, const char *file, int line)
{
    if (now_ns() > deadline)
        give_up("%s:%d: never true: %s", file, line, condition);
    usleep(200);
}
