/* epoll.c - tasks' results arrive in a plain epoll loop */
#include "lib/primes.h"

#include <sys/epoll.h>
#include <unistd.h>

int main(void)
{
    rq_queue *queue;
    rq_completions *finished;
    if (rq_queue_create(&queue, &(rq_queue_opts){.name = "primes", .concurrency = QUESTIONS}) ||
        rq_completions_create(&finished) || ask_questions(queue, finished)) {
        fprintf(stderr, "%s\n", rq_last_error());
        return 1;
    }

    /* A server would add its sockets to the same loop. */
    int loop = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = finished};
    if (loop < 0 || epoll_ctl(loop, EPOLL_CTL_ADD, rq_completions_fd(finished), &event)) {
        perror("epoll");
        return 1;
    }
    for (int answered = 0; answered < QUESTIONS;) {
        if (epoll_wait(loop, &event, 1, -1) == 1 && event.data.ptr == finished)
            answered += print_answers(finished);
    }

    close(loop);
    rq_completions_destroy(finished);
    return rq_queue_destroy(queue);
}
