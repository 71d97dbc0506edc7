/* proc.h - the kernel's small text files. These calls take no lock of libc's, and those that return
 * an int give 0 or a negative errno. */
#ifndef RQ_OS_PROC_H
#define RQ_OS_PROC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Read as much of a file as fits, as a string. @dir and @path are as for openat(). */
int rq_file_read(int dir, const char *path, char *text, size_t size);

int rq_file_write(int dir, const char *path, const char *text);

/* Give each line of a file to @visit, without its newline, until that returns true. A line that
 * does not fit in @text is left out. Return: whether it has returned true. */
bool rq_file_find_line(const char *path, char *text, size_t size,
                       bool (*visit)(char *line, void *context), void *context);

/* rq_file_read() of one of a thread's files in /proc. */
int rq_proc_read(int tid, const char *file, char *text, size_t size);

/* The bytes of a process's memory that no file backs, resident or swapped; 0 if it has ended. */
uint64_t rq_proc_memory(int pid);

/* How often one of the process's threads has gone to sleep; 0 if /proc does not say. */
uint64_t rq_proc_sleeps(int tid);

/* Whether a process has a handler for @signal, which its main thread does not block. */
bool rq_proc_catches(int pid, int signal);

bool rq_proc_is_single_threaded(void);

#endif
