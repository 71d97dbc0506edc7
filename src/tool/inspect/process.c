/* process.c - reads a live process through /proc and process_vm_readv(), and a running thread's
 * registers with ptrace. */
#include "tool/inspect/process.h"

#include "os/proc.h"
#include "tool/inspect/target.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* A thread in an uninterruptible sleep, or with no CPU, does not stop. */
#define STOP_WITHIN_NS RQ_SEC(1)
#define PATIENCE_NS RQ_SEC(10) /* for all such threads together */

struct process {
    struct target target;
    int reader;            /* the thread that it is read through */
    int dir;               /* the process's in /proc */
    uint64_t clock_offset; /* of its time namespace from ours */
    bool is_in_namespace;  /* so its threads have other numbers for us */
    struct alias {
        int inner, outer;
    } * aliases;
    size_t alias_count;
    uint64_t listed_at, wasted_ns;
    bool has_warned;
};

static struct process *process_of(struct target *target)
{
    return rq_container_of(target, struct process, target);
}

static FILE *open_in(int dir, const char *path)
{
    int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? NULL : fdopen(fd, "r");
}

/* Return: what follows @key on a line of a file, for free(); or NULL. */
static char *value_in(int dir, const char *path, const char *key)
{
    FILE *file = open_in(dir, path);
    char *line = NULL, *value = NULL;
    for (size_t room = 0; file && !value && getline(&line, &room, file) > 0;)
        if (!strncmp(line, key, strlen(key)))
            value = copy_text(line + strlen(key));
    free(line);
    if (file)
        (void)fclose(file);
    return value;
}

/* Return: a thread's number in its own PID namespace, or 0 if that is ours. */
static int inner_tid(const struct process *process, int tid)
{
    char path[48];
    (void)snprintf(path, sizeof path, "task/%d/status", tid);
    char *numbers = value_in(process->dir, path, "NSpid:\t");
    const char *last = numbers ? strrchr(numbers, '\t') : NULL;
    int inner = last ? (int)strtol(last, NULL, 10) : 0;
    free(numbers);
    return inner;
}

static DIR *open_threads(const struct process *process)
{
    int fd = openat(process->dir, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? NULL : fdopendir(fd);
}

static void list_aliases(struct process *process)
{
    DIR *tasks = open_threads(process);
    process->alias_count = 0;
    for (struct dirent *entry;
         tasks && process->alias_count < TARGET_THREADS_MAX && (entry = readdir(tasks));) {
        int outer = (int)strtol(entry->d_name, NULL, 10);
        process->aliases = grow(process->aliases, process->alias_count, sizeof *process->aliases);
        process->aliases[process->alias_count++] = (struct alias){inner_tid(process, outer), outer};
    }
    if (tasks)
        closedir(tasks);
    process->listed_at = rq_now();
}

static int outer_tid(struct process *process, int tid)
{
    if (!process->is_in_namespace)
        return tid;
    if (!process->listed_at || rq_now() - process->listed_at > RQ_MS(500))
        list_aliases(process);
    for (size_t i = 0; i < process->alias_count; i++)
        if (process->aliases[i].inner == tid)
            return process->aliases[i].outer;
    return 0;
}

/* A thread that has ended has no memory, but the others may go on. */
static size_t read_memory(struct target *target, uint64_t address, void *out, size_t size)
{
    struct process *process = process_of(target);
    const struct iovec to = {out, size}, from = {(void *)remote(address), size};
    ssize_t length = process_vm_readv(process->reader, &to, 1, &from, 1, 0);
    DIR *threads = length < 0 && errno == ESRCH ? open_threads(process) : NULL;
    for (struct dirent *entry; threads && (entry = readdir(threads));) {
        if (*entry->d_name == '.')
            continue;
        process->reader = (int)strtol(entry->d_name, NULL, 10);
        if ((length = process_vm_readv(process->reader, &to, 1, &from, 1, 0)) >= 0 ||
            errno != ESRCH)
            break;
    }
    if (threads)
        closedir(threads);
    return length < 0 ? 0 : (size_t)length;
}

/* The first way needs privilege. The first two reach a file that has been replaced. */
static int open_file(struct target *target, const struct mapping *first)
{
    char path[PATH_MAX + 64], program[PATH_MAX] = "";
    int reader = process_of(target)->reader;
    (void)snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, reader,
                   first->start, first->end);
    int fd = open_regular_file(path);
    if (fd >= 0)
        return fd;
    (void)snprintf(path, sizeof path, "/proc/%d/exe", reader);
    (void)!readlink(path, program, sizeof program - 1);
    if (strcmp(program, first->path) != 0)
        (void)snprintf(path, sizeof path, "/proc/%d/root%s", reader, first->path);
    return open_regular_file(path);
}

