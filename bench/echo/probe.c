#include "echo/probe.h"

#include "support/support.h"

#include <glob.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int *counters;
static size_t counter_count;

uint64_t server_cpu_time(void)
{
    clockid_t clock;
    require(!clock_getcpuclockid(getppid(), &clock), "cannot read the server's CPU time");
    return read_clock(clock);
}

/* Return: the number after @p label at the start of a line, or -1. */
static long read_number(const char *path, const char *label)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return -1;
    long number = -1;
    for (char line[256]; number < 0 && fgets(line, sizeof line, file);)
        if (strncmp(line, label, strlen(label)) == 0)
            number = strtol(line + strlen(label), NULL, 10);
    fclose(file);
    return number;
}

double server_bytes(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/status", getppid());
    long resident = read_number(path, "VmRSS:"), tables = read_number(path, "VmPTE:");
    require(resident >= 0 && tables >= 0, "cannot read %s", path);
    return (double)(resident + tables) * 1024;
}

bool start_counting_system_calls(void)
{
    long id = read_number("/sys/kernel/tracing/events/raw_syscalls/sys_enter/id", "");
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*", getppid());
    glob_t threads;
    if (id < 0 || glob(pattern, 0, NULL, &threads))
        return false;
    struct perf_event_attr event = {
        .type = PERF_TYPE_TRACEPOINT, .size = sizeof event, .config = (uint64_t)id, .inherit = 1};
    counters = allocate(threads.gl_pathc, sizeof *counters);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        long thread = strtol(strrchr(threads.gl_pathv[i], '/') + 1, NULL, 10);
        int fd = (int)syscall(SYS_perf_event_open, &event, thread, -1, -1, 0);
        if (fd >= 0) /* a thread may have ended */
            counters[counter_count++] = fd;
    }
    globfree(&threads);
    return counter_count > 0;
}

uint64_t server_system_calls(void)
{
    uint64_t total = 0;
    for (size_t i = 0; i < counter_count; i++) {
        uint64_t count;
        require(read(counters[i], &count, sizeof count) == sizeof count, "cannot count: %m");
        total += count;
    }
    return total;
}
