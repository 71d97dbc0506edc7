uring_sources = files('doorbell.c', 'ring.c', 'sleeper.c', 'transfer.c')
