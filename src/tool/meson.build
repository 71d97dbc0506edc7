# Only the public headers are in reach: the command shows what any program can learn.
ringq_tool = executable('ringq', 'doctor.c', 'main.c', 'remedies.c',
  c_args: library_args + ['-DRINGQ_VERSION="@0@"'.format(meson.project_version())],
  dependencies: ringq_dep,
  install_rpath: needs_run_path ? get_option('prefix') / get_option('libdir') : '',
  install: true)
