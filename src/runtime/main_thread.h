/* main_thread.h - keeps a process open to signals after main() has left by pthread_exit(). */
#ifndef RQ_RUNTIME_MAIN_THREAD_H
#define RQ_RUNTIME_MAIN_THREAD_H

/* The runtime has started: have another thread take the main thread's signals once that ends. */
void rq_main_thread_watch(void);

/* The runtime has stopped, so that other thread must end too. */
void rq_main_thread_release(void);

#endif
