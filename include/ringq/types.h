/* Names that the other headers share. */
#ifndef RINGQ_TYPES_H
#define RINGQ_TYPES_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define RQ_API extern "C" __attribute__((visibility("default")))
#else
#define RQ_API __attribute__((visibility("default")))
#endif

/* A gap in a released struct. Programs leave any value there, so it can never become a field. It
 * has no name and takes no initializer. New fields are laid out to leave no gap. */
/* clang-format off */
#define RQ_PADDING(bytes) uint64_t : 8 * (bytes) /* NOLINT(bugprone-macro-parentheses) */
/* clang-format on */

/** The longest name of a queue or task, in bytes. */
#define RQ_NAME_MAX 255

typedef struct rq_queue rq_queue;
typedef struct rq_task rq_task;
typedef struct rq_completions rq_completions;
typedef struct rq_scope rq_scope;

/** A task's body, or a callback that takes the task's argument. */
typedef void (*rq_fn)(void *arg);

/** A class of workers. The kernel shares the CPUs between classes by their nice values. */
typedef enum rq_qos {
    RQ_QOS_UNSET,            /**< a queue gets RQ_QOS_DEFAULT; a task gets its queue's class */
    RQ_QOS_BACKGROUND,       /**< nice +19 */
    RQ_QOS_UTILITY,          /**< nice +10 */
    RQ_QOS_DEFAULT,          /**< the process's own nice value */
    RQ_QOS_USER_INITIATED,   /**< nice -5 */
    RQ_QOS_DEADLINE_REQUEST, /**< nice -10 */
    RQ_QOS_USER_INTERACTIVE, /**< nice -15 */
} rq_qos;

/** The length of an array that is indexed by rq_qos. Its first element is unused. */
#define RQ_QOS_END (RQ_QOS_USER_INTERACTIVE + 1)

/** The name of a class, such as "user_initiated"; "unknown" if it is none. */
RQ_API const char *rq_qos_name(rq_qos qos);

#endif
