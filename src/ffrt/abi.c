/* abi.c - pins the sizes and values that objects compiled against FFRT's own headers assume. */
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
