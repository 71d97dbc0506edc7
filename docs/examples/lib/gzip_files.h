/* gzip_files.h - compresses files side by side, in a batch. */
#ifndef GZIP_FILES_H
#define GZIP_FILES_H

#include <ringq/ringq.h>
#include <stdio.h>

/* Write the files to `out` in order, as `gzip -c` does. The work runs in the caller's class.
 * Return: whether all went well. If not, the log says why. */
bool gzip_files(char *const *paths, size_t count, FILE *out);

#endif
