test('limits', executable('faults_limits', 'limits.c', link_with: episodes,
    dependencies: native_support_dep),
  suite: 'faults', timeout: 300)

# The linker can divert only calls between objects of one link, so this takes the library's own.
wrap_args = []
foreach call : ['calloc', 'epoll_create1', 'epoll_ctl', 'epoll_wait', 'eventfd',
                'io_uring_queue_init', 'io_uring_submit_and_get_events', 'io_uring_enter',
                'madvise', 'malloc', 'mmap64', 'mprotect', 'open_memstream', 'ppoll',
                'pthread_create', 'rq_alloc']
  wrap_args += '-Wl,--wrap=' + call
endforeach

executable('sweep', 'faults.c', 'sweep.c', '../stress/preempt.c',
  objects: ringq_lib.extract_all_objects(recursive: true),
  include_directories: public_include,
  link_with: episodes,
  link_args: wrap_args,
  dependencies: [test_support_dep, ringq_private_deps])
