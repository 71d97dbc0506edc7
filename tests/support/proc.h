/* proc.h - this process and its threads, as the kernel sees them. */
#ifndef TESTS_PROC_H
#define TESTS_PROC_H

#include <stdbool.h>
#include <stddef.h>

struct thread_name {
    char text[16];
};

struct thread_list {
    int count;
    int tids[1024];
};

struct system_call {
    long number; /**< -1 if the thread is not blocked in one */
    unsigned long args[6];
};

/** Read a file of /proc as a string. Return: false, with @p text empty, if it is gone. */
bool read_proc(char *text, size_t size, const char *path_format, ...)
    __attribute__((format(printf, 3, 4)));

/** The threads whose names begin with @p prefix, such as "rq-". */
struct thread_list threads_named(const char *prefix);

/** "" if the thread has ended. */
struct thread_name thread_name(int tid);

int thread_nice(int tid);
struct system_call thread_system_call(int tid);
bool thread_is_asleep(int tid);

/** Whether it sleeps on a lock of the C library, a sanitizer or the emulator. */
bool thread_awaits_foreign_lock(int tid);

/** How often the thread has left a CPU, willingly or not; 0 if it has ended. */
long thread_switches(int tid);

/** A figure from /proc/self/status, such as "VmRSS", in bytes. */
size_t process_bytes(const char *field);

int open_descriptors(void);

#endif
