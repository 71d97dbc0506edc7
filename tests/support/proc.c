/* proc.c - reads /proc/self. */
#include "support/support.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

bool read_proc(char *text, size_t size, const char *path_format, ...)
{
    char path[128];
    va_list args;
    va_start(args, path_format);
    (void)vsnprintf(path, sizeof path, path_format, args);
    va_end(args);

    text[0] = '\0';
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, size - 1);
    close(fd);
    text[length < 0 ? 0 : length] = '\0';
    return length >= 0;
}

/* Return: the next entry of a directory whose entries are numbers, or -1 at its end. */
static int next_number(DIR *directory)
{
    for (struct dirent *entry; (entry = readdir(directory));)
        if (entry->d_name[0] != '.')
            return (int)strtol(entry->d_name, NULL, 10);
    return -1;
}

static DIR *open_directory(const char *path)
{
    DIR *directory = opendir(path);
    if (!directory)
        give_up("cannot list %s: %s", path, strerror(errno));
    return directory;
}

struct thread_list threads_named(const char *prefix)
{
    struct thread_list list = {0};
    DIR *tasks = open_directory("/proc/self/task");
    for (int tid; (tid = next_number(tasks)) >= 0;) {
        if (strncmp(thread_name(tid).text, prefix, strlen(prefix)) != 0)
            continue;
        if (list.count == COUNT(list.tids))
            give_up("over %d threads are named %s*", list.count, prefix);
        list.tids[list.count++] = tid;
    }
    closedir(tasks);
    return list;
}

struct thread_name thread_name(int tid)
{
    struct thread_name name;
    read_proc(name.text, sizeof name.text, "/proc/self/task/%d/comm", tid);
    name.text[strcspn(name.text, "\n")] = '\0';
    return name;
}

int thread_nice(int tid)
{
    errno = 0;
    int nice = getpriority(PRIO_PROCESS, (id_t)tid);
    if (errno)
        give_up("thread %d has no nice value: %s", tid, strerror(errno));
    return nice;
}

static struct system_call read_system_call(int tid)
{
    char text[256], *next;
    read_proc(text, sizeof text, "/proc/self/task/%d/syscall", tid);
    struct system_call call = {.number = strtol(text, &next, 10)};
    if (next == text) /* it says "running" */
        call.number = -1;
    for (size_t i = 0; i < COUNT(call.args); i++)
        call.args[i] = strtoul(next, &next, 16);
    return call;
}

struct system_call thread_system_call(int tid)
{
    skip_under_qemu_user("the kernel sees the emulator's system calls");
    return read_system_call(tid);
}

/* ringq's own waits use another futex operation. */
bool thread_awaits_foreign_lock(int tid)
{
    const long futex_on_x86_64 = 202;
    struct system_call call = read_system_call(tid);
    return call.number == (under_qemu_user() ? futex_on_x86_64 : SYS_futex) &&
           (call.args[1] & FUTEX_CMD_MASK) == FUTEX_WAIT;
}

bool thread_is_asleep(int tid)
{
    char status[256];
    read_proc(status, sizeof status, "/proc/self/task/%d/status", tid);
    return strstr(status, "\nState:\tS") != NULL;
}

static long status_number(int tid, const char *field)
{
    char status[8192], key[64];
    read_proc(status, sizeof status, "/proc/self/task/%d/status", tid);
    int key_length = snprintf(key, sizeof key, "\n%s:", field);
    const char *line = strstr(status, key);
    return line ? strtol(line + key_length, NULL, 10) : 0;
}

long thread_switches(int tid)
{
    return status_number(tid, "voluntary_ctxt_switches") +
           status_number(tid, "nonvoluntary_ctxt_switches");
}

size_t process_bytes(const char *field)
{
    skip_under_qemu_user("the memory is the emulator's, which also ignores limits on it");
    return (size_t)status_number(gettid(), field) * 1024;
}

int open_descriptors(void)
{
    int count = -1; /* the listing has one itself */
    DIR *descriptors = open_directory("/proc/self/fd");
    while (next_number(descriptors) >= 0)
        count++;
    closedir(descriptors);
    return count;
}
