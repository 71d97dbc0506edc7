# The library exports none of these, so the command has its own copies. They count, unwind and put
# into words what it has read from another process.
shared_sources = files(
  '../base/text.c',
  '../observe/wording.c',
  '../os/proc.c',
  '../os/stack_copy.c',
  '../os/system_call.c',
  '../os/unwind.c',
  '../queue/counters.c',
  '../queue/marks.c',
  '../queue/totals.c',
)

inspect_sources = files(
  'inspect/core.c',
  'inspect/dump.c',
  'inspect/entry.c',
  'inspect/json.c',
  'inspect/process.c',
  'inspect/screen.c',
  'inspect/stacks.c',
  'inspect/survey.c',
  'inspect/target.c',
  'inspect/tasks.c',
  'inspect/top.c',
  'inspect/view.c',
)

ringq_tool = executable('ringq', 'doctor.c', 'main.c', 'remedies.c', inspect_sources, shared_sources,
  include_directories: include_directories('..', '../..'),
  c_args: library_args + ['-DRQ_HAS_NCURSES=@0@'.format(ncurses_dep.found().to_int())],
  dependencies: [ringq_dep, libdw_dep, ncurses_dep, liburing_dep.partial_dependency(compile_args: true)],
  # The unwinder demangles C++ names if this library is loaded.
  link_args: '-Wl,--push-state,--no-as-needed,-l:libstdc++.so.6,--pop-state',
  install_rpath: needs_run_path ? get_option('prefix') / get_option('libdir') : '',
  install: true)
