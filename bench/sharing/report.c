/* A line is shared if at least half as many threads used it as ran tasks. Its owner is the thread
 * that wrote it most; the figure is the most writes per task by others to any shared line. */
#include "sharing/report.h"
#include "sharing/hooks.h"
#include "support/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LINES_SHOWN 3

struct line {
    uint64_t writes, by_others;
    size_t writers, users;
    void *writer;
};

static int descending(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

static int by_line_then_writes(const void *left, const void *right)
{
    const struct use *a = left, *b = right;
    return a->line != b->line ? descending(a->line, b->line) : descending(a->writes, b->writes);
}

static int by_writes(const void *a, const void *b)
{
    return descending(((const struct line *)a)->writes, ((const struct line *)b)->writes);
}

static int by_others_writes(const void *a, const void *b)
{
    return descending(((const struct line *)a)->by_others, ((const struct line *)b)->by_others);
}

/* Return: how many shared lines were stored in @p lines. */
static size_t merge(struct use *uses, size_t count, size_t least_users, struct line *lines)
{
    qsort(uses, count, sizeof *uses, by_line_then_writes);
    size_t shared = 0;
    for (const struct use *use = uses; use < uses + count;) {
        const struct use *owner = use;
        struct line line = {.writer = owner->writer};
        for (; use < uses + count && use->line == owner->line; use++) {
            line.writes += use->writes;
            line.writers += use->writes > 0;
            line.users++;
        }
        line.by_others = line.writes - owner->writes;
        if (line.writes && line.users >= least_users)
            lines[shared++] = line;
    }
    return shared;
}

/* The program is not position-independent, so an address in it is one in its file. */
static void print_place(const char *code)
{
    char command[96], place[256];
    snprintf(command, sizeof command, "addr2line -s -i -e /proc/%d/exe %p", getpid(),
             (void *)(code - 1));
    FILE *output = popen(command, "re"); /* NOLINT(cert-env33-c): only numbers vary */
    require(output, "addr2line: %m");
    for (int depth = 0; fgets(place, sizeof place, output); depth++)
        if (depth < 3)
            printf("%s%.*s", depth ? " < " : "", (int)strcspn(place, " \n"), place);
    require(!pclose(output), "addr2line failed");
    putchar('\n');
}

static void print_first(const char *title, const struct line *lines, size_t count, double tasks)
{
    printf("  %-24s writes/task  by others  writers  users  a write at\n", title);
    for (const struct line *line = lines; line < lines + count && line < lines + LINES_SHOWN;
         line++) {
        printf("%38.4f %10.4f %8zu %6zu  ", (double)line->writes / tasks,
               (double)line->by_others / tasks, line->writers, line->users);
        print_place(line->writer);
    }
}

void report_sharing(size_t tasks, size_t workers)
{
    size_t count;
    struct use *uses = counting_stop(&count);
    require(count, "the library's accesses were not counted");
    struct line *lines = allocate(count, sizeof *lines);
    count = merge(uses, count, workers < 4 ? 2 : workers / 2, lines);

    qsort(lines, count, sizeof *lines, by_others_writes);
    add_detail((double)workers, "workers_that_ran_tasks");
    report_mean((double)lines[0].by_others, tasks);
    print_first("most written by others", lines, count, (double)tasks);
    qsort(lines, count, sizeof *lines, by_writes);
    print_first("most written in all", lines, count, (double)tasks);
    free(lines);
    free(uses);
}
