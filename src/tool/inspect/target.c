/* target.c - what a process and a core have in common: their files, their root, and safe reads. */
#include "tool/inspect/target.h"

#include "base/text.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEARCHED_MAX (UINT64_C(4) << 30)  /* bytes in which the root is sought */
#define REBUILT_MAX (UINT64_C(512) << 20) /* of a file that is rebuilt from memory */

static void *or_exit(void *block)
{
    if (!block) {
        rq_log("out of memory");
        exit(EXIT_FAILURE);
    }
    return block;
}

void *allocate(size_t count, size_t size)
{
    return or_exit(calloc(rq_max(count, 1), size));
}

void *grow(void *array, size_t count, size_t size)
{
    return count & (count - 1) ? array : or_exit(reallocarray(array, rq_max(2 * count, 1), size));
}

char *copy_text(const char *text)
{
    return or_exit(strdup(text));
}

int open_regular_file(const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return -1;
    errno = EINVAL;
    return S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
}

void target_add_mapping(struct target *target, struct mapping mapping, const char *path)
{
    size_t count = target->mapping_count;
    if (count == MAPPINGS_MAX || mapping.start >= mapping.end ||
        (count && mapping.start < target->mappings[count - 1].end))
        return;
    mapping.path = copy_text(path);
    target->mappings = grow(target->mappings, count, sizeof mapping);
    target->mappings[target->mapping_count++] = mapping;
}

static struct mapping *mapping_at(const struct target *target, uint64_t address)
{
    for (size_t low = 0, high = target->mapping_count; low < high;) {
        struct mapping *middle = &target->mappings[(low + high) / 2];
        if (address < middle->start)
            high = (low + high) / 2;
        else if (address >= middle->end)
            low = (low + high) / 2 + 1;
        else
            return middle;
    }
    return NULL;
}

/* Whether @mapping is a later part of the same file as the one before it. In a small file, several
 * parts can begin at offset 0, and the writable ones come last. A writable one before them is the
 * copy that the target's own unwinder has mapped. */
static bool continues(const struct target *target, const struct mapping *mapping)
{
    return mapping != target->mappings && mapping != target->mappings + target->mapping_count &&
           !strcmp(mapping[-1].path, mapping->path) &&
           (mapping->offset ||
            (!mapping[-1].offset && (mapping->may_be_written || !mapping[-1].may_be_written)));
}

/* The vDSO has no file, and a deleted one may be out of reach. Their mapped parts still have the
 * unwind tables and the exported names. */
static void rebuild_image(struct target *target, struct mapping *first)
{
    const struct mapping *end = first;
    uint64_t size = 0;
    do {
        if (end->offset > REBUILT_MAX || end->end - end->start > REBUILT_MAX - end->offset)
            return;
        size = rq_max(size, end->offset + end->end - end->start);
    } while (continues(target, ++end));
    char *image = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (image == MAP_FAILED)
        return;
    while (end-- != first)
        target->ops->read(target, end->start, image + end->offset, end->end - end->start);
    Elf64_Ehdr *header = (void *)image;
    if (*first->path != '[')
        header->e_shoff = header->e_shnum = header->e_shstrndx = 0; /* those are never mapped */
    first->image = image;
    first->image_size = size;
}

static char *image_at(void *context, uint64_t start, size_t *size)
{
    struct target *target = context;
    struct mapping *first = mapping_at(target, start);
    if (!first->was_sought) {
        first->was_sought = true;
        struct stat status;
        int fd = *first->path == '/' ? target->ops->open_file(target, first) : -1;
        void *image =
            fd < 0 || fstat(fd, &status)
                ? MAP_FAILED
                : mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
        if (fd >= 0)
            close(fd);
        if (image == MAP_FAILED) {
            rebuild_image(target, first);
        } else {
            first->image = image;
            first->image_size = (size_t)status.st_size;
        }
    }
    *size = first->image_size;
    return first->image;
}

/* A core leaves out what the files have, such as string literals. */
static size_t read_from_file(struct target *target, uint64_t address, void *out, size_t size)
{
    const struct mapping *mapping = mapping_at(target, address), *first = mapping;
    if (!mapping || mapping->may_be_written)
        return 0;
    while (continues(target, first))
        first--;
    size_t image_size;
    const char *image = image_at(target, first->start, &image_size);
    uint64_t offset = mapping->offset + (address - mapping->start);
    if (!image || offset >= image_size)
        return 0;
    size = rq_min(size, image_size - offset);
    memcpy(out, image + offset, size);
    return size;
}

static size_t read_some(struct target *target, const void *address, void *out, size_t size)
{
    size_t length = address ? target->ops->read(target, (uintptr_t)address, out, size) : 0;
    return length ? length : read_from_file(target, (uintptr_t)address, out, size);
}

bool target_read(struct target *target, const void *address, void *out, size_t size)
{
    if (read_some(target, address, out, size) == size)
        return true;
    memset(out, 0, size);
    return false;
}

