/* unwind.c - unwinds and names with elfutils' libdw, from the files that the process has mapped. */
#include "os/unwind.h"

#include "base/clock.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#if RQ_HAS_LIBDW

#include <elfutils/libdwfl.h>

/* How long a list of the mapped files is trusted, since another may come to lie where one was. */
#define TRUSTED_NS RQ_SEC(10)

/* How long the files that libdw has read are taken to be unchanged. A trace asks for many names. */
#define UNCHANGED_NS RQ_MS(1)

#ifdef __x86_64__
#define REGISTERS 17
#else
#define REGISTERS 32
#endif

enum {
    CACHED_SYMBOLS = 509,
    NAME_BYTES = 256
};

struct symbol {
    uintptr_t address;
    const char *name, *file; /* libdw's, or NULL */
    uint64_t file_offset;
};

struct rq_unwinder {
    Dwfl *dwfl;
    uint64_t listed_at, checked_at;
    bool attached;
    const struct rq_stack_copy *stack;
    struct rq_frames *frames;
    const struct rq_foreign_files *foreign; /* or NULL, for this process's */
    Elf64_Ehdr header; /* names the architecture, which libdw will not learn from a deleted file */
    Elf *machine;
    struct symbol cache[CACHED_SYMBOLS]; /* libdw reads a whole symbol table for each look-up */
};

/* The C++ runtime's, if the program has one. */
extern char *__cxa_demangle(const char *, char *, size_t *, int *) /* NOLINT */
    __attribute__((weak));

/* Return: this process's number in /proc, which is not getpid() if that belongs to another PID
 * namespace; or 0, which names no process. libdw reads the maps and memory of whatever it is given.
 */
static pid_t own_pid_in_proc(void)
{
    char link[32] = ""; /* "pid/task/tid" */
    (void)!readlink("/proc/thread-self", link, sizeof link - 1);
    /* A main thread that has ended shows no file and no memory, so the caller stands in for it. */
    const char *slash = readlink("/proc/self/exe", &(char){0}, 1) < 0 ? strrchr(link, '/') : NULL;
    return (pid_t)strtol(slash ? slash + 1 : link, NULL, 10);
}

/* The kernel keeps the program's file within reach, symbols and all, once it has been replaced. */
static const char *path_to(const char *name)
{
    char program[PATH_MAX] = "";
    const char *link = "/proc/self/exe";
    if (readlink(link, program, sizeof program - 1) < 0)
        (void)!readlink(link = "/proc/thread-self/exe", program, sizeof program - 1);
    return strcmp(name, program) == 0 ? link : name;
}

/* Return: a value that changes when the file is written or replaced, and is never NULL. */
static void *stamp_of(const char *name)
{
    struct stat status = {0};
    (void)stat(path_to(name), &status);
    uint64_t parts[] = {status.st_ino, (uint64_t)status.st_size, rq_from_timespec(status.st_ctim)};
    uintptr_t stamp = 0;
    for (size_t i = 0; i < RQ_COUNT(parts); i++)
        stamp = (stamp + parts[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return (void *)(stamp | 1); /* NOLINT(performance-no-int-to-ptr) */
}

/* libdw's default callback would keep a descriptor open, even across exec. */
static int map_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                    char **file_name, Elf **elf)
{
    int fd = *name == '/' ? open(path_to(name), O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0) /* the vDSO, or a deleted file: it reads those from memory */
        return dwfl_linux_proc_find_elf(module, data, name, base, file_name, elf);
    *data = stamp_of(name);
    if ((*elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL)))
        elf_cntl(*elf, ELF_C_FDREAD);
    close(fd);
    return -1;
}

static int map_foreign_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                            char **file_name, Elf **elf)
{
    (void)module, (void)name, (void)file_name;
    const struct rq_foreign_files *foreign = *data;
    size_t size;
    char *image = foreign->image_at(foreign->context, base, &size);
    *elf = image ? elf_memory(image, size) : NULL;
    return -1;
}

/* libdw's default callback may ask a debuginfod server. */
static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word crc, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)crc,
        (void)found;
    return -1;
}

/* For an address between two files, libdw may give the lower one. */
static Dwfl_Module *module_at(Dwfl *dwfl, Dwarf_Addr address)
{
    Dwfl_Module *module = dwfl_addrmodule(dwfl, address);
    Dwarf_Addr start = 0, end = 0;
    dwfl_module_info(module, NULL, &start, &end, NULL, NULL, NULL, NULL);
    return start <= address && address < end ? module : NULL;
}

