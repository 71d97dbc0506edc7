/* FFRT's names for the process-wide watchdog, which reports a task each time that it has run for
 * another threshold. These calls and those of <ringq/watchdog.h> change the same settings. */
#ifndef RINGQ_FFRT_DUMP_H
#define RINGQ_FFRT_DUMP_H

#include <ffrt/type_def.h>

#define MAX_TASK_NAME_LENGTH 64
#define TASK_STAT_LENGTH 88

/** One task that has ended. */
typedef struct ffrt_stat {
    char taskName[MAX_TASK_NAME_LENGTH]; /**< cut, or padded with spaces, to 63 bytes */
    uint64_t funcPtr;                    /**< its `exec` */
    uint64_t startTime, endTime;         /**< of its submit and its end, in µs */
} ffrt_stat;

typedef enum {
    DUMP_INFO_ALL,            /**< fails, as FFRT's does on Linux; rq_dump_text() gives this */
    DUMP_TASK_STATISTIC_INFO, /**< likewise; see rq_snapshot_create() */
    DUMP_START_STAT, /**< zero the buffer, and fill it, round and round, with an ffrt_stat each */
    DUMP_STOP_STAT,  /**< give that buffer back */
} ffrt_dump_cmd_t;

/**
 * Record the tasks that are submitted and end between DUMP_START_STAT and DUMP_STOP_STAT.
 * Return: 0; -1 for no buffer, one too short for a record, or a start or stop out of order.
 */
FFRT_C_API int ffrt_dump(ffrt_dump_cmd_t command, char *buf, uint32_t len);

/** @p msg names the task, its queue and its class, and lasts until the callback returns. */
typedef void (*ffrt_task_timeout_cb)(uint64_t task_id, const char *msg, uint32_t msg_length);

/**
 * Default NULL; setting NULL is ignored.
 * Blocking: until a call of the earlier callback has returned, unless called from that callback.
 */
FFRT_C_API void ffrt_task_timeout_set_cb(ffrt_task_timeout_cb callback);
FFRT_C_API ffrt_task_timeout_cb ffrt_task_timeout_get_cb(void);

/** Default 30000; less than 1000 becomes 1000. A change applies at once, to running tasks too. */
FFRT_C_API void ffrt_task_timeout_set_threshold(uint32_t threshold_ms);
FFRT_C_API uint32_t ffrt_task_timeout_get_threshold(void);

#endif