void target_read_text(struct target *target, const void *address, char *out, size_t size)
{
    out[read_some(target, address, out, size - 1)] = '\0';
}

bool target_copy_stack(struct target *target, const struct rq_cpu_context *stack, uint64_t from,
                       struct rq_stack_copy *copy)
{
    copy->sp = from & ~(uint64_t)7;
    uint64_t offset = copy->sp - (uintptr_t)stack->bottom;
    copy->size = offset < stack->size
                     ? target->ops->read(target, copy->sp, copy->words,
                                         rq_min(stack->size - offset, RQ_STACK_COPY_MAX))
                     : 0;
    return copy->size;
}

bool target_copy_thread(struct target *target, const struct rq_cpu_context *stack,
                        const struct user_regs_struct *registers, struct rq_stack_copy *copy)
{
    const struct user_regs_struct *r = registers;
#ifdef __x86_64__
    *copy = (struct rq_stack_copy){.registers = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
                                                 r->rbp, r->rsp, r->r8, r->r9, r->r10, r->r11,
                                                 r->r12, r->r13, r->r14, r->r15},
                                   .pc = r->rip};
#else
    memcpy(copy->registers, r->regs, sizeof r->regs);
    copy->registers[RQ_SP_NUMBER] = r->sp;
    copy->pc = r->pc;
#endif
    return target_copy_stack(target, stack, copy->registers[RQ_SP_NUMBER] - RQ_RED_ZONE, copy);
}

/* Return: the address of the first root in @mapping, or NULL. */
static const void *search_mapping(struct target *target, const struct mapping *mapping,
                                  uint64_t *budget)
{
    enum {
        HEAD = offsetof(struct rq_root_object, version),
        STEP = 64 << 10
    };
    static char block[STEP + HEAD];
    struct rq_root_object wanted = {.magic = RQ_ROOT_MAGIC};
    for (uint64_t at = mapping->start;
         at - mapping->start < mapping->end - mapping->start && *budget; at += STEP) {
        size_t size = target->ops->read(target, at, block, rq_min(sizeof block, mapping->end - at));
        *budget -= rq_min(*budget, size);
        for (size_t i = 0; i + HEAD <= size; i += _Alignof(struct rq_root_object)) {
            wanted.self = remote(at + i);
            if (block[i] == *wanted.magic && !memcmp(block + i, &wanted, HEAD))
                return wanted.self;
        }
        if (size < STEP)
            break;
    }
    return NULL;
}

static bool find_root(struct target *target)
{
    const void *address = NULL;
    uint64_t budget = SEARCHED_MAX;
    for (size_t i = 0; i < target->files.count && !address; i++) {
        const struct mapping *mapping = mapping_at(target, target->files.files[i].start);
        do {
            if (mapping->may_be_written)
                address = search_mapping(target, mapping, &budget);
        } while (!address && continues(target, ++mapping));
    }
    struct rq_root_object *root = &target->root;
    if (!address || !target_read(target, address, root, sizeof *root)) {
        rq_log("found no ringq in process %d: %s", target->pid,
               target->is_damaged ? "that part of the core may be missing"
                                  : "it does not use ringq, or uses a version before 0.2");
        return false;
    }
    if (root->layout == rq_layout_stamp())
        return true;
    struct rq_quoted version;
    root->version[sizeof root->version - 1] = '\0';
    rq_log("process %d uses a build of ringq %s whose layout this command (" RINGQ_VERSION
           ") does not know; use the ringq command that was built with it",
           target->pid, rq_quote(&version, root->version));
    return false;
}

/* A core may lack a file's first page, so only a page that shows something else rules it out. */
static bool may_be_elf(struct target *target, const struct mapping *first)
{
    char magic[SELFMAG];
    return !first->offset && (target->ops->read(target, first->start, magic, SELFMAG) != SELFMAG ||
                              !memcmp(magic, ELFMAG, SELFMAG));
}

bool target_prepare(struct target *target)
{
    struct rq_foreign_files *files = &target->files;
    *files =
        (struct rq_foreign_files){.files = allocate(target->mapping_count, sizeof *files->files),
                                  .image_at = image_at,
                                  .context = target};
    bool is_listed = false;
    for (size_t i = 0; i < target->mapping_count; i++) {
        const struct mapping *mapping = &target->mappings[i];
        if (!continues(target, mapping) && (is_listed = may_be_elf(target, mapping)))
            files->files[files->count++] =
                (struct rq_foreign_file){.name = mapping->path, .start = mapping->start};
        if (is_listed)
            files->files[files->count - 1].end = mapping->end;
    }
    if (!find_root(target))
        return false;
    target->unwinder = rq_unwinder_new_foreign(files);
    return true;
}

void target_close(struct target *target)
{
    rq_unwinder_free(target->unwinder);
    for (size_t i = 0; i < target->mapping_count; i++) {
        if (target->mappings[i].image)
            munmap(target->mappings[i].image, target->mappings[i].image_size);
        free(target->mappings[i].path);
    }
    free(target->mappings);
    free(target->files.files);
    target->ops->close(target);
}
