uring_sources = files('poll.c', 'ring.c', 'uring.c')
