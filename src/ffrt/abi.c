/* abi.c - pins the sizes, values and signatures that objects compiled against FFRT's own headers
 * assume. */
#include <ffrt/ffrt_inner.h>

#define PINNED(condition) _Static_assert(condition, "FFRT's binary interface has changed")

PINNED(ffrt_error == -1 && ffrt_success == 0);
PINNED(ffrt_error_nomem == ENOMEM && ffrt_error_timedout == ETIMEDOUT);
PINNED(ffrt_error_busy == EBUSY && ffrt_error_inval == EINVAL);

PINNED(ffrt_qos_inherit == -1 && ffrt_qos_background == 0 && ffrt_qos_utility == 1);
PINNED(ffrt_qos_default == 2 && ffrt_qos_user_initiated == 3 && ffrt_qos_deadline_request == 4);
PINNED(ffrt_qos_user_interactive == 5 && ffrt_qos_max == 5);

PINNED(ffrt_queue_priority_immediate == 0 && ffrt_queue_priority_high == 1);
PINNED(ffrt_queue_priority_low == 2 && ffrt_queue_priority_idle == 3);
PINNED(ffrt_queue_serial == 0 && ffrt_queue_concurrent == 1 && ffrt_queue_max == 2);
PINNED(ffrt_function_kind_general == 0 && ffrt_function_kind_queue == 1);

PINNED(ffrt_task_attr_storage_size == 128 && ffrt_queue_attr_storage_size == 128);
PINNED(sizeof(ffrt_task_attr_t) == 128 && _Alignof(ffrt_task_attr_t) == 4);
PINNED(sizeof(ffrt_queue_attr_t) == 128 && _Alignof(ffrt_queue_attr_t) == 4);

PINNED(ffrt_auto_managed_function_storage_size == 96 && sizeof(ffrt_function_header_t) == 32);
PINNED(offsetof(ffrt_function_header_t, exec) == 0);
PINNED(offsetof(ffrt_function_header_t, destroy) == 8);
PINNED(offsetof(ffrt_function_header_t, reserve) == 16);

PINNED(ffrt_mutex_normal == 0 && ffrt_mutex_recursive == 2 && ffrt_mutex_default == 0);
PINNED(ffrt_mutex_storage_size == 64 && ffrt_cond_storage_size == 64);
PINNED(ffrt_rwlock_storage_size == 64);
PINNED(sizeof(ffrt_mutex_t) == 64 && _Alignof(ffrt_mutex_t) == 4);
PINNED(sizeof(ffrt_cond_t) == 64 && _Alignof(ffrt_cond_t) == 4);
PINNED(sizeof(ffrt_rwlock_t) == 64 && _Alignof(ffrt_rwlock_t) == 4);
PINNED(sizeof(ffrt_mutexattr_t) == sizeof(long) && sizeof(ffrt_condattr_t) == sizeof(long));
PINNED(sizeof(ffrt_rwlockattr_t) == sizeof(long) && sizeof(ffrt_timer_t) == sizeof(int));

PINNED(ffrt_dependence_data == 0 && ffrt_dependence_task == 1);
PINNED(sizeof(ffrt_dependence_t) == 16 && offsetof(ffrt_dependence_t, ptr) == 8);
PINNED(sizeof(ffrt_deps_t) == 16 && offsetof(ffrt_deps_t, items) == 8);
PINNED(ffrt_queue_eventhandler_interactive == 3 && ffrt_queue_eventhandler_adapter == 4);

#ifdef __aarch64__
PINNED(ffrt_fiber_storage_size == 22 && sizeof(ffrt_fiber_t) == 176);
#else
PINNED(ffrt_fiber_storage_size == 8 && sizeof(ffrt_fiber_t) == 64);
#endif

PINNED(MAX_CPUMAP_LENGTH == 100 && sizeof(ffrt_os_sched_attr) == 120);
PINNED(offsetof(ffrt_os_sched_attr, shares) == 0 &&
       offsetof(ffrt_os_sched_attr, latency_nice) == 4);
PINNED(offsetof(ffrt_os_sched_attr, uclamp_min) == 8 &&
       offsetof(ffrt_os_sched_attr, uclamp_max) == 12);
PINNED(offsetof(ffrt_os_sched_attr, vip_prio) == 16 && offsetof(ffrt_os_sched_attr, cpumap) == 20);

