/* thread_exit.c - makes a pthread key on first use. */
#include "base/thread_exit.h"

#include <pthread.h>

bool rq_at_thread_exit(struct rq_exit_hook *hook)
{
    unsigned known = atomic_load(&hook->key); /* pairs with the exchange below */
    if (!known) {
        pthread_key_t made;
        if (pthread_key_create(&made, hook->on_exit))
            return false;
        if (atomic_compare_exchange_strong(&hook->key, &known, made + 1))
            known = made + 1;
        else
            pthread_key_delete(made);
    }
    return pthread_setspecific(known - 1, hook) == 0;
}
