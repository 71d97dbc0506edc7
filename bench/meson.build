# The drivers that need no peer. bench/harness builds the others from the same sources.
bench_support = static_library('bench-support', 'support/driver.c', 'support/support.c')
bench_workloads = files(
  'workloads/blocked.c',
  'workloads/common.c',
  'workloads/concurrent.c',
  'workloads/latency.c',
  'workloads/main.c',
  'workloads/memory.c',
  'workloads/options.c',
  'workloads/throughput.c',
  'workloads/timers.c',
  'workloads/urgent.c',
)
bench_native_workloads = files('native/batch.c', 'native/jobs.c', 'native/shares.c', 'native/watchdog.c')
bench_native_workloads += files('native/completions.c', 'echo/native.c', 'echo/server.c')
executable('bench-echo-client', 'echo/client.c', link_with: bench_support)

bench_adapters = {'native': ringq_dep, 'ffrt_f': ringq_ffrt_dep, 'ffrt_header': ringq_ffrt_dep,
                  'ffrt_cpp': ringq_ffrt_dep}
bench_own_sources = {
  'native': files('fibers/native.c'),
  'ffrt_f': files('fibers/ffrt.c'),
  'ffrt_header': files('fibers/ffrt.c'),
  'ffrt_cpp': files('adapters/ffrt_cpp_calls.cpp', 'fibers/ffrt_cpp.cpp'),
}

bench_graph_rows = files('graphs/cholesky.c', 'graphs/overheads.c', 'graphs/sort.c')
bench_graph_adapters = {'native': 'graphs/native.c', 'ffrt_f': 'graphs/ffrt.c',
                        'ffrt_header': 'graphs/ffrt.c', 'ffrt_cpp': 'graphs/ffrt_cpp.cpp'}

foreach adapter, library_dep : bench_adapters
  executable('bench-' + adapter, bench_workloads, adapter == 'native' ? bench_native_workloads : [],
    'fibers/rows.c', bench_own_sources[adapter],
    bench_graph_rows, bench_graph_adapters[adapter],
    c_args: ['-DBENCH_ADAPTER="adapters/@0@.h"'.format(adapter), '-DBENCH_' + adapter.to_upper(),
             '-DBENCH_FIBERS'],
    link_with: bench_support,
    dependencies: [library_dep, threads_dep, cc.find_library('m')])
endforeach

executable('ring-ownership',
  files('ownership/designs.c', 'ownership/main.c', 'ownership/threads.c'),
  link_with: bench_support,
  dependencies: [liburing_dep, threads_dep])
