/* The whole FFRT face, extensions included. */
#ifndef RINGQ_FFRT_INNER_H
#define RINGQ_FFRT_INNER_H

#include <ffrt/executor_task.h>
#include <ffrt/ffrt.h>
#include <ffrt/ffrt_dump.h>
#include <ffrt/ffrt_ipc.h>
#include <ffrt/mutex_ext.h>
#include <ffrt/queue_ext.h>
#include <ffrt/task_ext.h>
#include <ffrt/thread.h>
#include <ffrt/type_def_ext.h>

#ifdef __cplusplus
#include <ffrt/cpp/qos_convert.h>
#include <ffrt/cpp/task_ext.h>
#if __cplusplus >= 201703L
#include <ffrt/cpp/future.h>
#include <ffrt/cpp/thread.h>
#endif
#endif

#endif