static bool read_thread_file(struct process *process, int outer, const char *name, char *text,
                             size_t size)
{
    char path[48];
    (void)snprintf(path, sizeof path, "task/%d/%s", outer, name);
    return !rq_file_read(process->dir, path, text, size);
}

/* The file has "running"; or a number, maybe arguments, the stack pointer and the program counter.
 */
static long read_system_call(struct process *process, int outer, uint64_t *sp, uint64_t *pc)
{
    char text[256], *at;
    read_thread_file(process, outer, "syscall", text, sizeof text);
    long number = strtol(text, &at, 10);
    if (at == text)
        return NO_SYSTEM_CALL;
    for (*pc = 0; *at == ' ';) {
        *sp = *pc;
        *pc = strtoull(at + 1, &at, 16);
    }
    return rq_max(number, -1);
}

static bool is_sleeping(const struct process *process, int outer)
{
    char path[48];
    (void)snprintf(path, sizeof path, "task/%d/status", outer);
    char *state = value_in(process->dir, path, "State:\t");
    bool sleeps = state && (*state == 'D' || *state == 'S');
    free(state);
    return sleeps;
}

static bool thread_state(struct target *target, int tid, struct thread_state *state)
{
    struct process *process = process_of(target);
    char text[256], *rest;
    uint64_t sp, pc;
    *state = (struct thread_state){.tid = outer_tid(process, tid)};
    read_thread_file(process, state->tid, "schedstat", text, sizeof text);
    state->cpu_ns = strtoull(text, &rest, 10);
    state->run_delay_ns = strtoull(rest, NULL, 10);
    state->system_call = read_system_call(process, state->tid, &sp, &pc);
    /* A thread that was stopped as it computed shows the same number as one in a page fault. */
    if (state->system_call == -1 && !is_sleeping(process, state->tid))
        state->system_call = NO_SYSTEM_CALL;
    return state->tid;
}

struct stop {
    struct target *target;
    int tid, err;
    const struct rq_cpu_context *stack;
    struct rq_stack_copy *copy;
    bool is_copied;
};

/* A thread that has not stopped cannot be detached, but the kernel lets it go when its tracer ends.
 * So the tracer is a thread of its own. The stop is never collected, which leaves a signal that it
 * was for with the target, even if this command is killed. */
static void *stop_and_copy(void *argument)
{
    struct stop *stop = argument;
    if (ptrace(PTRACE_SEIZE, stop->tid, 0, 0) || ptrace(PTRACE_INTERRUPT, stop->tid, 0, 0)) {
        stop->err = errno;
        return NULL;
    }
    siginfo_t info = {0};
    for (uint64_t deadline = rq_after(STOP_WITHIN_NS);
         !waitid(P_PID, (id_t)stop->tid, &info, WSTOPPED | WNOHANG | WNOWAIT | __WALL) &&
         !info.si_pid && rq_now() < deadline;)
        usleep(20);
    struct user_regs_struct registers;
    if (info.si_pid && !ptrace(PTRACE_GETREGSET, stop->tid, NT_PRSTATUS,
                               &(struct iovec){&registers, sizeof registers}))
        stop->is_copied = target_copy_thread(stop->target, stop->stack, &registers, stop->copy);
    bool is_for_signal = info.si_status >> 8 != PTRACE_EVENT_STOP;
    if (info.si_pid)
        ptrace(PTRACE_DETACH, stop->tid, 0, (long)(is_for_signal ? info.si_status : 0));
    return NULL;
}

static bool copy_stopped(struct process *process, struct stop *stop)
{
    char text[16];
    uint64_t began = rq_now();
    pthread_t tracer;
    /* The number came from the target's memory, so see that it is one of the target's threads. */
    if (process->wasted_ns > PATIENCE_NS ||
        !read_thread_file(process, stop->tid, "comm", text, sizeof text) ||
        pthread_create(&tracer, NULL, stop_and_copy, stop))
        return false;
    pthread_join(tracer, NULL);
    if (!stop->is_copied)
        process->wasted_ns += rq_now() - began;
    if (stop->err == EPERM && !process->has_warned) {
        process->has_warned = true;
        rq_log("may not stop thread %d, so running tasks lack backtraces; is a debugger attached?",
               stop->tid);
    }
    return stop->is_copied;
}

