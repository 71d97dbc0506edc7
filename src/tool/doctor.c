/* doctor.c - runs a task in every class, and prints what was in effect as text or JSON. */
#include "doctor.h"

#include "remedies.h"

#include <ringq/ringq.h>
#include <stdio.h>

static const char *const place_names[PLACES] = {"systemd", "container", "host"};
static const char *const source_names[] = {
    [RQ_CPUS_FROM_AFFINITY] = "affinity",
    [RQ_CPUS_FROM_QUOTA] = "quota",
    [RQ_CPUS_FROM_CONFIG] = "config",
};

static void do_nothing(void *unused)
{
    (void)unused;
}

static int use_class(rq_qos qos)
{
    rq_queue *queue;
    int err = rq_queue_create(&queue, &(rq_queue_opts){.name = "doctor", .qos = qos});
    if (err || (err = rq_post(queue, do_nothing, NULL)) ||
        (err = rq_queue_drain(queue, rq_after(RQ_SEC(30)))))
        return err; /* destroying the queue would wait for a worker that does not come */
    return rq_queue_destroy(queue);
}

static const char *backend_name(const rq_status *status)
{
    return status->backend == RQ_BACKEND_IO_URING ? "io_uring" : "poll";
}

static const char *inheritance_text(const rq_status *status)
{
    if (status->inheritance == RQ_INHERITS_BY_FIBERS)
        return status->affinity_cpus > 1
                   ? "fibers change class, and the classes in between are held back"
                   : "fibers change class";
    return status->inheritance == RQ_INHERITS_BY_NICE     ? "by nice value"
           : status->inheritance == RQ_INHERITS_BY_WEIGHT ? "by cgroup weight"
                                                          : "by nice value and cgroup weight";
}

static void print_class(rq_qos qos, const rq_class_status *row)
{
    char weight[16] = "-", slice[32] = "default";
    if (row->weight)
        (void)snprintf(weight, sizeof weight, "%d", row->weight);
    if (row->slice_ns)
        (void)snprintf(slice, sizeof slice, "%g us", (double)row->slice_ns / 1e3);
    printf("%-17s %4d %7d %7s  %s\n", rq_qos_name(qos), row->nice, row->wanted_nice, weight, slice);
}

static void print_text(const rq_status *status, const struct limits *limits)
{
    printf("Back end    %s\n", backend_name(status));
    printf("CPU budget  %d, from the %s\n", status->cpus, source_names[status->cpu_source]);
    printf("Nice        %d, and %d at best\n", status->own_nice, status->best_nice);
    if (*status->policy_note)
        printf("Policy      %s\n", status->policy_note);
    if (status->cgroup_version)
        printf("Weights     cgroup v%d; the program's own threads weigh %d\n",
               status->cgroup_version, status->program_weight);
    else
        printf("Weights     off\n");
    if (*status->limits_note)
        printf("            %s\n", status->limits_note);
    printf("Inheritance %s\n", inheritance_text(status));

    printf("\n%-17s %4s %7s %7s  %s\n", "Class", "nice", "wanted", "weight", "slice");
    for (rq_qos qos = RQ_QOS_END - 1; qos > RQ_QOS_UNSET; qos--)
        print_class(qos, &status->classes[qos]);

    if (!limits->count)
        printf("\nNothing limits ringq here.\n");
    for (const struct limit *limit = limits->list; limit < limits->list + limits->count; limit++) {
        printf("\n%s: %s\n", limit->topic, limit->cause);
        for (int place = 0; place < PLACES; place++)
            if (*limit->remedies[place])
                printf("  %-10s %s\n", place_names[place], limit->remedies[place]);
    }
}

/* The library's notes are valid UTF-8 without control characters. "" becomes null. */
static void print_json_member(const char *key, const char *text)
{
    printf(", \"%s\": ", key);
    if (!*text) {
        fputs("null", stdout);
        return;
    }
    putchar('"');
    for (; *text; text++)
        printf("%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    putchar('"');
}

static void print_json(const rq_status *status, const struct limits *limits)
{
    printf("{\n  \"backend\": \"%s\",\n  \"uring_error\": %d,\n", backend_name(status),
           status->uring_error);
    printf("  \"cpus\": %d,\n  \"cpu_source\": \"%s\",\n", status->cpus,
           source_names[status->cpu_source]);
    printf("  \"affinity_cpus\": %d,\n  \"quota_cpus\": %g,\n", status->affinity_cpus,
           status->quota_cpus);
    printf("  \"own_nice\": %d,\n  \"best_nice\": %d,\n", status->own_nice, status->best_nice);
    printf("  \"own_policy\": %d,\n  \"worker_policy\": %d,\n", status->own_policy,
           status->worker_policy);
    printf("  \"cgroup_version\": %d,\n  \"cgroup_error\": %d,\n  \"program_weight\": %d,\n",
           status->cgroup_version, status->cgroup_error, status->program_weight);

    printf("  \"inheritance\": \"%s\",\n", inheritance_text(status));

    printf("  \"classes\": {");
    for (rq_qos qos = RQ_QOS_END - 1; qos > RQ_QOS_UNSET; qos--) {
        const rq_class_status *row = &status->classes[qos];
        printf("\n    \"%s\": {\"nice\": %d, \"wanted_nice\": %d, \"weight\": %d, "
               "\"slice_ns\": %llu}%s",
               rq_qos_name(qos), row->nice, row->wanted_nice, row->weight,
               (unsigned long long)row->slice_ns, qos > RQ_QOS_BACKGROUND ? "," : "");
    }
    printf("\n  },\n  \"limits\": [");
    for (int i = 0; i < limits->count; i++) {
        const struct limit *limit = &limits->list[i];
        printf("%s\n    {\"topic\": \"%s\"", i ? "," : "", limit->topic);
        print_json_member("cause", limit->cause);
        for (int place = 0; place < PLACES; place++)
            print_json_member(place_names[place], limit->remedies[place]);
        putchar('}');
    }
    printf("\n  ]\n}\n");
}

int doctor(bool as_json)
{
    int err = 0;
    for (rq_qos qos = RQ_QOS_BACKGROUND; !err && qos < RQ_QOS_END; qos++)
        err = use_class(qos);
    rq_status status;
    if (err || (err = rq_status_get(&status)) || (err = rq_stop(RQ_FOREVER)))
        return err;
    struct limits limits = find_limits(&status);
    (as_json ? print_json : print_text)(&status, &limits);
    return 0;
}
