/* token.c - keeps detached batches by their tokens. These are random, so that a server can
 * give one to a client without letting it guess another's. */
#include "batch/fork.h"
#include "batch/waiter.h"
#include "os/random.h"

#include <search.h>

static pthread_mutex_t tokens_lock = PTHREAD_MUTEX_INITIALIZER;
static void *tokens; /* a tree of the batches' .token fields */

void rq_batch_tokens_forget(void)
{
    tokens_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    tokens = NULL;
}

static int compare(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

/* With tokens_lock held. */
static int issue(uint64_t *token)
{
    do {
        int err = rq_random_fill(token, sizeof *token);
        if (err)
            return err;
    } while (!*token || tfind(token, &tokens, compare));
    return tsearch(token, &tokens, compare) ? 0 : rq_fail(ENOMEM, "no memory for the token");
}

static void mark_attached(rq_batch *batch)
{
    rq_lock(&batch->lock);
    batch->detached = false;
    rq_unlock(&batch->lock);
}

int rq_batch_detach(rq_batch *batch, uint64_t *token)
{
    int err = rq_batch_check(batch);
    if (err || !token)
        return err ? err : rq_fail(EINVAL, "the pointer for the token is NULL");
    rq_lock(&batch->lock);
    if (!(err = rq_batch_check_waiter(batch)))
        batch->detached = true;
    rq_unlock(&batch->lock);
    if (err)
        return err;

    pthread_mutex_lock(&tokens_lock);
    err = issue(&batch->token);
    *token = err ? 0 : batch->token;
    pthread_mutex_unlock(&tokens_lock);
    if (err)
        mark_attached(batch);
    return err;
}

int rq_batch_attach(uint64_t token, rq_batch **out)
{
    if (!out)
        return rq_fail(EINVAL, "the pointer for the batch is NULL");
    pthread_mutex_lock(&tokens_lock);
    uint64_t **found = tfind(&token, &tokens, compare);
    *out = found ? rq_container_of(*found, rq_batch, token) : NULL;
    tdelete(&token, &tokens, compare);
    pthread_mutex_unlock(&tokens_lock);
    if (!*out)
        return rq_fail(ENOENT, "no detached batch has this token");
    mark_attached(*out);
    return 0;
}
