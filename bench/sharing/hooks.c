/* GCC's -fsanitize=thread has the library call a hook for each load, store and atomic step. These
 * stand in for the sanitizer's: each thread counts in a table of its own. */
#include "sharing/hooks.h"
#include "support/support.h"

#include <stdatomic.h>
#include <stdlib.h>

#define LINE_BYTES 64
#define TABLE_BITS 21
#define TABLE_SIZE ((size_t)1 << TABLE_BITS)
#define MAX_THREADS 1024

static struct table {
    struct use *uses;
    uint32_t *taken; /* the indexes in use */
    atomic_size_t count;
} tables[MAX_THREADS];
static atomic_size_t table_count;
static atomic_bool counting;

static struct use *use_of(uintptr_t line)
{
    static _Thread_local struct table *own;
    if (!own) {
        size_t index = table_count++;
        require(index < MAX_THREADS, "too many threads");
        own = &tables[index];
        own->uses = calloc(TABLE_SIZE, sizeof *own->uses);
        own->taken = calloc(TABLE_SIZE, sizeof *own->taken);
        require(own->uses && own->taken, "no memory");
    }
    size_t i = (line + (line >> TABLE_BITS) * 40503) % TABLE_SIZE;
    for (; own->uses[i].line != line; i = (i + 7919) % TABLE_SIZE) {
        if (!own->uses[i].line) {
            require(own->count < TABLE_SIZE / 2, "too many lines; use a smaller scale");
            own->uses[i].line = line;
            own->taken[own->count] = (uint32_t)i;
            own->count++;
            break;
        }
    }
    return &own->uses[i];
}

static void note(const volatile void *address, size_t size, void *writer)
{
    if (!size || !atomic_load_explicit(&counting, memory_order_relaxed))
        return;
    uintptr_t last = ((uintptr_t)address + size - 1) / LINE_BYTES;
    for (uintptr_t line = (uintptr_t)address / LINE_BYTES; line <= last; line++) {
        struct use *use = use_of(line);
        if (writer) {
            use->writes++;
            use->writer = writer;
        }
    }
}

void counting_start(void)
{
    counting = true;
}

struct use *counting_stop(size_t *count)
{
    counting = false;
    struct use *all = NULL;
    *count = 0;
    for (struct table *table = tables; table < tables + table_count; table++) {
        size_t used = table->count;
        all = reallocarray(all, *count + used + 1, sizeof *all);
        require(all, "no memory");
        for (size_t i = 0; i < used; i++)
            all[(*count)++] = table->uses[table->taken[i]];
    }
    return all;
}

/* clang-format off */
#define READ(address, size) note(address, size, NULL)
#define WRITE(address, size) note(address, size, __builtin_return_address(0))

void __tsan_init(void) {}
void __tsan_atomic_thread_fence(int order) { (void)order, atomic_thread_fence(memory_order_seq_cst); }
void __tsan_atomic_signal_fence(int order) { (void)order; }
void __tsan_read_range(void *address, size_t size) { READ(address, size); }
void __tsan_write_range(void *address, size_t size) { WRITE(address, size); }

#define PLAIN_HOOKS(size)                                            \
    void __tsan_read##size(void *address) { READ(address, size); }   \
    void __tsan_write##size(void *address) { WRITE(address, size); }

PLAIN_HOOKS(1) PLAIN_HOOKS(2) PLAIN_HOOKS(4) PLAIN_HOOKS(8) PLAIN_HOOKS(16)

/* The memory orders that follow these parameters are ignored: every step is seq_cst. */
#define CHANGE_HOOK(bits, type, name)                                \
    type __tsan_atomic##bits##_##name(_Atomic type *at, type value)  \
    { WRITE(at, sizeof *at); return atomic_##name(at, value); }

/* A compare-and-swap that fails takes the line too. */
#define SWAP_HOOK(bits, type, name)                                                  \
    bool __tsan_atomic##bits##_##name(_Atomic type *at, type *expected, type value)  \
    { WRITE(at, sizeof *at); return atomic_##name(at, expected, value); }

#define ATOMIC_HOOKS(bits, type)                                                     \
    type __tsan_atomic##bits##_load(_Atomic type *at)                                \
    { READ(at, sizeof *at); return *at; }                                            \
    void __tsan_atomic##bits##_store(_Atomic type *at, type value)                   \
    { WRITE(at, sizeof *at); *at = value; }                                          \
    CHANGE_HOOK(bits, type, exchange) CHANGE_HOOK(bits, type, fetch_add)             \
    CHANGE_HOOK(bits, type, fetch_sub) CHANGE_HOOK(bits, type, fetch_and)            \
    CHANGE_HOOK(bits, type, fetch_or) CHANGE_HOOK(bits, type, fetch_xor)             \
    SWAP_HOOK(bits, type, compare_exchange_strong) SWAP_HOOK(bits, type, compare_exchange_weak)

ATOMIC_HOOKS(8, uint8_t) ATOMIC_HOOKS(16, uint16_t)
ATOMIC_HOOKS(32, uint32_t) ATOMIC_HOOKS(64, uint64_t)

/* The linker sends the library's calls of these here. */
#define COPY_HOOK(name)                                              \
    void *__real_##name(void *to, const void *from, size_t size);    \
    void *__wrap_##name(void *to, const void *from, size_t size)     \
    { READ(from, size); WRITE(to, size); return __real_##name(to, from, size); }

COPY_HOOK(memcpy) COPY_HOOK(memmove)

void *__real_memset(void *to, int byte, size_t size);
void *__wrap_memset(void *to, int byte, size_t size)
{ WRITE(to, size); return __real_memset(to, byte, size); }
/* clang-format on */