static void report_file(Dwfl *dwfl, char **name, uint64_t start, uint64_t end)
{
    if (*name)
        dwfl_report_module(dwfl, *name, start, end);
    free(*name);
    *name = NULL;
}

/* As dwfl_linux_proc_report(), which would take an unwinder's own mapping of a library for the
 * library's start if no other file lay between them. That mapping is writable; a start is not. */
static void report_files(Dwfl *dwfl, pid_t pid)
{
    char text[32], *line = NULL, *name = NULL;
    (void)snprintf(text, sizeof text, "/proc/%d/maps", pid);
    FILE *maps = fopen(text, "re");
    if (!maps)
        return;
    uint64_t low = 0, high = 0;
    for (size_t room = 0; getline(&line, &room, maps) > 0;) { /* "start-end rw-p ... /name" */
        line[strcspn(line, "\n")] = '\0';
        char *rest;
        uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        const char *path = strchr(rest, '/');
        if (start == getauxval(AT_SYSINFO_EHDR)) {
            (void)snprintf(text, sizeof text, "[vdso: %d]", pid); /* libdw parses this */
            path = text;
        }
        if (!path)
            continue;
        if (!name || strcmp(name, path) != 0) {
            report_file(dwfl, &name, low, high);
            name = rest[2] == 'w' ? NULL : strdup(path);
            low = start;
        }
        high = end;
    }
    report_file(dwfl, &name, low, high);
    free(line);
    (void)fclose(maps);
}

static void attach(struct rq_unwinder *unwinder);

static void list_files(struct rq_unwinder *unwinder)
{
    if (unwinder->foreign)
        return;
    dwfl_report_begin(unwinder->dwfl);
    report_files(unwinder->dwfl, own_pid_in_proc());
    dwfl_report_end(unwinder->dwfl, NULL, NULL);
    attach(unwinder); /* or libdw knows no process whose memory has a deleted file */
    memset(unwinder->cache, 0, sizeof unwinder->cache);
    unwinder->listed_at = rq_now();
}

static int stop_if_changed(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr start,
                           void *unused)
{
    (void)module, (void)start, (void)unused;
    return *data && *data != stamp_of(name) ? DWARF_CB_ABORT : DWARF_CB_OK;
}

/* libdw keeps what it has read of a file for as long as the name and the addresses stay the same.
 * Once a library has been unloaded and written over, its mapping is wrong or raises SIGBUS. */
static void forget_files_if_changed(struct rq_unwinder *unwinder)
{
    if (unwinder->foreign || rq_now() - unwinder->checked_at < UNCHANGED_NS)
        return;
    if (dwfl_getmodules(unwinder->dwfl, stop_if_changed, NULL, 0)) {
        dwfl_report_begin(unwinder->dwfl);
        dwfl_report_end(unwinder->dwfl, NULL, NULL);
        unwinder->listed_at = 0;
    }
    unwinder->checked_at = rq_now();
}

static void list_files_for(struct rq_unwinder *unwinder, uintptr_t address)
{
    forget_files_if_changed(unwinder);
    bool is_cached = unwinder->cache[address % CACHED_SYMBOLS].address == address;
    if (!unwinder->listed_at || rq_now() - unwinder->listed_at > TRUSTED_NS ||
        (!is_cached && !module_at(unwinder->dwfl, address)))
        list_files(unwinder);
}

static struct rq_unwinder *new_unwinder(const Dwfl_Callbacks *callbacks)
{
    struct rq_unwinder *unwinder = calloc(1, sizeof *unwinder);
    if (!unwinder || !(unwinder->dwfl = dwfl_begin(callbacks))) {
        free(unwinder);
        return NULL;
    }
    unwinder->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_machine = RQ_ELF_MACHINE,
        .e_version = EV_CURRENT};
    unwinder->machine = elf_memory((char *)&unwinder->header, sizeof unwinder->header);
    return unwinder;
}

struct rq_unwinder *rq_unwinder_new(void)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = map_file,
                                             .find_debuginfo = find_no_debug_file};
    return new_unwinder(&callbacks);
}

