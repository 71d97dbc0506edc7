/* view.c - makes tables of the difference between two surveys. */
#include "tool/inspect/view.h"

#include "base/text.h"
#include "tool/inspect/entry.h"
#include "tool/inspect/stacks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <wchar.h>

#define UNKNOWN (-1.0)

enum {
    NAME_WIDTH = 16,
    STATE_WIDTH = 24,
    CELL_SIZE = 24
};

const char *const column_headings[COLUMNS] = {"NAME",   "RATE",  "RUNNING",  "DEPTH", "OLDEST",
                                              "WAIT99", "RUN99", "OVERRUNS", "CPU"};
static const int widths[COLUMNS] = {NAME_WIDTH, 6, 7, 6, 6, 6, 6, 8, 5};

struct row {
    const char *name;
    rq_qos qos;
    int workers;
    double values[COLUMNS];
};

static int by_age(const void *a, const void *b)
{
    const struct task *first = *(const struct task *const *)a,
                      *second = *(const struct task *const *)b;
    int order = compare_numbers(second->elapsed_ns, first->elapsed_ns);
    return order ? order : compare_numbers((uintptr_t)first, (uintptr_t)second);
}

bool view_refresh(struct view *view)
{
    struct survey *survey = survey_take(view->target);
    if (!survey)
        return false;
    struct survey *earlier = view->latest;
    view->latest = NULL;
    view_free(view);
    view->earlier = earlier;
    view->latest = survey;
    view->tasks = tasks_list(view->target, survey);
    view->longest = allocate(view->tasks.count, sizeof(void *));
    for (size_t i = 0; i < view->tasks.count; i++)
        view->longest[i] = &view->tasks.all[i];
    qsort(view->longest, view->tasks.count, sizeof(void *), by_age);
    return true;
}

void view_free(struct view *view)
{
    tasks_free(&view->tasks);
    free(view->longest);
    survey_free(view->earlier);
    survey_free(view->latest);
}

/* A count can seem to fall, when a queue retires during a survey. */
static double rise(uint64_t before, uint64_t after)
{
    return after > before ? (double)(after - before) : 0;
}

static double per_second(const struct view *view, uint64_t before, uint64_t after)
{
    double ns = view->earlier ? rise(view->earlier->now, view->latest->now) : 0;
    return ns > 0 ? rise(before, after) * 1e9 / ns : UNKNOWN;
}

/* Return: the bound of the bucket that has the 99th percentile of the samples in between. */
static double percentile_99(const rq_histogram *before, const rq_histogram *after)
{
    double total = 0, sum = 0;
    for (int i = 0; i < RQ_HISTOGRAM_BUCKETS; i++)
        total += rise(before->buckets[i], after->buckets[i]);
    for (int i = 0; total > 0 && i < RQ_HISTOGRAM_BUCKETS; i++)
        if ((sum += rise(before->buckets[i], after->buckets[i])) >= 0.99 * total)
            return (double)rq_histogram_bound(i);
    return UNKNOWN;
}

static struct row row_of(const struct view *view, const rq_task_stats *before,
                         const rq_task_stats *after, uint64_t oldest_wait_ns)
{
    return (struct row){
        .values = {[COLUMN_RATE] = per_second(view, before->finished, after->finished),
                   [COLUMN_RUNNING] = (double)after->running,
                   [COLUMN_DEPTH] = (double)after->depth,
                   [COLUMN_OLDEST] = oldest_wait_ns ? (double)oldest_wait_ns : UNKNOWN,
                   [COLUMN_WAIT99] = percentile_99(&before->wait, &after->wait),
                   [COLUMN_RUN99] = percentile_99(&before->run, &after->run),
                   [COLUMN_OVERRUNS] = (double)after->overruns,
                   [COLUMN_CPU] = UNKNOWN}};
}

static const char *format_time(char out[CELL_SIZE], double ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"d", 86400e9}, {"h", 3600e9}, {"min", 60e9},
                 {"s", 1e9},     {"ms", 1e6},   {"us", 1e3}};
    size_t i = 0;
    while (i + 1 < RQ_COUNT(units) && ns < units[i].ns)
        i++;
    double value = ns / units[i].ns;
    (void)snprintf(out, CELL_SIZE, "%.*f%s", value < 10, value, units[i].name);
    return out;
}

static const char *format_cell(char out[CELL_SIZE], enum column column, double value)
{
    if (value < 0)
        return "-";
    if (column >= COLUMN_OLDEST && column <= COLUMN_RUN99)
        return value >= (double)RQ_FOREVER ? ">67s" : format_time(out, value);
    if (column == COLUMN_CPU)
        (void)snprintf(out, CELL_SIZE, "%.0f%%", value);
    else if (value >= 1e6)
        (void)snprintf(out, CELL_SIZE, "%.1fM", value / 1e6);
    else
        (void)snprintf(out, CELL_SIZE, "%.0f", value);
    return out;
}

/* Write @name escaped, in exactly @width columns of the terminal. A name that is cut ends in "+".
 */
static void write_name(FILE *out, const char *name, int width)
{
    struct rq_quoted text;
    size_t left = rq_escape(text.text, sizeof text.text, *name ? name : "-", "");
    for (const char *at = text.text; left && width;) {
        wchar_t character;
        size_t length = mbrtowc(&character, at, left, &(mbstate_t){0});
        int columns = length <= left ? wcwidth(character) : -1;
        if (columns < 0) { /* not in this locale */
            fputc('?', out);
            length = 1, columns = 1;
        } else if (columns + (length < left) > width) {
            fputc('+', out);
            length = left, columns = 1;
        } else {
            (void)fwrite(at, 1, length, out);
        }
        at += length, left -= length, width -= columns;
    }
    fprintf(out, "%*s", width, "");
}

