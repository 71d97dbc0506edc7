/* task.c - calls on one task: through its handle, which is the native one, or from inside it. */
#include "convert.h"
#include "queue_state.h"
#include "retry.h"
#include "stand_in.h"

#include <ffrt/executor_task.h>
#include <ffrt/ffrt_ipc.h>
#include <ffrt/queue.h>
#include <ffrt/task_ext.h>

void ffrt_queue_wait(ffrt_task_handle_t handle)
{
    int err = rq_ffrt_native_task(handle) ? RQ_FFRT_RETRY(rq_task_wait(handle, RQ_FOREVER)) : 0;
    if (err && err != -ECANCELED)
        rq_log("ffrt_queue_wait did not wait: %s", rq_last_error());
}

int ffrt_queue_cancel(ffrt_task_handle_t handle)
{
    if (!rq_ffrt_native_task(handle))
        return ffrt_error;
    return rq_task_queue(handle) && rq_task_cancel(handle) == 0 ? 0 : 1;
}

uint32_t ffrt_task_handle_inc_ref(ffrt_task_handle_t handle)
{
    return rq_ffrt_native_task(handle) ? rq_task_retain(handle) : UINT32_MAX;
}

uint32_t ffrt_task_handle_dec_ref(ffrt_task_handle_t handle)
{
    return rq_ffrt_native_task(handle) ? rq_task_release(handle) : UINT32_MAX;
}

void ffrt_task_handle_destroy(ffrt_task_handle_t handle)
{
    rq_task_release(rq_ffrt_native_task(handle));
}

uint64_t ffrt_task_handle_get_id(ffrt_task_handle_t handle)
{
    return rq_ffrt_task_id(handle);
}

void *ffrt_get_cur_task(void)
{
    rq_task *task = rq_current_task();
    uint64_t id = task ? 0 : rq_current_task_id();
    return id ? rq_ffrt_stand_in(id) : task;
}

void ffrt_this_task_set_legacy_mode(bool mode)
{
    (void)RQ_FFRT_RETRY(rq_current_stay_on_thread(mode));
}

uint64_t ffrt_this_task_get_id(void)
{
    return rq_current_task_id();
}

ffrt_qos_t ffrt_this_task_get_qos(void)
{
    return rq_ffrt_face_qos(rq_current_qos());
}

int ffrt_this_task_update_qos(ffrt_qos_t qos)
{
    rq_qos wanted = rq_ffrt_native_class(rq_ffrt_qos_in_range(qos));
    return rq_current_set_qos(wanted ? wanted : rq_current_qos()) ? 1 : 0;
}

int64_t ffrt_this_queue_get_id(void)
{
    rq_queue *queue = rq_current_queue();
    if (!queue || rq_queue_context(queue) == &rq_ffrt_callback_queue_mark ||
        rq_queue_is_driven(queue))
        return -1;
    return (int64_t)rq_queue_id(queue);
}
