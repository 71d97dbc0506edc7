/* log.c - hands lines to the program's sink, or writes them to standard error.
 *
 * A line takes no lock. There are two sinks, of which one is in use; to replace it, a caller fills
 * the other, changes over, and waits for the users of the first to leave. */
#include "base/log.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/text.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define SIGNATURE "ringq: "

static struct sink {
    rq_log_fn write;
    void *context;
    atomic_uint users;
} sinks[2];
static atomic_uint in_use; /* publishes that sink's fields */
static struct rq_lock replacing;

static RQ_THREAD_LOCAL struct sink *inside;
static RQ_THREAD_LOCAL void (*sink_detour)(const char *format, ...);

/* Write .users, then read in_use; pairs with rq_log_set_sink(), which does the reverse. */
static struct sink *enter_sink(void)
{
    for (;;) {
        unsigned index = atomic_load(&in_use);
        atomic_fetch_add(&sinks[index].users, 1);
        if (atomic_load(&in_use) == index)
            return &sinks[index];
        atomic_fetch_sub(&sinks[index].users, 1);
    }
}

/* Return: false if there is none. */
static bool offer_to_sink(const char *line)
{
    struct sink *sink = inside = enter_sink();
    bool is_set = sink->write;
    if (is_set && sink_detour)
        sink_detour("%s", line);
    else if (is_set)
        sink->write(line, sink->context);
    inside = NULL;
    atomic_fetch_sub(&sink->users, 1);
    return is_set;
}

int rq_log_set_sink(rq_log_fn sink, void *context)
{
    if (inside)
        return rq_fail(EDEADLK, "a log sink cannot wait for its own return");
    rq_lock(&replacing);
    unsigned old = atomic_load(&in_use);
    sinks[!old].write = sink;
    sinks[!old].context = context;
    atomic_store(&in_use, !old);
    for (unsigned round = 0; atomic_load(&sinks[old].users);)
        rq_back_off(&round);
    rq_unlock(&replacing);
    return 0;
}

void rq_log_avoid_sink(void (*detour)(const char *format, ...))
{
    sink_detour = detour;
}

void rq_log_without_sink(void (*body)(void))
{
    static struct sink none;
    struct sink *before = inside;
    inside = &none;
    body();
    inside = before;
}

void rq_log_forget(void)
{
    for (size_t i = 0; i < RQ_COUNT(sinks); i++)
        rq_store_relaxed(&sinks[i].users, inside == &sinks[i]);
    replacing = (struct rq_lock){0};
}

void rq_log(const char *format, ...)
{
    int saved_errno = errno;
    char raw[PIPE_BUF];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(raw, sizeof raw, format, args);
    va_end(args);

    char line[PIPE_BUF] = SIGNATURE, *text = line + sizeof SIGNATURE - 1;
    char *end = text + rq_escape(text, (size_t)(line + sizeof line - text), raw, "");
    if (inside || !offer_to_sink(text)) {
        /* One write: stdio's lock may be held by the very task that is being reported. */
        *end++ = '\n';
        (void)!TEMP_FAILURE_RETRY(write(STDERR_FILENO, line, (size_t)(end - line)));
    }
    errno = saved_errno;
}