static int by_column(const void *a, const void *b, void *column)
{
    const struct row *first = a, *second = b;
    double x = first->values[*(enum column *)column], y = second->values[*(enum column *)column];
    int order = x != y ? (x < y) - (x > y) : strcmp(first->name, second->name);
    return order ? order : (int)second->qos - (int)first->qos;
}

/* CPU time is known by class only, so a queue has its class in that place. */
static void write_table(const struct view *view, FILE *out, bool of_classes, struct row *rows,
                        size_t count, size_t most)
{
    enum column sort = view->sort, end = of_classes ? COLUMNS : COLUMN_CPU;
    qsort_r(rows, count, sizeof *rows, by_column, &sort);
    fprintf(out, "\n%-*s", NAME_WIDTH, of_classes ? "CLASS" : "QUEUE");
    for (enum column i = COLUMN_RATE; i < end; i++)
        fprintf(out, " %*s", widths[i], column_headings[i]);
    fputs(of_classes ? " POOL\n" : " CLASS\n", out);
    for (const struct row *row = rows; row < rows + rq_min(count, most); row++) {
        char cell[CELL_SIZE];
        write_name(out, row->name, NAME_WIDTH);
        for (enum column i = COLUMN_RATE; i < end; i++)
            fprintf(out, " %*s", widths[i], format_cell(cell, i, row->values[i]));
        if (of_classes)
            fprintf(out, " %4d\n", row->workers);
        else
            fprintf(out, " %s\n", rq_qos_name(row->qos));
    }
}

static void write_tables(const struct view *view, FILE *out, size_t most_queues)
{
    static const struct survey none;
    static struct row rows[RQ_TOTALS_END];
    const struct survey *earlier = view->earlier ? view->earlier : &none;
    size_t count = 0;
    rq_each_class (qos) {
        const rq_class_stats *before = &earlier->classes[qos], *after = &view->latest->classes[qos];
        if (!after->threads && !after->tasks.submitted)
            continue;
        struct row *row = &rows[count++];
        *row = row_of(view, &before->tasks, &after->tasks, after->oldest_wait_ns);
        row->name = rq_qos_name(qos);
        row->workers = after->threads;
        row->values[COLUMN_RATE] = per_second(view, before->tasks.finished + before->spawned_ended,
                                              after->tasks.finished + after->spawned_ended);
        row->values[COLUMN_CPU] = per_second(view, before->cpu_ns, after->cpu_ns) / 1e7;
    }
    write_table(view, out, true, rows, count, count);

    count = 0;
    for (size_t i = 0; i < RQ_TOTALS_END; i++) {
        const rq_queue_stats *before = &earlier->totals[i], *after = &view->latest->totals[i];
        if (!after->name ||
            (!after->queue_count && after->tasks.finished == before->tasks.finished))
            continue;
        rows[count] = row_of(view, &before->tasks, &after->tasks, after->oldest_wait_ns);
        rows[count].name = after->name;
        rows[count++].qos = after->qos;
    }
    write_table(view, out, false, rows, count, most_queues);
}

static void write_task_row(const struct view *view, FILE *out, const struct task *task)
{
    char cell[CELL_SIZE], function[RQ_NAME_MAX + 1] = "", state[sizeof task->waits_on + 16];
    if (task->function)
        rq_unwinder_name(view->target->unwinder, (uintptr_t)task->function, function,
                         sizeof function);
    write_name(out, task->name ? task->name : "", NAME_WIDTH);
    fprintf(out, " %6s ", format_time(cell, (double)task->elapsed_ns));
    write_name(out, task->queue ? task->queue->name : "", NAME_WIDTH);
    (void)snprintf(state, sizeof state, "%s%s%s",
                   task->is_deadlocked ? "deadlocked" : doing_name(task->doing),
                   *task->waits_on ? ": " : "", task->waits_on);
    fprintf(out, " %c", task->is_overdue ? '!' : ' ');
    write_name(out, state, STATE_WIDTH);
    fprintf(out, " %s\n", *function ? function : "-");
}

void view_write(const struct view *view, FILE *out, size_t most_queues, size_t most_tasks)
{
    const struct survey *survey = view->latest;
    fprintf(out,
            "process %d: %zu workers, %zu queues, %zu live tasks, %" PRIu64
            " overdue; sorted by %s\n",
            view->target->pid, survey->worker_count, survey->snapshot.queue_count,
            view->tasks.count, survey->snapshot.overdue, column_headings[view->sort]);
    write_tables(view, out, most_queues);
    fprintf(out, "\n%-*s %6s %-*s  %-*s FUNCTION\n", NAME_WIDTH, "TASK", "TIME", NAME_WIDTH,
            "QUEUE", STATE_WIDTH, "STATE");
    for (size_t i = 0; i < rq_min(view->tasks.count, most_tasks); i++)
        write_task_row(view, out, view->longest[i]);
}

void view_write_task(const struct view *view, FILE *out, const struct task *task)
{
    static struct entry entry;
    struct stacks *stacks = stacks_new(view->target, false);
    struct task unwound = *task;
    unwound.frames = stacks_unwind(stacks, task);
    entry_fill(&entry, view->target, view->latest, &unwound, 1);
    rq_write_dump_entry(out, &entry.shown);
    if (!RQ_HAS_LIBDW)
        fputs("\n  This command was built without libdw, so there are no backtraces.\n", out);
    else if (task->worker && (!unwound.frames || unwound.frames->reach < (uintptr_t)task->context))
        fprintf(out, "\n  To show its whole stack, its thread must stop: use `ringq dump %d`.\n",
                view->target->pid);
    else if (!unwound.frames)
        fputs("\n  It has moved on.\n", out);
    stacks_free(stacks);
}
