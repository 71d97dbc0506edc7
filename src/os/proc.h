/* proc.h - reads the kernel's files about this process's threads. */
#ifndef RQ_OS_PROC_H
#define RQ_OS_PROC_H

#include <stddef.h>

/* Read as much of a thread's @file as fits, as a string. It takes no lock of libc's.
 * Return: 0 or a negative errno. */
int rq_proc_read(int tid, const char *file, char *text, size_t size);

#endif
