ffrt_fixture = static_library('ffrt_fixture', 'fixture.c',
  dependencies: [ringq_ffrt_dep.partial_dependency(includes: true), test_support_dep])

foreach name : ['attributes', 'cancellation', 'fibers', 'handles', 'locks', 'ordering', 'timeouts',
                'timers']
  test('ffrt/' + name,
    executable(name, name + '.c',
      link_with: ffrt_fixture,
      dependencies: [ringq_ffrt_dep, test_support_dep]),
    timeout: 120)
endforeach

# C++14 is the oldest that the headers promise.
foreach name : ['cpp_queue', 'cpp_sync']
  test('ffrt/' + name,
    executable(name, name + '.cpp',
      override_options: 'cpp_std=c++14',
      dependencies: [ringq_ffrt_dep, test_support_dep]),
    timeout: 120)
endforeach
