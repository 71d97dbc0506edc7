/* The types that the FFRT face's calls share. Their sizes and values are FFRT's own. */
#ifndef RINGQ_FFRT_TYPE_DEF_H
#define RINGQ_FFRT_TYPE_DEF_H

/* Programs written for FFRT count on getting all of these. */
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* For its errno, which stays right in a task that resumes on another thread. */
#include <ringq/fiber.h>

#ifdef __cplusplus
#define FFRT_C_API extern "C" __attribute__((visibility("default")))
#else
#define FFRT_C_API __attribute__((visibility("default")))
#endif

typedef enum {
    ffrt_error = -1,
    ffrt_success = 0,
    ffrt_error_nomem = ENOMEM,
    ffrt_error_timedout = ETIMEDOUT,
    ffrt_error_busy = EBUSY,
    ffrt_error_inval = EINVAL,
} ffrt_error_t;

/** A class of workers; each is ringq's class of the same name. */
typedef int ffrt_qos_t;

typedef enum {
    ffrt_qos_inherit = -1,
    ffrt_qos_background,
    ffrt_qos_utility,
    ffrt_qos_default,
    ffrt_qos_user_initiated,
    ffrt_qos_deadline_request,
    ffrt_qos_user_interactive,
    ffrt_qos_max = ffrt_qos_user_interactive,
} ffrt_qos_default_t;

/** A task's rank within a concurrent queue, best first. */
typedef enum {
    ffrt_queue_priority_immediate,
    ffrt_queue_priority_high,
    ffrt_queue_priority_low,
    ffrt_queue_priority_idle,
} ffrt_queue_priority_t;

typedef void (*ffrt_function_t)(void *);

/** The start of a block of function storage. Both functions receive the header's address. */
typedef struct {
    ffrt_function_t exec;
    ffrt_function_t destroy; /**< called once when `exec` is no longer needed; may be NULL */
    uint64_t reserve[2];     /**< the library's; it need not be set */
} ffrt_function_header_t;

typedef enum {
    ffrt_function_kind_general,
    ffrt_function_kind_queue,
} ffrt_function_kind_t;

typedef enum {
    ffrt_dependence_data, /**< `ptr` is any address, used only as a key */
    ffrt_dependence_task, /**< `ptr` is a task's handle */
} ffrt_dependence_type_t;

typedef struct {
    ffrt_dependence_type_t type;
    const void *ptr;
} ffrt_dependence_t;

typedef struct {
    uint32_t len;
    const ffrt_dependence_t *items;
} ffrt_deps_t;

/** In bytes, but a fiber's in words. */
typedef enum {
    ffrt_task_attr_storage_size = 128,
    ffrt_queue_attr_storage_size = 128,
    ffrt_auto_managed_function_storage_size = 64 + sizeof(ffrt_function_header_t),
    ffrt_mutex_storage_size = 64,
    ffrt_cond_storage_size = 64,
    ffrt_rwlock_storage_size = 64,
#ifdef __aarch64__
    ffrt_fiber_storage_size = 22,
#else
    ffrt_fiber_storage_size = 8,
#endif
} ffrt_storage_size_t;

typedef struct {
    uint32_t storage[ffrt_task_attr_storage_size / sizeof(uint32_t)];
} ffrt_task_attr_t;

typedef struct {
    uint32_t storage[ffrt_queue_attr_storage_size / sizeof(uint32_t)];
} ffrt_queue_attr_t;

typedef void *ffrt_task_handle_t;

typedef enum {
    ffrt_mutex_normal = 0,
    ffrt_mutex_recursive = 2,
    ffrt_mutex_default = ffrt_mutex_normal,
} ffrt_mutex_type;

/** Each of these three is ready for use when zero-filled, and may not be moved while in use. */
typedef struct {
    uint32_t storage[ffrt_mutex_storage_size / sizeof(uint32_t)];
} ffrt_mutex_t;

typedef struct {
    uint32_t storage[ffrt_cond_storage_size / sizeof(uint32_t)];
} ffrt_cond_t;

typedef struct {
    uint32_t storage[ffrt_rwlock_storage_size / sizeof(uint32_t)];
} ffrt_rwlock_t;

typedef struct {
    long storage;
} ffrt_mutexattr_t;

typedef struct {
    long storage;
} ffrt_condattr_t;

typedef struct {
    long storage;
} ffrt_rwlockattr_t;

typedef struct {
    uintptr_t storage[ffrt_fiber_storage_size];
} ffrt_fiber_t;

typedef void (*ffrt_poller_cb)(void *data, uint32_t event);

typedef int ffrt_timer_t;
typedef void (*ffrt_timer_cb)(void *data);

#ifdef __cplusplus
namespace ffrt
{

using qos = int;

enum qos_default {
    qos_inherit = ffrt_qos_inherit,
    qos_background = ffrt_qos_background,
    qos_utility = ffrt_qos_utility,
    qos_default = ffrt_qos_default,
    qos_user_initiated = ffrt_qos_user_initiated,
    qos_deadline_request = ffrt_qos_deadline_request,
    qos_user_interactive = ffrt_qos_user_interactive,
    qos_max = ffrt_qos_max,
};

} // namespace ffrt
#endif

#endif
