#include "hand/pool.h"

#include "support/support.h"

#include <pthread.h>
#include <stdlib.h>

struct work {
    struct work *next;
    void (*fn)(void *arg);
    void *arg;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static struct work *first, **end = &first;

static void *work_for_ever(void *arg)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        while (!first)
            pthread_cond_wait(&has_work, &lock);
        struct work *work = first;
        first = work->next;
        if (!first)
            end = &first;
        pthread_mutex_unlock(&lock);
        work->fn(work->arg);
        free(work);
    }
    return arg;
}

void pool_start(int threads)
{
    for (pthread_t thread; threads--;)
        require(!pthread_create(&thread, NULL, work_for_ever, NULL), "cannot start a thread");
}

void pool_post(void (*fn)(void *arg), void *arg)
{
    struct work *work = malloc(sizeof *work);
    require(work, "no memory");
    *work = (struct work){.fn = fn, .arg = arg};
    pthread_mutex_lock(&lock);
    *end = work;
    end = &work->next;
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&has_work);
}