static bool copy_thread(struct target *target, int tid, const struct rq_cpu_context *stack,
                        bool may_stop, struct rq_stack_copy *copy)
{
    struct process *process = process_of(target);
    int outer = outer_tid(process, tid);
    if (may_stop)
        return copy_stopped(
            process, &(struct stop){.target = target, .tid = outer, .stack = stack, .copy = copy});
    uint64_t sp = 0, pc = 0, later_sp = 0, later_pc = 0;
    if (read_system_call(process, outer, &sp, &pc) == NO_SYSTEM_CALL)
        return false;
    *copy = (struct rq_stack_copy){.registers[RQ_SP_NUMBER] = sp, .pc = pc};
    return target_copy_stack(target, stack, sp - RQ_RED_ZONE, copy) &&
           read_system_call(process, outer, &later_sp, &later_pc) != NO_SYSTEM_CALL &&
           later_sp == sp && later_pc == pc;
}

static uint64_t now(struct target *target)
{
    return rq_now() + process_of(target)->clock_offset;
}

static void close_process(struct target *target)
{
    struct process *process = process_of(target);
    close(process->dir);
    free(process->aliases);
    free(process);
}

static uint64_t clock_offset_in(int dir, const char *path)
{
    char *value = value_in(dir, path, "monotonic"), *rest;
    uint64_t offset = value ? (uint64_t)strtoll(value, &rest, 10) * RQ_SEC(1) : 0;
    offset += value ? strtoull(rest, NULL, 10) : 0;
    free(value);
    return offset;
}

/* A line is "START-END rwxp OFFSET DEVICE INODE PATH". Return: 0 or an errno value. */
static int list_mappings(struct process *process, int reader)
{
    char name[48];
    (void)snprintf(name, sizeof name, "task/%d/maps", process->reader = reader);
    FILE *maps = open_in(process->dir, name);
    if (!maps)
        return errno;
    char *line = NULL, *at;
    for (size_t room = 0; getline(&line, &room, maps) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        const char *path = strpbrk(line, "/[");
        if (!path || (*path == '[' && strcmp(path, "[vdso]") != 0))
            continue;
        struct mapping mapping = {.start = strtoull(line, &at, 16)};
        mapping.end = strtoull(at + 1, &at, 16);
        mapping.may_be_written = at[2] == 'w';
        mapping.offset = strtoull(at + 5, NULL, 16);
        target_add_mapping(&process->target, mapping, path);
    }
    free(line);
    (void)fclose(maps);
    char byte;
    if (!process->target.mapping_count)
        return ESRCH;
    bool is_read = read_memory(&process->target, process->target.mappings->start, &byte, 1);
    return is_read || errno == EFAULT ? 0 : errno;
}

/* A main thread that has ended has no memory, but the other threads go on. */
static int read_through_first_alive(struct process *process)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d", process->target.pid);
    process->dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int err = process->dir < 0 ? errno : list_mappings(process, process->target.pid);
    DIR *threads = err == ESRCH ? open_threads(process) : NULL;
    for (struct dirent *entry; threads && err == ESRCH && (entry = readdir(threads));)
        if (*entry->d_name != '.')
            err = list_mappings(process, (int)strtol(entry->d_name, NULL, 10));
    if (threads)
        closedir(threads);
    return err;
}

struct target *process_open(int pid)
{
    static const struct target_ops ops = {read_memory, open_file, thread_state,
                                          copy_thread, now,       close_process};
    struct process *process = allocate(1, sizeof *process);
    *process = (struct process){.target = {.ops = &ops, .pid = pid}, .dir = -1};
    int err = read_through_first_alive(process);
    if (err == EACCES || err == EPERM)
        rq_log(
            "may not read process %d: that takes a debugger's rights. Run as root, or as its user "
            "where kernel.yama.ptrace_scope is 0; in a container, add CAP_SYS_PTRACE",
            pid);
    else if (err)
        rq_log("cannot read process %d: %s", pid, strerror(err == ENOENT ? ESRCH : err));
    if (err || !target_prepare(&process->target)) {
        target_close(&process->target);
        return NULL;
    }
    process->is_in_namespace = inner_tid(process, pid);
    char offsets[48];
    (void)snprintf(offsets, sizeof offsets, "/proc/%d/timens_offsets", process->reader);
    process->clock_offset =
        clock_offset_in(AT_FDCWD, offsets) - clock_offset_in(AT_FDCWD, "/proc/self/timens_offsets");
    return &process->target;
}
