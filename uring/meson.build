uring_sources = files('doorbell.c', 'pin.c', 'poll_set.c', 'ring.c', 'sleeper.c')
