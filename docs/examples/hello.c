/* hello.c - runs two tasks, in order, on a serial queue. */
#include <ringq/ringq.h>
#include <stdio.h>

static void greet(void *name)
{
    printf("hello, %s\n", (const char *)name);
}

int main(void)
{
    rq_queue *queue;
    if (rq_queue_create(&queue, &(rq_queue_opts){.name = "greetings"}) ||
        rq_post(queue, greet, "world") || rq_post(queue, greet, "again")) {
        fprintf(stderr, "%s\n", rq_last_error());
        return 1;
    }
    return rq_queue_destroy(queue); /* waits for both */
}
