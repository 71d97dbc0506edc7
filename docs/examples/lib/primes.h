/* primes.h - the work that the two event-loop examples hand to ringq. */
#ifndef PRIMES_H
#define PRIMES_H

#include <ringq/ringq.h>
#include <stdio.h>

enum {
    QUESTIONS = 4
};

struct question {
    int limit, primes;
};

static void count_primes(void *arg)
{
    struct question *question = arg;
    for (int n = 2; n < question->limit; n++) {
        int divisor = 2;
        while (divisor * divisor <= n && n % divisor)
            divisor++;
        question->primes += divisor * divisor > n;
    }
}

/* Submit every question, to be announced in `finished`. Return: 0 or a negative errno. */
static int ask_questions(rq_queue *queue, rq_completions *finished)
{
    static struct question questions[QUESTIONS] = {
        {.limit = 1000000}, {.limit = 100000}, {.limit = 10000}, {.limit = 1000}};
    int err = 0;
    for (int i = 0; !err && i < QUESTIONS; i++)
        err = rq_submit(queue, count_primes, &questions[i],
                        &(rq_task_opts){.completions = finished}, NULL);
    return err;
}

/* On the loop's thread, when the set's descriptor is readable. Return: how many it printed. */
static int print_answers(rq_completions *finished)
{
    rq_completion answers[16];
    int count = rq_completions_collect(finished, answers, 16);
    for (int i = 0; i < count; i++) {
        const struct question *question = answers[i].arg;
        printf("%d primes below %d\n", question->primes, question->limit);
    }
    return count;
}

#endif
