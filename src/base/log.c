/* log.c - writes lines to standard error. */
#include <ringq/log.h>

#include "base/text.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void rq_log(const char *format, ...)
{
    int saved_errno = errno;
    char raw[PIPE_BUF];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(raw, sizeof raw, format, args);
    va_end(args);

    /* One write: stdio's lock may be held by the very task that is being reported. */
    char line[PIPE_BUF] = "ringq: ";
    size_t length = sizeof "ringq: " - 1;
    length += rq_escape(line + length, sizeof line - length, raw, "");
    line[length++] = '\n';
    (void)!TEMP_FAILURE_RETRY(write(STDERR_FILENO, line, length));
    errno = saved_errno;
}
