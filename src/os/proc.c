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

/* Return: the sum of the figures after @keys in a status file. It is read in pieces, because a long
 * list of groups may come before them. */
static uint64_t sum_of_status(const char *path, const char *const *keys, size_t count, int base)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    uint64_t sum = 0;
    char text[2048];
    size_t kept = 0;
    for (ssize_t size; (size = read(fd, text + kept, sizeof text - 1 - kept)) > 0;) {
        text[kept + (size_t)size] = '\0';
        char *line = text;
        for (char *end; (end = strchr(line, '\n')); line = end + 1)
            for (size_t i = 0; i < count; i++)
                if (strncmp(line, keys[i], strlen(keys[i])) == 0)
                    sum += strtoull(line + strlen(keys[i]), NULL, base);
        kept = line == text ? 0 : strlen(line);
        memmove(text, line, kept);
    }
    close(fd);
    return sum;
}

uint64_t rq_proc_memory(int pid)
{
    static const char *const keys[] = {"RssAnon:", "RssShmem:", "VmSwap:"};
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/status", pid);
    return sum_of_status(path, keys, RQ_COUNT(keys), 10) << 10;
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
