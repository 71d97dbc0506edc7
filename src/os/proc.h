/* proc.h - the kernel's small text files. These calls take no lock of libc's, and return 0 or a
 * negative errno. */
#ifndef RQ_OS_PROC_H
#define RQ_OS_PROC_H

#include <stddef.h>

/* Read as much of a file as fits, as a string. @dir and @path are as for openat(). */
int rq_file_read(int dir, const char *path, char *text, size_t size);

int rq_file_write(int dir, const char *path, const char *text);

/* rq_file_read() of one of a thread's files in /proc. */
int rq_proc_read(int tid, const char *file, char *text, size_t size);

#endif
