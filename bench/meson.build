# The drivers that need no peer. bench/harness builds the others from the same sources.
bench_support = static_library('bench-support', 'support/driver.c', 'support/support.c')
bench_workloads = files(
  'workloads/blocked.c',
  'workloads/common.c',
  'workloads/concurrent.c',
  'workloads/latency.c',
  'workloads/memory.c',
  'workloads/options.c',
  'workloads/throughput.c',
  'workloads/timers.c',
  'workloads/urgent.c',
)
bench_native_workloads = files('native/batch.c', 'native/channels.c', 'native/jobs.c',
                               'native/scopes.c', 'native/shares.c', 'native/tenants.c', 'native/watchdog.c')
bench_native_workloads += files('pools/inversion.c')
bench_native_workloads += files('graphs/loops.c', 'native/completions.c', 'echo/native.c', 'echo/server.c')
bench_native_workloads += files('servers/files.c', 'servers/load.c', 'servers/messages.c',
                                'servers/native.c', 'servers/trees.c')
executable('bench-echo-client', 'echo/client.c', 'echo/probe.c', link_with: bench_support)

bench_hand = files('echo/loop.c', 'echo/server.c', 'hand/pool.c', 'servers/files.c')
executable('bench-hand', bench_hand, 'echo/epoll.c', 'servers/hand.c', 'servers/load.c',
  link_with: bench_support,
  dependencies: threads_dep,
  build_by_default: false)
executable('bench-hand_uring', bench_hand, 'echo/uring.c', 'servers/hand_uring.c',
  link_with: bench_support,
  dependencies: [liburing_dep, threads_dep],
  build_by_default: false)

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
    'fibers/locks.c', 'fibers/waits.c', bench_own_sources[adapter],
    bench_graph_rows, bench_graph_adapters[adapter],
    c_args: ['-DBENCH_ADAPTER="adapters/@0@.h"'.format(adapter)],
    link_with: bench_support,
    dependencies: [library_dep, threads_dep, cc.find_library('m')])
endforeach

executable('bench-hand_pools', 'workloads/common.c', 'workloads/urgent.c', 'pools/inversion.c',
  c_args: ['-DBENCH_ADAPTER="adapters/hand_pools.h"', '-DBENCH_FLOOR'],
  link_with: bench_support,
  dependencies: threads_dep,
  build_by_default: false)

executable('bench-floor', 'floors/fibers.c', 'floors/hand_over.c', 'floors/identity.c',
  'floors/ring.c', 'floors/shares.c', 'floors/wheel.c', '../src/os/switch.S',
  'fibers/waits.c', 'workloads/common.c', 'workloads/latency.c', 'workloads/throughput.c',
  'workloads/timers.c',
  c_args: ['-DBENCH_ADAPTER="adapters/floor.h"', '-DBENCH_FLOOR'],
  include_directories: [public_include, include_directories('../src')],
  link_with: bench_support,
  dependencies: [liburing_dep, threads_dep],
  build_by_default: false)

# The library with a hook at every access, but with none of its own code for the sanitizer.
if cc.get_id() == 'gcc' and get_option('b_sanitize') == 'none'
  hooked_calls = ['memcpy', 'memmove', 'memset']
  hook_args = ['-fsanitize=thread', '-U__SANITIZE_THREAD__', '-Wno-tsan',
               '--param=tsan-instrument-func-entry-exit=0']
  # With hooks, GCC 12 emits initial-exec accesses that the linker cannot relax.
  hook_args += '-Dtls_model(model)=tls_model("local-exec")'
  hook_link_args = ['-no-pie']
  foreach call : hooked_calls
    hook_args += '-fno-builtin-' + call
    hook_link_args += '-Wl,--wrap=' + call
  endforeach
  hooked_lib = static_library('ringq-hooked', ringq_sources, uring_sources,
    include_directories: [public_include, include_directories('../src', '..')],
    c_args: library_args + hook_args,
    dependencies: [libcgroup_dep, libdw_dep, liburing_dep, threads_dep],
    build_by_default: false)
  executable('bench-sharing', 'sharing/hooks.c', 'sharing/report.c', 'sharing/workloads.c',
    'workloads/common.c',
    c_args: '-DBENCH_ADAPTER="adapters/native.h"',
    include_directories: public_include,
    link_with: [bench_support, hooked_lib],
    link_args: hook_link_args,
    build_by_default: false)
endif

executable('ring-ownership',
  files('ownership/designs.c', 'ownership/main.c', 'ownership/threads.c'),
  link_with: bench_support,
  dependencies: [liburing_dep, threads_dep])

executable('bench-blocking', 'pools/blocking.c', 'hand/pool.c',
  link_with: bench_support,
  dependencies: [ringq_dep, threads_dep])
executable('bench-lambda', 'native/lambda.cpp', dependencies: ringq_dep)
