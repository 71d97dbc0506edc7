episodes = static_library('episodes',
  'batches.c', 'channels.c', 'events.c', 'io.c', 'jobs.c', 'ledger.c', 'observe.c', 'queues.c', 'shutdown.c', 'spawn.c',
  'scopes.c', 'stress.c', 'sync.c',
  include_directories: public_include,
  dependencies: test_support_dep)

# scripts/stress runs it. It exports rq_preempt() to a hostile build of the library.
executable('stress', 'canary.c', 'main.c', 'preempt.c', link_with: episodes, export_dynamic: true,
  dependencies: [test_support_dep, ringq_dep])
