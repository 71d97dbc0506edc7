/* source.h - what rq_close() and the runtime need of the sources. */
#ifndef RQ_IO_SOURCE_H
#define RQ_IO_SOURCE_H

/* @fd is about to be closed: have its sources end. */
void rq_sources_note_close(int fd);

/* In a forked child. */
void rq_sources_forget(void);

#endif
