/* output_file.h - a file that is written whole, again and again, and never left half-written.
 *
 * It stays writable after chdir(), chroot() or a loss of privilege. A pipe, a device, or the
 * process's standard output or error cannot be replaced, and gets one text after another. */
#ifndef RQ_OS_OUTPUT_FILE_H
#define RQ_OS_OUTPUT_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

struct rq_output_file {
    int fd;
    bool is_stream;
    int dir; /* or negative: then it can only be overwritten */
    char name[NAME_MAX + 1];
};

/* Open @path, or create it empty. What it holds stays.
 * Return: 0, -EBUSY if another process has it open in this way, or another negative errno. */
int rq_output_file_open(struct rq_output_file *file, const char *path);
void rq_output_file_close(struct rq_output_file *file);

/* Whether it is a file with nothing in it. */
bool rq_output_file_is_empty(const struct rq_output_file *file);

/* Put what @print writes in place of what the file holds. One call at a time.
 * Return: 0, or a negative errno. */
int rq_output_file_replace(struct rq_output_file *file, void (*print)(FILE *out));

#endif
