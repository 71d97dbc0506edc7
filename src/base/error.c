/* error.c - each thread's latest failure. */
#include "base/error.h"

#include "base/compiler.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static RQ_THREAD_LOCAL const char *latest;
static RQ_THREAD_LOCAL char formatted[RQ_ERROR_SIZE];

void rq_set_error(const char *cause)
{
    latest = cause;
}

void rq_set_errorf(const char *format, ...)
{
    char raw[sizeof formatted];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(raw, sizeof raw, format, args);
    va_end(args);
    rq_escape(formatted, sizeof formatted, raw, "");
    latest = formatted;
}

const char *rq_last_error(void)
{
    return latest ? latest : "";
}

RQ_NOINLINE void rq_save_error(struct rq_saved_error *saved)
{
    saved->literal = latest == formatted ? NULL : rq_last_error();
    if (!saved->literal)
        memcpy(saved->text, formatted, sizeof formatted);
}

RQ_NOINLINE void rq_restore_error(const struct rq_saved_error *saved)
{
    latest = saved->literal ? saved->literal : memcpy(formatted, saved->text, sizeof formatted);
}

const char *rq_errno_text(int code)
{
    const char *text = strerrordesc_np(code); /* unlike strerror(), it takes no lock */
    return text ? text : "Unknown error";
}
