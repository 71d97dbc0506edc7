/* fifo.c - the chunks of a FIFO. They double, so a short backlog takes little memory and a long one
 * few allocations. */
#include "queue/fifo.h"

enum {
    SMALLEST_CHUNK = RQ_TUNED(256, 96),
    STRETCH = RQ_TUNED(64, 3) /* posts; fetching many more lines at once stalls the writer */
};

static bool add_chunk(struct rq_fifo_writer *writer)
{
    size_t last = sizeof(struct rq_chunk) + writer->size * sizeof(struct rq_post);
    size_t bytes = rq_min(rq_max(2 * last, SMALLEST_CHUNK), RQ_LARGEST_CHUNK);
    struct rq_chunk *chunk = rq_alloc(bytes);
    if (!chunk)
        return false;
    chunk->size = (uint32_t)((bytes - sizeof *chunk) / sizeof(struct rq_post));
    *(writer->chunk ? &writer->chunk->next : &writer->first) = chunk;
    writer->chunk = chunk;
    writer->used = 0;
    return true;
}

bool rq_fifo_grow(struct rq_fifo_writer *writer)
{
    if ((!writer->chunk || writer->used == writer->chunk->size) && !add_chunk(writer))
        return false;
    writer->size = rq_min(writer->used + STRETCH, writer->chunk->size);
    /* A reader on another CPU had these lines last. Each post's lock would wait for the post before
     * it to get its line. So a stretch of them is fetched at once. */
    for (uint32_t slot = writer->used; slot < writer->size; slot += 64 / sizeof(struct rq_post))
        rq_prefetch_for_write(rq_chunk_posts(writer->chunk) + rq_min(slot + 3, writer->size - 1));
    return true;
}

void rq_fifo_discard(struct rq_fifo_reader *detached)
{
    if (detached->size > RQ_BUILT_IN_POSTS)
        rq_free(detached->chunk);
}

void rq_fifo_advance(struct rq_fifo_reader *reader, const struct rq_fifo_writer *writer)
{
    struct rq_chunk *next = reader->chunk ? reader->chunk->next : writer->first;
    rq_fifo_discard(reader);
    reader->chunk = next;
    reader->used = 0;
    reader->size = next->size;
}

struct rq_fifo_reader rq_fifo_detach(struct rq_fifo_reader *reader, struct rq_fifo_writer *writer)
{
    rq_fifo_refresh(reader, writer);
    if (!reader->chunk && writer->chunk)
        rq_fifo_advance(reader, writer);
    struct rq_fifo_reader detached = *reader;
    rq_write_once(&reader->popped, detached.seen);
    reader->chunk = NULL;
    reader->used = reader->size = 0;
    writer->chunk = NULL;
    writer->used = writer->size = 0;
    return detached;
}

void rq_fifo_rewind(struct rq_fifo_reader *reader, struct rq_fifo_writer *writer,
                    struct rq_built_in_chunk *built_in)
{
    if (writer->chunk == &built_in->chunk && !writer->used)
        return;
    struct rq_fifo_reader spent = rq_fifo_detach(reader, writer);
    rq_fifo_discard(&spent);
    writer->chunk = writer->first = &built_in->chunk;
    writer->size = built_in->chunk.size = RQ_BUILT_IN_POSTS;
}
