/* sample_names.h - what the manual's fragments take for granted. See check_samples.py. */
#include <ffrt/ffrt_inner.h>
#include <ringq/ringq.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

extern rq_queue *queue, *orders;
extern rq_batch *batch;
extern void *request, *peer;
extern bool ready;
extern int count;
extern char **paths;

struct order {
    int number;
    const char *card;
};
extern struct order *order;

void handle(void *), send_heartbeat(void *), drop_peer(void *);
void reply(void *, rq_task_state);
long load_table(const char *);
bool bank_accepts(const char *);
int reserve(rq_job *, void *), ship(rq_job *, void *);