/* Handles, queues and loops are spelt `void *`, and classes and timers `int`, to pin those too. */
#define CALL(result, name, ...) \
    PINNED(__builtin_types_compatible_p(__typeof__(ffrt_##name), result(__VA_ARGS__)))

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define PROPERTY(owner, name, type)                           \
    CALL(void, owner##_set_##name, ffrt_##owner##_t *, type); \
    CALL(type, owner##_get_##name, const ffrt_##owner##_t *)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef void (*body)(void *);
typedef ffrt_function_header_t *header;
typedef const ffrt_deps_t *deps;
typedef const ffrt_task_attr_t *task_attr;

CALL(int, task_attr_init, ffrt_task_attr_t *);
CALL(void, task_attr_destroy, ffrt_task_attr_t *);
PROPERTY(task_attr, name, const char *);
PROPERTY(task_attr, qos, int);
PROPERTY(task_attr, delay, uint64_t);
PROPERTY(task_attr, queue_priority, ffrt_queue_priority_t);
PROPERTY(task_attr, stack_size, uint64_t);
PROPERTY(task_attr, timeout, uint64_t);
PROPERTY(task_attr, timeout_callback, header);

CALL(int, queue_attr_init, ffrt_queue_attr_t *);
CALL(void, queue_attr_destroy, ffrt_queue_attr_t *);
PROPERTY(queue_attr, qos, int);
PROPERTY(queue_attr, timeout, uint64_t);
PROPERTY(queue_attr, callback, header);
PROPERTY(queue_attr, max_concurrency, int);
PROPERTY(queue_attr, thread_mode, bool);

CALL(void *, alloc_auto_managed_function_storage_base, ffrt_function_kind_t);
CALL(void, submit_base, header, deps, deps, task_attr);
CALL(void *, submit_h_base, header, deps, deps, task_attr);
CALL(void, submit_f, body, void *, deps, deps, task_attr);
CALL(void *, submit_h_f, body, void *, deps, deps, task_attr);
CALL(void, wait, void);
CALL(void, wait_deps, deps);
CALL(uint32_t, task_handle_inc_ref, void *);
CALL(uint32_t, task_handle_dec_ref, void *);
CALL(void, task_handle_destroy, void *);
CALL(uint64_t, task_handle_get_id, void *);
CALL(uint64_t, this_task_get_id, void);
CALL(int, this_task_get_qos, void);
CALL(int, this_task_update_qos, int);
CALL(ffrt_error_t, set_worker_stack_size, int, size_t);

CALL(void *, queue_create, ffrt_queue_type_t, const char *, const ffrt_queue_attr_t *);
CALL(void, queue_destroy, void *);
CALL(void, queue_wait, void *);
CALL(void, queue_submit, void *, header, task_attr);
CALL(void, queue_submit_head, void *, header, task_attr);
CALL(void *, queue_submit_h, void *, header, task_attr);
CALL(void *, queue_submit_head_h, void *, header, task_attr);
CALL(void, queue_submit_f, void *, body, void *, task_attr);
CALL(void *, queue_submit_h_f, void *, body, void *, task_attr);
CALL(int, queue_cancel, void *);
CALL(uint64_t, queue_get_task_cnt, void *);
CALL(void *, get_main_queue, void);
CALL(void *, get_current_queue, void);

CALL(int, mutexattr_init, ffrt_mutexattr_t *);
CALL(int, mutexattr_destroy, ffrt_mutexattr_t *);
CALL(int, mutexattr_settype, ffrt_mutexattr_t *, int);
CALL(int, mutexattr_gettype, ffrt_mutexattr_t *, int *);
CALL(int, mutex_init, ffrt_mutex_t *, const ffrt_mutexattr_t *);
CALL(int, mutex_lock, ffrt_mutex_t *);
CALL(int, mutex_trylock, ffrt_mutex_t *);
CALL(int, mutex_unlock, ffrt_mutex_t *);
CALL(int, mutex_destroy, ffrt_mutex_t *);
CALL(int, cond_init, ffrt_cond_t *, const ffrt_condattr_t *);
CALL(int, cond_signal, ffrt_cond_t *);
CALL(int, cond_broadcast, ffrt_cond_t *);
CALL(int, cond_destroy, ffrt_cond_t *);
CALL(int, cond_wait, ffrt_cond_t *, ffrt_mutex_t *);
CALL(int, cond_timedwait, ffrt_cond_t *, ffrt_mutex_t *, const struct timespec *);
CALL(int, rwlock_init, ffrt_rwlock_t *, const ffrt_rwlockattr_t *);
CALL(int, rwlock_rdlock, ffrt_rwlock_t *);
CALL(int, rwlock_tryrdlock, ffrt_rwlock_t *);
CALL(int, rwlock_wrlock, ffrt_rwlock_t *);
CALL(int, rwlock_trywrlock, ffrt_rwlock_t *);
CALL(int, rwlock_unlock, ffrt_rwlock_t *);
CALL(int, rwlock_destroy, ffrt_rwlock_t *);

CALL(int, usleep, uint64_t);
CALL(void, yield, void);
CALL(int, timer_start, int, uint64_t, void *, body, bool);
CALL(int, timer_stop, int, int);
CALL(void *, loop_create, void *);
CALL(int, loop_run, void *);
CALL(int, loop_destroy, void *);
CALL(void, loop_stop, void *);
CALL(int, loop_epoll_ctl, void *, int, int, uint32_t, void *, void (*)(void *, uint32_t));
CALL(int, loop_timer_start, void *, uint64_t, void *, body, bool);
CALL(int, loop_timer_stop, void *, int);
CALL(int, fiber_init, ffrt_fiber_t *, body, void *, void *, size_t);
CALL(void, fiber_switch, ffrt_fiber_t *, ffrt_fiber_t *);

CALL(bool, queue_has_task, void *, const char *);
CALL(int, queue_cancel_by_name, void *, const char *);
CALL(void, queue_cancel_all, void *);
CALL(void, queue_cancel_and_wait, void *);
CALL(bool, queue_is_idle, void *);
CALL(int, concurrent_queue_wait_all, void *);
CALL(int, skip, void *);
CALL(int, set_cpu_worker_max_num, int, uint32_t);
CALL(int, set_cgroup_attr, int, ffrt_os_sched_attr *);
CALL(int64_t, this_queue_get_id, void);
CALL(void, task_timeout_set_cb, void (*)(uint64_t, const char *, uint32_t));
CALL(ffrt_task_timeout_cb, task_timeout_get_cb, void);
CALL(void, task_timeout_set_threshold, uint32_t);
CALL(uint32_t, task_timeout_get_threshold, void);
