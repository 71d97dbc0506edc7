/* thread_exit.h - has a function called when a thread ends. */
#ifndef RQ_BASE_THREAD_EXIT_H
#define RQ_BASE_THREAD_EXIT_H

#include <stdatomic.h>
#include <stdbool.h>

/* One static object serves all threads. */
struct rq_exit_hook {
    void (*on_exit)(void *unused);
    atomic_uint key; /* its pthread key plus one, or 0 */
};

/* Have @hook called when the calling thread ends. It waits for no other thread.
 * Return: false if keys or memory are short. */
bool rq_at_thread_exit(struct rq_exit_hook *hook);

#endif
