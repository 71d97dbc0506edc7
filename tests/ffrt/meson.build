ffrt_fixture = static_library('ffrt_fixture', 'fixture.c',
  dependencies: [ringq_ffrt_dep.partial_dependency(includes: true), test_support_dep])

# Tests named mN_... show that ringq lacks the defect of that number in docs/porting.md.
foreach name : ['attributes', 'cancellation', 'dependences', 'extensions', 'fibers', 'general',
                'handle_keys', 'handles', 'inner', 'locks', 'loops', 'ordering', 'process', 'timeouts',
                'timers']
  test('ffrt/' + name,
    executable(name, name + '.c',
      link_with: ffrt_fixture,
      dependencies: [ringq_ffrt_dep, test_support_dep]),
    timeout: 120)
endforeach

# Each with the oldest standard that its headers promise.
foreach name, standard : {'cpp_future': '17', 'cpp_jobs': '17', 'cpp_layout': '17', 'cpp_queue': '14',
                          'cpp_sync': '14', 'cpp_tasks': '14'}
  test('ffrt/' + name,
    executable(name, name + '.cpp',
      override_options: 'cpp_std=c++' + standard,
      # The level at which GCC 12 needs the barrier in to_word().
      cpp_args: name == 'cpp_tasks' ? ['-O1'] : [],
      dependencies: [ringq_ffrt_dep, test_support_dep]),
    timeout: 120)
endforeach
