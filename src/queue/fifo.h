/* fifo.h - plain posts in order, 16 bytes each, in a chain of chunks.
 * One writer and one reader at a time, each with its own half and its own lock. Zero is empty. */
#ifndef RQ_QUEUE_FIFO_H
#define RQ_QUEUE_FIFO_H

#include "base/compiler.h"
#include "base/tuning.h"

#include <ringq/memory.h>

struct rq_post {
    rq_fn fn;
    void *arg;
};

/* Its posts follow it. */
struct rq_chunk {
    struct rq_chunk *next;
    uint32_t size;
};

/* A first chunk that is part of the queue, so that a short backlog allocates nothing. */
enum {
    RQ_BUILT_IN_POSTS = 2,
    RQ_LARGEST_CHUNK = RQ_TUNED(4096, 128)
};
struct rq_built_in_chunk {
    struct rq_chunk chunk;
    struct rq_post posts[RQ_BUILT_IN_POSTS];
};

static inline struct rq_post *rq_chunk_posts(struct rq_chunk *chunk)
{
    return (struct rq_post *)(chunk + 1);
}

struct rq_fifo_writer {
    struct rq_chunk *chunk;
    struct rq_chunk *first;  /* where a reader that has no chunk begins */
    _Atomic uint64_t pushed; /* publishes the posts and chunks; pairs with rq_fifo_refresh() */
    uint32_t used, size;     /* .size covers only as much of the chunk as has been fetched */
};

struct rq_fifo_reader {
    struct rq_chunk *chunk;
    uint64_t popped;
    uint64_t seen; /* a copy of .pushed, since each read of that slows the writer */
    uint32_t used, size;
};

/* Return: false when out of memory. */
bool rq_fifo_grow(struct rq_fifo_writer *writer);

static inline bool rq_fifo_has_space(const struct rq_fifo_writer *writer)
{
    return writer->used < writer->size;
}

static inline void rq_fifo_push(struct rq_fifo_writer *writer, struct rq_post post)
{
    rq_chunk_posts(writer->chunk)[writer->used++] = post;
    rq_store_release(&writer->pushed, rq_load_relaxed(&writer->pushed) + 1);
}

/* Return: how many posts the reader may now pop. */
static inline uint64_t rq_fifo_refresh(struct rq_fifo_reader *reader, struct rq_fifo_writer *writer)
{
    reader->seen = rq_load_acquire(&writer->pushed);
    return reader->seen - reader->popped;
}

void rq_fifo_advance(struct rq_fifo_reader *reader, const struct rq_fifo_writer *writer);

/* .popped must be below .seen. */
static inline struct rq_post rq_fifo_pop(struct rq_fifo_reader *reader,
                                         const struct rq_fifo_writer *writer)
{
    if (rq_unlikely(reader->used == reader->size))
        rq_fifo_advance(reader, writer);
    /* An argument is often memory that the poster has just written. Each task's lock would make the
     * misses on those come one after another. So that of a later post is fetched now. */
    if (reader->used + RQ_POSTS_AHEAD < reader->size &&
        reader->popped + RQ_POSTS_AHEAD < reader->seen)
        __builtin_prefetch(rq_chunk_posts(reader->chunk)[reader->used + RQ_POSTS_AHEAD].arg);
    rq_add_once(&reader->popped, 1);
    return rq_chunk_posts(reader->chunk)[reader->used++];
}

/* The rest need both locks. */

/* Leave the FIFO empty and without a chunk.
 * Return: a reader of what it held, for which rq_fifo_pop() needs no writer. */
struct rq_fifo_reader rq_fifo_detach(struct rq_fifo_reader *reader, struct rq_fifo_writer *writer);

/* Free the last chunk of a detached reader that has been read to its end. */
void rq_fifo_discard(struct rq_fifo_reader *detached);

/* Start an empty FIFO over in @built_in, which no detached reader may be using. */
void rq_fifo_rewind(struct rq_fifo_reader *reader, struct rq_fifo_writer *writer,
                    struct rq_built_in_chunk *built_in);

/* Pop the only post of a FIFO that was rewound before its push, and leave it rewound. */
static inline struct rq_post rq_fifo_pop_only(struct rq_fifo_reader *reader,
                                              struct rq_fifo_writer *writer)
{
    rq_write_once(&reader->popped, reader->seen = reader->popped + 1);
    writer->used = 0;
    return rq_chunk_posts(writer->chunk)[0];
}

#endif
