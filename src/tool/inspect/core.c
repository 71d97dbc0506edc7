/* core.c - reads an ELF core dump, as the kernel and gdb write them. */
#include "tool/inspect/core.h"

#include "base/text.h"
#include "tool/inspect/target.h"

#include <elf.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/procfs.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    NOTES_MAX = 1 << 30,  /* bytes */
    COMPARED_BYTES = 1024 /* of a file's start, which has its headers and its build id */
};

struct core {
    struct target target;
    int fd;
    uint64_t size;
    Elf64_Phdr *loads; /* in the order of their addresses; .p_filesz is what the file really has */
    size_t load_count;
    struct core_thread {
        int tid;
        struct user_regs_struct registers;
    } * threads;
    size_t thread_count;
    short signal; /* the first thread took it */
    uint64_t vdso, notes_size;
};

static struct core *core_of(struct target *target)
{
    return rq_container_of(target, struct core, target);
}

static bool read_at(const struct core *core, uint64_t offset, void *out, size_t size)
{
    return offset <= core->size && pread(core->fd, out, size, (off_t)offset) == (ssize_t)size;
}

static const Elf64_Phdr *load_at(const struct core *core, uint64_t address)
{
    size_t low = 0;
    for (size_t high = core->load_count; low < high;) {
        if (core->loads[(low + high) / 2].p_vaddr <= address)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    const Elf64_Phdr *load = low ? &core->loads[low - 1] : NULL;
    return load && address - load->p_vaddr < load->p_filesz ? load : NULL;
}

static size_t read_memory(struct target *target, uint64_t address, void *out, size_t size)
{
    const struct core *core = core_of(target);
    size_t done = 0;
    for (const Elf64_Phdr *load; done < size && (load = load_at(core, address + done));) {
        uint64_t offset = address + done - load->p_vaddr;
        size_t length = rq_min(size - done, load->p_filesz - offset);
        if (!read_at(core, load->p_offset + offset, (char *)out + done, length))
            break;
        done += length;
    }
    return done;
}

/* Another build at the same path would give wrong names. */
static int open_file(struct target *target, const struct mapping *first)
{
    char dumped[COMPARED_BYTES], found[COMPARED_BYTES], path[PATH_MAX];
    static const char deleted[] = " (deleted)";
    size_t length = strlen(first->path);
    if (length >= sizeof deleted && !strcmp(first->path + length - strlen(deleted), deleted))
        length -= strlen(deleted);
    (void)snprintf(path, sizeof path, "%.*s", (int)rq_min(length, sizeof path), first->path);
    size_t size = read_memory(target, first->start, dumped, sizeof dumped);
    int fd = open_regular_file(path);
    if (fd >= 0 && pread(fd, found, size, 0) == (ssize_t)size && !memcmp(dumped, found, size))
        return fd;
    struct rq_quoted name;
    target->is_damaged = true;
    rq_log("\"%s\" %s, so names and backtraces may be missing", rq_quote(&name, path),
           fd < 0 ? "cannot be opened" : "is not the file that the process had mapped");
    if (fd >= 0)
        close(fd);
    return -1;
}

static const struct core_thread *thread_of(const struct core *core, int tid)
{
    for (size_t i = 0; i < core->thread_count; i++)
        if (core->threads[i].tid == tid)
            return &core->threads[i];
    return NULL;
}

static long system_call_of(struct target *target, const struct user_regs_struct *registers)
{
#ifdef __x86_64__
    (void)target;
    return (long)registers->orig_rax < 0 ? NO_SYSTEM_CALL : (long)registers->orig_rax;
#else
    const uint32_t svc = 0xd4000001;
    uint32_t code[2]; /* a call that is to be restarted has been stepped back to */
    target_read(target, remote(registers->pc - sizeof *code), code, sizeof code);
    return code[0] == svc || code[1] == svc ? (long)(uint32_t)registers->regs[8] : NO_SYSTEM_CALL;
#endif
}

static bool thread_state(struct target *target, int tid, struct thread_state *state)
{
    const struct core_thread *thread = thread_of(core_of(target), tid);
    *state = (struct thread_state){
        .tid = tid,
        .signal = thread && thread == core_of(target)->threads ? core_of(target)->signal : 0,
        .system_call = thread ? system_call_of(target, &thread->registers) : NO_SYSTEM_CALL};
    return thread;
}

/* A core that was taken from outside a container has other numbers for the threads. So a thread is
 * known by the stack that it is on. */
static bool copy_thread(struct target *target, int tid, const struct rq_cpu_context *stack,
                        bool may_stop, struct rq_stack_copy *copy)
{
    (void)may_stop;
    const struct core *core = core_of(target);
    for (size_t i = 0; i < core->thread_count; i++)
        if (target_copy_thread(target, stack, &core->threads[i].registers, copy))
            return true;
    /* An overflow takes the thread that crashed below its stack, which still has the frames. */
    if (!core->signal || core->threads->tid != tid)
        return false;
    target_copy_thread(target, stack, &core->threads->registers, copy);
    return target_copy_stack(target, stack, (uintptr_t)stack->bottom, copy);
}

static void close_core(struct target *target)
{
    struct core *core = core_of(target);
    if (core->fd >= 0)
        close(core->fd);
    free(core->loads);
    free(core->threads);
    free(core);
}

static uint64_t word_at(const char *data, size_t index)
{
    uint64_t word;
    memcpy(&word, data + index * sizeof word, sizeof word);
    return word;
}

static void add_vdso_before(struct core *core, uint64_t address)
{
    const Elf64_Phdr *load = core->vdso < address ? load_at(core, core->vdso) : NULL;
    if (!load)
        return;
    struct mapping vdso = {.start = core->vdso, .end = load->p_vaddr + load->p_filesz};
    target_add_mapping(&core->target, vdso, "[vdso]");
    core->vdso = 0;
}

/* The note has a count and a page size, three words for each mapping, and then their paths. */
static void add_files(struct core *core, const char *data, size_t size)
{
    const size_t word = sizeof(uint64_t);
    uint64_t count = size < 2 * word ? 0 : word_at(data, 0);
    if (!count || count > (size - 2 * word) / (3 * word))
        return;
    const char *path = data + (2 + 3 * count) * word, *end = data + size;
    for (size_t i = 0; i < count && memchr(path, 0, (size_t)(end - path)); i++) {
        struct mapping mapping = {.start = word_at(data, 2 + 3 * i),
                                  .end = word_at(data, 3 + 3 * i),
                                  .offset = word_at(data, 4 + 3 * i) * word_at(data, 1)};
        const Elf64_Phdr *load = load_at(core, mapping.start);
        mapping.may_be_written = load && load->p_flags & PF_W;
        add_vdso_before(core, mapping.start);
        target_add_mapping(&core->target, mapping, path);
        path += strlen(path) + 1;
    }
    add_vdso_before(core, UINT64_MAX);
}

static void add_note(struct core *core, uint32_t type, const char *data, size_t size)
{
    if (type == NT_PRSTATUS && size == sizeof(prstatus_t) &&
        core->thread_count < TARGET_THREADS_MAX) {
        core->threads = grow(core->threads, core->thread_count, sizeof *core->threads);
        struct core_thread *thread = &core->threads[core->thread_count++];
        memcpy(&core->signal, data + offsetof(prstatus_t, pr_cursig), sizeof core->signal);
        memcpy(&thread->tid, data + offsetof(prstatus_t, pr_pid), sizeof thread->tid);
        memcpy(&thread->registers, data + offsetof(prstatus_t, pr_reg), sizeof thread->registers);
    } else if (type == NT_PRPSINFO && size == sizeof(prpsinfo_t)) {
        memcpy(&core->target.pid, data + offsetof(prpsinfo_t, pr_pid), sizeof core->target.pid);
    } else if (type == NT_AUXV) {
        for (size_t i = 0; i + 1 < size / sizeof(uint64_t); i += 2)
            if (word_at(data, i) == AT_SYSINFO_EHDR)
                core->vdso = word_at(data, i + 1);
    } else if (type == NT_FILE) {
        add_files(core, data, size);
    }
}

static uint64_t padded(uint64_t size)
{
    return (size + 3) & ~(uint64_t)3;
}

static void add_notes(struct core *core, const Elf64_Phdr *segment)
{
    size_t size = rq_min(segment->p_filesz, NOTES_MAX - core->notes_size);
    core->notes_size += size;
    char *notes = allocate(size, 1);
    Elf64_Nhdr note;
    if (!read_at(core, segment->p_offset, notes, size))
        size = 0;
    for (uint64_t at = 0; at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        uint64_t name = at + sizeof note, data = name + padded(note.n_namesz);
        if (data + note.n_descsz > size)
            break;
        if (note.n_namesz == sizeof "CORE" && !memcmp(notes + name, "CORE", sizeof "CORE"))
            add_note(core, note.n_type, notes + data, note.n_descsz);
        at = data + padded(note.n_descsz);
    }
    free(notes);
}

static int by_address(const void *a, const void *b)
{
    uint64_t first = ((const Elf64_Phdr *)a)->p_vaddr, second = ((const Elf64_Phdr *)b)->p_vaddr;
    return (first > second) - (first < second);
}

/* Return: NULL, or what is wrong with the file. */
static const char *read_segments(struct core *core)
{
    Elf64_Ehdr header;
    Elf64_Shdr first_section;
    if (!read_at(core, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_type != ET_CORE)
        return "it is not a core dump; a compressed one must be unpacked first";
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != RQ_ELF_MACHINE)
        return "it is from another architecture";
    size_t count = header.e_phnum;
    if (count == PN_XNUM && read_at(core, header.e_shoff, &first_section, sizeof first_section))
        count = first_section.sh_info;
    if (count > MAPPINGS_MAX || header.e_phentsize != sizeof(Elf64_Phdr))
        return "its header is damaged";
    Elf64_Phdr *segments = allocate(count, sizeof *segments);
    core->loads = allocate(count, sizeof *segments);
    if (!read_at(core, header.e_phoff, segments, count * sizeof *segments)) {
        core->target.is_damaged = true;
        count = 0;
    }
    for (Elf64_Phdr *each = segments; each < segments + count; each++) {
        uint64_t left = core->size - rq_min(each->p_offset, core->size);
        core->target.is_damaged |= each->p_filesz > left;
        each->p_filesz = rq_min(each->p_filesz, left);
        if (each->p_type == PT_LOAD && each->p_filesz)
            core->loads[core->load_count++] = *each;
    }
    qsort(core->loads, core->load_count, sizeof *core->loads, by_address);
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_NOTE)
            add_notes(core, &segments[i]);
    free(segments);
    if (core->target.mapping_count)
        return NULL;
    return core->target.is_damaged ? "it is truncated, and its list of mapped files is lost"
                                   : "its list of mapped files is missing or damaged";
}

struct target *core_open(const char *path)
{
    static const struct target_ops ops = {read_memory, open_file, thread_state,
                                          copy_thread, NULL,      close_core};
    struct core *core = allocate(1, sizeof *core);
    core->target.ops = &ops;
    struct stat status;
    const char *fault;
    if ((core->fd = open_regular_file(path)) < 0 || fstat(core->fd, &status)) {
        fault = errno == EINVAL ? "it is not a regular file" : strerror(errno);
    } else {
        core->size = (uint64_t)status.st_size;
        fault = read_segments(core);
    }
    struct rq_quoted name;
    if (fault)
        rq_log("cannot read \"%s\": %s", rq_quote(&name, path), fault);
    else if (core->target.is_damaged)
        rq_log("\"%s\" is truncated, so the dump may be incomplete", rq_quote(&name, path));
    if (!fault && target_prepare(&core->target))
        return &core->target;
    target_close(&core->target);
    return NULL;
}
