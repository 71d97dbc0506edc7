# Only the public headers are in reach, so the face cannot use ringq's internals.
ringq_ffrt_lib = library('ringq-ffrt',
  'abi.c', 'apply.c', 'convert.c', 'cpp_symbols.c', 'exit.c', 'fiber.c', 'function.c', 'general.c',
  'handle_keys.c', 'loop.c', 'loop_timer.c', 'names.c', 'queue.c', 'queue_attr.c',
  'queue_state.c', 'recording.c', 'sleep.c', 'start_timeout.c', 'submit.c', 'sync.c', 'table.c',
  'task.c', 'task_attr.c', 'thread.c', 'timer.c', 'timer_ids.c', 'watchdog.c', 'workers.c',
  c_args: library_args,
  # nodelete: ringq may still hold pointers to the face's functions after dlclose().
  link_args: ['-Wl,-z,nodelete',
              '-Wl,--version-script=' + meson.current_source_dir() / 'symbols.map'],
  link_depends: 'symbols.map',
  dependencies: ringq_dep,
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  # A program's own run path is not searched for what this library needs.
  install_rpath: needs_run_path ? '$ORIGIN' : '',
  install: true)

ringq_ffrt_dep = declare_dependency(link_with: ringq_ffrt_lib,
  include_directories: include_directories('../../include/ffrt/compat'),
  dependencies: ringq_dep)
meson.override_dependency('ringq-ffrt', ringq_ffrt_dep)

install_subdir('../../include/ffrt', install_dir: get_option('includedir'))
pkgconfig.generate(ringq_ffrt_lib,
  description: 'OpenHarmony\'s FFRT interface on ringq',
  requires: ringq_lib,
  subdirs: ['.', 'ffrt/compat'])
