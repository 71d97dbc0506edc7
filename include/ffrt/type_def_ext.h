/* The types of FFRT's extensions. */
#ifndef RINGQ_FFRT_TYPE_DEF_EXT_H
#define RINGQ_FFRT_TYPE_DEF_EXT_H

#include <ffrt/type_def.h>

#define MAX_CPUMAP_LENGTH 100

enum {
    ffrt_thread_attr_storage_size = 64
};

typedef void *ffrt_thread_t;

/** No call sets or accepts one. */
typedef struct {
    uint32_t storage[ffrt_thread_attr_storage_size / sizeof(uint32_t)];
} ffrt_thread_attr_t;

/** For ffrt_set_cgroup_attr(). Only `shares` has an effect. */
typedef struct {
    int shares;       /**< 2 to 262144; 1024 is what a thread at nice 0 weighs */
    int latency_nice; /**< -20 to 19 */
    int uclamp_min;   /**< 0 to 100 */
    int uclamp_max;   /**< 0 to 100 */
    int vip_prio;     /**< 0 to 10 */
    char cpumap[MAX_CPUMAP_LENGTH];
} ffrt_os_sched_attr;

#endif
