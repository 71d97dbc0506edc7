/* FFRT's extensions to queues. "Waiting" includes delayed tasks.
 *
 * A name finds the tasks of that name. It is also an ECMAScript regular expression, without
 * lookahead and of up to 1,024 bytes, that finds a task by covering whole `_`-separated fields of
 * its name: "a" and "a_." both find "a_b". Nothing finds a task that has no name. */
#ifndef RINGQ_FFRT_QUEUE_EXT_H
#define RINGQ_FFRT_QUEUE_EXT_H

#include <ffrt/queue.h>

/** These serve OpenHarmony's event handler. ffrt_queue_create() refuses them. */
typedef enum {
    ffrt_queue_eventhandler_interactive = 3,
    ffrt_queue_eventhandler_adapter = 4,
} ffrt_inner_queue_type_t;

/** Whether a waiting task is found by @p name; false for NULL. */
FFRT_C_API bool ffrt_queue_has_task(ffrt_queue_t queue, const char *name);

/** Cancel every waiting task that @p name finds. Return: 0 if there was any, 1 if none, -1 for
 * NULL. */
FFRT_C_API int ffrt_queue_cancel_by_name(ffrt_queue_t queue, const char *name);

/** Cancel every waiting task. Running ones are not waited for, and the queue stays usable. */
FFRT_C_API void ffrt_queue_cancel_all(ffrt_queue_t queue);

/**
 * Close the queue for good and cancel every waiting task. It must still be destroyed.
 * Blocking: until the running tasks have returned, unless the caller is one of them.
 */
FFRT_C_API void ffrt_queue_cancel_and_wait(ffrt_queue_t queue);

/**
 * Wait for the tasks submitted so far, delayed ones included. Later ones are held back until then.
 * Return: 0; 1 at once if another caller is waiting; -1 for NULL, for a serial or a loop's queue,
 *         and from a task of @p queue.
 */
FFRT_C_API int ffrt_concurrent_queue_wait_all(ffrt_queue_t queue);

/** Whether no task is waiting, though some may be running; false for NULL. */
FFRT_C_API bool ffrt_queue_is_idle(ffrt_queue_t queue);

#endif
