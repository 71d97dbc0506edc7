#include "hand/pool.h"

#include "support/support.h"

#include <pthread.h>
#include <stdlib.h>

struct work {
    struct work *next;
    void (*fn)(void *arg);
    void *arg;
};

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct work *first, **end;
};

static void *work_for_ever(void *arg)
{
    struct pool *pool = arg;
    for (;;) {
        pthread_mutex_lock(&pool->lock);
        while (!pool->first)
            pthread_cond_wait(&pool->has_work, &pool->lock);
        struct work *work = pool->first;
        pool->first = work->next;
        if (!pool->first)
            pool->end = &pool->first;
        pthread_mutex_unlock(&pool->lock);
        work->fn(work->arg);
        free(work);
    }
    return NULL;
}

struct pool *pool_create(int threads)
{
    struct pool *pool = allocate(1, sizeof *pool);
    *pool = (struct pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                          .has_work = PTHREAD_COND_INITIALIZER,
                          .end = &pool->first};
    for (pthread_t thread; threads--;)
        require(!pthread_create(&thread, NULL, work_for_ever, pool), "cannot start a thread");
    return pool;
}

void pool_post(struct pool *pool, void (*fn)(void *arg), void *arg)
{
    struct work *work = malloc(sizeof *work);
    require(work, "no memory");
    *work = (struct work){.fn = fn, .arg = arg};
    pthread_mutex_lock(&pool->lock);
    *pool->end = work;
    pool->end = &work->next;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->has_work);
}
