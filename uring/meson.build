uring_sources = files('disk_ring.c', 'doorbell.c', 'pin.c', 'poll_set.c', 'ring.c', 'sleeper.c',
                      'watcher.c')
