/* result.c - makes and frees the results of jobs. */
#include "job/result.h"

#include "base/error.h"

#include <ringq/job.h>
#include <ringq/memory.h>
#include <string.h>

int rq_job_result_create(struct rq_job_result **out, const void *bytes, size_t size)
{
    if (size && !bytes)
        return rq_fail(EINVAL, "the result is NULL, but has a size");
    if (size > RQ_JOB_RESULT_MAX)
        return rq_failf(EMSGSIZE, "the result has %zu bytes, but may have at most %d", size,
                        RQ_JOB_RESULT_MAX);
    struct rq_job_result *result = rq_alloc(sizeof *result + size);
    if (!result)
        return rq_fail(ENOMEM, "no memory for the job's result");
    *result = (struct rq_job_result){.references = 1, .size = size};
    if (size)
        memcpy(result->bytes, bytes, size);
    *out = result;
    return 0;
}

struct rq_job_result *rq_job_result_retain(struct rq_job_result *result)
{
    if (result)
        atomic_fetch_add_explicit(&result->references, 1, memory_order_relaxed);
    return result;
}

void rq_job_result_release(struct rq_job_result *result)
{
    if (result && atomic_fetch_sub(&result->references, 1) == 1) /* pairs with itself */
        rq_free(result);
}