struct rq_unwinder *rq_unwinder_new_foreign(const struct rq_foreign_files *foreign)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = map_foreign_file,
                                             .find_debuginfo = find_no_debug_file};
    struct rq_unwinder *unwinder = new_unwinder(&callbacks);
    if (!unwinder)
        return NULL;
    unwinder->foreign = foreign;
    dwfl_report_begin(unwinder->dwfl);
    for (size_t i = 0; i < foreign->count; i++) {
        const struct rq_foreign_file *file = &foreign->files[i];
        Dwfl_Module *module =
            dwfl_report_module(unwinder->dwfl, file->name, file->start, file->end);
        void **data;
        if (module && dwfl_module_info(module, &data, NULL, NULL, NULL, NULL, NULL, NULL))
            *data = (void *)foreign;
    }
    dwfl_report_end(unwinder->dwfl, NULL, NULL);
    return unwinder;
}

void rq_unwinder_free(struct rq_unwinder *unwinder)
{
    if (unwinder) {
        dwfl_end(unwinder->dwfl);
        elf_end(unwinder->machine);
    }
    free(unwinder);
}

static struct symbol look_up(struct rq_unwinder *unwinder, uintptr_t address)
{
    struct symbol *symbol = &unwinder->cache[address % CACHED_SYMBOLS];
    if (symbol->address == address)
        return *symbol;
    *symbol = (struct symbol){.address = address};
    Dwfl_Module *module = module_at(unwinder->dwfl, address);
    if (module) {
        Dwarf_Addr bias = 0;
        dwfl_module_getelf(module, &bias);
        symbol->name = dwfl_module_addrname(module, address);
        symbol->file = dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
        symbol->file_offset = address - bias;
    }
    return *symbol;
}

static void write_name(struct symbol symbol, char *out, size_t size)
{
    if (!symbol.name) {
        (void)snprintf(out, size, "%#" PRIxPTR, symbol.address);
        return;
    }
    bool mangled = __cxa_demangle && !strncmp(symbol.name, "_Z", 2);
    char *plain = mangled ? __cxa_demangle(symbol.name, NULL, NULL, NULL) : NULL;
    rq_escape(out, size, plain ? plain : symbol.name, "");
    free(plain);
}

void rq_unwinder_name(struct rq_unwinder *unwinder, uintptr_t address, char *out, size_t size)
{
    if (unwinder)
        list_files_for(unwinder, address);
    write_name(unwinder ? look_up(unwinder, address) : (struct symbol){.address = address}, out,
               size);
}

static pid_t next_thread(Dwfl *dwfl, void *unwinder, void **thread)
{
    (void)dwfl;
    bool first = !*thread;
    *thread = unwinder;
    return first;
}

/* libdw does not say which word is a return address. It needs only addresses, so all are stripped.
 */
static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *argument)
{
    (void)dwfl;
    struct rq_unwinder *unwinder = argument;
    const struct rq_stack_copy *stack = unwinder->stack;
    uint64_t index = (address - stack->sp) / sizeof *word;
    bool inside = index < stack->size / sizeof *word;
    *word = inside ? rq_strip_signature(stack->words[index]) : 0;
    if (inside)
        unwinder->frames->reach = rq_max(unwinder->frames->reach, address);
    return inside;
}

/* On aarch64 the linker's stubs have no unwind rules. They have no frame either, so a thread that
 * was interrupted in one is taken to be at the call. */
static uint64_t innermost_pc(Dwfl *dwfl, const struct rq_stack_copy *stack)
{
    (void)dwfl;
#ifdef __aarch64__
    Dwarf_Addr bias;
    Dwarf_Frame *rules = NULL;
    Dwfl_Module *module = module_at(dwfl, stack->pc);
    Dwarf_CFI *table = module ? dwfl_module_eh_cfi(module, &bias) : NULL;
    if (table && dwarf_cfi_addrframe(table, stack->pc - bias, &rules))
        return rq_strip_signature(stack->registers[30]) - 1;
    free(rules);
#endif
    return stack->pc;
}

