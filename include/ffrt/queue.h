/* FFRT's serial and concurrent queues. Times are microseconds.
 * A call that returns nothing ignores a NULL object. Failures are logged to standard error. */
#ifndef RINGQ_FFRT_QUEUE_H
#define RINGQ_FFRT_QUEUE_H

#include <ffrt/type_def.h>

typedef enum {
    ffrt_queue_serial,
    ffrt_queue_concurrent,
    ffrt_queue_max,
} ffrt_queue_type_t;

typedef void *ffrt_queue_t;

/**
 * Set every property to its default. ffrt_queue_create() copies the attribute, which may then be
 * changed or destroyed at once.
 * Return: 0, or -1 for NULL.
 */
FFRT_C_API int ffrt_queue_attr_init(ffrt_queue_attr_t *attr);
FFRT_C_API void ffrt_queue_attr_destroy(ffrt_queue_attr_t *attr);

/** As ffrt_task_attr_set_qos(). A queue made with ffrt_qos_inherit gets ffrt_qos_default. */
FFRT_C_API void ffrt_queue_attr_set_qos(ffrt_queue_attr_t *attr, ffrt_qos_t qos);
FFRT_C_API ffrt_qos_t ffrt_queue_attr_get_qos(const ffrt_queue_attr_t *attr);

/**
 * The callback runs once for each task that is still running this long after its start. Off by
 * default; any value that is set, even 0, is clamped to 1 ms .. 100 years.
 */
FFRT_C_API void ffrt_queue_attr_set_timeout(ffrt_queue_attr_t *attr, uint64_t timeout_us);
FFRT_C_API uint64_t ffrt_queue_attr_get_timeout(const ffrt_queue_attr_t *attr);

/**
 * Hand over function storage as the timeout's callback; NULL is ignored. The attribute and the
 * queues made from it share the storage, and its `destroy` runs when the last has done with it.
 */
FFRT_C_API void ffrt_queue_attr_set_callback(ffrt_queue_attr_t *attr,
                                             ffrt_function_header_t *callback);
FFRT_C_API ffrt_function_header_t *ffrt_queue_attr_get_callback(const ffrt_queue_attr_t *attr);

/** How many tasks of a concurrent queue may run at once. Default 1; less is ignored. */
FFRT_C_API void ffrt_queue_attr_set_max_concurrency(ffrt_queue_attr_t *attr, int max_concurrency);
FFRT_C_API int ffrt_queue_attr_get_max_concurrency(const ffrt_queue_attr_t *attr);

/**
 * Default false: a task that waits is suspended, and may resume on another thread. If true, each
 * task keeps one thread, and runs on its stack, from start to end.
 */
FFRT_C_API void ffrt_queue_attr_set_thread_mode(ffrt_queue_attr_t *attr, bool thread_mode);
FFRT_C_API bool ffrt_queue_attr_get_thread_mode(const ffrt_queue_attr_t *attr);

/** Create a queue. @p name and @p attr may be NULL. Return: the queue, or NULL. */
FFRT_C_API ffrt_queue_t ffrt_queue_create(ffrt_queue_type_t type, const char *name,
                                          const ffrt_queue_attr_t *attr);

/**
 * Cancel the waiting and delayed tasks, and free the queue. A task that the queue's concurrency
 * allowed to start counts as started, and runs.
 * Blocking: until the started tasks and the timeout callbacks have returned. Called from one of
 *           them, it does not wait for that one.
 */
FFRT_C_API void ffrt_queue_destroy(ffrt_queue_t queue);

/**
 * Submit function storage; @p attr may be NULL. Its `destroy` runs once, after `exec` or instead of
 * it, before the task's waiters are released. A task that cannot be accepted is cancelled.
 * The `head` forms put the task, once due, before every waiting task of its priority.
 * Return: the `h` forms give a handle for ffrt_task_handle_destroy(). It is NULL if @p queue or
 *         @p function is, or memory has run out.
 */
FFRT_C_API void ffrt_queue_submit(ffrt_queue_t queue, ffrt_function_header_t *function,
                                  const ffrt_task_attr_t *attr);
FFRT_C_API ffrt_task_handle_t ffrt_queue_submit_h(ffrt_queue_t queue,
                                                  ffrt_function_header_t *function,
                                                  const ffrt_task_attr_t *attr);
FFRT_C_API void ffrt_queue_submit_head(ffrt_queue_t queue, ffrt_function_header_t *function,
                                       const ffrt_task_attr_t *attr);
FFRT_C_API ffrt_task_handle_t ffrt_queue_submit_head_h(ffrt_queue_t queue,
                                                       ffrt_function_header_t *function,
                                                       const ffrt_task_attr_t *attr);

/** Submit func(arg): the fastest form. A NULL @p func makes a task that does nothing. */
FFRT_C_API void ffrt_queue_submit_f(ffrt_queue_t queue, ffrt_function_t func, void *arg,
                                    const ffrt_task_attr_t *attr);
FFRT_C_API ffrt_task_handle_t ffrt_queue_submit_h_f(ffrt_queue_t queue, ffrt_function_t func,
                                                    void *arg, const ffrt_task_attr_t *attr);

/** Not in FFRT: a few words that a task takes along, in a third of the room of function storage. */
typedef struct {
    void *words[3];
} ffrt_ringq_closure_t;

/**
 * Not in FFRT; it serves ffrt::queue::submit(). Submit a call of @p func with the address of a copy
 * of @p closure. @p handle is NULL, or gets the task's handle.
 * Return: ffrt_success, ffrt_error_inval if @p func or @p closure is NULL, or
 *         ffrt_error_nomem if there was no memory for the copy.
 */
FFRT_C_API int ffrt_ringq_queue_submit_closure(ffrt_queue_t queue, ffrt_function_t func,
                                               const ffrt_ringq_closure_t *closure,
                                               const ffrt_task_attr_t *attr,
                                               ffrt_task_handle_t *handle);

/**
 * Not in FFRT; it serves ffrt::queue::submit_apply(). Call func(arg) @p count times, from up to
 * `max_concurrency` tasks. A task of @p queue that calls this is one of those.
 * Blocking: until the calls have returned or their tasks are cancelled. Outside a task, also until
 *           the other tasks of a concurrent queue have finished.
 */
FFRT_C_API void ffrt_ringq_queue_apply(ffrt_queue_t queue, uint32_t count, ffrt_function_t func,
                                       void *arg, const ffrt_task_attr_t *attr);

/**
 * Wait until the task has finished or been cancelled; also again, or after its queue is gone.
 * A wait that could never end, such as a task's wait for itself, is logged and returns at once.
 * Blocking: until then.
 */
FFRT_C_API void ffrt_queue_wait(ffrt_task_handle_t handle);

/** Return: 0 if this call cancelled it; 1 if it had started or been cancelled; -1 for NULL. */
FFRT_C_API int ffrt_queue_cancel(ffrt_task_handle_t handle);

/** How many tasks are waiting or delayed; 0 for NULL. */
FFRT_C_API uint64_t ffrt_queue_get_task_cnt(ffrt_queue_t queue);

/** Always NULL, as in FFRT on Linux: these stand for OpenHarmony's event threads. */
FFRT_C_API ffrt_queue_t ffrt_get_main_queue(void);
FFRT_C_API ffrt_queue_t ffrt_get_current_queue(void);

#endif
