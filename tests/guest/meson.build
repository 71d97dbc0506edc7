# Promise 9: ringq is a good guest in the program's process.
foreach source : ['process.c', 'signals.c', 'statics.cpp']
  topic = source.split('.')[0]
  test(topic, executable(f'guest_@topic@', source, dependencies: [native_support_dep, ringq_ffrt_dep]),
    suite: 'guest', timeout: 300)
endforeach

test('sandbox', executable('guest_sandbox', 'sandbox.c', dependencies: [native_support_dep, filter_dep]),
  suite: 'guest', timeout: 300)

# It reads the whole machine's iowait.
test('host', executable('guest_host', 'host.c', dependencies: [native_support_dep, ringq_ffrt_dep]),
  suite: 'guest', timeout: 300, is_parallel: false)

if get_option('default_library') != 'static'
  library = get_option('default_library') == 'both' ? ringq_lib.get_shared_lib() : ringq_lib
  test('loading', executable('guest_loading', 'loading.c',
      include_directories: public_include,
      dependencies: test_support_dep),
    env: {'RINGQ_TEST_LIBRARY': library.full_path()},
    depends: library, suite: 'guest', timeout: 300)
endif