static bool set_registers(Dwfl_Thread *thread, void *unwinder)
{
    const struct rq_stack_copy *stack = ((struct rq_unwinder *)unwinder)->stack;
    dwfl_thread_state_register_pc(thread, innermost_pc(dwfl_thread_dwfl(thread), stack));
    Dwarf_Word registers[REGISTERS];
    for (size_t i = 0; i < REGISTERS; i++)
        registers[i] = rq_strip_signature(stack->registers[i]);
#ifdef __x86_64__
    registers[REGISTERS - 1] = stack->pc; /* the unwind rule of the linker's stubs reads it */
#endif
    return dwfl_thread_state_registers(thread, 0, REGISTERS, registers);
}

static void attach(struct rq_unwinder *unwinder)
{
    static const Dwfl_Thread_Callbacks callbacks = {.next_thread = next_thread,
                                                    .memory_read = read_word,
                                                    .set_initial_registers = set_registers};
    if (!unwinder->attached)
        unwinder->attached = dwfl_attach_state(unwinder->dwfl, unwinder->machine, own_pid_in_proc(),
                                               &callbacks, unwinder);
}

static int note_frame(Dwfl_Frame *frame, void *argument)
{
    struct rq_frames *frames = argument;
    Dwarf_Addr pc;
    bool is_exact;
    if (!dwfl_frame_pc(frame, &pc, &is_exact))
        return DWARF_CB_ABORT;
    frames->pcs[frames->count++] = pc - !is_exact; /* in the call, not after it */
    return frames->count < RQ_FRAMES_MAX ? DWARF_CB_OK : DWARF_CB_ABORT;
}

/* Return: whether the outermost frame that it found is in a file that it knows. */
static bool unwind(struct rq_unwinder *unwinder)
{
    struct rq_frames *frames = unwinder->frames;
    frames->count = frames->reach = 0;
    attach(unwinder);
    dwfl_getthread_frames(unwinder->dwfl, 1, note_frame, frames);
    return frames->count && module_at(unwinder->dwfl, frames->pcs[frames->count - 1]);
}

void rq_unwinder_unwind(struct rq_unwinder *unwinder, const struct rq_stack_copy *stack,
                        struct rq_frames *frames)
{
    frames->count = frames->reach = 0;
    if (!unwinder)
        return;
    unwinder->stack = stack;
    unwinder->frames = frames;
    list_files_for(unwinder, stack->pc);
    if (!unwind(unwinder) && !unwinder->foreign) {
        list_files(unwinder);
        unwind(unwinder);
    }
}

void rq_unwinder_write(struct rq_unwinder *unwinder, const struct rq_frames *frames, char *out,
                       size_t size)
{
    *out = '\0';
    for (size_t i = 0, used = 0; i < frames->count; i++) {
        struct symbol symbol = look_up(unwinder, frames->pcs[i]);
        char name[NAME_BYTES], file[NAME_BYTES];
        write_name(symbol, name, sizeof name);
        rq_escape(file, sizeof file, symbol.file ? symbol.file : "", "");
        int length = snprintf(out + used, size - used, "#%zu %s (%s+%#" PRIx64 ")\n", i, name, file,
                              symbol.file_offset);
        if ((size_t)length >= size - used) {
            out[used] = '\0';
            break;
        }
        used += (size_t)length;
    }
}

#else

struct rq_unwinder *rq_unwinder_new(void)
{
    return NULL;
}

void rq_unwinder_free(struct rq_unwinder *unwinder)
{
    (void)unwinder;
}

void rq_unwinder_name(struct rq_unwinder *unwinder, uintptr_t address, char *out, size_t size)
{
    (void)unwinder;
    (void)snprintf(out, size, "%#" PRIxPTR, address);
}

struct rq_unwinder *rq_unwinder_new_foreign(const struct rq_foreign_files *foreign)
{
    (void)foreign;
    return NULL;
}

void rq_unwinder_unwind(struct rq_unwinder *unwinder, const struct rq_stack_copy *stack,
                        struct rq_frames *frames)
{
    (void)unwinder, (void)stack;
    frames->count = frames->reach = 0;
}

void rq_unwinder_write(struct rq_unwinder *unwinder, const struct rq_frames *frames, char *out,
                       size_t size)
{
    (void)unwinder, (void)frames, (void)size;
    *out = '\0';
}

#endif

void rq_unwinder_backtrace(struct rq_unwinder *unwinder, const struct rq_stack_copy *stack,
                           char *out, size_t size)
{
    struct rq_frames frames;
    rq_unwinder_unwind(unwinder, stack, &frames);
    rq_unwinder_write(unwinder, &frames, out, size);
}
