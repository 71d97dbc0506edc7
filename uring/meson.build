uring_sources = files('poll.c', 'ring.c', 'transfer.c', 'uring.c')
