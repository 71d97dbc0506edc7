/* sample_names.h - what the manual's fragments take for granted. See check_samples.py. */
#include <ffrt/ffrt_inner.h>
#include <ringq/ringq.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

extern rq_queue *queue, *orders, *connections, *replies;
extern rq_task *download;
extern rq_batch *batch;
extern void *request, *peer, *input, *output, *job;
extern bool ready;
extern int count, listener;
extern char **paths;

struct order {
    int number;
    const char *card;
};
extern struct order *order;

struct span {
    size_t count;
};
struct span first_half(struct span *), second_half(struct span *);
void sort_in_sequence(struct span *), merge(struct span *, struct span *, struct span *);

void handle(void *), send_heartbeat(void *), drop_peer(void *), convert(void *);
void reply(const void *, ...);
bool rows_left(void);
void import_some_rows(void);
long load_table(const char *);
bool bank_accepts(const char *);
int save_progress(rq_job *, unsigned, void *);
struct saved_job {
    rq_job_id id;
    size_t steps_done;
    struct order *order;
};
extern struct saved_job saved;
extern rq_dispatcher *depot;
extern const rq_job_step order_steps[];
int reserve(rq_job *, void *), ship(rq_job *, void *);
