/* Keeps a task on its thread, for code that uses thread-locals or locks that a thread owns. */
#ifndef RINGQ_FFRT_FFRT_IPC_H
#define RINGQ_FFRT_FFRT_IPC_H

#include <ffrt/type_def.h>

/** rq_current_stay_on_thread(). Calls nest, and one `false` too many is ignored. */
FFRT_C_API void ffrt_this_task_set_legacy_mode(bool mode);

#endif
