/* cpp_symbols.c - the C++ functions that FFRT's headers declare and its library defines. They are
 * written in C under their mangled names, so that C programs need no C++ library. */
#include "retry.h"

#include <ffrt/queue.h>
#include <poll.h>

/* libstdc++'s std::function<void()>. Its invoker takes the address of the whole. */
struct std_function {
    void *functor[2];
    void *manager; /* NULL if it is empty */
    ffrt_function_t invoker;
};

FFRT_C_API void
submit_apply(const ffrt_queue_t *self, uint32_t count, struct std_function *task,
             const ffrt_task_attr_t *
                 attr) __asm__("_ZN4ffrt5queue12submit_applyEjRKSt8functionIFvvEERKNS_9task_attrE");
FFRT_C_API void sync_io(int fd) __asm__("_ZN4ffrt7sync_ioEi");
FFRT_C_API void set_trace_tag(const char *tag) __asm__("_ZN4ffrt13set_trace_tagEPKc");
FFRT_C_API void clear_trace_tag(void) __asm__("_ZN4ffrt15clear_trace_tagEv");
FFRT_C_API int get_static_qos(const int *qos) __asm__("_ZN4ffrt12GetStaticQosERi");
FFRT_C_API int get_dynamic_qos(const int *qos) __asm__("_ZN4ffrt13GetDynamicQosERi");

void submit_apply(const ffrt_queue_t *self, uint32_t count, struct std_function *task,
                  const ffrt_task_attr_t *attr)
{
    if (task->manager)
        ffrt_ringq_queue_apply(*self, count, task->invoker, task, attr);
    else
        rq_log("ffrt::queue::submit_apply: the function is empty");
}

static void await_input(void *fd)
{
    (void)RQ_FFRT_RETRY(rq_poll(*(int *)fd, POLLIN, RQ_FOREVER));
}

void sync_io(int fd)
{
    rq_ffrt_unstoppably(await_input, &fd);
}

/* FFRT has deprecated its trace tags, and ignores them. */
void set_trace_tag(const char *tag)
{
    (void)tag;
}

void clear_trace_tag(void) {}

/* Only OpenHarmony's kernel has these levels, so FFRT too fails on Linux. */
int get_static_qos(const int *qos)
{
    (void)qos;
    return ffrt_error;
}

int get_dynamic_qos(const int *qos)
{
    return get_static_qos(qos);
}
