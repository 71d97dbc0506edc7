# Promise 9: ringq is a good guest in the program's process.
foreach source : ['process.c', 'signals.c', 'statics.cpp']
  topic = source.split('.')[0]
  test(topic, executable(f'guest_@topic@', source, dependencies: [native_support_dep, ringq_ffrt_dep]),
    suite: 'guest', timeout: 300)
endforeach

# By its soname, so that the test can move to another machine with its libraries.
if get_option('default_library') != 'static'
  test('loading', executable('guest_loading', 'loading.c',
      c_args: '-DRINGQ_LIBRARY="libringq.so.0"',
      include_directories: public_include,
      dependencies: test_support_dep),
    env: {'LD_LIBRARY_PATH': meson.project_build_root() / 'src'},
    depends: ringq_lib, suite: 'guest', timeout: 300)
endif
