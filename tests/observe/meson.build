foreach topic : ['deadlock', 'diagnosis', 'limits', 'stats', 'trace_file']
  test(topic, executable('observe_' + topic, topic + '.c', dependencies: native_support_dep),
    suite: 'observe', timeout: 300)
endforeach

test('metrics', executable('observe_metrics', 'metrics.c', '../work/batch_support.c',
    '../work/job_fixture.c', dependencies: native_support_dep),
  suite: 'observe', timeout: 300)

plugins = []
foreach task : ['first_task', 'task_of_a_later_version']
  plugins += shared_module(task, 'plugin.c', c_args: '-DTASK=' + task, name_prefix: '',
    include_directories: public_include)
endforeach

test('names', executable('observe_names', 'names.c', link_depends: plugins,
    c_args: '-DPLUGINS="@0@"'.format(meson.current_build_dir()), dependencies: native_support_dep),
  depends: plugins, suite: 'observe', timeout: 300)

# For formats.py, which CI runs. A set-id program takes only absolute paths to its libraries.
executable('subject', 'subject.c', dependencies: native_support_dep,
  build_rpath: meson.project_build_root() / 'src')

# For inspection.py, which CI runs too.
foreach name, flag : {'stuck': '-fomit-frame-pointer', 'stuck_framed': '-fno-omit-frame-pointer'}
  executable(name, 'stuck.c', c_args: ['-O2', flag], dependencies: ringq_dep,
    build_rpath: meson.project_build_root() / 'src')
endforeach
