/* proc.c - reads and writes the kernel's small text files. */
#include "os/proc.h"

#include "base/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/single_threaded.h>
#include <unistd.h>

int rq_file_read(int dir, const char *path, char *text, size_t size)
{
    text[0] = '\0';
    int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    ssize_t length = read(fd, text, size - 1);
    int err = length < 0 ? -errno : 0;
    close(fd);
    text[err ? 0 : length] = '\0';
    return err;
}

int rq_file_write(int dir, const char *path, const char *text)
{
    int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int err = write(fd, text, strlen(text)) < 0 ? -errno : 0;
    close(fd);
    return err;
}

int rq_proc_read(int tid, const char *file, char *text, size_t size)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/%s", tid, file);
    return rq_file_read(AT_FDCWD, path, text, size);
}

bool rq_file_find_line(const char *path, char *text, size_t size,
                       bool (*visit)(char *line, void *context), void *context)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool found = false, skips = false;
    size_t kept = 0;
    for (ssize_t count; !found && (count = read(fd, text + kept, size - kept)) > 0;) {
        char *line = text, *limit = text + kept + count;
        for (char *end; !found && (end = memchr(line, '\n', (size_t)(limit - line)));
             line = end + 1) {
            *end = '\0';
            found = !skips && visit(line, context);
            skips = false;
        }
        kept = (size_t)(limit - line);
        skips |= kept == size;
        memmove(text, line, kept %= size);
    }
    close(fd);
    return found;
}

struct status_sum {
    const char *const *keys;
    size_t count;
    int base;
    uint64_t sum;
};

static bool add_figure(char *line, void *context)
{
    struct status_sum *total = context;
    for (size_t i = 0; i < total->count; i++)
        if (strncmp(line, total->keys[i], strlen(total->keys[i])) == 0)
            total->sum += strtoull(line + strlen(total->keys[i]), NULL, total->base);
    return false;
}

/* Return: the sum of the figures after @keys in a status file. */
static uint64_t sum_of_status(const char *path, const char *const *keys, size_t count, int base)
{
    struct status_sum total = {keys, count, base, 0};
    char text[2048];
    rq_file_find_line(path, text, sizeof text, add_figure, &total);
    return total.sum;
}

uint64_t rq_proc_memory(int pid)
{
    static const char *const keys[] = {"RssAnon:", "RssShmem:", "VmSwap:"};
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/status", pid);
    return sum_of_status(path, keys, RQ_COUNT(keys), 10) << 10;
}

uint64_t rq_proc_sleeps(int tid)
{
    char path[48];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/status", tid);
    return sum_of_status(path, (const char *[]){"voluntary_ctxt_switches:"}, 1, 10);
}

bool rq_proc_catches(int pid, int signal)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/status", pid);
    uint64_t caught = sum_of_status(path, (const char *[]){"SigCgt:"}, 1, 16);
    return (caught & ~sum_of_status(path, (const char *[]){"SigBlk:"}, 1, 16)) >> (signal - 1) & 1;
}

/* The C library knows if there has never been another, and does not count an emulator's. The kernel
 * knows if the others have ended, but counts the one that ThreadSanitizer keeps. */
bool rq_proc_is_single_threaded(void)
{
    if (__libc_single_threaded)
        return true;
    uint64_t count = sum_of_status("/proc/self/status", (const char *[]){"Threads:"}, 1, 10);
    return count && count <= 1 + RQ_TSAN;
}
