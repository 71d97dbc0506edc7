/* main.c - the ringq command's arguments and exit status. */
#include "doctor.h"
#include "inspect/dump.h"
#include "inspect/top.h"

#include <limits.h>
#include <ringq/ringq.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXIT_USAGE = 2
};

static const char usage[] =
    "Usage: ringq doctor [--json]\n"
    "       ringq dump [--json] PID | --core FILE\n"
    "       ringq top [--batch] [--count N] [--interval SECONDS] [--sort COLUMN] PID\n"
    "       ringq --help | --version\n"
    "\n"
    "doctor shows what the kernel grants a ringq program that is started as this command is, and\n"
    "the setting that lifts each limit. With RINGQ_CGROUP=on it tries cgroup weights too.\n"
    "dump shows a program's queues, and each task's backtrace and what it waits for.\n"
    "top shows its classes, queues and longest-running tasks, live.\n";

enum command {
    NONE,
    DOCTOR,
    DUMP,
    TOP
};

struct arguments {
    enum command command;
    bool as_json;
    const char *core;
    struct top_options top; /* its .pid is also the dump's */
};

static int finish_output(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return EXIT_SUCCESS;
    rq_log("cannot write the output: %s", strerror(errno));
    return EXIT_FAILURE;
}

static bool is(const char *argument, const char *word)
{
    return strcmp(argument, word) == 0;
}

/* Return: 0 unless @text is a whole number from 1 to INT_MAX. */
static int positive_number(const char *text)
{
    char *end;
    long number = strtol(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end && number <= INT_MAX ? (int)number : 0;
}

static bool takes_value(enum command command, const char *option)
{
    if (command == TOP)
        return is(option, "--count") || is(option, "--interval") || is(option, "--sort");
    return command == DUMP && is(option, "--core");
}

/* Return: NULL, or what the value should have been. */
static const char *read_value(struct arguments *arguments, const char *option, const char *value)
{
    struct top_options *top = &arguments->top;
    if (is(option, "--core"))
        return *(arguments->core = value) ? NULL : "a file";
    if (is(option, "--count"))
        return (top->count = (unsigned long)positive_number(value)) ? NULL : "a positive number";
    if (is(option, "--sort"))
        return (top->sort = top_column_named(value)) >= 0
                   ? NULL
                   : "name, rate, running, depth, oldest, wait99, run99, overruns or cpu";
    char *end;
    double seconds = strtod(value, &end);
    if (*end || !(seconds >= 0.01 && seconds <= 3600))
        return "from 0.01 to 3600 seconds";
    top->interval_ns = (uint64_t)(seconds * 1e9);
    return NULL;
}

static bool read_word(struct arguments *arguments, const char *word)
{
    enum command command = arguments->command;
    if (is(word, "--json"))
        return arguments->as_json = true;
    if (command == NONE)
        return (arguments->command = is(word, "doctor") ? DOCTOR
                                     : is(word, "dump") ? DUMP
                                     : is(word, "top")  ? TOP
                                                        : NONE);
    if (command == TOP && is(word, "--batch"))
        return arguments->top.is_batch = true;
    return command != DOCTOR && !arguments->top.pid && (arguments->top.pid = positive_number(word));
}

static bool is_complete(const struct arguments *arguments)
{
    if (arguments->command == DUMP && !arguments->top.pid == !arguments->core)
        rq_log("dump needs either a process id or --core FILE");
    else if (arguments->command == TOP && !arguments->top.pid)
        rq_log("top needs a process id");
    else if (arguments->command == TOP && arguments->as_json)
        rq_log("top has no --json; dump has");
    else
        return arguments->command != NONE;
    return false;
}

static int run(const struct arguments *arguments)
{
    bool is_done;
    if (arguments->command == DUMP)
        is_done = dump(arguments->top.pid, arguments->core, arguments->as_json);
    else if (arguments->command == TOP)
        is_done = top(&arguments->top);
    else if (!(is_done = !doctor(arguments->as_json)))
        rq_log("%s", rq_last_error());
    return is_done ? finish_output() : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    struct arguments arguments = {
        .top = {.interval_ns = RQ_SEC(1), .sort = top_column_named("rate")}};
    bool is_good = true;
    for (int i = 1; i < argc && is_good; i++) {
        const char *word = argv[i];
        if (is(word, "--help") || is(word, "-h")) {
            fputs(usage, stdout);
            return finish_output();
        }
        if (is(word, "--version")) {
            puts("ringq " RINGQ_VERSION);
            return finish_output();
        }
        if (takes_value(arguments.command, word)) {
            const char *wanted = read_value(&arguments, word, ++i < argc ? argv[i] : "");
            if (!(is_good = !wanted))
                rq_log("%s must be %s", word, wanted);
        } else if (!(is_good = read_word(&arguments, word))) {
            rq_log("unknown argument \"%s\"", word);
        }
    }
    if (is_good && is_complete(&arguments))
        return run(&arguments);
    fputs(usage, stderr);
    return EXIT_USAGE;
}
