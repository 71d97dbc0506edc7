/* The whole FFRT face, extensions included. */
#ifndef RINGQ_FFRT_INNER_H
#define RINGQ_FFRT_INNER_H

#include <ffrt/ffrt.h>
#include <ffrt/ffrt_dump.h>
#include <ffrt/queue_ext.h>
#include <ffrt/task_ext.h>

#endif
