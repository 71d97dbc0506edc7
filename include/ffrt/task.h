/* FFRT's general tasks, attributes, function storage and handles. Times are microseconds.
 * A call that returns nothing ignores a NULL object. */
#ifndef RINGQ_FFRT_TASK_H
#define RINGQ_FFRT_TASK_H

#include <ffrt/type_def.h>

/**
 * Set every property to its default. A submit copies the attribute, which may then be changed or
 * destroyed at once.
 * Return: 0, or -1 for NULL.
 */
FFRT_C_API int ffrt_task_attr_init(ffrt_task_attr_t *attr);
FFRT_C_API void ffrt_task_attr_destroy(ffrt_task_attr_t *attr);

/** Default "". The name is copied, and NULL is ignored. */
FFRT_C_API void ffrt_task_attr_set_name(ffrt_task_attr_t *attr, const char *name);
FFRT_C_API const char *ffrt_task_attr_get_name(const ffrt_task_attr_t *attr);

/**
 * Default ffrt_qos_default which, like ffrt_qos_inherit, leaves a queue task in its queue's class.
 * A general task with ffrt_qos_inherit takes that of the task that submits it.
 * Values below the range become ffrt_qos_inherit, and those above it ffrt_qos_default.
 */
FFRT_C_API void ffrt_task_attr_set_qos(ffrt_task_attr_t *attr, ffrt_qos_t qos);
FFRT_C_API ffrt_qos_t ffrt_task_attr_get_qos(const ffrt_task_attr_t *attr);

/** How long after the submit the task is due. Default 0; at most 100 years. */
FFRT_C_API void ffrt_task_attr_set_delay(ffrt_task_attr_t *attr, uint64_t delay_us);
FFRT_C_API uint64_t ffrt_task_attr_get_delay(const ffrt_task_attr_t *attr);

/** Default low. 4 is kept and runs as low; other values outside the enum are ignored. */
FFRT_C_API void ffrt_task_attr_set_queue_priority(ffrt_task_attr_t *attr,
                                                  ffrt_queue_priority_t priority);
FFRT_C_API ffrt_queue_priority_t ffrt_task_attr_get_queue_priority(const ffrt_task_attr_t *attr);

/**
 * In bytes; default 1 MiB. From 1 MiB to 1 GiB is used, of which only the pages that the task
 * touches cost memory. A `thread_mode` queue ignores it.
 */
FFRT_C_API void ffrt_task_attr_set_stack_size(ffrt_task_attr_t *attr, uint64_t stack_size);
FFRT_C_API uint64_t ffrt_task_attr_get_stack_size(const ffrt_task_attr_t *attr);

/**
 * The callback runs once if a queue task has not started this long after it was due. It is not
 * cancelled. Off by default; any value that is set, even 0, is clamped to 100 ms .. 100 years.
 */
FFRT_C_API void ffrt_task_attr_set_timeout(ffrt_task_attr_t *attr, uint64_t timeout_us);
FFRT_C_API uint64_t ffrt_task_attr_get_timeout(const ffrt_task_attr_t *attr);

/**
 * Hand over function storage as the timeout's callback; NULL is ignored. The attribute and the
 * tasks made from it share the storage, and its `destroy` runs when the last has done with it.
 */
FFRT_C_API void ffrt_task_attr_set_timeout_callback(ffrt_task_attr_t *attr,
                                                    ffrt_function_header_t *callback);
FFRT_C_API ffrt_function_header_t *
ffrt_task_attr_get_timeout_callback(const ffrt_task_attr_t *attr);

/**
 * Allocate ffrt_auto_managed_function_storage_size bytes, aligned to 16, for a header and the
 * caller's data. Either kind serves every purpose. There is no call to free the storage: submit
 * it once, or set it as a callback.
 * Return: the storage, or NULL when out of memory.
 */
FFRT_C_API void *ffrt_alloc_auto_managed_function_storage_base(ffrt_function_kind_t kind);

/**
 * Submit function storage as a general task, a child of the calling task or thread. It starts once
 * its delay is over and its dependences are met: @p in lists the keys that it reads and the tasks
 * that it follows, @p out the keys that it writes. <ringq/spawn.h> has the rules for keys. All
 * three pointers may be NULL.
 * A general task's handle is also a key that the task writes, so it may have either tag in @p in.
 * A task that cannot be accepted, such as one with the task tag in @p out, is logged and destroyed.
 * Return: the `h` forms give a handle for ffrt_task_handle_destroy(); NULL if there is no task.
 */
FFRT_C_API void ffrt_submit_base(ffrt_function_header_t *function, const ffrt_deps_t *in,
                                 const ffrt_deps_t *out, const ffrt_task_attr_t *attr);
FFRT_C_API ffrt_task_handle_t ffrt_submit_h_base(ffrt_function_header_t *function,
                                                 const ffrt_deps_t *in, const ffrt_deps_t *out,
                                                 const ffrt_task_attr_t *attr);

/** Submit func(arg): the fastest form. A NULL @p func makes a task that does nothing. */
FFRT_C_API void ffrt_submit_f(ffrt_function_t func, void *arg, const ffrt_deps_t *in,
                              const ffrt_deps_t *out, const ffrt_task_attr_t *attr);
FFRT_C_API ffrt_task_handle_t ffrt_submit_h_f(ffrt_function_t func, void *arg,
                                              const ffrt_deps_t *in, const ffrt_deps_t *out,
                                              const ffrt_task_attr_t *attr);

/**
 * Wait for the general tasks that the calling task or thread has submitted, but not for their
 * children. A wait that could never end is logged and returns at once.
 * Blocking: until they have ended.
 */
FFRT_C_API void ffrt_wait(void);

/**
 * As ffrt_wait(), but for the listed tasks, and for the writers so far of the listed keys.
 * Blocking: until they have ended.
 */
FFRT_C_API void ffrt_wait_deps(const ffrt_deps_t *list);

/**
 * Add a reference to a handle, or give one up. A handle may outlive its queue.
 * Return: the count before the change, in which an unfinished task has one; UINT_MAX for NULL.
 */
FFRT_C_API uint32_t ffrt_task_handle_inc_ref(ffrt_task_handle_t handle);
FFRT_C_API uint32_t ffrt_task_handle_dec_ref(ffrt_task_handle_t handle);

/** Give up one reference. This neither cancels nor waits. */
FFRT_C_API void ffrt_task_handle_destroy(ffrt_task_handle_t handle);

/** A number that no other task of the process has; 0 for NULL. */
FFRT_C_API uint64_t ffrt_task_handle_get_id(ffrt_task_handle_t handle);

/** The calling task's id and class. Outside a task: 0 and ffrt_qos_default. */
FFRT_C_API uint64_t ffrt_this_task_get_id(void);
FFRT_C_API ffrt_qos_t ffrt_this_task_get_qos(void);

/**
 * Move the calling general task to another class; ffrt_qos_inherit leaves it where it is.
 * Blocking: until a worker of that class takes it up.
 * Return: 0; 1 in a queue task or a callback, and outside a task.
 */
FFRT_C_API int ffrt_this_task_update_qos(ffrt_qos_t qos);

/**
 * Set the stack of a class's threads, on which `thread_mode` tasks run. 64 KiB to 1 GiB is used.
 * Return: 0; EINVAL for no class or less than PTHREAD_STACK_MIN; -1 if the class has threads.
 */
FFRT_C_API ffrt_error_t ffrt_set_worker_stack_size(ffrt_qos_t qos, size_t stack_size);

#endif
